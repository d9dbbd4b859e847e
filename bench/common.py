"""What every measure runs on, and how a process is read."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.sandbox import Sandbox

LONG = 1800  # Seconds. A measure that takes longer has failed.
RESOURCE_BYTES = 2400


@dataclass
class Bench:
    """A measure is a module with `run(bench) -> list[Figure]`. Its sandbox closes afterwards."""

    sandbox: Sandbox
    rounds: int
    scale: float  # Of the documented sizes. Less than 1 is for a quick look.

    def count(self, full: int) -> int:
        return max(2, round(full * self.scale))

    def cluster(self, audited_verb: str | None = None) -> Cluster:
        """Without the tests' audit log, which would cost the API server more than the work."""
        policy = self.sandbox.path("audit-policy.json")
        rules = [
            {"level": "Metadata", "verbs": [audited_verb]} if audited_verb else {"level": "None"}
        ]
        policy.write_text(
            json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
        )
        return Cluster(self.sandbox, apiserver_flags=[f"--audit-policy-file={policy}"])


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", flush=True)


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found, f"process {pid} has ended"
    return int(found[1]) / 1024


def cpu_seconds(pid: int) -> float:
    """Of all its living threads, from the scheduler's nanoseconds: clock ticks are too coarse."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def percentile(values: Sequence[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[min(len(ordered) - 1, int(len(ordered) * percent / 100))]
