/* A question about an object's status, as a user spells it: "Progressing=True" for a condition
 * ("Progressing" alone means the same), or ".status.phase=Updating" for a field. */
#ifndef BATON_KUBE_PROBE_H
#define BATON_KUBE_PROBE_H

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

int probe_check(const char *probe, struct error *err);
bool probe_holds(const char *probe, struct span object);
/* The first of these probes that holds, or NULL. */
const char *probe_first(const struct vec *probes, struct span object);

/* Whether the text is member names joined by dots, as scan_path() takes them. */
bool is_field_path(struct span text);

#endif
