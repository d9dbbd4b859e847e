/* Replays whole node rollouts. The fleet itself checks that a node is cordoned and drained when it
 * reboots, that every write has a precondition, and that the leader is never evicted. */
#include "chance.h"
#include "node_fleet.h"

#define PAUSE "{'spec':{'paused':true}}"
#define RESUME "{'spec':{'paused':null}}"
#define DELETE "{'metadata':{'deletionTimestamp':'2026-01-03T12:00:00Z'}}"
#define CASE(name) static void name(void **state UNUSED)

static const char *reason(const struct fleet *fleet)
{
    return json_string_at(status_find_condition(json_at(fleet->object, "status"), "Progressing"),
                          "reason");
}

static void assert_restored(const struct fleet *fleet, const char *node)
{
    AUTO_FREE char *text = json_text(get(fleet, NODES, node));
    assert_false(is_cordoned(fleet, node));
    assert_null(strstr(text, UPDATING_TAINT));
    assert_null(strstr(text, CORDON_ANNOTATION));
    assert_null(strstr(text, LOAD_BALANCER_LABEL));
}

/* `order` may be NULL. */
static void assert_finishes(struct fleet *fleet, const char *order)
{
    assert_string_equal(run_for(fleet, 15 * MINUTE), "UpToDate");
    if (order)
        assert_string_equal(buf_text(&fleet->order), order);
    for (int i = 0; i < fleet->size; i++) {
        assert_true(order || fleet->machines[i].reboots == 1);
        if (get(fleet, NODES, fleet->machines[i].name))
            assert_restored(fleet, fleet->machines[i].name);
    }
}

static void run_until_reboot(struct fleet *fleet)
{
    run_until(fleet, "active", "message", "waiting for it to reboot");
}

CASE(a_host_that_is_slow_to_go_down_is_not_taken_for_rebooted)
{
    FLEET(fleet, 2, "{}");
    fleet.machines[0].reboot_takes = 50 * SECOND;
    run_until_reboot(&fleet);
    assert_string_equal(run_for(&fleet, 45 * SECOND), "Updating");
    assert_true(is_cordoned(&fleet, "a"));
    assert_finishes(&fleet, "ab");
    assert_int_equal(fleet.most_down, 1);
}

CASE(a_node_that_is_silent_past_its_deadline_is_reported_and_may_still_finish)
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

CASE(a_pod_that_returns_elsewhere_under_its_name_is_gone_and_is_left_alone)
{
    for (int refused = 0; refused < 2; refused++) {
        FLEET(fleet, 2, "{}");
        fleet.machines[1].current = fleet.slow_pods = true;
        fleet.eviction_refusal = refused ? "the budget web allows no disruption" : NULL;
        run_until(&fleet, "active", "stage", "Draining");
        run_for(&fleet, 5 * SECOND);
        assert_true(refused ? fleet.evictions > 1 : fleet.evictions == 1);
        json_object_del(fleet.stores[PODS], "web-a");
        add_pod(&fleet, "web-a", "b", "{}");
        fleet.eviction_refusal = NULL;
        pass_once(&fleet); /* which still sees the old pod */
        assert_finishes(&fleet, "a");
        assert_null(json_at(get(&fleet, PODS, "web-a"), "metadata.deletionTimestamp"));
    }
}

CASE(pods_that_cannot_be_listed_mean_no_cordon_and_no_reboot)
{
    FLEET(fleet, 1, "{}");
    fleet.list_refusal = "pods is forbidden";
    run_until(&fleet, "setbacks", "reason", "DrainRefused");
    assert_non_null(strstr(first_of(&fleet, "setbacks", "message"), "forbidden"));
    assert_int_equal(fleet.most_down, 0);
}

CASE(a_refused_eviction_is_named_and_undone_and_the_next_node_is_tried)
{
    FLEET(fleet, 2, "{}");
    fleet.eviction_refusal = "pods/eviction is forbidden";
    run_until(&fleet, "setbacks", "reason", "DrainTimedOut");
    assert_non_null(strstr(first_of(&fleet, "setbacks", "message"), "web-a: pods/eviction is"));
    fleet.eviction_refusal = NULL;
    run_until(&fleet, "active", "node", "b");
    assert_restored(&fleet, "a");
    assert_finishes(&fleet, "ba");
}

CASE(nodes_that_are_put_off_do_not_keep_the_rest_from_their_turn)
{
    for (int zoned = 0; zoned < 2; zoned++) {
        FLEET(fleet, 3, zoned ? "{'topologyKey':'zone'}" : "{}");
        put(&fleet, NODES, "c", parse("{'metadata':{'labels':{'zone':'z2'}}}"));
        json_object_del(fleet.stores[PODS], "web-c");
        fleet.eviction_refusal = "the budget web allows no disruption";
        run_for(&fleet, 3 * MINUTE);
        assert_string_equal(buf_text(&fleet.order), "c");
    }
}

CASE(a_deleted_node_frees_its_slot)
{
    FLEET(fleet, 3, "{}");
    run_until_reboot(&fleet);
    json_object_del(fleet.stores[NODES], "a");
    assert_finishes(&fleet, "abc");
}

CASE(a_node_that_never_returns_keeps_its_slot)
{
    FLEET(fleet, 3, "{'maxFailures':3}");
    fleet.machines[0].reboot_takes = 60 * MINUTE;
    run_until_reboot(&fleet);
    set_ready(&fleet, "a", false);
    run_for(&fleet, 5 * MINUTE);
    assert_string_equal(first_of(&fleet, "active", "node"), "a");
    assert_string_equal(buf_text(&fleet.order), "a");
}

CASE(a_lone_node_is_updated_without_a_drain)
{
    FLEET(fleet, 1, "{}");
    add_controller(&fleet, "baton-1", "a");
    assert_finishes(&fleet, "a");
    assert_int_equal(fleet.evictions, 0);
}

CASE(a_lone_node_is_refused_without_a_cordon_if_the_spec_says_so)
{
    FLEET(fleet, 1, "{'lastNode':'Refuse'}");
    add_controller(&fleet, "baton-1", "a");
    run_for(&fleet, 2 * MINUTE);
    run_until(&fleet, "setbacks", "reason", "NowhereToGo");
    assert_int_equal(fleet.most_down, 0);
    assert_restored(&fleet, "a");
}

CASE(a_node_that_is_down_or_cordoned_for_any_reason_counts)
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

CASE(an_administrators_cordon_outlasts_an_update_and_a_failed_drain)
{
    FLEET(fleet, 1, "{}");
    put(&fleet, NODES, "a",
        parse("{'metadata':{'labels':{'" LOAD_BALANCER_LABEL "':''}},"
              "'spec':{'unschedulable':true,'taints':[{'key':'theirs'}]}}"));
    json_auto_t *before = json_deep_copy(json_at(get(&fleet, NODES, "a"), "spec"));
    fleet.eviction_refusal = "no";
    run_until(&fleet, "setbacks", "reason", "DrainTimedOut");
    run_for(&fleet, 5 * SECOND);
    assert_true(json_equal(before, json_at(get(&fleet, NODES, "a"), "spec")));
    fleet.eviction_refusal = NULL;
    assert_string_equal(run_for(&fleet, 2 * MINUTE), "UpToDate");
    assert_true(json_equal(before, json_at(get(&fleet, NODES, "a"), "spec")));
    assert_non_null(
        json_object_get(json_at(get(&fleet, NODES, "a"), "metadata.labels"), LOAD_BALANCER_LABEL));
}

CASE(ready_counts_only_with_the_new_boot_id)
{
    FLEET(fleet, 2, "{}");
    fleet.machines[0].kubelet_lags = true;
    run_for(&fleet, 40 * SECOND);
    assert_string_equal(first_of(&fleet, "active", "message"), "waiting for it to be Ready");
    assert_string_equal(buf_text(&fleet.order), "a");
    fleet.machines[0].kubelet_lags = false;
    assert_finishes(&fleet, "ab");
}

CASE(lost_writes_and_lagging_views_break_neither_the_limit_nor_the_order)
{
    for (unsigned seed = 1; seed <= 12; seed++) {
        FLEET(fleet, 5, "{'maxUnavailable':2,'updateTimeout':'5m','drain':{'timeout':'5m'}}");
        add_controller(&fleet, "baton-1", "a");
        fleet.chance = seed;
        assert_finishes(&fleet, NULL);
        assert_in_range(fleet.most_down, 1, 2);
        assert_true(has_suffix(buf_text(&fleet.order), "a"));
        assert_int_equal(fleet.moves, 1);
    }
}

CASE(deleting_the_rollout_or_opting_out_restores_the_node)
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
        assert_null(get(&fleet, RECORDS, "a"));
        assert_int_equal(json_array_size(json_at(fleet.object, "metadata.finalizers")), !deleted);
    }
}

CASE(a_share_rounds_down_to_at_least_one)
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

CASE(zones_go_one_at_a_time_and_the_controllers_last)
{
    FLEET(fleet, 6, "{'maxUnavailable':'100%','topologyKey':'zone'}");
    add_controller(&fleet, "baton-1", "a");
    assert_finishes(&fleet, "bdfcea");
    assert_int_equal(fleet.most_down, 3);
}

CASE(a_window_across_midnight_belongs_to_the_day_on_which_it_opens)
{
    json_auto_t *window = parse("{'days':['Sat'],'start':'22:00','end':'04:00'}");
    assert_false(window_is_open(window, (struct local_time){ 6, 3 * 60 }));
    assert_false(window_is_open(window, (struct local_time){ 6, 22 * 60 - 1 }));
    assert_true(window_is_open(window, (struct local_time){ 6, 22 * 60 }));
    assert_true(window_is_open(window, (struct local_time){ 0, 4 * 60 - 1 }));
    assert_false(window_is_open(window, (struct local_time){ 0, 4 * 60 }));
    assert_false(window_is_open(window, (struct local_time){ 0, 22 * 60 }));
}

CASE(a_time_zone_shifts_the_day_and_follows_summer_time)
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

CASE(a_window_that_closes_during_a_drain_undoes_it)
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

CASE(a_soak_holds_the_slot_and_fails_a_node_that_does_not_stay_ready)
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

CASE(a_pause_sees_a_reboot_through_and_starts_no_other)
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

CASE(rollbacks_spend_the_failure_budget_until_they_are_retried)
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

#define OWNER(group)                                        \
    "{'metadata':{'ownerReferences':[{'apiVersion':'" group \
    "/v1','kind':'DaemonSet','controller':true}]}"
#define BARE "{'metadata':{'ownerReferences':null}"
#define EMPTY_DIR "{'spec':{'volumes':[{'emptyDir':{}}]}"
#define FINISHED ",'status':{'phase':'Succeeded'}"

CASE(pods_are_filtered_as_kubectl_does)
{
    static const struct {
        const char *pod, *spec;
        enum { STAYS, GOES, BLOCKS } fate;
    } cases[] = {
        { OWNER("apps") "}", "{}", STAYS },
        { OWNER("apps") FINISHED "}", "{}", GOES },
        { OWNER("example.com") "}", "{}", GOES },
        { "{'metadata':{'annotations':{'kubernetes.io/config.mirror':'x'}}}", "{}", STAYS },
        { BARE "}", "{}", BLOCKS },
        { BARE "}", "{'drain':{'force':true}}", GOES },
        { BARE FINISHED "}", "{}", GOES },
        { EMPTY_DIR "}", "{'drain':{'force':true}}", BLOCKS },
        { EMPTY_DIR "}", "{'drain':{'deleteEmptyDirData':true}}", GOES },
        { EMPTY_DIR FINISHED "}", "{}", GOES },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        FLEET(fleet, 1, cases[i].spec);
        add_pod(&fleet, "odd", "a", cases[i].pod);
        run_for(&fleet, 25 * SECOND);
        assert_int_equal(get(&fleet, PODS, "odd") == NULL, cases[i].fate == GOES);
        assert_int_equal(fleet.most_down, cases[i].fate != BLOCKS);
        assert_int_equal(fleet.machines[0].reboots, cases[i].fate != BLOCKS);
    }
}

CASE(of_a_revocation_and_the_agent_only_the_first_counts)
{
    for (int agent_first = 0; agent_first < 2; agent_first++) {
        FLEET(fleet, 2, "{}");
        fleet.machines[0].holds_back = true;
        fleet.machines[0].reboot_takes = 20 * SECOND;
        run_for(&fleet, 20 * SECOND);
        fleet.machines[0].holds_back = false;
        change(&fleet, PAUSE);
        if (agent_first)
            play_agent(&fleet, &fleet.machines[0]);
        pass_once(&fleet); /* which has not seen that */
        run_for(&fleet, 10 * SECOND);
        assert_int_equal(fleet.machines[0].reboots, agent_first);
        assert_int_equal(is_cordoned(&fleet, "a"), agent_first);
        change(&fleet, RESUME);
        assert_finishes(&fleet, "ab");
        assert_int_equal(fleet.most_down, 1);
    }
}

CASE(the_controllers_node_waits_for_an_agent_that_is_late_to_report)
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

CASE(with_the_other_nodes_full_the_controller_stays_and_the_rest_is_drained)
{
    FLEET(fleet, 3, "{}");
    add_controller(&fleet, "baton-1", "a");
    fleet.full = true;
    assert_finishes(&fleet, "bca");
    assert_int_equal(fleet.moves, 0);
    assert_non_null(json_at(get(&fleet, PODS, "baton-1"), "metadata.labels.pod-template-hash"));
}

static void a_node_that_goes_down_during_the_controllers_move_stops_the_cordon(void **state UNUSED)
{
    AUTO(fleet_free) struct fleet fleet;
    fleet_init(&fleet, 3, "{}");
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

CASE(the_controllers_node_waits_for_another_rollouts_node)
{
    FLEET(fleet, 2, "{'nodeSelector':{'matchLabels':{'zone':'z0'}}}");
    add_controller(&fleet, "baton-1", "a");
    put(&fleet, RECORDS, "b",
        parse("{'spec':{'rollout':'other','action':'Prepare','attempt':'1'}}"));

    run_for(&fleet, MINUTE);
    assert_int_equal(fleet.machines[0].reboots, 0);
    assert_false(is_cordoned(&fleet, "a"));

    put(&fleet, RECORDS, "b", parse("{'spec':{'action':'Wait'}}"));
    run_for(&fleet, MINUTE);
    assert_int_equal(fleet.machines[0].reboots, 1);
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
        machine->holds_back = one_in(3);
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
    fleet.chance = 1 + below(1000000);
    for (unsigned left = below(100); left > 0; left--) {
        disturb(&fleet);
        tick(&fleet);
    }
    change(&fleet, RESUME);
    fleet.eviction_refusal = fleet.list_refusal = NULL;
    for (int i = 0; i < size; i++)
        fleet.machines[i].holds_back = fleet.machines[i].kubelet_lags = false;
    assert_finishes(&fleet, NULL);                        /* N6, N7 */
    assert_true(has_suffix(buf_text(&fleet.order), own)); /* N1 */
    assert_int_equal(fleet.moves, !fleet.full);           /* N2, N3 */
    assert_in_range(fleet.most_down, 1, limit);           /* N4 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_that_is_slow_to_go_down_is_not_taken_for_rebooted),
        cmocka_unit_test(a_node_that_is_silent_past_its_deadline_is_reported_and_may_still_finish),
        cmocka_unit_test(a_pod_that_returns_elsewhere_under_its_name_is_gone_and_is_left_alone),
        cmocka_unit_test(pods_that_cannot_be_listed_mean_no_cordon_and_no_reboot),
        cmocka_unit_test(a_refused_eviction_is_named_and_undone_and_the_next_node_is_tried),
        cmocka_unit_test(nodes_that_are_put_off_do_not_keep_the_rest_from_their_turn),
        cmocka_unit_test(a_deleted_node_frees_its_slot),
        cmocka_unit_test(a_node_that_never_returns_keeps_its_slot),
        cmocka_unit_test(a_lone_node_is_updated_without_a_drain),
        cmocka_unit_test(a_lone_node_is_refused_without_a_cordon_if_the_spec_says_so),
        cmocka_unit_test(a_node_that_is_down_or_cordoned_for_any_reason_counts),
        cmocka_unit_test(an_administrators_cordon_outlasts_an_update_and_a_failed_drain),
        cmocka_unit_test(ready_counts_only_with_the_new_boot_id),
        cmocka_unit_test(lost_writes_and_lagging_views_break_neither_the_limit_nor_the_order),
        cmocka_unit_test(deleting_the_rollout_or_opting_out_restores_the_node),
        cmocka_unit_test(a_share_rounds_down_to_at_least_one),
        cmocka_unit_test(zones_go_one_at_a_time_and_the_controllers_last),
        cmocka_unit_test(a_window_across_midnight_belongs_to_the_day_on_which_it_opens),
        cmocka_unit_test(a_time_zone_shifts_the_day_and_follows_summer_time),
        cmocka_unit_test(a_window_that_closes_during_a_drain_undoes_it),
        cmocka_unit_test(a_soak_holds_the_slot_and_fails_a_node_that_does_not_stay_ready),
        cmocka_unit_test(a_pause_sees_a_reboot_through_and_starts_no_other),
        cmocka_unit_test(rollbacks_spend_the_failure_budget_until_they_are_retried),
        cmocka_unit_test(pods_are_filtered_as_kubectl_does),
        cmocka_unit_test(the_controllers_node_waits_for_another_rollouts_node),
        cmocka_unit_test(of_a_revocation_and_the_agent_only_the_first_counts),
        cmocka_unit_test(the_controllers_node_waits_for_an_agent_that_is_late_to_report),
        cmocka_unit_test(with_the_other_nodes_full_the_controller_stays_and_the_rest_is_drained),
        cmocka_unit_test(a_node_that_goes_down_during_the_controllers_move_stops_the_cordon),
        property_test(any_order_of_events_keeps_the_limit_and_the_controller_for_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
