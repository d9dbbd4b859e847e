"""Objects that belong to no resource, and what the commands and metrics say of a sidecar."""

import itertools
import json
import re

import pytest

from harness.api import ApiError
from harness.gateway import Gateway
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import child
from harness.resources import CONFIG_MAPS, DEPLOYMENTS, EVENTS, LEASES, SECRETS
from harness.scenario import deployment
from harness.waiting import wait_for

WAIT = ("--wait", "--timeout", "50s")


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


def set_data(sidecar, name, value):
    path = CONFIG_MAPS.path(sidecar.api.namespace, name)
    headers = {"Content-Type": "application/merge-patch+json"}
    response = sidecar.api.request("PATCH", path, {"data": {"key": value}}, headers)
    assert response.status == 200, response.body
    return response


def data(env, name):
    return env.api.get(CONFIG_MAPS, name)["data"]["key"]


def split(env, **flags):
    """Blue, which is the default owner, and green, with one resource each."""
    env.flags |= flags
    for owner in ("blue", "green"):
        env.create(owner, owner)
    return env.act_as("blue"), env.act_as("green")


def refused(reason):
    return pytest.raises(ApiError, match=f"409.*{reason}")


def patch_data(sidecar, name, value):
    return sidecar.api.patch(CONFIG_MAPS, name, {"data": {"key": value}})


@pytest.mark.parametrize("view", ["hidden", "visible"])
def test_untied_object_is_the_default_owners_while_nothing_is_hidden_from_it(env, view):
    blue, green = split(env, view=view)
    green.api.create(CONFIG_MAPS, {"metadata": {"name": "routes"}, "data": {"key": "first"}})

    with refused("not tied to any resource.*--shared configmaps/routes=newest"):
        patch_data(green, "routes", "green")
    if view == "hidden":
        with refused("/green is hidden from blue"):
            patch_data(blue, "routes", "blue")
        with refused("is hidden from blue"):
            blue.api.delete(CONFIG_MAPS, "routes")
        assert data(env, "routes") == "first"
    else:
        patch_data(blue, "routes", "blue")
        assert data(env, "routes") == "blue"
        blue.api.delete(CONFIG_MAPS, "routes")


def test_events_and_writes_that_change_nothing_pass(env, namespace):
    _, green = split(env)
    settings = {"metadata": {"name": "settings"}, "data": {"key": "same"}}
    version = green.api.apply(CONFIG_MAPS, settings)["metadata"]["resourceVersion"]
    about = {"kind": "ConfigMap", "namespace": namespace, "name": "settings"}
    green.api.create(EVENTS, {"metadata": {"name": "e"}, "involvedObject": about})

    green.api.patch(EVENTS, "e", {"count": 2})
    green.api.apply(CONFIG_MAPS, settings)
    green.api.put(CONFIG_MAPS, settings)
    replace = [{"op": "replace", "path": "/data/key", "value": "same"}]
    green.api.patch(CONFIG_MAPS, "settings", replace, style="json")
    assert "Warning" not in set_data(green, "settings", "same").headers

    assert env.api.get(EVENTS, "e")["count"] == 2
    assert env.api.get(CONFIG_MAPS, "settings")["metadata"]["resourceVersion"] == version
    own = env.audit.requests(user="green", by_baton=False, resource="configmaps")
    assert own and not any(request.dry_run for request in own)


@pytest.mark.parametrize("exists", [True, False], ids=["no-op", "create"])
def test_write_passes_only_for_the_object_that_was_looked_at(env, sandbox, cluster, exists):
    def answer(exchange):
        if exchange.seen.headers["User-Agent"] == "harness" and exchange.seen.method == "PATCH":
            env.api.apply(CONFIG_MAPS, settings | {"data": {"key": "blue"}}, force="true")
        exchange.forward()

    settings = {"metadata": {"name": "settings"}, "data": {"key": "green"}}
    if exists:
        env.api.apply(CONFIG_MAPS, settings)
    env.act_as("blue")
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    green = env.act_as("green", upstream=gateway.kubeconfig())

    with refused("not tied"):
        green.api.apply(CONFIG_MAPS, settings, force="true")
    assert data(env, "settings") == "blue"


def test_version_may_add_and_remove_only_its_own_owner_references(env):
    blue, green = split(env)
    env.api.create(CONFIG_MAPS, child("all", env.get("green"), env.create("second", "green")))

    def set_owners(sidecar, *names, **more):
        owners = child("all", *map(env.get, names))["metadata"]["ownerReferences"]
        references = [each | {"controller": False} for each in owners]
        sidecar.api.patch(CONFIG_MAPS, "all", {"metadata": {"ownerReferences": references}} | more)

    with refused("owned by green"):
        set_owners(blue, "green", "second", "blue", data={"key": "blue"})
    set_owners(blue, "green", "second", "blue")
    with refused("owned by green"):
        set_owners(blue, "green", "blue")
    set_owners(green, "green", "blue")

    owners = env.api.get(CONFIG_MAPS, "all")["metadata"]["ownerReferences"]
    assert [owner["name"] for owner in owners] == ["green", "blue"]


def test_api_that_may_ignore_a_dry_run_is_sent_none(env, sandbox, cluster):
    def answer(exchange):
        if exchange.seen.path == f"/apis/{gadgets.api_version}":
            exchange.reply(200, {"resources": [{"name": gadgets.plural}]})
        else:
            exchange.forward()

    gadgets = cluster.create_crd(sandbox, "Gadget")
    env.api.create(gadgets, "g")
    env.act_as("blue")
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    green = env.act_as("green", upstream=gateway.kubeconfig(), shared=f"{gadgets}/g=default")

    with refused("only the default owner"):
        green.api.patch(gadgets, "g", {"spec": {"by": "green"}})
    assert [r for r in gateway.requests if r.method == "PATCH" and gadgets.group in r.path] == []


@pytest.mark.parametrize(("rule", "writer"), [("default", "blue"), ("newest", "green")])
def test_declared_object_is_stored_from_one_writer(env, baton, rule, writer):
    def held_back():
        status = json.loads(baton("status", env.resource, "-o", "json").stdout)
        owner = next(owner for owner in status["owners"] if owner["id"] == other.owner_id)
        return {e["object"].rpartition("/")[2]: e["wouldChange"] for e in owner["shared"]}

    blue, green = split(env, shared=f"configmaps/settings-*={rule}")
    chosen, other = (blue, green) if writer == "blue" else (green, blue)
    for name in ("settings-same", "settings-differ"):
        other.api.create(CONFIG_MAPS, name)
        assert "Warning" not in set_data(chosen, name, writer).headers

    set_data(other, "settings-same", writer)
    answer = set_data(other, "settings-differ", "other")

    assert re.search(rf"dry run.*, {writer}, may change it", answer.headers["Warning"])
    assert answer.json()["data"] == {"key": "other"}
    assert data(env, "settings-differ") == writer
    wait_for(lambda: held_back() == {"settings-differ": True}, "the report", interval=0.2)
    for sidecar in (blue, green):
        with refused("the object is shared"):
            sidecar.api.delete(CONFIG_MAPS, "settings-same")


def would_change(env, sidecar):
    report = env.api.get(LEASES, sidecar.lease_name)["metadata"]["annotations"]
    entries = json.loads(report["baton.dev/report"]).get("shared", [])
    return {entry["object"].rpartition("/")[2] for entry in entries if entry["wouldChange"]}


def test_dry_run_counts_as_a_change_until_all_of_it_is_stored(env):
    blue, green = split(env, shared="configmaps/*=default")
    for name in ("other-value", "half", "whole"):
        blue.api.create(CONFIG_MAPS, name)
    green.api.patch(CONFIG_MAPS, "half", {"data": {"more": "new"}})
    for name in ("other-value", "half", "whole"):
        set_data(green, name, "new")
    wait_for(lambda: len(would_change(env, green)) == 3, "the report")

    set_data(blue, "other-value", "old")
    set_data(green, "other-value", "old")  # A patch that changes nothing takes no other one back.
    for name in ("half", "whole"):
        set_data(blue, name, "new")

    wait_for(
        lambda: "whole" not in would_change(env, green), "the stored change to leave the report"
    )
    assert would_change(env, green) == {"other-value", "half"}


def test_dry_run_that_failed_once_is_settled_like_any_other(env, sandbox, cluster):
    gateway = Gateway(sandbox, cluster)
    env.flags["shared"] = "configmaps/*=default"
    blue, green = env.act_as("blue"), env.act_as("green", upstream=gateway.kubeconfig())
    blue.api.create(CONFIG_MAPS, "settings")
    dry_runs = itertools.count(1)

    def answer(exchange):
        # The first dry run finds the write's effect, and the second stands in for the write.
        if "dryRun" in exchange.seen.query and next(dry_runs) == 2:
            exchange.reply(500)
        else:
            exchange.forward()

    gateway.answer = answer
    with pytest.raises(ApiError, match="500"):
        patch_data(green, "settings", "new")
    set_data(green, "settings", "new")
    wait_for(lambda: would_change(env, green), "the report")

    set_data(blue, "settings", "new")

    wait_for(lambda: not would_change(env, green), "the stored change to leave the report")


def test_declared_object_keeps_the_reference_of_a_hidden_resource(env):
    _, green = split(env, shared="configmaps/all=newest")
    both = child("all", env.get("green"), env.get("blue"))
    references = [each | {"controller": False} for each in both["metadata"]["ownerReferences"]]
    env.api.create(CONFIG_MAPS, {"metadata": {"name": "all", "ownerReferences": references}})

    def render(owners):
        metadata = {"name": "all", "ownerReferences": owners}
        green.api.put(CONFIG_MAPS, {"metadata": metadata, "data": {"key": "green"}})

    with refused(""):
        render(references[:1])
    render(references)

    assert data(env, "all") == "green"
    assert env.api.get(CONFIG_MAPS, "all")["metadata"]["ownerReferences"] == references


def test_declared_workload_is_not_scaled_to_zero_while_anything_is_hidden(env):
    env.api.create(DEPLOYMENTS, deployment("proxy"))
    _, green = split(env, shared="deployments.apps/proxy=newest")

    for subresource in (None, "scale"):
        with refused("cannot be deleted or scaled to zero"):
            green.api.patch(DEPLOYMENTS, "proxy", {"spec": {"replicas": 0}}, subresource)
    green.api.patch(DEPLOYMENTS, "proxy", {"spec": {"replicas": 3}})

    assert env.api.get(DEPLOYMENTS, "proxy")["spec"]["replicas"] == 3


def test_lone_version_reports_untied_objects_with_their_likely_tie(env):
    def untied():
        report = env.api.get(LEASES, blue.lease_name)["metadata"]["annotations"]
        entries = json.loads(report["baton.dev/report"])["untied"]
        return {entry["object"].rpartition("/")[2]: entry.get("hint") for entry in entries}

    env.create("w", "blue")
    blue = env.act_as("blue", shared="configmaps/declared=newest")
    blue.api.create(SECRETS, {"metadata": {"name": "tls", "annotations": {"for": "w"}}})
    for name in ("only-created", "declared", "changed"):
        blue.api.create(CONFIG_MAPS, name)
    blue.api.patch(CONFIG_MAPS, "only-created", {})
    for name in ("declared", "changed"):
        patch_data(blue, name, "blue")

    wait_for(lambda: "changed" in untied(), "the report")
    assert untied() == {"tls": "--child-annotation for", "changed": None}


def test_why_and_metrics_tell_of_a_move_and_a_refused_write(env, baton):
    def why():
        return json.loads(baton("why", f"{env.resource}/w", "-o", "json").stdout)

    env.api.create(SECRETS, child("s", env.create("w")))
    env.api.create(CONFIG_MAPS, "shared")
    env.flags["shared"] = "configmaps/shared=default"
    blue, green = env.act_as("blue"), env.act_as("green")
    env.wait_for_owner("w", "blue")
    set_data(green, "shared", "green")
    assert (why()["reason"], why()["lastRefusal"]) == ("Settled", None)

    env.move("w", "green")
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


def test_clear_removes_every_trace_once_the_sidecars_have_stopped(env, baton, cluster, sandbox):
    backups = cluster.create_crd(sandbox, "Backup")
    env.flags["follower"] = f"{backups}=.spec.widget"
    env.create("w", metadata={"labels": {"team": "a"}})
    env.api.create(backups, {"metadata": {"name": "b"}, "spec": {"widget": "w"}})
    sidecars = [env.act_as("blue"), env.act_as("green")]
    env.move("w", "green")
    env.wait_for_owner("b", "green", backups)
    clear = ["handoff", env.resource, "--all", "--clear"]

    for sidecar in sidecars:
        assert "still running" in baton(*clear, status=1).stderr
        sidecar.process.stop()
    assert env.owner("w") == "green"
    baton(*clear)

    assert KEYS.found_in([env.get("w"), env.api.get(backups, "b")]) == []
    assert env.get("w")["metadata"]["labels"] == {"team": "a"}
    assert env.api.list(LEASES) == []
