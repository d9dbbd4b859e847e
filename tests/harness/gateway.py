"""What may stand between a client and the real API server: a gateway, or an HTTP proxy."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from .kubeconfig import inline, write_kubeconfig
from .ports import LOOPBACK
from .waiting import TIMEOUT


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, sandbox, handler, host=LOOPBACK):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), handler)
        self.port = self.server_address[1]
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        sandbox.callback(self.server_close)
        sandbox.callback(self.shutdown)
        sandbox.callback(self.closing.set)

    def server_bind(self):
        """Without the name look-up of the base class."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_):
        pass


@dataclass
class Request:
    method: str
    target: str
    path: str
    query: dict
    headers: http.client.HTTPMessage
    body: bytes
    connection: int
    time: float


class Exchange(_Handler):
    """One connection to a Gateway. `seen` is its current request."""

    def serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.seen = Request(
            *(self.command, self.path, url.path, dict(parse_qsl(url.query)), self.headers, body),
            connection=self.client_address[1],
            time=time.monotonic(),
        )
        self.server.requests.append(self.seen)
        self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._head(status, {"Content-Length": len(body)} | (headers or {}))
        self.wfile.write(body)

    def stream(self, pieces, status=200, content_type="application/json"):
        self._head(status, {"Transfer-Encoding": "chunked", "Content-Type": content_type})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def hang_up(self):
        self.close_connection = True

    def stay_silent(self):
        self.server.closing.wait()
        self.hang_up()

    def forward(self, target=None, **headers):
        """Passes the request on to the API server, as the administrator."""
        api, seen = self.server.cluster.api, self.seen
        kept = {key: seen.headers[key] for key in ("Accept", "Content-Type") if key in seen.headers}
        upstream = http.client.HTTPSConnection(api.server.netloc, timeout=TIMEOUT, context=api.tls)
        with closing(upstream):
            upstream.request(seen.method, target or seen.target, seen.body or None, kept | headers)
            reply = upstream.getresponse()
            self.stream(iter(reply.read1, b""), reply.status, reply.headers["Content-Type"])

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class Gateway(_Server):
    """Serves HTTPS, records `requests`, and calls `answer(exchange)`, which by default forwards."""

    def __init__(self, sandbox, cluster, names=(f"IP:{LOOPBACK}",), host=LOOPBACK):
        self.cluster = cluster
        self.requests = []
        self.server_names = []
        self.answer = Exchange.forward
        self._sandbox = sandbox
        self._tls = cluster.authority.server(names).server_context()
        self._tls.sni_callback = lambda _, name, __: self.server_names.append(name)
        super().__init__(sandbox, Exchange, host)
        self.url = f"https://{f'[{host}]' if ':' in host else host}:{self.port}"

    def finish_request(self, request, client_address):
        with suppress(OSError), self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def kubeconfig(self, user=None, **cluster):
        authority = inline(self.cluster.authority.certificate)
        cluster = {"server": self.url, "certificate-authority-data": authority} | cluster
        path = self._sandbox.path("gateway.kubeconfig")
        return write_kubeconfig(path, cluster, user or {"token": "gateway-token"})

    def watches(self):
        return [request for request in self.requests if "watch" in request.query]


class _Tunnel(_Handler):
    def do_CONNECT(self):
        self.server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
        self.close_connection = True
        self.send_response(self.server.status)
        self.end_headers()
        if self.server.status != 200:
            return
        with socket.create_connection((LOOPBACK, self.server.target_port)) as upstream:
            answers = threading.Thread(target=_pump, args=[upstream, self.connection], daemon=True)
            answers.start()
            _pump(self.connection, upstream)
            answers.join()


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class HttpProxy(_Server):
    """Records `tunnels`, and leads each to one loopback port, whatever address it asks for."""

    def __init__(self, sandbox, target_port):
        self.target_port = target_port
        self.tunnels = []
        self.status = 200
        super().__init__(sandbox, _Tunnel)
        self.url = f"http://{LOOPBACK}:{self.port}"
