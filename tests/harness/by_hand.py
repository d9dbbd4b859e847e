"""For tests that play the operators themselves."""

import socket

from .resources import owner_reference
from .waiting import TIMEOUT

WAIT = ("--wait", "--timeout", "50s")


def child(name, parent, **more):
    return {"metadata": {"name": name, "ownerReferences": [owner_reference(parent)]}} | more


def connect(api):
    """A raw TLS connection to the server of an Api."""
    address = (api.server.hostname, api.server.port)
    plain = socket.create_connection(address, timeout=TIMEOUT)
    return api.tls.wrap_socket(plain, server_hostname=address[0])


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
