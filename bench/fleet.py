"""Updating many nodes, a tenth at a time, beside a schedule in which only the reboots take time."""

import time

from common import LONG, Bench
from figure import Figure
from hosts import Fleet

from harness.controller import Installation
from harness.sandbox import Sandbox
from harness.waiting import wait_for

DOWN_SECONDS = 10
BATCHES = 10


def update(bench: Bench, installation: Installation, size: int) -> float:
    with Sandbox(bench.sandbox.path("fleet")) as sandbox:
        fleet = Fleet(sandbox, installation, size, maxUnavailable="10%", drain={"delay": "0s"})

        def is_done() -> bool:
            for host in fleet.hosts:
                host.supervise(DOWN_SECONDS)
            rebooted = all(host.back_at for host in fleet.hosts)
            return rebooted and fleet.status()["phase"] == "UpToDate"

        began = time.monotonic()
        fleet.resume()
        wait_for(is_done, "the fleet to be up to date", LONG, interval=0.03)
        return time.monotonic() - began


def run(bench: Bench) -> list[Figure]:
    size = BATCHES * bench.count(20)
    installation = Installation(bench.sandbox, bench.cluster(), "node")
    figure = Figure(f"Updating {size} nodes, 10% at a time", "s", "the ideal schedule", 1.2)
    for _ in range(bench.rounds):
        figure.add(update(bench, installation, size), BATCHES * DOWN_SECONDS)
    return [figure]
