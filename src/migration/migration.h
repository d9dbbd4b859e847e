/* GroupMigration: moves resources to a new API group, and their children with them. */
#ifndef BATON_MIGRATION_MIGRATION_H
#define BATON_MIGRATION_MIGRATION_H

#include "kube/discovery.h"
#include "runtime/part.h"

extern const struct kind kind_migration;
extern const struct part part_migration;

/* What a GroupMigration would do. It runs the loop, and sends only reads and dry runs.
 *
 * Each resource is lent to `each` in order of name, as {name, steps[], obstacles[]}. The result has
 * `total`, the steps[] and obstacles[] of no one resource, and warnings[]. An obstacle is as in the
 * status, and the rest are sentences. */
json_t *migration_preview(struct kube *kube, struct discovery *discovery, const json_t *object,
                          void (*each)(json_t *resource, void *arg), void *arg);

#endif
