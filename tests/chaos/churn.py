"""Keeps a controller and two sidecars lightly busy. Fails if memory or descriptors grow."""

import argparse
import itertools
import re
import socket
import statistics
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.api import Api
from harness.cluster import Cluster
from harness.controller import Installation
from harness.hosted import HostedEnv
from harness.keys import KEYS
from harness.operator import child, report
from harness.registry import FaultyRegistry
from harness.resources import SECRETS
from harness.rollout import FINAL_PHASES, ROLLOUTS, Fleet, waves
from harness.standalone import run_in_sandbox, say
from harness.waiting import wait_for

ROUND_SECONDS = 10
NAMES_PER_ROUND = 4
SLACK_KIB = 256
SLACK_DESCRIPTORS = 2
# A sidecar remembers each deleted name for an hour, so the names come round again.
ROUNDS_OF_NAMES = 7

patiently = partial(wait_for, interval=0.5)


@dataclass
class Sample:
    rss: int  # In KiB, as is the next.
    anonymous: int  # The kernel may drop pages of files, which could hide a leak in the RSS.
    descriptors: int

    @classmethod
    def of(cls, process):
        assert process.running, f"{process.name} has ended:\n{process.tail()}"
        folder = Path(f"/proc/{process.pid}")
        # Unlike `status`, this counts pages exactly.
        kib = dict(re.findall(r"(\w+): +(\d+) kB", (folder / "smaps_rollup").read_text()))
        descriptors = len(list((folder / "fd").iterdir()))
        return cls(int(kib["Rss"]), int(kib["Anonymous"]), descriptors)

    def __str__(self):
        return f"{self.rss:10}{self.anonymous:6}{self.descriptors:4}"


class Load:
    def __init__(self, sandbox):
        cluster = Cluster(sandbox)
        widgets = cluster.create_crd(sandbox)
        installation = Installation(sandbox, cluster, "rollout,hosted", [widgets])
        self.fleet = Fleet(sandbox, installation, cluster.create_namespace("churn"), widgets)
        self.fleet.flags |= {"lease_duration": "9s", "log_level": None}
        for owner_id in ("blue", "green"):
            self.fleet.start(owner_id, report())
        registry = sandbox.enter_context(FaultyRegistry())
        self.hosting = HostedEnv(sandbox, installation, self.fleet.api, self.fleet.audit, registry)
        self.hosting.start_controller()
        self.hosted = self.hosting.running(self.hosting.publish("1.0.0"))
        self.processes = [
            self.hosting.controller.process,
            *(sidecar.process for sidecar in self.fleet.sidecars.values()),
        ]
        self._names = []

    def round(self, number):
        fleet = self.fleet
        old, new = ("blue", "green") if number % 2 else ("green", "blue")
        leaving = self._names
        self._names = [f"w{number % ROUNDS_OF_NAMES}-{each}" for each in range(NAMES_PER_ROUND)]
        for name in self._names:
            self._create(name, fleet.sidecars[old])
        fleet.set_desired_owner(self._names[0], new)
        for sidecar in fleet.sidecars.values():
            self._visit(sidecar, self._names[-1])

        rollout = fleet.roll_out(waves=waves(), **{"from": old, "to": new})
        self.hosted.set(self.hosting.publish(f"1.0.{number}"))
        for name in self._names:
            fleet.api.patch(fleet.resource, name, {"spec": {"round": number}})
        patiently(lambda: self.hosted.all_ready() or self.hosted.is_complete(), "the release")
        patiently(lambda: rollout.status.get("phase") in FINAL_PHASES, "the rollout")
        assert rollout.status["phase"] == "Completed", rollout.status

        fleet.api.delete(ROLLOUTS, rollout.name)
        for name in leaving:
            fleet.api.delete(fleet.resource, name)
            fleet.api.delete(SECRETS, name)

    def _create(self, name, sidecar):
        self.fleet.create(name)
        widget = wait_for(lambda: KEYS.owner(obj := self.fleet.get(name)) and obj, "an adoption")
        sidecar.api.create(SECRETS, child(name, widget))

    def _visit(self, sidecar, name):
        """Comes and goes as clients do: with a write that may be refused, a watch, and no word."""
        api = Api(sidecar.kubeconfig, self.fleet.api.namespace)
        api.list(self.fleet.resource)
        api.request("PUT", SECRETS.path(api.namespace, name), api.get(SECRETS, name))
        api.watch(self.fleet.resource, labelSelector=f"visit={name}").close()
        api.watch(SECRETS).close()
        api.close()
        socket.create_connection((api.server.hostname, api.server.port)).close()
        sidecar.metrics()
        self.hosting.controller.metrics()


def is_flat(name, samples):
    """Compares the second quarter of the run with the last; the first is the warm-up."""
    quarter = len(samples) // 4
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]

    def growth(measure):
        return statistics.median(map(measure, late)) - statistics.median(map(measure, early))

    kib = max(growth(lambda s: s.rss), growth(lambda s: s.anonymous))
    descriptors = growth(lambda s: s.descriptors)
    flat = kib <= SLACK_KIB and descriptors <= SLACK_DESCRIPTORS
    say(
        f"{name:<14}{kib:+.0f} KiB ({SLACK_KIB} allowed), {descriptors:+.0f} descriptors "
        f"({SLACK_DESCRIPTORS} allowed): {'flat' if flat else 'GROWING'}"
    )
    return flat


def churn(seconds, sandbox):
    load = Load(sandbox)
    samples = {process.name: [] for process in load.processes}
    say(" " * 7 + "".join(f"{name:>20}" for name in samples))
    say("seconds" + "   RSS KiB  anon fds" * len(samples))
    began = time.monotonic()
    for number in itertools.count(1):
        due = time.monotonic() + ROUND_SECONDS
        load.round(number)
        time.sleep(max(0, due - time.monotonic()))
        elapsed = time.monotonic() - began
        for process in load.processes:
            samples[process.name].append(Sample.of(process))
        say(f"{elapsed:7.0f}" + "".join(str(each[-1]) for each in samples.values()))
        if elapsed >= seconds and number >= 4:
            break
    say(f"\nGrowth after the warm-up, in {number} rounds:")
    verdicts = [is_flat(name, each) for name, each in samples.items()]
    return all(verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="how long to run (default: 60)")
    sys.exit(run_in_sandbox("churn", partial(churn, parser.parse_args().minutes * 60)))
