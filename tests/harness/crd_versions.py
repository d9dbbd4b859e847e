"""Changes the API versions of a test's CRD."""

from dataclasses import replace

from .resources import CRDS
from .waiting import wait_for

# For `schema`: a version through which a resource loses its spec.
NO_SPEC = {"openAPIV3Schema": {"type": "object", "properties": {
    "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}}}  # fmt: skip


def set_versions(api, kind, v1=None, v2=None):
    """Each version is the present v1 with these changes. Without `v2`, there is none."""
    first = api.get(CRDS, str(kind))["spec"]["versions"][0]
    versions = [first | (v1 or {})]
    if v2 is not None:
        versions.append(first | {"name": "v2", "storage": False} | v2)
    api.patch(CRDS, str(kind), {"spec": {"versions": versions}})

    def is_discovered(version):
        reply = api.request("GET", f"/apis/{kind.group}/{version}")
        return reply.status == 200 and f'"{kind.plural}"' in reply.body.decode()

    def served_versions():
        return {
            version
            for version in ("v1", "v2")
            if is_discovered(version) or api.answers(replace(kind, version=version).path())
        }

    served = {each["name"] for each in versions if each["served"]}
    wait_for(lambda: served_versions() == served, f"only {served} to be served")
    for version in served:
        path = replace(kind, version=version).path()
        wait_for(lambda v=version, p=path: is_discovered(v) and api.answers(p), version)
