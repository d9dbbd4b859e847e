/* Implements the controller's struct upgrade_gate with a gate client. */
#include <assert.h>

#include "gate/client.h"
#include "gate/gate.h"

struct controller_gate {
    struct upgrade_gate base; /* first, so that a pointer to it points to the whole struct */
    struct gate_options options;
    struct gate_client *client; /* NULL unless the gate is started */
};

static struct gate_client *client_of(const struct upgrade_gate *base)
{
    const struct controller_gate *gate = (const struct controller_gate *)base;
    assert(gate->client);
    return gate->client;
}

static void start(struct upgrade_gate *base, struct kube *kube, struct events *events,
                  void (*changed)(void *arg), void *arg)
{
    struct controller_gate *gate = (struct controller_gate *)base;
    assert(!gate->client);
    gate->client = gate_client_new(kube, events, &gate->options, changed, arg);
}

static void stop(struct upgrade_gate *base)
{
    gate_client_free(take(&((struct controller_gate *)base)->client));
}

static void set_busy(struct upgrade_gate *base, const char *key, bool busy)
{
    gate_client_set(client_of(base), key, busy);
}

static void set_keys_incomplete(struct upgrade_gate *base, bool incomplete)
{
    gate_client_set_keys_incomplete(client_of(base), incomplete);
}

static bool is_closed(const struct upgrade_gate *base)
{
    return gate_client_is_closed(client_of(base));
}

static const char *problem(const struct upgrade_gate *base)
{
    return gate_client_problem(client_of(base));
}

static void add_metrics(const struct upgrade_gate *base, struct buf *out)
{
    gate_client_metrics(client_of(base), out);
}

struct upgrade_gate *gate_for_controller(const struct gate_options *options)
{
    if (!gate_condition(options))
        return NULL;
    struct controller_gate *gate = NEW(struct controller_gate);
    gate->options = *options;
    gate->base = (struct upgrade_gate){ .problem_reason = GATE_ERROR_REASON,
                                        .start = start,
                                        .stop = stop,
                                        .set_busy = set_busy,
                                        .set_keys_incomplete = set_keys_incomplete,
                                        .is_closed = is_closed,
                                        .problem = problem,
                                        .add_metrics = add_metrics };
    return &gate->base;
}
