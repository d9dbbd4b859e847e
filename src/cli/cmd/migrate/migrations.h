/* What the `baton migrate` commands share. */
#ifndef BATON_CLI_CMD_MIGRATE_MIGRATIONS_H
#define BATON_CLI_CMD_MIGRATE_MIGRATIONS_H

#include "cli/common/baton_kind.h"
#include "cli/common/installation.h"
#include "migration/migration.h"

#define INSTALL_MIGRATION \
    "apply the output of `baton install --parts migration --image IMAGE`" KEEP_PARTS

extern const struct baton_kind baton_kind_migration;

/* Returns text such as "Widget from a.example.com/v1 to b.example.com/v1". The caller frees it. */
char *migration_route(const json_t *object);
/* Returns the file's GroupMigrations as an array, validated without a cluster. The path "-" means
 * standard input. */
json_t *migrations_from_file(const char *path, struct error *err);
/* Returns a GroupMigration for each kind that both groups have, as an array. A kind comes after the
 * kinds that own its resources. */
json_t *migrations_for_group(const struct session *session, const char *from, const char *to,
                             struct error *err);

/* Adds an obstacle to `plan`, the preview of one migration. The two checks below add their
 * obstacles and warnings to the same document. */
void migration_add_obstacle(json_t *plan, const char *reason, const char *message);
/* Checks the draft at index `at` for conflicts with the cluster's migrations and with the drafts
 * before it. */
void migration_check_conflicts(const struct session *session, const json_t *drafts, size_t at,
                               json_t *plan);
/* Checks that the webhooks on updates of the new kind are up. A dry run cannot test those updates,
 * because the new resources do not exist yet. */
void migration_check_webhooks(const struct session *session, const json_t *draft, json_t *plan);

#endif
