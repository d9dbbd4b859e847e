"""What the scenario must know about an operator."""

import os
import re
from pathlib import Path

from harness.kubelet import Image
from harness.programs import CACHE

BUILT = CACHE / "operators"  # By scripts/install-operators.sh.
RELEASES_VARIABLE = "BATON_OPERATOR_RELEASES"


class Operator:
    """A release is a version number. Its folder has its programs and `manifest.yaml`.

    The fleet is made of groups of objects. Each group has a name, and a revision that counts
    its changes.
    """

    name: str  # Also that of its profile.
    old: str
    new: str
    namespace: str
    deployment: str
    repository: str  # Of its image.
    program: str
    kinds: tuple  # Those that a rollout moves. Each group has one of each, with the group's name.
    followers = ()
    shared = ()  # Patterns of RESOURCE/NAME that both versions write.
    health: str  # These two are only for an operator that has no profile.
    election_lease: str
    has_profile = True
    restarts_some = False  # The new release restarts the pods of some resources, but not of all.
    preview_blocks_it = False  # It connects to something besides the API server.
    is_go_module = True
    apply_flags = ("--server-side",)

    def __str__(self):
        return self.name

    def objects(self, name, revision):
        """The group's (kind, object) pairs."""
        raise NotImplementedError

    def missing(self, api, name, revision, release):
        """Yields what shows that `release` has not yet brought the group to that revision."""
        raise NotImplementedError

    def tie(self, kind, obj):
        """The name of the resource of `kind` that an object with no ownerReference is part of."""
        return None

    def has_pod(self, resource, name, pod_name):
        return name in pod_name

    def create_spared(self, env):
        """Adds a resource whose pods the new release leaves running, if the fleet has none."""

    def start_fakes(self, env):
        """Starts what answers for the operator's own pods."""
        return None

    def unavailable(self):
        if self.is_go_module or os.environ.get(RELEASES_VARIABLE):
            return None
        return f"{RELEASES_VARIABLE} names no folder with the releases of {self}"

    def folder(self, release):
        root = BUILT if self.is_go_module else Path(os.environ[RELEASES_VARIABLE])
        return root.absolute() / f"{self}-{release}"

    def manifest(self, release):
        return (self.folder(release) / "manifest.yaml").read_text()

    def image(self, release):
        return re.search(rf'image: "?({self.repository}:[\w.]+)', self.manifest(release))[1]

    def owner_id(self, release):
        return self.image(release).rpartition(":")[2]

    def images(self):
        releases = (self.old, self.new)
        return {self.image(each): Image(self.folder(each), (self.program,)) for each in releases}


def status(obj):
    return (obj or {}).get("status") or {}


def holds(obj, condition):
    """Whether the condition is true, and not of an earlier generation."""
    return any(
        (each["type"], each["status"]) == (condition, "True")
        and each.get("observedGeneration") in (None, obj["metadata"]["generation"])
        for each in status(obj).get("conditions", [])
    )


def variables(pod):
    """Those of its first container."""
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0].get("env", [])}


def revision_variable(revision):
    return [{"name": "REVISION", "value": str(revision)}]


def replace_once(text, old, new):
    assert text.count(old) == 1, f"the manifest has {old!r} {text.count(old)} times"
    return text.replace(old, new)
