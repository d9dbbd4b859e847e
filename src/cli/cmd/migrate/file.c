/* Reads and validates the GroupMigrations in a file. */
#include "base/text.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/common/input.h"
#include "cli/common/schema.h"

static bool same_kind(const json_t *a, const json_t *b)
{
    return json_equal(json_at(a, "group"), json_at(b, "group")) &&
           json_equal(json_at(a, "kind"), json_at(b, "kind"));
}

/* Checks the rules that span several fields, which schema_check() skips. On failure, appends to
 * `path` where the wrong value is. */
static int check_rules(const json_t *spec, struct buf *path, struct error *err)
{
    json_t *rule;
    size_t index;
    json_array_foreach (json_at(spec, "adopt"), index, rule) {
        if (!json_at(rule, "name") == !json_at(rule, "label")) {
            buf_printf(path, ".adopt.%zu", index);
            return fail(err, "give a name or a label, and not both");
        }
    }
    if (!same_kind(json_at(spec, "from"), json_at(spec, "to")))
        return 0;
    buf_add_text(path, ".to");
    return fail(err, "from and to are the same kind; set to.group to the new API group");
}

static int check_object(const json_t *object, const json_t *earlier, struct buf *path,
                        struct error *err)
{
    const char *name = json_string_at(object, "metadata.name");
    json_t *other;
    size_t index;
    json_array_foreach (earlier, index, other) {
        if (same(name, json_string_at(other, "metadata.name")))
            return fail(err, "the name %s is used twice; rename one", name);
        if (same_kind(json_at(object, "spec.from"), json_at(other, "spec.from")))
            return fail(err, "%s moves this kind already; remove one of the two",
                        json_string_at(other, "metadata.name"));
    }
    if (schema_check(part_migration.name, object, path, err) < 0)
        return -1;
    return check_rules(json_at(object, "spec"), path, err);
}

json_t *migrations_from_file(const char *path, struct error *err)
{
    return input_objects(path, &kind_migration, check_object, err);
}
