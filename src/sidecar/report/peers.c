#include "sidecar/report/peers.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "handoff/handoff.h"
#include "kube/informer/watch.h"
#include "kube/object/health.h"

struct peers {
    struct kube *kube;
    struct events *events;
    char *pod_name;
    int64_t period_ms;
    struct timer *timer;
    struct kube_call *call;
    struct watch *list;
    struct buf own_pod;
    char *found, *found_in_list;
    bool warned;
};

static void try_later(struct peers *peers, const struct error *err)
{
    log_at(peers->warned ? LOG_DEBUG : LOG_WARNING,
           "cannot look for pods of this operator that have no sidecar: %s", err->message);
    peers->warned = true;
    timer_after(peers->timer, peers->period_ms);
}

static void on_list_begin(void *arg)
{
    struct peers *peers = arg;
    set_string(&peers->found_in_list, NULL);
}

static void on_pod(struct span pod, bool gone UNUSED, void *arg)
{
    struct peers *peers = arg;
    if (!peers->found_in_list && pod_lacks_sidecar(buf_span(&peers->own_pod), pod))
        peers->found_in_list = scan_dup(scan_path(pod, "metadata.name"));
}

static void on_list_end(void *arg)
{
    struct peers *peers = arg;
    struct meta own;
    meta_read(buf_span(&peers->own_pod), &own);
    watch_stop(take(&peers->list));
    set_string(&peers->found, peers->found_in_list);
    if (peers->found)
        events_emit(peers->events,
                    &(struct object_ref){ &kind_pod, own.namespace, own.name, own.uid },
                    EVENT_WARNING, "OperatorWithoutSidecar",
                    "The pod %s runs this operator with no sidecar, so it sees and writes every "
                    "resource. Stop it, or inject its manifest.",
                    peers->found);
    timer_after(peers->timer, peers->period_ms);
}

static void on_list_failed(const struct error *err, void *arg)
{
    struct peers *peers = arg;
    watch_stop(take(&peers->list));
    try_later(peers, err);
}

static void list_pods(struct peers *peers)
{
    static const struct watch_handler handler = { on_list_begin, on_pod, on_list_end,
                                                  on_list_failed, NULL };
    AUTO_FREE char *account =
        scan_dup(scan_path(buf_span(&peers->own_pod), "spec.serviceAccountName"));
    AUTO_FREE char *fields = format("spec.serviceAccountName=%s", or_empty(account));
    struct watch_options options = { &kind_pod, kube_namespace(peers->kube),
                                     .field_selector = fields, .list_only = true };
    peers->list = watch_start(peers->kube, &options, &handler, peers);
}

static void on_own_pod(const struct kube_reply *reply, void *arg)
{
    struct peers *peers = arg;
    peers->call = NULL;
    if (!kube_ok(reply)) {
        struct error err;
        kube_explain(reply, &err);
        try_later(peers, &err);
        return;
    }
    buf_add_span(&peers->own_pod, reply->body);
    list_pods(peers);
}

static void on_period(void *arg)
{
    struct peers *peers = arg;
    if (peers->own_pod.size) {
        list_pods(peers);
        return;
    }
    AUTO_FREE char *path = kind_path(&kind_pod, kube_namespace(peers->kube), peers->pod_name);
    peers->call =
        kube_fetch(peers->kube, &(struct kube_request){ .path = path }, on_own_pod, peers);
}

struct peers *peers_new(struct kube *kube, struct events *events, const char *pod_name,
                        int64_t period_ms)
{
    struct peers *peers = NEW(struct peers);
    *peers = (struct peers){ kube, events, xstrdup(pod_name), period_ms,
                             .timer = timer_new(kube_loop(kube), on_period, peers) };
    timer_after(peers->timer, 0);
    return peers;
}

void peers_free(struct peers *peers)
{
    if (!peers)
        return;
    timer_free(peers->timer);
    kube_cancel(peers->call);
    watch_stop(peers->list);
    buf_free(&peers->own_pod);
    free(peers->pod_name);
    free(peers->found);
    free(peers->found_in_list);
    free(peers);
}

const char *peers_without_sidecar(const struct peers *peers)
{
    return peers ? peers->found : NULL;
}
