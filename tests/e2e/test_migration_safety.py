"""What a GroupMigration refuses to do, and what it carries over beside the fields."""

import json
from dataclasses import replace

import pytest

from harness.controller import Installation
from harness.migration import MIGRATED_TO, MIGRATIONS, Move, annotations, obstacles, owner_uids, uid
from harness.resources import CONFIG_MAPS, CRDS, STATEFUL_SETS, owner_reference


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "migration")


@pytest.fixture
def move(sandbox, installation, namespace):
    return Move(sandbox, installation, namespace)


def reasons(status):
    return {name: reason for name, (reason, _) in obstacles(status).items()}


def test_no_copy_is_half_made_in_sight_of_a_new_operator(move):
    old, new, api = move.define(), move.define(), move.api
    complete = {"type": "Complete", "status": "True"}
    move.create(old, "finished", status={"conditions": [complete | {"observedGeneration": 1}]})
    move.create(old, "bare")
    move.start_controller()

    name = move.migrate(old, new, newOperatorStopped=False)

    status = move.until_phase(name, "Blocked")
    assert reasons(status) == {"finished": "NewOperatorNotHeld"}
    assert {write.name for write in move.writes(resource=str(new))} == {"bare"}

    move.change(name, newOperatorStopped=True)
    move.until_phase(name, "Completed")
    assert api.get(new, "finished")["status"] == {"conditions": [complete]}

    # The new operator starts, and then somebody makes another old resource.
    api.patch(new, "bare", {"status": {"state": "Running"}}, "status")
    move.change(name, paused=True)
    move.until_phase(name, "Paused")
    move.create(old, "late", status={"state": "Succeeded"})
    move.change(name, paused=False)
    assert reasons(move.until_phase(name, "Blocked")) == {"late": "NewOperatorRunning"}
    assert not api.find(new, "late")


def add_narrower_version(move, kind, version):
    """Serves a version that is not stored, and lacks spec.backup. Returns the kind at it."""
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    entry = {"name": version, "served": True, "storage": False, "schema": schema}
    patch = {"op": "add", "path": "/spec/versions/-", "value": entry}
    move.api.patch(CRDS, str(kind), [patch], style="json")
    narrower = replace(kind, version=version)
    move.cluster.wait_until_served(narrower)
    return narrower


def test_a_version_that_is_not_stored_loses_no_field(move):
    old, new, gadgets, hooked = (move.define() for _ in range(4))
    spec = {"size": 1, "backup": "nightly"}
    move.create(gadgets, "child", move.create(old, "a", spec=spec), spec=spec)
    older = add_narrower_version(move, old, "v1beta1")
    add_narrower_version(move, gadgets, "v2")  # Discovery prefers this one.
    converted = add_narrower_version(move, hooked, "v1beta1")
    service = {"namespace": move.api.namespace, "name": "absent"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
    conversion = {"strategy": "Webhook", "webhook": webhook}
    move.api.patch(CRDS, str(hooked), {"spec": {"conversion": conversion}})
    move.start_controller()

    refused, name = move.migrate(converted, new), move.migrate(older, new)

    assert "stores v1" in move.until_degraded(refused, "VersionMayLoseFields")
    move.until_phase(name, "Completed")
    child, copy = move.api.get(gadgets, "child"), move.api.get(new, "a")
    assert move.api.get(old, "a")["spec"] == copy["spec"] == child["spec"] == spec
    assert owner_uids(child) == [uid(copy)]

    move.api.delete(MIGRATIONS, refused)
    move.sandbox.baton("migrate", "undo", name, kubeconfig=move.cluster.admin)
    assert move.api.get(old, "a")["spec"] == spec


def test_opposed_migrations_never_delete_both_copies(move):
    old, new, third, api = move.define(), move.define(), move.define(), move.api
    original = move.create(old, "a")
    move.create(CONFIG_MAPS, "child", original)
    move.start_controller()
    there = move.migrate(old, new)
    move.until_phase(there, "Completed")

    back, aside = move.migrate(new, old, retire="Resources"), move.migrate(old, third)

    for name in (back, aside):
        assert there in move.until_degraded(name, "ConflictingMigration")
    for name in (aside, there):
        api.delete(MIGRATIONS, name)
    assert "remove the twin's holds" in move.until_degraded(back, "TwinMigrated")
    assert not move.writes(verb="delete")

    api.patch(old, "a", {"metadata": {"annotations": {MIGRATED_TO: None}}})
    move.until_phase(back, "Completed")
    assert owner_uids(api.get(CONFIG_MAPS, "child")) == [uid(original)]
    assert api.find(old, "a") and not api.find(new, "a")


def test_a_template_that_names_the_old_resource_stops_the_mark_and_retiring(move):
    old, new, gadgets, api = move.define(), move.define(), move.define("Gadget"), move.api
    a, b = move.create(old, "a"), move.create(old, "b")

    def claim(owner):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        metadata = {"name": "data", "ownerReferences": [owner_reference(owner)]}
        return {"metadata": metadata, "spec": spec}

    labels = {"app": "a"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod, "replicas": 0}
    move.create(STATEFUL_SETS, "db", a, spec=spec | {"volumeClaimTemplates": [claim(a)]})
    move.create(gadgets, "unowned", spec={"storage": {"template": claim(b)}})
    move.start_controller()

    name = move.migrate(old, new, retire="Resources")

    status = move.until_phase(name, "Blocked")
    assert reasons(status) == dict.fromkeys("ab", "TemplateRefersToOld")
    assert f"statefulsets.apps {api.namespace}/db" in obstacles(status)["a"][1]
    assert owner_uids(api.get(STATEFUL_SETS, "db")) == [uid(api.get(new, "a"))]
    assert not any(MIGRATED_TO in annotations(each) for each in api.list(old))

    api.delete(STATEFUL_SETS, "db")
    api.patch(gadgets, "unowned", {"spec": {"storage": None}})
    assert move.until_phase(name, "Completed")["counts"]["retired"] == 2


def test_appliers_keep_their_fields_and_a_persons_hold_stays(move, kubectl):
    old, new, api = move.define(), move.define(), move.api
    hold = {"old.io/paused": "true"}

    def apply(kind, name, spec, **metadata):
        body = {"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec}
        text = json.dumps(body | {"metadata": {"name": name} | metadata})
        kubectl("apply", "--validate=false", f"--server-side={name == 'server'}", "-f-", input=text)

    for name in ("server", "client"):
        apply(old, name, {"size": 1, "public": True}, labels={"old.io/tier": "1"})
    api.patch(old, "server", {"metadata": {"labels": {"baton.dev/operator-owner": "v1"}}})
    move.create(old, "paused", metadata={"annotations": hold})
    move.start_controller()

    name = move.migrate(old, new, holdAnnotations=hold, renameKeys={"old.io/": "new.io/"})

    move.until_phase(name, "Completed")
    assert annotations(api.get(new, "paused"))["new.io/paused"] == "true"
    assert "new.io/paused" not in annotations(api.get(new, "server"))
    for name in ("server", "client"):
        apply(new, name, {"size": 2})
        assert api.get(new, name)["spec"] == {"size": 2}
    assert "labels" not in api.get(new, "server")["metadata"]
