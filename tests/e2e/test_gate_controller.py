"""Baton's own controller behind the gate."""

import pytest

from harness.controller import ACCOUNT
from harness.olm import Olm, blocks
from harness.rollout import LONG_SOAK, condition, waves
from harness.waiting import wait_for


@pytest.fixture
def olm(sandbox, cluster, fleet):
    namespace = fleet.installation.namespace
    olm = Olm(sandbox, cluster, namespace)
    olm.grant({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace})
    return olm


def start_controller(fleet, olm):
    flags = [f"--condition={olm.name}", "--quiet-period=200ms", "--echo-timeout=1s"]
    controller = fleet.controller(flags=flags)
    olm.wait_until_open()
    return controller


def test_rollout_waits_for_the_gate_and_holds_it_unless_paused(fleet, olm):
    fleet.populate(3)
    start_controller(fleet, olm)
    olm.echoing.clear()

    rollout = fleet.roll_out(waves=waves({"count": 1, "pause": True}))

    rollout.wait_until(
        lambda status: condition(status, "Degraded")["reason"] == "OperatorConditionError",
        "the echo to be overdue",
    )
    assert fleet.audit.writes(user=ACCOUNT, resource=str(fleet.resource)) == []
    olm.echoing.set()
    rollout.wait_for_phase("Paused")
    olm.wait_until_open()
    rollout.request("Promote")
    rollout.wait_for_phase("Completed")
    olm.wait_until_open()

    assert olm.statuses() == ["True", "False", "True", "False", "True"]
    work = fleet.audit.writes(resource=str(fleet.resource))
    moves = [(w.received, w.completed) for w in work if w.user == ACCOUNT]
    assert len(moves) == 3 and olm.open_during(moves) == []


def test_rollback_does_not_wait_for_the_gate(fleet, olm):
    fleet.populate(2)
    controller = start_controller(fleet, olm)
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")
    assert blocks(olm.get()) and f"OperatorRollout {rollout.name} (for" in olm.spec()["message"]

    olm.remove()
    wait_for(lambda: controller.metrics()["baton_gate_shut"] == 0, "the gate to fail")
    rollout.request("Abort")

    rollout.wait_for_phase("RolledBack")
    assert fleet.owned_by("green") == set()
