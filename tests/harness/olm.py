"""A stand-in for OLM: it echoes an OperatorCondition, and knows when an upgrade would go ahead."""

import threading

import yaml

from .api import CONNECTION_ERRORS, ApiError
from .cluster import unique
from .programs import ROOT
from .resources import CRDS, ROLE_BINDINGS, Resource
from .waiting import wait_for

CONDITIONS = Resource("operators.coreos.com", "v2", "operatorconditions", "OperatorCondition")
ROLES = Resource("rbac.authorization.k8s.io", "v1", "roles", "Role")


def upgradeable(conditions):
    return next((c for c in conditions or [] if c["type"] == "Upgradeable"), None)


def blocks(condition):
    """OLM's table. It never looks at spec.conditions."""
    if override := upgradeable(condition.get("spec", {}).get("overrides")):
        return override["status"] != "True"
    echoed = upgradeable(condition.get("status", {}).get("conditions"))
    if not echoed:
        return False
    stale = echoed.get("observedGeneration") != condition["metadata"]["generation"]
    return stale or echoed["status"] == "False"


class Olm:
    """Keeps one OperatorCondition. `kubeconfig` has exactly the Role that OLM grants for it."""

    def __init__(self, sandbox, cluster, namespace):
        self.name = "operator.v1.0.0"
        self.api = cluster.api.within(namespace)
        self.echoing = threading.Event()
        self.echoing.set()
        self._audit = cluster.audit_log()
        _define(cluster.api)
        self.api.create(CONDITIONS, {"metadata": {"name": self.name}, "spec": {}})

        self.user = unique("operator")
        self.kubeconfig = cluster.kubeconfig(self.user, rules=[], namespace=namespace)
        self.grant({"kind": "User", "name": self.user})
        self._stopping = threading.Event()
        thread = threading.Thread(target=self._echo, daemon=True)
        thread.start()
        sandbox.callback(self.remove)
        sandbox.callback(thread.join)
        sandbox.callback(self._stopping.set)

    def grant(self, subject, rule=None):
        """Gives OLM's Role, or another rule, and waits until it holds."""
        rule = rule or {
            "apiGroups": [CONDITIONS.group],
            "resources": [CONDITIONS.plural],
            "resourceNames": [self.name],
            "verbs": ["get", "update", "patch"],
        }
        metadata = {"name": unique("role")}
        self.api.create(ROLES, {"metadata": metadata, "rules": [rule]})
        role = {"apiGroup": ROLES.group, "kind": "Role"} | metadata
        binding = {"metadata": metadata, "roleRef": role, "subjects": [subject]}
        self.api.create(ROLE_BINDINGS, binding)
        user = subject["name"]
        if subject["kind"] == "ServiceAccount":
            user = f"system:serviceaccount:{subject['namespace']}:{user}"
        attributes = {
            "namespace": self.api.namespace,
            "name": self.name,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "verb": rule["verbs"][0],
        }
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.api.call("POST", path, review)["status"]["allowed"], "the right")

    def allow(self, group, plural, *verbs):
        rule = {"apiGroups": [group], "resources": [plural], "verbs": verbs}
        self.grant({"kind": "User", "name": self.user}, rule)

    def remove(self):
        self.api.request("DELETE", CONDITIONS.path(self.api.namespace, self.name))

    def get(self):
        return self.api.get(CONDITIONS, self.name)

    def spec(self):
        """The Upgradeable condition as the operator wrote it; empty if there is none."""
        return upgradeable(self.get()["spec"].get("conditions")) or {}

    def patch(self, **spec):
        self.api.patch(CONDITIONS, self.name, {"spec": spec})

    def holders(self):
        return list(self.get()["metadata"].get("annotations", {}))

    def wait_until_open(self):
        wait_for(lambda: self.spec().get("status") == "True" and not blocks(self.get()), "True")

    def wait_for_message(self, part):
        wait_for(lambda: part in self.spec().get("message", ""), f"the message to say {part}")

    def writes(self):
        """Every version of the object, oldest first."""
        writes = self._audit.writes(resource=str(CONDITIONS), namespace=self.api.namespace)
        return sorted(writes, key=lambda w: int(w.response["metadata"]["resourceVersion"]))

    def statuses(self):
        """The successive values of Upgradeable in the spec."""
        values = []
        for write in self.writes():
            condition = upgradeable(write.response["spec"].get("conditions"))
            if condition and values[-1:] != [condition["status"]]:
                values.append(condition["status"])
        return values

    def open_during(self, pieces):
        """Those (start, end) pieces of work during which an upgrade could have begun."""
        writes = self.writes()
        ends = [write.received for write in writes[1:]] + [float("inf")]
        spans = [
            (w.received, end) for w, end in zip(writes, ends, strict=True) if not blocks(w.response)
        ]
        return [(a, b) for a, b in pieces if any(start < b and a < end for start, end in spans)]

    def _echo(self):
        while not self._stopping.wait(0.02):
            try:
                condition = self.get()
                generation = {"observedGeneration": condition["metadata"]["generation"]}
                old = condition.get("status", {}).get("conditions", [])
                # An entry of the status is never removed.
                new = {c["type"]: c for c in old}
                new |= {c["type"]: c | generation for c in condition["spec"].get("conditions", [])}
                if self.echoing.is_set() and list(new.values()) != old:
                    condition["status"] = {"conditions": list(new.values())}
                    self.api.put(CONDITIONS, condition, "status")
            except (ApiError, *CONNECTION_ERRORS):
                continue


def _define(api):
    """Uses OLM's own CRD where a folder beside the checkout has a copy under data/."""
    if api.find(CRDS, str(CONDITIONS)):
        return
    real = next(ROOT.parent.glob("*/data/operatorconditions.crd.yaml"), None)
    api.create(CRDS, yaml.safe_load(real.read_text()) if real else _small_crd())
    wait_for(lambda: api.answers(CONDITIONS.path()), "OperatorConditions to be served")


def _small_crd():
    def conditions(*required):
        fields = {
            "type": {"type": "string"},
            "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
            "reason": {"type": "string", "pattern": "^[A-Za-z][A-Za-z0-9_]*$"},
            "message": {"type": "string", "maxLength": 32768},
            "lastTransitionTime": {"type": "string", "format": "date-time"},
            "observedGeneration": {"type": "integer"},
        }
        required = ["type", "status", "reason", "message", *required]
        return {"type": "array", "items": holding(**fields) | {"required": required}}

    def holding(**properties):
        return {"type": "object", "properties": properties}

    stamped = conditions("lastTransitionTime")
    names = {"type": "array", "items": {"type": "string"}}
    schema = holding(
        spec=holding(conditions=stamped, overrides=conditions(), deployments=names),
        status=holding(conditions=stamped),
    )
    version = {"name": "v2", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": CONDITIONS.group,
        "scope": "Namespaced",
        "names": {"kind": CONDITIONS.kind, "plural": CONDITIONS.plural},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    return {"metadata": {"name": str(CONDITIONS)}, "spec": spec}
