"""The threads that drive all nodes and pods of one test."""

import threading
import traceback
from contextlib import ExitStack

from ..api import CONNECTION_ERRORS, ApiError
from ..ports import reserve_network
from ..resources import NETWORK_POLICIES, NODES, PODS, SERVICES, VOLUME_CLAIMS
from .claims import Claims
from .launch import ContainerProcess
from .mirror import Mirror
from .node import Node
from .pod import Pod
from .policies import allowed_egress
from .services import Services

_TICK = 0.05


class Kubelet:
    """Runs until `sandbox` closes, and then deletes its Nodes and their pods.

    `images` maps each name to an Image or an Inert, and may grow later. A cluster has room for
    one Kubelet at a time. What it cannot or will not do is put in `errors`, and fails the test.
    `variables` overrides the environment of the containers that have a given name.
    `fake(pod)` may return an Inert, which stands for every container of that Pod object.
    With `refreshes_volumes`, mounted ConfigMaps and Secrets follow their objects.
    With a `network`, the API server must also serve at its gateway, and NetworkPolicies are
    enforced while `enforces_policies` is true.
    """

    def __init__(self, sandbox, cluster, images, network=None):
        self.sandbox, self.cluster, self.images = sandbox, cluster, images
        self.network = network
        self.fake = lambda pod: None
        self.refreshes_volumes = False
        self.enforces_policies = True
        self.api = cluster.api
        self.nodes = {}
        self.errors = []
        self.variables = {}
        self.longest_backoff = 2.0
        self.delays_probes = False  # Whether a readiness probe's initialDelaySeconds counts.
        self.claims = Claims(sandbox, self.api)
        self.services = Services(self)
        self._pods = {}
        self._addresses = reserve_network().hosts()
        self._address_lock = threading.Lock()
        kinds = (PODS, SERVICES, VOLUME_CLAIMS, *([NETWORK_POLICIES] if network else []))
        self._mirrors = {kind: Mirror(self.api, kind) for kind in kinds}
        self._closing = threading.Event()
        self._threads = []
        sandbox.callback(self._close)
        self.repeat(self._sync)

    @property
    def pods(self):
        return list(self._pods.values())

    def add_node(self, name, labels=None, taints=(), allocatable=None):
        node = self.nodes[name] = Node(self, name)
        node.register(labels or {}, list(taints), allocatable or {})
        self.repeat(node.step)
        return node

    def process(self, pod, container=None):
        """The newest Process of a container, by default the first, of this Pod object; or None."""
        own = self._pods.get(pod["metadata"]["uid"])
        name = container or pod["spec"]["containers"][0]["name"]
        return own and next(each.process for each in own.all_containers if each.name == name)

    def next_address(self):
        with self._address_lock:
            return str(next(self._addresses))

    def egress_of(self, pod):
        if not self.enforces_policies:
            return None
        policies = list(self._mirrors[NETWORK_POLICIES].objects.values())
        return allowed_egress(pod, policies, self.pods)

    def _sync(self):
        for mirror in self._mirrors.values():
            mirror.refresh()
        objects = self._mirrors[PODS].objects
        for uid, pod in self._pods.items():
            pod.object, pod.gone = objects.get(uid, pod.object), uid not in objects
        for uid, obj in objects.items():
            if uid not in self._pods and (node := self.nodes.get(obj["spec"].get("nodeName"))):
                self._pods[uid] = Pod(self, node, obj)
                self.repeat(self._pods[uid].step)
        self.services.sync(self._mirrors[SERVICES].objects.values())
        self.claims.sync(self._mirrors[VOLUME_CLAIMS].objects.values())

    def repeat(self, step):
        """Calls `step` in a thread of its own until it returns true."""

        def loop():
            complaint = None
            while not self._closing.wait(_TICK):
                try:
                    if step():
                        return
                except (ApiError, *CONNECTION_ERRORS) as error:
                    # Tests stop the API server and delete objects. A failed test shows this.
                    if complaint != (complaint := repr(error)):
                        print(f"kubelet: will retry after {complaint}")
                except Exception:
                    self.errors.append(traceback.format_exc())
                    print(f"kubelet: {self.errors[-1]}")
                    return

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _close(self):
        self._closing.set()
        for thread in self._threads:
            thread.join()
        with ExitStack() as stack:
            stack.callback(self._remove_objects)
            stack.callback(self.services.close)
            for mirror in self._mirrors.values():
                stack.callback(mirror.close)
            for pod in self.pods:
                stack.callback(pod.leave_network)
            for process in self.sandbox.processes:
                if isinstance(process, ContainerProcess):
                    stack.callback(process.assert_no_crash)
            for container in (each for pod in self.pods for each in pod.all_containers):
                if process := container.process:
                    # Baton gets SIGTERM, so that the leak check runs.
                    baton = "baton" in container.image.entrypoint
                    stack.callback(process.stop if baton else process.kill)
        assert not self.errors, "\n".join(self.errors)

    def _remove_objects(self):
        self.cluster.start_apiserver()
        for name in self.nodes:
            self.api.request("DELETE", NODES.path(name=name))
        for pod in self.pods:
            if not pod.gone:
                pod.remove()
        self.claims.close()
