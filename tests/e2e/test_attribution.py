"""Which resource a write belongs to: by label, by a chain of owners, or as a follower's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import ApiError
from harness.gateway import Gateway
from harness.keys import KEYS
from harness.operator import CHILD_LABEL, child, labelled
from harness.resources import CLUSTER_ROLES, CONFIG_MAPS, PODS, SECRETS, SERVICE_ACCOUNTS
from harness.stage import Stage
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

NOTE = {"metadata": {"annotations": {"note": "changed"}}}


@pytest.fixture
def stage(sandbox, cluster, namespace, widgets):
    return Stage(sandbox, cluster, namespace, widgets)


@pytest.fixture
def backups(stage, cluster, sandbox):
    """A kind that follows the resource which it names."""
    resource = cluster.create_crd(sandbox, "Backup")
    stage.flags["follower"] = f"{resource}=.spec.widget.name"
    return resource


def backup(name, leader):
    return {"metadata": {"name": name}, "spec": {"widget": {"name": leader}}}


def refused_for(owner):
    return pytest.raises(ApiError, match=rf"409.*owned by {owner}")


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def test_child_label_ties_objects_in_any_namespace_or_none(stage, cluster, namespace):
    stage.flags["child_label"] = CHILD_LABEL
    stage.create("w", "green")
    blue, green = stage.play("blue"), stage.play("green")
    places = [(SECRETS, namespace), (SECRETS, cluster.create_namespace()), (CLUSTER_ROLES, None)]

    for resource, where in places:
        stranger, owner, name = blue.api.within(where), green.api.within(where), namespace
        with refused_for("green"):
            stranger.create(resource, labelled(name, "w"))
        owner.create(resource, labelled(name, "w"))
        with refused_for("green"):
            stranger.patch(resource, name, {"metadata": {"labels": None}})
        with refused_for("green"):
            stranger.delete(resource, name)
        owner.patch(resource, name, NOTE)
        owner.delete(resource, name)

    writes = [(write.user, write.verb) for write in stage.audit.writes(name=namespace)]
    assert writes == [("green", verb) for verb in ("create", "patch", "delete")] * len(places)


def test_purge_that_reaches_another_owners_child_deletes_nothing(stage):
    stage.flags["child_label"] = CHILD_LABEL
    for owner in ("blue", "green"):
        stage.create(owner, owner)
        stage.api.create(SECRETS, labelled(owner, owner))
    blue = stage.play("blue")
    blue.api.patch(SECRETS, "blue", NOTE)

    with refused_for("green"):
        blue.api.delete_all(SECRETS, labelSelector=CHILD_LABEL)
    assert stage.judge().deletes() == []

    blue.api.delete_all(SECRETS, labelSelector=f"{CHILD_LABEL}=blue")
    assert names(stage.api.list(SECRETS)) == ["green"]


@pytest.mark.parametrize("place", ["query", "body"])
def test_purge_keeps_its_options(stage, place):
    def purge(**options):
        if place == "query":
            return blue.api.delete_all(SECRETS, **options)
        body = options | ({"dryRun": ["All"]} if "dryRun" in options else {})
        return blue.api.call("DELETE", SECRETS.path(stage.api.namespace), body)

    stage.api.create(SECRETS, "s")
    blue = stage.play("blue")

    purge(dryRun="All")
    assert "deletionTimestamp" not in stage.api.get(SECRETS, "s")["metadata"]
    purge(propagationPolicy="Foreground", gracePeriodSeconds=0)
    assert stage.api.get(SECRETS, "s")["metadata"]["finalizers"] == ["foregroundDeletion"]


def test_owner_chain_leads_from_a_pod_to_its_resource(stage, cluster, sandbox):
    sets = cluster.create_crd(sandbox, "PodSet")
    pod_set = stage.api.create(sets, child("set", stage.create("w", "green")))
    stage.api.create(SERVICE_ACCOUNTS, "default")
    pod = child("pod", pod_set) | {"spec": {"containers": [{"name": "c", "image": "none"}]}}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pod"}}
    evict = PODS.path(stage.api.namespace, "pod", "eviction")
    blue, green = stage.play("blue"), stage.play("green")

    with refused_for("green"):
        blue.api.create(PODS, pod)
    green.api.create(PODS, pod)
    with refused_for("green"):
        blue.api.patch(PODS, "pod", {"status": {"message": "mine"}}, "status")
    with refused_for("green"):
        blue.api.call("POST", evict, eviction)
    green.api.patch(PODS, "pod", NOTE)
    green.api.call("POST", evict, eviction)

    assert stage.judge().histories["w"].writers == ["green"]
    assert not stage.api.find(PODS, "pod")


def test_protobuf_body_is_attributed(stage, sandbox):
    # kubectl's generators send protobuf, and this one labels its object app=NAME.
    create = ["create", "deployment", "w", "--image=none", "-v=8"]
    stage.flags["child_label"] = "app"
    stage.create("w", "green")
    blue, green = stage.play("blue"), stage.play("green")

    refused = sandbox.kubectl(*create, kubeconfig=blue.kubeconfig, status=1)
    sandbox.kubectl(*create, kubeconfig=green.kubeconfig)

    assert "Content-Type: application/vnd.kubernetes.protobuf" in refused.stderr
    assert "owned by green" in refused.stderr
    assert [write.user for write in stage.audit.writes(resource="deployments.apps")] == ["green"]


def test_child_of_two_owners_is_updated_by_one_and_deleted_by_neither(stage):
    parents = [stage.create(owner, owner) for owner in ("blue", "green")]
    blue, green = stage.play("blue"), stage.play("green")
    green.api.create(CONFIG_MAPS, child("both", *parents))

    for sidecar in (blue, green):
        sidecar.api.patch(CONFIG_MAPS, "both", {"data": {sidecar.owner_id: "was here"}})
        with pytest.raises(ApiError, match=r"409.*owned by"):
            sidecar.api.delete(CONFIG_MAPS, "both")

    assert list(stage.api.get(CONFIG_MAPS, "both")["data"]) == ["blue"]


def test_lagging_watch_never_refuses_the_rightful_owner(stage, sandbox, cluster, widgets, backups):
    def answer(exchange):
        seen = exchange.seen
        own = seen.headers["User-Agent"].startswith("baton/")
        if own and "watch" in seen.query and seen.path.endswith(widgets.plural):
            exchange.stay_silent()
        else:
            exchange.forward()

    moved = stage.create("moved", "blue")
    stage.create("leader", "blue")
    stage.api.create(backups, backup("b", "leader"))
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    green = stage.play("green", upstream=gateway.kubeconfig())
    for name in ("moved", "leader"):
        stage.api.patch(widgets, name, {"metadata": {"labels": {KEYS.owner_label: "green"}}})
    new = stage.create("new", "green")
    assert green.metrics()["baton_sidecar_owned_resources"] == 0

    green.api.create(SECRETS, child("moved", moved))
    green.api.create(SECRETS, child("new", new))
    green.api.patch(backups, "b", NOTE)

    assert names(stage.api.list(SECRETS)) == ["moved", "new"]
    assert stage.owner("b", backups) == "green"


def test_follower_is_hidden_fenced_and_moved_with_its_leader(stage, backups):
    stage.create("w", "blue")
    stage.create("stays", "blue")
    made = stage.api.create(backups, backup("b", "w"))
    stage.api.create(backups, backup("other", "stays"))
    blue, green = stage.play("blue"), stage.play("green")
    blue_watch, green_watch = blue.watch(backups), green.watch(backups)
    for name in ("b", "other"):
        blue_watch.wait_for("ADDED", name)

    assert green.api.list(backups) == []
    with refused_for("blue"):
        green.api.patch(backups, "b", NOTE)
    with refused_for("blue"):
        green.api.create(backups, backup("early", "w"))
    blue.api.create(SECRETS, child("by-blue", made))

    stage.move("w", "green")

    green_watch.wait_for("ADDED", "b")
    blue_watch.wait_for("DELETED", "b")
    with refused_for("green"):
        blue.api.delete(SECRETS, "by-blue")
    green.api.patch(SECRETS, "by-blue", NOTE)
    green.api.create(backups, backup("new", "w"))
    green.api.patch(backups, "new", {"status": {"phase": "Running"}}, "status")
    assert names(green.api.list(backups)) == ["b", "new"]
    assert names(blue.api.list(backups)) == ["other"]
    assert KEYS.found_in(blue_watch.events + green_watch.events) == []


def test_follower_is_looked_at_again_when_a_move_is_called_off(stage, backups, sandbox, cluster):
    widget = stage.create("w", "blue")
    stage.api.create(backups, backup("b", "w"))
    blue, _ = stage.play("blue", quiet_timeout="200ms"), stage.play("green")
    watch = blue.watch(backups)
    watch.wait_for("ADDED", "b")
    webhook = SlowWebhook(sandbox, cluster, stage.api.namespace, SECRETS)

    with ThreadPoolExecutor() as pool:
        pool.submit(blue.api.create, SECRETS, child("slow", widget))
        try:
            webhook.wait_for_write()
            stage.desire("w", "green")
            closed = 'baton_sidecar_waiting_resources{reason="WritesInFlight"}'
            wait_for(lambda: blue.metrics()[closed], "the fence to close")
            with pytest.raises(ApiError, match=r"409.*being handed"):
                blue.api.patch(backups, "b", NOTE)
            stage.desire("w", "blue")
            watch.wait_for("MODIFIED", "b")
        finally:
            webhook.release()

    blue.api.patch(backups, "b", NOTE)
    assert stage.owner("b", backups) == "blue"


def test_follower_with_no_leader_is_the_default_owners_until_one_appears(stage, backups):
    stage.api.create(backups, backup("b", "w"))
    stage.api.create(backups, "nameless")
    blue, green = stage.play("blue"), stage.play("green")
    watch = blue.watch(backups)
    for name in ("b", "nameless"):
        watch.wait_for("ADDED", name)
        blue.api.patch(backups, name, NOTE)
        with refused_for("blue"):
            green.api.patch(backups, name, NOTE)

    stage.create("w", "green")

    green.watch(backups).wait_for("ADDED", "b")
    with refused_for("green"):
        blue.api.patch(backups, "b", NOTE)
    assert stage.owner("nameless", backups) == "blue"


def test_last_owner_cleans_up_the_followers_of_a_deleted_leader(stage, backups):
    stage.create("w", "green")
    stage.api.create(backups, backup("b", "w"))
    stage.play("blue")
    green = stage.play("green")
    green.watch(backups).wait_for("ADDED", "b")

    stage.api.delete(stage.resource, "w")
    green.api.patch(backups, "b", NOTE)
    green.api.delete(backups, "b")

    assert stage.api.list(backups) == []


def test_owners_agree_on_a_follower_whose_leader_only_one_of_them_knew(stage, backups, baton):
    stage.create("w", "blue")
    stage.create("other", "blue")
    stage.api.create(backups, backup("b", "w"))
    blue = stage.play("blue")
    stage.wait_for_owner("b", "blue", backups)
    stage.api.delete(stage.resource, "w")
    stage.play("green")

    baton("handoff", stage.resource, "--all", "--to", "green", "--wait")
    blue.api.patch(backups, "b", NOTE)
    blue.process.stop()

    stage.wait_for_owner("b", "green", backups)
    patches = [w for w in stage.audit.writes(resource=str(backups)) if w.by_baton]
    assert [patch.user for patch in patches] == ["blue", "green"]
