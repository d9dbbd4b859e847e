/* `baton migrate plan`, `start` and `status`. */
#include "base/duration.h"
#include "base/text.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/common/follow.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"

/* A controller does not publish which parts it runs, so `migrate start` waits this long for the
 * migration's first status before it warns. */
#define UPTAKE (5 * SECOND)

static struct status_options options;
static const char *file;

static const struct flag file_flags[] = {
    { "filename", 'f', FLAG_STRING, 0, "FILE",
      "A file with one or more GroupMigrations; - means standard input" },
    { 0 },
};

static struct group_options {
    const char *from, *to;
} groups;

static const struct flag group_flags[] = {
    { "from-group", 0, FLAG_STRING, offsetof(struct group_options, from), "GROUP",
      "In place of -f: print a GroupMigration for each kind of this API group" },
    { "to-group", 0, FLAG_STRING, offsetof(struct group_options, to), "GROUP",
      "The new API group, for --from-group" },
    { 0 },
};

static int read_file(const struct arguments *arguments, json_t **ret, struct error *err)
{
    if (is_empty(file) || arguments->words.count)
        return misuse(err, "give the GroupMigrations with -f FILE, and nothing else");
    return (*ret = migrations_from_file(file, err)) ? 0 : -1;
}

/* The results of `migrate plan` so far. Text is printed as each result arrives, so `resources` is
 * filled only for -o. */
struct report {
    json_t *resources;
    size_t obstacles;
};

static void report_items(struct report *report, const json_t *holder, bool name_objects)
{
    json_t *item;
    size_t index;
    report->obstacles += json_array_size(json_at(holder, "obstacles"));
    if (options.output)
        return;
    json_array_foreach (json_at(holder, "steps"), index, item)
        print_line("  %zu. %s", index + 1, json_string_value(item));
    json_array_foreach (json_at(holder, "obstacles"), index, item)
        print_line("  Obstacle (%s): %s%s%s", json_string_at(item, "reason"),
                   name_objects ? json_string_at(item, "object") : "", name_objects ? ": " : "",
                   json_string_at(item, "message"));
    json_array_foreach (json_at(holder, "warnings"), index, item)
        print_line("  Warning: %s", json_string_value(item));
}

static bool has_items(const json_t *holder)
{
    return json_array_size(json_at(holder, "steps")) ||
           json_array_size(json_at(holder, "obstacles")) ||
           json_array_size(json_at(holder, "warnings"));
}

static void report_resource(json_t *resource, void *arg)
{
    struct report *report = arg;
    if (options.output)
        json_array_append(report->resources, resource);
    else
        print_line("%s:%s", json_string_at(resource, "name"),
                   has_items(resource) ? "" : " nothing is left to do");
    report_items(report, resource, false);
}

static json_t *plan_one(const struct session *session, const json_t *drafts, size_t at,
                        struct report *report)
{
    const json_t *draft = json_array_get(drafts, at);
    const char *name = json_string_at(draft, "metadata.name");
    AUTO_FREE char *route = migration_route(draft);
    if (!options.output)
        print_line("Migration %s, of %s", name, route);
    report->resources = json_array();
    json_t *plan = json_build("{s:s,s:o}", "name", name, "resources", report->resources);
    json_object_update_new(plan, migration_preflight(session->kube, session->discovery, draft,
                                                     report_resource, report));
    migration_check_conflicts(session, drafts, at, plan);
    migration_check_webhooks(session, draft, plan);

    struct error refusal;
    json_auto_t *accepted = NULL;
    if (session_serves(session, &kind_migration) &&
        !(accepted =
              baton_kind_submit(&baton_kind_migration, session->kube, draft, true, &refusal)))
        migration_add_obstacle(plan, "SpecRefused", refusal.message);
    size_t total = (size_t)json_integer_at(plan, "total");
    /* A total of 0 is not printed if there is an obstacle, because the obstacle may be that the
     * resources could not be counted. */
    if (!options.output && (total || !json_array_size(json_at(plan, "obstacles"))))
        print_line("%zu old resource%s in all%s", total, plural(total),
                   has_items(plan) ? ":" : ".");
    report_items(report, plan, true);
    if (!options.output)
        print_line("%s", "");
    return plan;
}

static int print_drafts(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (!groups.from || !groups.to || same(groups.from, groups.to) || file ||
        arguments->words.count)
        return misuse(err,
                      "give two different groups with --from-group and --to-group, and no file");
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    json_auto_t *drafts = migrations_for_group(&session, groups.from, groups.to, err);
    if (!drafts)
        return -1;
    print_objects(drafts, options.output);
    tell("note", "save this, add holdAnnotations or newOperatorStopped, and check it with `baton "
                 "migrate plan -f FILE`");
    return 0;
}

static int run_plan(const struct arguments *arguments, struct error *err)
{
    if (groups.from || groups.to)
        return print_drafts(arguments, err);
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *drafts = NULL, *document = json_object();
    struct report report = { 0 };
    int result = read_file(arguments, &drafts, err);
    if (result < 0)
        return result;
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(drafts); i++)
        json_array_append_new(json_ensure_array(document, "migrations"),
                              plan_one(&session, drafts, i, &report));
    if (options.output)
        print_document(document, options.output);
    else if (!report.obstacles)
        print_line("No obstacles. Nothing was changed.");
    if (!session_serves(&session, &kind_migration))
        tell("note", "before you start, " INSTALL_MIGRATION);
    return report.obstacles ? fail(err, "found %zu obstacle%s; nothing was changed",
                                   report.obstacles, plural(report.obstacles))
                            : 0;
}

static int submit_all(struct kube *kube, const json_t *drafts, bool dry_run, struct error *err)
{
    json_t *draft;
    size_t index;
    json_array_foreach (drafts, index, draft) {
        json_auto_t *object = baton_kind_submit(&baton_kind_migration, kube, draft, dry_run, err);
        AUTO_FREE char *route = migration_route(draft);
        if (!object)
            return -1;
        if (!dry_run)
            print_line("migration %s started, of %s", json_string_at(draft, "metadata.name"),
                       route);
    }
    return 0;
}

static int until_observed(const json_t *object, const char *outage UNUSED, void *arg UNUSED,
                          struct error *err UNUSED)
{
    return object_is_observed(object) ? FOLLOW_DONE : FOLLOW_CONTINUE;
}

static void check_uptake(struct kube *kube, const char *name)
{
    struct follow_request request = { &kind_migration, .name = name, .timeout = UPTAKE,
                                      .check = until_observed };
    struct error ignored;
    if (controller_is_absent(kube))
        tell("warning",
             "no controller runs the migration part; check its pod, or " INSTALL_MIGRATION);
    else if (object_follow(kube, &request, &ignored) == FOLLOW_CONTINUE)
        tell("warning",
             "the controller has not picked up the migration within %s, so it is still listing or "
             "does not run the migration part; check its --parts, and restart it if the CRD was "
             "installed after it started",
             format_duration(UPTAKE).text);
}

static int run_start(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *drafts = NULL;
    if (watching_check(&options.watch, err) < 0)
        return MISUSE;
    int result = read_file(arguments, &drafts, err);
    if (result < 0)
        return result;
    /* Every migration gets a dry run first, so that a file with one bad object starts nothing. */
    if (baton_kind_open(&baton_kind_migration, &session, &options.kube, err) < 0 ||
        submit_all(session.kube, drafts, true, err) < 0 ||
        submit_all(session.kube, drafts, false, err) < 0)
        return -1;
    const char *first = json_string_at(json_array_get(drafts, 0), "metadata.name");
    check_uptake(session.kube, first);
    if (!options.watch.on)
        tell("note", "follow it with `baton migrate status %s --watch`", first);
    for (size_t i = 0; options.watch.on && i < json_array_size(drafts); i++)
        if (baton_kind_watch(&baton_kind_migration, session.kube,
                             json_string_at(json_array_get(drafts, i), "metadata.name"), NULL,
                             options.watch.timeout, err) < 0)
            return -1;
    return 0;
}

static int run_status(const struct arguments *arguments, struct error *err)
{
    return baton_kind_status(&baton_kind_migration, arguments, &options, err);
}

const struct command command_migrate_plan = {
    .name = "migrate plan",
    .summary = "Show every step and obstacle of a move to a new API group",
    .usage = "(-f FILE | --from-group GROUP --to-group GROUP)",
    .details = "The command changes nothing, needs none of Baton's CRDs, and exits 1 if there is "
               "an obstacle.",
    .example = "baton migrate plan --from-group traefik.containo.us --to-group traefik.io > "
               "migration.yaml\n"
               "baton migrate plan -f migration.yaml",
    .groups = (const struct flag_group[]){ { file_flags, &file },
                                           { group_flags, &groups },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_plan,
};

const struct command command_migrate_start = {
    .name = "migrate start",
    .summary = "Move resources to a new API group, with their children",
    .usage = "-f FILE",
    .details = "If a migration of that name exists, it gets the new spec. Use this to retire the "
               "old kind later.",
    .example = "baton migrate start -f migration.yaml --watch",
    .groups = (const struct flag_group[]){ { file_flags, &file },
                                           { watch_flags, &options.watch },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_start,
};

const struct command command_migrate_status = {
    .name = "migrate status",
    .summary = "Show a migration's progress and obstacles, or list all migrations",
    .usage = "[NAME]",
    .example = "baton migrate status\nbaton migrate status validators --watch",
    .groups = (const struct flag_group[]){ { watch_flags, &options.watch },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_status,
};
