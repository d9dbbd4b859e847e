#include "cli/common/parts.h"

#include "cli/framework/command.h"
#include "hosted/hosted.h"
#include "managed/managed.h"
#include "migration/migration.h"
#include "node/node.h"
#include "rollout/rollout.h"

const struct part *const all_parts[] = { &part_rollout, &part_operator, &part_migration,
                                         &part_hosted,  &part_node,     NULL };

int parts_check(const struct vec *names, struct error *err)
{
    AUTO_STRINGS struct vec known = { 0 };
    for (const struct part *const *part = all_parts; *part; part++)
        strings_add(&known, (*part)->name);
    AUTO_FREE char *choices = strings_join(&known, ", ");
    VEC_FOREACH (const char *, name, names)
        if (!strings_have(&known, name))
            return misuse(err, "--parts: there is no part \"%s\"; choose from %s", name, choices);
    return 0;
}

int repositories_check(const struct vec *repositories, struct error *err)
{
    VEC_FOREACH (const char *, repository, repositories) {
        if (repository_check(repository, err) < 0) {
            error_wrap(err, "--release-repository");
            return MISUSE;
        }
    }
    return 0;
}
