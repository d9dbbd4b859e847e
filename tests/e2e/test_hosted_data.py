"""A hosted plane keeps its keys and its data, or stops and says why: C7 and C8."""

import base64
import json
import re
import time

import pytest

from harness.controller import Installation
from harness.hosted import CLUSTERS, HostedEnv, tiny, workload
from harness.registry import FaultyRegistry
from harness.resources import (
    DEPLOYMENTS,
    NAMESPACES,
    PODS,
    SECRETS,
    STATEFUL_SETS,
    VOLUME_CLAIMS,
    Resource,
)
from harness.waiting import wait_for

STORAGE_CLASSES = Resource("storage.k8s.io", "v1", "storageclasses", "StorageClass", False)
LOSS, OWNER = "baton.dev/accept-loss", "baton.dev/hosted-cluster-name"
CLAIM = "data-store-0"


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "hosted")


@pytest.fixture
def hosting(sandbox, installation, api, audit):
    hosting = HostedEnv(sandbox, installation, api, audit, sandbox.enter_context(FaultyRegistry()))
    hosting.start_controller()
    return hosting


def claim_spec(size):
    resources = {"requests": {"storage": size}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks", "resources": resources}


def release(hosting, version, name="store", size="1Gi"):
    store = workload(STATEFUL_SETS, name, "1")
    store["spec"]["volumeClaimTemplates"] = [
        {"metadata": {"name": "data"}, "spec": claim_spec(size)}
    ]
    (container,) = store["spec"]["template"]["spec"]["containers"]
    container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return hosting.publish(version, tiny(version) | {"10_store.yaml": store})


def report_capacity(cluster, size, claim=CLAIM):
    status = {"phase": "Bound", "capacity": {"storage": size}}
    cluster.plane.patch(VOLUME_CLAIMS, claim, {"status": status}, "status")


def provision(cluster, name=CLAIM):
    """Plays the StatefulSet's controller and the provisioner."""
    spec = claim_spec("1Gi") | {"volumeName": "disk"}
    claim = cluster.plane.create(VOLUME_CLAIMS, {"metadata": {"name": name}, "spec": spec})
    report_capacity(cluster, "1Gi", name)
    return claim["metadata"]["uid"]


def with_data(hosting, version="1.0.0", name="c"):
    cluster = hosting.running(release(hosting, version), name)
    uid = provision(cluster)
    cluster.until(lambda: cluster.status().get("volumes") == {CLAIM: uid}, "the claim's record")
    return cluster


def annotate(api, resource, name, annotations):
    api.patch(resource, name, {"metadata": {"annotations": annotations}})


def accept(hosting, message):
    annotate(hosting.api, CLUSTERS, "c", {LOSS: re.search(rf"{LOSS}=(\S+)", message)[1]})


def wait_blocked(cluster, reason):
    message = cluster.wait_degraded(reason)
    assert cluster.status()["phase"] == "Blocked" and not cluster.is_complete()
    return message


def delete(hosting, cluster):
    hosting.api.delete(CLUSTERS, cluster.name)
    wait_for(lambda: not hosting.api.find(CLUSTERS, cluster.name), "the cluster to go")


def make_again(hosting, old, image, status=None, **spec):
    """With `status`, as a restore from a backup does it."""
    if status:
        hosting.kill_controller()
    new = hosting.create(image, old.name, **spec)
    if status:
        hosting.api.patch(CLUSTERS, new.name, {"status": status | {"conditions": []}}, "status")
        hosting.start_controller()
    new.unused, new.namespace, new.plane = new.namespace, old.namespace, old.plane
    return new


def test_lost_keys_stop_the_plane_until_they_are_restored_or_given_up(hosting):
    cluster = hosting.running(hosting.publish("1.0.0"))
    plane = cluster.plane
    backup, api = plane.get(SECRETS, "pki")["data"], plane.get(DEPLOYMENTS, "api")["spec"]
    plane.delete(SECRETS, "pki")
    assert "is missing" in wait_blocked(cluster, "CertificatesLost")
    assert not plane.find(SECRETS, "pki")

    partial = {key: value for key, value in backup.items() if not key.startswith("sa.")}
    plane.create(SECRETS, {"metadata": {"name": "pki"}, "data": partial})
    cluster.wait_for_message("lacks sa.key")
    plane.patch(SECRETS, "pki", {"data": backup})
    cluster.complete()
    assert plane.get(DEPLOYMENTS, "api")["spec"] == api

    plane.delete(SECRETS, "pki")
    accept(hosting, wait_blocked(cluster, "CertificatesLost"))
    cluster.until(
        lambda: cluster.all_ready() or plane.get(DEPLOYMENTS, "api")["spec"] != api, "a roll"
    )
    assert plane.get(SECRETS, "pki")["data"]["ca.crt"] != backup["ca.crt"]

    # The annotation is still there, and was for that loss alone.
    plane.delete(SECRETS, "pki")
    wait_blocked(cluster, "CertificatesLost")


def test_a_cluster_that_is_made_again_takes_up_its_plane_at_a_safe_version(hosting):
    first = with_data(hosting)
    backup, keys = first.status(), first.plane.get(SECRETS, "pki")["data"]
    old, new = release(hosting, "1.0.0"), release(hosting, "1.1.0")
    first.set(new)
    first.complete()
    delete(hosting, first)

    # The backup is older than the data. Giving up on it must not cost the data either.
    stale = make_again(hosting, first, old, backup, deletionPolicy="Delete")
    assert "lower minor version than 1.1.0" in wait_blocked(stale, "VersionRefused")
    assert not first.plane.list(STATEFUL_SETS)
    delete(hosting, stale)
    assert hosting.api.get(NAMESPACES, first.namespace)["status"]["phase"] == "Active"

    again = make_again(hosting, first, release(hosting, "1.1.1", name="renamed"))
    assert CLAIM in wait_blocked(again, "VolumeAbandoned")
    again.set(new)
    again.complete()
    assert again.status()["namespace"] == first.namespace
    assert first.plane.get(SECRETS, "pki")["data"] == keys
    assert not hosting.api.find(NAMESPACES, again.unused)


def test_a_plane_is_taken_up_only_by_its_owner(hosting, baton):
    first = with_data(hosting, name="legacy")
    backup, image = first.status(), release(hosting, "1.0.0")
    delete(hosting, first)
    assert f"{first.namespace} holds a control plane" in baton("doctor", status=None).stdout
    annotate(hosting.api, NAMESPACES, first.namespace, {OWNER: "other/legacy"})
    again = make_again(hosting, first, image, backup)
    assert first.namespace in wait_blocked(again, "PlaneLost")

    # A plane that was retained before namespaces had these annotations.
    annotate(
        hosting.api, NAMESPACES, first.namespace, {OWNER: None, "baton.dev/release-version": None}
    )
    owner = re.search(rf"{OWNER}=(\S+)", wait_blocked(again, "EarlierPlaneFound"))[1]
    assert not hosting.api.find(NAMESPACES, again.unused)
    annotate(hosting.api, NAMESPACES, first.namespace, {OWNER: owner})
    again.complete()
    assert again.status()["namespace"] == first.namespace


def test_a_release_that_leaves_the_data_behind_is_refused_even_by_force(hosting):
    cluster = with_data(hosting)
    renamed = release(hosting, "1.0.1", name="renamed")
    cluster.set(renamed, force=renamed)
    message = wait_blocked(cluster, "VolumeAbandoned")
    assert CLAIM in message and not cluster.plane.find(STATEFUL_SETS, "renamed")
    accept(hosting, message)
    cluster.complete()
    assert cluster.plane.find(VOLUME_CLAIMS, CLAIM)


def test_a_replaced_volume_does_not_pass_for_the_data(hosting):
    cluster = with_data(hosting)
    hosting.kill_controller()
    cluster.plane.delete(VOLUME_CLAIMS, CLAIM)
    cluster.plane.patch(VOLUME_CLAIMS, CLAIM, {"metadata": {"finalizers": None}})
    uid = provision(cluster)
    cluster.set(release(hosting, "1.0.1"))
    hosting.start_controller()
    message = wait_blocked(cluster, "VolumeLost")
    assert CLAIM in message and cluster.history() == [("1.0.0", "Completed")]
    accept(hosting, message)
    cluster.complete()
    assert cluster.status()["volumes"] == {CLAIM: uid}


def test_a_larger_volume_grows_in_place(hosting, sandbox):
    api = hosting.api
    api.create(STORAGE_CLASSES, {"metadata": {"name": "disks"}, "provisioner": "example.com/d"})
    sandbox.callback(api.delete, STORAGE_CLASSES, "disks")
    cluster = with_data(hosting)
    store = cluster.plane.get(STATEFUL_SETS, "store")
    cluster.set(release(hosting, "1.0.1", size="2Gi"))
    assert "resize" in wait_blocked(cluster, "VolumeCannotGrow")

    api.patch(STORAGE_CLASSES, "disks", {"allowVolumeExpansion": True})
    cluster.until(
        lambda: (
            cluster.all_ready() or cluster.condition("Progressing")["reason"] == "GrowingVolume"
        ),
        "the wait for the volume",
    )
    claim = cluster.plane.get(VOLUME_CLAIMS, CLAIM)
    assert claim["spec"]["resources"]["requests"] == {"storage": "2Gi"}
    cluster.edit(progressDeadline="3s")
    assert CLAIM in cluster.wait_degraded("ProgressDeadlineExceeded")
    assert cluster.history()[0] == ("1.0.1", "Partial")
    report_capacity(cluster, "2Gi")
    cluster.complete()
    now = cluster.plane.get(STATEFUL_SETS, "store")
    assert (now["metadata"]["uid"], now["spec"]) == (store["metadata"]["uid"], store["spec"])


def test_a_release_does_not_wait_for_a_claim_that_no_pod_mounts(hosting, sandbox):
    disks = {"metadata": {"name": "disks"}, "provisioner": "example.com/d"}
    hosting.api.create(STORAGE_CLASSES, disks | {"allowVolumeExpansion": True})
    sandbox.callback(hosting.api.delete, STORAGE_CLASSES, "disks")
    cluster = with_data(hosting)
    # A former replica's. Its capacity would change only once a kubelet had mounted it.
    provision(cluster, "data-store-1")
    cluster.set(release(hosting, "1.0.1", size="2Gi"))

    def request():
        return cluster.plane.get(VOLUME_CLAIMS, CLAIM)["spec"]["resources"]["requests"]["storage"]

    cluster.until(lambda: request() == "2Gi", "the request for more")
    report_capacity(cluster, "2Gi")
    cluster.complete()


def test_a_refused_release_is_pulled_once_and_retry_after_is_obeyed(hosting):
    registry, cluster = hosting.registry, hosting.running(hosting.publish("1.0.0"))

    def methods(repository):
        return [r.method for r in registry.requests_to(repository) if "/manifests/" in r.path]

    cluster.set(hosting.publish("1.5.0", name="planes/skips:1"))
    cluster.wait_degraded("VersionRefused")
    wait_for(lambda: len(methods("planes/skips")) >= 2, "a second look")
    assert methods("planes/skips")[:2] == ["GET", "HEAD"]

    vars(registry["planes/busy"]).update(status=429, retry_after="3")
    began = time.monotonic()
    cluster.set(hosting.publish("1.1.0", name="planes/busy:1"))
    cluster.wait_degraded("RegistryUnreachable")
    registry["planes/busy"].status = None
    cluster.edit(progressDeadline="20m")
    wait_for(lambda: len(methods("planes/busy")) >= 2, "the next try")
    assert time.monotonic() - began >= 3
    cluster.complete()


def test_doctor_and_why_name_a_sick_plane_and_its_pod(hosting, baton, sandbox):
    def problems():
        findings = json.loads(baton("doctor", "-ojson", status=None).stdout)["findings"]
        return [
            f["message"] for f in findings if (f["check"], f["result"]) == ("hosted", "problem")
        ]

    cluster = hosting.running(hosting.publish("1.0.0"))
    assert not problems()
    spec = {"containers": [{"name": "main", "image": "x"}]}
    cluster.plane.create(PODS, {"metadata": {"name": "api-1"}, "spec": spec})
    sandbox.callback(cluster.plane.delete_all, PODS, gracePeriodSeconds=0)
    waiting = {"type": "PodScheduled", "status": "False", "message": "no node has room"}
    cluster.plane.patch(PODS, "api-1", {"status": {"conditions": [waiting]}}, "status")
    cluster.ready(DEPLOYMENTS, "api", ready=0)
    cluster.wait_degraded("Unavailable")
    (problem,) = problems()
    assert "Deployment/api is not available" in problem
    for text in problem, baton("why", "hostedcluster/c").stdout:
        assert "api-1 is not Ready: no node has room" in text


def test_ranges_reach_the_release_and_the_certificate_and_then_stay(hosting):
    files = tiny("1.0.0")
    (container,) = files["20_api.yaml"]["spec"]["template"]["spec"]["containers"]
    container["args"] = ["${baton.serviceCIDR}", "${baton.dnsIP} ${baton.apiEndpoints}", "${HOME}"]
    network = {"serviceCIDR": "172.20.0.0/16"}

    cluster = hosting.create(hosting.publish("0.9.0"), network=network, endpoint="192.0.2.7")
    assert "would ignore spec.network.serviceCIDR" in cluster.wait_degraded("NetworkIgnored")
    cluster.set(hosting.publish("1.0.0", files))
    cluster.complete()

    (container,) = cluster.plane.get(DEPLOYMENTS, "api")["spec"]["template"]["spec"]["containers"]
    assert container["args"] == [
        "172.20.0.0/16",
        "172.20.0.10 [{addresses: [192.0.2.7]}]",
        "${HOME}",
    ]
    certificate = base64.b64decode(cluster.plane.get(SECRETS, "pki")["data"]["apiserver.crt"])
    assert (
        "IP Address:172.20.0.1,"
        in hosting.sandbox.run(["openssl", "x509", "-text"], input=certificate).stdout
    )
    for wrong, reason, words in (
        ("172.21.0.0/16", "NetworkChanged", "have addresses from 10.244.0.0/16 and 172.20.0.0/16"),
        ("10.244.8.0/24", "NetworkInvalid", "overlaps"),
        ("172.20.0.1/16", "NetworkInvalid", "first address"),
        ("172.20.0.0/29", "NetworkInvalid", "from /12 to /28"),
    ):
        cluster.edit(network={"serviceCIDR": wrong})
        assert words in cluster.wait_degraded(reason)
    assert cluster.plane.get(DEPLOYMENTS, "api")["metadata"]["generation"] == 1
