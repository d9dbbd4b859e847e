"""The time that a proxy adds to a request: Baton's sidecar beside `kubectl proxy`."""

import json
import statistics
import subprocess

import yaml
from common import Bench, percentile
from figure import Figure
from fixtures import create_resources, peer_program, start_kubectl_proxy

from harness.handoff_env import HandoffEnv
from harness.ports import LOOPBACK
from harness.raw_requests import child
from harness.resources import CONFIG_MAPS


def added(
    title: str, percent: int, target: float | None, rounds: list[dict[str, list[int]]]
) -> Figure:
    figure = Figure(f"Latency added to a {title}, p{percent}", "ms", "`kubectl proxy`", target)
    for times in rounds:
        floor = statistics.median(times["direct"])
        figure.add(*((percentile(times[n], percent) - floor) / 1000 for n in ("baton", "peer")))
    return figure


def run(bench: Bench) -> list[Figure]:
    sandbox, cluster = bench.sandbox, bench.cluster()
    namespace, kind = cluster.create_namespace(), cluster.create_crd(sandbox)
    env = HandoffEnv(sandbox, cluster, namespace, kind, log_level=None)
    paths = [kind.path(namespace, name) for name in create_resources(env.api, kind, 100, "blue")]

    argv = [peer_program("stopwatch"), cluster.api.server.netloc]
    pipes = sandbox.start("stopwatch", argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE).popen
    relay = f"https://{LOOPBACK}:{int(pipes.stdout.readline())}"
    upstream = cluster.kubeconfig("blue", token=True, server=relay)
    sidecar = env.act_as("blue", upstream=upstream)
    _, port = start_kubectl_proxy(sandbox, upstream)

    def route(kubeconfig: str) -> dict[str, str]:
        config = yaml.safe_load(kubeconfig)
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        return {"URL": server["server"], "Token": user["token"]}

    routes = {
        "direct": route(upstream.read_text()),
        "baton": route(sidecar.kubeconfig.read_text()),
        "peer": {"URL": f"http://{LOOPBACK}:{port}"},
    }

    def microseconds(method: str, count: int, **more: object) -> dict[str, list[int]]:
        job = {"Routes": routes, "Method": method, "Paths": paths, "Count": count} | more
        pipes.stdin.write(json.dumps(job).encode() + b"\n")
        pipes.stdin.flush()
        times: dict[str, list[int]] = json.loads(pipes.stdout.readline())
        kept = {name: len(each) for name, each in times.items()}
        assert min(kept.values()) > 0.95 * count, f"too many were dropped: {kept}"
        return times

    for name in ("shared", *routes):
        env.api.create(CONFIG_MAPS, child(name, env.get("r00000")))
    children = ([CONFIG_MAPS.path(namespace, name)] for name in ("ROUTE", "shared"))
    microseconds("GET", 100, Whole=True)  # Opens the connections.
    reads = [microseconds("GET", bench.count(1000)) for _ in range(bench.rounds)]
    # A write's watch event shares the sidecar's connection with its reply, so the relay cannot tell
    # the server's time. And before a write to a child, the sidecar may read that child.
    writes, child_writes, contended = (
        [microseconds("PATCH", bench.count(1000), Paths=each, Whole=True) for _ in reads]
        for each in (paths, *children)
    )
    return [
        added("read", 50, 0.6, reads),
        added("read", 99, 0.75, reads),
        added("write to a resource", 50, 0.6, writes),
        added("write to a child", 50, 1, child_writes),
        added("write to a child that others write too", 50, None, contended),
    ]
