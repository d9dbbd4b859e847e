/* plan_migration() against a simulated server. Each kind's cache lags by itself, writes are lost,
 * and children come and change meanwhile. */
#include "chance.h"

#include "base/duration.h"
#include "migration/plan.h"

#define RESOURCES 3
#define CHILDREN 9 /* child N is of resource N % RESOURCES */

static const struct kind old_kind = { "old.example", "v1", "things", "Thing", true },
                         new_kind = { "new.example", "v1", "things", "Thing", true },
                         child_kind = { "", "v1", "services", "Service", true };

enum { OLD, NEW_ONES, CHILD, KINDS };

struct object {
    int64_t version; /* 0: there is none */
    bool held, migrated, has_finalizers, unfinished;
    char owners[400];
};

struct world {
    json_t *migration;
    struct object stored[KINDS][CHILDREN], seen[KINDS][CHILDREN];
    bool studied[RESOURCES], shares_owner[CHILDREN];
    bool faults, unreadable, retire;
    unsigned child_lag; /* the mean, in passes */
    int pruned;         /* the resource that the new schema would prune, or -1 */
    int64_t now, version, read_at;
};

static void world_free(struct world *world)
{
    json_decref(world->migration);
}

static bool fault(const struct world *world, unsigned odds)
{
    return world->faults && one_in(odds);
}

static bool points_at(const struct object *child, const char *group, int resource)
{
    AUTO_FREE char *uid = format("\"%s-%d\"", group, resource);
    return child->version && strstr(child->owners, uid);
}

static void add_child(struct world *world, int index)
{
    struct object *child = &world->stored[CHILD][index];
    child->version = ++world->version;
    snprintf(child->owners, sizeof child->owners,
             "[{\"apiVersion\":\"old.example/v1\",\"kind\":\"Thing\",\"name\":\"%d\","
             "\"uid\":\"old-%d\",\"controller\":true}]",
             index % RESOURCES, index % RESOURCES);
}

static void set_owners(struct object *child, const json_t *owners)
{
    AUTO_FREE char *text = json_text(owners);
    text_copy(child->owners, sizeof child->owners, text);
}

/* The old operator makes children until it is held, and others add themselves as owners. */
static void disturb(struct world *world)
{
    int index = (int)below(CHILDREN);
    struct object *child = &world->stored[CHILD][index];
    const struct object *parent = &world->stored[OLD][index % RESOURCES];
    if (!child->version && parent->version && !parent->held) {
        add_child(world, index);
    } else if (child->version && !world->shares_owner[index] && one_in(3)) {
        json_auto_t *owners = json_parse(span_of(child->owners));
        json_array_append_new(owners, json_build("{s:s}", "uid", "bystander"));
        set_owners(child, owners);
        child->version = ++world->version;
        world->shares_owner[index] = true;
    }
    world->unreadable ^= one_in(world->unreadable ? 5 : 40);
}

/* Takes over `data`. */
static struct cached *cached_of(const char *group, int index, int64_t version, void *data)
{
    struct cached *entry = xcalloc(1, sizeof *entry + 2);
    entry->key[0] = (char)('0' + index);
    entry->namespace = "ns";
    entry->name = entry->key;
    entry->uid = format("%s-%d", group, index);
    entry->version = version;
    entry->data = data;
    return entry;
}

static void decide(struct world *world, struct plan *plan)
{
    static char *const uids[RESOURCES] = { "old-0", "old-1", "old-2" };
    struct map originals = { 0 }, successors = { 0 }, copy_checks = { 0 };
    struct original olds[RESOURCES];
    struct successor copies[RESOURCES];
    struct child children[CHILDREN];
    struct vec entries = { 0 };
    struct migration_view view = { .known = true,
                                   .old_kind = &old_kind,
                                   .new_kind = &new_kind,
                                   .originals = &originals,
                                   .successors = &successors,
                                   .copy_checks = &copy_checks,
                                   .read_at = world->read_at };
    for (int i = 0; i < RESOURCES; i++) {
        const struct object *old = &world->seen[OLD][i], *copy = &world->seen[NEW_ONES][i];
        olds[i] = (struct original){ 1,
                                     1,
                                     "\n",
                                     .held = old->held,
                                     .migrated = old->migrated,
                                     .has_finalizers = old->has_finalizers };
        copies[i] = (struct successor){ 1, 1, uids[i], "\n", .unfinished = copy->unfinished };
        struct cached *original = cached_of("old", i, old->version, &olds[i]);
        struct cached *successor = cached_of("new", i, copy->version, &copies[i]);
        vec_push(&entries, original);
        vec_push(&entries, successor);
        if (old->version)
            map_put(&originals, original->key, original);
        if (copy->version)
            map_put(&successors, successor->key, successor);
        if (!world->studied[i])
            continue;
        struct copy_check *copy_check = NEW(struct copy_check);
        *copy_check = i == world->pruned ? (struct copy_check){ 1, .reason = "FieldsPruned",
                                                                .obstacle = "spec.x is lost" }
                                         : (struct copy_check){ 1, .body = "{}" };
        map_put(&copy_checks, original->key, copy_check);
    }
    for (int i = 0; i < CHILDREN; i++) {
        struct object *child = &world->seen[CHILD][i];
        if (!points_at(child, "old", i % RESOURCES) || world->unreadable)
            continue;
        children[i] = (struct child){ &child_kind, child->owners, .movable = true };
        vec_push(&entries, cached_of("child", i, child->version, &children[i]));
        vec_push(&view.children, entries.items[entries.count - 1]);
    }
    if (world->unreadable)
        vec_push(&view.unchecked, "services cannot be listed");
    view.children_unknown = world->unreadable;

    struct migration_spec spec;
    struct migration_jobs jobs = { 0 };
    migration_spec_read(&spec, world->migration);
    plan_migration(&(struct pass){ world->migration, .now = world->now, .wall = world->now }, &spec,
                   &view, plan, &jobs);
    VEC_FOREACH (const struct cached *, original, &jobs.copy_checks)
        world->studied[*original->key - '0'] = !fault(world, 3);
    if (jobs.read_live && !fault(world, 2)) {
        memcpy(world->seen, world->stored, sizeof world->seen);
        world->read_at = world->now;
    }

    VEC_FOREACH (struct cached *, entry, &entries)
        free((char *)entry->uid);
    MAP_FOREACH (struct copy_check *, copy_check, &copy_checks)
        free(copy_check);
    vec_free_all(&entries);
    vec_free(&jobs.copy_checks);
    vec_free(&jobs.kept);
    vec_free(&view.children);
    vec_free(&view.unchecked);
    map_free(&originals);
    map_free(&successors);
    map_free(&copy_checks);
}

static void move_child(struct world *world, int index, const json_t *patch)
{
    struct object *child = &world->stored[CHILD][index];
    const json_t *owners = json_at(patch, "metadata.ownerReferences");
    set_owners(child, owners);
    /* M1 */
    assert_int_equal(json_object_size(patch), 1);
    assert_int_equal(json_object_size(json_at(patch, "metadata")), 2);
    assert_true(points_at(child, "new", index % RESOURCES));
    assert_true(world->stored[NEW_ONES][index % RESOURCES].version);
    assert_int_equal(json_array_size(owners), 1 + world->shares_owner[index]);
    world->seen[CHILD][index] = *child; /* the executor's caches learn from its own writes */
}

static void retire(struct world *world, int index, bool deletes)
{
    struct object *old = &world->stored[OLD][index];
    /* M3 */
    assert_true(world->retire && world->stored[NEW_ONES][index].version);
    assert_false(world->unreadable || (deletes && old->has_finalizers));
    for (int i = 0; i < CHILDREN; i++)
        assert_false(points_at(&world->stored[CHILD][i], "old", index));
    old->has_finalizers = false;
    if (deletes)
        old->version = 0;
}

static void carry_out(struct world *world, const struct step *step)
{
    json_auto_t *body = json_parse(span_of(step->body));
    int kind = strstr(step->path, "/services/") ? CHILD
               : strstr(step->path, "/new.")    ? NEW_ONES
                                                : OLD;
    bool creates = same(step->method, "POST"), deletes = same(step->method, "DELETE");
    const char *name = creates ? step->name : step->path;
    int index = name[strlen(name) - 1] - '0';
    struct object *object = &world->stored[kind][index];
    const char *version = json_string_at(body, deletes ? "preconditions.resourceVersion"
                                                       : "metadata.resourceVersion");
    if (creates ? object->version != 0
                : !object->version || (version && version_number(version) != object->version))
        return;
    assert_int_not_equal(index % RESOURCES, world->pruned); /* M2 */
    object->version = ++world->version;
    if (kind == CHILD)
        move_child(world, index, body);
    else if (kind == NEW_ONES)
        object->unfinished = creates;
    else if (deletes || json_at(body, "metadata.finalizers"))
        retire(world, index, deletes);
    else if (strstr(step->body, MIGRATED_TO))
        object->migrated = true;
    else
        object->held = true;
}

static const char *run_for(struct world *world, int64_t seconds)
{
    for (; seconds > 0; seconds--, world->now += SECOND) {
        AUTO(plan_free) struct plan plan = { 0 };
        if (world->faults)
            disturb(world);
        for (int kind = 0; kind < KINDS; kind++)
            if (!world->faults || one_in(kind == CHILD ? world->child_lag : 2))
                memcpy(world->seen[kind], world->stored[kind], sizeof world->seen[kind]);
        decide(world, &plan);
        if (fault(world, 6))
            continue;
        if (plan.status)
            json_object_set(world->migration, "status", plan.status);
        VEC_FOREACH (const struct step *, step, &plan.steps)
            if (!fault(world, 4))
                carry_out(world, step);
    }
    return json_text_at(world->migration, "status.phase");
}

PROPERTY(children_always_have_one_living_controller_and_the_old_go_last, 100)
{
    AUTO(world_free) struct world world = { .now = HOUR, .read_at = HOUR, .faults = true };
    world.retire = !one_in(4);
    world.child_lag = one_in(2) ? 5 : 200;
    world.pruned = one_in(5) ? (int)below(RESOURCES) : -1;
    world.migration = json_build("{s:{s:i},s:{s:s,s:s,s:{s:s}}}", "metadata", "generation", 1,
                                 "spec", "retire", world.retire ? "Resources" : "Keep",
                                 "targetVersion", "2", "holdAnnotations", "paused", "true");
    for (int i = 0; i < RESOURCES; i++) {
        world.stored[OLD][i] = (struct object){ ++world.version, .has_finalizers = one_in(2) };
        add_child(&world, i);
    }
    memcpy(world.seen, world.stored, sizeof world.seen);
    run_for(&world, below(120));
    world.faults = world.unreadable = false;
    assert_string_equal(run_for(&world, 40), world.pruned < 0 ? "Completed" : "Blocked");
    for (int i = 0; i < CHILDREN; i++)
        if (world.stored[CHILD][i].version && i % RESOURCES != world.pruned)
            assert_true(points_at(&world.stored[CHILD][i], "new", i % RESOURCES));
    for (int i = 0; i < RESOURCES; i++)
        assert_int_equal(!world.stored[OLD][i].version, world.retire && world.pruned < 0);

    int64_t version = world.version;
    run_for(&world, 2);
    assert_int_equal(world.version, version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(children_always_have_one_living_controller_and_the_old_go_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
