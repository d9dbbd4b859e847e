"""Keeps an operator's process, and starts it again when a sidecar's --restart-command asks."""

import shlex
import socketserver
import sys
import threading
import time

from .ports import LOOPBACK

_ASK = "import socket, sys; sys.exit(not socket.create_connection({address}).recv(1))"


class Supervisor:
    """`start()` returns a new Process. The first is started by calling restart()."""

    def __init__(self, sandbox, start):
        self.process = None
        self.asked = 0  # How often the command has run.
        self.killed_at = 0.0  # In seconds since the epoch.
        self._start = start
        self._lock = threading.Lock()
        self._stopped = False
        server = socketserver.TCPServer((LOOPBACK, 0), self._serve)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        sandbox.callback(server.server_close)
        sandbox.callback(server.shutdown)
        ask = _ASK.format(address=server.server_address)
        self.command = shlex.join([sys.executable, "-ISc", ask])

    def restart(self):
        """Returns once the old process has ended. The new one may not have begun its work."""
        with self._lock:
            if self.process:
                self.killed_at = time.time()
                self.process.kill()
            if not self._stopped:
                self.process = self._start()

    def stop(self):
        """Call it before the sandbox closes, so that no process starts meanwhile."""
        self._stopped = True
        self.restart()

    def _serve(self, connection, *_):
        self.restart()
        self.asked += 1
        connection.sendall(b"\n")
