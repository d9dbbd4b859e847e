"""An admission webhook that keeps real writes in flight."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .cluster import unique
from .kubeconfig import inline
from .ports import LOOPBACK
from .resources import CONFIG_MAPS, VALIDATING_WEBHOOKS
from .waiting import wait_for

_PROBE = "slow-webhook-probe"


class SlowWebhook:
    """Holds the writes to `resource` in `namespace` that `holds(admission_request)` chooses.

    The API server waits 30 s at most, or less if the write has a timeout, and then refuses it.
    """

    def __init__(self, sandbox, cluster, namespace, resource, holds=lambda request: True):
        self.held = []
        self._holds = holds
        self._released = threading.Event()
        self._probed = False

        server = ThreadingHTTPServer((LOOPBACK, 0), _Handler)
        server.review = self._review
        context = cluster.authority.server().server_context()
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        sandbox.callback(server.server_close)
        sandbox.callback(server.shutdown)

        name = unique("slow")
        webhook = {
            "name": "slow.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": f"https://{LOOPBACK}:{server.server_port}/",
                "caBundle": inline(cluster.authority.certificate),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [_rule(resource), _rule(CONFIG_MAPS)],
        }
        self._resource = resource
        cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": [webhook]})
        sandbox.callback(cluster.api.delete, VALIDATING_WEBHOOKS, name)
        sandbox.callback(cluster.start_apiserver)
        sandbox.callback(self.release)

        def in_force():
            cluster.api.within(namespace).create(CONFIG_MAPS, _PROBE, dryRun="All")
            return self._probed

        wait_for(in_force, "the webhook to be in force")

    def wait_for_write(self):
        """Returns the admission request of the first write that is held."""
        return wait_for(lambda: self.held, "a write to reach the webhook")[0]

    def release(self):
        """Lets the held writes go on, and holds no more."""
        self._released.set()

    def _review(self, request):
        if request.get("name") == _PROBE:
            self._probed = True
        elif (
            request["resource"]["resource"] == self._resource.plural
            and not self._released.is_set()
            and self._holds(request)
        ):
            self.held.append(request)
            self._released.wait()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):  # The API server hangs up on a write that has timed out.
            super().handle()

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.review(request)
        body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _rule(resource):
    return {
        "operations": ["CREATE", "UPDATE", "DELETE"],
        "apiGroups": [resource.group],
        "apiVersions": ["*"],
        "resources": [resource.plural, f"{resource.plural}/status"],
        "scope": "Namespaced",
    }
