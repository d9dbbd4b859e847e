/* `baton gate watch` and `baton gate wait`. */
#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "gate/busy.h"
#include "gate/client.h"

#define TELL_INTERVAL 250

struct gate_daemon {
    struct daemon *daemon;
    struct events *events;
    struct gate_client *gate_client;
    struct busy_set *set;
    bool stopping;
};

static void watcher_free(struct gate_daemon *watcher)
{
    busy_free(watcher->set);
    gate_client_free(watcher->gate_client);
    events_free(watcher->events);
    daemon_free(watcher->daemon);
}

static void on_gate_client_changed(void *arg)
{
    struct gate_daemon *watcher = arg;
    struct gate_client *gate_client = watcher->gate_client;
    if (gate_client)
        gate_client_set_keys_incomplete(gate_client, !watcher->set || !busy_known(watcher->set));
    /* On a signal, busy keys are left to expire, because the operator's work continues without this
     * process. */
    if (watcher->stopping &&
        (!gate_client || gate_client_busy_count(gate_client) ||
         gate_client_is_synced(gate_client) || gate_client_problem(gate_client)))
        daemon_exit(watcher->daemon);
}

static void on_resource_changed(const char *name, bool busy, void *arg)
{
    struct gate_daemon *watcher = arg;
    if (name)
        gate_client_set(watcher->gate_client, name, busy);
    on_gate_client_changed(watcher);
}

static void on_stop(void *arg)
{
    ((struct gate_daemon *)arg)->stopping = true;
    on_gate_client_changed(arg);
}

static void add_metrics(struct buf *out, void *arg)
{
    gate_client_metrics(((struct gate_daemon *)arg)->gate_client, out);
}

int gate_watch(const struct daemon_options *daemon, const struct gate_options *options,
               const struct busy_query *query, struct error *err)
{
    static const struct daemon_handler handler = { .metrics = add_metrics, .stop = on_stop };
    AUTO(watcher_free) struct gate_daemon watcher = { .daemon = daemon_new(daemon, err) };
    if (!watcher.daemon)
        return -1;
    struct kube *kube = daemon_kube(watcher.daemon);
    if (gate_condition(options)) {
        if (!(watcher.set = busy_watch(kube, query, on_resource_changed, &watcher, err)))
            return -1;
        watcher.events = events_new(kube, "baton-gate");
        watcher.gate_client =
            gate_client_new(kube, watcher.events, options, on_gate_client_changed, &watcher);
        gate_client_set_keys_incomplete(watcher.gate_client, true);
        log_info("keeping the OperatorCondition %s/%s", kube_namespace(kube),
                 gate_condition(options));
    } else if (gate_check_no_olm(kube, err) < 0) {
        return -1;
    } else {
        /* The process keeps running, because a container that exits would be restarted for ever. */
        log_warning(GATE_UNNAMED ", and there is no sign of OLM, so no upgrade is held back");
    }
    daemon_run(watcher.daemon, &handler, &watcher, options->quiet_period + 10 * SECOND);
    return 0;
}

static void note_change(const char *name UNUSED, bool busy UNUSED, void *changed_at)
{
    *(int64_t *)changed_at = clock_now();
}

static void only_wake(void *arg UNUSED)
{
}

int gate_wait(struct kube *kube, const struct busy_query *query, int64_t quiet_period,
              int64_t timeout, void (*waiting)(const char *what), struct error *err)
{
    int64_t changed_at = clock_now(), deadline = timeout ? changed_at + timeout : INT64_MAX,
            told_at = 0;
    struct busy_set *set = busy_watch(kube, query, note_change, &changed_at, err);
    if (!set)
        return -1;
    struct timer *tick = timer_new(kube_loop(kube), only_wake, NULL);
    AUTO_FREE char *obstacle = NULL;
    bool idle = false;
    while (!idle && clock_now() < deadline) {
        timer_by(tick, clock_now() + TELL_INTERVAL);
        loop_run_once(kube_loop(kube));
        if (clock_now() < told_at + TELL_INTERVAL)
            continue;
        told_at = clock_now();
        AUTO_FREE char *now = busy_describe(set);
        if (now && !same(now, obstacle))
            waiting(now);
        if (now || obstacle)
            changed_at = told_at;
        set_string(&obstacle, now);
        idle = !now && told_at >= changed_at + quiet_period;
    }
    timer_free(tick);
    busy_free(set);
    if (!idle)
        return fail(err, "timed out after %s: %s", format_duration(timeout).text,
                    obstacle ? obstacle : "it has not been idle for the quiet period");
    return 0;
}
