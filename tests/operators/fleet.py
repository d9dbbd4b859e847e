"""The operator's resources, as their users create, change and delete them."""

from harness.api import ApiError
from harness.resources import SERVICES

FIRST_WAVE = ("alpha", "bravo")
FIRST_WAVE_SELECTOR = "wave=first"
NAMES = (*FIRST_WAVE, "charlie", "delta", "echo")


class Fleet:
    """`revisions` has the groups that exist."""

    def __init__(self, env, names=NAMES):
        self._env, self._api, self._operator = env, env.api, env.operator
        self.revisions = {}
        self.create(*names)
        self.settle(env.operator.old)

    def create(self, *names):
        self.revisions |= dict.fromkeys(names, 0)
        self.change(*names)

    def change(self, *names):
        for name in names:
            self.revisions[name] += 1
            labels = {"wave": "first" if name in FIRST_WAVE else "later"}
            for kind, obj in self._operator.objects(name, self.revisions[name]):
                self._apply(kind, obj | {"metadata": obj["metadata"] | {"labels": labels}})

    def delete(self, name):
        """Returns once the group's resources, pods and Services are gone.

        An operator that sets no finalizer must not be killed before it has deleted them.
        """
        objects = self._operator.objects(name, self.revisions.pop(name))
        for kind, obj in objects:
            self._api.delete(kind, obj["metadata"]["name"])

        def left():
            found = (kind for kind, obj in objects if self._api.find(kind, obj["metadata"]["name"]))
            services = (each["metadata"]["name"] for each in self._api.list(SERVICES))
            return [*found, *self.pods(name), *(each for each in services if name in each)]

        self._env.wait(left, f"{name} to go")

    def pods(self, name):
        """The UIDs of the group's pods, by name. Those of Jobs are left out."""
        pods = (pod for pod in self._env.kubelet.pods if pod.fake and not pod.fake.completes)
        return {pod.name: pod.uid for pod in pods if name in pod.name and not pod.gone}

    def smoke_test(self):
        """What the guide asks for while a sidecar observes."""
        self.create("trial")
        self.settle(self._operator.old)
        self.change("trial")
        self.settle(self._operator.old)
        self.delete("trial")

    def missing(self, release, **exceptions):
        """How the groups are not as their version makes them: `release`, unless one is named."""
        return [
            f"{name}: {fault}"
            for name, revision in self.revisions.items()
            for fault in self._operator.missing(
                self._api, name, revision, exceptions.get(name, release)
            )
        ]

    def settle(self, release, **exceptions):
        self._env.wait(lambda: self.missing(release, **exceptions), "the resources to settle")

    def _apply(self, kind, obj):
        def refusal():
            try:
                self._api.apply(kind, obj, force="true")
            except ApiError as error:
                # A CRD that the operator has yet to register, or a webhook that is restarting.
                if error.status not in (404, 500):
                    raise
                return error
            return None

        self._env.wait(refusal, f"{kind} to be accepted")
