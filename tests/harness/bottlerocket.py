"""A double of Bottlerocket's update API, on a Unix socket."""

import json
import os
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler

_ARCH, _VARIANT = "x86_64", "aws-k8s-1.34"
_COMMANDS = {
    "/actions/refresh-updates": "refresh",
    "/actions/prepare-update": "prepare",
    "/actions/activate-update": "activate",
    "/actions/deactivate-update": "deactivate",
}
_ALLOWED_FROM = {
    "refresh": ("Idle", "Available", "Staged", "Ready"),
    "prepare": ("Available", "Staged"),
    "activate": ("Staged",),
    "deactivate": ("Ready",),
}


class Bottlerocket:
    """Serves at `path` until `sandbox` closes. A test may set these at any time:

    `available`: the published versions, newest first. `version_lock`: one of them, or "latest".
    `busy_time`: the seconds for which a command holds the lock.
    `failing`: the commands that are accepted and then fail, such as {"prepare"}.
    `reboot_reply`: 204, 500, or None for no answer. `reboot_delay`: seconds, or None for never.
    `rolls_back`: whether a new image fails to boot.
    `on_reboot`: what a reboot does; by default boot().

    `requests` has the method, path and status of each request.
    """

    def __init__(self, sandbox, path, version="1.20.0", available=("1.21.0", "1.20.0")):
        self.path, self.version, self.available = path, version, list(available)
        self.version_lock = "latest"
        self.busy_time = 0.1
        self.failing = set()
        self.reboot_reply, self.reboot_delay, self.rolls_back = 204, 0.0, False
        self.on_reboot = self.boot
        self.requests = []
        self._mutex = threading.RLock()
        self._server = self._status = self._written = self._work = None
        self._held = False
        self._timers = []
        sandbox.callback(self.power_off)
        self.listen()

    @classmethod
    def on_node(cls, sandbox, node, **options):
        """The API of a stand-in kubelet's node: they reboot together."""
        host = cls(sandbox, node.path("/run/api.sock"), **options)
        host.on_reboot = node.reboot
        node.on_power_off.append(host.power_off)
        node.on_boot.append(host.boot)
        return host

    @property
    def state(self):
        """None before the first action of a boot."""
        with self._mutex:
            self._finish_work()
            return self._status and self._status["update_state"]

    def listen(self):
        # The path of a socket may have only 107 bytes.
        folder = os.open(self.path.parent, os.O_PATH)
        try:
            self._server = _Server(f"/proc/self/fd/{folder}/{self.path.name}", _Handler)
        finally:
            os.close(folder)
        self._server.host = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def remove_socket(self):
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
            self.path.unlink(missing_ok=True)

    def power_off(self):
        with self._mutex:
            self.remove_socket()
            self._finish_work()
            self._work = None
            while self._timers:
                self._timers.pop().cancel()

    def boot(self):
        with self._mutex:
            self.power_off()
            if self.state == "Ready" and not self.rolls_back:
                self.version = self._written or self.version
            self._status = self._written = None
            self.listen()

    def run(self, *commands):
        """Acts as another caller: run("refresh", "prepare") leaves the host Staged."""
        with self._mutex:
            for command in commands:
                status = self._begin(command)
                assert status == 204, f"{command} was answered with {status}"
                self._finish_work(early=True)

    @contextmanager
    def locked(self):
        """Another caller holds the lock meanwhile."""
        self._held = True
        try:
            yield
        finally:
            self._held = False

    def answer(self, method, path):
        """Returns the status, None for no answer, and the JSON body if there is one."""
        with self._mutex:
            status, body = 404, None
            if (method, path) == ("GET", "/os"):
                status, body = 200, self._os()
            elif (method, path) == ("GET", "/updates/status"):
                if self._busy():
                    status = 423
                elif self._status:
                    status, body = 200, self._status
            elif (method, path) == ("POST", "/actions/reboot"):
                status = self.reboot_reply
            elif method == "POST" and path in _COMMANDS:
                status = self._begin(_COMMANDS[path])
            self.requests.append((method, path, status))
            return status, body and json.dumps(body)

    def schedule_reboot(self):
        with self._mutex:
            if self.reboot_delay is not None and self._server:
                timer = threading.Timer(self.reboot_delay, self.on_reboot)
                self._timers.append(timer)
                timer.start()

    def _os(self):
        return {
            "pretty_name": f"Bottlerocket OS {self.version} ({_VARIANT})",
            "variant_id": _VARIANT,
            "version_id": self.version,
            "build_id": "0123abcd",
            "arch": _ARCH,
        }

    def _busy(self):
        self._finish_work()
        return self._held or self._work

    def _begin(self, command):
        if self._busy():
            return 423
        self._status = self._status or {
            "update_state": "Idle",
            "available_updates": [],
            "chosen_update": None,
            "active_partition": {"image": _image(self.version), "next_to_boot": True},
            "staging_partition": None,
            "most_recent_command": None,
        }
        if self._status["update_state"] not in _ALLOWED_FROM[command]:
            return 409
        if command == "prepare" and not self._status["chosen_update"]:
            return 404
        self._work = command, time.monotonic() + self.busy_time
        return 204

    def _finish_work(self, early=False):
        if not self._work or (time.monotonic() < self._work[1] and not early):
            return
        (command, _), self._work = self._work, None
        failed = command in self.failing
        if not failed:
            self._carry_out(command, self._status)
        elif command == "refresh" and self._status["update_state"] == "Available":
            self._status["update_state"] = "Idle"  # The old choice stays.
        self._status["most_recent_command"] = {
            "cmd_type": command,
            "cmd_status": "Failed" if failed else "Success",
            "timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z"),
            "exit_status": int(failed),
            "stderr": f"could not {command} the update" if failed else "",
        }

    def _carry_out(self, command, status):
        if command == "refresh":
            choice = self._choose()
            status["available_updates"] = list(self.available)
            status["chosen_update"] = choice and _image(choice)
            if status["update_state"] in ("Idle", "Available"):
                status["update_state"] = "Available" if choice else "Idle"
        elif command == "prepare":
            # The real one also chooses afresh, yet records the choice of the last refresh.
            self._written = self._choose() or self._written
            status["staging_partition"] = {"image": status["chosen_update"], "next_to_boot": False}
            status["update_state"] = "Staged"
        else:
            activated = command == "activate"
            status["staging_partition"]["next_to_boot"] = activated
            status["active_partition"]["next_to_boot"] = not activated
            status["update_state"] = "Ready" if activated else "Staged"

    def _choose(self):
        allowed = (each for each in self.available if self.version_lock in ("latest", each))
        choice = next(allowed, None)
        return None if choice == self.version else choice


def _image(version):
    return {"arch": _ARCH, "version": version, "variant": _VARIANT}


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.close_connection = True  # So that no connection outlasts a reboot.
        status, body = self.server.host.answer(self.command, self.path)
        if status:
            with suppress(OSError):  # Tests kill the caller.
                self._reply(status, body)
        if (self.command, self.path) == ("POST", "/actions/reboot"):
            self.server.host.schedule_reboot()

    do_POST = do_GET

    def _reply(self, status, body):
        self.send_response_only(status)
        self.send_header("Connection", "close")
        data = b"" if status == 204 else (body or self.responses[status][0]).encode()
        if data:
            self.send_header("Content-Type", "application/json" if body else "text/plain")
            self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)
