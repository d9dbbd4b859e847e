"""How long a resource has no operator: in a move, in a restart, and in a leader swap."""

import json
import math
import time
from functools import partial

from common import Bench, percentile, say
from figure import Figure
from fixtures import create_resources, launch_peer_controller, start_peer_controller

from harness.audit import Request
from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.handoff_env import HandoffEnv
from harness.process import Process
from harness.resources import LEASES, Resource
from harness.sidecar import TEST_TIMINGS
from harness.supervisor import Supervisor
from harness.waiting import wait_for

PAUSE = "example.com/paused"
OTHER = {"blue": "green", "green": "blue"}


def reconciled_after(process: Process, moments: dict[str, float]) -> list[float]:
    """The milliseconds from each resource's moment until the process has reconciled it."""
    delays: dict[str, float] = {}

    def has_all() -> bool:
        for line in process.output().splitlines(keepends=True):
            if line.startswith("reconciled ") and line.endswith("\n"):
                _, name, microseconds = line.split()
                delay = int(microseconds) / 1000 - moments.get(name, math.inf) * 1000
                if delay > 0:
                    delays.setdefault(name, delay)
        return len(delays) == len(moments)

    process.wait_until(has_all, "every resource to be reconciled")
    return list(delays.values())


class Pair:
    """Blue and green in a namespace of their own. Blue starts with every resource.

    With `restarts` the sidecars have a restart command, and the operators elect a leader.
    """

    def __init__(
        self,
        bench: Bench,
        cluster: Cluster,
        kind: Resource,
        restarts: bool = False,
        **flags: object,
    ) -> None:
        self.sandbox, self.kind, self.namespace = bench.sandbox, kind, cluster.create_namespace()
        flags = dict.fromkeys([*TEST_TIMINGS, "log_level"]) | {"operator": self.namespace} | flags
        self.env = HandoffEnv(self.sandbox, cluster, self.namespace, kind, **flags)
        self.names = create_resources(self.env.api, kind, bench.count(200), "blue")
        self.kubeconfig = cluster.kubeconfig("admin", namespace=self.namespace)
        self.owner = "blue"
        self.operators = {owner: self._start(owner, restarts) for owner in OTHER}

    def _start(self, owner: str, restarts: bool) -> Supervisor:
        words = ["-trace", f"-pause={PAUSE}", *(["-lease=leader"] if restarts else [])]

        def launch() -> Process:
            kubeconfig = self.env.sidecars[owner].kubeconfig
            return launch_peer_controller(
                self.sandbox, kubeconfig, self.namespace, self.kind, *words
            )

        operator = Supervisor(self.sandbox, launch)
        flags = {"restart_command": operator.command, "election_lease": "leader"}
        self.env.sidecar(owner, **(flags if restarts else {}))
        operator.restart()
        operator.process.wait_until(lambda: "synced" in operator.process.output(), "it to sync")
        return operator

    def _releases(self, old: str) -> dict[str, Request]:
        """The old owner's last patch of a resource is the one that moved it."""
        patches = self.env.audit.writes(user=old, resource=str(self.kind), namespace=self.namespace)
        return {each.name: each for each in patches}

    def roll_out(self, in_flight: int) -> float:
        """Moves everything to the other version."""
        old, self.owner = self.owner, OTHER[self.owner]
        self.sandbox.baton(
            "rollout", "start", self.namespace, f"--from={old}", f"--to={self.owner}",
            f"--max-in-flight={in_flight}", "--waves=100%", "--soak=0s", "--settle=0s",
            "--watch",
            kubeconfig=self.kubeconfig, timeout=300,
        )  # fmt: skip
        patches = self._releases(old)
        assert patches.keys() == set(self.names)
        served = percentile([patch.completed - patch.received for patch in patches.values()], 99)
        say(f"With {in_flight} in flight, the server's p99 for the patch is {served * 1000:.0f} ms")
        moments = {name: patch.received for name, patch in patches.items()}
        return percentile(reconciled_after(self.operators[self.owner].process, moments), 99)

    def _move_with_restart(self, name: str, owner: str) -> Supervisor:
        operator = self.operators[owner]
        before = operator.asked
        self.env.move(name, owner)
        wait_for(lambda: operator.asked > before, f"{owner} to be restarted")
        return operator

    def take_back(self) -> float:
        """The gap of the resources that blue has kept, while it is restarted for one's return."""
        name, *kept = self.names
        self.env.move(name, "green")
        blue = self._move_with_restart(name, "blue")
        return percentile(reconciled_after(blue.process, dict.fromkeys(kept, blue.killed_at)), 99)

    def wake(self, index: int) -> float:
        """The gap of a resource that green acts on only after a restart."""
        name = self.names[index]
        green = self._move_with_restart(name, "green")
        return reconciled_after(green.process, {name: self._releases("blue")[name].received})[0]

    def swap(self, lease: str, *flags: str) -> float:
        """Without Baton."""
        start = partial(
            start_peer_controller, self.sandbox, self.kubeconfig, self.namespace, self.kind,
            "-trace", f"-lease={lease}", *flags,
        )  # fmt: skip
        old = start()
        reconciled_after(old, dict.fromkeys(self.names, 0))
        new = start()
        # The new one has then seen the Lease held, as in a rolling update.
        renewed = self.env.api.get(LEASES, lease)["spec"]
        new.wait_until(lambda: self.env.api.get(LEASES, lease)["spec"] != renewed, "a renewal")
        stopped = time.time()
        old.stop()
        gaps = reconciled_after(new, dict.fromkeys(self.names, stopped))
        new.kill()
        return percentile(gaps, 99)


def figure(title: str, target: float | None = None, peer: str = "a leader swap") -> Figure:
    return Figure(f"Time without an operator, {title}", "ms", peer, target)


def run(bench: Bench) -> list[Figure]:
    cluster = bench.cluster(audited_verb="patch")
    kind = cluster.create_crd(bench.sandbox)
    Controller(bench.sandbox, Installation(bench.sandbox, cluster, "rollout", [kind]))
    profile = bench.sandbox.path("profile.yaml")
    kinds = [{"resource": str(kind), "wake": "restart"}]
    profile.write_text(json.dumps({"name": "peer", "evidence": "run", "kinds": kinds}))
    pair = partial(Pair, bench, cluster, kind)
    hidden, paused = pair(), pair(pause_annotation=f"{PAUSE}=true")
    # No restart here is to wait for the one of the round before.
    returning = pair(restarts=True, restart_interval="1s")
    waking = pair(restarts=True, restart_interval="1s", profile=profile)

    one = figure("p99, hidden, one at a time", 1 / 500)
    one_paused = figure("p99, paused, one at a time", 1 / 500)
    ten = figure("p99, hidden, ten at a time", 1 / 500)
    released = figure("p99, hidden, ten at a time", peer="a leader swap with release on exit")
    returned = figure("p99, during the restart for a return")
    woken = figure("a move with `wake: restart`")
    for index in range(bench.rounds):
        gaps = [
            (one, hidden.roll_out(1)),
            (one_paused, paused.roll_out(1)),
            (ten, hidden.roll_out(10)),
            (returned, returning.take_back()),
            (woken, waking.wake(index)),
        ]
        as_is = hidden.swap(f"as-is-{index}")
        for each, gap in gaps:
            each.add(gap, as_is)
        released.add(ten.baton[-1], hidden.swap(f"released-{index}", "-release"))
    return [one, one_paused, ten, released, returned, woken]
