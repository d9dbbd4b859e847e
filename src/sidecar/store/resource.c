#include "sidecar/store/resource.h"

#include <assert.h>

#include "base/map.h"

struct resource *resource_ref(struct resource *resource)
{
    resource->references++;
    return resource;
}

void resource_unref(struct resource *resource)
{
    assert(resource->references > 0);
    resource->references--;
}

void resources_add(struct vec *resources, struct resource *resource)
{
    if (resource && !vec_has(resources, resource))
        vec_push(resources, resource_ref(resource));
}

void resources_clear(struct vec *resources)
{
    VEC_FOREACH (struct resource *, resource, resources)
        resource_unref(resource);
    vec_free(resources);
}

bool resource_lives(const struct resource *resource)
{
    return resource && resource->api.presence == PRESENCE_LIVING;
}

bool resource_stale(const struct resource *resource)
{
    return resource->api.version < resource->api.stale_below;
}

bool resource_is_dependent(const struct resource *resource)
{
    return resource->kind->rules->follower ||
           (resource->api.controlled && resource->api.parent->api.presence != PRESENCE_GONE);
}

const struct resource *family_root(const struct resource *resource)
{
    while (resource_is_dependent(resource) && resource_lives(resource->api.parent))
        resource = resource->api.parent;
    return resource;
}

const struct resource *family_find(const struct resource *resource,
                                   bool (*test)(const struct resource *member, const void *arg),
                                   const void *arg)
{
    const struct resource *found = test(resource, arg) ? resource : NULL;
    VEC_FOREACH (const struct resource *, dependent, &resource->api.referrers)
        if (!found && resource_is_dependent(dependent))
            found = family_find(dependent, test, arg);
    return found;
}

bool resource_delivered_is_current(const struct resource *resource)
{
    return resource_lives(resource) && resource->delivered.uid_hash == hash_text(resource->api.uid);
}

struct object_ref resource_object(const struct resource *resource)
{
    return (struct object_ref){ resource->kind->kind, resource->namespace, resource->name,
                                resource->api.uid };
}
