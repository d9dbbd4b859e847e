"""Moves to and fro between operators that queue, sweep, aggregate or never retry.

It judges H1, H3, H5, H6 and P1. Each round has one pattern and one view, and every third has
previews running beside it. Its faults also strike the cluster's own objects.
"""

import shutil
from functools import partial
from typing import ClassVar

from harness import operator_patterns
from harness.cluster import EVERYTHING
from harness.keys import KEYS
from harness.operator import CHILD_LABEL
from harness.pattern_case import NAMES, OTHER, VIEWS, Case
from harness.preview import Preview
from harness.resources import CONFIG_MAPS, LEASES
from harness.sandbox import Sandbox
from harness.waiting import wait_for

from . import cluster_faults, faults
from .workload import Workload

PATTERNS = [
    operator_patterns.QueuedTeardown,
    operator_patterns.TeardownAfterUpdate,
    operator_patterns.SweepAtStart,
    operator_patterns.PeriodicSweep,
    operator_patterns.RetriedDelete,
    operator_patterns.RenderedFromAll,
    operator_patterns.NoRetries,
]
STEPS = 60
COPIED = "copied"  # This widget comes from another cluster, with its owner label.
# What the previewed version does for each widget.
DESTROY = """
    api.patch(kind, name, {"spec": {"serial": -1}})
    api.patch(DEPLOYMENTS, name, {"spec": {"replicas": 0}}, "scale")
    api.delete(SECRETS, name)
    api.delete_all(CONFIG_MAPS)
"""


class Patterns(Workload):
    faults_per_round = 15
    longest_gap = 0.5
    # These operators cannot be held between two writes, which `freeze` needs.
    weights: ClassVar = faults.WEIGHTS | {
        faults.freeze: 0, "kill_apiserver": 1, "throttle": 8, "break_webhook": 8, "change_crd": 8,
        "replace": 12, "delete_lease": 8, "restore_etcd": 2,
    }  # fmt: skip

    def __init__(self, sandbox, random):
        super().__init__(sandbox, random)
        self.widgets = self.cluster.create_crd(sandbox)
        self.kinds.append(self.widgets)
        self.throttle = partial(cluster_faults.throttle, self.cluster, list(OTHER))
        self.break_webhook = partial(cluster_faults.break_webhook, self.cluster, self.widgets)

    def begin(self, number):
        sandbox = self.round = Sandbox(self.sandbox.folder / f"round-{number}")
        self.sandbox.enter_context(sandbox)
        daemons = {version: faults.Daemon(version, sandbox, self.cluster) for version in OTHER}

        def flags(version):
            # A member of system:masters would never be throttled.
            relay = daemons[version].relay.url
            upstream = self.cluster.kubeconfig(version, EVERYTHING, server=relay)
            return faults.TIMINGS | {"upstream": upstream}

        pattern, view = self.random.choice(PATTERNS), self.random.choice(list(VIEWS))
        namespace = self.cluster.create_namespace("chaos")
        self.case = Case(
            sandbox, self.cluster, namespace, self.widgets, pattern, view, number, flags=flags
        )
        sandbox.callback(self.case.close)
        for version, daemon in daemons.items():
            daemon.process = self.case.env.sidecars[version].process
        self.targets, self.api, self.steps_left = list(daemons.values()), self.case.api, STEPS
        # A queue that seldom runs still holds its teardown when the widget has come back.
        self.queue_weight = self.random.choice((0.3, 4))
        self.case.env.create(COPIED, "never-ran-here", spec={"serial": 0})
        self.preview = self._start_preview(namespace) if number % 3 == 0 else None
        self.backup, self.back_up_at = self.cluster.back_up_etcd(), self.random.randrange(STEPS)

    def _start_preview(self, namespace):
        """It starts again whenever it ends, and the faults strike it too."""
        daemon = faults.Daemon("preview", self.round, self.cluster)
        preview = Preview(self.round, self.cluster, namespace, self.widgets, daemon.relay.url)
        flags = (f"--kubeconfig={preview.kubeconfig}", f"--child-label={CHILD_LABEL}")
        daemon.process = self.round.start_baton(*preview.arguments(DESTROY, *flags), name="preview")
        self.targets.append(daemon)
        wait_for(
            lambda: preview.audit.requests(user=preview.user, dry_run=True), "a previewed write"
        )
        return preview

    def advance(self):
        case = self.case
        steps = [(case.ask_move, NAMES), (case.change, NAMES), (case.start_queue, list(OTHER))]
        steps.append((case.kill_operator, list(OTHER)))
        ((step, choices),) = self.random.choices(steps, (2, 3, self.queue_weight, 0.3))
        step(self.random.choice(choices))
        self.steps_left -= 1
        if self.steps_left == self.back_up_at:
            shutil.rmtree(self.backup)
            self.backup = self.cluster.back_up_etcd()
        return self.steps_left == 0

    def replace(self, share):
        """As `kubectl replace` does with a file that has none of Baton's keys."""
        name = NAMES[int(share * len(NAMES))]
        spec = {"serial": self.case.serials[name]}
        cluster_faults.replace(self.api, self.widgets, {"metadata": {"name": name}, "spec": spec})
        self.case.env.set_desired_owner(name, self.case.desired[name])

    def change_crd(self, share):
        cluster_faults.change_crd(self.cluster, self.widgets, share, convertible=share < 0.5)

    def delete_lease(self, share):
        cluster_faults.delete_one(self.api, LEASES, share)

    def restore_etcd(self, _):
        self.case.restore_etcd(self.backup)
        self.backup = self.cluster.back_up_etcd()

    def state(self):
        return [*self.api.list(self.widgets), *self.api.list(LEASES), *self.api.list(CONFIG_MAPS)]

    def _sidecars_serve(self):
        """One that started during the last fault may yet exit."""
        self.restart_stopped()
        return all(sidecar.ready() for sidecar in self.case.env.sidecars.values())

    def verify(self):
        case = self.case
        wait_for(self._sidecars_serve, "the sidecars to serve")
        if not case.pattern.retries:  # H3 assumes that a write which timed out is tried again.
            for version in OTHER:
                case.kill_operator(version)
        # A version that was down without a Lease has lost its resources to the default owner.
        for sidecar in case.env.sidecars.values():
            wait_for(partial(self.api.find, LEASES, sidecar.lease_name), "each version's Lease")
        for name, version in case.desired.items():
            case.env.set_desired_owner(name, version)
        case.settle()
        wait_for(lambda: "status" in case.env.get(COPIED), f"H3: an operator for {COPIED}")
        for version in OTHER:
            case.run_queue(version)
        case.verify()
        restarts = sum(operator.asked for operator in case.operators.values())
        owners = "/".join(KEYS.owner(each) for each in self.api.list(self.widgets))
        self.round.close()
        shutil.rmtree(self.backup)
        outcome = f"{case.pattern.__name__}, {case.view}, {restarts} restarts, ended with {owners}"
        if self.preview:
            assert not (stored := self.preview.real_writes()), f"P1: {stored}"
            tried = self.preview.audit.requests(user=self.preview.user, dry_run=True)
            outcome += f", {len(tried)} writes previewed"
        return outcome
