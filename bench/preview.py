"""A preview of the stock Deployment controller, beside the same work done for real."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from common import LONG, Bench, peak_mib
from figure import Figure

from harness.controllers import previewed_controller_manager, start_controller_manager
from harness.resources import DEPLOYMENTS
from harness.sandbox import Sandbox
from harness.scenario import deployment


@dataclass
class Run:
    seconds: float
    mib: float
    real_seconds: float
    operator_mib: float


def measure(bench: Bench, count: int) -> Run:
    with Sandbox(bench.sandbox.path("round")) as sandbox:
        cluster = Bench(sandbox, bench.rounds, bench.scale).cluster()
        api = cluster.api.within(cluster.create_namespace())
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: api.create(DEPLOYMENTS, deployment(f"web-{n}")), range(count)))

        output, began, mib = sandbox.path("result.json"), time.monotonic(), 0.0
        flags = ("preview", f"--resource={DEPLOYMENTS}", "--quiet-period=2s", "-ojson", "--")
        with output.open("w") as file:
            command = sandbox.start_baton(
                *flags,
                *previewed_controller_manager(["deployment"]),
                env={"KUBECONFIG": cluster.admin},
                stdout=file,
            )
        while command.running:
            with suppress(AssertionError, OSError):  # It has just ended.
                mib = peak_mib(command.pid)
            time.sleep(0.005 if output.stat().st_size else 0.05)
        seconds = time.monotonic() - began
        assert command.wait() == 0, command.output()
        verdicts = [each["verdict"] for each in json.loads(output.read_text())["resources"]]
        assert verdicts == ["Changes"] * count

        began = time.monotonic()
        operator = start_controller_manager(sandbox, cluster.admin, ["deployment"])

        def reconciled() -> bool:
            # The controller takes the Deployments in any order, so a page of them is only a hint.
            pages: tuple[dict[str, int], ...] = ({"limit": 100}, {})
            return all(
                each["status"].get("observedGeneration")
                for page in pages
                for each in api.list(DEPLOYMENTS, **page)
            )

        while not reconciled():
            assert operator.running and time.monotonic() < began + LONG
            time.sleep(0.5)
        return Run(seconds, mib, time.monotonic() - began, peak_mib(operator.pid))


def run(bench: Bench) -> list[Figure]:
    count = bench.count(5_000)
    duration = Figure(f"Previewing {count:,}", "s", "the operator's real reconcile", 1.5)
    memory = Figure(f"Memory, previewing {count:,}", "MiB", "the operator itself", None)
    time_growth = Figure(
        f"Time per resource, previewing {count:,}", "ms", "Baton with a tenth as many resources", 1
    )
    memory_growth = Figure(
        f"Memory per resource, previewing {count:,}",
        "KiB",
        "Baton with a tenth as many resources",
        1,
    )
    for _ in range(bench.rounds):
        few = max(1, count // 10)
        small, large = measure(bench, few), measure(bench, count)
        duration.add(large.seconds, large.real_seconds)
        memory.add(large.mib, large.operator_mib)
        time_growth.add(1000 * large.seconds / count, 1000 * small.seconds / few)
        memory_growth.add(1024 * large.mib / count, 1024 * small.mib / few)
    return [duration, memory, time_growth, memory_growth]
