#include "preview/model/resources.h"

#include "base/text.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"
#include "kube/object/health.h"

void previewed_resources_init(struct previewed_resources *all, const struct profile *profile)
{
    *all = (struct previewed_resources){
        .profile = profile,
        .served = xcalloc(profile->kind_count, sizeof *all->served),
        .kinds = xcalloc(profile->kind_count, sizeof *all->kinds),
    };
}

static void resource_free(struct previewed_resource *resource)
{
    free(resource->key);
    free(resource->namespace);
    free(resource->name);
    free(resource->uid);
    free(resource->parent_key);
    free(resource->problem);
    free(resource->last_event);
    free(resource);
}

void previewed_resources_free(struct previewed_resources *all)
{
    for (size_t i = 0; all->kinds && i < all->profile->kind_count; i++) {
        MAP_FOREACH (struct previewed_resource *, resource, &all->kinds[i].resources)
            resource_free(resource);
        map_free(&all->kinds[i].resources);
        free(all->kinds[i].sample);
        free(all->kinds[i].problem);
    }
    free(all->kinds);
    free((void *)all->served);
}

void note_problem(char **slot, char *problem)
{
    if (*slot)
        free(problem);
    else
        *slot = problem;
}

char *previewed_unhealthy(const struct profile_kind *kind, struct span object)
{
    struct health_rules rules = { .healthy = kind->healthy, .failed = kind->failed };
    if (!scan_get(object, "spec").data ||
        (!kind->healthy.count && !object_condition(object, "Ready").data))
        return NULL;
    struct health_report report = health_by_rules(object, &rules);
    return report.health == HEALTH_HEALTHY ? NULL : xstrdup(report.why);
}

bool preview_pauses(const struct profile *profile, const struct profile_kind *kind,
                    struct span object)
{
    size_t index;
    json_t *rule;
    json_array_foreach (json_at(profile->document, "preview.pause"), index, rule) {
        const char *when = json_string_at(rule, "when");
        if (same(json_string_at(rule, "resource"), kind->resource) &&
            (!when || expression_holds(when, object)))
            return true;
    }
    return false;
}

static char *named_parent_key(const struct previewed_resources *all,
                              const struct profile_kind *kind, struct span object,
                              const struct meta *meta)
{
    char namespace[NAME_SIZE], name[NAME_SIZE];
    const struct kind *parent = all->served[kind->parent];
    if (!parent || !profile_named_parent(kind, object, meta->namespace, namespace, name))
        return NULL;
    return object_key(parent->namespaced ? namespace : NULL, name);
}

void previewed_resources_note(struct previewed_resources *all, const struct profile_kind *kind,
                              struct span object)
{
    size_t index = (size_t)(kind - all->profile->kinds);
    struct previewed_kind *known = &all->kinds[index];
    struct meta meta;
    meta_read(object, &meta);
    AUTO_FREE char *key = object_key(meta.namespace, meta.name);
    if (map_get(&known->resources, key))
        return;
    struct previewed_resource *resource = NEW(struct previewed_resource);
    *resource = (struct previewed_resource){
        .key = take(&key),
        .namespace = xstrdup(meta.namespace),
        .name = xstrdup(meta.name),
        .uid = xstrdup(meta.uid),
        .kind = index,
        .generation = meta.generation,
        .parent_key = named_parent_key(all, kind, object, &meta),
    };
    map_put(&known->resources, resource->key, resource);
    if (kind->follower)
        return;

    AUTO_FREE char *why = previewed_unhealthy(kind, object);
    bool paused = preview_pauses(all->profile, kind, object);
    bool paused_by_user =
        kind->pause_path && span_is(field_get(object, kind->pause_path), kind->pause_value);
    if (paused_by_user)
        resource->problem = xstrdup("it is paused, so the operator does not reconcile it");
    else if (paused)
        resource->problem = xstrdup("the profile pauses a resource in this state, as the operator "
                                    "would act on its pods directly");
    else if (why)
        resource->problem =
            format("it is not healthy now (%s), so the operator may postpone its changes", why);
    /* A resource that the operator acts on normally makes the best test resource. */
    if (!paused && !paused_by_user && (!known->sample || (!why && !known->sample_is_healthy))) {
        known->sample_is_healthy = !why;
        free(known->sample);
        known->sample = xstrndup(object.data, object.size);
    }
}

struct owner_search {
    const struct previewed_resources *all;
    struct previewed_resource *found;
    bool several;
};

static bool on_tie(const struct tie *tie, void *arg)
{
    struct owner_search *search = arg;
    const struct previewed_resources *all = search->all;
    const struct kind *served = all->served[tie->kind];
    AUTO_FREE char *key =
        object_key(served && !served->namespaced ? NULL : tie->namespace, tie->name);
    struct previewed_resource *resource = map_get(&all->kinds[tie->kind].resources, key);
    /* A chain of parents is no longer than the list of kinds, unless it is a cycle. */
    for (size_t i = 0; resource && resource->parent_key && i < all->profile->kind_count; i++)
        resource = map_get(&all->kinds[all->profile->kinds[resource->kind].parent].resources,
                           resource->parent_key);
    if (!resource || all->profile->kinds[resource->kind].follower)
        return false;
    search->several |= search->found && search->found != resource;
    search->found = resource;
    return true;
}

struct previewed_resource *previewed_resources_owner(const struct previewed_resources *all,
                                                     const char *resource, const struct meta *meta,
                                                     bool *ret_shared)
{
    struct owner_search search = { .all = all };
    const struct profile_kind *kind = profile_kind(all->profile, resource);
    *ret_shared = profile_shared_rule(all->profile, resource, meta->name) != SHARED_UNDECLARED;
    if (*ret_shared)
        return NULL;
    if (kind)
        on_tie(&(struct tie){ .kind = (size_t)(kind - all->profile->kinds),
                              .namespace = meta->namespace,
                              .name = meta->name },
               &search);
    if (!search.found)
        ties_find(&(struct tie_search){ all->profile, all->served, on_tie, &search }, resource,
                  meta);
    *ret_shared = search.several;
    return search.several ? NULL : search.found;
}
