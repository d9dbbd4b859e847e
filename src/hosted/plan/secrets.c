#include "hosted/plan/secrets.h"

#include <arpa/inet.h>

#include "base/duration.h"
#include "base/encode.h"
#include "base/pki.h"
#include "base/text.h"
#include "kube/config/url.h"
#include "yaml/yaml.h"

#define AUTHORITY_DAYS 3650
#define LEAF_DAYS 365
#define RENEW_BEFORE (24 * HOUR * 90)
#define API_PORT "6443"

enum authority { CLUSTER_CA, FRONT_PROXY_CA, ETCD_CA, AUTHORITIES };
enum name_set { NO_NAMES, API_NAMES, ETCD_NAMES, NAME_SETS };

struct certificate_spec {
    const char *file, *common_name, *organization, *usage;
    enum authority issuer;
    enum name_set names;
};

static const struct certificate_spec authorities[AUTHORITIES] = {
    [CLUSTER_CA] = { .file = "ca", .common_name = "kubernetes" },
    [FRONT_PROXY_CA] = { .file = "front-proxy-ca", .common_name = "front-proxy-ca" },
    [ETCD_CA] = { .file = "etcd-ca", .common_name = "etcd-ca" },
};

/* The files have kubeadm's names. A Secret's key cannot contain a slash, so etcd/ca.crt becomes
 * etcd-ca.crt. */
static const struct certificate_spec leaves[] = {
    { "apiserver", "kube-apiserver", NULL, "serverAuth", CLUSTER_CA, API_NAMES },
    { "apiserver-kubelet-client", "kube-apiserver-kubelet-client", "system:masters", "clientAuth",
      CLUSTER_CA, NO_NAMES },
    { "apiserver-etcd-client", "kube-apiserver-etcd-client", NULL, "clientAuth", ETCD_CA,
      NO_NAMES },
    { "front-proxy-client", "front-proxy-client", NULL, "clientAuth", FRONT_PROXY_CA, NO_NAMES },
    { "etcd-server", "etcd", NULL, "serverAuth,clientAuth", ETCD_CA, ETCD_NAMES },
    { "etcd-peer", "etcd", NULL, "serverAuth,clientAuth", ETCD_CA, ETCD_NAMES },
    { "etcd-healthcheck-client", "kube-etcd-healthcheck-client", NULL, "clientAuth", ETCD_CA,
      NO_NAMES },
};

/* The users that get a kubeconfig. The administrator must be first, because the first one is
 * published. */
static const struct certificate_spec users[] = {
    { "admin.conf", "kubernetes-admin", "system:masters", "clientAuth", CLUSTER_CA, NO_NAMES },
    { "controller-manager.conf", "system:kube-controller-manager", NULL, "clientAuth", CLUSTER_CA,
      NO_NAMES },
    { "scheduler.conf", "system:kube-scheduler", NULL, "clientAuth", CLUSTER_CA, NO_NAMES },
};

struct secrets_builder {
    struct secrets *out;
    const char *namespace;
    const struct hosted_network *network;
    int64_t wall;
    struct key_pair authorities[AUTHORITIES];
    struct buf names[NAME_SETS], server;
};

static void builder_free(struct secrets_builder *builder)
{
    for (size_t i = 0; i < AUTHORITIES; i++)
        key_pair_free(&builder->authorities[i]);
    for (size_t i = 0; i < NAME_SETS; i++)
        buf_free(&builder->names[i]);
    buf_free(&builder->server);
}

static void decode(const json_t *holder, const char *key, struct buf *out)
{
    buf_add_from_base64(out, span_of(or_empty(json_string_value(json_object_get(holder, key)))));
}

static json_t *encoded(const struct buf *bytes)
{
    AUTO_BUF struct buf text = { 0 };
    buf_add_base64(&text, buf_span(bytes));
    return json_string(buf_text(&text));
}

static void load_pair(const json_t *pki, const char *file, struct key_pair *pair)
{
    AUTO_FREE char *certificate = format("%s.crt", file), *key = format("%s.key", file);
    decode(pki, certificate, &pair->certificate);
    decode(pki, key, &pair->key);
}

static void store_pair(json_t *pki, const char *file, const struct key_pair *pair)
{
    AUTO_FREE char *certificate = format("%s.crt", file), *key = format("%s.key", file);
    json_object_set_new(pki, certificate, encoded(&pair->certificate));
    json_object_set_new(pki, key, encoded(&pair->key));
}

static void add_service_names(struct buf *names, const char *service, const char *namespace)
{
    buf_printf(names, ",DNS:%s,DNS:%s.%s,DNS:%s.%s.svc,DNS:%s.%s.svc.cluster.local", service,
               service, namespace, service, namespace, service, namespace);
}

static int choose_names(struct secrets_builder *builder, const char *endpoint, struct error *err)
{
    struct buf *api = &builder->names[API_NAMES], *etcd = &builder->names[ETCD_NAMES];
    buf_add_text(etcd, "DNS:localhost,IP:127.0.0.1");
    add_service_names(etcd, "etcd", builder->namespace);
    add_service_names(etcd, "*.etcd", builder->namespace);
    buf_printf(api, "DNS:localhost,IP:127.0.0.1,IP:%s", builder->network->api_ip);
    add_service_names(api, "kube-apiserver", builder->namespace);
    add_service_names(api, "kubernetes", "default");
    if (is_empty(endpoint)) {
        buf_printf(&builder->server, "https://kube-apiserver.%s.svc:" API_PORT, builder->namespace);
        return 0;
    }
    AUTO(url_free) struct url url = { 0 };
    struct in6_addr address;
    bool bare = !after_prefix(endpoint, "https://");
    bool portless = !strchr(endpoint, ':') || has_suffix(endpoint, "]");
    buf_printf(&builder->server, "%s%s%s", bare ? "https://" : "", endpoint,
               bare && portless ? ":" API_PORT : "");
    bool parsed = url_parse(buf_text(&builder->server), &url);
    bool numeric = parsed && (inet_pton(AF_INET, url.host, &address) == 1 ||
                              inet_pton(AF_INET6, url.host, &address) == 1);
    if (!numeric && !(parsed && is_dns_subdomain(url.host)))
        return fail(err, "spec.endpoint \"%s\" is not valid; write it as https://HOST:PORT",
                    endpoint);
    buf_printf(api, ",%s:%s", numeric ? "IP" : "DNS", url.host);
    return 0;
}

static int damaged(const struct secrets_builder *builder, const char *what, struct error *err)
{
    return fail(err, "%s in the Secret %s/" PKI_SECRET " is damaged; restore it from a backup",
                what, builder->namespace);
}

static int ensure_authority(struct secrets_builder *builder, enum authority which,
                            struct error *err)
{
    const struct certificate_spec *identity = &authorities[which];
    struct key_pair *pair = &builder->authorities[which];
    struct secrets *out = builder->out;
    load_pair(out->pki, identity->file, pair);
    if (!pair->certificate.size && !pair->key.size) {
        struct certificate_request request = { identity->common_name, .days = AUTHORITY_DAYS };
        key_pair_free(pair);
        if (pki_issue(&request, NULL, pair, err) < 0)
            return -1;
        store_pair(out->pki, identity->file, pair);
        out->new_key = out->new_key ? out->new_key : identity->file;
    }
    int64_t ends = pki_valid_until(pair, NULL, NULL);
    AUTO_FREE char *files = format("%s.crt or %s.key", identity->file, identity->file);
    if (!ends)
        return damaged(builder, files, err);
    if (ends - RENEW_BEFORE > builder->wall) {
        out->due = earlier(out->due, ends - RENEW_BEFORE);
        return 0;
    }
    out->problem.reason = "AuthorityExpiring";
    error_set(&out->problem.error,
              "%s.crt in the Secret %s/" PKI_SECRET
              " expires at %s; sign it again with its own key",
              identity->file, builder->namespace, format_time(ends).text);
    return 0;
}

static int ensure_service_account_key(struct secrets_builder *builder, struct error *err)
{
    AUTO_BUF struct buf key = { 0 }, public = { 0 };
    json_t *pki = builder->out->pki;
    decode(pki, "sa.key", &key);
    if (!key.size && !json_object_get(pki, "sa.pub")) {
        pki_add_new_key(&key);
        builder->out->new_key = builder->out->new_key ? builder->out->new_key : "sa";
    }
    if (!pki_add_public_key(&public, &key))
        return damaged(builder, "sa.key", err);
    json_object_set_new(pki, "sa.key", encoded(&key));
    json_object_set_new(pki, "sa.pub", encoded(&public));
    return 0;
}

static int renew(struct secrets_builder *builder, const struct certificate_spec *identity,
                 struct key_pair *pair, struct error *err)
{
    const struct key_pair *issuer = &builder->authorities[identity->issuer];
    struct certificate_request request = { identity->common_name,
                                           builder->names[identity->names].data, identity->usage,
                                           LEAF_DAYS, identity->organization };
    int64_t ends = pki_valid_until(pair, &request, issuer);
    if (ends - RENEW_BEFORE <= builder->wall) {
        key_pair_free(pair);
        if (pki_issue(&request, issuer, pair, err) < 0)
            return -1;
        ends = builder->wall + 24 * HOUR * LEAF_DAYS;
    }
    builder->out->due = earlier(builder->out->due, ends - RENEW_BEFORE);
    return 0;
}

static void load_user(const json_t *kubeconfigs, const char *file, struct key_pair *pair)
{
    AUTO_BUF struct buf text = { 0 };
    struct error ignored;
    decode(kubeconfigs, file, &text);
    json_auto_t *config = yaml_read(span_of(buf_text(&text)), file, &ignored);
    const json_t *user = json_at(json_array_get(json_at(config, "users"), 0), "user");
    decode(user, "client-certificate-data", &pair->certificate);
    decode(user, "client-key-data", &pair->key);
}

/* Returns a base64-encoded kubeconfig. Its cluster, user and context are named after the plane's
 * namespace, so that the kubeconfigs of several planes can be merged. */
static json_t *kubeconfig(const struct secrets_builder *builder, const char *server,
                          const struct key_pair *pair)
{
    const char *name = builder->namespace;
    json_auto_t *config = json_build(
        "{s:s,s:s,s:[{s:s,s:{s:s,s:o}}],s:[{s:s,s:{s:o,s:o}}],s:[{s:s,s:{s:s,s:s}}],s:s}",
        "apiVersion", "v1", "kind", "Config", "clusters", "name", name, "cluster", "server", server,
        "certificate-authority-data", encoded(&builder->authorities[CLUSTER_CA].certificate),
        "users", "name", name, "user", "client-certificate-data", encoded(&pair->certificate),
        "client-key-data", encoded(&pair->key), "contexts", "name", name, "context", "cluster",
        name, "user", name, "current-context", name);
    AUTO_BUF struct buf text = { 0 };
    buf_add_yaml(&text, config);
    return encoded(&text);
}

static int make(struct secrets_builder *builder, struct error *err)
{
    struct secrets *out = builder->out;
    for (enum authority which = 0; which < AUTHORITIES; which++)
        if (ensure_authority(builder, which, err) < 0)
            return -1;
    if (ensure_service_account_key(builder, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(leaves); i++) {
        AUTO(key_pair_free) struct key_pair pair = { 0 };
        load_pair(out->pki, leaves[i].file, &pair);
        if (renew(builder, &leaves[i], &pair, err) < 0)
            return -1;
        store_pair(out->pki, leaves[i].file, &pair);
    }
    for (size_t i = 0; i < COUNT(users); i++) {
        AUTO(key_pair_free) struct key_pair pair = { 0 };
        load_user(out->kubeconfigs, users[i].file, &pair);
        if (renew(builder, &users[i], &pair, err) < 0)
            return -1;
        json_object_set_new(out->kubeconfigs, users[i].file,
                            kubeconfig(builder, "https://kube-apiserver:" API_PORT, &pair));
        if (i == 0)
            out->published = json_build("{s:o}", PUBLISHED_KEY,
                                        kubeconfig(builder, buf_text(&builder->server), &pair));
    }
    return 0;
}

static json_t *placeholder_values(const struct secrets_builder *builder)
{
    const struct hosted_network *network = builder->network;
    AUTO(url_free) struct url url = { 0 };
    url_parse(buf_text(&builder->server), &url);
    return json_build("{s:s,s:s,s:s,s:s,s:s,s:o,s:o,s:o}", "podCIDR", network->pod_cidr,
                      "serviceCIDR", network->service_cidr, "dnsIP", network->dns_ip, "endpoint",
                      buf_text(&builder->server), "endpointHost", or_empty(url.host),
                      "endpointPort", json_sprintf("%d", url.port), "apiEndpoints",
                      *network->advertised
                          ? json_sprintf("[{addresses: [%s]}]", network->advertised)
                          : json_string("[]"),
                      "caData", encoded(&builder->authorities[CLUSTER_CA].certificate));
}

void secrets_make(const char *namespace, const char *endpoint, const struct hosted_network *network,
                  const json_t *pki, const json_t *kubeconfigs, int64_t wall, struct secrets *ret)
{
    *ret = (struct secrets){ must(pki ? json_deep_copy(pki) : json_object()),
                             .kubeconfigs =
                                 must(kubeconfigs ? json_deep_copy(kubeconfigs) : json_object()) };
    AUTO(builder_free) struct secrets_builder builder = { ret, namespace, network, .wall = wall };
    struct refusal refusal = { .reason = "EndpointInvalid" };
    if (choose_names(&builder, endpoint, &refusal.error) == 0)
        refusal.reason = make(&builder, &refusal.error) < 0 ? "CertificatesDamaged" : NULL;
    if (refusal.reason) {
        secrets_free(ret);
        ret->problem = refusal;
        return;
    }
    ret->placeholders = placeholder_values(&builder);
    json_auto_t *both = json_build("[O,O]", ret->pki, ret->kubeconfigs);
    AUTO_FREE char *text = must(json_dumps(both, JSON_COMPACT | JSON_SORT_KEYS));
    ret->stamp = stamp_of(hash_text(text));
}

void secrets_free(struct secrets *secrets)
{
    json_decref(secrets->pki);
    json_decref(secrets->kubeconfigs);
    json_decref(secrets->published);
    json_decref(secrets->placeholders);
    *secrets = (struct secrets){ 0 };
}
