"""A hosted control plane whose release changes, also in the middle of a rollout: C1 and C2."""

from harness.controller import Installation
from harness.hosted import CLUSTERS, HostedEnv
from harness.node_checker import version
from harness.registry import FaultyRegistry
from harness.resources import DEPLOYMENTS, STATEFUL_SETS

from .workload import Workload

CHANGES = 6
COMPONENTS = {"store": STATEFUL_SETS, "api": DEPLOYMENTS}  # In the order of their levels.


class Releases(Workload):
    def __init__(self, sandbox, random):
        super().__init__(sandbox, random)
        installation = Installation(sandbox, self.cluster, "hosted")
        registry = sandbox.enter_context(FaultyRegistry())
        self.hosting = HostedEnv(sandbox, installation, self.api, None, registry)
        flags = [f"--release-repository={registry.host}/planes"]
        self.start_controllers(installation, 2, flags=flags)

    def begin(self, number):
        self.audit = self.cluster.audit_log()
        self.versions = [f"1.{number}.{each}" for each in range(CHANGES + 1)]
        self.images = [self.hosting.publish(each) for each in self.versions]
        self.hosted = self.hosting.create(self.images.pop(0), f"c{number}")

    def advance(self):
        if self.random.random() < 0.5:
            self.hosted.all_ready()
        complete = self.hosted.is_complete()
        if not self.images:
            return complete
        if complete or self.random.random() < 0.02:
            self.hosted.set(self.images.pop(0))
        return False

    def state(self):
        return [self.api.get(CLUSTERS, self.hosted.name)]

    def verify(self):
        components, ran = {}, []
        for obj in self._states():
            if obj["kind"] == CLUSTERS.kind:
                self._check_history(obj, components)
                continue
            name, tag = obj["metadata"]["name"], _tag(obj)
            if name not in components or _tag(components[name]) != tag:
                if name == "store":
                    idle = not ran or _all_run(components, ran[-1])
                    assert idle, f"C1: {tag} began before {ran[-1]} was complete"
                    ran.append(tag)
                else:
                    assert _runs(components.get("store"), tag), f"{name} got {tag} before its turn"
            components[name] = obj
        assert ran == sorted(set(ran)), f"C1: the releases ran in the order {ran}"
        assert _all_run(components, self.versions[-1]), f"C1: the newest did not run, only {ran}"
        history = self.hosted.history()
        assert history == [(each, "Completed") for each in reversed(ran)], f"C2: {history}, {ran}"

        # No controller would finish the deletion of its namespace.
        self.api.patch(CLUSTERS, self.hosted.name, {"metadata": {"finalizers": None}})
        self.api.delete(CLUSTERS, self.hosted.name)
        return f"{len(ran)} of {len(self.versions)} releases ran"

    def _states(self):
        """Each version of the HostedCluster and of its components, in etcd's order."""
        name, namespace = self.hosted.name, self.hosted.namespace
        writes = self.audit.writes(resource=str(CLUSTERS), name=name)
        for resource in COMPONENTS.values():
            writes += self.audit.writes(resource=str(resource), namespace=namespace)
        deletes = [write for write in writes if write.verb == "delete"]
        assert not deletes, f"a component was deleted: {deletes}"
        return sorted((write.response for write in writes), key=version)

    def _check_history(self, cluster, components):
        head, *older = cluster.get("status", {}).get("version", {}).get("history") or [{}]
        assert all(each["state"] == "Completed" for each in older), f"C1: {head} began on {older}"
        if head.get("state") == "Completed":
            assert _all_run(components, head["version"]), f"C2: {head} is not so: {components}"


def _tag(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]["image"].partition(":")[2]


def _runs(obj, tag):
    if not obj or _tag(obj) != tag:
        return False
    status = obj["status"]
    current = status.get("observedGeneration") == obj["metadata"]["generation"]
    return current and status.get("readyReplicas") == 1


def _all_run(components, tag):
    return all(_runs(components.get(name), tag) for name in COMPONENTS)
