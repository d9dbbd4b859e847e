"""Rollouts to start and steer, and what the audit log says of them."""

from .cluster import unique
from .controller import ACCOUNT, Controller
from .handoff_env import HandoffEnv
from .keys import KEYS
from .operator import report
from .resources import EVENTS, LEASES, Resource
from .waiting import wait_for

ROLLOUTS = Resource("baton.dev", "v1alpha1", "operatorrollouts", "OperatorRollout", False)
FINAL_PHASES = ("Completed", "RolledBack", "Halted")
LONG_SOAK = {"count": 1, "soak": "1h"}  # A first wave that gives a test all the time it needs.


def waves(*sizes):
    """Waves with no soak, each a count or a whole wave, and then one for the rest."""
    given = [{"count": size} if isinstance(size, int) else size for size in sizes]
    return [{"soak": "0s"} | wave for wave in [*given, {"percent": 100}]]


def condition(status, name):
    return next((each for each in status.get("conditions", []) if each["type"] == name), {})


class Rollout:
    def __init__(self, api, manifest):
        self.manifest = manifest
        self.name = manifest["metadata"]["name"]
        self._api = api
        self.apply()

    def apply(self):
        self._api.apply(ROLLOUTS, self.manifest, force="true")

    def change(self, **spec):
        self._api.patch(ROLLOUTS, self.name, {"spec": spec})

    def shorten_timeouts(self):
        """Lets the present waits run out, once a test has seen the one that it is about."""
        self.change(health={"timeout": "1s", "tolerance": "1s"})

    def request(self, what):
        return self._api.patch(ROLLOUTS, self.name, {"status": {"request": what}}, "status")

    @property
    def status(self):
        """Empty until the controller has seen the last change and request."""
        obj = self._api.get(ROLLOUTS, self.name)
        status = obj.get("status", {})
        seen = status.get("observedGeneration") == obj["metadata"]["generation"]
        return status if seen and "request" not in status else {}

    def wait_until(self, test, why):
        """Returns the status that passes. Fails at once if the rollout ends without one."""

        def check():
            status = self.status
            if status and test(status):
                return status
            assert status.get("phase") not in FINAL_PHASES, f"it ended before {why}"
            return None

        try:
            return wait_for(check, why)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.status}") from None

    def wait_for_phase(self, phase):
        return self.wait_until(lambda status: status["phase"] == phase, f"the phase {phase}")

    def wait_for_reason(self, reason, text=""):
        """Waits until Progressing has that reason and text, and returns the status."""

        def says(status):
            progressing = condition(status, "Progressing")
            return progressing["reason"] == reason and text in progressing["message"]

        return self.wait_until(says, f"the reason {reason} {text}")

    def wait_for_flight(self, state, text=""):
        """Waits until a resource is in flight in that state, and returns its entry."""

        def found(status):
            flights = status.get("inFlight", [])
            return [f for f in flights if f["state"] == state and text in f.get("message", "")]

        return found(self.wait_until(found, f"a resource to be {state} {text}"))[0]

    def wait_for_unhealthy(self, text):
        """Returns the resource that is unhealthy for that reason, before or after it settled."""

        def found(status):
            entries = {flight["resource"]: flight for flight in status.get("inFlight", [])}
            entries |= status.get("unhealthyPeriods", {})
            return [name for name, entry in entries.items() if text in entry.get("message", "")]

        return found(self.wait_until(found, f"a resource to be unhealthy: {text}"))[0]

    def events(self):
        """Each as (type, reason)."""
        selector = f"involvedObject.name={self.name}"
        events = self._api.within("default").list(EVENTS, fieldSelector=selector)
        return {(event["type"], event["reason"]) for event in events}


class Fleet(HandoffEnv):
    """A stage on which rollouts are played. A soak ends at a renewal, so Leases are short."""

    def __init__(self, sandbox, installation, namespace, resource):
        cluster = installation.cluster
        super().__init__(
            sandbox, cluster, namespace, resource,
            lease_duration="5s", write_timeout="3s", quiet_period="50ms",
        )  # fmt: skip
        self.installation = installation
        self.operators = {}
        sandbox.callback(self.api.delete_all, resource)
        sandbox.callback(installation.clear)

    def controller(self, **options):
        return Controller(self._sandbox, self.installation, **options)

    def populate(self, count, blue=None, green=None):
        """Creates w0, w1 and so on, and starts both versions, with these reconciles."""
        names = [f"w{number}" for number in range(count)]
        for name in names:
            self.create(name, "blue")
        self.start("blue", blue)
        self.start("green", green)
        wait_for(
            lambda: all("status" in obj for obj in self.api.list(self.resource)),
            "blue to report on each resource",
        )
        return names

    def start(self, owner_id, reconcile=None):
        reconcile = report() if reconcile is None else reconcile
        self.operators[owner_id] = self.run(owner_id, reconcile=reconcile, retry=True)

    def crash(self, owner_id):
        """Kills the whole pod, which leaves its Lease to run out."""
        self.sidecars.pop(owner_id).process.kill()
        self.operators.pop(owner_id).stop()

    def manifest(self, **spec):
        defaults = {
            "operator": {"name": "test", "namespace": self.api.namespace},
            "resources": [str(self.resource)],
            "from": "blue",
            "to": "green",
            "waves": waves(1),
        }
        # With no time to settle, a race decides which of the two limits applies.
        health = spec.pop("health", {})
        spec["health"] = {"settle": "0s", "tolerance": health.get("timeout", "10m")} | health
        return {"metadata": {"name": unique("rollout")}, "spec": defaults | spec}

    def roll_out(self, **spec):
        return Rollout(self.api, self.manifest(**spec))

    def key(self, name):
        """A resource as a status names it."""
        return f"{self.resource} {self.api.namespace}/{name}"

    def owned_by(self, owner_id):
        owned = self.api.list(self.resource, labelSelector=f"{KEYS.owner_label}={owner_id}")
        return {obj["metadata"]["name"] for obj in owned}

    def default_owner(self):
        return self.owner("baton-test", LEASES)

    def controller_writes(self):
        """Those that were sent, accepted or not, apart from the election's."""
        self.audit.writes()
        return [
            request
            for request in self.audit.requests(user=ACCOUNT)
            if request.verb not in ("get", "list", "watch")
            and request.namespace != self.installation.namespace
            and not request.resource.startswith("selfsubject")
        ]

    def exposed(self, owner_id="green"):
        """The resources that were ever that owner's, by the audit log."""
        return {name for name, h in self.checker().histories.items() if owner_id in h.owners}

    def peak_in_flight(self):
        """The most resources at once that were moving, or green's and not Ready."""
        versions = [write for h in self.checker().histories.values() for write in h.versions]
        in_flight, peak, statuses = set(), 0, {}
        for write in sorted(versions, key=lambda write: write.version):
            owner, desired = KEYS.owner(write.object), KEYS.desired(write.object)
            # A sidecar's patch is answered with metadata only, and leaves the status as it was.
            if write.object.get("kind") != "PartialObjectMetadata":
                statuses[write.metadata["name"]] = write.object.get("status", {})
            status = statuses.get(write.metadata["name"], {})
            ready = condition(status, "Ready").get("status") == "True"
            in_flight.discard(write.metadata["name"])
            if desired not in (None, owner) or (owner == "green" and not ready):
                in_flight.add(write.metadata["name"])
            peak = max(peak, len(in_flight))
        return peak
