"""After `baton manage`, real operators are upgraded with their users' own tools."""

import os

import pytest

from harness.kubelet import Inert, is_ready
from harness.resources import (
    DEPLOYMENTS,
    PODS,
    REPLICA_SETS,
    SECRETS,
    SERVICES,
    STATEFUL_SETS,
    Resource,
)
from operators.cloudnative_pg import CLUSTERS
from operators.fleet import FIRST_WAVE, Fleet
from operators.installers import OLM_VARIABLE, Flux, Helm, Olm, manifest_of, objects_of
from operators.inventory import inventory
from operators.kuberay import KubeRay
from operators.managed import MANAGED, Managed, install
from operators.operator_env import is_rolled_out
from operators.record import Record
from operators.test_upgrade import CNPG

KUBERAY = KubeRay()
LIMIT_RANGES = Resource("", "v1", "limitranges", "LimitRange")
THREE = (*FIRST_WAVE, "charlie")
CONFIGURATION = "cnpg-controller-manager-config"


def edited(operator, release, edit):
    """The release's manifest, after `edit(objects, deployment)`."""
    objects = objects_of(operator.manifest(release))
    edit(objects, next(each for each in objects if each["kind"] == "Deployment"))
    return manifest_of(objects)


def configured(release, **settings):
    """CloudNativePG's manifest with the ConfigMap that the operator reads through the API."""
    metadata = {"name": CONFIGURATION, "namespace": CNPG.namespace}
    added = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": settings}
    return edited(CNPG, release, lambda objects, _: objects.append(added))


def names(env, kind):
    return sorted(each["metadata"]["name"] for each in env.operator_api.list(kind))


def await_no_trace_of(env, version):
    digest = version.rpartition("-")[2]
    env.wait(lambda: [each for each in inventory(env) if digest in each], f"{version} to be gone")


def verify(env, managed_since):
    """No two versions wrote to one resource, and Baton wrote nothing that the user's tool did."""
    record = Record(env)
    assert record.overlaps() == {}
    assert record.unstored_writes() == []
    assert record.preview_writes() == []
    assert record.pods_without_sidecar() == managed_since
    assert record.applied_objects_that_baton_wrote() == set()


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_helm_upgrade_moves_the_clusters_in_waves(new_env, operator):
    with new_env(operator, Helm) as env:
        fleet = Fleet(env, names=THREE)
        pods = {name: fleet.pods(name) for name in THREE}
        env.say("manage")
        managed = Managed(env, fleet, "--approval=OnDisruption", "--pause-after=1", "--settle=3s")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()
        authority = env.operator_api.get(SECRETS, "cnpg-ca-secret")["metadata"]["uid"]

        env.say("helm upgrade")
        env.apply(operator.manifest(operator.new))
        managed.await_reason("AwaitingApproval")
        assert "3 would restart" in managed.request("status")
        assert set(managed.owners().values()) == {old}
        assert {name: fleet.pods(name) for name in THREE} == pods
        assert "an old version still serves" in managed.unmanage(status=1).stderr

        env.say("the old version still works, and the Service leads to the new one")
        fleet.change("charlie")
        fleet.settle(operator.old)
        service = env.operator_api.get(SERVICES, "cnpg-webhook-service")
        (new_pod,) = (pod["metadata"]["name"] for pod in env.pods_of(operator.new))
        env.wait(
            lambda: {pod.name for pod in env.kubelet.services.endpoints(service)} ^ {new_pod},
            "the Service to lead to the new version alone",
        )

        env.say("approve")
        managed.request("resume")
        env.wait(lambda: managed.rollout["status"].get("stage") != "AwaitingPromotion", "one wave")
        assert list(managed.owners().values()).count(old) == 2
        managed.request("promote")
        managed.await_release(operator.new)
        fleet.settle(operator.new)
        await_no_trace_of(env, old)
        assert names(env, DEPLOYMENTS) == [operator.deployment]
        assert env.operator_api.get(SECRETS, "cnpg-ca-secret")["metadata"]["uid"] == authority
        verify(env, plain_pods)

        env.say("unmanage")
        managed.unmanage()
        env.await_deployments()
        fleet.change("alpha")
        fleet.settle(operator.new)

        def added():
            return [each for each in inventory(env) - managed.inventory_before if "baton" in each]

        env.wait(added, "all that `baton manage` has added to be gone")


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_bad_version_reaches_one_cluster_and_helm_rollback_ends_it(new_env, operator):
    """The bad version gives each cluster a setting that its pods never become Ready with."""
    with new_env(operator, Helm) as env:
        fleet = Fleet(env, names=("bravo", "charlie", "delta"))
        managed = Managed(env, fleet, "--no-preview", "--health-timeout=20s")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()
        pods = {name: fleet.pods(name) for name in fleet.revisions}

        env.say("a bad version")
        fake, bad_image = env.kubelet.fake, "example.com/broken:1"

        def never_ready(pod):
            if (inert := fake(pod)) and bad_image in str(pod["spec"]):
                inert.ready = False
            return inert

        env.kubelet.fake = never_ready
        env.apply(configured(operator.new, OPERATOR_IMAGE_NAME=bad_image))
        managed.await_reason("RolloutFailed")
        assert "helm rollback" in managed.condition("Progressing")["message"]
        assert set(managed.owners().values()) == {old}
        assert sum(fleet.pods(name) != pods[name] for name in pods) == 1
        bad = managed.status["targetVersion"]

        env.say("helm rollback")
        env.installer.run("rollback")
        assert managed.await_release(operator.old) == old
        await_no_trace_of(env, bad)
        assert names(env, DEPLOYMENTS) == [operator.deployment]
        assert "rollout" not in managed.status
        verify(env, plain_pods)


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_restart_configuration_third_version_and_uninstall(new_env, operator):
    with new_env(operator, Helm) as env:
        fleet = Fleet(env, names=("bravo", "charlie"))
        managed = Managed(env, fleet, "--no-preview", "--pause-after=1", "--settle=1s")
        first = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()

        def restart():
            env.kubectl(
                "rollout", "restart", "-n", operator.namespace, "deploy", operator.deployment
            )

        def await_first_wave():
            def elsewhere():
                if "rollout" not in managed.status:
                    return managed.status
                status = managed.rollout.get("status", {})
                reasons = [each["reason"] for each in status.get("conditions", [])]
                here = managed.rollout["spec"]["to"] == managed.status.get("targetVersion")
                return not (here and "AwaitingPromotion" in reasons) and [status]

            env.wait(elsewhere, "the first wave")
            return managed.status["targetVersion"]

        env.say("a restart is no upgrade")
        before = names(env, PODS)
        restart()
        env.wait(lambda: set(before) & set(names(env, PODS)), "the old pod to go")
        env.await_deployments()
        fleet.change("bravo")
        fleet.settle(operator.old)
        assert managed.await_release(operator.old) == first
        assert "rollout" not in managed.status

        env.say("a change of configuration alone takes effect at a restart, in waves")
        env.apply(configured(operator.old, INHERITED_LABELS="wave"))
        restart()
        second = await_first_wave()
        assert second != first

        def inherited():
            pods = env.api.list(PODS, labelSelector="cnpg.io/podRole=instance,wave")
            return {pod["metadata"]["labels"]["cnpg.io/cluster"] for pod in pods}

        (moved,) = (name for name, owner in managed.owners().items() if owner == second)
        fleet.change(*fleet.revisions)
        fleet.settle(operator.old)
        assert inherited() == {moved}

        env.say("a third version in mid-rollout")
        env.apply(configured(operator.new, INHERITED_LABELS="wave"))
        env.wait(lambda: managed.status.get("targetVersion") in (None, second), "a third version")
        third = await_first_wave()
        assert set(managed.owners().values()) == {first, third}
        await_no_trace_of(env, second)

        env.say("helm uninstall stops every version, and deletes no cluster")
        env.installer.run("uninstall")
        managed.await_reason("NoWorkload")
        env.wait(lambda: names(env, PODS) + names(env, DEPLOYMENTS), "every version to stop")
        assert len(env.api.list(CLUSTERS)) == 2
        env.wait(lambda: "is not running" not in str(managed.rollout["status"]), "a pause")

        env.say("a new installation goes on where that one ended")
        env.apply(configured(operator.new, INHERITED_LABELS="wave"))
        assert await_first_wave() == third
        managed.request("promote")
        assert managed.await_release(operator.new) == third
        fleet.settle(operator.new)
        verify(env, plain_pods)


def with_readiness_probe(manifest, **probe):
    objects = objects_of(manifest)
    (workload,) = (each for each in objects if each["kind"] in ("Deployment", "StatefulSet"))
    container = workload["spec"]["template"]["spec"]["containers"][0]
    container["readinessProbe"] = container["readinessProbe"] | probe
    return manifest_of(objects)


NEVER_READY = {"httpGet": {"port": 1}}


@pytest.mark.parametrize("operator", [CNPG], ids=lambda _: "slow-pods")
def test_pod_that_is_ready_late_or_never(new_env, operator):
    with new_env(operator, Helm) as env:
        fleet = Fleet(env, names=("bravo",))
        managed = Managed(env, fleet, "--no-preview", "--approval=Manual")
        old = managed.await_release(operator.old)

        env.say("a restart with a pod that is Ready late")
        env.kubelet.delays_probes = True
        before = names(env, PODS)
        env.apply(with_readiness_probe(operator.manifest(operator.old), initialDelaySeconds=45))
        env.wait(lambda: set(before) & set(names(env, PODS)), "the pod with the Lease to go")
        workload = env.operator_api.get(DEPLOYMENTS, operator.deployment)
        assert not is_rolled_out(workload)
        env.await_deployments()
        env.kubelet.delays_probes = False
        assert managed.await_release(operator.old) == old

        env.say("a version with new configuration, whose pod is never Ready")
        changed = configured(operator.new, INHERITED_LABELS="wave")
        env.apply(with_readiness_probe(changed, **NEVER_READY))

        def old_image_with_new_configuration():
            pods = env.pods_of(operator.old)
            return {pod["metadata"]["labels"]["baton.dev/version"] for pod in pods} - {old}

        managed.await_reason("AwaitingApproval")
        env.operator_api.delete_all(PODS, labelSelector=f"baton.dev/version={old},!baton.dev/kept")
        env.wait(lambda: not old_image_with_new_configuration(), "the old pod's replacement")

        env.say("helm rollback")
        env.installer.run("rollback")
        env.wait(old_image_with_new_configuration, "that pod to go")
        assert managed.await_release(operator.old) == old

        env.say("a restart with a pod that never works")
        env.await_deployments()
        env.wait(lambda: len(names(env, PODS)) != 1, "the other pods to go")
        before, fake = names(env, PODS), env.kubelet.fake

        def broken_if_never_ready(pod):
            probe = pod["spec"]["containers"][0].get("readinessProbe", {})
            return Inert(ready=False) if probe.get("httpGet", {}).get("port") == 1 else fake(pod)

        env.kubelet.fake = broken_if_never_ready
        env.apply(with_readiness_probe(operator.manifest(operator.old), **NEVER_READY))
        env.wait(lambda: set(before) & set(names(env, PODS)), "the pod with the Lease to go")
        env.wait(lambda: len(names(env, PODS)) != 2, "its replacement")
        before = names(env, PODS)
        fleet.change("bravo")
        fleet.settle(operator.old)
        assert names(env, PODS) == before


@pytest.mark.parametrize("operator", [CNPG], ids=lambda _: "flux")
def test_flux_finds_no_drift_and_prunes_nothing(new_env, operator):
    with new_env(operator, Flux) as env:
        fleet = Fleet(env, names=("bravo", "charlie"))
        managed = Managed(env, fleet, "--no-preview", "--approval=Manual", "--settle=3s")
        managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()
        assert env.installer.apply(operator.manifest(operator.old)) == []

        new = operator.manifest(operator.new)
        env.apply(new)
        managed.await_reason("AwaitingApproval")
        assert env.installer.apply(new) == []
        assert len(names(env, DEPLOYMENTS)) == 2
        managed.request("resume")
        managed.await_release(operator.new)
        fleet.settle(operator.new)
        assert env.installer.apply(new) == []
        verify(env, plain_pods)


@pytest.mark.skipif(not os.environ.get(OLM_VARIABLE), reason=f"{OLM_VARIABLE} names no program")
@pytest.mark.parametrize("operator", [CNPG], ids=lambda _: "olm")
def test_upgrade_by_a_cluster_service_version(new_env, operator):
    with new_env(operator, Olm) as env:
        olm = env.installer

        def await_csv():
            env.wait(lambda: olm.phases() != {olm.csv: "Succeeded"} and [olm.phases()], "OLM")

        await_csv()
        fleet = Fleet(env, names=("bravo", "charlie"))
        managed = Managed(env, fleet, "--no-preview", "--approval=Manual", "--settle=3s")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()

        env.apply(operator.manifest(operator.new))
        await_csv()
        managed.await_reason("AwaitingApproval")
        fleet.change("bravo")
        fleet.settle(operator.old)
        managed.request("resume")
        managed.await_release(operator.new)
        fleet.settle(operator.new)
        await_no_trace_of(env, old)
        await_csv()
        verify(env, plain_pods)


@pytest.mark.parametrize("operator", [KUBERAY], ids=str)
def test_controller_down_or_killed_and_a_reboot(new_env, operator):
    with new_env(operator) as env:
        fleet = Fleet(env, names=THREE)
        managed = Managed(env, fleet, "--settle=1s")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()

        env.say("upgrade while the controller is down")
        managed.scale_controller(0)
        env.apply(operator.manifest(operator.new))
        env.wait(
            lambda: "failed calling webhook" not in str(env.operator_api.list(REPLICA_SETS)),
            "a refusal",
        )
        assert env.pods_of(operator.new) == []
        other = {
            "metadata": {"name": "other"},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        }
        env.operator_api.create(PODS, other, dryRun="All")

        env.say("kill the controller at each step")
        managed.scale_controller(1)
        for reason in ("Previewing", "RollingOut", "CleaningUp"):
            managed.await_reason(reason)
            managed.kill_controller()
        new = managed.await_release(operator.new)
        await_no_trace_of(env, old)

        env.say("reboot the only node")
        node = env.kubelet.nodes["node"]
        node.reboot()
        env.wait(lambda: not (node.reboots and node.up), "the node")
        fleet.change("alpha")
        fleet.settle(operator.new)
        assert managed.await_release(operator.new) == new
        verify(env, plain_pods)


class KubeRayAsStatefulSet(KubeRay):
    def manifest(self, release):
        def convert(_, workload):
            workload["kind"], workload["spec"]["serviceName"] = "StatefulSet", self.deployment
            workload["spec"].pop("strategy", None)

        return edited(KUBERAY, release, convert)


def without_job_deletes(operator):
    objects = objects_of(operator.manifest(operator.new))
    for rule in (rule for each in objects for rule in each.get("rules", [])):
        if "jobs" in rule["resources"]:
            rule["verbs"].remove("delete")
    return manifest_of(objects)


@pytest.mark.parametrize("operator", [KubeRayAsStatefulSet()], ids=str)
def test_stateful_set_whose_upgrade_takes_a_permission(new_env, operator):
    with new_env(operator) as env:
        fleet = Fleet(env, names=FIRST_WAVE)
        flags = ("--no-preview", "--approval=Manual", "--settle=1s")
        managed = Managed(env, fleet, *flags, kind="statefulset")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()

        env.apply(without_job_deletes(operator))
        managed.await_reason("AwaitingApproval")
        env.wait(
            lambda: "delete jobs.batch" not in managed.status.get("lostPermissions", []),
            "the lost permission",
        )
        assert managed.condition("Degraded")["reason"] == "PermissionsLost"
        managed.request("resume")
        managed.await_release(operator.new)
        fleet.change("alpha")
        fleet.settle(operator.new)
        await_no_trace_of(env, old)
        assert all(is_ready(pod) for pod in env.operator_api.list(PODS))
        verify(env, plain_pods)


@pytest.mark.parametrize("operator", [KubeRayAsStatefulSet()], ids=str)
def test_refused_pods_leave_the_operator_running(new_env, operator):
    with new_env(operator) as env:
        fleet = Fleet(env, names=("alpha",))
        (plain_pod,) = env.operator_api.list(PODS)

        env.say("a pod with the sidecar is refused")
        limits = [{"type": "Container", "min": {"memory": "300Mi"}}]
        env.operator_api.create(
            LIMIT_RANGES, {"metadata": {"name": "a"}, "spec": {"limits": limits}}
        )
        with pytest.raises(AssertionError, match=r"the operator is left running.*minimum memory"):
            Managed(env, fleet, "--no-preview", kind="statefulset")
        assert [pod["metadata"] for pod in env.operator_api.list(PODS)] == [plain_pod["metadata"]]
        env.operator_api.delete(LIMIT_RANGES, "a")
        env.wait(
            lambda: not any("initContainers" in pod["spec"] for pod in env.pods_of(operator.old)),
            "the sidecar",
        )
        managed = Managed(env, fleet, "--no-preview", "--settle=1s", kind="statefulset")
        old = managed.await_release(operator.old)
        plain_pods = Record(env).pods_without_sidecar()

        env.say("the new version would bypass the sidecar")
        objects = objects_of(operator.manifest(operator.new))
        (workload,) = (each for each in objects if each["kind"] == "StatefulSet")
        container = workload["spec"]["template"]["spec"]["containers"][0]
        container["env"] = [{"name": "KUBECONFIG", "value": "/config"}]
        env.apply(manifest_of(objects))
        env.wait(lambda: managed.status.get("keptVersions") != [old], "the old version to be kept")
        assert managed.condition("Degraded")["reason"] == "AwaitingPod"
        assert "an old version still serves" in managed.unmanage(status=1).stderr
        fleet.change("alpha")
        fleet.settle(operator.old)
        assert env.pods_of(operator.new) == []

        env.say("revert")
        env.apply(operator.manifest(operator.old))
        assert managed.await_release(operator.old) == old
        assert names(env, DEPLOYMENTS) == []
        verify(env, plain_pods)


@pytest.mark.parametrize("operator", [KubeRayAsStatefulSet()], ids=str)
def test_old_version_serves_when_neither_pod_nor_rollout_works(new_env, operator):
    with new_env(operator) as env:
        fleet = Fleet(env, names=("alpha",))
        managed = Managed(env, fleet, "--no-preview", "--settle=1s", kind="statefulset")
        old = managed.await_release(operator.old)
        misspelt = {"spec": {"rollout": {"health": {"setle": "1s"}}}}
        env.operator_api.patch(MANAGED, operator.deployment, misspelt)

        env.say("the rollout is refused, which matters more than a lost permission")
        env.apply(with_readiness_probe(without_job_deletes(operator), **NEVER_READY))
        env.wait(lambda: not managed.status.get("lostPermissions"), "the lost permission")
        env.wait(lambda: "setle" not in managed.condition("Degraded")["message"], "the reason")
        fleet.change("alpha")
        fleet.settle(operator.old)

        env.say("revert, while the new pod is not Ready, although it once was")
        status = env.operator_api.get(STATEFUL_SETS, operator.deployment)["status"]
        completed = {"status": {"currentRevision": status["updateRevision"]}}
        env.operator_api.patch(STATEFUL_SETS, operator.deployment, completed, "status")
        env.apply(operator.manifest(operator.old))
        env.wait(lambda: env.pods_of(operator.new), "that pod to go")
        assert managed.await_release(operator.old) == old


@pytest.mark.parametrize("operator", [KUBERAY], ids=str)
def test_writing_a_managed_operator_gains_nothing(new_env, operator):
    """The part `migration` lets the controller do anything, in any namespace."""
    with new_env(operator) as env:
        install(env, "operator,migration")
        before = names(env, PODS)
        workload = {"kind": "Deployment", "name": operator.deployment}
        spec = {"workload": workload, "profile": "cloudnative-pg"}
        env.operator_api.create(MANAGED, {"metadata": {"name": "mine"}, "spec": spec})

        def message():
            return str(env.operator_api.get(MANAGED, "mine").get("status"))

        env.wait(lambda: "`baton manage` grants" not in message(), "a refusal")
        assert "registeredAt" not in message()
        assert names(env, PODS) == before
        env.kubectl("delete", "managedoperator/mine", "-n", operator.namespace)

        Managed(env, Fleet(env, names=()))
        place = ("-n", operator.namespace)
        env.kubectl("create", "role", "writer", *place, "--verb=*", "--resource=managedoperators")
        env.kubectl("create", "rolebinding", "writer", *place, "--role=writer", "--user=tenant")
        patch = (
            "patch",
            "managedoperator",
            operator.deployment,
            *place,
            "--type=merge",
            "--as=tenant",
        )

        def answer():
            return env.kubectl(
                *patch, '-p{"spec":{"preview":false}}', "--dry-run=server", status=None
            ).stderr

        env.wait(lambda: "takes the permissions" not in answer(), "the policy to refuse")
        env.kubectl(*patch[:-1], '-p{"spec":{"preview":false}}')
