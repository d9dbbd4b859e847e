"""The resources that are measured on, and the peers that run beside Baton."""

import json
import secrets
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from common import LONG, RESOURCE_BYTES

from harness.api import Api
from harness.cluster import Cluster, unique
from harness.keys import KEYS
from harness.loopback_http import loopback_request
from harness.ports import LOOPBACK, reserve_port
from harness.process import Process
from harness.programs import ROOT, kubernetes_program
from harness.resources import Resource
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def create_resources(api: Api, kind: Resource, count: int, owner: str) -> list[str]:
    """Each is Ready, and has RESOURCE_BYTES as the server sends it, managedFields included."""
    names = [f"r{index:05}" for index in range(count)]

    def create(name: str, padding: int) -> int:
        labels = {KEYS.owner_label: owner, "app.kubernetes.io/instance": name}
        settings = {f"setting{n}": secrets.token_hex(8) for n in range(20)}
        spec = settings | {"padding": "x" * padding}
        api.create(kind, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
        whole = api.patch(kind, name, {"status": status}, "status")
        return len(json.dumps(whole, separators=(",", ":")))

    padding = RESOURCE_BYTES - create("sample", 0)
    api.delete(kind, "sample")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: create(name, padding), names))
    return names


def store_resources(
    cluster: Cluster, namespace: str, kind: Resource, count: int, owner: str
) -> list[str]:
    """Like create_resources(), for counts that the API server would take many minutes over."""
    api = cluster.api.within(namespace)
    model = api.get(kind, create_resources(api, kind, 1, owner)[0])
    del model["metadata"]["resourceVersion"]
    names = [f"r{index:05}" for index in range(count)]

    def copy(index: int) -> object:
        name = names[index]
        labels = model["metadata"]["labels"] | {"app.kubernetes.io/instance": name}
        own = {"name": name, "uid": str(uuid.uuid4()), "labels": labels}
        return model | {"metadata": model["metadata"] | own}

    for first in range(1, count, 100):  # etcd allows 128 writes in a transaction.
        cluster.store(kind, map(copy, range(first, min(first + 100, count))))
    last = kind.path(namespace, names[-1])
    wait_for(lambda: api.answers(f"{last}?resourceVersion=0"), "the API server's cache", LONG)
    return names


@cache
def peer_program(name: str) -> Path:
    """Optimised, unlike the Go programs of the tests."""
    output = ROOT / "build" / f"peer-{name}"
    build = ["go", "build", "-C", ROOT / "bench/peers", "-gcflags=all=", "-o", output, f"./{name}"]
    subprocess.run([str(word) for word in [ROOT / "scripts/go.sh", *build]], check=True)
    return output


def launch_peer_controller(
    sandbox: Sandbox, kubeconfig: Path, namespace: str, kind: Resource, *flags: str
) -> Process:
    argv = [peer_program("controller"), f"-group={kind.group}", f"-namespace={namespace}", *flags]
    return sandbox.start("peer-controller", argv, {"KUBECONFIG": kubeconfig})


def start_peer_controller(
    sandbox: Sandbox, kubeconfig: Path, namespace: str, kind: Resource, *flags: str
) -> Process:
    """Returns once its cache has synced."""
    process = launch_peer_controller(sandbox, kubeconfig, namespace, kind, *flags)
    process.wait_until(lambda: "synced" in process.output(), "the peer to sync", LONG)
    return process


def start_kubectl_proxy(sandbox: Sandbox, kubeconfig: Path) -> tuple[Process, int]:
    port = reserve_port()
    argv = [kubernetes_program("kubectl"), "proxy", f"--address={LOOPBACK}", f"--port={port}"]
    process = sandbox.start("kubectl-proxy", argv, {"KUBECONFIG": kubeconfig})
    process.wait_until(lambda: loopback_request(port, "/version")[0] == 200, "kubectl proxy")
    return process, port


Write = tuple[str, str, object]  # Method, path and body.


def bare_rate(sandbox: Sandbox, cluster: Cluster, chains: list[list[Write]]) -> float:
    """Chains per second with no Baton: the best of three concurrencies, each on a third of them."""
    token, rates = cluster.token(unique("bare")), []
    for index, workers in enumerate((8, 16, 32)):
        share = [
            [{"Method": method, "Path": path, "Body": json.dumps(body)} for method, path, body in c]
            for c in chains[index::3]
        ]
        argv = [peer_program("bare"), f"-server={cluster.url}", f"-workers={workers}"]
        seconds = sandbox.run(argv, {"TOKEN": token}, json.dumps(share), timeout=LONG).stdout
        rates.append(len(share) / float(seconds))
    return max(rates)
