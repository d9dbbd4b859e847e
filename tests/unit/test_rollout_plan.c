/* Replays whole rollouts against a simulated fleet and clock. Each pass gets only the stored
 * status, so every step is also a recovery from a crash. */
#include "chance.h"

#include "base/duration.h"
#include "rollout/plan.h"
#include "rollout/rollout.h"
#include "rollout/working_set.h"

#define SIZE 40
#define START 1767323045000

static const struct kind widgets = { "example.com", "v1", "widgets", "Widget", true };

struct fleet {
    json_t *object;
    struct member members[SIZE], seen[SIZE];
    struct operator_view operator_view;
    struct rollout_view view;
    struct working_set set;
    json_t *set_spec; /* the spec that the set was made for */
    int64_t wall, changed_at;
    enum health under_green;
    bool green_runs, green_is_shown, view_lags;
    unsigned chance;             /* of which writes are lost, and which moves lag */
    size_t exposed, most_moving; /* ever */
    struct buf trace;
};

static bool sometimes(struct fleet *fleet)
{
    fleet->chance = fleet->chance ? fleet->chance * 1103515245U + 12345U : 0;
    return (fleet->chance >> 16) % 3 == 1;
}

static void renew(struct fleet *fleet, const char *id)
{
    AUTO_FREE char *lease = format(
        "{\"metadata\":{\"resourceVersion\":\"%lld\",\"labels\":{\"" OWNER_ID_LABEL "\":\"%s\"},"
        "\"annotations\":{\"" REPORT_ANNOTATION "\":\"{\\\"watching\\\":true}\"}},"
        "\"spec\":{\"holderIdentity\":\"%s/"
        "pod\",\"leaseDurationSeconds\":15,\"renewTime\":\"%s\"}}",
        (long long)fleet->wall, id, id, format_micro_time(fleet->wall).text);
    operator_observe(&fleet->operator_view, span_of(lease), false, fleet->wall, fleet->wall);
}

static void fleet_init(struct fleet *fleet)
{
    *fleet = (struct fleet){ .wall = START, .green_runs = true, .green_is_shown = true };
    fleet->object = json_parse(span_of(
        "{\"metadata\":{\"name\":\"pg\",\"generation\":1},\"spec\":{"
        "\"from\":\"blue\",\"to\":\"green\","
        "\"operator\":{\"name\":\"pg\",\"namespace\":\"ops\"},"
        "\"maxInFlight\":3,\"health\":{\"timeout\":\"1m\",\"settle\":\"1s\",\"tolerance\":\"30s\"},"
        "\"waves\":[{\"count\":1,\"soak\":\"20s\"},{\"percent\":25,"
        "\"soak\":\"20s\"},{\"percent\":100,\"soak\":\"20s\"}]}}"));
    fleet->operator_view.name = xstrdup("pg");
    keys_init(&fleet->operator_view.keys, NULL, &(struct error){ 0 });
    fleet->view = (struct rollout_view){ .operator_view = &fleet->operator_view, .known = true };
    for (int i = 0; i < SIZE; i++) {
        struct member *member = &fleet->members[i];
        *member = (struct member){ &widgets,     format("w%02d", i), "ns",
                                   .version = 1, .shown = true,      .why = "broken" };
        member->name = member->key;
        member->ownership.owner = xstrdup("blue");
        map_put(&fleet->view.members, member->key, &fleet->seen[i]);
    }
}

static void fleet_free(struct fleet *fleet)
{
    for (int i = 0; i < SIZE; i++) {
        free(fleet->members[i].key);
        ownership_keys_free(&fleet->members[i].ownership);
        ownership_keys_free(&fleet->seen[i].ownership);
    }
    map_free(&fleet->view.members);
    working_set_invalidate(&fleet->set);
    operator_view_free(&fleet->operator_view);
    json_decref(fleet->object);
    json_decref(fleet->set_spec);
    buf_free(&fleet->trace);
}

#define FLEET(name)                             \
    AUTO(fleet_free) struct fleet name = { 0 }; \
    fleet_init(&(name))

static void play_sidecars(struct fleet *fleet)
{
    size_t moving = 0;
    renew(fleet, "blue");
    if (fleet->green_runs)
        renew(fleet, "green");
    for (struct member *member = fleet->members; member < fleet->members + SIZE; member++) {
        bool to_green = same(member->ownership.desired, "green");
        moving += ownership_keys_moving(&member->ownership);
        if (!ownership_keys_moving(&member->ownership) || (to_green && !fleet->green_runs) ||
            sometimes(fleet))
            continue;
        set_string(&member->ownership.owner, member->ownership.desired);
        member->version++;
        member->shown = !to_green || fleet->green_is_shown;
        fleet->exposed += to_green;
        if (fleet->under_green)
            member->health = to_green ? fleet->under_green : HEALTH_HEALTHY;
    }
    fleet->most_moving = MAX(fleet->most_moving, moving);
}

static void catch_up(struct fleet *fleet, size_t index)
{
    const struct member *member = &fleet->members[index];
    struct member *seen = &fleet->seen[index];
    if (seen->version != member->version || seen->health != member->health ||
        seen->pinned != member->pinned || seen->shown != member->shown ||
        seen->failed != member->failed || seen->terminating != member->terminating ||
        seen->window_closed != member->window_closed || seen->labels != member->labels ||
        !same(seen->ownership.owner, member->ownership.owner) ||
        !same(seen->ownership.desired, member->ownership.desired))
        working_set_touch(&fleet->set, seen);
    struct idle_group *counted_in = seen->counted_in;
    ownership_keys_free(&fleet->seen[index].ownership);
    fleet->seen[index] = *member;
    seen->counted_in = counted_in;
    fleet->seen[index].ownership =
        (struct ownership_keys){ xstrdup(member->ownership.owner),
                                 xstrdup(member->ownership.desired), NULL };
}

/* The executor's caches learn from its own writes. */
static void carry_out(struct fleet *fleet, const struct step *step)
{
    size_t index =
        (size_t)((struct member *)map_get(&fleet->view.members, step->name) - fleet->seen);
    struct member *member = &fleet->members[index];
    json_auto_t *patch = json_parse(span_of(step->body));
    int64_t version = version_number(json_string_at(patch, "metadata.resourceVersion"));
    if (version && version != member->version)
        return;
    assert_false(member->pinned && strstr(step->body, "green")); /* R4 */
    set_string(&member->ownership.desired, strstr(step->body, "green") ? "green" : "blue");
    member->version++;
    catch_up(fleet, index);
}

/* Every pass of every test is also planned from a view without the idle members. */
static void assert_same_from_working_set(struct fleet *fleet, const struct rollout_spec *spec,
                                         const struct plan *expected)
{
    struct working_set *set = &fleet->set;
    struct rollout_view view = fleet->view;
    AUTO(map_free) struct map listed = { 0 };
    const char *key;
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(fleet->object, "status.inFlight"), index, entry)
        map_put(&listed, json_text_at(entry, "resource"), (void *)json_text_at(entry, "resource"));
    json_object_foreach (json_at(fleet->object, "status.unhealthyPeriods"), key, entry)
        map_put(&listed, key, (void *)key);
    MAP_FOREACH (const char *, name, &listed)
        working_set_touch(set, map_get(&set->resources, name));
    if (!json_equal(fleet->set_spec, json_at(fleet->object, "spec"))) {
        json_decref(fleet->set_spec);
        fleet->set_spec = json_deep_copy(json_at(fleet->object, "spec"));
        working_set_invalidate(set);
    }
    view.members = (struct map){ 0 };
    do {
        map_free(&view.members);
        if (!set->valid)
            MAP_FOREACH (struct member *, member, &fleet->view.members)
                map_put(&set->resources, member->key, member);
        MAP_FOREACH (struct member *, member, set->valid ? &set->active : &set->resources)
            map_put(&view.members, member->key, member);
    } while (!working_set_reduce(set, spec, &listed, &view));

    AUTO(plan_free) struct plan plan = { 0 };
    plan_rollout(&(struct pass){ fleet->object, NULL, fleet->wall, fleet->wall, fleet->changed_at },
                 spec, &view, NULL, &plan);
    map_free(&view.members);
    assert_true(json_equal(plan.status, expected->status));
    assert_int_equal(plan.steps.count, expected->steps.count);
    assert_int_equal(plan.wake_at, expected->wake_at);
}

/* Returns whether it wrote anything. */
static bool pass_once(struct fleet *fleet)
{
    AUTO(rollout_spec_free) struct rollout_spec spec = { 0 };
    AUTO(plan_free) struct plan plan = { 0 };
    for (struct member *member = fleet->members; member < fleet->members + SIZE; member++)
        member->was_healthy |= member->health == HEALTH_HEALTHY;
    if (!fleet->view_lags || !fleet->seen[0].key || one_in(3))
        for (size_t i = 0; i < SIZE; i++)
            catch_up(fleet, i);
    rollout_spec_read(&spec, fleet->object);
    plan_rollout(&(struct pass){ fleet->object, NULL, fleet->wall, fleet->wall, fleet->changed_at },
                 &spec, &fleet->view, NULL, &plan);
    assert_same_from_working_set(fleet, &spec, &plan);
    bool wrote =
        plan.steps.count || !json_equal(plan.status, json_object_get(fleet->object, "status"));
    if (sometimes(fleet))
        return wrote;
    json_object_set(fleet->object, "status", plan.status);
    VEC_FOREACH (const struct step *, step, &plan.steps)
        if (!sometimes(fleet))
            carry_out(fleet, step);
    return wrote;
}

static const char *run_for(struct fleet *fleet, int64_t duration)
{
    for (int64_t end = fleet->wall + duration; fleet->wall < end; fleet->wall += SECOND) {
        play_sidecars(fleet);
        pass_once(fleet);
        const json_t *status = json_object_get(fleet->object, "status");
        AUTO_FREE char *mark = format("%d", (int)json_integer_at(status, "counts.moved"));
        if (same(json_string_at(status, "stage"), "Soaking") &&
            !has_suffix(buf_text(&fleet->trace), mark))
            buf_printf(&fleet->trace, " %s", mark);
    }
    return or_empty(json_string_at(fleet->object, "status.phase"));
}

static const char *failure(const struct fleet *fleet)
{
    return or_empty(json_string_at(
        status_find_condition(json_at(fleet->object, "status"), "Degraded"), "reason"));
}

static void request(struct fleet *fleet, const char *what)
{
    status_set_text(json_object_get(fleet->object, "status"), "request", what);
}

TEST(a_good_version_gets_all_in_waves_whatever_writes_are_lost)
{
    for (unsigned seed = 0; seed < 30; seed++) {
        FLEET(fleet);
        fleet.chance = seed;
        assert_string_equal(run_for(&fleet, 6 * MINUTE), "Completed");
        assert_string_equal(buf_text(&fleet.trace), " 1 10 40");
        assert_in_range(fleet.most_moving, seed ? 1 : 3, 3);
        assert_false(pass_once(&fleet));
    }
}

TEST(a_bad_version_gets_one_resource_whatever_writes_are_lost)
{
    for (unsigned seed = 0; seed < 30; seed++) {
        FLEET(fleet);
        fleet.chance = seed;
        fleet.under_green = (enum health)(seed % 3);
        fleet.green_is_shown = fleet.under_green != HEALTH_HEALTHY;
        assert_string_equal(run_for(&fleet, 3 * MINUTE), "RolledBack");
        assert_string_equal(failure(&fleet), "Unhealthy");
        assert_int_equal(fleet.exposed, 1);
        assert_int_equal(json_integer_at(fleet.object, "status.rollback.healthyAgain"), 1);
        assert_false(pass_once(&fleet));
    }
}

static void set_health(struct fleet *fleet, const char *name, const char *duration)
{
    status_set_text(json_at(fleet->object, "spec.health"), name, duration);
}

/* Runs into the first soak, which lasts that long. */
static void start_soak(struct fleet *fleet, const char *duration)
{
    status_set_text(json_array_get(json_at(fleet->object, "spec.waves"), 0), "soak", duration);
    while (!json_at(fleet->object, "status.soakStartedAt"))
        run_for(fleet, SECOND);
}

static void bad_spell(struct fleet *fleet, int64_t length, int64_t then_well)
{
    fleet->members[0].health = HEALTH_UNHEALTHY;
    run_for(fleet, length);
    fleet->members[0].health = HEALTH_HEALTHY;
    run_for(fleet, then_well);
}

TEST(spells_in_a_soak_fail_by_their_length_or_their_share)
{
    static const struct {
        const char *soak;
        int64_t length, gap;
        int times;
        const char *failure;
    } cases[] = {
        { "10m", 29, 5, 1, NULL },  { "10m", 32, 5, 1, "for more than 30s" },
        { "10m", 2, 18, 29, NULL }, { "10m", 5, 15, 29, "for a fifth of the soak" },
        { "10s", 8, 5, 1, NULL },   { "10s", 3, 3, 3, "for a fifth of the soak" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        FLEET(fleet);
        start_soak(&fleet, cases[i].soak);
        for (int n = 0; n < cases[i].times; n++)
            bad_spell(&fleet, cases[i].length * SECOND, cases[i].gap * SECOND);
        assert_int_equal(fleet.exposed, 1);
        assert_string_equal(run_for(&fleet, 15 * MINUTE),
                            cases[i].failure ? "RolledBack" : "Completed");
        const json_t *run = json_array_get(json_at(fleet.object, "status.history"), 0);
        assert_non_null(strstr(json_text_at(run, "message"), or_empty(cases[i].failure)));
    }
}

TEST(spells_fail_a_short_soak_only_if_they_add_up_to_more_than_settle)
{
    for (int times = 3; times <= 4; times++) {
        FLEET(fleet);
        set_health(&fleet, "settle", "10s");
        start_soak(&fleet, "10s");
        for (int n = 0; n < times; n++)
            bad_spell(&fleet, 3 * SECOND, 3 * SECOND);
        assert_int_equal(fleet.exposed, 1);
        assert_string_equal(run_for(&fleet, 15 * MINUTE), times == 3 ? "Completed" : "RolledBack");
    }
}

TEST(a_change_in_a_soak_has_the_timeout_and_not_the_tolerance)
{
    for (int64_t takes = 50; takes <= 70; takes += 20) {
        FLEET(fleet);
        start_soak(&fleet, "20s");
        fleet.members[0].changed_at = fleet.wall;
        bad_spell(&fleet, takes * SECOND, 0);
        assert_string_equal(run_for(&fleet, 3 * MINUTE), takes < 60 ? "Completed" : "RolledBack");
    }
}

TEST(a_rolling_restart_has_not_settled_between_two_pods)
{
    FLEET(fleet);
    set_health(&fleet, "settle", "10s");
    set_health(&fleet, "timeout", "10m");
    run_for(&fleet, 6 * SECOND);
    for (int pod = 0; pod < 3; pod++) {
        bad_spell(&fleet, 40 * SECOND, 6 * SECOND);
        assert_null(json_at(fleet.object, "status.soakStartedAt"));
    }
    assert_string_equal(run_for(&fleet, 8 * MINUTE), "Completed");
}

TEST(a_restart_that_never_comes_fails_the_rollout)
{
    FLEET(fleet);
    fleet.green_is_shown = false;
    fleet.members[0].awaits_restart = true;
    assert_string_equal(run_for(&fleet, 50 * SECOND), "Progressing");
    assert_string_equal(run_for(&fleet, 2 * MINUTE), "RolledBack");
    assert_string_equal(failure(&fleet), "Unhealthy");
}

TEST(time_without_a_controller_is_not_held_against_a_healthy_resource)
{
    FLEET(fleet);
    fleet.green_is_shown = false;
    run_for(&fleet, 5 * SECOND);
    fleet.view.known_since = fleet.wall += HOUR;
    run_for(&fleet, 3 * SECOND);
    fleet.members[0].shown = fleet.green_is_shown = true;
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Completed");
}

TEST(a_pass_that_comes_late_does_not_lengthen_a_blip)
{
    FLEET(fleet);
    start_soak(&fleet, "2m");
    fleet.members[0].health = HEALTH_UNHEALTHY;
    run_for(&fleet, 12 * SECOND);
    fleet.members[0].health = HEALTH_HEALTHY;
    fleet.changed_at = fleet.wall;
    fleet.wall += 20 * SECOND;
    run_for(&fleet, SECOND);
    fleet.changed_at = 0;
    assert_string_equal(run_for(&fleet, 10 * MINUTE), "Completed");
}

TEST(a_soak_does_not_pass_on_time_without_a_controller)
{
    FLEET(fleet);
    start_soak(&fleet, "20s");
    fleet.members[0].health = HEALTH_UNHEALTHY;
    fleet.view.known_since = fleet.wall += MINUTE;
    run_for(&fleet, 2 * MINUTE);
    assert_int_equal(fleet.exposed, 1);
    assert_string_equal(failure(&fleet), "Unhealthy");
}

TEST(a_blip_or_a_change_that_a_new_controller_finds_is_no_failure)
{
    FLEET(settling);
    set_health(&settling, "settle", "10s");
    run_for(&settling, 5 * SECOND);
    settling.members[0].health = HEALTH_UNHEALTHY;
    run_for(&settling, 5 * SECOND);
    settling.view.known_since = settling.wall += HOUR;
    bad_spell(&settling, SECOND, 0);
    assert_string_equal(run_for(&settling, 10 * MINUTE), "Completed");

    FLEET(soaking);
    start_soak(&soaking, "10m");
    soaking.view.known_since = soaking.wall += MINUTE;
    bad_spell(&soaking, 50 * SECOND, 0);
    assert_string_equal(run_for(&soaking, 15 * MINUTE), "Completed");
}

TEST(a_resource_that_goes_down_as_it_moves_after_the_last_wave_keeps_its_slot)
{
    FLEET(fleet);
    json_t *waves = json_at(fleet.object, "spec.waves");
    json_array_remove(waves, 2);
    json_array_remove(waves, 1);
    start_soak(&fleet, "5s");
    fleet.under_green = HEALTH_UNHEALTHY;
    run_for(&fleet, 50 * SECOND);
    assert_int_equal(fleet.exposed, 1 + 3);
}

TEST(a_move_that_lands_as_the_rollback_begins_returns_first)
{
    FLEET(fleet);
    struct member *late = &fleet.members[19];
    while (!ownership_keys_moving(&late->ownership))
        run_for(&fleet, SECOND);
    request(&fleet, "Abort");
    pass_once(&fleet);
    /* The patch that calls off its move has met a conflict. */
    set_string(&late->ownership.desired, "green");
    set_string(&late->ownership.owner, "green");
    late->version++;
    pass_once(&fleet);
    assert_string_equal(late->ownership.desired, "blue");
}

TEST(a_rollback_has_no_more_down_than_may_be_in_flight)
{
    FLEET(fleet);
    set_health(&fleet, "settle", "10s");
    while (fleet.exposed < 20)
        run_for(&fleet, SECOND);
    request(&fleet, "Abort");
    int since_return[SIZE] = { 0 };
    size_t most_down = 0;
    while (!same(run_for(&fleet, SECOND), "RolledBack")) {
        size_t down = 0;
        for (size_t i = 0; i < SIZE; i++) {
            struct member *member = &fleet.members[i];
            since_return[i] += same(member->ownership.desired, "blue") &&
                               !ownership_keys_moving(&member->ownership);
            member->health =
                since_return[i] > 5 && since_return[i] < 25 ? HEALTH_UNHEALTHY : HEALTH_HEALTHY;
            down += member->health == HEALTH_UNHEALTHY;
        }
        most_down = MAX(most_down, down);
    }
    assert_int_equal(most_down, 3);
    assert_int_equal(json_integer_at(fleet.object, "status.rollback.healthyAgain"), fleet.exposed);
    for (size_t i = 0; i < SIZE; i++)
        assert_true(!since_return[i] || since_return[i] >= 25);
}

/* On a large fleet there is no moment at which every status has caught up with its spec. */
TEST(steady_changes_to_moved_resources_do_not_hold_a_wave)
{
    for (enum health lag = HEALTH_STALE; lag <= HEALTH_UNHEALTHY; lag++) {
        FLEET(fleet);
        for (int i = 0; i < 240; i++) {
            struct member *changed = &fleet.members[i % 2];
            if (same(changed->ownership.owner, "green")) {
                changed->health = lag;
                changed->changed_at = fleet.wall;
            }
            run_for(&fleet, SECOND);
            changed->health = HEALTH_HEALTHY;
        }
        assert_string_equal(json_string_at(fleet.object, "status.phase"), "Completed");
        assert_string_equal(buf_text(&fleet.trace), " 1 10 40");
    }
}

TEST(a_resource_that_flaps_fails_the_soak)
{
    FLEET(fleet);
    for (int i = 0; i < 20; i++) {
        run_for(&fleet, 5 * SECOND);
        fleet.members[0].health = i % 2 ? HEALTH_HEALTHY : HEALTH_UNHEALTHY;
    }
    assert_string_equal(run_for(&fleet, MINUTE), "RolledBack");
    assert_int_equal(fleet.exposed, 1);
}

TEST(a_crash_that_the_lease_outlives_does_not_pass_the_soak)
{
    FLEET(fleet);
    run_for(&fleet, 15 * SECOND);
    fleet.green_runs = false;
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "RolledBack");
    assert_string_equal(failure(&fleet), "NewOwnerNotRunning");
    assert_int_equal(json_integer_at(fleet.object, "status.wave"), 1);
}

TEST(a_soak_that_is_over_says_that_it_waits_for_a_renewal)
{
    FLEET(fleet);
    run_for(&fleet, 20 * SECOND);
    fleet.green_runs = false;
    run_for(&fleet, 5 * SECOND);
    const json_t *shown = status_find_condition(json_at(fleet.object, "status"), "Progressing");
    assert_string_equal(json_string_at(shown, "message"),
                        "wave 1 of 3: soaked for 20s; waiting for green to renew its Lease, which "
                        "shows that it still runs");
}

TEST(what_was_sick_before_moves_last_and_is_not_blamed)
{
    FLEET(fleet);
    fleet.members[0].health = HEALTH_UNHEALTHY;
    fleet.members[1].pinned = true;
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Completed");
    assert_string_equal(buf_text(&fleet.trace), " 1 10 38");
    assert_int_equal(json_integer_at(fleet.object, "status.sickBefore.count"), 1);
    assert_string_equal(fleet.members[0].ownership.owner, "green");
    assert_string_equal(fleet.members[1].ownership.owner, "blue");
}

TEST(only_a_retry_restarts_an_aborted_rollout)
{
    FLEET(fleet);
    run_for(&fleet, 40 * SECOND);
    request(&fleet, "Abort");
    assert_string_equal(run_for(&fleet, MINUTE), "RolledBack");
    assert_int_equal(json_integer_at(fleet.object, "status.rollback.returned"), 10);
    assert_int_equal(fleet.most_moving, 3);

    json_object_set_new(json_at(fleet.object, "metadata"), "generation", json_integer(2));
    assert_string_equal(run_for(&fleet, MINUTE), "RolledBack");
    request(&fleet, "Retry");
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Completed");
    assert_int_equal(json_array_size(json_at(fleet.object, "status.history")), 2);
}

/* Pins or deletes a resource that has not been chosen, as far as the server knows. */
static void withdraw_one(struct fleet *fleet)
{
    struct member *member = &fleet->members[1 + below(SIZE - 1)];
    while (member > fleet->members + 1 && !member[-1].ownership.desired && !member[-1].pinned &&
           !one_in(10))
        member--;
    if (member->ownership.desired)
        return;
    *(one_in(4) ? &member->terminating : &member->pinned) = true;
    member->version++;
}

PROPERTY(any_order_of_events_ends_with_one_version_and_spares_what_is_pinned, 30)
{
    FLEET(fleet);
    fleet.chance = 1 + below(1000000);
    fleet.view_lags = true;
    fleet.under_green = one_in(4) ? HEALTH_UNHEALTHY : HEALTH_HEALTHY;
    bool undone = fleet.under_green != HEALTH_HEALTHY;
    for (unsigned left = below(150); left > 0; left--) {
        if (same(run_for(&fleet, SECOND), "Completed"))
            break;
        json_t *metadata = json_at(fleet.object, "metadata");
        if (one_in(10))
            withdraw_one(&fleet);
        if (one_in(10)) { /* R3 */
            json_object_set_new(metadata, "generation", json_integer(left + 1));
            json_object_set_new(json_at(fleet.object, "spec"), "paused", json_boolean(one_in(4)));
        }
        if (json_at(fleet.object, "status") && one_in(200)) {
            request(&fleet, "Abort");
            fleet.green_runs &= one_in(2); /* R2 */
            undone = true;
        }
    }
    json_object_del(json_at(fleet.object, "spec"), "paused");
    for (int i = 0; i < 60 && rollout_is_open(fleet.object); i++)
        run_for(&fleet, 10 * SECOND);
    assert_string_equal(run_for(&fleet, 5 * SECOND), undone ? "RolledBack" : "Completed");
    for (const struct member *member = fleet.members; member < fleet.members + SIZE; member++) {
        if (!member->terminating)
            assert_string_equal(member->ownership.owner,
                                undone || member->pinned ? "blue" : "green");
        assert_false(ownership_keys_moving(&member->ownership));
    }
    assert_true(fleet.under_green == HEALTH_HEALTHY || fleet.exposed <= 1); /* R1 */
    assert_in_range(fleet.most_moving, 0, 3);
    assert_false(pass_once(&fleet));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_good_version_gets_all_in_waves_whatever_writes_are_lost),
        cmocka_unit_test(a_bad_version_gets_one_resource_whatever_writes_are_lost),
        cmocka_unit_test(spells_in_a_soak_fail_by_their_length_or_their_share),
        cmocka_unit_test(spells_fail_a_short_soak_only_if_they_add_up_to_more_than_settle),
        cmocka_unit_test(a_change_in_a_soak_has_the_timeout_and_not_the_tolerance),
        cmocka_unit_test(a_rolling_restart_has_not_settled_between_two_pods),
        cmocka_unit_test(a_restart_that_never_comes_fails_the_rollout),
        cmocka_unit_test(time_without_a_controller_is_not_held_against_a_healthy_resource),
        cmocka_unit_test(a_pass_that_comes_late_does_not_lengthen_a_blip),
        cmocka_unit_test(a_soak_does_not_pass_on_time_without_a_controller),
        cmocka_unit_test(a_blip_or_a_change_that_a_new_controller_finds_is_no_failure),
        cmocka_unit_test(a_resource_that_goes_down_as_it_moves_after_the_last_wave_keeps_its_slot),
        cmocka_unit_test(a_move_that_lands_as_the_rollback_begins_returns_first),
        cmocka_unit_test(a_rollback_has_no_more_down_than_may_be_in_flight),
        cmocka_unit_test(steady_changes_to_moved_resources_do_not_hold_a_wave),
        cmocka_unit_test(a_resource_that_flaps_fails_the_soak),
        cmocka_unit_test(a_crash_that_the_lease_outlives_does_not_pass_the_soak),
        cmocka_unit_test(a_soak_that_is_over_says_that_it_waits_for_a_renewal),
        cmocka_unit_test(what_was_sick_before_moves_last_and_is_not_blamed),
        cmocka_unit_test(only_a_retry_restarts_an_aborted_rollout),
        property_test(any_order_of_events_ends_with_one_version_and_spares_what_is_pinned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
