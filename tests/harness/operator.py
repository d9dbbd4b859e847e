"""A small operator that knows nothing of Baton, and some ways for it to behave."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .api import CONNECTION_ERRORS, Api, ApiError
from .resources import SECRETS, owner_reference
from .waiting import wait_for

CHILD_LABEL = "example.com/widget"


class Operator:
    """Lists and watches `resource` as an informer does, on one thread, until `sandbox` closes.

    Each hook is a function or a list of them, and by default does nothing:
    `on_start(operator)` runs once its cache is filled, `reconcile(operator, obj)` for each new
    version of an object, and `on_gone(operator, obj)` when one leaves the cache. An error from the
    API ends that one function and is added to `errors`. Only with `retry` is a reconcile repeated.
    """

    def __init__(
        self, sandbox, kubeconfig, namespace, resource, *,
        version="1", on_start=(), reconcile=(), on_gone=(), retry=False, client=Api,
    ):  # fmt: skip
        self.api = client(kubeconfig, namespace)
        self.resource = resource
        self.version = version
        self.cache = {}  # By namespace and name.
        self.errors = []
        self.handled = []  # ("start", None), ("reconcile", name) or ("gone", name), once done.
        self._hooks = {"start": on_start, "reconcile": reconcile, "gone": on_gone}
        self._retry = retry
        self._failed = set()
        self._watch = None
        self._position = 0
        self._turn = threading.Lock()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(max_workers=1)
        self._running = self._pool.submit(self._run)
        sandbox.callback(self.stop)

    def stop(self):
        self._stopping.set()
        self._pool.shutdown()
        self._close_watch()
        self.api.close()
        self._running.result()

    def attempt(self, function, *args, **keywords):
        """Calls it, and returns whether the API let it finish."""
        try:
            function(*args, **keywords)
        except (ApiError, *CONNECTION_ERRORS) as error:
            self.errors.append(error)
            return False
        return True

    def wait_until_handled(self, hook, name=None, times=1):
        wait_for(
            lambda: self.handled.count((hook, name)) >= times or self._running.done(),
            f"the operator to handle {hook} of {name}",
        )
        if self._running.done():
            self._running.result()

    def wait_for_backlog(self, event_type, name):
        """Waits until it has received such an event, which it has yet to handle."""
        wait_for(
            lambda: any(
                (event["type"], event["object"]["metadata"].get("name")) == (event_type, name)
                for event in self._watch.events[self._position :]
            ),
            f"the operator to receive {event_type} of {name}",
        )

    @contextmanager
    def stalled(self):
        """Meanwhile events pile up, as they do behind a slow reconcile."""
        with self._turn:
            yield

    @contextmanager
    def without_watch(self):
        """Meanwhile it hears nothing. Afterwards it lists again."""
        with self._turn:
            self._close_watch()
            yield

    def _run(self):
        while not self._stopping.wait(0.02):
            with self._turn:
                if not self._watch and not self.attempt(self._list_and_watch):
                    self._stopping.wait(0.2)
                    continue
                self._drain()
                for key in self._failed & self.cache.keys():
                    self._see(self.cache[key])

    def _list_and_watch(self):
        listing = self.api.call("GET", self.resource.path(self.api.namespace))
        version = listing["metadata"]["resourceVersion"]
        self._watch, self._position = self.api.watch(self.resource, resourceVersion=version), 0
        before, self.cache = self.cache, {_key(obj): obj for obj in listing["items"]}
        if not self.handled:
            self._call("start")
        for key in before.keys() - self.cache.keys():
            self._call("gone", before[key])
        for obj in listing["items"]:
            self._see(obj)

    def _drain(self):
        ended = not self._watch.open
        for event in self._watch.events[self._position :]:
            self._position += 1
            if event["type"] == "DELETED":
                self.cache.pop(_key(event["object"]), None)
                self._call("gone", event["object"])
            elif event["type"] in ("ADDED", "MODIFIED"):
                self._see(event["object"])
        if ended:
            self._close_watch()

    def _see(self, obj):
        self.cache[_key(obj)] = obj
        self._failed.discard(_key(obj))
        if not self._call("reconcile", obj) and self._retry:
            self._failed.add(_key(obj))

    def _call(self, hook, *objects):
        functions = self._hooks[hook]
        functions = [functions] if callable(functions) else functions
        results = [self.attempt(function, self, *objects) for function in functions]
        self.handled.append((hook, objects[0]["metadata"]["name"] if objects else None))
        return all(results)

    def _close_watch(self):
        if self._watch:
            self._watch.close()
            self._watch = None


def _key(obj):
    return obj["metadata"].get("namespace"), obj["metadata"]["name"]


def child(name, *parents):
    """An object that ownerReferences tie to its parents. A lone parent is its controller."""
    references = [owner_reference(p) | {"controller": len(parents) == 1} for p in parents]
    return {"metadata": {"name": name, "ownerReferences": references}}


def labelled(name, parent_name):
    """An object that only a label ties to its parent."""
    return {"metadata": {"name": name, "labels": {CHILD_LABEL: parent_name}}}


def report(ready=True):
    """A reconcile that writes Ready, observedGeneration and the operator's version."""

    def reconcile(operator, obj):
        status = {
            "observedGeneration": obj["metadata"]["generation"],
            "operatorVersion": operator.version,
            "conditions": [{"type": "Ready", "status": str(ready)}],
        }
        if not status.items() <= obj.get("status", {}).items():
            namespace, name = _key(obj)
            api = operator.api.within(namespace)
            api.patch(operator.resource, name, {"status": status}, "status")

    return reconcile


def keep_secret(operator, obj):
    """A reconcile that makes a Secret of the object's name, tied by label, if there is none."""
    namespace, name = _key(obj)
    if not operator.api.within(namespace).find(SECRETS, name):
        operator.api.within(namespace).create(SECRETS, labelled(name, name))
