"""Small operators that each follow one pattern, which a false absence could turn into a loss.

    python -m harness.operator_patterns PATTERN VERSION KUBECONFIG NAMESPACE GROUP

For a widget NAME each keeps a Deployment and a Secret of that name, and a ConfigMap NAME-SERIAL
whose earlier serials it deletes. Nothing is tied by an ownerReference, so the operator cleans up.
Its slow work waits in a queue, which runs once for each line of input: the test picks the moment.
"""

import os
import sys
import time
from contextlib import ExitStack
from functools import partial

from .api import CONNECTION_ERRORS, Api, ApiError
from .operator import CHILD_LABEL, Operator, report
from .resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS, Resource

CHILD_KINDS = (DEPLOYMENTS, SECRETS, CONFIG_MAPS)
CHILD_ANNOTATION = "example.com/widget-name"
PAUSE_ANNOTATION = "example.com/paused"
SERIAL = "example.com/serial"
RENDERED = "all-widgets"
BACK_OFF = 0.05
SUCCEEDED = "succeeded:"
VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


def widget_of(obj):
    """The name of the widget that a child is tied to, or None."""
    labels, annotations = (obj["metadata"].get(key) or {} for key in ("labels", "annotations"))
    return labels.get(CHILD_LABEL) or annotations.get(CHILD_ANNOTATION)


def say(text):
    os.write(sys.stdout.fileno(), f"{text}\n".encode())


class AnnouncingApi(Api):
    """Prints each write that succeeds, as far as the operator can tell."""

    def request(self, method, path, *args, **query):
        response = super().request(method, path, *args, **query)
        if method != "GET" and response.status < 300:
            say(f"{SUCCEEDED} {VERBS[method]} {path}")
        return response


class PatternOperator(Operator):
    """What they share. Only an error in a reconcile is tried again."""

    tie = ("labels", CHILD_LABEL)
    retries = True
    reporter = staticmethod(report())

    def __init__(self, sandbox, kubeconfig, namespace, resource, version):
        self.queue = []
        cls = type(self)
        super().__init__(
            sandbox, kubeconfig, namespace, resource, version=version, retry=self.retries,
            client=AnnouncingApi, on_start=[cls.start, cls.say_started],
            reconcile=[cls.reconcile, cls.after_reconcile],
            on_gone=[cls.gone, lambda _, widget: say(f"gone {widget['metadata']['name']}")],
        )  # fmt: skip

    def start(self):
        pass

    def say_started(self):
        say(f"listed {sorted(name for _, name in self.cache)}\nstarted")

    def after_reconcile(self, widget):
        pass

    def gone(self, widget):
        pass

    def work(self):
        queue, self.queue = self.queue, []
        for job in queue:
            self.attempt(job)

    def attempt(self, function, *args, **keywords):
        if not (done := super().attempt(function, *args, **keywords)):
            say(f"error: {self.errors.pop()}")
            time.sleep(BACK_OFF if self.retries and function is PatternOperator.reconcile else 0)
        return done

    def reconcile(self, widget):
        if PAUSE_ANNOTATION in widget["metadata"].get("annotations", {}):
            return
        name, serial = widget["metadata"]["name"], widget["spec"]["serial"]
        pods = {"matchLabels": {"app": name}}
        template = {
            "metadata": {"labels": pods["matchLabels"]},
            "spec": {"containers": [{"name": "db", "image": "db"}]},
        }
        self.keep(DEPLOYMENTS, name, widget, spec={"selector": pods, "template": template})
        self.keep(SECRETS, name, widget)
        self.keep(CONFIG_MAPS, f"{name}-{serial}", widget)
        self.reporter(self, widget)
        for old in self.api.list(CONFIG_MAPS):
            if widget_of(old) == name and int(old["metadata"]["annotations"][SERIAL]) < serial:
                self.delete(CONFIG_MAPS, old["metadata"]["name"])

    def keep(self, kind, name, widget, **fields):
        serial = str(widget["spec"]["serial"])
        metadata = {"name": name, "labels": {}, "annotations": {SERIAL: serial}}
        metadata[self.tie[0]][self.tie[1]] = widget["metadata"]["name"]
        if not (found := self.api.find(kind, name)):
            self.api.create(kind, {"metadata": metadata} | fields)
        elif found["metadata"]["annotations"][SERIAL] != serial:
            self.api.patch(kind, name, {"metadata": metadata})

    def delete(self, kind, name):
        try:
            self.api.delete(kind, name)
        except ApiError as error:
            if error.status != 404:
                raise

    def teardown(self, widget):
        """The jobs that delete what a widget has."""
        name = widget["metadata"]["name"]
        names = (name, name, f"{name}-{widget['spec']['serial']}")
        return [partial(self.delete, *child) for child in zip(CHILD_KINDS, names, strict=True)]

    def plan_sweep(self):
        known = {None} | {name for _, name in self.cache}
        for kind in CHILD_KINDS:
            for child in self.api.list(kind):
                if widget_of(child) not in known:
                    self.queue.append(partial(self.delete, kind, child["metadata"]["name"]))


class QueuedTeardown(PatternOperator):
    def gone(self, widget):
        self.queue += self.teardown(widget)


class TeardownAfterUpdate(PatternOperator):
    """A write that looks like a reconcile comes first, and then a scale to zero."""

    def gone(self, widget):
        patch = partial(self.api.patch, DEPLOYMENTS, widget["metadata"]["name"])
        self.queue += [
            partial(patch, {"metadata": {"annotations": {"example.com/stopping": "true"}}}),
            partial(patch, {"spec": {"replicas": 0}}),
            partial(patch, {"spec": {"replicas": 0}}, "scale"),
            *self.teardown(widget),
        ]


class SweepAtStart(PatternOperator):
    def start(self):
        self.plan_sweep()


class PeriodicSweep(PatternOperator):
    """Each turn deletes what the last one found."""

    def work(self):
        super().work()
        self.attempt(self.plan_sweep)


class RetriedDelete(PatternOperator):
    def gone(self, widget):
        self.queue += self.teardown(widget)
        self.work()

    def after_reconcile(self, widget):
        self.work()

    def work(self):
        self.queue = [job for job in self.queue if not self.attempt(job)]


class RenderedFromAll(QueuedTeardown):
    def gone(self, widget):
        super().gone(widget)
        self.after_reconcile(widget)

    def after_reconcile(self, widget):
        data = {name: str(each["spec"]["serial"]) for (_, name), each in self.cache.items()}
        try:
            if self.api.get(CONFIG_MAPS, RENDERED).get("data", {}) != data:
                self.api.put(CONFIG_MAPS, {"metadata": {"name": RENDERED}, "data": data})
        except (ApiError, *CONNECTION_ERRORS):
            time.sleep(BACK_OFF)
            raise


class TiedByAnnotation(QueuedTeardown):
    tie = ("annotations", CHILD_ANNOTATION)


class NoRetries(QueuedTeardown):
    retries = False


def main(pattern, version, kubeconfig, namespace, group):
    widgets = Resource(group, "v1", "widgets", "Widget")
    with ExitStack() as stack:
        operator = globals()[pattern](stack, kubeconfig, namespace, widgets, version)
        operator.wait_until_handled("start")
        for line in sys.stdin:
            with operator.stalled():
                operator.work()
            say(f"worked {line.strip()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
