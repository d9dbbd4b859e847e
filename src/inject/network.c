/* Adjusts the pod's routes to the API server: proxies, service meshes and the server's DNS
 * names. */
#include "base/text.h"
#include "inject/injection.h"

/* This annotation lists the ports that Istio does not intercept. Istio would send the startup probe
 * to its own proxy, which in classic mode starts only after the sidecar has passed that probe. */
#define MESH_ANNOTATION "traffic.sidecar.istio.io/excludeInboundPorts"
/* hostAliases are merged by address, so this is a loopback address that no manifest is likely to
 * use. */
#define BLOCKED_ADDRESS "127.28.4.66"
#define LOOPBACK "127.0.0.1"
/* A NO_PROXY that comes from `valueFrom` is renamed with this prefix, so that a new NO_PROXY can
 * extend it. */
#define SAVED "BATON_"

static const char *const server_names[] = { "kubernetes", "kubernetes.default",
                                            "kubernetes.default.svc",
                                            "kubernetes.default.svc.cluster.local" };
static const char *const proxy_variables[] = { "HTTPS_PROXY", "https_proxy" };
static const char *const exemption_variables[] = { "NO_PROXY", "no_proxy" };

enum answer { NO, MAYBE, YES };

/* Returns whether one entry of `envFrom` sets the variable, or MAYBE if the manifest lacks the
 * ConfigMap or Secret. */
static enum answer source_sets(const struct injection *injection, const json_t *source,
                               const char *variable)
{
    const char *secret = json_string_at(source, "secretRef.name");
    const char *key = after_prefix(variable, json_text_at(source, "prefix"));
    const json_t *object =
        manifest_find(injection->manifest, secret ? "Secret" : "ConfigMap", injection->namespace,
                      secret ? secret : json_text_at(source, "configMapRef.name"));
    if (!key)
        return NO;
    if (!object)
        return MAYBE;
    return object_has_key(object, key) ? YES : NO;
}

static enum answer container_sets(const struct injection *injection, const json_t *container,
                                  const char *variable)
{
    enum answer answer = entry_named(json_object_get(container, "env"), variable) ? YES : NO;
    size_t index;
    json_t *source;
    json_array_foreach (json_object_get(container, "envFrom"), index, source) {
        enum answer from_source = source_sets(injection, source, variable);
        answer = MAX(answer, from_source);
    }
    return answer;
}

bool operator_has_variable(const struct injection *injection, const char *name)
{
    const json_t *entry = entry_named(json_object_get(injection->container, "env"), name);
    return entry ? json_object_get(entry, "valueFrom") || !is_empty(json_string_at(entry, "value"))
                 : container_sets(injection, injection->container, name) == YES;
}

static bool list_has(const char *list, const char *item)
{
    for (struct span rest = span_of(list), field; span_split(&rest, ',', &field);)
        if (span_is(span_trim(field), item))
            return true;
    return false;
}

static json_t *variable_with(const char *name, const char *list)
{
    return json_build("{s:s,s:o}", "name", name, "value",
                      json_sprintf("%s%s" LOOPBACK, list, *list ? "," : ""));
}

static void add_exemption(json_t *env, const char *name)
{
    json_t *variable = entry_named(env, name);
    size_t index = 0;
    while (variable && json_array_get(env, index) != variable)
        index++;
    if (!variable) {
        /* The variable comes from `envFrom`, whose values an entry of `env` can refer to. */
        AUTO_FREE char *reference = format("$(%s)", name);
        json_array_append_new(env, variable_with(name, reference));
    } else if (json_object_get(variable, "valueFrom")) {
        AUTO_FREE char *reference = format("$(" SAVED "%s)", name);
        json_object_set_new(variable, "name", json_sprintf(SAVED "%s", name));
        json_array_insert_new(env, index + 1, variable_with(name, reference));
    } else if (!list_has(json_text_at(variable, "value"), LOOPBACK) &&
               !same(json_string_at(variable, "value"), "*")) {
        json_array_set_new(env, index, variable_with(name, json_text_at(variable, "value")));
    }
}

/* Adds the sidecar's address to NO_PROXY. Go never sends loopback requests to a proxy, but Java and
 * Python clients do. */
static void exempt_sidecar_from_proxy(const struct injection *injection)
{
    json_t *container = injection->container, *env = json_ensure_array(container, "env");
    bool has_proxy = false, may_have_exemptions = false;
    for (size_t i = 0; i < COUNT(proxy_variables); i++)
        has_proxy |= container_sets(injection, container, proxy_variables[i]) == YES;
    for (size_t i = 0; i < COUNT(exemption_variables); i++) {
        enum answer set = container_sets(injection, container, exemption_variables[i]);
        may_have_exemptions |= set != NO;
        if (set == YES)
            add_exemption(env, exemption_variables[i]);
    }
    if (has_proxy && !may_have_exemptions)
        json_array_append_new(env, variable_with("NO_PROXY", ""));
}

/* Adds the names that `value` refers to as $(NAME), directly or through the variables of `env`. */
static void find_references(const json_t *env, const char *value, struct vec *names)
{
    for (const char *at = value; (at = strstr(at, "$(")); at += 2) {
        AUTO_FREE char *name = xstrndup(at + 2, strcspn(at + 2, ")"));
        if (strings_have(names, name))
            continue;
        strings_add(names, name);
        find_references(env, json_text_at(entry_named(env, name), "value"), names);
    }
}

static void share_variables(const struct injection *injection, json_t *sidecar)
{
    static const char *const needed[] = { "HTTPS_PROXY",
                                          "https_proxy",
                                          "NO_PROXY",
                                          "no_proxy",
                                          "KUBERNETES_SERVICE_HOST",
                                          "KUBERNETES_SERVICE_PORT" };
    const json_t *env = json_object_get(injection->container, "env");
    json_t *shared = json_ensure_array(sidecar, "env"), *entry;
    AUTO_STRINGS struct vec names = { 0 };
    size_t index, first = 0;
    /* The sidecar has the API server's address already. What that refers to goes before it. */
    json_array_foreach (shared, index, entry)
        find_references(env, json_text_at(entry, "value"), &names);
    json_array_foreach (env, index, entry)
        if (strings_have(&names, json_text_at(entry, "name")))
            json_array_insert_new(shared, first++, json_deep_copy(entry));
    for (size_t i = 0; i < COUNT(needed); i++)
        strings_add(&names, needed[i]);
    json_array_foreach (env, index, entry) {
        const char *name = json_text_at(entry, "name"), *saved = after_prefix(name, SAVED);
        for (size_t i = 0; i < COUNT(needed); i++)
            if (same(saved ? saved : name, needed[i])) {
                strings_add(&names, name);
                find_references(env, json_text_at(entry, "value"), &names);
            }
    }
    /* The order is kept, because a variable can refer only to an earlier one. */
    json_array_foreach (env, index, entry)
        if (strings_have(&names, json_text_at(entry, "name")) &&
            !entry_named(shared, json_text_at(entry, "name")))
            json_array_append_new(shared, json_deep_copy(entry));
    json_array_foreach (json_object_get(injection->container, "envFrom"), index, entry) {
        bool wanted = false;
        VEC_FOREACH (const char *, name, &names)
            wanted |= source_sets(injection, entry, name) != NO;
        if (wanted)
            json_array_append_new(json_ensure_array(sidecar, "envFrom"), json_deep_copy(entry));
    }
}

/* Returns what in the pod may need the API server's DNS names, or NULL if they can be blocked. */
static const char *need_for_server_names(const struct injection *injection, const json_t *sidecar)
{
    const json_t *pod = injection->pod;
    const json_t *host = entry_named(json_object_get(sidecar, "env"), "KUBERNETES_SERVICE_HOST");
    const char *value = json_string_at(host, "value");
    if (json_array_size(json_object_get(pod, "containers")) > 1 ||
        json_array_size(json_object_get(pod, "initContainers")))
        return "the pod's other containers";
    if (value ? after_prefix(value, server_names[0]) || strchr(value, '$')
              : container_sets(injection, sidecar, "KUBERNETES_SERVICE_HOST") != NO)
        return "the sidecar";
    return NULL;
}

/* Points the API server's DNS names at an address that refuses connections. The operator has the
 * pod's real token, so a client that ignores KUBERNETES_SERVICE_HOST would otherwise bypass the
 * sidecar unnoticed. */
static void block_server_names(const struct injection *injection, const json_t *sidecar)
{
    const char *need = need_for_server_names(injection, sidecar);
    if (need) {
        vec_push(injection->warnings,
                 format("kubernetes.default.svc is not blocked, because %s may need it, so an "
                        "operator that dials that name bypasses the sidecar; check with --observe "
                        "that its watches arrive",
                        need));
        return;
    }
    json_t *alias = json_build("{s:s}", "ip", BLOCKED_ADDRESS);
    for (size_t i = 0; i < COUNT(server_names); i++)
        json_array_append_new(json_ensure_array(alias, "hostnames"), json_string(server_names[i]));
    json_array_append_new(json_ensure_array(injection->pod, "hostAliases"), alias);
}

static void set_mesh_exclusion(const struct injection *injection, int port, bool excluded)
{
    json_t *metadata =
        json_ensure_object(json_at(injection->workload, "spec.template"), "metadata");
    const char *before = json_string_value(
        json_object_get(json_object_get(metadata, "annotations"), MESH_ANNOTATION));
    AUTO_FREE char *number = format("%d", port);
    AUTO_BUF struct buf ports = { 0 };
    if (same(before, "*"))
        return;
    for (struct span rest = span_of(before), field; span_split(&rest, ',', &field);)
        if (field.size && !span_is(span_trim(field), number)) {
            buf_separate(&ports, ",");
            buf_add_span(&ports, field);
        }
    if (excluded) {
        buf_separate(&ports, ",");
        buf_add_text(&ports, number);
    }
    set_in_map(metadata, "annotations", MESH_ANNOTATION, ports.size ? buf_text(&ports) : NULL);
}

void network_inject(const struct injection *injection, json_t *sidecar, int probe_port)
{
    exempt_sidecar_from_proxy(injection);
    share_variables(injection, sidecar);
    block_server_names(injection, sidecar);
    set_mesh_exclusion(injection, probe_port, true);
}

void network_undo(const struct injection *injection, const json_t *sidecar)
{
    json_t *aliases = json_object_get(injection->pod, "hostAliases");
    for (size_t index = json_array_size(aliases); index-- > 0;)
        if (same(json_string_at(json_array_get(aliases, index), "ip"), BLOCKED_ADDRESS))
            json_array_remove(aliases, index);
    if (!json_array_size(aliases))
        json_object_del(injection->pod, "hostAliases");
    set_mesh_exclusion(injection, (int)json_integer_at(sidecar, "startupProbe.httpGet.port"),
                       false);
}
