#include "rollout/member_watch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/object/status.h"

static void member_free(void *data)
{
    struct member *member = data;
    ownership_keys_free(&member->ownership);
    free(member->key);
    free(member->labels);
    free(member->revision);
    free(member->window);
    free(member->parent_key);
    free(member->own_why);
    free(member);
}

static void remember(struct member *member, const struct member *old, const char *new_owner)
{
    bool same_spec = old->spec_hash == member->spec_hash;
    member->changed_at = same_spec ? old->changed_at : clock_wall();
    member->had_workloads = old->had_workloads && same_spec;
    member->evaluated = old->evaluated;
    if (same(old->ownership.owner, member->ownership.owner)) {
        member->owned_since = old->owned_since;
        member->shown = old->shown;
        member->was_healthy = old->was_healthy;
        member->returned = old->returned;
    } else {
        member->returned = same(old->ownership.owner, new_owner);
    }
}

static void *extract(struct span object, const struct meta *meta, const void *old, void *arg)
{
    const struct member_watch *watch = arg;
    const struct rules *rules = watch->rules;
    const struct kind *kind =
        watch->schema ? kind_schema_storage_kind(watch->schema) : rules->served[watch->index];
    struct health_report health = rules->listed[watch->index]
                                      ? health_by_rules(object, &rules->health[watch->index])
                                      : (struct health_report){ .health = HEALTH_HEALTHY };
    struct member *member = NEW(struct member);
    *member = (struct member){
        .kind = kind,
        .key = report_name(kind, meta->namespace, meta->name),
        .kind_index = watch->index,
        .version = meta->version,
        .labels = xstrndup(meta->labels.data, meta->labels.size),
        .revision = format("%s:%" PRId64, meta->uid, meta->generation),
        .window = scan_dup(scan_get(meta->annotations, WINDOW_ANNOTATION)),
        .parent_key = rules_parent_key(rules, watch->index, object, meta),
        .follower = rules->profile.kinds[watch->index].follower,
        .pinned = scan_get(meta->labels, PINNED_LABEL).data != NULL,
        .terminating = meta->terminating,
        .own_health = health.health,
        /* An operator may report a write that its sidecar refused during the move as a failure. Its
         * next reconcile succeeds, so that failure is not final. */
        .own_failed = health.failed && !span_contains(scan_get(object, "status"), REFUSAL_PREFIX),
        .own_why = health.health == HEALTH_HEALTHY ? NULL : xstrdup(health.why),
        /* The spec is hashed, because without a status subresource the generation also counts
         * status changes. */
        .spec_hash = (uint32_t)hash_more(hash_text(""), scan_get(object, "spec")),
        .owned_since = meta->version,
    };
    AUTO_FREE char *created = scan_dup(meta->created);
    parse_time(created, &member->created_at);
    ownership_keys_read(&member->ownership, watch->keys, meta);
    if (old)
        remember(member, old, watch->new_owner);
    working_set_replace(watch->set, old, member);
    return member;
}

static void on_member(const struct cached *entry, bool gone, void *arg)
{
    const struct member_watch *watch = arg;
    if (!entry || gone) {
        working_set_invalidate(watch->set);
    } else {
        struct member *member = entry->data;
        member->namespace = entry->namespace;
        member->name = entry->name;
    }
    watch->observer->changed(watch->observer->arg);
}

static void start_cache(struct member_watch *watch)
{
    static const struct cache_handler handler = { extract, member_free, on_member };
    struct watch_options options = { .kind = watch->rules->served[watch->index] };
    watch->cache = cache_observed_new(watch->kube, &options, &handler, watch, watch->observer);
}

/* The cache starts even if the schema cannot be read, because a rollback needs no schema for a kind
 * that has only one version. */
static void on_schema(void *arg)
{
    struct member_watch *watch = arg;
    bool *ignore = &watch->rules->health[watch->index].ignore_generation;
    bool before = *ignore;
    *ignore = kind_schema_known(watch->schema) && !kind_schema_has_status(watch->schema);
    working_set_invalidate(watch->set);
    if (watch->cache && *ignore != before)
        cache_observed_free(take(&watch->cache), watch->observer);
    if (!watch->cache)
        start_cache(watch);
    watch->observer->changed(watch->observer->arg);
}

/* A dependent kind has no health rules, and needs its CRD only for the storage version. */
static void on_dependent_schema(void *arg)
{
    struct member_watch *watch = arg;
    if (!watch->cache)
        start_cache(watch);
    watch->observer->changed(watch->observer->arg);
}

void member_watch_start(struct member_watch *watch)
{
    const struct kind *kind = watch->rules->served[watch->index];
    if (watch->rules->listed[watch->index])
        watch->schema = kind_schema_new(watch->kube, kind, on_schema, watch);
    else if (!group_is_built_in(kind->group))
        watch->schema = kind_schema_new(watch->kube, kind, on_dependent_schema, watch);
    else
        start_cache(watch);
}

void member_watch_stop(struct member_watch *watch)
{
    kind_schema_free(watch->schema);
    if (watch->cache)
        cache_observed_free(watch->cache, watch->observer);
}

int member_watch_check(const struct member_watch *watch, struct error *err)
{
    const struct health_rules *health = &watch->rules->health[watch->index];
    if (!watch->schema)
        return 0;
    if (!kind_schema_known(watch->schema))
        return fail(err, "%s", or_empty(kind_schema_problem(watch->schema)));
    if (!watch->rules->listed[watch->index])
        return 0;
    if (kind_schema_check(watch->schema, &health->healthy, err) < 0)
        return -1;
    return kind_schema_check(watch->schema, &health->failed, err);
}
