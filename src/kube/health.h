/* Whether an object is well, by what its controller has reported. Pure. */
#ifndef BATON_KUBE_HEALTH_H
#define BATON_KUBE_HEALTH_H

#include "base/span.h"
#include "kube/kind.h"

enum health {
    HEALTH_WELL,
    HEALTH_STALE, /* its status is of an earlier spec, so it says nothing */
    HEALTH_SICK,
};

struct health_report {
    enum health health;
    char why[160]; /* "" if it is well */
};

extern const struct kind kind_deployment, kind_stateful_set, kind_daemon_set, kind_pod;

/* By a probe (see probe.h), and by observedGeneration where the object has one. */
struct health_report health_by_probe(struct span object, const char *probe);
/* For the four kinds above: rolled out, as `kubectl rollout status` judges, and ready. */
struct health_report workload_health(const struct kind *kind, struct span object);

#endif
