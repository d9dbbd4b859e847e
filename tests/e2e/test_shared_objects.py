"""Objects that belong to no resource, and what the commands and metrics say of a sidecar."""

import json
import re

import pytest

from harness.api import ApiError
from harness.keys import KEYS
from harness.operator import child
from harness.resources import CONFIG_MAPS, EVENTS, LEASES, SECRETS
from harness.stage import Stage
from harness.waiting import wait_for

WAIT = ("--wait", "--timeout", "50s")


@pytest.fixture
def stage(sandbox, cluster, namespace, widgets):
    return Stage(sandbox, cluster, namespace, widgets)


def set_data(sidecar, name, value):
    path = CONFIG_MAPS.path(sidecar.api.namespace, name)
    headers = {"Content-Type": "application/merge-patch+json"}
    response = sidecar.api.request("PATCH", path, {"data": {"key": value}}, headers)
    assert response.status == 200, response.body
    return response


def data(stage, name):
    return stage.api.get(CONFIG_MAPS, name)["data"]["key"]


def test_shared_objects_pass_while_nothing_is_hidden(stage):
    stage.play("blue")
    stage.create("w", "green")
    green = stage.play("green")
    green.api.create(CONFIG_MAPS, "shared")

    assert "Warning" not in set_data(green, "shared", "green").headers
    assert data(stage, "shared") == "green"
    green.api.delete(CONFIG_MAPS, "shared")
    assert not stage.api.find(CONFIG_MAPS, "shared")


def test_only_the_default_owner_updates_shared_objects(stage, baton, namespace):
    def held_back():
        status = json.loads(baton("status", stage.resource, "-o", "json").stdout)
        green = next(owner for owner in status["owners"] if owner["id"] == "green")
        objects = {
            e["object"].rpartition("/")[2]: (e["refused"], e["dryRuns"], e["wouldChange"])
            for e in green["shared"]
        }
        return green["refused"], green["dryRuns"], objects

    for owner in ("blue", "green"):
        stage.create(owner, owner)
    blue, green = stage.play("blue"), stage.play("green")
    for name in ("same", "differs"):
        green.api.create(CONFIG_MAPS, name)
        set_data(blue, name, "blue")
    about = {"kind": "ConfigMap", "namespace": namespace, "name": "same"}
    green.api.create(EVENTS, {"metadata": {"name": "e"}, "involvedObject": about})
    green.api.patch(EVENTS, "e", {"count": 2})

    set_data(green, "same", "blue")
    answer = set_data(green, "differs", "green")
    for sidecar in (blue, green):
        with pytest.raises(ApiError, match=r"409.*--child-label"):
            sidecar.api.delete(CONFIG_MAPS, "same")

    assert re.search(r"dry run.*only blue may change it", answer.headers["Warning"])
    assert answer.json()["data"] == {"key": "green"}
    assert data(stage, "differs") == "blue"
    assert stage.api.get(EVENTS, "e")["count"] == 2
    assert stage.judge().deletes() == []
    expected = (1, 2, {"same": (1, 1, False), "differs": (0, 1, True)})
    wait_for(lambda: held_back() == expected, "green's report", interval=0.2)
    assert re.search(r"green .*differs +0 +1 +yes", baton("status", stage.resource).stdout)

    baton("handoff", stage.resource, "--all", "--to", "green", *WAIT)
    wait_for(lambda: not green.metrics()["baton_sidecar_hidden_resources"], "green to hear of it")
    set_data(green, "differs", "green")
    set_data(blue, "differs", "blue")

    assert data(stage, "differs") == "green"
    wait_for(lambda: not held_back()[2]["differs"][2], "the report to clear", interval=0.2)


def test_why_and_metrics_tell_of_a_move_and_a_refused_write(stage, baton):
    def why():
        return json.loads(baton("why", f"{stage.resource}/w", "-o", "json").stdout)

    stage.api.create(SECRETS, child("s", stage.create("w")))
    stage.api.create(CONFIG_MAPS, "shared")
    blue, green = stage.play("blue"), stage.play("green")
    stage.wait_for_owner("w", "blue")
    set_data(green, "shared", "green")
    assert (why()["reason"], why()["lastRefusal"]) == ("Settled", None)

    stage.move("w", "green")
    with pytest.raises(ApiError, match="409"):
        blue.api.delete(SECRETS, "s")

    wait_for(lambda: (why()["lastRefusal"] or {}).get("owner"), "the refusal", interval=0.2)
    answer = why()
    assert (answer["owner"]["id"], answer["owner"]["state"]) == ("green", "Running")
    assert answer["lastRefusal"]["owner"] == "blue"
    assert re.match(r"DELETE secrets .*/s", answer["lastRefusal"]["write"])
    assert "owned by green" in answer["lastRefusal"]["message"]
    expected = {
        blue: {
            "baton_sidecar_owned_resources": 0,
            "baton_sidecar_hidden_resources": 1,
            'baton_sidecar_steps_total{step="release"}': 1,
            'baton_sidecar_refused_writes_total{cause="not_owner"}': 1,
            'baton_sidecar_requests_total{type="write"}': 1,
            "baton_sidecar_longest_wait_seconds": 0,
        },
        green: {
            "baton_sidecar_owned_resources": 1,
            "baton_sidecar_hidden_resources": 0,
            'baton_sidecar_steps_total{step="claim"}': 1,
            "baton_sidecar_dry_runs_total": 1,
        },
    }
    for sidecar, samples in expected.items():
        wait_for(lambda s=sidecar, want=samples: want.items() <= s.metrics().items(), samples)

    green.process.stop()
    assert why()["reason"] == "OwnerDown"


def test_clear_removes_every_trace_once_the_sidecars_have_stopped(stage, baton, cluster, sandbox):
    backups = cluster.create_crd(sandbox, "Backup")
    stage.flags["follower"] = f"{backups}=.spec.widget"
    stage.create("w", metadata={"labels": {"team": "a"}})
    stage.api.create(backups, {"metadata": {"name": "b"}, "spec": {"widget": "w"}})
    sidecars = [stage.play("blue"), stage.play("green")]
    stage.move("w", "green")
    stage.wait_for_owner("b", "green", backups)
    clear = ["handoff", stage.resource, "--all", "--clear"]

    for sidecar in sidecars:
        assert "still running" in baton(*clear, status=1).stderr
        sidecar.process.stop()
    assert stage.owner("w") == "green"
    baton(*clear)

    assert KEYS.found_in([stage.get("w"), stage.api.get(backups, "b")]) == []
    assert stage.get("w")["metadata"]["labels"] == {"team": "a"}
    assert stage.api.list(LEASES) == []
