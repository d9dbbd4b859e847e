"""Zalando's postgres-operator, and a fake of Patroni."""

import re
import threading

from harness.kubelet import is_ready
from harness.resources import PODS, Resource
from operators.operator_base import Operator, replace_once, revision_variable, status, variables
from operators.pod_server import PodServer, faked_pods, labels

POSTGRESQLS = Resource("acid.zalan.do", "v1", "postgresqls", "postgresql")

_CLUSTER, _ROLE = "cluster-name", "spilo-role"
_CONFIGURATION = {"loop_wait": 1, "postgresql": {"parameters": {"max_connections": 100}}}
_UPDATE_MARK = "zalando-postgres-operator-rolling-update-required"


class ZalandoPostgres(Operator):
    name, old, new = "zalando-postgres", "1.15.1", "2.0.1"
    namespace, deployment = "default", "postgres-operator"
    repository, program = "ghcr.io/zalando/postgres-operator", "postgres-operator"
    kinds = (POSTGRESQLS,)
    is_go_module = False
    preview_blocks_it = True
    apply_flags = ()

    def manifest(self, release):
        """With no access to the databases, as there are none."""
        setting = 'enable_database_access: "{}"'.format
        return replace_once(super().manifest(release), setting("true"), setting("false"))

    def objects(self, name, revision):
        spec = {
            "teamId": "shop",
            "numberOfInstances": _instances(name),
            "volume": {"size": "1Gi"},
            "postgresql": {"version": "17"},
            "env": revision_variable(revision),
        }
        return [(POSTGRESQLS, {"metadata": {"name": name}, "spec": spec})]

    def missing(self, api, name, revision, release):
        if (state := status(api.get(POSTGRESQLS, name))).get("PostgresClusterStatus") != "Running":
            yield f"the status is {state}"
        spilo = re.search(r"^  docker_image: (\S+)", self.manifest(release), re.MULTILINE)[1]
        found = [
            (
                is_ready(pod) and _UPDATE_MARK not in pod["metadata"].get("annotations", {}),
                variables(pod)["REVISION"],
                pod["spec"]["containers"][0]["image"],
            )
            for pod in api.list(PODS, labelSelector=f"{_CLUSTER}={name},{_ROLE}")
        ]
        if found != [(True, str(revision), spilo)] * _instances(name):
            yield f"the pods are {found}"

    def tie(self, kind, obj):
        return obj["metadata"].get("labels", {}).get(_CLUSTER)

    def start_fakes(self, env):
        return Patroni(env)


class Patroni:
    """It labels each pod with its role, keeps a configuration, and switches over when told.

    While `stalled`, a new pod never joins its cluster. `waiting` has the names of those pods.
    """

    def __init__(self, env):
        self.stalled, self.waiting = False, set()
        self._kubelet, self._api = env.kubelet, env.api
        self._leaders, self._configurations, self._roles = {}, {}, {}
        self._lock = threading.Lock()
        PodServer(env, 8008, self._answer)
        env.kubelet.repeat(self._step)

    def _step(self):
        with self._lock:
            for pod in faked_pods(self._kubelet, _CLUSTER):
                pod.fake.ready = pod.uid in self._roles or not self.stalled
                if not pod.fake.ready:
                    self.waiting.add(pod.name)
                elif self._roles.get(pod.uid) != (role := self._role(pod)):
                    self._api.patch(PODS, pod.name, {"metadata": {"labels": {_ROLE: role}}})
                    self._roles[pod.uid] = role

    def _role(self, pod):
        leader = self._leaders.setdefault(labels(pod)[_CLUSTER], pod.name)
        return "master" if pod.name == leader else "replica"

    def _answer(self, pod, method, path, body):
        cluster = labels(pod)[_CLUSTER]
        with self._lock:
            if path == "/switchover":
                self._leaders[cluster] = body["member"]
            elif path == "/config":
                configuration = self._configurations.setdefault(cluster, dict(_CONFIGURATION))
                configuration |= body or {}
                return configuration
            elif path == "/cluster":
                pods = faked_pods(self._kubelet, _ROLE)
                return {
                    "members": [self._member(p) for p in pods if labels(p)[_CLUSTER] == cluster]
                }
            return {"state": "running", "role": self._role(pod), "server_version": 170005}

    def _member(self, pod):
        if self._role(pod) == "master":
            return {"name": pod.name, "role": "leader", "state": "running"}
        return {"name": pod.name, "role": "replica", "state": "streaming", "lag": 0}


def _instances(name):
    return 2 if name == "alpha" else 1
