/* Finds migrations that would undo each other or compete for the same resources. Pure. */
#include "base/text.h"
#include "migration/migration.h"

static bool same_kind(const json_t *a, const char *a_side, const json_t *b, const char *b_side)
{
    const json_t *first = json_at(a, a_side), *second = json_at(b, b_side);
    return same(json_string_at(first, "group"), json_string_at(second, "group")) &&
           same(json_string_at(first, "kind"), json_string_at(second, "kind"));
}

/* Returns a migration in `earlier` that leads from the object's new kind back to its old kind,
 * directly or through other migrations. */
static const json_t *find_way_back(const json_t *object, const json_t *earlier)
{
    AUTO(vec_free) struct vec reached = { 0 };
    vec_push(&reached, (void *)object);
    VEC_FOREACH (const json_t *, last, &reached) {
        json_t *next;
        size_t index;
        if (last != object && same_kind(last, "spec.to", object, "spec.from"))
            return last;
        json_array_foreach (earlier, index, next)
            if (same_kind(last, "spec.to", next, "spec.from") && !vec_has(&reached, next))
                vec_push(&reached, next);
    }
    return NULL;
}

char *migration_conflict(const json_t *object, const json_t *earlier)
{
    const json_t *opposed = find_way_back(object, earlier);
    if (opposed)
        return format("the migration %s moves these resources the other way, and the two could "
                      "delete both copies; delete one of the two GroupMigrations",
                      json_text_at(opposed, "metadata.name"));
    json_t *other;
    size_t index;
    json_array_foreach (earlier, index, other)
        if (same_kind(object, "spec.from", other, "spec.from") &&
            !same_kind(object, "spec.to", other, "spec.to"))
            return format("the migration %s moves these resources to another kind, and the two "
                          "would split their children; delete one of the two GroupMigrations",
                          json_text_at(other, "metadata.name"));
    return NULL;
}
