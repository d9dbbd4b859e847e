"""The API server's audit log: what really happened, whatever Baton reports."""

import json
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from .waiting import wait_for

WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"]

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "RequestResponse", "verbs": WRITE_VERBS},
        {"level": "Metadata"},
    ],
}


@dataclass(eq=False)
class Request:
    """One request. Times are seconds since the epoch; bodies are kept for writes only."""

    user: str  # Of a service account, only its name.
    agent: str
    verb: str
    uri: str
    resource: str  # As in "deployments.apps".
    subresource: str | None
    namespace: str | None
    name: str | None
    status: int | None
    received: float
    completed: float | None  # None while in flight, and for an open watch.
    body: dict | list | None
    response: dict | None
    source: str | None = None  # The client's address.

    @classmethod
    def from_event(cls, event):
        target = event.get("objectRef", {})
        ended = event["stage"] in ("ResponseComplete", "Panic")
        return cls(
            user=event["user"].get("username", "").rpartition(":")[2],
            agent=event.get("userAgent", ""),
            verb=event["verb"],
            uri=event["requestURI"],
            resource=".".join(filter(None, [target.get("resource"), target.get("apiGroup")])),
            subresource=target.get("subresource"),
            namespace=target.get("namespace"),
            name=target.get("name"),
            status=event.get("responseStatus", {}).get("code"),
            received=_seconds(event["requestReceivedTimestamp"]),
            completed=_seconds(event["stageTimestamp"]) if ended else None,
            body=event.get("requestObject"),
            source=event["sourceIPs"][-1],
            response=event.get("responseObject"),
        )

    def __repr__(self):
        return (
            f"<{self.user}: {self.verb} {self.uri} {self.status} {self.received}..{self.completed}>"
        )

    @property
    def query(self):
        return {key: values[0] for key, values in parse_qs(urlsplit(self.uri).query).items()}

    @property
    def by_baton(self):
        return self.agent.startswith("baton/")

    @property
    def dry_run(self):
        in_options = self.verb.startswith("delete") and (self.body or {}).get("dryRun")
        return "dryRun" in self.query or bool(in_options)

    @property
    def accepted_write(self):
        return self.verb in WRITE_VERBS and 200 <= (self.status or 0) < 300 and not self.dry_run


class AuditLog:
    """The part of the log that is written after this object is made."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._offset = cluster.audit_path.stat().st_size
        self._requests = {}

    def requests(self, **fields):
        """The requests so far, also unfinished ones, that have the given field values."""
        with self._cluster.audit_path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                # Not so: the rest of a line that was half written when this log began.
                if line.startswith(b'{"kind":"Event","apiVersion":"audit.k8s.io/'):
                    event = json.loads(line)
                    self._requests[event["auditID"]] = Request.from_event(event)
        return [
            request
            for request in self._requests.values()
            if all(getattr(request, field) == value for field, value in fields.items())
        ]

    def writes(self, **fields):
        """The accepted writes so far, dry runs excluded.

        A watch can show a write before the log does, so this waits for those still in flight.
        Call requests() instead while a webhook holds one.
        """
        self.requests()
        in_flight = [
            key
            for key, request in self._requests.items()
            if request.verb in WRITE_VERBS
            and request.completed is None
            and not self._cluster.stop_after(request.received)
            and request.subresource not in ("exec", "attach", "portforward")
        ]

        def landed():
            self.requests()
            return all(self._requests[key].completed for key in in_flight)

        wait_for(landed, "the writes in flight to end")
        return self.requests(accepted_write=True, **fields)


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
