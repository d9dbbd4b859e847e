"""`baton manage` and the admission webhook, with the controller outside a pod and no kubelet."""

import base64
import json
import ssl
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml

from harness.api import ApiError
from harness.controller import Controller, Installation
from harness.crd_versions import NO_SPEC, set_versions
from harness.keys import KEYS
from harness.ports import LOOPBACK, reserve_port
from harness.raw_requests import request_head, send_raw
from harness.resources import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    LEASES,
    PODS,
    REPLICA_SETS,
    SECRETS,
    Resource,
)
from harness.rollout import condition
from harness.waiting import wait_for

MANAGED = Resource("baton.dev", "v1alpha1", "managedoperators", "ManagedOperator")
WEBHOOKS = Resource(
    "admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations",
    "MutatingWebhookConfiguration", False,
)  # fmt: skip
IMAGE = "example.com/baton:test"


def workload_spec(tag="1.0", labels=(), **container):
    labels = {"app": "pg"} | dict(labels)
    container |= {"name": "operator", "image": f"example.com/pg:{tag}"}
    container.setdefault("envFrom", [{"configMapRef": {"name": "settings"}}])
    pod = {"serviceAccountName": "default", "containers": [container]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"selector": {"matchLabels": labels}, "template": template}


def owned_by(obj, kind):
    metadata = obj["metadata"]
    return [
        {"apiVersion": "apps/v1", "kind": kind, "name": metadata["name"], "uid": metadata["uid"]}
    ]


class Env:
    """Does what the controller manager would do for the Deployment `pg`."""

    def __init__(self, sandbox, cluster, namespace):
        self.sandbox, self.cluster, self.namespace = sandbox, cluster, namespace
        self.api = cluster.api.within(namespace)
        self.webhook_port = reserve_port()
        self.deployment = self.api.create(
            DEPLOYMENTS, {"metadata": {"name": "pg"}, "spec": workload_spec()}
        )
        self.api.create(CONFIG_MAPS, {"metadata": {"name": "settings"}, "data": {"A": "1"}})

    def manage(self, *flags, **options):
        command = ("manage", "deployment/pg", "-n", self.namespace, *flags)
        return self.sandbox.baton(*command, kubeconfig=self.cluster.admin, **options)

    def pod(self, template_hash, replicas=1, **changes):
        name = f"pg-{template_hash}"
        spec = workload_spec(labels={"pod-template-hash": template_hash}, **changes)
        metadata = {"name": name, "ownerReferences": owned_by(self.deployment, "Deployment")}
        replica_set = self.api.apply(
            REPLICA_SETS, {"metadata": metadata, "spec": spec | {"replicas": replicas}}
        )
        pod = spec["template"]
        pod["metadata"] |= {
            "generateName": f"{name}-",
            "ownerReferences": owned_by(replica_set, "ReplicaSet"),
        }
        return pod

    def version(self, template_hash, **changes):
        pod = self.api.create(PODS, self.pod(template_hash, **changes))
        assert [each["name"] for each in pod["spec"]["initContainers"]] == ["baton-sidecar"]
        return pod["metadata"]["labels"]["baton.dev/version"]


@pytest.fixture
def env(sandbox, cluster, namespace):
    return Env(sandbox, cluster, namespace)


@pytest.fixture
def kind():
    """The operator's, unless it is CloudNativePG."""
    return None


@pytest.fixture
def controller(env, kind):
    sandbox, cluster = env.sandbox, env.cluster
    installation = Installation(sandbox, cluster, "rollout,operator", [kind] if kind else [])
    profile = f"--resource={kind}" if kind else "--profile=cloudnative-pg"
    flags = (profile, f"--controller-namespace={installation.namespace}")
    objects = env.manage(*flags, "--dry-run", "-oyaml").stdout
    sandbox.kubectl("apply", "-f-", input=objects, kubeconfig=cluster.admin)

    def clean_up():
        cluster.api.request("DELETE", WEBHOOKS.path(name="baton"))
        if env.api.find(MANAGED, "pg"):
            env.api.patch(MANAGED, "pg", {"metadata": {"finalizers": None}})
        delete = ("delete", "--ignore-not-found", "-f-")
        sandbox.kubectl(*delete, input=objects, kubeconfig=cluster.admin)

    sandbox.callback(clean_up)
    address = f"--webhook-address={LOOPBACK}:{env.webhook_port}"
    started = Controller(sandbox, installation, flags=(f"--image={IMAGE}", address))
    wait_for(
        lambda: "initContainers" in env.api.create(PODS, env.pod("a"), dryRun="All")["spec"],
        "the webhook to take effect",
    )
    return started


def test_versions_are_recorded_and_no_pod_starts_without_the_sidecar(env, controller):
    def records():
        found = env.api.list(SECRETS, labelSelector="baton.dev/version")
        decoded = (json.loads(base64.b64decode(each["data"]["version.json"])) for each in found)
        return {each["id"]: each for each in decoded}

    assert records() == {}
    first = env.version("a")
    assert first.startswith("1.0-")
    assert env.version("b", resources={"requests": {"cpu": "1"}}) == first
    env.api.patch(CONFIG_MAPS, "settings", {"metadata": {"labels": {"chart": "2"}}})
    assert env.version("a") == first
    env.api.patch(CONFIG_MAPS, "settings", {"data": {"A": "2"}})
    assert (
        len({first, env.version("a"), env.version("c", args=["-v"]), env.version("d", tag="2.0")})
        == 4
    )
    recorded = {each["metadata"]["name"]: each.get("data") for each in records()[first]["objects"]}
    assert recorded["settings"] == {"A": "1"}

    with pytest.raises(ApiError, match="bypasses the sidecar"):
        env.version("e", args=["--kubeconfig=/config"])
    with pytest.raises(ApiError, match="not made from a template that the workload runs"):
        env.version("f", replicas=0)

    controller.process.stop()
    with pytest.raises(ApiError, match="failed calling webhook"):
        env.version("a")
    other = env.api.create(PODS, {"metadata": {"name": "other"}, "spec": env.pod("a")["spec"]})
    assert "initContainers" not in other["spec"]


def test_reviews_past_the_limit_are_refused_under_a_memory_cap(env, cap, controller):
    cap(controller.process.pid)
    (webhook, *_) = env.api.get(WEBHOOKS, "baton")["webhooks"]
    authority = base64.b64decode(webhook["clientConfig"]["caBundle"]).decode()
    server = SimpleNamespace(
        server=urlsplit(webhook["clientConfig"]["url"]),
        tls=ssl.create_default_context(cadata=authority),
        headers={},
    )

    def post(body):
        head = request_head(server, "POST", server.server.path or "/", Content_Length=len(body))
        return send_raw(server, head + body)[0]

    assert post(b" " * (4 * 2**20 + 1)) == 413
    assert post(b"[" * 40_000) == 400
    assert post(b'{"request":{"object":[' + b"{}," * (2**20) + b"{}]}}") == 413
    assert env.version("a").startswith("1.0-")


class TestKindWhosePreferredVersionLacksAField:
    @pytest.fixture
    def kind(self, env):
        kind = env.cluster.create_crd(env.sandbox)
        set_versions(env.api, kind, v2={"schema": NO_SPEC})
        return kind

    def test_removing_the_keys_keeps_the_field(self, env, kind, controller):
        metadata = {"name": "w", "labels": {KEYS.owner_label: "blue"}}
        env.api.create(kind, {"metadata": metadata, "spec": {"size": 3}})
        env.api.delete(DEPLOYMENTS, "pg")
        env.api.delete(MANAGED, "pg")
        wait_for(lambda: not KEYS.owner(env.api.get(kind, "w")), "the keys to be removed")
        assert env.api.get(kind, "w").get("spec") == {"size": 3}


def test_a_pod_deletes_itself_only_while_it_can_be_replaced(env, controller):
    first, second, third = (env.api.create(PODS, env.pod("a"))["metadata"]["name"] for _ in "123")
    as_pod = {"Impersonate-User": f"system:serviceaccount:{env.namespace}:default"}

    def delete_as_pod(name):
        env.api.call("DELETE", PODS.path(env.namespace, name), headers=as_pod)

    delete_as_pod(first)
    env.api.patch(MANAGED, "pg", {"spec": {"profile": "misspelt"}})
    with pytest.raises(ApiError, match=r"to a replacement of this pod.*misspelt"):
        delete_as_pod(second)
    controller.process.stop()
    with pytest.raises(ApiError, match="failed calling webhook"):
        delete_as_pod(second)
    env.api.delete(PODS, third)


def test_settings_that_a_rollout_would_refuse_are_refused_at_once(env, controller):
    refused = env.manage("--profile=cloudnative-pg", "--waves=50%,25%,100%", "--dry-run", status=1)

    assert "the settings of the rollout are not valid" in refused.stderr


def degraded_message(env, reason):
    def message():
        found = condition(env.api.get(MANAGED, "pg")["status"], "Degraded")
        return found["reason"] == reason and found["message"]

    return wait_for(message, f"the reason {reason}")


def test_sidecar_that_does_not_start_is_named(env, controller):
    name = env.api.create(PODS, env.pod("a"))["metadata"]["name"]
    waiting = {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}
    status = {"name": "baton-sidecar", "image": IMAGE, "state": {"waiting": waiting}}

    env.api.patch(PODS, name, {"status": {"initContainerStatuses": [status]}}, "status")

    assert waiting["message"] in degraded_message(env, "AwaitingOperator")


def test_record_with_an_object_that_is_no_configuration_is_not_applied(env, controller):
    old = env.version("a")
    [secret] = env.api.list(SECRETS, labelSelector="baton.dev/version")
    record = json.loads(base64.b64decode(secret["data"]["version.json"]))
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}}
    text = json.dumps(record | {"objects": [role]}).encode()
    data = {"version.json": base64.b64encode(text).decode()}
    env.api.patch(SECRETS, secret["metadata"]["name"], {"data": data})
    labels = {"baton.dev/operator": "pg", KEYS.owner_label: old}
    env.api.create(LEASES, {"metadata": {"name": "baton-pg", "labels": labels}})

    env.api.patch(DEPLOYMENTS, "pg", {"spec": workload_spec("2.0")})
    env.version("b", tag="2.0")

    assert "its record has the Role r" in degraded_message(env, "VersionLost")
    assert [each["metadata"]["name"] for each in env.api.list(DEPLOYMENTS)] == ["pg"]


def test_removal_names_a_kind_that_the_controller_may_not_list(env, controller):
    kind = env.cluster.create_crd(env.sandbox)
    settings = {"kinds": [{"resource": str(kind)}]}
    env.api.patch(MANAGED, "pg", {"spec": {"profile": None, "settings": settings}})
    env.api.delete(DEPLOYMENTS, "pg")
    env.api.delete(MANAGED, "pg")

    message = degraded_message(env, "Unreadable")
    assert kind.plural in message
    assert "baton install --resource" in message


def test_dry_run_prints_the_objects_and_changes_nothing(env):
    audit = env.cluster.audit_log()
    flags = ("--profile=cloudnative-pg", "--approval=Manual", "--waves=2,100%", "--quiet-period=2s")
    *access, managed = yaml.safe_load_all(env.manage(*flags, "--dry-run", "-oyaml").stdout)
    assert managed["spec"] == {
        "workload": {"kind": "Deployment", "name": "pg"},
        "profile": "cloudnative-pg",
        "approval": "Manual",
        "preview": True,
        "sidecar": {"quietPeriod": "2s"},
        "rollout": {"waves": [{"count": 2}, {"percent": 100}], "health": {}},
    }
    cluster_wide = (
        rule for each in access if each["kind"] == "ClusterRole" for rule in each["rules"]
    )
    assert {"secrets", "pods", "deployments"}.isdisjoint(
        r for rule in cluster_wide for r in rule["resources"]
    )
    assert [each for each in audit.writes() if each.by_baton] == []

    assert "CRD is not installed" in env.manage("--profile=cloudnative-pg", status=1).stderr
    assert "does not apply" in env.manage("--owner-id=blue", status=2).stderr
