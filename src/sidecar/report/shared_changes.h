/* Follows the shared objects whose updates became dry runs. Both versions often make the same
 * change, such as a webhook's CA bundle, and this one may come first. Once the other version has
 * stored that change, the report no longer says that this version would change the object. */
#ifndef BATON_SIDECAR_REPORT_SHARED_CHANGES_H
#define BATON_SIDECAR_REPORT_SHARED_CHANGES_H

#include "kube/object/route.h"
#include "sidecar/context.h"

struct shared_changes *shared_changes_new(struct sidecar *sidecar);
void shared_changes_free(struct shared_changes *changes); /* accepts NULL */

/* Records the API server's reply to a write that the sidecar has turned into a dry run. */
void shared_changes_note(struct shared_changes *changes, const struct route *route,
                         const struct kube_reply *reply);
/* Records that this version's own write to the object was stored. If `partial` is set, the write
 * says nothing of the fields that an earlier one would have changed, so that change still counts.
 */
void shared_changes_forget(struct shared_changes *changes, const struct route *route, bool partial);

#endif
