"""A loopback TCP relay whose network can be broken."""

import socket
import struct
import threading
import time
from contextlib import suppress

from .ports import LOOPBACK, reserve_port


class Relay:
    """Forwards `url` to a loopback port until `sandbox` closes. `accepted` counts connections."""

    def __init__(self, sandbox, target_port):
        self.port = reserve_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.accepted = 0
        self._target = (LOOPBACK, target_port)
        self._lock = threading.Lock()
        self._links = set()
        self._cut = False
        self._delay = 0.0
        self._flowing = threading.Event()
        self._flowing.set()
        self._listener = socket.create_server((LOOPBACK, self.port))
        self._acceptor = _spawn(self._accept)
        sandbox.callback(self._close)

    def cut(self):
        """Resets every connection, and each new one."""
        with self._lock:
            self._cut = True
            for link in self._links:
                link.reset()
        self._flowing.set()

    def black_hole(self):
        """Keeps connections open and accepts new ones, but passes nothing on."""
        self._flowing.clear()

    def strand(self):
        """Silences the present connections for good, as a NAT does that forgot them."""
        with self._lock:
            for link in self._links:
                link.stranded = True

    def half_close(self, towards_client):
        """Ends one direction of the present connections, as if that side's peer had."""
        with self._lock:
            for link in self._links:
                link.half_close(towards_client)

    def lose_answers(self):
        """The present connections still carry requests, but never again an answer."""
        with self._lock:
            for link in self._links:
                link.deaf = True

    def delay(self, seconds):
        """Holds each piece of data that long, in both directions."""
        self._delay = seconds

    def restore(self):
        """Restores the network. What a black hole held back is now delivered, late."""
        self._cut = False
        self._delay = 0.0
        self._flowing.set()

    def _close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                _spawn(self._serve, client)

    def _serve(self, client):
        with client, socket.socket() as server:
            link = _Link(client, server)
            with self._lock:
                if self._cut or server.connect_ex(self._target):
                    link.reset()
                    return
                self._links.add(link)
            answers = _spawn(self._pump, link, server, client)
            self._pump(link, client, server)
            answers.join()
            if link.stranded:
                link.broken.wait()
            with self._lock:
                self._links.remove(link)

    def _pump(self, link, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while True:
                data = source.recv(65536)
                if self._delay:
                    time.sleep(self._delay)
                self._flowing.wait()
                if link.stranded or link.broken.is_set():
                    return
                if not data:
                    sink.shutdown(socket.SHUT_WR)
                    return
                if not (link.deaf and sink is link.client):
                    sink.sendall(data)
        except OSError:
            self._flowing.wait()
            if not link.stranded:
                link.reset()


class _Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.stranded = self.deaf = False
        self.broken = threading.Event()

    def half_close(self, towards_client):
        with suppress(OSError):
            (self.client if towards_client else self.server).shutdown(socket.SHUT_WR)

    def reset(self):
        """Wakes the pumps. With no time to linger, the close that follows sends a reset."""
        self.broken.set()
        for sock in (self.client, self.server):
            with suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                sock.shutdown(socket.SHUT_RD)


def _spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
