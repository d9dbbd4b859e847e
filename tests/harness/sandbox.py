"""The folder, processes and clean-up of one test, demo or cluster."""

import itertools
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from .process import Process
from .programs import baton_program, kubernetes_program
from .waiting import TIMEOUT


class Sandbox(ExitStack):
    """Closing it undoes everything that was started in it, newest first."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.processes = []
        self._serial = itertools.count(1)

    def path(self, name):
        """A path in the folder that has not been handed out before."""
        return self.folder / f"{next(self._serial):03}-{name}"

    def environment(self, extra=None):
        """Has nothing of the user's, so no program finds their cluster or proxy. None unsets."""
        base = {
            "PATH": os.environ["PATH"],
            "HOME": self.home,
            "LANG": "C.UTF-8",
            "GOGC": os.environ.get("GOGC"),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS"),
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        return {
            key: str(value) for key, value in (base | (extra or {})).items() if value is not None
        }

    def start(self, name, argv, env=None, graceful=False, **popen):
        """Starts a process. At the end it is killed or, if `graceful`, must obey SIGTERM."""
        process = Process(name, argv, self.path(f"{name}.log"), self.environment(env), **popen)
        self.processes.append(process)
        self.callback(process.assert_no_crash)
        self.callback(process.stop if graceful else process.kill)
        return process

    def run(self, argv, env=None, input="", status=0, timeout=TIMEOUT, **popen):
        """Runs a command to its end, which must be with `status` unless that is None."""
        name = Path(argv[0]).name
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self.start(name, argv, env, **pipes | popen)
        try:
            stdout, _ = process.popen.communicate(
                input.encode() if isinstance(input, str) else input, timeout
            )
        finally:
            process.kill()
        process.assert_no_crash()
        result = subprocess.CompletedProcess(
            argv, process.wait(), (stdout or b"").decode(errors="replace"), process.output()
        )
        if status is not None and result.returncode != status:
            raise AssertionError(
                f"{name} {' '.join(map(str, argv[1:]))} ended with status {result.returncode}, "
                f"not {status}:\n{result.stdout}{result.stderr}"
            )
        return result

    def start_baton(self, *args, name="baton", **options):
        """Starts Baton. It is stopped with SIGTERM, so that the leak check gets to run."""
        return self.start(name, [baton_program(), *args], graceful=True, **options)

    def baton(self, *args, kubeconfig=None, env=None, **options):
        env = {"KUBECONFIG": kubeconfig} | (env or {})
        return self.run([baton_program(), *args], env, **options)

    def kubectl(self, *args, kubeconfig, env=None, **options):
        env = {"KUBECONFIG": kubeconfig} | (env or {})
        return self.run([kubernetes_program("kubectl"), *args], env, **options)

    def logs(self, lines=40):
        """The title and last lines of each log that has any."""
        tails = ((str(process.log), process.tail(lines)) for process in self.processes)
        return [(title, text) for title, text in tails if text]
