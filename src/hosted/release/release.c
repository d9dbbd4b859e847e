#include "hosted/release/release.h"

#include <strings.h>

#include "base/text.h"
#include "hosted/release/component.h"
#include "yaml/parse.h"
#include "yaml/yaml.h"

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS
#define MAX_FILE_NAME 100
#define MAX_VERSION 63
#define MAX_VERSION_DIGITS 9

struct release_parser {
    struct vec components; /* the components so far, in the order of the files */
    size_t json_size, expanded;
    struct refusal *refusal;
};

bool release_version_parse(const char *text, struct release_version *ret)
{
    if (!text || strlen(text) > MAX_VERSION)
        return false;
    text += *text == 'v';
    int64_t numbers[3];
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (i && *text++ != '.')
            return false;
        size_t size = strspn(text, DIGITS);
        if (size > MAX_VERSION_DIGITS || !parse_integer((struct span){ text, size }, &numbers[i]))
            return false;
        text += size;
    }
    if (*text && (!strchr("-+", *text) || !text[1] || text[strspn(text, WORD ".-+")]))
        return false;
    *ret = (struct release_version){ (long)numbers[0], (long)numbers[1], (long)numbers[2] };
    return true;
}

bool release_takes_file(const char *name)
{
    const char *base = strrchr(name, '/'), *extension = strrchr(name, '.');
    return *(base ? base + 1 : name) != '.' && extension &&
           (strcasecmp(extension, ".yaml") == 0 || strcasecmp(extension, ".yml") == 0);
}

int release_check_size(size_t files, size_t bytes, struct refusal *refusal)
{
    if (files > RELEASE_MAX_FILES)
        return fail_as(refusal, "ReleaseTooLarge",
                       "the release has more than the limit of %d files; merge some of them",
                       RELEASE_MAX_FILES);
    if (bytes > RELEASE_MAX_BYTES)
        return fail_as(refusal, "ReleaseTooLarge",
                       "the release's files are larger than the limit of %zu KiB in all; move bulk "
                       "data into an image",
                       RELEASE_MAX_BYTES / KIB);
    return 0;
}

/* Returns the level NN of a file that is named NN_name.yaml, and -1 for any other name. */
static int level_of(const char *name)
{
    size_t length = strlen(name);
    if (strspn(name, DIGITS) != 2 || name[2] != '_' || !has_suffix(name, ".yaml") ||
        length <= strlen("NN_.yaml") || length > MAX_FILE_NAME || name[strspn(name, WORD "._-")])
        return -1;
    return (name[0] - '0') * 10 + name[1] - '0';
}

static int add_object(struct release_parser *parser, const char *file, json_t *object)
{
    struct refusal *refusal = parser->refusal;
    if (parser->components.count == RELEASE_MAX_OBJECTS)
        return fail_as(refusal, "ReleaseTooLarge",
                       "the release has more than the limit of %d objects; use fewer",
                       RELEASE_MAX_OBJECTS);
    struct component *component = component_read(object, refusal);
    if (!component)
        return -1;
    component->level = level_of(file);
    component->file = xstrdup(file);
    vec_push(&parser->components, component);
    VEC_FOREACH (const struct component *, other, &parser->components)
        if (other != component && other->kind == component->kind &&
            same(other->name, component->name))
            return fail_as(refusal, "ReleaseInvalid", "%s %s is already in %s; keep only one",
                           component_kinds[other->kind]->kind, other->name, other->file);
    parser->json_size += strlen(component->manifest);
    if (parser->json_size > RELEASE_MAX_JSON)
        return fail_as(refusal, "ReleaseTooLarge",
                       "the release's objects are larger than the limit of %zu MiB of JSON; move "
                       "bulk data into an image",
                       RELEASE_MAX_JSON / MIB);
    return 0;
}

static int add_document(struct release_parser *parser, const char *file, json_t *document)
{
    json_auto_t *objects = must(json_array());
    struct error err;
    if (yaml_flatten(document, objects, &err) < 0)
        return fail_as(parser->refusal, "ReleaseInvalid", "%s", err.message);
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (add_object(parser, file, json_array_get(objects, i)) < 0)
            return -1;
    return 0;
}

/* Returns the number of the document's first line that is neither blank nor a comment. */
static size_t first_line(const struct yaml_document *document)
{
    size_t number = document->line;
    for (struct span rest = document->text, line; span_split(&rest, '\n', &line); number++) {
        line = span_trim(line);
        if (line.size && *line.data != '#')
            break;
    }
    return number;
}

static int add_file(struct release_parser *parser, const struct release_file *file)
{
    if (level_of(file->name) < 0)
        return fail_as(parser->refusal, "ReleaseInvalid",
                       "%.*s is misnamed; call it NN_name.yaml, with two digits for its level and "
                       "a name of letters, digits, '.', '_' and '-'",
                       MAX_FILE_NAME, file->name);
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    struct error err;
    if (yaml_read_all_sharing(buf_span(&file->content), file->name, &parser->expanded, &stream,
                              &err) < 0)
        return fail_as(parser->refusal,
                       parser->expanded > YAML_MAX_EXPANSION ? "ReleaseTooLarge" : "ReleaseInvalid",
                       "%s", err.message);
    /* An empty file is probably the result of a failed export, and accepting it would prune its
     * component. A file with only comments is taken to be empty on purpose. */
    if (!stream.documents.count && !span_contains(buf_span(&stream.text), "#"))
        return fail_as(parser->refusal, "ReleaseInvalid",
                       "%s is empty; write it again, or remove it", file->name);
    VEC_FOREACH (const struct yaml_document *, document, &stream.documents)
        if (add_document(parser, file->name, document->value) < 0)
            return fail_in(&parser->refusal->error, "%s:%zu", file->name, first_line(document));
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct release_file *const *)a)->name,
                  (*(struct release_file *const *)b)->name);
}

static int add_files(struct release_parser *parser, struct vec *files)
{
    size_t bytes = 0;
    VEC_FOREACH (const struct release_file *, file, files)
        bytes += file->content.size;
    if (release_check_size(files->count, bytes, parser->refusal) < 0)
        return -1;
    vec_sort(files, by_name);
    const char *previous = NULL;
    VEC_FOREACH (const struct release_file *, file, files) {
        if (previous && same(previous, file->name))
            return fail_as(parser->refusal, "ReleaseInvalid",
                           "the release has two files called %s; keep only one", previous);
        if (add_file(parser, file) < 0)
            return -1;
        previous = file->name;
    }
    if (!parser->components.count)
        return fail_as(parser->refusal, "ReleaseInvalid",
                       "the release has no objects; put them in files called NN_name.yaml");
    return 0;
}

static int by_apply_order(const void *a, const void *b)
{
    const struct component *first = *(struct component *const *)a;
    const struct component *second = *(struct component *const *)b;
    if (first->level != second->level)
        return first->level - second->level;
    if (first->kind != second->kind)
        return (int)first->kind - (int)second->kind;
    return strcmp(first->name, second->name);
}

struct release *release_read(struct vec *files, const char *version, struct refusal *refusal)
{
    struct release_version parsed;
    if (!release_version_parse(version, &parsed)) {
        refusal_set(refusal, "ReleaseInvalid", "\"%.80s\" is not a version; " RELEASE_VERSION_RULE,
                    or_empty(version));
        return NULL;
    }
    struct release_parser parser = { .refusal = refusal };
    int result = add_files(&parser, files);
    struct release *release = NEW(struct release);
    *release = (struct release){ .version = xstrdup(version), .components = parser.components };
    if (result < 0) {
        release_free(release);
        return NULL;
    }
    vec_sort(&release->components, by_apply_order);
    return release;
}

void release_files_free(struct vec *files)
{
    VEC_FOREACH (struct release_file *, file, files) {
        free(file->name);
        buf_free(&file->content);
    }
    vec_free_all(files);
}

void release_free(struct release *release)
{
    if (!release)
        return;
    VEC_FOREACH (struct component *, component, &release->components)
        component_free(component);
    vec_free(&release->components);
    free(release->version);
    free(release->digest);
    free(release);
}
