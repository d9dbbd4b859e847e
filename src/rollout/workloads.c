#include "rollout/workloads.h"

#include "base/clock.h"
#include "base/text.h"

struct workload {
    struct tied_object ties;
    enum health health;
    char *why;
    int64_t generation, replicas;
    int64_t scaled_at; /* when its replica count last changed, by the wall clock; or 0 */
    bool updating;     /* it has not been healthy since it was created or changed */
    bool linked;       /* it has been found to belong to a resource */
};

static void workload_free(void *data)
{
    struct workload *kept = data;
    tied_object_free(&kept->ties);
    free(kept->why);
    free(kept);
}

/* A pod with a built-in owner is evaluated through its workload, or belongs to a Job and need not
 * be ready. */
static bool has_built_in_owner(struct span owners)
{
    for (struct scan it = scan_array(owners); scan_next(&it);) {
        struct span version = scan_get(it.value, "apiVersion");
        if (scan_equals(version, "apps/v1") || scan_equals(version, "batch/v1"))
            return true;
    }
    return false;
}

/* With the strategy OnDelete, the operator replaces the pods long after it changed the template. */
static bool has_outdated_pods(struct span object)
{
    struct span status = scan_get(object, "status");
    return scan_integer(scan_get(status, "updatedReplicas"), 0) <
           scan_integer(scan_get(status, "replicas"), 0);
}

static void *extract(struct span object, const struct meta *meta, const void *before, void *arg)
{
    const struct workload_watch *watch = arg;
    const struct workload *old = before;
    if (meta->terminating || (watch->kind == &kind_pod && has_built_in_owner(meta->owners)))
        return NULL;
    struct health_report report = workload_health(watch->kind, object);
    struct workload *kept = NEW(struct workload);
    *kept = (struct workload){
        .health = report.health,
        .why =
            report.health ? format("%s %s: %s", watch->kind->kind, meta->name, report.why) : NULL,
        .generation = meta->generation,
        .replicas = scan_integer(scan_path(object, "spec.replicas"), 1),
        .linked = old && old->linked,
    };
    tied_object_read(&kept->ties, watch->workloads->rules, meta);
    if (old && old->linked && !tied_object_same(&old->ties, &kept->ties))
        working_set_invalidate(watch->workloads->set);
    if (old)
        kept->scaled_at = old->replicas == kept->replicas ? old->scaled_at : clock_wall();
    bool changed =
        old ? old->updating || old->generation != kept->generation : cache_listed(watch->cache);
    kept->updating = report.health && (changed || has_outdated_pods(object));
    return kept;
}

/* An owner is in the same namespace as its object, or is cluster-scoped. */
static bool may_have_owner_in(const struct map *namespaces, const struct cached *workload)
{
    return map_get(namespaces, workload->namespace) || map_get(namespaces, "");
}

struct visit {
    const struct workload_watch *watch;
    const struct cached *entry;
    const struct map *only; /* the resources that are being evaluated; NULL for all */
};

/* A link is the index of the workload's kind, followed by the workload's key. */
static void link_to(struct member *member, const struct visit *visit)
{
    struct workloads *workloads = visit->watch->workloads;
    ((struct workload *)visit->entry->data)->linked = true;
    AUTO_FREE char *link =
        format("%d%s", (int)(visit->watch - workloads->watches), visit->entry->key);
    strings_add(&working_set_links(workloads->set, member)->workloads, link);
}

static void blame(struct member *member, void *arg)
{
    const struct visit *visit = arg;
    const struct workload *workload = visit->entry->data;
    if (visit->only && !map_get(visit->only, member->key))
        return;
    member->has_workloads |= workload->replicas > 0;
    member->updating |= workload->updating;
    member->changed_at = MAX(member->changed_at, workload->scaled_at);
    member_worsen(member, workload->health, workload->why);
    if (!visit->only)
        link_to(member, visit);
}

static void touch(struct member *member, void *arg)
{
    const struct visit *visit = arg;
    link_to(member, visit);
    working_set_touch(visit->watch->workloads->set, member);
}

/* Calls `found` for the workload's resources. If it is unhealthy and has none, returns a kind among
 * its owners that cannot be listed, and otherwise NULL. */
static const char *find_resources(struct visit visit, void (*found)(struct member *, void *))
{
    struct workloads *workloads = visit.watch->workloads;
    const struct workload *workload = visit.entry->data;
    struct owner_search search = { &workloads->set->resources,
                                   may_have_owner_in(&workloads->namespaces, visit.entry), found,
                                   .arg = &visit };
    bool tied = owner_chains_find(workloads->chains, &search, visit.watch->kind, visit.entry,
                                  &workload->ties);
    return tied || !workload->health ? NULL : search.unreadable;
}

static void on_changed(const struct cached *entry, bool gone UNUSED, void *arg)
{
    const struct workload_watch *watch = arg;
    struct workloads *workloads = watch->workloads;
    if (workloads->set->valid &&
        (!entry || find_resources((struct visit){ watch, entry, NULL }, touch)))
        working_set_invalidate(workloads->set);
    workloads->observer->changed(workloads->observer->arg);
}

struct workloads *workloads_new(struct kube *kube, struct discovery *discovery,
                                const struct rules *rules, struct working_set *set,
                                const struct cache_observer *observer)
{
    static const struct kind *const kinds[WORKLOAD_KINDS] = { &kind_deployment, &kind_stateful_set,
                                                              &kind_daemon_set, &kind_pod };
    static const struct cache_handler handler = { extract, workload_free, on_changed };
    struct workloads *workloads = NEW(struct workloads);
    *workloads =
        (struct workloads){ rules, set, observer,
                            .chains = owner_chains_new(kube, discovery, rules, set, observer) };
    for (size_t i = 0; i < WORKLOAD_KINDS; i++) {
        struct workload_watch *watch = &workloads->watches[i];
        *watch = (struct workload_watch){ workloads, .kind = kinds[i] };
        watch->cache =
            cache_new(kube, &(struct watch_options){ .kind = kinds[i] }, &handler, watch);
    }
    return workloads;
}

static void forget_namespaces(struct workloads *workloads)
{
    MAP_FOREACH (char *, namespace, &workloads->namespaces)
        free(namespace);
    map_free(&workloads->namespaces);
}

void workloads_free(struct workloads *workloads)
{
    if (!workloads)
        return;
    for (size_t i = 0; i < WORKLOAD_KINDS; i++)
        cache_free(workloads->watches[i].cache);
    owner_chains_free(workloads->chains);
    forget_namespaces(workloads);
    free(workloads);
}

void workloads_evaluate_all(struct workloads *workloads, const char *new_owner,
                            struct rollout_view *view)
{
    AUTO(map_free) struct map with_moved = { 0 };
    forget_namespaces(workloads);
    MAP_FOREACH (struct member *, member, &workloads->set->resources) {
        if (!map_get(&workloads->namespaces, member->namespace)) {
            char *namespace = xstrdup(member->namespace);
            map_put(&workloads->namespaces, namespace, namespace);
        }
        if (same(member->ownership.owner, new_owner))
            map_put(&with_moved, member->namespace, member);
    }
    workloads->has_unreadable_owner = false;
    for (size_t i = 0; i < WORKLOAD_KINDS; i++) {
        const struct workload_watch *watch = &workloads->watches[i];
        MAP_FOREACH (const struct cached *, entry, cache_entries(watch->cache)) {
            const char *unreadable = find_resources((struct visit){ watch, entry, NULL }, blame);
            workloads->has_unreadable_owner |= unreadable != NULL;
            if (unreadable && may_have_owner_in(&with_moved, entry))
                strings_add(&view->unreadable_kinds, unreadable);
        }
    }
}

void workloads_evaluate_active(struct workloads *workloads, const struct map *resources)
{
    const struct working_set *set = workloads->set;
    MAP_FOREACH (const struct member *, member, &set->active) {
        const struct member_links *links = map_get(&set->links, member->key);
        for (size_t i = 0; links && i < links->workloads.count; i++) {
            const char *link = links->workloads.items[i];
            const struct workload_watch *watch = &workloads->watches[*link - '0'];
            const struct cached *entry = cache_get(watch->cache, link + 1);
            if (entry)
                find_resources((struct visit){ watch, entry, resources }, blame);
        }
    }
}
