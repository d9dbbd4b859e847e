#include "kube/config/kubeconfig.h"

#include <errno.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "base/text.h"
#include "yaml/yaml.h"

enum field_type { TEXT, BASE64, FLAG, MAP, LIST };

/* The expected type of a kubeconfig field. A list has one member, which describes its elements. A
 * member named "*" stands for every key of a map. */
struct field_schema {
    const char *name;
    enum field_type type;
    const struct field_schema *members;
};

#define FIELDS(...) ((const struct field_schema[]){ __VA_ARGS__, { 0 } })
#define FIELD(name, type) \
    {                     \
        name, type, NULL  \
    }
#define MAP_OF(name, ...)              \
    {                                  \
        name, MAP, FIELDS(__VA_ARGS__) \
    }
#define LIST_OF(name, element)      \
    {                               \
        name, LIST, FIELDS(element) \
    }
#define NAMED(list, ...)                                                 \
    {                                                                    \
        list, LIST, FIELDS(MAP_OF("", FIELD("name", TEXT), __VA_ARGS__)) \
    }
#define TEXTS(name)                         \
    {                                       \
        name, LIST, FIELDS(FIELD("", TEXT)) \
    }
#define EXTENSIONS                                                  \
    {                                                               \
        "extensions", LIST, FIELDS(MAP_OF("", FIELD("name", TEXT))) \
    }

/* kubectl rejects a wrong type anywhere in a file, even in an entry that is not used. */
static const struct field_schema schema = MAP_OF(
    "", FIELD("apiVersion", TEXT), FIELD("kind", TEXT), FIELD("current-context", TEXT),
    MAP_OF("preferences", FIELD("colors", FLAG), EXTENSIONS), EXTENSIONS,
    NAMED("contexts", MAP_OF("context", FIELD("cluster", TEXT), FIELD("user", TEXT),
                             FIELD("namespace", TEXT), EXTENSIONS)),
    NAMED("clusters",
          MAP_OF("cluster", FIELD("server", TEXT), FIELD("tls-server-name", TEXT),
                 FIELD("certificate-authority", TEXT), FIELD("certificate-authority-data", BASE64),
                 FIELD("insecure-skip-tls-verify", FLAG), FIELD("proxy-url", TEXT),
                 FIELD("disable-compression", FLAG), EXTENSIONS)),
    NAMED("users",
          MAP_OF("user", FIELD("client-certificate", TEXT),
                 FIELD("client-certificate-data", BASE64), FIELD("client-key", TEXT),
                 FIELD("client-key-data", BASE64), FIELD("token", TEXT), FIELD("tokenFile", TEXT),
                 FIELD("username", TEXT), FIELD("password", TEXT), FIELD("as", TEXT),
                 FIELD("as-uid", TEXT), TEXTS("as-groups"), MAP_OF("as-user-extra", TEXTS("*")),
                 MAP_OF("auth-provider", FIELD("name", TEXT), MAP_OF("config", FIELD("*", TEXT))),
                 MAP_OF("exec", FIELD("apiVersion", TEXT), FIELD("command", TEXT), TEXTS("args"),
                        NAMED("env", FIELD("value", TEXT)), FIELD("installHint", TEXT),
                        FIELD("provideClusterInfo", FLAG), FIELD("interactiveMode", TEXT)),
                 EXTENSIONS)));

struct kubeconfig_file {
    const char *name;
    json_t *root, *lines;
};

/* Returns "FILE:LINE" for the value at `path`, or "FILE" if the line is unknown. The caller frees
 * the result. */
static char *locate(const struct kubeconfig_file *file, const char *path)
{
    json_int_t line = json_integer_value(json_object_get(file->lines, path));
    return line ? format("%s:%lld", file->name, (long long)line) : xstrdup(file->name);
}

/* Returns NULL if the value has the expected type, and otherwise a phrase with the problem and the
 * fix. */
static const char *type_mismatch(const json_t *value, enum field_type type)
{
    AUTO_BUF struct buf bytes = { 0 };
    if (type == MAP)
        return json_is_object(value) ? NULL : "must be a map; write \"key: value\" lines in it";
    if (type == LIST)
        return json_is_array(value) ? NULL : "must be a list; start each entry with \"- \"";
    if (type == FLAG)
        return json_is_boolean(value) ? NULL : "must be true or false, without quotes";
    if (!json_is_string(value))
        return "must be text; put the value in quotes";
    if (type == BASE64 && !buf_add_from_base64(&bytes, span_of(json_string_value(value))))
        return "is not base64; encode the whole PEM file with base64, without blanks";
    return NULL;
}

static int check_type(const struct kubeconfig_file *file, json_t *value,
                      const struct field_schema *field, const char *path, struct error *err)
{
    if (json_is_null(value))
        return 0;
    const char *problem = type_mismatch(value, field->type), *key;
    if (problem) {
        AUTO_FREE char *place = locate(file, path);
        return fail(err, "%s: %s %s", place, *path ? path + 1 : "a kubeconfig", problem);
    }
    size_t index;
    json_t *member;
    json_array_foreach (value, index, member) {
        AUTO_FREE char *inner = format("%s.%zu", path, index);
        if (check_type(file, member, field->members, inner, err) < 0)
            return -1;
    }
    json_object_foreach (value, key, member) {
        const struct field_schema *known = field->members;
        while (known->name && !same(known->name, key) && !same(known->name, "*"))
            known++;
        AUTO_FREE char *inner = format("%s.%s", path, key);
        if (known->name && check_type(file, member, known, inner, err) < 0)
            return -1;
    }
    return 0;
}

static int check_header(const struct kubeconfig_file *file, const char *path, const char *wanted,
                        struct error *err)
{
    const char *value = json_string_at(file->root, path);
    if (is_empty(value) || same(value, wanted))
        return 0;
    AUTO_FREE char *place = locate(file, path);
    return fail(err,
                "%s: %s is \"%s\", but a kubeconfig must have \"%s\"; correct it, or name "
                "another file",
                place, path + 1, value, wanted);
}

/* Returns the file's directory as an absolute path, which stays valid if the working directory
 * changes. Symbolic links are not followed. */
static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    int length = slash ? (int)(slash - path + 1) : 0;
    AUTO_FREE char *working = *path == '/' ? NULL : getcwd(NULL, 0);
    return format("%s%s%.*s", or_empty(working), working ? "/" : "", length, path);
}

/* Merges a file's clusters, users or contexts. The first file that defines a name supplies the
 * whole entry. */
static int merge_entries(const struct kubeconfig_file *file, const char *noun, struct map *entries,
                         struct error *err)
{
    AUTO_FREE char *list = format("%ss", noun);
    json_auto_t *seen = must(json_object());
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(file->root, list), index, item) {
        const char *name = json_text_at(item, "name");
        AUTO_FREE char *path = format(".%s.%zu", list, index);
        AUTO_FREE char *place = locate(file, path);
        if (json_object_get(seen, name))
            return fail(err, "%s: there are two %s named \"%s\"; rename or remove one", place, list,
                        name);
        json_object_set_new(seen, name, json_true());
        if (map_get(entries, name))
            continue;
        struct kubeconfig_entry *entry = NEW(struct kubeconfig_entry);
        *entry =
            (struct kubeconfig_entry){ xstrdup(name), format("%s: %s \"%s\"", place, noun, name),
                                       directory_of(file->name),
                                       json_incref(json_object_get(item, noun)) };
        map_put(entries, entry->name, entry);
    }
    return 0;
}

static int merge_file(struct kubeconfig *merged, const char *path, bool required, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    buf_separate(&merged->searched, ", ");
    buf_add_text(&merged->searched, path);
    struct error why;
    if (file_read(path, KUBECONFIG_MAX_FILE, &text, &why) < 0) {
        if (errno == ENOENT && !required)
            return 0;
        return fail(err, "%s; name a readable kubeconfig with --kubeconfig or KUBECONFIG",
                    why.message);
    }
    merged->found = true;
    json_auto_t *lines = must(json_object());
    json_auto_t *root = yaml_read_with_lines(buf_span(&text), path, lines, err);
    struct kubeconfig_file file = { path, root, lines };
    if (!root || check_type(&file, root, &schema, "", err) < 0 ||
        check_header(&file, ".kind", "Config", err) < 0 ||
        check_header(&file, ".apiVersion", "v1", err) < 0 ||
        merge_entries(&file, "cluster", &merged->clusters, err) < 0 ||
        merge_entries(&file, "user", &merged->users, err) < 0 ||
        merge_entries(&file, "context", &merged->contexts, err) < 0)
        return -1;
    const char *current = json_string_at(root, "current-context");
    if (!merged->current_context && !is_empty(current))
        merged->current_context = xstrdup(current);
    return 0;
}

int kubeconfig_load(const char *path, struct kubeconfig *ret, struct error *err)
{
    AUTO(kubeconfig_free) struct kubeconfig merged = { 0 };
    AUTO_STRINGS struct vec paths = { 0 };
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
    if (!is_empty(path)) {
        strings_add(&paths, path);
    } else if (!is_empty(list)) {
        for (struct span rest = span_of(list), field; span_split(&rest, ':', &field);) {
            AUTO_FREE char *name = xstrndup(field.data, field.size);
            if (*name)
                strings_add(&paths, name);
        }
    } else if (!is_empty(home)) {
        vec_push(&paths, format("%s/.kube/config", home));
    }
    VEC_FOREACH (const char *, name, &paths)
        if (merge_file(&merged, name, !is_empty(path), err) < 0)
            return -1;
    *ret = merged;
    merged = (struct kubeconfig){ 0 };
    return 0;
}

static void free_entries(struct map *entries)
{
    MAP_FOREACH (struct kubeconfig_entry *, entry, entries) {
        free(entry->name);
        free(entry->place);
        free(entry->directory);
        json_decref(entry->fields);
        free(entry);
    }
    map_free(entries);
}

void kubeconfig_free(struct kubeconfig *kubeconfig)
{
    free_entries(&kubeconfig->clusters);
    free_entries(&kubeconfig->users);
    free_entries(&kubeconfig->contexts);
    free(take(&kubeconfig->current_context));
    buf_free(&kubeconfig->searched);
}

const char *kubeconfig_text(const struct kubeconfig_entry *entry, const char *field)
{
    const char *text = json_string_at(entry->fields, field);
    return is_empty(text) ? NULL : text;
}

char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *field)
{
    const char *path = kubeconfig_text(entry, field);
    return !path || *path == '/' ? xstrdup(path) : format("%s%s", entry->directory, path);
}
