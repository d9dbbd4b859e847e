"""How long a resource has no operator: in a move, and when a leader is swapped for another."""

import time
from itertools import cycle, islice, pairwise

from figure import Figure
from rig import Rig, percentile
from subjects import create_resources, start_peer_controller

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.judge import Judge
from harness.process import Process
from harness.resources import LEASES
from harness.sidecar import TEST_TIMINGS
from harness.stage import Stage

MEASURE = "Time without an operator in a rollout, p99"


def reconciled_after(process: Process, moments: dict[str, float]) -> list[float]:
    """Waits until it has reconciled each resource after its moment, and returns the delays in ms."""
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
    cluster = Cluster(sandbox)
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

    def move(old: str, new: str) -> float:
        sandbox.baton(
            "rollout", "start", "test", f"--from={old}", f"--to={new}",
            "--waves=100%", "--soak=0s", "--watch", kubeconfig=kubeconfig, timeout=300,
        )  # fmt: skip
        histories = Judge(stage.audit, kind, namespace).histories
        moments = {name: histories[name].moves[-1].write.request.received for name in names}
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

    as_is = Figure(MEASURE, "ms", "a leader swap", 1 / 500)
    released = Figure(MEASURE, "ms", "a leader swap with release on exit", None)
    for index, (old, new) in enumerate(islice(pairwise(cycle(operators)), rig.rounds)):
        gap = move(old, new)
        as_is.add(gap, swap(f"as-is-{index}"))
        released.add(gap, swap(f"released-{index}", "-release"))
    return [as_is, released]
