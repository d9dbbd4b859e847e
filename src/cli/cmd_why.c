#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/why_node.h"
#include "cli/why_status.h"
#include "kube/watch.h"

static struct {
    struct kube_options kube;
    struct operator_choice choice;
    const char *output;
} options;

/* Zero-initialised is none. */
struct refusal {
    char *owner, *write, *message;
    int64_t time;
};

static void refusal_free(struct refusal *refusal)
{
    free(refusal->owner);
    free(refusal->write);
    free(refusal->message);
}

/* `entry` is a report's or an Event: both have a message. */
static void keep_later(struct refusal *last, const char *owner, struct span entry,
                       const char *time_member)
{
    AUTO_FREE char *text = scan_dup(scan_path(entry, time_member));
    int64_t time = 0;
    parse_time(or_empty(text), &time);
    if (!scan_is_string(scan_get(entry, "message")) || (last->message && time < last->time))
        return;
    refusal_free(last);
    *last = (struct refusal){ xstrdup(owner), scan_dup(scan_get(entry, "write")),
                              scan_dup(scan_get(entry, "message")), time };
}

static void on_event(struct span event, bool gone UNUSED, void *arg)
{
    bool classic = scan_is_string(scan_get(event, "lastTimestamp"));
    keep_later(arg, NULL, event, classic ? "lastTimestamp" : "metadata.creationTimestamp");
}

static json_t *describe_refusal(struct kube *kube, const struct operator_view *view,
                                const char *resource, const struct meta *meta)
{
    AUTO(refusal_free) struct refusal last = { 0 };
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
        keep_later(&last, owner->id, report_entry(owner->report, "refusals", resource), "time");
    if (!last.message) {
        /* A report is short, and starts empty with each pod. */
        AUTO_FREE char *fields = format("reason=WriteRefused,involvedObject.uid=%s", meta->uid);
        struct watch_options list = { .kind = &kind_event,
                                      .namespace = *meta->namespace ? meta->namespace : "default",
                                      .field_selector = fields };
        struct error err;
        if (watch_list(kube, &list, &(struct watch_handler){ .object = on_event }, &last, &err) < 0)
            tell("note", "a refused write may be missing, as Events cannot be read: %s",
                 err.message);
    }
    if (!last.message)
        return json_null();
    return json_build("{s:o,s:o,s:o,s:o}", "owner", json_optional(last.owner), "write",
                      json_optional(last.write), "message", json_printable(last.message), "time",
                      json_optional(last.time ? format_time(last.time).text : NULL));
}

static json_t *describe_owner(const struct operator_view *view, const char *id)
{
    if (is_empty(id))
        return json_null();
    return json_build("{s:o,s:s,s:o}", "id", json_printable(id), "state",
                      operator_owner_state(view, id, clock_now()), "pod",
                      json_optional(owner_pod(roster_find(&view->roster, id))));
}

static void add_owner(struct table *table, const char *title, const json_t *owner)
{
    const char *id = json_string_at(owner, "id"), *pod = json_string_at(owner, "pod");
    table_row(table, title, NULL);
    if (id)
        table_cell(table, "%s (%s%s%s)", id, json_string_at(owner, "state"), pod ? ", pod " : "",
                   or_empty(pod));
    else
        table_cell(table, "<none>");
}

static void add_if_set(struct table *table, const char *title, const json_t *why, const char *path)
{
    if (json_string_at(why, path))
        table_row(table, title, json_string_at(why, path), NULL);
}

static void print_ownership(const json_t *why)
{
    AUTO_TABLE struct table table = { 0 };
    add_if_set(&table, "Resource:", why, "resource");
    add_owner(&table, "Owner:", json_at(why, "owner"));
    add_owner(&table, "Desired owner:", json_at(why, "desired"));
    add_if_set(&table, "Reason:", why, "reason");
    add_if_set(&table, "Message:", why, "message");
    add_if_set(&table, "Since:", why, "since");
    add_if_set(&table, "Way out:", why, "wayOut");
    const char *refusal = json_string_at(why, "lastRefusal.message");
    table_row(&table, "Last refusal:", refusal ? refusal : "<none>", NULL);
    add_if_set(&table, "  Write:", why, "lastRefusal.write");
    add_if_set(&table, "  By:", why, "lastRefusal.owner");
    add_if_set(&table, "  At:", why, "lastRefusal.time");
    table_print(&table);
}

static int explain_ownership(const struct session *session, const struct kind *kind,
                             const char *name, struct error *err)
{
    AUTO(operator_view_free) struct operator_view view = { 0 };
    AUTO(marks_free) struct marks marks = { 0 };
    AUTO_BUF struct buf object = { 0 };
    const char *namespace = session_namespace(session, kind, NULL);
    if (resource_read(session->kube, kind, namespace, name, &object, err) < 0 ||
        session_operator(session, kind, namespace, &options.choice, &view, err) < 0)
        return -1;
    struct meta meta;
    struct diagnosis diagnosis;
    meta_read(buf_span(&object), &meta);
    marks_read(&marks, &view.keys, &meta);
    struct subject subject = { kind, namespace, name, &marks, meta.terminating };
    diagnose(&subject, &view, clock_now(), &diagnosis);
    diagnose_finalizers(&subject, scan_path(buf_span(&object), "metadata.finalizers"), &diagnosis);

    AUTO_FREE char *resource = report_name(kind, namespace, name);
    json_auto_t *why = json_build(
        "{s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o}", "resource", json_printable(resource), "owner",
        describe_owner(&view, marks.owner), "desired", describe_owner(&view, marks.desired),
        "moving", marks_moving(&marks), "reason", json_printable(diagnosis.reason), "message",
        json_printable(diagnosis.message), "since", json_optional(diagnosis.since), "wayOut",
        json_optional(diagnosis.way_out), "lastRefusal",
        describe_refusal(session->kube, &view, resource, &meta));
    if (options.output)
        print_document(why, options.output);
    else
        print_ownership(why);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    if (target_parse(&arguments->words, &target, err) < 0 ||
        operator_flags_check(&options.choice, err) < 0)
        return MISUSE;
    if (target.names.count != 1)
        return misuse(err, "name one resource with its kind, as RESOURCE/NAME");
    const struct kind *kind = session_open_for(&session, &options.kube, target.resource, err);
    if (!kind)
        return -1;
    if (!options.choice.name && is_node_kind(&session, kind))
        return explain_node(&session, target.names.items[0], options.output, err);
    if (same(kind->group, BATON_GROUP))
        return explain_status(&session, kind, target.names.items[0], options.output, err);
    return explain_ownership(&session, kind, target.names.items[0], err);
}

const struct command command_why = {
    .name = "why",
    .summary = "Explain who owns a resource, or what any of Baton's work waits for",
    .usage = "RESOURCE/NAME",
    .example = "baton why postgresqls/orders -n shop\nbaton why operatorrollout/pg\nbaton why "
               "node/worker-3",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { operator_flags, &options.choice },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
