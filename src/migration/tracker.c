#include "migration/tracker.h"

#include "base/text.h"
#include "kube/object/health.h"
#include "migration/children.h"
#include "migration/copy.h"
#include "migration/copy_checks.h"
#include "migration/definition.h"
#include "migration/fields.h"
#include "migration/managers.h"

struct migration_tracker {
    struct kube *kube;
    struct discovery *discovery;
    struct cache_observer observer;
    json_t *object; /* `spec` borrows from this object */
    struct migration_spec spec;

    struct cache *crds, *originals, *successors;
    struct definition old, new; /* the CRDs as they were when the caches were started */
    struct kind old_kind;       /* spec.from, at the version that loses no field */
    struct children *children;
    struct copy_checks *copy_checks;
    bool kinds_changed;
    struct migration_view view;
    struct error problem;
};

static void notify(void *arg)
{
    const struct migration_tracker *tracker = arg;
    tracker->observer.changed(tracker->observer.arg);
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    notify(arg);
}

static void on_crd_changed(const struct cached *entry, bool gone UNUSED, void *arg)
{
    ((struct migration_tracker *)arg)->kinds_changed |= entry != NULL;
    notify(arg);
}

static void *extract_definition(struct span object, const struct meta *meta, const void *old UNUSED,
                                void *arg)
{
    struct definition *definition = NEW(struct definition);
    definition_read(definition, &((struct migration_tracker *)arg)->spec, object, meta);
    return definition;
}

static bool has_versions(struct span status)
{
    return scan_get(status, "targetVersion").data || scan_get(status, "observedVersion").data;
}

static char *owners_of(const struct meta *meta)
{
    return meta->owners.data ? xstrndup(meta->owners.data, meta->owners.size) : NULL;
}

/* Returns a digest of status.observedVersion, or 0 if that is missing or equals `except`. */
static uint64_t observed_version(struct span object, const char *except)
{
    struct span version = scan_path(object, "status.observedVersion");
    return version.data && !scan_equals(version, except) ? hash_more(1, version) : 0;
}

static void *extract_original(struct span object, const struct meta *meta, const void *old UNUSED,
                              void *arg)
{
    const struct migration_spec *spec = &((struct migration_tracker *)arg)->spec;
    AUTO_FREE char *clash = NULL, *converted = fields_convert(spec, object, &clash);
    object = span_of(converted);
    struct original *original = NEW(struct original);
    struct scan finalizers = scan_array(scan_get(meta->whole, "finalizers"));
    *original = (struct original){
        .fields = fields_digest(object),
        .source = source_digest(spec, object, meta),
        .status_members = status_members(spec, object),
        .owners = owners_of(meta),
        .observed_version = observed_version(object, NULL),
        .wait_for_condition = wait_for_digest(spec, object),
        .unfinished = scan_get(meta->annotations, COPY_UNFINISHED).data != NULL,
        .fields_clash = clash != NULL,
        .held = true,
        .migrated = scan_get(meta->annotations, MIGRATED_TO).data != NULL,
        .terminating = meta->terminating,
        .has_finalizers = scan_next(&finalizers),
        .has_versions = has_versions(scan_get(object, "status")),
    };
    const char *key;
    json_t *value;
    json_object_foreach (spec->hold, key, value)
        original->held &= scan_equals(scan_get(meta->annotations, key), json_string_value(value));
    return original;
}

static void original_free(void *data)
{
    struct original *original = data;
    free(original->status_members);
    free(original->owners);
    free(original);
}

static char *why_not_ready(const struct migration_spec *spec, struct span object)
{
    struct health_report report =
        spec->wait_for ? health_by_probe(object, spec->wait_for) : (struct health_report){ 0 };
    if (report.health != HEALTH_HEALTHY)
        return xstrdup(report.why);
    struct span status = scan_get(object, "status");
    AUTO_FREE char *target = scan_dup(scan_get(status, "targetVersion"));
    AUTO_FREE char *observed = scan_dup(scan_get(status, "observedVersion"));
    if (!has_versions(status) || (!is_empty(observed) && same(target, observed)))
        return NULL;
    return format("its targetVersion is \"%.64s\" and its observedVersion \"%.64s\"",
                  or_empty(target), or_empty(observed));
}

static void *extract_successor(struct span object, const struct meta *meta, const void *old UNUSED,
                               void *arg)
{
    const struct migration_spec *spec = &((struct migration_tracker *)arg)->spec;
    char digest[24];
    scan_copy(scan_get(meta->annotations, COPIED_DIGEST), digest, sizeof digest);
    struct successor *successor = NEW(struct successor);
    *successor = (struct successor){
        .fields = fields_digest(object),
        .copied_fields = strtoull(digest, NULL, 16),
        .copied_from = scan_dup(scan_get(meta->annotations, COPIED_FROM)),
        .status_members = status_members(NULL, object),
        .not_ready = why_not_ready(spec, object),
        .other_version = observed_version(object, spec->target_version),
        .status_written = baton_wrote_status(meta->whole),
        .others_wrote_at = others_wrote_status_at(meta->whole),
        .wait_for_condition = wait_for_digest(spec, object),
        .migrated_to = scan_dup(scan_get(meta->annotations, MIGRATED_TO)),
        .unfinished = scan_get(meta->annotations, COPY_UNFINISHED).data != NULL,
        .terminating = meta->terminating,
        .has_versions = has_versions(scan_get(object, "status")),
    };
    successor->owners = successor->unfinished ? owners_of(meta) : NULL;
    return successor;
}

static void successor_free(void *data)
{
    struct successor *successor = data;
    free(successor->copied_from);
    free(successor->status_members);
    free(successor->owners);
    free(successor->not_ready);
    free(successor->migrated_to);
    free(successor);
}

static void stop_moving(struct migration_tracker *tracker)
{
    children_free(take(&tracker->children));
    copy_checks_free(take(&tracker->copy_checks));
    cache_observed_free(take(&tracker->successors), &tracker->observer);
}

static void stop_all(struct migration_tracker *tracker)
{
    stop_moving(tracker);
    cache_observed_free(take(&tracker->originals), &tracker->observer);
}

static void clear_view(struct migration_view *view)
{
    static const struct map none;
    vec_free(&view->children);
    vec_free(&view->templates);
    vec_free_all(&view->unchecked);
    *view =
        (struct migration_view){ .originals = &none, .successors = &none, .copy_checks = &none };
}

struct migration_tracker *migration_track(struct kube *kube, struct discovery *discovery,
                                          const json_t *object,
                                          const struct cache_observer *observer)
{
    static const struct cache_handler handler = { .extract = extract_definition,
                                                  .changed = on_crd_changed };
    struct migration_tracker *tracker = NEW(struct migration_tracker);
    *tracker = (struct migration_tracker){
        kube, discovery, *observer,
        .object = json_build("{s:o}", "spec", json_deep_copy(json_object_get(object, "spec")))
    };
    migration_spec_read(&tracker->spec, tracker->object);
    tracker->crds =
        cache_new(kube, &(struct watch_options){ .kind = &kind_crd }, &handler, tracker);
    return tracker;
}

void migration_untrack(struct migration_tracker *tracker)
{
    if (!tracker)
        return;
    stop_all(tracker);
    cache_free(tracker->crds);
    clear_view(&tracker->view);
    json_decref(tracker->object);
    free(tracker);
}

bool migration_tracks(const struct migration_tracker *tracker, const json_t *object)
{
    return json_equal(json_object_get(tracker->object, "spec"), json_object_get(object, "spec"));
}

static PRINTF(3, 4) bool cannot(struct migration_tracker *tracker, const char *reason,
                                const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(tracker->problem.message, sizeof tracker->problem.message, template, arguments);
    va_end(arguments);
    tracker->view.problem_reason = reason;
    tracker->view.problem = tracker->problem.message;
    return false;
}

/* True if the cache is up to date. A failed list must never be mistaken for an empty one. */
static bool is_read(struct migration_tracker *tracker, const struct cache *cache)
{
    if (cache_problem(cache))
        return cannot(tracker, "CannotWatch", "%s", cache_problem(cache));
    tracker->view.read_at =
        MIN(tracker->view.read_at, cache == tracker->crds ? INT64_MAX : cache_read_at(cache));
    return cache_listed(cache);
}

static const struct cached *find_crd(const struct migration_tracker *tracker, bool old)
{
    MAP_FOREACH (const struct cached *, entry, cache_entries(tracker->crds)) {
        const struct definition *definition = entry->data;
        if (old ? definition->is_old : definition->is_new)
            return entry;
    }
    return NULL;
}

/* Fills in a kind from its CRD. Returns true if the CRD has changed since `known`. */
static bool follow(struct definition *known, const struct definition *now, struct kind *kind)
{
    bool changed = known->generation != now->generation || !same(known->plural, now->plural);
    *known = *now;
    kind->plural = known->plural;
    kind->namespaced = known->namespaced;
    return changed;
}

static bool view_originals(struct migration_tracker *tracker)
{
    static const struct cache_handler handler = { extract_original, original_free, on_changed };
    struct migration_view *view = &tracker->view;
    struct kind *kind = &tracker->old_kind;
    *kind = tracker->spec.from;
    if (follow(&tracker->old, view->old_crd->data, kind))
        stop_all(tracker);
    if (!tracker->old.served)
        return cannot(tracker, "UnknownKind",
                      "the CRD %s does not serve %s; correct spec.from.version",
                      view->old_crd->name, kind->version);
    if (!tracker->old.lossless[0])
        return cannot(tracker, "VersionMayLoseFields",
                      "the CRD %s stores %s, and reading or writing through %s may drop fields; "
                      "serve the first, and set spec.from.version to it",
                      view->old_crd->name, tracker->old.storage, kind->version);
    kind->version = tracker->old.lossless;
    view->old_kind = kind;
    view->old_crd_terminating = tracker->old.terminating;
    if (!tracker->originals)
        tracker->originals =
            cache_observed_new(tracker->kube, &(struct watch_options){ .kind = kind }, &handler,
                               tracker, &tracker->observer);
    view->originals = cache_entries(tracker->originals);
    /* A kind whose CRD is being deleted stops being served shortly before the CRD is gone. */
    bool emptied =
        view->old_crd_terminating && cache_listed(tracker->originals) && !view->originals->count;
    return emptied || is_read(tracker, tracker->originals);
}

static bool view_successors(struct migration_tracker *tracker)
{
    static const struct cache_handler handler = { extract_successor, successor_free, on_changed };
    struct migration_view *view = &tracker->view;
    struct kind *kind = &tracker->spec.to;
    const struct cached *crd = find_crd(tracker, false);
    const struct definition *definition = crd ? crd->data : NULL;
    bool served =
        definition && definition->served && definition->established && !definition->terminating;
    /* If no old resource is left, the new kind is read only to find copies that were left
     * unfinished. */
    bool needed = view->originals->count > 0;
    if (!served && !needed) {
        stop_moving(tracker);
        return true;
    }
    if (!served)
        return cannot(tracker, "UnknownKind",
                      "no CRD serves %s in %s/%s; install the new operator's CRDs", kind->kind,
                      kind->group, kind->version);
    if (needed && definition->namespaced != tracker->old.namespaced)
        return cannot(tracker, "ScopesDiffer",
                      "one of the two kinds is namespaced and the other is not, so children could "
                      "not follow");
    /* A new schema makes every copy check out of date. */
    if (follow(&tracker->new, definition, kind))
        stop_moving(tracker);
    if (!tracker->successors)
        tracker->successors =
            cache_observed_new(tracker->kube, &(struct watch_options){ .kind = kind }, &handler,
                               tracker, &tracker->observer);
    if (!needed) {
        children_free(take(&tracker->children));
        copy_checks_free(take(&tracker->copy_checks));
    } else if (!tracker->children) {
        tracker->children = children_new(tracker->kube, tracker->discovery, tracker->crds,
                                         &tracker->spec, &tracker->observer);
        tracker->copy_checks = copy_checks_new(tracker->kube, &tracker->spec, notify, tracker);
    } else if (tracker->kinds_changed) {
        children_refresh(tracker->children, false);
    }
    tracker->kinds_changed = false;
    view->new_kind = kind;
    view->new_has_status = definition->has_status;
    view->successors = cache_entries(tracker->successors);
    view->copy_checks = needed ? copy_checks_results(tracker->copy_checks) : view->copy_checks;
    return is_read(tracker, tracker->successors) &&
           (!needed || children_view(tracker->children, view));
}

static bool make_view(struct migration_tracker *tracker)
{
    struct migration_view *view = &tracker->view;
    view->read_at = INT64_MAX;
    if (!is_read(tracker, tracker->crds))
        return false;
    view->old_crd = find_crd(tracker, true);
    if (!view->old_crd)
        cache_observed_free(take(&tracker->originals), &tracker->observer);
    return (!view->old_crd || view_originals(tracker)) && view_successors(tracker);
}

const struct migration_view *migration_view(struct migration_tracker *tracker)
{
    clear_view(&tracker->view);
    tracker->view.known = make_view(tracker);
    return &tracker->view;
}

void migration_do_jobs(struct migration_tracker *tracker, const struct migration_jobs *jobs)
{
    if (tracker->view.known && tracker->copy_checks)
        copy_checks_update(tracker->copy_checks, &tracker->view, jobs);
    if (!jobs->read_live)
        return;
    cache_relist(tracker->originals);
    if (tracker->successors)
        cache_relist(tracker->successors);
    if (tracker->children)
        children_refresh(tracker->children, true);
}
