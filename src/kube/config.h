/* The one cluster and user that a client works with: a kubeconfig's context, or the pod's own. */
#ifndef BATON_KUBE_CONFIG_H
#define BATON_KUBE_CONFIG_H

#include "kube/client.h"
#include "kube/exec_plugin.h"
#include "kube/url.h"

#define SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
/* For a certificate, key or token file. */
#define CONFIG_MAX_FILE (4 * MIB)

/* PEM text. With a `file`, `data` is what that held when it was last read. */
struct pem_source {
    char *file;
    struct buf data;
};

/* Strings are NULL where they are not set. With an http server there are no credentials. */
struct config {
    char *namespace;
    char *address; /* the server's URL, without any password */
    struct url server, proxy;
    char *tls_server_name;
    bool insecure;
    struct pem_source ca;

    char *user_place; /* where the credentials come from, for messages */
    struct pem_source certificate, key;
    char *token, *token_file; /* with a file, the token is what that held */
    char *basic;              /* base64 of USERNAME:PASSWORD */
    struct exec_plugin *plugin;
    struct vec impersonation; /* header lines */
};

/* Also reads and checks the files that the context names. */
int config_load(const struct kube_options *options, struct config *ret, struct error *err);
void config_free(struct config *config);

/* Each reads files again. What is missing, empty or half replaced leaves the old value. */
int config_reread_ca(struct config *config, struct error *err);
int config_reread_certificate(struct config *config, struct error *err);
int config_reread_token(struct config *config, struct error *err);

#endif
