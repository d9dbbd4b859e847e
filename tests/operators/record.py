"""What a run did, from the audit log alone."""

import json
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial

from harness.audit import WRITE_VERBS, Request
from harness.handoff_checker import HandoffChecker
from harness.resources import CRDS, PODS, SECRETS, VALIDATING_WEBHOOKS
from operators.inventory import stable_name
from operators.operator_env import NAMESPACE

_POD_NAME = "authentication.kubernetes.io/pod-name"
_VERSION_LABEL = "baton.dev/version"  # On the pods of a managed operator.
_INSTALLERS = ("kubectl", "helm", "flux-apply", "olm")
_PLAIN = "the operator without Baton"
_PREVIEWED = "the operator in a preview"
_ALWAYS_SHARED = (f"{CRDS}/*", "*webhookconfigurations.admissionregistration.k8s.io/*")
# Losing one of these is a loss in any namespace.
_KEPT_EVERYWHERE = {str(each) for each in (CRDS, SECRETS, VALIDATING_WEBHOOKS)}
# Kubernetes keeps these for itself, in numbers that depend on timing.
_BOOKKEEPING = {"controllerrevisions.apps", "replicasets.apps"}


class Record:
    """The versions share an account, so a request is given to one by the pod that its token names.

    Its `user` then is the owner id.
    """

    def __init__(self, env):
        self._operator = operator = env.operator
        self._ids = {operator.image(r): operator.owner_id(r) for r in (operator.old, operator.new)}
        self._versions = {}  # By pod name.
        self._requests = list(self._read(env.cluster.audit_path))
        self._owner_ids = {*self._ids.values(), *self._versions.values()} - {
            None,
            _PLAIN,
            _PREVIEWED,
        }
        self._objects = {
            request.response["metadata"]["uid"]: request.response
            for request in self.writes()
            if request.verb == "create" and "uid" in (request.response or {}).get("metadata", {})
        }

    def writes(self):
        return [request for request in self._requests if request.accepted_write]

    def overlaps(self):
        """The resources that had two writers at a time, or one that did not own them."""
        return {
            f"{kind}/{name}": faults
            for kind in (*self._operator.kinds, *self._operator.followers)
            for name, faults in self._checker(kind).overlaps().items()
        }

    def writers(self, name):
        """The successive versions that wrote to a resource of the first kind, or its children."""
        return self._checker(self._operator.kinds[0]).histories[name].writers

    def unstored_writes(self):
        """The operator's own writes that became dry runs, though the object is not shared."""
        return [
            request
            for request in self._requests
            if self._by_operator(request)
            and request.dry_run
            and 200 <= request.status < 300
            and not self._is_shared(request)
        ]

    def preview_writes(self, dry_run=False):
        """The writes of an operator that was being previewed."""
        return [
            request
            for request in self._requests
            if request.user == _PREVIEWED and not request.by_baton and request.dry_run == dry_run
        ]

    def pods_without_sidecar(self):
        return {name for name, version in self._versions.items() if version == _PLAIN}

    def applied_objects_that_baton_wrote(self):
        """Those that the user's tool wrote too."""
        writes = [r for r in self.writes() if r.namespace == self._operator.namespace and r.name]
        applied = {(r.resource, r.name) for r in writes if r.agent.lower().startswith(_INSTALLERS)}
        assert applied
        return applied & {(r.resource, r.name) for r in writes if r.by_baton}

    def deletes(self):
        """The objects that the operator deleted, and those of its resources that anyone did.

        The test's own deletes are left out, and with them the kubelet's.
        """
        deleted = set()
        for request in self.writes():
            if request.verb.startswith("delete") and self._counts(request):
                for metadata in _deleted(request):
                    obj = self._objects.get(metadata.get("uid"), {"metadata": metadata})
                    deleted.add(f"{request.resource}/{stable_name(obj)}")
        return deleted

    def _counts(self, request):
        if request.agent == "harness" or request.resource in _BOOKKEEPING:
            return False
        if request.resource == str(CRDS) and request.name.endswith(".baton.dev"):
            return False
        return (
            self._by_operator(request)
            or request.namespace == NAMESPACE
            or request.resource in _KEPT_EVERYWHERE
        )

    def _by_operator(self, request):
        return request.user in (_PLAIN, *self._owner_ids) and not request.by_baton

    def _is_shared(self, request):
        patterns = (*_ALWAYS_SHARED, *self._operator.shared)
        return any(fnmatch(f"{request.resource}/{request.name}", each) for each in patterns)

    def _checker(self, kind):
        own = _Writes([request for request in self.writes() if not self._is_shared(request)])
        ids = tuple(self._owner_ids)
        cut_short = [r for r in self._requests if r.status == 504 and r.resource == str(kind)]
        tie = partial(self._operator.tie, kind)
        return HandoffChecker(own, kind, NAMESPACE, ids, tie=tie, cut_short=cut_short)

    def _read(self, path):
        versions = self._versions
        with path.open("rb") as file:
            for line in file:
                if b'"stage":"ResponseComplete"' not in line or not line.endswith(b"\n"):
                    continue
                event = json.loads(line)
                request = Request.from_event(event)
                if request.verb not in WRITE_VERBS:
                    continue
                if _creates_pod(request):
                    versions[request.response["metadata"]["name"]] = self._version(request.response)
                (pod,) = event["user"].get("extra", {}).get(_POD_NAME, [None])
                yield replace(request, user=versions.get(pod) or request.user)

    def _version(self, pod):
        # A previewed operator's requests carry the token of the preview's other pod, its proxy.
        if "baton-preview" in pod["metadata"]["name"]:
            return _PREVIEWED
        owner_id = self._ids.get(pod["spec"]["containers"][0]["image"])
        if not owner_id:
            return None
        owner_id = pod["metadata"].get("labels", {}).get(_VERSION_LABEL, owner_id)
        return owner_id if pod["spec"].get("initContainers") else _PLAIN


class _Writes:
    """As much of an AuditLog as a HandoffChecker reads."""

    def __init__(self, requests):
        self.writes = lambda: requests


def _creates_pod(request):
    target = (request.verb, request.resource, request.subresource)
    return target == ("create", str(PODS), None) and request.accepted_write


def _deleted(request):
    response = request.response or {}
    if request.verb == "deletecollection":
        return [each["metadata"] for each in response.get("items") or []]
    return [{"name": request.name} | (response.get("details") or response.get("metadata", {}))]
