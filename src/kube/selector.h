/* Label and field selectors, judged as the API server judges them. */
#ifndef BATON_KUBE_SELECTOR_H
#define BATON_KUBE_SELECTOR_H

#include "base/span.h"

/* `labels` is a JSON object. NULL and "" select everything; a malformed selector, nothing. */
bool labels_match(const char *selector, struct span labels);
/* Terms on other fields than metadata.name and metadata.namespace count as met. */
bool fields_match(const char *selector, const char *namespace, const char *name);
/* The name that a field selector asks for, borrowed from it, or an absent span. */
struct span fields_name(const char *selector);

#endif
