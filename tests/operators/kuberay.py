"""KubeRay, with the profile that `--observe` writes. Its pods only look ready."""

from harness.kubelet import is_ready
from harness.resources import PODS, Resource
from operators.operator_base import Operator, holds, status

RAY_CLUSTERS = Resource("ray.io", "v1", "rayclusters", "RayCluster")


class KubeRay(Operator):
    name, old, new = "kuberay", "1.7.3", "1.8.0"
    namespace, deployment = "default", "kuberay-operator"
    repository, program = "quay.io/kuberay/operator", "manager"
    kinds = (RAY_CLUSTERS,)
    health = "HeadPodReady"
    election_lease = "ray-operator-leader"
    has_profile = False

    def objects(self, name, revision):
        template = {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.52.0"}]}}
        workers = {"groupName": "workers", "minReplicas": 0, "maxReplicas": 5}
        spec = {
            "headGroupSpec": {"template": template},
            "workerGroupSpecs": [workers | {"replicas": _workers(revision), "template": template}],
        }
        return [(RAY_CLUSTERS, {"metadata": {"name": name}, "spec": spec})]

    def missing(self, api, name, revision, release):
        cluster = api.get(RAY_CLUSTERS, name)
        workers = status(cluster).get("readyWorkerReplicas")
        if not holds(cluster, "HeadPodReady") or workers != _workers(revision):
            yield f"the status is {status(cluster)}"
        ready = [is_ready(pod) for pod in api.list(PODS, labelSelector=f"ray.io/cluster={name}")]
        if ready != [True] * (1 + _workers(revision)):
            yield f"the pods' readiness is {ready}"


def _workers(revision):
    """The first change takes one away, so that the operator must delete a pod."""
    return 2 if revision % 2 else 1
