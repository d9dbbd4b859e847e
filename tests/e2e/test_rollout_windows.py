"""Maintenance windows of a rollout: spec.window, and a resource's own."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from harness.rollout import LONG_SOAK, ROLLOUTS, Rollout, condition, waves
from harness.waiting import wait_for


def window(opens_in_hours):
    """Two hours long, so that it neither opens nor closes during a test."""
    start = datetime.now(UTC) + timedelta(hours=opens_in_hours)
    end = start + timedelta(hours=2)
    return {"start": f"{start:%H:%M}", "end": f"{end:%H:%M}"}


OPEN, SHUT = -1, 6


def as_text(opens_in_hours):
    return "{start}-{end}".format(**window(opens_in_hours))


@pytest.fixture
def names(fleet):
    fleet.controller()
    return set(fleet.populate(3))


def annotate(fleet, name, text):
    fleet.api.patch(fleet.resource, name, {"metadata": {"annotations": {"baton.dev/window": text}}})


def test_a_shut_window_holds_back_moves_and_never_a_rollback(fleet, names):
    shut = window(SHUT)
    rollout = fleet.roll_out(window=shut, waves=waves(LONG_SOAK | {"count": 2}))
    status = rollout.wait_for_reason("OutsideWindow", "daily {start} to {end} UTC".format(**shut))
    assert condition(status, "Progressing")["status"] == "False"
    assert fleet.exposed() == set()

    rollout.change(window=window(OPEN))
    rollout.wait_for_reason("Soaking")
    rollout.change(window=shut)
    annotate(fleet, "w0", as_text(SHUT))
    rollout.request("Promote")
    rollout.wait_for_reason("OutsideWindow", fleet.key("w2"))
    rollout.request("Abort")
    rollout.wait_for_phase("RolledBack")
    assert fleet.owned_by("blue") == names
    assert fleet.exposed() == {"w0", "w1"}


def test_an_annotation_overrides_the_window_both_ways(fleet, names):
    annotate(fleet, "w1", as_text(OPEN))
    annotate(fleet, "w2", as_text(SHUT))
    rollout = fleet.roll_out(window=window(SHUT))
    rollout.wait_for_reason("OutsideWindow", "wave 2 of 2")
    assert fleet.exposed() == {"w1"}

    rollout.change(window=window(OPEN))
    rollout.wait_for_reason("OutsideWindow", fleet.key("w2"))
    assert fleet.exposed() == {"w0", "w1"}

    annotate(fleet, "w2", "at night")
    rollout.wait_for_reason(
        "OutsideWindow", 'baton.dev/window: "at night" is not a maintenance window'
    )
    annotate(fleet, "w2", f"{as_text(OPEN)} Europe/Nowhere")
    rollout.wait_for_reason("OutsideWindow", "the time zone Europe/Nowhere is unknown")
    assert fleet.exposed() == {"w0", "w1"}

    rollout.change(window=window(SHUT))
    rollout.wait_for_reason("OutsideWindow")
    annotate(fleet, "w2", as_text(OPEN))
    rollout.wait_for_reason("OutsideWindow", "green is yet to become the default owner")
    assert (fleet.owned_by("green"), fleet.default_owner()) == (names, "blue")
    rollout.change(window=None)
    rollout.wait_for_phase("Completed")


def test_the_flag_makes_the_window(fleet, baton):
    fleet.populate(1)
    flag = "--window=Sat,Sun 22:00-04:00 Europe/Berlin"
    baton("rollout", "start", "test", "-n", fleet.api.namespace, "--to=green", flag)
    assert fleet.api.get(ROLLOUTS, "test")["spec"]["window"] == {
        "days": ["Sat", "Sun"],
        "start": "22:00",
        "end": "04:00",
        "timeZone": "Europe/Berlin",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Saturday 22:00-04:00", "is not a maintenance window"),
        ("22:00-04:00 Berlin", "Berlin is unknown"),
    ],
)
def test_a_wrong_window_is_found_without_a_cluster(sandbox, text, message):
    refused = sandbox.baton("rollout", "start", "pg", "--to=b", f"--window={text}", status=2)
    assert message in refused.stderr


def test_what_a_preview_found_unchanged_needs_no_window(fleet, names, baton, sandbox):
    verdicts = {"w0": "Restarts", "w1": "Unchanged", "w2": "Unchanged"}
    resources = [
        fleet.api.get(fleet.resource, name)["metadata"] | {"verdict": verdict}
        for name, verdict in verdicts.items()
    ]
    result = sandbox.path("preview.json")
    result.write_text(json.dumps({"resources": resources, "crds": []}))
    fleet.api.patch(fleet.resource, "w2", {"spec": {"edited": "since the preview"}})
    flags = (f"--window={as_text(SHUT)}", f"--preview={result}", "--settle=0s", "--soak=0s")

    baton(
        "rollout", "start", "test", "-n", fleet.api.namespace, "--to=green", "--waves=100%", *flags
    )

    rollout = Rollout(
        fleet.api, {"metadata": {"name": "test"}, "spec": fleet.api.get(ROLLOUTS, "test")["spec"]}
    )
    wait_for(lambda: fleet.owned_by("green") == {"w1"}, "the unchanged resource to move")
    rollout.wait_for_reason("OutsideWindow")
    assert fleet.exposed() == {"w1"}
    rollout.change(window=window(OPEN))
    rollout.wait_for_phase("Completed")
