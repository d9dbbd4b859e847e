"""Runs tests/tools/kube_probe, which shows Baton's Kubernetes client at work."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .programs import ROOT

FAILED = 3
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def probe_program():
    path = Path(os.environ.get("BATON") or ROOT / "build/baton").absolute().with_name("kube_probe")
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: run make test")
    return path


@dataclass
class Reply:
    status: int
    sent: bool
    text: str


class Probe:
    """`flags` precede each command; `wrapper` is a command that runs the probe."""

    def __init__(self, sandbox, kubeconfig, *flags, env=None, wrapper=()):
        self._sandbox = sandbox
        self._argv = [*wrapper, probe_program(), *flags]
        self._env = {"KUBECONFIG": kubeconfig} | (env or {})

    def run(self, *args, **options):
        return self._sandbox.run([*self._argv, *args], self._env, **options).stdout

    def refusal(self, *args):
        """The message of a command that must fail."""
        argv = [*self._argv, *(args or ("get", "/api"))]
        return self._sandbox.run(argv, self._env, status=FAILED).stderr

    def start(self, *args, **popen):
        """Starts a command that ends with its input, so that the leak check gets to run."""
        popen = {"stdin": subprocess.PIPE} | popen
        process = self._sandbox.start("kube_probe", [*self._argv, *args], self._env, **popen)
        running = Running(process)
        self._sandbox.callback(running.finish)
        return running

    def session(self):
        """One client, for a series of calls."""
        return self.start("calls")

    def user(self):
        return self.session().user()


class Running:
    def __init__(self, process):
        self.process = process
        self._read = 0

    def lines(self):
        return self.process.output().split("\n")[:-1]

    def send(self, line):
        self.process.popen.stdin.write(f"{line}\n".encode())
        self.process.popen.stdin.flush()

    def until(self, prefix):
        """The lines since the last call, up to the first that starts with `prefix`."""

        def found():
            lines = self.lines()[self._read :]
            ends = (lines[: i + 1] for i, line in enumerate(lines) if line.startswith(prefix))
            return next(ends, None)

        lines = self.process.wait_until(found, f"a line that starts with {prefix!r}")
        self._read += len(lines)
        return lines

    def call(self, method, path, body=""):
        self.send(f"{method} {path} {body}")
        status, sent, text = self.until(tuple("012345"))[-1].split(" ", 2)
        return Reply(int(status), sent == "sent", text)

    def identity(self):
        reply = self.call("POST", WHO_AM_I, "{}")
        assert reply.status == 201, reply
        return json.loads(reply.text)["status"]["userInfo"]

    def user(self):
        """The name that the server knows the client by; for a service account, its last part."""
        return self.identity()["username"].split(":")[-1]

    def finish(self):
        if self.process.popen.stdin:
            self.process.popen.stdin.close()
        self.process.wait()
