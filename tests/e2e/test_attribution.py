"""Which resource a write belongs to: by label, by a chain of owners, or as a follower's."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import ApiError
from harness.gateway import Exchange, Gateway
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import CHILD_LABEL, child, labelled
from harness.resources import CLUSTER_ROLES, CONFIG_MAPS, PODS, SECRETS, SERVICE_ACCOUNTS
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

NOTE = {"metadata": {"annotations": {"note": "changed"}}}


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


@pytest.fixture
def backups(env, cluster, sandbox):
    """A kind that follows the resource which it names."""
    resource = cluster.create_crd(sandbox, "Backup")
    env.flags["follower"] = f"{resource}=.spec.widget.name"
    return resource


def backup(name, leader):
    return {"metadata": {"name": name}, "spec": {"widget": {"name": leader}}}


def refused_for(owner):
    return pytest.raises(ApiError, match=rf"409.*owned by {owner}")


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def test_child_label_ties_objects_in_any_namespace_or_none(env, cluster, namespace):
    env.flags["child_label"] = CHILD_LABEL
    env.create("w", "green")
    blue, green = env.act_as("blue"), env.act_as("green")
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

    writes = [(write.user, write.verb) for write in env.audit.writes(name=namespace)]
    assert writes == [("green", verb) for verb in ("create", "patch", "delete")] * len(places)


def test_purge_that_reaches_another_owners_child_deletes_nothing(env):
    env.flags["child_label"] = CHILD_LABEL
    for owner in ("blue", "green"):
        env.create(owner, owner)
        env.api.create(SECRETS, labelled(owner, owner))
    blue = env.act_as("blue")
    blue.api.patch(SECRETS, "blue", NOTE)

    with refused_for("green"):
        blue.api.delete_all(SECRETS, labelSelector=CHILD_LABEL)
    assert env.checker().deletes() == []

    blue.api.delete_all(SECRETS, labelSelector=f"{CHILD_LABEL}=blue")
    assert names(env.api.list(SECRETS)) == ["green"]


@pytest.mark.parametrize("place", ["query", "body"])
def test_purge_keeps_its_options(env, place):
    def purge(**options):
        if place == "query":
            return blue.api.delete_all(SECRETS, **options)
        body = options | ({"dryRun": ["All"]} if "dryRun" in options else {})
        return blue.api.call("DELETE", SECRETS.path(env.api.namespace), body)

    env.api.create(SECRETS, "s")
    blue = env.act_as("blue")

    purge(dryRun="All")
    assert "deletionTimestamp" not in env.api.get(SECRETS, "s")["metadata"]
    purge(propagationPolicy="Foreground", gracePeriodSeconds=0)
    assert env.api.get(SECRETS, "s")["metadata"]["finalizers"] == ["foregroundDeletion"]


def test_owner_chain_leads_from_a_pod_to_its_resource(env, cluster, sandbox):
    sets = cluster.create_crd(sandbox, "PodSet")
    pod_set = env.api.create(sets, child("set", env.create("w", "green")))
    env.api.create(SERVICE_ACCOUNTS, "default")
    pod = child("pod", pod_set) | {"spec": {"containers": [{"name": "c", "image": "none"}]}}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pod"}}
    evict = PODS.path(env.api.namespace, "pod", "eviction")
    blue, green = env.act_as("blue"), env.act_as("green")

    with refused_for("green"):
        blue.api.create(PODS, pod)
    green.api.create(PODS, pod)
    with refused_for("green"):
        blue.api.patch(PODS, "pod", {"status": {"message": "mine"}}, "status")
    with refused_for("green"):
        blue.api.call("POST", evict, eviction)
    green.api.patch(PODS, "pod", NOTE)
    green.api.call("POST", evict, eviction)

    assert env.checker().histories["w"].writers == ["green"]
    assert not env.api.find(PODS, "pod")


def test_protobuf_body_is_attributed(env, sandbox):
    # kubectl's generators send protobuf, and this one labels its object app=NAME.
    create = ["create", "deployment", "w", "--image=none", "-v=8"]
    env.flags["child_label"] = "app"
    env.create("w", "green")
    blue, green = env.act_as("blue"), env.act_as("green")

    refused = sandbox.kubectl(*create, kubeconfig=blue.kubeconfig, status=1)
    sandbox.kubectl(*create, kubeconfig=green.kubeconfig)

    assert "Content-Type: application/vnd.kubernetes.protobuf" in refused.stderr
    assert "owned by green" in refused.stderr
    assert [write.user for write in env.audit.writes(resource="deployments.apps")] == ["green"]


def test_child_of_two_owners_is_neither_changed_nor_deleted(env):
    parents = [env.create(owner, owner) for owner in ("blue", "green")]
    blue, green = env.act_as("blue"), env.act_as("green")
    green.api.create(CONFIG_MAPS, child("both", *parents))

    for sidecar in (blue, green):
        with pytest.raises(ApiError, match=r"409.*resources of two versions.*--shared"):
            sidecar.api.patch(CONFIG_MAPS, "both", {"data": {sidecar.owner_id: "was here"}})
        with pytest.raises(ApiError, match=r"409.*owned by"):
            sidecar.api.delete(CONFIG_MAPS, "both")

    assert "data" not in env.api.get(CONFIG_MAPS, "both")


def test_annotation_and_name_pattern_tie_an_object(env, sandbox):
    profile = sandbox.path("profile.yaml")
    ties = [{"name": "secrets/data-{name}-*"}]
    profile.write_text(json.dumps({"kinds": [{"resource": str(env.resource), "ties": ties}]}))
    env.flags |= {"profile": profile, "child_annotation": "example.com/for"}
    env.create("db", "blue")
    env.create("db-2", "green")
    annotated = {"metadata": {"name": "tls", "annotations": {"example.com/for": "db-2"}}}
    for secret in (annotated, "data-db-2-0", "data-db-0"):
        env.api.create(SECRETS, secret)
    blue, green = env.act_as("blue"), env.act_as("green")

    for name, owner, other in [
        ("tls", green, blue),
        ("data-db-2-0", green, blue),
        ("data-db-0", blue, green),
    ]:
        with refused_for(owner.owner_id):
            other.api.patch(SECRETS, name, NOTE)
        owner.api.patch(SECRETS, name, NOTE)
        assert env.api.get(SECRETS, name)["metadata"]["annotations"]["note"] == "changed"


@pytest.mark.parametrize("per_kind", [True, False])
def test_two_kinds_may_have_resources_of_one_name(env, cluster, sandbox, per_kind):
    gadgets = cluster.create_crd(sandbox, "Gadget")
    env.flags["resource"] = [str(env.resource), str(gadgets)]
    env.flags["child_label"] = f"{gadgets}={CHILD_LABEL}" if per_kind else CHILD_LABEL
    env.create("main", "blue")
    env.api.create(gadgets, {"metadata": {"name": "main", "labels": {KEYS.owner_label: "green"}}})
    env.api.create(SECRETS, labelled("of-gadget", "main"))
    blue, green = env.act_as("blue"), env.act_as("green")

    with pytest.raises(ApiError, match="409"):
        blue.api.patch(SECRETS, "of-gadget", NOTE)
    if per_kind:
        green.api.patch(SECRETS, "of-gadget", NOTE)
    else:
        with pytest.raises(ApiError, match=r"409.*RESOURCE=KEY"):
            green.api.patch(SECRETS, "of-gadget", NOTE)


def test_protobuf_create_of_a_follower_is_judged_by_its_parent(env, sandbox):
    create = ["create", "deployment", "w", "--image=none", "-v=8"]
    env.flags["follower"] = "deployments.apps=.spec.selector.matchLabels.app"
    env.create("w", "green")
    blue, green = env.act_as("blue"), env.act_as("green")

    refused = sandbox.kubectl(*create, kubeconfig=blue.kubeconfig, status=1)
    sandbox.kubectl(*create, kubeconfig=green.kubeconfig)

    assert "Content-Type: application/vnd.kubernetes.protobuf" in refused.stderr
    assert "owned by green" in refused.stderr


def through_gateway(env, sandbox, cluster, look_up):
    """Starts blue. `look_up(exchange)` answers its sidecar's own reads of the Secret s."""

    def answer(exchange):
        seen = exchange.seen
        own = seen.headers["User-Agent"].startswith("baton/")
        (look_up if own and seen.path.endswith("/secrets/s") else Exchange.forward)(exchange)

    env.api.create(SECRETS, child("s", env.create("w", "blue")))
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    return env.act_as("blue", upstream=gateway.kubeconfig()), gateway


def patch_secret(sidecar, headers=None, **query):
    headers = {"Content-Type": "application/merge-patch+json"} | (headers or {})
    return sidecar.api.request(
        "PATCH", SECRETS.path(sidecar.api.namespace, "s"), NOTE, headers, **query
    )


def test_throttled_look_up_is_passed_on_for_the_client_to_retry(env, sandbox, cluster):
    def throttle(exchange):
        exchange.reply(429, {"kind": "Status", "message": "slow down"}, {"Retry-After": 7})

    blue, _ = through_gateway(env, sandbox, cluster, throttle)

    answer = patch_secret(blue)

    assert (answer.status, answer.headers["Retry-After"]) == (429, "7")


def test_write_whose_timeout_ran_out_in_a_look_up_is_not_sent(env, sandbox, cluster):
    blue, gateway = through_gateway(env, sandbox, cluster, Exchange.stay_silent)

    answer = patch_secret(blue, timeout="300ms")

    assert answer.status == 504 and b"was not sent" in answer.body
    assert [r for r in gateway.requests if r.method == "PATCH" and "secrets" in r.path] == []


def test_operator_that_may_only_impersonate_is_attributed(env, sandbox, cluster):
    def only_as_tenant(exchange):
        if exchange.seen.headers["Impersonate-User"] == "tenant":
            exchange.forward()
        else:
            exchange.reply(403, {"kind": "Status", "message": "forbidden"})

    env.create("other", "green")
    blue, _ = through_gateway(env, sandbox, cluster, only_as_tenant)

    assert patch_secret(blue).status == 409
    assert patch_secret(blue, {"Impersonate-User": "tenant"}).status == 200


def test_lagging_watch_never_refuses_the_rightful_owner(env, sandbox, cluster, widgets, backups):
    def answer(exchange):
        seen = exchange.seen
        own = seen.headers["User-Agent"].startswith("baton/")
        if own and "watch" in seen.query and seen.path.endswith(widgets.plural):
            exchange.stay_silent()
        else:
            exchange.forward()

    moved = env.create("moved", "blue")
    env.create("leader", "blue")
    env.api.create(backups, backup("b", "leader"))
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    green = env.act_as("green", upstream=gateway.kubeconfig())
    for name in ("moved", "leader"):
        env.api.patch(widgets, name, {"metadata": {"labels": {KEYS.owner_label: "green"}}})
    new = env.create("new", "green")
    assert green.metrics()["baton_sidecar_owned_resources"] == 0

    green.api.create(SECRETS, child("moved", moved))
    green.api.create(SECRETS, child("new", new))
    green.api.patch(backups, "b", NOTE)

    assert names(env.api.list(SECRETS)) == ["moved", "new"]
    assert env.owner("b", backups) == "green"


def test_follower_is_hidden_fenced_and_moved_with_its_leader(env, backups):
    env.create("w", "blue")
    env.create("stays", "blue")
    made = env.api.create(backups, backup("b", "w"))
    env.api.create(backups, backup("other", "stays"))
    blue, green = env.act_as("blue"), env.act_as("green")
    blue_watch, green_watch = blue.watch(backups), green.watch(backups)
    for name in ("b", "other"):
        blue_watch.wait_for("ADDED", name)

    assert green.api.list(backups) == []
    with refused_for("blue"):
        green.api.patch(backups, "b", NOTE)
    with refused_for("blue"):
        green.api.create(backups, backup("early", "w"))
    blue.api.create(SECRETS, child("by-blue", made))

    env.move("w", "green")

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


def test_follower_is_looked_at_again_when_a_move_is_called_off(env, backups, sandbox, cluster):
    widget = env.create("w", "blue")
    env.api.create(backups, backup("b", "w"))
    blue, _ = env.act_as("blue", quiet_timeout="200ms"), env.act_as("green")
    watch = blue.watch(backups)
    watch.wait_for("ADDED", "b")
    webhook = SlowWebhook(sandbox, cluster, env.api.namespace, SECRETS)

    with ThreadPoolExecutor() as pool:
        pool.submit(blue.api.create, SECRETS, child("slow", widget))
        try:
            webhook.wait_for_write()
            env.set_desired_owner("w", "green")
            closed = 'baton_sidecar_waiting_resources{reason="WritesInFlight"}'
            wait_for(lambda: blue.metrics()[closed], "the fence to close")
            with pytest.raises(ApiError, match=r"409.*being handed"):
                blue.api.patch(backups, "b", NOTE)
            env.set_desired_owner("w", "blue")
            watch.wait_for("MODIFIED", "b")
        finally:
            webhook.release()

    blue.api.patch(backups, "b", NOTE)
    assert env.owner("b", backups) == "blue"


def test_follower_with_no_leader_is_the_default_owners_until_one_appears(env, backups):
    env.api.create(backups, backup("b", "w"))
    env.api.create(backups, "nameless")
    blue, green = env.act_as("blue"), env.act_as("green")
    watch = blue.watch(backups)
    for name in ("b", "nameless"):
        watch.wait_for("ADDED", name)
        blue.api.patch(backups, name, NOTE)
        with refused_for("blue"):
            green.api.patch(backups, name, NOTE)

    env.create("w", "green")

    green.watch(backups).wait_for("ADDED", "b")
    with refused_for("green"):
        blue.api.patch(backups, "b", NOTE)
    assert env.owner("nameless", backups) == "blue"


def test_last_owner_cleans_up_the_followers_of_a_deleted_leader(env, backups):
    env.create("w", "green")
    env.api.create(backups, backup("b", "w"))
    env.act_as("blue")
    green = env.act_as("green")
    green.watch(backups).wait_for("ADDED", "b")

    env.api.delete(env.resource, "w")
    green.api.patch(backups, "b", NOTE)
    green.api.delete(backups, "b")

    assert env.api.list(backups) == []


def test_owners_agree_on_a_follower_whose_leader_only_one_of_them_knew(env, backups, baton):
    env.create("w", "blue")
    env.create("other", "blue")
    env.api.create(backups, backup("b", "w"))
    blue = env.act_as("blue")
    env.wait_for_owner("b", "blue", backups)
    env.api.delete(env.resource, "w")
    env.act_as("green")

    baton("handoff", env.resource, "--all", "--to", "green", "--wait")
    blue.api.patch(backups, "b", NOTE)
    blue.process.stop()

    env.wait_for_owner("b", "green", backups)
    patches = [w for w in env.audit.writes(resource=str(backups)) if w.by_baton]
    assert [patch.user for patch in patches] == ["blue", "green"]


@pytest.mark.parametrize("style", ["patch", "put"])
def test_a_remembered_owner_counts_only_while_the_child_is_unchanged(env, style):
    def write(value):
        if style == "patch":
            return blue.api.patch(CONFIG_MAPS, "settings", {"data": {"value": value}})
        return blue.api.put(CONFIG_MAPS, latest | {"data": {"value": value}})

    def reads():
        env.audit.writes()
        return len(env.audit.requests(user="blue", resource="configmaps", verb="get"))

    mine, theirs = env.create("mine", "blue"), env.create("theirs", "green")
    latest = env.api.create(CONFIG_MAPS, child("settings", mine))
    blue, _ = env.act_as("blue"), env.act_as("green")
    for value in "abcde":
        latest = write(value)
    assert reads() == 2

    env.api.patch(CONFIG_MAPS, "settings", child("settings", theirs))

    with pytest.raises(ApiError, match="409"):
        write("f")
    assert env.api.get(CONFIG_MAPS, "settings")["data"] == {"value": "e"}
    env.api.patch(CONFIG_MAPS, "settings", child("settings", mine))
    latest = env.api.get(CONFIG_MAPS, "settings")
    assert write("g")["data"] == {"value": "g"}
