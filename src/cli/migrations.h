/* What the `baton migrate` commands share. */
#ifndef BATON_CLI_MIGRATIONS_H
#define BATON_CLI_MIGRATIONS_H

#include "cli/installation.h"
#include "cli/own_kind.h"
#include "migration/migration.h"

#define INSTALL_MIGRATION \
    "apply the output of `baton install --parts migration --image IMAGE`" KEEP_PARTS

extern const struct own_kind own_migration;

/* "Widget from a.example.com/v1 to b.example.com/v1", to be freed. */
char *migration_route(const json_t *object);
/* An array of the file's GroupMigrations, checked without a cluster. "-" is standard input. */
json_t *migrations_from_file(const char *path, struct error *err);

#endif
