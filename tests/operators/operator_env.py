"""A cluster in which one real operator runs as a pod."""

import time
from functools import partial

from harness.api import ApiError
from harness.cluster import Cluster
from harness.controllers import start_controller_manager, start_scheduler
from harness.kubelet import GATEWAY, Inert, Kubelet, baton_image, is_ready
from harness.ports import LOOPBACK
from harness.resources import CRDS, DEPLOYMENTS, NAMESPACES, PODS, STATEFUL_SETS
from harness.waiting import wait_for
from operators.operator_base import BUILT

BATON_IMAGE = "example.com/baton:test"
NAMESPACE = "shop"  # Of the operator's resources. Every pod in it is faked.
PATIENCE = 180  # Seconds. Operators wait out election Leases and back-offs.

_CONTROLLERS = [
    "clusterrole-aggregation",
    "deployment",
    "garbagecollector",
    "job",
    "namespace",
    "pvc-protection",
    "replicaset",
    "root-ca-cert-publisher",
    "serviceaccount",
    "statefulset",
]


class ClusterForPods(Cluster):
    """Serves on every address of the suite's network namespace."""

    def _prepare_apiserver(self):
        serving = self.authority.server([f"IP:{LOOPBACK}", f"IP:{GATEWAY}"])
        return [
            *super()._prepare_apiserver(),
            "--bind-address=0.0.0.0",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
        ]


class OperatorEnv:
    """Starts with the operator's old release, from its published manifest.

    `installer(env)` makes the tool that applies manifests, in place of kubectl.
    """

    def __init__(self, sandbox, network, operator, installer=None, cluster=None):
        self.sandbox, self.operator = sandbox, operator
        self._began = time.monotonic()
        self.cluster = cluster or ClusterForPods(sandbox, BUILT / "etcd/etcd")
        self.api = self.cluster.api.within(NAMESPACE)
        self.operator_api = self.cluster.api.within(operator.namespace)
        self.baton = partial(sandbox.baton, kubeconfig=self.cluster.admin, timeout=PATIENCE)
        self.kubectl = partial(sandbox.kubectl, kubeconfig=self.cluster.admin, timeout=PATIENCE)
        self.api.create(NAMESPACES, NAMESPACE)
        self.installer = installer and installer(self)
        # First, as the garbage collector looks for new kinds only twice a minute.
        self.apply(operator.manifest(operator.old))
        # An operator may look for its kinds only once, when it starts.
        for kind in (*operator.kinds, *operator.followers):
            if self.api.find(CRDS, str(kind)):
                self.cluster.wait_until_served(kind)
        self.kubelet = self._start_kubelet(network)
        self.fakes = operator.start_fakes(self)
        start_scheduler(sandbox, self.cluster.kubeconfig("scheduler"))
        root = f"--root-ca-file={self.cluster.authority.certificate}"
        start_controller_manager(sandbox, self.cluster.kubeconfig("manager"), _CONTROLLERS, root)
        self.await_deployments()

    def say(self, step):
        print(f"{time.monotonic() - self._began:4.0f} s  {step}", flush=True)

    def apply(self, manifest):
        if self.installer:
            self.installer.apply(manifest)
        else:
            self.kubectl("apply", *self.operator.apply_flags, "-f-", input=manifest)

    def wait(self, missing, why):
        """Waits until `lacks()`, which says what is still missing, returns nothing."""
        last = None

        def done():
            nonlocal last
            assert not self.kubelet.errors, self.kubelet.errors
            try:
                last = missing()
            except ApiError as error:
                if error.status != 429:  # The answer to a list just after its CRD has changed.
                    raise
                last = error
            return not last

        try:
            wait_for(done, why, PATIENCE, interval=0.5)
        except AssertionError as error:
            raise AssertionError(f"{error}: {last}") from None

    def await_deployments(self):
        def unready():
            found = self.operator_api.list(DEPLOYMENTS) + self.operator_api.list(STATEFUL_SETS)
            names = [each["metadata"]["name"] for each in found if not is_rolled_out(each)]
            return names if found else "there is none"

        self.wait(unready, "the operator's Deployments")

    def pods_of(self, release):
        image = self.operator.image(release)
        pods = self.operator_api.list(PODS)
        return [pod for pod in pods if pod["spec"]["containers"][0]["image"] == image]

    def kill(self, release):
        """Kills every container of that version's pod at once. The kubelet starts them again."""

        def processes():
            return [
                self.kubelet.process(pod, container["name"])
                for pod in self.pods_of(release)
                if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
                for container in pod["spec"]["initContainers"] + pod["spec"]["containers"]
            ]

        for process in wait_for(processes, f"a running pod of {release}", PATIENCE):
            process.begin_kill()

    def _start_kubelet(self, network):
        images = self.operator.images() | {BATON_IMAGE: baton_image()}
        kubelet = Kubelet(self.sandbox, self.cluster, images, network)
        kubelet.fake, kubelet.refreshes_volumes = _fake, True
        kubelet.add_node("node", allocatable={"cpu": "100", "memory": "200Gi", "pods": "500"})
        return kubelet


def is_rolled_out(workload):
    """For a Deployment or a StatefulSet."""
    status, wanted = workload.get("status", {}), workload["spec"]["replicas"]
    counts = (status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas"))
    current = status.get("observedGeneration") == workload["metadata"]["generation"]
    return current and all(count == wanted for count in counts)


def _fake(pod):
    if pod["metadata"]["namespace"] != NAMESPACE:
        return None
    return Inert(completes="job-name" in pod["metadata"].get("labels", {}))
