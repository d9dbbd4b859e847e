"""Memory and CPU time with 10,000 resources."""

import json

from common import Bench, cpu_seconds, peak_mib
from figure import Figure
from fixtures import start_kubectl_proxy, start_peer_controller, store_resources

from harness.controller import Controller, Installation
from harness.handoff_env import HandoffEnv
from harness.loopback_http import loopback_request
from harness.rollout import ROLLOUTS
from harness.sandbox import Sandbox
from harness.waiting import wait_for

CACHE = "controller-runtime, metadata only"


def run(bench: Bench) -> list[Figure]:
    cluster, count = bench.cluster(), bench.count(10_000)
    namespace, kind = cluster.create_namespace(), cluster.create_crd(bench.sandbox)
    installation = Installation(bench.sandbox, cluster, "rollout", [kind])
    api = cluster.api.within(namespace)
    store_resources(cluster, namespace, kind, count, "blue")

    listing = Figure(f"Peak memory serving a list of {count:,}", "MiB", "`kubectl proxy`", 0.45)
    sidecar_memory = Figure(f"Sidecar's memory, {count:,} resources", "MiB", CACHE, 0.25)
    controller_memory = Figure(f"Controller's memory, {count:,} resources", "MiB", CACHE, 0.25)
    sync = Figure(f"CPU time to sync {count:,} resources", "s", CACHE, 0.5)
    for index in range(bench.rounds):
        with Sandbox(bench.sandbox.path("round")) as sandbox:
            peer = start_peer_controller(sandbox, cluster.admin, namespace, kind)
            peer_cpu, peer_memory = cpu_seconds(peer.pid), peak_mib(peer.pid)
            peer.kill()
            proxy, port = start_kubectl_proxy(sandbox, cluster.admin)
            assert (
                len(json.loads(loopback_request(port, kind.path(namespace))[1])["items"]) == count
            )

            env = HandoffEnv(sandbox, cluster, namespace, kind, log_level=None)
            blue = env.sidecar("blue")
            wait_for(
                lambda blue=blue: blue.metrics()["baton_sidecar_owned_resources"] == count,
                "the sidecar to sync",
                interval=0.25,
            )
            sync.add(cpu_seconds(blue.process.pid), peer_cpu)
            page = blue.api.call("GET", kind.path(namespace))
            assert len(page["items"]) == count
            listing.add(peak_mib(blue.process.pid), peak_mib(proxy.pid))
            blue.watch(kind, resourceVersion=page["metadata"]["resourceVersion"])
            env.act_as("green")

            controller = Controller(sandbox, installation)
            spec = {
                "operator": {"name": "test", "namespace": namespace},
                "resources": [str(kind)],
                "from": "blue",
                "to": "green",
                "paused": True,
            }
            name = f"round-{index}"
            api.create(ROLLOUTS, {"metadata": {"name": name}, "spec": spec})
            controller.process.wait_until(
                lambda name=name: (
                    api.get(ROLLOUTS, name).get("status", {}).get("counts", {}).get("total")
                    == count
                ),
                "the rollout to count the resources",
            )
            sidecar_memory.add(peak_mib(blue.process.pid), peer_memory)
            controller_memory.add(peak_mib(controller.process.pid), peer_memory)
            api.delete(ROLLOUTS, name)
    return [listing, sidecar_memory, controller_memory, sync]
