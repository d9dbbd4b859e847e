/* What a migration would do. Each resource is taken through assess() in the mind: the steps of a
 * stage are noted, and the resource is then imagined as they would leave it. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "migration/migration.h"
#include "migration/steps.h"
#include "migration/tracker.h"

#define BATCH 64       /* resources whose bodies are held at once */
#define MAX_READINGS 5 /* of one that changes while it is studied */

struct preview {
    struct kube *kube;
    struct migration_spec spec;
    struct migration_tracker *tracker;
    bool changed;
    json_t *result;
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

/* Empties the plan. */
static void add_steps(json_t *holder, struct plan *plan)
{
    VEC_FOREACH (const struct step *, step, &plan->steps)
        json_array_append_new(json_object_get(holder, "steps"), json_printable(step->name));
    plan_free(plan);
}

/* One resource, alone in a view of its own. */
struct rehearsal {
    struct migration_view view;
    struct map successors;
    struct families families;
    struct vec children;
    struct cached *original, *successor;
    struct original old;
    struct successor new;
};

static void rehearsal_free(struct rehearsal *rehearsal)
{
    map_free(&rehearsal->successors);
    map_free(&rehearsal->families.by_uid);
    vec_free(&rehearsal->children);
    free(rehearsal->original);
    free(rehearsal->successor);
}

static struct cached *stand_in(const struct cached *entry, void *data)
{
    size_t size = sizeof *entry + strlen(entry->key) + 1;
    struct cached *copy = memcpy(xcalloc(1, size), entry, size);
    copy->data = data;
    return copy;
}

static void imagine_successor(struct rehearsal *rehearsal, const struct cached *like,
                              struct successor data)
{
    rehearsal->new = data;
    rehearsal->successor = stand_in(like, &rehearsal->new);
    map_put(&rehearsal->successors, rehearsal->successor->key, rehearsal->successor);
}

static int by_kind_and_name(const void *a, const void *b)
{
    AUTO_FREE char *first = child_name(*(struct cached *const *)a);
    AUTO_FREE char *second = child_name(*(struct cached *const *)b);
    return strcmp(first, second);
}

/* assess() would stop at the first child that cannot move, so all of those are named here. */
static void set_stage(struct rehearsal *rehearsal, const struct migration_view *view,
                      const struct families *families, const struct cached *original, json_t *entry)
{
    const struct cached *twin = map_get(view->successors, original->key);
    const struct vec *family = map_get(&families->by_uid, original->uid);
    rehearsal->view = *view;
    rehearsal->view.successors = &rehearsal->successors;
    rehearsal->old = *(struct original *)original->data;
    rehearsal->original = stand_in(original, &rehearsal->old);
    if (twin)
        imagine_successor(rehearsal, twin, *(struct successor *)twin->data);
    VEC_FOREACH (struct cached *, child, family)
        vec_push(&rehearsal->children, child);
    vec_sort(&rehearsal->children, by_kind_and_name);
    map_put(&rehearsal->families.by_uid, original->uid, &rehearsal->children);
    for (size_t i = 0; i < rehearsal->children.count;) {
        const struct cached *child = rehearsal->children.items[i];
        if (((const struct child *)child->data)->movable || (twin && same(twin->uid, child->uid))) {
            i++;
            continue;
        }
        AUTO_FREE char *name = child_name(child);
        AUTO_FREE char *message =
            format("%s points at it, and its kind is not among spec.children; add it there", name);
        add_obstacle(entry, original->key, "ChildNotListed", message);
        vec_remove(&rehearsal->children, child);
    }
}

static void imagine_done(struct rehearsal *rehearsal, enum stage stage)
{
    struct original *old = &rehearsal->old;
    if (stage == STAGE_HOLD)
        old->held = true;
    else if (stage == STAGE_COPY)
        imagine_successor(
            rehearsal, rehearsal->original,
            (struct successor){
                .fields = old->fields,
                .copied_fields = old->fields,
                .copied_from = (char *)rehearsal->original->uid,
                .status_members = rehearsal->view.new_has_status ? "\n" : old->status_members,
                .unfinished = true,
            });
    else if (stage == STAGE_STATUS)
        rehearsal->new.status_members = old->status_members;
    else if (stage == STAGE_CHILDREN)
        vec_free(&rehearsal->children);
    else if (stage == STAGE_LIFT)
        rehearsal->new.unfinished = false;
    else if (stage == STAGE_MARK)
        old->migrated = true;
}

static void add_ending(const struct preview *preview, struct rehearsal *rehearsal, bool waits,
                       json_t *entry)
{
    const struct migration_spec *spec = &preview->spec;
    AUTO_BUF struct buf verdict = { 0 };
    if (spec->wait_for)
        buf_printf(&verdict, "%s is True", spec->wait_for);
    if (rehearsal->old.has_versions || rehearsal->new.has_versions) {
        buf_separate(&verdict, " and ");
        buf_add_text(&verdict, "observedVersion equals targetVersion");
    }
    if (waits && verdict.size)
        json_array_append_new(json_object_get(entry, "steps"),
                              json_sprintf("wait until %s on the new resource", verdict.data));
    if (spec->retire == RETIRE_KEEP || json_array_size(json_object_get(entry, "obstacles")))
        return;
    struct plan plan = { 0 };
    if (rehearsal->old.has_finalizers)
        steps_to_retire(&plan, &rehearsal->view, rehearsal->original);
    rehearsal->old.has_finalizers = false;
    steps_to_retire(&plan, &rehearsal->view, rehearsal->original);
    add_steps(entry, &plan);
}

/* NULL if it has to be studied first. */
static json_t *rehearse(const struct preview *preview, const struct migration_view *view,
                        const struct families *families, const struct cached *original)
{
    AUTO(rehearsal_free) struct rehearsal rehearsal = { 0 };
    json_auto_t *entry =
        json_build("{s:o,s:[],s:[]}", "name", json_printable(original->key), "steps", "obstacles");
    set_stage(&rehearsal, view, families, original, entry);
    bool copies = !rehearsal.successor && !rehearsal.old.migrated;
    if (rehearsal.successor && !rehearsal.old.migrated &&
        !same(rehearsal.new.copied_from, original->uid)) {
        AUTO_FREE char *kind = kind_name(view->new_kind);
        AUTO_FREE char *step = format("take the twin %s %s as it is", kind, original->key);
        json_array_append_new(json_object_get(entry, "steps"), json_printable(step));
    }
    struct assessment next;
    for (int turn = 0; turn <= STAGE_STUCK; turn++) {
        assess(&rehearsal.view, &rehearsal.families, rehearsal.original, clock_now(), &next);
        if (next.stage == STAGE_STUDY && !next.reason)
            return NULL;
        if (next.stage == STAGE_STUDY || next.stage >= STAGE_WAIT)
            break;
        if (next.taken_back) {
            AUTO_FREE char *name = child_name(next.taken_back);
            AUTO_FREE char *message = format("%s points at the old resource again; stop the old "
                                             "operator, or pause it with holdAnnotations",
                                             name);
            add_obstacle(entry, original->key, "ChildTakenBack", message);
        }
        struct plan plan = { 0 };
        steps_of_stage(&plan, &preview->spec, &rehearsal.view, &next);
        add_steps(entry, &plan);
        imagine_done(&rehearsal, next.stage);
    }
    if (next.reason)
        add_obstacle(entry, original->key, next.reason, next.obstacle);
    if (next.stage == STAGE_WAIT || next.stage == STAGE_DONE)
        add_ending(preview, &rehearsal, copies || next.stage == STAGE_WAIT, entry);
    return take(&entry);
}

static void on_changed(void *arg)
{
    ((struct preview *)arg)->changed = true;
}

static void await_change(struct preview *preview)
{
    preview->changed = false;
    loop_run_until(kube_loop(preview->kube), &preview->changed);
}

/* NULL, with an obstacle added, if it cannot be had. */
static const struct migration_view *await_view(struct preview *preview)
{
    for (;; await_change(preview)) {
        const struct migration_view *view = migration_view(preview->tracker);
        if (view->known)
            return view;
        if (view->problem) {
            add_obstacle(preview->result, "the migration", view->problem_reason, view->problem);
            return NULL;
        }
    }
}

static bool is_studying(const struct map *studies)
{
    MAP_FOREACH (const struct study *, study, studies)
        if (study->pending)
            return true;
    return false;
}

/* Fills in those of the entries that it can, and has the rest studied. True if none is left. */
static bool try_batch(struct preview *preview, const struct migration_view *view, void **keys,
                      json_t **entries, size_t count)
{
    AUTO(families_free) struct families families = { 0 };
    struct migration_jobs jobs = { 0 };
    families_gather(&families, view);
    for (size_t i = 0; i < count; i++) {
        struct cached *original = map_get(view->originals, keys[i]);
        if (!entries[i])
            entries[i] = original ? rehearse(preview, view, &families, original) : json_null();
        if (!entries[i] && original)
            vec_push(&jobs.studies, original);
    }
    bool done = !jobs.studies.count;
    migration_do_jobs(preview->tracker, &jobs);
    vec_free(&jobs.studies);
    while (is_studying(view->studies))
        await_change(preview);
    return done;
}

static bool preview_batch(struct preview *preview, void **keys, size_t count)
{
    json_t *entries[BATCH] = { 0 };
    const struct migration_view *view = NULL;
    for (int reading = 0; reading <= MAX_READINGS; reading++)
        if (!(view = await_view(preview)) || try_batch(preview, view, keys, entries, count))
            break;
    for (size_t i = 0; i < count; i++) {
        if (json_is_object(entries[i]))
            preview->each(entries[i], preview->arg);
        else if (!entries[i] && view)
            add_obstacle(preview->result, keys[i], REASON_UNREADABLE,
                         "it changes faster than it can be read; stop the old operator, or pause "
                         "it with holdAnnotations");
        json_decref(entries[i]);
    }
    return view != NULL;
}

/* The tool that keeps the object in step with a chart or with Git, or NULL. */
static const char *manager_of(struct span object)
{
    static const char *const marks[][2] = {
        { "argocd.argoproj.io/tracking-id", "Argo CD" },
        { "argocd.argoproj.io/instance", "Argo CD" },
        { "kustomize.toolkit.fluxcd.io/name", "Flux" },
        { "helm.toolkit.fluxcd.io/name", "Flux" },
        { "meta.helm.sh/release-name", "Helm" },
    };
    struct meta meta;
    meta_read(object, &meta);
    for (size_t i = 0; i < COUNT(marks); i++)
        if (scan_get(meta.labels, marks[i][0]).data || scan_get(meta.annotations, marks[i][0]).data)
            return marks[i][1];
    return scan_equals(scan_get(meta.labels, "app.kubernetes.io/managed-by"), "Helm") ? "Helm"
                                                                                      : NULL;
}

struct managed {
    size_t count;
    const char *manager; /* of the first */
    char first[2 * NAME_SIZE];
};

static void forget_managed(void *managed)
{
    *(struct managed *)managed = (struct managed){ 0 };
}

static void count_managed(struct span object, bool gone UNUSED, void *arg)
{
    struct managed *managed = arg;
    struct meta meta;
    if (!manager_of(object) || managed->count++ || !meta_read(object, &meta))
        return;
    AUTO_FREE char *key = object_key(meta.namespace, meta.name);
    text_copy(managed->first, sizeof managed->first, key);
    managed->manager = manager_of(object);
}

static void warn_of_managed(struct preview *preview, const struct kind *kind, const char *name,
                            const char *what, const char *risk)
{
    static const struct watch_handler handler = { .list_begin = forget_managed,
                                                  .object = count_managed };
    AUTO_FREE char *field = name ? format("metadata.name=%s", name) : NULL, *text = NULL;
    struct watch_options list = { kind, .field_selector = field, .metadata_only = true };
    struct managed managed = { 0 };
    struct error err;
    if (watch_list(preview->kube, &list, &handler, &managed, &err) < 0) {
        text = format("the marks of Helm, Argo CD and Flux were not checked: %s", err.message);
    } else if (managed.count) {
        AUTO_FREE char *more =
            managed.count > 1 ? format(" (and %zu more)", managed.count - 1) : NULL;
        text = format("%s tracks the old %s %s%s: %s", managed.manager, what, managed.first,
                      or_empty(more), risk);
    }
    if (text)
        json_array_append_new(json_object_get(preview->result, "warnings"), json_printable(text));
}

static void preview_whole(struct preview *preview, const struct migration_view *view)
{
    const struct kind *from = &preview->spec.from;
    AUTO(families_free) struct families families = { 0 };
    families_gather(&families, view);
    vec_sort(&families.unclaimed, by_kind_and_name);
    VEC_FOREACH (const struct cached *, child, &families.unclaimed) {
        AUTO_FREE char *name = child_name(child);
        add_obstacle(preview->result, name, "AmbiguousAdoption",
                     "several resources could adopt it; give its rule a parent");
    }
    VEC_FOREACH (const char *, problem, &view->unchecked)
        add_obstacle(preview->result, "a kind", "KindNotChecked", problem);
    if (!view->old_kind) {
        AUTO_FREE char *message =
            format("no CRD defines %s in %s. A missing old CRD counts as success: the migration "
                   "would complete and move nothing, so check the spelling",
                   from->kind, from->group);
        add_obstacle(preview->result, "spec.from", "NoOldDefinition", message);
        return;
    }
    struct plan plan = { 0 };
    if (preview->spec.retire == RETIRE_DEFINITION)
        step_to_delete_crd(&plan, view);
    add_steps(preview->result, &plan);

    AUTO_FREE char *crd = kind_name(view->old_kind);
    warn_of_managed(preview, view->old_kind, NULL, "resource",
                    "its source may recreate it, or prune the copy, which inherits the marks; "
                    "suspend syncing, and change the source to the new kind");
    warn_of_managed(preview, &kind_crd, crd, "CRD",
                    "uninstalling or pruning it would delete every old resource, and the children "
                    "that have not moved; keep it until the migration is complete");
}

json_t *migration_preview(struct kube *kube, struct discovery *discovery, const json_t *object,
                          void (*each)(json_t *resource, void *arg), void *arg)
{
    struct preview preview = { kube, .each = each, .arg = arg };
    struct cache_observer observer = { .changed = on_changed, .arg = &preview };
    AUTO_STRINGS struct vec keys = { 0 };
    preview.result =
        json_build("{s:i,s:[],s:[],s:[]}", "total", 0, "steps", "obstacles", "warnings");
    migration_spec_read(&preview.spec, object);
    preview.tracker = migration_track(kube, discovery, object, &observer);
    const struct migration_view *view = await_view(&preview);
    /* The originals may be known although the rest is not. */
    size_t total = (view ? view : migration_view(preview.tracker))->originals->count;
    json_object_set_new(preview.result, "total", json_integer((json_int_t)total));
    if (view) {
        MAP_FOREACH (const struct cached *, original, view->originals)
            vec_push(&keys, xstrdup(original->key));
        strings_sort(&keys);
        preview_whole(&preview, view);
    }
    for (size_t at = 0; at < keys.count; at += BATCH)
        if (!preview_batch(&preview, keys.items + at, MIN(BATCH, keys.count - at)))
            break;
    migration_untrack(preview.tracker);
    return preview.result;
}
