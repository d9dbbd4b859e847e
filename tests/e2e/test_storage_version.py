"""Baton's patches to a kind that is served at several versions lose no field and break no apply."""

import json
import threading
from dataclasses import replace

import pytest

from harness.controller import Installation
from harness.crd_versions import NO_SPEC, set_versions
from harness.gateway import Exchange, Gateway
from harness.keys import KEYS
from harness.resources import CRDS, LEASES
from harness.rollout import LONG_SOAK, Fleet, waves
from harness.waiting import wait_for

PAUSE = {"count": 1, "pause": True}


@pytest.fixture(scope="module")
def kinds(shared_cluster, module_sandbox):
    return [shared_cluster.create_crd(module_sandbox, kind) for kind in ("Widget", "Part")]


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox, kinds):
    return Installation(module_sandbox, shared_cluster, "rollout", kinds)


@pytest.fixture
def fleet(sandbox, installation, namespace, kinds):
    return Fleet(sandbox, installation, namespace, kinds[0])


def without_crds(kind):
    return [{"apiGroups": [kind.group, LEASES.group, ""], "resources": ["*"], "verbs": ["*"]}]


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
    roles = (None, without_crds(fleet.resource))
    for name, rules in zip(set(names) - fleet.exposed(), roles, strict=True):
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
    rollout.wait_for_reason("CannotWatch", "has not delivered the last patch")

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


def store_at_v2(fleet, v1):
    """As a new version's CRD might: a write through v1 now loses the spec."""
    whole = fleet.api.get(CRDS, str(v1))["spec"]["versions"][0]["schema"]
    stored = {"storage": True, "schema": whole}
    set_versions(fleet.api, v1, v1={"storage": False, "schema": NO_SPEC}, v2=stored)
    fleet.resource = replace(v1, version="v2")


@pytest.mark.parametrize("may_read_crds", [True, False])
def test_the_old_sidecar_follows_the_storage_version_of_the_new_crd(sandbox, fleet, may_read_crds):
    cluster = fleet.installation.cluster
    v1 = fleet.resource = cluster.create_crd(sandbox)
    rules = None if may_read_crds else without_crds(v1)
    fleet.act_as("blue", upstream=cluster.kubeconfig("blue", rules, namespace=fleet.api.namespace))
    store_at_v2(fleet, v1)
    fleet.create("w", "blue", spec={"size": 3})
    fleet.act_as("green")

    fleet.move("w", "green")

    assert fleet.get("w").get("spec") == {"size": 3}


def test_the_old_sidecar_reads_the_crd_again_when_a_version_returns(sandbox, fleet):
    v1 = fleet.resource = fleet.installation.cluster.create_crd(sandbox)
    blue = fleet.act_as("blue")
    first = fleet.act_as("green")
    wait_for(lambda: "green is" in blue.process.output(), "blue to see green's Lease")
    first.process.stop()
    store_at_v2(fleet, v1)
    fleet.create("w", "blue", spec={"size": 3})
    fleet.act_as("green")

    fleet.move("w", "green")

    assert fleet.get("w").get("spec") == {"size": 3}


def test_a_sidecar_that_may_not_read_the_crd_needs_no_served_storage_version(sandbox, fleet):
    cluster = fleet.installation.cluster
    v1 = cluster.create_crd(sandbox)
    set_versions(fleet.api, v1, v1={"served": False}, v2={})
    fleet.resource = replace(v1, version="v2")
    fleet.create("w", "blue")
    upstream = cluster.kubeconfig("blue", without_crds(v1), namespace=fleet.api.namespace)
    fleet.act_as("blue", upstream=upstream)
    fleet.act_as("green")

    fleet.move("w", "green")

    assert "does not list the storage version" not in fleet.sidecars["blue"].process.output()


def test_the_old_sidecar_releases_nothing_until_it_has_read_the_new_crd(sandbox, fleet):
    v1 = fleet.resource = fleet.installation.cluster.create_crd(sandbox)
    gateway, released = Gateway(sandbox, fleet.installation.cluster), threading.Event()
    sandbox.callback(released.set)
    fleet.act_as("blue", upstream=gateway.kubeconfig())

    def answer(exchange):
        if CRDS.plural in exchange.seen.path:
            released.wait()
        exchange.forward()

    gateway.answer = answer
    store_at_v2(fleet, v1)
    fleet.create("w", "blue", spec={"size": 3})
    fleet.act_as("green")
    fleet.set_desired_owner("w", "green")
    why = ("why", fleet.resource, "w", "-n", fleet.api.namespace)

    def explained():
        said = sandbox.baton(*why, kubeconfig=fleet.installation.cluster.admin, status=None)
        return "once it has read the storage version" in said.stdout

    wait_for(explained, "blue to say why it waits")
    assert fleet.owner("w") == "blue"

    released.set()
    fleet.wait_for_owner("w", "green")
    assert fleet.get("w").get("spec") == {"size": 3}


def test_a_sidecar_patches_at_the_storage_version_whichever_its_profile_reads(sandbox, fleet):
    v1 = fleet.resource = fleet.installation.cluster.create_crd(sandbox)
    store_at_v2(fleet, v1)
    profile = sandbox.path("profile.yaml")
    kind = {"resource": str(v1), "version": "v1", "busy": [".status.phase=Busy"]}
    profile.write_text(json.dumps({"name": "test", "kinds": [kind]}))
    fleet.create("w", "blue", spec={"size": 3})
    fleet.act_as("blue", profile=profile)
    fleet.act_as("green", profile=profile)

    fleet.move("w", "green")

    assert fleet.get("w").get("spec") == {"size": 3}


def test_a_rollback_waits_for_the_crd_and_says_so(fleet, sandbox, add_v2):
    fleet.populate(1)
    fleet.api.patch(fleet.resource, "w0", {"spec": {"size": 3}})
    add_v2(fleet.resource, schema=NO_SPEC)
    first = fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")
    first.process.stop()
    gateway = Gateway(sandbox, fleet.installation.cluster)

    def answer(exchange):
        if exchange.seen.path == CRDS.path(name=str(fleet.resource)):
            exchange.reply(500)
        else:
            exchange.forward()

    gateway.answer = answer
    rollout.request("Abort")
    fleet.controller(kubeconfig=gateway.kubeconfig())
    rollout.wait_for_reason("CannotWatch", "cannot read the schema")

    gateway.answer = Exchange.forward
    rollout.wait_for_phase("RolledBack")
    assert fleet.get("w0").get("spec") == {"size": 3}
