"""Forwards each Service's ClusterIP to its ready pods.

Kubernetes refuses loopback addresses in EndpointSlices, so this reads the selectors itself.
"""

import itertools
import socket
import threading
from contextlib import suppress
from functools import partial

from .probes import port_number


class Services:
    """`records` are what the cluster's DNS would hold: (address, name, namespace)."""

    def __init__(self, kubelet):
        self.records = []
        self._kubelet = kubelet
        self._services = {}
        self._forwarders = {}

    def endpoints(self, service):
        """The pods behind a Service: also what the name of a headless one stands for."""
        spec = service["spec"]
        return [
            pod
            for pod in self._kubelet.pods
            if pod.namespace == service["metadata"]["namespace"]
            and spec["selector"].items() <= pod.object["metadata"].get("labels", {}).items()
            and (spec.get("publishNotReadyAddresses") or (pod.ready and not pod.deleting))
        ]

    def sync(self, services):
        self.records = [record for service in services for record in self._records(service)]
        wanted = {
            (service["spec"]["clusterIP"], port["port"]): (service, port)
            for service in services
            if service["spec"].get("selector")
            and service["spec"].get("clusterIP", "").startswith("127.")
            for port in service["spec"]["ports"]
            if port["protocol"] == "TCP"
        }
        self._services |= wanted
        for address in self._forwarders.keys() - wanted.keys():
            self._forwarders.pop(address).close()
        for address in wanted.keys() - self._forwarders.keys():
            try:
                self._forwarders[address] = Forwarder(address, partial(self._targets, address))
            except OSError as error:
                raise RuntimeError(f"cannot listen on the Service address {address}") from error

    def close(self):
        self.sync([])

    def _records(self, service):
        spec, metadata = service["spec"], service["metadata"]
        name, namespace = metadata["name"], metadata["namespace"]
        if spec.get("clusterIP", "").startswith("127."):
            yield spec["clusterIP"], name, namespace
        elif spec.get("clusterIP") == "None" and spec.get("selector"):
            for pod in self.endpoints(service):
                yield pod.address, name, namespace
                if pod.spec.get("subdomain") == name and "hostname" in pod.spec:
                    yield pod.address, f"{pod.spec['hostname']}.{name}", namespace

    def _targets(self, address):
        service, port = self._services[address]
        targets = (
            (pod.address, port_number(port["targetPort"], pod.spec["containers"]))
            for pod in self.endpoints(service)
        )
        return [target for target in targets if target[1]]


class Forwarder:
    """Passes each connection on to the next of `targets()`."""

    def __init__(self, address, targets):
        self._targets = targets
        self._listener = socket.create_server(address)
        self._sockets = set()
        self._acceptor = _spawn(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        _hang_up(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            for turn in itertools.count():
                client, _ = self._listener.accept()
                self._sockets.add(client)
                _spawn(self._serve, client, turn)

    def _serve(self, client, turn):
        with client, socket.socket() as server:
            targets = self._targets()
            if targets and not server.connect_ex(targets[turn % len(targets)]):
                answers = _spawn(_pump, server, client)
                _pump(client, server)
                answers.join()
            self._sockets.discard(client)


def _pump(source, sink):
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source, sink)


def _hang_up(*sockets):
    for sock in sockets:
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)


def _spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
