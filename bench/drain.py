"""Cordoning and draining a node whose pods end at once, beside `kubectl drain`."""

import time

from common import Bench
from figure import Figure
from hosts import Fleet

from harness.api import Api
from harness.controller import Installation
from harness.node_pool import NODE_UPDATES
from harness.resources import NODES, PODS
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def fill(api: Api, node: str, count: int) -> None:
    containers = [{"name": "main", "image": "none"}]
    spec = {"nodeName": node, "containers": containers, "terminationGracePeriodSeconds": 0}
    for index in range(count):
        api.create(PODS, {"metadata": {"name": f"pod-{index}"}, "spec": spec})


def drain_both(
    bench: Bench, installation: Installation, api: Api, count: int
) -> tuple[float, float]:
    with Sandbox(bench.sandbox.path("drain")) as sandbox:
        fleet = Fleet(sandbox, installation, 1, drain={"force": True, "delay": "0s"})
        node = fleet.hosts[0].name
        fill(api, node, count)
        began = time.monotonic()
        sandbox.kubectl("drain", node, "--force", kubeconfig=installation.cluster.admin)
        theirs = time.monotonic() - began
        api.patch(NODES, node, {"spec": {"unschedulable": None}})

        fill(api, node, count)
        events = sandbox.enter_context(api.watch(NODE_UPDATES)).events
        began = time.monotonic()
        fleet.resume()
        wait_for(
            lambda: any(event["object"]["spec"]["action"] == "Update" for event in events),
            "the agent to be allowed to update",
            interval=0.005,
        )
        ours = time.monotonic() - began
        assert not api.list(PODS)
        return ours, theirs


def run(bench: Bench) -> list[Figure]:
    cluster, count = bench.cluster(), bench.count(100)
    installation = Installation(bench.sandbox, cluster, "node")
    api = cluster.api.within(cluster.create_namespace())
    figure = Figure(f"Draining a node of {count} pods", "s", "`kubectl drain`", 0.5)
    for _ in range(bench.rounds):
        figure.add(*drain_both(bench, installation, api, count))
    return [figure]
