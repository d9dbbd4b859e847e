"""One HTTP server that answers for all faked pods, at their own addresses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.api import CONNECTION_ERRORS, ApiError


def faked_pods(kubelet, label):
    """Those that run and have the label."""
    return [
        pod
        for pod in kubelet.pods
        if pod.fake and not pod.deleting and label in labels(pod) and pod.containers[0].running
    ]


def labels(pod):
    return pod.object["metadata"].get("labels", {})


class PodServer(ThreadingHTTPServer):
    """`answer(pod, method, path, body)` returns JSON, and `tls(pod)` an SSLContext."""

    request_queue_size = 128

    def __init__(self, env, port, answer, tls=None):
        # Every address of the suite's network namespace.
        super().__init__(("0.0.0.0", port), _Handler)
        self.answer, self._tls, self._kubelet = answer, tls, env.kubelet
        threading.Thread(target=self.serve_forever, daemon=True).start()
        env.sandbox.callback(self.server_close)
        env.sandbox.callback(self.shutdown)

    def pod_at(self, connection):
        address = connection.getsockname()[0]
        return next(pod for pod in self._kubelet.pods if pod.address == address)

    def finish_request(self, request, client_address):
        pod = self.pod_at(request)
        if pod.deleting:
            return
        try:
            if self._tls:
                request = self._tls(pod).wrap_socket(request, server_side=True)
            super().finish_request(request, client_address)
        except (ApiError, *CONNECTION_ERRORS):
            pass  # The operator was killed, or the pod's resource was deleted.
        finally:
            request.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pod = self.server.pod_at(self.connection)
        answer = self.server.answer(pod, self.command, self.path, json.loads(sent or "null"))
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PATCH = do_POST = do_GET

    def log_message(self, *_):
        pass
