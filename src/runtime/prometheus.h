/* A Prometheus check's query, and what its reply means. Pure. */
#ifndef BATON_RUNTIME_PROMETHEUS_H
#define BATON_RUNTIME_PROMETHEUS_H

#include "runtime/checks.h"

/* Returns the query's URL, which the caller frees. `check` is the "prometheus" field of a check. */
char *prometheus_query_url(const json_t *check);
/* Evaluates a reply. The check passes if every sample is a number within the bounds. Otherwise
 * `why` gets the reason. */
enum check_state prometheus_evaluate(const json_t *check, long status, struct span body,
                                     struct error *why);

#endif
