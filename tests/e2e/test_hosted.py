"""Hosted control planes with tiny releases: C1 to C6."""

import base64
import json
import threading

import pytest
import yaml

from harness.controller import Installation
from harness.gateway import Gateway
from harness.hosted import CLUSTERS, PLANES, HostedEnv, manifest, tiny, workload
from harness.registry import FaultyRegistry, docker_config
from harness.resources import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    EVENTS,
    JOBS,
    NAMESPACES,
    SECRETS,
    SERVICES,
    STATEFUL_SETS,
    VOLUME_CLAIMS,
)
from harness.waiting import wait_for

DONE, PARTIAL = "Completed", "Partial"
SERVICE = manifest(SERVICES, "api", spec={"ports": [{"port": 443}]})
CLAIM = manifest(
    VOLUME_CLAIMS,
    "data",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)


@pytest.fixture(scope="module")
def installation(shared_cluster, module_sandbox):
    return Installation(module_sandbox, shared_cluster, "hosted")


@pytest.fixture
def idle(sandbox, installation, api, audit):
    return HostedEnv(sandbox, installation, api, audit, sandbox.enter_context(FaultyRegistry()))


@pytest.fixture
def hosting(idle):
    idle.start_controller()
    return idle


def secret_data(api, name):
    return {key: base64.b64decode(value) for key, value in api.get(SECRETS, name)["data"].items()}


def set_secret(api, name, key, content):
    api.patch(SECRETS, name, {"data": {key: base64.b64encode(content).decode()}})


def component_writes(hosting, cluster):
    writes = hosting.audit.writes(user="baton", namespace=cluster.namespace)
    return [w for w in writes if not w.resource.startswith(("hostedcontrolplanes", "namespaces"))]


def test_levels_go_in_order_and_available_names_what_is_missing(hosting, baton):
    files = tiny("1") | {"15_prepare.yaml": workload(JOBS, "prepare", "1")}
    cluster = hosting.create(hosting.publish("1.0.0", files))
    cluster.wait_for_message("StatefulSet/store at level 10: its status is of generation 0")
    assert "has not been rolled out" in cluster.condition("Available")["message"]
    assert not cluster.plane.list(JOBS)
    assert "10      StatefulSet/store   NotReady" in baton("hosted", "status", "c").stdout
    assert "StatefulSet/store" in baton("why", "hostedcluster/c").stdout
    cluster.ready(STATEFUL_SETS, "store")
    cluster.wait_for_message("Job/prepare at level 15: it is not complete")
    assert not cluster.plane.list(DEPLOYMENTS)
    cluster.complete()

    written = [write.name for write in component_writes(hosting, cluster)]
    assert written == ["pki", "kubeconfigs", "store", "prepare", "api"]
    labels = hosting.api.get(NAMESPACES, cluster.namespace)["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "baseline"
    plane = cluster.plane.get(PLANES, "c")
    assert plane["status"]["version"] == "1.0.0"
    assert plane["status"]["releaseImage"] == plane["spec"]["releaseImage"]
    baton("wait", "hostedcluster/c")
    assert "Completed" in baton("hosted", "status", "c", "--watch").stdout
    assert "1.0.0     1.0.0    Completed" in baton("hosted", "status", "-A").stdout
    [entry] = json.loads(baton("hosted", "history", "hostedcluster.baton.dev/c", "-ojson").stdout)[
        "history"
    ]
    assert entry["startedTime"] <= entry["completionTime"]
    assert plane["spec"]["releaseImage"].endswith("@" + entry["digest"])
    [server] = yaml.safe_load(baton("hosted", "kubeconfig", "c").stdout)["clusters"]
    assert server["cluster"]["server"] == f"https://kube-apiserver.{cluster.namespace}.svc:6443"

    cluster.ready(DEPLOYMENTS, "api", ready=0)
    assert cluster.wait_degraded("Unavailable") == "Deployment/api is not available"
    assert cluster.condition("Available")["status"] == "False"


def test_changes_during_a_rollout_wait_and_only_the_newest_runs(hosting):
    a, b, c = (hosting.publish(version) for version in ("1.0.0", "1.0.1", "1.1.0"))
    cluster = hosting.create(a)
    cluster.wait_for_message("StatefulSet/store")
    for image, version in ((b, "1.0.1"), (c, "1.1.0")):
        cluster.set(image)
        cluster.until(lambda v=version: cluster.status().get("targetVersion") == v, version)
        cluster.wait_for_message(f"{image} waits its turn")
        assert cluster.history() == [("1.0.0", PARTIAL)]
    assert cluster.tag(STATEFUL_SETS, "store") == "1.0.0"
    cluster.complete()
    assert cluster.history() == [("1.1.0", DONE), ("1.0.0", DONE)]
    assert "1.0.1" not in json.dumps([w.body for w in component_writes(hosting, cluster)])


def test_a_release_is_never_completed_on_the_readiness_of_the_one_before(hosting):
    cluster = hosting.running(hosting.publish("1.0.0"))
    cluster.set(hosting.publish("1.1.0"))
    for resource, name in ((STATEFUL_SETS, "store"), (DEPLOYMENTS, "api")):
        cluster.wait_for_message(
            f"{name} at level {10 if name == 'store' else 20}: its status is of"
        )
        assert cluster.history() == [("1.1.0", PARTIAL), ("1.0.0", DONE)]
        assert cluster.condition("Available")["status"] == "True"
        assert not cluster.is_complete()
        cluster.ready(resource, name)
    cluster.until(cluster.is_complete, "completion")

    # Nor on its version: this is a rebuild.
    cluster.set(hosting.publish("1.1.0", tiny("again"), "planes/tiny:again"))
    cluster.until(lambda: not cluster.is_complete() and cluster.status(), "the new spec")
    cluster.wait_for_message("store at level 10: its status is of")
    assert not cluster.is_complete()


def test_another_name_of_the_running_release_is_not_completed_while_that_is_down(hosting):
    cluster = hosting.running(hosting.publish("1.0.0"))
    cluster.ready(DEPLOYMENTS, "api", ready=0)
    cluster.set(hosting.publish("1.0.0", name="planes/tiny:alias"))
    cluster.wait_for_message("rolling out 1.0.0: waiting for Deployment/api")
    assert cluster.history() == [("1.0.0", PARTIAL), ("1.0.0", DONE)]


def test_a_second_writer_is_named_and_not_fought(hosting):
    files = tiny("1") | {"05_a.yaml": manifest(CONFIG_MAPS, "conf", data={"a": "1"})}
    cluster = hosting.running(hosting.publish("1.0.0", files))

    def named():
        cluster.plane.patch(CONFIG_MAPS, "conf", {"data": {"a": "2"}})
        return cluster.condition("Degraded").get("reason") == "DriftRecurs"

    cluster.until(named, "DriftRecurs")
    assert "ConfigMap/conf" in cluster.wait_degraded("DriftRecurs")
    assert len(hosting.audit.writes(user="baton", name="conf")) <= 12


def test_a_claim_that_exists_never_holds_up_a_release(hosting):
    cluster = hosting.running(hosting.publish("1.0.0", tiny("1") | {"05_a.yaml": CLAIM}))
    smaller = CLAIM | {"spec": CLAIM["spec"] | {"resources": {"requests": {"storage": "1Mi"}}}}
    cluster.set(hosting.publish("1.1.0", tiny("2") | {"05_a.yaml": smaller}))
    cluster.complete()
    assert (
        cluster.plane.get(VOLUME_CLAIMS, "data")["spec"]["resources"] == CLAIM["spec"]["resources"]
    )


def test_a_stuck_rollout_is_superseded_by_force_and_stays_partial(hosting):
    a, b = hosting.publish("1.0.0"), hosting.publish("1.1.0")
    cluster = hosting.running(a)
    cluster.edit(progressDeadline="1s")
    cluster.set(b)
    assert "force-upgrade-to" in cluster.wait_degraded("ProgressDeadlineExceeded")
    cluster.set(a, force=b)
    assert "lower minor" in cluster.wait_degraded("VersionRefused")
    assert not cluster.is_complete()
    cluster.set(a, force=a)
    cluster.until(lambda: cluster.tag(STATEFUL_SETS, "store") == "1.0.0", "the way back")
    cluster.wait_for_message(
        "rolling out 1.0.0: waiting for StatefulSet/store at level 10: its status"
    )
    assert cluster.history() == [("1.0.0", PARTIAL), ("1.1.0", PARTIAL), ("1.0.0", DONE)]
    cluster.complete()
    assert cluster.history() == [("1.0.0", DONE), ("1.1.0", PARTIAL), ("1.0.0", DONE)]


def test_a_tag_that_moves_in_mid_rollout_changes_nothing_even_after_a_restart(hosting):
    cluster = hosting.create(hosting.publish("1.0.0", name="planes/tiny:stable"))
    cluster.wait_for_message("StatefulSet/store")
    hosting.publish("1.1.0", name="planes/tiny:stable")
    hosting.kill_controller()
    hosting.start_controller()
    cluster.complete()
    assert cluster.history() == [("1.0.0", DONE)]
    assert cluster.tag(DEPLOYMENTS, "api") == "1.0.0"


def test_a_kill_after_each_write_leaves_the_history_right(idle, sandbox, cluster):
    gateway, ticket, written = Gateway(sandbox, cluster), threading.Semaphore(0), threading.Event()

    def one_write(exchange):
        seen = exchange.seen
        chore = any(part in seen.path for part in ("/leases", "/events", "accessreviews"))
        if seen.method == "GET" or "dryRun" in seen.query or chore:
            exchange.forward()
        elif ticket.acquire(blocking=False):
            exchange.forward()
            written.set()
        else:
            exchange.stay_silent()

    def check():
        history = hosted.history()
        assert history in (
            [],
            [("1.0.0", PARTIAL)],
            [("1.0.0", DONE)],
            [("1.1.0", PARTIAL), ("1.0.0", DONE)],
            [("1.1.0", DONE), ("1.0.0", DONE)],
        )
        for resource, name in ((STATEFUL_SETS, "store"), (DEPLOYMENTS, "api")):
            assert hosted.tag(resource, name) in [None, *(version for version, _ in history)]
            if history and history[0][1] == DONE:
                obj = hosted.plane.get(resource, name)
                assert hosted.tag(resource, name) == history[0][0]
                assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]

    gateway.answer, kubeconfig = one_write, gateway.kubeconfig()
    hosted, lives = idle.create(idle.publish("1.0.0")), 0
    for image in (idle.publish("1.1.0"), None):
        while not hosted.is_complete():
            lives += 1
            assert lives < 60, hosted.status()
            written.clear()
            ticket.release()
            idle.start_controller(kubeconfig=kubeconfig)
            wait_for(written.is_set, "a write", interval=0.005)
            idle.kill_controller()
            check()
            hosted.all_ready()
        if image:
            hosted.set(image)
    assert hosted.history() == [("1.1.0", DONE), ("1.0.0", DONE)]
    assert lives > 15


def test_drift_is_repaired_and_a_quiet_plane_gets_no_writes(hosting):
    files = tiny("1") | {"05_all.yaml": [SERVICE, manifest(CONFIG_MAPS, "conf", data={"a": "1"})]}
    cluster = hosting.running(hosting.publish("1.0.0", files))
    plane, api = cluster.plane, hosting.api
    published, admin = secret_data(api, "c-admin-kubeconfig"), secret_data(plane, "kubeconfigs")
    pinned = plane.get(PLANES, "c")["spec"]
    image = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "api:x"}
    enforce = "pod-security.kubernetes.io/enforce"

    # Nor does a level that is unwell hold up the repair of a later one.
    cluster.ready(STATEFUL_SETS, "store", ready=0)
    plane.patch(DEPLOYMENTS, "api", [image], style="json")
    plane.patch(CONFIG_MAPS, "conf", {"metadata": {"labels": None}, "data": {"a": "2"}})
    plane.delete(SERVICES, "api")
    plane.patch(PLANES, "c", {"spec": {"releaseImage": "example.com/other:1"}})
    api.delete(SECRETS, "c-admin-kubeconfig")
    api.patch(NAMESPACES, cluster.namespace, {"metadata": {"labels": {enforce: "privileged"}}})
    cluster.until(lambda: cluster.tag(DEPLOYMENTS, "api") == "1", "the image")
    cluster.until(lambda: plane.get(CONFIG_MAPS, "conf")["data"] == {"a": "1"}, "the data")
    cluster.until(lambda: plane.find(SERVICES, "api"), "the Service")
    cluster.until(lambda: api.find(SECRETS, "c-admin-kubeconfig"), "the kubeconfig")
    assert api.get(NAMESPACES, cluster.namespace)["metadata"]["labels"][enforce] == "baseline"
    assert plane.get(PLANES, "c")["spec"] == pinned
    assert secret_data(api, "c-admin-kubeconfig") == published
    assert secret_data(plane, "kubeconfigs") == admin

    def at_rest():
        cluster.all_ready()
        states = {component["state"] for component in cluster.status()["components"]}
        conditions = plane.get(PLANES, "c")["status"]["conditions"]
        rolled_out = any(each["reason"] == "RolledOut" for each in conditions)
        return rolled_out and states == {"Ready"} and cluster.is_complete()

    cluster.until(at_rest, "rest")
    hosting.kill_controller()
    before = len(hosting.requests())
    hosting.start_controller()
    wait_for(lambda: len(hosting.requests()) >= before + 4, "a dry run of each component")

    def passes():
        return hosting.controller.metrics()['baton_controller_passes_total{part="hosted"}']

    for nudge in range(5):
        seen = passes()
        api.patch(CLUSTERS, "c", {"metadata": {"labels": {"nudge": str(nudge)}}})
        wait_for(lambda seen=seen: passes() > seen, "a pass")
    assert [request.dry_run for request in hosting.requests()[before:]] == [True] * 4
    assert cluster.history() == [("1.0.0", DONE)]


def test_only_what_changed_restarts_and_what_was_dropped_goes_but_never_a_volume(hosting):
    def release(version, *more):
        mounts = [{"name": "conf", "configMap": {"name": "conf"}}]
        objects = [
            manifest(CONFIG_MAPS, "conf", data={"version": version}),
            workload(STATEFUL_SETS, "store", "1"),
            workload(DEPLOYMENTS, "api", "1", volumes=mounts),
            workload(JOBS, "same", "1"),
            workload(JOBS, "changed", version),
        ]
        return hosting.publish(version, {"10_all.yaml": [*objects, *more]})

    def identity(resource, name):
        metadata = cluster.plane.get(resource, name)["metadata"]
        return metadata["uid"], metadata["generation"]

    cluster = hosting.running(release("1.0.0", SERVICE, CLAIM, workload(DEPLOYMENTS, "old", "1")))
    labels = cluster.plane.get(CONFIG_MAPS, "conf")["metadata"]["labels"]
    cluster.plane.create(CONFIG_MAPS, {"metadata": {"name": "foreign", "labels": labels}})
    kept = [(STATEFUL_SETS, "store"), (JOBS, "same")]
    before, job = [identity(*each) for each in kept], identity(JOBS, "changed")
    cluster.set(release("1.1.0"))
    cluster.wait_for_message("Deployment/api at level 10: its status is of")
    assert cluster.plane.find(DEPLOYMENTS, "old")
    cluster.complete()
    assert [identity(*each) for each in kept] == before
    assert identity(JOBS, "changed") != job
    assert not cluster.plane.find(DEPLOYMENTS, "old") and not cluster.plane.list(SERVICES)
    assert cluster.plane.find(CONFIG_MAPS, "foreign")
    assert "deletionTimestamp" not in cluster.plane.get(VOLUME_CLAIMS, "data")["metadata"]


def test_a_certificate_near_its_end_is_renewed_and_the_pods_roll(hosting, sandbox):
    cluster = hosting.running(hosting.publish("1.0.0"), endpoint="api.example.com")
    old = secret_data(cluster.plane, "pki")
    for name, content in old.items():
        (sandbox.folder / name).write_bytes(content)

    def openssl(*args, **options):
        return sandbox.run(["openssl", *args], cwd=sandbox.folder, **options).stdout

    def signed_for(name, authority, days):
        issuer = ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key"]
        copied = ["-copy_extensions", "copy"]
        own = ["-in", f"{name}.crt", "-key", f"{name}.key", "-ext", "subjectAltName"]
        request = openssl("x509", "-x509toreq", *own, *copied)
        return openssl("x509", "-req", *issuer, *copied, "-days", days, input=request).encode()

    def verify(certificate, host):
        checks = ["-x509_strict", "-purpose", "sslserver", "-verify_hostname", host]
        openssl("verify", "-CAfile", "ca.crt", *checks, input=certificate)
        openssl("x509", "-checkend", str(360 * 86400), input=certificate)

    lasting, ending = (
        signed_for("etcd-server", "etcd-ca", "99"),
        signed_for("apiserver", "ca", "80"),
    )
    set_secret(cluster.plane, "pki", "etcd-server.crt", lasting)
    set_secret(cluster.plane, "pki", "apiserver.crt", ending)
    cluster.until(lambda: secret_data(cluster.plane, "pki")["apiserver.crt"] != ending, "renewal")
    new = secret_data(cluster.plane, "pki")
    changed = {name for name in old if old[name] != new[name]}
    assert changed == {"apiserver.crt", "apiserver.key", "etcd-server.crt"}
    assert new["etcd-server.crt"] == lasting
    verify(new["apiserver.crt"], "api.example.com")

    def generation(resource, name):
        return cluster.plane.get(resource, name)["metadata"]["generation"]

    cluster.until(lambda: generation(STATEFUL_SETS, "store") > 1, "the first level to roll")
    cluster.edit(progressDeadline="1s")
    assert "StatefulSet/store" in cluster.wait_degraded("ProgressDeadlineExceeded")
    assert generation(DEPLOYMENTS, "api") == 1
    cluster.until(lambda: cluster.all_ready() or generation(DEPLOYMENTS, "api") > 1, "the second")

    cluster.edit(endpoint="https://other.example.com")
    cluster.until(
        lambda: b"other.example" in secret_data(hosting.api, "c-admin-kubeconfig")["kubeconfig"],
        "the new endpoint",
    )
    verify(secret_data(cluster.plane, "pki")["apiserver.crt"], "other.example.com")

    set_secret(cluster.plane, "pki", "ca.key", b"damaged")
    assert "ca.crt or ca.key" in cluster.wait_degraded("CertificatesDamaged")
    assert secret_data(cluster.plane, "pki")["ca.crt"] == old["ca.crt"]


def test_a_bad_release_is_named_and_the_plane_and_its_neighbours_carry_on(hosting, baton):
    registry, good = hosting.registry, hosting.publish("1.0.0")

    def bad(name, files=None, version="1.1.0", **behaviour):
        image = hosting.publish(version, files, f"planes/{name}:1")
        vars(registry[f"planes/{name}"]).update(behaviour)
        return image

    def with_api(**pod):
        return tiny("2") | {"20_api.yaml": workload(DEPLOYMENTS, "api", "2", **pod)}

    slow = hosting.running(good, "slow")
    slow.set(bad("hangs", hang=True))
    cluster = hosting.running(good)
    before = len(component_writes(hosting, cluster))
    outsider = hosting.publish("1.1.0", name="planes-other/tiny:1")
    for image, reason, words in [
        (f"{registry.host}/planes/none:1", "ImageNotFound", "planes/none"),
        (bad("corrupt", corrupt=True), "DigestMismatch", "10_store.yaml"),
        (bad("private", login=("u", "p")), "LoginRefused", registry.host),
        (bad("huge", {"10_a.yaml": "#" * 9_000_000}), "ReleaseTooLarge", "larger than the limit"),
        (bad("broken", {"10_a.yaml": "a: [\n"}), "ReleaseInvalid", "10_a.yaml"),
        (bad("secret", {"10_a.yaml": manifest(SECRETS, "s")}), "KindForbidden", "Secret"),
        (outsider, "RepositoryNotAllowed", "--release-repository"),
        (bad("typo", with_api(hostNetwrok=True)), "ReleaseRejected", "hostNetwrok"),
        (bad("unsafe", with_api(hostNetwork=True)), "PodSecurityViolated", "hostNetwork"),
        (bad("invalid", with_api(dnsPolicy="Any")), "ReleaseRejected", "dnsPolicy"),
        ("tiny", "ReferenceInvalid", "spec.release.image"),
        (bad("skips", version="1.2.0"), "VersionRefused", "skips a minor"),
    ]:
        cluster.set(image, force=None if reason == "VersionRefused" else image)
        assert words in cluster.wait_degraded(reason)
        assert cluster.condition("Available")["status"] == "True" and not cluster.is_complete()
        assert cluster.history() == [("1.0.0", DONE)]
    assert len(component_writes(hosting, cluster)) == before
    assert not registry.requests_to("planes-other/tiny")
    assert "skips a minor" in baton("hosted", "status", "c", "-w", status=1).stderr
    wait_for(
        lambda: "DigestMismatch" in [e["reason"] for e in hosting.api.list(EVENTS)], "an Event"
    )

    # A tag that is pushed again is taken up without an edit.
    bad("skips")
    cluster.complete()
    assert cluster.history() == [("1.1.0", DONE), ("1.0.0", DONE)]
    slow.plane.delete(DEPLOYMENTS, "api")
    slow.ready(DEPLOYMENTS, "api")
    assert registry.host in slow.wait_degraded("RegistryTimeout")


def test_a_pull_secret_logs_in_and_without_a_repository_nothing_is_allowed(idle):
    image, login = idle.publish("1.0.0"), ("user", "hunter2")
    vars(idle.registry["planes/tiny"]).update(login=login, token=True)
    idle.start_controller(allowed=[])
    cluster = idle.create(image, pullSecret={"name": "login"})
    cluster.wait_degraded("RepositoryNotAllowed")
    assert not idle.api.find(NAMESPACES, cluster.namespace)
    idle.kill_controller()
    idle.start_controller()
    assert "not found" in cluster.wait_degraded("PullSecretInvalid")
    config = {".dockerconfigjson": docker_config(idle.registry.host, login)}
    idle.api.create(SECRETS, {"metadata": {"name": "login"}, "stringData": config})
    cluster.complete()
    assert "hunter2" not in idle.controller.process.output()

    # With its release gone from the registry, a plane is left to run.
    idle.kill_controller()
    idle.registry["planes/tiny"].manifests.clear()
    idle.start_controller()
    assert "left as it is" in cluster.wait_degraded("ImageNotFound")
    assert cluster.is_complete() and cluster.plane.find(DEPLOYMENTS, "api")


def test_a_secret_of_the_same_name_is_never_overwritten(hosting):
    hosting.api.create(SECRETS, {"metadata": {"name": "c-admin-kubeconfig"}, "data": {"a": "YQ=="}})
    cluster = hosting.create(hosting.publish("1.0.0"))
    assert "already exists" in cluster.wait_degraded("KubeconfigNotPublished")
    cluster.until(lambda: cluster.all_ready() or cluster.history()[0][1] == DONE, "the plane")
    assert cluster.condition("Available")["message"] == "the kubeconfig is not published"
    assert secret_data(hosting.api, "c-admin-kubeconfig") == {"a": b"a"}
    hosting.api.delete(SECRETS, "c-admin-kubeconfig")
    cluster.complete()


def test_a_pause_stops_new_steps(sandbox, shared_cluster, hosting):
    cluster = hosting.running(hosting.publish("1.0.0"))
    command = ("hosted", "pause", cluster.name, "-n", hosting.api.namespace)
    sandbox.baton(*command, kubeconfig=shared_cluster.admin)
    cluster.wait_for_message("spec.paused")
    scaled = cluster.plane.patch(DEPLOYMENTS, "api", {"spec": {"replicas": 0}})
    cluster.report(DEPLOYMENTS, scaled, ready=0)
    cluster.wait_degraded("Unavailable")
    cluster.plane.delete(DEPLOYMENTS, "api")
    cluster.set(hosting.publish("1.1.0"))
    cluster.until(lambda: cluster.status().get("targetVersion") == "1.1.0", "the pull")
    cluster.wait_degraded("Unavailable")
    assert cluster.history() == [("1.0.0", DONE)] and not cluster.plane.list(DEPLOYMENTS)
    cluster.edit(paused=False)
    cluster.complete()


def test_deletion_keeps_the_volumes_unless_asked(hosting):
    api, image = hosting.api, hosting.publish("1.0.0", tiny("1") | {"05_a.yaml": [CLAIM, SERVICE]})
    kept = hosting.running(image, "k" * 63)
    dropped = hosting.running(image, "dropped", deletionPolicy="Delete")
    api.delete(CLUSTERS, kept.name)
    api.delete(CLUSTERS, dropped.name)
    wait_for(lambda: not api.find(CLUSTERS, kept.name), "the cluster to go")
    assert not any(map(kept.plane.list, (DEPLOYMENTS, STATEFUL_SETS, SERVICES, PLANES)))
    assert kept.plane.find(SECRETS, "pki") and not api.find(
        SECRETS, f"{kept.name}-admin-kubeconfig"
    )
    assert "deletionTimestamp" not in kept.plane.get(VOLUME_CLAIMS, "data")["metadata"]
    assert api.get(NAMESPACES, kept.namespace)["status"]["phase"] == "Active"

    dropped.wait_for_message(f"the Namespace {dropped.namespace} to be deleted; see its finalizers")
    emptied = api.get(NAMESPACES, dropped.namespace) | {"spec": {}}
    api.put(NAMESPACES, emptied, "finalize")
    wait_for(lambda: not api.find(CLUSTERS, "dropped"), "the cluster to go")
