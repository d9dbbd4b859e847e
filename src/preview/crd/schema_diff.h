/* Finds how a new CRD differs from the installed one. Pure. */
#ifndef BATON_PREVIEW_CRD_SCHEMA_DIFF_H
#define BATON_PREVIEW_CRD_SCHEMA_DIFF_H

#include "base/json.h"

/* In a finding's `steps`, these stand for every item of a list and every value of a map. */
#define STEP_ITEMS "[]"
#define STEP_VALUES "{}"

/* Appends {"crd", "version", "path", "type", "message"} for each difference. `installed` may be
 * NULL. A finding that stored resources can be checked for also has "steps", the path as an array,
 * and for a tightened rule "schema", the field's new schema. */
void crd_diff(const json_t *installed, const json_t *crd, json_t *findings);

#endif
