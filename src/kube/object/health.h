/* Decides whether an object is healthy, from the status that its controller reported. This file
 * does no I/O. */
#ifndef BATON_KUBE_OBJECT_HEALTH_H
#define BATON_KUBE_OBJECT_HEALTH_H

#include "base/span.h"
#include "base/vec.h"
#include "kube/object/kind.h"

enum health {
    HEALTH_HEALTHY,
    HEALTH_STALE, /* The status describes an earlier spec, so the health is unknown. */
    HEALTH_UNHEALTHY,
};

struct health_report {
    enum health health;
    bool failed;   /* True if the object is unhealthy and waiting will not help. */
    char why[160]; /* The explanation is "" for a healthy object. */
};

extern const struct kind kind_deployment, kind_stateful_set, kind_daemon_set, kind_pod;

/* Two lists of expressions (see expression.h). The lists do not own their strings. */
struct health_rules {
    /* All of these must hold. If the list is empty, the Ready condition must be True. */
    struct vec healthy;
    struct vec failed; /* If any of these holds, the object has failed. */
    /* Set this for a kind without a status subresource, where each write of the status makes a new
     * generation. */
    bool ignore_generation;
};

void health_rules_free(struct health_rules *rules);
/* Evaluates the rules, and checks observedGeneration if the object has one. Degraded=True and
 * Stalled=True also make the object unhealthy, unless a rule names that condition. */
struct health_report health_by_rules(struct span object, const struct health_rules *rules);
/* Evaluates only the expression `probe` and observedGeneration. */
struct health_report health_by_probe(struct span object, const char *probe);
/* A Deployment, StatefulSet, DaemonSet or Pod is healthy if it is ready and is rolled out by the
 * rules of `kubectl rollout status`. */
struct health_report workload_health(const struct kind *kind, struct span object);

#endif
