#include "rollout/workloads.h"

#include "base/text.h"

const struct kind *const workload_kinds[WORKLOAD_KINDS] = { &kind_deployment, &kind_stateful_set,
                                                            &kind_daemon_set, &kind_pod };

struct workload {
    enum health health;
    char *why, *owners, *labels;
};

static void workload_free(void *data)
{
    struct workload *kept = data;
    free(kept->why);
    free(kept->owners);
    free(kept->labels);
    free(kept);
}

/* Such a pod is judged through its workload, or is a job's and need not be ready. */
static bool has_built_in_owner(struct span owners)
{
    for (struct scan it = scan_array(owners); scan_next(&it);) {
        struct span version = scan_get(it.value, "apiVersion");
        if (scan_equals(version, "apps/v1") || scan_equals(version, "batch/v1"))
            return true;
    }
    return false;
}

static void *extract(struct span object, const struct meta *meta, const void *old UNUSED, void *arg)
{
    const struct kind *kind = ((const struct workload_feed *)arg)->kind;
    if (meta->terminating || (kind == &kind_pod && has_built_in_owner(meta->owners)))
        return NULL;
    struct health_report report = workload_health(kind, object);

    struct workload *kept = NEW(struct workload);
    *kept =
        (struct workload){ report.health,
                           report.health ? format("%s %s: %s", kind->kind, meta->name, report.why)
                                         : NULL,
                           xstrndup(meta->owners.data, meta->owners.size),
                           xstrndup(meta->labels.data, meta->labels.size) };
    return kept;
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    const struct workloads *workloads = ((const struct workload_feed *)arg)->workloads;
    workloads->changed(workloads->arg);
}

struct workloads *workloads_new(struct kube *kube, void (*changed)(void *arg), void *arg)
{
    static const struct cache_handler handler = { extract, workload_free, on_changed };
    struct workloads *workloads = NEW(struct workloads);
    workloads->changed = changed;
    workloads->arg = arg;
    for (size_t i = 0; i < WORKLOAD_KINDS; i++) {
        workloads->feeds[i] = (struct workload_feed){ workloads, workload_kinds[i] };
        workloads->caches[i] = cache_new(kube, &(struct watch_options){ .kind = workload_kinds[i] },
                                         &handler, &workloads->feeds[i]);
    }
    return workloads;
}

void workloads_free(struct workloads *workloads)
{
    for (size_t i = 0; i < WORKLOAD_KINDS; i++)
        cache_free(workloads->caches[i]);
    free(workloads);
}

static void blame(struct rollout_view *view, const struct kind *kind, const struct cached *workload,
                  struct span name_value)
{
    const struct workload *kept = workload->data;
    char name[NAME_SIZE];
    if (!scan_copy(name_value, name, sizeof name))
        return;
    AUTO_FREE char *key = report_name(kind, kind->namespaced ? workload->namespace : NULL, name);
    struct member *member = map_get(&view->members, key);
    if (!member)
        return;
    member->has_workloads = true;
    if (kept->health == HEALTH_WELL)
        return;
    /* The same one each time, or the status would change with the order of a hash table. */
    bool first = kept->health == member->health && member->why != member->own_why &&
                 strcmp(kept->why, member->why) < 0;
    if (kept->health > member->health || first) {
        member->health = kept->health;
        member->why = kept->why;
    }
}

void workloads_judge(const struct workloads *workloads, const struct vec *kinds,
                     struct rollout_view *view)
{
    AUTO_STRINGS struct vec child_labels = { 0 };
    operator_reported(view->operator, "childLabels", &child_labels);
    for (size_t i = 0; i < WORKLOAD_KINDS; i++) {
        MAP_FOREACH (const struct cached *, workload, cache_entries(workloads->caches[i])) {
            const struct workload *kept = workload->data;
            VEC_FOREACH (const struct kind *, kind, kinds) {
                for (struct scan it = scan_array(span_of(kept->owners)); scan_next(&it);)
                    if (kind_is_referred_to(kind, it.value))
                        blame(view, kind, workload, scan_get(it.value, "name"));
                /* A Deployment that is itself a resource often has its own name as a label. */
                if (same(kind->group, workload_kinds[i]->group) &&
                    same(kind->kind, workload_kinds[i]->kind))
                    continue;
                VEC_FOREACH (const char *, key, &child_labels)
                    blame(view, kind, workload, scan_get(span_of(kept->labels), key));
            }
        }
    }
}
