/* Reads resources' bodies, a few at a time: to make a copy and try it on the server, or to compare
 * a resource with its twin. It changes nothing. */
#ifndef BATON_MIGRATION_STUDIES_H
#define BATON_MIGRATION_STUDIES_H

#include "migration/view.h"

struct studies;

/* `spec` is borrowed. */
struct studies *studies_new(struct kube *kube, const struct migration_spec *spec,
                            void (*changed)(void *arg), void *arg);
void studies_free(struct studies *studies); /* accepts NULL */

const struct map *studies_all(const struct studies *studies);
/* Starts those that the jobs ask for, and drops those that they do not mention. */
void studies_follow(struct studies *studies, const struct migration_view *view,
                    const struct migration_jobs *jobs);

#endif
