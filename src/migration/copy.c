#include "migration/copy.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "baton/ownership.h"
#include "kube/object/edit.h"
#include "migration/fields.h"
#include "migration/managers.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"
#define MAX_PATHS 5
#define MAX_DEPTH 100

bool is_field(struct span key)
{
    return !scan_equals(key, "apiVersion") && !scan_equals(key, "kind") &&
           !scan_equals(key, "metadata") && !scan_equals(key, "status");
}

/* True for a key of the ownership protocol, under any prefix. Such keys name versions of the old
 * operator, so they are not copied. */
static bool is_ownership_key(const char *key)
{
    return has_suffix(key, "/" BATON_OWNER_LABEL) || has_suffix(key, "/" BATON_DESIRED_LABEL) ||
           has_suffix(key, "/" BATON_CLAIM_ANNOTATION);
}

static bool is_copied_annotation(const struct migration_spec *spec, const char *key)
{
    return !json_object_get(spec->hold, key) && !after_prefix(key, "baton.dev/migrat");
}

static struct span whole_member(const struct scan *member)
{
    return span_between(member->key.data, span_end(member->value));
}

static void add_condition(struct buf *out, struct span condition)
{
    buf_add_json_with(out, condition, "observedGeneration", span_of(NULL));
}

/* Conditions are copied, because one may be the only record that work is finished. The condition in
 * spec.waitFor is left out, because the new operator must set it. */
static void add_conditions(struct buf *members, const char *wait_for, struct span conditions)
{
    AUTO_BUF struct buf kept = { 0 };
    for (struct scan it = scan_array(conditions); scan_next(&it);) {
        if (!scan_is_object(it.value) ||
            (wait_for && scan_equals(scan_get(it.value, "type"), wait_for)))
            continue;
        buf_separate(&kept, ",");
        add_condition(&kept, it.value);
    }
    if (!kept.size)
        return;
    buf_separate(members, ",");
    buf_printf(members, "\"conditions\":[%s]", buf_text(&kept));
}

/* Returns the status for the copy, which the caller frees. Generations refer to the old object, so
 * they are left out. */
static char *copied_status(const struct migration_spec *spec, struct span object)
{
    AUTO_BUF struct buf members = { 0 };
    for (struct scan it = scan_object(scan_get(object, "status")); scan_next(&it);) {
        if (scan_equals(it.key, "conditions") && *it.value.data == '[') {
            add_conditions(&members, spec ? spec->wait_for : NULL, it.value);
        } else if (!scan_equals(it.key, "observedGeneration") && !span_is(it.value, "null")) {
            buf_separate(&members, ",");
            buf_add_span(&members, whole_member(&it));
        }
    }
    return format("{%s}", buf_text(&members));
}

uint64_t wait_for_digest(const struct migration_spec *spec, struct span object)
{
    struct span condition = object_condition(object, or_empty(spec->wait_for));
    if (!spec->wait_for || !scan_is_object(condition))
        return 0;
    AUTO_BUF struct buf text = { 0 };
    add_condition(&text, condition);
    return hash_more(1, buf_span(&text));
}

/* The API server writes a custom resource's keys in sorted order, so equal objects have equal
 * text. */
uint64_t fields_digest(struct span object)
{
    uint64_t hash = hash_text("");
    for (struct scan it = scan_object(object); scan_next(&it);)
        if (is_field(it.key))
            hash = hash_more(hash, whole_member(&it));
    return hash;
}

uint64_t source_digest(const struct migration_spec *spec, struct span object,
                       const struct meta *meta)
{
    uint64_t hash = hash_more(hash_more(fields_digest(object), meta->labels), meta->owners);
    hash = hash_more(hash_more(hash, scan_get(meta->whole, "finalizers")), span_of(meta->uid));
    AUTO_FREE char *status = copied_status(spec, object);
    hash = hash_more(hash, span_of(status));
    for (struct scan it = scan_object(meta->annotations); scan_next(&it);) {
        AUTO_FREE char *key = scan_dup(it.key);
        if (is_copied_annotation(spec, key))
            hash = hash_more(hash, whole_member(&it));
    }
    return hash;
}

/* A merge patch sets an object's members one by one, and a list as a whole. */
static void add_value_digests(struct buf *out, uint64_t path, struct span value)
{
    if (scan_is_object(value))
        for (struct scan it = scan_object(value); scan_next(&it);)
            add_value_digests(out, hash_more(path, it.key), it.value);
    else if (!span_is(value, "null"))
        buf_printf(out, "=%" PRIx64 "\n", hash_more(path, value));
}

char *status_members(const struct migration_spec *spec, struct span object)
{
    AUTO_FREE char *status = copied_status(spec, object);
    struct buf names = { 0 };
    buf_add_char(&names, '\n');
    for (struct scan it = scan_object(span_of(status)); scan_next(&it);) {
        buf_printf(&names, "%.*s\n", SPAN_ARG(it.key));
        add_value_digests(&names, hash_more(1, it.key), it.value);
    }
    return buf_take(&names);
}

static void add_status(struct buf *out, struct span status, const char *members_there)
{
    AUTO_BUF struct buf members = { 0 };
    for (struct scan it = scan_object(status); scan_next(&it);) {
        AUTO_FREE char *name = format("\n%.*s\n", SPAN_ARG(it.key));
        if (!strstr(members_there, name)) {
            buf_separate(&members, ",");
            buf_add_span(&members, whole_member(&it));
        }
    }
    if (members.size)
        buf_printf(out, ",\"status\":{%s}", buf_text(&members));
}

static json_t *renamed_map(const struct migration_spec *spec, struct span map, bool annotations,
                           char **clash)
{
    json_t *renamed = json_object();
    for (struct scan it = scan_object(map); scan_next(&it);) {
        AUTO_FREE char *old = scan_dup(it.key), *key = renamed_key(spec, old);
        json_auto_t *value = json_parse(it.value);
        if (is_ownership_key(old) || (annotations && !is_copied_annotation(spec, old)))
            continue;
        if (json_object_get(renamed, key) && !json_equal(json_object_get(renamed, key), value) &&
            !*clash)
            *clash = format("renameKeys gives two values to the %s %s",
                            annotations ? "annotation" : "label", key);
        json_object_set(renamed, key, value);
    }
    return renamed;
}

/* Sets or removes each hold annotation under both its old and its renamed key, because the new
 * operator may know either. */
static void set_hold(const struct migration_spec *spec, json_t *annotations, bool held)
{
    const char *key;
    json_t *value;
    json_object_foreach (spec->hold, key, value) {
        AUTO_FREE char *renamed = renamed_key(spec, key);
        json_object_set(annotations, key, held ? value : json_null());
        json_object_set(annotations, renamed, held ? value : json_null());
    }
    json_object_set_new(annotations, COPY_UNFINISHED, held ? json_string("true") : json_null());
}

/* Converts last-applied-configuration too, which a client-side `kubectl apply` uses to find the
 * fields that a manifest has dropped. */
static void retype_last_applied(const struct migration_spec *spec, json_t *annotations,
                                const char *api_version)
{
    AUTO_FREE char *converted = fields_convert(
        spec, span_of(json_string_value(json_object_get(annotations, LAST_APPLIED))), NULL);
    json_auto_t *applied = json_parse(span_of(converted));
    json_object_del(annotations, LAST_APPLIED);
    if (!json_object_size(applied))
        return;
    json_object_set_new(applied, "apiVersion", json_string(api_version));
    json_object_set_new(applied, "kind", json_string(spec->to.kind));
    AUTO_FREE char *text = json_text(applied);
    json_object_set_new(annotations, LAST_APPLIED, json_string(text));
}

char *copy_body(const struct migration_spec *spec, struct span old, char **ret_clash)
{
    struct meta meta;
    meta_read(old, &meta);
    AUTO_FREE char *api_version = kind_api_version(&spec->to), *clash = NULL;
    json_t *annotations = renamed_map(spec, meta.annotations, true, &clash),
           *finalizers = json_array();
    retype_last_applied(spec, annotations, api_version);
    set_hold(spec, annotations, true);
    json_object_set_new(annotations, COPIED_FROM, json_string(meta.uid));
    json_object_set_new(annotations, COPIED_DIGEST,
                        json_sprintf("%016" PRIx64, fields_digest(old)));
    AUTO_STRINGS struct vec names = { 0 };
    for (struct scan it = scan_array(scan_get(meta.whole, "finalizers")); scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(it.value), *renamed = renamed_key(spec, or_empty(name));
        if (strings_add(&names, renamed))
            json_array_append_new(finalizers, json_printable(renamed));
    }
    json_auto_t *head = json_build(
        "{s:s,s:s,s:{s:s,s:s,s:o,s:o,s:o,s:o*}}", "apiVersion", api_version, "kind", spec->to.kind,
        "metadata", "name", meta.name, "namespace", meta.namespace, "labels",
        renamed_map(spec, meta.labels, false, &clash), "annotations", annotations, "finalizers",
        finalizers, "ownerReferences", json_parse(meta.owners));
    if (clash) {
        *ret_clash = take(&clash);
        return NULL;
    }
    struct buf body = { 0 };
    buf_add_json(&body, head);
    buf_truncate(&body, body.size - 1);
    for (struct scan it = scan_object(old); scan_next(&it);)
        if (is_field(it.key))
            buf_printf(&body, ",%.*s", SPAN_ARG(whole_member(&it)));
    AUTO_FREE char *status = copied_status(spec, old);
    add_status(&body, span_of(status), "");
    buf_add_char(&body, '}');
    return buf_take(&body);
}

char *status_patch(struct span copy_body, const char *members_there, int64_t version)
{
    struct buf patch = { 0 };
    buf_printf(&patch, "{\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"}", version);
    add_status(&patch, scan_get(copy_body, "status"), members_there);
    buf_add_char(&patch, '}');
    return buf_take(&patch);
}

char *hold_patch(const struct migration_spec *spec, int64_t version)
{
    return metadata_patch(json_build("{s:O}", "annotations", spec->hold), version);
}

char *release_hold_patch(const struct migration_spec *spec, struct span old_metadata,
                         int64_t version)
{
    json_t *annotations = json_object();
    set_hold(spec, annotations, false);
    const char *key;
    json_t *value;
    json_object_foreach (spec->hold, key, value) {
        AUTO_FREE char *renamed = renamed_key(spec, key);
        if (!others_set_annotation(old_metadata, key) ||
            !scan_equals(scan_get(scan_get(old_metadata, "annotations"), key),
                         json_string_value(value)))
            continue;
        json_object_del(annotations, key);
        json_object_del(annotations, renamed);
    }
    return metadata_patch(json_build("{s:o,s:o}", "annotations", annotations, "managedFields",
                                     managers_carried(spec, old_metadata)),
                          version);
}

static bool same_scalar(struct span a, struct span b)
{
    if (a.size == b.size && memcmp(a.data, b.data, a.size) == 0)
        return true;
    json_auto_t *first = json_parse(a), *second = json_parse(b);
    return json_equal(first, second);
}

static size_t compare(struct span old, struct span new, struct buf *path, struct vec *paths,
                      int depth)
{
    bool object = scan_is_object(old), array = *old.data == '[';
    size_t lost = 0, length = path->size, index = 0;
    if (span_is(old, "null"))
        return 0;
    if (!new.data ||
        (object || array ? *new.data != *old.data || depth == MAX_DEPTH : !same_scalar(old, new))) {
        if (paths->count < MAX_PATHS)
            vec_push(paths, xstrdup(buf_text(path)));
        return 1;
    }
    struct scan elements = scan_array(new);
    for (struct scan it = object ? scan_object(old) : scan_array(old); scan_next(&it);
         buf_truncate(path, length)) {
        AUTO_FREE char *key = scan_dup(it.key);
        if (array)
            buf_printf(path, "[%zu]", index++);
        else
            buf_printf(path, ".%s", or_empty(key));
        struct span other = object                 ? scan_get(new, or_empty(key))
                            : scan_next(&elements) ? elements.value
                                                   : span_of(NULL);
        if (depth || is_field(it.key))
            lost += compare(it.value, other, path, paths, depth + 1);
    }
    return lost;
}

size_t lost_fields(struct span old, struct span new, struct vec *paths)
{
    AUTO_BUF struct buf path = { 0 };
    return scan_is_object(old) ? compare(scan_value(old), scan_value(new), &path, paths, 0) : 0;
}

json_t *owners_moved(struct span owners, const char *old_uid, const struct kind *kind,
                     const char *name, const char *uid)
{
    static const char *const flags[] = { "controller", "blockOwnerDeletion" };
    AUTO_FREE char *api_version = kind_api_version(kind);
    json_auto_t *before = json_parse(owners);
    json_auto_t *new_owner = json_build("{s:s,s:s,s:s,s:s}", "apiVersion", api_version, "kind",
                                        kind->kind, "name", name, "uid", uid);
    json_t *after = json_array(), *owner;
    bool placed = false;
    size_t index;
    json_array_foreach (before, index, owner) {
        const char *its = json_string_at(owner, "uid");
        if (!same(its, old_uid) && !same(its, uid)) {
            json_array_append(after, owner);
            continue;
        }
        for (size_t i = 0; i < COUNT(flags); i++)
            if (json_object_get(owner, flags[i]) &&
                !json_is_true(json_object_get(new_owner, flags[i])))
                json_object_set(new_owner, flags[i], json_object_get(owner, flags[i]));
        if (!placed)
            json_array_append(after, new_owner);
        placed = true;
    }
    if (!placed)
        json_array_append(after, new_owner);
    return after;
}
