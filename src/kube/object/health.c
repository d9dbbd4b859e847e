#include "kube/object/health.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/object/expression.h"
#include "kube/object/meta.h"

const struct kind kind_deployment = { "apps", "v1", "deployments", "Deployment", true };
const struct kind kind_stateful_set = { "apps", "v1", "statefulsets", "StatefulSet", true };
const struct kind kind_daemon_set = { "apps", "v1", "daemonsets", "DaemonSet", true };
const struct kind kind_pod = { "", "v1", "pods", "Pod", true };

static const struct health_report healthy_report = { .health = HEALTH_HEALTHY };

static PRINTF(2, 3) struct health_report not_healthy(enum health health, const char *template, ...)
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
    return not_healthy(HEALTH_STALE,
                       "its status is of generation %" PRId64 ", and its spec of %" PRId64,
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

/* Returns an unhealthy report that gives the current value of the expression's subject. */
static struct health_report describe(const struct expression *expression, struct span object)
{
    const char *subject = expression->subject;
    struct span value = expression_operand(expression, object);
    if (!value.data)
        return not_healthy(HEALTH_UNHEALTHY,
                           expression->by_field ? "it has no %s" : "it has no condition %s",
                           subject);
    AUTO_FREE char *text =
        scan_is_string(value) ? scan_dup(value) : xstrndup(value.data, value.size);
    AUTO_FREE char *reason = expression->by_field
                                 ? NULL
                                 : scan_dup(scan_get(object_condition(object, subject), "reason"));
    return not_healthy(HEALTH_UNHEALTHY, is_empty(reason) ? "%s is %s%s" : "%s is %s (%s)", subject,
                       text, or_empty(reason));
}

/* Returns a stale report if the status, or the condition that the expression reads, describes an
 * earlier spec. Otherwise returns a healthy report. */
static struct health_report freshness(const struct expression *expression, struct span object)
{
    struct span condition =
        expression->by_field ? span_of(NULL) : object_condition(object, expression->subject);
    int64_t generation = scan_integer(scan_path(object, "metadata.generation"), 0);
    int64_t observed = MIN(observed_generation(scan_get(object, "status"), generation),
                           observed_generation(condition, generation));
    return observed < generation ? stale(observed, generation) : healthy_report;
}

static struct health_report require(const char *text, struct span object, bool ignore_generation)
{
    struct expression expression;
    expression_parse(text, &expression);
    if (!expression_holds(text, object))
        return describe(&expression, object);
    return ignore_generation ? healthy_report : freshness(&expression, object);
}

struct health_report health_by_probe(struct span object, const char *probe)
{
    return require(probe, object, false);
}

static bool names_condition(const struct vec *texts, const char *type)
{
    struct expression expression;
    VEC_FOREACH (const char *, text, texts)
        if (expression_parse(text, &expression) && same(expression.subject, type))
            return true;
    return false;
}

static struct health_report worse(struct health_report first, struct health_report second)
{
    return second.health > first.health ? second : first;
}

struct health_report health_by_rules(struct span object, const struct health_rules *rules)
{
    static const char *const bad_conditions[] = { "Degraded", "Stalled" };
    struct expression expression;
    const char *failure = expression_first(&rules->failed, object);
    if (failure && expression_parse(failure, &expression)) {
        struct health_report report = describe(&expression, object);
        /* A failure that was reported for an earlier spec is not final, because the new spec may
         * fix it. */
        report.failed = rules->ignore_generation || !freshness(&expression, object).health;
        return report;
    }
    struct health_report report =
        rules->healthy.count ? healthy_report : require("Ready", object, rules->ignore_generation);
    VEC_FOREACH (const char *, text, &rules->healthy)
        report = worse(report, require(text, object, rules->ignore_generation));
    for (size_t i = 0; i < COUNT(bad_conditions); i++)
        if (expression_holds(bad_conditions[i], object) &&
            !names_condition(&rules->healthy, bad_conditions[i]) &&
            !names_condition(&rules->failed, bad_conditions[i]) &&
            expression_parse(bad_conditions[i], &expression))
            report = worse(report, describe(&expression, object));
    return report;
}

void health_rules_free(struct health_rules *rules)
{
    vec_free(&rules->healthy);
    vec_free(&rules->failed);
}

static int64_t count(struct span status, const char *name)
{
    return scan_integer(scan_get(status, name), 0);
}

static struct health_report pods_health(int64_t wanted, int64_t to_update, int64_t updated,
                                        int64_t ready)
{
    if (updated < to_update)
        return not_healthy(HEALTH_UNHEALTHY, "%" PRId64 " of %" PRId64 " pods are updated", updated,
                           to_update);
    if (ready < wanted)
        return not_healthy(HEALTH_UNHEALTHY, "%" PRId64 " of %" PRId64 " pods are ready", ready,
                           wanted);
    return healthy_report;
}

struct health_report workload_health(const struct kind *kind, struct span object)
{
    struct span spec = scan_get(object, "spec"), status = scan_get(object, "status");
    if (same(kind->kind, kind_pod.kind))
        return scan_equals(scan_get(status, "phase"), "Succeeded") ||
                       expression_holds("Ready", object)
                   ? healthy_report
                   : not_healthy(HEALTH_UNHEALTHY, "it is not ready");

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
    /* Wait until no old pods are left, because availableReplicas counts old pods too. */
    return pods_health(wanted, MAX(wanted, count(status, "replicas")), updated,
                       count(status, "availableReplicas"));
}
