/* Joins the tracker and the plan to the controller. */
#include "migration/migration.h"

#include "migration/plan.h"
#include "migration/tracker.h"

const struct kind kind_migration = { "baton.dev", "v1alpha1", "groupmigrations", "GroupMigration",
                                     false };

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct migration_tracker **tracker = (struct migration_tracker **)task_state(task);
    if (*tracker && !migration_tracks(*tracker, pass->object))
        migration_untrack(take(tracker));
    struct cache_observer observer = task_observer(task);
    if (!*tracker)
        *tracker = migration_track(task_kube(task), task_discovery(task), pass->object, &observer);

    struct migration_spec spec;
    struct migration_jobs jobs = { 0 };
    migration_spec_read(&spec, pass->object);
    plan_migration(pass, &spec, migration_view(*tracker), ret, &jobs);
    migration_do_jobs(*tracker, &jobs);
    vec_free(&jobs.studies);
    vec_free(&jobs.kept);
}

static void forget(void *tracker)
{
    migration_untrack(tracker);
}

const struct part part_migration = { "migration", &kind_migration, plan, forget };
