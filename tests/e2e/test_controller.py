"""The controller's crashes and election, and what the API server lets a rollout be."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import ApiError
from harness.controller import LEASE
from harness.gateway import Gateway
from harness.keys import KEYS
from harness.operator import report
from harness.resources import LEASES
from harness.rollout import FINAL_PHASES, ROLLOUTS, condition, waves
from harness.waiting import wait_for


class OneWrite:
    """A gateway's answer that lets one of a rollout's writes land, and no more."""

    def __init__(self, installation):
        self.landed = threading.Event()
        self._ticket = threading.Lock()
        self._headers = {"Impersonate-User": installation.user}

    def __call__(self, exchange):
        if exchange.seen.method != "PATCH":
            exchange.forward(**self._headers)
        elif self._ticket.acquire(blocking=False):
            try:
                exchange.forward(**self._headers)
            finally:
                self.landed.set()
        else:
            exchange.stay_silent()


@pytest.mark.parametrize("outcome", ["Completed", "RolledBack"])
def test_killing_the_controller_after_each_write_changes_nothing(fleet, sandbox, cluster, outcome):
    good = outcome == "Completed"
    names = fleet.populate(3, green=report(ready=good))
    rollout = fleet.roll_out(
        waves=waves() if good else waves({"count": 2, "soak": "1h"}), maxInFlight=2
    )

    gateway, lives = Gateway(sandbox, cluster), 0
    while (status := rollout.status).get("phase") not in FINAL_PHASES:
        if sum("Ready is False" in f.get("message", "") for f in status.get("inFlight", [])) == 2:
            rollout.shorten_timeouts()
        gateway.answer = OneWrite(fleet.installation)
        controller = fleet.controller(kubeconfig=gateway.kubeconfig())
        controller.process.wait_until(gateway.answer.landed.is_set, f"a write after {status}")
        controller.process.kill()
        fleet.audit.writes()
        fleet.installation.drop_lease()
        lives += 1
        assert lives < 200, f"no progress from {status}"

    assert status["phase"] == outcome and lives > 8
    checker = fleet.checker()
    moved = {name: h.owners for name, h in checker.histories.items() if len(h.owners) > 1}
    if good:
        assert moved == {name: ["blue", "green"] for name in names}
    else:
        assert moved == {name: ["blue", "green", "blue"] for name in names[:2]}
        assert status["rollback"]["returned"] == 2
    assert fleet.default_owner() == status["observedVersion"]
    assert fleet.peak_in_flight() <= 2
    assert checker.overlaps() == {}


def test_second_controller_writes_only_once_the_leader_is_dead(fleet):
    names = fleet.populate(8)
    timings = {"lease_duration": "4s", "write_timeout": "2s"}
    leader = fleet.controller(**timings)
    leader.wait_until_leading()
    standby = fleet.controller(**timings)
    rollout = fleet.roll_out(waves=waves({"count": 4, "pause": True}), maxInFlight=2)
    rollout.wait_for_reason("AwaitingPromotion")
    assert standby.metrics()['baton_controller_passes_total{part="rollout"}'] == 0

    # It is frozen in the middle of a wave, and wakes with a plan that is out of date.
    rollout.request("Promote")
    rollout.wait_until(lambda status: status["wave"] == 2, "the next wave")
    leader.process.pause()
    standby.wait_until_leading()
    leader.process.resume()

    rollout.wait_for_phase("Completed")
    assert not leader.leads()
    histories = fleet.checker().histories
    assert [histories[name].owners for name in names] == [["blue", "green"]] * 8
    assert fleet.peak_in_flight() <= 2


def test_sigterm_hands_the_lead_over_without_a_wait(fleet):
    """The Lease would outlast the test, and so would the time between two looks at it."""
    leader = fleet.controller(lease_duration="1h", write_timeout="1m")
    leader.wait_until_leading()
    standby = fleet.controller(lease_duration="1h", write_timeout="1m")
    wait_for(
        lambda: len(fleet.audit.requests(user="baton", verb="watch", name=LEASE)) == 2,
        "both to watch the Lease",
    )
    assert not standby.leads()

    assert leader.process.stop() == 0

    standby.wait_until_leading()
    assert fleet.installation.api.get(LEASES, LEASE)["spec"]["leaseTransitions"] == 1


def test_rollout_goes_on_after_the_api_server_restarts(fleet, cluster):
    names = fleet.populate(2)
    fleet.controller(write_timeout="3s")  # It waits that long for a write that was cut off.
    rollout = fleet.roll_out(waves=waves({"count": 1, "pause": True}))
    rollout.wait_for_reason("AwaitingPromotion")

    cluster.restart_apiserver()
    rollout.change(waves=waves(1))

    assert condition(rollout.wait_for_phase("Completed"), "Degraded")["status"] == "False"
    assert fleet.owned_by("green") == set(names)


def test_unknown_kind_and_missing_rights_are_named(fleet, widgets):
    fleet.controller()
    rollout = fleet.roll_out(resources=["nothings.example.com"])
    status = rollout.wait_for_reason("UnknownKind", "nothings.example.com")
    assert condition(status, "Degraded")["status"] == "True"

    rollout.change(resources=[str(widgets)])
    status = rollout.wait_for_reason("CannotWatch", "baton install --resource")
    assert str(widgets) in condition(status, "Degraded")["message"]
    rollout.request("Abort")
    rollout.wait_for_phase("RolledBack")


def test_status_stays_small(fleet, count=1000):
    def create(number):
        fleet.create(f"w{number}", "blue", spec={"ok": str(number % 2)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(count)))
    fleet.controller()
    health = {"path": ".spec.ok", "equals": "1"}
    rollout = fleet.roll_out(waves=waves(), health=health)

    status = rollout.wait_until(
        lambda status: status.get("counts", {}).get("moving") == 10, "the first to be asked for"
    )

    assert status["counts"]["total"] == count
    assert status["sickBefore"]["count"] == count // 2
    assert len(json.dumps(status)) < 6000
    assert sum(bool(KEYS.desired(obj)) for obj in fleet.api.list(fleet.resource)) == 10


def selecting(**term):
    return {"waves": waves({"selector": {"matchExpressions": [{"key": "env"} | term]}})}


SENSELESS = [
    ({"to": "blue"}, "from and to are the same"),
    ({"to": "1.15+build"}, "an owner id is a label value"),
    ({"waves": waves(5, 2)}, "cannot shrink"),
    ({"waves": waves({"percent": 50}, {"percent": 25})}, "cannot shrink"),
    ({"waves": [{"percent": 50}]}, "end with {percent: 100}"),
    ({"waves": waves({"count": 1, "percent": 5})}, "not both"),
    ({"waves": waves({"pause": True})}, "a count, a percent or a selector"),
    ({"waves": waves({"count": 1, "soak": "15"})}, "a duration with a unit"),
    (selecting(operator="In"), "In and NotIn need values"),
    (selecting(operator="Exists", values=["dev"]), "In and NotIn need values"),
    ({"health": {"timeout": "1 day"}}, "a duration with a unit"),
    ({"health": {"timeout": "0s"}}, "a timeout above 0"),
    ({"health": {"path": ".status.phase"}}, "path and equals go together"),
    ({"health": {"path": "{.status.phase}", "equals": "Up"}}, "such as .status.phase"),
    ({"health": {"condition": "Ready", "path": ".a", "equals": "b"}}, "a condition or a path"),
    ({"maxInFlight": 0}, "greater than or equal to 1"),
    ({"onFailure": "Ignore"}, "Rollback"),
    ({"resources": []}, "at least 1"),
]


def test_senseless_spec_is_refused_with_what_to_change(fleet):
    for spec, advice in SENSELESS:
        with pytest.raises(ApiError) as refusal:
            fleet.api.create(ROLLOUTS, fleet.manifest(**spec))
        assert refusal.value.status == 422 and advice in str(refusal.value), spec


def test_owners_cannot_change_while_it_runs(fleet):
    fleet.controller()
    rollout = fleet.roll_out(paused=True)
    rollout.wait_for_phase("Paused")

    with pytest.raises(ApiError, match="baton rollout abort"):
        rollout.change(to="red")

    rollout.request("Abort")
    rollout.wait_for_phase("RolledBack")
    rollout.change(to="red")
    assert [run["to"] for run in rollout.wait_for_phase("Paused")["history"]] == ["red", "green"]


def test_at_rest_only_leases_are_written(fleet, cluster):
    fleet.populate(3)
    fleet.controller(lease_duration="5s", write_timeout="3s")
    fleet.roll_out().wait_for_phase("Completed")

    def writes_over_three_renewals():
        audit = cluster.audit_log()
        wait_for(lambda: len(audit.writes(user="baton", name=LEASE)) >= 3, "renewals")
        return {request.resource for request in audit.writes() if request.by_baton}

    assert writes_over_three_renewals() <= {str(LEASES), "events"}
    assert writes_over_three_renewals() == {str(LEASES)}
