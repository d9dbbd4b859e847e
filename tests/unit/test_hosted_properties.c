/* Runs plan_hosted() against a simulated API server, while the wanted release changes at random,
 * components drift, caches lag and writes are lost. The namespace and the Secrets already exist. C1
 * to C6 are promises in docs/guarantees.md. */
#include "chance.h"

#include "base/duration.h"
#include "hosted/plan/history.h"
#include "hosted/plan/plan.h"
#include "hosted/plan/targets.h"

#define REPOSITORY "registry.example.com/planes"
#define RELEASES 4 /* The release with the tag N has the version 1.N.0. */

/* The components, in the order of their levels. Only even-numbered releases have CLAIM and
 * EXTRA. */
enum { CLAIM, ETCD, API, EXTRA, COMPONENT_COUNT };
static const char *const names[COMPONENT_COUNT] = { "data", "etcd", "api", "extra" };

struct plane_objects {
    json_t *plane; /* A write replaces this object, and never modifies it. */
    /* A component that does not exist has the version 0. */
    struct plane_member members[COMPONENT_COUNT];
};

struct world {
    json_t *cluster;
    struct plane_objects stored, seen;
    struct vec dry_runs; /* the keys of the dry runs that the last pass requested */
    int64_t now, version;
    int wanted;
    bool faults, forced;
};

static struct release *releases[RELEASES];
static struct vec targets[RELEASES];

static int make_releases(void **state UNUSED)
{
    for (int tag = 0; tag < RELEASES; tag++) {
        AUTO(release_files_free) struct vec files = { 0 };
        for (int component = 0; component < COMPONENT_COUNT; component++) {
            if (tag % 2 && (component == CLAIM || component == EXTRA))
                continue;
            struct release_file *file = NEW(struct release_file);
            file->name = format("%d0_%s.yaml", component, names[component]);
            buf_printf(&file->content, "{%s, metadata: {name: %s}, spec: {minReadySeconds: %d}}",
                       component == CLAIM ? "apiVersion: v1, kind: PersistentVolumeClaim"
                                          : "apiVersion: apps/v1, kind: Deployment",
                       names[component], tag);
            vec_push(&files, file);
        }
        AUTO_FREE char *version = format("1.%d.0", tag);
        releases[tag] = must(release_read(&files, version, &(struct refusal){ 0 }));
        releases[tag]->digest = format("sha256:%064d", tag);
        targets_make(releases[tag], "u", &(struct secrets){ 0 }, &targets[tag]);
    }
    return 0;
}

static int free_releases(void **state UNUSED)
{
    for (int tag = 0; tag < RELEASES; tag++) {
        targets_free(&targets[tag]);
        release_free(releases[tag]);
    }
    return 0;
}

static void world_free(struct world *world)
{
    json_decref(world->cluster);
    json_decref(world->stored.plane);
    json_decref(world->seen.plane);
    vec_free_all(&world->dry_runs);
}

static bool fault(const struct world *world, unsigned odds)
{
    return world->faults && one_in(odds);
}

static int tag_of(const json_t *entry)
{
    return entry ? json_text_at(entry, "version")[2] - '0' : -1;
}

static int component_named(const char *name)
{
    int component = 0;
    while (component < COMPONENT_COUNT - 1 && !after_prefix(name, names[component]))
        component++;
    return component;
}

static void want(struct world *world, int tag, bool forced)
{
    json_t *metadata = json_at(world->cluster, "metadata");
    json_auto_t *image = json_sprintf(REPOSITORY ":%d", tag);
    world->wanted = tag;
    world->forced = forced;
    json_object_set(json_at(world->cluster, "spec.release"), "image", image);
    json_object_set_new(metadata, "generation", json_integer(++world->version));
    json_object_set_new(metadata, "annotations",
                        json_build("{s:O*}", FORCE_ANNOTATION, forced ? image : NULL));
}

static bool is_in_place(const struct world *world, int tag)
{
    VEC_FOREACH (const struct target_state *, target, &targets[tag]) {
        int component = component_named(target->component->name);
        const struct plane_member *member = &world->stored.members[component];
        if (component != CLAIM &&
            (!same(member->applied.text, target->stamp.text) || member->health.health))
            return false;
    }
    return true;
}

static void decide(struct world *world, struct plan *plan)
{
    json_auto_t *data = json_build("{s:s}", PUBLISHED_KEY, "eA==");
    json_auto_t *secret = json_build("{s:O}", "data", data);
    json_auto_t *namespace = json_build("{s:{s:{s:s,s:s,s:s}}}", "metadata", "labels",
                                        CLUSTER_LABEL, "u", "pod-security.kubernetes.io/enforce",
                                        "baseline", "pod-security.kubernetes.io/warn", "baseline");
    const json_t *newest = history_newest(json_at(world->cluster, "status"));
    json_object_set_new(json_at(namespace, "metadata"), "annotations",
                        json_build("{s:s,s:s*}", OWNER_ANNOTATION, "n/c", VERSION_ANNOTATION,
                                   json_string_at(newest, "version")));
    struct map dry_run_results = { 0 };
    struct dry_run_result answers[2 * COMPONENT_COUNT] = { 0 }, *answer = answers;
    /* A dry run with the key "compare STAMP CONTENT" returns the content of the manifest with that
     * stamp. */
    VEC_FOREACH (const char *, key, &world->dry_runs) {
        text_copy(answer->content.text, sizeof answer->content.text, strchr(key, ' ') + 1);
        if (!fault(world, 8))
            map_put(&dry_run_results, key, answer++);
    }
    struct hosted_view view = { .listed = true,
                                .repositories = &(struct vec){ (void *[]){ REPOSITORY }, 1, 1 },
                                .namespace = namespace,
                                .plane = world->seen.plane,
                                .pki = secret,
                                .kubeconfigs = secret,
                                .published = secret,
                                .secrets = &(struct secrets){ data, data, .published = data },
                                .dry_run_results = &dry_run_results };
    int running = tag_of(newest);
    if (running >= 0 && !fault(world, 8))
        view.running = (struct release_view){ releases[running], NULL, &targets[running] };
    if (running != world->wanted && !fault(world, 8))
        view.wanted =
            (struct release_view){ releases[world->wanted], NULL, &targets[world->wanted] };
    for (int component = 0; component < COMPONENT_COUNT; component++)
        if (world->seen.members[component].version)
            vec_push(&view.members, &world->seen.members[component]);

    AUTO(hosted_jobs_free) struct hosted_jobs jobs = { 0 };
    plan_hosted(&(struct pass){ world->cluster, .now = world->now, .wall = world->now }, &view,
                &jobs, plan);
    map_free(&dry_run_results);
    vec_free(&view.members);
    vec_free_all(&world->dry_runs);
    world->dry_runs = (struct vec){ 0 };
    VEC_FOREACH (const struct dry_run_request *, request, &jobs.dry_runs)
        strings_add(&world->dry_runs, request->key);
}

static void check_history(const struct world *world, const json_t *status)
{
    const json_t *old = history_newest(json_at(world->cluster, "status"));
    const json_t *newest = history_newest(status), *ended = newest;
    if (tag_of(newest) != tag_of(old)) {
        ended = json_array_get(json_at(status, "version.history"), 1);
        assert_int_equal(tag_of(ended), tag_of(old));
        assert_int_equal(tag_of(newest), world->wanted);                         /* C1 */
        assert_true(world->forced || !entry_is_partial(ended));                  /* C1 */
        assert_true(world->forced || !old || tag_of(newest) == tag_of(old) + 1); /* C3 */
    }
    if (entry_is_partial(old) && !entry_is_partial(ended))
        assert_true(is_in_place(world, tag_of(old))); /* C2 */
}

static void write_plane(struct world *world, json_t *body)
{
    json_t *old = world->stored.plane;
    /* A JSON patch has two operations: the resourceVersion precondition, and then the status. */
    const json_t *version = json_is_array(body) ? json_at(json_array_get(body, 0), "value")
                                                : json_at(body, "metadata.resourceVersion");
    if (old && !json_equal(version, json_at(old, "metadata.resourceVersion")))
        return;
    json_t *plane = old ? json_copy(old) : json_object();
    int64_t generation = json_integer_at(old, "metadata.generation") + json_is_object(body);
    if (json_is_array(body))
        json_object_set(plane, "status", json_at(json_array_get(body, 1), "value"));
    else
        json_object_set(plane, "spec", json_at(body, "spec"));
    json_object_set_new(plane, "metadata",
                        json_build("{s:I,s:o}", "generation", (json_int_t)generation,
                                   "resourceVersion", json_sprintf("%d", (int)++world->version)));
    json_decref(old);
    world->stored.plane = plane;
}

static void write_member(struct world *world, const struct step *step, const json_t *body)
{
    int component = component_named(strrchr(step->path, '/') + 1);
    struct plane_member *member = &world->stored.members[component];
    int64_t version = version_number(json_string_at(body, "metadata.resourceVersion"));
    if (same(step->method, "DELETE")) {
        assert_int_equal(component, EXTRA); /* C4 */
        *member = (struct plane_member){ 0 };
    } else if (!version || version == member->version) {
        *member = (struct plane_member){ .kind = component ? COMPONENT_DEPLOYMENT : COMPONENT_CLAIM,
                                         .version = ++world->version,
                                         .health = { HEALTH_UNHEALTHY, "it is starting" } };
        text_copy(member->name, sizeof member->name, names[component]);
        text_copy(member->applied.text, sizeof member->applied.text,
                  json_string_value(
                      json_object_get(json_at(body, "metadata.annotations"), STAMP_ANNOTATION)));
        member->content = member->applied;
    }
    /* The executor writes the replies to its own writes through to its caches. */
    world->seen.members[component] = *member;
}

static void play_others(struct world *world)
{
    struct plane_member *member = &world->stored.members[below(COMPONENT_COUNT)];
    if (fault(world, 15))
        want(world, (int)below(RELEASES), one_in(3));
    if (member->version && member->kind != COMPONENT_CLAIM && fault(world, 30)) {
        member->content = stamp_of(0);
        member->version = ++world->version;
    }
    for (member = world->stored.members; member < world->stored.members + COMPONENT_COUNT;
         member++) {
        if (member->health.health && !fault(world, 2)) {
            member->health.health = HEALTH_HEALTHY;
            member->serving = true;
            member->version = ++world->version;
        }
    }
    if (!fault(world, 2))
        memcpy(world->seen.members, world->stored.members, sizeof world->seen.members);
    if (!fault(world, 2)) {
        json_decref(world->seen.plane);
        world->seen.plane = json_incref(world->stored.plane);
    }
}

static void run_for(struct world *world, int64_t passes)
{
    for (; passes > 0; passes--, world->now += 5 * SECOND) {
        AUTO(plan_free) struct plan plan = { 0 };
        play_others(world);
        decide(world, &plan);
        if (fault(world, 8))
            continue;
        if (plan.status) {
            check_history(world, plan.status);
            json_object_set(world->cluster, "status", plan.status);
        }
        VEC_FOREACH (const struct step *, step, &plan.steps) {
            json_auto_t *body = json_parse(span_of(step->body));
            assert_contains(step->path, json_text_at(world->cluster, "status.namespace")); /* C6 */
            if (fault(world, 5))
                continue;
            if (strstr(step->path, "/hostedcontrolplanes"))
                write_plane(world, body);
            else
                write_member(world, step, body);
        }
    }
}

PROPERTY(releases_run_one_at_a_time_and_complete_only_when_in_place, 30)
{
    AUTO(world_free) struct world world = { .now = HOUR, .faults = true };
    world.cluster = json_build("{s:{s:s,s:s,s:s,s:[s]},s:{s:{},s:s}}", "metadata", "name", "c",
                               "namespace", "n", "uid", "u", "finalizers", HOSTED_FINALIZER, "spec",
                               "release", "progressDeadline", "48h");
    want(&world, 0, false);
    run_for(&world, below(200));
    world.faults = false;
    want(&world, world.wanted, true);
    run_for(&world, 35);

    const json_t *status = json_at(world.cluster, "status");
    assert_string_equal(json_text_at(status, "phase"), "Completed");
    assert_string_equal(json_text_at(status, "observedVersion"), releases[world.wanted]->version);
    assert_int_equal(!world.stored.members[EXTRA].version, world.wanted % 2); /* C4 */
    for (int component = 0; component < COMPONENT_COUNT; component++)
        assert_string_equal(world.stored.members[component].content.text,
                            world.stored.members[component].applied.text);
    int64_t version = world.version;
    run_for(&world, 2);
    assert_int_equal(world.version, version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(releases_run_one_at_a_time_and_complete_only_when_in_place),
    };
    return cmocka_run_group_tests(tests, make_releases, free_releases);
}
