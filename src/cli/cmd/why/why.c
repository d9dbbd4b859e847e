/* `baton why`. This file explains who owns a handed-off resource, and passes nodes, gates and
 * Baton's own kinds on to the files that explain those. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/gate/gates.h"
#include "cli/cmd/why/node.h"
#include "cli/cmd/why/status.h"
#include "cli/common/object.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"
#include "kube/informer/watch.h"

static struct {
    struct kube_options kube;
    struct operator_choice choice;
    const char *output;
} options;

/* A write that a sidecar refused. A zeroed struct means that there is none. */
struct refused_write {
    char *owner, *write, *message;
    int64_t time;
};

static void refused_write_free(struct refused_write *refusal)
{
    free(refusal->owner);
    free(refusal->write);
    free(refusal->message);
}

/* Replaces `last` with `entry`, unless `entry` is older. `entry` is a refusal from a sidecar's
 * report or an Event; both have a message. */
static void keep_later(struct refused_write *last, const char *owner, struct span entry,
                       const char *time_member)
{
    AUTO_FREE char *text = scan_dup(scan_path(entry, time_member));
    int64_t time = 0;
    parse_time(or_empty(text), &time);
    if (!scan_is_string(scan_get(entry, "message")) || (last->message && time < last->time))
        return;
    refused_write_free(last);
    *last = (struct refused_write){ xstrdup(owner), scan_dup(scan_get(entry, "write")),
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
    AUTO(refused_write_free) struct refused_write last = { 0 };
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        keep_later(&last, owner->id, report_entry(owner->report, "refusals", resource), "time");
    if (!last.message) {
        /* Events are the fallback, because a sidecar's report keeps only a few refusals and starts
         * empty in each new pod. */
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

/* Describes the restart in the owner's report under `member`, or returns JSON null. `when` names
 * the restart's field that holds its time. */
static json_t *describe_restart(const struct owner *owner, const char *member, const char *when)
{
    struct span entry = report_get(owner ? owner->report : NULL, member);
    if (!scan_is_object(entry))
        return json_null();
    return json_build("{s:o,s:o,s:o}", "reason", json_member_text(entry, "reason"), "message",
                      json_member_text(entry, "message"), when, json_member_text(entry, when));
}

/* If this object's controller ownerReference points to a handed-off resource, returns that
 * resource's name as the sidecars' reports write it. Otherwise returns NULL. The caller frees the
 * name. */
static char *find_controller(const struct session *session, const struct operator_view *view,
                             const struct meta *meta)
{
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        AUTO_FREE char *api_version = scan_dup(scan_get(it.value, "apiVersion"));
        AUTO_FREE char *kind_text = scan_dup(scan_get(it.value, "kind"));
        AUTO_FREE char *name = scan_dup(scan_get(it.value, "name"));
        const struct kind *kind =
            discovery_by_kind(session->discovery, or_empty(api_version), or_empty(kind_text));
        if (kind && name && span_is(scan_get(it.value, "controller"), "true") &&
            (operator_covers(view, kind) || operator_follows(view, kind)))
            return report_name(kind, kind->namespaced ? meta->namespace : NULL, name);
    }
    return NULL;
}

static json_t *describe_owner(const struct operator_view *view, const char *id)
{
    if (is_empty(id))
        return json_null();
    const struct owner *owner = owner_leases_find(&view->owner_leases, id);
    return json_build("{s:o,s:s,s:o,s:o,s:o}", "id", json_printable(id), "state",
                      operator_owner_state(view, id, clock_now()), "pod",
                      json_optional(owner_pod(owner)), "restart",
                      describe_restart(owner, "restart", "since"), "lastRestart",
                      describe_restart(owner, "lastRestart", "time"));
}

static void add_restart(struct table *table, const char *title, const json_t *restart,
                        const char *preposition, const char *when)
{
    if (!json_is_object(restart))
        return;
    table_row(table, title, NULL);
    table_cell(table, "%s (%s, %s %s)", json_text_at(restart, "message"),
               json_text_at(restart, "reason"), preposition, json_text_at(restart, when));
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
    add_restart(table, "  Needs a restart:", json_at(owner, "restart"), "since", "since");
    add_restart(table, "  Last restart:", json_at(owner, "lastRestart"), "at", "time");
}

static void print_ownership(const json_t *why)
{
    AUTO_TABLE struct table table = { 0 };
    table_row_if_set(&table, "Resource:", json_string_at(why, "resource"));
    add_owner(&table, "Owner:", json_at(why, "owner"));
    add_owner(&table, "Desired owner:", json_at(why, "desired"));
    table_row_if_set(&table, "Moves with:", json_string_at(why, "movesWith"));
    table_row_if_set(&table, "Reason:", json_string_at(why, "reason"));
    table_row_if_set(&table, "Message:", json_string_at(why, "message"));
    table_row_if_set(&table, "Since:", json_string_at(why, "since"));
    table_row_if_set(&table, "Way out:", json_string_at(why, "wayOut"));
    const char *refusal = json_string_at(why, "lastRefusal.message");
    table_row(&table, "Last refusal:", refusal ? refusal : "<none>", NULL);
    table_row_if_set(&table, "  Write:", json_string_at(why, "lastRefusal.write"));
    table_row_if_set(&table, "  By:", json_string_at(why, "lastRefusal.owner"));
    table_row_if_set(&table, "  At:", json_string_at(why, "lastRefusal.time"));
    table_print(&table);
}

static int explain_ownership(const struct session *session, const struct kind *kind,
                             const char *name, struct error *err)
{
    AUTO(operator_view_free) struct operator_view view = { 0 };
    AUTO(ownership_keys_free) struct ownership_keys marks = { 0 };
    AUTO_BUF struct buf object = { 0 };
    const char *namespace = session_namespace(session, kind, NULL);
    if (resource_read(session->kube, kind, namespace, name, &object, err) < 0 ||
        session_operator(session, kind, namespace, &options.choice, &view, err) < 0)
        return -1;
    struct meta meta;
    struct diagnosis diagnosis;
    meta_read(buf_span(&object), &meta);
    ownership_keys_read(&marks, &view.keys, &meta);
    struct subject subject = { kind, namespace, name, &marks, meta.terminating };
    diagnose(&subject, &view, clock_now(), &diagnosis);
    diagnose_finalizers(&subject, scan_path(buf_span(&object), "metadata.finalizers"), &diagnosis);
    AUTO_FREE char *controller = find_controller(session, &view, &meta);
    if (controller)
        diagnose_controller(&subject, controller, &diagnosis);

    AUTO_FREE char *resource = report_name(kind, namespace, name);
    json_auto_t *why = json_build(
        "{s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "resource", json_printable(resource), "owner",
        describe_owner(&view, marks.owner), "desired", describe_owner(&view, marks.desired),
        "moving", ownership_keys_moving(&marks), "movesWith", json_optional(controller), "reason",
        json_printable(diagnosis.reason), "message", json_printable(diagnosis.message), "since",
        json_optional(diagnosis.since), "wayOut", json_optional(diagnosis.way_out), "lastRefusal",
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
    if (!options.choice.name && is_gate_kind(kind))
        return explain_gate(&session, target.names.items[0], options.output, err);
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
