"""Ways in which operator upgrades are known to go wrong."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness.api import ApiError
from harness.handoff_env import HandoffEnv
from harness.operator import child, report
from harness.resources import CONFIG_MAPS, CRDS, EVENTS, LEASES, SECRETS
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

WAIT = ("--wait", "--timeout", "50s")


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


def lease(name, holder):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 600, "renewTime": now}
    return {"metadata": {"name": name}, "spec": spec}


def test_operator_that_copies_metadata_changes_no_child(env):
    def copy_metadata(operator, obj):
        wanted = child("w", obj)
        wanted["metadata"] |= {key: obj["metadata"].get(key) for key in ("labels", "annotations")}
        operator.api.apply(CONFIG_MAPS, wanted)

    env.create("w", metadata={"labels": {"team": "a"}, "annotations": {"note": "b"}})
    blue = env.run("blue", reconcile=copy_metadata)
    blue.wait_until_handled("reconcile", "w")
    before = env.api.get(CONFIG_MAPS, "w")

    env.set_desired_owner("w", "green")
    blue.wait_until_handled("reconcile", "w", times=2)
    env.run("green", reconcile=copy_metadata).wait_until_handled("reconcile", "w")

    assert before["metadata"]["labels"] == {"team": "a"}
    assert env.api.get(CONFIG_MAPS, "w") == before
    checker = env.checker()
    assert checker.histories["w"].writers == ["blue", "green"]
    assert checker.keys_on_children() == {}


def test_idle_resource_is_reconciled_after_each_move_with_no_resync(env):
    env.create("w")
    for owner in ("blue", "green"):
        env.run(owner, reconcile=report())

    for owner in ("blue", "green", "blue"):
        env.move("w", owner)
        wait_for(
            lambda owner=owner: env.get("w").get("status", {}).get("operatorVersion") == owner,
            f"{owner} to reconcile w",
        )

    checker = env.checker()
    assert checker.histories["w"].writers == ["blue", "green", "blue"]
    assert checker.overlaps() == {} and checker.unreconciled() == []


@pytest.mark.parametrize("owner", ["blue", "green"])
def test_restarted_old_version_cannot_restore_its_older_crd(env, widgets, owner):
    def install_crd(*fields):
        def on_start(operator):
            spec = {"type": "object", "properties": {f: {"type": "string"} for f in fields}}
            crd = operator.api.get(CRDS, str(widgets))
            schema = {"type": "object", "properties": {"spec": spec}}
            crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
            operator.api.put(CRDS, crd)

        return on_start

    env.create("w", "blue", spec={"old": "1", "new": "2"})
    env.create("stays", "blue")
    blue = env.run("blue")
    green = env.run("green", on_start=install_crd("old", "new"))
    env.move("w", owner)
    blue.stop()
    env.sidecars["blue"].process.stop()

    env.sidecar("blue")
    blue = env.run("blue", on_start=install_crd("old"))

    assert blue.errors == green.errors == []
    updates = env.audit.requests(
        verb="update", resource=str(CRDS), name=str(widgets), by_baton=False
    )
    assert [(r.user, r.dry_run) for r in updates] == [("green", False), ("blue", True)]
    assert '"new"' in json.dumps(env.api.get(CRDS, str(widgets))["spec"])
    assert env.get("w")["spec"] == {"old": "1", "new": "2"}


def test_two_pods_of_one_version_write_one_after_the_other(env, sandbox, cluster, namespace):
    widget = env.create("w", "blue")
    env.api.create(CONFIG_MAPS, "shared")
    old = env.act_as("blue")
    webhook = SlowWebhook(sandbox, cluster, namespace, SECRETS, lambda r: r["name"] == "slow")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(old.api.create, SECRETS, child("slow", widget))
        try:
            webhook.wait_for_write()
            new = env.sidecar("blue", upstream=cluster.kubeconfig("blue-2"))
            new.watch(env.resource).wait_for("ADDED", "w")
            old.process.popen.terminate()
            with pytest.raises(ApiError, match=r"409.*Lease.*held by"):
                new.api.create(SECRETS, child("early", widget))
            with pytest.raises(ApiError, match=r"409.*Lease.*held by"):
                new.api.patch(CONFIG_MAPS, "shared", {"data": {"by": "standby"}})
        finally:
            webhook.release()
        slow.result()
    assert "data" not in env.api.get(CONFIG_MAPS, "shared")

    # This operator never retries, so it is the sidecar that must make it look again.
    watch = new.watch(env.resource, resourceVersion=widget["metadata"]["resourceVersion"])
    watch.wait_for("MODIFIED", "w")
    new.api.create(SECRETS, child("late", widget))

    first, second = env.audit.writes(resource="secrets", namespace=namespace)
    assert (first.user, second.user) == ("blue", "blue-2")
    assert first.completed < second.received


def test_resource_created_mid_rollout_gets_the_default_owner_only(env, baton):
    env.create("first")
    for owner in ("blue", "green"):
        env.run(owner, reconcile=report())
    env.move("first", "green")

    def owner_of_new(name):
        env.create(name)
        owner = wait_for(lambda: env.get(name).get("status"), "a status")["operatorVersion"]
        history = env.checker().histories[name]
        assert history.owners == history.writers == [owner]
        return owner

    assert owner_of_new("during") == "blue"
    baton("handoff", env.resource, "--all", "--to", "green", *WAIT)
    assert owner_of_new("after") == "green"


def test_each_version_has_one_leader_for_each_lock(env):
    locks = ["controller", "gateway"]
    env.flags["election_lease"] = locks
    pods = {}
    for owner in ("blue", "green"):
        pods[f"{owner}-1"] = env.act_as(owner)
        pods[f"{owner}-2"] = env.sidecar(owner)

    for lock in locks:
        for owner in ("blue", "green"):
            leader, standby = f"{owner}-1", f"{owner}-2"
            with pytest.raises(ApiError, match=r"409.*is refused"):
                pods[standby].api.create(LEASES, lease(lock, standby))
            pods[leader].api.create(LEASES, lease(lock, leader))
            seen = pods[standby].api.get(LEASES, lock)
            assert (seen["metadata"]["name"], seen["spec"]["holderIdentity"]) == (lock, leader)

    leases = {each["metadata"]["name"]: each["spec"] for each in env.api.list(LEASES)}
    assert {n: s["holderIdentity"] for n, s in leases.items() if not n.startswith("baton-")} == {
        f"{lock}-{owner}": f"{owner}-1" for lock in locks for owner in ("blue", "green")
    }


def test_nothing_leads_or_is_adopted_beside_a_pod_without_a_sidecar(env):
    env.api.create(LEASES, lease("controller", "bare-blue"))
    env.create("w")
    green = env.act_as("green", election_lease="controller")

    with pytest.raises(ApiError, match=r"409.*bare-blue runs without a sidecar"):
        green.api.create(LEASES, lease("controller", "green-1"))
    wait_for(
        lambda: env.api.list(EVENTS, fieldSelector="reason=OperatorWithoutSidecar"), "a warning"
    )
    assert env.owner("w") is None

    env.api.delete(LEASES, "controller")
    green.api.create(LEASES, lease("controller", "green-1"))
    env.wait_for_owner("w", "green")


def test_replaced_resource_stays_with_its_owner(env, kubectl, widgets):
    env.create("w")
    blue, green = (env.run(o, reconcile=report()) for o in ("blue", "green"))
    env.move("w", "green")
    green.wait_until_handled("reconcile", "w", times=2)
    manifest = {"apiVersion": widgets.api_version, "kind": widgets.kind, "spec": {"size": 2}}

    kubectl("replace", "-f", "-", input=json.dumps(manifest | {"metadata": {"name": "w"}}))

    wait_for(lambda: env.get("w")["status"]["observedGeneration"] == 2, "w to be reconciled")
    history = env.checker().histories["w"]
    assert history.owners == ["blue", "green", None, "green"]
    assert history.writers[-1] == "green" and history.overlaps(shared=False) == []
    assert blue.cache == {}
