/* Replays whole node rollouts to test failed nodes, retries, unfinished updates, and daemon pods
 * that do not return. */
#include "node_fleet.h"

TEST(a_node_that_is_silent_past_its_deadline_is_reported_and_may_still_finish)
{
    FLEET(fleet, 2, "{}");
    run_until_reboot(&fleet);
    fleet.machines[0].silent = true;
    run_until(&fleet, "setbacks", "reason", "UpdateTimedOut");
    assert_true(is_cordoned(&fleet, "a"));
    fleet.machines[0].silent = false;
    assert_finishes(&fleet, "ab");
    assert_string_equal(first_of(&fleet, "setbacks", "node"), "");
}

TEST(a_node_that_never_returns_keeps_its_slot)
{
    FLEET(fleet, 3, "{'maxFailures':3}");
    fleet.machines[0].reboot_takes = 60 * MINUTE;
    run_until_reboot(&fleet);
    set_ready(&fleet, "a", false);
    run_for(&fleet, 5 * MINUTE);
    assert_string_equal(first_of(&fleet, "active", "node"), "a");
    assert_string_equal(buf_text(&fleet.order), "a");
}

TEST(a_soak_holds_the_slot_and_fails_a_node_that_does_not_stay_ready)
{
    FLEET(fleet, 2, "{'soak':'1m'}");
    run_until(&fleet, "active", "stage", "Soaking");
    assert_restored(&fleet, "a");
    run_for(&fleet, 55 * SECOND);
    assert_string_equal(buf_text(&fleet.order), "a");
    set_ready(&fleet, "a", false);
    assert_string_equal(run_for(&fleet, SECOND), "Halted");
    assert_string_equal(first_of(&fleet, "setbacks", "reason"), "NotReady");
}

TEST(rollbacks_spend_the_failure_budget_until_they_are_retried)
{
    FLEET(fleet, 3, "{'maxFailures':2}");
    fleet.machines[0].rolls_back = fleet.machines[1].rolls_back = true;
    assert_string_equal(run_for(&fleet, 3 * MINUTE), "Halted");
    assert_string_equal(first_of(&fleet, "setbacks", "reason"), "RolledBack");
    assert_string_equal(buf_text(&fleet.order), "ab");
    assert_restored(&fleet, "b");
    fleet.machines[0].rolls_back = fleet.machines[1].rolls_back = false;
    change(&fleet, "{'status':{'retry':['a','b']}}");
    assert_finishes(&fleet, "ababc");
}

TEST(a_daemon_pod_that_does_not_return_halts_the_rollout)
{
    enum { BROKEN, GONE, NOT_REPORTED, OUTCOMES };
    for (int i = 0; i < 2 * OUTCOMES; i++) {
        FLEET(fleet, 2, "{}");
        const char *pod = i < OUTCOMES ? DAEMON : STATIC_POD;
        add_pod(&fleet, "cni", "a", pod);
        report_pod(&fleet, "cni", true, 0);
        run_until_reboot(&fleet);
        if (i % OUTCOMES == BROKEN)
            report_pod(&fleet, "cni", false, 1);
        if (i % OUTCOMES == GONE)
            json_object_del(fleet.stores[PODS], "cni");
        assert_string_equal(run_for(&fleet, 2 * MINUTE), "Halted");
        assert_string_equal(first_of(&fleet, "setbacks", "reason"), "PodsNotReady");
        assert_string_equal(buf_text(&fleet.order), "a");
        assert_true(is_cordoned(&fleet, "a"));
        assert_int_equal(json_array_size(json_at(get(&fleet, NODES, "a"), "spec.taints")), 0);

        add_pod(&fleet, "cni", "a", pod);
        if (i % 2)
            report_pod(&fleet, "cni", true, 2);
        else
            change(&fleet, "{'status':{'retry':['a']}}");
        assert_finishes(&fleet, "ab");
    }
}

TEST(a_daemon_pod_counts_through_the_soak_unless_it_was_broken_before)
{
    for (int ready = 0; ready < 2; ready++) {
        FLEET(fleet, 1, "{'soak':'20s'}");
        add_pod(&fleet, "cni", "a", DAEMON);
        report_pod(&fleet, "cni", ready, 0);
        run_until_reboot(&fleet);
        report_pod(&fleet, "cni", ready, 1);
        run_until(&fleet, "active", "stage", "Soaking");
        report_pod(&fleet, "cni", false, 2);
        assert_string_equal(run_for(&fleet, 2 * MINUTE), ready ? "Halted" : "UpToDate");
    }
}

static void assert_stays_cordoned(struct fleet *fleet, int seconds)
{
    while (seconds-- > 0) {
        tick(fleet);
        assert_true(is_cordoned(fleet, "a"));
    }
}

static void fail_apply(struct fleet *fleet)
{
    fleet->machines[0].apply_fails = true;
    run_until(fleet, "setbacks", "reason", "ApplyFailed");
    fleet->machines[0].apply_fails = false;
    assert_stays_cordoned(fleet, 10);
    assert_string_equal(run_for(fleet, SECOND), "Halted");
}

TEST(a_failed_apply_stays_cordoned_until_a_retry_succeeds)
{
    FLEET(fleet, 2, "{}");
    fail_apply(&fleet);
    change(&fleet, "{'spec':{'paused':true},'status':{'retry':['a']}}");
    assert_stays_cordoned(&fleet, 10);
    json_object_del(fleet.object, "status");
    assert_stays_cordoned(&fleet, 10);
    change(&fleet, RESUME);
    for (int i = 0; i < 30 && !fleet.order.size; i++)
        assert_stays_cordoned(&fleet, 1);
    assert_finishes(&fleet, "ab");
}

TEST(a_retry_that_may_not_begin_says_what_blocks_it)
{
    FLEET(fleet, 2, "{'maxUnavailable':2}");
    fleet.machines[0].apply_fails = fleet.machines[1].apply_fails = true;
    assert_string_equal(run_for(&fleet, MINUTE), "Halted");
    assert_int_equal(json_array_size(json_at(fleet.object, "status.setbacks")), 2);
    fleet.machines[0].apply_fails = fleet.machines[1].apply_fails = false;

    change(&fleet, "{'status':{'retry':['a']}}");
    assert_string_equal(run_for(&fleet, MINUTE), "Halted");
    assert_string_equal(first_of(&fleet, "setbacks", "node"), "b");
    change(&fleet, "{'spec':{'paused':true},'status':{'retry':['b']}}");
    assert_string_equal(run_for(&fleet, MINUTE), "Paused");
    assert_true(is_cordoned(&fleet, "a") && is_cordoned(&fleet, "b"));
    change(&fleet, RESUME);
    assert_finishes(&fleet, NULL);
}

TEST(a_half_updated_host_that_looks_current_needs_a_reboot)
{
    FLEET(fleet, 1, "{}");
    fail_apply(&fleet);
    fleet.machines[0].current = true;
    change(&fleet, "{'status':{'retry':['a']}}");
    assert_stays_cordoned(&fleet, 10);
    assert_string_equal(first_of(&fleet, "setbacks", "reason"), "RebootRequired");
    change(&fleet, "{'spec':{'reboot':'Never'}}");
    assert_stays_cordoned(&fleet, 10);
    assert_null(json_at(get(&fleet, UPDATES, "a"), "spec.reboot"));
    change(&fleet, "{'spec':{'reboot':null}}");
    fleet.machines[0].reboots++;
    assert_finishes(&fleet, "");
}

TEST(a_deleted_rollout_leaves_an_unfinished_node_cordoned)
{
    for (int rebooting = 0; rebooting < 2; rebooting++) {
        FLEET(fleet, 1, "{}");
        fleet.machines[0].reboot_takes = 60 * MINUTE;
        if (rebooting)
            run_until_reboot(&fleet);
        else
            fail_apply(&fleet);
        change(&fleet, DELETE);
        assert_stays_cordoned(&fleet, 90);
        const json_t *marks = json_at(get(&fleet, NODES, "a"), "metadata.annotations");
        assert_int_equal(json_object_size(marks), 1);
        assert_non_null(json_object_get(marks, LEFT_CORDONED_ANNOTATION));
        assert_int_equal(json_array_size(json_at(fleet.object, "metadata.finalizers")), 0);
    }
}

TEST(neither_a_retry_nor_a_deleted_node_update_uncordons_before_the_reboot)
{
    for (int deleted = 0; deleted < 2; deleted++) {
        FLEET(fleet, 2, "{}");
        fleet.machines[0].reboot_takes = 5 * MINUTE;
        run_until_reboot(&fleet);
        if (deleted)
            json_object_del(fleet.stores[UPDATES], "a");
        run_until(&fleet, "setbacks", "reason", deleted ? "RecordLost" : "UpdateTimedOut");
        change(&fleet, "{'status':{'retry':['a']}}");
        assert_stays_cordoned(&fleet, 200);
        assert_string_equal(buf_text(&fleet.order), "a");
        run_for(&fleet, 2 * MINUTE);
        change(&fleet, "{'status':{'retry':['a']}}");
        assert_finishes(&fleet, "ab");
        assert_int_equal(fleet.most_down, 1);
    }
}

TEST(a_failed_node_within_the_budget_is_no_success)
{
    FLEET(fleet, 1, "{'soak':'1m','maxFailures':2}");
    run_until(&fleet, "active", "stage", "Soaking");
    set_ready(&fleet, "a", false);
    assert_string_equal(run_for(&fleet, MINUTE), "Waiting");
    assert_string_equal(reason(&fleet), "SetBack");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_is_silent_past_its_deadline_is_reported_and_may_still_finish),
        cmocka_unit_test(a_node_that_never_returns_keeps_its_slot),
        cmocka_unit_test(a_soak_holds_the_slot_and_fails_a_node_that_does_not_stay_ready),
        cmocka_unit_test(rollbacks_spend_the_failure_budget_until_they_are_retried),
        cmocka_unit_test(a_daemon_pod_that_does_not_return_halts_the_rollout),
        cmocka_unit_test(a_daemon_pod_counts_through_the_soak_unless_it_was_broken_before),
        cmocka_unit_test(a_failed_apply_stays_cordoned_until_a_retry_succeeds),
        cmocka_unit_test(a_retry_that_may_not_begin_says_what_blocks_it),
        cmocka_unit_test(a_half_updated_host_that_looks_current_needs_a_reboot),
        cmocka_unit_test(a_deleted_rollout_leaves_an_unfinished_node_cordoned),
        cmocka_unit_test(neither_a_retry_nor_a_deleted_node_update_uncordons_before_the_reboot),
        cmocka_unit_test(a_failed_node_within_the_budget_is_no_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
