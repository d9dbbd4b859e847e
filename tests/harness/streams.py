"""The streaming endpoints of a kubelet, which the real API server passes requests on to."""

import queue
import socketserver
import threading
from contextlib import suppress

from .cluster import unique
from .ports import LOOPBACK
from .raw_requests import read_head
from .resources import PODS, Resource

NODES = Resource("", "v1", "nodes", "Node", False)


class StreamingNode:
    """Switches to any protocol that is asked for and echoes it. Logs are what `log` is given."""

    def __init__(self, sandbox, cluster):
        self.name = unique("node")
        self.log = queue.Queue()
        server = socketserver.ThreadingTCPServer((LOOPBACK, 0), _Handler)
        server.daemon_threads = True
        server.node = self
        server.socket = (
            cluster.authority.server()
            .server_context()
            .wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        sandbox.callback(server.server_close)
        sandbox.callback(server.shutdown)
        sandbox.callback(self.log.put, None)
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_address[1]}},
        }
        cluster.api.create(NODES, {"metadata": {"name": self.name}, "status": status})
        sandbox.callback(cluster.api.delete, NODES, self.name)

    def run(self, api, pod):
        spec = {"nodeName": self.name, "containers": [{"name": "db", "image": "db"}]}
        return api.create(PODS, pod | {"spec": spec})


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError, AssertionError):
            head = read_head(self.request)
            headers = dict(line.lower().split(": ", 1) for line in head.splitlines()[1:-1])
            if "upgrade" in headers:
                self._echo(headers["upgrade"])
            else:
                self._send_log()

    def _echo(self, protocol):
        reply = f"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: {protocol}"
        self.request.sendall(f"{reply}\r\n\r\n".encode())
        while data := self.request.recv(65536):
            self.request.sendall(data)

    def _send_log(self):
        self.request.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        while line := self.server.node.log.get():
            self.request.sendall(line)
