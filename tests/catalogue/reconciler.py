"""A work queue over one watch, which uses no CPU while it has nothing to do."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from harness.api import CONNECTION_ERRORS, Api, ApiError

FIRST_RETRY = 0.1  # It doubles with each failure in a row.
PAUSED = "example.com/paused"  # An annotation that makes it leave an object alone.
RESTART_DELAYS = (1, 10, 20, 40, 80)  # Much as a kubelet's.


class CrashError(Exception):
    """Raised by a step to end the program, which is then restarted."""


class Reconciler:
    """Runs `steps` in order for each new version of an object, until `sandbox` closes.

    A step is `step(reconciler, obj)`. It may return the seconds after which to run again. An error
    from the API ends the pass, which is tried again with backoff. `start(reconciler)` must succeed
    before the watch opens.
    """

    def __init__(self, sandbox, kubeconfig, namespace, resource, steps, start=None, trigger=None):
        self.api = Api(kubeconfig, namespace)
        self.resource = resource
        self.trigger = (
            trigger  # An Event by which a test tells the steps that their moment has come.
        )
        self._steps = steps
        self._start = start
        self._watch = None
        self._memory = defaultdict(dict)
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(max_workers=1)
        self._running = self._pool.submit(self._run)
        sandbox.callback(self._stop)

    def memory(self, obj):
        """For the steps' own use. It is lost when the object leaves the watch."""
        return self._memory[obj["metadata"]["uid"]]

    def age(self, obj, event="gained"):
        """The seconds since this was first asked of that object and event."""
        return time.monotonic() - self.memory(obj).setdefault(event, time.monotonic())

    def _stop(self):
        self._stopping.set()
        if watch := self._watch:
            watch.news.set()
        self._pool.shutdown()
        self.api.close()
        self._running.result()

    def _run(self):
        delays = iter(RESTART_DELAYS)
        while not self._stopping.is_set():
            try:
                if self._start:
                    self._start(self)
                listing = self.api.call("GET", self.resource.path(self.api.namespace))
                version = listing["metadata"]["resourceVersion"]
                with self.api.watch(self.resource, resourceVersion=version) as self._watch:
                    self._work({obj["metadata"]["uid"]: obj for obj in listing["items"]})
            except CrashError:
                self._stopping.wait(next(delays, RESTART_DELAYS[-1]))
            except (ApiError, *CONNECTION_ERRORS):
                self._stopping.wait(1)

    def _work(self, cache):
        watch, due, failures = self._watch, dict.fromkeys(cache, 0), Counter()
        while True:
            watch.news.clear()
            if self._stopping.is_set() or not watch.open:
                return
            while watch.events:
                event = watch.events.pop(0)
                if event["type"] == "ERROR":
                    return
                uid = event["object"]["metadata"].get("uid")
                if event["type"] == "DELETED":
                    for known in (cache, due, failures, self._memory):
                        known.pop(uid, None)
                elif event["type"] != "BOOKMARK":
                    cache[uid], due[uid] = event["object"], time.monotonic()
            uid = min(due, key=due.get, default=None)
            wait = due[uid] - time.monotonic() if uid else 2
            if wait > 0:
                watch.news.wait(min(wait, 2))
                continue
            del due[uid]
            if PAUSED in cache[uid]["metadata"].get("annotations", {}):
                self._memory.pop(uid, None)
                continue
            try:
                delays = [step(self, cache[uid]) for step in self._steps]
                failures[uid] = 0
            except (ApiError, *CONNECTION_ERRORS):
                delays = [FIRST_RETRY * 2 ** failures[uid]]
                failures[uid] += 1
            if delays := [delay for delay in delays if delay is not None]:
                due[uid] = time.monotonic() + min(delays)
