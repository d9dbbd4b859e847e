"""Waiting on conditions."""

import time

TIMEOUT = 60  # Generous: it only ever runs out when a test fails.


def wait_for(condition, why, timeout=TIMEOUT, interval=0.05):
    """Returns the first true value of `condition()`. `why` completes "waiting for ..."."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout} s of waiting for {why}")
        time.sleep(interval)
    return value
