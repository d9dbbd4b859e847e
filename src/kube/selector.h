/* Label and field selectors, judged as the API server judges them. */
#ifndef BATON_KUBE_SELECTOR_H
#define BATON_KUBE_SELECTOR_H

#include "base/json.h"

/* `labels` is a JSON object. NULL and "" select everything; a malformed selector, nothing. */
bool labels_match(const char *selector, struct span labels);
/* A LabelSelector object in that syntax, to be freed; NULL for no object. */
char *selector_text(const json_t *selector);
/* Terms on other fields than metadata.name and metadata.namespace count as met. */
bool fields_match(const char *selector, const char *namespace, const char *name);
/* The name that a field selector asks for, borrowed from it, or an absent span. */
struct span fields_name(const char *selector);

#endif
