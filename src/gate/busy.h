/* The set of resources that are busy now, kept up to date by watches. Idle resources take no
 * memory. */
#ifndef BATON_GATE_BUSY_H
#define BATON_GATE_BUSY_H

#include "gate/gate.h"

struct busy_set;

/* Resolves the kinds and checks RBAC permissions, which runs the loop. `changed` gets a resource's
 * name and whether it is busy, or a NULL name when busy_known() may have changed. */
struct busy_set *busy_watch(struct kube *kube, const struct busy_query *query,
                            void (*changed)(const char *name, bool busy, void *arg), void *arg,
                            struct error *err);
void busy_free(struct busy_set *set); /* accepts NULL */

/* Fails if an expression compares a field that none of the kinds can have. It runs the loop. */
int busy_fields_check(struct kube *kube, const struct vec *kinds, const struct vec *busy_when,
                      struct error *err);

/* True if every watch has listed and is up to date. */
bool busy_known(const struct busy_set *set);
/* Returns text that says what blocks an upgrade (the caller frees it), or NULL if all resources are
 * known to be idle. */
char *busy_describe(const struct busy_set *set);

#endif
