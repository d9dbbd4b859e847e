"""The controller tells a webhook of failures and completed upgrades, whatever the kind."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness.controller import Installation
from harness.migration import Move
from harness.ports import LOOPBACK
from harness.resources import SECRETS
from harness.waiting import wait_for


def start_webhook(sandbox):
    """Returns its URL and the bodies that it accepts. It refuses its first request."""
    accepted, statuses = [], iter([503])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := next(statuses, 200)) == 200:
                accepted.append(body)
            self.send_response(status)
            self.end_headers()

    server = sandbox.enter_context(HTTPServer((LOOPBACK, 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sandbox.callback(server.shutdown)
    return f"http://{LOOPBACK}:{server.server_port}/secret-path", accepted


def test_failure_and_end_are_sent_once_and_in_order(sandbox, cluster, namespace):
    installation = Installation(sandbox, cluster, "migration")
    url, accepted = start_webhook(sandbox)
    secret = {"metadata": {"name": "baton-notifications"}, "stringData": {"url": f"{url}\n"}}
    installation.api.create(SECRETS, secret)
    move = Move(sandbox, installation, namespace)
    old, new = move.define(), move.define()
    move.create(old, "a")
    move.start_controller()

    name = move.migrate(old, new, fields={"rename": {"<!channel>": ".b"}})
    move.until_degraded(name, "FieldsClash")
    move.change(name, fields=None)
    move.until_phase(name, "Completed")

    move.change(name, paused=True)
    move.until_phase(name, "Paused")
    move.change(name, paused=False)
    move.until_phase(name, "Completed")
    move.change(name, targetVersion="next")

    wait_for(lambda: len(accepted) >= 3, "three notifications")
    move.until_phase(name, "Completed")
    move.change(name, fields={"drop": [".metadata.name"]}, retire="Resources")
    wait_for(lambda: accepted[-1]["event"] == "Degraded", "a last failure")
    failure, end, *_ = accepted
    assert [each["event"] for each in accepted].count("Completed") == 2
    assert {"event": "Degraded", "reason": "FieldsClash", "name": name}.items() <= failure.items()
    assert "<!channel>" in failure["message"]
    assert "&lt;!channel&gt;" in failure["text"]
    assert (end["event"], end["kind"]) == ("Completed", "GroupMigration")
    assert "status 503" in move.controller.process.output()
    assert "secret-path" not in move.controller.process.output()
