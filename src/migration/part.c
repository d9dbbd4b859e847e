/* Joins the tracker and the plan to the controller. */
#include "migration/migration.h"

#include "migration/plan.h"
#include "migration/tracker.h"

const struct kind kind_migration = { "baton.dev", "v1alpha1", "groupmigrations", "GroupMigration",
                                     false };

static char *find_conflict(const struct task *task, const json_t *object)
{
    json_auto_t *earlier = json_array();
    MAP_FOREACH (const struct cached *, entry, cache_entries(task_siblings(task))) {
        json_auto_t *other = json_parse(span_of(entry->data));
        if (other && object_is_older(other, object))
            json_array_append(earlier, other);
    }
    return migration_conflict(object, earlier);
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct migration_tracker **tracker = (struct migration_tracker **)task_state(task);
    struct migration_spec spec;
    migration_spec_read(&spec, pass->object);
    AUTO_FREE char *conflict = find_conflict(task, pass->object);
    if (*tracker && (conflict || !migration_tracks(*tracker, pass->object)))
        migration_untrack(take(tracker));
    if (conflict) {
        plan_conflict(pass, &spec, conflict, ret);
        return;
    }
    struct cache_observer observer = task_observer(task);
    if (!*tracker)
        *tracker = migration_track(task_kube(task), task_discovery(task), pass->object, &observer);

    struct migration_jobs jobs = { 0 };
    plan_migration(pass, &spec, migration_view(*tracker), ret, &jobs);
    migration_do_jobs(*tracker, &jobs);
    vec_free(&jobs.copy_checks);
    vec_free(&jobs.kept);
}

static void forget(void *tracker)
{
    migration_untrack(tracker);
}

const struct part part_migration = { "migration", &kind_migration, plan, .forget = forget };
