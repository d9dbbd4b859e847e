/* Adds the sidecar to a pod. The operator's API server address and service account mount move to
 * the sidecar, and the operator gets the sidecar's address and credentials instead. */
#include <ctype.h>

#include "base/text.h"
#include "inject/injection.h"
#include "kube/config/config.h"
#include "kube/object/quantity.h"

#define SIDECAR_NAME "baton-sidecar"
/* This volume holds the real token. It is explicit because the ServiceAccount, which may be in
 * another file, can have automounting turned off. */
#define TOKEN_VOLUME "baton-token"

#define NON_ROOT_USER 65532
#define DEFAULT_GRACE_SECONDS 30
/* The default token volume has the same lifetime. The API server extends tokens with exactly this
 * lifetime, for clients that never reload theirs. */
#define TOKEN_SECONDS 3607
#define STARTUP_SECONDS 180

typedef bool (*entry_test)(const json_t *entry);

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
        return fail(err,
                    "the workload has no spec.template.spec.containers; check the indentation");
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
        if (entry_named(json_object_get(container, "volumeMounts"), INJECT_ACCESS_VOLUME))
            return container;
    return NULL;
}

static bool is_ours(const json_t *entry)
{
    const char *name = json_string_at(entry, "name");
    return same(name, SIDECAR_NAME) || same(name, INJECT_STATE_VOLUME) ||
           same(name, INJECT_ACCESS_VOLUME) || same(name, TOKEN_VOLUME);
}

static bool is_server_variable(const json_t *variable)
{
    const char *name = json_string_at(variable, "name");
    return same(name, "KUBERNETES_SERVICE_HOST") || same(name, "KUBERNETES_SERVICE_PORT");
}

/* Returns the mount's path relative to the service account folder, or NULL if it is outside that
 * folder. */
static const char *within_account(const json_t *mount)
{
    const char *path = json_string_at(mount, "mountPath"), *short_path = after_prefix(path, "/var");
    const char *rest =
        after_prefix(short_path ? short_path : path, strstr(SERVICE_ACCOUNT_DIRECTORY, "/run"));
    return rest && (!*rest || *rest == '/') ? rest + (*rest == '/') : NULL;
}

static bool is_account_mount(const json_t *mount)
{
    return within_account(mount) && !is_ours(mount);
}

/* Moves the entries that pass `test` from the list `name` of `from` to the same list of `to`. If
 * `to` is NULL, they are dropped. */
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
static json_t *undo_injection(const struct injection *injection)
{
    json_t *pod = injection->pod;
    json_t *sidecar =
        json_incref(entry_named(json_object_get(pod, "initContainers"), SIDECAR_NAME));
    json_t *container = pod_injected_container(pod);
    if (container) {
        move_entries(container, NULL, "env", is_server_variable);
        move_entries(container, NULL, "volumeMounts", is_ours);
        move_entries(sidecar, container, "env", is_server_variable);
        move_entries(sidecar, container, "volumeMounts", is_account_mount);
    }
    if (sidecar)
        network_undo(injection, sidecar);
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

/* True if the port appears in the container's ports, probes, arguments or variables. A container
 * need not declare the ports that it uses. */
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

/* Builds the startup probe. The kubelet probes the pod's IP, so a loopback address works only with
 * hostNetwork. */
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
    /* The sidecar's user is set only if the pod would run it as root. Otherwise the pod, the image
     * or the platform chooses. */
    const json_t *user = json_at(pod, "securityContext.runAsUser");
    if (json_is_integer(user) && json_integer_value(user) == 0)
        json_object_set_new(context, "runAsUser", json_integer(NON_ROOT_USER));
    return context;
}

static bool is_same_quantity(const json_t *a, const json_t *b)
{
    AUTO_FREE char *first = json_text(a), *second = json_text(b);
    return quantity_value(span_of(first)) == quantity_value(span_of(second));
}

/* True if the container's requests equal its limits, as the QoS class Guaranteed requires. */
static bool is_guaranteed(const json_t *container)
{
    static const char *const names[] = { "cpu", "memory" };
    for (size_t i = 0; i < COUNT(names); i++) {
        const json_t *limit = json_object_get(json_at(container, "resources.limits"), names[i]);
        const json_t *request = json_object_get(json_at(container, "resources.requests"), names[i]);
        if (!limit || (request && !is_same_quantity(request, limit)))
            return false;
    }
    return true;
}

/* Returns the sidecar's resources. It gets a CPU or memory limit if the operator has one, because a
 * quota may require limits on every container. No flag sets these values, so a user's edits to an
 * earlier run's output are kept. */
static json_t *resources(const json_t *container, const json_t *former)
{
    json_auto_t *usual = json_build("{s:{s:s,s:s}}", "requests", "cpu", "10m", "memory", "32Mi");
    json_t *edited = json_object_get(former, "resources");
    if (edited && !json_equal(edited, usual))
        return json_incref(edited);
    if (json_at(container, "resources.limits.cpu"))
        set_in_map(usual, "limits", "cpu", "250m");
    if (json_at(container, "resources.limits.memory"))
        set_in_map(usual, "limits", "memory", "256Mi");
    if (is_guaranteed(container))
        json_object_set_new(usual, "requests", json_deep_copy(json_object_get(usual, "limits")));
    return take(&usual);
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

static void add_memory_volume(json_t *pod, json_t *sidecar, const char *name, const char *path,
                              const char *size)
{
    append(pod, "volumes",
           json_build("{s:s,s:{s:s,s:s}}", "name", name, "emptyDir", "medium", "Memory",
                      "sizeLimit", size));
    add_mount(sidecar, name, path, false);
}

/* Gives the sidecar the token volume that Kubernetes would have mounted, unless the manifest has
 * its own. */
static void ensure_token(json_t *pod, json_t *sidecar)
{
    size_t index;
    json_t *mount;
    json_array_foreach (json_object_get(sidecar, "volumeMounts"), index, mount)
        if (is_account_mount(mount) && !*within_account(mount))
            return;
    json_t *sources = json_build(
        "[{s:{s:s,s:i}}, {s:{s:s,s:[{s:s,s:s}]}}, {s:{s:[{s:s,s:{s:s}}]}}]", "serviceAccountToken",
        "path", "token", "expirationSeconds", TOKEN_SECONDS, "configMap", "name",
        "kube-root-ca.crt", "items", "key", "ca.crt", "path", "ca.crt", "downwardAPI", "items",
        "path", "namespace", "fieldRef", "fieldPath", "metadata.namespace");
    append(pod, "volumes",
           json_build("{s:s,s:{s:o}}", "name", TOKEN_VOLUME, "projected", "sources", sources));
    add_mount(sidecar, TOKEN_VOLUME, SERVICE_ACCOUNT_DIRECTORY, true);
}

static void add_field_variable(json_t *container, const char *name, const char *field)
{
    append(
        container, "env",
        json_build("{s:s,s:{s:{s:s}}}", "name", name, "valueFrom", "fieldRef", "fieldPath", field));
}

static void reroute(const struct injection *injection, json_t *sidecar, int port, int probe_port)
{
    json_t *pod = injection->pod, *container = injection->container;
    move_entries(container, sidecar, "env", is_server_variable);
    move_entries(container, sidecar, "volumeMounts", is_account_mount);
    ensure_token(pod, sidecar);
    add_memory_volume(pod, sidecar, INJECT_STATE_VOLUME, STATE_PATH, "32Mi");
    add_memory_volume(pod, sidecar, INJECT_ACCESS_VOLUME, ACCESS_PATH, "8Mi");
    add_mount(container, INJECT_ACCESS_VOLUME, SERVICE_ACCOUNT_DIRECTORY, true);
    network_inject(injection, sidecar, probe_port);

    json_t *env = json_ensure_array(container, "env");
    /* These two variables come first, because later variables may refer to them. */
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

    json_auto_t *former = undo_injection(injection),
                *probe = startup_probe(metrics, host_network, err);
    if (!probe || check_port(pod, port, "--listen 127.0.0.1:PORT", err) < 0 ||
        check_port(pod, metrics_port, "--metrics-address :PORT", err) < 0)
        return -1;
    json_t *sidecar = json_build(
        "{s:s,s:s,s:s,s:o,s:[{s:s,s:i}],s:O,s:o,s:o}", "name", SIDECAR_NAME, "image",
        injection->options->image, "restartPolicy", "Always", "args",
        sidecar_arguments(injection, listen, metrics), "ports", "name", "baton-metrics",
        "containerPort", metrics_port, "startupProbe", probe, "resources",
        resources(injection->container, former), "securityContext", security_context(pod));
    if (host_network) {
        /* From Kubernetes 1.34 on, declaring the port keeps the scheduler from putting two such
         * pods on one node. */
        append(sidecar, "ports", json_build("{s:s,s:i}", "name", "baton", "containerPort", port));
        vec_push(injection->warnings,
                 format("with hostNetwork the sidecar takes the node's ports %d and %d; for two "
                        "versions on one node, give each its own --listen and --metrics-address",
                        port, metrics_port));
    }
    reroute(injection, sidecar, port, metrics_port);
    add_field_variable(sidecar, "BATON_POD_NAME", "metadata.name");
    add_field_variable(sidecar, "BATON_POD_UID", "metadata.uid");
    json_array_insert_new(json_ensure_array(pod, "initContainers"), 0, sidecar);
    ensure_grace(pod, options->write_timeout);
    return 0;
}
