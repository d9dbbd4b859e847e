"""prometheus-operator: its four kinds, which share their names. Their pods only look ready."""

from harness.resources import STATEFUL_SETS, Resource
from operators.operator_base import Operator, holds
from operators.operator_env import is_rolled_out

_GROUP = "monitoring.coreos.com"
PROMETHEUSES = Resource(_GROUP, "v1", "prometheuses", "Prometheus")
AGENTS = Resource(_GROUP, "v1alpha1", "prometheusagents", "PrometheusAgent")
ALERTMANAGERS = Resource(_GROUP, "v1", "alertmanagers", "Alertmanager")
RULERS = Resource(_GROUP, "v1", "thanosrulers", "ThanosRuler")

_PREFIXES = {
    PROMETHEUSES: "prometheus",
    AGENTS: "prom-agent",
    ALERTMANAGERS: "alertmanager",
    RULERS: "thanos-ruler",
}


class PrometheusOperator(Operator):
    name, old, new = "prometheus-operator", "0.92.1", "0.93.0"
    namespace, deployment = "default", "prometheus-operator"
    repository, program = "quay.io/prometheus-operator/prometheus-operator", "operator"
    kinds = tuple(_PREFIXES)
    restarts_some = True
    shared = ("services/*-operated", "services/kubelet", "endpoints/kubelet")

    def objects(self, name, revision):
        common = {"replicas": 1, "podMetadata": {"annotations": {"revision": str(revision)}}}
        extra = {RULERS: {"queryEndpoints": ["query.example.com:9090"], "ruleSelector": {}}}
        return [
            (kind, {"metadata": {"name": name}, "spec": common | extra.get(kind, {})})
            for kind in self.kinds
        ]

    def has_pod(self, resource, name, pod_name):
        prefix = next(prefix for kind, prefix in _PREFIXES.items() if str(kind) == resource)
        return pod_name.startswith(f"{prefix}-{name}")

    def create_spared(self, env):
        """It pins both of its images."""
        spec = {"version": "v0.41.0", "queryEndpoints": ["query.example.com:9090"]}
        spec["containers"] = [{"name": "config-reloader", "image": "example.com/reloader:1"}]
        env.api.create(RULERS, {"metadata": {"name": "spared"}, "spec": spec})
        env.wait(lambda: not holds(env.api.get(RULERS, "spared"), "Available"), "the spared ruler")

    def missing(self, api, name, revision, release):
        for kind, prefix in _PREFIXES.items():
            resource = api.get(kind, name)
            if not (holds(resource, "Available") and holds(resource, "Reconciled")):
                yield f"the {kind.kind} is not available"
            workload = api.find(STATEFUL_SETS, f"{prefix}-{name}")
            if not (workload and is_rolled_out(workload)):
                yield f"{prefix} is not rolled out"
                continue
            template = workload["spec"]["template"]
            if template["metadata"]["annotations"]["revision"] != str(revision):
                yield f"{prefix} has an earlier revision"
            reloader = template["spec"]["containers"][-1]
            if reloader["name"] == "config-reloader" and not reloader["image"].endswith(release):
                yield f"{prefix} has {reloader['image']}"
