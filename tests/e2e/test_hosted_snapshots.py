"""The decisions about snapshots and restores of etcd. No pod runs: the test ends each Job."""

import re

import pytest

from harness.controller import Installation
from harness.hosted import CLUSTERS, HostedEnv, tiny, workload
from harness.programs import baton_program
from harness.registry import FaultyRegistry
from harness.resources import DEPLOYMENTS, JOBS, NAMESPACES, STATEFUL_SETS, VOLUME_CLAIMS
from harness.waiting import wait_for

LOSS = "baton.dev/accept-loss"


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "hosted")


@pytest.fixture
def hosting(sandbox, installation, api, audit):
    hosting = HostedEnv(sandbox, installation, api, audit, sandbox.enter_context(FaultyRegistry()))
    hosting.start_controller()
    return hosting


def release(hosting, version, args=("--data-dir", "/var/lib/etcd")):
    etcd = workload(STATEFUL_SETS, "etcd", "1")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    etcd["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    etcd["spec"]["serviceName"] = "etcd"
    (container,) = etcd["spec"]["template"]["spec"]["containers"]
    container["args"] = list(args)
    container["volumeMounts"] = [{"name": "data", "mountPath": "/var/lib/etcd"}]
    return hosting.publish(version, tiny(version) | {"10_store.yaml": etcd})


def await_job(cluster, what):
    def find():
        jobs = cluster.plane.list(JOBS)
        return next(
            (j for j in jobs if f"-{what}-" in j["metadata"]["name"] and not j["status"]), 0
        )

    return cluster.until(find, f"a Job for {what}")


def succeed(cluster, what):
    job = await_job(cluster, what)
    cluster.report(JOBS, job)
    return job


def fail(cluster, what):
    job = await_job(cluster, what)
    conditions = [{"type": each, "status": "True"} for each in ("FailureTarget", "Failed")]
    status = {"startTime": job["metadata"]["creationTimestamp"], "conditions": conditions}
    cluster.plane.patch(JOBS, job["metadata"]["name"], {"status": status}, "status")
    return job["metadata"]["name"]


def snapshots(cluster):
    return [(each["version"], "before" in each) for each in cluster.status().get("snapshots", [])]


def start(hosting, verb, *flags):
    kubeconfig = f"--kubeconfig={hosting.installation.cluster.admin}"
    return hosting.sandbox.start_baton(
        "hosted", verb, "c", *flags, kubeconfig, "-n", hosting.api.namespace
    )


def upgraded(hosting):
    """Returns a cluster at 1.1.0, and the flag for the snapshot from before that release."""
    cluster = hosting.running(release(hosting, "1.0.0"))
    cluster.set(release(hosting, "1.1.0"))
    cluster.complete()
    return cluster, f"--snapshot={cluster.status()['snapshots'][0]['name']}"


def let_workloads_go(cluster):
    """Plays the garbage collector, once their pods have ended."""
    for resource, name in ((STATEFUL_SETS, "etcd"), (DEPLOYMENTS, "api")):
        cluster.until(
            lambda resource=resource, name=name: (
                "deletionTimestamp" in cluster.plane.get(resource, name)["metadata"]
            ),
            f"{name} to be deleted",
        )
        cluster.plane.patch(resource, name, {"metadata": {"finalizers": None}})


def test_a_release_waits_for_its_snapshot_through_a_kill_and_a_failure(hosting):
    cluster = hosting.running(release(hosting, "1.0.0"))
    assert cluster.plane.list(JOBS) == []

    cluster.set(release(hosting, "1.1.0"))
    first = await_job(cluster, "snapshot")
    hosting.kill_controller()
    hosting.start_controller()
    name = fail(cluster, "snapshot")

    assert name == first["metadata"]["name"]
    assert name in cluster.wait_degraded("SnapshotFailed")
    assert (cluster.history(), snapshots(cluster)) == ([("1.0.0", "Completed")], [])
    assert cluster.tag(DEPLOYMENTS, "api") == "1.0.0"

    cluster.plane.delete(JOBS, name, propagationPolicy="Background")
    started, later = await_job(cluster, "snapshot")["metadata"], "2100-01-01T00:00:00Z"
    conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
    times = {"startTime": started["creationTimestamp"], "completionTime": later}
    cluster.plane.patch(JOBS, name, {"status": times | {"conditions": conditions}}, "status")
    cluster.complete()
    assert snapshots(cluster) == [("1.0.0", True)]
    assert cluster.status()["snapshots"][0]["time"] == later
    cluster.until(lambda: not cluster.plane.list(JOBS), "the Job to be deleted")


def test_an_etcd_that_cannot_be_restored_is_upgraded_only_if_that_is_accepted(hosting):
    cluster = hosting.running(release(hosting, "1.0.0", ["--config-file=/etcd.yaml"]))

    cluster.set(release(hosting, "1.1.0"))

    message = cluster.wait_degraded("SnapshotFailed")
    assert "must have --data-dir" in message
    refused = start(hosting, "snapshot")
    assert (refused.wait(), "must have --data-dir" in refused.output()) == (1, True)
    loss = re.search(f"{LOSS}=(\\S+)", message)[1]
    hosting.api.patch(CLUSTERS, "c", {"metadata": {"annotations": {LOSS: f"other,{loss}"}}})
    cluster.until(lambda: len(cluster.history()) == 2, "the release to begin")


def test_requests_push_out_old_snapshots_but_not_the_way_back(hosting):
    cluster, way_back = upgraded(hosting)
    cluster.edit(snapshots={"keep": 1})
    names = []

    for _ in range(2):
        command = start(hosting, "snapshot")
        job = succeed(cluster, "snapshot")
        assert command.wait() == 0
        names += re.findall(r"snapshot (\S+) is taken", command.output())

    assert snapshots(cluster) == [("1.1.0", False), ("1.0.0", True)]
    prune = job["spec"]["template"]["spec"]["initContainers"][1]
    kept = [names[0], way_back.partition("=")[2]]
    assert prune["args"][2:] == ["--others", *(f"/baton/snapshots/baton-{n}.db" for n in kept)]


def test_a_cluster_that_is_made_again_has_its_snapshots(hosting):
    cluster, _ = upgraded(hosting)
    before = cluster.status()
    hosting.api.delete(CLUSTERS, "c")
    wait_for(lambda: not hosting.api.find(CLUSTERS, "c"), "the cluster to go")

    again = hosting.create(before["version"]["history"][0]["image"])

    assert again.until(lambda: again.status().get("snapshots"), "the list") == before["snapshots"]


def test_a_snapshot_that_fails_its_check_stops_nothing(hosting):
    cluster, snapshot = upgraded(hosting)

    command = start(hosting, "restore", snapshot)
    name = fail(cluster, "verify")

    assert command.wait() == 1
    assert name in command.output()
    assert "deletionTimestamp" not in cluster.plane.get(STATEFUL_SETS, "etcd")["metadata"]
    assert start(hosting, "restore", "--cancel").wait() == 0
    cluster.until(lambda: not cluster.plane.list(JOBS), "the Job to be deleted")
    assert cluster.history() == [("1.1.0", "Completed"), ("1.0.0", "Completed")]
    running = cluster.status()["version"]["history"][0]["image"]
    assert hosting.api.get(CLUSTERS, "c")["spec"]["release"]["image"] == running


def test_data_is_replaced_only_once_no_pod_is_left_and_then_for_good(hosting):
    cluster, snapshot = upgraded(hosting)

    command = start(hosting, "restore", snapshot)
    succeed(cluster, "verify")
    cluster.wait_for_message("StatefulSet/etcd and its pods")
    hosting.kill_controller()
    hosting.start_controller()
    cluster.until(lambda: not cluster.plane.list(JOBS), "the finished Job to be deleted")
    assert cluster.status()["restore"]["stage"] == "Stopping"
    assert "observedVersion" not in cluster.status()
    let_workloads_go(cluster)
    succeed(cluster, "stage")
    await_job(cluster, "replace")

    cancel = start(hosting, "restore", "--cancel")
    assert (cancel.wait(), "so it must finish" in cancel.output()) == (1, True)
    assert cluster.plane.find(VOLUME_CLAIMS, "data-etcd-0")
    assert cluster.plane.list(STATEFUL_SETS) == []
    cluster.complete()
    assert command.wait() == 0
    assert cluster.tag(DEPLOYMENTS, "api") == "1.0.0"
    assert [version for version, _ in cluster.history()] == ["1.0.0", "1.1.0", "1.0.0"]


@pytest.mark.parametrize("made_again", [False, True])
def test_partly_replaced_data_runs_only_after_another_restore(hosting, made_again):
    cluster, snapshot = upgraded(hosting)
    image = cluster.status()["snapshots"][0]["image"]
    command = start(hosting, "restore", snapshot)
    succeed(cluster, "verify")
    cluster.wait_for_message("and its pods")
    let_workloads_go(cluster)
    assert "'--bump-revision=1000000000'" in str(succeed(cluster, "stage"))
    fail(cluster, "replace")
    assert command.wait() == 1
    if made_again:
        hosting.api.delete(CLUSTERS, "c")
        wait_for(lambda: not hosting.api.find(CLUSTERS, "c"), "the cluster to go")
        plane, cluster = cluster.plane, hosting.create(image)
        cluster.plane = plane
        cluster.wait_degraded("RestoreUnfinished")
        assert plane.list(STATEFUL_SETS) == []

    command = start(hosting, "restore", snapshot)

    jobs = {step: succeed(cluster, step) for step in ("verify", "stage", "replace")}
    assert "'--bump-revision=2000000000'" in str(jobs["stage"])
    cluster.complete()
    assert command.wait() == 0
    assert "baton.dev/restoring" not in str(hosting.api.get(NAMESPACES, cluster.plane.namespace))


def test_a_later_members_data_is_moved_aside_and_volumes_are_tried_first(hosting):
    def claims(job):
        volumes = job["spec"]["template"]["spec"]["volumes"]
        return {v["persistentVolumeClaim"]["claimName"] for v in volumes if "emptyDir" not in v}

    cluster, snapshot = upgraded(hosting)
    model = cluster.plane.get(VOLUME_CLAIMS, "baton-snapshots")
    for name in ("data-etcd-0", "data-etcd-2"):
        cluster.plane.apply(VOLUME_CLAIMS, {"metadata": {"name": name}, "spec": model["spec"]})

    start(hosting, "restore", snapshot)

    assert claims(succeed(cluster, "verify")) == {"baton-snapshots", "data-etcd-0"}
    cluster.wait_for_message("and its pods")
    let_workloads_go(cluster)
    succeed(cluster, "stage")
    succeed(cluster, "replace-0")
    later = succeed(cluster, "replace-2")
    assert claims(later) == {"data-etcd-2"}
    assert "--with" not in later["spec"]["template"]["spec"]["containers"][0]["args"]


def test_a_snapshot_that_never_starts_names_the_way_round(hosting):
    cluster = hosting.running(release(hosting, "1.0.0"))
    cluster.edit(progressDeadline="1s", snapshots={"storageClassName": "shared"})

    cluster.set(release(hosting, "1.1.0"))

    assert f"{LOSS}=snapshot-" in cluster.wait_degraded("ProgressDeadlineExceeded")
    claim = cluster.plane.get(VOLUME_CLAIMS, "baton-snapshots")["spec"]
    assert (claim["storageClassName"], claim["accessModes"]) == ("shared", ["ReadWriteMany"])


def test_a_cancelled_restore_starts_the_plane_again(hosting):
    cluster, snapshot = upgraded(hosting)
    command = start(hosting, "restore", snapshot)
    succeed(cluster, "verify")
    cluster.wait_for_message("and its pods")
    let_workloads_go(cluster)
    fail(cluster, "stage")
    assert command.wait() == 1

    assert start(hosting, "restore", "--cancel").wait() == 0

    cluster.until(lambda: cluster.all_ready() or cluster.tag(DEPLOYMENTS, "api"), "the API")
    assert cluster.tag(DEPLOYMENTS, "api") == "1.1.0"


def test_a_request_in_a_copied_status_restores_nothing(hosting):
    cluster, snapshot = upgraded(hosting)
    request = {"clusterUID": "another", "requestedAt": "2026-01-01T00:00:00Z", "stage": "Staging"}
    request["snapshot"] = snapshot.partition("=")[2]

    hosting.api.patch(CLUSTERS, "c", {"status": {"restore": request}}, "status")

    cluster.until(lambda: "restore" not in cluster.status(), "the request to be dropped")
    assert "deletionTimestamp" not in cluster.plane.get(STATEFUL_SETS, "etcd")["metadata"]


def test_replacing_data_may_be_repeated_and_spares_a_running_etcd(sandbox):
    def member(folder):
        return (root / folder / "member/snap/db").read_text()

    def replace(*before, status=0):
        flags = ["--with", root / "baton-restore", "--keep-as", root / "baton-old", root / "data"]
        command = [*before, baton_program(), "hosted", "replace-data", *flags]
        return sandbox.run(command, status=status).stderr

    root = sandbox.path("volume")
    for folder in ("data", "baton-restore", "baton-old"):
        (root / folder / "member/snap").mkdir(parents=True)
        (root / folder / "member/snap/db").write_text(folder)

    assert "an etcd still runs" in replace("flock", root / "data/member/snap/db", status=1)
    for _ in range(2):
        replace()
        assert (member("data"), member("baton-old")) == ("baton-restore", "data")
    assert "not removed" in sandbox.baton("hosted", "remove-files", root / "data", status=1).stderr
