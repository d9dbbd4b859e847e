"""CloudNativePG: Clusters with their followers, and a fake of its instance manager."""

import base64
import platform
from dataclasses import replace

from harness.kubelet import is_ready
from harness.pki import KeyPair
from harness.resources import DEPLOYMENTS, PODS, SECRETS, Resource
from operators.operator_base import Operator, revision_variable, status, variables
from operators.operator_env import is_rolled_out
from operators.pod_server import PodServer, faked_pods, labels

_GROUP = "postgresql.cnpg.io"
CLUSTERS = Resource(_GROUP, "v1", "clusters", "Cluster")
POOLERS = Resource(_GROUP, "v1", "poolers", "Pooler")
DATABASES = Resource(_GROUP, "v1", "databases", "Database")
SCHEDULED_BACKUPS = Resource(_GROUP, "v1", "scheduledbackups", "ScheduledBackup")

_ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "amd64"
_HEALTHY = "Cluster in healthy state"


class CloudNativePG(Operator):
    name, old, new = "cloudnative-pg", "1.30.2", "1.31.0"
    namespace, deployment = "cnpg-system", "cnpg-controller-manager"
    repository, program = "ghcr.io/cloudnative-pg/cloudnative-pg", "manager"
    kinds = (CLUSTERS,)
    followers = (POOLERS, DATABASES, SCHEDULED_BACKUPS)
    restarts_some = True
    shared = ("configmaps/cnpg-default-monitoring", "secrets/cnpg-*")

    def images(self):
        """The operator hashes the instance manager that it has for its own architecture."""
        path = f"/operator/manager_{_ARCHITECTURE}"
        return {
            name: replace(image, files=((path, image.folder / self.program),))
            for name, image in super().images().items()
        }

    def objects(self, name, revision):
        cluster = {
            "instances": _instances(name),
            "storage": {"size": "1Gi"},
            "env": revision_variable(revision),
        }
        followers = {
            POOLERS: {"instances": revision, "pgbouncer": {}},
            DATABASES: {"name": "orders", "owner": "app"},
            SCHEDULED_BACKUPS: {"schedule": "0 0 0 29 2 *"},
        }
        return [(CLUSTERS, {"metadata": {"name": name}, "spec": cluster})] + [
            (kind, {"metadata": {"name": f"of-{name}"}, "spec": spec | {"cluster": {"name": name}}})
            for kind, spec in followers.items()
        ]

    def missing(self, api, name, revision, release):
        if (phase := status(api.get(CLUSTERS, name)).get("phase")) != _HEALTHY:
            yield f"the phase is {phase}"
        pods = api.list(PODS, labelSelector=f"cnpg.io/cluster={name},cnpg.io/podRole=instance")
        found = [
            (is_ready(pod), variables(pod)["REVISION"], pod["spec"]["initContainers"][0]["image"])
            for pod in pods
        ]
        if found != [(True, str(revision), self.image(release))] * _instances(name):
            yield f"the instances are {found}"
        pooler = api.find(DEPLOYMENTS, f"of-{name}")
        if not (pooler and is_rolled_out(pooler) and pooler["spec"]["replicas"] == revision):
            yield "the pooler is not rolled out"
        if not status(api.get(DATABASES, f"of-{name}")).get("applied"):
            yield "the Database is not applied"
        if not status(api.get(SCHEDULED_BACKUPS, f"of-{name}")).get("lastCheckTime"):
            yield "the ScheduledBackup has not been checked"

    def create_spared(self, env):
        objects = dict(self.objects("spared", 1))
        objects[CLUSTERS]["metadata"]["annotations"] = {"cnpg.io/reconcilePodSpec": "disabled"}
        for kind in (CLUSTERS, DATABASES):
            env.api.create(kind, objects[kind])
        env.wait(
            lambda: status(env.api.get(CLUSTERS, "spared")).get("phase") != _HEALTHY,
            "the spared cluster",
        )

    def start_fakes(self, env):
        return InstanceManagers(env)


class InstanceManagers:
    """They report PostgreSQL's state, name the primary, and apply each Database once."""

    def __init__(self, env):
        self._env, self._api = env, env.api
        self._started = set()
        PodServer(env, 8000, self._answer, self._tls)
        env.kubelet.repeat(self._step)

    def _step(self):
        for pod in faked_pods(self._env.kubelet, "cnpg.io/instanceName"):
            name = labels(pod)["cnpg.io/cluster"]
            if _is_primary(pod) and name not in self._started:
                self._api.patch(CLUSTERS, name, {"status": {"currentPrimary": pod.name}}, "status")
                held = {"metadata": {"finalizers": ["cnpg.io/deleteDatabase"]}}
                self._api.patch(DATABASES, f"of-{name}", held)
                self._api.patch(DATABASES, f"of-{name}", {"status": {"applied": True}}, "status")
                self._started.add(name)

    def _answer(self, pod, method, path, body):
        return {
            "isPrimary": _is_primary(pod),
            "isWalReceiverActive": not _is_primary(pod),
            "systemID": "1",
            "timeLineID": 1,
            "currentLsn": "0/1000000",
            "receivedLsn": "0/1000000",
            "replayLsn": "0/1000000",
            "executableHash": "fake",
            "loadedConfigurationHash": "fake",
            "instanceArch": _ARCHITECTURE,
            "sessionID": pod.uid,
        }

    def _tls(self, pod):
        pair = KeyPair(pod.folder.with_suffix(".crt"), pod.folder.with_suffix(".key"))
        data = self._api.get(SECRETS, f"{labels(pod)['cnpg.io/cluster']}-server")["data"]
        for path, key in ((pair.certificate, "tls.crt"), (pair.key, "tls.key")):
            if not path.exists():
                path.write_bytes(base64.b64decode(data[key]))
        return pair.server_context()


class Outages:
    """Watches the instances from now on. All clusters must be up when it is made."""

    def __init__(self, env):
        selector = {"labelSelector": "cnpg.io/podRole=instance"}
        listing = env.api.call("GET", PODS.path(env.api.namespace), **selector)
        self._before = listing["items"]
        version = listing["metadata"]["resourceVersion"]
        self._watch = env.api.watch(PODS, resourceVersion=version, **selector)
        env.sandbox.callback(self._watch.close)

    def clusters_down(self):
        """After each change of a pod, the clusters that lacked a ready instance."""
        assert self._watch.open
        cluster_of = {
            pod["metadata"]["name"]: pod["metadata"]["labels"]["cnpg.io/cluster"]
            for pod in self._before
        }
        unready, history = set(), []
        for event in self._watch.events:
            pod = event["object"]
            leaving = event["type"] == "DELETED" or "deletionTimestamp" in pod["metadata"]
            unready.discard(pod["metadata"]["name"])
            if leaving or not is_ready(pod):
                unready.add(pod["metadata"]["name"])
            history.append({cluster_of[name] for name in unready})
        return history


def _instances(name):
    return 2 if name == "alpha" else 1


def _is_primary(pod):
    """Nothing fails over, and an update restarts the primary in place."""
    return pod.name.endswith("-1")
