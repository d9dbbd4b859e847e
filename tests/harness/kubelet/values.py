"""What a pod reads from the API: its own fields, ConfigMaps and Secrets."""

import base64
import re

from ..resources import CONFIG_MAPS, SECRETS
from .network import GATEWAY


class Missing(Exception):
    """Something that the pod needs is not there yet."""


def expand(text, env):
    """Replaces $(NAME). As in Kubernetes, $$ is one $, and an unknown name stays."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)


def field(pod, path):
    if keyed := re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path):
        return pod.object["metadata"].get(keyed[1], {}).get(keyed[2], "")
    section, name = path.split(".")
    if section == "status":
        return {"podIP": pod.address, "hostIP": pod.node.address}[name.removesuffix("s")]
    return pod.object[section].get(name, "")


def contents(pod, resource, reference):
    """The bytes of a ConfigMap or Secret, by key."""
    name = reference.get("name") or reference["secretName"]
    found = pod.api.find(resource, name)
    if not found and (resource, name) == (CONFIG_MAPS, "kube-root-ca.crt"):
        return {"ca.crt": pod.kubelet.cluster.authority.certificate.read_bytes()}
    if not found and not reference.get("optional"):
        raise Missing(f"{resource.kind} {name} not found")
    found = found or {}
    plain = {} if resource == SECRETS else found.get("data", {})
    encoded = found.get("data" if resource == SECRETS else "binaryData", {})
    return {key: text.encode() for key, text in plain.items()} | {
        key: base64.b64decode(text) for key, text in encoded.items()
    }


def pick(data, key, reference):
    if key not in data and not reference.get("optional"):
        raise Missing(f"key {key} not found")
    return data.get(key)


def environment(pod, container):
    server = pod.api.server
    host = GATEWAY if pod.network else server.hostname
    env = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": str(server.port)}
    for source in container.get("envFrom", []):
        resource, key = (
            (SECRETS, "secretRef") if "secretRef" in source else (CONFIG_MAPS, "configMapRef")
        )
        for name, value in contents(pod, resource, source[key]).items():
            env[source.get("prefix", "") + name] = value.decode()
    for variable in container.get("env", []):
        source = variable.get("valueFrom")
        value = _resolve(pod, source) if source else expand(variable.get("value", ""), env)
        if value is not None:
            env[variable["name"]] = value
    return env


def _resolve(pod, source):
    ((kind, reference),) = source.items()
    if kind == "fieldRef":
        return field(pod, reference["fieldPath"])
    resource = {"secretKeyRef": SECRETS, "configMapKeyRef": CONFIG_MAPS}[kind]
    value = pick(contents(pod, resource, reference), reference["key"], reference)
    return None if value is None else value.decode()
