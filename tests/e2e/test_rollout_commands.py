"""`baton rollout`, and `wait` and `why` on a rollout."""

import json
import re
from functools import partial

import pytest

from harness.controller import Controller
from harness.handoff_env import HandoffEnv
from harness.operator import report
from harness.resources import LEASES, Resource
from harness.terminal import Terminal
from harness.waiting import wait_for

ROLLOUTS = Resource("baton.dev", "v1alpha1", "operatorrollouts", "OperatorRollout", False)


@pytest.fixture
def installation(rollout_installation, sandbox):
    sandbox.callback(rollout_installation[0].clear)
    return rollout_installation[0]


@pytest.fixture
def name(namespace):
    """Of the operator and its rollout: the Leases of earlier tests' operators are still there."""
    return namespace


@pytest.fixture
def env(sandbox, cluster, namespace, name, rollout_installation, installation):
    """Four resources, healthy under blue."""
    env = HandoffEnv(
        sandbox, cluster, namespace, rollout_installation[1],
        operator=name, lease_duration="6s", write_timeout="3s",
    )  # fmt: skip
    blue = env.run("blue", reconcile=report())
    for each in "abcd":
        env.create(each)
    for each in "abcd":
        blue.wait_until_handled("reconcile", each)
    wait_for(lambda: env.owner(f"baton-{name}", LEASES) == "blue", "a default owner")
    return env


@pytest.fixture
def controller(sandbox, installation):
    controller = Controller(sandbox, installation)
    controller.wait_until_leading()
    return controller


@pytest.fixture
def rollout(baton, name):
    return lambda verb, *flags, **options: baton("rollout", verb, name, *flags, **options)


@pytest.fixture
def reach(api, name):
    def reach(**wanted):
        def reached():
            status = api.get(ROLLOUTS, name).get("status", {})
            return wanted.items() <= status.items() and "request" not in status

        wait_for(reached, f"the status to have {wanted}")

    return reach


def run_green(env, ready=True):
    env.run("green", reconcile=report(ready))
    lease = env.sidecars["green"].lease_name
    wait_for(lambda: '"watching":true' in str(env.api.get(LEASES, lease)), "green's report")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("start --to=b", "name one operator"),
        ("start pg", "--to ID"),
        ("start pg --to=b --from=b", "are the same"),
        ("start pg --to=b --waves=1,50%", "end with 100%"),
        ("start pg --to=b --waves=1,,100%", "neither a count nor a percentage"),
        ("start pg --to=b --pause-after=4", "give 1 to 3"),
        ("start pg --to=b --soak=5", "is not a duration"),
        ("start pg --to=b --health=.status.phase", "neither a condition"),
        ("start pg --to=b --failed=Ready=~False", "--failed"),
        ("start pg --to=b --window=Saturday", "is not a maintenance window"),
        ("start pg --to=b --check-query=up", "needs --check-prometheus"),
        ("start pg --to=b -l a=(b", "--selector: cannot read"),
        ("start pg --to=b --dry-run --watch", "nothing to watch"),
        ("start pg --to=b --timeout=1m", "is for --watch"),
        ("status pg --timeout=1m", "is for --watch"),
        ("start -f pg.yaml --soak=10s", "leave out --soak"),
        ("status --watch", "name one rollout"),
        ("abort a b", "name one rollout"),
    ],
)
def test_wrong_usage_is_found_without_a_cluster(sandbox, words, message):
    assert message in sandbox.baton("rollout", *words.split(), status=2).stderr


def test_flags_and_leases_make_the_spec(sandbox, cluster, api, baton, env, name, rollout):
    started = rollout(
        "start", "--to=green", "--waves=2,2,50%,100%", "-l", "env=dev,tier notin (a,b),!old",
        "--soak=90s", "--pause-after=1", "--max-in-flight=3", "--health=.status.phase=Running",
        "--health-timeout=1m", "--max-unhealthy=2", "--on-failure=Halt",
        "--health=Degraded=False", "--failed=Stalled", "--settle=3s", "--tolerance=60s",
    )  # fmt: skip
    assert "warning: the new owner green is not running" in started.stderr
    spec = api.get(ROLLOUTS, name)["spec"]
    expressions = [
        {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
        {"key": "old", "operator": "DoesNotExist"},
    ]
    selector = {"matchLabels": {"env": "dev"}, "matchExpressions": expressions}
    first = {"count": 2, "pause": True, "selector": selector}
    waves = [first, {"count": 2}, {"percent": 50}, {"percent": 100}]
    assert spec == {
        "operator": {"name": name, "namespace": api.namespace},
        "resources": [str(env.resource)],
        "from": "blue",
        "to": "green",
        "waves": [wave | {"soak": "90s"} for wave in waves],
        "maxInFlight": 3,
        "health": {
            "healthy": [".status.phase=Running", "Degraded=False"],
            "failed": ["Stalled"],
            "settle": "3s",
            "tolerance": "1m",
            "timeout": "1m",
            "maxUnhealthy": 2,
        },
        "onFailure": "Halt",
    }
    assert json.loads(rollout("start", "--to=red", "-ojson").stdout)["spec"]["to"] == "red"
    assert "timed out after 50ms" in rollout("status", "-w", "--timeout=50ms", status=1).stderr
    why = baton("why", f"opro/{name}").stdout
    assert "no controller has looked" in why
    assert "no controller holds the Lease" in why
    assert name in baton("rollout", "start", "typo", "--to=green", status=1).stderr

    def from_file(status, **changes):
        manifest = {"apiVersion": ROLLOUTS.api_version, "kind": ROLLOUTS.kind}
        manifest |= {"metadata": {"name": name}, "spec": spec | changes}
        return baton("rollout", "start", "-f-", input=json.dumps(manifest), status=status)

    assert 'spec.wave: unknown field; did you mean "waves"?' in from_file(1, wave=1).stderr
    assert "cannot shrink" in from_file(1, waves=[{"count": 2}, {"count": 1}, waves[-1]]).stderr
    from_file(0, to="red", maxInFlight=float(spec["maxInFlight"]))
    assert api.get(ROLLOUTS, name)["spec"] == spec | {"to": "red"}

    listed = sandbox.kubectl("get", "opro", "-oyaml", kubeconfig=cluster.admin).stdout
    saved = "\ufeff# Заметка\n---\n" + listed.replace("to: red", "to: pink")
    baton("rollout", "start", "-f-", input=saved.replace("\n", "\r\n"))
    assert api.get(ROLLOUTS, name)["spec"] == spec | {"to": "pink"}


MANIFEST = """\
apiVersion: baton.dev/v1alpha1
kind: OperatorRollout
metadata:
  name: pg
spec:
  operator: {name: pg, namespace: ops}
  resources: [a.example.com]
  from: blue
  to: green
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", " holds no OperatorRollout"),
        (
            MANIFEST.replace("v1alpha1", "v1"),
            ":1: apiVersion: the value must be baton.dev/v1alpha1",
        ),
        (MANIFEST.replace("  name: pg", "  name: пг"), ":4: metadata.name: the name is not valid"),
        (
            MANIFEST.replace("green", "1.16"),
            ":9: spec.to: the value must be of type string; put it in",
        ),
        (MANIFEST + "  waves:\n  - soak: 2 min\n", ":11: spec.waves.0.soak: write a duration"),
        (f"{MANIFEST}---\n{MANIFEST}", ":11: the file must hold one OperatorRollout"),
    ],
)
def test_a_fault_in_a_file_is_named_with_its_line(sandbox, text, message):
    result = sandbox.baton("rollout", "start", "-f-", input=text, status=1)
    assert f"error: standard input{message}" in result.stderr


def test_a_dry_run_shows_waves_and_obstacles(
    sandbox, api, installation, env, widgets, name, rollout
):
    dry_run = partial(rollout, "start", "--to=green", "--waves=1,100%", "--dry-run")
    spec = {"operator": {"name": name, "namespace": api.namespace}, "from": "blue", "to": "red"}
    api.create(ROLLOUTS, {"metadata": {"name": "first"}, "spec": spec | {"resources": ["a.b"]}})
    text = dry_run(f"--resource={env.resource},{widgets}", status=1).stdout
    obstacles = text.partition("Obstacles:\n")[2].splitlines()
    expected = [
        "the new owner green is not running",
        "the rollout first of this operator goes first",
        "no controller holds the Lease",
        f"{installation.namespace}/baton) may not list, watch, patch {widgets}; apply",
    ]
    assert len(obstacles) == len(expected), text
    assert all(want in line for want, line in zip(expected, obstacles, strict=True)), text
    assert "gadgets.example.com" in dry_run("--resource=gadgets.example.com", status=1).stdout

    api.delete(ROLLOUTS, "first")
    run_green(env)
    Controller(sandbox, installation).wait_until_leading()
    result = dry_run()
    assert result.stderr == ""
    assert re.search(rf"^1 +1 +1 +10s +no +{api.namespace}/a$", result.stdout, re.MULTILINE)
    assert re.search(r"^2 +3 +4 ", result.stdout, re.MULTILINE)
    document = json.loads(dry_run("-ojson").stdout)
    assert [(wave["adds"], wave["size"]) for wave in document["waves"]] == [(1, 1), (3, 4)]
    assert (document["total"], document["obstacles"]) == (4, [])
    assert api.list(ROLLOUTS) == []


def test_steering_a_good_version(sandbox, baton, kubeconfig, env, controller, name, rollout, reach):
    run_green(env)
    rollout("start", "--to=green", "--waves=1,100%", "--soak=1h", "--pause-after=1")
    watch = sandbox.start_baton("rollout", "status", name, "-w", f"--kubeconfig={kubeconfig}")
    wait = sandbox.start_baton("wait", f"opro/{name}", f"--kubeconfig={kubeconfig}")
    reach(stage="Soaking")
    watch.wait_until(lambda: "Progressing 1/4: wave 1 of 2: soaking" in watch.output(), "a line")
    screen = rollout("status").stdout
    assert re.search(r"Wave 1 +\[={20}\] 1/1  soaking  soak 1h, pause\n", screen)
    assert re.search(r"Wave 2 +\[={5} {15}\] 1/4 ", screen)
    assert re.search(r"green +Running +1 +1 +0\n", screen)
    assert re.search(r"(about|at least) \w+ left, and 1 promotion\n.*the soak ends in", screen)
    assert re.search(r"Deadline: .*\(in ", baton("why", f"opro/{name}").stdout)
    assert "is still running" in rollout("start", "--to=red", status=1).stderr
    assert "only one that is RolledBack or Halted" in rollout("retry", status=1).stderr

    rollout("promote")
    reach(phase="Paused", stage="AwaitingPromotion")
    assert "rollout promote" in rollout("resume", status=1).stderr
    rollout("pause")
    assert "already" in rollout("pause").stdout
    assert "would be lost" in rollout("promote", status=1).stderr
    assert "rollout promote" in rollout("resume").stderr
    rollout("promote")
    reach(wave=2, stage="Soaking")
    assert wait.running
    rollout("promote")

    assert (watch.wait(), wait.wait()) == (0, 0)
    assert "\x1b" not in watch.output()
    assert {env.owner(each) for each in "abcd"} == {"green"}
    assert re.search(r"blue +green +Completed +2/2 +4/4 ", baton("rollout", "status").stdout)
    assert json.loads(rollout("status", "-ojson").stdout)["status"]["phase"] == "Completed"
    assert "--to blue" in rollout("abort", status=1).stderr
    assert "nothing to pause" in rollout("pause", status=1).stderr
    assert "default owner already" in rollout("start", "--to=green", status=1).stderr

    rollout("start", "--to=blue", "--waves=100%", "--soak=0", "--watch")
    runs = json.loads(rollout("history", "-ojson").stdout)["runs"]
    assert [(run["to"], run["phase"]) for run in runs] == [
        ("blue", "Completed"),
        ("green", "Completed"),
    ]


def test_abort_and_retry(baton, env, controller, name, rollout, reach):
    run_green(env)
    rollout("start", "--to=green", "--soak=1h")
    reach(stage="Soaking")
    rollout("abort")
    ended = rollout("status", "--watch", status=1)
    assert re.search(r"1/1  returned\n.* 1/1  healthy again\n", ended.stdout)
    assert "ended as RolledBack" in ended.stderr
    assert "has failed (Aborted)" in baton("wait", f"opro/{name}", status=1).stderr
    assert "rollout retry" in rollout("start", "--to=green", status=1).stderr
    assert "nothing to promote" in rollout("promote", status=1).stderr

    # A failure that is about to be retried is not the end.
    controller.process.pause()
    rollout("retry")
    assert "timed out" in baton("wait", f"opro/{name}", "--timeout=50ms", status=1).stderr
    controller.process.resume()
    reach(stage="Soaking")
    history = rollout("history").stdout
    assert re.search(r"blue +green +Progressing .*\n.* RolledBack .* Aborted: ", history)


@pytest.mark.parametrize("colour", [True, False])
def test_the_live_view_on_a_terminal(
    sandbox, baton, kubeconfig, env, controller, name, rollout, colour
):
    terminal = Terminal(sandbox, columns=50)

    run_green(env, ready=False)
    command = sandbox.start_baton(
        "rollout", "start", name, "--to=green", "--soak=1h", "--watch",
        f"--kubeconfig={kubeconfig}",
        env={"TERM": "xterm", "NO_COLOR": None if colour else "1"}, stdout=terminal.fd,
    )  # fmt: skip
    command.wait_until(lambda: terminal.shows(b"/a   Checking"), "the resource that blocks")
    assert re.search(r"In flight: .*/a: ", baton("why", f"opro/{name}").stdout)
    rollout("abort")
    wait_for(lambda: terminal.shows(b"RolledBack"), "the end")

    assert command.wait() == 1
    text = terminal.shown.decode()
    assert bool(re.search(r"\x1b\[\d+m", text)) == colour
    # Each frame goes back up by the lines of the one before, and none of those has wrapped.
    frames = re.findall(r"(Rollout:.*?)\x1b\[J\r\x1b\[(\d+)A", text, re.DOTALL)
    assert frames
    for frame, up in frames:
        lines = re.sub(r"\x1b\[\d*\w", "", frame).splitlines()
        assert (len(lines), max(map(len, lines)) < 50) == (int(up), True)
