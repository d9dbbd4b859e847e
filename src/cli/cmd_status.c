/* One document is built, and the tables are a view of it. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/table.h"

static struct {
    struct kube_options kube;
    struct scope scope;
    struct operator_choice choice;
    const char *output;
} options;

static json_int_t number_in(struct span object, const char *name)
{
    return scan_integer(scan_get(object, name), 0);
}

static json_t *describe_shared(struct span report)
{
    json_t *shared = json_array();
    for (struct scan it = scan_array(scan_get(report, "shared")); scan_next(&it);) {
        bool would_change = span_is(scan_get(it.value, "wouldChange"), "true") ||
                            number_in(it.value, "wouldChange") > 0;
        json_array_append_new(
            shared, json_build("{s:o,s:I,s:I,s:b}", "object", json_member_text(it.value, "object"),
                               "refused", number_in(it.value, "refused"), "dryRuns",
                               number_in(it.value, "dryRuns"), "wouldChange", would_change));
    }
    return shared;
}

static json_t *describe_owner(const struct holding *holding, const struct operator_view *view)
{
    const struct owner *owner = roster_find(&view->roster, holding->id);
    struct span report = span_of(owner ? owner->report : NULL);
    return json_build(
        "{s:o,s:s,s:b,s:I,s:I,s:I,s:o,s:I,s:I,s:o}", "id", json_printable(holding->id), "state",
        operator_owner_state(view, holding->id, clock_now()), "default",
        same(holding->id, view->default_marks.owner), "owned", (json_int_t)holding->owned,
        "incoming", (json_int_t)holding->incoming, "outgoing", (json_int_t)holding->outgoing, "pod",
        json_optional(owner_pod(owner)), "refused", number_in(report, "refused"), "dryRuns",
        number_in(report, "dryRuns"), "shared", describe_shared(report));
}

static json_t *describe(const struct census *census, const struct operator_view *view,
                        const char *kind, const char *namespace)
{
    json_t *owners = json_array(), *waits = json_array();
    VEC_FOREACH (const struct holding *, holding, &census->holdings)
        json_array_append_new(owners, describe_owner(holding, view));
    for (size_t i = 0; i < MIN(census->moving, COUNT(census->waits)); i++) {
        const struct blocker *wait = &census->waits[i];
        json_array_append_new(waits, json_build("{s:o,s:o,s:o}", "name", json_printable(wait->name),
                                                "reason", json_printable(wait->why.reason),
                                                "message", json_printable(wait->why.message)));
    }
    return json_build("{s:o,s:o,s:o,s:I,s:I,s:I,s:o,s:o}", "resource", json_printable(kind),
                      "namespace", json_optional(namespace), "operator", json_optional(view->name),
                      "total", (json_int_t)census->total, "unlabelled",
                      (json_int_t)census->unlabelled, "moving", (json_int_t)census->moving,
                      "owners", owners, "waits", waits);
}

static const char *text_at(const json_t *object, const char *name)
{
    const char *text = json_string_at(object, name);
    return text ? text : "<none>";
}

static json_int_t number_at(const json_t *object, const char *name)
{
    return json_integer_value(json_at(object, name));
}

static void add_number(struct table *table, const json_t *object, const char *name)
{
    table_cell(table, "%lld", number_at(object, name));
}

/* Unless it has only its heading. */
static void print_section(const struct table *table)
{
    if (table->rows.count < 2)
        return;
    print_line("%s", "");
    table_print(table);
}

static void print_owners(const json_t *owners)
{
    AUTO_TABLE struct table table = { 0 };
    size_t i;
    const json_t *owner;
    table_row(&table, "OWNER", "STATE", "DEFAULT", "OWNED", "INCOMING", "OUTGOING", "POD", NULL);
    json_array_foreach (owners, i, owner) {
        table_row(&table, text_at(owner, "id"), text_at(owner, "state"),
                  json_is_true(json_at(owner, "default")) ? "yes" : "no", NULL);
        add_number(&table, owner, "owned");
        add_number(&table, owner, "incoming");
        add_number(&table, owner, "outgoing");
        table_cell(&table, "%s", text_at(owner, "pod"));
    }
    print_section(&table);
}

static void add_held_back(struct table *table, const json_t *owner, const char *object,
                          const json_t *counts)
{
    table_row(table, text_at(owner, "id"), object, NULL);
    add_number(table, counts, "refused");
    add_number(table, counts, "dryRuns");
}

static void print_held_back(const json_t *owners)
{
    AUTO_TABLE struct table table = { 0 };
    size_t i, j;
    const json_t *owner, *shared;
    table_row(&table, "OWNER", "WRITES HELD BACK", "REFUSED", "DRY RUNS", "WOULD CHANGE", NULL);
    json_array_foreach (owners, i, owner) {
        if (number_at(owner, "refused") || number_at(owner, "dryRuns"))
            add_held_back(&table, owner, "(all)", owner);
        json_array_foreach (json_at(owner, "shared"), j, shared) {
            add_held_back(&table, owner, text_at(shared, "object"), shared);
            table_cell(&table, "%s", json_is_true(json_at(shared, "wouldChange")) ? "yes" : "no");
        }
    }
    print_section(&table);
}

static void print_waits(const json_t *status)
{
    AUTO_TABLE struct table table = { 0 };
    size_t i;
    const json_t *wait, *waits = json_at(status, "waits");
    table_row(&table, "WAITING", "REASON", "MESSAGE", NULL);
    json_array_foreach (waits, i, wait)
        table_row(&table, text_at(wait, "name"), text_at(wait, "reason"), text_at(wait, "message"),
                  NULL);
    print_section(&table);
    json_int_t more = number_at(status, "moving") - (json_int_t)json_array_size(waits);
    if (more > 0)
        print_line("and %lld more", more);
}

static void print_status(const json_t *status)
{
    const char *namespace = json_string_at(status, "namespace");
    const char *name = json_string_at(status, "operator");
    print_line("%s%s%s%s%s: %lld in all, %lld moving, %lld unlabelled", text_at(status, "resource"),
               namespace ? " in " : "", or_empty(namespace), name ? ", operator " : "",
               or_empty(name), number_at(status, "total"), number_at(status, "moving"),
               number_at(status, "unlabelled"));
    print_owners(json_at(status, "owners"));
    print_held_back(json_at(status, "owners"));
    print_waits(status);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    AUTO(operator_view_free) struct operator_view view = { 0 };
    AUTO(census_free) struct census census = { 0 };
    if (target_parse(&arguments->words, &target, err) < 0 ||
        operator_flags_check(&options.choice, err) < 0)
        return MISUSE;
    if (target.names.count)
        return misuse(err, "status counts a whole kind; for one resource, use \"why %s/%s\"",
                      target.resource, (const char *)target.names.items[0]);
    const struct kind *kind = session_open_for(&session, &options.kube, target.resource, err);
    if (!kind)
        return -1;
    const char *namespace = session_namespace(&session, kind, &options.scope);
    if (session_operator(&session, kind, namespace, &options.choice, &view, err) < 0 ||
        census_take(session.kube, kind, namespace, options.scope.selector, &view, &census, err) < 0)
        return -1;
    AUTO_FREE char *name = kind_name(kind);
    json_auto_t *status = describe(&census, &view, name, namespace);
    if (options.output)
        print_document(status, options.output);
    else
        print_status(status);
    return 0;
}

const struct command command_status = {
    .name = "status",
    .summary = "Show which versions of an operator own how many resources",
    .usage = "RESOURCE",
    .example = "baton status postgresqls -A\n"
               "baton status deployments -l env=dev -o json",
    .groups = (const struct flag_group[]){ { scope_flags, &options.scope },
                                           { output_flags, &options.output },
                                           { operator_flags, &options.choice },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
