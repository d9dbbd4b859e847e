#include "managed/model/spec.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"

const struct kind kind_managed_operator = { "baton.dev", "v1alpha1", "managedoperators",
                                            "ManagedOperator", true };

#define AT(field) offsetof(struct sidecar_options, field)

/* The only flags of the sidecar that a spec can set. Others, such as --restart-command, would let
 * the spec's writer run commands in the operator's pod. */
static const struct {
    const char *field, *flag;
    size_t offset;
} timings[] = {
    { "leaseDuration", "lease-duration", AT(lease_duration) },
    { "writeTimeout", "write-timeout", AT(write_timeout) },
    { "quietPeriod", "quiet-period", AT(quiet_period) },
    { "quietTimeout", "quiet-timeout", AT(quiet_timeout) },
    { "busyTimeout", "busy-timeout", AT(busy_timeout) },
    { "restartInterval", "restart-interval", AT(restart_interval) },
};

char *managed_rollout_name(const char *namespace, const char *name)
{
    AUTO_FREE char *key = object_key(namespace, name);
    /* The hash keeps operators of one name in different namespaces apart. */
    return format("%.56s-%06" PRIx64, name, hash_text(key) & 0xffffff);
}

static int read_timings(struct managed_spec *spec, const json_t *sidecar, struct error *err)
{
    for (size_t i = 0; i < COUNT(timings); i++) {
        const char *text = json_string_at(sidecar, timings[i].field);
        int64_t value;
        if (!text)
            continue;
        if (!parse_duration(text, &value))
            return fail(err, "spec.sidecar.%s: \"%s\" is not a duration", timings[i].field, text);
        memcpy((char *)&spec->inject.sidecar + timings[i].offset, &value, sizeof value);
        vec_push(&spec->inject.arguments, format("--%s=%s", timings[i].flag, text));
    }
    return 0;
}

int managed_spec_read(struct managed_spec *spec, const json_t *object, struct error *err)
{
    const char *built_in = json_string_at(object, "spec.profile");
    const char *prefix = json_string_at(object, "spec.sidecar.keyPrefix");
    *spec = (struct managed_spec){
        .object = object,
        .namespace = json_text_at(object, "metadata.namespace"),
        .name = json_text_at(object, "metadata.name"),
        .workload_name = json_text_at(object, "spec.workload.name"),
        .container = json_string_at(object, "spec.workload.container"),
        .workload_kind = same(json_string_at(object, "spec.workload.kind"), kind_stateful_set.kind)
                             ? &kind_stateful_set
                             : &kind_deployment,
        .inject = { .sidecar = SIDECAR_DEFAULTS, .any_version = true },
    };
    spec->rollout_name = managed_rollout_name(spec->namespace, spec->name);
    if (keys_init(&spec->keys, prefix, err) < 0)
        return -1;
    /* Any other name would be read as the path of a file. */
    if (built_in && !profile_file(built_in))
        return fail(err, "spec.profile: there is no built-in profile \"%s\"", built_in);
    if (!built_in && !json_is_object(json_at(object, "spec.settings")))
        return fail(err, "give spec.profile or spec.settings");
    spec->profile_text = built_in ? xstrdup(built_in) : json_text(json_at(object, "spec.settings"));
    spec->inject.namespace = spec->namespace;
    spec->inject.sidecar.operator_name = spec->name;
    spec->inject.sidecar.key_prefix = prefix;
    spec->inject.sidecar.rules.profile = spec->profile_text;
    if (prefix)
        vec_push(&spec->inject.arguments, format("--key-prefix=%s", prefix));
    if (read_timings(spec, json_at(object, "spec.sidecar"), err) < 0 ||
        profile_build(&spec->inject.sidecar.rules, NULL,
                      &(struct kind_resolver){ kind_resolve_by_spelling, NULL }, &spec->profile,
                      err) < 0)
        return -1;
    struct inject_options trial = spec->inject;
    trial.image = "baton";
    return inject_check(&trial, err);
}

void managed_spec_free(struct managed_spec *spec)
{
    profile_free(&spec->profile);
    vec_free_all(&spec->inject.arguments);
    free(spec->profile_text);
    free(spec->rollout_name);
    *spec = (struct managed_spec){ 0 };
}

char *managed_access_name(const struct managed_spec *spec, const char *purpose)
{
    return format("baton.%s.%s.%s", spec->namespace, spec->name, purpose);
}

bool managed_is_released(const json_t *object)
{
    return is_terminating(object) && same(json_string_at(object, "status.phase"), PHASE_RELEASED);
}

bool managed_is_workload_pod(const struct managed_spec *spec, const struct meta *pod)
{
    bool deployment = spec->workload_kind == &kind_deployment;
    AUTO_FREE char *hash = scan_dup(scan_get(pod->labels, "pod-template-hash"));
    AUTO_FREE char *owner = deployment ? format("%s-%s", spec->workload_name, or_empty(hash))
                                       : xstrdup(spec->workload_name);
    for (struct scan it = scan_array(pod->owners); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "kind"), deployment ? "ReplicaSet" : "StatefulSet") &&
            scan_equals(scan_get(it.value, "name"), owner))
            return true;
    return false;
}

bool managed_workload_owns(const struct managed_spec *spec, struct span owners)
{
    for (struct scan it = scan_array(owners); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "kind"), spec->workload_kind->kind) &&
            scan_equals(scan_get(it.value, "name"), spec->workload_name))
            return true;
    return false;
}

json_t *managed_rollout(const struct managed_spec *spec, const struct discovery *discovery,
                        const char *from, const char *to)
{
    static const char *const settings[] = { "waves",  "maxInFlight", "health",
                                            "checks", "window",      "onFailure" };
    json_t *rollout = json_build(
        "{s:s,s:s,s:{s:s,s:{s:o}},s:{s:{s:s,s:s},s:s,s:s,s:s,s:b,s:[]}}", "apiVersion",
        "baton.dev/v1alpha1", "kind", "OperatorRollout", "metadata", "name", spec->rollout_name,
        "annotations", MANAGED_BY_ANNOTATION, json_sprintf("%s/%s", spec->namespace, spec->name),
        "spec", "operator", "name", spec->name, "namespace", spec->namespace, "from", from, "to",
        to, "keyPrefix", spec->keys.prefix, "paused", true, "resources");
    json_t *wanted = json_at(rollout, "spec");
    for (size_t i = 0; i < spec->profile.kind_count; i++)
        if (!spec->profile.kinds[i].follower &&
            profile_served_kind(discovery, &spec->profile.kinds[i]))
            json_array_append_new(json_at(wanted, "resources"),
                                  json_string(spec->profile.kinds[i].resource));
    for (size_t i = 0; i < COUNT(settings); i++)
        json_object_set(wanted, settings[i],
                        json_object_get(json_at(spec->object, "spec.rollout"), settings[i]));
    return rollout;
}
