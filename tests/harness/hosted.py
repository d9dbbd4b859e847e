"""HostedClusters with tiny releases. No pod runs: the test says when a workload is ready."""

from contextlib import suppress

from .api import ApiError
from .audit import WRITE_VERBS
from .controller import ACCOUNT, Controller
from .resources import DEPLOYMENTS, JOBS, STATEFUL_SETS, Resource
from .waiting import wait_for

CLUSTERS = Resource("baton.dev", "v1alpha1", "hostedclusters", "HostedCluster")
PLANES = Resource("baton.dev", "v1alpha1", "hostedcontrolplanes", "HostedControlPlane")
FORCE = "baton.dev/force-upgrade-to"


def manifest(resource, name, **members):
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    return head | {"metadata": {"name": name}} | members


def workload(resource, name, tag, **pod):
    """Its CPU request is one that the server spells otherwise."""
    container = {"name": "main", "image": f"{name}:{tag}", "resources": {"requests": {"cpu": 0.5}}}
    spec = {"template": {"spec": {"containers": [container]} | pod}}
    if resource == JOBS:
        spec["template"]["spec"]["restartPolicy"] = "Never"
    else:
        spec["template"]["metadata"] = {"labels": {"app": name}}
        spec["selector"] = {"matchLabels": {"app": name}}
    return manifest(resource, name, spec=spec)


def tiny(tag):
    return {
        "10_store.yaml": workload(STATEFUL_SETS, "store", tag),
        "20_api.yaml": workload(DEPLOYMENTS, "api", tag),
    }


class HostedEnv:
    """A controller that allows `planes/` of a registry, and the clusters of one namespace."""

    def __init__(self, sandbox, installation, api, audit, registry):
        self.sandbox, self.installation = sandbox, installation
        self.api, self.audit, self.registry = api, audit, registry
        self.controller = None
        self._clusters = []
        sandbox.callback(self._remove)

    def start_controller(self, allowed=None, **options):
        allowed = [f"{self.registry.host}/planes"] if allowed is None else allowed
        flags = [f"--release-repository={each}" for each in allowed]
        flags.append("--image=example.com/baton:test")
        self.controller = Controller(self.sandbox, self.installation, flags=flags, **options)

    def kill_controller(self):
        self.controller.process.kill()
        self.audit.writes()
        self.installation.drop_lease()

    def publish(self, version, files=None, name=None, **options):
        """Returns the reference by its tag."""
        name = name or f"planes/tiny:{version}"
        self.registry.publish(name, version, files or tiny(version), **options)
        return f"{self.registry.host}/{name}"

    def create(self, image, name="c", **spec):
        body = {"metadata": {"name": name}, "spec": {"release": {"image": image}} | spec}
        self._clusters.append(Hosted(self, self.api.create(CLUSTERS, body)["metadata"]))
        return self._clusters[-1]

    def running(self, image, name="c", **spec):
        cluster = self.create(image, name, **spec)
        cluster.complete()
        return cluster

    def requests(self):
        """The controller's writes and dry runs, but for its Lease."""
        return [
            request
            for request in self.audit.requests(user=ACCOUNT)
            if request.verb in WRITE_VERBS and not request.resource.startswith(("leases", "self"))
        ]

    def _remove(self):
        self.installation.cluster.start_apiserver()
        for cluster in self._clusters:
            if self.api.find(CLUSTERS, cluster.name):
                self.api.patch(CLUSTERS, cluster.name, {"metadata": {"finalizers": None}})
            # A later test's controller manager would act on them.
            for resource in (DEPLOYMENTS, STATEFUL_SETS, JOBS):
                cluster.plane.delete_all(resource, propagationPolicy="Background")
        self.installation.clear()


class Hosted:
    """`plane` is a client for its plane's namespace."""

    def __init__(self, hosting, metadata):
        self._hosting, self._api = hosting, hosting.api
        self.name = metadata["name"]
        self.namespace = f"{self.name[:26]}-{metadata['uid']}"
        self.plane = self._api.within(self.namespace)

    def status(self):
        """Empty unless it is of the current generation."""
        cluster = self._api.get(CLUSTERS, self.name)
        status = cluster.get("status", {})
        current = status.get("observedGeneration") == cluster["metadata"]["generation"]
        return status if current else {}

    def condition(self, kind):
        return next((c for c in self.status().get("conditions", []) if c["type"] == kind), {})

    def history(self):
        status = self._api.get(CLUSTERS, self.name).get("status", {})
        entries = status.get("version", {}).get("history", [])
        return [(entry["version"], entry["state"]) for entry in entries]

    def is_complete(self):
        """Applies the same rule as `baton wait`."""
        status = self.status()
        available = {"type": "Available", "status": "True"}.items()
        return any(available <= c.items() for c in status.get("conditions", [])) and status.get(
            "observedVersion"
        ) == status.get("targetVersion")

    def edit(self, **spec):
        self._api.patch(CLUSTERS, self.name, {"spec": spec})

    def set(self, image, force=None):
        patch = {"metadata": {"annotations": {FORCE: force}}, "spec": {"release": {"image": image}}}
        self._api.patch(CLUSTERS, self.name, patch)

    def until(self, condition, why):
        try:
            return wait_for(condition, why, interval=0.02)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.status()}") from None

    def wait_degraded(self, reason):
        """Returns the message."""
        self.until(lambda: self.condition("Degraded").get("reason") == reason, reason)
        return self.condition("Degraded")["message"]

    def wait_for_message(self, words):
        self.until(lambda: words in self.condition("Progressing").get("message", ""), words)

    def tag(self, resource, name):
        obj = self.plane.find(resource, name)
        return obj and obj["spec"]["template"]["spec"]["containers"][0]["image"].split(":")[1]

    def report(self, resource, obj, ready=1):
        """Plays the workload's controller, for the generation that `obj` has."""
        if resource == JOBS:
            now = obj["metadata"]["creationTimestamp"]
            conditions = [{"type": t, "status": "True"} for t in ("SuccessCriteriaMet", "Complete")]
            status = {"startTime": now, "completionTime": now, "conditions": conditions}
        else:
            status = {"observedGeneration": obj["metadata"]["generation"], "replicas": 1}
            status |= {"updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready}
        if not status.items() <= obj["status"].items():
            with suppress(ApiError):
                self.plane.put(resource, obj | {"status": status}, "status")

    def ready(self, resource, name, ready=1):
        obj = self.until(lambda: self.plane.find(resource, name), f"{name} to exist")
        self.report(resource, obj, ready)

    def all_ready(self):
        for resource in (STATEFUL_SETS, DEPLOYMENTS, JOBS):
            for obj in self.plane.list(resource):
                self.report(resource, obj)

    def complete(self):
        self.until(lambda: self.all_ready() or self.is_complete(), "the rollout to complete")
