"""The time that a proxy adds to a request: Baton's sidecar beside `kubectl proxy`."""

import json
import statistics
import subprocess

import yaml
from figure import Figure
from rig import Rig, percentile
from subjects import create_resources, peer_program, start_kubectl_proxy

from harness.ports import LOOPBACK
from harness.resources import CONFIG_MAPS, owner_reference
from harness.stage import Stage

TARGET = 0.75
METHODS = {"read": "GET", "write to a resource": "PATCH"}


def run(rig: Rig) -> list[Figure]:
    sandbox, cluster = rig.sandbox, rig.cluster()
    namespace, kind = cluster.create_namespace(), cluster.create_crd(sandbox)
    stage = Stage(sandbox, cluster, namespace, kind, log_level=None)
    paths = [kind.path(namespace, name) for name in create_resources(stage.api, kind, 100, "blue")]

    argv = [peer_program("stopwatch"), cluster.api.server.netloc]
    pipes = sandbox.start("stopwatch", argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE).popen
    relay = f"https://{LOOPBACK}:{int(pipes.stdout.readline())}"
    upstream = cluster.kubeconfig("blue", token=True, server=relay)
    sidecar = stage.play("blue", upstream=upstream)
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
        assert all(len(each) > 0.95 * count for each in times.values()), "too many were dropped"
        return times

    figures = []
    for title, method in METHODS.items():
        microseconds(method, 100)  # Opens the connections.
        rounds = [microseconds(method, rig.count(1000)) for _ in range(rig.rounds)]
        for percent in (50, 99):
            figure = Figure(
                f"Latency added to a {title}, p{percent}", "ms", "`kubectl proxy`", TARGET
            )
            for times in rounds:
                floor = statistics.median(times["direct"])
                ours, theirs = (percentile(times[n], percent) - floor for n in ("baton", "peer"))
                figure.add(ours / 1000, theirs / 1000)
            figures.append(figure)

    # The sidecar first reads whose child it is, so here the server's time counts.
    metadata = {"name": "child", "ownerReferences": [owner_reference(stage.get("r00000"))]}
    stage.api.create(CONFIG_MAPS, {"metadata": metadata})
    child = Figure("Latency added to a write to a child, p50", "ms", "`kubectl proxy`", TARGET)
    for _ in range(rig.rounds):
        path = CONFIG_MAPS.path(namespace, "child")
        times = microseconds("PATCH", rig.count(500), Paths=[path], Whole=True)
        direct, ours, theirs = (statistics.median(times[name]) / 1000 for name in routes)
        child.add(ours - direct, theirs - direct)
    return [*figures, child]
