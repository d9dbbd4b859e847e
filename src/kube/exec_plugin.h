/* A kubeconfig user's exec plugin: a program that prints credentials. */
#ifndef BATON_KUBE_EXEC_PLUGIN_H
#define BATON_KUBE_EXEC_PLUGIN_H

#include "base/duration.h"
#include "kube/kubeconfig.h"

#define EXEC_PLUGIN_MAX_OUTPUT MIB
/* For a run that nobody watches: one that hangs must not block a daemon for good. */
#define EXEC_PLUGIN_TIMEOUT (5 * MINUTE)

struct event_base;
struct exec_plugin;

/* Borrowed. A string that the plugin left out is NULL. */
struct exec_credential {
    const char *token, *certificate, *key;
    int64_t expires_ms; /* by clock_wall(); 0: never */
};

/* Gets one of the two. */
typedef void exec_plugin_done(const struct exec_credential *credential, const struct error *failure,
                              void *arg);

/* Checks the user's `exec` and copies what it needs. `ca` is the cluster's, as PEM. */
struct exec_plugin *exec_plugin_new(const struct kubeconfig_entry *user,
                                    const struct kubeconfig_entry *cluster, struct span ca,
                                    struct error *err);
/* Ends a run without its callback. Accepts NULL. */
void exec_plugin_free(struct exec_plugin *plugin);

/* Starts a run unless one is under way. `done` is called from the loop. */
int exec_plugin_run(struct exec_plugin *plugin, struct event_base *loop, exec_plugin_done *done,
                    void *arg, struct error *err);
/* Whether a run is under way that has the terminal, and so may be waiting for a person. */
bool exec_plugin_has_terminal(const struct exec_plugin *plugin);

#endif
