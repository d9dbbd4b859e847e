/* Evaluates label and field selectors as the API server does. */
#ifndef BATON_KUBE_OBJECT_SELECTOR_H
#define BATON_KUBE_OBJECT_SELECTOR_H

#include "base/json.h"

/* True if the selector matches `labels`, which is a JSON object. A NULL or empty selector matches
 * everything, and a malformed one nothing. */
bool labels_match(const char *selector, struct span labels);
/* Converts a LabelSelector object to a selector string, which the caller frees. A NULL object gives
 * NULL. */
char *selector_text(const json_t *selector);
/* True if a field selector matches the object. Terms on fields other than metadata.name and
 * metadata.namespace count as met. */
bool fields_match(const char *selector, const char *namespace, const char *name);
/* Returns the name that a field selector asks for, or an absent span. The result points into the
 * selector. */
struct span fields_name(const char *selector);

#endif
