/* Reads GroupMigrations from a file, and says at which line one is wrong. */
#include "base/text.h"
#include "cli/input.h"
#include "cli/migrations.h"
#include "cli/schema.h"

static bool same_kind(const json_t *a, const json_t *b)
{
    return json_equal(json_at(a, "group"), json_at(b, "group")) &&
           json_equal(json_at(a, "kind"), json_at(b, "kind"));
}

/* Each check extends `path` to the value at fault. */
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
    AUTO_FREE char *api_version = kind_api_version(&kind_migration);
    json_t *other;
    size_t index;
    if (!same(json_string_at(object, "kind"), kind_migration.kind) ||
        !same(json_string_at(object, "apiVersion"), api_version))
        return fail(err, "this is no GroupMigration of %s; the file may hold nothing else",
                    api_version);
    if (!is_dns_subdomain(name))
        return fail(err, "give it a metadata.name; " DNS_LABEL_RULE);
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

static int add_document(const char *file, const struct yaml_document *document, json_t *migrations,
                        struct error *err)
{
    json_auto_t *objects = json_array();
    struct error cause;
    json_t *object;
    size_t index;
    if (yaml_flatten(document->value, objects, &cause) < 0)
        return fail(err, "%s:%zu: %s", file, input_line(document, ""), cause.message);
    json_array_foreach (objects, index, object) {
        AUTO_BUF struct buf path = { 0 };
        if (object != document->value)
            buf_printf(&path, ".items.%zu", index);
        if (check_object(object, migrations, &path, &cause) < 0)
            return fail(err, "%s:%zu: %s%s%s", file, input_line(document, buf_text(&path)),
                        path.size ? path.data + 1 : "", path.size ? ": " : "", cause.message);
        json_array_append(migrations, object);
    }
    return 0;
}

json_t *migrations_from_file(const char *path, struct error *err)
{
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    json_auto_t *migrations = json_array();
    if (input_read(path, &stream, err) < 0)
        return NULL;
    VEC_FOREACH (const struct yaml_document *, document, &stream.documents)
        if (add_document(input_name(path), document, migrations, err) < 0)
            return NULL;
    if (json_array_size(migrations))
        return take(&migrations);
    error_set(err, "%s holds no GroupMigration", input_name(path));
    return NULL;
}
