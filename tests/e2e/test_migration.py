"""GroupMigration, with the stock garbage collector running wherever something is deleted."""

from dataclasses import replace
from functools import partial

import pytest

from harness.audit import WRITE_VERBS
from harness.cluster import unique
from harness.controller import ACCOUNT, Installation
from harness.gateway import Gateway
from harness.migration import (
    MIGRATED_TO,
    MIGRATIONS,
    Move,
    annotations,
    condition,
    is_housekeeping,
    obstacles,
    owner_uids,
    owners,
    uid,
)
from harness.resources import (
    CLUSTER_ROLES,
    CONFIG_MAPS,
    CRDS,
    DEPLOYMENTS,
    PODS,
    REPLICA_SETS,
    SECRETS,
    SERVICES,
    Resource,
    owner_reference,
)
from harness.waiting import wait_for

API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService", False)
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
SSP_KINDS = [
    "KubevirtTemplateValidator",
    "KubevirtNodeLabellerBundle",
    "KubevirtMetricsAggregation",
    "KubevirtCommonTemplatesBundle",
]


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "migration")


@pytest.fixture
def move(sandbox, installation, namespace):
    return Move(sandbox, installation, namespace)


def create_operands(move, api, owner):
    name = owner["kind"].lower()
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
    bodies = {
        DEPLOYMENTS: {"spec": {"selector": {"matchLabels": labels}, "template": pod}},
        SERVICES: {"spec": {"ports": [{"port": 443}]}},
        CONFIG_MAPS: {"data": {"of": name}},
    }
    return {kind: move.create(kind, name, owner, api=api, **body) for kind, body in bodies.items()}


def version(obj):
    return int(obj["metadata"]["resourceVersion"])


def verdict(target, observed):
    available = {"type": "Available", "status": "True"}
    return {"conditions": [available], "targetVersion": target, "observedVersion": observed}


def test_ssp_moves_four_kinds_with_and_without_twins(move, cluster, sandbox, kubeconfig):
    pairs = [
        (move.define(kind, group="kubevirt.io"), move.define(kind, group="ssp.kubevirt.io"))
        for kind in SSP_KINDS
    ]
    move.start_collector("deployment", "replicaset")
    plain, twinned = move.api, cluster.api.within(cluster.create_namespace())
    for kind in (PODS, REPLICA_SETS, DEPLOYMENTS):
        sandbox.callback(twinned.delete_all, kind, gracePeriodSeconds=0)
    families, twins = [], {}
    for api in (plain, twinned):
        for old, new in pairs:
            original = move.create(
                old, "ssp", api=api, spec={"version": "v1"}, status=verdict("v1.0.21", "v1.0.21")
            )
            families.append((api, new, create_operands(move, api, original)))
            if api is twinned:
                twins[new] = move.create(new, "ssp", api=api, spec={"version": "v1", "more": 1})

    def pods():
        return {uid(pod) for api in (plain, twinned) for pod in api.list(PODS)}

    wait_for(lambda: len(pods()) == len(families), "a pod for each Deployment")
    pods_before = pods()
    move.start_controller()
    spec = {
        "targetVersion": "v1.0.36",
        "holdAnnotations": {"kubevirt.io/operator.paused": "true"},
        "waitFor": {"condition": "Available"},
        "retire": "Definition",
    }
    names = [move.migrate(old, new, **spec) for old, new in pairs]
    waiter = sandbox.start_baton("wait", f"--kubeconfig={kubeconfig}", f"{MIGRATIONS}/{names[0]}")
    for name in names:
        status = move.until_phase(name, "Waiting")
        assert status["targetVersion"] == "v1.0.36"
        assert status["operatorVersion"] in sandbox.baton("version").stdout.split()
        assert (status["counts"]["migrated"], status["counts"]["waiting"]) == (2, 2)

    # The new operator is Available, but has not finished its own upgrade.
    for api, new, _ in families:
        api.patch(new, "ssp", {"status": verdict("v1.0.36", "v1.0.21")}, "status")
    move.until(names[0], lambda s: '"v1.0.21"' in condition(s, "Progressing")["message"], "why")
    assert waiter.running
    assert not move.writes(verb="delete")
    for api, new, _ in families:
        api.patch(new, "ssp", {"status": verdict("v1.0.36", "v1.0.36")}, "status")
    assert waiter.wait() == 0
    assert not move.api.find(CRDS, str(pairs[0][0]))

    for name, (old, new) in zip(names, pairs, strict=True):
        assert move.until_phase(name, "Completed")["observedVersion"] == "v1.0.36"
        assert not move.api.find(CRDS, str(old))
        assert uid(twinned.get(new, "ssp")) == uid(twins[new])
        assert twinned.get(new, "ssp")["spec"] == twins[new]["spec"]
        assert plain.get(new, "ssp")["spec"] == {"version": "v1"}
        *earlier, last = move.writes(resource=str(MIGRATIONS), name=name)
        assert not any("observedVersion" in write.response["status"] for write in earlier)
        assert last.received > move.writes(resource=str(CRDS), name=str(old))[0].received
    move.await_collection()
    for api, new, operands in families:
        for kind, before in operands.items():
            after = api.get(kind, before["metadata"]["name"])
            assert uid(after) == uid(before)
            assert owners(after) == [owner_reference(api.get(new, "ssp"))]
    assert pods() == pods_before
    move.check_children([child for *_, operands in families for child in operands.values()])


def test_every_shape_of_family_survives_deleting_the_old_at_the_mark(move):
    old_site, new_site = (move.define(kind, namespaced=False) for kind in ("Site", "Region"))
    old, new, gadgets = move.define(), move.define(), move.define("Gadget")
    move.start_collector()
    api = move.api
    site = move.create(old_site, "site")
    role = move.create(CLUSTER_ROLES, unique("child"), site)
    move.sandbox.callback(api.request, "DELETE", CLUSTER_ROLES.path(name=role["metadata"]["name"]))
    keys = {"labels": {"old.io/tier": "1"}, "annotations": {"old.io/a": "x", "other.io/b": "y"}}
    status = {"serial": 7, "observedGeneration": 1, "conditions": [{"type": "Ready"}]}
    spec = {"big": 2**53 + 1, "text": 'é"<\n', "list": [{}, [], 0.5]}
    a = move.create(old, "a", site, keys, status, spec=spec, extra=True)
    b = move.create(old, "b", a, spec={})
    c = move.create(old, "c")
    twin = move.create(new, "c", c)
    bystander = move.create(SECRETS, "bystander")
    shared = [
        owner_reference(a) | {"blockOwnerDeletion": True},
        *(owner_reference(each) | {"controller": False} for each in (bystander, b)),
    ]
    children = [
        role,
        move.create(gadgets, "gadget", a, spec={"size": 1}),
        move.create(CONFIG_MAPS, "shared", metadata={"ownerReferences": shared}),
        move.create(CONFIG_MAPS, "of-twin", c),
        move.create(SECRETS, "a-tls"),
        move.create(CONFIG_MAPS, "labelled", metadata={"labels": {"old.io/of": "b"}}),
    ]
    move.create(SECRETS, "nobody-tls")
    move.start_controller()
    names = [
        move.migrate(old_site, new_site),
        move.migrate(
            old,
            new,
            adopt=[
                {"resource": "secrets", "name": "$(NAME)-tls"},
                {"resource": "configmaps", "label": "old.io/of"},
            ],
            renameKeys={"old.io/": "new.io/"},
            holdAnnotations={"old.io/paused": "true"},
        ),
    ]
    left = {(old_site, "site"), (old, "a"), (old, "b"), (old, "c")}

    def delete_the_marked():
        for kind, name in list(left):
            if MIGRATED_TO in annotations(api.get(kind, name)):
                api.delete(kind, name)
                left.remove((kind, name))
        return not left

    wait_for(delete_the_marked, "every old resource to be marked", interval=0.005)
    for name in names:
        move.until_phase(name, "Completed")
    move.await_collection()
    move.check_children(children)

    region, new_a, new_b = api.get(new_site, "site"), api.get(new, "a"), api.get(new, "b")
    assert owners(api.get(CLUSTER_ROLES, role["metadata"]["name"])) == [owner_reference(region)]
    assert owners(new_a) == [owner_reference(region)]
    assert owners(new_b) == owners(api.get(gadgets, "gadget")) == [owner_reference(new_a)]
    assert owners(api.get(CONFIG_MAPS, "shared")) == [
        owner_reference(new_a) | {"blockOwnerDeletion": True},
        shared[1],
        owner_reference(new_b) | {"controller": False},
    ]
    assert not owners(api.get(new, "c"))
    assert owner_uids(api.get(CONFIG_MAPS, "of-twin")) == [uid(twin)]
    assert owner_uids(api.get(SECRETS, "a-tls")) == [uid(new_a)]
    assert owner_uids(api.get(CONFIG_MAPS, "labelled")) == [uid(new_b)]
    assert not owners(api.get(SECRETS, "nobody-tls"))

    copied = {"serial": 7, "conditions": [{"type": "Ready"}]}
    assert (new_a["spec"], new_a["extra"], new_a["status"]) == (spec, True, copied)
    assert new_a["metadata"]["labels"] == {"new.io/tier": "1"}
    foreign = {k: v for k, v in annotations(new_a).items() if not k.startswith("baton.dev/")}
    assert foreign == {"new.io/a": "x", "other.io/b": "y"}
    # The old operator is paused before the copy exists, and the new one until all is in place.
    originals, copies = (move.writes(resource=str(kind), name="a") for kind in (old, new))
    held = next(write for write in originals if "old.io/paused" in annotations(write.response))
    lifted = next(write for write in copies if "new.io/paused" not in annotations(write.response))
    assert held.received < copies[0].received
    assert "old.io/paused" in annotations(originals[-1].response)
    assert lifted.response["status"] == copied
    assert all(move.writes(name=n)[0].received < lifted.received for n in ("gadget", "a-tls"))


def test_a_kill_after_each_write_loses_nothing_and_runs_no_finalizer(move):
    old, new = move.define(), move.define()
    move.start_collector()
    finalizers = {"finalizers": ["old.io/teardown"]}
    original = move.create(old, "a", None, finalizers, {"serial": 7}, spec={"size": 1})
    children = [move.create(kind, "child", original) for kind in (CONFIG_MAPS, SECRETS)]
    name = move.migrate(
        old,
        new,
        renameKeys={"old.io/": "new.io/"},
        holdAnnotations={"old.io/paused": "true"},
        retire="Definition",
    )

    def begun():
        return sum(
            request.verb in WRITE_VERBS and not request.dry_run and not is_housekeeping(request)
            for request in move.audit.requests(user=ACCOUNT)
        )

    def sets_off_teardown(event):
        metadata = event["object"]["metadata"]
        return metadata.get("finalizers") and metadata.get("deletionTimestamp")

    # A write that a kill cuts off can take effect yet be logged as failed, so watches decide.
    kinds = (old, new, CONFIG_MAPS, SECRETS)
    watches = [move.sandbox.enter_context(move.api.watch(kind)) for kind in kinds]
    of_old, of_new, *of_children = watches
    lives = 0
    while move.status(name).get("phase") != "Completed":
        before, lives = begun(), lives + 1
        assert lives < 50, move.status(name)
        move.start_controller()
        wait_for(
            lambda before=before: begun() > before or move.status(name).get("observedVersion"),
            "a write",
            interval=0.005,
        )
        move.kill_controller()
        assert not any(map(sets_off_teardown, of_old.events))
    deleted = of_old.wait_for("DELETED", "a")
    assert not any(map(sets_off_teardown, of_old.events))
    assert lives > 5

    move.await_collection()
    copy = move.api.get(new, "a")
    assert (copy["spec"], copy["status"]) == ({"size": 1}, {"serial": 7})
    assert copy["metadata"]["finalizers"] == ["new.io/teardown"]
    assert set(annotations(copy)) == {"baton.dev/migrated-from", "baton.dev/migrated-digest"}
    created = of_new.wait_for("ADDED", "a")
    assert uid(created) == uid(copy)
    for kind, watch, child in zip(kinds[2:], of_children, children, strict=True):
        moved = watch.wait_for("MODIFIED", "child")
        assert version(created) < version(moved) < version(deleted)
        assert moved == move.api.get(kind, "child")
        assert len(watch.of("child")) == 2
        assert (uid(moved), owners(moved)) == (uid(child), [owner_reference(copy)])
    assert not move.api.find(CRDS, str(old))


def test_obstacles_are_named_and_nothing_is_retired_until_they_are_gone(move):
    old, new, api = move.define(), move.define(), move.api
    narrow = {"type": "object", "properties": {"size": {"type": "integer"}}}
    move.set_schema(new, {"type": "object", "properties": {"spec": narrow, "status": narrow}})
    probe = {"metadata": {"name": "probe"}, "unknown": 1}
    wait_for(lambda: "unknown" not in api.create(new, probe, dryRun="All"), "the schema to prune")
    pruned = move.create(old, "pruned", spec={"size": 1, "colour": "red"})
    move.create(CONFIG_MAPS, "of-pruned", pruned)
    move.create(old, "pruned-status", status={"serial": 7})
    move.create(CONFIG_MAPS, "of-twin", move.create(old, "differs", spec={"size": 1}))
    twin = move.create(new, "differs", spec={"size": 2})
    move.create(SECRETS, "unlisted", move.create(old, "parent"))
    move.create(old, "fine", spec={"size": 1})
    move.start_controller()
    name = move.migrate(old, new, children=["configmaps"], retire="Resources")

    found = obstacles(move.until_phase(name, "Blocked"))
    expected = {
        "pruned": ("FieldsWouldBeLost", "spec.colour"),
        "pruned-status": ("FieldsWouldBeLost", "status.serial"),
        "differs": ("TwinDiffers", "spec.size"),
        "parent": ("ChildNotListed", f"secrets {api.namespace}/unlisted"),
    }
    assert set(found) == set(expected)
    for key, (reason, words) in expected.items():
        assert found[key][0] == reason
        assert words in found[key][1]
    assert not {"pruned", "pruned-status", "of-pruned", "unlisted"} & {
        write.name for write in move.writes()
    }
    assert MIGRATED_TO not in annotations(api.get(old, "parent"))
    assert owner_uids(api.get(CONFIG_MAPS, "of-twin")) == [uid(twin)]
    assert api.get(new, "differs")["spec"] == {"size": 2}
    assert not move.writes(verb="delete")

    api.patch(new, "differs", {"spec": {"size": 1}})
    move.set_schema(new, ANYTHING)
    wait_for(lambda: "unknown" in api.create(new, probe, dryRun="All"), "the schema to be wide")
    move.change(name, children=["configmaps", "secrets"])
    assert move.until_phase(name, "Completed")["counts"]["retired"] == 5
    assert api.get(new, "pruned")["spec"] == pruned["spec"]
    assert api.get(new, "pruned-status")["status"] == {"serial": 7}
    assert not api.list(old)
    assert api.find(CRDS, str(old))


def test_paused_then_complete_then_quiet_until_a_child_is_taken_back(move):
    old, new, api = move.define(), move.define(), move.api
    original = move.create(old, "a")
    move.create(CONFIG_MAPS, "child", original)
    move.create(old, "unwanted")
    move.create(old, "differs", spec={"size": 1})
    move.create(new, "differs", spec={"size": 2})
    move.start_controller()
    name = move.migrate(old, new, paused=True)
    assert "observedVersion" not in move.until_phase(name, "Paused")
    assert {write.resource for write in move.writes()} == {str(MIGRATIONS)}

    move.change(name, paused=False)
    status = move.until_phase(name, "Completed")
    assert status["observedVersion"] == status["targetVersion"] == "v1"
    assert list(obstacles(status)) == ["differs"]
    assert len(api.list(old)) == 3

    # A deleted copy is named and not made again, and a restart gives no cause for a write.
    api.delete(new, "unwanted")
    move.until(name, lambda status: "unwanted" in obstacles(status), "the copy to be missed")
    count = len(move.writes())
    move.kill_controller()
    since = move.cluster.audit_log()
    move.start_controller()
    wait_for(lambda: since.requests(user=ACCOUNT, resource=str(new), verb="get"), "a comparison")
    api.patch(CONFIG_MAPS, "child", {"metadata": {"ownerReferences": [owner_reference(original)]}})
    assert f"configmaps {api.namespace}/child" in move.until_degraded(name, "ChildTakenBack")
    assert "takenBack" in move.writes()[count].response["status"]

    api.delete(old, "differs")
    api.delete(old, "unwanted")
    move.change(name, retire="Resources")
    move.until_degraded(name, "ChildTakenBack")
    move.until_phase(name, "Completed")
    assert owner_uids(api.get(CONFIG_MAPS, "child")) == [uid(api.get(new, "a"))]
    assert not api.find(new, "unwanted")
    # Retiring waits until the alarm is over, and then for a live read.
    alarm = [
        write
        for write in move.writes(resource=str(MIGRATIONS))
        if "takenBack" in write.response["status"]
    ][-1]
    retired = move.writes(verb="delete")[0]
    reads = since.requests(user=ACCOUNT, resource="configmaps", verb="list")
    cleared = next(w for w in move.writes(resource=str(MIGRATIONS)) if w.received > alarm.received)
    assert any(cleared.received < read.received < retired.received for read in reads)


def test_the_old_status_beats_a_default_but_is_no_verdict_of_the_new_operator(move):
    old, new = move.define(), move.define()
    phase = {"type": "string", "default": "Pending"}
    steps = {"type": "array", "items": {"type": "string"}, "default": ["waiting"]}
    status = ANYTHING | {"default": {}, "properties": {"phase": phase, "steps": steps}}
    move.set_schema(new, ANYTHING | {"properties": {"status": status}})
    wait_for(lambda: "status" in move.api.create(new, "probe", dryRun="All"), "the default")
    move.create(old, "a", status={"phase": "Running"})
    move.create(old, "b", status={"phase": "Pending", "targetVersion": "1", "observedVersion": "1"})
    move.create(old, "c", status={"steps": ["restored"]})
    move.start_controller()

    name = move.migrate(old, new, targetVersion="2")

    assert move.until_phase(name, "Waiting")["counts"]["waiting"] == 1
    assert move.api.get(new, "a")["status"] == {"phase": "Running", "steps": ["waiting"]}
    assert move.api.get(new, "c")["status"] == {"phase": "Pending", "steps": ["restored"]}
    move.api.patch(new, "b", {"status": verdict("2", "2")}, "status")
    move.until_phase(name, "Completed")


def test_an_edit_while_the_copy_is_unfinished_stops_retiring(move):
    old, new = move.define(), move.define()
    move.create(SECRETS, "unlisted", move.create(old, "a", spec={"size": 1}))
    move.start_controller()
    name = move.migrate(old, new, children=["configmaps"], retire="Resources")
    assert obstacles(move.until_phase(name, "Blocked"))["a"][0] == "ChildNotListed"

    move.api.patch(old, "a", {"spec": {"size": 2}})
    move.change(name, children=["secrets"])

    assert "spec.size" in move.until_degraded(name, "TwinDiffers")
    assert move.api.get(old, "a")["spec"] == {"size": 2}


def test_a_copy_left_unfinished_by_a_deleted_original_is_named(move):
    old, new = move.define(), move.define()
    move.create(new, "a", metadata={"annotations": {"baton.dev/migrating": "true"}})
    move.start_controller()

    assert "deleted before" in move.until_degraded(move.migrate(old, new), "OriginalDeleted")


def test_a_copy_whose_parent_was_left_behind_gets_no_children(move):
    old, new, api = move.define(), move.define(), move.api
    stale, parent = (move.create(kind, "parent") for kind in (SECRETS, CONFIG_MAPS))
    original = move.create(old, "a", parent)
    move.create(CONFIG_MAPS, "child", original)
    # As if the copy had been on its way while another migration moved the original's parent.
    marks = {"baton.dev/migrated-from": uid(original), "baton.dev/migrating": "true"}
    copy = move.create(new, "a", stale, {"annotations": marks})
    move.start_controller()
    name = move.migrate(old, new)
    assert obstacles(move.until(name, obstacles, "an obstacle"))["a"][0] == "OwnersDiffer"
    assert owner_uids(api.get(CONFIG_MAPS, "child")) == [uid(original)]
    api.patch(new, "a", {"metadata": {"ownerReferences": owners(original)}})
    move.until(name, lambda status: status["counts"]["migrated"], "it to be marked")
    assert owner_uids(api.get(CONFIG_MAPS, "child")) == [uid(copy)]


def test_an_absent_kind_is_success_and_an_unreadable_one_is_not(move, cluster):
    old, new, empty, hidden, frozen = (move.define() for _ in range(5))
    move.create(frozen, "b")
    move.create(hidden, "child", move.create(old, "a"))
    groups = {"", *(group["name"] for group in move.api.call("GET", "/apis")["groups"])}
    writable = sorted(groups - {hidden.group, frozen.group})
    rules = [
        {"apiGroups": writable, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [frozen.group], "resources": ["*"], "verbs": ["get", "list", "watch"]},
    ]
    move.start_controller(kubeconfig=cluster.kubeconfig(ACCOUNT, rules, token=True))
    missing = move.migrate(replace(old, group="missing.example.com"), new, retire="Definition")
    emptied = move.migrate(empty, new)
    forbidden = move.migrate(hidden, new, retire="Definition")
    blind = move.migrate(old, new, retire="Definition")
    for name in (missing, emptied):
        status = move.until_phase(name, "Completed")
        assert (status["observedVersion"], status["counts"]["total"]) == ("v1", 0)
    assert hidden.plural in move.until_degraded(forbidden, "CannotWatch")
    assert hidden.group in move.until_degraded(blind, "KindNotChecked")

    # With the kind ruled out as a child, the resource moves, but is still not retired.
    wait_for(lambda: move.api.find(new, "a"), "the copy")
    assert MIGRATED_TO not in annotations(move.api.get(old, "a"))
    move.change(blind, children=["configmaps"])
    status = move.until(blind, lambda status: status["counts"]["migrated"], "it to be marked")
    assert condition(status, "Degraded")["reason"] == "KindNotChecked"
    assert not move.writes(verb="delete")

    # A refused write is tried again, without the resource being read anew each time.
    refused = move.migrate(frozen, new, children=["secrets"], holdAnnotations={"paused": "true"})
    assert "cannot hold" in move.until_degraded(refused, "WriteRefused")
    requests = partial(move.audit.requests, user=ACCOUNT, resource=str(frozen))
    wait_for(lambda: len(requests(verb="patch")) >= 3, "more attempts")
    assert len(requests(verb="get")) == 1


def test_every_kind_is_listed_a_few_at_a_time_and_silent_ones_hold_up_no_other(move, sandbox):
    old, new = move.define(), move.define()
    move.create(old, "a")
    gateway, lists = Gateway(sandbox, move.cluster), []

    def answer(exchange):
        if "PartialObjectMetadataList" not in exchange.seen.headers["Accept"]:
            return exchange.forward()
        lists.append(exchange.seen)
        return exchange.stay_silent()

    gateway.answer = answer
    move.start_controller(kubeconfig=gateway.kubeconfig())
    move.migrate(old, new)
    wait_for(lambda: len(lists) > 4, "the silent lists to lose their turn")
    assert lists[4].time - lists[0].time >= 1  # A turn lasts 2 s.


def test_it_goes_on_when_a_watch_that_failed_is_back_with_nothing_to_tell(move, sandbox):
    old, new = move.define(), move.define()
    move.create(old, "a")
    gateway = Gateway(sandbox, move.cluster)
    gateway.answer = lambda it: (
        it.reply(503) if old.group in it.seen.path and "watch" in it.seen.query else it.forward()
    )
    move.start_controller(kubeconfig=gateway.kubeconfig())
    name = move.migrate(old, new)
    move.until_degraded(name, "CannotWatch")
    gateway.answer = lambda it: it.forward()
    move.until_phase(name, "Completed")


def test_a_dead_api_service_holds_up_retiring_until_it_is_deleted(move, sandbox):
    old, new, group = move.define(), move.define(), f"{unique('dead')}.example.com"
    move.create(old, "a")
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    service = {"namespace": move.api.namespace, "name": "absent"}
    move.create(API_SERVICES, f"v1.{group}", spec=spec | {"service": service})

    def listed():
        aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        return group in str(move.api.call("GET", "/apis", headers={"Accept": aggregated}))

    def remove():
        move.api.request("DELETE", API_SERVICES.path(name=f"v1.{group}"))
        wait_for(lambda: not listed(), "the dead group to leave discovery")

    sandbox.callback(remove)
    wait_for(listed, "the dead group to be in discovery")
    move.start_controller()
    name = move.migrate(old, new, retire="Resources")
    assert f"{group}/v1" in move.until_degraded(name, "KindNotChecked")
    wait_for(lambda: move.api.find(new, "a"), "the copy")
    assert MIGRATED_TO not in annotations(move.api.get(old, "a"))
    remove()
    move.until_phase(name, "Completed")
    assert not move.api.list(old)
