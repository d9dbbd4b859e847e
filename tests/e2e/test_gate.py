"""G1 to G4 through baton/gate.h, under exactly the Role that OLM grants."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.olm import CONDITIONS, Olm, blocks
from harness.programs import baton_program
from harness.resources import EVENTS
from harness.waiting import wait_for

THEIRS = {"reason": "Theirs", "message": "theirs", "lastTransitionTime": "2020-01-01T00:00:00Z"}


class Gate:
    """A process with a gate open."""

    def __init__(self, sandbox, olm, program="gate_probe", **options):
        options = {"quiet_period": "200ms"} | options
        argv = [f"{name.replace('_', '-')}={value}" for name, value in options.items()]
        env = {"KUBECONFIG": olm.kubeconfig, "OPERATOR_CONDITION_NAME": olm.name} if olm else {}
        # ThreadSanitizer cannot cope with every kernel's address randomisation.
        command = ["setarch", "-R", baton_program().with_name(program), *argv]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = sandbox.start(program, command, env, text=True, bufsize=1, **pipes)

    def ask(self, command):
        """Returns the lines of the answer."""
        self.process.popen.stdin.write(f"{command}\n")
        lines = []
        while (line := self.process.popen.stdout.readline()).startswith("work"):
            lines.append(line)
        return [*lines, line.strip()]

    def do(self, *commands):
        for command in commands:
            assert self.ask(command) == ["ok"]

    def close(self):
        self.process.popen.stdin.close()
        assert self.process.wait() == 0


@pytest.fixture
def olm(sandbox, cluster, namespace):
    return Olm(sandbox, cluster, namespace)


def let_gate_poll(audit, olm, times=3):
    """Waits until the gate has had several more chances to act."""

    def polls():
        return len(audit.requests(user=olm.user, verb="get"))

    before = polls()
    wait_for(lambda: polls() >= before + times, "the gate to poll")


def test_way_is_never_open_during_work_of_many_threads_in_two_processes(sandbox, olm):
    gates = [Gate(sandbox, olm, p, quiet_period="20ms") for p in ("gate_probe_tsan", "gate_probe")]

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda gate: gate.ask("storm 12 30"), gates))
    for gate in gates:
        gate.close()

    assert [answer[-1] for answer in answers] == ["ok", "ok"]
    pieces = [tuple(map(float, line.split()[1:])) for answer in answers for line in answer[:-1]]
    assert len(pieces) == 2 * 12 * 30
    assert olm.open_during(pieces) == []
    olm.wait_until_open()
    assert olm.holders() == []


def test_one_objects_success_does_not_free_anothers_failure(sandbox, olm, audit):
    gate = Gate(sandbox, olm)
    gate.do("begin a", "retry a", "begin b", "done b", "begin c", "retry c")
    start = time.time()
    olm.wait_for_message("c (for ")
    gate.do("forget c")
    wait_for(lambda: olm.spec()["message"].count("(for") == 1, "only one key to be named")
    assert olm.spec()["message"].startswith("busy with a (for ")
    let_gate_poll(audit, olm, 2)

    gate.do("begin a")
    assert olm.open_during([(start, time.time())]) == []
    gate.do("done a")
    olm.wait_until_open()


def test_key_is_busy_until_each_who_began_it_has_ended(sandbox, olm, audit):
    gate = Gate(sandbox, olm)
    gate.do("begin a", "begin a", "done a")
    let_gate_poll(audit, olm, 2)
    assert blocks(olm.get())


def test_gap_shorter_than_the_quiet_period_does_not_flap(sandbox, olm, audit):
    gate = Gate(sandbox, olm, quiet_period="1m")
    gate.do("begin a", "done a")
    let_gate_poll(audit, olm, 2)
    gate.do("begin b", "done b")
    assert olm.statuses() == ["False"]


def test_one_process_finishing_does_not_open_the_way_for_another(sandbox, olm):
    first, second = Gate(sandbox, olm), Gate(sandbox, olm)
    first.do("begin a")
    second.do("begin b")
    start = time.time()
    assert all(key in olm.spec()["message"] for key in ("a (for", "b (for"))

    first.do("done a")
    first.close()

    assert "a (for" not in olm.spec()["message"]
    assert olm.open_during([(start, time.time())]) == []
    second.do("done b")
    olm.wait_until_open()


def test_work_waits_for_a_late_echo_even_if_false_was_there(sandbox, olm, audit):
    olm.echoing.clear()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(Gate(sandbox, olm).do, "begin a")
        olm.wait_for_message("a (for")
        second = pool.submit(Gate(sandbox, olm).do, "begin b")
        olm.wait_for_message("b (for")
        let_gate_poll(audit, olm, 10)
        early = first.done() or second.done()
        olm.echoing.set()
        first.result(), second.result()
    assert not early and blocks(olm.get())


@pytest.mark.parametrize("fault", ["no echo", "read", "write"])
def test_failure_stops_the_work_and_gives_a_warning(sandbox, cluster, olm, api, fault):
    olm.allow("", "events", "create")
    options, cause = {"echo_timeout": "300ms"}, "OLM has not echoed"
    olm.echoing.clear()
    if fault != "no echo":
        options, cause = {"condition": "other"}, f"cannot {fault} the OperatorCondition"
        api.create(CONDITIONS, {"metadata": {"name": "other"}, "spec": {}})
    if fault == "write":
        olm.allow(CONDITIONS.group, CONDITIONS.plural, "get")
    gate = Gate(sandbox, olm, **options)

    (answer,) = gate.ask("begin a")

    assert answer.startswith(f"error: {cause}")
    event = wait_for(lambda: api.list(EVENTS), "an Event")[0]
    assert (event["type"], event["reason"]) == ("Warning", "OperatorConditionError")
    assert cause in event["message"]
    if fault == "no echo":
        olm.echoing.set()
        olm.wait_until_open()
        gate.do("begin a")


def test_killed_process_holds_the_gate_until_its_keys_expire(sandbox, olm):
    doomed = Gate(sandbox, olm, expiry="4s")
    doomed.do("begin a")
    start = time.time()
    Gate(sandbox, olm, expiry="2s")
    wait_for(lambda: len([w for w in olm.writes() if w.user == olm.user]) > 5, "many renewals")
    doomed.process.kill()
    killed = time.time()

    olm.wait_until_open()

    assert olm.open_during([(start, killed + 1)]) == []
    assert olm.holders() == []


def test_override_and_other_conditions_are_kept(sandbox, olm):
    other = {"type": "Other", "status": "Unknown"} | THEIRS
    override = {"type": "Upgradeable", "status": "True"} | THEIRS
    olm.patch(conditions=[other], overrides=[override])
    gate = Gate(sandbox, olm)

    gate.do("begin a")
    assert olm.spec()["status"] == "False" and not blocks(olm.get())
    gate.do("done a")
    gate.close()

    spec = olm.get()["spec"]
    assert (spec["conditions"][0], spec["overrides"]) == (other, [override])
    assert olm.spec()["status"] == "True"


def test_another_writers_false_is_kept_and_its_true_is_not(sandbox, olm):
    theirs = {"type": "Upgradeable", "status": "False"} | THEIRS
    olm.patch(conditions=[theirs])
    gate = Gate(sandbox, olm)
    gate.do("begin a", "done a")
    wait_for(lambda: not olm.holders(), "the key to be freed")
    gate.do("begin b")
    assert olm.spec() == theirs

    olm.patch(conditions=[theirs | {"status": "True"}])

    olm.wait_for_message("b (for")
    assert olm.spec()["status"] == "False"


def test_without_olm_it_needs_no_cluster(sandbox):
    gate = Gate(sandbox, None)
    gate.do("begin a", "retry a")
    gate.close()


def test_example_uses_both_headers(sandbox, olm):
    claim = '{"owner":"green","claimedAt":"2026-01-02T03:04:05Z"}'
    env = {"KUBECONFIG": olm.kubeconfig, "OPERATOR_CONDITION_NAME": olm.name}
    argv = [baton_program().with_name("reconcile"), "db", "7", "1.0.0", "green", claim]

    lines = sandbox.run(argv, env).stdout.splitlines()

    assert lines[0] == "reconciled db" and '"baton.dev/operator-owner":"green"' in lines[1]
    assert olm.statuses() == ["False", "True"]
