"""Baton's patches to a kind that is served at several versions lose no field and break no apply."""

import threading
from dataclasses import replace

import pytest

from harness.controller import Installation
from harness.gateway import Gateway
from harness.keys import KEYS
from harness.resources import CRDS, LEASES
from harness.rollout import Fleet, waves
from harness.waiting import wait_for

PAUSE = {"count": 1, "pause": True}
NO_SPEC = {"openAPIV3Schema": {"type": "object", "properties": {
    "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}}}  # fmt: skip


@pytest.fixture(scope="module")
def kinds(shared_cluster, module_sandbox):
    return [shared_cluster.create_crd(module_sandbox, kind) for kind in ("Widget", "Part")]


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox, kinds):
    return Installation(module_sandbox, shared_cluster, "rollout", kinds)


@pytest.fixture
def fleet(sandbox, installation, namespace, kinds):
    return Fleet(sandbox, installation, namespace, kinds[0])


def set_versions(api, kind, v1=None, v2=None):
    """Each version is the first one with these changes. Without `v2`, there is none."""
    first = api.get(CRDS, str(kind))["spec"]["versions"][0]
    versions = [first | (v1 or {})]
    if v2 is not None:
        versions.append(first | {"name": "v2", "storage": False} | v2)
    api.patch(CRDS, str(kind), {"spec": {"versions": versions}})

    def is_discovered():
        reply = api.request("GET", f"/apis/{kind.group}/v2")
        return reply.status == 200 and f'"{kind.plural}"' in reply.body.decode()

    wait_for(lambda: is_discovered() == (v2 is not None), "discovery")
    wait_for(lambda: api.answers(replace(kind, version="v2").path()) == (v2 is not None), "v2")
    wait_for(lambda: api.answers(kind.path()), "v1")


@pytest.fixture
def add_v2(fleet, sandbox):
    def add(kind, **changes):
        sandbox.callback(set_versions, fleet.api, kind)
        set_versions(fleet.api, kind, v2=changes)

    return add


def test_server_side_apply_works_after_the_preferred_version_has_gone(fleet, sandbox, add_v2):
    names = fleet.populate(3)
    add_v2(fleet.resource)
    fleet.controller()
    fleet.roll_out(waves=waves(PAUSE)).wait_for_reason("AwaitingPromotion")
    groups = [fleet.resource.group, LEASES.group]
    without_crds = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    for name, rules in zip(set(names) - fleet.exposed(), (None, without_crds), strict=True):
        user = fleet.installation.cluster.kubeconfig("user", rules, namespace=fleet.api.namespace)
        sandbox.baton("handoff", fleet.resource, name, "--to=green", kubeconfig=user)
        fleet.wait_for_owner(name, "green")

    set_versions(fleet.api, fleet.resource)
    for name in names:
        applied = fleet.api.apply(fleet.resource, {"metadata": {"name": name}, "spec": {"a": 1}})
        managers = applied["metadata"]["managedFields"]
        assert {each["apiVersion"] for each in managers} == {fleet.resource.api_version}


def test_an_abort_undoes_a_move_that_the_watch_has_not_shown_yet(fleet, sandbox, add_v2):
    fleet.populate(1)
    add_v2(fleet.resource)
    gateway, released = Gateway(sandbox, fleet.installation.cluster), threading.Event()
    sandbox.callback(released.set)

    def answer(exchange):
        if "watch" in exchange.seen.query and exchange.seen.path.endswith("/widgets"):
            released.wait()
        exchange.forward()

    gateway.answer = answer
    fleet.controller(kubeconfig=gateway.kubeconfig())
    rollout = fleet.roll_out(waves=waves(PAUSE))
    fleet.wait_for_owner("w0", "green")
    rollout.request("Abort")
    lease = fleet.sidecars["green"].lease_name
    for _ in range(2):  # Each renewal starts a pass.
        before = fleet.api.get(LEASES, lease)
        wait_for(lambda before=before: fleet.api.get(LEASES, lease) != before, "a renewal")
    assert rollout.status.get("phase") != "RolledBack"

    released.set()
    rollout.wait_for_phase("RolledBack")
    assert fleet.owner("w0") == "blue"


def test_a_follower_without_its_parent_keeps_its_fields(fleet, sandbox, kinds, add_v2):
    parts = kinds[1]
    sandbox.callback(fleet.api.delete_all, parts)
    add_v2(parts, schema=NO_SPEC)
    fleet.flags["follower"] = f"{parts}=.spec.widget"
    metadata = {"name": "p", "labels": {KEYS.owner_label: "blue"}}
    fleet.api.create(parts, {"metadata": metadata, "spec": {"widget": "gone"}})
    fleet.populate(1)
    fleet.sidecars["green"].watch(parts)
    fleet.controller()

    fleet.roll_out().wait_for_phase("Completed")

    assert fleet.owner("p", parts) == "green"
    assert fleet.api.get(parts, "p").get("spec") == {"widget": "gone"}


def test_the_old_sidecar_follows_the_storage_version_of_the_new_crd(sandbox, fleet):
    v1 = fleet.installation.cluster.create_crd(sandbox)
    whole = fleet.api.get(CRDS, str(v1))["spec"]["versions"][0]["schema"]
    fleet.resource = v1
    blue = fleet.act_as("blue")
    stored = {"storage": True, "schema": whole}
    set_versions(fleet.api, v1, v1={"storage": False, "schema": NO_SPEC}, v2=stored)
    fleet.resource = replace(v1, version="v2")
    fleet.act_as("green")
    wait_for(lambda: f"watching {v1} at v2" in blue.process.output(), "blue to watch at v2")
    fleet.create("w", "blue", spec={"size": 3})

    fleet.move("w", "green")

    assert fleet.get("w").get("spec") == {"size": 3}
