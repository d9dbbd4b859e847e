"""Breaks Baton's processes, their network and the API server at random, and checks the promises."""

import argparse
import json
import math
import multiprocessing
import secrets
import sys
import time
import traceback
from collections import Counter
from contextlib import redirect_stdout
from datetime import UTC, datetime
from functools import partial
from random import Random

from harness.standalone import exit_on_signals, run_in_sandbox, say

from .faults import FaultInjector
from .managed import ManagedUpgrades
from .migrations import Migrations
from .nodes import Nodes
from .patterns import Patterns
from .releases import Releases
from .rollouts import Rollouts

WORKS = {
    "rollout": Rollouts,
    "migration": Migrations,
    "hosted": Releases,
    "node": Nodes,
    "patterns": Patterns,
    "managed": ManagedUpgrades,
}
# After a restart of the API server, Kubernetes' own controllers may back off for a minute.
TIME_TO_FINISH = 150


def run_round(workload, injector, number, most):
    workload.begin(number)
    with injector.injecting(most) as is_over:
        deadline = None
        while True:
            with injector.calm:
                workload.restart_stopped()
                if workload.advance():
                    break
            if is_over():
                deadline = deadline or time.monotonic() + TIME_TO_FINISH
                assert time.monotonic() < deadline, (
                    f"not finished {TIME_TO_FINISH} s after the last fault:\n"
                    + "\n".join(map(json.dumps, workload.state()))
                )
            time.sleep(0.1)
    workload.restart_stopped()
    return workload.verify()


def run_workload(name, seed, faults, injected, sandbox):
    terminal = sys.stdout
    # The stand-in kubelet's complaints belong here too.
    with (sandbox.folder / "faults.log").open("w") as log, redirect_stdout(log):
        workload = WORKS[name](sandbox, Random(f"{seed} {name} work"))
        injector = FaultInjector(workload, Random(f"{seed} {name} faults"), note)
        number = 0
        while (left := faults - injected.total()) > 0:
            number += 1
            note(f"round {number}")
            try:
                outcome = run_round(
                    workload, injector, number, min(left, workload.faults_per_round)
                )
            finally:
                injected |= injector.injected
            progress = f"{name:<10}{injected.total():>5}/{faults}  round {number}: {outcome}"
            print(progress, file=terminal, flush=True)
    return True


def note(text):
    """With the time as the audit log has it."""
    say(f"{datetime.now(UTC):%H:%M:%S.%f} {text}")


def run(name, seed, faults, results):
    """Sends whether every promise held, and the faults by kind."""
    injected, held = Counter(), False
    try:
        held = (
            run_in_sandbox(f"chaos-{name}", partial(run_workload, name, seed, faults, injected))
            == 0
        )
    except Exception:
        say(f"{name} FAILED: {traceback.format_exc()}")
    finally:
        results.send((held, injected))


def run_side_by_side(names, seed, faults):
    context, pipes = multiprocessing.get_context("fork"), []
    for name in names:
        ours, theirs = context.Pipe(duplex=False)
        # As a daemon, it gets SIGTERM when this process exits.
        context.Process(target=run, args=(name, seed, faults, theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    return [pipe.recv() for pipe in pipes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--faults", type=int, default=1000, help="in all (default: 1000)")
    parser.add_argument("--work", choices=WORKS, action="append", help="(default: all)")
    options = parser.parse_args()
    names = options.work or list(WORKS)
    say(f"Seed {options.seed}")
    exit_on_signals()
    results = run_side_by_side(names, options.seed, math.ceil(options.faults / len(names)))

    total = sum((injected for _, injected in results), Counter())
    say(f"\n{'':<18}" + "".join(f"{name:>10}" for name in [*names, "all"]))
    columns = [*(injected for _, injected in results), total]
    for kind in sorted(total):
        say(f"{kind:<18}" + "".join(f"{injected[kind]:>10}" for injected in columns))
    failed = [name for name, (held, _) in zip(names, results, strict=True) if not held]
    verdict = f"FAILED: {', '.join(failed)}" if failed else "every promise held"
    say(f"\nSeed {options.seed}, {total.total()} faults: {verdict}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
