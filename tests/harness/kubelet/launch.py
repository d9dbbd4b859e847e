"""Starting a container's process, in namespaces of its own."""

import json
import os
import re
import signal
import sys

from ..process import Process
from . import enter

_LISTEN_FLAG = re.compile(r"--?[\w-]*(address|addr|listen|bind)[\w-]*")
_WILDCARD = re.compile(r"(\w+://)?((0\.0\.0\.0|\[::\]|::)(:\d+)?|(\[\])?:\d+)")


def refuse_wildcards(argv):
    """Pods share this machine's network, so each must listen on its own address."""
    for word, following in zip(argv, [*argv[1:], ""], strict=True):
        flag, joined, value = word.partition("=")
        addresses = (value if joined else following).split(",")
        if _LISTEN_FLAG.fullmatch(flag) and any(map(_WILDCARD.fullmatch, addresses)):
            raise ValueError(f"{flag} would listen on every address; use $(POD_IP)")


def require_flags(args, listen_flags):
    for flag in listen_flags:
        if not any(word.partition("=")[0] == flag for word in args):
            raise ValueError(
                f"without {flag} it would not listen on its own address; use $(POD_IP)"
            )


class ContainerProcess(Process):
    """`mounts` are (path in the container, path on this machine, read-only).

    `network` is the pod's network namespace, if it has one.
    """

    def __init__(self, sandbox, name, argv, env, mounts, directory, network=None):
        if not network:
            refuse_wildcards(argv)
        root, plan = sandbox.path(f"{name}.root").resolve(), sandbox.path(f"{name}.json")
        root.mkdir()
        settings = {"root": root, "mounts": mounts, "directory": directory, "argv": argv}
        plan.write_text(json.dumps(settings | {"env": sandbox.environment(env)}, default=str))
        unshare = [
            *(network.enter if network else []),
            "unshare",
            "-rm" if os.geteuid() else "-m",
            "--pid",
        ]
        command = [*unshare, sys.executable, "-I", "-S", enter.__file__, plan]
        super().__init__(name, command, sandbox.path(f"{name}.log"), sandbox.environment())
        sandbox.processes.append(self)

    def pause(self):
        os.killpg(self.pid, signal.SIGSTOP)
        self._paused = True

    def resume(self):
        os.killpg(self.pid, signal.SIGCONT)
        self._paused = False

    def begin_kill(self):
        self.popen.send_signal(enter.KILL_REQUEST)
        self.popen.send_signal(signal.SIGCONT)

    def kill(self):
        """Returns once every process of the container has ended."""
        self.begin_kill()
        return self.wait()
