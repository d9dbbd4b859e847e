"""One pod's life, from its binding to its deletion."""

import threading
import time

from ..resources import PODS
from .container import Container
from .images import Inert
from .names import Names
from .status import phase, pod_status
from .volumes import Volumes


class Pod:
    """The kubelet keeps `object` current, and sets `gone` when the API no longer has it."""

    def __init__(self, kubelet, node, obj):
        self.kubelet, self.node, self.object = kubelet, node, obj
        self.spec, metadata = obj["spec"], obj["metadata"]
        self.namespace, self.name, self.uid = (metadata[k] for k in ("namespace", "name", "uid"))
        self.api = kubelet.api.within(self.namespace)
        self.fake = kubelet.fake(obj)
        self.network = None
        self.address = self._join_network()
        self.folder = kubelet.sandbox.path(self.name)
        self.names = Names(self)
        self.gone = False
        policy = self.spec["restartPolicy"]
        init_policy = "Never" if policy == "Never" else "OnFailure"
        self.init_containers = [
            Container(self, each, each.get("restartPolicy", init_policy))
            for each in self.spec.get("initContainers", [])
        ]
        self.containers = [Container(self, each, policy) for each in self.spec["containers"]]
        self.all_containers = self.init_containers + self.containers
        self._lock = threading.Lock()
        self._volumes = None
        self._reported = {}
        self._deleted_at = None
        self._terminated = set()

    @property
    def deleting(self):
        return self.gone or "deletionTimestamp" in self.object["metadata"]

    @property
    def containers_ready(self):
        sidecars = [each for each in self.init_containers if not each.finished]
        return all(each.ready for each in sidecars + self.containers)

    @property
    def ready(self):
        conditions = self.object.get("status", {}).get("conditions", [])
        true = {each["type"] for each in conditions if each["status"] == "True"}
        gates = {each["conditionType"] for each in self.spec.get("readinessGates", [])}
        return self.containers_ready and gates <= true

    @property
    def processes(self):
        return [each.process for each in self.all_containers if each.process]

    def volumes(self):
        self._volumes = self._volumes or Volumes(self)
        return self._volumes

    def step(self):
        """Returns true once nothing is left to do."""
        with self._lock:
            if not self.node.up:
                if not self.node.reports_ready:
                    self._report()  # In a real cluster, the node controller does.
                return False
            if self.deleting:
                return self._shut_down()
            if self.network:
                self.network.restrict(self.kubelet.egress_of(self))
            if self.processes:
                self.names.refresh()
            if self._volumes and self.kubelet.refreshes_volumes:
                self._volumes.refresh()
            self._run()
            self._report()
            return False

    def power_off(self):
        with self._lock:
            over = phase(self) in ("Succeeded", "Failed")
            for container in self.all_containers:
                container.kill()
            if not over and self.spec["restartPolicy"] != "Never":
                for container in self.init_containers:
                    container.finished = False
            self._volumes = None

    def leave_network(self):
        if self.network:
            self.network.close()

    def _join_network(self):
        """Returns the pod's address."""
        if not self.kubelet.network:
            return self.kubelet.next_address()
        if self.fake:
            return self.kubelet.network.local_address()
        self.network = self.kubelet.network.add_namespace()
        return self.network.address

    def _run(self):
        if phase(self) in ("Succeeded", "Failed"):
            for container in self.init_containers:
                container.kill()
            return
        for container in self.init_containers:
            container.step()
            if not container.lets_next_start and not any(c.running for c in self.containers):
                return
        for container in self.containers:
            container.step()

    def _shut_down(self):
        images = (each.image for each in self.containers)
        if not self.gone and any(isinstance(i, Inert) and i.ignores_deletion for i in images):
            return False
        self._deleted_at = self._deleted_at or time.monotonic()
        self._terminate_in_order()
        grace = 0 if self.gone else self.object["metadata"]["deletionGracePeriodSeconds"]
        for container in self.all_containers:
            container.ready = False
            container.reap()
            # A real kubelet never gives less than 2 s.
            if time.monotonic() > self._deleted_at + max(grace, 2):
                container.kill()
        self._report()
        if any(each.running for each in self.all_containers):
            return False
        self.remove()
        self.leave_network()
        return True

    def _terminate_in_order(self):
        """The main containers first, and then the sidecars, from the last to the first."""
        for group in (self.containers, *([each] for each in reversed(self.init_containers))):
            for container in set(group) - self._terminated:
                container.terminate()
                self._terminated.add(container)
            if any(each.running for each in group):
                return

    def remove(self):
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
        reply = self.api.request("DELETE", PODS.path(self.namespace, self.name), options)
        if reply.status not in (200, 404, 409):
            raise ConnectionError(f"deleting {self.name}: {reply.status}")

    def _report(self):
        status = pod_status(self, self._reported)
        if status != self._reported and not self.gone:
            # The UID keeps this from a newer pod of the same name.
            body = {"metadata": {"uid": self.uid}, "status": status}
            self.api.patch(PODS, self.name, body, "status", "strategic")
            self._reported = status
