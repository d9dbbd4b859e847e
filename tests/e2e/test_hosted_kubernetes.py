"""Real Kubernetes, from the example release, as a hosted control plane through an upgrade."""

import json
import shutil
import threading
from contextlib import closing

from harness.api import CONNECTION_ERRORS, Api, ApiError
from harness.cluster import ETCD_VARIABLES, Cluster
from harness.controller import Controller, Installation
from harness.controllers import start_controller_manager, start_scheduler
from harness.hosted import CLUSTERS
from harness.kubelet import Kubelet, kubernetes_images
from harness.kubelet.services import Forwarder
from harness.ports import LOOPBACK, reserve_port
from harness.programs import ROOT
from harness.registry import Registry
from harness.resources import CONFIG_MAPS, LEASES, PODS, SERVICES
from harness.waiting import wait_for

OLD, NEW, ETCD = "1.33.4", "1.34.3", "3.6.5-0"
ROLLOUT_TIMEOUT = 180


class Reader:
    """Reads the ConfigMap `name` until closed: each time on a new connection, with no retry."""

    def __init__(self, kubeconfig, name):
        self.versions, self.failures = [], []
        self._api, self._name = Api(kubeconfig, "default"), name
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()

    def _read(self):
        while not self._closing.wait(0.05):
            try:
                with closing(self._api):
                    self._api.get(CONFIG_MAPS, self._name)
                with closing(self._api):
                    self.versions.append(self._api.call("GET", "/version")["gitVersion"])
            except (ApiError, *CONNECTION_ERRORS) as error:
                self.failures.append(repr(error))


def push(sandbox, repository, version):
    """As the example's README does it."""
    folder = shutil.copytree(ROOT / "examples/kubernetes-release", sandbox.path(version))
    for path in folder.glob("*.yaml"):
        path.write_text(path.read_text().replace(f":v{NEW}\n", f":v{version}\n"))
    sandbox.baton("release", "push", folder, f"{repository}:{version}", "--version", version)
    return {"release": {"image": f"{repository}:{version}"}}


def start_workloads(sandbox, cluster):
    start_scheduler(sandbox, cluster.admin)
    start_controller_manager(sandbox, cluster.admin, ["deployment", "replicaset", "statefulset"])
    images = kubernetes_images({"previous": f"v{OLD}", "current": f"v{NEW}"}, ETCD)
    kubelet = Kubelet(sandbox, cluster, images)
    kubelet.variables["etcd"] = ETCD_VARIABLES
    kubelet.add_node("one")


def test_an_upgrade_of_kubernetes_keeps_the_data_and_fails_no_request(sandbox):
    cluster = Cluster(sandbox)  # Its own, since a plane leaves its namespace and volume behind.
    api = cluster.api.within("default")
    repository = f"{sandbox.enter_context(Registry(sandbox)).host}/releases/kubernetes"
    old, new = push(sandbox, repository, OLD), push(sandbox, repository, NEW)
    installation = Installation(sandbox, cluster, "hosted")
    start_workloads(sandbox, cluster)
    Controller(sandbox, installation, flags=[f"--release-repository={repository}"])

    def completed():
        sandbox.baton(
            "wait", "hostedcluster/guest", f"--timeout={ROLLOUT_TIMEOUT}s",
            kubeconfig=cluster.admin, timeout=2 * ROLLOUT_TIMEOUT,
        )  # fmt: skip
        return api.get(CLUSTERS, "guest")["status"]

    def remove():
        api.delete(CLUSTERS, "guest")
        wait_for(lambda: not api.find(CLUSTERS, "guest"), "Baton to let go of it")

    def kubectl(*args):
        return json.loads(sandbox.kubectl(*args, "-ojson", kubeconfig=kubeconfig).stdout)

    def pods(component):
        found = plane.list(PODS, labelSelector=f"app.kubernetes.io/name={component}")
        return [pod["metadata"] for pod in found]

    def leads(component):
        """Whether the component is down to one pod, and that holds its Lease."""
        with closing(guest):  # The old API server ends a kept connection with a 429.
            lease = guest.find(LEASES, component)
        pod, *others = pods(component)
        holder = lease["spec"].get("holderIdentity", "") if lease else ""
        return not others and holder.startswith(f"{pod['name']}_")

    def check_running(version):
        assert kubectl("version")["serverVersion"]["gitVersion"] == f"v{version}"
        for component in ("kube-controller-manager", "kube-scheduler"):
            wait_for(lambda name=component: leads(name), f"{component} {version} to lead")

    port = reserve_port()
    spec = old | {"endpoint": f"https://{LOOPBACK}:{port}"}
    api.create(CLUSTERS, {"metadata": {"name": "guest"}, "spec": spec})
    sandbox.callback(remove)
    plane = api.within(completed()["namespace"])
    service = plane.get(SERVICES, "kube-apiserver")["spec"]["clusterIP"], 6443
    sandbox.callback(Forwarder((LOOPBACK, port), lambda: [service]).close)  # A load balancer.
    kubeconfig = sandbox.path("guest.kubeconfig")
    printed = sandbox.baton("hosted", "kubeconfig", "guest", kubeconfig=cluster.admin)
    kubeconfig.write_text(printed.stdout)
    guest = Api(kubeconfig, "kube-system")
    check_running(OLD)
    stored = kubectl("create", "configmap", "kept", "--from-literal=word=baton")
    (etcd,) = pods("etcd")

    with closing(Reader(kubeconfig, "kept")) as reader:
        wait_for(lambda: reader.versions, "the first read")
        api.patch(CLUSTERS, "guest", {"spec": new})
        history = completed()["version"]["history"]
        check_running(NEW)
        wait_for(lambda: len(pods("kube-apiserver")) == 1, "the old API server to end")

    print(f"{len(reader.failures)} requests failed, and {2 * len(reader.versions)} succeeded")
    assert reader.failures == []
    assert (reader.versions[0], reader.versions[-1]) == (f"v{OLD}", f"v{NEW}")
    assert kubectl("get", "configmap", "kept") == stored
    assert [pod["uid"] for pod in pods("etcd")] == [etcd["uid"]]
    assert [(each["version"], each["state"]) for each in history] == [
        (NEW, "Completed"),
        (OLD, "Completed"),
    ]
