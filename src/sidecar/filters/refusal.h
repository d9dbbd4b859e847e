/* The messages that explain why the fence refused a write, or turned it into a dry run. */
#ifndef BATON_SIDECAR_FILTERS_REFUSAL_H
#define BATON_SIDECAR_FILTERS_REFUSAL_H

#include "sidecar/filters/write_view.h"

/* Returns why the write may not pass and what to do about it. The caller frees the text. */
char *refusal_explain(const struct write_lookups *lookups,
                      const struct write_evaluation *evaluation);

#endif
