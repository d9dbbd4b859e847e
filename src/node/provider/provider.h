/* A provider checks, updates and reboots one type of host for the agent. It runs one job at a time.
 * driver.h says how to add a provider. */
#ifndef BATON_NODE_PROVIDER_PROVIDER_H
#define BATON_NODE_PROVIDER_PROVIDER_H

#include <stdint.h>

#include "base/error.h"
#include "node/node_update.h"
#include "node/provider/job.h"

/* The table of providers. Each X(NAME) is a value of --provider, which driver_NAME implements. */
/* clang-format off */
#define PROVIDER_TABLE(X, SEPARATOR) \
    X(bottlerocket)                  \
    SEPARATOR X(sentinel)            \
    SEPARATOR X(exec)
/* clang-format on */

#define PROVIDER_NAME(name) #name
#define PROVIDER_NAMES PROVIDER_TABLE(PROVIDER_NAME, "|")

#define DEFAULT_HOST_SOCKET "/run/api.sock"
#define DEFAULT_SENTINEL_FILE "/run/reboot-required"

/* The agent's flags that providers read. NULL or 0 means that a flag was not given. */
struct provider_options {
    const char *name; /* one of PROVIDER_NAMES */
    int64_t command_timeout;
    const char *socket, *sentinel_file;
    const char *check_command, *prepare_command, *apply_command, *reboot_command, *verify_command;
    int64_t reboot_signal;
};

struct event_base;
struct provider;

/* Fails if a flag belongs to another provider, or if the named provider rejects the options. */
int provider_options_check(const struct provider_options *options, struct error *err);

/* Borrows `options`. The event loop calls `done` once for each job that is started. */
struct provider *provider_new(struct event_base *loop, const struct provider_options *options,
                              void (*done)(const struct host_result *result, void *arg), void *arg);
/* `target` need not outlive the call. The job fails if the provider cannot update to that target.
 */
void provider_start(struct provider *provider, enum host_job job,
                    const struct update_target *target);
/* Asks the running job to end soon. The `done` callback is still called. */
void provider_interrupt(struct provider *provider);
/* Frees the provider, and kills any command that is still running. */
void provider_free(struct provider *provider);

#endif
