/* Works out what a migration would do. Each resource goes through assess() in a simulation: the
 * steps of a stage are recorded, and the resource is then changed in memory as those steps would
 * change it. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "migration/dry_runs.h"
#include "migration/migration.h"
#include "migration/steps.h"
#include "migration/tracker.h"
#include "migration/warnings.h"

#define BATCH 64       /* how many resources' bodies are held at once */
#define MAX_READINGS 5 /* how often a resource that keeps changing is read */
#define CHILDREN_FOLLOW                                                                      \
    "a running new operator would see each copy a moment before its children, and may make " \
    "others; "                                                                               \
    "stop it and set spec.newOperatorStopped, or use spec.holdAnnotations"

struct preflight {
    struct kube *kube;
    struct migration_spec spec;
    struct migration_tracker *tracker;
    bool changed;
    json_t *result, *outages;
    void (*each)(json_t *resource, void *arg);
    void *arg;
};

static void add_obstacle(json_t *holder, const char *object, const char *reason,
                         const char *message)
{
    json_array_append_new(json_object_get(holder, "obstacles"),
                          json_build("{s:o,s:s,s:o}", "object", json_printable(object), "reason",
                                     reason, "message", json_printable(message)));
}

/* Moves the plan's steps to `holder`, which leaves the plan empty. */
static void add_steps(json_t *holder, struct plan *plan, bool to_try)
{
    VEC_FOREACH (const struct step *, step, &plan->steps) {
        json_array_append_new(json_object_get(holder, "steps"), json_printable(step->name));
        if (to_try)
            dry_runs_add(holder, step);
    }
    plan_free(plan);
}

/* The simulation of one resource, in a view that holds only that resource. */
struct simulation {
    struct migration_view view;
    struct map successors;
    struct child_index child_index;
    struct vec children;
    struct cached *original, *successor;
    struct original old;
    struct successor new;
};

static void simulation_free(struct simulation *simulation)
{
    map_free(&simulation->successors);
    map_free(&simulation->child_index.by_uid);
    vec_free(&simulation->children);
    free(simulation->original);
    free(simulation->successor);
}

static struct cached *stand_in(const struct cached *entry, void *data)
{
    size_t size = sizeof *entry + strlen(entry->key) + 1;
    struct cached *copy = memcpy(xcalloc(1, size), entry, size);
    copy->data = data;
    return copy;
}

static void simulate_successor(struct simulation *simulation, const struct cached *like,
                               struct successor data)
{
    simulation->new = data;
    simulation->successor = stand_in(like, &simulation->new);
    map_put(&simulation->successors, simulation->successor->key, simulation->successor);
}

static int by_kind_and_name(const void *a, const void *b)
{
    AUTO_FREE char *first = child_name(*(struct cached *const *)a);
    AUTO_FREE char *second = child_name(*(struct cached *const *)b);
    return strcmp(first, second);
}

/* assess() stops at the first child that cannot move, so this function reports all such children
 * itself. */
static void set_stage(struct simulation *simulation, const struct migration_view *view,
                      const struct child_index *child_index, const struct cached *original,
                      json_t *entry)
{
    const struct cached *twin = map_get(view->successors, original->key);
    const struct vec *children = map_get(&child_index->by_uid, original->uid);
    simulation->view = *view;
    simulation->view.successors = &simulation->successors;
    simulation->child_index.templates = child_index->templates; /* borrowed */
    simulation->old = *(struct original *)original->data;
    simulation->original = stand_in(original, &simulation->old);
    if (twin)
        simulate_successor(simulation, twin, *(struct successor *)twin->data);
    VEC_FOREACH (struct cached *, child, children)
        vec_push(&simulation->children, child);
    vec_sort(&simulation->children, by_kind_and_name);
    map_put(&simulation->child_index.by_uid, original->uid, &simulation->children);
    for (size_t i = 0; i < simulation->children.count;) {
        const struct cached *child = simulation->children.items[i];
        if (((const struct child *)child->data)->movable || (twin && same(twin->uid, child->uid))) {
            i++;
            continue;
        }
        AUTO_FREE char *name = child_name(child);
        AUTO_FREE char *message =
            format("%s points at it, and its kind is not among spec.children; add it there", name);
        add_obstacle(entry, original->key, "ChildNotListed", message);
        vec_remove(&simulation->children, child);
    }
}

static void imagine_done(struct simulation *simulation, enum stage stage)
{
    struct original *old = &simulation->old;
    if (stage == STAGE_HOLD)
        old->held = true;
    else if (stage == STAGE_COPY)
        simulate_successor(
            simulation, simulation->original,
            (struct successor){
                .fields = old->fields,
                .copied_fields = old->fields,
                .copied_from = (char *)simulation->original->uid,
                .status_members = simulation->view.new_has_status ? "\n" : old->status_members,
                .unfinished = true,
            });
    else if (stage == STAGE_STATUS)
        simulation->new.status_members = old->status_members;
    else if (stage == STAGE_CHILDREN)
        vec_free(&simulation->children);
    else if (stage == STAGE_LIFT)
        simulation->new.unfinished = false;
    else if (stage == STAGE_MARK)
        old->migrated = true;
}

static void add_ending(const struct preflight *preflight, struct simulation *simulation, bool waits,
                       json_t *entry)
{
    const struct migration_spec *spec = &preflight->spec;
    AUTO_BUF struct buf wait_for_condition = { 0 };
    if (spec->wait_for)
        buf_printf(&wait_for_condition, "%s is True", spec->wait_for);
    if (simulation->old.has_versions || simulation->new.has_versions) {
        buf_separate(&wait_for_condition, " and ");
        buf_add_text(&wait_for_condition, "observedVersion equals targetVersion");
    }
    if (waits && wait_for_condition.size)
        json_array_append_new(
            json_object_get(entry, "steps"),
            json_sprintf("wait until %s on the new resource", wait_for_condition.data));
    if (spec->retire == RETIRE_KEEP || json_array_size(json_object_get(entry, "obstacles")))
        return;
    struct plan plan = { 0 };
    if (simulation->old.has_finalizers)
        steps_to_retire(&plan, &simulation->view, simulation->original);
    simulation->old.has_finalizers = false;
    steps_to_retire(&plan, &simulation->view, simulation->original);
    add_steps(entry, &plan, true);
}

/* Returns the resource's entry for the result, or NULL if the resource needs a copy check first. */
static json_t *simulate(const struct preflight *preflight, const struct migration_view *view,
                        const struct child_index *child_index, const struct cached *original)
{
    AUTO(simulation_free) struct simulation simulation = { 0 };
    json_auto_t *entry =
        json_build("{s:o,s:[],s:[]}", "name", json_printable(original->key), "steps", "obstacles");
    set_stage(&simulation, view, child_index, original, entry);
    bool copies = !simulation.successor && !simulation.old.migrated;
    struct new_operator new_operator = new_operator_by_spec(&preflight->spec);
    json_t *warnings = json_object_get(preflight->result, "warnings");
    if (copies && simulation.children.count && !new_operator.is_held_back &&
        !json_array_has(warnings, CHILDREN_FOLLOW))
        json_array_append_new(warnings, json_string(CHILDREN_FOLLOW));
    if (simulation.successor && !simulation.old.migrated &&
        !same(simulation.new.copied_from, original->uid)) {
        AUTO_FREE char *kind = kind_name(view->new_kind);
        AUTO_FREE char *step = format("take the twin %s %s as it is", kind, original->key);
        json_array_append_new(json_object_get(entry, "steps"), json_printable(step));
    }
    struct assessment next;
    for (int turn = 0; turn <= STAGE_STUCK; turn++) {
        assess(&simulation.view, &simulation.child_index, &new_operator, simulation.original,
               clock_now(), &next);
        if (same(next.reason, REASON_NOT_HELD)) {
            /* Also report the obstacle that the resource would meet next. */
            add_obstacle(entry, original->key, next.reason, next.obstacle);
            new_operator.is_held_back = true;
            continue;
        }
        if (next.stage == STAGE_CHECK && !next.reason)
            return NULL;
        if (next.stage == STAGE_CHECK || next.stage >= STAGE_WAIT)
            break;
        if (next.taken_back) {
            AUTO_FREE char *name = child_name(next.taken_back);
            AUTO_FREE char *message = format("%s points at the old resource again; stop the old "
                                             "operator, or pause it with holdAnnotations",
                                             name);
            add_obstacle(entry, original->key, "ChildTakenBack", message);
        }
        struct plan plan = { 0 };
        steps_of_stage(&plan, &preflight->spec, &simulation.view, &next);
        /* Steps on the copy get no dry run: the copy check has tried the create, and a copy that
         * does not exist cannot be patched. */
        bool of_copy =
            next.stage == STAGE_COPY || next.stage == STAGE_STATUS || next.stage == STAGE_LIFT;
        add_steps(entry, &plan, !(copies && of_copy));
        imagine_done(&simulation, next.stage);
    }
    if (next.reason)
        add_obstacle(entry, original->key, next.reason, next.obstacle);
    if (next.stage == STAGE_WAIT || next.stage == STAGE_DONE)
        add_ending(preflight, &simulation, copies || next.stage == STAGE_WAIT, entry);
    return take(&entry);
}

static void on_changed(void *arg)
{
    ((struct preflight *)arg)->changed = true;
}

static void await_change(struct preflight *preflight)
{
    preflight->changed = false;
    loop_run_until(kube_loop(preflight->kube), &preflight->changed);
}

/* Waits for a complete view. On failure it adds an obstacle and returns NULL. */
static const struct migration_view *await_view(struct preflight *preflight)
{
    for (;; await_change(preflight)) {
        const struct migration_view *view = migration_view(preflight->tracker);
        if (view->known)
            return view;
        if (view->problem) {
            add_obstacle(preflight->result, "the migration", view->problem_reason, view->problem);
            return NULL;
        }
    }
}

static bool is_checking(const struct map *copy_checks)
{
    MAP_FOREACH (const struct copy_check *, copy_check, copy_checks)
        if (copy_check->pending)
            return true;
    return false;
}

/* Fills in the entries that are ready, and starts copy checks for the others. Returns true if all
 * are filled in. */
static bool try_batch(struct preflight *preflight, const struct migration_view *view, void **keys,
                      json_t **entries, size_t count)
{
    AUTO(child_index_free) struct child_index child_index = { 0 };
    struct migration_jobs jobs = { 0 };
    child_index_build(&child_index, view);
    for (size_t i = 0; i < count; i++) {
        struct cached *original = map_get(view->originals, keys[i]);
        if (!entries[i])
            entries[i] = original ? simulate(preflight, view, &child_index, original) : json_null();
        if (!entries[i] && original)
            vec_push(&jobs.copy_checks, original);
    }
    bool done = !jobs.copy_checks.count;
    migration_do_jobs(preflight->tracker, &jobs);
    vec_free(&jobs.copy_checks);
    while (is_checking(view->copy_checks))
        await_change(preflight);
    return done;
}

static bool preflight_batch(struct preflight *preflight, void **keys, size_t count)
{
    json_t *entries[BATCH] = { 0 };
    const struct migration_view *view = NULL;
    for (int reading = 0; reading <= MAX_READINGS; reading++)
        if (!(view = await_view(preflight)) || try_batch(preflight, view, keys, entries, count))
            break;
    for (size_t i = 0; i < count; i++) {
        if (json_is_object(entries[i])) {
            dry_runs_send(preflight->kube, entries[i], keys[i], preflight->outages,
                          json_object_get(preflight->result, "warnings"));
            preflight->each(entries[i], preflight->arg);
        } else if (!entries[i] && view) {
            add_obstacle(preflight->result, keys[i], REASON_UNREADABLE,
                         "it changes faster than it can be read; stop the old operator, or pause "
                         "it with holdAnnotations");
        }
        json_decref(entries[i]);
    }
    return view != NULL;
}

static void preflight_whole(struct preflight *preflight, const struct migration_view *view)
{
    const struct kind *from = &preflight->spec.from;
    AUTO(child_index_free) struct child_index child_index = { 0 };
    child_index_build(&child_index, view);
    vec_sort(&child_index.unclaimed, by_kind_and_name);
    VEC_FOREACH (const struct cached *, child, &child_index.unclaimed) {
        AUTO_FREE char *name = child_name(child);
        add_obstacle(preflight->result, name, "AmbiguousAdoption",
                     "several resources could adopt it; give its rule a parent");
    }
    VEC_FOREACH (const char *, problem, &view->unchecked)
        add_obstacle(preflight->result, "a kind", "KindNotChecked", problem);
    if (!view->old_kind) {
        AUTO_FREE char *message =
            format("no CRD defines %s in %s. A missing old CRD counts as success: the migration "
                   "would complete and move nothing, so check the spelling",
                   from->kind, from->group);
        add_obstacle(preflight->result, "spec.from", "NoOldDefinition", message);
        return;
    }
    struct plan plan = { 0 };
    if (preflight->spec.retire == RETIRE_DEFINITION)
        step_to_delete_crd(&plan, view);
    add_steps(preflight->result, &plan, true);

    /* The kind is copied, because the view is valid only until the loop next runs. */
    struct kind old_kind = *view->old_kind;
    json_t *warnings = json_object_get(preflight->result, "warnings");
    warnings_gather(preflight->kube, &preflight->spec, &old_kind, warnings);
    dry_runs_send(preflight->kube, preflight->result, "the old CRD", preflight->outages, warnings);
}

/* If the old group's kinds go to several groups, a field that refers to one of them does not
 * necessarily mean this migration's new group. */
static void check_group_split(struct preflight *preflight, const struct discovery *discovery)
{
    const struct migration_spec *spec = &preflight->spec;
    if (!json_array_size(json_at(spec->fields, "rewriteGroup")) ||
        json_object_size(json_at(spec->fields, "groups")))
        return;
    AUTO(vec_free) struct vec kinds = { 0 };
    AUTO_FREE char *api_version = kind_api_version(&spec->to);
    discovery_collectable(discovery, &kinds);
    VEC_FOREACH (const struct kind *, kind, &kinds) {
        if (!same(kind->group, spec->from.group) || same(kind->kind, spec->from.kind) ||
            discovery_by_kind(discovery, api_version, kind->kind))
            continue;
        AUTO_FREE char *message =
            format("%s has no kind %s, so a field that names %s may mean another new group; say "
                   "which, as in `groups: {%s: NEW_GROUP}`",
                   spec->to.group, kind->kind, spec->from.group, spec->from.group);
        add_obstacle(preflight->result, "spec.fields", "GroupSplit", message);
        return;
    }
}

json_t *migration_preflight(struct kube *kube, struct discovery *discovery, const json_t *object,
                            void (*each)(json_t *resource, void *arg), void *arg)
{
    struct preflight preflight = { kube, .outages = json_object(), .each = each, .arg = arg };
    struct cache_observer observer = { .changed = on_changed, .arg = &preflight };
    AUTO_STRINGS struct vec keys = { 0 };
    preflight.result =
        json_build("{s:i,s:[],s:[],s:[]}", "total", 0, "steps", "obstacles", "warnings");
    migration_spec_read(&preflight.spec, object);
    preflight.tracker = migration_track(kube, discovery, object, &observer);
    const struct migration_view *view = await_view(&preflight);
    /* The old resources may be known even if the rest of the view is not. */
    size_t total = (view ? view : migration_view(preflight.tracker))->originals->count;
    json_object_set_new(preflight.result, "total", json_integer((json_int_t)total));
    if (view) {
        MAP_FOREACH (const struct cached *, original, view->originals)
            vec_push(&keys, xstrdup(original->key));
        strings_sort(&keys);
        check_group_split(&preflight, discovery);
        preflight_whole(&preflight, view);
    }
    for (size_t at = 0; at < keys.count; at += BATCH)
        if (!preflight_batch(&preflight, keys.items + at, MIN(BATCH, keys.count - at)))
            break;
    migration_untrack(preflight.tracker);
    json_decref(preflight.outages);
    return preflight.result;
}
