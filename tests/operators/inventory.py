"""What a cluster holds, in names that are the same from run to run."""

import json
from collections import Counter

from harness import resources

_RBAC = "rbac.authorization.k8s.io"
_KINDS = (
    resources.CLUSTER_ROLE_BINDINGS,
    resources.CLUSTER_ROLES,
    resources.CONFIG_MAPS,
    resources.DEPLOYMENTS,
    resources.DISRUPTION_BUDGETS,
    resources.LEASES,
    resources.PODS,
    resources.Resource(_RBAC, "v1", "roles", "Role"),
    resources.ROLE_BINDINGS,
    resources.SECRETS,
    resources.SERVICE_ACCOUNTS,
    resources.SERVICES,
    resources.STATEFUL_SETS,
    resources.VOLUME_CLAIMS,
)


def inventory(env):
    """An object with one of Baton's labels or annotations counts as a different object."""
    operator = env.operator
    return Counter(
        f"{kind}/{obj['metadata'].get('namespace', '')}/{stable_name(obj)}{_marks(obj)}"
        for kind in (*_KINDS, *operator.kinds, *operator.followers)
        for obj in env.cluster.api.list(kind)
    )


def stable_name(obj):
    """The name without what is random, or a hash of a pod template."""
    metadata = obj["metadata"]
    owners = [each["kind"] for each in metadata.get("ownerReferences", [])]
    if "generateName" not in metadata or owners == ["StatefulSet"]:
        return metadata["name"]
    template_hash = metadata.get("labels", {}).get("pod-template-hash")
    return metadata["generateName"].removesuffix(f"{template_hash}-") + "*"


def _marks(obj):
    keys = [*obj["metadata"].get("labels", {}), *obj["metadata"].get("annotations", {})]
    found = [key for key in keys if "baton.dev/" in key]
    return f" with {json.dumps(found)}" if found else ""
