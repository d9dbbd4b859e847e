"""One Node, its fake root folder, and its simulated reboots."""

import os
import shutil
import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from ..api import ApiError
from ..resources import LEASES, NODES, PODS
from .status import now

REBOOT_REQUEST = "/run/reboot-now"  # A pod that creates this file on its host reboots it.

_NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
_ALLOCATABLE = {"cpu": "4", "memory": "8Gi", "pods": "110"}


@dataclass
class Reboot:
    """The node as the API showed it when the power went. Times are seconds since the epoch."""

    began: float
    cordoned: bool
    taints: list
    pods: list  # The objects that were bound to the node and had not finished.
    ended: float | None = None


class Node:
    """A test may set these at any time:

    `down_time`: the seconds that a reboot takes, or None to stay down until power_on().
    `stays_ready`: whether the Node and its pods still look Ready while it is down.
    `on_power_off`, `on_boot`: lists of functions; the latter run before any pod does.
    """

    def __init__(self, kubelet, name):
        self.name = name
        network = kubelet.network
        self.address = network.local_address() if network else kubelet.next_address()
        self.root = kubelet.sandbox.path(name)
        self.boot_id_file = self.path("/proc/sys/kernel/random/boot_id")
        self.up = self.reports_ready = True
        self.down_time, self.stays_ready = 0.3, False
        self.on_power_off, self.on_boot = [], []
        self.reboots = []
        self._kubelet, self._api = kubelet, kubelet.api
        self._reboot_wanted, self._boot_wanted = threading.Event(), threading.Event()
        self._boot_reported = True
        self.boot_id_file.parent.mkdir(parents=True)
        self.path("/run").mkdir()
        self.path("/var").mkdir()
        self.path("/var/run").symlink_to("../run")
        self._new_boot_id()

    def path(self, host_path):
        """Where a path of this host really is."""
        return self.root / os.path.normpath(f"/{host_path}").lstrip("/")

    def register(self, labels, taints, allocatable):
        labels = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux"} | labels
        room = _ALLOCATABLE | allocatable
        addresses = [{"type": "InternalIP", "address": self.address}]
        node = {
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"taints": taints},
            "status": {"capacity": room, "allocatable": room, "addresses": addresses},
        }
        self._api.create(NODES, node)
        self._report(ready=True)

    def reboot(self):
        """Returns at once. `reboots` grows when the pods are dead."""
        self._reboot_wanted.set()

    def renew_lease(self):
        """The stand-in has no heartbeat of its own."""
        leases = self._api.within("kube-node-lease")
        spec = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        if leases.find(LEASES, self.name):
            leases.patch(LEASES, self.name, {"spec": spec})
        else:
            leases.create(LEASES, {"metadata": {"name": self.name}, "spec": spec})

    def power_on(self):
        self._boot_wanted.set()

    def step(self):
        """Each stage can be taken again, should the API server not answer."""
        if not self._boot_reported:
            self._report(ready=True)
            self.reboots[-1].ended = time.time()
            self._boot_reported = self.up = True
        elif self.up:
            if self._reboot_wanted.is_set() or self.path(REBOOT_REQUEST).exists():
                self._power_off()
        elif self.reports_ready and not self.stays_ready:
            self._report(ready=False)
        elif self._boot_wanted.is_set() or self._down_time_is_over():
            self._boot()

    def _down_time_is_over(self):
        return self.down_time is not None and time.time() > self.reboots[-1].began + self.down_time

    def _power_off(self):
        spec = (self._api.find(NODES, self.name) or {}).get("spec", {})
        bound = self._api.list(PODS, fieldSelector=f"spec.nodeName={self.name}")
        living = [pod for pod in bound if pod["status"]["phase"] not in ("Succeeded", "Failed")]
        record = Reboot(time.time(), "unschedulable" in spec, spec.get("taints", []), living)
        self.up = False
        pods = [pod for pod in self._kubelet.pods if pod.node is self]
        for process in (process for pod in pods for process in pod.processes):
            process.begin_kill()
        for pod in pods:
            pod.power_off()
        for hook in self.on_power_off:
            hook()
        self._reboot_wanted.clear()
        self._boot_wanted.clear()
        self.reboots.append(record)

    def _boot(self):
        shutil.rmtree(self.path("/run"))
        self.path("/run").mkdir()
        self._new_boot_id()
        for hook in self.on_boot:
            hook()
        self._boot_reported = False

    def _new_boot_id(self):
        self.boot_id = str(uuid.uuid4())
        self.boot_id_file.write_text(f"{self.boot_id}\n")

    def _report(self, ready):
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now()}
        status = {"conditions": [condition], "nodeInfo": {"bootID": self.boot_id}}
        try:
            self._api.patch(NODES, self.name, {"status": status}, "status", "strategic")
            self._set_not_ready_taint(not ready)
        except ApiError as error:
            if error.status != 404:  # A test may delete the Node.
                raise
        self.reports_ready = ready

    def _set_not_ready_taint(self, wanted):
        """In a real cluster the node controller does this. The scheduler heeds only the taint."""
        while True:
            node = self._api.get(NODES, self.name)
            others = [t for t in node["spec"].get("taints", []) if t["key"] != _NOT_READY["key"]]
            patch = {
                "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
                "spec": {"taints": [*others, _NOT_READY] if wanted else others},
            }
            try:
                self._api.patch(NODES, self.name, patch)
                return
            except ApiError as error:
                if error.status != 409:
                    raise
