"""Plain HTTP to a loopback port, for health and metrics endpoints."""

import http.client
from contextlib import closing

from .ports import LOOPBACK
from .waiting import TIMEOUT


def loopback_request(port, path, body=None):
    """Returns the status and text of a GET, or with `body` a POST. Status 0: nothing answered."""
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=TIMEOUT)) as connection:
        try:
            connection.request("GET" if body is None else "POST", path, body)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        except (OSError, http.client.HTTPException) as error:
            return 0, str(error)


def read_metrics(port):
    """The samples by name, labels included: {'name{label="value"}': 1.0}."""
    status, text = loopback_request(port, "/metrics")
    assert status == 200, text
    samples = (line.rpartition(" ") for line in text.splitlines() if line[:1] not in "#")
    return {name: float(value) for name, _, value in samples}
