"""A real Prometheus that scrapes a gauge which the test sets, and a proxy to put before it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from .loopback_http import loopback_request
from .ports import LOOPBACK, reserve_port
from .programs import tool


def _serve(sandbox, port, answer, key_pair=None):
    """Until `sandbox` closes. `answer(request)` returns the status and text for a GET."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    if key_pair:
        server.socket = key_pair.server_context().wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    sandbox.callback(server.server_close)
    sandbox.callback(server.shutdown)


class Prometheus:
    """Its first scrape comes some seconds after its start, so start it early."""

    def __init__(self, sandbox):
        self._values = {}
        self._port, exporter = reserve_port(), reserve_port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        _serve(sandbox, exporter, self._export)
        job = {"job_name": "test", "static_configs": [{"targets": [f"{LOOPBACK}:{exporter}"]}]}
        config = sandbox.path("prometheus.yaml")
        config.write_text(
            json.dumps({"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]})
        )
        self._process = sandbox.start(
            "prometheus",
            [
                tool("prometheus"),
                f"--config.file={config}",
                f"--storage.tsdb.path={sandbox.path('tsdb')}",
                f"--web.listen-address={LOOPBACK}:{self._port}",
            ],
        )

    def query(self, series):
        """Its last sample, even if a scrape has timed out since. -1 stands for none."""
        return f'last_over_time(errors{{series="{series}"}}[1h]) != -1'

    def set(self, series, value):
        """Returns once a query gives that text, or for None nothing."""
        self._values = self._values | {series: "-1" if value is None else value}
        wanted = [] if value is None else [value]
        self._process.wait_until(lambda: self._ask(series) == wanted, f"{series} to be {value}")

    def proxy(self, sandbox, port, key_pair=None, token=None):
        """Passes queries on until `sandbox` closes. Returns a list that gains each one's header
        Authorization."""
        seen = []

        def answer(request):
            seen.append(request.headers["Authorization"])
            if token and seen[-1] != f"Bearer {token}":
                return 401, "Unauthorized"
            return loopback_request(self._port, request.path)

        _serve(sandbox, port, answer, key_pair)
        return seen

    def _export(self, _request):
        return 200, "".join(f'errors{{series="{k}"}} {v}\n' for k, v in self._values.items())

    def _ask(self, series):
        path = f"/api/v1/query?query={quote(self.query(series))}"
        status, text = loopback_request(self._port, path)
        if status != 200:
            return None
        return [sample["value"][1] for sample in json.loads(text)["data"]["result"]]
