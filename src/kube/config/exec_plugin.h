/* Runs a kubeconfig user's exec plugin, which is a program that prints credentials. */
#ifndef BATON_KUBE_CONFIG_EXEC_PLUGIN_H
#define BATON_KUBE_CONFIG_EXEC_PLUGIN_H

#include "base/duration.h"
#include "kube/config/kubeconfig.h"

#define EXEC_PLUGIN_MAX_OUTPUT MIB
/* A non-interactive run is killed after this time, so that a hung plugin cannot block a daemon for
 * ever. */
#define EXEC_PLUGIN_TIMEOUT (5 * MINUTE)

struct event_base;
struct exec_plugin;

/* The strings are valid only during the callback. A string that the plugin left out is NULL. */
struct exec_credential {
    const char *token, *certificate, *key;
    int64_t expires_ms; /* This is a clock_wall() time, or 0 if the credential never expires. */
};

/* Exactly one of `credential` and `failure` is not NULL. */
typedef void exec_plugin_done(const struct exec_credential *credential, const struct error *failure,
                              void *arg);

/* Checks the user's `exec` section and copies its settings. `ca` is the cluster's certificate
 * authority, in PEM. */
struct exec_plugin *exec_plugin_new(const struct kubeconfig_entry *user,
                                    const struct kubeconfig_entry *cluster, struct span ca,
                                    struct error *err);
/* Kills a running plugin without calling its callback, and frees the plugin. Accepts NULL. */
void exec_plugin_free(struct exec_plugin *plugin);

/* Starts the plugin unless it is already running. `done` is called from the loop. */
int exec_plugin_run(struct exec_plugin *plugin, struct event_base *loop, exec_plugin_done *done,
                    void *arg, struct error *err);
/* True if the plugin is running with the terminal as its input, and so may be waiting for a
 * person. */
bool exec_plugin_has_terminal(const struct exec_plugin *plugin);

#endif
