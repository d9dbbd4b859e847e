#include "managed/controller/tracker.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/discovery/openapi.h"
#include "kube/discovery/storage_version.h"
#include "managed/controller/previews.h"
#include "managed/model/version.h"
#include "managed/webhook/admission.h"
#include "managed/webhook/authority.h"
#include "rollout/rollout.h"

#define RULES_PERIOD (10 * SECOND)
#define REDISCOVERY_PERIOD (5 * SECOND)

/* The caches from FIRST_IN_NAMESPACE on need the permissions that `baton manage` grants. */
enum {
    AUTHORITY,
    WEBHOOKS,
    ROLLOUT,
    GRANT,
    WORKLOAD,
    PODS,
    RECORDS,
    DEPLOYMENTS,
    REPLICA_SETS,
    WORKLOAD_SETS,
    LEASES,
    CACHES
};
#define FIRST_IN_NAMESPACE GRANT

static const struct kind role_bindings = { "rbac.authorization.k8s.io", "v1", "rolebindings",
                                           "RoleBinding", true };

struct resource_watch {
    const struct managed_tracker *tracker;
    const struct kind *kind;
    struct kind_schema *schema; /* NULL if the kind has only one version */
    struct cache *cache;
};

struct managed_tracker {
    struct task *task;
    struct cache_observer observer;
    json_t *object;
    struct managed_spec spec;
    struct cache *caches[CACHES];
    struct operator_view operator_view;

    struct discovery_wait *discovering;
    int64_t discovered_at;
    bool watches_resources;
    struct vec resource_watches;
    struct error resources_problem; /* kept while the watches are started again */

    struct preview_job preview;
    struct kube_call *rules_call;
    json_t *rules;
    int64_t rules_asked_at;
};

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    task_wake(((struct managed_tracker *)arg)->task);
}

static void *extract_pod(struct span object, const struct meta *meta, const void *old UNUSED,
                         void *arg)
{
    const struct managed_spec *spec = &((struct managed_tracker *)arg)->spec;
    bool kept = scan_get(meta->labels, KEPT_LABEL).data &&
                scan_equals(scan_get(meta->labels, MANAGED_LABEL), spec->name);
    return kept || managed_is_workload_pod(spec, meta) ? xstrndup(object.data, object.size) : NULL;
}

static void *extract_workload_set(struct span object UNUSED, const struct meta *meta,
                                  const void *old UNUSED, void *arg)
{
    const struct managed_spec *spec = &((struct managed_tracker *)arg)->spec;
    return managed_workload_owns(spec, meta->owners)
               ? format("{\"metadata\":%.*s}", SPAN_ARG(meta->whole))
               : NULL;
}

static void on_lease(const struct cached *entry, bool gone, void *arg)
{
    struct managed_tracker *tracker = arg;
    struct span lease = span_of(entry ? entry->data : NULL);
    if (scan_equals(scan_get(scan_path(lease, "metadata.labels"), OPERATOR_LABEL),
                    tracker->spec.name))
        operator_observe(&tracker->operator_view, lease, gone, clock_now(), clock_wall());
    task_wake(tracker->task);
}

static void start_cache(struct managed_tracker *tracker, size_t index, struct watch_options options,
                        const char *name)
{
    AUTO_FREE char *by_name = name ? format("metadata.name=%s", name) : NULL;
    struct cache_handler handler = { .extract = index == PODS            ? extract_pod
                                                : index == WORKLOAD_SETS ? extract_workload_set
                                                                         : NULL,
                                     .changed = index == LEASES ? on_lease : on_changed };
    options.field_selector = by_name;
    tracker->caches[index] = cache_observed_new(task_kube(tracker->task), &options, &handler,
                                                tracker, &tracker->observer);
}

static void on_discovery(const struct error *failure, void *arg)
{
    struct managed_tracker *tracker = arg;
    tracker->discovering = NULL;
    tracker->discovered_at = failure ? 0 : clock_now();
    task_wake(tracker->task);
}

static void rediscover(struct managed_tracker *tracker)
{
    if (!tracker->discovering)
        tracker->discovering =
            discovery_refresh(task_discovery(tracker->task), on_discovery, tracker);
}

struct managed_tracker *managed_tracker_new(struct task *task, const json_t *object)
{
    struct managed_tracker *tracker = NEW(struct managed_tracker);
    tracker->task = task;
    tracker->observer = task_observer(task);
    tracker->object = must(json_deep_copy(object));
    managed_spec_read(&tracker->spec, tracker->object, &(struct error){ 0 });
    const struct managed_spec *spec = &tracker->spec;
    const char *namespace = spec->namespace;
    tracker->operator_view = (struct operator_view){ .name = xstrdup(spec->name),
                                                     .namespace = xstrdup(namespace),
                                                     .keys = spec->keys };
    AUTO_FREE char *ours = format(MANAGED_LABEL "=%s," VERSION_LABEL, spec->name),
                   *kept = format("%s," KEPT_LABEL, ours);
    start_cache(tracker, AUTHORITY,
                (struct watch_options){ .kind = &kind_secret,
                                        .namespace = kube_namespace(task_kube(task)) },
                WEBHOOK_NAME);
    start_cache(tracker, WEBHOOKS, (struct watch_options){ .kind = &kind_mutating_webhook },
                WEBHOOK_CONFIGURATION);
    start_cache(tracker, ROLLOUT, (struct watch_options){ .kind = &kind_rollout },
                spec->rollout_name);
    AUTO_FREE char *grant = managed_access_name(spec, CONTROLLER_ACCESS);
    start_cache(tracker, GRANT,
                (struct watch_options){ .kind = &role_bindings, .namespace = namespace }, grant);
    start_cache(tracker, WORKLOAD,
                (struct watch_options){ .kind = spec->workload_kind, .namespace = namespace },
                spec->workload_name);
    start_cache(tracker, PODS, (struct watch_options){ .kind = &kind_pod, .namespace = namespace },
                NULL);
    start_cache(tracker, RECORDS,
                (struct watch_options){ &kind_secret, namespace, .label_selector = ours }, NULL);
    start_cache(tracker, DEPLOYMENTS,
                (struct watch_options){ &kind_deployment, namespace, .label_selector = kept },
                NULL);
    start_cache(tracker, REPLICA_SETS,
                (struct watch_options){ &kind_replica_set, namespace, .label_selector = kept },
                NULL);
    start_cache(tracker, WORKLOAD_SETS,
                (struct watch_options){ &kind_replica_set, namespace, .metadata_only = true },
                NULL);
    start_cache(tracker, LEASES,
                (struct watch_options){ .kind = &kind_lease, .namespace = namespace }, NULL);
    rediscover(tracker);
    return tracker;
}

static void stop_resource_watches(struct managed_tracker *tracker)
{
    VEC_FOREACH (struct resource_watch *, watch, &tracker->resource_watches) {
        kind_schema_free(watch->schema);
        cache_observed_free(watch->cache, &tracker->observer);
    }
    vec_free_all(&tracker->resource_watches);
    tracker->watches_resources = false;
}

void managed_tracker_free(struct managed_tracker *tracker)
{
    if (!tracker)
        return;
    stop_resource_watches(tracker);
    preview_job_stop(&tracker->preview);
    kube_cancel(tracker->rules_call);
    discovery_cancel(tracker->discovering);
    for (size_t i = 0; i < CACHES; i++)
        cache_observed_free(tracker->caches[i], &tracker->observer);
    operator_view_free(&tracker->operator_view);
    managed_spec_free(&tracker->spec);
    json_decref(tracker->rules);
    json_decref(tracker->object);
    free(tracker);
}

bool managed_tracker_fits(const struct managed_tracker *tracker, const json_t *object)
{
    return json_equal(json_at(tracker->object, "spec"), json_at(object, "spec"));
}

static void *extract_resource(struct span object UNUSED, const struct meta *meta,
                              const void *old UNUSED, void *arg)
{
    const struct resource_watch *watch = arg;
    struct keyed_resource resource = { .kind = watch->schema
                                                   ? kind_schema_storage_kind(watch->schema)
                                                   : watch->kind };
    ownership_keys_read(&resource.keys, &watch->tracker->spec.keys, meta);
    if (!resource.keys.owner && !resource.keys.desired && !resource.keys.claim)
        return NULL;
    struct keyed_resource *stored = NEW(struct keyed_resource);
    *stored = resource;
    return stored;
}

static void release_resource(void *data)
{
    ownership_keys_free(&((struct keyed_resource *)data)->keys);
    free(data);
}

static void on_resource(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    task_wake(((struct resource_watch *)arg)->tracker->task);
}

static void on_schema(void *arg)
{
    task_wake(((struct resource_watch *)arg)->tracker->task);
}

static void start_resource_watches(struct managed_tracker *tracker)
{
    static const struct cache_handler handler = { extract_resource, release_resource, on_resource };
    const struct profile *profile = &tracker->spec.profile;
    const struct vec *namespaces = &profile->watch_namespaces;
    tracker->watches_resources = true;
    for (size_t i = 0; i < profile->kind_count; i++) {
        const struct kind *kind =
            profile_served_kind(task_discovery(tracker->task), &profile->kinds[i]);
        for (size_t n = 0; kind && n < (kind->namespaced ? MAX(namespaces->count, 1) : 1); n++) {
            struct resource_watch *watch = NEW(struct resource_watch);
            struct watch_options options = { kind, namespaces->count ? namespaces->items[n] : NULL,
                                             .metadata_only = true };
            *watch = (struct resource_watch){ .tracker = tracker, .kind = kind };
            watch->cache = cache_observed_new(task_kube(tracker->task), &options, &handler, watch,
                                              &tracker->observer);
            if (storage_version_may_differ(task_discovery(tracker->task), kind))
                watch->schema = kind_schema_new(task_kube(tracker->task), kind, on_schema, watch);
            vec_push(&tracker->resource_watches, watch);
        }
    }
    task_wake(tracker->task);
}

static int compare_keys(const void *first, const void *second)
{
    return strcmp((*(struct cached *const *)first)->key, (*(struct cached *const *)second)->key);
}

/* The objects are sorted, so that a plan does not depend on a hash table's order. */
static json_t *objects_of(const struct cache *cache)
{
    AUTO(vec_free) struct vec entries = { 0 };
    json_t *objects = json_array();
    MAP_FOREACH (struct cached *, entry, cache_entries(cache))
        vec_push(&entries, entry);
    vec_sort(&entries, compare_keys);
    VEC_FOREACH (const struct cached *, entry, &entries)
        json_array_append_new(objects, json_parse(span_of(entry->data)));
    return objects;
}

static json_t *object_of(const struct cache *cache)
{
    json_auto_t *objects = objects_of(cache);
    return json_incref(json_array_get(objects, 0));
}

static bool is_current(const struct cache *cache, struct managed_view *view)
{
    if (!view->problem)
        view->problem = cache_problem(cache);
    return cache_listed(cache) && !cache_problem(cache);
}

static void view_resources(struct managed_tracker *tracker, struct managed_view *view)
{
    bool failing = false;
    view->resources_known = tracker->watches_resources;
    VEC_FOREACH (const struct resource_watch *, watch, &tracker->resource_watches) {
        const char *problem = cache_problem(watch->cache);
        view->resources_known &= cache_listed(watch->cache) && !problem;
        view->awaits_schema |= watch->schema && !kind_schema_known(watch->schema);
        vec_push(&view->watched_kinds, kind_name(watch->kind));
        failing |= problem != NULL;
        if (problem || (watch->schema && (problem = kind_schema_problem(watch->schema))))
            error_set(&tracker->resources_problem, "%s", problem);
        MAP_FOREACH (struct cached *, entry, cache_entries(watch->cache))
            vec_push(&view->resources, entry);
    }
    if (view->resources_known && !view->awaits_schema)
        tracker->resources_problem.message[0] = '\0';
    view->resources_problem = tracker->resources_problem.message;
    /* A kind whose watch fails may have been removed, as by an uninstall. */
    if (failing && clock_now() >= tracker->discovered_at + REDISCOVERY_PERIOD) {
        vec_free(&view->resources);
        stop_resource_watches(tracker);
    }
}

void managed_tracker_view(struct managed_tracker *tracker, struct managed_view *view)
{
    struct cache *const *caches = tracker->caches;
    const struct part_settings *settings = task_settings(tracker->task);
    *view = (struct managed_view){
        .known = true,
        .image = settings->image,
        .endpoint = { .address = settings->webhook_address,
                      .namespace = kube_namespace(task_kube(tracker->task)) },
        .authority = object_of(caches[AUTHORITY]),
        .webhook_configuration = object_of(caches[WEBHOOKS]),
        .all_managed = objects_of(task_siblings(tracker->task)),
        .webhook_known = cache_listed(caches[WEBHOOKS]) && cache_listed(caches[AUTHORITY]),
        .workload = object_of(caches[WORKLOAD]),
        .rollout = object_of(caches[ROLLOUT]),
        .pods = objects_of(caches[PODS]),
        .records = objects_of(caches[RECORDS]),
        .kept_deployments = objects_of(caches[DEPLOYMENTS]),
        .kept_replica_sets = objects_of(caches[REPLICA_SETS]),
        .replica_sets = objects_of(caches[WORKLOAD_SETS]),
        .leases = objects_of(caches[LEASES]),
        .operator_view = &tracker->operator_view,
        .discovery = task_discovery(tracker->task),
        .rules = tracker->rules,
        .preview = tracker->preview.result,
        .previewed = tracker->preview.id,
    };
    view->endpoint.ca_bundle = json_string_value(
        json_object_get(json_at(view->authority, "data"), AUTHORITY_CERTIFICATE_KEY));
    for (size_t i = 0; i < CACHES; i++) {
        view->known &= is_current(caches[i], view);
        view->forbidden |=
            i >= FIRST_IN_NAMESPACE && server_says_forbidden(span_of(cache_problem(caches[i])));
    }
    /* Another part's permissions may cover every namespace, so being able to list is not enough. */
    if (view->known && !cache_entries(caches[GRANT])->count) {
        view->problem = "the controller's RoleBinding for this ManagedOperator is missing";
        view->forbidden = true;
        view->known = false;
    }
    view_resources(tracker, view);
}

void managed_view_free(struct managed_view *view)
{
    json_t *owned[] = { view->authority,         view->webhook_configuration,
                        view->all_managed,       view->workload,
                        view->rollout,           view->pods,
                        view->records,           view->kept_deployments,
                        view->kept_replica_sets, view->leases,
                        view->replica_sets };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_decref(owned[i]);
    vec_free(&view->resources);
    vec_free_all(&view->watched_kinds);
}

static void on_rules(const struct kube_reply *reply, void *arg)
{
    struct managed_tracker *tracker = arg;
    tracker->rules_call = NULL;
    json_decref(tracker->rules);
    tracker->rules = rules_of_review(reply);
    task_wake(tracker->task);
}

void managed_tracker_run(struct managed_tracker *tracker, struct managed_jobs *jobs)
{
    json_auto_t *record = take(&jobs->preview_record), *template = take(&jobs->rules_template);
    int64_t now = clock_now();
    /* An upgrade may have added or removed kinds. */
    bool fresh = tracker->discovered_at && now < tracker->discovered_at + REDISCOVERY_PERIOD;
    if (!jobs->watch_resources) {
        stop_resource_watches(tracker);
        tracker->resources_problem.message[0] = '\0';
    } else if (!tracker->watches_resources && fresh) {
        start_resource_watches(tracker);
    } else if (!tracker->watches_resources) {
        rediscover(tracker);
    }

    if (record)
        preview_job_ensure(&tracker->preview, tracker->task, &tracker->spec, record);
    else if (jobs->forget_preview)
        preview_job_stop(&tracker->preview);

    if (!template) {
        json_decref(take(&tracker->rules));
    } else if (!tracker->rules_call && now >= tracker->rules_asked_at + RULES_PERIOD) {
        tracker->rules_asked_at = now;
        tracker->rules_call = rules_review(task_kube(tracker->task), tracker->spec.namespace,
                                           template, on_rules, tracker);
    }
}
