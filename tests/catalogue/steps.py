"""The kinds of the catalogue's operators, and the steps that their reconciles are made of."""

import time
from contextlib import suppress

from catalogue.pods import GOOD
from catalogue.reconciler import CrashError
from harness.api import ApiError
from harness.operator import child
from harness.resources import CONFIG_MAPS, STATEFUL_SETS, Resource

GROUP = "catalogue.example.com"
WIDGETS = Resource(GROUP, "v1", "widgets", "Widget")
GADGETS = Resource(GROUP, "v1", "gadgets", "Gadget")
POOLERS = Resource(GROUP, "v1", "poolers", "Pooler")  # Each follows a Widget.
SHARDS = Resource(GROUP, "v1", "shards", "Shard")  # Another operator's, and not handed off.
RELICS = Resource(GROUP, "v1", "relics", "Relic")  # It has no status subresource.
KINDS = (WIDGETS, GADGETS, POOLERS, SHARDS, RELICS)


def name_of(obj):
    return obj["metadata"]["name"]


def write_status(operator, obj, status):
    if not status.items() <= obj.get("status", {}).items():
        subresource = None if operator.resource == RELICS else "status"
        operator.api.patch(operator.resource, name_of(obj), {"status": status}, subresource)


def conditions(**statuses):
    return [{"type": name, "status": str(status)} for name, status in statuses.items()]


def says(phase="Running", **statuses):
    """Reports that phase and those conditions, by default Ready, of the present generation."""

    def step(operator, obj):
        status = {"phase": phase, "conditions": conditions(**statuses or {"Ready": True})}
        write_status(operator, obj, status | {"observedGeneration": obj["metadata"]["generation"]})

    return step


ready = says()
not_ready = says(Ready=False)


def appends(*statuses):
    """Reports Ready once for each status, oldest first."""

    def step(operator, obj):
        history = [
            {
                "type": "Ready",
                "status": str(status),
                "lastTransitionTime": f"202{n}-01-01T00:00:00Z",
            }
            for n, status in enumerate(statuses)
        ]
        write_status(operator, obj, {"conditions": history})

    return step


def workload(obj, image=GOOD, replicas=None, labels=None):
    """Leaves the number of replicas to others, unless it is given here or in the resource."""
    labels = {"app": name_of(obj)} | (labels or {})
    pod = {"containers": [{"name": "db", "image": image}]}
    spec = {"selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    replicas = obj["spec"].get("replicas") if replicas is None else replicas
    if replicas is not None:
        spec["replicas"] = replicas
    return child(name_of(obj), obj) | {"spec": spec}


def runs(image=GOOD, kind=STATEFUL_SETS, **options):
    def step(operator, obj):
        operator.api.apply(kind, workload(obj, image, **options), force="true")

    return step


def runs_through_shard(image):
    """The workload's owner is a Shard, and the Shard's is the resource."""

    def step(operator, obj):
        shard = operator.api.apply(SHARDS, child(f"shard-of-{name_of(obj)}", obj) | {"spec": {}})
        runs(image)(operator, shard)

    return step


def deletes_workload(operator, obj):
    if operator.api.find(STATEFUL_SETS, name_of(obj)):
        operator.api.delete(STATEFUL_SETS, name_of(obj))


def creates(kind, unless=None, **fields):
    """Creates a child, and takes an answer with the status `unless` for success."""

    def step(operator, obj):
        try:
            operator.api.create(kind, child(name_of(obj), obj) | fields)
        except ApiError as error:
            if error.status != unless:
                raise

    return step


def stamps_status(operator, obj):
    write_status(operator, obj, {"lastReconciled": time.time()})


def stamps_config(operator, obj):
    config = child(name_of(obj), obj) | {"data": {"generated": str(time.time())}}
    operator.api.apply(CONFIG_MAPS, config, force="true")


def lists(kind):
    def step(operator, _obj):
        operator.api.list(kind)

    return step


def crashes(*_):
    raise CrashError


def idles(*_):
    pass


def every(seconds, *steps):
    """Runs the steps at that interval, whatever events there are."""

    def step(operator, obj):
        memory = operator.memory(obj)
        if time.monotonic() >= memory.get(step, 0):
            memory[step] = time.monotonic() + seconds
            for each in steps:
                each(operator, obj)
        return memory[step] - time.monotonic()

    return step


def in_turn(*stages):
    """Goes round and round the stages, each of which is (seconds, step)."""

    def step(operator, obj):
        memory = operator.memory(obj)
        turn, ends = memory.get(step, (-1, 0))
        if time.monotonic() >= ends:
            turn = (turn + 1) % len(stages)
            ends = time.monotonic() + stages[turn][0]
            stages[turn][1](operator, obj)
            memory[step] = turn, ends
        return ends - time.monotonic()

    return step


def at_first(seconds, first, then):
    """Takes the first step for that long after it sees a new generation of the resource."""

    def step(operator, obj):
        left = seconds - operator.age(obj, obj["metadata"]["generation"])
        (first if left > 0 else then)(operator, obj)
        return left if left > 0 else None

    return step


def when(test, then, otherwise=ready):
    def step(operator, obj):
        return (then if test(obj) else otherwise)(operator, obj)

    return step


def named(name):
    return lambda obj: name_of(obj) == name


def on_trigger(then, before=ready):
    def step(operator, obj):
        if operator.trigger.is_set():
            return then(operator, obj)
        before(operator, obj)
        return 0.5

    return step


def crashes_once_on_trigger(operator, _obj):
    if operator.trigger.is_set():
        operator.trigger.clear()
        raise CrashError
    return 0.5


def ignoring_errors(step):
    def careless(operator, obj):
        with suppress(ApiError):
            step(operator, obj)

    return careless
