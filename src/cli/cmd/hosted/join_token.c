/* `baton hosted join-token`, which creates a bootstrap token in the hosted cluster itself. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/pki.h"
#include "base/text.h"
#include "cli/cmd/hosted/clusters.h"
#include "cli/common/follow.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "hosted/hosted.h"
#include "kube/config/url.h"

#define NODE_GROUP "system:bootstrappers:kubeadm:default-node-token"
#define SIGNING_TIMEOUT MINUTE

static struct join_options {
    struct kube_options kube;
    const char *output;
    int64_t ttl;
} options = { .ttl = 24 * HOUR };

static const struct flag flags[] = {
    { "ttl", 0, FLAG_DURATION, offsetof(struct join_options, ttl), "DURATION",
      "How long workers can join with the token" },
    { 0 },
};

static const json_t *first(const json_t *kubeconfig, const char *list, const char *member)
{
    return json_at(json_array_get(json_at(kubeconfig, list), 0), member);
}

/* Connects to the hosted cluster. Only the server and the certificates are taken from the
 * kubeconfig, so that whoever can edit its Secret cannot have this process run a program. */
static struct kube *open_guest(struct event_base *loop, const json_t *published, struct error *err)
{
    const json_t *cluster = first(published, "clusters", "cluster"),
                 *user = first(published, "users", "user");
    json_auto_t *config = json_build(
        "{s:[{s:s,s:{s:s,s:s}}],s:[{s:s,s:{s:s,s:s}}],s:[{s:s,s:{s:s,s:s}}],s:s}", "clusters",
        "name", "hosted", "cluster", "server", json_text_at(cluster, "server"),
        "certificate-authority-data", json_text_at(cluster, "certificate-authority-data"), "users",
        "name", "hosted", "user", "client-certificate-data",
        json_text_at(user, "client-certificate-data"), "client-key-data",
        json_text_at(user, "client-key-data"), "contexts", "name", "hosted", "context", "cluster",
        "hosted", "user", "hosted", "current-context", "hosted");
    AUTO_FREE char *text = json_text(config);
    int fd = memfd_create("kubeconfig", MFD_CLOEXEC);
    AUTO_FREE char *path = format("/proc/self/fd/%d", fd);
    struct kube *guest = NULL;
    if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text))
        error_set(err, "cannot keep the kubeconfig in memory: %s", strerror(errno));
    else
        guest = kube_open(loop, &(struct kube_options){ .kubeconfig = path }, err);
    if (fd >= 0)
        close(fd);
    return guest;
}

static int check_signed(const json_t *cluster_info, const char *outage UNUSED, void *id,
                        struct error *err UNUSED)
{
    AUTO_FREE char *key = format("jws-kubeconfig-%s", (const char *)id);
    return json_object_get(json_at(cluster_info, "data"), key) ? FOLLOW_DONE : FOLLOW_CONTINUE;
}

static int create_token(struct kube *guest, char *id, const char *secret, const char *expiration,
                        struct error *err)
{
    json_auto_t *cluster_info = NULL;
    if (object_find(guest, &kind_config_map, "kube-public", "cluster-info", &cluster_info, err) < 0)
        return fail_in(err, "the hosted cluster");
    if (!cluster_info)
        return fail(err, "the hosted cluster has no ConfigMap kube-public/cluster-info, so its "
                         "release does not prepare it for workers; see 40_workers.yaml in the "
                         "example release");
    json_auto_t *token = json_build(
        "{s:{s:o},s:s,s:{s:s,s:s,s:s,s:s,s:s,s:s,s:s}}", "metadata", "name",
        json_sprintf("bootstrap-token-%s", id), "type", "bootstrap.kubernetes.io/token",
        "stringData", "description", "Made by `baton hosted join-token`.", "token-id", id,
        "token-secret", secret, "expiration", expiration, "usage-bootstrap-authentication", "true",
        "usage-bootstrap-signing", "true", "auth-extra-groups", NODE_GROUP);
    AUTO_FREE char *path = kind_path(&kind_secret, "kube-system", NULL);
    const struct kube_reply *reply = object_send(guest, "POST", path, token, false);
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    struct follow_request signing = { &kind_config_map, "kube-public", "cluster-info",
                                      SIGNING_TIMEOUT,  check_signed,  id };
    int result = object_follow(guest, &signing, err);
    if (result == FOLLOW_CONTINUE)
        return fail(err, "the token was not used to sign cluster-info; the hosted cluster's "
                         "kube-controller-manager must run, with the controller bootstrapsigner");
    return result < 0 ? -1 : 0;
}

static int print_join(const json_t *published, const struct hosted_network *network,
                      const char *token, const char *expiration, struct error *err)
{
    const json_t *cluster = first(published, "clusters", "cluster");
    const char *server = json_text_at(cluster, "server"),
               *ca_data = json_text_at(cluster, "certificate-authority-data");
    AUTO_BUF struct buf ca = { 0 }, hash = { 0 }, address = { 0 };
    AUTO(url_free) struct url url = { 0 };
    buf_add_from_base64(&ca, span_of(ca_data));
    if (!pki_add_public_key_hash(&hash, &ca) || !url_parse(server, &url))
        return fail(err, "the published kubeconfig is damaged; the controller will restore it");
    buf_add_host_port(&address, url.host, url.port);
    AUTO_FREE char *command = format("kubeadm join %s --token %s --discovery-token-ca-cert-hash %s",
                                     buf_text(&address), token, buf_text(&hash));
    json_auto_t *document =
        json_build("{s:s,s:s,s:s,s:s,s:s,s:s,s:s}", "command", command, "server", server, "token",
                   token, "expiration", expiration, "caCertHash", buf_text(&hash), "caData",
                   ca_data, "clusterDNS", network->dns_ip);
    if (options.output)
        print_object(document, options.output);
    else
        print_line("%s", command);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (options.ttl < MINUTE)
        return misuse(err, "--ttl must be at least 1m");
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *cluster = NULL;
    int result = hosted_cluster_read(arguments, &options.kube, &session, &cluster, err);
    if (result < 0)
        return result;
    struct hosted_network network;
    if (hosted_network_read(cluster, &network, err) < 0)
        return -1;
    if (!json_at(cluster, "spec.endpoint"))
        return fail(err, "workers need an address for the API server; set spec.endpoint");
    if (!*network.advertised)
        return fail(err, "a worker's pods need an IP address for the API server; set "
                         "spec.network.advertiseAddress to that of spec.endpoint");
    json_auto_t *published = hosted_cluster_kubeconfig(&session, cluster, err);
    struct kube *guest = published ? open_guest(session.loop, published, err) : NULL;
    if (!guest)
        return -1;
    char id[7], secret[17];
    random_hex(id, sizeof id);
    random_hex(secret, sizeof secret);
    struct time_text expiration = format_time(clock_wall() + options.ttl);
    result = create_token(guest, id, secret, expiration.text, err);
    kube_close(guest);
    AUTO_FREE char *token = format("%s.%s", id, secret);
    return result < 0 ? -1 : print_join(published, &network, token, expiration.text, err);
}

const struct command command_hosted_join_token = {
    .name = "hosted join-token",
    .summary = "Print the command that joins a worker to a hosted cluster",
    .usage = "NAME",
    .details = "The command creates a bootstrap token in the hosted cluster, so it must reach "
               "spec.endpoint.",
    .example = "baton hosted join-token prod -n tenants --ttl 1h",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
