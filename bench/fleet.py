"""Updating many nodes, a tenth at a time, beside a schedule in which only the reboots take time."""

import time

from figure import Figure
from hosts import Fleet
from rig import LONG, Rig

from harness.controller import Installation
from harness.sandbox import Sandbox
from harness.waiting import wait_for

DOWN_SECONDS = 10
BATCHES = 10


def update(rig: Rig, installation: Installation, size: int) -> float:
    with Sandbox(rig.sandbox.path("fleet")) as sandbox:
        fleet = Fleet(sandbox, installation, size, maxUnavailable="10%", drain={"delay": "0s"})

        def is_done() -> bool:
            for host in fleet.hosts:
                host.tend(DOWN_SECONDS)
            rebooted = all(host.back_at for host in fleet.hosts)
            return rebooted and fleet.status()["phase"] == "UpToDate"

        began = time.monotonic()
        fleet.resume()
        wait_for(is_done, "the fleet to be up to date", LONG, interval=0.03)
        return time.monotonic() - began


def run(rig: Rig) -> list[Figure]:
    size = BATCHES * rig.count(20)
    installation = Installation(rig.sandbox, rig.cluster(), "node")
    figure = Figure(f"Updating {size} nodes, 10% at a time", "s", "the ideal schedule", 1.2)
    for _ in range(rig.rounds):
        figure.add(update(rig, installation, size), BATCHES * DOWN_SECONDS)
    return [figure]
