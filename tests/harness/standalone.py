"""Running the harness from a program of its own, outside pytest."""

import shutil
import signal
import sys
import tempfile

from .sandbox import Sandbox

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def say(text=""):
    print(text, flush=True)


def exit_on_signals():
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)


def run_in_sandbox(name, function):
    """Returns the exit status for `function(sandbox)`. Unless that is true, the logs are kept."""
    exit_on_signals()
    folder = tempfile.mkdtemp(prefix=f"baton-{name}-")
    passed = False
    try:
        with Sandbox(folder) as sandbox:
            verdict = function(sandbox)
        passed = verdict
    finally:
        if passed:
            shutil.rmtree(folder)
        else:
            say(f"The logs are in {folder}")
    return 0 if passed else 1


def _interrupt(number, _frame):
    for each in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)
