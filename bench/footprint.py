"""Memory and CPU time with 10,000 resources."""

import json

from figure import Figure
from rig import Rig, cpu_seconds, peak_mib
from subjects import create_resources, start_kubectl_proxy, start_peer_controller

from harness.controller import Controller, Installation
from harness.loopback_http import loopback_request
from harness.rollout import ROLLOUTS
from harness.sandbox import Sandbox
from harness.stage import Stage

CACHE = "controller-runtime, metadata only"


def run(rig: Rig) -> list[Figure]:
    cluster, count = rig.cluster(), rig.count(10_000)
    namespace, kind = cluster.create_namespace(), cluster.create_crd(rig.sandbox)
    installation = Installation(rig.sandbox, cluster, "rollout", [kind])
    api = cluster.api.within(namespace)
    create_resources(api, kind, count, "blue")
    api.list(kind, resourceVersion="0", labelSelector="none")  # Fills the server's own cache.

    listing = Figure(f"Peak memory serving a list of {count:,}", "MiB", "`kubectl proxy`", 0.45)
    sidecar_memory = Figure(f"Sidecar's memory, {count:,} resources", "MiB", CACHE, 0.25)
    controller_memory = Figure(f"Controller's memory, {count:,} resources", "MiB", CACHE, 0.25)
    sync = Figure(f"CPU time to sync {count:,} resources", "s", CACHE, 0.5)
    for index in range(rig.rounds):
        with Sandbox(rig.sandbox.path("round")) as sandbox:
            peer = start_peer_controller(sandbox, cluster.admin, namespace, kind)
            peer_cpu, peer_memory = cpu_seconds(peer.pid), peak_mib(peer.pid)
            peer.kill()
            proxy, port = start_kubectl_proxy(sandbox, cluster.admin)
            assert (
                len(json.loads(loopback_request(port, kind.path(namespace))[1])["items"]) == count
            )

            stage = Stage(sandbox, cluster, namespace, kind, log_level=None)
            blue = stage.sidecar("blue")  # It serves only once it has synced.
            sync.add(cpu_seconds(blue.process.pid), peer_cpu)
            assert blue.metrics()["baton_sidecar_owned_resources"] == count
            page = blue.api.call("GET", kind.path(namespace))
            assert len(page["items"]) == count
            listing.add(peak_mib(blue.process.pid), peak_mib(proxy.pid))
            blue.watch(kind, resourceVersion=page["metadata"]["resourceVersion"])
            stage.play("green")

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
