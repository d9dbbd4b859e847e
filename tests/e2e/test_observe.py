"""--observe leaves an operator alone, and finds the flags that protect it."""

import pytest

from harness.keys import KEYS
from harness.operator import CHILD_LABEL, keep_secret, report
from harness.resources import CONFIG_MAPS, LEASES, SECRETS
from harness.stage import Stage


@pytest.fixture
def stage(sandbox, cluster, namespace, widgets):
    return Stage(sandbox, cluster, namespace, widgets)


def printed_flags(sidecar):
    """Stops the sidecar, and returns the values of each flag in its last report."""
    assert sidecar.process.stop() == 0
    last_report = sidecar.process.output().rpartition("Flags for this operator:\n")[2]
    words = last_report.splitlines()[0].split()
    flags = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        flags.setdefault(flag.removeprefix("--").replace("-", "_"), []).append(value)
    return flags


def test_observing_changes_and_refuses_nothing(stage):
    stage.create("unlabelled")
    stage.create("w", "green")
    sidecar = stage.sidecar("blue", observe=True, election_lease="lock")
    operator = stage.run("blue", reconcile=[keep_secret, report()])
    for name in ("unlabelled", "w"):
        operator.wait_until_handled("reconcile", name, times=2)

    assert sidecar.api.list(stage.resource) == stage.api.list(stage.resource)
    sidecar.api.create(LEASES, "lock")
    sidecar.api.delete(SECRETS, "w")
    sidecar.api.delete_all(SECRETS)

    assert operator.errors == []
    assert stage.api.list(SECRETS) == []
    assert [lease["metadata"]["name"] for lease in stage.api.list(LEASES)] == ["lock"]
    assert KEYS.found_in(stage.get("unlabelled")) == []
    writes = stage.audit.writes(user="blue", by_baton=True)
    assert [write for write in writes if not write.resource.endswith("authorization.k8s.io")] == []


def test_printed_flags_protect_the_operator(stage, cluster, sandbox, namespace):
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
    stage.create("w")
    stage.api.create(backups, {"metadata": {"name": "b"}, "spec": {"of": {"name": "w"}}})
    behaviour = {
        "on_start": start,
        "reconcile": [keep_secret, rotate_secret, mark_backup],
        "on_gone": [rotate_secret, mark_backup, delete_secret],
    }
    observer = stage.sidecar("trial", observe=True, watch_namespace=None)
    trial = stage.run("trial", **behaviour)
    trial.wait_until_handled("reconcile", "w")
    trial.stop()

    stage.flags = printed_flags(observer)

    assert stage.flags == {
        "resource": [str(stage.resource)],
        "follower": [f"{backups}=.spec.of.name"],
        "child_label": [CHILD_LABEL],
        "election_lease": ["lock"],
        "watch_namespace": [namespace],
    }
    assert f"configmaps {namespace}/settings" in observer.process.output()

    blue = stage.run("blue", **behaviour)
    blue.wait_until_handled("reconcile", "w")
    green = stage.run("green", **behaviour)
    with blue.stalled():
        stage.move("w", "green")
        green.wait_until_handled("reconcile", "w")
    blue.wait_until_handled("gone", "w")

    assert green.errors == []
    assert all("owned by green" in str(error) for error in blue.errors) and len(blue.errors) >= 3
    assert stage.api.get(backups, "b")["status"] == {"by": "green"}
    judge = stage.judge()
    assert judge.histories["w"].writers == ["blue", "green"]
    assert judge.deletes() == []
