/* `baton rollout start`. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/cmd/rollout/draft.h"
#include "cli/cmd/rollout/rollouts.h"
#include "cli/cmd/rollout/screen.h"
#include "cli/common/input.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/common/schema.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

static struct start_options {
    struct kube_options kube;
    struct draft_options draft;
    struct watching watch;
    const char *file, *output;
    bool dry_run;
} options;

#define AT(field) offsetof(struct start_options, field)

static const struct flag flags[] = {
    { "filename", 'f', FLAG_STRING, AT(file), "FILE",
      "A file with an OperatorRollout, to use instead of NAME and the flags above" },
    { "dry-run", 0, FLAG_BOOL, AT(dry_run), NULL,
      "Change nothing; show the waves, and exit 1 if there is an obstacle" },
    { "namespace", 'n', FLAG_STRING, AT(kube.namespace), "NAME",
      "The operator's namespace (default: that of its Leases)" },
    { 0 },
};

static const struct flag_group groups[] = {
    { draft_flags, &options.draft },
    { check_flags, &options.draft.checks },
    { flags, &options },
    { watch_flags, &options.watch },
    { output_flags, &options.output },
    { kube_flags, &options.kube },
    { 0 },
};

static int read_draft(const struct arguments *arguments, json_t **ret, struct error *err)
{
    if (watching_check(&options.watch, err) < 0)
        return MISUSE;
    if (options.dry_run && options.watch.on)
        return misuse(err, "a dry run starts nothing to watch; leave out --watch or --dry-run");
    if (!options.file) {
        if (arguments->words.count != 1)
            return misuse(err,
                          "name one operator, as its sidecars' --operator does, or give -f FILE");
        *ret = draft_from_flags(arguments->words.items[0], &options.draft, err);
        return *ret ? 0 : MISUSE;
    }
    AUTO_STRINGS struct vec given = { 0 };
    flags_to_arguments(groups, &groups[0], &(struct draft_options){ 0 }, &given);
    flags_to_arguments(groups, &groups[1], &(struct check_options){ 0 }, &given);
    const struct vec *extra = arguments->words.count ? &arguments->words : &given;
    if (extra->count)
        return misuse(err, "with -f, the file holds the whole rollout; leave out %s",
                      (const char *)extra->items[0]);
    *ret = draft_from_file(options.file, err);
    return *ret ? 0 : -1;
}

static void check_others(struct kube *kube, const json_t *object, json_t *obstacles)
{
    struct error err;
    json_auto_t *all = object_list(kube, &(struct watch_options){ .kind = &kind_rollout }, &err);
    json_t *other;
    size_t index;
    if (!all)
        tell("note", "other rollouts were not checked: %s", err.message);
    json_array_foreach (all, index, other) {
        const char *name = json_string_at(other, "metadata.name");
        if (!same(name, json_string_at(object, "metadata.name")) && !rollout_has_ended(other) &&
            json_equal(json_at(other, "spec.operator"), json_at(object, "spec.operator")))
            json_array_append_new(
                obstacles,
                json_sprintf("the rollout %s of this operator goes first; let it finish, "
                             "or end it with `baton rollout abort %s`",
                             name, name));
    }
}

static void check_controller(const struct session *session, const json_t *object, json_t *obstacles)
{
    AUTO(vec_free) struct vec kinds = { 0 };
    struct error err;
    json_t *resource;
    size_t index;
    json_array_foreach (json_at(object, "spec.resources"), index, resource) {
        const struct kind *kind =
            discovery_resolve(session->discovery, json_string_value(resource), &err);
        if (kind)
            vec_push(&kinds, (void *)kind);
    }
    if (controller_is_absent(session->kube))
        json_array_append_new(obstacles, json_string(NO_CONTROLLER));
    if (controller_check_rbac(session->kube, part_rollout.name, &kinds, obstacles, &err) < 0)
        tell("note", "the controller's RBAC permissions were not checked: %s", err.message);
}

/* rollout_dry_run(), with the obstacles that lie outside the operator too. */
static json_t *run_dry_run(const struct session *session, const json_t *object)
{
    json_t *dry_run = rollout_dry_run(session->kube, session->discovery, object);
    json_t *obstacles = json_at(dry_run, "obstacles");
    if (session_serves(session, &kind_rollout))
        check_others(session->kube, object, obstacles);
    else
        json_array_append_new(obstacles, json_string(NO_CRD));
    check_controller(session, object, obstacles);
    return dry_run;
}

static void print_waves(const json_t *object, const json_t *dry_run)
{
    AUTO_TABLE struct table table = { 0 };
    int64_t total = json_integer_at(dry_run, "total");
    int64_t unhealthy = json_integer_at(dry_run, "sickBefore.count");
    json_t *wave;
    size_t index;
    print_line("rollout %s would move %" PRId64 " resource%s from %s to %s",
               json_string_at(object, "metadata.name"), total, plural((size_t)total),
               json_string_at(object, "spec.from"), json_string_at(object, "spec.to"));
    print_line("%s", "");
    table_row(&table, "WAVE", "ADDS", "IN ALL", "SOAK", "PAUSE", "FIRST", NULL);
    json_array_foreach (json_at(dry_run, "waves"), index, wave) {
        AUTO_FREE char *number = format("%zu", index + 1);
        AUTO_FREE char *names = first_names(json_at(wave, "first"), json_integer_at(wave, "adds"));
        table_row(&table, number, NULL);
        table_cell(&table, "%" PRId64, json_integer_at(wave, "adds"));
        table_cell(&table, "%" PRId64, json_integer_at(wave, "size"));
        table_cell(&table, "%s", json_string_at(wave, "soak"));
        table_cell(&table, "%s", json_is_true(json_at(wave, "pause")) ? "yes" : "no");
        table_cell(&table, "%s", names);
    }
    table_print(&table);
    print_line("%s", "");
    AUTO_FREE char *names = first_names(json_at(dry_run, "sickBefore.names"), unhealthy);
    if (unhealthy)
        print_line("Unhealthy now, so moved last and not health-checked: %s", names);
    if (json_integer_at(dry_run, "pinned") || json_integer_at(dry_run, "other"))
        print_line("Left out: %" PRId64 " pinned, %" PRId64 " of other owners",
                   json_integer_at(dry_run, "pinned"), json_integer_at(dry_run, "other"));
}

static void print_dry_run(const json_t *object, const json_t *dry_run)
{
    const json_t *obstacles = json_at(dry_run, "obstacles");
    if (json_array_size(json_at(dry_run, "waves")))
        print_waves(object, dry_run);
    print_line("%s",
               json_array_size(obstacles) ? "Obstacles:" : "No obstacles. Nothing was changed.");
    for (size_t i = 0; i < json_array_size(obstacles); i++)
        print_line("  - %s", json_string_value(json_array_get(obstacles, i)));
}

static int report_dry_run(const json_t *object, const json_t *dry_run, struct error *err)
{
    size_t count = json_array_size(json_at(dry_run, "obstacles"));
    if (options.output)
        print_document(dry_run, options.output);
    else
        print_dry_run(object, dry_run);
    return count ? fail(err, "found %zu obstacle%s; nothing was changed", count, plural(count)) : 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *draft = NULL, *object = NULL;
    int result = read_draft(arguments, &draft, err);
    if (result < 0)
        return result;
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    /* Without the CRD, only a dry run from flags is possible. A file needs the CRD, because only
     * the API server can validate a file in full. */
    bool served = session_serves(&session, &kind_rollout);
    if (!served && (!options.dry_run || options.file))
        return fail(err, NO_CRD);
    if (!options.file && draft_complete(draft, &session, options.kube.namespace, err) < 0)
        return -1;
    if (!served)
        schema_add_defaults(part_rollout.name, draft);
    if (!(object = served ? baton_kind_submit(&baton_kind_rollout, session.kube, draft, true, err)
                          : json_incref(draft)))
        return options.file ? fail_in(err, "%s", input_name(options.file)) : -1;
    json_auto_t *dry_run = run_dry_run(&session, object);
    if (options.dry_run)
        return report_dry_run(object, dry_run, err);

    json_auto_t *started = baton_kind_submit(&baton_kind_rollout, session.kube, draft, false, err);
    if (!started)
        return -1;
    const char *name = json_string_at(draft, "metadata.name");
    const json_t *obstacles = json_at(dry_run, "obstacles");
    for (size_t i = 0; i < json_array_size(obstacles); i++)
        tell("warning", "%s", json_string_value(json_array_get(obstacles, i)));
    if (!options.output)
        print_line("rollout %s started, from %s to %s", name, json_string_at(draft, "spec.from"),
                   json_string_at(draft, "spec.to"));
    if (options.watch.on)
        return baton_kind_watch(&baton_kind_rollout, session.kube, name, options.output,
                                options.watch.timeout, err);
    if (options.output)
        print_object(started, options.output);
    tell("note", "follow it with `baton rollout status %s --watch`", name);
    return 0;
}

const struct command command_rollout_start = {
    .name = "rollout start",
    .summary = "Move an operator's resources to a new version, in waves",
    .usage = "(NAME --to ID | -f FILE)",
    .details = "NAME is the operator's name, and becomes the rollout's. A finished rollout of that "
               "name gets\nthe new spec, and keeps its history.",
    .example = "baton rollout start pg --to green --dry-run\n"
               "baton rollout start pg --to green --waves 1,10%,100% -l env=dev --soak 15m --watch",
    .groups = groups,
    .run = run,
};
