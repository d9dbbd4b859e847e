#include "runtime/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/names.h"
#include "runtime/metrics.h"
#include "runtime/upgradeable.h"

#define ECHO_POLL 50 /* at first; it grows with the wait, up to BUSY_POLL */
#define BUSY_POLL SECOND
#define IDLE_POLL (5 * SECOND)
#define KEYS_DELAY SECOND /* before a changed set of keys is written, once the gate is shut */

struct keeper {
    struct kube *kube;
    struct events *events;
    struct gate_options options;
    void (*changed)(void *arg);
    void *arg;
    char *name, *path, *uid, holder[17];

    struct map keys;
    int64_t quiet_at;   /* when the last key will have been free for the quiet time */
    int64_t calm_since; /* since when no other process has been seen busy; 0 if one is */
    bool unsure, at_rest, warned_of_override;

    /* While it holds the gate. */
    int64_t generation; /* at which False was in place under this holder's name; 0 if it is not */
    int64_t renew_at, valid_until, awaited_since;
    bool echoed;

    struct timer *next;
    struct kube_call *call;
    int64_t sent_at;
    bool sent_holding;
    unsigned failures;
    struct error problem;
};

const char *gate_condition(const struct gate_options *options)
{
    const char *name = options->condition ? options->condition : getenv("OPERATOR_CONDITION_NAME");
    return is_empty(name) ? NULL : name;
}

int gate_options_check(const struct gate_options *options, struct error *err)
{
    const char *name = gate_condition(options);
    if (name && !is_dns_subdomain(name))
        return fail(
            err, "\"%s\" cannot be an OperatorCondition's name; it has its ClusterServiceVersion's",
            name);
    if (options->expiry < SECOND || options->echo_timeout <= 0)
        return fail(err, "the expiry must be at least 1s, and the echo timeout more than 0");
    return 0;
}

static bool is_holding(const struct keeper *keeper)
{
    return keeper->keys.count || clock_now() < keeper->quiet_at;
}

bool keeper_shut(const struct keeper *keeper)
{
    return keeper->generation && keeper->echoed && clock_now() < keeper->valid_until;
}

static void let_go(struct keeper *keeper)
{
    keeper->generation = keeper->awaited_since = 0;
    keeper->echoed = false;
}

static void report_failure(struct keeper *keeper, const char *verb, const char *cause)
{
    const char *namespace = kube_namespace(keeper->kube);
    struct object_ref ref = { &kind_operator_condition, namespace, keeper->name, keeper->uid };
    error_set(&keeper->problem, "%s the OperatorCondition %s/%s: %s", verb, namespace, keeper->name,
              cause);
    keeper->failures++;
    events_emit(keeper->events, &ref, EVENT_WARNING, GATE_ERROR_REASON, "%s",
                keeper->problem.message);
}

static void on_failure(struct keeper *keeper, const char *verb, const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    report_failure(keeper, verb, err.message);
    /* The others could not renew either, perhaps: they get the quiet time to do so. */
    keeper->calm_since = 0;
    keeper->echoed = false;
    timer_after(keeper->next, jitter(BUSY_POLL / 2));
    keeper->changed(keeper->arg);
}

static void follow_echo(struct keeper *keeper, const json_t *object)
{
    int64_t now = clock_now();
    if (!upgradeable_is_false(object) || !upgradeable_held_by(object, keeper->holder))
        let_go(keeper);
    keeper->echoed = keeper->generation && upgradeable_echoed(object, keeper->generation);
    if (keeper->echoed || !keeper->generation) {
        keeper->awaited_since = 0;
    } else if (!keeper->awaited_since) {
        keeper->awaited_since = now;
    } else if (now >= keeper->awaited_since + keeper->options.echo_timeout) {
        AUTO_FREE char *cause =
            format("no Upgradeable=False in its status after %s; is OLM running?",
                   format_duration(keeper->options.echo_timeout).text);
        report_failure(keeper, "OLM has not echoed", cause);
        keeper->awaited_since = now;
    }
    bool overridden = keeper->echoed && upgradeable_overridden(object);
    if (overridden && !keeper->warned_of_override)
        log_warning("spec.overrides of the OperatorCondition %s lets upgrades through while work "
                    "is under way",
                    keeper->name);
    keeper->warned_of_override = overridden;
}

static void schedule(struct keeper *keeper)
{
    int64_t now = clock_now(), calm_at = keeper->calm_since + keeper->options.quiet_period;
    int64_t poll = keeper->awaited_since
                       ? MIN(ECHO_POLL + (now - keeper->awaited_since) / 4, BUSY_POLL)
                   : keeper->at_rest ? MIN(IDLE_POLL, keeper->options.expiry / 2)
                                     : BUSY_POLL;
    timer_at(keeper->next, now + poll);
    timer_by(keeper->next, keeper->generation ? keeper->renew_at : 0);
    timer_by(keeper->next, keeper->quiet_at > now ? keeper->quiet_at : 0);
    timer_by(keeper->next, keeper->calm_since && calm_at > now ? calm_at : 0);
}

static void on_written(const struct kube_reply *reply, void *arg);

static void act(struct keeper *keeper, const json_t *object)
{
    int64_t now = clock_now(), wall = clock_wall();
    bool others = upgradeable_held_by_others(object, keeper->holder, wall);
    keeper->calm_since = others ? 0 : keeper->calm_since ? keeper->calm_since : now;
    set_string(&keeper->uid, json_string_at(object, "metadata.uid"));
    follow_echo(keeper, object);

    /* After a write of unknown outcome, only a new one makes sure that the old cannot land. */
    struct stance stance = {
        .holder = keeper->holder,
        .keys = &keeper->keys,
        .holding = is_holding(keeper),
        .renew = !keeper->generation || now >= keeper->renew_at,
        .may_open =
            !others && !keeper->unsure && now >= keeper->calm_since + keeper->options.quiet_period,
        .wall = wall,
        .expiry_ms = keeper->options.expiry,
    };
    if (!stance.holding)
        let_go(keeper);
    AUTO_FREE char *patch = upgradeable_patch(object, &stance);
    keeper->at_rest =
        !patch && !stance.holding && (others || keeper->unsure || !upgradeable_is_ours(object));
    if (patch) {
        AUTO_FREE char *path = format("%s?fieldManager=baton", keeper->path);
        struct kube_request request = { "PATCH", path, .content_type = TYPE_MERGE_PATCH,
                                        .body = span_of(patch),
                                        .timeout_ms = MAX(keeper->options.expiry / 4, 5 * SECOND) };
        keeper->sent_at = now;
        keeper->sent_holding = stance.holding;
        keeper->renew_at = now + keeper->options.expiry / 4;
        keeper->call = kube_fetch(keeper->kube, &request, on_written, keeper);
    } else {
        if (keeper->echoed || !stance.holding)
            keeper->problem.message[0] = '\0';
        schedule(keeper);
    }
    keeper->changed(keeper->arg);
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct keeper *keeper = arg;
    json_auto_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    keeper->call = NULL;
    if (!object) {
        keeper->renew_at = clock_now();
        if (reply->status == 409)
            timer_after(keeper->next, jitter(5));
        else
            on_failure(keeper, "cannot write", reply);
        return;
    }
    if (keeper->sent_holding &&
        (!upgradeable_is_false(object) || !upgradeable_held_by(object, keeper->holder))) {
        on_failure(keeper, "cannot write",
                   &(struct kube_reply){ .failure = "something undoes the write" });
        return;
    }
    if (keeper->sent_holding) {
        if (!keeper->generation)
            keeper->generation = MAX(json_integer_at(object, "metadata.generation"), 1);
        keeper->valid_until = keeper->sent_at + keeper->options.expiry / 2;
    }
    act(keeper, object);
}

static void on_read(const struct kube_reply *reply, void *arg)
{
    struct keeper *keeper = arg;
    json_auto_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    keeper->call = NULL;
    if (object)
        act(keeper, object);
    else
        on_failure(keeper, "cannot read", reply);
}

static void poll_once(void *arg)
{
    struct keeper *keeper = arg;
    struct kube_request request = { .path = keeper->path,
                                    .timeout_ms = MAX(keeper->options.expiry / 4, 5 * SECOND) };
    if (!keeper->call)
        keeper->call = kube_fetch(keeper->kube, &request, on_read, keeper);
}

struct keeper *keeper_new(struct kube *kube, struct events *events,
                          const struct gate_options *options, void (*changed)(void *arg), void *arg)
{
    struct keeper *keeper = NEW(struct keeper);
    *keeper = (struct keeper){ kube,    events, *options,
                               changed, arg,    .name = xstrdup(gate_condition(options)) };
    keeper->path = kind_path(&kind_operator_condition, kube_namespace(kube), keeper->name);
    keeper->next = timer_new(kube_loop(kube), poll_once, keeper);
    random_hex(keeper->holder, sizeof keeper->holder);
    timer_after(keeper->next, 0);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    if (!keeper)
        return;
    kube_cancel(keeper->call);
    timer_free(keeper->next);
    MAP_FOREACH (struct busy_key *, key, &keeper->keys)
        free(key);
    map_free(&keeper->keys);
    free(keeper->name);
    free(keeper->path);
    free(keeper->uid);
    free(keeper);
}

void keeper_set(struct keeper *keeper, const char *key, bool busy)
{
    if (busy == (map_get(&keeper->keys, key) != NULL))
        return;
    int64_t now = clock_now();
    if (busy) {
        struct busy_key *entry = xcalloc(1, sizeof *entry + strlen(key) + 1);
        entry->since = clock_wall();
        stpcpy(entry->key, key);
        map_put(&keeper->keys, entry->key, entry);
    } else {
        free(map_remove(&keeper->keys, key));
        keeper->quiet_at = now + keeper->options.quiet_period;
    }
    keeper->at_rest = false;
    keeper->renew_at = MIN(keeper->renew_at, now + KEYS_DELAY);
    timer_by(keeper->next,
             keeper_shut(keeper) ? earlier(keeper->renew_at, busy ? 0 : keeper->quiet_at) : now);
}

void keeper_set_unsure(struct keeper *keeper, bool unsure)
{
    if (keeper->unsure && !unsure) {
        keeper->at_rest = false;
        timer_by(keeper->next, clock_now());
    }
    keeper->unsure = unsure;
}

unsigned keeper_failures(const struct keeper *keeper)
{
    return keeper->failures;
}

const char *keeper_problem(const struct keeper *keeper)
{
    return keeper->problem.message[0] ? keeper->problem.message : NULL;
}

size_t keeper_busy_count(const struct keeper *keeper)
{
    return keeper->keys.count;
}

void keeper_metrics(const struct keeper *keeper, struct buf *out)
{
    if (!keeper)
        return;
    metric(out, "baton_gate_busy_keys", "gauge", "This process's busy keys.",
           (double)keeper->keys.count);
    metric(out, "baton_gate_shut", "gauge", "1 while OLM has echoed Upgradeable=False for them.",
           keeper_shut(keeper));
    metric(out, "baton_gate_failures_total", "counter",
           "Failed reads and writes, and overdue echoes.", keeper->failures);
}

bool keeper_at_rest(const struct keeper *keeper)
{
    return keeper->at_rest;
}
