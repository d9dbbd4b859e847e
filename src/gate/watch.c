/* `baton gate watch` and `baton gate wait`. */
#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "gate/busy.h"

#define TELL_INTERVAL 250

struct watcher {
    struct daemon *daemon;
    struct events *events;
    struct keeper *keeper;
    struct busy_set *set;
    bool stopping;
};

static void watcher_free(struct watcher *watcher)
{
    busy_free(watcher->set);
    keeper_free(watcher->keeper);
    events_free(watcher->events);
    daemon_free(watcher->daemon);
}

static void on_keeper_changed(void *arg)
{
    struct watcher *watcher = arg;
    struct keeper *keeper = watcher->keeper;
    if (keeper)
        keeper_set_unsure(keeper, !watcher->set || !busy_known(watcher->set));
    /* Keys that are busy are left to expire: the work goes on without this process. */
    if (watcher->stopping &&
        (!keeper || keeper_busy_count(keeper) || keeper_at_rest(keeper) || keeper_problem(keeper)))
        daemon_exit(watcher->daemon);
}

static void on_resource_changed(const char *name, bool busy, void *arg)
{
    struct watcher *watcher = arg;
    if (name)
        keeper_set(watcher->keeper, name, busy);
    on_keeper_changed(watcher);
}

static void on_stop(void *arg)
{
    ((struct watcher *)arg)->stopping = true;
    on_keeper_changed(arg);
}

static void add_metrics(struct buf *out, void *arg)
{
    keeper_metrics(((struct watcher *)arg)->keeper, out);
}

int gate_watch(const struct daemon_options *daemon, const struct gate_options *options,
               const struct busy_query *query, struct error *err)
{
    static const struct daemon_handler handler = { add_metrics, on_stop };
    AUTO(watcher_free) struct watcher watcher = { .daemon = daemon_new(daemon, err) };
    if (!watcher.daemon)
        return -1;
    struct kube *kube = daemon_kube(watcher.daemon);
    if (gate_condition(options)) {
        if (!(watcher.set = busy_watch(kube, query, on_resource_changed, &watcher, err)))
            return -1;
        watcher.events = events_new(kube, "baton-gate");
        watcher.keeper = keeper_new(kube, watcher.events, options, on_keeper_changed, &watcher);
        keeper_set_unsure(watcher.keeper, true);
        log_info("keeping the OperatorCondition %s/%s", kube_namespace(kube),
                 gate_condition(options));
    } else {
        /* It stays, as a container that exits would be restarted for ever. */
        log_info("neither --condition nor OPERATOR_CONDITION_NAME is set, so there is no OLM and "
                 "nothing to do");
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
