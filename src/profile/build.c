/* Selects a profile, and adds the flags to it. */
#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"
#include "profile/profile.h"
#include "yaml/yaml.h"

const struct embedded_file *profile_file(const char *name)
{
    for (const struct embedded_file *file = profile_files; file->path; file++)
        if (same(after_prefix(file->path, name), ".yaml"))
            return file;
    return NULL;
}

static json_t *read_document(struct span text, const char *name, struct error *err)
{
    AUTO(profile_free) struct profile checked = { 0 };
    json_auto_t *document = yaml_read_strict(text, name, err);
    if (document && profile_read(document, &checked, err) < 0) {
        error_wrap(err, "%s", name);
        return NULL;
    }
    return take(&document);
}

static json_t *load_named(const char *name, struct error *err)
{
    const struct embedded_file *file = profile_file(name);
    AUTO_BUF struct buf text = { 0 };
    if (same(name, "none"))
        return json_object();
    if (file || *name == '{')
        return read_document(span_of(file ? file->text : name), file ? name : "--profile", err);
    if (file_read(name, PROFILE_MAX_SIZE, &text, err) == 0)
        return read_document(buf_span(&text), name, err);
    if (errno == ENOENT)
        error_set(err, "--profile \"%s\" is neither a file nor in `baton profile list`", name);
    return NULL;
}

/* Returns the image's name without registry, tag and digest. The caller frees it. */
static char *image_path(const char *image)
{
    size_t first = strcspn(image, "/");
    bool registry = image[first] && strcspn(image, ".:") < first;
    const char *path = registry ? image + first + 1 : image;
    return xstrndup(path, strcspn(path, ":@"));
}

static bool knows_image(const json_t *document, const char *image)
{
    AUTO_FREE char *path = image_path(image);
    AUTO_FREE char *given = format("/%s", path);
    size_t index;
    json_t *known;
    json_array_foreach (json_object_get(document, "images"), index, known) {
        AUTO_FREE char *known_path = image_path(json_string_value(known));
        AUTO_FREE char *ending = format("/%s", known_path);
        if (has_suffix(given, ending))
            return true;
    }
    return false;
}

static json_t *find_kind(const json_t *document, const char *resource)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(document, "kinds"), index, entry)
        if (same(json_string_at(entry, "resource"), resource))
            return entry;
    return NULL;
}

/* Returns the built-in profile that lists the image, or else one that lists the kind, or else an
 * empty document. */
static json_t *load_known(const char *image, const char *resource, struct error *err)
{
    json_auto_t *by_kind = NULL;
    for (const struct embedded_file *file = profile_files; file->path; file++) {
        json_auto_t *document = read_document(span_of(file->text), file->path, err);
        if (!document || (image && knows_image(document, image)))
            return take(&document);
        if (!by_kind && resource && find_kind(document, resource))
            by_kind = take(&document);
    }
    return by_kind ? take(&by_kind) : json_object();
}

static json_t *load(const struct profile_flags *flags, const char *image,
                    const struct kind_resolver *resolver, struct error *err)
{
    if (flags->profile)
        return load_named(flags->profile, err);
    json_t *document = load_known(image, NULL, err);
    VEC_FOREACH (const char *, spelling, &flags->resources) {
        struct resolved_kind kind = { 0 };
        if (!document || json_object_size(document) ||
            resolver->resolve(spelling, &kind, resolver->arg, err) < 0)
            break; /* add_kind() reports a spelling that does not resolve */
        json_decref(document);
        document = load_known(NULL, kind.resource, err);
    }
    return document;
}

int kind_resolve_by_spelling(const char *spelling, struct resolved_kind *ret, void *unused UNUSED,
                             struct error *err)
{
    const char *dot = strchr(spelling, '.'), *group = dot ? dot + 1 : "";
    const char *next = strchr(group, '.');
    bool versioned = next && group[0] == 'v' && isdigit((unsigned char)group[1]);
    AUTO_FREE char *plural_name = xstrndup(spelling, strcspn(spelling, "."));
    AUTO_FREE char *version = xstrndup(group, versioned ? (size_t)(next - group) : 0);
    group = versioned ? next + 1 : group;
    if (!dot || !is_dns_label(plural_name) || (*group && !is_dns_subdomain(group)))
        return fail(err,
                    "spell \"%s\" PLURAL.GROUP, as `kubectl api-resources -o name` does (a core "
                    "kind: PLURAL.v1.)",
                    spelling);
    AUTO_FREE char *resource = kind_name(&(struct kind){ .group = group, .plural = plural_name });
    *ret = (struct resolved_kind){ 0 };
    text_copy(ret->resource, sizeof ret->resource, resource);
    text_copy(ret->version, sizeof ret->version, version);
    return 0;
}

struct builder {
    json_t *document;
    const struct kind_resolver *resolver;
    struct vec named; /* the kinds that flags have added */
};

static void set_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, json_printable(text));
}

/* Adds a kind to the document. `argument` is RESOURCE, or RESOURCE=FIELD for --follower. */
static int add_kind(struct builder *builder, const char *flag, const char *argument,
                    struct error *err)
{
    const char *equals = strchr(argument, '=');
    AUTO_FREE char *spelling = xstrndup(argument, strcspn(argument, "="));
    struct resolved_kind kind = { 0 };
    if (builder->resolver->resolve(spelling, &kind, builder->resolver->arg, err) < 0)
        return fail_in(err, "%s", flag);
    if (!strings_add(&builder->named, kind.resource))
        return fail(err, "%s %s: that kind is named twice", flag, argument);
    json_t *entry = find_kind(builder->document, kind.resource);
    if (!entry) {
        const json_t *settings = json_object_get(builder->document, "otherKinds");
        entry = must(settings ? json_deep_copy(settings) : json_object());
        set_text(entry, "resource", kind.resource);
        json_array_append_new(json_ensure_array(builder->document, "kinds"), entry);
    }
    if (*kind.version)
        set_text(entry, "version", kind.version);
    if (kind.cluster_scoped)
        set_text(entry, "scope", "Cluster");
    if (equals)
        set_text(entry, "follows", equals + 1);
    return 0;
}

/* Returns the VALUE of "[RESOURCE=]VALUE". */
static const char *value_of(const char *argument)
{
    return strchr(argument, '=') ? strchr(argument, '=') + 1 : argument;
}

/* Applies each "[RESOURCE=]VALUE" to its kind. An argument without RESOURCE applies to every kind
 * that is not a dependent, and with `dependents_too` to all kinds. */
static int set_on_kinds(struct builder *builder, const char *flag, const struct vec *arguments,
                        bool dependents_too, void (*set)(json_t *entry, const char *value),
                        struct error *err)
{
    VEC_FOREACH (const char *, argument, arguments) {
        const char *value = value_of(argument);
        AUTO_FREE char *spelling = xstrndup(argument, strcspn(argument, "="));
        struct resolved_kind kind = { 0 };
        if (value != argument) {
            if (builder->resolver->resolve(spelling, &kind, builder->resolver->arg, err) < 0)
                return fail_in(err, "%s", flag);
            if (!find_kind(builder->document, kind.resource))
                return fail(err, "%s %s: name that kind with --resource too", flag, argument);
        }
        size_t index;
        json_t *entry;
        json_array_foreach (json_object_get(builder->document, "kinds"), index, entry)
            if (value != argument ? same(json_string_at(entry, "resource"), kind.resource)
                                  : dependents_too || !json_object_get(entry, "follows"))
                set(entry, value);
    }
    return 0;
}

/* Appends `item` to the array `name` of `parent`, unless it is already there. Steals `item`. */
static void add_unique(json_t *parent, const char *name, json_t *item)
{
    json_t *list = json_ensure_array(parent, name), *other;
    json_auto_t *owned = item;
    size_t index;
    json_array_foreach (list, index, other)
        if (json_equal(other, owned))
            return;
    json_array_append(list, owned);
}

static void add_texts(json_t *parent, const char *name, const struct vec *texts)
{
    VEC_FOREACH (const char *, text, texts)
        add_unique(parent, name, json_printable(text));
}

static const char *lease_name(const char *lease)
{
    return strchr(lease, '/') ? strchr(lease, '/') + 1 : lease;
}

/* Adds an --election-lease. If the profile has a Lease of that name, the flag can only change its
 * namespace. */
static void add_election_lease(json_t *document, const char *lease)
{
    json_t *leases = json_ensure_array(document, "electionLeases"), *known;
    size_t index;
    json_array_foreach (leases, index, known)
        if (same(lease_name(json_string_value(known)), lease_name(lease))) {
            if (strchr(lease, '/'))
                json_array_set_new(leases, index, json_printable(lease));
            return;
        }
    json_array_append_new(leases, json_printable(lease));
}

static void set_view(json_t *entry, const char *view)
{
    set_text(entry, "view", view);
}

static void add_label_tie(json_t *entry, const char *key)
{
    add_unique(entry, "ties", json_build("{s:o}", "label", json_printable(key)));
}

static void add_annotation_tie(json_t *entry, const char *key)
{
    add_unique(entry, "ties", json_build("{s:o}", "annotation", json_printable(key)));
}

static void set_pause_annotation(json_t *entry, const char *argument)
{
    AUTO_FREE char *key = xstrndup(argument, strcspn(argument, "="));
    json_object_set_new(entry, "pause",
                        json_build("{s:o,s:o}", "annotation", json_printable(key), "value",
                                   json_printable(value_of(argument))));
    set_view(entry, "paused");
}

static int add_flags(struct builder *builder, const struct profile_flags *flags, struct error *err)
{
    VEC_FOREACH (const char *, resource, &flags->resources)
        if (add_kind(builder, "--resource", resource, err) < 0)
            return -1;
    VEC_FOREACH (const char *, follower, &flags->followers)
        if (add_kind(builder, "--follower", follower, err) < 0)
            return -1;
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(builder->document, "kinds"), index, entry) {
        if (flags->pause_annotation)
            set_pause_annotation(entry, flags->pause_annotation);
        if (!json_object_get(entry, "follows"))
            add_texts(entry, "busy", &flags->busy_when);
    }
    VEC_FOREACH (const char *, lease, &flags->election_leases)
        add_election_lease(builder->document, lease);
    add_texts(builder->document, "shared", &flags->shared);
    add_texts(builder->document, "watchNamespaces", &flags->watch_namespaces);
    if (set_on_kinds(builder, "--view", &flags->views, true, set_view, err) < 0 ||
        set_on_kinds(builder, "--child-label", &flags->child_labels, false, add_label_tie, err) < 0)
        return -1;
    return set_on_kinds(builder, "--child-annotation", &flags->child_annotations, false,
                        add_annotation_tie, err);
}

int profile_build(const struct profile_flags *flags, const char *image,
                  const struct kind_resolver *resolver, struct profile *profile, struct error *err)
{
    json_auto_t *document = load(flags, image, resolver, err);
    if (!document)
        return -1;
    const char *name = json_string_at(document, "name");
    if (json_string_at(document, "refuse"))
        return fail(err, "two versions of %s cannot share its resources: %s",
                    name ? name : "this operator", json_string_at(document, "refuse"));
    struct builder builder = { document, resolver, { 0 } };
    int result = add_flags(&builder, flags, err);
    vec_free_all(&builder.named);
    if (result < 0 || profile_read(document, profile, err) < 0)
        return -1;
    profile->built_in = name && (!flags->profile || profile_file(flags->profile));
    if (!profile->kind_count && name)
        return fail(err, "the profile %s has no kinds; name the operator's with --resource", name);
    if (!profile->kind_count)
        return fail(err, "--resource or --profile is required: give the kind that the operator "
                         "reconciles, or a profile from `baton profile list`");
    return 0;
}

static int check_all(const struct vec *values, bool (*valid)(const char *), const char *flag,
                     const char *expected, struct error *err)
{
    VEC_FOREACH (const char *, value, values)
        if (!valid(value))
            return fail(err, "%s \"%s\" is not %s", flag, value, expected);
    return 0;
}

static bool is_follower(const char *text)
{
    return *text != '=' && value_of(text) != text && is_field_path(span_of(value_of(text)));
}

static bool is_child_key(const char *text)
{
    return is_label_key(value_of(text));
}

/* Validates a flag's values with profile_read(), as the list `member` of an otherwise empty
 * profile. */
static int check_as_list(const struct vec *values, const char *flag, const char *member,
                         struct error *err)
{
    AUTO(profile_free) struct profile profile = { 0 };
    json_auto_t *document = json_object();
    add_texts(document, member, values);
    if (profile_read(document, &profile, err) < 0)
        return fail(err, "%s%s", flag, err->message + strlen(member) + strlen(":"));
    return 0;
}

static bool is_view_choice(const char *text)
{
    const char *view = value_of(text);
    return same(view, "hidden") || same(view, "paused") || same(view, "visible");
}

int profile_flags_check(const struct profile_flags *flags, struct error *err)
{
    const char *pause = flags->pause_annotation;
    AUTO_FREE char *pause_key = pause ? xstrndup(pause, strcspn(pause, "=")) : NULL;
    if (pause && (value_of(pause) == pause || !is_label_key(pause_key)))
        return fail(err, "--pause-annotation \"%s\" is not KEY=VALUE", pause);
    VEC_FOREACH (const char *, expression, &flags->busy_when)
        if (expression_check(expression, err) < 0)
            return fail_in(err, "--busy-when");
    if (check_all(&flags->followers, is_follower, "--follower",
                  "RESOURCE=FIELD, such as backups=.spec.cluster.name", err) < 0 ||
        check_all(&flags->views, is_view_choice, "--view", "hidden, paused or visible", err) < 0 ||
        check_all(&flags->child_labels, is_child_key, "--child-label",
                  "a label's key, such as cluster-name", err) < 0 ||
        check_all(&flags->child_annotations, is_child_key, "--child-annotation",
                  "an annotation's key, such as example.com/cluster", err) < 0 ||
        check_as_list(&flags->election_leases, "--election-lease", "electionLeases", err) < 0 ||
        check_as_list(&flags->shared, "--shared", "shared", err) < 0 ||
        check_as_list(&flags->watch_namespaces, "--watch-namespace", "watchNamespaces", err) < 0)
        return -1;
    /* A pipe can be read only once, so it is checked when the profile is built. */
    struct stat file;
    if (!flags->profile || (stat(flags->profile, &file) == 0 && S_ISFIFO(file.st_mode)))
        return 0;
    json_auto_t *named = load_named(flags->profile, err);
    return named ? 0 : -1;
}
