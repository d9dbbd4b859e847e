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
