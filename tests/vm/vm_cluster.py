"""A cluster whose control plane runs natively, and whose two nodes are virtual machines."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.cluster import Cluster
from harness.controller import LEASE
from harness.controllers import start_controller_manager, start_scheduler
from harness.kubelet import ip, is_ready
from harness.ports import LOOPBACK
from harness.resources import LEASES, NODES, PODS
from harness.waiting import wait_for
from vm.images import baton_archive
from vm.machine import PATIENCE, Machine

SYSTEM = "baton-system"

_API_ADDRESS = "10.96.0.1"
_KUBELET_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "runtimeRequestTimeout": "10m",
    "shutdownGracePeriod": "90s",
    "shutdownGracePeriodCriticalPods": "30s",
    # Nothing could be pulled again.
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "10Mi"},
}


class _ClusterForGuests(Cluster):
    """Serves at the address of the Service `kubernetes`, so that pods need no kube-proxy."""

    def _prepare_apiserver(self):
        serving = self.authority.server([f"IP:{LOOPBACK}", f"IP:{_API_ADDRESS}"])
        flags = super()._prepare_apiserver()
        return [
            *(flag for flag in flags if "--disable-admission" not in str(flag)),
            "--bind-address=0.0.0.0",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-aggregator-routing=true",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
        ]


class VmCluster:
    """Has the nodes `one` and `two`, with Baton's image, and the controller on the first."""

    def __init__(self, sandbox, disk, programs):
        self.sandbox, self.programs = sandbox, programs
        self._began = time.monotonic()
        self.machines = {
            name: Machine(sandbox, disk, name, number)
            for number, name in enumerate(("one", "two"), 1)
        }
        ip(f"address replace {_API_ADDRESS}/32 dev lo")
        self.cluster = _ClusterForGuests(sandbox, programs / "etcd", port=443)
        self.api, self.system = self.cluster.api.within("default"), self.cluster.api.within(SYSTEM)
        options = {"kubeconfig": self.cluster.admin, "timeout": PATIENCE}
        self.baton = partial(sandbox.baton, **options)
        self.kubectl = partial(sandbox.kubectl, **options)
        start_scheduler(sandbox, self.cluster.kubeconfig("scheduler"))
        start_controller_manager(
            sandbox, self.cluster.kubeconfig("manager"), ["*", "-serviceaccount-token"],
            f"--root-ca-file={self.cluster.authority.certificate}",
            # A starved guest is not a dead one.
            "--node-monitor-grace-period=5m",
        )  # fmt: skip
        self._archive, self.image = baton_archive(sandbox.baton("version").stdout.split()[1])
        self.on_each(self._join)
        self.wait(lambda: sum(map(is_ready, self.api.list(NODES))) == 2, "two Ready nodes")
        self.say("both nodes are Ready")

    def say(self, step):
        print(f"{time.monotonic() - self._began:4.0f} s  {step}", flush=True)

    def wait(self, condition, why):
        try:
            return wait_for(condition, why, PATIENCE, interval=0.5)
        except AssertionError as error:
            state = self.kubectl("get", "nodes,pods", "-A", "-owide").stdout
            raise AssertionError(f"{error}\n{state}") from None

    def on_each(self, work):
        with ThreadPoolExecutor() as threads:
            return list(threads.map(work, self.machines.values()))

    def install(self, *flags):
        """Returns once the controller leads, and every agent runs."""
        manifests = self.baton("install", f"--image={self.image}", *flags).stdout
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f-", input=manifests)
        for workload in self.kubectl("get", "deploy,ds", "-n", SYSTEM, "-oname").stdout.split():
            self.kubectl("rollout", "status", "-n", SYSTEM, workload)
        self.wait(self.leader, "a leader")

    def leader(self):
        """The controller's pod that holds the Lease, or None."""
        holder = (self.system.find(LEASES, LEASE) or {}).get("spec", {}).get("holderIdentity", "")
        pods = (pod for pod in self.system.list(PODS) if "deletionTimestamp" not in pod["metadata"])
        return next((pod for pod in pods if pod["metadata"]["name"] in holder), None)

    def boot_id(self, name):
        """From the guest's own kernel."""
        return self.machines[name].run("cat /proc/sys/kernel/random/boot_id")

    def _join(self, machine):
        machine.prepare_for_pods()
        machine.load(self._archive)
        machine.use_pod_range(f"10.246.{machine.address.rpartition('.')[2]}.0/24")
        server = f"https://{_API_ADDRESS}"
        kubeconfig = self.cluster.kubeconfig(f"kubelet-{machine.name}", server=server)
        machine.put(
            {
                "/etc/kubernetes/kubelet.conf": Path(kubeconfig).read_bytes(),
                "/var/lib/kubelet/config.yaml": json.dumps(_KUBELET_SETTINGS).encode(),
            }
        )
        machine.run("systemctl restart kubelet")
