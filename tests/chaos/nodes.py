"""Node updates, with the controller and the agents in pods: N1, N4, N5 and N7."""

from harness.node_checker import NodeChecker, marks
from harness.node_pool import NODE_ROLLOUTS, NODE_UPDATES, ControlPlane, Pool
from harness.relay import Relay
from harness.resources import DISRUPTION_BUDGETS, NODES
from harness.waiting import wait_for

from .faults import TIMING_FLAGS, Target
from .workload import Workload

LETTERS = "abcd"
MAX_UNAVAILABLE = 2
REPLICAS = 4


class Container(Target):
    """The newest process of a component, on one node or on any. Its kubelet revives it."""

    def __init__(self, kubelet, relay, component, node=None):
        super().__init__(f"{component} on {node or 'any node'}", relay)
        self._kubelet, self._component, self._node = kubelet, component, node

    @property
    def process(self):
        processes = [
            container.process
            for pod in self._kubelet.pods
            for container in pod.all_containers
            if container.name == self._component
            and container.process
            and self._node in (None, pod.node.name)
        ]
        # While the controller moves, the older of its two pods leads.
        return next((each for each in processes if each.running), processes[-1])


class Nodes(Workload):
    def __init__(self, sandbox, random):
        super().__init__(sandbox, random)
        relays = {each: Relay(sandbox, self.cluster.port) for each in ("controller", "agent")}
        pool = self.pool = Pool(sandbox, ControlPlane(sandbox, self.cluster), self.namespace)
        self.kinds += [NODE_ROLLOUTS, NODE_UPDATES]
        for component, relay in relays.items():
            pool.kubelet.variables[component] = {"KUBERNETES_SERVICE_PORT": relay.port}
        pool.add(LETTERS)
        pool.install(timings=TIMING_FLAGS)
        pool.deploy("web", REPLICAS)
        budget = {"minAvailable": REPLICAS - 2, "selector": {"matchLabels": {"app": "web"}}}
        self.api.create(DISRUPTION_BUDGETS, {"metadata": {"name": "web"}, "spec": budget})
        pool.start(maxUnavailable=MAX_UNAVAILABLE)
        pool.await_due(0)
        # The controller has the more to lose, so it is struck as often as the agents together.
        self.targets = [Container(pool.kubelet, relays["controller"], "controller")] * len(LETTERS)
        self.targets += [
            Container(pool.kubelet, relays["agent"], "agent", name) for name in pool.kubelet.nodes
        ]

    def restart_stopped(self):
        assert not self.pool.kubelet.errors, self.pool.kubelet.errors

    def begin(self, number):
        pool = self.pool
        wait_for(lambda: len(pool.pods("controller")) == 1 and pool.leader(), "a leader")
        # Somebody else's cordon takes a slot, and has to outlast the update.
        self.cordoned = self.random.choice(LETTERS) if number % 3 == 0 else None
        if self.cordoned:
            self._cordon(True)
        self.node_checker = NodeChecker(pool)
        pool.make_due(LETTERS)

    def advance(self):
        status = self.api.get(NODE_ROLLOUTS, "all")["status"]
        return len(self.node_checker.reboots()) == len(LETTERS) and (
            status["phase"] == "UpToDate"
            and not status.get("active")
            and not any("annotation" in marks(node) for node in self.api.list(NODES))
        )

    def state(self):
        return [each for kind in (*self.kinds, NODES) for each in self.api.list(kind)]

    def verify(self):
        self.node_checker.assert_updated(LETTERS, MAX_UNAVAILABLE)
        self.node_checker.assert_home_last()
        if self.cordoned:
            self._cordon(None)
        return f"{len(LETTERS)} nodes, {len(self.node_checker.evictions())} attempts to evict"

    def _cordon(self, value):
        self.api.patch(NODES, self.pool.name(self.cordoned), {"spec": {"unschedulable": value}})
