"""`baton node`, and `wait` and `why` on nodes. No controller runs: the tests write each status."""

import json

import pytest
import yaml

from harness.programs import ROOT
from harness.resources import CRDS, DAEMON_SETS, NODES, PODS, Resource
from harness.waiting import wait_for

ROLLOUTS = Resource("baton.dev", "v1alpha1", "noderollouts", "NodeRollout", False)
RECORDS = Resource("baton.dev", "v1alpha1", "nodeupdates", "NodeUpdate", False)
PAST, FUTURE = "2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z"
DRAINING = {"node": "c", "stage": "Draining", "message": "web \x1b[2J", "since": PAST}
FAILED = {"node": "b", "reason": "RolledBack", "message": "it came back as 1.0"}
PUT_OFF = {"node": "d", "reason": "DrainTimedOut", "message": "a budget", "retryAt": FUTURE}


@pytest.fixture(scope="module")
def definitions(shared_cluster):
    shared_cluster.start_apiserver()
    api = shared_cluster.api
    crds = yaml.safe_load_all((ROOT / "deploy/crds/node.yaml").read_text())
    added = [api.create(CRDS, crd) for crd in crds if not api.find(CRDS, crd["metadata"]["name"])]
    for kind in ROLLOUTS, RECORDS:
        shared_cluster.wait_until_served(kind)
    yield
    for name in (crd["metadata"]["name"] for crd in added):
        api.delete(CRDS, name)
        wait_for(lambda n=name: not api.find(CRDS, n), "the CRD to go")


@pytest.fixture
def report(api, definitions):
    """Makes the rollout `pool` of the nodes a to e, and gives a function that sets its status."""
    api.create(ROLLOUTS, {"metadata": {"name": "pool"}, "spec": {}})
    due = {"updateAvailable": True, "currentVersion": "1.0", "targetVersion": "1.1"}
    current = {"updateAvailable": False, "currentVersion": "1.1"}
    for name, status in {"a": current, "b": due, "c": due, "d": due, "e": {}}.items():
        spec = {"rollout": "pool", "action": "Wait"}
        api.create(RECORDS, {"metadata": {"name": name}, "spec": spec})
        api.patch(RECORDS, name, {"status": status}, "status")

    def report(phase, active=(), setbacks=()):
        done = phase == "UpToDate"
        truths = {"Available": done, "Progressing": bool(active), "Degraded": bool(setbacks)}
        status = {
            "observedGeneration": 1,
            "phase": phase,
            "targetVersion": "UpToDate",
            "observedVersion": "UpToDate" if done else None,
            "counts": {"selected": 5, "due": 0 if done else 3, "unknown": 0 if done else 1},
            "active": list(active),
            "setbacks": list(setbacks),
            "retry": None,
            "conditions": [
                {"type": name, "status": str(truth), "reason": phase, "message": f"it is {phase}"}
                for name, truth in truths.items()
            ],
        }
        api.patch(ROLLOUTS, "pool", {"status": status}, "status")

    yield report
    api.delete_all(ROLLOUTS)
    api.delete_all(RECORDS)


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_status_and_why_say_what_holds_each_node(api, baton, report):
    assert "no controller has looked" in baton("node", "status").stdout
    report("Updating", [DRAINING], [FAILED, PUT_OFF])

    assert lines(baton("node", "status")) == [
        "Rollout: pool",
        "Up to date: [==== ] 1/5 Updating",
        "Message: it is Updating",
        "",
        "NODE ROLLOUT VERSION DUE STAGE MESSAGE",
        "b pool 1.0 1.1 Failed RolledBack: it came back as 1.0",
        "c pool 1.0 1.1 Draining web \\x1b[2J",
        "d pool 1.0 1.1 PutOff DrainTimedOut: a budget",
        "a pool 1.1 no -",
        "e pool - unknown - its agent has not reported; is it running?",
    ]
    fleet = json.loads(baton("node", "status", "pool", "-ojson").stdout)
    assert [node["due"] for node in fleet["nodes"]] == [True, True, True, False, None]
    assert "nope" in baton("node", "status", "nope", status=1).stderr

    why = baton("why", "noderollout/pool").stdout
    assert "c: Draining for" in why
    assert "b (RolledBack, failed)" in why
    assert "d (DrainTimedOut, due again in" in why
    assert "Way out: fix the cause, then run `baton node retry b`" in lines(baton("why", "node/b"))
    assert "Stage: Draining" in lines(baton("why", "nodeupdate/c"))
    api.create(NODES, {"metadata": {"name": "outsider"}})
    outsider = baton("why", "node/outsider", status=1)
    api.delete(NODES, "outsider")
    assert "no NodeRollout selects it" in outsider.stderr


def test_doctor_and_why_find_sick_agents(api, baton, sandbox, report):
    def findings():
        found = json.loads(baton("doctor", "-ojson", status=1).stdout)["findings"]
        return [f"{f['result']}: {f['message']}" for f in found if f["check"] == "nodes"]

    report("UpToDate")
    assert findings() == ["ok: no agent or node update needs attention"]

    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    crashing = {"name": "agent", "image": "x", "imageID": "", "ready": False, "restartCount": 3}
    crashing["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    labels = {"app.kubernetes.io/name": "baton", "app.kubernetes.io/component": "agent"}
    spec = {"containers": [{"name": "agent", "image": "x", "args": ["--reboot-signal=39"]}]}
    template = {"metadata": {"labels": labels}, "spec": spec}
    agents = {"selector": {"matchLabels": labels}, "template": template}
    sandbox.callback(api.delete_all, DAEMON_SETS)
    sandbox.callback(api.delete_all, PODS, gracePeriodSeconds=0)
    api.create(DAEMON_SETS, {"metadata": {"name": "agent", "labels": labels}, "spec": agents})
    assert "has no pod" in findings()[0]

    for name in "abcde":
        api.create(NODES, {"metadata": {"name": name}})
        sandbox.callback(api.delete, NODES, name)
        api.patch(NODES, name, {"status": ready | {"nodeInfo": {"bootID": "2"}}}, "status")
    for name in "abde":
        pod = {"metadata": {"name": name, "labels": labels}, "spec": spec | {"nodeName": name}}
        api.create(PODS, pod)
        status = {"containerStatuses": [crashing]} if name == "b" else ready
        api.patch(PODS, name, {"status": status}, "status")
    api.patch(RECORDS, "d", {"status": {"bootID": "1"}}, "status")
    api.patch(RECORDS, "e", {"status": {"message": "cannot check: no mirror"}}, "status")
    report("Halted", setbacks=[FAILED])

    expected = [
        "problem: the node rollout pool has halted",
        "/b is not Ready (CrashLoopBackOff)",
        "problem: the agent of c: it has no pod",
        "problem: the agent of d: it has not reported since the node booted",
        "problem: the agent of e: cannot check: no mirror",
        "reboot by a signal",
    ]
    for finding, text in zip(findings(), expected, strict=True):
        assert text in finding
    assert "CrashLoopBackOff" in baton("why", "node/b").stdout
    assert "Agent:" not in baton("why", "node/a").stdout


def test_watch_and_wait_end_only_when_halted_or_up_to_date(api, baton, sandbox, kubeconfig, report):
    report("Halted", setbacks=[FAILED, PUT_OFF])
    assert "pool has halted" in baton("node", "status", "--watch", status=1).stderr
    assert "has failed" in baton("wait", "noderollout/pool", status=1).stderr

    assert 'no node "a" has failed' in baton("node", "retry", "a", status=1).stderr
    baton("node", "retry", status=2)
    for node in "bdb":
        baton("node", "retry", node)
    assert api.get(ROLLOUTS, "pool")["status"]["retry"] == ["b", "d"]

    watch = sandbox.start_baton("node", "status", "--watch", f"--kubeconfig={kubeconfig}")
    wait = sandbox.start_baton("wait", "noderollout/pool", f"--kubeconfig={kubeconfig}")
    watch.wait_until(lambda: "has not acted on a retry" in watch.output(), "the first line")
    wait.wait_until(lambda: "not every node is up to date" in wait.output(), "the first line")
    report("Waiting", setbacks=[PUT_OFF])
    for command in watch, wait:
        command.wait_until(lambda c=command: "it is Waiting" in c.output(), "the drain postponed")
    assert "timed out" in baton("node", "status", "-w", "--timeout=50ms", status=1).stderr
    report("UpToDate")
    assert (watch.wait(), wait.wait()) == (0, 0)
    assert "5/5  UpToDate" in watch.output()
    assert "\x1b" not in watch.output()
    assert "noderollouts/pool is up to date" in wait.output()
