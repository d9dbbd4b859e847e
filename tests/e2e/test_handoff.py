"""What an operator sees and may do around a move. The test plays both operators."""

import pytest

from harness.api import ApiError
from harness.handoff_checker import HandoffChecker
from harness.keys import KEYS, Keys
from harness.raw_requests import WAIT, child
from harness.resources import SECRETS
from harness.waiting import wait_for


def test_view_and_fence_follow_the_move(api, widgets, start_sidecar, baton, audit, namespace):
    widget = api.create(widgets, "w")
    blue = start_sidecar("blue", [widgets])
    blue_watch = blue.watch(widgets)
    blue_watch.wait_for("ADDED", "w")
    green = start_sidecar("green", [widgets])
    green_watch = green.watch(widgets)

    blue.api.create(SECRETS, child("by-blue", widget))
    assert green.api.list(widgets) == []
    with pytest.raises(ApiError, match=r"409.*blue"):
        green.api.create(SECRETS, child("early", widget))

    baton("handoff", widgets, "w", "--to", "green", *WAIT)

    blue_watch.wait_for("DELETED", "w")
    green_watch.wait_for("ADDED", "w")
    green.api.create(SECRETS, child("by-green", widget))
    assert blue.api.list(widgets) == []
    assert blue.api.get(widgets, "w")["metadata"]["uid"] == widget["metadata"]["uid"]
    with pytest.raises(ApiError, match=r"409.*green"):
        blue.api.patch(SECRETS, "by-blue", {"stringData": {"late": "yes"}})
    with pytest.raises(ApiError, match=r"409.*green"):
        blue.api.delete(SECRETS, "by-blue")

    assert KEYS.found_in(blue_watch.events + green_watch.events) == []
    checker = HandoffChecker(audit, widgets, namespace)
    assert checker.histories["w"].writers == ["blue", "green"]
    assert checker.overlaps() == {}


def test_claim_waits_for_the_operators_watch(api, widgets, start_sidecar, baton):
    api.create(widgets, "w")
    start_sidecar("blue", [widgets]).watch(widgets).wait_for("ADDED", "w")
    green = start_sidecar("green", [widgets])
    green.watch(SECRETS)

    baton("handoff", widgets, "w", "--to", "green", "--wait", "--timeout", "2s", status=1)
    widget = api.get(widgets, "w")
    assert (KEYS.owner(widget), KEYS.desired(widget)) == ("blue", "green")
    assert KEYS.claimant(widget) is None

    green.watch(widgets).wait_for("ADDED", "w")
    assert KEYS.owner(api.get(widgets, "w")) == "green"


def test_selector_moves_only_what_it_matches(api, widgets, start_sidecar, baton):
    for name in ("dev", "prod"):
        api.create(widgets, {"metadata": {"name": name, "labels": {"env": name}}})
    start_sidecar("blue", [widgets]).watch(widgets)
    wait_for(lambda: all(map(KEYS.owner, api.list(widgets))), "blue to adopt both")
    start_sidecar("green", [widgets]).watch(widgets)

    baton("handoff", widgets, "-l", "env=dev", "--to", "green", *WAIT)

    assert KEYS.owner(api.get(widgets, "dev")) == "green"
    prod = api.get(widgets, "prod")
    assert (KEYS.owner(prod), KEYS.desired(prod)) == ("blue", None)
    status = baton("status", widgets).stdout
    assert "blue" in status and "green" in status


def test_clickhouse_prefix_shares_a_resource_until_it_is_handed_over(
    api, widgets, start_sidecar, baton
):
    keys = Keys("clickhouse.com")
    widget = api.create(widgets, "w")
    blue, green = (start_sidecar(id, [widgets], key_prefix=keys.prefix) for id in ("blue", "green"))
    blue_watch, green_watch = blue.watch(widgets), green.watch(widgets)

    for sidecar, watch in [(blue, blue_watch), (green, green_watch)]:
        watch.wait_for("ADDED", "w")
        sidecar.api.create(SECRETS, child(sidecar.owner_id, widget))
    assert keys.found_in(api.get(widgets, "w")) == []

    baton("handoff", widgets, "w", "--to", "green", "--key-prefix", keys.prefix, *WAIT)

    blue_watch.wait_for("DELETED", "w")
    with pytest.raises(ApiError, match=r"409.*green"):
        blue.api.create(SECRETS, child("late", widget))
    green.api.create(SECRETS, child("on-time", widget))
    assert api.get(widgets, "w")["metadata"]["labels"] == {
        "clickhouse.com/desired-operator-owner": "green",
        "clickhouse.com/operator-owner": "green",
    }
