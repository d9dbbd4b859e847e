#include "kube/object/meta.h"

#include "base/duration.h"
#include "base/text.h"

int64_t version_number(const char *text)
{
    int64_t number;
    return parse_integer(span_of(text), &number) && number > 0 ? number : 0;
}

bool meta_read(struct span object, struct meta *ret)
{
    *ret = (struct meta){ .whole = scan_get(object, "metadata") };
    for (struct scan it = scan_object(ret->whole); scan_next(&it);) {
        char key[24], version[24];
        scan_copy(it.key, key, sizeof key);
        if (same(key, "name"))
            scan_copy(it.value, ret->name, sizeof ret->name);
        else if (same(key, "namespace"))
            scan_copy(it.value, ret->namespace, sizeof ret->namespace);
        else if (same(key, "uid"))
            scan_copy(it.value, ret->uid, sizeof ret->uid);
        else if (same(key, "resourceVersion") && scan_copy(it.value, version, sizeof version))
            ret->version = version_number(version);
        else if (same(key, "generation"))
            ret->generation = scan_integer(it.value, 0);
        else if (same(key, "creationTimestamp"))
            ret->created = it.value;
        else if (same(key, "deletionTimestamp"))
            ret->terminating = scan_is_string(it.value);
        else if (same(key, "labels"))
            ret->labels = it.value;
        else if (same(key, "annotations"))
            ret->annotations = it.value;
        else if (same(key, "ownerReferences"))
            ret->owners = it.value;
    }
    return scan_is_object(ret->whole);
}

char *object_key(const char *namespace, const char *name)
{
    return is_empty(namespace) ? xstrdup(name) : join_with(namespace, "/", name);
}

static int64_t condition_time(struct span condition)
{
    static const char *const fields[] = { "lastTransitionTime", "lastUpdateTime" };
    int64_t newest = 0;
    for (size_t i = 0; i < COUNT(fields); i++) {
        char text[48];
        int64_t time = 0;
        scan_copy(scan_get(condition, fields[i]), text, sizeof text);
        parse_time(text, &time);
        newest = MAX(newest, time);
    }
    return newest;
}

struct span object_condition(struct span object, const char *type)
{
    struct span found = { 0 };
    for (struct scan it = scan_array(scan_path(object, "status.conditions")); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "type"), type) &&
            (!found.data || condition_time(it.value) >= condition_time(found)))
            found = it.value;
    return found;
}
