#include "rollout/tracker.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "rollout/workloads.h"

#define REDISCOVERY (5 * SECOND)

struct feed {
    struct tracker *tracker;
    const struct kind *kind;
    struct cache *cache;
};

struct tracker {
    struct kube *kube;
    struct discovery *discovery;
    struct cache_observer observer;
    json_t *object; /* which `spec` borrows from */
    struct rollout_spec spec;

    struct cache *leases;
    struct operator_view operator;
    struct keys keys; /* those that the feeds read */
    struct vec feeds;
    struct workloads *workloads;

    struct discovery_wait *discovering;
    struct timer *rediscovery;
    bool discovered;
    struct rollout_view view;
    struct error problem;
};

static void notify(void *arg)
{
    const struct tracker *tracker = arg;
    tracker->observer.changed(tracker->observer.arg);
}

static void member_free(void *data)
{
    struct member *member = data;
    marks_free(&member->marks);
    free(member->key);
    free(member->labels);
    free(member->own_why);
    free(member);
}

static void *extract_member(struct span object, const struct meta *meta, const void *kept,
                            void *arg)
{
    const struct feed *feed = arg;
    const struct member *old = kept;
    struct health_report health = health_by_probe(object, feed->tracker->spec.probe);
    struct member *member = NEW(struct member);
    *member = (struct member){
        .kind = feed->kind,
        .key = report_name(feed->kind, meta->namespace, meta->name),
        .version = meta->version,
        .generation = meta->generation,
        .had_workloads = old && old->had_workloads && old->generation == meta->generation,
        .owned_since = meta->version,
        .labels = xstrndup(meta->labels.data, meta->labels.size),
        .pinned = scan_get(meta->labels, PINNED_LABEL).data != NULL,
        .terminating = meta->terminating,
        .own_health = health.health,
        .own_why = health.health == HEALTH_WELL ? NULL : xstrdup(health.why),
    };
    marks_read(&member->marks, &feed->tracker->keys, meta);
    if (old && same(old->marks.owner, member->marks.owner)) {
        member->owned_since = old->owned_since;
        member->shown = old->shown;
    }
    return member;
}

static void on_member(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    notify(((struct feed *)arg)->tracker);
}

static void stop_feeds(struct tracker *tracker)
{
    VEC_FOREACH (struct feed *, feed, &tracker->feeds) {
        cache_observed_free(feed->cache, &tracker->observer);
    }
    vec_free_all(&tracker->feeds);
}

static void on_discovered(const struct error *failure UNUSED, void *arg)
{
    struct tracker *tracker = arg;
    tracker->discovering = NULL;
    tracker->discovered = true;
    notify(tracker);
}

static void rediscover(void *arg)
{
    struct tracker *tracker = arg;
    if (!tracker->discovering)
        tracker->discovering = discovery_refresh(tracker->discovery, on_discovered, tracker);
}

static int start_feeds(struct tracker *tracker, struct error *err)
{
    static const struct cache_handler handler = { extract_member, member_free, on_member };
    AUTO(vec_free) struct vec kinds = { 0 };
    json_t *name;
    size_t index;
    json_array_foreach (tracker->spec.resources, index, name) {
        const struct kind *kind =
            discovery_resolve(tracker->discovery, or_empty(json_string_value(name)), err);
        if (!kind) {
            timer_by(tracker->rediscovery, clock_now() + (tracker->discovered ? REDISCOVERY : 0));
            return -1;
        }
        if (!vec_has(&kinds, kind))
            vec_push(&kinds, (void *)kind);
    }
    tracker->keys = tracker->operator.keys;
    VEC_FOREACH (const struct kind *, kind, &kinds) {
        struct feed *feed = NEW(struct feed);
        *feed = (struct feed){ tracker, kind,
                               cache_observed_new(tracker->kube,
                                                  &(struct watch_options){ .kind = kind }, &handler,
                                                  feed, &tracker->observer) };
        vec_push(&tracker->feeds, feed);
    }
    return 0;
}

static void on_lease(const struct cached *entry, bool gone, void *arg)
{
    struct tracker *tracker = arg;
    if (entry)
        operator_see(&tracker->operator, span_of(entry->data), gone, clock_now(), clock_wall());
    else
        roster_doubt(&tracker->operator.roster, clock_now());
    notify(tracker);
}

struct tracker *tracker_new(struct kube *kube, struct discovery *discovery, const json_t *object,
                            const struct cache_observer *observer)
{
    struct tracker *tracker = NEW(struct tracker);
    *tracker =
        (struct tracker){ kube, discovery, *observer,
                          .object = json_build("{s:o}", "spec",
                                               json_deep_copy(json_object_get(object, "spec"))) };
    rollout_spec_read(&tracker->spec, tracker->object);
    const struct rollout_spec *spec = &tracker->spec;
    tracker->operator.name = xstrdup(spec->operator);
    tracker->operator.namespace = xstrdup(spec->namespace);
    keys_init(&tracker->operator.keys, NULL, &tracker->problem);

    AUTO_FREE char *selector = format(OPERATOR_LABEL "=%s", spec->operator);
    struct watch_options leases = { .kind = &kind_lease,
                                    .namespace = spec->namespace,
                                    .label_selector = selector };
    tracker->leases = cache_observed_new(
        kube, &leases, &(struct cache_handler){ .changed = on_lease }, tracker, observer);
    tracker->workloads = workloads_new(kube, notify, tracker);
    tracker->rediscovery = timer_new(kube_loop(kube), rediscover, tracker);
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    stop_feeds(tracker);
    cache_observed_free(tracker->leases, &tracker->observer);
    workloads_free(tracker->workloads);
    discovery_cancel(tracker->discovering);
    timer_free(tracker->rediscovery);
    operator_view_free(&tracker->operator);
    map_free(&tracker->view.members);
    rollout_spec_free(&tracker->spec);
    json_decref(tracker->object);
    free(tracker);
}

bool tracker_fits(const struct tracker *tracker, const json_t *object)
{
    static const char *const paths[] = { "spec.operator", "spec.to", "spec.resources",
                                         "spec.keyPrefix", "spec.health" };
    for (size_t i = 0; i < COUNT(paths); i++) {
        const json_t *had = json_at(tracker->object, paths[i]), *has = json_at(object, paths[i]);
        if ((had || has) && !json_equal(had, has))
            return false;
    }
    return true;
}

static void gather(struct tracker *tracker, const struct feed *feed)
{
    /* Another operator may serve the same kind elsewhere, under the same ids. */
    AUTO_STRINGS struct vec namespaces = { 0 };
    bool confined = operator_namespaces(&tracker->operator, feed->kind, &namespaces);
    MAP_FOREACH (const struct cached *, entry, cache_entries(feed->cache)) {
        struct member *member = entry->data;
        if (confined && !strings_have(&namespaces, entry->namespace))
            continue;
        member->namespace = entry->namespace;
        member->name = entry->name;
        member->has_workloads = false;
        member->health = member->own_health;
        member->why = member->own_why;
        if (!member->shown) {
            const struct owner *owner = roster_find(&tracker->operator.roster, member->marks.owner);
            member->shown = !owner || report_shown(owner->report, feed->kind, entry->namespace,
                                                   entry->name, member->owned_since);
        }
        map_put(&tracker->view.members, member->key, member);
    }
}

static void miss_workloads(const struct tracker *tracker, struct member *member)
{
    if (!same(member->marks.owner, tracker->spec.to)) {
        member->had_workloads = member->has_workloads;
    } else if (member->had_workloads && !member->has_workloads) {
        member->health = HEALTH_SICK;
        member->why = "its workloads are gone";
    }
}

/* False unless the cache can be decided from. */
static bool check_cache(struct tracker *tracker, const struct cache *cache)
{
    const char *problem = cache_problem(cache);
    if (problem && !tracker->view.problem) {
        error_set(&tracker->problem, "%s%s", problem,
                  strstr(problem, "forbidden")
                      ? "; `baton install --resource` prints the role for a kind"
                      : "");
        tracker->view.problem_reason = "CannotWatch";
        tracker->view.problem = tracker->problem.message;
    }
    return !problem && cache_listed(cache);
}

static bool start_watching(struct tracker *tracker)
{
    struct rollout_view *view = &tracker->view;
    if (!check_cache(tracker, tracker->leases))
        return false;
    if (operator_use_prefix(&tracker->operator, tracker->spec.key_prefix, &tracker->problem) < 0) {
        view->problem_reason = "BadKeyPrefix";
        view->problem = tracker->problem.message;
        return false;
    }
    if (!same(tracker->keys.prefix, tracker->operator.keys.prefix))
        stop_feeds(tracker);
    if (tracker->feeds.count || start_feeds(tracker, &tracker->problem) == 0)
        return true;
    view->problem_reason = "UnknownKind";
    view->problem = tracker->discovered ? tracker->problem.message : NULL;
    return false;
}

const struct rollout_view *tracker_view(struct tracker *tracker)
{
    struct rollout_view *view = &tracker->view;
    map_free(&view->members);
    *view = (struct rollout_view){ .operator= & tracker->operator};
    view->known = start_watching(tracker);
    VEC_FOREACH (const struct feed *, feed, &tracker->feeds)
        view->known &= check_cache(tracker, feed->cache);
    for (size_t i = 0; i < WORKLOAD_KINDS; i++)
        view->known &= check_cache(tracker, tracker->workloads->caches[i]);
    if (!view->known)
        return view;

    AUTO(vec_free) struct vec kinds = { 0 };
    VEC_FOREACH (const struct feed *, feed, &tracker->feeds) {
        gather(tracker, feed);
        vec_push(&kinds, (void *)feed->kind);
    }
    workloads_judge(tracker->workloads, &kinds, view);
    MAP_FOREACH (struct member *, member, &view->members)
        miss_workloads(tracker, member);
    view->share_unowned = !tracker->operator.roster.owners.count;
    VEC_FOREACH (const struct owner *, owner, &tracker->operator.roster.owners)
        view->share_unowned |= scan_equals(report_get(owner->report, "unowned"), "shared");
    return view;
}
