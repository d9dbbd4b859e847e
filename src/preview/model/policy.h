/* What a preview does with each request of the operator, and what a failed dry run means. Pure. */
#ifndef BATON_PREVIEW_MODEL_POLICY_H
#define BATON_PREVIEW_MODEL_POLICY_H

#include "base/json.h"
#include "kube/object/route.h"

enum preview_handling {
    PREVIEW_REFUSE,  /* it cannot be sent without an effect */
    PREVIEW_FORWARD, /* it changes nothing, and the overlay does not change its reply */
    PREVIEW_GET,     /* it reads one object */
    PREVIEW_LIST,    /* it lists or watches a collection */
    PREVIEW_DRY_RUN, /* it is a write that the API server can run dry */
};

/* Anything that is not known to be safe is refused, and *ret_why says why. `local_apis` is an array
 * of the apiVersions that the API server serves itself, as others may ignore a dry run. */
enum preview_handling preview_handling(const char *method, const struct route *route, bool upgrade,
                                       const json_t *local_apis, const char **ret_why);

/* Returns true if this refusal of a dry run would meet the real write too. It returns false if the
 * cause may be the preview: permissions and objects that the new version has yet to get. */
bool refusal_is_conclusive(int status, const char *message);

#endif
