"""Checks node updates by the audit log and by the stand-in kubelet's record of each reboot."""

from .controller import LEASE
from .kubelet import is_ready
from .resources import NODES

TAINT = "baton.dev/updating"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def version(obj):
    """All kinds share one etcd, so this orders the writes to any of them."""
    return int(obj["metadata"]["resourceVersion"])


def is_cordoned(node):
    return node["spec"].get("unschedulable", False)


def marks(node):
    """All that Baton may put on a node while it updates it."""
    found = {
        "cordon": is_cordoned(node),
        "taint": any(taint["key"] == TAINT for taint in node["spec"].get("taints", [])),
        "exclusion": EXCLUDED in node["metadata"]["labels"],
        "annotation": "baton.dev/cordon" in node["metadata"].get("annotations", {}),
    }
    return {mark for mark, present in found.items() if present}


def component(pod):
    return pod["metadata"]["labels"].get("app.kubernetes.io/component", "workload")


class NodeChecker:
    """Checks what happens from now on. The controller must lead already."""

    def __init__(self, pool):
        self._pool = pool
        self.audit = pool.cluster.audit_log()
        self._first_nodes = pool.api.list(NODES)
        self._earlier = {name: len(node.reboots) for name, node in pool.kubelet.nodes.items()}
        self.first_leader = pool.leader()
        self.home = self.first_leader["spec"]["nodeName"]

    def reboots(self):
        """By node, of those that have rebooted."""
        nodes = self._pool.kubelet.nodes
        found = {name: nodes[name].reboots[count:] for name, count in self._earlier.items()}
        return {name: reboots for name, reboots in found.items() if reboots}

    def history(self, name=None):
        """Every state that the Nodes, or one of them, have been in."""
        states = self._first_nodes + self._states(resource="nodes")
        return [node for node in states if name in (None, node["metadata"]["name"])]

    def most_unavailable(self):
        down, most = {}, 0
        for node in self.history():
            down[node["metadata"]["name"]] = is_cordoned(node) or not is_ready(node)
            most = max(most, sum(down.values()))
        return most

    def evictions(self):
        return [r for r in self.audit.requests(subresource="eviction") if r.by_baton]

    def assert_updated(self, letters, limit, stayed=()):
        """N4 to N7. `stayed` are the components that may have been on the controller's node."""
        reboots = self.reboots()
        counts = {name: len(each) for name, each in reboots.items()}
        assert counts == {self._pool.name(x): 1 for x in letters}, f"the reboots were {counts}"
        for name, (reboot,) in reboots.items():
            assert reboot.cordoned, f"{name} rebooted without a cordon"
            allowed = {"agent", *(stayed if name == self.home else ())}
            assert set(map(component, reboot.pods)) == allowed, f"{name} was not drained"
            self._assert_restored_once_back(name)
        most = self.most_unavailable()
        assert most <= limit, f"{most} nodes were unavailable at once"
        deletions = self.audit.writes(resource="pods", verb="delete", by_baton=True)
        assert {r.name for r in deletions} <= set(self._controller_pods())

    def assert_home_last(self):
        """N1: it is not touched before all the others are back."""
        first, *later = self.history(self.home)
        touched = next(version(node) for node in later if marks(node) - marks(first))
        for name in self.reboots().keys() - {self.home}:
            assert self._restored(name) < touched, f"{self.home} did not wait for {name}"

    def assert_moved_once(self):
        """N2: the first pod leads, and stays, until its replacement is Ready on an updated node."""
        old, new = self.first_leader["metadata"]["name"], self._pool.leader()["metadata"]["name"]
        assert self.leaders() == [old, new], f"the leaders were {self.leaders()}"
        ready = next(pod for pod in self._states(resource="pods", name=new) if is_ready(pod))
        assert self._restored(ready["spec"]["nodeName"]) < version(ready)
        taken = next(lease for lease in self._leases() if new in _holder(lease))
        (stop, *_) = self.audit.writes(resource="pods", verb="delete", name=old)
        cordoned = next(node for node in self.history(self.home) if is_cordoned(node))
        assert max(version(ready), version(taken)) < min(version(stop.response), version(cordoned))
        assert [pod["metadata"]["name"] for pod in self._pool.pods("controller")] == [new]

    def assert_stayed(self):
        old = self.first_leader["metadata"]["name"]
        assert self.leaders() == [old], f"the leaders were {self.leaders()}"
        assert not self.audit.writes(resource="pods", verb="delete", name=old)

    def leaders(self):
        """The pods that have held the Lease, in the order in which they first did."""
        holders = (_holder(lease).partition("/")[2].rpartition("_")[0] for lease in self._leases())
        return list(dict.fromkeys([self.first_leader["metadata"]["name"], *filter(None, holders)]))

    def _assert_restored_once_back(self, name):
        first, *later = self.history(name)
        assert marks(later[-1]) == marks(first), f"{name} is not as it was"
        restored = next(node for node in later if version(node) == self._restored(name))
        assert is_ready(restored)
        assert restored["status"]["nodeInfo"]["bootID"] != first["status"]["nodeInfo"]["bootID"]

    def _restored(self, name):
        """The version at which Baton last let go of the node."""
        states = self.history(name)
        last = max(at for at, node in enumerate(states) if "annotation" in marks(node))
        return version(states[last + 1])

    def _controller_pods(self):
        yield self.first_leader["metadata"]["name"]
        for pod in self._states(resource="pods", verb="create"):
            if component(pod) == "controller":
                yield pod["metadata"]["name"]

    def _leases(self):
        return self._states(resource="leases.coordination.k8s.io", name=LEASE)

    def _states(self, **fields):
        responses = (request.response or {} for request in self.audit.writes(**fields))
        return sorted((obj for obj in responses if "spec" in obj), key=version)


def _holder(lease):
    return lease["spec"].get("holderIdentity", "")
