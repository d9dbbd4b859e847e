/* The resources that are busy now, kept up to date by watches. Idle ones take no memory. */
#ifndef BATON_GATE_BUSY_H
#define BATON_GATE_BUSY_H

#include "gate/gate.h"

struct busy_set;

/* Resolves the kinds and checks the rights, running the loop. `changed` gets a resource's name and
 * whether it is busy; or NULL when busy_known() may have changed. */
struct busy_set *busy_watch(struct kube *kube, const struct busy_query *query,
                            void (*changed)(const char *name, bool busy, void *arg), void *arg,
                            struct error *err);
void busy_free(struct busy_set *set); /* accepts NULL */

/* Whether every watch has listed and is up to date. */
bool busy_known(const struct busy_set *set);
/* What stands in an upgrade's way, to be freed; NULL if all is known to be idle. */
char *busy_describe(const struct busy_set *set);

#endif
