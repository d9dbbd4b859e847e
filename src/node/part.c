/* Keeps a node rollout's view, and joins it and the plan to the controller. */
#include "node/node.h"

#include "base/text.h"
#include "kube/health.h"
#include "kube/selector.h"
#include "node/plan.h"
#include "node/window.h"

struct pod_feed {
    struct tracker *tracker;
    struct node_pods view;
    struct cache *cache;
    bool wanted;
    char node[];
};

struct tracker {
    struct kube *kube;
    struct cache_observer observer;
    struct cache *nodes, *records, *peers;
    char *self; /* the pod's key, or NULL */
    struct map pod_feeds;
};

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    const struct tracker *tracker = arg;
    tracker->observer.changed(tracker->observer.arg);
}

static struct cache *start_cache(struct tracker *tracker, const struct watch_options *options,
                                 struct cache_handler reader)
{
    reader.changed = on_changed;
    return cache_observed_new(tracker->kube, options, &reader, tracker, &tracker->observer);
}

static struct tracker *tracker_new(struct task *task)
{
    const char *name = getenv("POD_NAME"), *namespace = getenv("POD_NAMESPACE");
    struct tracker *tracker = NEW(struct tracker);
    *tracker = (struct tracker){ .kube = task_kube(task), .observer = task_observer(task) };
    tracker->nodes =
        start_cache(tracker, &(struct watch_options){ .kind = &kind_node }, node_reader);
    tracker->records =
        start_cache(tracker, &(struct watch_options){ .kind = &kind_node_update }, record_reader);
    if (!is_empty(name) && !is_empty(namespace)) {
        tracker->self = object_key(namespace, name);
        tracker->peers = start_cache(
            tracker,
            &(struct watch_options){ &kind_pod, namespace, .label_selector = CONTROLLER_PODS },
            peer_reader);
    }
    return tracker;
}

static void stop_pods(struct tracker *tracker, struct pod_feed *feed)
{
    map_remove(&tracker->pod_feeds, feed->node);
    cache_observed_free(feed->cache, &tracker->observer);
    free(feed);
}

static void forget(void *state)
{
    struct tracker *tracker = state;
    MAP_FOREACH (struct pod_feed *, feed, &tracker->pod_feeds)
        stop_pods(tracker, feed);
    map_free(&tracker->pod_feeds);
    cache_observed_free(tracker->nodes, &tracker->observer);
    cache_observed_free(tracker->records, &tracker->observer);
    cache_observed_free(tracker->peers, &tracker->observer);
    free(tracker->self);
    free(tracker);
}

/* The replacement of a pod that tolerates every taint may land on the same node, again and again.
 * Like a DaemonSet's, it is left there. */
static void *extract_pod(struct span object, const struct meta *meta, const void *old, void *arg)
{
    const struct pod_feed *feed = arg;
    bool newcomer = !old && feed->view.after_cordon && cache_listed(feed->cache);
    return newcomer && pod_tolerates_all(object) ? NULL
                                                 : pod_reader.extract(object, meta, old, NULL);
}

static void on_pod_changed(const struct cached *entry, bool gone, void *arg)
{
    on_changed(entry, gone, ((struct pod_feed *)arg)->tracker);
}

/* The pods are listed again after the cordon, so that "none is left" cannot be a lagging watch's.
 */
static void view_pods(struct tracker *tracker, const struct cached *node, struct node_view *view)
{
    bool cordoned = ((const struct node *)node->data)->unschedulable;
    struct pod_feed *feed = map_get(&tracker->pod_feeds, node->name);
    if (feed && feed->view.after_cordon != cordoned)
        stop_pods(tracker, take(&feed));
    if (!feed) {
        AUTO_FREE char *selector = format("spec.nodeName=%s", node->name);
        feed = xcalloc(1, sizeof *feed + strlen(node->name) + 1);
        stpcpy(feed->node, node->name);
        feed->view.after_cordon = cordoned;
        feed->tracker = tracker;
        struct watch_options options = { .kind = &kind_pod, .field_selector = selector };
        struct cache_handler handler = { extract_pod, pod_reader.release, on_pod_changed };
        feed->cache =
            cache_observed_new(tracker->kube, &options, &handler, feed, &tracker->observer);
        map_put(&tracker->pod_feeds, feed->node, feed);
    }
    feed->wanted = true;
    feed->view.problem = cache_problem(feed->cache);
    feed->view.pods =
        cache_listed(feed->cache) && !feed->view.problem ? cache_entries(feed->cache) : NULL;
    map_put(&view->pods, feed->node, &feed->view);
    /* Or each new leader would take a finished drain for an unfinished one. */
    view->known &= feed->view.pods || feed->view.problem;
}

static void view_active(struct tracker *tracker, const json_t *object, struct node_view *view)
{
    MAP_FOREACH (struct pod_feed *, feed, &tracker->pod_feeds)
        feed->wanted = false;
    json_t *slot;
    size_t index;
    json_array_foreach (json_at(object, "status.active"), index, slot) {
        const struct cached *node = cache_get(tracker->nodes, json_text_at(slot, "node"));
        const char *stage = json_string_at(slot, "stage");
        if (node && !map_get(&view->pods, node->name) && !same(stage, "Restoring") &&
            !same(stage, "Soaking"))
            view_pods(tracker, node, view);
    }
    MAP_FOREACH (struct pod_feed *, feed, &tracker->pod_feeds)
        if (!feed->wanted)
            stop_pods(tracker, feed);
}

static void view_siblings(const struct task *task, const json_t *object, struct node_view *view)
{
    MAP_FOREACH (const struct cached *, entry, cache_entries(task_siblings(task))) {
        json_auto_t *other = json_parse(span_of(entry->data));
        vec_push(&view->rollouts, xstrdup(entry->name));
        if (!other || !object_is_older(other, object) ||
            json_at(other, "metadata.deletionTimestamp"))
            continue;
        char *selector = selector_text(json_at(other, "spec.nodeSelector"));
        vec_push(&view->older_selectors, selector ? selector : xstrdup(""));
    }
}

static void view_caches(const struct tracker *tracker, struct node_view *view)
{
    static const struct map none;
    const struct cache *caches[] = { tracker->nodes, tracker->records, tracker->peers };
    view->known = true;
    for (size_t i = 0; i < COUNT(caches) && caches[i]; i++) {
        view->problem = view->problem ? view->problem : cache_problem(caches[i]);
        view->known &= cache_listed(caches[i]) && !view->problem;
    }
    view->nodes = cache_entries(tracker->nodes);
    view->records = cache_entries(tracker->records);
    view->peers = tracker->peers ? cache_entries(tracker->peers) : &none;
    view->self = tracker->self ? map_get(view->peers, tracker->self) : NULL;
    /* Not knowing its own node, it could take that first. */
    if (view->known && tracker->self && !view->self) {
        view->known = false;
        view->problem =
            "the controller's pod, named by POD_NAME, lacks the labels " CONTROLLER_PODS;
    }
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct tracker **tracker = (struct tracker **)task_state(task);
    if (!*tracker)
        *tracker = tracker_new(task);
    struct node_view view = { 0 };
    view_caches(*tracker, &view);
    view_active(*tracker, pass->object, &view);
    view_siblings(task, pass->object, &view);

    const json_t *window = json_at(pass->object, "spec.window");
    struct local_time time;
    struct error err;
    if (local_time_in(json_string_at(window, "timeZone"), pass->wall, &time, &err) < 0)
        view.window_problem = err.message;
    view.window_open = !view.window_problem && window_is_open(window, time);

    plan_nodes(pass, &view, ret);
    map_free(&view.pods);
    vec_free_all(&view.rollouts);
    vec_free_all(&view.older_selectors);
}

const struct part part_node = { "node", &kind_node_rollout, plan, forget };
