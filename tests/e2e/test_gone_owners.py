"""Resources whose owner never ran here, was replaced, or has stopped."""

import pytest

from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.resources import EVENTS, LEASES
from harness.waiting import wait_for


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets, lease_duration="3s", write_timeout="2s")


def test_restored_label_heals_but_a_native_owner_keeps_its_resource(env):
    env.create("native", "go-1")
    env.create("restored", "1.9.0")

    blue = env.act_as("blue", native_owner="go-1")

    env.wait_for_owner("restored", "blue")
    blue.watch(env.resource).wait_for("ADDED", "restored")
    assert env.owner("native") == "go-1"


def test_dropped_label_goes_back_to_an_owner_whose_lease_was_just_deleted(env):
    """That owner may still be writing, so its resource changes hands only by a takeover."""
    env.flags["lease_duration"] = "20s"
    env.create("w", "green")
    blue, green = env.act_as("blue"), env.act_as("green")

    def sees_green():
        return "green is" in blue.process.output().rpartition("writing as blue")[2]

    wait_for(sees_green, "blue to see green's Lease")
    green.process.kill()
    env.api.delete(LEASES, green.lease_name)
    wait_for(lambda: not sees_green(), "blue to miss that Lease")

    env.api.patch(env.resource, "w", {"metadata": {"labels": None}})

    assert blue.api.list(env.resource) == []
    assert wait_for(lambda: env.owner("w"), "a label") == "green"


def test_follower_without_its_parent_gets_its_dropped_label_back(env, sandbox, cluster):
    backups = cluster.create_crd(sandbox, "Backup")
    env.flags |= {"follower": f"{backups}=.spec.widget", "lease_duration": "60s"}
    metadata = {"name": "b", "labels": {KEYS.owner_label: "green"}}
    blue, green = env.act_as("blue"), env.act_as("green")
    blue.watch(backups)
    env.api.create(backups, {"metadata": metadata, "spec": {"widget": "gone"}})
    green.watch(backups).wait_for("ADDED", "b")
    wait_for(lambda: "green is" in blue.process.output(), "blue to see green's Lease")

    green.process.pause()
    env.api.patch(backups, "b", {"metadata": {"labels": None}})
    listed = blue.api.list(backups)
    green.process.resume()

    assert wait_for(lambda: env.owner("b", backups), "a label") == "green"
    assert listed == []


def test_version_inherits_from_the_one_before_it_in_its_workload(env):
    env.flags["workload"] = "Deployment/pg"
    env.create("w", metadata={"labels": {KEYS.owner_label: "old", KEYS.desired_label: "old"}})
    env.create("elsewhere", "green")
    old = env.act_as("old")
    green = env.act_as("green", workload="Deployment/pg-green")
    for sidecar in (old, green):
        sidecar.process.stop()

    new = env.sidecar("new")
    first_list = new.api.list(env.resource)
    new.api.patch(env.resource, "w", {"status": {"by": "new"}}, "status")
    new.watch(env.resource)

    assert [item["metadata"]["name"] for item in first_list] == ["w"]
    assert (env.owner("w"), KEYS.desired(env.get("w"))) == ("new", "new")
    env.wait_for_owner("baton-test", "new", LEASES)
    assert env.owner("elsewhere") == "green"


def test_resource_of_a_stopped_owner_is_warned_of_and_stays(env):
    env.create("w", "green")
    green, blue = env.act_as("green"), env.act_as("blue")

    green.process.stop()

    (event,) = wait_for(lambda: env.api.list(EVENTS, fieldSelector="reason=NoLivingOwner"), "it")
    assert (event["type"], event["involvedObject"]["name"]) == ("Warning", "w")
    assert blue.metrics()["baton_sidecar_orphaned_resources"] == 1
    assert env.owner("w") == "green"


def test_takeover_does_not_stall_when_the_owners_lease_is_held_already(env):
    names = [env.create(f"w{i}", "blue")["metadata"]["name"] for i in range(30)]
    blue, _ = env.act_as("blue"), env.act_as("green")
    blue.process.stop()

    for name in names:
        env.set_desired_owner(name, "green")

    for name in names:
        env.wait_for_owner(name, "green")
