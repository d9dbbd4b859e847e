"""Moving many resources between two sidecars, beside the three patches that each move takes."""

import secrets
import time
from dataclasses import dataclass

from common import LONG, Bench, peak_mib
from figure import Figure
from fixtures import Write, bare_rate, start_peer_controller, store_resources

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.resources import Resource
from harness.sandbox import Sandbox
from harness.sidecar import TEST_TIMINGS

BARE = "three bare patches each"
SMALLER = "Baton with a tenth as many resources"


@dataclass
class RoundTrip:
    handoff_seconds: float
    rollout_seconds: float
    mib: float


def round_trip(
    bench: Bench, installation: Installation, kind: Resource, namespace: str
) -> RoundTrip:
    """To green by `baton handoff`, and back by a rollout."""
    cluster = installation.cluster
    with Sandbox(bench.sandbox.path("trip")) as sandbox:
        sandbox.callback(installation.clear)
        # Baton's defaults, not the tests': a wave ends only after a renewal of the Lease.
        defaults = dict.fromkeys(TEST_TIMINGS)
        env = HandoffEnv(sandbox, cluster, namespace, kind, log_level=None, **defaults)
        for owner in ("blue", "green"):
            sidecar = env.sidecar(owner)
            start_peer_controller(sandbox, sidecar.kubeconfig, namespace, kind)
            sidecar.process.wait_until(
                lambda sidecar=sidecar: sidecar.metrics()["baton_sidecar_active"], "its Lease"
            )
        kubeconfig = cluster.kubeconfig("admin", namespace=namespace)

        def seconds(owner: str, *words: str) -> float:
            began = time.monotonic()
            sandbox.baton(*words, f"--to={owner}", kubeconfig=kubeconfig, timeout=LONG)
            took = time.monotonic() - began
            assert not env.api.list(kind, labelSelector=f"{KEYS.owner_label}!={owner}")
            return took

        there = seconds("green", "handoff", str(kind), "--all", "--wait", f"--timeout={LONG}s")
        controller = Controller(sandbox, installation)
        pace = ["--waves=100%", "--soak=0s", "--settle=0s", "--max-in-flight=100"]
        back = seconds("blue", "rollout", "start", "test", *pace, "--watch")
        daemons = [controller, *env.sidecars.values()]
        return RoundTrip(there, back, sum(peak_mib(daemon.process.pid) for daemon in daemons))


def bare(bench: Bench, cluster: Cluster, paths: list[str]) -> float:
    def chain(path: str) -> list[Write]:
        value = secrets.token_hex(4)
        changes = [
            {"labels": {"example.com/desired": value}},
            {"annotations": {"example.com/claim": value}},
            {"labels": {"example.com/owner": value}, "annotations": None},
        ]
        return [("PATCH", path, {"metadata": change}) for change in changes]

    return bare_rate(bench.sandbox, cluster, [chain(path) for path in paths])


def run(bench: Bench) -> list[Figure]:
    cluster, count, few = bench.cluster(), bench.count(10_000), bench.count(1000)
    # One resource shows what the processes cost whatever the count.
    places = {
        n: (cluster.create_crd(bench.sandbox), cluster.create_namespace()) for n in (count, few, 1)
    }
    installation = Installation(bench.sandbox, cluster, "rollout", [k for k, _ in places.values()])
    paths = []
    for size, (kind, namespace) in places.items():
        names = store_resources(cluster, namespace, kind, size, "blue")
        paths += [kind.path(namespace, name) for name in names[::4] if size == count]

    handoff = Figure(f"Moving {count:,} by `baton handoff`", "/s", BARE, 0.7, "higher")
    rollout = Figure(f"Moving {count:,} by a rollout, 100 in flight", "/s", BARE, 0.9, "higher")
    time_growth = Figure(f"Time per resource, moving {count:,}", "ms", SMALLER, 1)
    memory_growth = Figure(f"Memory per resource, moving {count:,}", "KiB", SMALLER, 1)
    for _ in range(bench.rounds):
        rate = bare(bench, cluster, paths)
        trips = {n: round_trip(bench, installation, *place) for n, place in places.items()}
        handoff.add(count / trips[count].handoff_seconds, rate)
        rollout.add(count / trips[count].rollout_seconds, rate)
        seconds = ((trips[n].handoff_seconds - trips[1].handoff_seconds) / n for n in (count, few))
        time_growth.add(*(1000 * each for each in seconds))
        memory_growth.add(*(1024 * (trips[n].mib - trips[1].mib) / n for n in (count, few)))
    return [handoff, rollout, time_growth, memory_growth]
