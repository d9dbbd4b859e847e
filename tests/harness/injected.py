"""Prepares what `baton inject` prints for the stand-in kubelet."""

import yaml

from .ports import LOOPBACK, reserve_port
from .resources import ACCESS_REVIEWS
from .waiting import wait_for


def inject_for_shared_network(baton, manifest, *flags):
    """Returns the objects and the sidecar's port, for pods that share this machine's network.

    The sidecar gets free ports, and serves its probe on the pod's own address only.
    """
    port = reserve_port()
    addresses = ["--listen", f"{LOOPBACK}:{port}", "--metrics-address", f":{reserve_port()}"]
    text = baton("inject", "--image", "baton", *addresses, *flags, input=manifest).stdout
    objects = list(yaml.safe_load_all(text))
    (workload,) = (obj for obj in objects if obj["kind"] == "Deployment")
    sidecar = workload["spec"]["template"]["spec"]["initContainers"][0]
    sidecar["env"].append({"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})
    sidecar["args"] = [word.replace("address=:", "address=$(IP):") for word in sidecar["args"]]
    return objects, port


def await_permission(api, account, verb, resource):
    """RBAC objects take effect a moment after they are written."""
    wish = {"namespace": api.namespace, "group": resource.group, "resource": resource.plural}
    user = f"system:serviceaccount:{api.namespace}:{account}"
    review = {"spec": {"user": user, "resourceAttributes": wish | {"verb": verb}}}
    wait_for(
        lambda: api.create(ACCESS_REVIEWS, review)["status"]["allowed"],
        f"{account} to be allowed to {verb} {resource.plural}",
    )
