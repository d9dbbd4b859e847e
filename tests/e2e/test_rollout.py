"""A rollout of a good version: its waves, its pauses, and the resources that it leaves out."""

import threading

from harness.keys import KEYS
from harness.operator import report
from harness.resources import CONFIG_MAPS, LEASES
from harness.rollout import LONG_SOAK, condition, waves
from harness.waiting import wait_for


def moved_at(fleet):
    """When each resource went to green."""
    return {
        name: move.write.request.received
        for name, history in fleet.checker().histories.items()
        for move in history.moves
        if move.new == "green"
    }


def test_good_version_takes_everything_wave_by_wave(fleet):
    names = fleet.populate(8)
    controller = fleet.controller()
    rollout = fleet.roll_out(
        waves=waves({"count": 1, "soak": "2s"}, {"percent": 50, "soak": "2s"}), maxInFlight=2
    )

    status = rollout.wait_for_phase("Completed")

    assert fleet.owned_by("green") == set(names)
    assert (status["targetVersion"], status["observedVersion"]) == ("green", "green")
    truths = {each["type"]: each["status"] for each in status["conditions"]}
    assert truths == {"Available": "True", "Progressing": "False", "Degraded": "False"}
    assert status["waves"] == [{"size": size, "moved": size} for size in (1, 4, 8)]
    times = sorted(moved_at(fleet).values())
    assert times[1] - times[0] >= 2 and times[4] - times[3] >= 2
    assert fleet.peak_in_flight() <= 2
    checker = fleet.checker()
    assert checker.overlaps() == {} and checker.deletes() == []
    assert all(history.owners == ["blue", "green"] for history in checker.histories.values())

    assert fleet.default_owner() == "green"
    [asked] = fleet.audit.writes(user="baton", resource=str(LEASES), name="baton-test")
    assert asked.received > times[-1]
    assert fleet.audit.requests(user="baton", status=403) == []

    expected = {("Normal", reason) for reason in ("Moving", "Soaking", "Finishing", "Completed")}
    wait_for(lambda: rollout.events() >= expected, "the Events")
    metrics = controller.metrics()
    labels = f'kind="OperatorRollout",name="{rollout.name}",type="Available",reason="Completed"'
    assert metrics[f"baton_condition{{{labels}}}"] == 1
    sent = [write for write in fleet.controller_writes() if write.resource != "events"]
    assert metrics['baton_controller_writes_total{part="rollout"}'] == len(sent)
    assert metrics['baton_controller_failed_writes_total{part="rollout"}'] == 0


def test_finished_rollout_causes_no_writes(fleet):
    fleet.populate(2)
    first = fleet.controller()
    rollout = fleet.roll_out(waves=waves())
    rollout.wait_for_phase("Completed")
    wait_for(lambda: ("Normal", "Completed") in rollout.events(), "the last Event")
    before = len(fleet.controller_writes())

    fleet.move("w0", "blue")
    fleet.api.delete(fleet.resource, "w1")
    rollout.apply()
    first.process.stop()
    second = fleet.controller()
    passes = 'baton_controller_passes_total{part="rollout"}'
    wait_for(lambda: second.metrics()[passes], "the next controller to look at it")
    second.process.stop()

    assert fleet.controller_writes()[before:] == []
    assert fleet.owner("w0") == "blue"


def test_selector_pause_and_a_changing_fleet(fleet):
    fleet.flags["native_owner"] = "red"
    fleet.populate(6)
    for name, labels in {"w4": {"env": "dev"}, "w1": {"baton.dev/pinned": ""}}.items():
        fleet.api.patch(fleet.resource, name, {"metadata": {"labels": labels}})
    fleet.create("foreign", "red")
    fleet.controller()
    dev = {"selector": {"matchLabels": {"env": "dev"}}, "pause": True}
    rollout = fleet.roll_out(waves=waves(dev))

    status = rollout.wait_for_reason("AwaitingPromotion", "baton rollout promote")
    assert status["phase"] == "Paused"
    assert status["counts"] == {"total": 5, "moved": 1, "moving": 0, "pinned": 1, "other": 1}

    for name in ("w2", "w3"):
        fleet.api.delete(fleet.resource, name)
    rollout.wait_until(lambda status: status["counts"]["total"] == 3, "two to leave the counts")
    fleet.create("late")
    rollout.wait_until(lambda status: status["counts"]["total"] == 4, "the new one to be counted")
    assert fleet.exposed() == {"w4"}

    rollout.request("Promote")
    status = rollout.wait_for_phase("Completed")
    assert fleet.exposed() == {"w0", "w4", "w5", "late"}
    assert "1 pinned" in condition(status, "Progressing")["message"]
    assert [KEYS.desired(fleet.get(name)) for name in ("w1", "foreign")] == [None, None]
    fleet.create("later")
    fleet.wait_for_owner("later", "green")


def test_paused_spec_and_empty_wave_move_nothing(fleet):
    names = fleet.populate(2)
    fleet.controller()
    nothing = {"selector": {"matchExpressions": [{"key": "env", "operator": "Exists"}]}}
    rollout = fleet.roll_out(waves=waves(nothing), paused=True)

    rollout.wait_for_reason("Paused", "baton rollout resume")
    rollout.change(paused=False)
    rollout.wait_for_reason("WaveIsEmpty")
    assert fleet.audit.writes(user="baton", resource=str(fleet.resource)) == []

    rollout.request("Promote")
    rollout.wait_for_phase("Completed")
    assert fleet.owned_by("green") == set(names)


def test_what_was_sick_before_is_listed_and_moves_last(fleet):
    def reconcile(operator, obj):
        report(obj["metadata"]["name"] != "w0")(operator, obj)

    fleet.populate(4, blue=reconcile, green=reconcile)
    fleet.controller()

    status = fleet.roll_out().wait_for_phase("Completed")

    assert status["sickBefore"] == {"count": 1, "names": [fleet.key("w0")]}
    times = moved_at(fleet)
    assert len(times) == 4 and max(times, key=times.get) == "w0"


def test_resource_keeps_its_slot_until_it_is_healthy(fleet):
    recovered = threading.Event()

    def restart(operator, obj):
        report(recovered.is_set())(operator, obj)

    names = fleet.populate(6, green=restart)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK | {"count": 2}), maxInFlight=2)
    restarting = {"id": "green", "state": "Running", "resources": 2, "healthy": 0}
    rollout.wait_until(lambda status: restarting in status["owners"], "the first two to restart")

    # The wave grows, but they hold both slots.
    rollout.change(waves=waves())
    rollout.wait_for_reason("AwaitingHealth", "Ready is False")
    assert fleet.exposed() == {"w0", "w1"}
    recovered.set()
    for name in ("w0", "w1"):
        fleet.api.patch(fleet.resource, name, {"metadata": {"annotations": {"wake": "up"}}})

    rollout.wait_for_phase("Completed")
    assert fleet.owned_by("green") == set(names)
    assert fleet.peak_in_flight() == 2


def test_wave_that_grows_during_its_soak_is_judged_whole(fleet):
    def reconcile(operator, obj):
        report(obj["metadata"]["name"] == "w0")(operator, obj)

    fleet.populate(2, green=reconcile)
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")

    rollout.change(waves=[{"percent": 100, "soak": "1h"}])

    assert rollout.wait_for_unhealthy("Ready is False") == fleet.key("w1")


def test_change_to_a_shared_object_pauses_the_wave(fleet):
    def configure(operator, _obj):
        operator.api.patch(CONFIG_MAPS, "settings", {"data": {"format": "2"}})

    fleet.api.create(CONFIG_MAPS, {"metadata": {"name": "settings"}, "data": {"format": "1"}})
    fleet.flags["shared"] = "configmaps/settings=default"
    fleet.populate(3, green=[configure, report()])
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))

    status = rollout.wait_for_reason("SharedObjectChange", f"{fleet.api.namespace}/settings")
    assert status["phase"] == "Paused"
    assert fleet.exposed() == {"w0"}
    assert fleet.api.get(CONFIG_MAPS, "settings")["data"] == {"format": "1"}

    rollout.request("Promote")
    assert rollout.wait_for_reason("Soaking")["wave"] == 1
    rollout.request("Promote")
    rollout.wait_for_phase("Completed")
    assert len(fleet.exposed()) == 3


def test_pause_for_a_shared_object_ends_when_the_old_version_makes_the_same_change(fleet):
    def configure(operator, _obj):
        operator.api.patch(CONFIG_MAPS, "settings", {"data": {"caBundle": "new"}})

    fleet.api.create(CONFIG_MAPS, {"metadata": {"name": "settings"}, "data": {"caBundle": ""}})
    fleet.flags["shared"] = "configmaps/settings=default"
    fleet.populate(3, green=[configure, report()])
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(1))
    rollout.wait_for_reason("SharedObjectChange")

    fleet.api.patch(CONFIG_MAPS, "settings", {"data": {"caBundle": "new"}})

    rollout.wait_for_phase("Completed")


def test_untied_objects_are_named_before_the_split_and_a_new_refusal_pauses(fleet):
    def write_to(name):
        def reconcile(operator, _obj):
            operator.api.patch(CONFIG_MAPS, name, {"data": {"by": operator.version}})

        return [reconcile, report()]

    for name in ("known", "new"):
        fleet.api.create(CONFIG_MAPS, name)
    fleet.populate(2, blue=write_to("known"), green=write_to("new"))
    lease = fleet.sidecars["blue"].lease_name
    wait_for(lambda: "/known" in str(fleet.api.get(LEASES, lease)), "blue to report it")
    fleet.controller()
    rollout = fleet.roll_out(waves=waves(LONG_SOAK))

    assert rollout.wait_for_reason("UntiedObjects", "/known")["phase"] == "Paused"
    assert fleet.exposed() == set()
    rollout.request("Promote")
    assert rollout.wait_for_reason("SharedObjectRefused", "/new")["phase"] == "Paused"
    assert fleet.exposed() == {"w0"}


def test_rollouts_of_one_operator_take_turns(fleet):
    fleet.populate(3)
    fleet.start("red")
    fleet.controller()
    first = fleet.roll_out(waves=waves({"count": 1, "pause": True}))
    first.wait_for_reason("AwaitingPromotion")
    second = fleet.roll_out(**{"from": "green", "to": "red", "waves": waves()})

    assert second.wait_for_reason("AwaitingRollout", first.name)["phase"] == "Pending"
    first.request("Promote")
    first.wait_for_phase("Completed")
    second.wait_for_phase("Completed")

    histories = fleet.checker().histories.values()
    assert [history.owners for history in histories] == [["blue", "green", "red"]] * 3
    asked = [
        KEYS.desired(write.body)
        for write in fleet.audit.writes(user="baton", namespace=fleet.api.namespace)
    ]
    assert asked == ["green"] * 4 + ["red"] * 4
