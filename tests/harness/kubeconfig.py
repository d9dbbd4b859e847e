"""Reading and writing kubeconfig files of one context."""

import base64
import ssl
import tempfile
from pathlib import Path

import yaml


def inline(path):
    """A file's content as the API and kubeconfigs carry bytes."""
    return base64.b64encode(Path(path).read_bytes()).decode()


def write_kubeconfig(path, cluster, user, namespace=None):
    context = {"cluster": "test", "user": "test"} | ({"namespace": namespace} if namespace else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": context}],
    }
    path.write_text(yaml.safe_dump(config))
    return path


class Kubeconfig:
    """The `cluster`, `user` and `context` entries of a file's current context."""

    def __init__(self, path):
        self._path = Path(path)
        config = yaml.safe_load(self._path.read_text())

        def entry(kind, name):
            return next(item[kind] for item in config[f"{kind}s"] if item["name"] == name)

        self.context = entry("context", config["current-context"])
        self.cluster = entry("cluster", self.context["cluster"])
        self.user = entry("user", self.context["user"])

    def tls_context(self):
        authority = self._pem(self.cluster, "certificate-authority")
        context = ssl.create_default_context(cadata=authority)
        if certificate := self._pem(self.user, "client-certificate"):
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(certificate + self._pem(self.user, "client-key"))
                file.flush()
                context.load_cert_chain(file.name)
        return context

    def _pem(self, entry, key):
        if data := entry.get(f"{key}-data"):
            return base64.b64decode(data).decode()
        return (self._path.parent / entry[key]).read_text() if key in entry else None
