/* What a sidecar tells the rest of Baton, in an annotation on its owner's Lease. It rides on the
 * renewals, so it costs no write of its own. Members may be added; none changes its meaning.
 *
 *   resources   the kinds that it hands off, such as "deployments.apps"
 *   followers   and those that it moves along with them
 *   keyPrefix, unowned, childLabels   its flags
 *   watching    whether its operator has a watch open on one of them
 *   positions   by "KIND" or "KIND NAMESPACE": the resourceVersion up to which this report is true
 *   unseen      resources that it owns but has not shown to its operator; `unseenCount` counts all
 *   waits       [{resource, reason, message, since}]: moves that it is holding up
 *   refusals    [{resource, write, message, time}]: the last refused write of each resource
 *   shared      [{object, refused, dryRuns, wouldChange}]: shared objects that it held back from
 *   refused, dryRuns   totals since it started
 *
 * A resource is named "KIND NAMESPACE/NAME". No list is longer than REPORT_ENTRIES. */
#ifndef BATON_HANDOFF_REPORT_H
#define BATON_HANDOFF_REPORT_H

#include "base/scan.h"
#include "kube/kind.h"

#define REPORT_ENTRIES 32

/* To be freed. */
char *report_name(const struct kind *kind, const char *namespace, const char *name);

/* All of these accept a NULL report. */
struct span report_get(const char *report, const char *member);
bool report_covers(const char *report, const struct kind *kind);
/* The entry of the list "waits" or "refusals" for a resource. */
struct span report_entry(const char *report, const char *list, const char *resource);
/* Whether the operator is known to have been shown a resource, which was its own at `version`. */
bool report_shown(const char *report, const struct kind *kind, const char *namespace,
                  const char *name, int64_t version);

#endif
