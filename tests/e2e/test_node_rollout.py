"""Node rollouts, with the real scheduler and controllers, and Baton in pods that reboots kill."""

import threading
import time

import pytest

from harness.api import ApiError
from harness.bottlerocket import Bottlerocket
from harness.controller import LEASE
from harness.gateway import Gateway
from harness.kubelet import is_ready
from harness.node_checker import EXCLUDED, TAINT, NodeChecker, is_cordoned, marks, version
from harness.node_pool import NODE_ROLLOUTS, NODE_UPDATES, VERSION, ControlPlane, Pool
from harness.resources import DAEMON_SETS, DEPLOYMENTS, DISRUPTION_BUDGETS, EVENTS, NODES, PODS
from harness.waiting import TIMEOUT, wait_for


@pytest.fixture(scope="module")
def plane(shared_cluster, module_sandbox):
    return ControlPlane(module_sandbox, shared_cluster)


@pytest.fixture
def pool(sandbox, plane, namespace):
    return Pool(sandbox, plane, namespace)


def populate(pool, others, **options):
    """The controller is on the node a, which would be the first by name."""
    pool.add("a")
    pool.install()
    pool.add(others, **options)
    wait_for(pool.leader, "a leader")


def condition(status, kind):
    return next(each for each in status["conditions"] if each["type"] == kind)


def await_reason(pool, kind, reason):
    status = pool.await_status(lambda s: condition(s, kind)["reason"] == reason, reason)
    return condition(status, kind)["message"]


def await_marks(pool, letter, wanted):
    name = pool.name(letter)
    wait_for(lambda: marks(pool.api.get(NODES, name)) == wanted, f"{name} to have {wanted}")


def retry(pool, letters):
    status = {"retry": [pool.name(letter) for letter in letters]}
    pool.api.patch(NODE_ROLLOUTS, "all", {"status": status}, "status")


def forbid_disruption(pool, pods):
    spec = {"minAvailable": pods, "selector": {}}
    pool.api.create(DISRUPTION_BUDGETS, {"metadata": {"name": "quorum"}, "spec": spec})
    wait_for(
        lambda: pool.api.get(DISRUPTION_BUDGETS, "quorum")["status"]["currentHealthy"] == pods,
        "the budget to be counted",
    )


def assert_at_rest(pool):
    """For as long as the leader takes to renew its Lease twice, and agents to check many times."""
    audit = pool.cluster.audit_log()
    wait_for(lambda: len(audit.writes(name=LEASE, verb="update")) >= 2, "two renewals")
    others = [r for r in audit.writes(by_baton=True) if r.name != LEASE]
    assert [r for r in others if r.resource != "events"] == []


def test_six_nodes_at_one_two_and_all_at_a_time(pool):
    populate(pool, "bcdef")
    pool.deploy("web", 6)
    pool.start(paused=True)
    for max_unavailable, at_once in [(1, 1), (2, 2), ("100%", 5)]:
        checker = NodeChecker(pool)
        pool.change(paused=True, maxUnavailable=max_unavailable)
        pool.await_due(0)
        pool.make_due("abcdef")
        assert pool.await_due(6)["phase"] == "Paused"
        # The first nodes stay down until as many are down as may be.
        nodes = pool.kubelet.nodes.values()
        for node in nodes:
            node.down_time = None
        pool.change(paused=False)
        wait_for(lambda j=checker, n=at_once: len(j.reboots()) >= n, f"{at_once} nodes to be down")
        for node in nodes:
            node.down_time = 0.1
        pool.await_done()

        checker.assert_updated("abcdef", at_once)
        assert checker.most_unavailable() == at_once
        checker.assert_home_last()
        checker.assert_moved_once()
        for node in filter(is_cordoned, checker.history()):
            assert marks(node) | {"taint"} == {"cordon", "taint", "exclusion", "annotation"}
    labels = [node["metadata"]["labels"] for node in pool.api.list(NODES)]
    assert [each["baton.dev/update-available"] for each in labels] == ["false"] * 6
    assert_at_rest(pool)


def test_two_nodes_of_which_the_other_is_slow_to_notice_and_to_return(pool):
    populate(pool, "b")
    pool.deploy("web", 2)
    pool.start(maxUnavailable=2, drain={"excludeFromLoadBalancers": False})
    pool.await_due(0)
    checker = NodeChecker(pool)
    other = pool.node("b")
    other.down_time, other.stays_ready = None, True

    pool.agent("b").pause()
    pool.make_due("ab")
    assert other.name in await_reason(pool, "Progressing", "AwaitingAgents")
    pool.agent("b").resume()
    wait_for(lambda: other.reboots, "the reboot")
    status = pool.await_status(lambda s: s["active"], "the slot")
    assert [slot["node"] for slot in status["active"]] == [other.name]
    other.power_on()
    pool.await_done()

    checker.assert_updated("ab", 1)
    checker.assert_home_last()
    checker.assert_moved_once()
    assert not any("exclusion" in marks(node) for node in checker.history())


def test_a_check_holds_back_the_next_node_and_not_the_one_under_way(pool):
    populate(pool, "bc")
    first = pool.node("b")
    first.down_time = None

    def report(health):
        pool.api.patch(NODE_ROLLOUTS, "all", {"metadata": {"labels": {"store": health}}})

    # The rollout itself is a custom resource that the controller may read.
    resource = {"name": "noderollouts/none", "healthy": [".metadata.labels.store=ok"]}
    checks = [{"name": "store", "interval": "1s", "resource": resource}]
    pool.start(checks=checks)
    pool.make_due("bc")
    assert "not found" in await_reason(pool, "Progressing", "CheckUnavailable")
    assert not first.reboots

    resource["name"] = "noderollouts/all"
    report("ok")
    pool.change(checks=checks)
    wait_for(lambda: first.reboots, "the first reboot")
    report("bad")
    pool.await_status(lambda s: "store is bad" in str(s["conditions"]), "the check to be named")
    first.power_on()
    assert "the check store" in await_reason(pool, "Progressing", "CheckFailing")
    await_marks(pool, "b", set())
    assert "lastNodeEndedAt" in pool.await_due(1)
    assert not pool.node("c").reboots
    report("ok")
    pool.await_done()
    assert pool.node("c").reboots


def test_a_pod_that_tolerates_every_taint_is_evicted_once(pool):
    populate(pool, "b")
    (first,) = pool.deploy("anywhere", 1, "b", tolerations=[{"operator": "Exists"}])
    audit = pool.cluster.audit_log()
    pool.make_due("b")

    pool.start()

    wait_for(lambda: pool.node("b").reboots, "the reboot")
    pool.await_done()
    evicted = {request.name for request in audit.writes(subresource="eviction")}
    assert evicted == {first["metadata"]["name"]}


def test_one_node_is_refused_or_updated_without_a_drain(pool):
    populate(pool, "")
    pool.deploy("dns", 1)
    forbid_disruption(pool, 1)
    checker = NodeChecker(pool)
    pool.make_due("a")
    pool.start(lastNode="Refuse")
    message = await_reason(pool, "Degraded", "NowhereToGo")
    assert "this is the only node" in message
    assert "lastNode" in message
    assert not any(map(marks, checker.history()))

    pool.change(lastNode="InPlace")
    retry(pool, "a")
    pool.await_done()
    checker.assert_updated("a", 1, stayed=["controller", "workload"])
    checker.assert_stayed()
    assert not checker.evictions()


@pytest.mark.parametrize(
    "others",
    [
        pytest.param({"taints": [{"key": "taken", "effect": "NoSchedule"}]}, id="tainted"),
        pytest.param({"allocatable": {"cpu": "12m"}}, id="full"),  # The agent asks for 5m.
    ],
)
def test_with_nowhere_to_go_the_controller_stays(pool, others):
    populate(pool, "bc", **others)
    pool.deploy("web", 1, "a")
    pool.node("a").on_boot.append(pool.plane.installation.drop_lease)
    checker = NodeChecker(pool)
    pool.make_due("abc")
    pool.start(maxUnavailable="100%", paused=True)
    pool.await_due(3)
    pool.change(paused=False)
    pool.await_done()

    checker.assert_home_last()
    checker.assert_updated("abc", 2, stayed=["controller"])
    checker.assert_stayed()
    assert TAINT not in [taint["key"] for taint in pool.node("a").reboots[0].taints]
    (pod,) = pool.pods("controller")
    assert pod["metadata"]["labels"] == checker.first_leader["metadata"]["labels"]
    assert pod["metadata"]["ownerReferences"] == checker.first_leader["metadata"]["ownerReferences"]


def test_the_controller_is_killed_after_each_of_its_writes(pool, sandbox, cluster):
    gateway, turn, kills = Gateway(sandbox, cluster), threading.Lock(), []
    identity = {"Impersonate-User": pool.plane.installation.user, "User-Agent": "baton/relayed"}

    def send(seen):
        headers = identity | {key: seen.headers[key] for key in ("Accept", "Content-Type")}
        return cluster.api.request(seen.method, seen.target, seen.body or None, headers)

    def answer(exchange):
        seen = exchange.seen
        if "watch" in seen.query:
            exchange.forward(**identity)
        elif seen.method == "GET" or any(x in seen.path for x in ("leases", "events", "reviews")):
            reply = send(seen)
            exchange.reply(reply.status, reply.body, {"Content-Type": "application/json"})
        else:
            exchange.hang_up()
            with turn:
                # Of the writes that it sent at once, only the first arrives.
                if not (kills and seen.time < kills[-1]) and (leader := pool.leader()):
                    send(seen)
                    pool.kubelet.process(leader).kill()
                    pool.plane.installation.drop_lease()
                    kills.append(time.monotonic())

    gateway.answer = answer
    pool.kubelet.variables["controller"] = {"KUBERNETES_SERVICE_PORT": str(gateway.port)}
    populate(pool, "b")
    pool.deploy("web", 1, "a")
    checker = NodeChecker(pool)
    # Its own node takes every kind of write that any other does, and those of the move.
    pool.make_due("a")
    pool.start(nodeSelector={"matchLabels": {"kubernetes.io/hostname": pool.name("a")}})
    wait_for(checker.reboots, "the reboot", 5 * TIMEOUT)
    pool.await_done()
    with turn:
        gateway.answer = lambda exchange: exchange.forward(**identity)

    checker.assert_updated("a", 1)
    assert len(checker.leaders()) == 2
    assert [pod["spec"]["nodeName"] for pod in pool.pods("controller")] == [pool.name("b")]
    assert len(kills) > 15


def test_a_blocking_pod_holds_its_node_back_and_no_other(sandbox, pool):
    populate(pool, "bc")
    (backup,) = pool.deploy("backup", 1, "b")
    checker = NodeChecker(pool)
    pool.start(
        paused=True, drain={"timeout": "2s", "blockingPods": {"matchLabels": {"app": "backup"}}}
    )
    pool.make_due("bc")
    sandbox.baton("node", "resume", "all", kubeconfig=pool.cluster.admin)

    def only_b_is_left(status):
        return pool.node("c").reboots and "drain.blockingPods" in str(status.get("setbacks"))

    pool.await_status(only_b_is_left, "b to be postponed, and c to be updated")
    assert not pool.node("b").reboots
    assert not checker.audit.writes(name=backup["metadata"]["name"], subresource="eviction")
    pool.api.patch(DEPLOYMENTS, "backup", {"spec": {"replicas": 0}})
    pool.await_done()
    assert len(pool.node("b").reboots) == 1


def test_blocked_drains_are_named_and_undone_and_other_nodes_go_on(pool):
    populate(pool, "bcd")
    pods = {x: pool.deploy(f"db-{x}", 1, x)[0]["metadata"]["name"] for x in "bc"}
    forbid_disruption(pool, 2)
    pool.start(paused=True, drain={"timeout": "2s"})
    pool.make_due("bcd")
    pool.await_due(3)
    checker = NodeChecker(pool)
    pool.change(paused=False)

    def is_explained(letter):
        writes = checker.audit.writes(resource=str(NODE_ROLLOUTS), subresource="status")
        return any(
            (each["node"], each["reason"]) == (pool.name(letter), "DrainTimedOut")
            and pods[letter] in each["message"]
            and "disruption budget quorum" in each["message"]
            for write in writes
            for each in write.response["status"]["setbacks"]
        )

    # Each is due again by the time that the other has timed out.
    wait_for(lambda: pool.node("d").reboots, "the node that nothing blocks to reboot")
    wait_for(lambda: all(map(is_explained, pods)), "the pods and the budget to be named")
    pool.change(paused=True)
    pool.await_status(lambda s: s["phase"] == "Paused", "the pause")
    for letter, pod in pods.items():
        await_marks(pool, letter, set())
        assert is_ready(pool.api.get(PODS, pod))
    checker.assert_updated("d", 1)
    assert not any(request.accepted_write for request in checker.evictions())
    events = pool.cluster.api.list(EVENTS, fieldSelector="reason=DrainTimedOut")
    assert any(pool.name("b") in event["message"] for event in events)

    # A deleted rollout restores its nodes.
    pool.change(paused=False, drain={"timeout": "10m"}, maxUnavailable=2)
    for letter in "bc":
        await_marks(pool, letter, {"cordon", "taint", "exclusion", "annotation"})
    pool.api.delete(NODE_ROLLOUTS, "all")
    wait_for(lambda: not pool.api.find(NODE_ROLLOUTS, "all"), "the rollout to go")
    for node in pool.api.list(NODES):
        assert not marks(node)
        assert "baton.dev" not in str(node["metadata"]["labels"])
    assert not pool.api.list(NODE_UPDATES)
    assert list(checker.reboots()) == [pool.name("d")]


def test_an_administrators_cordon_and_two_rollouts_that_select_one_node(pool):
    populate(pool, "bc", labels={"pool": "workers"})
    held = {"metadata": {"labels": {EXCLUDED: "mine"}}, "spec": {"unschedulable": True}}
    pool.api.patch(NODES, pool.name("b"), held)
    checker = NodeChecker(pool)
    pool.make_due("bc")
    pool.start(nodeSelector={"matchLabels": {"pool": "workers"}}, paused=True)
    pool.await_due(2)
    pool.start("younger", maxUnavailable="100%")
    assert pool.await_done("younger")["counts"]["selected"] == 1
    assert not checker.reboots()

    # The cordoned node is updated at no cost, and then keeps the only slot from the other.
    pool.change(paused=False)
    assert f"{pool.name('b')} is cordoned" in await_reason(pool, "Progressing", "NodesUnavailable")
    checker.assert_updated("b", 1)
    for node in checker.history(pool.name("b")):
        assert is_cordoned(node)
        assert node["metadata"]["labels"][EXCLUDED] == "mine"

    pool.api.delete(NODE_ROLLOUTS, "all")
    pool.await_status(
        lambda s: (s["phase"], s["counts"]["selected"]) == ("UpToDate", 3),
        "the younger rollout to take the nodes over",
        "younger",
    )
    checker.assert_updated("bc", 2)


def test_a_bottlerocket_host_that_rolls_back_stops_the_rollout(pool, sandbox):
    def add(letter):
        (node,) = pool.add(letter, labels={"bottlerocket.aws/updater-interface-version": "2.0.0"})
        return Bottlerocket.on_node(sandbox, node)

    hosts = [add("a")]
    pool.install("bottlerocket")
    hosts.append(add("b"))
    hosts[1].rolls_back = True
    wait_for(pool.leader, "a leader")
    pool.start(paused=True)
    pool.await_due(2)
    checker = NodeChecker(pool)
    pool.change(paused=False)
    status = pool.await_status(lambda s: s["phase"] == "Halted", "the halt")
    assert condition(status, "Degraded")["reason"] == "RolledBack"
    assert pool.name("b") in condition(status, "Degraded")["message"]
    checker.assert_updated("b", 1)
    assert [host.version for host in hosts] == ["1.20.0"] * 2

    hosts[1].rolls_back = False
    checker = NodeChecker(pool)
    retry(pool, "b")
    status = pool.await_done()
    assert condition(status, "Degraded")["status"] == "False"
    assert "retry" not in status
    assert [host.version for host in hosts] == ["1.21.0"] * 2
    checker.assert_updated("ab", 1)
    checker.assert_home_last()
    checker.assert_moved_once()


def test_a_daemon_set_returns_after_the_reboot_or_the_rollout_halts(pool):
    populate(pool, "bc")
    labels = {"app": "storage"}
    pod = {"containers": [{"name": "main", "image": "inert"}], "terminationGracePeriodSeconds": 0}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    pool.api.create(DAEMON_SETS, {"metadata": {"name": "storage"}, "spec": spec})
    wait_for(lambda: sum(map(is_ready, pool.api.list(PODS))) == 3, "the DaemonSet's pods")
    first, second = pool.node("b"), pool.node("c")
    first.down_time = None
    pool.make_due("bc")
    pool.start(paused=True)
    pool.await_due(2)
    pool.change(paused=False)
    wait_for(lambda: first.reboots, "the reboot")

    # As after a graceful shutdown, the pod has to be made again. Here that one cannot start.
    image = pool.kubelet.images.pop("inert")
    pool.api.delete_all(PODS, fieldSelector=f"spec.nodeName={first.name}", gracePeriodSeconds=0)
    first.power_on()
    pool.await_status(lambda s: "/storage to be Ready" in s["active"][0]["message"], "the wait")
    pool.change(updateTimeout="1s")
    status = pool.await_status(lambda s: s["phase"] == "Halted", "the halt")
    assert condition(status, "Degraded")["reason"] == "PodsNotReady"
    assert marks(pool.api.get(NODES, first.name)) == {"cordon", "exclusion", "annotation"}
    assert not second.reboots

    pool.change(updateTimeout="5m")
    pool.kubelet.images["inert"] = image
    pool.await_done()
    assert (len(first.reboots), len(second.reboots)) == (1, 1)


def test_a_target_version_without_a_reboot_waits_for_each_kubelet(pool):
    def versions():
        return [pool.node(letter).path(VERSION).read_text().strip() for letter in "abc"]

    def renew_until_done(wanted):
        def done(status):
            for letter in "abc":
                pool.node(letter).renew_lease()
            return status.get("observedVersion") == wanted

        pool.await_status(done, f"every node to run {wanted}", timeout=3 * TIMEOUT)

    pool.add("a")
    pool.install("exec")
    pool.add("bc")
    for letter in "abc":
        pool.node(letter).path(VERSION).write_text("1.33.4")
        pool.node(letter).renew_lease()
    pool.deploy("web", 3)
    pool.start(targetVersion="1.33.4", reboot="Never")
    assert pool.await_done()["observedVersion"] == "1.33.4"
    checker = NodeChecker(pool)

    pool.change(targetVersion="1.34.3", updateTimeout="3s")

    # The Node is Ready and the agent is content, but the new kubelet does not run.
    assert "the kubelet to renew its Lease" in await_reason(pool, "Degraded", "UpdateTimedOut")
    assert is_cordoned(pool.api.get(NODES, pool.name("b")))
    assert versions() == ["1.33.4", "1.34.3", "1.33.4"]

    pool.change(updateTimeout="1m")
    renew_until_done("1.34.3")

    assert versions() == ["1.34.3"] * 3
    assert checker.reboots() == {}
    assert checker.most_unavailable() == 1
    assert checker.evictions()
    assert [marks(node) for node in pool.api.list(NODES)] == [set()] * 3
    done = checker.audit.writes(resource="noderollouts.baton.dev", subresource="status")
    claims = [r for r in done if r.response["status"].get("observedVersion") == "1.34.3"]
    uncordons = checker.audit.writes(resource="nodes", by_baton=True)
    assert version(claims[0].response) > version(uncordons[0].response)

    checker = NodeChecker(pool)
    pool.change(targetVersion="1.35.0", reboot="Always")
    renew_until_done("1.35.0")
    checker.assert_updated("abc", limit=1)


def test_a_provider_that_takes_no_target_says_so_and_touches_no_node(pool):
    populate(pool, "b")
    pool.make_due("ab")
    checker = NodeChecker(pool)

    pool.start(reboot="Never")

    wanted = "the provider sentinel cannot heed the NodeRollout's `reboot: Never`"
    pool.await_status(lambda s: wanted in condition(s, "Progressing")["message"], "the cause")
    assert checker.most_unavailable() == 0


def test_two_rollouts_never_take_two_control_plane_nodes(pool):
    populate(pool, "bc", labels={"node-role.kubernetes.io/control-plane": ""})
    metadata = {"name": "etcd", "annotations": {"kubernetes.io/config.mirror": "1"}}
    metadata["labels"] = {"component": "etcd"}
    spec = {"nodeName": pool.name("c"), "containers": [{"name": "etcd", "image": "missing"}]}
    pool.api.create(PODS, {"metadata": metadata, "spec": spec})
    pool.make_due("bc")

    def start(letter):
        selector = {"matchLabels": {"kubernetes.io/hostname": pool.name(letter)}}
        pool.start(letter, nodeSelector=selector)

    start("b")
    pool.await_status(lambda s: "/etcd, which is not Ready" in str(s), "the static pod", "b")
    checker = NodeChecker(pool)
    pool.api.delete(PODS, "etcd", gracePeriodSeconds=0)
    start("c")
    for letter in "bc":
        pool.await_done(letter)
    checker.assert_updated("bc", 1)


def test_no_rollout_goes_on_while_anothers_reservation_may_still_land(pool, sandbox, cluster):
    gateway, writes = Gateway(sandbox, cluster), []

    def answer(exchange):
        seen = exchange.seen
        if "/noderollouts/" in seen.path and seen.path.endswith("/status"):
            writes.append(seen)
        if writes and writes[0] is seen:
            exchange.reply(504, {"kind": "Status", "code": 504, "reason": "Timeout"})
        else:
            exchange.forward(**{"Impersonate-User": pool.plane.installation.user})

    gateway.answer = answer
    pool.kubelet.variables["controller"] = {"KUBERNETES_SERVICE_PORT": str(gateway.port)}
    populate(pool, "b")

    pool.start("first", paused=True)
    pool.start("second", paused=True)

    wait_for(lambda: writes[1:], "the next status write")
    assert writes[1].time - writes[0].time >= float(writes[0].query["timeout"].removesuffix("s"))


def test_senseless_specs_are_refused(plane):
    api, night = plane.cluster.api, {"start": "22:00", "end": "04:00"}

    def create(spec):
        return api.create(NODE_ROLLOUTS, {"metadata": {"name": "x"}, "spec": spec}, dryRun="All")

    assert create({"window": night})["spec"]["maxUnavailable"] == 1
    for spec, complaint in [
        ({"maxUnavailable": 0}, "a count of at least 1"),
        ({"maxUnavailable": "0%"}, "a share from 1% to 100%"),
        ({"maxUnavailable": "101%"}, "a share from 1% to 100%"),
        ({"maxUnavailable": "2"}, "a share from 1% to 100%"),
        ({"maxFailures": 0}, "spec.maxFailures"),
        ({"lastNode": "Evict"}, "InPlace"),
        ({"soak": "5"}, "a duration with a unit"),
        ({"drain": {"timeout": "0s"}}, "a duration above 0"),
        ({"window": {"start": "22:00"}}, "spec.window.end"),
        ({"window": night | {"end": "24:00"}}, "HH:MM"),
        ({"window": night | {"days": ["Saturday"]}}, "Sat"),
        ({"window": night | {"timeZone": "Europe Berlin"}}, "spec.window.timeZone"),
        ({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "need values"),
    ]:
        with pytest.raises(ApiError, match=complaint) as refusal:
            create(spec)
        assert refusal.value.status == 422
