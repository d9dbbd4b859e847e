"""An operator process that was misled is restarted, and destroys nothing until then."""

import json
import threading

import pytest

from harness.api import ApiError
from harness.gateway import Gateway
from harness.handoff_env import HandoffEnv
from harness.operator import child
from harness.resources import CONFIG_MAPS, DEPLOYMENTS, EVENTS, LEASES, PODS, SECRETS
from harness.scenario import deployment
from harness.waiting import TIMEOUT, wait_for


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


class Restartable:
    """A sidecar whose restart command only counts, and returns once the file `allowed` exists."""

    def __init__(self, env, sandbox, owner, **flags):
        self.log, self.allowed = sandbox.path("restarts"), sandbox.path("allowed")
        self.log.touch()
        command = f"echo >> {self.log}; until [ -e {self.allowed} ]; do sleep 0.02; done"
        self.sidecar = env.act_as(owner, restart_command=command, restart_interval="100ms", **flags)
        self.api, self._resource = self.sidecar.api, env.resource
        self.watch = self.sidecar.watch(env.resource)

    @property
    def restarts(self):
        return len(self.log.read_text())

    def finish_restart(self):
        """Waits for a restart, and then plays the new process."""
        wait_for(lambda: self.restarts, "a restart")
        self.allowed.touch()
        wait_for(lambda: not self.watch.open, "the old process's watch to be cut")
        self.api.close()
        self.watch = self.sidecar.watch(self._resource)


def misled():
    return pytest.raises(ApiError, match=r"409.*may believe that (it|the resource) is gone")


def pod(name, parent):
    return child(name, parent) | {"spec": {"containers": [{"name": "db", "image": "none"}]}}


def sidecar_in_pod(env, name, **flags):
    spec = {"containers": [{"name": "manager", "image": "none"}]}
    uid = env.api.create(PODS, {"metadata": {"name": name}, "spec": spec})["metadata"]["uid"]
    variables = {"BATON_POD_NAME": name, "BATON_POD_UID": uid}
    return env.sidecar("blue", env=variables, **{"restart_interval": "100ms"} | flags)


def test_resource_returns_only_to_a_new_process(env, sandbox, baton):
    widget = env.create("w", "blue")
    env.api.create(SECRETS, child("data", widget))
    blue = Restartable(env, sandbox, "blue")
    env.act_as("green")
    env.move("w", "green")
    blue.watch.wait_for("DELETED", "w")
    assert blue.restarts == 0

    env.set_desired_owner("w", "blue")
    wait_for(lambda: blue.restarts, "a restart")
    assert env.owner("w") == "green"
    wait_for(lambda: "teardown queued" in baton("why", f"{env.resource}/w").stdout, "why")
    blue.finish_restart()

    blue.watch.wait_for("ADDED", "w")
    assert blue.restarts == 1
    assert env.api.list(EVENTS, fieldSelector="reason=OperatorRestarted")


def test_process_that_missed_a_resource_may_delete_only_pods_and_its_own(env, sandbox):
    widget = env.create("w", "blue")
    env.api.create(SECRETS, child("data", widget))
    env.api.create(PODS, pod("db-0", widget))
    env.act_as("blue")
    green = Restartable(env, sandbox, "green")
    env.move("w", "green")
    green.watch.wait_for("ADDED", "w")

    green.api.delete(PODS, "db-0")
    green.api.create(SECRETS, child("scratch", widget))
    green.api.delete(SECRETS, "scratch")
    assert green.sidecar.metrics()["baton_sidecar_restart_pending_seconds"] == 0
    with misled():
        green.api.delete(SECRETS, "data")
    with misled():
        green.api.delete_all(SECRETS)

    green.finish_restart()
    green.watch.wait_for("ADDED", "w")
    green.api.delete(SECRETS, "data")


def test_no_form_of_scaling_to_zero_passes_while_misled(env):
    web = deployment("web")
    web["metadata"] |= child("web", env.create("w", "blue"))["metadata"]
    env.api.create(DEPLOYMENTS, web)
    env.act_as("blue")
    green = env.act_as("green")
    env.move("w", "green")
    zero, api = {"spec": {"replicas": 0}}, green.api
    scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web"}}
    whole = web | {"spec": web["spec"] | zero["spec"]}
    replace = [{"op": "replace", "path": "/spec/replicas", "value": 0}]

    for write in [
        lambda: api.patch(DEPLOYMENTS, "web", zero),
        lambda: api.patch(DEPLOYMENTS, "web", zero, style="strategic"),
        lambda: api.patch(DEPLOYMENTS, "web", replace, style="json"),
        lambda: api.apply(DEPLOYMENTS, whole, force="true"),
        lambda: api.put(DEPLOYMENTS, whole),
        lambda: api.patch(DEPLOYMENTS, "web", zero, "scale"),
        lambda: api.put(DEPLOYMENTS, scale | {"spec": {}}, "scale"),
    ]:
        with misled():
            write()

    api.patch(DEPLOYMENTS, "web", {"spec": {"replicas": 2}})
    assert env.api.get(DEPLOYMENTS, "web")["spec"]["replicas"] == 2
    env.api.patch(DEPLOYMENTS, "web", zero)
    api.put(DEPLOYMENTS, whole)


def test_no_form_of_update_takes_a_child_from_its_owner_while_misled(env):
    data = child("data", env.create("w", "blue"))
    env.api.apply(CONFIG_MAPS, data)
    env.act_as("blue")
    api = env.act_as("green").api
    env.move("w", "green")
    [owner] = data["metadata"]["ownerReferences"]
    changed = {"data": {"orphaned": "true"}}

    def with_owners(owners):
        return changed | {"metadata": {"name": "data", "ownerReferences": owners}}

    for write in [
        lambda: api.patch(CONFIG_MAPS, "data", with_owners(None)),
        lambda: api.patch(CONFIG_MAPS, "data", with_owners([owner | {"uid": "gone"}])),
        lambda: api.patch(
            CONFIG_MAPS, "data", with_owners([{"$patch": "delete", "uid": owner["uid"]}]),
            style="strategic",
        ),
        lambda: api.patch(
            CONFIG_MAPS, "data", [{"op": "remove", "path": "/metadata/ownerReferences/0"}],
            style="json",
        ),
        lambda: api.apply(CONFIG_MAPS, with_owners([])),
        lambda: api.put(CONFIG_MAPS, with_owners([])),
    ]:  # fmt: skip
        with misled():
            write()

    api.put(CONFIG_MAPS, with_owners([owner | {"blockOwnerDeletion": False}]))
    api.patch(CONFIG_MAPS, "data", with_owners([]), style="strategic")
    stored = env.api.get(CONFIG_MAPS, "data")
    assert [each["uid"] for each in stored["metadata"]["ownerReferences"]] == [owner["uid"]]
    assert stored["data"] == changed["data"]


def test_restart_does_not_wait_for_a_parent_whose_delete_was_refused(env, sandbox):
    env.flags["busy_when"] = ".status.phase=Retrying"
    job = env.create("job", "blue")
    env.api.create(env.resource, child("cluster", job))
    env.act_as("blue")
    green = Restartable(env, sandbox, "green")
    env.move("job", "green")
    for name in ("job", "cluster"):
        green.watch.wait_for("ADDED", name)
    green.api.patch(env.resource, "job", {"status": {"phase": "Retrying"}}, "status")

    with misled():
        green.api.delete(env.resource, "cluster")

    green.finish_restart()


def test_standby_waits_for_the_interval_after_the_other_pods_restart(env):
    env.create("w", "blue")
    first = sidecar_in_pod(env, "first", restart_interval="3s")
    watches = [first.watch(env.resource)]
    wait_for(lambda: first.metrics()["baton_sidecar_active"], "the first pod to be active")
    second = sidecar_in_pod(env, "second", restart_interval="3s")
    watches.append(second.watch(env.resource))
    env.act_as("green")
    env.move("w", "green")
    for watch in watches:
        watch.wait_for("DELETED", "w")

    env.set_desired_owner("w", "blue")

    wait_for(lambda: not env.api.list(PODS), "both pods to be deleted")
    earlier, later = env.audit.writes(resource="pods", verb="delete")
    assert later.received - earlier.received >= 2.9


def test_follower_keeps_its_owner_while_misled(env, sandbox, cluster):
    backups = cluster.create_crd(sandbox, "Backup")
    env.flags["follower"] = f"{backups}=.spec.widget"
    env.api.create(backups, child("b", env.create("w", "blue")) | {"spec": {"widget": "w"}})
    env.act_as("blue")
    green = env.act_as("green")
    watch = green.watch(backups)
    env.move("w", "green")
    watch.wait_for("ADDED", "b")

    with misled():
        green.api.patch(backups, "b", {"metadata": {"ownerReferences": None}})
    green.api.patch(backups, "b", {"spec": {"size": 2}})


def test_being_misled_outlives_a_crash_of_the_sidecar(env):
    env.api.create(SECRETS, child("data", env.create("w", "blue")))
    blue = env.act_as("blue", write_timeout="3s")
    watch = blue.watch(env.resource)
    env.act_as("green")
    env.move("w", "green")
    env.move("w", "blue")
    wait_for(lambda: [e["type"] for e in watch.of("w")].count("ADDED") == 2, "w to return")

    blue.process.kill()
    blue.start()

    with misled():
        blue.api.delete(SECRETS, "data")


def test_list_from_before_a_gain_does_not_take_the_resource_away(env, sandbox):
    version = env.create("w", "blue")["metadata"]["resourceVersion"]
    env.act_as("blue")
    green = Restartable(env, sandbox, "green")
    env.move("w", "green")
    green.watch.wait_for("ADDED", "w")

    listed = green.api.list(env.resource, resourceVersion=version, resourceVersionMatch="Exact")

    green.api.patch(env.resource, "w", {"status": {"by": "green"}}, "status")
    assert len(listed) == 1 and green.restarts == 0


def test_restart_command_that_is_added_later_is_run(env, sandbox):
    env.create("w", "blue")
    blue = env.act_as("blue", write_timeout="3s")
    watch = blue.watch(env.resource)
    env.act_as("green")
    env.move("w", "green")
    env.move("w", "blue")
    wait_for(lambda: [e["type"] for e in watch.of("w")].count("ADDED") == 2, "w to return")
    restarted = sandbox.path("restarted")

    blue.process.stop()
    blue.flags["restart_command"] = f"touch {restarted}"
    blue.start()

    wait_for(restarted.exists, "a restart")


def test_kind_that_discovery_leaves_out_is_not_taken_for_gone(env, sandbox, cluster):
    def answer(exchange):
        if exchange.seen.path != "/apis" or not starting:
            return exchange.forward()
        found = cluster.api.request(
            "GET", "/apis", None, {"Accept": exchange.seen.headers["Accept"]}
        ).json()
        groups = [each for each in found["items"] if each["metadata"]["name"] != env.resource.group]
        return exchange.reply(200, found | {"items": groups}, {"Content-Type": "application/json"})

    starting = False
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    env.api.create(SECRETS, child("data", env.create("w", "blue")))
    account = sandbox.path("account")
    flags = {"write_service_account": account, "write_timeout": "3s"}
    blue = env.act_as("blue", upstream=gateway.kubeconfig(), **flags)
    watch = blue.watch(env.resource)
    env.act_as("green")
    env.move("w", "green")
    env.move("w", "blue")
    wait_for(lambda: [e["type"] for e in watch.of("w")].count("ADDED") == 2, "w to return")

    blue.process.kill()
    starting = True
    blue.start()

    with pytest.raises(ApiError, match="503"):
        blue.api.get(env.resource, "w")
    assert not blue.api.find(env.resource, "other")
    with misled():
        blue.api.delete(SECRETS, "data")
    starting = False
    blue.api.get(env.resource, "w")
    with misled():
        blue.api.delete(SECRETS, "data")


def test_crashed_sidecar_keeps_its_lease_and_its_operator_the_lead(env):
    env.create("w", "blue")
    blue = env.act_as("blue", election_lease="leader", write_timeout="3s")
    lock = blue.api.create(
        LEASES, {"metadata": {"name": "leader"}, "spec": {"holderIdentity": "a"}}
    )
    holder = env.api.get(LEASES, blue.lease_name)["spec"]["holderIdentity"]

    blue.process.kill()
    blue.start()

    blue.api.put(LEASES, lock | {"spec": {"holderIdentity": "a", "leaseTransitions": 1}})
    blue.api.patch(env.resource, "w", {"status": {"by": "blue"}}, "status")
    assert env.api.get(LEASES, blue.lease_name)["spec"]["holderIdentity"] == holder


def test_one_restart_serves_a_wave_waits_for_busy_resources_and_frees_the_lead(env, sandbox):
    profile = sandbox.path("profile.yaml")
    kind = {"resource": str(env.resource), "wake": "restart", "busy": [".spec.busy=true"]}
    profile.write_text(json.dumps({"kinds": [kind], "electionLeases": ["leader"]}))
    env.flags["profile"] = profile
    env.create("working", "green", spec={"busy": True})
    names = [env.create(f"w{i}", "blue")["metadata"]["name"] for i in range(3)]
    env.act_as("blue")
    green = Restartable(env, sandbox, "green")
    green.api.create(LEASES, {"metadata": {"name": "leader"}, "spec": {"holderIdentity": "old"}})

    def report():
        lease = env.api.get(LEASES, green.sidecar.lease_name)
        return json.loads(lease["metadata"]["annotations"]["baton.dev/report"])

    for name in names:
        env.move(name, "green")
    wait_for(lambda: report()["unseenCount"] == 3, "the gained resources to count as unseen")
    wait_for(lambda: "busy resources" in report()["restart"]["message"], "the restart to wait")
    assert green.restarts == 0
    env.api.patch(env.resource, "working", {"spec": {"busy": False}})
    green.finish_restart()

    wait_for(lambda: "lastRestart" in report() and not report()["unseenCount"], "all to be shown")
    wait_for(lambda: not green.api.get(LEASES, "leader")["spec"]["holderIdentity"], "the release")
    assert green.restarts == 1 and "restart" not in report()


def test_version_is_restarted_once_it_may_make_a_write_that_was_held_back(env, sandbox, baton):
    env.flags |= {"shared": "configmaps/settings=default", "view": "visible"}
    env.api.create(CONFIG_MAPS, "settings")
    env.create("w", "blue")
    env.act_as("blue")
    green = Restartable(env, sandbox, "green")
    green.api.patch(CONFIG_MAPS, "settings", {"data": {"format": "2"}})
    assert "data" not in env.api.get(CONFIG_MAPS, "settings") and green.restarts == 0

    baton("handoff", env.resource, "--all", "--to", "green", "--wait")
    green.finish_restart()

    green.api.patch(CONFIG_MAPS, "settings", {"data": {"format": "2"}})
    assert env.api.get(CONFIG_MAPS, "settings")["data"] == {"format": "2"}


def test_standby_leaves_the_lease_to_the_pod_that_is_to_make_a_held_back_write(env):
    def start_pod(name):
        sidecar = sidecar_in_pod(env, name)
        sidecar.watch(env.resource)
        sidecar.api.patch(CONFIG_MAPS, "settings", {"data": {"by": name}})
        return sidecar

    def writer():
        return env.api.get(CONFIG_MAPS, "settings")["data"]["by"]

    env.flags |= {"shared": "configmaps/settings=default", "view": "visible"}
    env.api.create(CONFIG_MAPS, "settings")
    first = start_pod("first")
    second, standby = start_pod("second"), start_pod("standby")
    assert writer() == "first"

    first.process.stop()
    wait_for(lambda: not all(env.api.find(PODS, n) for n in ("second", "standby")), "a restart")
    name, left = ("standby", standby) if env.api.find(PODS, "standby") else ("second", second)
    wait_for(lambda: "left to the pod that" in left.process.output(), "the standby to give way")
    start_pod("replacement")

    assert writer() == "replacement" and env.api.find(PODS, name)


def test_pod_is_not_replaced_for_a_write_that_only_waited_for_its_lists(env, sandbox, cluster):
    def answer(exchange):
        if exchange.seen.path == env.resource.path(env.api.namespace):
            may_list.wait(TIMEOUT)
        exchange.forward()

    may_list = threading.Event()
    may_list.set()
    sandbox.callback(may_list.set)
    gateway = Gateway(sandbox, cluster)
    gateway.answer = answer
    env.create("w", "blue")
    blue = sidecar_in_pod(env, "first", upstream=gateway.kubeconfig())
    wait_for(lambda: blue.metrics()["baton_sidecar_owned_resources"], "the first list")
    may_list.clear()

    with pytest.raises(ApiError, match=r"503.*still listing the resources"):
        blue.api.create(CONFIG_MAPS, "settings", timeout="3s")
    may_list.set()
    blue.watch(env.resource)
    blue.api.create(CONFIG_MAPS, "settings")

    env.create("new")
    env.wait_for_owner("new", "blue")
    assert blue.metrics()["baton_sidecar_restart_pending_seconds"] == 0
    assert env.api.find(PODS, "first")


def test_failed_restart_is_reported_and_lets_no_delete_through(env):
    env.api.create(SECRETS, child("data", env.create("w", "blue")))
    env.act_as("blue")
    green = env.act_as("green", restart_command="exit 3")
    env.move("w", "green")

    with misled():
        green.api.delete(SECRETS, "data")
    (event,) = wait_for(lambda: env.api.list(EVENTS, fieldSelector="reason=RestartFailed"), "it")

    assert "exited with status 3" in event["message"]
    with misled():
        green.api.delete(SECRETS, "data")
