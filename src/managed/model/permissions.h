/* Compares two sets of RBAC rules, as a SelfSubjectRulesReview returns them. Pure. */
#ifndef BATON_MANAGED_MODEL_PERMISSIONS_H
#define BATON_MANAGED_MODEL_PERMISSIONS_H

#include "base/json.h"

/* Returns "VERB RESOURCE.GROUP" for the first few permissions of `before` that `now` lacks, as an
 * array. */
json_t *permissions_lost(const json_t *before, const json_t *now);

#endif
