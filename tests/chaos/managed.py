"""Upgrades of a managed operator that queues or sweeps, each with its preview: O1 to O4, P1, H1,
H5 and H6. Everything runs in pods, inside a network namespace."""

import json
from typing import ClassVar

from harness.kubelet import Network
from harness.operator import CHILD_LABEL
from harness.operator_patterns import PAUSE_ANNOTATION
from harness.resources import DEPLOYMENTS, LEASES, PODS, SECRETS, SERVICES
from harness.rollout import ROLLOUTS
from harness.waiting import wait_for
from operators.fleet import Fleet
from operators.managed import Managed
from operators.operator_env import PATIENCE, ClusterForPods, OperatorEnv
from operators.record import Record
from operators.rollout import CONTROLLER_NAMESPACE

from . import cluster_faults, faults
from .etcd_audit import EtcdAuditCluster
from .pod_operator import FLAWS, NEVER_READY, WIDGETS
from .widget_operator import Release, WidgetOperator
from .workload import Workload

NAMES = ("alpha", "bravo", "charlie")
# One that renders a shared object from all resources needs a user's decision in each rollout.
PATTERNS = ["QueuedTeardown", "TeardownAfterUpdate", "SweepAtStart", "PeriodicSweep"]
PATTERNS += ["RetriedDelete"]
VIEWS = {
    "hidden": "--view=hidden",
    "paused": f"--pause-annotation={PAUSE_ANNOTATION}=true",
    "visible": "--view=visible",
}
FLAGS = (
    *faults.TIMING_FLAGS,
    *(f"--child-label={CHILD_LABEL}", "--restart-interval=1s", "--quiet-period=100ms"),
    *("--approval=Manual", "--pause-after=1", "--settle=500ms", "--failed=Ready=False"),
)


class _Cluster(EtcdAuditCluster, ClusterForPods):
    pass


class AnyContainer(faults.Target):
    """One of the containers that have that name. Its kubelet revives it."""

    def __init__(self, name, kubelet, random):
        super().__init__(name, relay=None)
        self._kubelet, self._random = kubelet, random

    @property
    def process(self):
        processes = [
            container.process
            for pod in self._kubelet.pods
            for container in pod.all_containers
            if container.name == self.name and container.process
        ]
        return self._random.choice([each for each in processes if each.running] or processes)


class ManagedUpgrades(Workload):
    cluster_class = _Cluster
    faults_per_round = 25
    longest_gap = 3
    # No relay stands between these pods and the API server.
    weights: ClassVar = {
        faults.kill: 25, faults.terminate: 10, faults.pause: 15, "restart_apiserver": 1,
        "compact": 4, "throttle": 6, "break_webhook": 6, "change_crd": 6, "delete_lease": 8,
        "delete_pod": 12,
    }  # fmt: skip

    def __init__(self, sandbox, random):
        network = Network()
        super().__init__(sandbox, random)
        self.kinds.append(self.cluster.create_crd(sandbox, group=WIDGETS.group))
        operator = WidgetOperator()
        env = self.env = OperatorEnv(sandbox, network, operator, cluster=self.cluster)
        self.fleet = Fleet(env, NAMES)
        self.first_uids = self._child_uids()
        self.managed = Managed(env, self.fleet, *FLAGS, controller_flags=faults.TIMING_FLAGS)
        self.managed.await_release(operator.old)
        self.plain_pods = Record(env).pods_without_sidecar()
        self.serving, self.serial, self.awaited, self.story = operator.old, 0, None, []
        # Faults may cut any preview short, so only a calm round shows that the judge sees one.
        self.steps = self._upgrade(flaws=("",))
        wait_for(self.advance, "the calm round to end", PATIENCE)
        assert Record(env).preview_writes(dry_run=True), "the preview tried no write"
        names = ("controller", "baton-sidecar", "operator")
        self.targets = [AnyContainer(name, env.kubelet, random) for name in names]

    def restart_stopped(self):
        assert not self.env.kubelet.errors, self.env.kubelet.errors

    def begin(self, number):
        self.view = self.random.choice(list(VIEWS))
        self.managed.manage(*FLAGS, VIEWS[self.view])
        self.steps, self.story = self._upgrade(flaws=("", "", "", *FLAWS)), []

    def advance(self):
        return next(self.steps, True)

    def state(self):
        pods = [
            {"name": pod["metadata"]["name"], "conditions": pod["status"].get("conditions")}
            for pod in self.env.operator_api.list(PODS)
        ]
        objects = [*self.api.list(ROLLOUTS), *self.env.api.list(WIDGETS)]
        return [self.story, self.awaited, self.managed.status, *objects, *pods]

    def verify(self):
        record = Record(self.env)
        assert not (found := record.overlaps()), f"H1: {found}"
        assert self._child_uids() == self.first_uids, f"H5: {record.deletes()}"
        assert not (found := record.unstored_writes()), f"H6: {found}"
        assert not (found := record.preview_writes()), f"P1: {found}"
        assert not (found := record.applied_objects_that_baton_wrote()), f"O1: {found}"
        assert (found := record.pods_without_sidecar()) == self.plain_pods, f"O2: {found}"
        previewed = len(record.preview_writes(dry_run=True))
        return f"{self.view}: {', '.join(self.story)}; {previewed} writes previewed so far"

    # The user's steps. Each generator yields False while it waits.

    def _upgrade(self, flaws):
        release = self._deploy(self.random.choice(flaws))
        if release.flaw == NEVER_READY:
            yield from self._until("the new pod", lambda: self._has_target(release))
            yield from self._change()
            yield from self._until("O4", lambda: self._service_leads_to(self.serving))
        else:
            yield from self._approve(release)
            if not release.flaw and self.random.random() < 0.25:
                yield from self._until("the first wave", self._first_wave_has_ended)
                release = self._deploy()
                yield from self._approve(release)
            yield from self._until("the end of the rollout", lambda: self._has_ended(release))
        if release.flaw or self._reason() == "RolloutFailed":
            yield from self._revert(release)
        else:
            self.serving = release
        yield from self._until("one version to be left", self._is_alone)
        yield from self._change()

    def _deploy(self, flaw=""):
        self.serial += 1
        release = Release(str(self.serial), self.random.choice(PATTERNS), flaw)
        self.story.append(f"{release.pattern} {flaw}".strip())
        self.env.apply(self.env.operator.manifest(release))
        return release

    def _approve(self, release):
        def is_asked():
            return self._has_target(release) and self._reason() == "AwaitingApproval"

        yield from self._until("the preview", is_asked)
        yield from self._until("O4", lambda: self._service_leads_to(release))
        yield from self._change()
        self.managed.request("resume")

    def _revert(self, release):
        if release.flaw != NEVER_READY:
            message = self.managed.condition("Progressing")["message"]
            assert "revert" in message.lower(), f"O3: {message}"
            cause = json.dumps(self.managed.rollout["status"]["history"])
            assert release.flaw or "NewOwnerNotRunning" in cause, f"it failed for nothing: {cause}"
        yield from self._change()  # O3: the old version serves everything.
        self.story.append("reverted")
        self.env.apply(self.env.operator.manifest(self.serving))

    def _change(self):
        self.fleet.change(*NAMES)
        yield from self._until("the changes", lambda: not self.fleet.missing(self.serving))

    def _until(self, awaited, condition):
        self.awaited = awaited
        while not condition():
            yield False

    def _reason(self):
        return self.managed.condition("Progressing").get("reason")

    def _pods_of(self, release):
        variable = {"name": "VERSION", "value": release.version}
        pods = self.env.operator_api.list(PODS, labelSelector="baton.dev/version")
        return [
            pod
            for pod in pods
            if variable in pod["spec"]["containers"][0]["env"]
            and "baton-preview" not in pod["metadata"]["name"]
        ]

    def _is_version(self, release, version):
        return any(
            pod["metadata"]["labels"]["baton.dev/version"] == version
            for pod in self._pods_of(release)
        )

    def _has_target(self, release):
        return self._is_version(release, self.managed.status.get("targetVersion"))

    def _service_leads_to(self, release):
        service = self.env.operator_api.get(SERVICES, self.env.operator.name)
        endpoints = {pod.name for pod in self.env.kubelet.services.endpoints(service)}
        return endpoints and endpoints <= {p["metadata"]["name"] for p in self._pods_of(release)}

    def _stage(self):
        name = self.managed.status.get("rollout")
        status = ((name and self.api.find(ROLLOUTS, name)) or {}).get("status", {})
        return None if "request" in status else status.get("stage")

    def _first_wave_has_ended(self):
        return self._stage() == "AwaitingPromotion" or self._reason() == "RolloutFailed"

    def _has_ended(self, release):
        if not release.flaw and self._stage() == "AwaitingPromotion":
            # The command fails if the rollout has failed in the meantime.
            self.env.baton("rollout", "promote", self.managed.status["rollout"], status=None)
        return self._reason() in ("RolloutFailed", "UpToDate")

    def _is_alone(self):
        return (
            self._reason() == "UpToDate"
            and self._is_version(self.serving, self.managed.status["observedVersion"])
            and len(self.env.operator_api.list(DEPLOYMENTS)) == 1
        )

    def _child_uids(self):
        children = (self.env.api.get(k, name) for k in (DEPLOYMENTS, SECRETS) for name in NAMES)
        return [
            (each["metadata"]["uid"], each.get("spec", {}).get("replicas")) for each in children
        ]

    # Faults.

    def throttle(self, share):
        operator = self.env.operator
        accounts = (f"{operator.namespace}:{operator.name}", f"{CONTROLLER_NAMESPACE}:baton")
        users = [f"system:serviceaccount:{account}" for account in accounts]
        cluster_faults.throttle(self.cluster, users, share)

    def break_webhook(self, share):
        cluster_faults.break_webhook(self.cluster, WIDGETS, share)

    def change_crd(self, share):
        cluster_faults.change_crd(self.cluster, WIDGETS, share)

    def delete_lease(self, share):
        cluster_faults.delete_one(self.env.operator_api, LEASES, share)

    def delete_pod(self, share):
        cluster_faults.delete_one(self.env.operator_api, PODS, share)
