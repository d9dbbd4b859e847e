"""`baton doctor`, on a cluster of its own, as it looks at every namespace."""

import json
import shlex
from datetime import UTC, datetime

import pytest

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.gateway import Gateway
from harness.handoff_env import HandoffEnv
from harness.resources import (
    CLUSTER_ROLE_BINDINGS,
    CRDS,
    LEASES,
    PODS,
    ROLE_BINDINGS,
    SERVICES,
    VALIDATING_WEBHOOKS,
)
from harness.waiting import wait_for


@pytest.fixture
def cluster(sandbox):
    return Cluster(sandbox)


def test_each_fault_is_named_with_a_fix_that_works(sandbox, cluster, namespace, widgets, baton):
    def doctor(check, result, status=None, **options):
        findings = json.loads(baton("doctor", "-ojson", status=status, **options).stdout)[
            "findings"
        ]
        return [f for f in findings if (f["check"], f["result"]) == (check, result)]

    assert doctor("crds", "warning", status=0)
    installation = Installation(sandbox, cluster, "rollout")
    assert "Lease" in doctor("controller", "problem", status=1)[0]["message"]
    Controller(sandbox, installation).wait_until_leading()
    audit = cluster.audit_log()
    assert "problem" not in baton("doctor").stdout
    written = {write.resource for write in audit.writes(user="admin")}
    assert written == {"subjectaccessreviews.authorization.k8s.io"}

    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    env.create("a", "blue")
    blue, _ = env.act_as("blue"), env.act_as("green")
    assert "blue is Running, green is Running" in doctor("leases", "ok")[0]["message"]
    assert f"--resource {widgets}" in doctor("rights", "problem")[0]["fix"]

    blue.process.stop()
    assert "default owner blue" in doctor("leases", "problem")[0]["message"]
    [orphans] = doctor("owners", "problem")
    assert "blue is Stopped" in orphans["message"]
    assert orphans["fix"] in baton("doctor", status=1).stdout
    baton(*shlex.split(orphans["fix"].partition(": baton ")[2]), "--wait")
    assert not doctor("owners", "problem")

    def webhook(name, **fields):
        rule = {
            "apiGroups": [widgets.group],
            "apiVersions": ["*"],
            "resources": [fields.pop("resources", "*")],
        }
        return {
            "name": f"{name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1/"},
            "rules": [rule | {"operations": [fields.pop("on", "UPDATE")]}],
        } | fields

    webhooks = [
        webhook("open", failurePolicy="Ignore"),
        webhook("creates", on="CREATE"),
        webhook("closed"),
        webhook(
            "far",
            resources="widgets/*",
            clientConfig={"service": {"namespace": namespace, "name": "far"}},
        ),
        webhook("dead", clientConfig={"service": {"namespace": namespace, "name": "hook"}}),
    ]
    outside = {"type": "ExternalName", "externalName": "localhost"}
    env.api.create(SERVICES, {"metadata": {"name": "far"}, "spec": outside})
    cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": "w"}, "webhooks": webhooks})
    for result, names in (("warning", ["closed", "far"]), ("problem", ["dead"])):
        assert [f["message"].split(".")[0] for f in doctor("webhooks", result)] == names
    cluster.api.delete(VALIDATING_WEBHOOKS, "w")

    field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/deadline"
    name = "operatorrollouts.baton.dev"
    cluster.api.patch(CRDS, name, [{"op": "remove", "path": field}], style="json")
    assert "lacks status.deadline" in doctor("crds", "problem")[0]["message"]
    cluster.api.delete(CLUSTER_ROLE_BINDINGS, "baton-rollout")
    wait_for(lambda: "operatorrollouts" in doctor("rights", "problem")[0]["message"], "the loss")
    installation.api.delete(ROLE_BINDINGS, "baton")
    wait_for(lambda: "create leases" in doctor("rights", "problem")[-1]["message"], "the loss")
    cluster.api.delete(CLUSTER_ROLE_BINDINGS, "baton-operands")
    assert "baton-operands" in doctor("rights", "problem")[0]["message"]
    cluster.api.delete(CRDS, name)
    wait_for(lambda: not cluster.api.find(CRDS, name), "the CRD to go")
    assert doctor("crds", "problem")[0]["message"] == f"the part rollout lacks {name}"

    # What cannot be seen is never reported as well.
    blind = cluster.kubeconfig("blind", rules=[])
    assert all(doctor(check, "skipped", kubeconfig=blind) for check in ("owners", "webhooks"))

    gateway = Gateway(sandbox, cluster)
    gateway.answer = lambda exchange: (
        exchange.reply(200, {"gitVersion": "v1.28.9-eks-1"})
        if exchange.seen.path == "/version"
        else exchange.forward()
    )
    assert "too old" in doctor("server", "problem", kubeconfig=gateway.kubeconfig())[0]["message"]
    gateway.answer = lambda it: it.reply(500) if it.seen.path == "/version" else it.forward()
    assert "500" in doctor("server", "problem", kubeconfig=gateway.kubeconfig())[0]["message"]


def test_operator_pods_and_what_their_sidecars_report(sandbox, cluster, api, widgets, baton):
    def found(check, result):
        findings = json.loads(baton("doctor", "-ojson", status=None).stdout)["findings"]
        chosen = (f for f in findings if (f["check"], f["result"]) == (check, result))
        return [f"{f['message']}: {f['fix']}" for f in chosen]

    def lease(**report):
        metadata = {
            "name": "baton-pg.blue",
            "labels": {"baton.dev/operator": "pg", "baton.dev/owner-id": "blue"},
            "annotations": {"baton.dev/report": json.dumps({"resources": [str(widgets)]} | report)},
        }
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": "blue/injected", "leaseDurationSeconds": 600, "renewTime": now}
        api.apply(LEASES, {"metadata": metadata, "spec": spec})

    def sidecar_started(time):
        status = {"name": "baton-sidecar", "state": {"running": {"startedAt": time}}}
        status = {"phase": "Running", "initContainerStatuses": [status]}
        api.patch(PODS, "injected", {"status": status}, "status")

    operator = {"name": "manager", "image": "example.com/pg:1"}
    sidecar = {
        "name": "baton-sidecar",
        "image": "baton",
        "restartPolicy": "Always",
        "args": ["sidecar", "--operator=pg", "--owner-id=blue"],
    }
    behind = operator | {"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"}]}
    spec = {"initContainers": [sidecar], "containers": [behind]}
    api.create(PODS, {"metadata": {"name": "injected"}, "spec": spec})
    sidecar_started(datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
    assert found("pods", "ok")
    sidecar_started("2020-01-01T00:00:00Z")
    [unconnected] = found("pods", "problem")
    assert "has not connected to its sidecar" in unconnected
    lease()
    baton("doctor")

    api.create(PODS, {"metadata": {"name": "plain"}, "spec": {"containers": [operator]}})
    [plain] = found("pods", "problem")
    assert "/plain runs the operator of injected with no sidecar" in plain
    api.delete(PODS, "plain")
    lease(withoutSidecar="far-0")
    assert "far-0 runs the operator" in found("pods", "problem")[0]

    lease(electionLeases=["kube-system/lock-blue"])
    [election] = found("pods", "problem")
    assert "may not get, create, update the election Lease kube-system/lock-blue" in election
    subject = {"kind": "ServiceAccount", "name": "default", "namespace": api.namespace}
    binding = {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [subject]}
    api.within("kube-system").create(ROLE_BINDINGS, {"metadata": {"name": "lock"}} | binding)
    wait_for(lambda: found("pods", "ok"), "the RBAC permissions to be in force")

    HandoffEnv(sandbox, cluster, api.namespace, widgets).create("w", "restored")
    assert "restored has no Lease" in found("owners", "problem")[0]
    lease(nativeOwners=["restored"], untied=[{"object": "secrets a/b", "hint": "--child-label c"}])
    [untied] = found("ties", "warning")
    assert "secrets a/b" in untied and "--child-label c" in untied
    baton("doctor")
