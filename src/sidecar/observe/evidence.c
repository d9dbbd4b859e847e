#include "sidecar/observe/evidence.h"

#include <ctype.h>

#include "base/text.h"
#include "kube/object/selector.h"

#define MAX_NOTES 500 /* limit on each of: kinds, namespaces, Leases, reads, problems */
#define MAX_OBJECTS 2000
#define MAX_OBJECTS_BY_OWNER 20
#define MAX_RESOURCES 20000 /* limit for each kind */
#define MAX_SAMPLES 50
#define MAX_MEMBERS 100 /* limit on an object's fields, labels, annotations or owners */
#define MAX_FIELD_DEPTH 4

void evidence_init(struct evidence *evidence, const struct profile *given, const char *namespace)
{
    *evidence = (struct evidence){ given, namespace, .samples_by_owner = json_object() };
}

void evidence_free(struct evidence *evidence)
{
    VEC_FOREACH (struct seen_kind *, kind, &evidence->kinds) {
        free(kind->resource);
        free(kind->group);
        free(kind->name);
        vec_free_all(&kind->namespaces);
        vec_free_all(&kind->true_conditions);
        json_decref(kind->keys);
        json_decref(kind->namespace_of);
        json_decref(kind->samples);
    }
    VEC_FOREACH (struct seen_object *, object, &evidence->objects) {
        free(object->title);
        free(object->namespace);
        free(object->name);
        json_decref(object->labels);
        json_decref(object->annotations);
        json_decref(object->owners);
    }
    struct vec *lists[] = { &evidence->kinds, &evidence->objects, &evidence->leases,
                            &evidence->start_reads, &evidence->problems };
    for (size_t i = 0; i < COUNT(lists); i++)
        vec_free_all(lists[i]);
    map_free(&evidence->objects_by_title);
    json_decref(evidence->samples_by_owner);
}

static void note(struct vec *list, const char *text)
{
    if (list->count < MAX_NOTES)
        strings_add(list, text);
}

void evidence_add_problem(struct evidence *evidence, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    note(&evidence->problems, message);
}

struct seen_kind *evidence_kind(const struct evidence *evidence, const char *resource)
{
    VEC_FOREACH (struct seen_kind *, kind, &evidence->kinds)
        if (same(kind->resource, resource))
            return kind;
    return NULL;
}

const struct seen_kind *evidence_owner_kind(const struct evidence *evidence, const json_t *owner)
{
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
        if (kind->name && same(kind->name, json_string_at(owner, "kind")) &&
            same(kind->group, json_string_at(owner, "group")))
            return kind;
    return NULL;
}

static bool is_custom(const char *group)
{
    return strchr(group, '.') && !has_suffix(group, ".k8s.io");
}

static bool is_within(const char *group, const char *domain)
{
    AUTO_FREE char *suffix = format(".%s", domain);
    return same(group, domain) || has_suffix(group, suffix);
}

bool evidence_is_operators(const struct evidence *evidence, const struct seen_kind *kind)
{
    if (profile_kind(evidence->given, kind->resource))
        return true;
    for (size_t i = 0; is_custom(kind->group) && i < evidence->given->kind_count; i++) {
        const char *group = after_prefix(strchr(evidence->given->kinds[i].resource, '.'), ".");
        if (group && (is_within(kind->group, group) || is_within(group, kind->group)))
            return true;
    }
    return is_custom(kind->group) && kind->status_written;
}

bool seen_kind_has(const struct seen_kind *kind, const char *namespace, const char *name)
{
    AUTO_FREE char *key = object_key(kind->cluster_scoped ? NULL : namespace, name);
    return json_object_get(kind->keys, key) != NULL;
}

bool mentions_kind(const char *text, const struct seen_kind *kind)
{
    const char *name = or_empty(kind->name), *word = name;
    for (const char *at = name; *at; at++)
        if (isupper((unsigned char)*at) && islower((unsigned char)at[1]))
            word = at;
    return *word && strcasestr(text, word);
}

void evidence_name_kind(struct seen_kind *seen, const struct kind *kind)
{
    set_string(&seen->name, kind->kind);
    seen->cluster_scoped = !kind->namespaced;
}

static struct seen_kind *kind_of(struct evidence *evidence, const struct route *route)
{
    if (!route->plural)
        return NULL;
    AUTO_FREE char *resource = route_kind_name(route);
    struct seen_kind *kind = evidence_kind(evidence, resource);
    if (kind || !is_dns_subdomain(resource) || evidence->kinds.count == MAX_NOTES)
        return kind;
    kind = NEW(struct seen_kind);
    *kind = (struct seen_kind){ take(&resource), xstrdup(route->group), .keys = json_object(),
                                .namespace_of = json_object(), .samples = json_object() };
    vec_push(&evidence->kinds, kind);
    return kind;
}

static bool is_short_text(const char *text)
{
    return is_dns_subdomain(text) || is_label_value(text);
}

static json_t *short_values(struct span map)
{
    json_t *values = json_object();
    for (struct scan it = scan_object(map);
         json_object_size(values) < MAX_MEMBERS && scan_next(&it);) {
        char key[2 * NAME_SIZE], value[NAME_SIZE];
        if (scan_copy(it.key, key, sizeof key) && scan_copy(it.value, value, sizeof value) &&
            is_label_key(key) && is_short_text(value))
            json_object_set_new(values, key, json_string(value));
    }
    return values;
}

static json_t *read_owners(struct span references)
{
    json_t *owners = json_array();
    for (struct scan it = scan_array(references);
         json_array_size(owners) < MAX_MEMBERS && scan_next(&it);) {
        char group[NAME_SIZE], kind[NAME_SIZE], name[NAME_SIZE];
        scan_copy(scan_get(it.value, "apiVersion"), group, sizeof group);
        scan_copy(scan_get(it.value, "kind"), kind, sizeof kind);
        scan_copy(scan_get(it.value, "name"), name, sizeof name);
        group[strchr(group, '/') ? strcspn(group, "/") : 0] = '\0';
        json_array_append_new(
            owners, json_build("{s:o,s:o,s:o,s:b}", "group", json_printable(group), "kind",
                               json_printable(kind), "name", json_printable(name), "controller",
                               span_is(scan_get(it.value, "controller"), "true")));
    }
    return owners;
}

/* Collects short string fields by path. A level's own fields are added before nested ones, which
 * may not fit within MAX_MEMBERS. */
static void add_fields(json_t *fields, const char *path, struct span value, int depth)
{
    for (int nested = 0; nested <= (depth < MAX_FIELD_DEPTH); nested++)
        for (struct scan it = scan_object(value);
             json_object_size(fields) < MAX_MEMBERS && scan_next(&it);) {
            char member[NAME_SIZE], text[NAME_SIZE];
            if (!scan_copy(it.key, member, sizeof member) || !is_label_key(member))
                continue;
            AUTO_FREE char *field = strpbrk(member, "./") ? format("%s['%s']", path, member)
                                                          : join_with(path, ".", member);
            if (nested)
                add_fields(fields, field, it.value, depth + 1);
            else if (scan_copy(it.value, text, sizeof text) && is_dns_subdomain(text))
                json_object_set_new(fields, field, json_string(text));
            else if (has_suffix(member, "Ref") || has_suffix(member, "Selector"))
                json_object_set_new(fields, field, json_string(""));
        }
}

static void add_conditions(struct seen_kind *kind, struct span status)
{
    kind->has_status |= status.size > strlen("{}");
    for (struct scan it = scan_array(scan_get(status, "conditions")); scan_next(&it);) {
        AUTO_FREE char *type = scan_dup(scan_get(it.value, "type"));
        if (is_label_value(type) && scan_equals(scan_get(it.value, "status"), "True"))
            note(&kind->true_conditions, type);
    }
}

void evidence_add_resource(struct seen_kind *kind, struct span object)
{
    struct meta meta;
    if (!meta_read(object, &meta) || !is_dns_subdomain(meta.name) ||
        json_object_size(kind->keys) >= MAX_RESOURCES)
        return;
    AUTO_FREE char *key = object_key(meta.namespace, meta.name);
    json_object_set_new(kind->keys, key, json_true());
    json_object_set_new(kind->namespace_of, meta.name, json_printable(meta.namespace));
    add_conditions(kind, scan_get(object, "status"));
    if (json_object_size(kind->samples) >= MAX_SAMPLES && !json_object_get(kind->samples, key))
        return;
    json_t *fields = json_object();
    add_fields(fields, ".metadata.labels", meta.labels, MAX_FIELD_DEPTH);
    add_fields(fields, ".spec", scan_get(object, "spec"), 1);
    json_object_set_new(kind->samples, key,
                        json_build("{s:o,s:s,s:o,s:o}", "namespace", json_printable(meta.namespace),
                                   "name", meta.name, "owners", read_owners(meta.owners), "fields",
                                   fields));
}

static bool is_lease(const struct route *route)
{
    return route_is(route, kind_lease.group, kind_lease.plural);
}

static void note_lease(struct evidence *evidence, const char *namespace, const char *name)
{
    AUTO_FREE char *key = object_key(namespace, name);
    if (is_dns_label(namespace) && is_dns_subdomain(name))
        note(&evidence->leases, key);
}

struct seen_kind *evidence_add_read(struct evidence *evidence, const struct route *route)
{
    struct seen_kind *kind = kind_of(evidence, route);
    if (!kind || route->subresource)
        return kind;
    struct span named =
        route->name ? span_of(route->name) : fields_name(route_get(route, "fieldSelector"));
    AUTO_FREE char *name = xstrndup(or_empty(named.data), named.size);
    kind->watched |= route->watch;
    if (!named.data) {
        kind->listed = true;
        kind->read_everywhere |= !route->namespace;
        if (is_dns_label(route->namespace))
            note(&kind->namespaces, route->namespace);
        evidence->started |= profile_kind(evidence->given, kind->resource) != NULL;
    } else if (!evidence->started && is_lease(route)) {
        /* A read of a Lease counts as an election, because a standby never writes its Lease. */
        note_lease(evidence, route->namespace, name);
    } else if (!evidence->started && same(route->namespace, evidence->namespace) &&
               is_dns_subdomain(name)) {
        AUTO_FREE char *object = join_with(kind->resource, "/", name);
        note(&evidence->start_reads, object);
    }
    return kind;
}

/* True if another object may be recorded. A few objects for each kind and owner kind are enough
 * evidence. */
static bool has_room(struct evidence *evidence, const struct seen_kind *kind, const json_t *owners,
                     bool tied)
{
    if (evidence->objects.count == MAX_OBJECTS) {
        evidence_add_problem(evidence,
                             "the operator wrote more than %d objects, and the rest were not "
                             "examined; observe again with the ties that were found",
                             MAX_OBJECTS);
        return false;
    }
    if (!tied && !json_array_size(owners))
        return true;
    AUTO_FREE char *key =
        join_with(kind->resource, " ", json_text_at(json_array_get(owners, 0), "kind"));
    json_int_t count = json_integer_value(json_object_get(evidence->samples_by_owner, key));
    if (count == MAX_OBJECTS_BY_OWNER)
        return false;
    json_object_set_new(evidence->samples_by_owner, key, json_integer(count + 1));
    return true;
}

static void merge(json_t *into, json_t *values)
{
    if (json_object_size(into) < MAX_MEMBERS)
        json_object_update(into, values);
    json_decref(values);
}

static void add_object(struct evidence *evidence, const struct seen_kind *kind, const char *name,
                       const struct observed_write *write, const struct meta *meta)
{
    const char *namespace = or_empty(write->route->namespace);
    AUTO_FREE char *key = object_key(namespace, name);
    AUTO_FREE char *title = join_with(kind->resource, " ", key);
    json_auto_t *owners = read_owners(meta->owners);
    struct seen_object *object = map_get(&evidence->objects_by_title, title);
    if (!object && !has_room(evidence, kind, owners, write->tied))
        return;
    if (!object) {
        object = NEW(struct seen_object);
        *object = (struct seen_object){ xstrdup(title),        kind,          xstrdup(namespace),
                                        xstrdup(name),         json_object(), json_object(),
                                        .owners = json_array() };
        vec_push(&evidence->objects, object);
        map_put(&evidence->objects_by_title, object->title, object);
    }
    merge(object->labels, short_values(meta->labels));
    merge(object->annotations, short_values(meta->annotations));
    if (json_array_size(owners) > json_array_size(object->owners)) {
        json_decref(object->owners);
        object->owners = take(&owners);
    }
    object->tied |= write->tied;
    object->deleted |= same(write->method, "DELETE");
    object->changed |= !same(write->method, "POST") || write->route->subresource;
    object->after_start |= evidence->started;
    if (scan_get(meta->annotations, "control-plane.alpha.kubernetes.io/leader").data ||
        strstr(kind->resource, "kopfpeerings"))
        evidence_add_problem(
            evidence,
            "%s is a lock but not a Lease, so the sidecar cannot give each version its own; "
            "configure a separate lock for each version, or turn the lock off",
            title);
}

static bool has_custom_owner(const struct meta *meta)
{
    json_auto_t *owners = read_owners(meta->owners);
    return is_custom(json_text_at(json_array_get(owners, 0), "group"));
}

struct seen_kind *evidence_add_write(struct evidence *evidence, const struct observed_write *write)
{
    static const struct meta no_meta = { 0 };
    const struct route *route = write->route;
    const struct meta *meta = write->meta ? write->meta : &no_meta;
    const char *name = route->name ? route->name : meta->name;
    struct seen_kind *kind = kind_of(evidence, route);
    if (write->problem)
        evidence_add_problem(evidence, "%s", write->problem);
    if (!kind || same(route->plural, "events") || route_flag(route, "dryRun") ||
        (!write->exists && same(write->method, "DELETE")))
        return kind;
    kind->status_written |= same(route->subresource, "status");
    kind->created |= !write->exists && !route->subresource;
    kind->changed |= write->exists;
    if (write->exists && evidence_is_operators(evidence, kind) &&
        scan_get(write->object, "spec").data)
        evidence_add_resource(kind, write->object);
    if (is_lease(route) && !write->tied && !has_custom_owner(meta))
        note_lease(evidence, route->namespace, name);
    else if (*name || meta->owners.data || meta->labels.data)
        add_object(evidence, kind, name, write, meta);
    return kind;
}
