"""Two releases of the stock Deployment controller as the operators blue and green."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .api import CONNECTION_ERRORS, ApiError
from .controllers import start_controller_manager
from .handoff_checker import HandoffChecker
from .keys import KEYS
from .resources import DEPLOYMENTS, REPLICA_SETS
from .sidecar import Sidecar
from .waiting import wait_for

RELEASES = {"blue": "previous", "green": "current"}


def deployment(name):
    labels = {"app": name}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": 1,
            # No pod ever runs. So a rolling update would stall, and this strategy does not.
            "strategy": {"type": "Recreate"},
            "revisionHistoryLimit": 1000,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "web", "image": "example.com/web:0"}]},
            },
        },
    }


class Scenario:
    """Deployments in one namespace, and the operators that look after them."""

    def __init__(self, sandbox, cluster, namespace, keys=KEYS, shared=False):
        self.api = cluster.api.within(namespace)
        self.audit = cluster.audit_log()
        self.keys = keys
        self.sidecars = {}
        self.operators = {}
        self._sandbox = sandbox
        self._cluster = cluster
        self._namespace = namespace
        self._shared = shared

    def create(self, count, prefix="web"):
        """Returns the names of the new Deployments."""
        names = [f"{prefix}-{number}" for number in range(count)]
        for name in names:
            self.api.create(DEPLOYMENTS, deployment(name))
        return names

    def start(self, owner_id, **sidecar_flags):
        """Starts an operator behind its sidecar, and waits until it watches Deployments."""
        if self.keys != KEYS:
            sidecar_flags["key_prefix"] = self.keys.prefix
        sidecar = self.sidecars[owner_id] = Sidecar(
            self._sandbox,
            self._cluster,
            self._namespace,
            owner_id,
            [DEPLOYMENTS],
            election_lease="kube-controller-manager",
            **sidecar_flags,
        )
        self._start_operator(owner_id, sidecar.kubeconfig, self._namespace)

    def start_without_baton(self, owner_id):
        """Starts an operator on its own, with no leader election to hold it back."""
        self._start_operator(owner_id, self._cluster.kubeconfig(owner_id), None)

    def stop(self, owner_id):
        self.operators.pop(owner_id).kill()
        if sidecar := self.sidecars.pop(owner_id, None):
            sidecar.process.stop()

    def owners(self):
        return {d["metadata"]["name"]: self.keys.owner(d) for d in self.api.list(DEPLOYMENTS)}

    def wait_for_owner(self, owner_id, names=None):
        """Waits until the named Deployments, or all, have that owner label."""

        def owned():
            owners = self.owners()
            return all(owners[name] == owner_id for name in names or owners)

        wait_for(owned, f"{owner_id} to own {names or 'every Deployment'}", interval=0.2)

    def lagging(self):
        """The Deployments whose ReplicaSets or status do not yet match their spec."""
        running = {}
        for replica_set in self.api.list(REPLICA_SETS):
            if replica_set["spec"]["replicas"]:
                for owner in replica_set["metadata"].get("ownerReferences", []):
                    running.setdefault(owner["uid"], []).append(_workload(replica_set))
        return [
            d["metadata"]["name"]
            for d in self.api.list(DEPLOYMENTS)
            if running.get(d["metadata"]["uid"]) != [_workload(d)]
            or d["status"].get("observedGeneration") != d["metadata"]["generation"]
        ]

    def settle(self, timeout=60):
        """Waits until every change is reconciled."""
        try:
            wait_for(lambda: not self.lagging(), "the Deployments", timeout, interval=0.2)
        except AssertionError:
            raise AssertionError(f"not reconciled after {timeout} s: {self.lagging()}") from None

    def churn(self, names, rate, leaving=None):
        return self._sandbox.enter_context(Churn(self.api, self.keys, names, rate, leaving))

    def checker(self):
        return HandoffChecker(
            self.audit, DEPLOYMENTS, self._namespace, keys=self.keys, shared=self._shared
        )

    def _start_operator(self, owner_id, kubeconfig, election_namespace):
        log = self._cluster.audit_log()
        operator = self.operators[owner_id] = start_controller_manager(
            self._sandbox,
            kubeconfig,
            ["deployment"],
            release=RELEASES[owner_id],
            election_namespace=election_namespace,
        )
        operator.wait_until(
            lambda: log.requests(
                user=owner_id, by_baton=False, verb="watch", resource=str(DEPLOYMENTS), status=200
            ),
            f"{owner_id} to watch Deployments",
        )


class Churn:
    """Changes the named Deployments in turn, `rate` times a second, until it is stopped.

    Every second one is changed only while `leaving` owns it. Its last change thus races the move,
    and no later change can cover up for that one being lost.
    """

    def __init__(self, api, keys, names, rate, leaving):
        self.changes = 0
        self._api = api
        self._keys = keys
        self._names = names
        self._rate = rate
        self._leaving = leaving
        self._turns = 0
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(max_workers=1)
        self._running = self._pool.submit(self._run)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopping.set()
        self._pool.shutdown()
        self._running.result()

    def wait_for_round(self):
        """Waits until each Deployment has had another turn."""
        goal = self._turns + len(self._names) + 1
        wait_for(lambda: self._turns >= goal or self._running.done(), "a round of changes")

    def _run(self):
        due = time.monotonic()
        for index, name in itertools.cycle(enumerate(self._names)):
            due = max(due + 1 / self._rate, time.monotonic())
            if self._stopping.wait(due - time.monotonic()):
                return
            self._change(name, guarded=self._leaving and index % 2)
            self._turns += 1

    def _change(self, name, guarded):
        serial = self._turns + 2
        patch = [{"op": "replace", "path": "/spec/replicas", "value": serial}]
        # A new image makes a new ReplicaSet, which inherits the Deployment's annotations.
        if serial % 7 == 0:
            path = "/spec/template/spec/containers/0/image"
            patch = [{"op": "replace", "path": path, "value": f"example.com/web:{serial}"}]
        if guarded:
            path = "/metadata/labels/" + self._keys.owner_label.replace("/", "~1")
            patch.insert(0, {"op": "test", "path": path, "value": self._leaving})
        try:
            self._api.patch(DEPLOYMENTS, name, patch, style="json")
            self.changes += 1
        except CONNECTION_ERRORS:
            pass  # The API server is restarting.
        except ApiError as error:
            moved_on = guarded and error.status == 422
            # A server that is starting or stopping also refuses with 403, 404 or 429.
            if not moved_on and error.status not in (403, 404, 429) and error.status < 500:
                raise


def _workload(obj):
    return obj["spec"]["replicas"], obj["spec"]["template"]["spec"]["containers"][0]["image"]
