/* What each provider implements, and what it is given. */
#ifndef BATON_NODE_PROVIDER_DRIVER_H
#define BATON_NODE_PROVIDER_DRIVER_H

#include "node/provider.h"

struct provider_driver {
    void *(*open)(struct provider *provider); /* returns the state that the others get */
    void (*start)(void *state, enum host_job job);
    void (*interrupt)(void *state);
    void (*close)(void *state);
};

extern const struct provider_driver driver_bottlerocket, driver_shell;

struct provider {
    struct event_base *loop;
    const struct agent_options *options;
    struct host_result result; /* empty when a job starts; the driver fills it in */

    /* Not for drivers. */
    const struct provider_driver *driver;
    void *state;
    struct timer *ended;
    void (*done)(const struct host_result *result, void *arg);
    void *arg;
};

/* Each job ends with one of these, which `start` itself may call. */
void provider_succeed(struct provider *provider);
void provider_fail(struct provider *provider, const char *template, ...) PRINTF(2, 3);

#endif
