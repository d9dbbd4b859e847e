"""`baton doctor`, on a cluster of its own, as it looks at every namespace."""

import json
import shlex

import pytest

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.gateway import Gateway
from harness.resources import (
    CLUSTER_ROLE_BINDINGS,
    CRDS,
    ROLE_BINDINGS,
    SERVICES,
    VALIDATING_WEBHOOKS,
)
from harness.stage import Stage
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

    stage = Stage(sandbox, cluster, namespace, widgets)
    stage.create("a", "blue")
    stage.create("b", "bleu")
    blue, _ = stage.play("blue"), stage.play("green")
    assert "blue is Running, green is Running" in doctor("leases", "ok")[0]["message"]
    assert "bleu owns 1" in doctor("owners", "warning")[0]["message"]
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
    stage.api.create(SERVICES, {"metadata": {"name": "far"}, "spec": outside})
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
