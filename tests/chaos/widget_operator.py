"""The manifests of chaos/pod_operator.py, as tests/operators needs them of a real operator."""

import sys
from dataclasses import dataclass

import yaml

from harness.kubelet import Image
from harness.operator_patterns import SERIAL, widget_of
from harness.programs import ROOT
from harness.resources import DEPLOYMENTS, SECRETS
from operators.operator_base import Operator, holds, status
from operators.operator_env import NAMESPACE

from . import pod_operator
from .pod_operator import PORT, WIDGETS

_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Release:
    """All releases have one image, and differ in these variables."""

    version: str
    pattern: str
    flaw: str = ""


class WidgetOperator(Operator):
    name = deployment = "widget-operator"
    namespace = "default"
    old = new = Release("0", "QueuedTeardown")
    kinds = (WIDGETS,)
    health = "Ready"
    election_lease = "widget-leader"
    has_profile = False

    def image(self, _):
        return "example.com/widget-operator:1"

    def images(self):
        python = ("env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-Bm")
        return {self.image(None): Image(ROOT / "tests", (*python, pod_operator.__name__))}

    def manifest(self, release):
        metadata, labels = {"name": self.name, "namespace": self.namespace}, {"app": self.name}
        variables = [{"name": k.upper(), "value": v} for k, v in vars(release).items()]
        address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
        container = {
            "name": "operator",
            "image": self.image(release),
            "args": [NAMESPACE],
            "env": [*variables, address],
            "readinessProbe": {"tcpSocket": {"port": PORT}},
        }
        pod = {"serviceAccountName": self.name, "containers": [container]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        workload = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
        rule = {"apiGroups": ["", "apps", WIDGETS.group], "resources": ["*"], "verbs": ["*"]}
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": self.name},
            "subjects": [{"kind": "ServiceAccount"} | metadata],
        }
        objects = [
            ("v1", "ServiceAccount", {}),
            (f"{_RBAC}/v1", "ClusterRole", {"rules": [rule]}),
            (f"{_RBAC}/v1", "ClusterRoleBinding", binding),
            ("v1", "Service", {"spec": {"selector": labels, "ports": [{"port": PORT}]}}),
            ("apps/v1", "Deployment", {"spec": workload}),
        ]
        return yaml.safe_dump_all(
            {"apiVersion": version, "kind": kind, "metadata": metadata} | fields
            for version, kind, fields in objects
        )

    def objects(self, name, revision):
        return [(WIDGETS, {"metadata": {"name": name}, "spec": {"serial": revision}})]

    def missing(self, api, name, revision, release):
        widget = api.get(WIDGETS, name)
        reported = {
            "operatorVersion": release.version,
            "observedGeneration": widget["metadata"]["generation"],
        }
        if not holds(widget, "Ready") or not reported.items() <= status(widget).items():
            yield f"the status is {status(widget)}"
        for kind in (DEPLOYMENTS, SECRETS):
            child = api.find(kind, name)
            if not child or child["metadata"]["annotations"][SERIAL] != str(revision):
                yield f"its {kind.kind} is behind"

    def tie(self, kind, obj):
        return widget_of(obj)
