"""Two versions of an operator from operator_patterns.py, and the check that they lose nothing."""

import itertools
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from . import operator_patterns
from .handoff_checker import HandoffChecker
from .handoff_env import HandoffEnv
from .keys import KEYS
from .operator import CHILD_LABEL
from .operator_patterns import CHILD_KINDS, PAUSE_ANNOTATION, RENDERED, SERIAL, SUCCEEDED, widget_of
from .programs import ROOT
from .resources import CONFIG_MAPS, DEPLOYMENTS, LEASES, SECRETS
from .supervisor import Supervisor
from .waiting import wait_for

NAMES = ("a", "b", "c")
OTHER = {"blue": "green", "green": "blue"}
TIMINGS = {
    "lease_duration": "6s",
    "write_timeout": "1s",
    "quiet_period": "20ms",
    "quiet_timeout": "300ms",
    "restart_interval": "200ms",
}
VIEWS = {
    "hidden": {},
    "paused": {"pause_annotation": f"{PAUSE_ANNOTATION}=true"},
    "visible": {"view": "visible"},
}


def _losses(checker):
    """How often each version lost each widget to another."""
    return Counter(
        (old, name)
        for name, history in checker.histories.items()
        for old, new in itertools.pairwise(filter(None, history.owners))
        if old != new
    )


class Case:
    """Two versions of one operator. Blue is the default owner, and starts with every widget.

    `flags(version)` returns more of that version's sidecar flags.
    """

    def __init__(
        self,
        sandbox,
        cluster,
        namespace,
        widgets,
        pattern,
        view,
        seed,
        restarts=True,
        flags=lambda _: {},
    ):
        self.pattern, self.view, self.restarts = pattern, view, restarts
        self.random = random.Random(f"{pattern.__name__} {view} {restarts} {seed}")
        _, key = pattern.tie
        tie = {"child_label" if key == CHILD_LABEL else "child_annotation": key}
        self.env = HandoffEnv(sandbox, cluster, namespace, widgets, **TIMINGS, **VIEWS[view], **tie)
        self.api = self.env.api
        self.serials = dict.fromkeys(NAMES, 0)  # Of the living widgets.
        self.desired = dict.fromkeys(NAMES, "blue")
        self.obsolete_at = {}  # By the name of a child, or of a widget for all its children.
        self.operators = {}
        self._sandbox, self._cluster, self._flags = sandbox, cluster, flags
        self._turns = itertools.count()
        self._processes = []
        self._whole_audit = self.env.audit
        self._losses = Counter()  # By version and widget, from before the last restore of etcd.

        self.api.create(CONFIG_MAPS, RENDERED)
        for name in NAMES:
            self.env.create(name, spec={"serial": 0})
        for version in OTHER:
            self._start(version)
            self.settle()
        self.first_uids = self._uids()
        assert f"listed {list(NAMES)}" in self._processes[0].output(), "H5: a short first list"

    def _start(self, version):
        def start():
            kubeconfig = self.env.sidecars[version].kubeconfig
            argv = [
                sys.executable,
                "-m",
                "harness.operator_patterns",
                self.pattern.__name__,
                version,
            ]
            argv += [kubeconfig, self.api.namespace, self.env.resource.group]
            env = {"PYTHONPATH": ROOT / "tests"}
            process = self._sandbox.start(version, argv, env, stdin=subprocess.PIPE, bufsize=0)
            self._sandbox.callback(process.popen.stdin.close)
            self._processes.append(process)
            return process

        operator = self.operators[version] = Supervisor(self._sandbox, start)
        command = operator.command if self.restarts else None
        self.env.sidecar(version, restart_command=command, **self._flags(version))
        operator.restart()
        self.wait_for_line(version, "started")
        wait_for(lambda: self.api.find(LEASES, "baton-test"), "a default owner")

    def close(self):
        for operator in self.operators.values():
            operator.stop()

    def wait_for_line(self, version, line, process=None):
        """Also returns if the process is replaced."""
        process = process or self.operators[version].process
        wait_for(
            lambda: f"{line}\n" in process.output() or self.operators[version].process != process,
            f"{version} to print {line}",
            interval=0.01,
        )

    def run_queue(self, version):
        self.wait_for_line(version, *self.start_queue(version))

    def start_queue(self, version):
        """Returns the line that says when the queue has run, and the process that prints it."""
        process, turn = self.operators[version].process, next(self._turns)
        with suppress(BrokenPipeError):
            process.popen.stdin.write(f"{turn}\n".encode())
        return f"worked {turn}", process

    def ask_move(self, name):
        self.desired[name] = OTHER[self.desired[name]]
        self.env.set_desired_owner(name, self.desired[name])

    def move(self, name):
        self.ask_move(name)
        wait_for(lambda: self._is_reconciled(name), f"{self.desired[name]} to reconcile {name}")

    def change(self, name):
        """Its operator must then update two children, create one and delete one."""
        self.obsolete_at[f"{name}-{self.serials[name]}"] = time.time()
        self.serials[name] += 1
        self.api.patch(self.env.resource, name, {"spec": {"serial": self.serials[name]}})

    def kill_operator(self, version):
        self.operators[version].restart()

    def kill_sidecar(self, version):
        self.env.sidecars[version].process.kill()
        self.env.sidecars[version].start()

    def run_worst_order(self):
        """Each version's queue runs just after it has got what it took for gone."""
        if self.pattern is operator_patterns.PeriodicSweep:
            self.run_queue("green")  # This turn only plans.
        self.move("a")
        self.run_queue("green")
        if self.view == "hidden":
            self.wait_for_line("blue", "gone a")
        if self.random.random() < 0.5:
            self.kill_sidecar("blue")
        self.move("a")
        self.run_queue("blue")

    def run_seeded_order(self):
        steps = [(self.move, NAMES), (self.ask_move, NAMES), (self.change, NAMES)] * 3
        steps += [(self.run_queue, list(OTHER))] * 4
        steps += [(self.kill_operator, list(OTHER)), (self.kill_sidecar, list(OTHER))]
        self.random.shuffle(steps)
        for step, choices in steps:
            argument = self.random.choice(choices)
            print(step.__name__, argument)
            step(argument)

    def settle(self):
        """Waits for every move, every rightful update and, with restarts, every rightful delete."""
        for name, serial in self.serials.items():
            wait_for(partial(self._is_reconciled, name), f"{name} to be reconciled")
            wanted = {(str(kind), name, serial) for kind in (DEPLOYMENTS, SECRETS)}
            wanted.add((str(CONFIG_MAPS), f"{name}-{serial}", serial))
            holds = wanted.__eq__ if self.restarts else wanted.issubset
            wait_for(
                lambda holds=holds, name=name: holds(self.children(name)),
                f"the children of {name} to be {wanted}",
            )

    def gather(self, version):
        """Gives one version everything, as the end of a rollout does."""
        for name in self.serials:
            if self.desired[name] != version:
                self.ask_move(name)
        self.api.patch(
            LEASES, "baton-test", {"metadata": {"labels": {KEYS.desired_label: version}}}
        )
        self.env.wait_for_owner("baton-test", version, LEASES)
        self.settle()

    def wait_until_rendered(self):
        wanted = {name: str(serial) for name, serial in self.serials.items()}
        wait_for(lambda: self.api.get(CONFIG_MAPS, RENDERED).get("data") == wanted, f"{wanted}")

    def delete_a_widget(self):
        """Its teardown must land. A restart empties the queue, so then the next widget is tried."""
        assert any(self._is_torn_down(name) for name in NAMES), "no teardown ever landed"

    def _is_torn_down(self, name):
        version = self.desired[name]
        process = self.operators[version].process
        self.wait_for_line(version, "started", process)
        self.obsolete_at[name] = time.time()
        del self.serials[name]
        self.api.delete(self.env.resource, name)
        sweeps = self.pattern in (operator_patterns.SweepAtStart, operator_patterns.PeriodicSweep)
        if self.pattern is operator_patterns.SweepAtStart:
            self.kill_operator(version)

        def is_gone():
            return not any(self.api.find(kind, name) for kind in (DEPLOYMENTS, SECRETS))

        def has_ended():
            self.run_queue(version)
            return is_gone() or (not sweeps and self.operators[version].process != process)

        wait_for(has_ended, f"the teardown of {name}")
        return is_gone()

    def restore_etcd(self, backup):
        """Checks the history so far, and goes on from the state in the backup."""
        self._cluster.stop_apiserver(kill=True)
        self._losses += _losses(self._verify_writes())
        self._losses.update(itertools.product(OTHER, NAMES))
        # Kubernetes advises a restart of every client. Baton must do without one.
        for version in OTHER:
            self.kill_operator(version)
        self.env.audit = self._cluster.audit_log()
        self._cluster.restore_etcd(backup)
        wait_for(lambda: self.api.answers(self.env.resource.path()), "the widgets again")
        # These patches show the new log who owns each widget.
        note = {"metadata": {"annotations": {"example.com/restored": str(time.time())}}}
        for widget in self.api.list(self.env.resource):
            self.api.patch(self.env.resource, widget["metadata"]["name"], note)
        for name in self.serials:
            self.serials[name] = self.env.get(name)["spec"]["serial"]
            self.obsolete_at.pop(f"{name}-{self.serials[name]}", None)
            self.env.set_desired_owner(name, self.desired[name])

    def verify(self):
        gone = Counter(self._printed("gone"))
        losses = self._losses + _losses(self._verify_writes())
        unfounded = [each for each in gone - losses if each[1] in self.serials]
        assert not unfounded, f"H5: shown as deleted with no move: {unfounded}"
        self._verify_successes()
        kept = {key: uid for key, uid in self.first_uids.items() if key[1] in self.serials}
        assert kept.items() <= self._uids().items()

    def _printed(self, word):
        """The version and the further words of each whole line that begins with that word."""
        return [
            (process.name, *line.split()[1:])
            for process in self._processes
            for line in process.output().split("\n")[:-1]
            if line.startswith(f"{word} ")
        ]

    def _verify_successes(self):
        """H6: the API server has stored each write that an operator was told had succeeded."""
        told = Counter(self._printed(SUCCEEDED))
        # The log may lack the end of a request that was only just answered.
        stored = Counter(
            (request.user, request.verb, request.uri.partition("?")[0])
            for request in self._whole_audit.requests(dry_run=False, by_baton=False)
            if (request.status or 200) < 300
        )
        assert told and not told - stored, f"H6: {told - stored}"

    def _verify_writes(self):
        audit, namespace = self.env.audit, self.api.namespace
        cut_short = audit.requests(namespace=namespace, verb="patch", status=504, by_baton=True)
        checker = HandoffChecker(
            audit, self.env.resource, namespace, tie=widget_of, cut_short=cut_short
        )
        assert not checker.overlaps(), f"H1: {checker.overlaps()}"

        def was_obsolete(name, write):
            return self.obsolete_at.get(name, float("inf")) < write.request.completed

        for write in checker.writes:
            name = write.request.name or write.metadata["name"]
            scaled_to_zero = write.object.get("kind") in ("Deployment", "Scale") and not (
                write.object["spec"].get("replicas")
            )
            if scaled_to_zero or write in checker.deletes():
                widget = name.partition("-")[0]
                assert was_obsolete(name, write) or was_obsolete(widget, write), f"H5: {write}"
            if name == RENDERED and write.user in OTHER:
                living = {each for each in NAMES if not was_obsolete(each, write)}
                assert living <= write.object.get("data", {}).keys(), f"H5: {write}"
            assert PAUSE_ANNOTATION not in write.metadata.get("annotations", {})
        return checker

    def children(self, name):
        return {
            (str(kind), child["metadata"]["name"], int(child["metadata"]["annotations"][SERIAL]))
            for kind in CHILD_KINDS
            for child in self.api.list(kind)
            if widget_of(child) == name
        }

    def _uids(self):
        return {
            (str(kind), child["metadata"]["name"]): child["metadata"]["uid"]
            for kind in (DEPLOYMENTS, SECRETS)
            for child in self.api.list(kind)
        }

    def _is_reconciled(self, name):
        widget = self.env.get(name)
        status = widget.get("status", {})
        return (
            KEYS.owner(widget) == status.get("operatorVersion") == self.desired[name]
            and status["observedGeneration"] == widget["metadata"]["generation"]
        )
