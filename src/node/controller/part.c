/* Connects plan_nodes() to the controller: runs the watches that a NodeRollout needs, and builds
 * each pass's view from their caches. */
#include "node/node.h"

#include "base/text.h"
#include "kube/object/health.h"
#include "kube/object/selector.h"
#include "node/controller/heartbeat.h"
#include "node/controller/plan.h"
#include "runtime/window.h"

struct pod_watch {
    struct node_tracker *tracker;
    struct active_node view;
    struct cache *cache;
    struct heartbeat *heartbeat;
    bool wanted;
    char node[];
};

struct node_tracker {
    struct kube *kube;
    struct cache_observer observer;
    struct cache *nodes, *updates, *agents, *controller_pods;
    char *self; /* the cache key of this process's pod; NULL outside a pod */
    struct map pod_watches;
    struct checks *checks;
};

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    const struct node_tracker *tracker = arg;
    tracker->observer.changed(tracker->observer.arg);
}

static struct cache *start_cache(struct node_tracker *tracker, const struct watch_options *options,
                                 struct cache_handler reader)
{
    reader.changed = on_changed;
    return cache_observed_new(tracker->kube, options, &reader, tracker, &tracker->observer);
}

static struct node_tracker *tracker_new(struct task *task)
{
    const char *name = getenv("POD_NAME"), *namespace = getenv("POD_NAMESPACE");
    struct node_tracker *tracker = NEW(struct node_tracker);
    *tracker = (struct node_tracker){ .kube = task_kube(task), .observer = task_observer(task) };
    tracker->nodes =
        start_cache(tracker, &(struct watch_options){ .kind = &kind_node }, node_reader);
    tracker->updates = start_cache(tracker, &(struct watch_options){ .kind = &kind_node_update },
                                   node_update_reader);
    tracker->agents =
        start_cache(tracker, &(struct watch_options){ &kind_pod, .label_selector = AGENT_PODS },
                    stopped_agent_reader);
    if (!is_empty(name) && !is_empty(namespace)) {
        tracker->self = object_key(namespace, name);
        tracker->controller_pods = start_cache(
            tracker,
            &(struct watch_options){ &kind_pod, namespace, .label_selector = CONTROLLER_PODS },
            controller_pod_reader);
    }
    return tracker;
}

static void stop_pods(struct node_tracker *tracker, struct pod_watch *watch)
{
    map_remove(&tracker->pod_watches, watch->node);
    cache_observed_free(watch->cache, &tracker->observer);
    heartbeat_free(watch->heartbeat);
    free(watch);
}

static void forget(void *state)
{
    struct node_tracker *tracker = state;
    MAP_FOREACH (struct pod_watch *, watch, &tracker->pod_watches)
        stop_pods(tracker, watch);
    map_free(&tracker->pod_watches);
    cache_observed_free(tracker->nodes, &tracker->observer);
    cache_observed_free(tracker->updates, &tracker->observer);
    cache_observed_free(tracker->agents, &tracker->observer);
    cache_observed_free(tracker->controller_pods, &tracker->observer);
    checks_free(tracker->checks);
    free(tracker->self);
    free(tracker);
}

/* Extracts a pod, and marks it as staying if it tolerates every taint and arrived after the cordon.
 * Such a pod could be rescheduled to the same node after each eviction, so the drain leaves it
 * alone, as it does a DaemonSet's pod. */
static void *extract_watched_pod(struct span object, const struct meta *meta, const void *old,
                                 void *arg)
{
    const struct pod_watch *watch = arg;
    bool newcomer = !old && watch->view.after_cordon && cache_listed(watch->cache);
    const struct pod *before = old;
    struct pod *pod = pod_reader.extract(object, meta, old, NULL);
    pod->stays |= before ? before->stays && is_empty(before->daemon_name)
                         : newcomer && pod_tolerates_all(object);
    return pod;
}

static void on_pod_changed(const struct cached *entry, bool gone, void *arg)
{
    on_changed(entry, gone, ((struct pod_watch *)arg)->tracker);
}

static void watch_heartbeat(struct node_tracker *tracker, struct pod_watch *watch)
{
    const struct cached *entry = cache_get(tracker->updates, watch->node);
    const struct node_update *update = entry ? entry->data : NULL;
    bool finished = update && update->target.no_reboot &&
                    (update->action == ALLOW_UPDATE ? node_update_step(update) >= UPDATE_REBOOTED
                                                    : update->status.due == DUE_NO);
    if (!finished)
        heartbeat_free(take(&watch->heartbeat));
    else if (!watch->heartbeat)
        watch->heartbeat = heartbeat_new(tracker->kube, watch->node, &tracker->observer);
    watch->view.heartbeat = finished && heartbeat_seen(watch->heartbeat);
    watch->view.heartbeat_problem = finished ? heartbeat_problem(watch->heartbeat) : NULL;
}

/* Adds the node's pods to the view. The watch is restarted after the cordon, so that a lagging
 * watch cannot make the node look empty. */
static void add_node_pods(struct node_tracker *tracker, const struct cached *node,
                          struct node_view *view)
{
    bool cordoned = ((const struct node *)node->data)->unschedulable;
    struct pod_watch *watch = map_get(&tracker->pod_watches, node->name);
    if (watch && watch->view.after_cordon != cordoned)
        stop_pods(tracker, take(&watch));
    if (!watch) {
        AUTO_FREE char *selector = format("spec.nodeName=%s", node->name);
        watch = xcalloc(1, sizeof *watch + strlen(node->name) + 1);
        stpcpy(watch->node, node->name);
        watch->view.after_cordon = cordoned;
        watch->tracker = tracker;
        struct watch_options options = { .kind = &kind_pod, .field_selector = selector };
        struct cache_handler handler = { extract_watched_pod, pod_reader.release, on_pod_changed };
        watch->cache =
            cache_observed_new(tracker->kube, &options, &handler, watch, &tracker->observer);
        map_put(&tracker->pod_watches, watch->node, watch);
    }
    watch->wanted = true;
    watch_heartbeat(tracker, watch);
    watch->view.problem = cache_problem(watch->cache);
    watch->view.pods =
        cache_listed(watch->cache) && !watch->view.problem ? cache_entries(watch->cache) : NULL;
    map_put(&view->pods, watch->node, &watch->view);
    /* Plan nothing until the pods are listed. Otherwise a new leader would mistake a finished drain
     * for an unfinished one. */
    view->known &= watch->view.pods || watch->view.problem;
}

static bool control_plane_may_be_due(const struct node_tracker *tracker)
{
    MAP_FOREACH (const struct cached *, node, cache_entries(tracker->nodes)) {
        const struct cached *entry = ((const struct node *)node->data)->control_plane
                                         ? cache_get(tracker->updates, node->name)
                                         : NULL;
        if (entry && ((const struct node_update *)entry->data)->status.due != DUE_NO)
            return true;
    }
    return false;
}

static void add_active_nodes(struct node_tracker *tracker, const json_t *object,
                             struct node_view *view)
{
    MAP_FOREACH (struct pod_watch *, watch, &tracker->pod_watches)
        watch->wanted = false;
    json_t *slot;
    size_t index;
    json_array_foreach (json_at(object, "status.active"), index, slot) {
        const struct cached *node = cache_get(tracker->nodes, json_text_at(slot, "node"));
        if (node && !map_get(&view->pods, node->name))
            add_node_pods(tracker, node, view);
    }
    if (control_plane_may_be_due(tracker))
        MAP_FOREACH (const struct cached *, node, cache_entries(tracker->nodes))
            if (((const struct node *)node->data)->control_plane &&
                !map_get(&view->pods, node->name))
                add_node_pods(tracker, node, view);
    MAP_FOREACH (struct pod_watch *, watch, &tracker->pod_watches)
        if (!watch->wanted)
            stop_pods(tracker, watch);
}

static void add_busy_nodes(const json_t *list, struct vec *names)
{
    json_t *entry;
    size_t index;
    json_array_foreach (list, index, entry)
        if (!json_at(entry, "retryAt"))
            vec_push(names, xstrdup(json_text_at(entry, "node")));
}

static void add_other_rollouts(const struct task *task, const json_t *object,
                               struct node_view *view)
{
    MAP_FOREACH (const struct cached *, entry, cache_entries(task_siblings(task))) {
        json_auto_t *other = json_parse(span_of(entry->data));
        vec_push(&view->rollouts, xstrdup(entry->name));
        if (!same(entry->name, json_string_at(object, "metadata.name"))) {
            add_busy_nodes(json_at(other, "status.active"), &view->busy_elsewhere);
            add_busy_nodes(json_at(other, "status.setbacks"), &view->busy_elsewhere);
        }
        if (!other || !object_is_older(other, object) || is_terminating(other))
            continue;
        char *selector = selector_text(json_at(other, "spec.nodeSelector"));
        vec_push(&view->older_selectors, selector ? selector : xstrdup(""));
    }
}

static void add_caches(const struct node_tracker *tracker, struct node_view *view)
{
    static const struct map none;
    const struct cache *caches[] = { tracker->nodes, tracker->updates, tracker->agents,
                                     tracker->controller_pods };
    view->known = true;
    for (size_t i = 0; i < COUNT(caches) && caches[i]; i++) {
        view->problem = view->problem ? view->problem : cache_problem(caches[i]);
        view->known &= cache_listed(caches[i]) && !view->problem;
    }
    view->nodes = cache_entries(tracker->nodes);
    view->updates = cache_entries(tracker->updates);
    view->stopped_agents = cache_entries(tracker->agents);
    view->controller_pods =
        tracker->controller_pods ? cache_entries(tracker->controller_pods) : &none;
    view->self = tracker->self ? map_get(view->controller_pods, tracker->self) : NULL;
    /* A controller that cannot find its own pod does not know its node, and might update that node
     * first. */
    if (view->known && tracker->self && !view->self) {
        view->known = false;
        view->problem =
            "the controller's pod, named by POD_NAME, lacks the labels " CONTROLLER_PODS;
    }
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct node_tracker **tracker = (struct node_tracker **)task_state(task);
    if (!*tracker)
        *tracker = tracker_new(task);
    struct node_view view = { 0 };
    add_caches(*tracker, &view);
    add_active_nodes(*tracker, pass->object, &view);
    add_other_rollouts(task, pass->object, &view);
    view.checks = checks_update(&(*tracker)->checks, json_at(pass->object, "spec.checks"),
                                task_kube(task), task_discovery(task), &(*tracker)->observer);

    const json_t *window = json_at(pass->object, "spec.window");
    struct error err;
    if (window_is_open_at(window, pass->wall, &view.window_open, &err) < 0)
        view.window_problem = err.message;

    plan_nodes(pass, &view, ret);
    map_free(&view.pods);
    vec_free_all(&view.rollouts);
    vec_free_all(&view.older_selectors);
    vec_free_all(&view.busy_elsewhere);
}

const struct part part_node = { "node", &kind_node_rollout, plan, .forget = forget };
