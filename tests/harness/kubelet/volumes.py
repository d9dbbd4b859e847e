"""A pod's volumes, as files and folders in the sandbox."""

import time
from contextlib import suppress

from ..resources import CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS, VOLUME_CLAIMS
from .values import Missing, contents, field, pick

HOST_ROOT = "/run/host"  # Where a privileged container finds its node's fake root folder.

_REFRESH_PERIOD = 1
_ACCOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_BOOT_ID_PATH = "/proc/sys/kernel/random/boot_id"
_ACCOUNT_SOURCES = [
    {"serviceAccountToken": {"path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt"}},
    {
        "downwardAPI": {
            "items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]
        }
    },
]


class Volumes:
    """Raises Missing until all that they are made from exists."""

    def __init__(self, pod):
        self._pod = pod
        self._paths = {each["name"]: self._prepare(each) for each in pod.spec.get("volumes", [])}
        self._account = None
        self._filled_at = time.monotonic()
        if self._wants_token():
            self._account = self._project(".account", _ACCOUNT_SOURCES, 0o644), True

    def mounts(self, container):
        found = {_BOOT_ID_PATH: (self._pod.node.boot_id_file, True)}
        if container.get("securityContext", {}).get("privileged"):
            found[HOST_ROOT] = self._pod.node.root, False
        if self._account:
            found[_ACCOUNT_PATH] = self._account
        for mount in container.get("volumeMounts", []):
            source, read_only = self._paths[mount["name"]]
            source /= mount.get("subPath", "")
            if not source.exists():
                source.mkdir(parents=True)
            found[mount["mountPath"]] = source, read_only or mount.get("readOnly", False)
        return [(target, *rest) for target, rest in found.items()]

    def refresh(self):
        if time.monotonic() < self._filled_at + _REFRESH_PERIOD:
            return
        self._filled_at = time.monotonic()
        for volume in self._pod.spec.get("volumes", []):
            if "secret" in volume or "configMap" in volume:
                with suppress(Missing):
                    self._prepare(volume)

    def _wants_token(self):
        """Decides as the ServiceAccount admission would, which the test cluster has off."""
        spec = self._pod.spec
        account = self._pod.api.find(SERVICE_ACCOUNTS, spec.get("serviceAccountName", "default"))
        if not account and "serviceAccountName" in spec:
            raise Missing(f"ServiceAccount {spec['serviceAccountName']} not found")
        return account and (account | spec).get("automountServiceAccountToken", True)

    def _prepare(self, volume):
        """Returns the volume's path, and whether it is always read-only."""
        name = volume["name"]
        ((kind, source),) = (item for item in volume.items() if item[0] != "name")
        if kind == "emptyDir":
            return _folder(self._pod.folder / name), False
        if kind == "hostPath":
            return self._host_path(source), False
        if kind == "persistentVolumeClaim":
            if not (claim := self._pod.api.find(VOLUME_CLAIMS, source["claimName"])):
                raise Missing(f"PersistentVolumeClaim {source['claimName']} not found")
            return self._pod.kubelet.claims.folder(claim), source.get("readOnly", False)
        sources = source["sources"] if kind == "projected" else [{kind: source}]
        return self._project(name, sources, source.get("defaultMode", 0o644)), True

    def _host_path(self, source):
        path, kind = self._pod.node.path(source["path"]), source.get("type", "")
        if kind == "FileOrCreate":
            _folder(path.parent)
            path.touch()
        elif kind in ("", "DirectoryOrCreate") and not path.exists():
            _folder(path)
        elif not path.exists():
            raise Missing(f"hostPath {source['path']} not found")
        return path

    def _project(self, name, sources, mode):
        folder = _folder(self._pod.folder / name)
        for source in sources:
            ((kind, reference),) = source.items()
            for item, data in self._files(kind, reference):
                path = folder / item["path"]
                _folder(path.parent)
                if not path.exists() or path.read_bytes() != data:
                    draft = path.with_name(f"..{path.name}")
                    draft.write_bytes(data)
                    draft.chmod(item.get("mode", mode))
                    draft.replace(path)
        return folder

    def _files(self, kind, reference):
        pod = self._pod
        if kind == "serviceAccountToken":
            return [(reference, self._token(reference.get("audience")).encode())]
        if kind == "downwardAPI":
            items = reference["items"]
            return [(each, field(pod, each["fieldRef"]["fieldPath"]).encode()) for each in items]
        data = contents(pod, {"secret": SECRETS, "configMap": CONFIG_MAPS}[kind], reference)
        items = reference.get("items") or [{"key": key, "path": key} for key in data]
        files = ((item, pick(data, item["key"], reference)) for item in items)
        return [(item, value) for item, value in files if value is not None]

    def _token(self, audience):
        pod = self._pod
        account = pod.spec.get("serviceAccountName", "default")
        # Bound to the pod, it names the pod's node and ends with the pod.
        bound = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
        spec = {"boundObjectRef": bound, "audiences": [audience] if audience else []}
        path = SERVICE_ACCOUNTS.path(pod.namespace, account, "token")
        return pod.api.call("POST", path, {"spec": spec})["status"]["token"]


def _folder(path):
    path.mkdir(parents=True, exist_ok=True)
    return path
