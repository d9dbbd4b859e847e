"""What a version is shown of resources, in each view, and how a gain wakes it."""

import json

import pytest

from harness.api import ApiError
from harness.crd_versions import set_versions
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import child
from harness.resources import CONFIG_MAPS, CRDS, Resource
from harness.waiting import wait_for

MARK = "example.com/paused"


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


def use_profile(env, sandbox, *followers, **rules):
    env.flags["profile"] = path = sandbox.path("profile.yaml")
    path.write_text(json.dumps({"kinds": [{"resource": str(env.resource)} | rules, *followers]}))


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def wait_for_last(watch, name, test):
    return wait_for(
        lambda: watch.of(name) and test(watch.of(name)[-1]["object"]), f"news of {name}"
    )


def types(watch, name):
    return [event["type"] for event in watch.of(name)]


def test_every_watch_of_a_process_gets_the_loss_and_the_gain_once(env):
    env.create("w", "blue")
    blue, green = env.act_as("blue"), env.act_as("green")
    start = env.get("w")["metadata"]["resourceVersion"]
    live = {s: s.watch(env.resource, resourceVersion=start) for s in (blue, green)}

    env.move("w", "green")
    env.api.patch(env.resource, "w", {"spec": {"n": 1}})
    env.create("last-blue", "blue")
    env.create("last-green", "green")

    for sidecar, ending in [(blue, ["MODIFIED", "DELETED"]), (green, ["ADDED", "MODIFIED"])]:
        live[sidecar].wait_for("ADDED", f"last-{sidecar.owner_id}")
        late = sidecar.watch(env.resource, resourceVersion=start)
        late.wait_for("ADDED", f"last-{sidecar.owner_id}")
        assert types(late, "w") == types(live[sidecar], "w")
        assert types(late, "w")[-2:] == ending
    assert types(late, "w") == ["ADDED", "MODIFIED"]
    assert blue.api.get(env.resource, "w")["spec"] == {"n": 1}


@pytest.mark.parametrize(
    ("pause", "is_marked"),
    [
        ({"annotation": MARK, "value": "yes"}, lambda obj: annotations(obj).get(MARK) == "yes"),
        ({"label": MARK, "value": "yes"}, lambda obj: MARK in obj["metadata"].get("labels", {})),
        (
            {"field": ".spec.suspend", "value": True},
            lambda obj: obj.get("spec") == {"suspend": True},
        ),
    ],
    ids=["annotation", "label", "field"],
)
def test_paused_view_marks_what_is_anothers_and_never_stores_the_mark(
    env, sandbox, pause, is_marked
):
    use_profile(env, sandbox, view="paused", pause=pause)
    env.create("w", "blue")
    blue, green = env.act_as("blue"), env.act_as("green")
    watches = {sidecar: sidecar.watch(env.resource) for sidecar in (blue, green)}
    marked = green.api.get(env.resource, "w")
    assert is_marked(marked) and is_marked(green.api.list(env.resource)[0])
    assert not is_marked(blue.api.get(env.resource, "w"))
    with pytest.raises(ApiError, match=r"409.*owned by blue"):
        green.api.patch(env.resource, "w", {"status": {"by": "green"}}, "status")

    env.move("w", "green")
    wait_for_last(watches[blue], "w", is_marked)
    wait_for_last(watches[green], "w", lambda obj: not is_marked(obj))

    stale = {"metadata": {"resourceVersion": marked["metadata"].pop("resourceVersion")}}
    marked["metadata"].pop("managedFields")
    for body in (marked, stale | {"spec": {"size": 1}}):
        with pytest.raises(ApiError, match=r"409.*based on a copy of"):
            green.api.patch(env.resource, "w", body)
    green.api.put(env.resource, green.api.get(env.resource, "w") | {"note": "green"})
    assert not is_marked(env.get("w")) and env.get("w")["note"] == "green"
    assert "DELETED" not in types(watches[blue], "w")


@pytest.mark.parametrize("flags", [{"pause_annotation": f"{MARK}=yes"}, {"view": "visible"}])
def test_deletes_need_no_restart_where_nothing_was_absent(env, flags):
    env.flags |= flags
    widget = env.create("w", "blue")
    for name in ("blue", "green"):
        env.api.create(CONFIG_MAPS, child(name, widget))
    sidecars = {owner: env.act_as(owner) for owner in ("blue", "green")}

    for owner, other in [("green", "blue"), ("blue", "green")]:
        watch = sidecars[owner].watch(env.resource)
        env.move("w", owner)
        version = env.get("w")["metadata"]["resourceVersion"]
        wait_for_last(watch, "w", lambda obj, v=version: obj["metadata"]["resourceVersion"] == v)
        with pytest.raises(ApiError, match=f"409.*owned by {owner}"):
            sidecars[other].api.delete(CONFIG_MAPS, owner)
        sidecars[owner].api.delete(CONFIG_MAPS, owner)
        assert [w["metadata"]["name"] for w in sidecars[other].api.list(env.resource)] == ["w"]


def test_gain_sets_the_wake_annotation_of_the_resource_and_its_follower(env, sandbox, cluster):
    backups = cluster.create_crd(sandbox, "Backup")
    rules = {"view": "visible", "wake": {"annotation": "example.com/requested-at"}}
    use_profile(env, sandbox, {"resource": str(backups), "follows": ".spec.of"} | rules, **rules)
    env.create("w", "blue")
    env.api.create(backups, {"metadata": {"name": "b"}, "spec": {"of": "w"}})
    _, green = env.act_as("blue"), env.act_as("green")
    env.wait_for_owner("b", "blue", backups)
    watches = {"w": green.watch(env.resource), "b": green.watch(backups)}
    watches["b"].wait_for("ADDED", "b")
    assert annotations(env.get("w")) == {}

    env.move("w", "green")

    for name, watch in watches.items():
        wait_for_last(watch, name, lambda obj: "example.com/requested-at" in annotations(obj))


def test_parent_arrives_only_after_its_follower(env, sandbox, cluster):
    backups = cluster.create_crd(sandbox, "Backup")
    env.flags["follower"] = f"{backups}=.spec.of"
    env.create("w", "blue")
    env.api.create(backups, {"metadata": {"name": "b"}, "spec": {"of": "w"}})
    blue, green = env.act_as("blue"), env.act_as("green")
    env.wait_for_owner("b", "blue", backups)
    watches = {(s, r): s.watch(r) for s in (blue, green) for r in (env.resource, backups)}
    watches[blue, backups].wait_for("ADDED", "b")
    assert green.api.list(backups) == []

    env.move("w", "green")

    def version(sidecar, resource, event, name):
        return int(watches[sidecar, resource].wait_for(event, name)["metadata"]["resourceVersion"])

    assert version(blue, env.resource, "DELETED", "w") < version(blue, backups, "DELETED", "b")
    assert version(green, backups, "ADDED", "b") < version(green, env.resource, "ADDED", "w")


def test_resource_moves_with_its_controller(env):
    parent = env.create("job", "blue")
    env.api.create(env.resource, child("cluster", parent))
    blue, _ = env.act_as("blue"), env.act_as("green")
    watch = blue.watch(env.resource)
    env.wait_for_owner("cluster", "blue")

    env.move("job", "green")

    env.wait_for_owner("cluster", "green")
    watch.wait_for("DELETED", "cluster")
    gone = [e["object"]["metadata"]["name"] for e in watch.events if e["type"] == "DELETED"]
    assert gone == ["job", "cluster"]


def test_labelling_a_new_resource_causes_its_operator_no_conflict(env):
    blue = env.act_as("blue")
    watch = blue.watch(env.resource)
    env.create("w")
    first = watch.wait_for("ADDED", "w")
    env.wait_for_owner("w", "blue")
    watch.wait_for("MODIFIED", "w")

    blue.api.put(env.resource, first | {"status": {"phase": "Creating"}}, "status")

    assert env.get("w")["status"] == {"phase": "Creating"} and env.owner("w") == "blue"
    with pytest.raises(ApiError, match=r"409.*has been modified"):
        blue.api.put(env.resource, first | {"status": {"phase": "Stale"}}, "status")


def test_empty_namespace_in_a_path_means_all_and_is_filtered(env):
    for owner in ("blue", "green"):
        env.create(owner, owner)
    blue = env.act_as("blue")

    listed = blue.api.call("GET", f"/apis/{env.resource.api_version}/namespaces//widgets")

    assert [item["metadata"]["name"] for item in listed["items"]] == ["blue"]


def test_configuration_copy_is_shown_under_the_original_name(env):
    for name in ("settings", "settings-green", "other"):
        env.api.create(CONFIG_MAPS, {"metadata": {"name": name}, "data": {"of": name}})
    green = env.act_as("green", config_copy="configmaps/settings=settings-green")

    listed = {each["metadata"]["name"]: each["data"]["of"] for each in green.api.list(CONFIG_MAPS)}
    copy = green.api.get(CONFIG_MAPS, "settings")
    green.api.put(CONFIG_MAPS, copy | {"data": {"of": "changed"}})

    assert listed == {"settings": "settings-green", "other": "other"}
    assert (copy["metadata"]["name"], copy["data"]) == ("settings", {"of": "settings-green"})
    assert env.api.get(CONFIG_MAPS, "settings")["data"] == {"of": "settings"}
    assert env.api.get(CONFIG_MAPS, "settings-green")["data"] == {"of": "changed"}


def test_sidecar_follows_a_crd_whose_versions_change(env, widgets):
    env.create("w", "blue")
    env.act_as("blue")
    green = env.act_as("green")
    set_versions(env.api, widgets, v1={"served": False, "storage": False}, v2={"storage": True})
    env.resource = Resource(widgets.group, "v2", widgets.plural, widgets.kind)

    watch = green.watch(env.resource)
    env.move("w", "green")

    assert KEYS.found_in(watch.wait_for("ADDED", "w")) == []


def test_operator_in_a_pod_may_create_its_own_crd_and_not_pass_on_the_address(
    env, sandbox, widgets
):
    later = Resource(widgets.group, "v1", "laters", "Later")
    crd = env.api.get(CRDS, str(widgets))["spec"] | {"names": {"kind": "Later", "plural": "laters"}}
    blue = env.sidecar("blue", resource=str(later), write_service_account=sandbox.path("account"))
    sandbox.callback(env.api.request, "DELETE", CRDS.path(name=str(later)))
    assert blue.api.request("GET", later.path()).status == 404

    blue.api.create(CRDS, {"metadata": {"name": str(later)}, "spec": crd})
    wait_for(lambda: blue.api.answers(later.path()), "the kind to be served", interval=0.2)
    blue.watch(later)
    env.api.create(later, "first")

    env.wait_for_owner("first", "blue", later)
    with pytest.raises(ApiError, match=r"409.*KUBERNETES_SERVICE_HOST"):
        blue.api.create(
            CONFIG_MAPS, {"metadata": {"name": "cni"}, "data": {"api": blue.api.server.netloc}}
        )
