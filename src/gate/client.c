#include "gate/client.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "gate/condition.h"
#include "runtime/metrics.h"

#define ECHO_POLL 50 /* the first poll interval; it grows with the wait, up to BUSY_POLL */
#define BUSY_POLL SECOND
#define IDLE_POLL (5 * SECOND)
/* While the gate is closed, a changed set of keys is written after this delay. */
#define KEYS_DELAY SECOND

struct gate_client {
    struct kube *kube;
    struct events *events;
    struct gate_options options;
    void (*changed)(void *arg);
    void *arg;
    char *name, *path, *uid, holder[GATE_HOLDER_SIZE];

    struct map keys;
    int64_t quiet_at;          /* when the quiet period after the last busy key ends */
    int64_t others_idle_since; /* since when no other process has been busy; 0 while one is */
    bool keys_incomplete, at_rest, warned_of_override;

    /* These fields are used while this process holds the gate. */
    /* The generation at which Upgradeable=False was stored together with this holder's annotation,
     * or 0. */
    int64_t generation;
    int64_t renew_at, valid_until, awaited_since;
    bool echoed;

    struct timer *next;
    struct kube_call *call;
    int64_t sent_at;
    bool sent_holding;
    unsigned failures;
    struct error problem;
};

static bool is_holding(const struct gate_client *gate_client)
{
    return gate_client->keys.count || clock_now() < gate_client->quiet_at;
}

bool gate_client_is_closed(const struct gate_client *gate_client)
{
    return gate_client->generation && gate_client->echoed && clock_now() < gate_client->valid_until;
}

static void let_go(struct gate_client *gate_client)
{
    gate_client->generation = gate_client->awaited_since = 0;
    gate_client->echoed = false;
}

static void report_failure(struct gate_client *gate_client, const char *verb, const char *cause)
{
    const char *namespace = kube_namespace(gate_client->kube);
    struct object_ref ref = { &kind_operator_condition, namespace, gate_client->name,
                              gate_client->uid };
    error_set(&gate_client->problem, "%s the OperatorCondition %s/%s: %s", verb, namespace,
              gate_client->name, cause);
    gate_client->failures++;
    events_emit(gate_client->events, &ref, EVENT_WARNING, GATE_ERROR_REASON, "%s",
                gate_client->problem.message);
}

static void on_failure(struct gate_client *gate_client, const char *verb,
                       const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    report_failure(gate_client, verb, err.message);
    /* The other processes may have been unable to renew too, so the quiet period starts again. */
    gate_client->others_idle_since = 0;
    gate_client->echoed = false;
    timer_after(gate_client->next, jitter(BUSY_POLL / 2));
    gate_client->changed(gate_client->arg);
}

static void follow_echo(struct gate_client *gate_client, const json_t *object)
{
    int64_t now = clock_now();
    if (!upgradeable_is_false(object) || !upgradeable_held_by(object, gate_client->holder))
        let_go(gate_client);
    gate_client->echoed =
        gate_client->generation && upgradeable_echoed(object, gate_client->generation);
    if (gate_client->echoed || !gate_client->generation) {
        gate_client->awaited_since = 0;
    } else if (!gate_client->awaited_since) {
        gate_client->awaited_since = now;
    } else if (now >= gate_client->awaited_since + gate_client->options.echo_timeout) {
        AUTO_FREE char *cause =
            format("no Upgradeable=False in its status after %s; is OLM running?",
                   format_duration(gate_client->options.echo_timeout).text);
        report_failure(gate_client, "OLM has not echoed", cause);
        gate_client->awaited_since = now;
    }
    bool overridden = gate_client->echoed && upgradeable_overridden(object);
    if (overridden && !gate_client->warned_of_override)
        log_warning("spec.overrides of the OperatorCondition %s lets upgrades through while work "
                    "is under way",
                    gate_client->name);
    gate_client->warned_of_override = overridden;
}

static void schedule(struct gate_client *gate_client)
{
    int64_t now = clock_now(),
            others_idle_at = gate_client->others_idle_since + gate_client->options.quiet_period;
    int64_t poll = gate_client->awaited_since
                       ? MIN(ECHO_POLL + (now - gate_client->awaited_since) / 4, BUSY_POLL)
                   : gate_client->at_rest ? MIN(IDLE_POLL, gate_client->options.expiry / 2)
                                          : BUSY_POLL;
    timer_at(gate_client->next, now + poll);
    timer_by(gate_client->next, gate_client->generation ? gate_client->renew_at : 0);
    timer_by(gate_client->next, gate_client->quiet_at > now ? gate_client->quiet_at : 0);
    timer_by(gate_client->next,
             gate_client->others_idle_since && others_idle_at > now ? others_idle_at : 0);
}

static void on_written(const struct kube_reply *reply, void *arg);

static void act(struct gate_client *gate_client, const json_t *object)
{
    int64_t now = clock_now(), wall = clock_wall();
    bool others = upgradeable_held_by_others(object, gate_client->holder, wall);
    gate_client->others_idle_since = others ? 0
                                     : gate_client->others_idle_since
                                         ? gate_client->others_idle_since
                                         : now;
    set_string(&gate_client->uid, json_string_at(object, "metadata.uid"));
    follow_echo(gate_client, object);

    /* After a write of unknown outcome, only a newer write ensures that the old one cannot land. */
    struct desired_condition desired = {
        .holder = gate_client->holder,
        .keys = &gate_client->keys,
        .holding = is_holding(gate_client),
        .renew = !gate_client->generation || now >= gate_client->renew_at,
        .may_open = !others && !gate_client->keys_incomplete &&
                    now >= gate_client->others_idle_since + gate_client->options.quiet_period,
        .wall = wall,
        .expiry_ms = gate_client->options.expiry,
    };
    if (!desired.holding)
        let_go(gate_client);
    AUTO_FREE char *patch = upgradeable_patch(object, &desired);
    gate_client->at_rest = !patch && !desired.holding &&
                           (others || gate_client->keys_incomplete || !upgradeable_is_ours(object));
    if (patch) {
        AUTO_FREE char *path = format("%s?fieldManager=baton", gate_client->path);
        struct kube_request request = { "PATCH", path, .content_type = TYPE_MERGE_PATCH,
                                        .body = span_of(patch),
                                        .timeout_ms =
                                            MAX(gate_client->options.expiry / 4, 5 * SECOND) };
        gate_client->sent_at = now;
        gate_client->sent_holding = desired.holding;
        gate_client->renew_at = now + gate_client->options.expiry / 4;
        gate_client->call = kube_fetch(gate_client->kube, &request, on_written, gate_client);
    } else {
        if (gate_client->echoed || !desired.holding)
            gate_client->problem.message[0] = '\0';
        schedule(gate_client);
    }
    gate_client->changed(gate_client->arg);
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct gate_client *gate_client = arg;
    json_auto_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    gate_client->call = NULL;
    if (!object) {
        gate_client->renew_at = clock_now();
        if (reply->status == 409)
            timer_after(gate_client->next, jitter(5));
        else
            on_failure(gate_client, "cannot write", reply);
        return;
    }
    if (gate_client->sent_holding &&
        (!upgradeable_is_false(object) || !upgradeable_held_by(object, gate_client->holder))) {
        on_failure(gate_client, "cannot write",
                   &(struct kube_reply){ .failure = "something undoes the write" });
        return;
    }
    if (gate_client->sent_holding) {
        if (!gate_client->generation)
            gate_client->generation = MAX(json_integer_at(object, "metadata.generation"), 1);
        gate_client->valid_until = gate_client->sent_at + gate_client->options.expiry / 2;
    }
    act(gate_client, object);
}

static void on_read(const struct kube_reply *reply, void *arg)
{
    struct gate_client *gate_client = arg;
    json_auto_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    gate_client->call = NULL;
    if (object)
        act(gate_client, object);
    else
        on_failure(gate_client, "cannot read", reply);
}

static void poll_once(void *arg)
{
    struct gate_client *gate_client = arg;
    struct kube_request request = { .path = gate_client->path,
                                    .timeout_ms =
                                        MAX(gate_client->options.expiry / 4, 5 * SECOND) };
    if (!gate_client->call)
        gate_client->call = kube_fetch(gate_client->kube, &request, on_read, gate_client);
}

struct gate_client *gate_client_new(struct kube *kube, struct events *events,
                                    const struct gate_options *options, void (*changed)(void *arg),
                                    void *arg)
{
    struct gate_client *gate_client = NEW(struct gate_client);
    *gate_client =
        (struct gate_client){ kube,    events, *options,
                              changed, arg,    .name = xstrdup(gate_condition(options)) };
    gate_client->path =
        kind_path(&kind_operator_condition, kube_namespace(kube), gate_client->name);
    gate_client->next = timer_new(kube_loop(kube), poll_once, gate_client);
    if (options->holder)
        text_copy(gate_client->holder, sizeof gate_client->holder, options->holder);
    else
        random_hex(gate_client->holder, sizeof gate_client->holder);
    timer_after(gate_client->next, 0);
    return gate_client;
}

void gate_client_free(struct gate_client *gate_client)
{
    if (!gate_client)
        return;
    kube_cancel(gate_client->call);
    timer_free(gate_client->next);
    MAP_FOREACH (struct busy_key *, key, &gate_client->keys)
        free(key);
    map_free(&gate_client->keys);
    free(gate_client->name);
    free(gate_client->path);
    free(gate_client->uid);
    free(gate_client);
}

void gate_client_set(struct gate_client *gate_client, const char *key, bool busy)
{
    if (busy == (map_get(&gate_client->keys, key) != NULL))
        return;
    int64_t now = clock_now();
    if (busy) {
        struct busy_key *entry = xcalloc(1, sizeof *entry + strlen(key) + 1);
        entry->since = clock_wall();
        stpcpy(entry->key, key);
        map_put(&gate_client->keys, entry->key, entry);
    } else {
        free(map_remove(&gate_client->keys, key));
        gate_client->quiet_at = now + gate_client->options.quiet_period;
    }
    gate_client->at_rest = false;
    gate_client->renew_at = MIN(gate_client->renew_at, now + KEYS_DELAY);
    timer_by(gate_client->next,
             gate_client_is_closed(gate_client)
                 ? earlier(gate_client->renew_at, busy ? 0 : gate_client->quiet_at)
                 : now);
}

void gate_client_set_keys_incomplete(struct gate_client *gate_client, bool keys_incomplete)
{
    if (gate_client->keys_incomplete && !keys_incomplete) {
        gate_client->at_rest = false;
        timer_by(gate_client->next, clock_now());
    }
    gate_client->keys_incomplete = keys_incomplete;
}

unsigned gate_client_failures(const struct gate_client *gate_client)
{
    return gate_client->failures;
}

const char *gate_client_problem(const struct gate_client *gate_client)
{
    return gate_client->problem.message[0] ? gate_client->problem.message : NULL;
}

size_t gate_client_busy_count(const struct gate_client *gate_client)
{
    return gate_client->keys.count;
}

void gate_client_metrics(const struct gate_client *gate_client, struct buf *out)
{
    if (!gate_client)
        return;
    metric(out, "baton_gate_busy_keys", "gauge", "This process's busy keys.",
           (double)gate_client->keys.count);
    metric(out, "baton_gate_shut", "gauge",
           "1 while OLM has copied Upgradeable=False for the busy keys to the status.",
           gate_client_is_closed(gate_client));
    metric(out, "baton_gate_failures_total", "counter",
           "Failed reads and writes, and times that OLM did not update the status in time.",
           gate_client->failures);
}

bool gate_client_is_synced(const struct gate_client *gate_client)
{
    return gate_client->at_rest;
}
