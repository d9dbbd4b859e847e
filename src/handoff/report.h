/* What a sidecar tells the rest of Baton, in an annotation on its owner's Lease. It rides on the
 * renewals, so it costs no write of its own. Members may be added; none changes its meaning.
 *
 *   resources   the kinds that it hands off, such as "deployments.apps"
 *   followers   and those that it moves along with them
 *   keyPrefix, unowned, nativeOwners, workload   its flags
 *   profile     {name, kinds}: its profile with the flags added, as profile_read() takes it
 *   electionLeases   "NAMESPACE/NAME" of each election Lease, with this version's suffix
 *   watching    whether its operator has a watch open on one of the resources
 *   positions   by "KIND" or "KIND NAMESPACE": the resourceVersion up to which this report is true
 *   unseen      resources that it owns but has not shown to its operator; `unseenCount` counts all
 *   waits       [{resource, reason, message, since}]: moves that it is holding up
 *   refusals    [{resource, write, message, time}]: the last refused write of each resource
 *   owned       by kind: how many it owns, apart from the pinned and those that follow them
 *   faults      [{resource, pattern, message}]: requests that the API server keeps rejecting, and
 *               objects that the operator writes in a loop. With no resource, it concerns all.
 *   commonFaults   the patterns that this id has ever had on most resources of a kind
 *   shared      [{object, refused, dryRuns, wouldChange}]: shared objects that it held back from
 *   untied      [{object, hint}]: objects that belong to no resource, and whose writes would be
 *               refused beside a second version; `hint` is the flag that seems to tie one
 *   restart     {reason, message, since}: why its operator needs a restart that it has not had yet;
 *               with `impossible` if the sidecar has no way to restart it
 *   lastRestart {reason, message, time}: the last restart that a sidecar of this id asked for
 *   restarting  true from such a restart until the new operator process has a watch open
 *   podReplaced   true in the last report of a pod that has had itself replaced
 *   forReplacement   true if the standbys are to leave the Lease to the pod that replaces that one
 *   withoutSidecar   a pod or election holder of this operator that has no sidecar
 *   removing    true once it has seen REMOVING_ANNOTATION, and labels no more resources
 *   refused, dryRuns   totals since it started
 *
 * A resource is named "KIND NAMESPACE/NAME". No list is longer than REPORT_ENTRIES. */
#ifndef BATON_HANDOFF_REPORT_H
#define BATON_HANDOFF_REPORT_H

#include "base/scan.h"
#include "kube/object/kind.h"

#define REPORT_ENTRIES 32
#define PINNED_LABEL "baton.dev/pinned" /* no rollout moves a resource that has this label */

/* Returns "KIND NAMESPACE/NAME". The caller frees it. */
char *report_name(const struct kind *kind, const char *namespace, const char *name);

/* All of these accept a NULL report. */
struct span report_get(const char *report, const char *member);
bool report_covers(const char *report, const struct kind *kind);
/* Returns a resource's entry in the list "waits" or "refusals". */
struct span report_entry(const char *report, const char *list, const char *resource);
/* True if the sidecar is known to have delivered a resource to its operator. The resource had this
 * owner at resourceVersion `version`. */
bool report_shown(const char *report, const struct kind *kind, const char *namespace,
                  const char *name, int64_t version);

#endif
