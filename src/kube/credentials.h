/* Keeps a config's credentials fresh: reads its files again, and runs its exec plugin. */
#ifndef BATON_KUBE_CREDENTIALS_H
#define BATON_KUBE_CREDENTIALS_H

#include "kube/config.h"

/* Set the first four, and zero the rest. */
struct credentials {
    struct event_base *loop;
    struct config *config;
    /* A run of the plugin has ended. `failure` is NULL if the config now has its credentials. */
    void (*fetched)(const struct error *failure, void *arg);
    void *arg;

    unsigned generation; /* counts the plugin's answers */
    bool plugin_valid;
    int64_t plugin_expires_ms;
    int64_t token_due_ms, files_due_ms;
};

/* 1 if the config's credentials can be used now, 0 if `fetched` will be called, or -1. */
int credentials_prepare(struct credentials *credentials, struct error *err);
/* The server refused what was current at that generation. */
void credentials_refused(struct credentials *credentials, unsigned generation);

#endif
