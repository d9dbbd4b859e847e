"""One entry's operator in a namespace of its own, and the rollout of its new version."""

import json
import re
import threading
from dataclasses import dataclass

from catalogue.entry import Bad
from catalogue.reconciler import Reconciler
from catalogue.steps import POOLERS, name_of
from harness.keys import KEYS
from harness.resources import DEPLOYMENTS, LEASES, STATEFUL_SETS
from harness.rollout import FINAL_PHASES, ROLLOUTS, condition
from harness.sidecar import Sidecar
from harness.waiting import wait_for

PATIENCE = 420  # For any one wait. It only runs out when a test fails.
# Longer than settle and soak together, so a rollout that would go on has the time to.
SHORT_TIMEOUT = "30s"


@dataclass
class Outcome:
    status: dict
    exposed: set  # What the new version ever owned.
    owners: set  # Of the resources, at the end.
    default_owner: str
    waited_in: int | None  # The wave in which the timeout was shortened.


class Case:
    """`upstreams` has the sidecars' kubeconfigs, by the kind that they have no permissions on."""

    def __init__(self, sandbox, cluster, upstreams, entry):
        self.entry = entry
        self.sandbox = sandbox
        self.trigger = threading.Event()
        self._cluster = cluster
        self._rollout = None
        self._upstream = upstreams[entry.forbidden]

    def prepare(self):
        """Leaves the old version at work on each resource, and the new one started."""
        entry = self.entry
        self.name = self._cluster.create_namespace("case")
        self.api = self._cluster.api.within(self.name)
        for kind in entry.kinds:
            for number in range(entry.count):
                metadata = {"name": f"{kind.plural[0]}{number}"}
                metadata["labels"] = {KEYS.owner_label: "blue"}
                spec = {"widget": f"w{number}"} if kind == POOLERS else entry.spec
                self.api.create(kind, {"metadata": metadata, "spec": spec})
        self._start("blue", entry.old)
        self._wait(self._old_version_is_at_work, "blue to be at work")
        self._start("green", entry.new, entry.start)

    def run(self):
        entry, waited_in = self.entry, None
        watches = [self._watch(kind) for kind in entry.kinds]
        if entry.old_has_faults:
            self._wait(self._old_faults_are_reported, "blue's faults to be reported")
        if entry.meanwhile:
            admin = self._cluster.admin
            Reconciler(self.sandbox, admin, self.name, entry.kinds[0], [entry.meanwhile])
        self._start_rollout()
        if entry.in_soak and self._wait_for_status(lambda s: "soakStartedAt" in s, "a soak"):
            entry.in_soak(self)
        if isinstance(entry, Bad) and entry.waits:
            waited_in = self._shorten_wait(entry.message if entry.waits is True else entry.waits)
        self._wait_for_status(lambda _: False, "the rollout to end")

        assert all(watch.open for watch in watches), "a watch of the owners has ended"
        seen = [event["object"] for watch in watches for event in watch.events]
        return Outcome(
            status=self._statuses()[-1],
            exposed={name_of(obj) for obj in seen if KEYS.owner(obj) == "green"},
            owners={KEYS.owner(obj) for kind in entry.kinds for obj in self.api.list(kind)},
            default_owner=KEYS.owner(self.api.get(LEASES, f"baton-{self.name}")),
            waited_in=waited_in,
        )

    def history(self):
        """What the rollout has said, for the report of a failure."""
        said = (
            f"{s['phase']} {condition(s, 'Progressing').get('message')} "
            f"{[(f['resource'], f['state'], f.get('message')) for f in s.get('inFlight', [])]}"
            for s in self._statuses()
        )
        return "\n".join(dict.fromkeys(said))

    def _start(self, owner_id, version, start=None):
        kinds = [{"resource": str(kind)} for kind in self.entry.kinds]
        kinds[0] |= self.entry.profile
        if POOLERS in self.entry.kinds:
            kinds[self.entry.kinds.index(POOLERS)]["follows"] = ".spec.widget"
        profile = self.sandbox.path("profile.yaml")
        profile.write_text(json.dumps({"name": "catalogue", "kinds": kinds}))
        sidecar = Sidecar(
            self.sandbox, self._cluster, self.name, owner_id, [], self._upstream,
            operator=self.name, profile=profile, log_level=None,
            lease_duration=None, quiet_period=None, write_timeout="10s",
        )  # fmt: skip
        for kind in self.entry.kinds:
            steps = version[kind] if isinstance(version, dict) else version
            Reconciler(
                self.sandbox, sidecar.kubeconfig, self.name, kind, steps, start, self.trigger
            )

    def _old_version_is_at_work(self):
        return (
            self.api.find(LEASES, f"baton-{self.name}")
            and all("status" in obj for kind in self._listed() for obj in self.api.list(kind))
            and all(
                workload["status"].get("readyReplicas")
                for kind in (STATEFUL_SETS, DEPLOYMENTS)
                for workload in self.api.list(kind)
            )
        )

    def _old_faults_are_reported(self):
        return "commonFaults" in json.dumps(self.api.get(LEASES, f"baton-{self.name}.blue"))

    def _listed(self):
        return [kind for kind in self.entry.kinds if kind != POOLERS]

    def _start_rollout(self):
        """It has no setting but those that it must have."""
        spec = {"operator": {"name": self.name, "namespace": self.name}}
        spec |= {"resources": list(map(str, self._listed())), "from": "blue", "to": "green"}
        self.api.create(ROLLOUTS, {"metadata": {"name": self.name}, "spec": spec})
        self._rollout = self._watch(ROLLOUTS, fieldSelector=f"metadata.name={self.name}")

    def _shorten_wait(self, cause):
        def waits_for_cause(status):
            said = [f"{f['resource']} {f.get('message')}" for f in status.get("inFlight", [])]
            said += [
                f"{key} {s.get('message')}" for key, s in status.get("unhealthyPeriods", {}).items()
            ]
            said.append(condition(status, "Progressing").get("message", ""))
            return status["phase"] == "Progressing" and any(re.search(cause, s) for s in said)

        status = self._wait_for_status(waits_for_cause, f"it to wait for {cause}")
        if not status:
            return None
        self.api.patch(ROLLOUTS, self.name, {"spec": {"health": {"timeout": SHORT_TIMEOUT}}})
        return status.get("wave", 1)

    def _watch(self, kind, **query):
        return self.sandbox.enter_context(self.api.watch(kind, resourceVersion="0", **query))

    def _statuses(self):
        events = self._rollout.events if self._rollout else []
        return [e["object"]["status"] for e in events if "phase" in e["object"].get("status", {})]

    def _wait_for_status(self, test, why):
        """Returns the first that passes, or None if the rollout ends without one."""

        def decided():
            assert self._rollout.open, "the watch of the rollout has ended"
            return any(test(s) or s["phase"] in FINAL_PHASES for s in self._statuses())

        self._wait(decided, why)
        return next(filter(test, self._statuses()), None)

    def _wait(self, test, why):
        return wait_for(test, why, PATIENCE, interval=0.4)
