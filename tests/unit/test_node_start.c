/* Replays whole node rollouts to test when nodes may start: maxUnavailable, zones, windows, checks
 * and control-plane nodes. */
#include "node_fleet.h"

/* Gives the rollout one check, whose result has just arrived. */
static void answer_check(struct fleet *fleet, enum check_state result)
{
    fleet->checks = (struct check_results){ { { "ceph", result, fleet->wall, "it is why" } }, 1 };
}

static void assert_waits_for_check(struct fleet *fleet, const char *why, const char *order)
{
    assert_string_equal(run_for(fleet, 5 * MINUTE), "Waiting");
    assert_string_equal(reason(fleet), why);
    const json_t *shown = status_find_condition(json_at(fleet->object, "status"), "Progressing");
    assert_contains(json_string_at(shown, "message"), "the check ceph");
    assert_string_equal(buf_text(&fleet->order), order);
}

TEST(no_node_starts_unless_each_check_has_passed_since_the_last_one_ended)
{
    FLEET(fleet, 2, "{}");
    answer_check(&fleet, CHECK_PENDING);
    assert_waits_for_check(&fleet, "AwaitingCheck", "");
    answer_check(&fleet, CHECK_UNKNOWN);
    assert_waits_for_check(&fleet, "CheckUnavailable", "");
    answer_check(&fleet, CHECK_FAILED);
    assert_waits_for_check(&fleet, "CheckFailing", "");
    answer_check(&fleet, CHECK_PASSED);
    run_until_reboot(&fleet);
    answer_check(&fleet, CHECK_PASSED);
    assert_waits_for_check(&fleet, "AwaitingCheck", "a");
    answer_check(&fleet, CHECK_PASSED);
    assert_finishes(&fleet, "ab");
}

TEST(a_node_that_is_under_way_is_not_stopped_for_a_check)
{
    FLEET(fleet, 2, "{}");
    answer_check(&fleet, CHECK_PASSED);
    run_until(&fleet, "active", "stage", "Draining");
    answer_check(&fleet, CHECK_FAILED);
    assert_waits_for_check(&fleet, "CheckFailing", "a");
    assert_restored(&fleet, "a");
}

TEST(a_node_that_is_down_or_cordoned_for_any_reason_counts)
{
    for (int cordoned = 0; cordoned < 2; cordoned++) {
        FLEET(fleet, 2, "{}");
        fleet.machines[1].current = true;
        set_ready(&fleet, "b", cordoned);
        put(&fleet, NODES, "b", json_build("{s:{s:b}}", "spec", "unschedulable", cordoned));
        assert_string_equal(run_for(&fleet, MINUTE), "Waiting");
        assert_string_equal(reason(&fleet), "NodesUnavailable");
        assert_restored(&fleet, "a");
    }
}

TEST(a_percentage_rounds_down_to_at_least_one)
{
    static const struct {
        const char *spec;
        int most;
    } cases[] = { { "{'maxUnavailable':'1%'}", 1 },
                  { "{'maxUnavailable':'49%'}", 2 },
                  { "{'maxUnavailable':'100%'}", 6 } };
    for (size_t i = 0; i < COUNT(cases); i++) {
        FLEET(fleet, 6, cases[i].spec);
        assert_finishes(&fleet, NULL);
        assert_int_equal(fleet.most_down, cases[i].most);
    }
}

TEST(zones_go_one_at_a_time_and_the_controllers_last)
{
    FLEET(fleet, 6, "{'maxUnavailable':'100%','topologyKey':'zone'}");
    add_controller(&fleet, "baton-1", "a");
    assert_finishes(&fleet, "bdfcea");
    assert_int_equal(fleet.most_down, 3);
}

TEST(a_window_across_midnight_belongs_to_the_day_on_which_it_opens)
{
    json_auto_t *window = parse("{'days':['Sat'],'start':'22:00','end':'04:00'}");
    assert_false(window_is_open(window, (struct local_time){ 6, 3 * 60 }));
    assert_false(window_is_open(window, (struct local_time){ 6, 22 * 60 - 1 }));
    assert_true(window_is_open(window, (struct local_time){ 6, 22 * 60 }));
    assert_true(window_is_open(window, (struct local_time){ 0, 4 * 60 - 1 }));
    assert_false(window_is_open(window, (struct local_time){ 0, 4 * 60 }));
    assert_false(window_is_open(window, (struct local_time){ 0, 22 * 60 }));
}

TEST(a_time_zone_shifts_the_day_and_follows_summer_time)
{
    struct local_time time;
    struct error err;
    assert_int_equal(local_time_in("Pacific/Auckland", SATURDAY_NOON, &time, &err), 0);
    assert_int_equal(time.weekday, 0);
    assert_int_equal(time.minute, 60);
    int64_t july = SATURDAY_NOON + (int64_t)182 * 24 * 60 * MINUTE;
    assert_int_equal(local_time_in("Pacific/Auckland", july, &time, &err), 0);
    assert_int_equal(time.minute, 0);
    assert_int_equal(local_time_in("Pacific/Atlantis", july, &time, &err), -1);
}

TEST(a_window_that_closes_during_a_drain_undoes_it)
{
    FLEET(fleet, 2, "{'window':{'start':'12:00','end':'12:01'},'drain':{'timeout':'1h'}}");
    fleet.eviction_refusal = "not yet";
    run_for(&fleet, MINUTE);
    assert_true(is_cordoned(&fleet, "a"));
    fleet.eviction_refusal = NULL;
    run_for(&fleet, MINUTE);
    assert_string_equal(reason(&fleet), "OutsideWindow");
    assert_restored(&fleet, "a");
    assert_int_equal(fleet.order.size, 0);
    fleet.wall = SATURDAY_NOON + 24 * 60 * MINUTE;
    assert_finishes(&fleet, "ab");
}

static void make_control_plane(struct fleet *fleet, const char *nodes)
{
    for (; *nodes; nodes++)
        put(fleet, NODES, (char[]){ *nodes, 0 },
            parse("{'metadata':{'labels':{'node-role.kubernetes.io/control-plane':''}}}"));
}

TEST(control_plane_nodes_go_one_at_a_time_whatever_the_limit)
{
    for (unsigned seed = 0; seed < 4; seed++) {
        FLEET(fleet, 5, "{'maxUnavailable':'100%','updateTimeout':'5m','drain':{'timeout':'5m'}}");
        make_control_plane(&fleet, "abc");
        fleet.fault_seed = seed;
        for (int i = 0; i < 200; i++) {
            tick(&fleet);
            assert_in_range(is_cordoned(&fleet, "a") + is_cordoned(&fleet, "b") +
                                is_cordoned(&fleet, "c"),
                            0, 1);
        }
        assert_finishes(&fleet, NULL);
        assert_true(seed || fleet.most_down == 3);
    }
}

TEST(a_control_plane_node_waits_for_one_that_its_rollout_does_not_select)
{
    for (int down = 0; down < 2; down++) {
        FLEET(fleet, 2, "{'nodeSelector':{'matchLabels':{'zone':'z0'}}}");
        make_control_plane(&fleet, "ab");
        set_ready(&fleet, "b", !down);
        fleet.busy_elsewhere = down ? NULL : "b";
        run_for(&fleet, MINUTE);
        assert_string_equal(reason(&fleet), "ControlPlaneUnavailable");
        assert_int_equal(fleet.most_down, 0);
        set_ready(&fleet, "b", true);
        fleet.busy_elsewhere = NULL;
        assert_finishes(&fleet, "a");
    }
}

TEST(a_control_plane_node_waits_for_the_static_pods_of_the_others)
{
    FLEET(fleet, 2, "{'nodeSelector':{'matchLabels':{'zone':'z0'}}}");
    make_control_plane(&fleet, "ab");
    add_pod(&fleet, "etcd", "b", STATIC_POD);
    report_pod(&fleet, "etcd", false, 1);
    change(&fleet, "{'spec':{'drain':{'delay':'10s'}}}");
    run_for(&fleet, MINUTE);
    assert_string_equal(reason(&fleet), "ControlPlaneUnavailable");
    assert_int_equal(fleet.most_down, 0);
    report_pod(&fleet, "etcd", true, 1);
    run_until(&fleet, "active", "stage", "Draining");
    report_pod(&fleet, "etcd", false, 2);
    run_for(&fleet, 3 * SECOND);
    report_pod(&fleet, "etcd", true, 2);
    run_for(&fleet, 20 * SECOND);
    assert_string_equal(first_of(&fleet, "setbacks", "reason"), "ControlPlaneUnavailable");
    assert_int_equal(fleet.machines[0].reboots, 0);
    assert_finishes(&fleet, "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_node_starts_unless_each_check_has_passed_since_the_last_one_ended),
        cmocka_unit_test(a_node_that_is_under_way_is_not_stopped_for_a_check),
        cmocka_unit_test(a_node_that_is_down_or_cordoned_for_any_reason_counts),
        cmocka_unit_test(a_control_plane_node_waits_for_the_static_pods_of_the_others),
        cmocka_unit_test(a_percentage_rounds_down_to_at_least_one),
        cmocka_unit_test(zones_go_one_at_a_time_and_the_controllers_last),
        cmocka_unit_test(a_window_across_midnight_belongs_to_the_day_on_which_it_opens),
        cmocka_unit_test(a_time_zone_shifts_the_day_and_follows_summer_time),
        cmocka_unit_test(a_window_that_closes_during_a_drain_undoes_it),
        cmocka_unit_test(control_plane_nodes_go_one_at_a_time_whatever_the_limit),
        cmocka_unit_test(a_control_plane_node_waits_for_one_that_its_rollout_does_not_select),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
