/* Replays whole node rollouts to test the basic flow: reboots, pauses, deletion, lost writes and
 * stale caches. */
#include "chance.h"
#include "node_fleet.h"

TEST(a_host_that_is_slow_to_go_down_is_not_taken_for_rebooted)
{
    FLEET(fleet, 2, "{}");
    fleet.machines[0].reboot_takes = 50 * SECOND;
    run_until_reboot(&fleet);
    assert_string_equal(run_for(&fleet, 45 * SECOND), "Updating");
    assert_true(is_cordoned(&fleet, "a"));
    assert_finishes(&fleet, "ab");
    assert_int_equal(fleet.most_down, 1);
}

TEST(a_deleted_node_frees_its_slot)
{
    FLEET(fleet, 3, "{}");
    run_until_reboot(&fleet);
    json_object_del(fleet.stores[NODES], "a");
    assert_finishes(&fleet, "abc");
}

TEST(ready_counts_only_with_the_new_boot_id)
{
    FLEET(fleet, 2, "{}");
    fleet.machines[0].kubelet_lags = true;
    run_for(&fleet, 40 * SECOND);
    assert_string_equal(first_of(&fleet, "active", "message"), "waiting for the node to be Ready");
    assert_string_equal(buf_text(&fleet.order), "a");
    fleet.machines[0].kubelet_lags = false;
    assert_finishes(&fleet, "ab");
}

TEST(lost_writes_and_lagging_views_break_neither_the_limit_nor_the_order)
{
    for (unsigned seed = 1; seed <= 12; seed++) {
        FLEET(fleet, 5, "{'maxUnavailable':2,'updateTimeout':'5m','drain':{'timeout':'5m'}}");
        add_controller(&fleet, "baton-1", "a");
        fleet.fault_seed = seed;
        assert_finishes(&fleet, NULL);
        assert_in_range(fleet.most_down, 1, 2);
        assert_true(has_suffix(buf_text(&fleet.order), "a"));
        assert_int_equal(fleet.moves, 1);
    }
}

TEST(deleting_the_rollout_or_opting_out_restores_the_node)
{
    for (int deleted = 0; deleted < 2; deleted++) {
        FLEET(fleet, 1, "{'nodeSelector':{'matchLabels':{'zone':'z0'}}}");
        fleet.slow_pods = true;
        run_for(&fleet, 15 * SECOND);
        assert_true(is_cordoned(&fleet, "a"));
        if (deleted)
            change(&fleet, DELETE);
        else
            put(&fleet, NODES, "a", parse("{'metadata':{'labels':{'zone':null}}}"));
        for (int i = 0; i < 10; i++) {
            tick(&fleet);
            assert_true(json_array_size(json_at(fleet.object, "metadata.finalizers")) ||
                        !is_cordoned(&fleet, "a"));
        }
        assert_restored(&fleet, "a");
        assert_null(get(&fleet, UPDATES, "a"));
        assert_int_equal(json_array_size(json_at(fleet.object, "metadata.finalizers")), !deleted);
    }
}

TEST(a_pause_lets_a_reboot_finish_and_starts_no_other)
{
    FLEET(fleet, 2, "{}");
    run_until_reboot(&fleet);
    change(&fleet, PAUSE);
    assert_string_equal(run_for(&fleet, MINUTE), "Paused");
    assert_restored(&fleet, "a");
    assert_string_equal(buf_text(&fleet.order), "a");
    change(&fleet, RESUME);
    assert_finishes(&fleet, "ab");
}

TEST(of_a_revocation_and_the_agent_only_the_first_counts)
{
    for (int agent_first = 0; agent_first < 2; agent_first++) {
        FLEET(fleet, 2, "{}");
        fleet.machines[0].delays_update = true;
        fleet.machines[0].reboot_takes = 20 * SECOND;
        run_for(&fleet, 20 * SECOND);
        fleet.machines[0].delays_update = false;
        change(&fleet, PAUSE);
        if (agent_first)
            play_agent(&fleet, &fleet.machines[0]);
        pass_once(&fleet); /* This pass has not seen the agent's write. */
        run_for(&fleet, 10 * SECOND);
        assert_int_equal(fleet.machines[0].reboots, agent_first);
        assert_int_equal(is_cordoned(&fleet, "a"), agent_first);
        change(&fleet, RESUME);
        assert_finishes(&fleet, "ab");
        assert_int_equal(fleet.most_down, 1);
    }
}

TEST(a_selector_that_matches_nothing_is_no_success)
{
    FLEET(fleet, 1, "{'nodeSelector':{'matchLabels':{'zone':'typo'}}}");
    assert_string_equal(run_for(&fleet, 5 * SECOND), "Halted");
    assert_string_equal(reason(&fleet), "NoNodesSelected");
    change(&fleet, "{'spec':{'nodeSelector':null}}");
    assert_finishes(&fleet, "a");
}

TEST(the_last_report_of_an_agent_that_has_stopped_is_no_success)
{
    FLEET(fleet, 1, "{}");
    fleet.machines[0].current = true;
    assert_finishes(&fleet, "");
    add_pod(&fleet, "agent-a", "a", DAEMON);
    report_pod(&fleet, "agent-a", false, 3);
    assert_string_equal(run_for(&fleet, 5 * SECOND), "Waiting");
    assert_string_equal(reason(&fleet), "AwaitingAgents");
    report_pod(&fleet, "agent-a", true, 4);
    assert_finishes(&fleet, "");
}

static void disturb(struct fleet *fleet)
{
    struct machine *machine = &fleet->machines[below((unsigned)fleet->size)];
    if (one_in(15))
        change(fleet, one_in(3) ? PAUSE : RESUME);
    if (one_in(15))
        fleet->eviction_refusal = one_in(3) ? "the budget web allows no disruption" : NULL;
    if (one_in(15))
        fleet->list_refusal = one_in(4) ? "pods cannot be listed" : NULL;
    if (one_in(6))
        machine->delays_update = one_in(3);
    if (one_in(6))
        machine->kubelet_lags = one_in(3);
    machine->reboot_takes = (1 + below(8)) * SECOND;
}

PROPERTY(any_order_of_events_keeps_the_limit_and_the_controller_for_last, 12)
{
    int size = 2 + (int)below(4), limit = 1 + (int)below(3);
    AUTO_FREE char *spec = format("{'maxUnavailable':%d,'updateTimeout':'1h','drain':"
                                  "{'timeout':'1h'}}",
                                  limit);
    FLEET(fleet, size, spec);
    const char *own = fleet.machines[below((unsigned)size)].name;
    add_controller(&fleet, "baton-1", own);
    fleet.full = one_in(4);
    fleet.fault_seed = 1 + below(1000000);
    for (unsigned left = below(100); left > 0; left--) {
        disturb(&fleet);
        tick(&fleet);
    }
    change(&fleet, RESUME);
    fleet.eviction_refusal = fleet.list_refusal = NULL;
    for (int i = 0; i < size; i++)
        fleet.machines[i].delays_update = fleet.machines[i].kubelet_lags = false;
    /* N1 to N7 are the promises in docs/guarantees.md. */
    assert_finishes(&fleet, NULL);                        /* N6, N7 */
    assert_true(has_suffix(buf_text(&fleet.order), own)); /* N1 */
    assert_int_equal(fleet.moves, !fleet.full);           /* N2, N3 */
    assert_in_range(fleet.most_down, 1, limit);           /* N4 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_that_is_slow_to_go_down_is_not_taken_for_rebooted),
        cmocka_unit_test(a_deleted_node_frees_its_slot),
        cmocka_unit_test(ready_counts_only_with_the_new_boot_id),
        cmocka_unit_test(lost_writes_and_lagging_views_break_neither_the_limit_nor_the_order),
        cmocka_unit_test(deleting_the_rollout_or_opting_out_restores_the_node),
        cmocka_unit_test(a_pause_lets_a_reboot_finish_and_starts_no_other),
        cmocka_unit_test(of_a_revocation_and_the_agent_only_the_first_counts),
        cmocka_unit_test(a_selector_that_matches_nothing_is_no_success),
        cmocka_unit_test(the_last_report_of_an_agent_that_has_stopped_is_no_success),
        property_test(any_order_of_events_keeps_the_limit_and_the_controller_for_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
