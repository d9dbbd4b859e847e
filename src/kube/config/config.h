/* The cluster and user that a client works with. They come from a kubeconfig's context, or from the
 * pod's service account. */
#ifndef BATON_KUBE_CONFIG_CONFIG_H
#define BATON_KUBE_CONFIG_CONFIG_H

#include "kube/client/client.h"
#include "kube/config/exec_plugin.h"
#include "kube/config/url.h"

#define SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
/* A certificate, key or token file may be this large. */
#define CONFIG_MAX_FILE (4 * MIB)

/* PEM text that is inline or in a file. If `file` is set, `data` is the file's content at the last
 * read. */
struct pem_source {
    char *file;
    struct buf data;
};

/* A string that is not set is NULL. If the server uses plain HTTP, the config has no
 * credentials. */
struct config {
    char *namespace;
    char *address; /* This is the server's URL without any password. */
    struct url server, proxy;
    char *tls_server_name;
    bool insecure;
    struct pem_source ca;

    char *user_place; /* This says where the credentials come from, for messages. */
    struct pem_source certificate, key;
    /* If `token_file` is set, `token` is that file's content at the last read. */
    char *token, *token_file;
    char *basic; /* This is USERNAME:PASSWORD in base64. */
    struct exec_plugin *plugin;
    struct vec impersonation; /* Each item is an "Impersonate-...: value" header line. */
};

/* Loads the configuration, and reads and checks the files that the context names. */
int config_load(const struct kube_options *options, struct config *ret, struct error *err);
/* True if a flag, a kubeconfig or the pod's environment points at a cluster, even if config_load()
 * would reject the configuration. */
bool config_is_given(const struct kube_options *options);
void config_free(struct config *config);

/* These functions read the config's files again. If a file is missing, empty or only half replaced,
 * the old value stays. */
int config_reread_ca(struct config *config, struct error *err);
int config_reread_certificate(struct config *config, struct error *err);
int config_reread_token(struct config *config, struct error *err);

#endif
