/* Replays whole node rollouts to test the controller's own node, which is updated last. */
#include "node_fleet.h"

TEST(a_lone_node_is_updated_without_a_drain)
{
    FLEET(fleet, 1, "{}");
    add_controller(&fleet, "baton-1", "a");
    assert_finishes(&fleet, "a");
    assert_int_equal(fleet.evictions, 0);
}

TEST(a_lone_node_is_refused_without_a_cordon_if_the_spec_says_so)
{
    FLEET(fleet, 1, "{'lastNode':'Refuse'}");
    add_controller(&fleet, "baton-1", "a");
    run_for(&fleet, 2 * MINUTE);
    run_until(&fleet, "setbacks", "reason", "NowhereToGo");
    assert_int_equal(fleet.most_down, 0);
    assert_restored(&fleet, "a");
}

TEST(the_controllers_node_waits_for_an_agent_that_is_late_to_report)
{
    FLEET(fleet, 3, "{'maxUnavailable':'100%'}");
    add_controller(&fleet, "baton-1", "a");
    fleet.machines[2].silent = true;
    run_for(&fleet, MINUTE);
    assert_string_equal(reason(&fleet), "AwaitingAgents");
    fleet.machines[2].silent = false;
    assert_finishes(&fleet, "bca");
    assert_int_equal(fleet.moves, 1);
    assert_null(get(&fleet, PODS, "baton-1"));
}

TEST(with_the_other_nodes_full_the_controller_stays_and_the_rest_is_drained)
{
    FLEET(fleet, 3, "{}");
    add_controller(&fleet, "baton-1", "a");
    fleet.full = true;
    assert_finishes(&fleet, "bca");
    assert_int_equal(fleet.moves, 0);
    assert_non_null(json_at(get(&fleet, PODS, "baton-1"), "metadata.labels.pod-template-hash"));
}

TEST(a_node_that_goes_down_during_the_controllers_move_stops_the_cordon)
{
    FLEET(fleet, 3, "{}");
    fleet.machines[1].current = fleet.machines[2].current = true;
    add_controller(&fleet, "baton-1", "a");
    run_until(&fleet, "active", "stage", "Relocating");
    set_ready(&fleet, "b", false);
    for (int i = 0; i < 30; i++) {
        tick(&fleet);
        assert_false(is_cordoned(&fleet, "a"));
    }
    set_ready(&fleet, "b", true);
    assert_string_equal(run_for(&fleet, 5 * MINUTE), "UpToDate");
}

TEST(the_controllers_node_waits_for_another_rollouts_node)
{
    FLEET(fleet, 2, "{'nodeSelector':{'matchLabels':{'zone':'z0'}}}");
    add_controller(&fleet, "baton-1", "a");
    put(&fleet, UPDATES, "b",
        parse("{'spec':{'rollout':'other','action':'Prepare','attempt':'1'}}"));

    run_for(&fleet, MINUTE);
    assert_int_equal(fleet.machines[0].reboots, 0);
    assert_false(is_cordoned(&fleet, "a"));
    assert_string_equal(reason(&fleet), "AwaitingOtherRollout");

    put(&fleet, UPDATES, "b", parse("{'spec':{'action':'Wait'}}"));
    run_for(&fleet, MINUTE);
    assert_int_equal(fleet.machines[0].reboots, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_node_is_updated_without_a_drain),
        cmocka_unit_test(a_lone_node_is_refused_without_a_cordon_if_the_spec_says_so),
        cmocka_unit_test(the_controllers_node_waits_for_an_agent_that_is_late_to_report),
        cmocka_unit_test(with_the_other_nodes_full_the_controller_stays_and_the_rest_is_drained),
        cmocka_unit_test(a_node_that_goes_down_during_the_controllers_move_stops_the_cordon),
        cmocka_unit_test(the_controllers_node_waits_for_another_rollouts_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
