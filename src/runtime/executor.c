#include "runtime/executor.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/queue.h"

#define STEPS_AT_ONCE 16
#define PASS_INTERVAL 50 /* batches changes, so that each one does not cause a status write */
#define SLOW_PASS SECOND
#define FIRST_BACK_OFF 200
#define LONGEST_BACK_OFF (3 * SECOND) /* before jitter */
#define FAILURE_MEMORY (5 * MINUTE)
/* In case the watch never delivers the change that caused a 409, retry after this long. */
#define CONFLICT_RETRY SECOND

struct executor {
    const struct part *part;
    struct leadership *leadership;
    struct part_counters *counters;
    struct cache *objects;
    struct queue *queue;
    struct map tasks;
    void *state;
    int64_t not_before; /* no object is planned until then */
};

struct task {
    struct executor *executor;
    char *key, *uid;
    void *state;
    /* The caches that are updated from the replies to this task's writes. */
    struct vec write_through;
    struct map failures;
    int64_t not_before, changed_at;
    bool awaits_gate;

    /* The pass that is running. */
    json_t *object;
    struct plan plan;
    int64_t began;
    size_t next_step;
    struct vec requests;
    bool status_failed;
};

struct request {
    struct task *task;
    const struct step *step; /* NULL for the status write */
    struct kube_call *call;
};

static void run_steps(struct task *task);

void **task_state(struct task *task)
{
    return &task->state;
}

void **part_state(struct task *task)
{
    return &task->executor->state;
}

const struct part_settings *task_settings(const struct task *task)
{
    return task->executor->leadership->settings;
}

struct kube *task_kube(const struct task *task)
{
    return task->executor->leadership->kube;
}

struct discovery *task_discovery(const struct task *task)
{
    return task->executor->leadership->discovery;
}

const struct cache *task_siblings(const struct task *task)
{
    return task->executor->objects;
}

void task_wake(struct task *task)
{
    queue_add(task->executor->queue, task->key);
}

static void wake(void *arg)
{
    struct task *task = arg;
    task->changed_at = earlier(task->changed_at, clock_wall());
    task_wake(task);
}

static void on_cache(struct cache *cache, bool present, void *arg)
{
    struct task *task = arg;
    vec_remove(&task->write_through, cache);
    if (present)
        vec_push(&task->write_through, cache);
}

struct cache_observer task_observer(struct task *task)
{
    return (struct cache_observer){ wake, on_cache, task };
}

static void forget_failure(struct task *task, const char *name)
{
    struct failure *failure = map_remove(&task->failures, name);
    if (!failure)
        return;
    free(failure->name);
    free(failure->message);
    free(failure);
}

static void note_failure(struct task *task, const char *name, const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    struct failure *failure = map_get(&task->failures, name);
    if (!failure) {
        failure = NEW(struct failure);
        failure->name = xstrdup(name);
        map_put(&task->failures, failure->name, failure);
    }
    if (!same(failure->message, err.message))
        log_warning("%s %s: %s: %s", task->executor->part->kind->kind, task->key, name,
                    err.message);
    set_string(&failure->message, err.message);
    failure->back_off = backoff_next(failure->back_off, FIRST_BACK_OFF, LONGEST_BACK_OFF);
    failure->retry_at = clock_now() + jitter(failure->back_off);
    task->executor->counters->failures++;
}

static void end_request(struct request *request, bool outcome_unknown)
{
    struct task *task = request->task;
    struct leadership *leadership = task->executor->leadership;
    /* A write of unknown outcome may still land. No plan may be made until it can no longer do
     * so. If it is a status that reserves something, that holds for the other objects too. */
    if (outcome_unknown)
        task->not_before = leadership->unsettled_until = clock_now() + leadership->write_timeout;
    if (outcome_unknown && !request->step && !task->plan.reserves_nothing)
        task->executor->not_before = task->not_before;
    leadership->writes--;
    leadership->changed(leadership->arg);
    vec_remove(&task->requests, request);
    free(request);
}

static void end_pass(struct task *task)
{
    struct queue *queue = task->executor->queue;
    struct leadership *leadership = task->executor->leadership;
    int64_t wake_at = task->plan.wake_at;
    if (task->plan.yield && !task->status_failed) {
        leadership->yielding = true;
        leadership->changed(leadership->arg);
    }
    plan_free(&task->plan);
    json_decref(take(&task->object));
    if (task->status_failed)
        queue_retry(queue, task->key);
    else
        queue_done(queue, task->key, wake_at);
}

static void emit_change(const struct task *task, const char *type, enum event_type event_type)
{
    const json_t *before = status_find_condition(json_object_get(task->object, "status"), type);
    const json_t *after = status_find_condition(task->plan.status, type);
    const char *reason = json_string_at(after, "reason");
    bool alarm = event_type == EVENT_WARNING;
    if (!after || (alarm && !same(json_string_at(after, "status"), "True")) ||
        same(json_string_at(before, "reason"), reason))
        return;
    struct object_ref ref = { task->executor->part->kind,
                              json_string_at(task->object, "metadata.namespace"),
                              json_string_at(task->object, "metadata.name"), task->uid };
    events_emit(task->executor->leadership->events, &ref, event_type, reason, "%s",
                json_string_at(after, "message"));
}

static void on_status_written(struct task *task, const struct kube_reply *reply)
{
    if (kube_ok(reply)) {
        emit_change(task, "Degraded", EVENT_WARNING);
        emit_change(task, "Progressing", EVENT_NORMAL);
        notifications_observe(task->executor->leadership->notifications, task->object,
                              task->plan.status);
        forget_failure(task, "status");
        return;
    }
    if (reply->status != 409 && reply->status != 404)
        note_failure(task, "status", reply);
    task->status_failed = true;
    task->next_step = task->plan.steps.count;
}

static void on_step_done(struct task *task, const struct step *step, const struct kube_reply *reply)
{
    /* A create gets 404 only if its namespace or kind is missing. No watch would show that, so it
     * counts as a failure. */
    bool creates = same(step->method, "POST") && !has_suffix(step->path, "/eviction");
    bool outdated = reply->status == 409 || (reply->status == 404 && !creates);
    if (kube_ok(reply) || outdated) {
        forget_failure(task, step->name);
    } else {
        note_failure(task, step->name, reply);
        task_wake(task);
    }
    if (outdated)
        task->plan.wake_at = earlier(task->plan.wake_at, clock_now() + CONFLICT_RETRY);
    if (!kube_ok(reply) && !task->plan.independent)
        task->next_step = task->plan.steps.count;
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct request *request = arg;
    struct task *task = request->task;
    if (request->step)
        on_step_done(task, request->step, reply);
    else
        on_status_written(task, reply);
    /* The reply to a delete holds an object that is gone or about to go, so it is not cached. */
    if (kube_ok(reply) && !(request->step && same(request->step->method, "DELETE"))) {
        cache_write_through(task->executor->objects, reply->body);
        VEC_FOREACH (struct cache *, cache, &task->write_through)
            cache_write_through(cache, reply->body);
    }
    end_request(request,
                kube_outcome_unknown(reply) && !(request->step && request->step->harmless_late));
    run_steps(task);
}

static bool may_send(void *arg)
{
    return lock_state(((struct request *)arg)->task->executor->leadership->lock) == LOCK_HELD;
}

static void send_step(struct task *task, const struct step *step, bool is_status)
{
    static const struct kube_handler handler = { .may_send = may_send, .done = on_reply };
    struct leadership *leadership = task->executor->leadership;
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, step->path);
    buf_add_query(&path, "fieldManager", same(step->method, "DELETE") ? NULL : "baton");
    buf_add_query(&path, "timeout", format_duration(leadership->write_timeout).text);
    struct kube_request sent = { .method = step->method,
                                 .path = buf_text(&path),
                                 .content_type = step->type,
                                 .body = span_of(step->body),
                                 .timeout_ms = leadership->write_timeout + SECOND };
    struct request *request = NEW(struct request);
    *request = (struct request){ task, is_status ? NULL : step,
                                 kube_send(leadership->kube, &sent, &handler, request) };
    vec_push(&task->requests, request);
    leadership->writes++;
    task->executor->counters->writes++;
}

static void run_steps(struct task *task)
{
    struct plan *plan = &task->plan;
    size_t at_once = plan->independent ? STEPS_AT_ONCE : 1;
    /* A step may wait for a slow webhook. The status has already reserved what the step does, so
     * other objects can be planned meanwhile. */
    queue_release_worker(task->executor->queue, task->key);
    while (task->next_step < plan->steps.count && task->requests.count < at_once &&
           !leadership_ending(task->executor->leadership)) {
        const struct step *step = plan->steps.items[task->next_step++];
        const struct failure *failure = map_get(&task->failures, step->name);
        if (!failure || clock_now() >= failure->retry_at) {
            send_step(task, step, false);
            continue;
        }
        plan->wake_at = earlier(plan->wake_at, failure->retry_at);
        if (!plan->independent)
            task->next_step = plan->steps.count;
    }
    if (!task->requests.count)
        end_pass(task);
}

static void write_status(struct task *task)
{
    const json_t *metadata = json_object_get(task->object, "metadata");
    AUTO_FREE char *object =
        kind_path(task->executor->part->kind, json_string_at(metadata, "namespace"),
                  json_string_at(metadata, "name"));
    AUTO_FREE char *path = format("%s/status", object),
                   *body = status_replacement(task->object, task->plan.status);
    send_step(task, &(struct step){ NULL, "PATCH", TYPE_JSON_PATCH, path, .body = body }, true);
}

static void set_busy(const struct task *task, bool busy)
{
    const struct executor *executor = task->executor;
    AUTO_FREE char *key = format("%s %s", executor->part->kind->kind, task->key);
    struct upgrade_gate *gate = executor->leadership->gate;
    if (gate)
        gate->set_busy(gate, key, busy);
}

static void pass_gate(struct task *task, const struct pass *pass)
{
    const struct upgrade_gate *gate = task->executor->leadership->gate;
    struct plan *plan = &task->plan;
    const json_t *status = plan->status ? plan->status : json_object_get(task->object, "status");
    bool busy =
        same(json_string_at(status_find_condition(status, "Progressing"), "status"), "True");
    set_busy(task, busy);
    task->awaits_gate = false;
    bool must_wait = gate && busy && !plan->undoing && !gate->is_closed(gate);
    for (size_t i = plan->steps.count; must_wait && i-- > 0;) {
        struct step *step = plan->steps.items[i];
        task->awaits_gate |= !step->undoing;
        if (!step->undoing)
            plan_drop_step(plan, step);
    }
    if (!task->awaits_gate)
        return;
    if (plan->status)
        status_condition(plan->status, pass, "Progressing", true, "AwaitingGate",
                         "waiting for OLM to hold back Baton's own upgrade");
    if (plan->status && gate->problem(gate))
        status_condition(plan->status, pass, "Degraded", true, gate->problem_reason,
                         gate->problem(gate));
}

static void run_pass(struct task *task, const struct cached *entry)
{
    struct pass pass = { .failures = &task->failures,
                         .now = clock_now(),
                         .wall = clock_wall(),
                         .changed_at = task->changed_at };
    task->changed_at = 0;
    MAP_FOREACH (const struct failure *, failure, &task->failures)
        if (pass.now > failure->retry_at + FAILURE_MEMORY)
            forget_failure(task, failure->name);
    pass.object = task->object = json_parse(span_of(entry->data));
    task->not_before = pass.now + PASS_INTERVAL;
    task->began = pass.now;
    task->next_step = 0;
    task->status_failed = false;
    task->executor->counters->passes++;
    if (task->object)
        task->executor->part->plan(task, &pass, &task->plan);
    else
        log_warning("%s %s cannot be read, and is left alone", task->executor->part->kind->kind,
                    task->key);

    pass_gate(task, &pass);
    if (task->plan.reserves_nothing)
        queue_release_worker(task->executor->queue, task->key);
    if (task->plan.status &&
        !json_equal(task->plan.status, json_object_get(task->object, "status")))
        write_status(task);
    else
        run_steps(task);
}

static void task_free(struct task *task)
{
    map_remove(&task->executor->tasks, task->key);
    while (task->requests.count) {
        struct request *request = task->requests.items[0];
        kube_cancel(request->call);
        end_request(request, true);
    }
    if (task->state)
        task->executor->part->forget(task->state);
    MAP_FOREACH (const struct failure *, failure, &task->failures)
        forget_failure(task, failure->name);
    map_free(&task->failures);
    vec_free(&task->requests);
    vec_free(&task->write_through);
    plan_free(&task->plan);
    json_decref(task->object);
    free(task->key);
    free(task->uid);
    free(task);
}

static void work(const char *key, void *arg)
{
    struct executor *executor = arg;
    const struct cached *entry = cache_get(executor->objects, key);
    struct task *task = map_get(&executor->tasks, key);
    if (task && (!entry || !same(entry->uid, task->uid))) {
        set_busy(task, false);
        task_free(take(&task));
    }
    if (!entry || !cache_listed(executor->objects) || leadership_ending(executor->leadership)) {
        queue_done(executor->queue, key, 0);
        return;
    }
    if (!task) {
        task = NEW(struct task);
        *task =
            (struct task){ .executor = executor, .key = xstrdup(key), .uid = xstrdup(entry->uid) };
        map_put(&executor->tasks, task->key, task);
        executor->leadership->changed(executor->leadership->arg);
    }
    int64_t not_before = MAX(task->not_before, executor->not_before);
    if (clock_now() < not_before)
        queue_done(executor->queue, key, not_before);
    else
        run_pass(task, entry);
}

/* Drops the remaining steps of a slow pass when its object changes. An abort then does not have to
 * wait for a long list of steps behind a hanging webhook. */
static void cut_slow_pass_short(struct executor *executor, const struct cached *changed)
{
    struct task *task = map_get(&executor->tasks, changed->key);
    if (task && task->next_step && task->plan.independent && !task->plan.undoing &&
        clock_now() - task->began > SLOW_PASS)
        task->next_step = task->plan.steps.count;
}

static void on_object_changed(const struct cached *changed, bool gone, void *arg)
{
    struct executor *executor = arg;
    const char *problem = changed ? NULL : cache_problem(executor->objects);
    if (problem)
        log_warning("%s", problem);
    if (changed)
        cut_slow_pass_short(executor, changed);
    if (gone)
        queue_add(executor->queue, changed->key);
    executor->leadership->changed(executor->leadership->arg);
    if (!cache_listed(executor->objects))
        return;
    MAP_FOREACH (const struct cached *, entry, cache_entries(executor->objects))
        queue_add(executor->queue, entry->key);
}

struct executor *executor_start(const struct part *part, struct leadership *leadership,
                                struct part_counters *counters)
{
    static const struct cache_handler handler = { .changed = on_object_changed };
    struct executor *executor = NEW(struct executor);
    *executor = (struct executor){
        .part = part,
        .leadership = leadership,
        .counters = counters,
        .objects = cache_new(leadership->kube, &(struct watch_options){ .kind = part->kind },
                             &handler, executor),
        .queue = queue_new(kube_loop(leadership->kube), 1, work, executor),
    };
    return executor;
}

void executor_stop(struct executor *executor)
{
    if (!executor)
        return;
    MAP_FOREACH (struct task *, task, &executor->tasks)
        task_free(task);
    map_free(&executor->tasks);
    queue_free(executor->queue);
    cache_free(executor->objects);
    free(executor);
}

bool executor_has_synced(const struct executor *executor)
{
    MAP_FOREACH (const struct cached *, entry, cache_entries(executor->objects))
        if (!map_get(&executor->tasks, entry->key))
            return false;
    return cache_listed(executor->objects);
}

void executor_gate_changed(struct executor *executor)
{
    MAP_FOREACH (struct task *, task, &executor->tasks)
        if (task->awaits_gate)
            task_wake(task);
}

const struct cache *executor_objects(const struct executor *executor)
{
    return executor->objects;
}
