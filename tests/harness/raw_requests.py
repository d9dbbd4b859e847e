"""For tests that play the operators themselves."""

import contextlib
import http.client
import socket
import ssl

from .resources import owner_reference
from .waiting import TIMEOUT

WAIT = ("--wait", "--timeout", "50s")


def child(name, parent, **more):
    return {"metadata": {"name": name, "ownerReferences": [owner_reference(parent)]}} | more


def connect(api, narrow=False):
    """A raw TLS connection to the server of an Api. The kernel buffers little of a `narrow` one."""
    address = (api.server.hostname, api.server.port)
    plain = socket.socket()
    plain.settimeout(TIMEOUT)
    if narrow:
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    plain.connect(address)
    return api.tls.wrap_socket(plain, server_hostname=address[0])


def send_raw(api, data):
    """Sends bytes as they are, and returns the reply's status code and body."""
    with connect(api) as connection:
        # A server that refuses an oversized request answers and closes without reading the rest.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            connection.sendall(data)
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply.status, reply.read()


def request_head(api, method, path, **headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost"]
    lines += [f"{k.replace('_', '-')}: {v}" for k, v in (api.headers | headers).items()]
    return "\r\n".join([*lines, "", ""]).encode()


def read_head(connection):
    """Reads no byte past the end of the headers."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        assert byte, f"the connection closed after {head}"
        head += byte
    return head.decode()
