#include "kube/config/config.h"

#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "base/text.h"
#include "kube/client/headers.h"
#include "kube/config/kubeconfig.h"
#include "kube/config/pem.h"
#include "kube/config/proxy.h"

#define MAX_NAMES_LISTED 10

static int read_source(const struct pem_source *source, struct buf *ret, struct error *err)
{
    if (!source->file)
        buf_add_span(ret, buf_span(&source->data));
    else if (file_read(source->file, CONFIG_MAX_FILE, ret, err) < 0)
        return fail(err, "%s; correct the path or the file's permissions", err->message);
    return 0;
}

static bool is_unchanged(const struct pem_source *source, const struct buf *fresh)
{
    return fresh->size && same(buf_text(&source->data), buf_text(fresh));
}

int config_reread_ca(struct config *config, struct error *err)
{
    AUTO_BUF struct buf ca = { 0 };
    if (!config->ca.file)
        return 0;
    if (read_source(&config->ca, &ca, err) < 0)
        return -1;
    if (!is_unchanged(&config->ca, &ca) && pem_check_authorities(buf_span(&ca), err) < 0)
        return fail_in(err, "%s", config->ca.file);
    buf_replace(&config->ca.data, &ca);
    return 0;
}

int config_reread_certificate(struct config *config, struct error *err)
{
    AUTO_BUF struct buf certificate = { 0 };
    AUTO_BUF struct buf key = { 0 };
    if (!config->certificate.file && !config->key.file)
        return 0;
    if (read_source(&config->certificate, &certificate, err) < 0 ||
        read_source(&config->key, &key, err) < 0)
        return -1;
    if (is_unchanged(&config->certificate, &certificate) && is_unchanged(&config->key, &key))
        return 0;
    if (pem_check_pair(buf_span(&certificate), buf_span(&key), err) < 0)
        return -1;
    buf_replace(&config->certificate.data, &certificate);
    buf_replace(&config->key.data, &key);
    return 0;
}

int config_reread_token(struct config *config, struct error *err)
{
    AUTO_BUF struct buf content = { 0 };
    if (!config->token_file)
        return 0;
    if (read_source(&(struct pem_source){ .file = config->token_file }, &content, err) < 0)
        return -1;
    struct span trimmed = span_trim(buf_span(&content));
    AUTO_FREE char *token = xstrndup(trimmed.data, trimmed.size);
    if ((unsigned char)*token > 0x7f)
        return fail(err, "%s must hold a token in ASCII; save it without a byte order mark",
                    config->token_file);
    if (!*token || !header_is_safe(token))
        return fail(err, "%s must hold a token, on one line", config->token_file);
    set_string(&config->token, token);
    return 0;
}

/* Reads a PEM source from the kubeconfig's `field` (a path) or from its "-data" variant. */
static int choose_source(const struct kubeconfig_entry *entry, const char *field,
                         struct pem_source *ret, struct error *err)
{
    AUTO_FREE char *data_field = format("%s-data", field);
    const char *data = kubeconfig_text(entry, data_field);
    ret->file = kubeconfig_path(entry, field);
    if (data && ret->file)
        return fail(err, "it has both %s and %s; remove one", field, data_field);
    if (data)
        buf_add_from_base64(&ret->data, span_of(data));
    return 0;
}

static bool is_set(const struct pem_source *source)
{
    return source->file || source->data.size;
}

static bool uses_tls(const struct config *config)
{
    return same(config->server.scheme, "https");
}

static int use_server(struct config *config, const char *server, const char *proxy_url,
                      struct error *err)
{
    const struct url *url = &config->server;
    if (!url_parse(server, &config->server) || !(uses_tls(config) || same(url->scheme, "http")) ||
        (!strstr(server, "://") && *url->prefix))
        return fail(err, "its server is not a valid URL; write https://HOST:PORT, with an IPv6 "
                         "address in brackets");
    config->address = format("%s://%s%s", url->scheme, url->authority, url->prefix);
    return proxy_choose(url, proxy_url, &config->proxy, err);
}

static int use_cluster(struct config *config, const struct kubeconfig_entry *cluster,
                       struct error *err)
{
    const char *server = kubeconfig_text(cluster, "server");
    if (!server)
        return fail(err, "it has no server; add \"server: https://HOST:PORT\"");
    if (use_server(config, server, kubeconfig_text(cluster, "proxy-url"), err) < 0 ||
        choose_source(cluster, "certificate-authority", &config->ca, err) < 0)
        return -1;
    if (!uses_tls(config)) {
        free(take(&config->ca.file));
        buf_free(&config->ca.data);
        return 0;
    }
    const char *name = kubeconfig_text(cluster, "tls-server-name");
    if (name && (strpbrk(name, "/@?#[] ") || !header_is_safe(name)))
        return fail(err, "its tls-server-name is not a host name; give the bare name");
    config->tls_server_name = xstrdup(name);
    config->insecure = json_is_true(json_object_get(cluster->fields, "insecure-skip-tls-verify"));
    if (config->insecure && is_set(&config->ca))
        return fail(err, "it has both a certificate-authority and insecure-skip-tls-verify; "
                         "remove one");
    if (config->ca.data.size && pem_check_authorities(buf_span(&config->ca.data), err) < 0)
        return fail_in(err, "certificate-authority-data");
    return config_reread_ca(config, err);
}

static int use_impersonation(struct config *config, const struct kubeconfig_entry *user,
                             struct error *err)
{
    struct vec *lines = &config->impersonation;
    const char *name = kubeconfig_text(user, "as"), *uid = kubeconfig_text(user, "as-uid"), *key;
    size_t index;
    json_t *value, *values;
    if (uid)
        vec_push(lines, format("Impersonate-Uid: %s", uid));
    json_array_foreach (json_object_get(user->fields, "as-groups"), index, value)
        vec_push(lines, format("Impersonate-Group: %s", or_empty(json_string_value(value))));
    json_object_foreach (json_object_get(user->fields, "as-user-extra"), key, values) {
        AUTO_BUF struct buf escaped = { 0 };
        buf_add_escaped(&escaped, key);
        json_array_foreach (values, index, value)
            vec_push(lines, format("Impersonate-Extra-%s: %s", buf_text(&escaped),
                                   or_empty(json_string_value(value))));
    }
    if (!name && lines->count)
        return fail(err, "as-uid, as-groups and as-user-extra need a user; add \"as: NAME\"");
    if (name)
        vec_push(lines, format("Impersonate-User: %s", name));
    VEC_FOREACH (const char *, line, lines)
        if (!header_is_safe(line))
            return fail(err, "a name to impersonate holds a line break; remove it");
    return 0;
}

static int use_certificate(struct config *config, const struct kubeconfig_entry *user,
                           struct error *err)
{
    if (choose_source(user, "client-certificate", &config->certificate, err) < 0)
        return -1;
    if (!is_set(&config->certificate))
        return 0;
    if (choose_source(user, "client-key", &config->key, err) < 0)
        return -1;
    if (!is_set(&config->key))
        return fail(err, "it has a client certificate but no key; add client-key or "
                         "client-key-data");
    if (config->certificate.file || config->key.file)
        return config_reread_certificate(config, err);
    return pem_check_pair(buf_span(&config->certificate.data), buf_span(&config->key.data), err);
}

static int use_auth_provider(struct config *config, const struct kubeconfig_entry *user,
                             struct error *err)
{
    const char *name = or_empty(kubeconfig_text(user, "auth-provider.name"));
    const char *token = kubeconfig_text(user, "auth-provider.config.id-token");
    if (!same(name, "oidc"))
        return fail(err, "kubectl has no auth-provider \"%s\"; use an exec plugin%s", name,
                    same(name, "gcp")     ? " (gke-gcloud-auth-plugin)"
                    : same(name, "azure") ? " (kubelogin)"
                                          : "");
    if (!token && !config->token)
        return fail(err, "its oidc auth-provider has no id-token; run any kubectl command to "
                         "fetch one");
    if (!config->token)
        config->token = xstrdup(token);
    return 0;
}

static bool has_map(const struct kubeconfig_entry *entry, const char *field)
{
    return json_is_object(json_object_get(entry->fields, field));
}

static int use_token_or_password(struct config *config, const struct kubeconfig_entry *user,
                                 struct error *err)
{
    const char *username = kubeconfig_text(user, "username");
    const char *password = kubeconfig_text(user, "password");
    config->token = xstrdup(kubeconfig_text(user, "token"));
    config->token_file = kubeconfig_path(user, "tokenFile");
    if ((config->token || config->token_file) && (username || password))
        return fail(err, "it has both a token and a username or password; remove one");
    if (config_reread_token(config, err) < 0 && !config->token)
        return -1;
    if (has_map(user, "auth-provider") && use_auth_provider(config, user, err) < 0)
        return -1;
    if (config->token && !header_is_safe(config->token))
        return fail(err, "its token holds a line break; write it on one line");
    if (username) {
        AUTO_FREE char *pair = format("%s:%s", username, or_empty(password));
        struct buf encoded = { 0 };
        buf_add_base64(&encoded, span_of(pair));
        config->basic = buf_take(&encoded);
    }
    return 0;
}

static int use_user(struct config *config, const struct kubeconfig_entry *user,
                    const struct kubeconfig_entry *cluster, struct error *err)
{
    config->user_place = xstrdup(user->place);
    if (use_impersonation(config, user, err) < 0)
        return -1;
    if (!uses_tls(config))
        return 0;
    if (has_map(user, "exec") && has_map(user, "auth-provider"))
        return fail(err, "it has both exec and auth-provider; remove auth-provider");
    if (use_certificate(config, user, err) < 0 || use_token_or_password(config, user, err) < 0)
        return -1;
    if (!has_map(user, "exec"))
        return 0;
    if (!(config->plugin = exec_plugin_new(user, cluster, buf_span(&config->ca.data), err)))
        return -1;
    if (config->token || config->basic || is_set(&config->certificate))
        exec_plugin_free(take(&config->plugin));
    return 0;
}

/* Returns the entries' names for a message, sorted and shortened. The caller frees the result. */
static char *list_names(const struct map *entries)
{
    AUTO(vec_free) struct vec names = { 0 };
    MAP_FOREACH (struct kubeconfig_entry *, entry, entries)
        vec_push(&names, entry->name);
    strings_sort(&names);
    names.count = MIN(names.count, MAX_NAMES_LISTED);
    if (names.count < entries->count)
        vec_push(&names, "...");
    return names.count ? strings_join(&names, ", ") : xstrdup("none");
}

static int undefined(const char *place, const char *noun, const char *name,
                     const struct map *entries, struct error *err)
{
    AUTO_FREE char *names = list_names(entries);
    return fail(err, "%s: there is no %s \"%s\"; define it, or choose another (defined: %s)", place,
                noun, name, names);
}

static int use_context(struct config *config, const struct kubeconfig *files, const char *name,
                       struct error *err)
{
    const struct kubeconfig_entry *context = map_get(&files->contexts, name);
    if (!context)
        return undefined(buf_text(&files->searched), "context", name, &files->contexts, err);
    const char *cluster_name = or_empty(kubeconfig_text(context, "cluster"));
    const char *user_name = or_empty(kubeconfig_text(context, "user"));
    const struct kubeconfig_entry *cluster = map_get(&files->clusters, cluster_name);
    const struct kubeconfig_entry *user = map_get(&files->users, user_name);
    if (!cluster)
        return undefined(context->place, "cluster", cluster_name, &files->clusters, err);
    if (use_cluster(config, cluster, err) < 0)
        return fail_in(err, "%s", cluster->place);
    if (!user && *user_name && uses_tls(config))
        return undefined(context->place, "user", user_name, &files->users, err);
    if (user && use_user(config, user, cluster, err) < 0)
        return fail_in(err, "%s", user->place);
    config->namespace = xstrdup(kubeconfig_text(context, "namespace"));
    return 0;
}

static bool in_pod(void)
{
    return !is_empty(getenv("KUBERNETES_SERVICE_HOST")) &&
           !is_empty(getenv("KUBERNETES_SERVICE_PORT"));
}

static bool has_service_account(void)
{
    return in_pod() && access(SERVICE_ACCOUNT_DIRECTORY "/token", F_OK) == 0;
}

static int use_service_account(struct config *config, struct error *err)
{
    const char *host = or_empty(getenv("KUBERNETES_SERVICE_HOST"));
    AUTO_FREE char *server = format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                                    or_empty(getenv("KUBERNETES_SERVICE_PORT")));
    config->user_place = xstrdup("the pod's service account");
    config->token_file = xstrdup(SERVICE_ACCOUNT_DIRECTORY "/token");
    /* If the service account has no ca.crt, trust the system's root certificates, as kubectl
     * does. */
    if (access(SERVICE_ACCOUNT_DIRECTORY "/ca.crt", F_OK) == 0)
        config->ca.file = xstrdup(SERVICE_ACCOUNT_DIRECTORY "/ca.crt");
    if (use_server(config, server, NULL, err) < 0)
        return fail_in(err, "the cluster in KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT");
    if (config_reread_ca(config, err) < 0 || config_reread_token(config, err) < 0)
        return fail_in(err, "%s", config->user_place);
    return 0;
}

static char *default_namespace(void)
{
    AUTO_BUF struct buf content = { 0 };
    struct error ignored;
    if (!has_service_account())
        return xstrdup("default");
    if (!is_empty(getenv("POD_NAMESPACE")))
        return xstrdup(getenv("POD_NAMESPACE"));
    file_read(SERVICE_ACCOUNT_DIRECTORY "/namespace", CONFIG_MAX_FILE, &content, &ignored);
    struct span name = span_trim(buf_span(&content));
    return name.size ? xstrndup(name.data, name.size) : xstrdup("default");
}

static int no_cluster(const struct kubeconfig *files, struct error *err)
{
    AUTO_FREE char *names = list_names(&files->contexts);
    if (files->found)
        return fail(err,
                    "%s: no current-context is set; choose one with --context or `kubectl "
                    "config use-context` (defined: %s)",
                    buf_text(&files->searched), names);
    return fail(err, "found no kubeconfig (%s%s); name one with --kubeconfig or KUBECONFIG%s",
                files->searched.size ? "looked for " : "HOME is not set",
                buf_text(&files->searched),
                in_pod() ? ", or set automountServiceAccountToken on this pod" : "");
}

bool config_is_given(const struct kube_options *options)
{
    AUTO(kubeconfig_free) struct kubeconfig files = { 0 };
    struct error ignored;
    return in_pod() || !is_empty(options->context) ||
           kubeconfig_load(options->kubeconfig, &files, &ignored) < 0 || files.current_context;
}

int config_load(const struct kube_options *options, struct config *ret, struct error *err)
{
    AUTO(kubeconfig_free) struct kubeconfig files = { 0 };
    AUTO(config_free) struct config config = { 0 };
    if (kubeconfig_load(options->kubeconfig, &files, err) < 0)
        return -1;
    const char *context = is_empty(options->context) ? files.current_context : options->context;
    if (context ? !files.found : !has_service_account())
        return no_cluster(&files, err);
    if ((context ? use_context(&config, &files, context, err) : use_service_account(&config, err)) <
        0)
        return -1;
    if (!is_empty(options->namespace))
        set_string(&config.namespace, options->namespace);
    if (!config.namespace)
        config.namespace = default_namespace();
    *ret = config;
    config = (struct config){ 0 };
    return 0;
}

static void free_source(struct pem_source *source)
{
    free(source->file);
    buf_free(&source->data);
}

void config_free(struct config *config)
{
    free(config->namespace);
    free(config->address);
    url_free(&config->server);
    url_free(&config->proxy);
    free(config->tls_server_name);
    free_source(&config->ca);
    free(config->user_place);
    free_source(&config->certificate);
    free_source(&config->key);
    free(config->token);
    free(config->token_file);
    free(config->basic);
    exec_plugin_free(config->plugin);
    vec_free_all(&config->impersonation);
    *config = (struct config){ 0 };
}
