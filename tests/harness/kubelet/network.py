"""A network for pods, inside a network namespace that has no route out."""

import ctypes
import itertools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from pathlib import Path

GATEWAY = "10.244.0.1"  # The test process, as pods reach it.

_BRIDGE = "pods"
_BRIDGED = ip_network("10.244.0.0/16")
_LOCAL = ip_network("10.245.0.0/16")
_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000


class Network:
    """Moves this process into a new network namespace. Make it before any thread is started.

    A pod that runs programs gets a namespace of its own, on a bridge. Any other gets an address
    of this process, so that the test can answer for it.
    """

    def __init__(self):
        if os.geteuid():
            _become_root_of_a_user_namespace()
        _unshare(_CLONE_NEWNET)
        ip(
            "link set lo up",
            # Without an address of its own, a bridge takes a new one as pods come and go.
            f"link add {_BRIDGE} address 02:00:00:00:00:01 type bridge",
            f"address add {GATEWAY}/{_BRIDGED.prefixlen} dev {_BRIDGE}",
            f"link set {_BRIDGE} up",
            f"route add local {_LOCAL} dev lo",
        )
        self._bridged, self._local = itertools.count(2), itertools.count(1)

    def local_address(self):
        return str(_LOCAL[next(self._local)])

    def add_namespace(self):
        number = next(self._bridged)
        return PodNamespace(f"pod{number}", str(_BRIDGED[number]))


class PodNamespace:
    """`enter` is a command that runs its arguments in the namespace."""

    def __init__(self, link, address):
        self.address = address
        self._allowed, self._rules = None, []
        with ThreadPoolExecutor(max_workers=1) as thread:
            self._file = thread.submit(_open_new_namespace).result()
        path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"
        self.enter = ["nsenter", f"--net={path}"]
        ip(
            f"link add {link} type veth peer name eth0 netns {path}",
            f"link set {link} master {_BRIDGE} up",
        )
        ip(
            "link set lo up",
            f"address add {address}/{_BRIDGED.prefixlen} dev eth0",
            "link set eth0 up",
            f"route add {_LOCAL} via {GATEWAY}",
            within=self.enter,
        )

    def restrict(self, allowed):
        """Lets through only TCP to these (address or None, port) pairs, or with None all."""
        if allowed == self._allowed:
            return
        rules = [
            f"priority 10 to {address or 'all'} ipproto tcp dport {port} lookup main"
            for address, port in allowed or ()
        ] + ([] if allowed is None else ["priority 20 unreachable"])
        ip(
            *(f"rule add {rule}" for rule in rules if rule not in self._rules),
            *(f"rule del {rule}" for rule in self._rules if rule not in rules),
            within=self.enter,
        )
        self._allowed, self._rules = allowed, rules

    def close(self):
        """The namespace and its link go with its last process."""
        self._file.close()


def _open_new_namespace():
    """Moves only the calling thread."""
    _unshare(_CLONE_NEWNET)
    return open("/proc/thread-self/ns/net", "rb")


def _become_root_of_a_user_namespace():
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    _unshare(_CLONE_NEWUSER)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def _unshare(flags):
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), f"unshare: {os.strerror(ctypes.get_errno())}")


def ip(*commands, within=()):
    subprocess.run([*within, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
