"""Binds each PersistentVolumeClaim to a folder, since the scheduler waits for that."""

from ..resources import PERSISTENT_VOLUMES, VOLUME_CLAIMS


class Claims:
    def __init__(self, sandbox, api):
        self._api = api
        self._root = sandbox.path("claims")
        self._volumes, self._bound = set(), set()

    def folder(self, claim):
        """Outlasts every pod that uses it."""
        path = self._root / claim["metadata"]["uid"]
        path.mkdir(parents=True, exist_ok=True)
        return path

    def sync(self, claims):
        """The newest first, so that one which an earlier test has left cannot hold them up."""
        for claim in sorted(claims, key=_version, reverse=True):
            volume = f"pvc-{claim['metadata']['uid']}"
            if claim["status"].get("phase") == "Pending" and volume not in self._bound:
                self._volumes.add(volume)
                self._bind(claim, volume)
                self._bound.add(volume)

    def close(self):
        for volume in self._volumes:
            if self._api.find(PERSISTENT_VOLUMES, volume):
                self._api.delete(PERSISTENT_VOLUMES, volume)
                self._api.patch(PERSISTENT_VOLUMES, volume, {"metadata": {"finalizers": None}})

    def _bind(self, claim, volume):
        metadata, spec = claim["metadata"], claim["spec"]
        offer = {"capacity": spec["resources"]["requests"], "accessModes": spec["accessModes"]}
        source = {
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": str(self.folder(claim))},
        }
        self._api.apply(PERSISTENT_VOLUMES, {"metadata": {"name": volume}, "spec": offer | source})
        api, done = self._api.within(metadata["namespace"]), "pv.kubernetes.io/bind-completed"
        bound = {"metadata": {"annotations": {done: "yes"}}, "spec": {"volumeName": volume}}
        api.patch(VOLUME_CLAIMS, metadata["name"], bound)
        api.patch(VOLUME_CLAIMS, metadata["name"], {"status": offer | {"phase": "Bound"}}, "status")


def _version(claim):
    return int(claim["metadata"]["resourceVersion"])
