"""Bad versions, how far they get, and the way back."""

import json

import pytest

from harness.api import ApiError
from harness.cluster import unique
from harness.keys import KEYS
from harness.operator import child, report
from harness.ports import LOOPBACK, reserve_port
from harness.resources import DEPLOYMENTS, VALIDATING_WEBHOOKS
from harness.rollout import LONG_SOAK, condition, waves
from harness.scenario import deployment
from harness.waiting import wait_for

PAUSE = {"count": 1, "pause": True}


def assert_rolled_back(fleet, rollout, reason, exposed=frozenset({"w0"})):
    """Returns the message that says why."""
    status = rollout.wait_for_phase("RolledBack")
    degraded = condition(status, "Degraded")
    assert (degraded["status"], degraded["reason"]) == ("True", reason)
    assert (status["targetVersion"], status["observedVersion"]) == ("green", "blue")
    assert status["rollback"]["returned"] == len(exposed)
    assert fleet.exposed() == exposed
    assert fleet.owned_by("green") == set() and fleet.default_owner() == "blue"
    checker = fleet.checker()
    assert checker.overlaps() == {} and checker.deletes() == []
    return degraded["message"]


def run_image(image):
    """A reconcile that keeps a Deployment, and reports on it as the Deployment controller would."""

    def reconcile(operator, obj):
        name, seen = obj["metadata"]["name"], obj.get("status", {})
        current = (operator.version, obj["metadata"]["generation"])
        if (seen.get("operatorVersion"), seen.get("observedGeneration")) == current:
            return
        wanted = deployment(name) | child(name, obj)
        wanted["spec"]["template"]["spec"]["containers"][0]["image"] = image
        made = operator.api.apply(DEPLOYMENTS, wanted, force="true")
        ready = int(image != "broken")
        status = {"observedGeneration": made["metadata"]["generation"]}
        status |= {"replicas": 1, "updatedReplicas": 1}
        status |= {"readyReplicas": ready, "availableReplicas": ready}
        operator.api.patch(DEPLOYMENTS, name, {"status": status}, "status")

    return reconcile


def test_version_that_breaks_resources_gets_one_and_is_undone_unattended(fleet):
    fleet.populate(5, green=report(ready=False))
    fleet.controller()
    rollout = fleet.roll_out(waves=waves({"count": 1, "soak": "10s"}), health={"timeout": "6s"})

    message = assert_rolled_back(fleet, rollout, "Unhealthy")

    assert fleet.key("w0") in message and "Ready is False" in message
    assert rollout.status["rollback"]["healthyAgain"] == 1
    assert condition(rollout.status, "Available")["status"] == "True"
    wait_for(lambda: ("Warning", "Unhealthy") in rollout.events(), "the Warning")


def test_version_that_breaks_only_workloads(fleet):
    fleet.populate(
        3,
        blue=[run_image("good"), report()],
        green=[run_image("broken"), report()],
    )
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))

    rollout.wait_for_reason("AwaitingHealth", "Deployment w0: 0 of 1 pods are ready")
    rollout.shorten_timeouts()

    assert "Deployment w0" in assert_rolled_back(fleet, rollout, "Unhealthy")


@pytest.mark.parametrize("tie", ["label", "annotation"])
def test_workload_that_has_only_a_tie_is_judged(fleet, tie):
    def set_ready(count):
        status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}
        status |= {"readyReplicas": count, "availableReplicas": count}
        fleet.api.patch(DEPLOYMENTS, "server", {"status": status}, "status")

    fleet.flags[f"child_{tie}"] = "widget"
    workload = deployment("server")
    workload["metadata"][f"{tie}s"] = {"widget": "w0"}
    fleet.api.create(DEPLOYMENTS, workload)
    set_ready(1)
    fleet.populate(2)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")

    set_ready(0)

    rollout.wait_for_reason("AwaitingHealth", "Deployment server: 0 of 1 pods are ready")


def test_version_that_deletes_the_workloads(fleet):
    def provide_once(operator, obj):
        if "status" not in obj:
            run_image("good")(operator, obj)

    def remove_when_asked(operator, obj):
        if "go" in obj["metadata"].get("labels", {}):
            report()(operator, obj)
            operator.api.delete(DEPLOYMENTS, obj["metadata"]["name"])

    fleet.flags["view"] = "visible"  # Under hidden, the delete would be refused.
    fleet.populate(2, blue=[provide_once, report()], green=remove_when_asked)
    first = fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")

    fleet.api.patch(fleet.resource, "w0", {"metadata": {"labels": {"go": "yes"}}})

    rollout.wait_for_reason("AwaitingHealth", "its workloads are gone")

    first.process.stop()
    fleet.controller()
    rollout.request("Abort")
    rollout.wait_for_reason("AwaitingRecovery", "its workloads are gone")
    rollout.shorten_timeouts()
    assert rollout.wait_for_phase("RolledBack")["rollback"]["healthyAgain"] == 0


def test_mistyped_old_owner_does_not_complete_an_untried_rollout(fleet):
    fleet.populate(1)
    fleet.controller()

    fleet.roll_out(**{"from": "bleu"}).wait_for_reason("NothingToMove")

    assert fleet.default_owner() == "blue"


def test_version_that_breaks_a_resource_late_in_the_soak(fleet):
    def reconcile(operator, obj):
        report("spec" not in obj)(operator, obj)

    fleet.populate(3, green=reconcile)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_until(lambda status: "soakStartedAt" in status, "the soak to begin")

    fleet.api.patch(fleet.resource, "w0", {"spec": {"size": 2}})
    rollout.wait_for_reason("AwaitingHealth", "Ready is False")
    rollout.shorten_timeouts()

    assert_rolled_back(fleet, rollout, "Unhealthy")


def test_version_that_does_nothing_while_the_old_ready_stands(fleet):
    fleet.populate(3, green=[])
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")

    changed = fleet.api.patch(fleet.resource, "w0", {"spec": {"size": 2}})
    assert condition(changed["status"], "Ready")["status"] == "True"
    rollout.wait_for_unhealthy("generation")
    rollout.shorten_timeouts()

    assert "generation 1" in assert_rolled_back(fleet, rollout, "Unhealthy")
    wait_for(lambda: not fleet.checker().unreconciled(), "blue to make up for it")


def test_version_that_is_never_shown_the_resource(fleet):
    """It watches only what has a label, which the resource loses on its way."""
    fleet.create("w0", metadata={"labels": {KEYS.owner_label: "blue", "tier": "a"}})
    fleet.create("w1", "blue")
    fleet.start("blue")
    wait_for(lambda: "status" in fleet.get("w1"), "blue to report")
    green = fleet.sidecar("green")
    green.watch(fleet.resource, labelSelector="tier=a")
    fleet.controller()
    fleet.api.patch(
        fleet.resource, "w0", {"metadata": {"labels": {KEYS.owner_label: "green", "tier": None}}}
    )
    rollout = fleet.roll_out()

    rollout.wait_for_reason("AwaitingHealth", "has not been shown it")
    rollout.shorten_timeouts()

    assert "not been shown" in assert_rolled_back(fleet, rollout, "Unhealthy")


def test_version_that_crashes_is_rolled_back_without_it(fleet):
    """The resource stays Ready, and the Lease outlasts the soak."""
    fleet.populate(3)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")

    fleet.crash("green")
    rollout.change(waves=waves({"count": 1, "soak": "3s"}))
    rollout.wait_for_reason("AwaitingNewOwner")
    rollout.shorten_timeouts()

    assert_rolled_back(fleet, rollout, "NewOwnerNotRunning")
    assert KEYS.desired(fleet.get("w1")) is None


def test_version_that_never_started_gets_nothing(fleet):
    fleet.populate(2)
    fleet.controller()
    rollout = fleet.roll_out(to="gren", health={"timeout": "1s"})

    status = rollout.wait_for_phase("RolledBack")

    assert condition(status, "Degraded")["reason"] == "NotClaimed"
    assert "gren has no Lease" in condition(status, "Degraded")["message"]
    assert fleet.exposed("gren") == set() and KEYS.desired(fleet.get("w0")) == "blue"


def test_max_unhealthy_lets_a_few_fail(fleet):
    def reconcile(operator, obj):
        report(obj["metadata"]["name"] != "w0")(operator, obj)

    names = fleet.populate(3, green=reconcile)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK), health={"timeout": "6s", "maxUnhealthy": 1})
    rollout.wait_for_unhealthy("Ready is False")

    rollout.change(waves=waves(1))
    status = rollout.wait_for_phase("Completed")

    assert fleet.owned_by("green") == set(names)
    assert [owner["healthy"] for owner in status["owners"]] == [0, 2]


def test_halt_leaves_resources_until_an_abort(fleet):
    fleet.populate(3, green=report(ready=False))
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK), onFailure="Halt")
    rollout.wait_for_unhealthy("Ready is False")
    rollout.shorten_timeouts()

    status = rollout.wait_for_phase("Halted")
    assert fleet.owned_by("green") == {"w0"} and "observedVersion" not in status

    # The abort has to wait for its turn, and is not forgotten meanwhile.
    other = fleet.roll_out(to="red", paused=True)
    other.wait_for_reason("Paused")
    rollout.request("Abort")
    wait_for(lambda: ("Normal", "AwaitingRollout") in rollout.events(), "the abort to be seen")
    assert fleet.owned_by("green") == {"w0"}
    other.request("Abort")
    assert_rolled_back(fleet, rollout, "Unhealthy")


def test_aborted_rollout_restarts_only_on_retry(fleet):
    names = fleet.populate(3)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(PAUSE))
    rollout.wait_for_reason("AwaitingPromotion")

    rollout.request("Abort")
    assert_rolled_back(fleet, rollout, "Aborted")

    # A drift that GitOps then undoes, so that applying it again makes a new generation.
    rollout.change(waves=waves())
    assert rollout.wait_until(bool, "the drift to be seen")["phase"] == "RolledBack"
    rollout.apply()
    assert rollout.wait_until(bool, "the manifest to be seen")["phase"] == "RolledBack"
    assert fleet.checker().histories["w0"].owners == ["blue", "green", "blue"]

    rollout.change(waves=waves())
    rollout.request("Retry")
    status = rollout.wait_for_phase("Completed")
    assert fleet.owned_by("green") == set(names)
    assert [run["phase"] for run in status["history"]] == ["Completed", "RolledBack"]


def test_dead_webhook_is_named_and_the_rollback_keeps_trying(fleet, sandbox):
    fleet.populate(2)
    controller = fleet.controller()
    rollout = fleet.roll_out(waves=waves(PAUSE))
    rollout.wait_for_reason("AwaitingPromotion")

    name, resource = unique("dead"), fleet.resource
    webhook = {
        "name": "green.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://{LOOPBACK}:{reserve_port()}/"},
        "rules": [
            {
                "operations": ["UPDATE"],
                "apiGroups": [resource.group],
                "apiVersions": ["*"],
                "resources": [resource.plural],
            }
        ],
    }
    fleet.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": [webhook]})
    sandbox.callback(fleet.api.request, "DELETE", VALIDATING_WEBHOOKS.path(name=name))

    def in_force():
        try:
            fleet.api.patch(resource, "w1", {"spec": {}}, dryRun="All")
        except ApiError:
            return True

    wait_for(in_force, "the webhook to be in force")
    rollout.request("Abort")

    status = rollout.wait_for_reason("RollbackBlocked", "green.example.com")
    assert status["phase"] == "RollingBack" and status["rollback"]["returned"] == 0
    failures = 'baton_controller_failed_writes_total{part="rollout"}'
    wait_for(lambda: controller.metrics()[failures] >= 2, "another try")

    fleet.api.delete(VALIDATING_WEBHOOKS, name)
    assert_rolled_back(fleet, rollout, "Aborted")


def test_rollback_frees_a_deletion_from_a_dead_version(fleet):
    def finalize(operator, obj):
        if "deletionTimestamp" in obj["metadata"]:
            operator.api.patch(fleet.resource, "w0", {"metadata": {"finalizers": None}})

    fleet.populate(2, blue=[report(), finalize])
    fleet.api.patch(fleet.resource, "w0", {"metadata": {"finalizers": ["example.com/backup"]}})
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(PAUSE))
    rollout.wait_for_reason("AwaitingPromotion")
    fleet.operators["green"].stop()
    fleet.sidecars["green"].process.stop()
    fleet.api.delete(fleet.resource, "w0")

    rollout.request("Abort")

    rollout.wait_for_phase("RolledBack")
    wait_for(lambda: not fleet.api.find(fleet.resource, "w0"), "blue to finish the deletion")


# What users of real operators have reported.


def test_new_pod_template_restarts_only_what_has_moved(fleet):
    """https://github.com/elastic/cloud-on-k8s/issues/3479"""
    fleet.populate(100, blue=[run_image("blue"), report()], green=[run_image("green"), report()])
    fleet.controller()

    fleet.roll_out(waves=waves({"count": 5, "pause": True})).wait_for_reason("AwaitingPromotion")

    def restarted():
        return {
            d["metadata"]["name"]
            for d in fleet.api.list(DEPLOYMENTS)
            if d["metadata"]["generation"] > 1
        }

    wait_for(lambda: len(restarted()) >= 5, "green to change its five")
    assert restarted() == fleet.exposed() and len(restarted()) == 5

    fleet.api.delete(DEPLOYMENTS, "w99")
    fleet.api.patch(fleet.resource, "w99", {"spec": {"size": 2}})
    repaired = wait_for(lambda: fleet.api.find(DEPLOYMENTS, "w99"), "blue to repair it")
    assert repaired["spec"]["template"]["spec"]["containers"][0]["image"] == "blue"


def test_returned_is_not_healthy_again(fleet):
    """https://github.com/open-telemetry/opentelemetry-operator/issues/3919"""

    def never_lower(operator, obj):
        if obj.get("status", {}).get("operatorVersion") != "green":
            report()(operator, obj)

    fleet.populate(2, blue=never_lower, green=report(ready=False))
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_unhealthy("Ready is False")
    rollout.request("Abort")

    rollout.wait_for_reason("AwaitingRecovery", "1 of 1 returned to blue, 0 healthy again")
    rollout.shorten_timeouts()

    assert_rolled_back(fleet, rollout, "Aborted")
    available = condition(rollout.status, "Available")
    assert available["status"] == "False" and fleet.key("w0") in available["message"]
    assert rollout.status["rollback"]["healthyAgain"] == 0


def test_finalizer_of_the_old_version_is_named_and_kept(fleet, sandbox, baton):
    """https://github.com/open-telemetry/opentelemetry-operator/issues/4769"""
    finalizers = ["example.com/legacy"]
    names = fleet.populate(2)
    for name in names:
        fleet.api.patch(fleet.resource, name, {"metadata": {"finalizers": finalizers}})
        sandbox.callback(fleet.api.patch, fleet.resource, name, {"metadata": {"finalizers": None}})
    fleet.api.delete(fleet.resource, "w0")
    fleet.controller()

    status = fleet.roll_out(waves=waves()).wait_for_reason("AwaitingDeletion", fleet.key("w0"))
    fleet.api.delete(fleet.resource, "w1")

    assert status["counts"]["total"] == 1
    for name, owner in {"w0": "blue", "w1": "green"}.items():
        why = json.loads(baton("why", f"{fleet.resource}/{name}", "-o", "json").stdout)
        assert (why["reason"], why["owner"]["id"]) == ("Terminating", owner)
        assert finalizers[0] in why["message"]
        assert fleet.get(name)["metadata"]["finalizers"] == finalizers
