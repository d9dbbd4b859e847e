"""The stand-in kubelet and the Bottlerocket double, on which other tests rely."""

import base64
import http.client
import json
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.api import CONNECTION_ERRORS
from harness.bottlerocket import Bottlerocket
from harness.cluster import unique
from harness.controller import LEASE, Installation
from harness.controllers import start_controller_manager, start_scheduler
from harness.kubelet import REBOOT_REQUEST, Image, Inert, Kubelet, baton_image, is_ready
from harness.kubelet.launch import refuse_wildcards, require_flags
from harness.resources import (
    CONFIG_MAPS,
    LEASES,
    NODES,
    PODS,
    REPLICA_SETS,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    VOLUME_CLAIMS,
)
from harness.waiting import TIMEOUT, wait_for


@pytest.fixture
def kubelet(sandbox, cluster, namespace):
    images = {"shell": Image(sandbox.home, ("sh", "-ec")), "inert": Inert()}
    return Kubelet(sandbox, cluster, images)


def create_pod(api, name, container, **spec):
    spec = {"containers": [{"name": "main", "image": "shell"} | container]} | spec
    return api.create(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})


def await_pod(api, name, condition=is_ready):
    return wait_for(lambda: condition(pod := api.get(PODS, name)) and pod, f"the pod {name}")


def restarts(pod):
    return pod["status"]["containerStatuses"][0]["restartCount"]


def fetch(connection, path, method="GET"):
    with closing(connection):
        try:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        except CONNECTION_ERRORS:
            return None, ""


def test_the_controller_runs_as_a_pod_through_eviction_and_reboot(sandbox, cluster):
    sandbox.callback(lambda: api.delete_all(PODS, gracePeriodSeconds=0))
    sandbox.callback(lambda: api.delete_all(REPLICA_SETS))
    start_scheduler(sandbox, cluster.admin)
    api = Installation(sandbox, cluster, "rollout").api
    start_controller_manager(sandbox, cluster.admin, ["deployment", "replicaset"])
    kubelet = Kubelet(sandbox, cluster, {"example.com/baton:test": baton_image()})
    kubelet.add_node("tainted", taints=[{"key": "taken", "effect": "NoSchedule"}])
    node = kubelet.add_node("free")

    def leader():
        holder = (api.find(LEASES, LEASE) or {}).get("spec", {}).get("holderIdentity", "")
        pods = (pod for pod in api.list(PODS) if pod["metadata"]["name"] in holder)
        return next(filter(is_ready, pods), None)

    first = wait_for(leader, "a leader")
    name = first["metadata"]["name"]
    assert first["spec"]["nodeName"] == "free"

    api.call("POST", PODS.path(api.namespace, name, "eviction"), {
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name},
    })  # fmt: skip
    wait_for(lambda: not api.find(PODS, name), "the evicted pod to go")
    assert kubelet.process(first).wait(0) == 0
    second = wait_for(leader, "the next leader")
    name, process, boot_id = second["metadata"]["name"], kubelet.process(second), node.boot_id
    assert second["status"]["podIP"] != first["status"]["podIP"]

    node.down_time = None
    node.path("/run/reboot-required").touch()
    api.patch(NODES, "free", {"spec": {"unschedulable": True}})
    node.reboot()
    await_pod(api, name, lambda pod: not is_ready(pod))
    wait_for(lambda: not is_ready(api.get(NODES, "free")), "the node to be down")
    assert process.wait(0) == -9

    node.power_on()
    assert restarts(await_pod(api, name)) == 1
    booted = api.get(NODES, "free")
    assert is_ready(booted)
    assert booted["status"]["nodeInfo"]["bootID"] == node.boot_id != boot_id
    assert not node.path("/run/reboot-required").exists()
    (reboot,) = node.reboots
    assert reboot.cordoned
    assert [pod["metadata"]["name"] for pod in reboot.pods] == [name]


def test_volumes_variables_and_a_service(kubelet, api):
    node, top = kubelet.add_node("one"), f"/var/lib/{unique('baton')}"
    api.create(SERVICE_ACCOUNTS, "web")
    api.create(CONFIG_MAPS, {"metadata": {"name": "words"}, "data": {"word": "plain"}})
    api.create(SECRETS, {"metadata": {"name": "words"}, "stringData": {"word": "secret"}})
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claim = api.create(VOLUME_CLAIMS, {"metadata": {"name": "data"}, "spec": room})
    volumes = {
        "empty": {"emptyDir": {}},
        "map": {"configMap": {"name": "words"}},
        "secret": {"secret": {"secretName": "words"}},
        "claim": {"persistentVolumeClaim": {"claimName": "data"}},
        "host": {"hostPath": {"path": "/etc"}},
    }
    shared = {
        "workingDir": top,
        "volumeMounts": [{"name": name, "mountPath": f"{top}/{name}"} for name in volumes],
        "env": [
            {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "words", "key": "word"}}},
            {"name": "BOTH", "value": "$(WORD)@$(IP)"},
        ],
    }
    script = """
        echo $BOTH | tee empty/both claim/both host/both
        cp /var/run/secrets/kubernetes.io/serviceaccount/token /proc/sys/kernel/random/boot_id empty
        if touch map/new; then exit 1; fi
    """
    server = {
        "command": [sys.executable, "-m", "http.server", "--bind", "$(IP)", "8000"],
        "ports": [{"name": "web", "containerPort": 8000}],
        "readinessProbe": {"tcpSocket": {"port": "web"}},
    }
    create_pod(
        api, "web", shared | server, nodeName="one", serviceAccountName="web",
        volumes=[{"name": name} | source for name, source in volumes.items()],
        initContainers=[shared | {"name": "first", "image": "shell", "args": [script]}],
    )  # fmt: skip
    spec = {"selector": {"app": "web"}, "ports": [{"port": 8001, "targetPort": "web"}]}
    address = api.create(SERVICES, {"metadata": {"name": "web"}, "spec": spec})["spec"]["clusterIP"]

    def read(path):
        return fetch(http.client.HTTPConnection(address, 8001, timeout=TIMEOUT), path)[1].strip()

    both = f"secret@{await_pod(api, 'web')['status']['podIP']}"
    assert wait_for(lambda: read("/empty/both"), "the Service") == both
    assert (read("/map/word"), read("/secret/word")) == ("plain", "secret")
    assert read("/empty/boot_id") == node.boot_id
    claims = json.loads(base64.urlsafe_b64decode(read("/empty/token").split(".")[1] + "=="))
    assert claims["kubernetes.io"]["node"]["name"] == "one"
    assert node.path("/etc/both").read_text().strip() == both
    assert (kubelet.claims.folder(claim) / "both").exists()
    wait_for(lambda: api.get(VOLUME_CLAIMS, "data")["status"]["phase"] == "Bound", "the binding")
    assert not Path(top).exists()


def test_exits_and_deletions(kubelet, api):
    kubelet.add_node("one")
    kubelet.images["stuck"] = stuck = Inert(ready=False, ignores_deletion=True)
    create_pod(api, "stuck", {"image": "stuck"}, nodeName="one")
    create_pod(api, "job", {"args": ["exit 3"]}, nodeName="one", restartPolicy="Never")
    create_pod(api, "loop", {"args": ["exit 3"]}, nodeName="one")
    deaf = create_pod(api, "deaf", {"args": ["trap '' TERM; echo up; sleep 99"]}, nodeName="one")

    assert not is_ready(await_pod(api, "stuck", lambda pod: pod["status"]["phase"] == "Running"))
    process = wait_for(lambda: kubelet.process(deaf), "the process")
    process.wait_until(lambda: "up" in process.output(), "its trap")
    api.delete(PODS, "stuck", gracePeriodSeconds=1)
    api.delete(PODS, "deaf", gracePeriodSeconds=1)
    wait_for(lambda: not api.find(PODS, "deaf"), "the grace period to end")
    assert process.wait(0) == -9
    assert api.find(PODS, "stuck")
    stuck.ignores_deletion = False
    wait_for(lambda: not api.find(PODS, "stuck"), "the stuck pod to go")
    job = await_pod(api, "job", lambda pod: pod["status"]["phase"] == "Failed")
    assert job["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    await_pod(api, "loop", lambda pod: pod["status"]["phase"] == "Running" and restarts(pod))


def test_a_sidecar_stops_last_and_aliases_resolve(kubelet, api):
    kubelet.add_node("one")
    mounts = {"volumeMounts": [{"name": "notes", "mountPath": "/notes"}]}
    idle = "getent hosts alias.example.com; while :; do sleep 1 & wait; done"
    slow = f"trap 'sleep 0.5; touch /notes/main-ended; exit' TERM; {idle}"
    last = f"trap 'ls /notes; exit' TERM; {idle}"
    sidecar = {"name": "side", "image": "shell", "restartPolicy": "Always", "args": [last]}
    pod = create_pod(
        api,
        "pair",
        {"args": [slow]} | mounts,
        nodeName="one",
        initContainers=[sidecar | mounts],
        volumes=[{"name": "notes", "emptyDir": {}}],
        hostAliases=[{"ip": "127.0.0.9", "hostnames": ["alias.example.com"]}],
    )
    await_pod(api, "pair")
    processes = [kubelet.process(pod, name) for name in ("main", "side")]
    wait_for(lambda: all("127.0.0.9" in each.output() for each in processes), "the look-ups")

    api.delete(PODS, "pair")
    wait_for(lambda: not api.find(PODS, "pair"), "the pod to go")
    assert "main-ended" in processes[1].output()


def test_a_pod_reboots_its_node_into_the_activated_image(kubelet, sandbox, api):
    node = kubelet.add_node("one")
    node.stays_ready = True
    host = Bottlerocket.on_node(sandbox, node)
    host.run("refresh", "prepare", "activate")
    script = f"test -S /run/api.sock; mkdir /host/once && touch /host{REBOOT_REQUEST}; sleep 99"
    paths = {"root": ("/", "/host"), "api": ("/run/api.sock", "/run/api.sock")}
    mounts = [{"name": name, "mountPath": inside} for name, (_, inside) in paths.items()]
    volumes = [{"name": name, "hostPath": {"path": path}} for name, (path, _) in paths.items()]
    container = {"args": [script], "volumeMounts": mounts}

    with api.watch(
        NODES, resourceVersion=api.get(NODES, "one")["metadata"]["resourceVersion"]
    ) as w:
        create_pod(api, "agent", container, nodeName="one", volumes=volumes)
        await_pod(api, "agent", lambda pod: is_ready(pod) and restarts(pod))
        assert is_ready(w.wait_for("MODIFIED", "one"))
    assert [reboot.cordoned for reboot in node.reboots] == [False]
    assert (host.version, host.state) == ("1.21.0", None)


@pytest.mark.parametrize("address", [":8080", "[]:8080", "0.0.0.0:8080", "[::]:8080"])
def test_a_wildcard_address_is_refused(address):
    refuse_wildcards(["baton", "--metrics-address=[127.0.0.2]:8080"])
    for flags in ([f"--metrics-address={address}"], ["--metrics-address", address]):
        with pytest.raises(ValueError, match="every address"):
            refuse_wildcards(["baton", *flags])


def test_a_default_address_is_refused():
    require_flags(["--bind-address=127.0.0.2"], ["--bind-address"])
    with pytest.raises(ValueError, match="without --bind-address"):
        require_flags(["--secure-port=6443"], ["--bind-address"])


def test_the_bottlerocket_double(sandbox, monkeypatch):
    host = Bottlerocket(sandbox, sandbox.home / "api.sock")
    monkeypatch.chdir(sandbox.home)

    def call(path, method="GET"):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect("api.sock")
        return fetch(connection, path, method)

    def post(action):
        return call(f"/actions/{action}", "POST")[0]

    def act(action):
        assert post(action) == 204
        wait_for(lambda: call("/updates/status")[0] == 200, "the lock")
        return json.loads(call("/updates/status")[1])

    def reboot():
        booted = []
        host.on_reboot = lambda: booted.append(host.boot())
        assert post("reboot") == host.reboot_reply
        wait_for(lambda: booted, "the boot")
        assert call("/updates/status")[0] == 404
        return json.loads(call("/os")[1])["version_id"]

    assert call("/updates/status")[0] == 404
    assert (post("prepare-update"), host.state) == (409, "Idle")
    with host.locked():
        assert (post("refresh-updates"), call("/updates/status")[0]) == (423, 423)
    assert act("refresh-updates")["update_state"] == "Available"
    host.failing = {"refresh"}
    stale = act("refresh-updates")
    assert (stale["update_state"], stale["most_recent_command"]["cmd_status"]) == ("Idle", "Failed")
    assert stale["chosen_update"]["version"] == "1.21.0"
    host.failing = set()
    host.run("refresh")
    assert act("prepare-update")["update_state"] == "Staged"
    assert act("activate-update")["staging_partition"]["next_to_boot"]
    assert act("deactivate-update")["active_partition"]["next_to_boot"]
    host.run("activate")
    host.rolls_back, host.reboot_reply = True, 500
    assert reboot() == "1.20.0"

    host.rolls_back, host.reboot_reply, host.reboot_delay = False, None, 0.1
    host.run("refresh", "prepare", "activate")
    assert reboot() == "1.21.0"
    host.version_lock = "1.20.0"
    assert act("refresh-updates")["chosen_update"]["version"] == "1.20.0"
    host.busy_time = TIMEOUT
    assert (post("prepare-update"), post("prepare-update")) == (204, 423)
    host.remove_socket()
    assert not host.path.exists()
