/* Detects faults of the operator from its traffic: requests that the API server keeps rejecting,
 * and objects that the operator changes in a loop. A rollout reads the faults from the report. */
#ifndef BATON_SIDECAR_REPORT_FAULTS_H
#define BATON_SIDECAR_REPORT_FAULTS_H

#include "proxy/exchange.h"
#include "sidecar/context.h"

struct faults *faults_new(struct sidecar *sidecar);
void faults_free(struct faults *faults); /* accepts NULL */

/* Records the API server's reply to a write for `resource`. `version_before` is the written
 * object's previous resourceVersion, or 0 if that is not known. */
void faults_note_write(struct faults *faults, const struct resource *resource,
                       const struct exchange *exchange, const char *object_name,
                       int64_t version_before, const struct kube_reply *reply);
/* Records the API server's reply to a list or a watch. A 403 is a fault, because an operator that
 * may not list waits forever. */
void faults_note_list(struct faults *faults, const struct route *route,
                      const struct kube_reply *reply);
/* Adds the fields `faults` and `commonFaults` to a report. `previous` is the report on the Lease,
 * or NULL. */
void faults_report(struct faults *faults, json_t *report, const char *previous);

#endif
