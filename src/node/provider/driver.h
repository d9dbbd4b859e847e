/* The interface that each provider implements. To add the provider NAME:
 *
 * 1. Write NAME.c in this folder, and define `const struct provider_driver driver_NAME` in it.
 *    shell.c is a short example. The build finds the file by itself.
 * 2. Add a line for NAME to PROVIDER_TABLE in provider.h.
 *
 * `baton agent --provider NAME` then works. If the provider needs a flag of its own, also add the
 * flag to struct provider_options, check_flags() in provider.c, src/node/agent/ and
 * src/cli/common/agent_flags.c.
 *
 * To install the provider, give its pod's access to the host in deploy/agent/access.yaml, and add
 * its name in src/cli/cmd/install/, deploy/chart/values.schema.json and
 * deploy/chart/templates/_agent.tpl. */
#ifndef BATON_NODE_PROVIDER_DRIVER_H
#define BATON_NODE_PROVIDER_DRIVER_H

#include "node/provider/provider.h"

struct provider_driver {
    /* The provider-specific flags that this provider accepts, without dashes. NULL ends the list.
     */
    const char *const *flags;
    /* True if the provider heeds the target version, and its updates can do without a reboot. */
    bool takes_target;
    /* Fails if the provider cannot work with these options. */
    int (*check_options)(const struct provider_options *options, struct error *err);
    /* Returns the driver's own state, which is passed to start, interrupt and close. */
    void *(*open)(struct provider *provider);
    /* Starts a job. This function must not block the event loop. */
    void (*start)(void *state, enum host_job job);
    /* Makes the running job end soon. */
    void (*interrupt)(void *state);
    /* Abandons any running job, and frees the state. */
    void (*close)(void *state);
};

#define DECLARE_DRIVER(name) extern const struct provider_driver driver_##name;
PROVIDER_TABLE(DECLARE_DRIVER, )

struct provider {
    struct event_base *loop;
    const struct provider_options *options;
    char *target_version;      /* the version that the running job is for; "" for any */
    struct host_result result; /* The result is empty when a job starts. The driver fills it in. */

    /* Drivers do not use the remaining fields. */
    const struct provider_driver *driver;
    void *state;
    struct timer *ended;
    void (*done)(const struct host_result *result, void *arg);
    void *arg;
};

/* A driver ends each job by calling one of these two functions, from `start` or later. */
void provider_succeed(struct provider *provider);
void provider_fail(struct provider *provider, const char *template, ...) PRINTF(2, 3);

/* Fails unless `path`, the value of the flag `flag`, is NULL or the absolute path of a file. */
int provider_check_path(const char *flag, const char *path, struct error *err);

#endif
