"""An audit log that etcd completes.

If a connection breaks during a write, the API server logs a failure, though etcd may commit it.
"""

import base64
import http.client
import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from harness.api import CONNECTION_ERRORS
from harness.audit import AuditLog
from harness.cluster import Cluster
from harness.ports import LOOPBACK
from harness.waiting import wait_for

_ALL_KEYS = dict.fromkeys(("key", "range_end"), base64.b64encode(b"\0").decode())


@dataclass
class Commit:
    seen: float
    revision: int
    replaced: int | None
    value: str

    def decode(self):
        obj = json.loads(base64.b64decode(self.value))
        obj["metadata"].pop("managedFields", None)
        obj["metadata"]["resourceVersion"] = str(self.revision)
        return obj


class EtcdAuditCluster(Cluster):
    def __init__(self, sandbox):
        super().__init__(sandbox, apiserver_flags=["--storage-media-type=application/json"])

    def _run_etcd(self):
        super()._run_etcd()
        self._commits = defaultdict(list)  # By the object's name.
        self._seen_revision = self.revision()
        connection = http.client.HTTPConnection(LOOPBACK, self.etcd_port)
        watch = _ALL_KEYS | {"start_revision": self._seen_revision + 1}
        connection.request("POST", "/v3/watch", json.dumps({"create_request": watch}))
        threading.Thread(target=self._follow, args=[connection], daemon=True).start()

    def audit_log(self):
        return EtcdAuditLog(self)

    def catch_up(self):
        """Returns a revision up to which every commit is known."""
        revision = self.revision()
        wait_for(lambda: self._seen_revision >= revision, "etcd to report its commits")
        return revision

    def commits(self, name):
        return list(self._commits[name])

    def _follow(self, connection):
        latest = {}
        with suppress(*CONNECTION_ERRORS):  # It ends with etcd.
            for line in connection.getresponse():
                for event in json.loads(line).get("result", {}).get("events", []):
                    entry = event["kv"]
                    key = base64.b64decode(entry["key"]).decode()
                    revision = int(entry["mod_revision"])
                    if "value" in entry:
                        commit = Commit(time.time(), revision, latest.get(key), entry["value"])
                        self._commits[key.rpartition("/")[2]].append(commit)
                    latest[key] = self._seen_revision = revision


class EtcdAuditLog(AuditLog):
    def writes(self, **fields):
        """Also the failed ones for which etcd has a commit that no other request accounts for."""
        horizon = self._cluster.catch_up()
        answered = {}  # When the first request came that was answered with each version.
        for write in super().writes():
            revision = _version(write.response)
            answered[revision] = min(write.received, answered.get(revision, write.received))
        doubtful = [
            request
            for request in self.requests(dry_run=False)
            if request.verb in ("create", "update", "patch")
            and request.subresource in (None, "status")
            and ((request.status or 0) >= 500 or self._is_cut_off(request))
        ]
        # Of several attempts, the last before the commit is the one that made it.
        for request in sorted(doubtful, key=lambda request: -request.received):
            request.completed = request.completed or self._cluster.stop_after(request.received)
            for commit in self._cluster.commits(request.name):
                accounted = answered.get(commit.revision, commit.seen) < commit.seen
                if commit.revision <= horizon and not accounted and _made(request, commit):
                    request.status, request.response = 200, commit.decode()
                    request.completed = max(request.completed, commit.seen)
                    answered[commit.revision] = request.received
                    print(f"etcd committed {request} as {commit.revision}")
                    break
        return self.requests(accepted_write=True, **fields)

    def _is_cut_off(self, request):
        """Whether the API server was killed before it logged the answer."""
        return request.status is None and self._cluster.stop_after(request.received)


def _version(body):
    metadata = body.get("metadata", {}) if isinstance(body, dict) else {}
    return int(metadata.get("resourceVersion") or 0)


def _made(request, commit):
    if not request.received < commit.seen < request.completed + 5:
        return False
    obj = commit.decode()
    plural, _, group = request.resource.partition(".")
    return (
        (plural, group) == (obj["kind"].lower() + "s", obj["apiVersion"].rpartition("/")[0])
        and request.namespace == obj["metadata"].get("namespace")
        and _version(request.body) in (0, commit.replaced)
    )
