"""What an entry of the catalogue says."""

from collections.abc import Callable
from dataclasses import dataclass, field

from catalogue.reconciler import PAUSED
from catalogue.steps import WIDGETS, ready
from harness.resources import Resource

NO_REPORT = None  # No public report of it is known.
# A version that has seen every resource may delete a workload without being restarted first.
PAUSED_VIEW = {"view": "paused", "pause": {"annotation": PAUSED, "value": "true"}}


@dataclass(frozen=True)
class Entry:
    """An operator whose version `old` is upgraded to `new`.

    Each version is a list of steps, or a dict of such lists by kind. The resources of each kind are
    named by its initial: w0, w1 and so on. A rollout takes them in that order.
    """

    name: str
    # On github.com. The entry is modelled on the symptom, and does not run that operator.
    report: str | None
    new: list | dict
    old: list | dict = field(default_factory=lambda: [ready])
    start: Callable | None = None  # What the new version does before it watches.
    kinds: tuple = (WIDGETS,)
    count: int = 3
    spec: dict = field(default_factory=dict)  # Of each resource.
    profile: dict = field(default_factory=dict)  # Of the first kind.
    forbidden: Resource | None = None  # A kind on which neither version has any right.
    old_has_faults: bool = False  # The rollout starts once the old sidecar has reported them.
    in_soak: Callable | None = None  # Is given the Case when the first soak has begun.
    meanwhile: Callable | None = None  # A step that someone else takes for each resource.


@dataclass(frozen=True)
class Bad(Entry):
    message: str = ""  # A pattern.
    reason: str = "Unhealthy"
    wave: int = 1
    exposed: tuple = ("w0",)  # All that the new version ever owns.
    # If only health.timeout ends it: a pattern for what the rollout says that it is waiting for.
    # True is for the same as `message`.
    waits: str | bool = False


def send_trigger(case):
    case.trigger.set()


def changes_spec(**spec):
    return lambda case: case.api.patch(WIDGETS, "w0", {"spec": spec})
