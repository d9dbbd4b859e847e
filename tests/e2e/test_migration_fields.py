"""Changing fields on the way, drafting a whole group, and undoing a migration."""

from functools import partial

import pytest
import yaml

from harness.controller import Installation
from harness.migration import MIGRATED_TO, MIGRATIONS, Move, annotations, obstacles, owner_uids, uid
from harness.resources import CONFIG_MAPS

HOLD = "example.com/paused"


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "migration")


@pytest.fixture
def move(sandbox, installation, namespace):
    return Move(sandbox, installation, namespace)


@pytest.fixture
def migrate(sandbox, move):
    return partial(sandbox.baton, "migrate", kubeconfig=move.cluster.admin)


def object_of(**properties):
    return {"type": "object", "properties": properties}


def test_fields_are_converted_and_a_clash_blocks_only_its_resource(move):
    old, new, api, text = move.define(), move.define(), move.api, {"type": "string"}
    spec = object_of(privateKey=object_of(algorithm=text), issuerRef=object_of(group=text))
    move.set_schema(new, object_of(spec=spec))
    before = {"keyAlgorithm": "rsa", "acme": {"config": []}, "issuerRef": {"group": old.group}}
    api.apply(old, {"metadata": {"name": "a"}, "spec": before})
    move.create(old, "clash", spec=before | {"privateKey": {"algorithm": "ecdsa"}})
    move.start_controller()

    name = move.migrate(old, new)
    move.until(name, lambda s: "spec.fields" in obstacles(s).get("a", "--")[1], "a refusal")
    fields = {
        "rename": {".spec.keyAlgorithm": ".spec.privateKey.algorithm"},
        "drop": [".spec.acme"],
        "rewriteGroup": [".spec.issuerRef.group"],
    }
    move.change(name, fields=fields, retire="Resources")

    status = move.until(name, lambda s: s["counts"]["migrated"] and obstacles(s), "one to move")
    assert {key: reason for key, (reason, _) in obstacles(status).items()} == {
        "clash": "FieldsClash"
    }
    after = {"privateKey": {"algorithm": "rsa"}, "issuerRef": {"group": new.group}}
    assert api.get(new, "a")["spec"] == after
    assert api.get(old, "a")["spec"] == before
    assert not api.find(new, "clash")

    # The applier still manages the renamed field, so leaving it out removes it.
    del after["privateKey"]
    assert "algorithm" not in str(
        api.apply(new, {"metadata": {"name": "a"}, "spec": after})["spec"]
    )
    move.create(new, "clash", spec=api.get(new, "a")["spec"] | {"privateKey": {"algorithm": "rsa"}})
    status = move.until(name, lambda s: s["counts"]["migrated"] == 2, "the twin to be taken")
    assert obstacles(status)["clash"][0] == "FieldsClash"
    api.delete(old, "clash")
    move.until_phase(name, "Completed")
    assert api.list(old) == []


def test_undo_returns_the_children_and_lifts_only_batons_holds(move, migrate):
    old, new, api = move.define(), move.define(), move.api
    original = move.create(old, "a", spec={"size": 1})
    move.create(old, "held", metadata={"annotations": {HOLD: "true"}})
    child = move.create(CONFIG_MAPS, "child", original)
    move.start_controller()
    fields = {"rename": {".spec.size": ".spec.replicas"}}
    name = move.migrate(old, new, holdAnnotations={HOLD: "true"}, fields=fields)
    move.until_phase(name, "Completed")
    move.create(new, "late", spec={"replicas": 3})

    for spec, problem in (({"replicas": 2}, ".spec.replicas"), ({"replicas": None}, ".spec")):
        api.patch(new, "a", {"spec": spec})
        assert f"its copy differs in {problem}" in migrate("undo", name, status=1).stderr
    api.patch(new, "a", {"spec": {"replicas": 1}})
    api.patch(new, "a", {"status": {"done": True}}, "status")
    assert "may redo finished work" in migrate("undo", name, status=1).stderr
    assert move.status(name)["phase"] == "Completed"
    assert "undone" in migrate("undo", name, "--discard-changes").stdout
    assert "undone" in migrate("undo", name).stdout

    assert not api.find(MIGRATIONS, name)
    assert owner_uids(api.get(CONFIG_MAPS, "child")) == [uid(original)]
    assert annotations(api.get(old, "a")) == {}
    assert annotations(api.get(old, "held")) == {HOLD: "true"}
    assert api.get(old, "late")["spec"] == {"size": 3}
    assert {HOLD, MIGRATED_TO} <= annotations(api.get(new, "a")).keys()
    move.check_children([child])


def test_retired_migration_is_not_undone(move, migrate):
    old, new = move.define(), move.define()
    move.create(old, "a")
    move.start_controller()
    name = move.migrate(old, new, retire="Resources", paused=True)
    migrate("resume", name)
    move.until_phase(name, "Completed")

    assert "cannot be undone" in migrate("undo", name, status=1).stderr
    assert [each["metadata"]["name"] for each in move.api.list(MIGRATIONS)] == [name]
    assert "no migration" in migrate("undo", "absent", status=1).stderr
    migrate("pause", name)
    move.until_phase(name, "Paused")


def test_a_group_is_drafted_with_owners_first(move, migrate):
    first, second = move.define("Order"), move.define("Order")
    kinds = {"Order": first} | {
        kind: move.define(kind, group=first.group) for kind in ("Challenge", "Request", "Lonely")
    }
    for kind in ("Challenge", "Request"):
        move.define(kind, group=second.group)
    order = move.create(kinds["Order"], "a", move.create(kinds["Request"], "a"))
    move.create(kinds["Challenge"], "a", order)

    result = migrate("plan", "--from-group", first.group, "--to-group", second.group)

    drafts = list(yaml.safe_load_all(result.stdout))
    assert [each["spec"]["to"]["kind"] for each in drafts] == ["Request", "Order", "Challenge"]
    assert "Lonely is left out" in result.stderr
    assert "No obstacles" in migrate("plan", "-f-", input=result.stdout).stdout
    assert "no CRD" in migrate("plan", "--from-group=a.b", "--to-group=c.d", status=1).stderr
