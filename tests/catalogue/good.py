"""Ways for a good version to look odd."""

from catalogue.entry import NO_REPORT, PAUSED_VIEW, Entry, changes_spec, send_trigger
from catalogue.pods import RESTART_TIME, RESTARTING, ROLLING
from catalogue.steps import (
    RELICS,
    WIDGETS,
    appends,
    at_first,
    conditions,
    crashes_once_on_trigger,
    creates,
    every,
    ignoring_errors,
    in_turn,
    name_of,
    named,
    not_ready,
    ready,
    runs,
    says,
    stamps_status,
    when,
    write_status,
)
from harness.resources import CONFIG_MAPS, STATEFUL_SETS

WITH_WORKLOAD = [runs(), ready]
WITH_HARMLESS_REJECTION = [ready, every(2, ignoring_errors(creates(CONFIG_MAPS)))]
WITH_FAST_HEARTBEAT = [ready, every(0.5, stamps_status)]


def scales(kind, replicas):
    def step(autoscaler, obj):
        autoscaler.api.patch(kind, name_of(obj), {"spec": {"replicas": replicas}})

    return step


def autoscales(kind):
    """Up and down for ever, and more often than health.settle."""
    return in_turn(*((7, scales(kind, replicas)) for replicas in (1, 2, 3)))


def says_with_a_boolean(operator, obj):
    write_status(operator, obj, {"conditions": [{"type": "Ready", "status": True}]})


def says_without_subresource(operator, obj):
    """Each write of the status makes a new generation, so the observed one is always behind."""
    status = {"conditions": conditions(Ready=True), "observedGeneration": 1, "at": id(operator)}
    write_status(operator, obj, status)


def is_resized(obj):
    return "size" in obj["spec"]


def replaces_a_resource(case):
    case.api.delete(WIDGETS, "w0")
    case.api.create(WIDGETS, {"metadata": {"name": "w9"}, "spec": {}})


GOOD = [
    Entry(
        "restarts_its_pods_one_by_one_for_longer_than_the_tolerance",
        "elastic/cloud-on-k8s/issues/3479",
        old=WITH_WORKLOAD, new=[runs(ROLLING), ready], spec={"replicas": 3},
    ),
    Entry(
        "restarts_all_its_pods_at_once",
        "elastic/cloud-on-k8s/issues/3479",
        old=WITH_WORKLOAD, new=[runs(RESTARTING), at_first(RESTART_TIME, not_ready, ready)],
    ),
    Entry(
        "is_slow_to_carry_out_a_users_change_in_mid_soak",
        "argoproj/argo-cd/issues/28522",
        new=[when(is_resized, at_first(35, not_ready, ready))], in_soak=changes_spec(size=2),
    ),
    Entry(
        "is_scaled_to_zero_by_a_user_in_mid_soak",
        NO_REPORT,
        old=WITH_WORKLOAD, new=WITH_WORKLOAD, spec={"replicas": 1},
        profile=PAUSED_VIEW, in_soak=changes_spec(replicas=0),
    ),
    Entry(
        "has_a_resource_deleted_and_another_created_in_mid_soak",
        NO_REPORT,
        new=[ready], count=5, in_soak=replaces_a_resource,
    ),
    Entry(
        "blips_on_each_reconcile",
        "fluxcd/helm-controller/issues/1320",
        new=[in_turn((0.5, says(Ready="Unknown")), (8, ready))],
    ),
    Entry(
        "is_degraded_for_a_moment_now_and_then",
        "openshift/cluster-autoscaler-operator/pull/344",
        new=[in_turn((11, ready), (1, says(Ready=True, Degraded=True)))],
    ),
    Entry(
        "has_an_autoscaler_on_its_workloads",
        "argoproj/argo-cd/issues/6287",
        old=WITH_WORKLOAD, new=WITH_WORKLOAD, meanwhile=autoscales(STATEFUL_SETS),
    ),
    Entry(
        "has_an_autoscaler_on_its_resources",
        "kedacore/keda/issues/7914",
        old=WITH_WORKLOAD, new=WITH_WORKLOAD, meanwhile=autoscales(WIDGETS),
    ),
    Entry(
        "has_no_status_subresource",
        "m3db/m3db-operator/pull/152",
        kinds=(RELICS,), old=[says_without_subresource], new=[says_without_subresource],
    ),
    Entry(
        "writes_a_conditions_status_as_a_boolean",
        "keycloak/keycloak/issues/13074",
        new=[says_with_a_boolean],
    ),
    Entry(
        "keeps_an_old_failure_among_its_conditions",
        "kedacore/http-add-on/issues/1390",
        new=[appends(False, True)],
    ),
    Entry(
        "gets_a_harmless_403_as_the_old_version_does",
        NO_REPORT,
        old=WITH_HARMLESS_REJECTION, new=WITH_HARMLESS_REJECTION,
        forbidden=CONFIG_MAPS, old_has_faults=True,
    ),
    Entry(
        "creates_what_exists_on_each_pass",
        NO_REPORT,
        new=[every(0.7, creates(CONFIG_MAPS, unless=409)), ready], count=2,
    ),
    Entry(
        "sends_the_same_apply_on_each_pass",
        NO_REPORT,
        old=WITH_WORKLOAD, new=[every(0.5, runs()), ready], count=2,
    ),
    Entry(
        "writes_a_heartbeat_to_its_status",
        NO_REPORT,
        new=[ready, every(2, stamps_status)],
    ),
    Entry(
        "rewrites_its_status_in_a_loop_as_the_old_version_does",
        "keycloak/keycloak/issues/38846",
        old=WITH_FAST_HEARTBEAT, new=WITH_FAST_HEARTBEAT, count=2, old_has_faults=True,
    ),
    Entry(
        "is_restarted_once_in_mid_soak",
        NO_REPORT,
        new=[ready, crashes_once_on_trigger], in_soak=send_trigger,
    ),
    Entry(
        "inherits_a_resource_that_was_already_unhealthy",
        NO_REPORT,
        old=[when(named("w0"), not_ready)], new=[when(named("w0"), not_ready)],
    ),
]  # fmt: skip
