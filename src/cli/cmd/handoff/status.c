/* `baton status`. It builds the document that -o prints, and draws the tables from that
 * document. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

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

static json_t *describe_untied(struct span report)
{
    json_t *untied = json_array();
    for (struct scan it = scan_array(scan_get(report, "untied")); scan_next(&it);)
        json_array_append_new(untied, json_build("{s:o,s:o}", "object",
                                                 json_member_text(it.value, "object"), "hint",
                                                 json_member_text(it.value, "hint")));
    return untied;
}

static json_t *describe_owner(const struct owner_count *holding, const struct operator_view *view)
{
    const struct owner *owner = owner_leases_find(&view->owner_leases, holding->id);
    struct span report = span_of(owner ? owner->report : NULL);
    return json_build(
        "{s:o,s:s,s:b,s:I,s:I,s:I,s:o,s:I,s:I,s:o,s:o}", "id", json_printable(holding->id), "state",
        operator_owner_state(view, holding->id, clock_now()), "default",
        same(holding->id, view->default_ownership.owner), "owned", (json_int_t)holding->owned,
        "incoming", (json_int_t)holding->incoming, "outgoing", (json_int_t)holding->outgoing, "pod",
        json_optional(owner_pod(owner)), "refused", number_in(report, "refused"), "dryRuns",
        number_in(report, "dryRuns"), "shared", describe_shared(report), "untied",
        describe_untied(report));
}

static json_t *describe(const struct owner_counts *owner_counts, const struct operator_view *view,
                        const char *kind, const char *namespace)
{
    json_t *owners = json_array(), *waits = json_array();
    size_t orphaned = 0;
    VEC_FOREACH (const struct owner_count *, holding, &owner_counts->by_owner) {
        json_array_append_new(owners, describe_owner(holding, view));
        orphaned += operator_id_is_alive(view, holding->id, clock_now()) ? 0 : holding->owned;
    }
    for (size_t i = 0; i < MIN(owner_counts->moving, COUNT(owner_counts->waits)); i++) {
        const struct blocker *wait = &owner_counts->waits[i];
        json_array_append_new(waits, json_build("{s:o,s:o,s:o}", "name", json_printable(wait->name),
                                                "reason", json_printable(wait->why.reason),
                                                "message", json_printable(wait->why.message)));
    }
    return json_build("{s:o,s:o,s:o,s:I,s:I,s:I,s:I,s:o,s:o}", "resource", json_printable(kind),
                      "namespace", json_optional(namespace), "operator", json_optional(view->name),
                      "total", (json_int_t)owner_counts->total, "unlabelled",
                      (json_int_t)owner_counts->unlabelled, "moving",
                      (json_int_t)owner_counts->moving, "orphaned", (json_int_t)orphaned, "owners",
                      owners, "waits", waits);
}

static void add_number(struct table *table, const json_t *object, const char *name)
{
    table_cell(table, "%" PRId64, json_integer_at(object, name));
}

/* Prints a blank line and the table, unless the table has only its heading. */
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
        table_row(&table, text_or_none(owner, "id"), text_or_none(owner, "state"),
                  json_is_true(json_at(owner, "default")) ? "yes" : "no", NULL);
        add_number(&table, owner, "owned");
        add_number(&table, owner, "incoming");
        add_number(&table, owner, "outgoing");
        table_cell(&table, "%s", text_or_none(owner, "pod"));
    }
    print_section(&table);
}

static void add_held_back(struct table *table, const json_t *owner, const char *object,
                          const json_t *counts)
{
    table_row(table, text_or_none(owner, "id"), object, NULL);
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
        if (json_integer_at(owner, "refused") || json_integer_at(owner, "dryRuns"))
            add_held_back(&table, owner, "(all)", owner);
        json_array_foreach (json_at(owner, "shared"), j, shared) {
            add_held_back(&table, owner, text_or_none(shared, "object"), shared);
            table_cell(&table, "%s", json_is_true(json_at(shared, "wouldChange")) ? "yes" : "no");
        }
    }
    print_section(&table);
}

static void print_untied(const json_t *owners)
{
    AUTO_TABLE struct table table = { 0 };
    size_t i, j;
    const json_t *owner, *untied;
    table_row(&table, "OWNER", "TIED TO NO RESOURCE", "HINT", NULL);
    json_array_foreach (owners, i, owner)
        json_array_foreach (json_at(owner, "untied"), j, untied)
            table_row(&table, text_or_none(owner, "id"), text_or_none(untied, "object"),
                      text_or_none(untied, "hint"), NULL);
    print_section(&table);
}

static void print_waits(const json_t *status)
{
    AUTO_TABLE struct table table = { 0 };
    size_t i;
    const json_t *wait, *waits = json_at(status, "waits");
    table_row(&table, "WAITING", "REASON", "MESSAGE", NULL);
    json_array_foreach (waits, i, wait)
        table_row(&table, text_or_none(wait, "name"), text_or_none(wait, "reason"),
                  text_or_none(wait, "message"), NULL);
    print_section(&table);
    int64_t more = json_integer_at(status, "moving") - (int64_t)json_array_size(waits);
    if (more > 0)
        print_line("and %" PRId64 " more", more);
}

static void print_status(const json_t *status)
{
    const char *namespace = json_string_at(status, "namespace");
    const char *name = json_string_at(status, "operator");
    AUTO_FREE char *orphaned =
        format(", %" PRId64 " with no living owner", json_integer_at(status, "orphaned"));
    print_line("%s%s%s%s%s: %" PRId64 " in all, %" PRId64 " moving, %" PRId64 " unlabelled%s",
               text_or_none(status, "resource"), namespace ? " in " : "", or_empty(namespace),
               name ? ", operator " : "", or_empty(name), json_integer_at(status, "total"),
               json_integer_at(status, "moving"), json_integer_at(status, "unlabelled"),
               json_integer_at(status, "orphaned") ? orphaned : "");
    print_owners(json_at(status, "owners"));
    print_held_back(json_at(status, "owners"));
    print_untied(json_at(status, "owners"));
    print_waits(status);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    AUTO(operator_view_free) struct operator_view view = { 0 };
    AUTO(owner_counts_free) struct owner_counts owner_counts = { 0 };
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
        owner_counts_read(session.kube, kind, namespace, options.scope.selector, &view,
                          &owner_counts, err) < 0)
        return -1;
    AUTO_FREE char *name = kind_name(kind);
    json_auto_t *status = describe(&owner_counts, &view, name, namespace);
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
