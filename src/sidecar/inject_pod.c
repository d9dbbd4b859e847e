/* Puts the sidecar into a pod. The operator's way to the API server moves to the sidecar, and the
 * operator gets the sidecar's address and credentials in its place. */
#include <ctype.h>

#include "base/text.h"
#include "sidecar/inject.h"

#define SIDECAR_NAME "baton-sidecar"
#define ACCOUNT_PATH "/var/run/secrets/kubernetes.io/serviceaccount"
/* The sidecar's private key, which outlasts a restart of its container. */
#define STATE_VOLUME "baton-state"
#define STATE_PATH "/var/run/baton/state"
/* What the operator takes for its service account. */
#define ACCESS_VOLUME "baton-access"
#define ACCESS_PATH "/var/run/baton/access"
/* The real token. The service account, which may be in another file, can have automounting off. */
#define TOKEN_VOLUME "baton-token"

#define NON_ROOT_USER 65532
#define DEFAULT_GRACE_SECONDS 30
#define STARTUP_SECONDS 180 /* longer than the sidecar waits for its first lists */

typedef bool (*entry_test)(const json_t *entry);

json_t *entry_named(const json_t *list, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (same(json_string_at(entry, "name"), name))
            return entry;
    return NULL;
}

static int check_list(const json_t *parent, const char *name, struct error *err)
{
    json_t *list = json_object_get(parent, name), *entry;
    size_t index;
    if (list && !json_is_null(list) && !json_is_array(list))
        return fail(err, "%s must be a list; start each entry with \"- \"", name);
    json_array_foreach (list, index, entry)
        if (is_empty(json_string_at(entry, "name")))
            return fail(err, "entry %zu of %s needs a name that is a string", index + 1, name);
    return 0;
}

int pod_check(const json_t *pod, struct error *err)
{
    json_t *containers = json_object_get(pod, "containers"), *container;
    size_t index;
    if (check_list(pod, "containers", err) < 0 || check_list(pod, "initContainers", err) < 0 ||
        check_list(pod, "volumes", err) < 0)
        return -1;
    if (!json_array_size(containers))
        return fail(err, "it has no spec.template.spec.containers; check the indentation");
    json_array_foreach (containers, index, container)
        if (check_list(container, "env", err) < 0 || check_list(container, "volumeMounts", err) < 0)
            return fail_in(err, "container %s", json_string_at(container, "name"));
    return 0;
}

json_t *pod_injected_container(const json_t *pod)
{
    size_t index;
    json_t *container;
    json_array_foreach (json_object_get(pod, "containers"), index, container)
        if (entry_named(json_object_get(container, "volumeMounts"), ACCESS_VOLUME))
            return container;
    return NULL;
}

static bool is_ours(const json_t *entry)
{
    const char *name = json_string_at(entry, "name");
    return same(name, SIDECAR_NAME) || same(name, STATE_VOLUME) || same(name, ACCESS_VOLUME) ||
           same(name, TOKEN_VOLUME);
}

static bool is_server_variable(const json_t *variable)
{
    const char *name = json_string_at(variable, "name");
    return same(name, "KUBERNETES_SERVICE_HOST") || same(name, "KUBERNETES_SERVICE_PORT");
}

/* What follows the service account's folder in the mount's path, or NULL if it lies elsewhere. */
static const char *within_account(const json_t *mount)
{
    const char *path = json_string_at(mount, "mountPath"), *short_path = after_prefix(path, "/var");
    const char *rest = after_prefix(short_path ? short_path : path, strstr(ACCOUNT_PATH, "/run"));
    return rest && (!*rest || *rest == '/') ? rest + (*rest == '/') : NULL;
}

static bool is_account_mount(const json_t *mount)
{
    return within_account(mount) && !is_ours(mount);
}

/* Moves entries from one's list to the same list of another, or with `to` NULL drops them. */
static void move_entries(json_t *from, json_t *to, const char *name, entry_test test)
{
    json_t *list = json_object_get(from, name);
    for (size_t index = 0; index < json_array_size(list);) {
        json_t *entry = json_array_get(list, index);
        if (!test(entry)) {
            index++;
            continue;
        }
        if (to)
            json_array_append(json_ensure_array(to, name), entry);
        json_array_remove(list, index);
    }
    if (!json_array_size(list))
        json_object_del(from, name);
}

/* Undoes an earlier run, and returns its sidecar or NULL. */
static json_t *withdraw(json_t *pod)
{
    json_t *sidecar =
        json_incref(entry_named(json_object_get(pod, "initContainers"), SIDECAR_NAME));
    json_t *container = pod_injected_container(pod);
    if (container) {
        move_entries(container, NULL, "env", is_server_variable);
        move_entries(container, NULL, "volumeMounts", is_ours);
        move_entries(sidecar, container, "env", is_server_variable);
        move_entries(sidecar, container, "volumeMounts", is_account_mount);
    }
    move_entries(pod, NULL, "initContainers", is_ours);
    move_entries(pod, NULL, "volumes", is_ours);
    return sidecar;
}

int address_port(const char *address)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    return colon && parse_integer(span_of(colon + 1), &port) && port > 0 && port <= 65535
               ? (int)port
               : -1;
}

/* As a port, a probe, an argument or a variable: ports need not be declared. */
static bool mentions_port(const json_t *container, int port)
{
    static const char *const places[] = { "ports",         "command",        "args",        "env",
                                          "livenessProbe", "readinessProbe", "startupProbe" };
    AUTO_FREE char *number = format("%d", port);
    for (size_t i = 0; i < COUNT(places); i++) {
        const json_t *place = json_object_get(container, places[i]);
        AUTO_FREE char *text = place ? json_text(place) : xstrdup("");
        for (const char *at = text; (at = strstr(at, number)); at++)
            if (at > text && strchr(":=\" ", at[-1]) && !isalnum((unsigned char)at[strlen(number)]))
                return true;
    }
    return false;
}

static int check_port(const json_t *pod, int port, const char *flag, struct error *err)
{
    static const char *const lists[] = { "containers", "initContainers" };
    size_t index;
    json_t *container;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_object_get(pod, lists[i]), index, container)
            if (mentions_port(container, port))
                return fail(err, "container %s uses port %d; give the sidecar another with %s",
                            json_string_at(container, "name"), port, flag);
    return 0;
}

/* The kubelet probes the pod's own address, unless it shares the pod's loopback. */
static json_t *startup_probe(const char *address, bool host_network, struct error *err)
{
    json_auto_t *get = json_build("{s:s,s:i}", "path", "/readyz", "port", address_port(address));
    if (host_network && after_prefix(address, "127.0.0.1:")) {
        json_object_set_new(get, "host", json_string("127.0.0.1"));
    } else if (*address != ':' && !after_prefix(address, "0.0.0.0:") &&
               !after_prefix(address, "[::]:")) {
        error_set(err, "the kubelet could not probe --metrics-address %s; use :%d", address,
                  address_port(address));
        return NULL;
    }
    return json_build("{s:O,s:i,s:i}", "httpGet", get, "periodSeconds", 1, "failureThreshold",
                      STARTUP_SECONDS);
}

static json_t *security_context(const json_t *pod)
{
    json_t *context =
        json_build("{s:b,s:{s:[s]},s:b,s:b}", "allowPrivilegeEscalation", false, "capabilities",
                   "drop", "ALL", "readOnlyRootFilesystem", true, "runAsNonRoot", true);
    if (!json_at(pod, "securityContext.seccompProfile"))
        json_object_set_new(context, "seccompProfile",
                            json_build("{s:s}", "type", "RuntimeDefault"));
    /* Otherwise the user is left to the pod, the image, or a platform that assigns one. */
    const json_t *user = json_at(pod, "securityContext.runAsUser");
    if (json_is_integer(user) && json_integer_value(user) == 0)
        json_object_set_new(context, "runAsUser", json_integer(NON_ROOT_USER));
    return context;
}

static json_t *arguments(const struct injection *injection, const char *listen, const char *metrics)
{
    json_t *words = json_build(
        "[s,s+,s+,s+,s+,s,s]", "sidecar", "--operator=", injection->operator,
        "--owner-id=", injection->owner_id, "--listen=", listen, "--metrics-address=", metrics,
        "--write-kubeconfig=" STATE_PATH "/kubeconfig", "--write-service-account=" ACCESS_PATH);
    VEC_FOREACH (const char *, word, &injection->options->arguments)
        json_array_append_new(words, json_printable(word));
    return words;
}

static void append(json_t *parent, const char *list, json_t *entry)
{
    json_array_append_new(json_ensure_array(parent, list), entry);
}

static void add_mount(json_t *container, const char *volume, const char *path, bool read_only)
{
    json_t *mount = json_build("{s:s,s:s}", "name", volume, "mountPath", path);
    if (read_only)
        json_object_set_new(mount, "readOnly", json_true());
    append(container, "volumeMounts", mount);
}

static void add_memory_volume(json_t *pod, json_t *sidecar, const char *name, const char *path)
{
    append(pod, "volumes",
           json_build("{s:s,s:{s:s,s:s}}", "name", name, "emptyDir", "medium", "Memory",
                      "sizeLimit", "1Mi"));
    add_mount(sidecar, name, path, false);
}

/* The volume that the API server would have mounted, unless the manifest has its own. */
static void ensure_token(json_t *pod, json_t *sidecar)
{
    size_t index;
    json_t *mount;
    json_array_foreach (json_object_get(sidecar, "volumeMounts"), index, mount)
        if (is_account_mount(mount) && !*within_account(mount))
            return;
    json_t *sources =
        json_build("[{s:{s:s}}, {s:{s:s,s:[{s:s,s:s}]}}, {s:{s:[{s:s,s:{s:s}}]}}]",
                   "serviceAccountToken", "path", "token", "configMap", "name", "kube-root-ca.crt",
                   "items", "key", "ca.crt", "path", "ca.crt", "downwardAPI", "items", "path",
                   "namespace", "fieldRef", "fieldPath", "metadata.namespace");
    append(pod, "volumes",
           json_build("{s:s,s:{s:o}}", "name", TOKEN_VOLUME, "projected", "sources", sources));
    add_mount(sidecar, TOKEN_VOLUME, ACCOUNT_PATH, true);
}

static void reroute(json_t *pod, json_t *container, json_t *sidecar, int port)
{
    static const char *const proxies[] = { "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy" };
    move_entries(container, sidecar, "env", is_server_variable);
    move_entries(container, sidecar, "volumeMounts", is_account_mount);
    ensure_token(pod, sidecar);
    add_memory_volume(pod, sidecar, STATE_VOLUME, STATE_PATH);
    add_memory_volume(pod, sidecar, ACCESS_VOLUME, ACCESS_PATH);
    add_mount(container, ACCESS_VOLUME, ACCOUNT_PATH, true);

    json_t *env = json_ensure_array(container, "env");
    for (size_t i = 0; i < COUNT(proxies); i++)
        if (entry_named(env, proxies[i]))
            append(sidecar, "env", json_deep_copy(entry_named(env, proxies[i])));
    /* First, as later variables may refer to them. */
    json_array_insert_new(
        env, 0, json_build("{s:s,s:s}", "name", "KUBERNETES_SERVICE_HOST", "value", "127.0.0.1"));
    json_array_insert_new(env, 1,
                          json_build("{s:s,s:o}", "name", "KUBERNETES_SERVICE_PORT", "value",
                                     json_sprintf("%d", port)));
}

static void ensure_grace(json_t *pod, int64_t write_timeout)
{
    const json_t *given = json_object_get(pod, "terminationGracePeriodSeconds");
    json_int_t needed = (2 * write_timeout + SECOND - 1) / SECOND + 5;
    if ((json_is_integer(given) ? json_integer_value(given) : DEFAULT_GRACE_SECONDS) < needed)
        json_object_set_new(pod, "terminationGracePeriodSeconds", json_integer(needed));
}

int pod_inject(const struct injection *injection, struct error *err)
{
    const struct sidecar_options *options = &injection->options->sidecar;
    json_t *pod = injection->pod;
    bool host_network = json_is_true(json_object_get(pod, "hostNetwork"));
    const char *listen = options->listen ? options->listen : INJECT_LISTEN;
    const char *metrics = options->daemon.metrics_address;
    if (!metrics)
        metrics = host_network ? "127.0.0.1:" INJECT_METRICS_PORT : ":" INJECT_METRICS_PORT;
    int port = address_port(listen), metrics_port = address_port(metrics);
    if (port == metrics_port)
        return fail(err, "--listen and --metrics-address both have port %d; change one", port);

    json_auto_t *former = withdraw(pod), *probe = startup_probe(metrics, host_network, err);
    if (!probe || check_port(pod, port, "--listen 127.0.0.1:PORT", err) < 0 ||
        check_port(pod, metrics_port, "--metrics-address :PORT", err) < 0)
        return -1;
    /* No flag sets them, so what a user has put there stays. */
    json_t *resources = json_incref(json_object_get(former, "resources"));
    if (!resources)
        resources = json_build("{s:{s:s,s:s}}", "requests", "cpu", "10m", "memory", "32Mi");
    json_t *sidecar =
        json_build("{s:s,s:s,s:s,s:o,s:[{s:s,s:i}],s:O,s:o,s:o}", "name", SIDECAR_NAME, "image",
                   injection->options->image, "restartPolicy", "Always", "args",
                   arguments(injection, listen, metrics), "ports", "name", "baton-metrics",
                   "containerPort", metrics_port, "startupProbe", probe, "resources", resources,
                   "securityContext", security_context(pod));
    if (host_network) {
        /* Declared, it keeps the scheduler from putting two such pods on a node. */
        append(sidecar, "ports", json_build("{s:s,s:i}", "name", "baton", "containerPort", port));
        vec_push(injection->warnings,
                 format("with hostNetwork the sidecar takes the node's ports %d and %d; for two "
                        "versions on one node, give each its own --listen and --metrics-address",
                        port, metrics_port));
    }
    reroute(pod, injection->container, sidecar, port);
    json_array_insert_new(json_ensure_array(pod, "initContainers"), 0, sidecar);
    ensure_grace(pod, options->write_timeout);
    return 0;
}
