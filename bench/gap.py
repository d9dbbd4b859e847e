"""How long a resource has no operator: in a move, and when a leader is swapped for another."""

import time

from figure import Figure
from rig import Rig, percentile, say
from subjects import create_resources, start_peer_controller

from harness.controller import Controller, Installation
from harness.process import Process
from harness.resources import LEASES
from harness.sidecar import TEST_TIMINGS
from harness.stage import Stage

IN_FLIGHT = {"one move at a time": 1, "ten at a time": 10}


def reconciled_after(process: Process, moments: dict[str, float]) -> list[float]:
    """The milliseconds from each resource's moment until the process has reconciled it."""
    delays: dict[str, float] = {}

    def has_all() -> bool:
        for line in process.output().splitlines(keepends=True):
            if line.startswith("reconciled ") and line.endswith("\n"):
                _, name, microseconds = line.split()
                delay = int(microseconds) / 1000 - moments[name] * 1000
                if delay > 0:
                    delays.setdefault(name, delay)
        return len(delays) == len(moments)

    process.wait_until(has_all, "every resource to be reconciled")
    return list(delays.values())


def run(rig: Rig) -> list[Figure]:
    sandbox = rig.sandbox
    cluster = rig.cluster(audited_verb="patch")
    namespace, kind = cluster.create_namespace(), cluster.create_crd(sandbox)
    stage = Stage(sandbox, cluster, namespace, kind, log_level=None, **dict.fromkeys(TEST_TIMINGS))
    names = create_resources(stage.api, kind, rig.count(200), "blue")
    kubeconfig = cluster.kubeconfig("admin", namespace=namespace)
    Controller(sandbox, Installation(sandbox, cluster, "rollout", [kind]))
    operators = {
        owner: start_peer_controller(
            sandbox, stage.sidecar(owner).kubeconfig, namespace, kind, "-trace"
        )
        for owner in ("blue", "green")
    }

    def move(old: str, new: str, in_flight: int) -> float:
        sandbox.baton(
            "rollout", "start", "test", f"--from={old}", f"--to={new}",
            f"--max-in-flight={in_flight}", "--waves=100%", "--soak=0s", "--watch",
            kubeconfig=kubeconfig, timeout=300,
        )  # fmt: skip
        # The old owner's last patch is the one that moved it.
        patches = {each.name: each for each in stage.audit.writes(user=old, resource=str(kind))}
        assert patches.keys() == set(names)
        served = percentile([patch.completed - patch.received for patch in patches.values()], 99)
        say(f"With {in_flight} in flight, the server's p99 for the patch is {served * 1000:.0f} ms")
        moments = {name: patch.received for name, patch in patches.items()}
        return percentile(reconciled_after(operators[new], moments), 99)

    def swap(lease: str, *flags: str) -> float:
        def start() -> Process:
            words = ["-trace", f"-lease={lease}", *flags]
            return start_peer_controller(sandbox, kubeconfig, namespace, kind, *words)

        old = start()
        reconciled_after(old, dict.fromkeys(names, 0))
        new = start()
        # The new one has then seen the Lease held, as in a rolling update.
        renewed = stage.api.get(LEASES, lease)["spec"]
        new.wait_until(lambda: stage.api.get(LEASES, lease)["spec"] != renewed, "a renewal")
        stopped = time.time()
        old.stop()
        gaps = reconciled_after(new, dict.fromkeys(names, stopped))
        new.kill()
        return percentile(gaps, 99)

    figures = {
        in_flight: Figure(f"Time without an operator, p99, {title}", "ms", "a leader swap", 1 / 500)
        for title, in_flight in IN_FLIGHT.items()
    }
    released = Figure(figures[10].measure, "ms", "a leader swap with release on exit", None)
    for index in range(rig.rounds):
        gaps = {1: move("blue", "green", 1), 10: move("green", "blue", 10)}
        as_is = swap(f"as-is-{index}")
        for in_flight, gap in gaps.items():
            figures[in_flight].add(gap, as_is)
        released.add(gaps[10], swap(f"released-{index}", "-release"))
    return [*figures.values(), released]
