"""`baton migrate`, and `wait` and `why` on a migration."""

import json

import pytest
import yaml

from harness.controller import Controller, Installation
from harness.resources import CONFIG_MAPS, CRDS, SECRETS, VALIDATING_WEBHOOKS, owner_reference
from harness.waiting import wait_for

PAUSED = {"example.com/paused": "true"}


@pytest.fixture
def old(cluster, sandbox):
    return cluster.create_crd(sandbox)


@pytest.fixture
def new(cluster, sandbox):
    return cluster.create_crd(sandbox, "Gadget")


def migration(old, new, name="move", **spec):
    def side(kind):
        return {"group": kind.group, "version": kind.version, "kind": kind.kind}

    return {
        "apiVersion": "baton.dev/v1alpha1",
        "kind": "GroupMigration",
        "metadata": {"name": name},
        "spec": {"from": side(old), "to": side(new), "newOperatorStopped": True} | spec,
    }


def make(api, kind, name, spec=None, **metadata):
    return api.create(kind, {"metadata": {"name": name} | metadata, "spec": spec or {"size": 1}})


def make_child(api, kind, name, parent):
    api.create(kind, {"metadata": {"name": name, "ownerReferences": [owner_reference(parent)]}})


def test_plan_lists_every_step_and_writes_nothing(baton, api, namespace, old, new, cluster):
    a = make(api, old, "a", finalizers=["example.com/clean"])
    api.patch(old, "a", {"status": {"serial": 1}}, "status")
    make_child(api, CONFIG_MAPS, "owned", a)
    api.create(SECRETS, "a-key")
    make(api, old, "b", labels={"kustomize.toolkit.fluxcd.io/name": "apps"})
    make(api, new, "b")
    api.patch(CRDS, str(old), {"metadata": {"annotations": {"meta.helm.sh/release-name": "op"}}})
    wanted = migration(
        old, new, holdAnnotations=PAUSED, retire="Definition", waitFor={"condition": "Ready"},
        adopt=[{"resource": "secrets", "name": "$(NAME)-key"}],
    )  # fmt: skip
    listed = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [wanted]})
    audit = cluster.audit_log()

    result = baton("migrate", "plan", "-f-", input="\ufeff" + listed.replace("\n", "\r\n"))

    lines = result.stdout.replace(f"{namespace}/", "").splitlines()
    assert lines[1:19] == [
        "a:",
        f"  1. hold {old} a",
        f"  2. create {new} a",
        f"  3. copy the status to {new} a",
        "  4. re-parent configmaps owned",
        "  5. adopt secrets a-key",
        f"  6. lift the hold on {new} a",
        f"  7. mark as migrated {old} a",
        "  8. wait until Ready is True on the new resource",
        f"  9. remove the finalizers of {old} a",
        f"  10. delete {old} a",
        "b:",
        f"  1. take the twin {new} b as it is",
        f"  2. hold {old} b",
        f"  3. mark as migrated {old} b",
        "  4. wait until Ready is True on the new resource",
        f"  5. delete {old} b",
        "2 old resources in all:",
    ]
    assert lines[19] == f"  1. delete {CRDS} {old}"
    assert "Flux tracks the old resource b" in lines[20]
    assert f"Helm tracks the old CRD {old}" in lines[21]
    assert "stop it before retiring" in lines[22]
    assert "baton install --parts migration" in result.stderr
    assert "every other part that you use" in result.stderr
    assert audit.writes(by_baton=True) == []
    tried = {(each.verb, each.resource) for each in audit.requests(by_baton=True, dry_run=True)}
    assert tried >= {
        ("create", str(new)),
        *(("patch", str(kind)) for kind in (old, CONFIG_MAPS, SECRETS)),
        *(("delete", str(kind)) for kind in (old, CRDS)),
    }
    assert (
        "deletionTimestamp"
        not in api.get(old, "a")["metadata"] | api.get(CRDS, str(old))["metadata"]
    )


def test_plan_names_every_obstacle(baton, api, namespace, old, new, cluster):
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    versions = api.get(CRDS, str(new))["spec"]["versions"]
    versions[0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": {"spec": spec}}
    api.patch(CRDS, str(new), {"spec": {"versions": versions}})
    probe = {"metadata": {"name": "probe"}, "spec": {"colour": "red"}}
    wait_for(lambda: not api.create(new, probe, dryRun="All")["spec"], "the new schema")
    for number in range(70):  # More than one batch.
        make(api, old, f"fine-{number}")
    make(api, old, "pruned", {"colour": "red"})
    make(api, old, "differs")
    make(api, new, "differs", {"size": 2})
    make_child(api, SECRETS, "unlisted", make(api, old, "foreign"))
    marked = {"baton.dev/migrated-to": make(api, new, "back")["metadata"]["uid"]}
    make_child(api, CONFIG_MAPS, "taken", make(api, old, "back", annotations=marked))
    typo = migration(old, new, "typo")
    typo["spec"]["from"]["kind"] = "Wigdet"
    text = yaml.safe_dump_all([migration(old, new, children=["cm"], retire="Resources"), typo])

    result = baton("migrate", "plan", "-f-", "-ojson", input=text, status=1)

    move, typo = json.loads(result.stdout)["migrations"]
    assert move["total"] == len(move["resources"]) == 74
    found = {}
    for resource in move["resources"]:
        assert any("delete" in step for step in resource["steps"]) != bool(resource["obstacles"])
        for each in resource["obstacles"]:
            found[each["object"].removeprefix(f"{namespace}/"), each["reason"]] = each["message"]
    assert "spec.colour" in found.pop(("pruned", "FieldsWouldBeLost"))
    assert ".spec.size" in found.pop(("differs", "TwinDiffers"))
    assert "/unlisted" in found.pop(("foreign", "ChildNotListed"))
    assert "/taken" in found.pop(("back", "ChildTakenBack"))
    assert not found
    assert "counts as success" in typo["obstacles"][0]["message"]
    assert "found 5 obstacles" in result.stderr


def test_plan_names_a_webhook_that_is_down_for_any_write(baton, sandbox, api, old, new):
    make_child(api, CONFIG_MAPS, "owned", make(api, old, "a"))
    hooked = {
        "old": (old.group, old.plural),
        "child": ("", "configmaps"),
        "new": (new.group, f"{new.plural}/status"),
    }
    webhooks = [
        {
            "name": f"{name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": api.namespace, "name": "stopped"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}}
            if name == "child"
            else {},
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": ["*"],
                    "resources": [resource],
                    "operations": ["UPDATE"],
                }
            ],
        }
        for name, (group, resource) in hooked.items()
    ]
    api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": api.namespace}, "webhooks": webhooks})
    sandbox.callback(api.delete, VALIDATING_WEBHOOKS, api.namespace)

    def refusals():
        result = baton("migrate", "plan", "-f-", input=json.dumps(migration(old, new)), status=1)
        lines = [line for line in result.stdout.splitlines() if "(WriteRefused)" in line]
        return len(lines) == 3 and lines

    child, mark, status = wait_for(refusals, "the webhooks to be in force")
    assert "cannot re-parent configmaps" in child and "child.example.com" in child
    assert "cannot mark as migrated" in mark and "old.example.com" in mark
    assert "new.example.com guards updates of the new kind" in status


def test_plan_warns_of_what_a_copy_inherits_and_names_a_way_back(baton, api, old, new):
    spec = {"refs": [{"group": "other.example.com"}, {"apiVersion": old.api_version}]}
    labels = {"app.kubernetes.io/instance": "shop"}
    a = make(api, old, "a", spec, labels=labels, finalizers=[f"{old.group}/clean"])
    make_child(api, CONFIG_MAPS, "owned", a)
    api.patch(old, "a", {"status": {"done": True}}, "status")
    there = migration(old, new, newOperatorStopped=False)
    text = yaml.safe_dump_all([there, migration(new, old, "back")])

    output = baton("migrate", "plan", "-f-", "-ojson", input=text, status=1).stdout

    api.patch(old, "a", {"metadata": {"finalizers": None}})
    there, back = json.loads(output)["migrations"]
    tracked, named, finalizer, children = there["warnings"]
    assert "before its children" in children
    assert tracked.startswith("Argo CD may track")
    assert named.startswith(".spec.refs[1].apiVersion names the old group")
    assert finalizer.startswith(f"{old.group}/clean is a finalizer")
    assert [each["reason"] for each in there["resources"][0]["obstacles"]] == ["NewOperatorNotHeld"]
    assert [each["reason"] for each in back["obstacles"]] == ["ConflictingMigration"]


def test_plan_names_what_it_cannot_read(baton, api, old, new, cluster):
    make(api, old, "a")
    groups = [old.group, new.group, CRDS.group]
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    unserved = migration(new, old, "unserved")
    unserved["spec"]["from"]["version"] = "v9"
    text = yaml.safe_dump_all([migration(old, new), unserved])
    limited = cluster.kubeconfig("limited", rules)
    output = baton("migrate", "plan", "-f-", input=text, kubeconfig=limited, status=1).stdout
    assert any("KindNotChecked" in line and "secrets" in line for line in output.splitlines())
    assert "does not serve v9" in output
    assert "0 old resources" not in output


def test_plan_counts_the_old_resources_before_the_new_crd_is_there(baton, api, old, new):
    make(api, old, "a")
    early = migration(old, new)
    early["spec"]["to"]["group"] = "later.example.com"
    output = baton("migrate", "plan", "-f-", input=yaml.safe_dump(early), status=1).stdout
    assert "1 old resource in all:\n  Obstacle (UnknownKind)" in output


GOOD = """\
apiVersion: baton.dev/v1alpha1
kind: GroupMigration
metadata: {name: move}
spec:
  from: {group: a.example.com, version: v1, kind: A}
  to: {group: b.example.com, version: v1, kind: A}
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no GroupMigration"),
        (GOOD + "  retier: Keep\n", 'yaml:7: spec.retier: unknown field; did you mean "retire"'),
        (GOOD + "  retire: All\n", "yaml:7: spec.retire: choose from Keep"),
        (GOOD + "  holdAnnotations: {a: true}\n", "put it in quotes"),
        (GOOD + "  waitFor: {timeout: soon}\n", "write a duration"),
        (GOOD + "  adopt:\n    - resource: cm\n", "yaml:8: spec.adopt.0: give a name or a label"),
        (GOOD.replace("b.example", "a.example"), "yaml:6: spec.to: from and to are the same"),
        (GOOD + "---\n" + GOOD, "yaml:8: the name move is used twice"),
        (GOOD + "---\nkind: Pod\n", "yaml:8: this object's kind is not GroupMigration"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(sandbox, text, message):
    path = sandbox.path("migration.yaml")
    path.write_text(text)
    error = sandbox.baton("migrate", "plan", "-f", path, status=1).stderr
    assert str(path) in error
    assert message in error


def test_start_status_wait_and_why(baton, sandbox, cluster, api, old, new):
    def start(*flags, status=0, **spec):
        text = json.dumps(migration(old, new, **spec))
        return baton("migrate", "start", "-f-", *flags, input=text, status=status)

    def screen():
        return baton("migrate", "status", "move").stdout

    make_child(api, CONFIG_MAPS, "owned", make(api, old, "a"))
    make(api, old, "b")
    make(api, new, "b", {"size": 2})
    assert "--parts migration" in start(status=1).stderr
    installation = Installation(sandbox, cluster, "migration")
    assert "no controller runs the migration part" in start(waitFor={"condition": "Ready"}).stderr
    assert "Pending" in screen()

    Controller(sandbox, installation).wait_until_leading()
    wait_for(lambda: "2 not yet approved by the new operator" in screen(), "the wait")
    assert "timed out" in baton("wait", "groupmigration/move", "--timeout=100ms", status=1).stderr

    blocked = start("--watch", status=1, retire="Resources")
    assert "ended as Blocked" in blocked.stderr
    assert "warning" not in blocked.stderr
    assert "Migrated     [====================] 2/2" in blocked.stdout
    assert "Retired      [                    ] 0/2" in blocked.stdout
    assert "/b (TwinDiffers)" in blocked.stdout
    assert "/b (TwinDiffers)" in baton("why", "groupmigration/move").stdout
    assert "has failed (TwinDiffers)" in baton("wait", "groupmigration/move", status=1).stderr

    api.patch(new, "b", {"spec": {"size": 1}})
    wait_for(lambda: "Blocked" not in screen(), "the obstacle to go")
    watched = baton("migrate", "status", "move", "--watch").stdout
    assert "Retired      [====================] 2/2" in watched
    assert "\033" not in watched
    assert "is complete at v1" in baton("wait", "groupmigration/move").stdout
    row = baton("migrate", "status").stdout.splitlines()[1].split()
    assert row[:6] == ["move", "Widget", new.group, "Completed", "2/2", "2"]
    assert json.loads(baton("migrate", "status", "-ojson").stdout)["kind"] == "List"
