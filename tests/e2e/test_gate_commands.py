"""`baton gate run`, `watch` and `wait`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.olm import CONDITIONS, Olm, blocks
from harness.programs import baton_program
from harness.resources import CRDS
from harness.waiting import wait_for

QUICK = ("--quiet-period", "200ms")


@pytest.fixture
def olm(sandbox, cluster, namespace):
    return Olm(sandbox, cluster, namespace)


@pytest.fixture
def gate(sandbox, olm):
    """Starts a gate command as OLM would, with the condition's name in its environment."""
    env = {"KUBECONFIG": olm.kubeconfig, "OPERATOR_CONDITION_NAME": olm.name}
    return lambda verb, *args: sandbox.start_baton("gate", verb, *QUICK, *args, env=env)


def set_progressing(api, widgets, name, value, **more):
    status = {"conditions": [{"type": "Progressing", "status": str(value)}]} | more
    api.patch(widgets, name, {"status": status}, "status")


@pytest.mark.parametrize("ending, status", [("true", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_run_frees_its_key_however_the_command_ends(gate, olm, ending, status):
    process = gate("run", "--", "sh", "-c", f"date +%s.%N; date +%s.%N; {ending}")

    assert process.wait() == status
    assert olm.statuses() == ["False", "True"] and olm.holders() == []
    assert olm.open_during([tuple(map(float, process.output().split()))]) == []


def test_run_passes_a_signal_on_and_holds_until_the_command_has_ended(gate, olm, tmp_path):
    script = f"trap 'echo told' TERM; echo up; until [ -e {tmp_path}/go ]; do sleep .05; done"
    process = gate("run", "--key", "failover/orders", "--", "sh", "-c", script)
    process.wait_until(lambda: "up" in process.output(), "the command to start")

    process.popen.terminate()

    process.wait_until(lambda: "told" in process.output(), "the signal to arrive")
    assert blocks(olm.get()) and "failover/orders (for" in olm.spec()["message"]
    (tmp_path / "go").touch()
    assert process.wait() == 0
    assert olm.spec()["status"] == "True"


def test_run_under_nohup_leaves_a_hangup_ignored(sandbox, olm):
    env = {"KUBECONFIG": olm.kubeconfig, "OPERATOR_CONDITION_NAME": olm.name}
    command = ("gate", "run", *QUICK, "--", "sh", "-c", "kill -HUP $$; echo alive")

    assert sandbox.run(["nohup", baton_program(), *command], env).stdout == "alive\n"


def test_run_does_not_start_without_the_echo(gate, olm, tmp_path):
    olm.echoing.clear()

    process = gate("run", "--echo-timeout", "300ms", "--", "touch", tmp_path / "ran")

    assert process.wait() == 1
    assert "was not run" in process.output() and "is OLM running?" in process.output()
    assert not (tmp_path / "ran").exists()
    assert olm.spec()["status"] == "True"


def test_run_of_a_missing_command_frees_its_key(gate, olm):
    process = gate("run", "--", "no-such-command")
    assert process.wait() == 127 and "no-such-command" in process.output()
    assert olm.spec()["status"] == "True"


def test_run_without_olm_only_runs_the_command(sandbox):
    result = sandbox.baton("gate", "run", "--", "sh", "-c", "cat; exit 3", input="in", status=3)
    assert result.stdout == "in" and "no upgrade is held back" in result.stderr
    sandbox.baton("gate", "run", "true", status=2)


def test_without_a_name_nothing_runs_uncovered_under_olm(sandbox, baton, olm, widgets, tmp_path):
    touch = ["gate", "run", "--", "touch", tmp_path / "ran"]
    watch = ["gate", "watch", "--resource", widgets, "--busy-when", "Progressing"]
    # OLM's Role allows no list, so that one goes by the Role itself.
    for result in (
        baton(*touch, status=1),
        baton(*touch, kubeconfig=olm.kubeconfig, status=1),
        baton(*watch, kubeconfig=olm.kubeconfig, status=1),
    ):
        assert f"give --condition {olm.name}" in result.stderr
    assert not (tmp_path / "ran").exists()

    olm.remove()
    assert "no sign of OLM" in baton(*touch).stderr
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("work", ["(WAIT) & kill -9 $PPID $$", "kill -9 $PPID; WAIT"])
def test_a_killed_run_holds_the_gate_until_its_work_has_ended(gate, olm, sandbox, tmp_path, work):
    go = tmp_path / "go"
    sandbox.callback(go.touch)
    wait = f"for _ in $(seq 1200); do [ -e {go} ] && break; sleep .05; done"
    killed = gate(
        "run", "--expiry", "2s", "--key", "job", "--", "sh", "-c", work.replace("WAIT", wait)
    )
    assert killed.wait() == -9
    renewals = set()

    def renewed_past_the_expiry():
        renewals.update(olm.get()["metadata"]["annotations"].values())
        return len(renewals) > 5

    wait_for(renewed_past_the_expiry, "the key to be renewed")
    assert gate("run", "--", "true").wait() == 0
    assert olm.statuses() == ["False"] and "job (for" in olm.spec()["message"]

    go.touch()
    olm.wait_until_open()
    assert olm.holders() == []


def test_status_why_and_doctor_find_a_gate_that_nobody_will_open(
    gate, olm, baton, sandbox, tmp_path
):
    def state(*flags, **options):
        (found,) = json.loads(baton("gate", "status", "-ojson", *flags, **options).stdout)["gates"]
        return found["state"]

    def findings():
        result = baton("doctor", "-ojson", status=None)
        found = json.loads(result.stdout)["findings"]
        return [f for f in found if (f["check"], f["result"]) == ("gates", "problem")]

    wait_for(lambda: CONDITIONS.group in str(olm.api.call("GET", "/apis")), "discovery")
    assert state() == "Open"
    busy = gate("run", "--", "sh", "-c", f"echo up; until [ -e {tmp_path}/go ]; do sleep .05; done")
    sandbox.callback((tmp_path / "go").touch)
    busy.wait_until(lambda: "up" in busy.output(), "the command to start")
    assert state("--condition", olm.name, kubeconfig=olm.kubeconfig) == "Busy"
    assert not findings()
    (tmp_path / "go").touch()
    assert busy.wait() == 0

    # What a pod that was lost long ago leaves behind.
    long_ago = "2020-01-01T00:00:00Z"
    left = olm.spec() | {"status": "False", "reason": "BatonBusy", "lastTransitionTime": long_ago}
    record = json.dumps({"expires": long_ago, "count": 1, "keys": {"job": long_ago}})
    metadata = {"annotations": {"gate.baton.dev/lost": record}, "managedFields": [{}]}
    olm.api.patch(CONDITIONS, olm.name, {"metadata": metadata, "spec": {"conditions": [left]}})
    assert state(status=1) == "Abandoned"
    (finding,) = findings()
    assert finding["fix"] in baton("why", f"operatorcondition/{olm.name}").stdout

    baton(
        *finding["fix"]
        .partition("run: baton ")[2]
        .replace(" -- ", " --quiet-period=0s -- ")
        .split()
    )
    olm.wait_until_open()
    assert state() == "Open"

    olm.patch(conditions=[left | {"reason": "Migrating"}])
    assert state() == "HeldByOperator"
    olm.patch(deployments=["lost"])
    assert state(status=1) == "Abandoned"


def test_watch_follows_busy_resources_and_ignores_steady_ones(gate, olm, api, widgets):
    names = [f"w{number}" for number in range(2000)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: api.create(widgets, name), names))
        olm.allow(widgets.group, widgets.plural, "list", "watch")
        scope = ["--resource", widgets, "--watch-namespace", api.namespace]
        gate("watch", *scope, "--busy-when", "Progressing=True")
        olm.wait_until_open()
        list(pool.map(lambda name: set_progressing(api, widgets, name, False, seen=1), names))

    # Events come in order, so by the time that this one is acted on, all the others have been.
    set_progressing(api, widgets, "w1", True)
    olm.wait_for_message(f"{widgets} {api.namespace}/w1 (for")
    first, second, *_ = [write.body for write in olm.writes() if write.user == olm.user]
    assert "BatonIdle" in json.dumps(first) and "/w1 (for" in json.dumps(second)

    set_progressing(api, widgets, "w2", True)
    set_progressing(api, widgets, "w1", False)
    olm.wait_for_message("/w2 (for")
    api.patch(widgets, "w2", {"spec": {"size": 2}})
    set_progressing(api, widgets, "w2", False, observedGeneration=1)
    olm.wait_for_message("/w2, not reconciled (for")
    api.delete(widgets, "w2")
    olm.wait_until_open()
    assert olm.statuses() == ["True", "False", "True"]


def test_restarted_watch_never_opens_the_way_over_a_busy_resource(gate, olm, api, widgets):
    api.create(widgets, "w")
    set_progressing(api, widgets, "w", True)
    olm.allow(widgets.group, widgets.plural, "list", "watch")
    flags = ["--resource", widgets, "--watch-namespace", api.namespace, "--expiry", "1s"]
    first = gate("watch", *flags, "--busy-when", "Progressing")
    (holder,) = wait_for(olm.holders, "the gate to be held")
    assert first.stop() == 0

    gate("watch", *flags, "--busy-when", "Progressing")

    wait_for(lambda: holder not in olm.holders(), "the old keys to be cleared away")
    assert olm.statuses() == ["False"]


def test_wait_blocks_until_idle_and_needs_no_olm(sandbox, baton, kubeconfig, api, widgets):
    api.create(widgets, "w")
    api.patch(widgets, "w", {"status": {"phase": "Updating"}}, "status")
    flags = ["gate", "wait", *QUICK, "--resource", widgets, "--busy-when", ".status.phase=Updating"]

    late = baton(*flags, "--timeout", "2s", status=1)
    assert f"{api.namespace}/w is busy: .status.phase=Updating" in late.stderr

    process = sandbox.start_baton(*flags, "--kubeconfig", kubeconfig)
    process.wait_until(lambda: "is busy" in process.output(), "it to say what it waits for")
    api.patch(widgets, "w", {"status": {"phase": "Running"}}, "status")
    assert process.wait() == 0


def test_wait_takes_no_stale_status_or_misspelt_field_for_idle(
    sandbox, baton, kubeconfig, api, widgets
):
    flags = ["gate", "wait", *QUICK, "--resource", widgets, "--busy-when"]

    def waits(expression, why):
        process = sandbox.start_baton(*flags, expression, "--kubeconfig", kubeconfig)
        process.wait_until(lambda: why in process.output(), why)
        process.kill()

    api.create(widgets, {"metadata": {"name": "w"}, "spec": {"version": 1}})
    set_progressing(api, widgets, "w", False, phase="Updating", observedGeneration=1)
    waits(".status.phase!=Running", "is busy: .status.phase!=Running")
    baton(*flags, ".status.phase!=Updating")

    api.patch(widgets, "w", {"spec": {"version": 2}})
    waits("Progressing", "generation 2 is not reconciled")
    condition = {"type": "Progressing", "status": "False", "observedGeneration": 1}
    status = {"observedGeneration": None, "conditions": [condition]}
    api.patch(widgets, "w", {"status": status}, "status")
    waits(".status.phase=Failed", "generation 2 is not reconciled")
    set_progressing(api, widgets, "w", False, observedGeneration=2)
    baton(*flags, "Progressing")

    status = {"type": "object", "properties": {"phase": {"type": "string"}}}
    schema = {"type": "object", "properties": {"status": status}}
    patch = {"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema}
    api.patch(CRDS, str(widgets), [patch], style="json")
    published = f"/openapi/v3/apis/{widgets.api_version}"
    wait_for(lambda: b'"phase"' in api.request("GET", published).body, "the schema to be published")
    assert "has the field .status.phaze" in baton(*flags, ".status.phaze=Updating", status=1).stderr
    baton(*flags, ".status.phase=Failed")


def test_wait_never_takes_what_it_cannot_see_for_idle(sandbox, baton, olm, widgets):
    flags = ["gate", "wait", "--resource", widgets, "--busy-when"]
    result = sandbox.baton(*flags, "Progressing", kubeconfig=olm.kubeconfig, status=1)
    assert "may not list, watch" in result.stderr and "--watch-namespace" in result.stderr
    assert "neither a condition" in baton(*flags, "Progressing=maybe", status=2).stderr
