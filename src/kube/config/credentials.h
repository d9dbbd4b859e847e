/* Keeps a config's credentials fresh, by rereading its files and running its exec plugin. */
#ifndef BATON_KUBE_CONFIG_CREDENTIALS_H
#define BATON_KUBE_CONFIG_CREDENTIALS_H

#include "kube/config/config.h"

/* The caller sets `loop`, `config`, `fetched` and `arg`, and zeroes the other fields. */
struct credentials {
    struct event_base *loop;
    struct config *config;
    /* Runs when the exec plugin has ended. `failure` is NULL if the config now has the plugin's
     * credentials. */
    void (*fetched)(const struct error *failure, void *arg);
    void *arg;

    unsigned generation; /* The generation grows each time the plugin returns credentials. */
    bool plugin_valid;
    int64_t plugin_expires_ms;
    int64_t token_due_ms, files_due_ms;
};

/* Returns 1 if the config's credentials can be used now, 0 if the plugin is running and `fetched`
 * will be called, or -1 on failure. */
int credentials_prepare(struct credentials *credentials, struct error *err);
/* Records that the API server answered 401 to the credentials of that generation, so that the next
 * request refreshes them. */
void credentials_refused(struct credentials *credentials, unsigned generation);

#endif
