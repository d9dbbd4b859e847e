/* GroupMigration: moves resources to a new API group, together with their children. */
#ifndef BATON_MIGRATION_MIGRATION_H
#define BATON_MIGRATION_MIGRATION_H

#include "kube/discovery/discovery.h"
#include "runtime/part.h"

extern const struct kind kind_migration;
extern const struct part part_migration;

#define REASON_CONFLICT "ConflictingMigration"

/* Returns why a GroupMigration conflicts with one in the array `earlier`, or NULL. The caller frees
 * the text. */
char *migration_conflict(const json_t *object, const json_t *earlier);

/* Works out what a GroupMigration would do. It runs the loop, and sends only reads and dry runs.
 *
 * `each` is called for every resource in order of name, with a borrowed {name, steps[],
 * obstacles[]}. The result has `total`, warnings[], and the steps[] and obstacles[] that concern no
 * single resource. Obstacles have the same form as in the status; steps and warnings are
 * sentences. */
json_t *migration_preflight(struct kube *kube, struct discovery *discovery, const json_t *object,
                            void (*each)(json_t *resource, void *arg), void *arg);

/* Returns a paused GroupMigration that goes the other way. */
json_t *migration_reversed(const json_t *object, const char *name, struct error *err);
/* Returns what has happened to an old resource's copy that the old resource does not show, or NULL.
 * `copy` is NULL if there is none. The caller frees the text. */
char *migration_change_since_copy(const json_t *object, const json_t *old, const json_t *copy);
bool migration_is_unfinished_copy(const json_t *resource);
/* Returns the merge patch that takes the mark of a migration off an old resource, or NULL if there
 * is nothing to remove. With `holds`, it also lifts the holds that Baton has set. `reverse` is a
 * result of migration_reversed(). */
json_t *migration_unmark_patch(const json_t *reverse, const json_t *resource, bool holds);

#endif
