"""An operator from harness/operator_patterns.py, as the program of a pod.

Its variables are VERSION, PATTERN, and FLAW, which is one of FLAWS or empty.
"""

import os
import random
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import operator_patterns
from harness.kubeconfig import write_kubeconfig
from harness.operator import report
from harness.resources import Resource

WIDGETS = Resource("chaos.example.com", "v1", "widgets", "Widget")
PORT = 8080  # For the readiness probe and the Service.
NEVER_READY, BREAKS_WIDGETS = FLAWS = ("never-ready", "breaks-widgets")
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")  # The pod's own volume.


def in_cluster_kubeconfig(folder):
    host, port = (os.environ[f"KUBERNETES_SERVICE_{part}"] for part in ("HOST", "PORT"))
    cluster = {
        "server": f"https://{host}:{port}",
        "certificate-authority": str(_ACCOUNT / "ca.crt"),
    }
    user = {"token": (_ACCOUNT / "token").read_text()}
    return write_kubeconfig(Path(folder) / "kubeconfig", cluster, user)


def main(namespace):
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if os.environ["FLAW"] == NEVER_READY:
        signal.pause()

    class Version(getattr(operator_patterns, os.environ["PATTERN"])):
        reporter = staticmethod(report(ready=os.environ["FLAW"] != BREAKS_WIDGETS))

    with ExitStack() as stack:
        kubeconfig = in_cluster_kubeconfig(stack.enter_context(tempfile.TemporaryDirectory()))
        operator = Version(stack, kubeconfig, namespace, WIDGETS, os.environ["VERSION"])
        listener = stack.enter_context(socket.create_server((os.environ["POD_IP"], PORT)))
        listener.setblocking(False)
        while True:
            time.sleep(random.random())
            with operator.stalled():
                if operator.handled:
                    operator.work()
            try:
                while True:
                    listener.accept()[0].close()
            except BlockingIOError:
                pass


if __name__ == "__main__":
    main(*sys.argv[1:])
