"""Real Kubernetes, from the example release, as a hosted control plane on the stand-in kubelet."""

import json
import shutil

from .cluster import ETCD_VARIABLES, Cluster
from .controller import Controller, Installation
from .controllers import start_controller_manager, start_scheduler
from .hosted import CLUSTERS
from .kubelet import Kubelet, baton_image, kubernetes_images
from .kubelet.services import Forwarder
from .ports import LOOPBACK, reserve_port
from .programs import ROOT
from .registry import Registry
from .resources import PODS, SERVICES
from .waiting import wait_for

OLD, NEW, ETCD = "1.33.4", "1.34.3", "3.6.5-0"
ROLLOUT_TIMEOUT = 240

_IMAGE = "example.com/baton:test"
_CONTROLLERS = ["deployment", "replicaset", "statefulset", "job", "garbagecollector"]


class HostedKubernetes:
    """The HostedCluster `guest` in a cluster of its own, since a plane leaves its volumes behind.

    `etcd_folder` has etcd, etcdctl and etcdutl. The API server is reached at `address`.
    """

    def __init__(self, sandbox, etcd_folder, address=LOOPBACK):
        self.sandbox, self.cluster = sandbox, Cluster(sandbox)
        self.api = self.cluster.api.within("default")
        self.kubeconfig = sandbox.path("guest.kubeconfig")
        self.plane = None
        self._endpoint = address, reserve_port()
        self._repository = f"{sandbox.enter_context(Registry(sandbox)).host}/releases/kubernetes"
        installation = Installation(sandbox, self.cluster, "hosted")
        start_scheduler(sandbox, self.cluster.admin)
        start_controller_manager(sandbox, self.cluster.admin, _CONTROLLERS)
        tags = {"previous": f"v{OLD}", "current": f"v{NEW}"}
        images = kubernetes_images(tags, ETCD, etcd_folder) | {_IMAGE: baton_image()}
        self.kubelet = Kubelet(sandbox, self.cluster, images)
        self.kubelet.variables["etcd"] = ETCD_VARIABLES
        self.kubelet.add_node("one")
        flags = [f"--release-repository={self._repository}", f"--image={_IMAGE}"]
        Controller(sandbox, installation, flags=flags)

    def push(self, version, edit=None):
        """As the example's README does it. `edit` may change the folder. Returns the spec."""
        folder = shutil.copytree(ROOT / "examples/kubernetes-release", self.sandbox.path(version))
        for path in folder.glob("*.yaml"):
            path.write_text(path.read_text().replace(f":v{NEW}\n", f":v{version}\n"))
        if edit:
            edit(folder)
        image = f"{self._repository}:{version}"
        self.sandbox.baton("release", "push", folder, image, "--version", version)
        return {"release": {"image": image}}

    def create(self, spec):
        """Returns once the plane is available."""
        spec = spec | {"endpoint": "https://{}:{}".format(*self._endpoint)}
        self.api.create(CLUSTERS, {"metadata": {"name": "guest"}, "spec": spec})
        self.sandbox.callback(self._remove)
        self.plane = self.api.within(self.completed()["namespace"])
        if service := self.plane.find(SERVICES, "kube-apiserver"):
            target = service["spec"]["clusterIP"], 6443
            self.sandbox.callback(Forwarder(self._endpoint, lambda: [target]).close)
        self.kubeconfig.write_text(self.baton("hosted", "kubeconfig", "guest").stdout)

    def change(self, spec):
        self.api.patch(CLUSTERS, "guest", {"spec": spec})

    def status(self):
        return self.api.get(CLUSTERS, "guest")["status"]

    def history(self):
        return [(each["version"], each["state"]) for each in self.status()["version"]["history"]]

    def completed(self):
        self.baton("wait", "hostedcluster/guest", f"--timeout={ROLLOUT_TIMEOUT}s")
        return self.status()

    def baton(self, *args, **options):
        options |= {"kubeconfig": self.cluster.admin, "timeout": 2 * ROLLOUT_TIMEOUT}
        return self.sandbox.baton(*args, **options)

    def kubectl(self, *args):
        """Asks the hosted cluster."""
        return json.loads(self.sandbox.kubectl(*args, "-ojson", kubeconfig=self.kubeconfig).stdout)

    def pods(self, component):
        return self.plane.list(PODS, labelSelector=f"app.kubernetes.io/name={component}")

    def _remove(self):
        self.api.delete(CLUSTERS, "guest")
        wait_for(lambda: not self.api.find(CLUSTERS, "guest"), "Baton to let go of it")
