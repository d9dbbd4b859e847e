#include "rollout/tracker.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/server_message.h"
#include "kube/discovery/storage_version.h"
#include "rollout/member_watch.h"
#include "rollout/members.h"
#include "rollout/workloads.h"

#define REDISCOVERY (5 * SECOND)
#define SLOW_WATCH (10 * SECOND)

struct rollout_tracker {
    struct kube *kube;
    struct discovery *discovery;
    struct cache_observer observer;
    json_t *object; /* the rollout as it was when the tracker was made */

    struct lease_watch leases;
    struct operator_view operator_view;
    struct checks *checks;

    /* These fields are rebuilt when the keys, the rules or a kind's version change. */
    struct keys keys;
    struct rules rules;
    struct vec watches;
    struct workloads *workloads;
    struct working_set set;
    char *set_inputs; /* what every member depended on when the set was made */
    bool has_windows; /* some view has had a maintenance window */

    struct discovery_wait *discovering;
    struct timer *rediscovery;
    bool discovered;
    struct rollout_view view;
    struct vec texts; /* strings that the view borrows */
    struct error problem, invalid;
};

static void notify(struct rollout_tracker *tracker)
{
    tracker->observer.changed(tracker->observer.arg);
}

static void on_discovered(const struct error *failure UNUSED, void *arg)
{
    struct rollout_tracker *tracker = arg;
    tracker->discovering = NULL;
    tracker->discovered = true;
    notify(tracker);
}

static void rediscover(void *arg)
{
    struct rollout_tracker *tracker = arg;
    if (!tracker->discovering)
        tracker->discovering = discovery_refresh(tracker->discovery, on_discovered, tracker);
}

static void schedule_rediscovery(struct rollout_tracker *tracker)
{
    timer_by(tracker->rediscovery, clock_now() + (tracker->discovered ? REDISCOVERY : 0));
}

static void stop_watches(struct rollout_tracker *tracker)
{
    working_set_invalidate(&tracker->set);
    VEC_FOREACH (struct member_watch *, watch, &tracker->watches)
        member_watch_stop(watch);
    vec_free_all(&tracker->watches);
    workloads_free(take(&tracker->workloads));
    rules_free(&tracker->rules);
}

/* Resolves a kind at the version that the user gave, else at the profile's version, else at the
 * server's preferred version. */
static const struct kind *resolve(const struct rollout_tracker *tracker, const struct vec *listed,
                                  const struct profile_kind *rules)
{
    struct error err;
    const struct kind *kind = discovery_resolve(tracker->discovery, rules->resource, &err);
    VEC_FOREACH (const struct kind *, spelled, listed)
        if (kind && kind_same(spelled, kind) && spelled != kind)
            return spelled;
    if (!kind || !rules->version)
        return kind;
    AUTO_FREE char *spelling = format("%s.%s.%s", kind->plural, rules->version, kind->group);
    const struct kind *exact = discovery_resolve(tracker->discovery, spelling, &err);
    return exact ? exact : kind;
}

static bool watches_fit(const struct rollout_tracker *tracker, const json_t *source,
                        const struct vec *listed)
{
    const struct rules *rules = &tracker->rules;
    if (!json_equal(rules->source, source) ||
        !same(tracker->keys.prefix, tracker->operator_view.keys.prefix))
        return false;
    for (size_t i = 0; i < rules->profile.kind_count; i++)
        if (rules->served[i] != resolve(tracker, listed, &rules->profile.kinds[i]))
            return false;
    return true;
}

static void start_watches(struct rollout_tracker *tracker, json_t *source, const struct vec *listed)
{
    struct rules *rules = &tracker->rules;
    rules_read(rules, source);
    tracker->keys = tracker->operator_view.keys;
    for (size_t i = 0; i < rules->profile.kind_count; i++)
        rules->served[i] = resolve(tracker, listed, &rules->profile.kinds[i]);
    for (size_t i = 0; i < rules->profile.kind_count; i++) {
        if (!rules->served[i] || !(rules->listed[i] || rules->profile.kinds[i].follower))
            continue;
        struct member_watch *watch = NEW(struct member_watch);
        *watch = (struct member_watch){ tracker->kube,
                                        &tracker->observer,
                                        rules,
                                        i,
                                        &tracker->keys,
                                        .new_owner = json_text_at(tracker->object, "spec.to"),
                                        .set = &tracker->set };
        member_watch_start(watch);
        vec_push(&tracker->watches, watch);
    }
    tracker->workloads =
        workloads_new(tracker->kube, tracker->discovery, rules, &tracker->set, &tracker->observer);
}

static int update_watches(struct rollout_tracker *tracker, const struct rollout_spec *spec,
                          struct error *err)
{
    AUTO(vec_free) struct vec listed = { 0 };
    json_t *name;
    size_t index;
    json_array_foreach (spec->resources, index, name) {
        const struct kind *kind =
            discovery_resolve(tracker->discovery, or_empty(json_string_value(name)), err);
        if (!kind)
            return -1;
        vec_push(&listed, (void *)kind);
    }
    json_auto_t *source = rules_source(spec, &tracker->operator_view, &listed);
    if (!watches_fit(tracker, source, &listed)) {
        stop_watches(tracker);
        start_watches(tracker, source, &listed);
    }
    return 0;
}

static void on_owner(const struct owner *owner UNUSED, void *tracker)
{
    notify(tracker);
}

static void on_default_lease(struct span lease, void *arg)
{
    struct rollout_tracker *tracker = arg;
    operator_set_default_lease(&tracker->operator_view, lease);
    notify(tracker);
}

static void on_leases_state(void *arg)
{
    struct rollout_tracker *tracker = arg;
    owner_leases_mark_stale(&tracker->operator_view.owner_leases, clock_now());
    notify(tracker);
}

struct rollout_tracker *rollout_tracker_new(struct kube *kube, struct discovery *discovery,
                                            const json_t *object,
                                            const struct cache_observer *observer)
{
    struct rollout_tracker *tracker = NEW(struct rollout_tracker);
    *tracker = (struct rollout_tracker){
        kube, discovery, *observer,
        .object = json_build("{s:o}", "spec", json_deep_copy(json_object_get(object, "spec")))
    };
    tracker->operator_view.name = xstrdup(json_text_at(object, "spec.operator.name"));
    tracker->operator_view.namespace = xstrdup(json_text_at(object, "spec.operator.namespace"));
    keys_init(&tracker->operator_view.keys, NULL, &tracker->problem);

    static const struct lease_watch_handler handler = { on_owner, on_default_lease,
                                                        on_leases_state };
    tracker->leases = (struct lease_watch){ .namespace = tracker->operator_view.namespace,
                                            .operator_name = tracker->operator_view.name,
                                            .owners = &tracker->operator_view.owner_leases,
                                            .handler = &handler,
                                            .arg = tracker,
                                            .observer = &tracker->observer };
    lease_watch_start(&tracker->leases, kube);
    tracker->rediscovery = timer_new(kube_loop(kube), rediscover, tracker);
    /* The new version's manifest may have added kinds and versions since the last discovery. */
    rediscover(tracker);
    return tracker;
}

static void clear_view(struct rollout_tracker *tracker)
{
    map_free(&tracker->view.members);
    vec_free_all(&tracker->view.unreadable_kinds);
    vec_free_all(&tracker->texts);
}

void rollout_tracker_free(struct rollout_tracker *tracker)
{
    if (!tracker)
        return;
    stop_watches(tracker);
    lease_watch_stop(&tracker->leases);
    checks_free(tracker->checks);
    discovery_cancel(tracker->discovering);
    timer_free(tracker->rediscovery);
    operator_view_free(&tracker->operator_view);
    clear_view(tracker);
    free(tracker->set_inputs);
    json_decref(tracker->object);
    free(tracker);
}

bool rollout_tracker_fits(const struct rollout_tracker *tracker, const json_t *object)
{
    static const char *const paths[] = { "spec.operator", "spec.to", "spec.keyPrefix" };
    for (size_t i = 0; i < COUNT(paths); i++) {
        const json_t *had = json_at(tracker->object, paths[i]), *has = json_at(object, paths[i]);
        if ((had || has) && !json_equal(had, has))
            return false;
    }
    return true;
}

static void cannot_watch(struct rollout_tracker *tracker, const char *problem)
{
    if (tracker->view.problem)
        return;
    error_set(&tracker->problem, "%s%s", problem,
              server_says_forbidden(span_of(problem))
                  ? "; `baton install --resource` prints the role for a kind"
                  : "");
    tracker->view.problem_reason = "CannotWatch";
    tracker->view.problem = tracker->problem.message;
    schedule_rediscovery(tracker); /* the version that is watched may have been removed */
}

/* Returns false unless the cache is up to date enough to plan from. */
static bool check_cache(struct rollout_tracker *tracker, const struct cache *cache)
{
    const char *problem = cache ? cache_problem(cache) : NULL;
    if (problem)
        cannot_watch(tracker, problem);
    return cache && !problem && cache_listed(cache);
}

static bool start_watching(struct rollout_tracker *tracker, const struct rollout_spec *spec)
{
    struct rollout_view *view = &tracker->view;
    if (!check_cache(tracker, tracker->leases.cache) || !tracker->discovered)
        return false;
    if (operator_use_prefix(&tracker->operator_view, spec->key_prefix, &tracker->problem) < 0)
        view->problem_reason = "BadKeyPrefix";
    else if (update_watches(tracker, spec, &tracker->problem) < 0)
        view->problem_reason = "UnknownKind";
    else
        return true;
    view->problem = tracker->problem.message;
    schedule_rediscovery(tracker);
    return false;
}

/* Without the CRD, not even a rollback may patch a kind that is served at several versions. */
static bool check_storage_version(struct rollout_tracker *tracker, const struct member_watch *watch)
{
    if (!watch->schema || kind_schema_known(watch->schema) ||
        !storage_version_may_differ(tracker->discovery, tracker->rules.served[watch->index]))
        return true;
    const char *problem = kind_schema_problem(watch->schema);
    if (problem)
        cannot_watch(tracker, problem);
    return false;
}

/* A dependent kind that cannot be watched is left out, because the sidecars still move its
 * resources. Its CRD is needed all the same, if it has several versions. */
static bool caches_known(struct rollout_tracker *tracker)
{
    bool known = true;
    VEC_FOREACH (const struct member_watch *, watch, &tracker->watches) {
        known &= tracker->rules.listed[watch->index]
                     ? check_cache(tracker, watch->cache)
                     : watch->cache && (cache_listed(watch->cache) || cache_problem(watch->cache));
        known &= check_storage_version(tracker, watch);
    }
    for (size_t i = 0; i < WORKLOAD_KINDS; i++)
        known &= check_cache(tracker, tracker->workloads->watches[i].cache);
    return known;
}

/* True if a pass would not yet see a patch of an earlier pass. */
static bool awaits_writes(struct rollout_tracker *tracker)
{
    VEC_FOREACH (const struct member_watch *, watch, &tracker->watches) {
        int64_t since = cache_awaits_write_since(watch->cache);
        if (!since || cache_problem(watch->cache))
            continue;
        AUTO_FREE char *problem =
            format("the watch on %s has not delivered the last patch; check the conversion webhook "
                   "of its CRD, and any proxy before the API server",
                   tracker->rules.profile.kinds[watch->index].resource);
        if (clock_now() >= since + SLOW_WATCH)
            cannot_watch(tracker, problem);
        return true;
    }
    return false;
}

static void check_rules(struct rollout_tracker *tracker, const struct rollout_spec *spec)
{
    struct rollout_view *view = &tracker->view;
    if (!json_object_get(spec->health, "settle")) {
        /* An outdated CRD would prune status fields that the rollout must remember. */
        view->invalid_reason = "OutdatedCRD";
        view->invalid = "the CRD is older than the controller; apply `baton install` again";
        return;
    }
    view->invalid_reason = "InvalidHealth";
    if (tracker->rules.problem.message[0])
        view->invalid = tracker->rules.problem.message;
    VEC_FOREACH (const struct member_watch *, watch, &tracker->watches)
        if (!view->invalid && member_watch_check(watch, &tracker->invalid) < 0)
            view->invalid = tracker->invalid.message;
}

/* Invalidates the working set if something has changed that may affect any member. */
static void check_set_inputs(struct rollout_tracker *tracker, const json_t *object)
{
    AUTO_BUF struct buf inputs = { 0 };
    /* A maintenance window opens or closes only on the minute. */
    buf_printf(&inputs, "%lld %d %lld", (long long)json_integer_at(object, "metadata.generation"),
               tracker->view.share_unowned,
               (long long)(tracker->has_windows ? clock_wall() / MINUTE : 0));
    VEC_FOREACH (const struct member_watch *, watch, &tracker->watches) {
        AUTO_STRINGS struct vec namespaces = { 0 };
        bool confined = operator_namespaces(&tracker->operator_view,
                                            tracker->rules.served[watch->index], &namespaces);
        AUTO_FREE char *names = strings_join(&namespaces, ",");
        buf_printf(&inputs, " %d%d%s", cache_listed(watch->cache), confined, names);
    }
    if (!same(tracker->set_inputs, buf_text(&inputs)) || tracker->workloads->has_unreadable_owner)
        working_set_invalidate(&tracker->set);
    set_string(&tracker->set_inputs, buf_text(&inputs));
}

/* Fills the view with the set's active members, or with every member if the set is invalid. */
static void evaluate(struct rollout_tracker *tracker, const struct rollout_spec *spec,
                     const json_t *object)
{
    struct rollout_view *view = &tracker->view;
    struct working_set *set = &tracker->set;
    AUTO(map_free) struct map active = { 0 };
    AUTO(vec_free) struct vec watched = { 0 };
    clear_view(tracker);
    if (set->valid)
        working_set_gather(set, &active);
    else
        working_set_invalidate(set);
    VEC_FOREACH (const struct member_watch *, watch, &tracker->watches) {
        if (!cache_listed(watch->cache))
            continue;
        if (!set->valid)
            members_gather(&set->resources, watch->cache, tracker->rules.served[watch->index],
                           &tracker->operator_view);
        vec_push(&watched, (void *)tracker->rules.profile.kinds[watch->index].resource);
    }
    const struct map *resources = set->valid ? &active : &set->resources;
    members_reset(resources, &tracker->operator_view);
    if (set->valid)
        workloads_evaluate_active(tracker->workloads, resources);
    else
        workloads_evaluate_all(tracker->workloads, spec->to, view);
    view->known = owner_chains_known(tracker->workloads->chains);
    if (!view->known)
        return;
    members_join_dependents(resources, &watched, view);
    members_restore(&view->members, spec, json_at(object, "status"));
    members_evaluate(view, spec, &tracker->texts);
    members_apply_windows(view, spec, clock_wall(), &tracker->texts);
    tracker->has_windows |= view->has_windows;
}

/* Adds the keys that the status names. Each is its own value. */
static void add_listed(const json_t *status, struct map *listed)
{
    const char *key;
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(status, "inFlight"), index, entry)
        if ((key = json_string_at(entry, "resource")))
            map_put(listed, key, (void *)key);
    json_object_foreach (json_at(status, "unhealthyPeriods"), key, entry)
        map_put(listed, key, (void *)key);
}

static void gather(struct rollout_tracker *tracker, const struct rollout_spec *spec,
                   const json_t *object)
{
    struct working_set *set = &tracker->set;
    AUTO(map_free) struct map listed = { 0 };
    check_set_inputs(tracker, object);
    add_listed(json_at(object, "status"), &listed);
    if (set->valid) {
        MAP_FOREACH (const char *, key, &listed)
            working_set_touch(set, map_get(&set->resources, key));
        members_touch_faulty(set, &tracker->operator_view, spec);
    }
    do
        evaluate(tracker, spec, object);
    while (tracker->view.known && object &&
           !working_set_reduce(set, spec, &listed, &tracker->view));
}

const struct rollout_view *rollout_tracker_view(struct rollout_tracker *tracker,
                                                const struct rollout_spec *spec,
                                                const json_t *object, int64_t wall)
{
    struct rollout_view *view = &tracker->view;
    int64_t known_since = view->known_since;
    clear_view(tracker);
    *view = (struct rollout_view){ .operator_view = &tracker->operator_view };
    view->checks = checks_update(&tracker->checks, spec->checks, tracker->kube, tracker->discovery,
                                 &tracker->observer);
    if (!start_watching(tracker, spec) || !caches_known(tracker))
        return view;
    view->known_since = known_since ? known_since : wall;
    if (awaits_writes(tracker))
        return view;
    view->share_unowned = !tracker->operator_view.owner_leases.owners.count;
    VEC_FOREACH (const struct owner *, owner, &tracker->operator_view.owner_leases.owners)
        view->share_unowned |= scan_equals(report_get(owner->report, "unowned"), "shared");
    gather(tracker, spec, object);
    check_rules(tracker, spec);
    return view;
}
