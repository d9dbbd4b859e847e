"""Rolls Deployments over to a newer stock controller manager while they are being changed."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.controllers import previewed_controller_manager
from harness.programs import kubernetes_program
from harness.resources import DEPLOYMENTS
from harness.sandbox import Sandbox
from harness.scenario import RELEASES, Scenario
from harness.sidecar import TEST_TIMINGS
from harness.waiting import wait_for

COUNT = 200
OPERATOR = "deployment-controller"
CHANGES_PER_SECOND = 25
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def say(text=""):
    print(text, flush=True)


def version(owner_id):
    program = kubernetes_program("kube-controller-manager", RELEASES[owner_id])
    return subprocess.check_output([program, "--version"], text=True).split()[-1]


def spread(seconds):
    if not seconds:
        return "none measured"
    return f"median {statistics.median(seconds) * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms"


def report(checker, changes):
    """Prints the figures, and returns whether every promise held."""
    faults = {
        "Deployments not moved": [
            n for n, h in checker.histories.items() if h.owners[-1] != "green"
        ],
        "Overlapping writers": checker.overlaps(),
        "Changes never reconciled": checker.unreconciled(),
        "Baton keys on ReplicaSets": checker.keys_on_children(),
        "Objects deleted": checker.deletes(),
    }
    writes = sum(len(history.operator_writes) for history in checker.histories.values())
    say(f"\nFrom the API server's audit log ({changes} changes, {writes} writes by operators):")
    for title, found in faults.items():
        say(f"  {title:<34}{len(found)}")
    gaps = checker.gaps()
    first_writes = [gap.first_write for gap in gaps if gap.first_write is not None]
    say(f"  {'Gap per Deployment, no operator':<34}{spread([gap.handover for gap in gaps])}")
    say(f"  {'Until the first write by green':<34}{spread(first_writes)}")
    for title, found in faults.items():
        if found:
            print(f"{title}: {str(found)[:1000]}", file=sys.stderr)
    return not any(faults.values())


def demo(sandbox):
    say("Starting etcd and kube-apiserver on loopback")
    cluster = Cluster(sandbox)
    namespace = cluster.create_namespace("demo")
    kubeconfig = cluster.kubeconfig("admin", namespace=namespace)
    scenario = Scenario(sandbox, cluster, namespace)
    flags = dict.fromkeys(TEST_TIMINGS) | {"log_level": None, "operator": OPERATOR}
    # This controller acts only through the API. Under the hidden view it would need a restart
    # before it could scale an old ReplicaSet of a gained Deployment to zero.
    flags["view"] = "visible"
    terminal = {name: os.environ.get(name) for name in ("TERM", "NO_COLOR", "COLUMNS")}

    def baton(*args, program=()):
        say(f"\n$ baton {' '.join(args)}{' kube-controller-manager ...' if program else ''}")
        sandbox.baton(
            *args, *program, kubeconfig=kubeconfig, env=terminal, stdout=None, stderr=None
        )

    say("Applying `baton install`, and starting the controller with the permissions that it prints")
    Controller(sandbox, Installation(sandbox, cluster, "rollout", [DEPLOYMENTS]))
    say(f"Creating {COUNT} Deployments")
    names = scenario.create(COUNT)
    say(f"Starting blue: kube-controller-manager {version('blue')}, behind a sidecar")
    scenario.start("blue", **flags)
    scenario.wait_for_owner("blue")
    scenario.settle()
    baton(
        "preview", "--resource", str(DEPLOYMENTS), "--quiet-period", "2s", "--",
        program=previewed_controller_manager(["deployment"]),
    )  # fmt: skip
    say(f"\nStarting green: kube-controller-manager {version('green')}, behind a sidecar")
    scenario.start("green", **flags)
    scenario.settle()
    baton("status", str(DEPLOYMENTS))

    say(f"\nChanging {CHANGES_PER_SECOND} Deployments a second from now on")
    churn = scenario.churn(names, CHANGES_PER_SECOND, leaving="blue")
    wait_for(lambda: churn.changes >= CHANGES_PER_SECOND, "the changes to begin")
    # No pod runs here, so no Deployment becomes Available. Progressing needs only its controller.
    baton(
        "rollout", "start", OPERATOR, "--to", "green", "--waves", "1,25%,100%", "--soak", "2s",
        "--settle", "1s", "--max-in-flight", "50", "--health", "Progressing", "--watch",
    )  # fmt: skip
    churn.stop()
    with suppress(AssertionError):  # What stays behind is counted in the report.
        scenario.settle(timeout=20)
    baton("status", str(DEPLOYMENTS))
    return report(scenario.checker(), churn.changes)


def interrupt(number, _frame):
    for each in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main():
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    with tempfile.TemporaryDirectory(prefix="baton-demo-") as folder, Sandbox(folder) as sandbox:
        try:
            return 0 if demo(sandbox) else 1
        except Exception:
            for title, text in sandbox.logs(lines=10):
                print(f"--- {title}\n{text}", file=sys.stderr)
            raise


if __name__ == "__main__":
    sys.exit(main())
