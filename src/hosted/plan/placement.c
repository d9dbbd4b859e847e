#include "hosted/plan/placement.h"

#include "base/text.h"
#include "hosted/kinds.h"
#include "kube/informer/cache.h"

struct candidate_namespaces {
    const char *current; /* the namespace that the HostedCluster with this UID has used */
    struct vec marked;   /* other namespaces whose OWNER_ANNOTATION names the HostedCluster */
    struct vec unmarked; /* namespaces with a matching name and no OWNER_ANNOTATION */
};

static void candidates_free(struct candidate_namespaces *found)
{
    vec_free_all(&found->marked);
    vec_free_all(&found->unmarked);
}

static bool belongs_to_other_cluster(const struct cached *namespace, const struct meta *meta,
                                     const char *uid, const struct map *clusters)
{
    MAP_FOREACH (const struct cached *, other, clusters)
        if (!same(other->uid, uid) &&
            (same(other->uid, namespace_cluster(namespace->name)) ||
             scan_equals(scan_get(meta->labels, CLUSTER_LABEL), other->uid)))
            return true;
    return false;
}

static void find_candidates(const json_t *cluster, const char *own, const struct map *namespaces,
                            const struct map *clusters, struct candidate_namespaces *found)
{
    const char *uid = json_text_at(cluster, "metadata.uid");
    AUTO_FREE char *owner = owner_name(cluster);
    size_t prefix = strlen(own) - strlen(uid);
    MAP_FOREACH (const struct cached *, entry, namespaces) {
        if (strlen(entry->name) != strlen(own) || strncmp(entry->name, own, prefix) != 0)
            continue;
        struct meta meta;
        meta_read(span_of(entry->data), &meta);
        struct span mark = scan_get(meta.annotations, OWNER_ANNOTATION);
        bool marked = scan_equals(mark, owner);
        if (same(entry->name, own))
            found->current = found->current ? found->current : entry->name;
        else if (marked && scan_equals(scan_get(meta.labels, CLUSTER_LABEL), uid))
            found->current = entry->name;
        else if ((marked || !mark.data) && !meta.terminating &&
                 !belongs_to_other_cluster(entry, &meta, uid, clusters))
            strings_add(marked ? &found->marked : &found->unmarked, entry->name);
    }
    strings_sort(&found->marked);
    strings_sort(&found->unmarked);
}

void placement_choose(const json_t *cluster, const struct map *namespaces,
                      const struct map *clusters, struct placement *ret)
{
    AUTO_FREE char *own = plane_namespace(cluster), *owner = owner_name(cluster);
    AUTO(candidates_free) struct candidate_namespaces found = { 0 };
    find_candidates(cluster, own, namespaces, clusters, &found);
    const char *recorded = json_string_at(cluster, "status.namespace"), *chosen = own;
    const char *marked = found.marked.count ? found.marked.items[0] : NULL;
    *ret = (struct placement){ 0 };
    if (found.current) {
        chosen = found.current;
        if (marked)
            refusal_set(&ret->ambiguity, "EarlierPlaneFound",
                        "the namespace %s holds an earlier plane of this cluster, which runs in "
                        "%s; delete the one that you do not need",
                        marked, chosen);
    } else if (found.marked.count == 1) {
        chosen = marked;
    } else if (marked) {
        refusal_set(&ret->obstacle, "EarlierPlaneFound",
                    "the namespaces %s and %s both hold a plane of this cluster; annotate the "
                    "unwanted one with " OWNER_ANNOTATION "=none",
                    marked, (const char *)found.marked.items[1]);
    } else if (found.unmarked.count) {
        /* A plane's namespace name does not include the namespace of its HostedCluster, so the
         * plane could belong to a HostedCluster of the same name elsewhere. */
        refusal_set(
            &ret->obstacle, "EarlierPlaneFound",
            "the namespace %s may hold this cluster's data; annotate it with " OWNER_ANNOTATION
            "=%s to use it, or with the value none to start empty",
            (const char *)found.unmarked.items[0], owner);
    } else if (recorded && !same(recorded, own) && !loss_is_accepted(cluster, recorded)) {
        refusal_set(
            &ret->obstacle, "PlaneLost",
            "this cluster's control plane was in the namespace %s, which is gone or belongs to "
            "another cluster; restore the namespace, or annotate " LOSS_ANNOTATION
            "=%s to start empty",
            recorded, recorded);
    }
    text_copy(ret->namespace, sizeof ret->namespace, chosen);
}
