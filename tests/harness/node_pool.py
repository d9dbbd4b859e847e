"""Stand-in nodes on which Baton's controller and agents run as the pods of `baton install`."""

import yaml

from .cluster import unique
from .controller import LEASE, Installation
from .controllers import start_controller_manager, start_scheduler
from .kubelet import HOST_ROOT, REBOOT_REQUEST, Inert, Kubelet, baton_image, is_ready
from .resources import (
    CONTROLLER_REVISIONS,
    DAEMON_SETS,
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    LEASES,
    NODES,
    PODS,
    REPLICA_SETS,
    Resource,
)
from .waiting import TIMEOUT, wait_for

NODE_ROLLOUTS = Resource("baton.dev", "v1alpha1", "noderollouts", "NodeRollout", False)
NODE_UPDATES = Resource("baton.dev", "v1alpha1", "nodeupdates", "NodeUpdate", False)
SENTINEL = "/run/reboot-required"
VERSION = "/var/version"

_IMAGE = "example.com/baton:test"
_AGENT_FLAGS = {
    "sentinel": [f"--reboot-command=touch {HOST_ROOT}{REBOOT_REQUEST}"],
    "bottlerocket": [],
    # The host's version is the content of one file.
    "exec": [
        f'--check-command=[ "$(cat {HOST_ROOT}{VERSION})" = "$BATON_TARGET_VERSION" ] || exit 100',
        f"--apply-command=echo $BATON_TARGET_VERSION >{HOST_ROOT}{VERSION}",
        f"--reboot-command=touch {HOST_ROOT}{REBOOT_REQUEST}",
    ],
}
_TIMINGS = ["--lease-duration=6s", "--write-timeout=2s"]
# Owners come before what they would make again.
_WORKLOADS = (
    DEPLOYMENTS,
    DAEMON_SETS,
    REPLICA_SETS,
    CONTROLLER_REVISIONS,
    DISRUPTION_BUDGETS,
    PODS,
)


class ControlPlane:
    """The part `node`, the agent's permissions, the scheduler and the controllers of workloads."""

    def __init__(self, sandbox, cluster):
        self.cluster = cluster
        self._sandbox = sandbox
        sandbox.callback(self.remove_workloads)
        start_scheduler(sandbox, cluster.admin)
        self.installation = Installation(sandbox, cluster, "node")
        rbac = yaml.safe_dump_all(
            obj
            for obj in self.manifests("sentinel")
            if obj["metadata"]["name"] == "baton-agent" and obj["kind"] != DAEMON_SETS.kind
        )
        options = {"input": rbac, "kubeconfig": cluster.admin}
        sandbox.callback(sandbox.kubectl, "delete", "--wait=false", "-f-", **options)
        sandbox.kubectl("apply", "--server-side", "-f-", **options)
        self.remove_workloads()
        controllers = ["deployment", "replicaset", "daemonset", "disruption"]
        start_controller_manager(sandbox, cluster.admin, controllers)

    def manifests(self, provider):
        output = self._sandbox.baton(
            "install", f"--image={_IMAGE}", "-n", self.installation.namespace, "--parts=node",
            f"--agent={provider}", "--check-interval=300ms", *_AGENT_FLAGS[provider],
        ).stdout  # fmt: skip
        return [obj for obj in yaml.safe_load_all(output) if obj]

    def remove_workloads(self):
        """In every namespace, as the scheduler would put them on the next test's nodes."""
        api = self.cluster.api

        def sweep():
            found = False
            for resource in _WORKLOADS:
                living = (o for o in api.list(resource) if not o["metadata"].get("finalizers"))
                for namespace in {obj["metadata"]["namespace"] for obj in living}:
                    api.within(namespace).delete_all(resource, gracePeriodSeconds=0)
                    found = True
            return not found

        wait_for(sweep, "the workloads to be gone")


class Pool:
    """One test's nodes. Its methods take a node's letter, which `name` turns into its name."""

    def __init__(self, sandbox, plane, namespace):
        self.plane, self.cluster = plane, plane.cluster
        self.api = plane.cluster.api.within(namespace)
        self.system = plane.installation.api
        self._suffix = unique("")
        assert not self.api.list(NODES), "an earlier test has left Nodes"
        sandbox.callback(self._clear)
        self.kubelet = Kubelet(sandbox, self.cluster, {_IMAGE: baton_image(), "inert": Inert()})
        self.kubelet.longest_backoff = 0.1

    def name(self, letter):
        return letter + self._suffix

    def node(self, letter):
        return self.kubelet.nodes[self.name(letter)]

    def add(self, letters, **options):
        return [self.kubelet.add_node(self.name(letter), **options) for letter in letters]

    def install(self, provider="sentinel", timings=_TIMINGS):
        """Returns once the controller has a node, so the nodes added later are the others."""
        objects = {obj["kind"]: obj for obj in self.plane.manifests(provider)}
        controller = objects[DEPLOYMENTS.kind]
        controller["spec"]["template"]["spec"]["containers"][0]["args"] += timings
        self.system.create(DEPLOYMENTS, controller)
        self.system.create(DAEMON_SETS, objects[DAEMON_SETS.kind])
        wait_for(lambda: self.pods("controller"), "the controller to be scheduled")

    def pods(self, component):
        selector = f"app.kubernetes.io/component={component}"
        found = self.system.list(PODS, labelSelector=selector)
        return [pod for pod in found if pod["spec"].get("nodeName") in self.kubelet.nodes]

    def agent(self, letter):
        (pod,) = (p for p in self.pods("agent") if p["spec"]["nodeName"] == self.name(letter))
        return self.kubelet.process(pod)

    def leader(self):
        """The pod that holds the Lease, or None."""
        holder = (self.system.find(LEASES, LEASE) or {}).get("spec", {}).get("holderIdentity", "")
        return next((p for p in self.pods("controller") if p["metadata"]["name"] in holder), None)

    def deploy(self, name, replicas, letters=None, **more):
        """A Deployment, whose pods are Ready on return. With `letters`, they run only there."""
        spec = {"containers": [{"name": "main", "image": "inert"}]} | more
        if letters:
            values = [self.name(letter) for letter in letters]
            where = {"key": "kubernetes.io/hostname", "operator": "In", "values": values}
            terms = {"nodeSelectorTerms": [{"matchExpressions": [where]}]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": terms}
            spec["affinity"] = {"nodeAffinity": required}
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": spec}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        self.api.create(DEPLOYMENTS, {"metadata": {"name": name}, "spec": spec})

        def all_ready():
            pods = self.api.list(PODS, labelSelector=f"app={name}")
            return sum(map(is_ready, pods)) == replicas and pods

        return wait_for(all_ready, f"the pods of {name}")

    def make_due(self, letters):
        for letter in letters:
            self.node(letter).path(SENTINEL).touch()

    def start(self, name="all", **spec):
        return self.api.create(NODE_ROLLOUTS, {"metadata": {"name": name}, "spec": spec})

    def change(self, name="all", **spec):
        self.api.patch(NODE_ROLLOUTS, name, {"spec": spec})

    def await_status(self, condition, why, name="all", timeout=TIMEOUT):
        """Returns the first current status that meets `condition`."""
        last = {}

        def check():
            nonlocal last
            rollout = self.api.get(NODE_ROLLOUTS, name)
            last = rollout.get("status", {})
            current = last.get("observedGeneration") == rollout["metadata"]["generation"]
            return current and "counts" in last and condition(last)

        try:
            wait_for(check, why, timeout, interval=0.1)
        except AssertionError as error:
            records = [(r["spec"], r.get("status")) for r in self.api.list(NODE_UPDATES)]
            raise AssertionError(f"{error}\n{yaml.safe_dump([last, records])}") from None
        return last

    def await_due(self, count, name="all"):
        def known(status):
            return (status["counts"]["due"], status["counts"]["unknown"]) == (count, 0)

        return self.await_status(known, f"{count} updates to be due", name)

    def await_done(self, name="all", timeout=3 * TIMEOUT):
        return self.await_status(lambda s: s["phase"] == "UpToDate", "the end", name, timeout)

    def _clear(self):
        self.plane.remove_workloads()
        for rollout in self.api.list(NODE_ROLLOUTS):
            self.api.patch(
                NODE_ROLLOUTS, rollout["metadata"]["name"], {"metadata": {"finalizers": None}}
            )
        self.plane.installation.clear()
