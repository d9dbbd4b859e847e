/* Replays whole rollouts against a simulated fleet and clock. Each pass gets only the stored
 * status, so every step is also a recovery from a crash. */
#include "chance.h"

#include "base/duration.h"
#include "rollout/plan.h"

#define SIZE 40
#define START 1767323045000

static const struct kind widgets = { "example.com", "v1", "widgets", "Widget", true };

struct fleet {
    json_t *object;
    struct member members[SIZE], seen[SIZE];
    struct operator_view operator;
    struct rollout_view view;
    int64_t wall;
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
    operator_see(&fleet->operator, span_of(lease), false, fleet->wall, fleet->wall);
}

static void fleet_init(struct fleet *fleet)
{
    *fleet = (struct fleet){ .wall = START, .green_runs = true, .green_is_shown = true };
    fleet->object = json_parse(span_of("{\"metadata\":{\"name\":\"pg\",\"generation\":1},\"spec\":{"
                                       "\"from\":\"blue\",\"to\":\"green\","
                                       "\"operator\":{\"name\":\"pg\",\"namespace\":\"ops\"},"
                                       "\"maxInFlight\":3,\"health\":{\"timeout\":\"1m\"},"
                                       "\"waves\":[{\"count\":1,\"soak\":\"20s\"},{\"percent\":25,"
                                       "\"soak\":\"20s\"},{\"percent\":100,\"soak\":\"20s\"}]}}"));
    fleet->operator.name = xstrdup("pg");
    keys_init(&fleet->operator.keys, NULL, &(struct error){ 0 });
    fleet->view = (struct rollout_view){ .operator= & fleet->operator, .known = true };
    for (int i = 0; i < SIZE; i++) {
        struct member *member = &fleet->members[i];
        *member = (struct member){ &widgets,     format("w%02d", i), "ns",
                                   .version = 1, .shown = true,      .why = "broken" };
        member->name = member->key;
        member->marks.owner = xstrdup("blue");
        map_put(&fleet->view.members, member->key, &fleet->seen[i]);
    }
}

static void fleet_free(struct fleet *fleet)
{
    for (int i = 0; i < SIZE; i++) {
        free(fleet->members[i].key);
        marks_free(&fleet->members[i].marks);
        marks_free(&fleet->seen[i].marks);
    }
    map_free(&fleet->view.members);
    operator_view_free(&fleet->operator);
    json_decref(fleet->object);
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
        bool to_green = same(member->marks.desired, "green");
        moving += marks_moving(&member->marks);
        if (!marks_moving(&member->marks) || (to_green && !fleet->green_runs) || sometimes(fleet))
            continue;
        set_string(&member->marks.owner, member->marks.desired);
        member->version++;
        member->shown = !to_green || fleet->green_is_shown;
        fleet->exposed += to_green;
        if (fleet->under_green)
            member->health = to_green ? fleet->under_green : HEALTH_WELL;
    }
    fleet->most_moving = MAX(fleet->most_moving, moving);
}

static void catch_up(struct fleet *fleet, size_t index)
{
    const struct member *member = &fleet->members[index];
    marks_free(&fleet->seen[index].marks);
    fleet->seen[index] = *member;
    fleet->seen[index].marks =
        (struct marks){ xstrdup(member->marks.owner), xstrdup(member->marks.desired), NULL };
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
    set_string(&member->marks.desired, strstr(step->body, "green") ? "green" : "blue");
    member->version++;
    catch_up(fleet, index);
}

/* Returns whether it wrote anything. */
static bool pass_once(struct fleet *fleet)
{
    AUTO(rollout_spec_free) struct rollout_spec spec = { 0 };
    AUTO(plan_free) struct plan plan = { 0 };
    if (!fleet->view_lags || !fleet->seen[0].key || one_in(3))
        for (size_t i = 0; i < SIZE; i++)
            catch_up(fleet, i);
    rollout_spec_read(&spec, fleet->object);
    plan_rollout(&(struct pass){ fleet->object, NULL, fleet->wall, fleet->wall }, &spec,
                 &fleet->view, NULL, &plan);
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
        fleet.green_is_shown = fleet.under_green != HEALTH_WELL;
        assert_string_equal(run_for(&fleet, 3 * MINUTE), "RolledBack");
        assert_string_equal(failure(&fleet), "Unhealthy");
        assert_int_equal(fleet.exposed, 1);
        assert_int_equal(json_integer_at(fleet.object, "status.rollback.healthyAgain"), 1);
        assert_false(pass_once(&fleet));
    }
}

TEST(a_restart_under_the_new_version_begins_the_soak_again)
{
    FLEET(fleet);
    run_for(&fleet, 15 * SECOND);
    fleet.members[0].health = HEALTH_SICK;
    run_for(&fleet, 15 * SECOND);
    fleet.members[0].health = HEALTH_WELL;
    run_for(&fleet, 15 * SECOND);
    assert_int_equal(fleet.exposed, 1);
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Completed");
}

/* On a large fleet there is no moment at which every status has caught up with its spec. */
TEST(steady_changes_to_moved_resources_do_not_hold_a_wave)
{
    for (enum health lag = HEALTH_STALE; lag <= HEALTH_SICK; lag++) {
        FLEET(fleet);
        json_object_set_new(json_at(fleet.object, "spec.health"), "maxUnhealthy",
                            json_integer(lag == HEALTH_SICK));
        for (int i = 0; i < 240; i++) {
            struct member *changed = &fleet.members[i % 2];
            if (same(changed->marks.owner, "green"))
                changed->health = lag;
            run_for(&fleet, SECOND);
            changed->health = HEALTH_WELL;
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
        fleet.members[0].health = i % 2 ? HEALTH_WELL : HEALTH_SICK;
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
    fleet.members[0].health = HEALTH_SICK;
    fleet.members[1].pinned = true;
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Completed");
    assert_string_equal(buf_text(&fleet.trace), " 1 10 38");
    assert_int_equal(json_integer_at(fleet.object, "status.sickBefore.count"), 1);
    assert_string_equal(fleet.members[0].marks.owner, "green");
    assert_string_equal(fleet.members[1].marks.owner, "blue");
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
    while (member > fleet->members + 1 && !member[-1].marks.desired && !member[-1].pinned &&
           !one_in(10))
        member--;
    if (member->marks.desired)
        return;
    *(one_in(4) ? &member->terminating : &member->pinned) = true;
    member->version++;
}

PROPERTY(any_order_of_events_ends_with_one_version_and_spares_what_is_pinned, 30)
{
    FLEET(fleet);
    fleet.chance = 1 + below(1000000);
    fleet.view_lags = true;
    fleet.under_green = one_in(4) ? HEALTH_SICK : HEALTH_WELL;
    bool undone = fleet.under_green != HEALTH_WELL;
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
            assert_string_equal(member->marks.owner, undone || member->pinned ? "blue" : "green");
        assert_false(marks_moving(&member->marks));
    }
    assert_true(fleet.under_green == HEALTH_WELL || fleet.exposed <= 1); /* R1 */
    assert_in_range(fleet.most_moving, 0, 3);
    assert_false(pass_once(&fleet));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_good_version_gets_all_in_waves_whatever_writes_are_lost),
        cmocka_unit_test(a_bad_version_gets_one_resource_whatever_writes_are_lost),
        cmocka_unit_test(a_restart_under_the_new_version_begins_the_soak_again),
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
