/* Replays whole node rollouts to test draining: which pods are evicted, refused evictions, volumes,
 * and marks that others set. */
#include "node_fleet.h"

TEST(a_pod_that_returns_elsewhere_under_its_name_is_gone_and_is_left_alone)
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
        pass_once(&fleet); /* This pass still sees the old pod. */
        assert_finishes(&fleet, "a");
        assert_null(json_at(get(&fleet, PODS, "web-a"), "metadata.deletionTimestamp"));
    }
}

TEST(pods_that_cannot_be_listed_mean_no_cordon_and_no_reboot)
{
    FLEET(fleet, 1, "{}");
    fleet.list_refusal = "pods is forbidden";
    run_until(&fleet, "setbacks", "reason", "DrainRefused");
    assert_non_null(strstr(first_of(&fleet, "setbacks", "message"), "forbidden"));
    assert_int_equal(fleet.most_down, 0);
}

TEST(a_refused_eviction_is_named_and_undone_and_the_next_node_is_tried)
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

TEST(postponed_nodes_do_not_keep_the_rest_from_starting)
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

TEST(an_administrators_cordon_outlasts_an_update_and_a_failed_drain)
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

#define BARE "{'metadata':{'ownerReferences':null}"
#define EMPTY_DIR "{'spec':{'volumes':[{'emptyDir':{}}]}"
#define SIDECAR_VOLUMES                                                                            \
    "{'spec':{'volumes':[{'name':'baton-state','emptyDir':{}},{'name':'baton-access','emptyDir':{" \
    "}}"
#define FINISHED ",'status':{'phase':'Succeeded'}"

TEST(pods_are_filtered_as_kubectl_does)
{
    static const struct {
        const char *pod, *spec;
        enum { STAYS, GOES, BLOCKS } outcome;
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
        { SIDECAR_VOLUMES "]}}", "{}", GOES },
        { SIDECAR_VOLUMES ",{'name':'cache','emptyDir':{}}]}}", "{}", BLOCKS },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        FLEET(fleet, 1, cases[i].spec);
        add_pod(&fleet, "odd", "a", cases[i].pod);
        run_for(&fleet, 25 * SECOND);
        assert_int_equal(get(&fleet, PODS, "odd") == NULL, cases[i].outcome == GOES);
        assert_int_equal(fleet.most_down, cases[i].outcome != BLOCKS);
        assert_int_equal(fleet.machines[0].reboots, cases[i].outcome != BLOCKS);
    }
}

TEST(a_node_reboots_only_once_its_volumes_are_detached)
{
    static const char *const lists[] = { "'volumesInUse':['db']",
                                         "'volumesAttached':[{'name':'db'}]" };
    for (size_t i = 0; i < COUNT(lists); i++) {
        FLEET(fleet, 1, "{}");
        put(&fleet, NODES, "a", parse("{'status':{%s}}", lists[i]));
        run_until(&fleet, "setbacks", "reason", "DrainTimedOut");
        assert_non_null(strstr(first_of(&fleet, "setbacks", "message"), "detached"));
        assert_int_equal(fleet.order.size, 0);
        put(&fleet, NODES, "a", parse("{'status':{'volumesInUse':null,'volumesAttached':null}}"));
        assert_finishes(&fleet, "a");
    }
}

TEST(the_volume_of_a_pod_that_stays_only_delays_the_reboot)
{
    FLEET(fleet, 1, "{}");
    add_pod(&fleet, "logs", "a",
            OWNER("apps") ",'spec':{'volumes':[{'persistentVolumeClaim':{}}]}}");
    put(&fleet, NODES, "a", parse("{'status':{'volumesInUse':['logs']}}"));
    run_for(&fleet, 15 * SECOND);
    assert_int_equal(fleet.order.size, 0);
    assert_finishes(&fleet, "a");
}

TEST(autoscalers_are_kept_off_and_an_administrators_annotation_stays)
{
    FLEET(fleet, 1, "{}");
    put(&fleet, NODES, "a",
        parse("{'metadata':{'annotations':{'karpenter.sh/do-not-disrupt':'true'}}}"));
    const json_t *annotations = json_at(get(&fleet, NODES, "a"), "metadata.annotations");
    json_auto_t *before = json_deep_copy(annotations);
    run_until_reboot(&fleet);
    assert_true(json_object_get(annotations,
                                "cluster-autoscaler.kubernetes.io/scale-down-disabled") != NULL);
    assert_finishes(&fleet, "a");
    assert_true(json_equal(before, annotations));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_returns_elsewhere_under_its_name_is_gone_and_is_left_alone),
        cmocka_unit_test(pods_that_cannot_be_listed_mean_no_cordon_and_no_reboot),
        cmocka_unit_test(a_refused_eviction_is_named_and_undone_and_the_next_node_is_tried),
        cmocka_unit_test(postponed_nodes_do_not_keep_the_rest_from_starting),
        cmocka_unit_test(an_administrators_cordon_outlasts_an_update_and_a_failed_drain),
        cmocka_unit_test(pods_are_filtered_as_kubectl_does),
        cmocka_unit_test(a_node_reboots_only_once_its_volumes_are_detached),
        cmocka_unit_test(the_volume_of_a_pod_that_stays_only_delays_the_reboot),
        cmocka_unit_test(autoscalers_are_kept_off_and_an_administrators_annotation_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
