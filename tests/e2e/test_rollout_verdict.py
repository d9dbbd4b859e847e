"""What a rollout's verdict rests on, how a rollback is paced, and what Completed means."""

import json

import pytest

from harness.controller import Installation
from harness.crd_versions import set_versions
from harness.keys import KEYS
from harness.operator import child
from harness.resources import CONFIG_MAPS, DEPLOYMENTS
from harness.rollout import LONG_SOAK, ROLLOUTS, Fleet, Rollout, condition, waves
from harness.scenario import deployment
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

PAUSE = {"count": 1, "pause": True}


@pytest.fixture(scope="module")
def kinds(shared_cluster, module_sandbox):
    """The controller has permissions on all but the last."""
    names = ("Widget", "Gadget", "Part", "Foreign")
    return [shared_cluster.create_crd(module_sandbox, kind) for kind in names]


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox, kinds):
    return Installation(module_sandbox, shared_cluster, "rollout", kinds[:-1])


@pytest.fixture
def fleet(sandbox, installation, namespace, kinds):
    fleet = Fleet(sandbox, installation, namespace, kinds[0])
    for kind in kinds[1:]:
        sandbox.callback(fleet.api.delete_all, kind)
    return fleet


def set_status(fleet, name, resource=None, **status):
    fleet.api.patch(resource or fleet.resource, name, {"status": status}, "status")


def set_ready(fleet, name, ready, resource=None):
    set_status(fleet, name, resource, conditions=[{"type": "Ready", "status": str(ready)}])


def set_available(fleet, name, count):
    ready = {"readyReplicas": count, "availableReplicas": count}
    set_status(
        fleet, name, DEPLOYMENTS, observedGeneration=1, replicas=1, updatedReplicas=1, **ready
    )


def populate_idle(fleet, count):
    """Both operators do nothing, so the test decides what is healthy."""
    names = [f"w{number}" for number in range(count)]
    for name in names:
        fleet.create(name, "blue")
        set_ready(fleet, name, True)
    fleet.start("blue", [])
    fleet.start("green", [])
    return names


def failure(rollout):
    return condition(rollout.wait_for_phase("RolledBack"), "Degraded")["message"]


def test_profile_says_what_is_healthy_and_what_has_failed(fleet, sandbox):
    rules = {"healthy": [".status.phase=Running"], "failed": [".status.phase=Broken"]}
    profile = sandbox.path("profile.yaml")
    profile.write_text(json.dumps({"kinds": [{"resource": str(fleet.resource)} | rules]}))
    fleet.flags["profile"] = profile
    for name in populate_idle(fleet, 2):
        set_status(fleet, name, phase="Running", conditions=None)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK), health={"tolerance": "1h"})
    rollout.wait_for_reason("Soaking")

    refused = {"type": "Synced", "status": "False", "message": "cannot sync: baton: PUT is refused"}
    set_status(fleet, "w0", phase="Broken", conditions=[refused])
    seen = rollout.wait_until(lambda status: "is Broken" in str(status), "the status to show it")
    assert seen["phase"] == "Progressing"

    set_status(fleet, "w0", conditions=None)
    rollout.wait_for_phase("RollingBack")
    set_status(fleet, "w0", phase="Running")

    assert "has failed under green: .status.phase is Broken" in failure(rollout)
    assert fleet.exposed() == {"w0"}


def test_path_that_the_schema_lacks_is_an_error_and_a_removed_version_is_none(fleet, sandbox):
    sandbox.callback(set_versions, fleet.api, fleet.resource)
    status = {"type": "object", "properties": {"phase": {"type": "string"}}}
    strict = {"openAPIV3Schema": {"type": "object", "properties": {"status": status}}}
    for name in populate_idle(fleet, 2):
        set_status(fleet, name, phase="Running")
    set_versions(fleet.api, fleet.resource, v2={"schema": strict})
    fleet.controller()

    health = {"healthy": [".status.phase=Running"], "failed": [".status.phaze=Broken"]}
    rollout = fleet.roll_out(waves=waves(PAUSE), health=health)
    rollout.wait_for_reason("InvalidHealth", "has no field .status.phaze")
    assert fleet.exposed() == set()
    rollout.change(health={"failed": None})
    rollout.wait_for_reason("AwaitingPromotion")

    set_versions(fleet.api, fleet.resource)
    rollout.request("Abort")
    assert rollout.wait_for_phase("RolledBack")["rollback"]["healthyAgain"] == 1


def test_rejected_writes_count_whatever_the_status_says(fleet):
    def break_the_rules(operator, obj):
        operator.api.create(CONFIG_MAPS, child("no capitals", obj))

    fleet.populate(2, green=break_the_rules)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))

    rollout.wait_for_reason("AwaitingHealth", "keeps rejecting POST configmaps")
    rollout.shorten_timeouts()

    assert "keeps rejecting POST configmaps" in failure(rollout)
    assert condition(fleet.get("w0")["status"], "Ready")["status"] == "True"
    assert fleet.exposed() == {"w0"}


def test_workloads_are_followed_through_other_custom_resources(fleet, kinds):
    *_, parts, foreign = kinds
    populate_idle(fleet, 2)
    for name, kind in {"readable": parts, "unreadable": foreign}.items():
        between = fleet.api.create(kind, child(name, fleet.get("w0")))
        fleet.api.create(DEPLOYMENTS, deployment(name) | child(name, between))
        set_available(fleet, name, 1)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK), health={"tolerance": "1s"})
    rollout.wait_for_reason("Soaking")

    set_available(fleet, "unreadable", 0)
    assert rollout.wait_for_reason("UnknownWorkloadOwner", str(foreign))["phase"] == "Paused"
    rollout.request("Promote")
    assert rollout.wait_for_reason("Soaking")["wave"] == 1

    set_available(fleet, "readable", 0)
    rollout.wait_for_phase("RollingBack")
    set_available(fleet, "readable", 1)
    assert "Deployment readable: 0 of 1 pods are ready" in failure(rollout)


@pytest.mark.parametrize("harm", ["status", "workload", "lost workload", "dependent", "writes"])
def test_a_resource_that_the_view_only_counts_is_still_judged(fleet, kinds, harm):
    """With maxInFlight 1, a pass looks at the first two idle resources of each version."""
    gadgets = kinds[1]
    fleet.flags["follower"] = f"{gadgets}=.spec.widget"
    populate_idle(fleet, 8)
    fleet.api.create(gadgets, {"metadata": {"name": "g"}, "spec": {"widget": "w6"}})
    for name, owner in (("own", fleet.get("w6")), ("of-gadget", fleet.api.get(gadgets, "g"))):
        if (name == "of-gadget") == (harm == "dependent"):
            fleet.api.create(DEPLOYMENTS, deployment("db") | child("db", owner))
    set_available(fleet, "db", 1)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves({"count": 7, "soak": "1h"}), maxInFlight=1)
    status = rollout.wait_for_reason("Soaking")
    assert (status["counts"]["total"], status["counts"]["moved"]) == (8, 7)

    if harm == "status":
        set_ready(fleet, "w6", False)
    elif harm == "lost workload":
        fleet.api.delete(DEPLOYMENTS, "db")
    elif harm == "writes":
        invalid = child("no capitals", fleet.get("w6"))

        def noticed():
            fleet.sidecars["green"].api.request("POST", CONFIG_MAPS.path(namespace), invalid)
            return rollout.status.get("unhealthyPeriods")

        namespace = fleet.api.namespace
        wait_for(noticed, "the rejected writes to count", interval=0.2)
    else:
        set_available(fleet, "db", 0)

    assert rollout.wait_for_unhealthy("") == fleet.key("w6")


def test_first_wave_takes_each_kind_and_completed_leaves_nothing_behind(fleet, kinds):
    widgets, gadgets, parts, _ = kinds
    fleet.flags |= {"resource": [widgets, gadgets], "follower": f"{parts}=.spec.widget"}
    blue = {"labels": {KEYS.owner_label: "blue"}}
    for name in ("g0", "g1"):
        fleet.api.create(gadgets, {"metadata": {"name": name} | blue})
        set_ready(fleet, name, True, gadgets)
    fleet.api.create(parts, {"metadata": {"name": "orphan"} | blue, "spec": {"widget": "gone"}})
    populate_idle(fleet, 3)
    for sidecar in fleet.sidecars.values():
        for kind in (gadgets, parts):
            sidecar.watch(kind)
    fleet.api.patch(widgets, "w2", {"metadata": {"finalizers": ["example.com/backup"]}})
    fleet.api.delete(widgets, "w2")
    fleet.controller()

    both = fleet.roll_out(resources=[str(widgets), str(gadgets)], waves=waves(PAUSE))
    assert both.wait_for_reason("AwaitingPromotion")["waves"][0] == {"size": 2, "moved": 2}
    assert (fleet.owner("w0"), fleet.owner("g0", gadgets)) == ("green", "green")
    fleet.api.delete(ROLLOUTS, both.name)

    rollout = fleet.roll_out(waves=waves())
    rollout.wait_for_reason("AwaitingDeletion", fleet.key("w2"))
    fleet.api.patch(widgets, "w2", {"metadata": {"finalizers": None}})
    rollout.wait_for_reason("AwaitingOldOwner", f"1 of {gadgets}")
    assert fleet.owner("orphan", parts) == "green"
    fleet.api.patch(gadgets, "g1", {"metadata": {"labels": {"baton.dev/pinned": ""}}})
    rollout.wait_for_phase("Completed")


def test_copy_that_was_never_healthy_is_not_blamed(fleet):
    populate_idle(fleet, 2)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(PAUSE), health={"timeout": "1h"})
    rollout.wait_for_reason("AwaitingPromotion")

    fleet.create("copy", metadata={"labels": fleet.get("w0")["metadata"]["labels"]})
    rollout.request("Promote")

    assert rollout.wait_for_phase("Completed")["sickBefore"]["names"] == [fleet.key("copy")]


def test_rollback_waits_for_each_resource_to_recover(fleet):
    """The operator restarts each resource a moment after it has gained it."""
    names = populate_idle(fleet, 3)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves({"count": 3, "pause": True}), maxInFlight=1)
    rollout.wait_for_reason("AwaitingPromotion")
    rollout.change(health={"settle": "1h"})

    rollout.request("Abort")
    rollout.wait_until(
        lambda s: "healthySince" in str(s.get("inFlight")), "the first to be watched"
    )
    set_ready(fleet, "w0", False)
    rollout.wait_for_reason("AwaitingRecovery", "1 of 3 returned to blue, 0 healthy again")
    rollout.change(health={"settle": "0s"})
    rollout.wait_for_reason("AwaitingRecovery")
    assert fleet.owned_by("green") == set(names[1:])
    set_ready(fleet, "w0", True)

    status = rollout.wait_for_phase("RolledBack")
    assert status["rollback"] == {"total": 3, "returned": 3, "healthyAgain": 3, "unchecked": 0}


def test_hanging_webhook_holds_up_no_other_rollback(fleet, sandbox, installation, cluster, kinds):
    slow = Fleet(sandbox, installation, cluster.create_namespace("slow"), kinds[1])
    populate_idle(slow, 1)
    populate_idle(fleet, 2)
    fleet.controller(write_timeout="1m")
    rollout = fleet.roll_out(waves=waves(PAUSE))
    rollout.wait_for_reason("AwaitingPromotion")
    webhook = SlowWebhook(sandbox, cluster, slow.api.namespace, slow.resource)
    slow.roll_out()
    webhook.wait_for_write()

    rollout.request("Abort")
    rollout.wait_for_phase("RolledBack")

    [held] = fleet.audit.requests(user="baton", verb="patch", resource=str(slow.resource))
    assert held.status is None


def test_rollout_that_the_first_release_began_is_finished(fleet):
    """The status is what 0.1.0 stores when a resource falls sick in a soak."""
    names = populate_idle(fleet, 3)
    fleet.move("w0", "green")
    manifest = fleet.manifest(waves=waves({"count": 1, "soak": "1s"}))
    manifest["spec"]["health"] |= {"condition": "Ready"}
    rollout = Rollout(fleet.api, manifest)
    now = fleet.get("w0")["metadata"]["creationTimestamp"]
    flight = {"resource": fleet.key("w0"), "state": "Checking", "again": True, "since": now}
    stored = {
        "phase": "Progressing",
        "wave": 1,
        "stage": "Soaking",
        "settleBy": now,
        "observedGeneration": 1,
        "operatorVersion": "0.1.0",
        "inFlight": [flight | {"message": "Ready is False"}],
        "history": [{"from": "blue", "to": "green", "phase": "Progressing", "startedAt": now}],
    }
    fleet.api.patch(ROLLOUTS, rollout.name, {"status": stored}, "status")

    fleet.controller()

    [run] = rollout.wait_for_phase("Completed")["history"]
    assert run["startedAt"] == now and fleet.owned_by("green") == set(names)
