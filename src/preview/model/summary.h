/* Describes a resource's changes in a few words, and groups the resources that have equal ones.
 * Pure. */
#ifndef BATON_PREVIEW_MODEL_SUMMARY_H
#define BATON_PREVIEW_MODEL_SUMMARY_H

#include "base/json.h"

/* Returns one line about a change, to be freed. The name `owner`, which may be NULL, is written as
 * NAME, so that the lines of different resources can be equal. */
char *change_summary(const json_t *change, const char *owner);

/* Groups a result's `resources`, highest verdict and largest group first. Returns an array of
 * {"verdict", "summary": [lines], "resources": [indexes into `resources`]}. */
json_t *result_groups(const json_t *resources);
/* Returns "UID:GENERATION" for each resource that a result has as Unchanged, as an array. It is
 * empty if `result` is NULL or has a failure. */
json_t *result_unchanged(const json_t *result);

#endif
