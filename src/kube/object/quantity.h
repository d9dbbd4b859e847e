/* Kubernetes quantities, such as "250m" and "1Gi". */
#ifndef BATON_KUBE_OBJECT_QUANTITY_H
#define BATON_KUBE_OBJECT_QUANTITY_H

#include "base/span.h"

/* Converts a quantity, given as JSON text, to a number. Returns 0 if it is not a quantity. */
double quantity_value(struct span quantity);

#endif
