"""A small Kubernetes client that keeps its connections alive."""

import copy
import http.client
import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from .kubeconfig import Kubeconfig
from .waiting import TIMEOUT, wait_for

CONNECTION_ERRORS = (OSError, http.client.HTTPException)

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class ApiError(Exception):
    def __init__(self, request, status, body):
        super().__init__(f"{request}: {status} {body.decode(errors='replace')}")
        self.status = status


class Api:
    """Talks to the server of a kubeconfig, from any thread. Extra keywords go into the query.

    Calls act in `self.namespace`; lists and watches span all namespaces if that is None.
    """

    def __init__(self, kubeconfig, namespace=None):
        config = Kubeconfig(kubeconfig)
        self.namespace = namespace
        self.server = urlsplit(config.cluster["server"])
        self.tls = config.tls_context()
        self.headers = {"User-Agent": "harness", "Accept": "application/json"}
        if token := config.user.get("token"):
            self.headers["Authorization"] = f"Bearer {token}"
        self._idle = []

    def within(self, namespace):
        """The same client and connections, for another namespace."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def close(self):
        while self._idle:
            self._idle.pop().close()

    def request(self, method, path, body=None, headers=None, **query):
        """Returns the Response, whatever its status. A header set to None is left out."""
        connection = self._idle_connection() or self._connect()
        try:
            reply = self._send(connection, method, path, body, headers, query)
            response = Response(reply.status, reply.headers, reply.read())
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return response

    def call(self, method, path, body=None, headers=None, **query):
        """Returns the decoded answer, or raises ApiError."""
        response = self.request(method, path, body, headers, **query)
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response.status, response.body)
        return response.json()

    def answers(self, path):
        """Whether the server is up and has `path`."""
        try:
            return self.request("GET", path).status == 200
        except CONNECTION_ERRORS:
            return False

    def get(self, resource, name, subresource=None, **query):
        return self.call("GET", resource.path(self.namespace, name, subresource), **query)

    def find(self, resource, name):
        """Like get, but None if there is no such object."""
        try:
            return self.get(resource, name)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, resource, **query):
        return self.call("GET", resource.path(self.namespace), **query)["items"]

    def create(self, resource, body, **query):
        """`body` is an object, which may leave out apiVersion and kind, or only a name."""
        if isinstance(body, str):
            body = {"metadata": {"name": body}}
        return self.call("POST", resource.path(self.namespace), _typed(resource, body), **query)

    def put(self, resource, body, subresource=None, **query):
        path = resource.path(self.namespace, body["metadata"]["name"], subresource)
        return self.call("PUT", path, _typed(resource, body), **query)

    def patch(self, resource, name, body, subresource=None, style="merge", **query):
        path = resource.path(self.namespace, name, subresource)
        return self.call("PATCH", path, body, {"Content-Type": _PATCH_TYPES[style]}, **query)

    def apply(self, resource, body, subresource=None, **query):
        name, query = body["metadata"]["name"], {"fieldManager": "harness"} | query
        return self.patch(resource, name, _typed(resource, body), subresource, "apply", **query)

    def delete(self, resource, name, **query):
        return self.call("DELETE", resource.path(self.namespace, name), **query)

    def delete_all(self, resource, **query):
        return self.call("DELETE", resource.path(self.namespace), **query)

    def watch(self, resource, **query):
        """Opens a Watch, which the caller closes."""
        path, connection = resource.path(self.namespace), self._connect()
        reply = self._send(connection, "GET", path, None, None, {"watch": "true"} | query)
        if reply.status != 200:
            error = ApiError(f"watch {path}", reply.status, reply.read())
            connection.close()
            raise error
        return Watch(connection, reply)

    def _connect(self):
        return http.client.HTTPSConnection(self.server.netloc, timeout=TIMEOUT, context=self.tls)

    def _idle_connection(self):
        with suppress(IndexError):
            while connection := self._idle.pop():
                if connection.sock and not _readable(connection.sock):
                    return connection
                connection.close()  # Readable while idle: the server has hung up.
        return None

    def _send(self, connection, method, path, body, headers, query):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        content_type = {"Content-Type": "application/json"} if body else {}
        headers = self.headers | content_type | (headers or {})
        target = self.server.path.rstrip("/") + path + (f"?{urlencode(query)}" if query else "")
        connection.request(
            method, target, body, {k: v for k, v in headers.items() if v is not None}
        )
        return connection.getresponse()


class Watch:
    """Holds a watch open and records its `events`, until the stream ends or it is closed."""

    def __init__(self, connection, reply):
        self.events = []
        self.news = threading.Event()  # Set by each event, and by the end of the stream.
        self._connection = connection
        self._socket = connection.sock
        if self._socket:
            self._socket.settimeout(None)
        self._reader = threading.Thread(target=self._read, args=[reply], daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def open(self):
        return self._reader.is_alive()

    def of(self, name):
        """The events so far of one object."""
        return [e for e in self.events if e["object"].get("metadata", {}).get("name") == name]

    def wait_for(self, event_type, name):
        """Returns the object of the first such event."""
        return wait_for(
            lambda: next((e["object"] for e in self.of(name) if e["type"] == event_type), None),
            f"the event {event_type} of {name}",
        )

    def close(self):
        if self._socket:
            with suppress(OSError):
                # Below TLS, whose state belongs to the reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def _read(self, reply):
        with reply, suppress(*CONNECTION_ERRORS):
            for line in reply:
                if line.endswith(b"\n"):
                    self.events.append(json.loads(line))
                    self.news.set()
        self.news.set()


def _typed(resource, body):
    return {"apiVersion": resource.api_version, "kind": resource.kind} | body


def _readable(sock):
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))
