"""100,000 resources: the sidecar's memory, and the controller's CPU time for a move."""

from dataclasses import dataclass
from itertools import pairwise

from common import LONG, Bench, cpu_seconds, peak_mib, say
from figure import Figure
from fixtures import start_peer_controller, store_resources

from harness.controller import Controller, Installation
from harness.handoff_env import HandoffEnv
from harness.resources import Resource
from harness.rollout import ROLLOUTS
from harness.sandbox import Sandbox
from harness.sidecar import TEST_TIMINGS
from harness.waiting import wait_for

CACHE = "controller-runtime, metadata only"


@dataclass
class Costs:
    milliseconds_per_move: list[float]
    sidecar_mib: float
    controller_mib: float


def roll_out(bench: Bench, installation: Installation, kind: Resource, namespace: str) -> Costs:
    """After a first wave of one resource, each round is one wave."""
    cluster, moves = installation.cluster, bench.count(900) // bench.rounds
    with Sandbox(bench.sandbox.path("rollout")) as sandbox:
        sandbox.callback(installation.clear)
        defaults = dict.fromkeys(TEST_TIMINGS)
        env = HandoffEnv(sandbox, cluster, namespace, kind, log_level=None, **defaults)
        for owner in ("blue", "green"):
            sidecar = env.sidecar(owner)
            start_peer_controller(sandbox, sidecar.kubeconfig, namespace, kind)
            sidecar.process.wait_until(
                lambda sidecar=sidecar: sidecar.metrics()["baton_sidecar_active"], "its Lease", LONG
            )
        pid = Controller(sandbox, installation).process.pid
        sizes = range(1, 2 + moves * bench.rounds, moves)
        waves = [{"count": size, "soak": "0s", "pause": True} for size in sizes]
        spec = {
            "operator": {"name": "test", "namespace": namespace},
            "resources": [str(kind)],
            "from": "blue",
            "to": "green",
            "waves": [*waves, {"percent": 100}],
            "health": {"settle": "0s"},
        }
        env.api.create(ROLLOUTS, {"metadata": {"name": "test"}, "spec": spec})

        def cpu_after(wave: int) -> float:
            def ended() -> bool:
                status = env.api.get(ROLLOUTS, "test").get("status", {})
                return (status.get("wave"), status.get("stage")) == (wave, "AwaitingPromotion")

            if wave > 1:
                sandbox.baton("rollout", "promote", "test", kubeconfig=cluster.admin)
            wait_for(ended, f"wave {wave}", LONG, interval=0.5)
            return cpu_seconds(pid)

        spent = [cpu_after(wave) for wave in range(1, len(waves) + 1)]
        each = [(now - then) * 1000 / moves for then, now in pairwise(spent)]
        return Costs(each, peak_mib(env.sidecars["blue"].process.pid), peak_mib(pid))


def run(bench: Bench) -> list[Figure]:
    cluster, count, few = bench.cluster(), bench.count(100_000), bench.count(1000)
    places = {
        n: (cluster.create_crd(bench.sandbox), cluster.create_namespace()) for n in (few, count)
    }
    installation = Installation(bench.sandbox, cluster, "rollout", [k for k, _ in places.values()])
    costs = {}
    for size, (kind, namespace) in places.items():
        say(f"{size:,} resources")
        store_resources(cluster, namespace, kind, size, "blue")
        costs[size] = roll_out(bench, installation, kind, namespace)
    kind, namespace = places[count]
    cache = peak_mib(start_peer_controller(bench.sandbox, cluster.admin, namespace, kind).pid)

    cpu = Figure(
        f"Controller's CPU per move, {count:,} resources", "ms", f"the same with {few:,}", 1.5
    )
    cpu.baton, cpu.peer = (costs[size].milliseconds_per_move for size in (count, few))
    sidecar = Figure(f"Sidecar's memory, {count:,} resources", "MiB", CACHE, 0.15)
    sidecar.add(costs[count].sidecar_mib, cache)
    controller = Figure(f"Controller's memory, {count:,} resources", "MiB", CACHE, None)
    controller.add(costs[count].controller_mib, cache)
    return [cpu, sidecar, controller]
