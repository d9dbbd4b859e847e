"""Ways for a new version to be bad."""

from catalogue.entry import NO_REPORT, PAUSED_VIEW, Bad, changes_spec, send_trigger
from catalogue.pods import CRASHING, GOOD
from catalogue.steps import (
    GADGETS,
    POOLERS,
    WIDGETS,
    appends,
    crashes,
    creates,
    deletes_workload,
    every,
    idles,
    in_turn,
    lists,
    named,
    not_ready,
    on_trigger,
    ready,
    runs,
    runs_through_shard,
    says,
    stamps_config,
    stamps_status,
    when,
)
from harness.resources import CONFIG_MAPS, DEPLOYMENTS, LEASES, SECRETS

WITH_WORKLOAD = [runs(), ready]
NOT_RUNNING = {
    "reason": "NewOwnerNotRunning",
    "waits": "green is not running",
    "message": "green has (not been running|stopped 3 times)",
}
PASS = 0.3  # The time of one pass of a loop.


def awaits_election(operator):
    operator.api.get(LEASES, "a-lease-that-it-never-creates")


BAD = [
    Bad(
        "crashes_at_start",
        "openshift/custom-domains-operator/issues/128",
        new=[ready], start=crashes, exposed=(),
        reason="NotClaimed", message="w0 .*green has no Lease and has not claimed it", waits=True,
    ),
    Bad(
        "never_leads",
        "mondoohq/mondoo-operator/issues/406",
        new=[ready], start=awaits_election, exposed=(), **NOT_RUNNING,
    ),
    Bad(
        "crashes_on_a_resource",
        "alexandrevilain/temporal-operator/issues/560",
        new=[when(named("w0"), crashes)], **NOT_RUNNING,
    ),
    Bad(
        "crashes_on_a_resource_of_the_second_wave",
        "vesoft-inc/nebula-operator/issues/345",
        new=[when(named("w1"), crashes)], count=5, wave=2, exposed=("w0", "w1"), **NOT_RUNNING,
    ),
    Bad(
        "runs_out_of_memory_in_the_soak",
        "opensearch-project/opensearch-k8s-operator/issues/612",
        new=[on_trigger(crashes)], in_soak=send_trigger, **NOT_RUNNING,
    ),
    Bad(
        "hangs_in_mid_upgrade",
        "cloudnative-pg/cloudnative-pg/pull/10342",
        new=[says("Upgrading")], profile={"healthy": [".status.phase=Running"]},
        message="w0 .*phase is Upgrading", waits=True,
    ),
    Bad(
        "leaves_observed_generation_behind",
        "k8ssandra/cass-operator/issues/657",
        new=[idles], in_soak=changes_spec(size=2),
        message="w0 .*status is of generation 1, and its spec of 2", waits=True,
    ),
    Bad(
        "may_not_list",
        "kcp-dev/kcp-operator/issues/210",
        new=[lists(SECRETS), ready], forbidden=SECRETS,
        message="w0 .*keeps rejecting LIST .*secrets.*forbidden", waits=True,
    ),
    Bad(
        "may_not_create",
        "CrunchyData/postgres-operator/issues/2536",
        new=[creates(CONFIG_MAPS), ready], forbidden=CONFIG_MAPS,
        message="w0 .*keeps rejecting POST .*configmaps.*forbidden", waits=True,
    ),
    Bad(
        "changes_an_immutable_field_of_a_stateful_set",
        "dragonflydb/dragonfly-operator/issues/555",
        old=WITH_WORKLOAD, new=[runs(labels={"part-of": "db"}), ready],
        message="w0 .*keeps rejecting PATCH .*statefulsets.*is invalid", waits=True,
    ),
    Bad(
        "changes_the_selector_of_a_deployment",
        "open-telemetry/opentelemetry-operator/issues/2209",
        old=[runs(kind=DEPLOYMENTS), ready],
        new=[runs(kind=DEPLOYMENTS, labels={"part-of": "db"}), ready],
        message="w0 .*keeps rejecting PATCH .*deployments.*is invalid", waits=True,
    ),
    Bad(
        "rewrites_its_status_in_a_loop",
        "keycloak/keycloak/issues/38846",
        new=[every(PASS, stamps_status)],
        message="w0 .*writes .*widgets.* in a loop", waits=True,
    ),
    Bad(
        "rewrites_a_child_in_a_loop",
        "OT-CONTAINER-KIT/redis-operator/issues/1321",
        new=[every(PASS, stamps_config)],
        message="w0 .*writes .*configmaps.* in a loop", waits=True,
    ),
    Bad(
        "recreates_the_stateful_set_on_each_pass",
        "VictoriaMetrics/operator/pull/1084",
        old=WITH_WORKLOAD, new=[every(2 * PASS, deletes_workload, runs())], profile=PAUSED_VIEW,
        message="w0 .*(in a loop|StatefulSet w0|workloads are gone)", waits=True,
    ),
    Bad(
        "flips_between_two_revisions",
        "elastic/cloud-on-k8s/issues/1668",
        old=WITH_WORKLOAD, new=[in_turn((PASS, runs("example.com/db:2")), (PASS, runs()))],
        message="w0 .*(in a loop|StatefulSet w0)", waits=True,
    ),
    Bad(
        "leaves_the_workload_at_no_replicas",
        "Altinity/clickhouse-operator/pull/1902",
        old=WITH_WORKLOAD, new=[runs(replicas=0), ready], spec={"replicas": 1},
        profile=PAUSED_VIEW,
        message="w0 .*scaled to zero", waits=True,
    ),
    Bad(
        "takes_the_workload_down_for_good",
        "infinispan/infinispan-operator/issues/2104",
        old=WITH_WORKLOAD, new=[deletes_workload, ready], profile=PAUSED_VIEW,
        message="w0 .*workloads are gone", waits=True,
    ),
    Bad(
        "would_take_the_workload_down_after_a_restart",
        "infinispan/infinispan-operator/issues/2104",
        old=WITH_WORKLOAD, new=[deletes_workload, ready],
        message="w0 .*needs a restart before a refused write can pass",
    ),
    Bad(
        "crash_loops_its_pods",
        "openshift-kni/numaresources-operator/pull/1205",
        old=WITH_WORKLOAD, new=[runs(CRASHING), ready],
        message="w0 .*StatefulSet w0: 0 of 1 pods are ready", waits=True,
    ),
    Bad(
        "breaks_a_workload_behind_another_custom_resource",
        NO_REPORT,
        old=[runs_through_shard(GOOD), ready], new=[runs_through_shard(CRASHING), ready],
        message="w0 .*StatefulSet shard-of-w0: 0 of 1 pods are ready", waits=True,
    ),
    Bad(
        "breaks_the_workload_of_a_follower",
        "CrunchyData/postgres-operator/issues/1682",
        kinds=(WIDGETS, POOLERS), exposed=("w0", "p0"),
        old={WIDGETS: [ready], POOLERS: [runs(kind=DEPLOYMENTS)]},
        new={WIDGETS: [ready], POOLERS: [runs(CRASHING, DEPLOYMENTS)]},
        message="w0 .*Deployment p0: 0 of 1 pods are ready", waits=True,
    ),
    Bad(
        "is_degraded_while_available",
        "scylladb/scylla-operator/issues/1070",
        old=[says(Available=True, Degraded=False)], new=[says(Available=True, Degraded=True)],
        profile={"healthy": ["Available=True"]},
        message="w0 .*Degraded is True", waits=True,
    ),
    Bad(
        "appends_a_failure_to_its_conditions",
        "fidelity/kraan/issues/154",
        new=[appends(True, False)],
        message="w0 .*Ready is False", waits=True,
    ),
    Bad(
        "reaches_a_phase_that_the_profile_calls_failed",
        NO_REPORT,
        new=[says("Failed")], profile={"failed": [".status.phase=Failed"]},
        message="w0 has failed under green: .status.phase is Failed",
    ),
    Bad(
        "degrades_slowly",
        "scylladb/scylladb/issues/23993",
        new=[on_trigger(not_ready)], in_soak=send_trigger,
        message="w0 was unhealthy under green for .*Ready is False",
    ),
    Bad(
        "is_unhealthy_most_of_the_time",
        NO_REPORT,
        new=[on_trigger(in_turn((3, not_ready), (1, ready)))], in_soak=send_trigger,
        message="w0 was unhealthy under green for a fifth of the soak: Ready is False",
    ),
    Bad(
        "breaks_one_kind",
        NO_REPORT,
        kinds=(GADGETS, WIDGETS), new={GADGETS: [ready], WIDGETS: [not_ready]},
        exposed=("g0", "w0"), message="w0 .*Ready is False", waits=True,
    ),
    Bad(
        "breaks_one_resource_in_ten",
        "splunk/splunk-operator/issues/1009",
        new=[when(named("w2"), not_ready)], count=10, wave=2, exposed=("w0", "w1", "w2"),
        message="w2 .*Ready is False", waits=True,
    ),
]  # fmt: skip
