#include "kube/health.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/meta.h"
#include "kube/probe.h"

const struct kind kind_deployment = { "apps", "v1", "deployments", "Deployment", true };
const struct kind kind_stateful_set = { "apps", "v1", "statefulsets", "StatefulSet", true };
const struct kind kind_daemon_set = { "apps", "v1", "daemonsets", "DaemonSet", true };
const struct kind kind_pod = { "", "v1", "pods", "Pod", true };

static const struct health_report well = { HEALTH_WELL, "" };

static PRINTF(2, 3) struct health_report unwell(enum health health, const char *template, ...)
{
    struct health_report report = { .health = health };
    va_list arguments;
    va_start(arguments, template);
    text_vformat(report.why, sizeof report.why, template, arguments);
    va_end(arguments);
    return report;
}

static struct health_report stale(int64_t observed, int64_t generation)
{
    return unwell(HEALTH_STALE, "its status is of generation %" PRId64 ", and its spec of %" PRId64,
                  observed, generation);
}

/* Some operators write the generation as a string. */
static int64_t observed_generation(struct span holder, int64_t fallback)
{
    struct span value = scan_get(holder, "observedGeneration");
    if (scan_is_string(value))
        value = (struct span){ value.data + 1, value.size - 2 };
    return scan_integer(value, fallback);
}

struct health_report health_by_probe(struct span object, const char *probe)
{
    AUTO_FREE char *subject = xstrndup(probe, strcspn(probe, "="));
    bool by_field = *subject == '.';
    struct span condition = by_field ? span_of(NULL) : object_condition(object, subject);
    int64_t generation = scan_integer(scan_path(object, "metadata.generation"), 0);
    int64_t observed = MIN(observed_generation(scan_get(object, "status"), generation),
                           observed_generation(condition, generation));
    if (probe_holds(probe, object))
        return observed < generation ? stale(observed, generation) : well;

    struct span value = by_field ? scan_path(object, subject) : scan_get(condition, "status");
    if (!value.data)
        return unwell(HEALTH_SICK, by_field ? "it has no %s" : "it has no condition %s", subject);
    AUTO_FREE char *text =
        scan_is_string(value) ? scan_dup(value) : xstrndup(value.data, value.size);
    AUTO_FREE char *reason = scan_dup(scan_get(condition, "reason"));
    return unwell(HEALTH_SICK, is_empty(reason) ? "%s is %s%s" : "%s is %s (%s)", subject, text,
                  or_empty(reason));
}

static int64_t count(struct span status, const char *name)
{
    return scan_integer(scan_get(status, name), 0);
}

static struct health_report pods_health(int64_t wanted, int64_t to_update, int64_t updated,
                                        int64_t ready)
{
    if (updated < to_update)
        return unwell(HEALTH_SICK, "%" PRId64 " of %" PRId64 " pods are updated", updated,
                      to_update);
    if (ready < wanted)
        return unwell(HEALTH_SICK, "%" PRId64 " of %" PRId64 " pods are ready", ready, wanted);
    return well;
}

struct health_report workload_health(const struct kind *kind, struct span object)
{
    struct span spec = scan_get(object, "spec"), status = scan_get(object, "status");
    if (same(kind->kind, kind_pod.kind))
        return scan_equals(scan_get(status, "phase"), "Succeeded") || probe_holds("Ready", object)
                   ? well
                   : unwell(HEALTH_SICK, "it is not ready");

    int64_t generation = scan_integer(scan_path(object, "metadata.generation"), 0);
    if (observed_generation(status, 0) < generation)
        return stale(observed_generation(status, 0), generation);
    struct span strategy = scan_get(spec, "updateStrategy");
    bool on_delete = scan_equals(scan_get(strategy, "type"), "OnDelete");
    if (same(kind->kind, kind_daemon_set.kind)) {
        int64_t wanted = count(status, "desiredNumberScheduled");
        return pods_health(wanted, on_delete ? 0 : wanted, count(status, "updatedNumberScheduled"),
                           count(status, "numberAvailable"));
    }
    int64_t wanted = scan_integer(scan_get(spec, "replicas"), 1),
            updated = count(status, "updatedReplicas");
    if (same(kind->kind, kind_stateful_set.kind)) {
        int64_t held = scan_integer(scan_path(strategy, "rollingUpdate.partition"), 0);
        return pods_health(wanted, on_delete ? 0 : wanted - held, updated,
                           count(status, "readyReplicas"));
    }
    /* While old pods are left, their readiness says nothing of the new ones. */
    return pods_health(wanted, MAX(wanted, count(status, "replicas")), updated,
                       count(status, "availableReplicas"));
}
