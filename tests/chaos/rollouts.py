"""Rollouts to and fro between two versions of an operator, with two pods each.

It judges H1 to H3, R2, R3 and R5 to R8. In some rounds the new version is bad, in a way that only
its sidecar can see. In the others it is good, and its resources have blips.
"""

import time
from dataclasses import replace

from harness.api import CONNECTION_ERRORS, ApiError
from harness.controller import Installation
from harness.handoff_checker import HandoffChecker
from harness.keys import KEYS
from harness.node_checker import version
from harness.operator import Operator, child, report
from harness.resources import CONFIG_MAPS, LEASES
from harness.rollout import FINAL_PHASES, ROLLOUTS, Rollout, condition, waves
from harness.sidecar import Sidecar
from harness.waiting import wait_for

from .faults import TIMINGS, Daemon
from .workload import Workload

COUNT = 10
FIRST_WAVE = 3
MAX_IN_FLIGHT = 3
MAX_BLIPS = 2  # More can add up to a failure.


def reconcile(operator, obj):
    """Copies the labels and annotations to a child, as operators do."""
    metadata = obj["metadata"]
    rejected = obj["spec"].get("rejectedIn") == operator.version
    if not rejected and obj.get("status", {}).get("observedGeneration") == metadata["generation"]:
        return
    body = child(metadata["name"], obj) | {"data": {"serial": str(obj["spec"]["serial"])}}
    body["metadata"] |= {key: metadata.get(key, {}) for key in ("labels", "annotations")}
    if rejected:
        body["data"] = {"not a valid key": ""}
    try:
        operator.api.apply(CONFIG_MAPS, body, force="true")
        report()(operator, obj)
    except (ApiError, *CONNECTION_ERRORS):
        time.sleep(0.05)  # Its back-off.
        raise


def clean_up(operator, obj):
    operator.api.delete(CONFIG_MAPS, obj["metadata"]["name"])


class Pod(Daemon):
    """A sidecar and its operator. The audit log knows it by its name, ID-NUMBER."""

    def __init__(self, workload, owner_id, number):
        sandbox, cluster = workload.sandbox, workload.cluster
        super().__init__(f"{owner_id}-{number}", sandbox, cluster)
        upstream = cluster.kubeconfig(self.name, server=self.relay.url)
        sidecar = Sidecar(
            sandbox, cluster, workload.namespace, owner_id, [workload.widgets], upstream,
            quiet_period="50ms", **TIMINGS,
        )  # fmt: skip
        self.process = sidecar.process
        self.operator = Operator(
            sandbox, sidecar.kubeconfig, workload.namespace, workload.widgets,
            version=owner_id, reconcile=reconcile, on_gone=clean_up, retry=True,
        )  # fmt: skip

    def between_writes(self):
        return self.operator.stalled()


class ByOwnerId:
    """An audit log in which the pods of one id are one user."""

    def __init__(self, audit):
        self._audit = audit

    def writes(self):
        return [replace(each, user=each.user.partition("-")[0]) for each in self._audit.writes()]


class Rollouts(Workload):
    def __init__(self, sandbox, random):
        super().__init__(sandbox, random)
        self.widgets = self.cluster.create_crd(sandbox)
        self.kinds.append(self.widgets)
        installation = Installation(sandbox, self.cluster, "rollout", [self.widgets])
        self.start_controllers(installation, 1)
        self.targets += [Pod(self, each, n) for each in ("blue", "green") for n in range(2)]
        wait_for(lambda: self.api.find(LEASES, "baton-test"), "a default owner")
        # Under faults a rollback is right, so only calm rounds show that the verdicts are Baton's.
        for bad, verdict in ((False, "Completed"), (True, "RolledBack (Unhealthy)")):
            self._start("calm-bad" if bad else "calm-good", bad)
            self.abort_at = None
            wait_for(self.advance, "a calm round to end")
            assert (outcome := self.verify()).startswith(verdict), f"with no fault: {outcome}"

    def begin(self, number):
        self._start(number, bad=self.random.random() < 0.25)

    def _start(self, number, bad):
        self.audit = self.cluster.audit_log()
        self.old = KEYS.owner(self.api.get(LEASES, "baton-test"))
        self.new = "green" if self.old == "blue" else "blue"
        self.names = [f"w{number}-{each}" for each in range(COUNT)]
        self.serial = 0
        self.bad, self.blips, self.blipping = bad, 0, None
        for name in self.names:
            spec = {"serial": 0, "rejectedIn": self.new if self.bad else ""}
            self.api.create(self.widgets, {"metadata": {"name": name}, "spec": spec})
        wait_for(self._reconciled, "the new resources to be reconciled")
        spec = {
            "operator": {"name": "test", "namespace": self.namespace},
            "resources": [str(self.widgets)],
            "from": self.old,
            "to": self.new,
            "waves": waves({"count": FIRST_WAVE, "soak": "1s", "pause": True}),
            "maxInFlight": MAX_IN_FLIGHT,
            "health": {"settle": "200ms"} | ({"timeout": "5s"} if self.bad else {}),
        }
        self.rollout = Rollout(self.api, {"metadata": {"name": f"round-{number}"}, "spec": spec})
        self.abort_at = self.random.randrange(1, COUNT) if self.random.random() < 0.3 else None
        self.abort_sent = False
        self.aborted_in = None  # The phase in which the API server took the request.
        self.promoted_at = float("inf")

    def advance(self):
        status = self.rollout.status
        if self.aborted_in:
            self.rollout.apply()
        self._blip(status)
        if status.get("phase") in FINAL_PHASES:
            return self._reconciled()
        if self.bad:  # It gets no change and no promotion, so its statuses stay healthy.
            return False
        if self.random.random() < 0.4:
            self._change()
        moved = status.get("counts", {}).get("moved", 0)
        if self.aborted_in:
            return False
        if self.abort_at and moved >= self.abort_at:
            self.abort_sent = True
            self.aborted_in = self.rollout.request("Abort")["status"]["phase"]
        elif condition(status, "Progressing").get("reason") == "AwaitingPromotion":
            self.promoted_at = min(self.promoted_at, time.time())
            self.rollout.request("Promote")
        return False

    def state(self):
        return [self.api.get(ROLLOUTS, self.rollout.name), *self.api.list(self.widgets)]

    def verify(self):
        checker = HandoffChecker(ByOwnerId(self.audit), self.widgets, self.namespace)
        histories = [checker.histories[name] for name in self.names]
        assert not checker.overlaps(), f"H1: {checker.overlaps()}"
        self._check_one_pod()
        deletes = [each for each in checker.deletes() if each.request.name in self.names]
        assert not deletes, f"H2: {deletes}"
        assert not checker.keys_on_children(), f"H2: {checker.keys_on_children()}"
        for widget in self.api.list(self.widgets):
            name = widget["metadata"]["name"]
            serial = self.api.get(CONFIG_MAPS, name)["data"]["serial"]
            assert serial == str(widget["spec"]["serial"]), f"H3: the child of {name} is behind"

        status = self.rollout.status
        self._check_pace(histories)
        phase, cause = status["phase"], condition(status, "Degraded")["reason"]
        if self.bad:
            assert phase == "RolledBack", f"R6: {status}"
        elif phase == "Completed":
            assert self.aborted_in in (None, "Completed"), f"the abort was lost: {status}"
            self._check_completed(histories)
        else:
            causes = ("NewOwnerNotRunning", "Aborted" if self.abort_sent else None)
            assert phase == "RolledBack" and cause in causes, f"R5: it failed for nothing: {status}"
        assert len(status["history"]) == 1, f"R3: it ran again: {status}"
        owners = {KEYS.owner(each) for each in self.api.list(self.widgets)}
        owners.add(KEYS.owner(self.api.get(LEASES, "baton-test")))
        wanted = self.new if phase == "Completed" else self.old
        assert owners == {wanted}, f"R2: it is {phase}, and the owners are {owners}"

        self.api.delete(ROLLOUTS, self.rollout.name)
        self.api.delete_all(self.widgets)
        self.api.delete_all(CONFIG_MAPS)
        moves = sum(len(history.moves) - 1 for history in histories)
        writes = sum(len(history.operator_writes) for history in histories)
        kind = "a bad version" if self.bad else f"{self.blips} blips"
        return f"{phase} ({cause}), {kind}, {moves} moves, {writes} writes by operators"

    def _blip(self, status):
        """Makes a moved resource not Ready until the next call."""

        def set_ready(name, value):
            conditions = [{"type": "Ready", "status": value}]
            self.api.patch(self.widgets, name, {"status": {"conditions": conditions}}, "status")

        if self.blipping:
            set_ready(self.blipping, "True")
            self.blipping = None
        elif status.get("stage") == "Soaking" and self.blips < MAX_BLIPS and not self.bad:
            self.blips += 1
            self.blipping = self.random.choice(self.names[:FIRST_WAVE])
            set_ready(self.blipping, "Unknown")

    def _check_completed(self, histories):
        """R8: every resource had moved before the status first said Completed."""
        completed = min(
            version(write.response)
            for write in self.audit.writes(resource=str(ROLLOUTS))
            if write.response.get("status", {}).get("phase") == "Completed"
        )
        late = [h.moves[-1].write for h in histories if h.moves[-1].write.version > completed]
        assert not late, f"R8: {late} came after Completed"

    def _change(self):
        """Half change only before their move, so no later change can cover up for a lost one."""
        self.serial += 1
        index = self.random.randrange(COUNT)
        widget = self.api.get(self.widgets, self.names[index])
        if index % 2 or KEYS.owner(widget) == self.old:
            self.api.patch(self.widgets, self.names[index], {"spec": {"serial": self.serial}})

    def _reconciled(self):
        return all(
            each.get("status", {}).get("observedGeneration") == each["metadata"]["generation"]
            for each in self.api.list(self.widgets)
        )

    def _check_one_pod(self):
        """H1: an operator writes only while its own pod was the last to write its id's Lease."""
        holders = {}
        writes = [w for w in self.audit.writes() if "resourceVersion" in _metadata(w)]
        seen = set()
        for write in sorted(writes, key=lambda w: (version(w.response), w.received)):
            if version(write.response) in seen:  # It changed nothing, at some later time.
                continue
            seen.add(version(write.response))
            if write.resource == str(LEASES) and write.verb != "patch":
                held = write.response["spec"].get("holderIdentity")
                holders[write.name] = write.user if held else None
            elif not write.by_baton:
                holder = holders.get(f"baton-test.{write.user.partition('-')[0]}", write.user)
                assert holder == write.user, f"H1: {write} while {holder} had the Lease"

    def _check_pace(self, histories):
        """R7: at most `maxInFlight` moves at once, either way. None goes past a paused wave."""
        moving, early = set(), set()
        for write in sorted((w for h in histories for w in h.versions), key=lambda w: w.version):
            name, desired = write.metadata["name"], KEYS.desired(write.object)
            moving.discard(name)
            if desired and desired != KEYS.owner(write.object):
                moving.add(name)
            if desired == self.new and write.request.completed < self.promoted_at:
                early.add(name)
            assert len(moving) <= MAX_IN_FLIGHT, f"R7: {moving} were in flight after {write}"
        assert len(early) <= FIRST_WAVE, f"{early} were moved before the promotion"


def _metadata(request):
    return (request.response or {}).get("metadata", {})
