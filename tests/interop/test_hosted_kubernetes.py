"""Real Kubernetes and etcd as a hosted control plane: upgrades, snapshots and restores."""

import base64
import json
import threading
from contextlib import closing

import pytest

from harness.api import CONNECTION_ERRORS, Api, ApiError
from harness.hosted_kubernetes import NEW, OLD, ROLLOUT_TIMEOUT, HostedKubernetes
from harness.kubeconfig import write_kubeconfig
from harness.resources import CONFIG_MAPS, LEASES, SECRETS, VOLUME_CLAIMS
from harness.waiting import wait_for


class Reader:
    """Reads the ConfigMap `name` until closed: each time on a new connection, with no retry."""

    def __init__(self, kubeconfig, name):
        self.versions, self.failures = [], []
        self._api, self._name = Api(kubeconfig, "default"), name
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()

    def _read(self):
        while not self._closing.wait(0.05):
            try:
                with closing(self._api):
                    self._api.get(CONFIG_MAPS, self._name)
                with closing(self._api):
                    self.versions.append(self._api.call("GET", "/version")["gitVersion"])
            except (ApiError, *CONNECTION_ERRORS) as error:
                self.failures.append(repr(error))


@pytest.fixture
def hosted(sandbox, programs):
    return HostedKubernetes(sandbox, programs)


def check_running(hosted, version):
    def leads(component):
        """Whether the component is down to one pod, and that holds its Lease."""
        with closing(Api(hosted.kubeconfig, "kube-system")) as guest:
            lease = guest.find(LEASES, component)
        pod, *others = hosted.pods(component)
        holder = lease["spec"].get("holderIdentity", "") if lease else ""
        return not others and holder.startswith(f"{pod['metadata']['name']}_")

    assert hosted.kubectl("version")["serverVersion"]["gitVersion"] == f"v{version}"
    for component in ("kube-controller-manager", "kube-scheduler"):
        wait_for(lambda name=component: leads(name), f"{component} {version} to lead", 60)


def snapshot_names(hosted):
    listing = json.loads(hosted.baton("hosted", "snapshots", "guest", "-ojson").stdout)
    return [each["name"] for each in listing["snapshots"]]


def test_an_upgrade_of_kubernetes_keeps_the_data_and_fails_no_request(hosted):
    hosted.create(hosted.push(OLD))
    new = hosted.push(NEW)
    check_running(hosted, OLD)
    stored = hosted.kubectl("create", "configmap", "kept", "--from-literal=word=baton")
    (etcd,) = hosted.pods("etcd")

    with closing(Reader(hosted.kubeconfig, "kept")) as reader:
        wait_for(lambda: reader.versions, "the first read")
        hosted.change(new)
        hosted.completed()
        check_running(hosted, NEW)
        wait_for(lambda: len(hosted.pods("kube-apiserver")) == 1, "the old API server to end")

    print(f"{len(reader.failures)} requests failed, and {2 * len(reader.versions)} succeeded")
    assert reader.failures == []
    assert (reader.versions[0], reader.versions[-1]) == (f"v{OLD}", f"v{NEW}")
    assert hosted.kubectl("get", "configmap", "kept") == stored
    assert [pod["metadata"]["uid"] for pod in hosted.pods("etcd")] == [etcd["metadata"]["uid"]]
    assert hosted.history() == [(NEW, "Completed"), (OLD, "Completed")]


def test_an_object_is_back_after_a_failed_upgrade_and_a_restore(hosted, sandbox):
    def break_scheduler(folder):
        path = folder / "30_kube-scheduler.yaml"
        path.write_text(path.read_text().replace("--profiling=false", "--no-such-flag"))

    hosted.create(hosted.push(OLD) | {"network": {"advertiseAddress": "192.0.2.7"}})
    stored = hosted.kubectl("create", "configmap", "kept", "--from-literal=word=baton")
    join = json.loads(hosted.baton("hosted", "join-token", "guest", "-ojson").stdout)
    hosted.change(hosted.push(NEW, break_scheduler))
    wait_for(lambda: "kube-scheduler at level" in str(hosted.status()), "a stall", ROLLOUT_TIMEOUT)
    wait_for(lambda: len(hosted.pods("kube-apiserver")) == 1, "the old API server to end", 60)
    sandbox.kubectl("delete", "configmap", "kept", kubeconfig=hosted.kubeconfig)
    later = hosted.kubectl("create", "configmap", "later")

    (snapshot,) = snapshot_names(hosted)
    hosted.baton("hosted", "restore", "guest", "--snapshot", snapshot)

    check_running(hosted, OLD)
    assert hosted.history() == [(OLD, "Completed"), (NEW, "Partial"), (OLD, "Completed")]
    listing = hosted.kubectl("get", "configmaps")
    assert [each for each in listing["items"] if each["metadata"]["name"][0] != "k"] == []
    assert hosted.kubectl("get", "configmap", "kept") == stored
    newest = hosted.kubectl("create", "configmap", "newest")
    assert int(newest["metadata"]["resourceVersion"]) > int(later["metadata"]["resourceVersion"])

    server = {"server": join["server"], "certificate-authority-data": join["caData"]}
    worker = write_kubeconfig(sandbox.path("worker"), server, {"token": join["token"]})
    with closing(Api(worker, "kube-system")) as api:
        assert "10.96.0.10" in api.get(CONFIG_MAPS, "kubelet-config")["data"]["kubelet"]
        assert api.request("GET", SECRETS.path("kube-system")).status == 403


def test_three_members_are_restored_although_one_has_lost_its_volume(hosted, sandbox, programs):
    def only_etcd(folder):
        for path in folder.glob("[234]*.yaml"):
            path.unlink()
        path = folder / "10_etcd.yaml"
        members = ",".join(f"etcd-{n}=https://etcd-{n}.etcd:2380" for n in range(3))
        text = path.read_text().replace("etcd-0=https://etcd-0.etcd:2380", members)
        # The stand-in's pods do not connect from their own addresses, as etcd would require.
        text = text.replace("--peer-client-cert-auth=true", "--peer-skip-client-san-verification")
        path.write_text(text.replace("replicas: 1", "replicas: 3"))

    def etcdctl(member, *args):
        address = hosted.pods("etcd")[member]["status"]["podIP"]
        flags = [f"--endpoints=https://{address}:2379", "--insecure-skip-tls-verify", *credentials]
        return sandbox.run([programs / "etcdctl", *flags, *args]).stdout.strip()

    def folder():
        return hosted.kubelet.claims.folder(hosted.plane.get(VOLUME_CLAIMS, "baton-snapshots"))

    hosted.create(hosted.push(OLD, only_etcd) | {"snapshots": {"keep": 2}})
    credentials = []
    for flag, suffix in (("--cert", "crt"), ("--key", "key")):
        path = sandbox.path(suffix)
        pki = hosted.plane.get(SECRETS, "pki")["data"]
        path.write_bytes(base64.b64decode(pki[f"etcd-healthcheck-client.{suffix}"]))
        credentials.append(f"{flag}={path}")
    for word in ("first", "second", "third"):
        etcdctl(0, "put", "word", word)
        hosted.baton("hosted", "snapshot", "guest")
        if word == "first":
            (folder() / "baton-abandoned.db").touch()
    third, second = snapshot_names(hosted)
    _, *files = sorted(path.name for path in folder().iterdir())  # The first goes with the next.
    assert files == [f"baton-{second}.db", f"baton-{third}.db"]

    hosted.plane.delete(VOLUME_CLAIMS, "data-etcd-1")
    hosted.plane.patch(VOLUME_CLAIMS, "data-etcd-1", {"metadata": {"finalizers": None}})
    wait_for(lambda: "VolumeLost" in str(hosted.status()), "Baton to stop")
    damaged = folder() / f"baton-{third}.db"
    damaged.write_bytes(damaged.read_bytes().replace(b"third", b"thirt"))
    refusal = hosted.baton("hosted", "restore", "guest", "--snapshot", third, status=1).stderr
    assert "baton-etcd-verify" in refusal
    assert etcdctl(0, "get", "word", "--print-value-only") == "third"
    hosted.baton("hosted", "restore", "guest", "--cancel")

    hosted.baton("hosted", "restore", "guest", "--snapshot", second)

    assert [etcdctl(n, "get", "word", "--print-value-only") for n in range(3)] == ["second"] * 3
    etcdctl(1, "put", "word", "fourth")
    assert etcdctl(2, "get", "word", "--print-value-only") == "fourth"
