#include "rollout/working_set.h"

#include "base/text.h"

/* A group queues the keys of this share of all resources. Evaluating everything then happens once
 * in so many moves, and adds about the same to each move at any size. */
#define QUEUED_SHARE 10

/* The idle members that a plan cannot tell apart, except by their keys. */
struct idle_group {
    char key[32];
    bool moved;
    uint32_t waves; /* a bit for each wave that selects them */
    size_t counted; /* how many are left out of the view */
    /* The sorted keys of the counted members that come before `unqueued_from`, or of all if that is
     * NULL. A key whose member is no longer counted does no harm. */
    struct vec queue;
    char *unqueued_from;
    struct vec first; /* the members in the view, sorted; used only within a reduction */
};

void working_set_invalidate(struct working_set *set)
{
    MAP_FOREACH (struct member_links *, links, &set->links) {
        vec_free_all(&links->dependents);
        vec_free_all(&links->workloads);
        free(links);
    }
    MAP_FOREACH (struct idle_group *, group, &set->groups) {
        vec_free_all(&group->queue);
        free(group->unqueued_from);
        free(group);
    }
    map_free(&set->links);
    map_free(&set->groups);
    map_free(&set->resources);
    map_free(&set->active);
    set->valid = false;
}

void working_set_touch(struct working_set *set, struct member *member)
{
    if (!set->valid || !member)
        return;
    struct member *root = member_root(&set->resources, member);
    if (root->counted_in)
        ((struct idle_group *)take(&root->counted_in))->counted--;
    map_put(&set->active, root->key, root);
}

void working_set_replace(struct working_set *set, const struct member *old, struct member *new)
{
    if (!old || !same(old->parent_key, new->parent_key))
        working_set_invalidate(set);
    if (!old || !set->valid || map_get(&set->resources, old->key) != old)
        return;
    new->counted_in = old->counted_in;
    map_put(&set->resources, new->key, new);
    map_remove(&set->active, old->key);
    working_set_touch(set, new);
}

struct member_links *working_set_links(struct working_set *set, struct member *member)
{
    const char *key = member_root(&set->resources, member)->key;
    struct member_links *links = map_get(&set->links, key);
    if (!links) {
        links = xcalloc(1, sizeof *links + strlen(key) + 1);
        stpcpy(links->key, key);
        map_put(&set->links, links->key, links);
    }
    return links;
}

void working_set_gather(const struct working_set *set, struct map *resources)
{
    MAP_FOREACH (struct member *, member, &set->active) {
        const struct member_links *links = map_get(&set->links, member->key);
        map_put(resources, member->key, member);
        for (size_t i = 0; links && i < links->dependents.count; i++) {
            struct member *dependent = map_get(&set->resources, links->dependents.items[i]);
            map_put(resources, dependent->key, dependent);
        }
    }
}

/* Returns the member's group, or NULL unless the member is idle. */
static struct idle_group *group_of(struct working_set *set, const struct rollout_spec *spec,
                                   const struct map *listed, const struct rollout_view *view,
                                   const struct member *member)
{
    enum side side = member_side(member, spec, view);
    bool settled =
        side == SIDE_NEW && member->shown && !same(member->ownership.desired, spec->from);
    if (member->health || member->failed || member->follower || (side != SIDE_OLD && !settled) ||
        map_get(listed, member->key))
        return NULL;
    struct idle_group wanted = { .moved = settled };
    char *at = wanted.key;
    *at++ = (char)('0' + member->kind_index);
    *at++ = (char)('0' + 2 * settled + (member->window_closed != NULL));
    for (size_t i = 0; i < spec->wave_count; i++) {
        bool selected = wave_selects(&spec->waves[i], member);
        wanted.waves |= (uint32_t)selected << i;
        *at++ = (char)('0' + selected);
    }
    struct idle_group *group = map_get(&set->groups, wanted.key);
    if (!group) {
        *(group = NEW(struct idle_group)) = wanted;
        map_put(&set->groups, group->key, group);
    }
    return group;
}

/* How many members of each group a plan can pick. The view holds twice as many, so that it is
 * refilled only once in that many moves. */
static size_t needed_count(const struct rollout_spec *spec)
{
    return MAX(spec->max_in_flight, 1);
}

static void start(struct working_set *set)
{
    MAP_FOREACH (struct member *, member, &set->resources) {
        member->counted_in = NULL;
        if (member_root(&set->resources, member) != member)
            vec_push(&working_set_links(set, member)->dependents, xstrdup(member->key));
    }
    set->valid = true;
}

/* Leaves a member out of the view. The group's queue holds at most `limit` keys. */
static void count_member(struct idle_group *group, struct member *member, size_t limit)
{
    member->counted_in = group;
    group->counted++;
    if (group->unqueued_from && strcmp(member->key, group->unqueued_from) >= 0)
        return;
    strings_add_sorted(&group->queue, member->key);
    if (group->queue.count > limit) {
        free(group->unqueued_from);
        group->unqueued_from = group->queue.items[--group->queue.count];
    }
}

/* True if the first members of the group that a plan can pick are all in the view. */
static bool has_enough(const struct idle_group *group, size_t needed)
{
    const char *next = group->queue.count ? group->queue.items[0] : group->unqueued_from;
    return !group->counted ||
           (group->first.count >= needed &&
            strcmp(((const struct member *)group->first.items[needed - 1])->key, next) < 0);
}

/* Makes the first queued members active. Returns false if there are none. */
static bool refill(struct working_set *set, struct idle_group *group, size_t count)
{
    count = MIN(count, group->queue.count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *key = group->queue.items[i];
        working_set_touch(set, map_get(&set->resources, key));
    }
    group->queue.count -= count;
    if (count)
        memmove(group->queue.items, group->queue.items + count,
                group->queue.count * sizeof *group->queue.items);
    return count;
}

static void add_counts(const struct idle_group *group, struct idle_counts *idle)
{
    *(group->moved ? &idle->new : &idle->old) += group->counted;
    for (size_t i = 0; i < MAX_WAVES; i++) {
        size_t selected = group->waves >> i & 1 ? group->counted : 0;
        idle->waves[i].selected += selected;
        idle->waves[i].moved += group->moved ? selected : 0;
    }
}

bool working_set_reduce(struct working_set *set, const struct rollout_spec *spec,
                        const struct map *listed, struct rollout_view *view)
{
    if (!set->valid)
        start(set);
    size_t kept = 2 * needed_count(spec), limit = kept + set->resources.count / QUEUED_SHARE;
    struct map members = { 0 };
    map_free(&set->active);
    MAP_FOREACH (struct member *, member, &view->members) {
        struct idle_group *group = group_of(set, spec, listed, view, member);
        struct member *left_out = group ? keep_first_members(&group->first, kept, member) : NULL;
        if (left_out)
            count_member(group, left_out, limit);
    }
    MAP_FOREACH (struct member *, member, &view->members) {
        if (!member->counted_in) {
            map_put(&members, member->key, member);
            map_put(&set->active, member->key, member);
        }
    }
    map_free(&view->members);
    view->members = members;
    view->idle = (struct idle_counts){ 0 };
    bool enough = true, exhausted = false;
    MAP_FOREACH (struct idle_group *, group, &set->groups) {
        add_counts(group, &view->idle);
        if (!has_enough(group, needed_count(spec))) {
            enough = false;
            exhausted |= !refill(set, group, kept);
        }
        vec_free(&group->first);
    }
    if (exhausted)
        working_set_invalidate(set);
    return enough;
}
