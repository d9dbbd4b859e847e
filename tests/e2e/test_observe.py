"""--observe leaves an operator alone, and finds the flags and the profile that protect it."""

import pytest
import yaml

from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import CHILD_LABEL, keep_secret, report
from harness.resources import CONFIG_MAPS, LEASES, SECRETS, owner_reference


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


def printed_flags(sidecar):
    """Stops the sidecar, and returns the values of each flag in its last report."""
    assert sidecar.process.stop() == 0
    last_report = sidecar.process.output().rpartition("Flags for this operator:\n")[2]
    words = last_report.splitlines()[0].split()
    flags = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        flags.setdefault(flag.removeprefix("--").replace("-", "_"), []).append(value)
    return flags


def test_observing_changes_and_refuses_nothing(env):
    env.create("unlabelled")
    env.create("w", "green")
    sidecar = env.sidecar("blue", observe=True, election_lease="lock")
    operator = env.run("blue", reconcile=[keep_secret, report()])
    for name in ("unlabelled", "w"):
        operator.wait_until_handled("reconcile", name, times=2)

    assert sidecar.api.list(env.resource) == env.api.list(env.resource)
    sidecar.api.create(LEASES, "lock")
    sidecar.api.delete(SECRETS, "w")
    sidecar.api.delete_all(SECRETS)

    assert operator.errors == []
    assert env.api.list(SECRETS) == []
    assert [lease["metadata"]["name"] for lease in env.api.list(LEASES)] == ["lock"]
    assert KEYS.found_in(env.get("unlabelled")) == []
    writes = env.audit.writes(user="blue", by_baton=True)
    assert [write for write in writes if not write.resource.endswith("authorization.k8s.io")] == []


def test_printed_flags_protect_the_operator(env, cluster, sandbox, namespace):
    def start(operator):
        operator.api.apply(LEASES, {"metadata": {"name": "lock"}})
        operator.api.apply(CONFIG_MAPS, {"metadata": {"name": "settings"}})
        sandbox.enter_context(operator.api.watch(backups))

    def mark_backup(operator, _):
        operator.api.patch(backups, "b", {"status": {"by": operator.version}}, "status")

    def rotate_secret(operator, _):
        operator.api.patch(SECRETS, "w", {"stringData": {"by": operator.version}})

    def delete_secret(operator, _):
        operator.api.delete(SECRETS, "w")

    backups = cluster.create_crd(sandbox, "Backup")
    env.create("w")
    env.api.create(backups, {"metadata": {"name": "b"}, "spec": {"of": {"name": "w"}}})
    behaviour = {
        "on_start": start,
        "reconcile": [keep_secret, rotate_secret, mark_backup],
        "on_gone": [rotate_secret, mark_backup, delete_secret],
    }
    observer = env.sidecar("trial", observe=True, watch_namespace=None)
    trial = env.run("trial", **behaviour)
    trial.wait_until_handled("reconcile", "w")
    trial.stop()

    env.flags = printed_flags(observer)

    assert env.flags == {
        "resource": [str(env.resource)],
        "follower": [f"{backups}=.spec.of.name"],
        "child_label": [CHILD_LABEL],
        "election_lease": ["lock"],
        "watch_namespace": [namespace],
    }
    assert f"configmaps {namespace}/settings" in observer.process.output()

    blue = env.run("blue", **behaviour)
    blue.wait_until_handled("reconcile", "w")
    green = env.run("green", **behaviour)
    with blue.stalled():
        env.move("w", "green")
        green.wait_until_handled("reconcile", "w")
    blue.wait_until_handled("gone", "w")

    assert green.errors == []
    assert all("owned by green" in str(error) for error in blue.errors) and len(blue.errors) >= 3
    assert env.api.get(backups, "b")["status"] == {"by": "green"}
    checker = env.checker()
    assert checker.histories["w"].writers == ["blue", "green"]
    assert checker.deletes() == []


def test_the_written_profile_has_every_kind_and_the_log_says_what_is_missing(
    env, cluster, sandbox, namespace
):
    jobs, databases, monitors, unused = (
        cluster.create_crd(sandbox, kind, group=env.resource.group)
        for kind in ("Job", "Database", "Monitor", "Unused")
    )
    env.create("w", spec={"monitorSelector": {}})
    job = env.api.create(jobs, "w")
    env.api.create(monitors, "w")
    env.api.create(databases, {"metadata": {"name": "d"}, "spec": {"widget": {"name": "w"}}})
    env.api.create(SECRETS, {"metadata": {"name": "tls", "annotations": {"a.io/widget": "w"}}})
    leases = {"apiGroups": [LEASES.group], "resources": ["leases"]}
    rules = [
        {"apiGroups": ["", jobs.group], "resources": ["*"], "verbs": ["*"]},
        leases | {"verbs": ["create"]},
        leases | {"verbs": ["get", "update"], "resourceNames": ["lock"]},
    ]
    path = sandbox.path("profile.yaml")
    upstream = cluster.kubeconfig("operator", rules)
    sidecar = env.sidecar("trial", observe=True, write_profile=path, upstream=upstream)
    elsewhere = cluster.create_namespace()

    assert sidecar.api.find(CONFIG_MAPS, "settings") is None
    sidecar.api.within(elsewhere).create(LEASES, "lock")
    for kind in (env.resource, jobs, databases, monitors, unused):
        sidecar.watch(kind)
    sidecar.api.create(
        SECRETS, {"metadata": {"name": "j", "ownerReferences": [owner_reference(job)]}}
    )
    sidecar.api.patch(SECRETS, "tls", {"stringData": {"key": "new"}})

    expected = {
        "name": jobs.group.partition(".")[0],
        "evidence": "observed",
        "kinds": [
            {"resource": str(env.resource), "ties": [{"annotation": "a.io/widget"}]},
            {"resource": str(databases), "follows": ".spec.widget.name"},
            {"resource": str(jobs)},
        ],
        "electionLeases": [f"{elsewhere}/lock"],
        "configuration": ["configmaps/settings"],
        "watchNamespaces": [namespace],
    }
    sidecar.process.wait_until(
        lambda: path.exists() and yaml.safe_load(path.read_text()) == expected, "the profile"
    )
    assert sidecar.process.stop() == 0
    report = sidecar.process.output().rpartition("Flags for this operator:")[2]
    assert f"# Profile for this operator:\n{path.read_text()}...\n" in report
    missing = report.partition("To fix first:\n")[2].partition("# Profile")[0].splitlines()
    assert len(missing) == 2
    assert f"{unused}: the operator reads this kind, but none exists" in missing[0]
    assert "may not get, update" in missing[1]
    env.sidecar("blue", profile=path)
