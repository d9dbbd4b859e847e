/* GroupMigration: moves resources to a new API group, and their children with them. */
#ifndef BATON_MIGRATION_MIGRATION_H
#define BATON_MIGRATION_MIGRATION_H

#include "runtime/part.h"

extern const struct kind kind_migration;
extern const struct part part_migration;

#endif
