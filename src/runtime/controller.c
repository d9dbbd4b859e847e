#include "runtime/controller.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/access_review.h"
#include "kube/discovery/discovery.h"
#include "runtime/executor.h"

struct running_part {
    const struct part *part;
    struct executor *executor; /* NULL unless this process is the leader */
    struct part_counters counters;
    void *server;
};

struct controller {
    const struct controller_options *options;
    struct daemon *daemon;
    struct leadership leadership;
    struct vec parts;
    struct watch *lease_watch;
    struct timer *review;
    int64_t stands_by_at;
    unsigned leading_term; /* 0 unless this process is the leader */
};

static void on_gate_changed(void *arg)
{
    VEC_FOREACH (struct running_part *, running, &((struct controller *)arg)->parts)
        executor_gate_changed(running->executor);
}

static void set_leading(struct controller *controller, unsigned term)
{
    struct leadership *leadership = &controller->leadership;
    struct upgrade_gate *gate = leadership->gate;
    if (term == controller->leading_term)
        return;
    bool was_leading = controller->leading_term != 0;
    log_info(term ? "leading" : "no longer leading");
    controller->leading_term = term;
    VEC_FOREACH (struct running_part *, running, &controller->parts) {
        executor_stop(take(&running->executor));
        if (term)
            running->executor = executor_start(running->part, leadership, &running->counters);
    }
    /* The gate's busy keys are left to expire. By then the next leader has set its own keys for the
     * same work. */
    if (gate && was_leading)
        gate->stop(gate);
    if (gate && term)
        gate->start(gate, leadership->kube, leadership->events, on_gate_changed, controller);
}

static bool has_synced(const struct controller *controller)
{
    VEC_FOREACH (const struct running_part *, running, &controller->parts)
        if (!executor_has_synced(running->executor))
            return false;
    return true;
}

static void review(void *arg)
{
    struct controller *controller = arg;
    struct leadership *leadership = &controller->leadership;
    unsigned term = lock_state(leadership->lock) == LOCK_HELD ? lock_term(leadership->lock) : 0;
    if (term != controller->leading_term || (leadership_ending(leadership) && !leadership->writes))
        set_leading(controller, 0);

    bool settled = !leadership->writes && clock_now() >= leadership->unsettled_until;
    if (clock_now() < leadership->unsettled_until)
        timer_by(controller->review, leadership->unsettled_until);
    if (settled && !leadership_ending(leadership))
        set_leading(controller, term);
    if (leadership->gate && controller->leading_term)
        leadership->gate->set_keys_incomplete(leadership->gate, !has_synced(controller));
    if (settled && leadership_ending(leadership))
        lock_want(leadership->lock, false);
    if (!lock_is_idle(leadership->lock))
        return;
    if (leadership->stopping) {
        daemon_exit(controller->daemon);
        return;
    }
    /* A controller that has given up the leadership rejoins the election after a while, in case no
     * other has taken over. */
    if (!controller->stands_by_at)
        controller->stands_by_at = clock_now() + controller->options->lease_duration;
    timer_by(controller->review, controller->stands_by_at);
    if (clock_now() >= controller->stands_by_at) {
        controller->stands_by_at = 0;
        leadership->yielding = false;
        lock_want(leadership->lock, true);
    }
}

static void review_soon(void *arg)
{
    timer_after(((struct controller *)arg)->review, 0);
}

static void on_stop(void *arg)
{
    ((struct controller *)arg)->leadership.stopping = true;
    review_soon(arg);
}

/* Watches the election Lease, so that a released Lease is taken at once and not at the next
 * poll. */
static void on_lease(struct span lease, bool gone, void *arg)
{
    struct lock *lock = ((struct controller *)arg)->leadership.lock;
    if (!gone && scan_equals(scan_path(lease, "spec.holderIdentity"), "") &&
        lock_state(lock) == LOCK_WAITING)
        lock_sync_soon(lock);
}

static void add_conditions(struct buf *out, const struct running_part *running)
{
    static const char *const types[] = { "Available", "Progressing", "Degraded" };
    MAP_FOREACH (const struct cached *, entry, cache_entries(executor_objects(running->executor))) {
        for (size_t i = 0; i < COUNT(types); i++) {
            struct span condition = object_condition(span_of(entry->data), types[i]);
            AUTO_FREE char *reason = scan_dup(scan_get(condition, "reason"));
            if (reason)
                metric_line(out, "baton_condition",
                            scan_equals(scan_get(condition, "status"), "True"), "kind",
                            running->part->kind->kind, "name", entry->key, "type", types[i],
                            "reason", reason, NULL);
        }
    }
}

static void add_metrics(struct buf *out, void *arg)
{
    static const struct {
        const char *name, *help;
        size_t offset;
    } counters[] = {
        { "baton_controller_passes_total", "Plans made.", offsetof(struct part_counters, passes) },
        { "baton_controller_writes_total", "Writes sent.", offsetof(struct part_counters, writes) },
        { "baton_controller_failed_writes_total", "Writes that failed, not counting conflicts.",
          offsetof(struct part_counters, failures) },
    };
    const struct controller *controller = arg;
    metric(out, "baton_controller_leader", "gauge", "1 while this process leads.",
           controller->leading_term != 0);
    for (size_t i = 0; i < COUNT(counters); i++) {
        metric_head(out, counters[i].name, "counter", counters[i].help);
        VEC_FOREACH (const struct running_part *, running, &controller->parts) {
            size_t value;
            memcpy(&value, (const char *)&running->counters + counters[i].offset, sizeof value);
            metric_line(out, counters[i].name, (double)value, "part", running->part->name, NULL);
        }
    }
    const struct upgrade_gate *gate = controller->leadership.gate;
    if (gate && controller->leading_term)
        gate->add_metrics(gate, out);
    metric_head(out, "baton_condition", "gauge",
                "1 if the object's condition is True; from the leader.");
    VEC_FOREACH (const struct running_part *, running, &controller->parts)
        if (running->executor)
            add_conditions(out, running);
}

static int choose_parts(struct controller *controller, const struct vec *named,
                        const struct part *const *known, struct error *err)
{
    struct leadership *leadership = &controller->leadership;
    for (; *known; known++) {
        const struct kind *kind = (*known)->kind;
        AUTO_FREE char *api_version = kind_api_version(kind);
        bool served = discovery_by_kind(leadership->discovery, api_version, kind->kind) != NULL;
        bool lacks_image = (*known)->serve && !leadership->settings->image;
        if (named->count ? !strings_have(named, (*known)->name) : !served || lacks_image)
            continue;
        if (lacks_image)
            return fail(err,
                        "the part %s adds the sidecar to pods; name Baton's image with --image",
                        (*known)->name);
        if (!served)
            return fail(err, "the part %s needs the CRD of %s; apply `baton install --crds-only`",
                        (*known)->name, kind->kind);
        if (access_check(leadership->kube, "list,watch", kind, NULL, NULL, err) < 0)
            return fail_in(err, "the part %s", (*known)->name);
        struct running_part *running = NEW(struct running_part);
        running->part = *known;
        vec_push(&controller->parts, running);
        if (running->part->serve &&
            !(running->server = running->part->serve(leadership->kube, leadership->discovery,
                                                     leadership->settings, err)))
            return -1;
    }
    if (!controller->parts.count)
        return fail(err, "none of Baton's CRDs is installed; apply `baton install --crds-only`");
    return 0;
}

static int start(struct controller *controller, const struct controller_options *options,
                 const struct part *const *known, struct upgrade_gate *gate, struct error *err)
{
    if (!(controller->daemon = daemon_new(&options->daemon, err)))
        return -1;
    struct kube *kube = daemon_kube(controller->daemon);
    const char *namespace = kube_namespace(kube);
    struct leadership *leadership = &controller->leadership;
    *leadership = (struct leadership){ .kube = kube,
                                       .discovery = discovery_new(kube),
                                       .events = events_new(kube, "baton-controller"),
                                       .notifications = notifications_new(kube),
                                       .gate = gate,
                                       .settings = &options->settings,
                                       .write_timeout = options->write_timeout,
                                       .changed = review_soon,
                                       .arg = controller };
    if (discovery_load(leadership->discovery, err) < 0 ||
        choose_parts(controller, &options->parts, known, err) < 0 ||
        access_check(kube, "get,update", &kind_lease, namespace, CONTROLLER_LEASE, err) < 0 ||
        access_check(kube, "create", &kind_lease, namespace, NULL, err) < 0)
        return -1;

    struct lock_options lock = { .namespace = namespace,
                                 .name = CONTROLLER_LEASE,
                                 .role = "controller",
                                 .duration_ms = options->lease_duration,
                                 .write_timeout_ms = options->write_timeout };
    struct watch_options lease = { .kind = &kind_lease,
                                   .namespace = namespace,
                                   .field_selector = "metadata.name=" CONTROLLER_LEASE };
    controller->review = timer_new(kube_loop(kube), review, controller);
    leadership->lock =
        lock_new(kube, &lock, &(struct lock_handler){ .changed = review_soon }, controller);
    lock_want(leadership->lock, true);
    controller->lease_watch =
        watch_start(kube, &lease, &(struct watch_handler){ .object = on_lease }, controller);
    log_info("waiting for the Lease %s/%s", namespace, CONTROLLER_LEASE);
    return 0;
}

static void finish(struct controller *controller)
{
    set_leading(controller, 0);
    VEC_FOREACH (struct running_part *, running, &controller->parts)
        if (running->server)
            running->part->stop_serving(running->server);
    vec_free_all(&controller->parts);
    watch_stop(controller->lease_watch);
    lock_free(controller->leadership.lock);
    timer_free(controller->review);
    notifications_free(controller->leadership.notifications);
    events_free(controller->leadership.events);
    discovery_free(controller->leadership.discovery);
    daemon_free(controller->daemon);
}

int controller_run(const struct controller_options *options, const struct part *const *known,
                   struct upgrade_gate *gate, struct error *err)
{
    static const struct daemon_handler handler = { .metrics = add_metrics, .stop = on_stop };
    AUTO(finish) struct controller controller = { .options = options };
    if (start(&controller, options, known, gate, err) < 0)
        return -1;
    daemon_run(controller.daemon, &handler, &controller, 2 * options->write_timeout + 5 * SECOND);
    return 0;
}
