"""Start-up and readiness probes. They always go to the pod's own address."""

import http.client
import socket
import ssl
from contextlib import closing

from ..api import CONNECTION_ERRORS

_TIMEOUT = 5


def port_number(port, containers):
    """A port's number, from its number or name. None if no container has that name."""
    if isinstance(port, int):
        return port
    ports = (each for container in containers for each in container.get("ports", []))
    return next((each["containerPort"] for each in ports if each.get("name") == port), None)


def passes(probe, address, container):
    if not probe:
        return True
    action = probe.get("httpGet") or probe.get("tcpSocket")
    if not action:
        raise NotImplementedError(f"only httpGet and tcpSocket probes are run, not {probe}")
    port = port_number(action["port"], [container])
    if not port:
        return False
    try:
        if "httpGet" in probe:
            return 200 <= _get(action, address, port) < 400
        socket.create_connection((address, port), _TIMEOUT).close()
    except CONNECTION_ERRORS:
        return False
    return True


def _get(action, address, port):
    if action.get("scheme") == "HTTPS":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As a real kubelet.
        connection = http.client.HTTPSConnection(address, port, timeout=_TIMEOUT, context=tls)
    else:
        connection = http.client.HTTPConnection(address, port, timeout=_TIMEOUT)
    headers = {each["name"]: each["value"] for each in action.get("httpHeaders", [])}
    with closing(connection):
        connection.request("GET", action.get("path", "/"), headers=headers)
        reply = connection.getresponse()
        reply.read()
        return reply.status
