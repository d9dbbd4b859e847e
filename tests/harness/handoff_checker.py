"""Checks the handoff promises from the audit log alone."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from .audit import Request
from .keys import KEYS


@dataclass(eq=False)
class Write:
    """What an accepted request did to one object."""

    request: Request
    object: dict  # As the server answered. After a delete it may have only name and uid.
    version: int | None  # Its place in etcd's order; None if it made no version of its own.

    def __repr__(self):
        return repr(self.request)

    @property
    def user(self):
        return self.request.user

    @property
    def metadata(self):
        return self.object["metadata"]

    def order(self, other):
        """-1 if this took effect before `other`, 1 if after it, 0 if the log cannot tell."""
        if self.request.completed < other.request.received:
            return -1
        if other.request.completed < self.request.received:
            return 1
        if self.version and other.version:
            return -1 if self.version <= other.version else 1
        return 0


@dataclass
class Move:
    """A change of a resource's owner label. An owner of None means no label."""

    write: Write
    old: str | None
    new: str | None


@dataclass
class Gap:
    """Seconds from the receipt of the patch that moved a resource from one owner to another."""

    handover: float  # Until that patch completed: the resource has no operator.
    first_write: float | None  # Until the new owner's first write, if it made one.


class History:
    """The writes to one resource and its children."""

    def __init__(self):
        self.versions = []  # The writes, by anyone, that show the resource itself, oldest first.
        self.child_writes = []  # By anyone.
        self.operator_writes = []  # To the resource or a child, in order of receipt.
        self.moves = []

    @property
    def owners(self):
        """The successive values of the owner label."""
        return [move.new for move in self.moves]

    @property
    def writers(self):
        """The successive operators that wrote."""
        users = [write.user for write in self.operator_writes]
        return [user for before, user in pairwise([None, *users]) if user != before]

    def overlaps(self, shared):
        """Why this resource did not have one writer at a time; empty if it had."""
        faults = []
        unlabelled_writer = {}  # By the number of moves that went before.
        in_flight = {}  # By user, the write that completed last.
        owners = [None, *self.owners]
        for write in self.operator_writes:
            orders = [write.order(move.write) for move in self.moves]
            first = orders.count(1)
            possible = owners[first : first + orders.count(0) + 1]
            if None in possible and shared:
                continue
            if write.user not in possible:
                if None not in possible:
                    faults.append(f"{write} while the owner was {possible[0]}")
                elif unlabelled_writer.setdefault(first, write.user) != write.user:
                    faults.append(f"{write} after {unlabelled_writer[first]}, with no owner")
            faults += [
                f"{write} while {other} was in flight"
                for user, other in in_flight.items()
                if user != write.user and other.request.completed > write.request.received
            ]
            latest = in_flight.get(write.user, write)
            in_flight[write.user] = max(write, latest, key=lambda w: w.request.completed)
        return faults

    def gaps(self):
        for move in self.moves:
            if move.old and move.new:
                start = move.write.request.received
                delays = (
                    write.request.received - start
                    for write in self.operator_writes
                    if write.user == move.new and write.order(move.write) >= 0
                )
                yield Gap(move.write.request.completed - start, next(delays, None))


class HandoffChecker:
    """The verdict on `resource` in one namespace, from a log that began before any was created.

    `operators` are the users of the operators, each named after its owner id. A child is tied to
    its resource by ownerReferences or by `tie(object)`, which returns the resource's name or
    None. With `shared`, everyone may write to a resource that has no owner label.
    `cut_short` are patches whose sender was killed: the log has 504 for them, yet they may land.
    """

    def __init__(
        self,
        audit,
        resource,
        namespace,
        operators=("blue", "green"),
        keys=KEYS,
        tie=lambda obj: None,
        shared=False,
        cut_short=(),
    ):
        self._cut_short = cut_short
        self._resource = str(resource)
        self._operators = operators
        self._keys = keys
        self._shared = shared
        self.writes = _writes(r for r in audit.writes() if r.namespace in (namespace, None))
        self.histories = self._sort_by_resource(tie)

    def overlaps(self):
        """H1: the resources that had more than one writer at a time, each with its faults."""
        faults = {name: h.overlaps(self._shared) for name, h in self.histories.items()}
        return {name: found for name, found in faults.items() if found}

    def deletes(self):
        """H2: the deletes by an operator or its sidecar, of anything but Leases."""
        return [
            write
            for write in self.writes
            if write.request.verb.startswith("delete")
            and write.user in self._operators
            and write.request.resource != "leases.coordination.k8s.io"
        ]

    def keys_on_children(self):
        """H2: the names of the children that ever had an ownership key, with those keys."""
        return {
            write.metadata["name"]: found
            for history in self.histories.values()
            for write in history.child_writes
            if (found := self._keys.found_in(write.object))
        }

    def unreconciled(self):
        """H3: the living resources whose last generation no operator has reported as observed."""
        deleted = {
            w.metadata.get("uid") for w in self.writes if w.request.verb.startswith("delete")
        }
        names = []
        for name, history in self.histories.items():
            last = history.versions[-1].object if history.versions else None
            if last and last["metadata"]["uid"] not in deleted:
                # A write to the scale subresource does not show the generation that it made.
                scaled = any(
                    w.request.subresource == "scale" and (w.version or 0) > _version(last)
                    for w in history.child_writes
                )
                observed = last.get("status", {}).get("observedGeneration")
                if scaled or observed != last["metadata"]["generation"]:
                    names.append(name)
        return names

    def gaps(self):
        """One Gap for each move of each resource."""
        return [gap for history in self.histories.values() for gap in history.gaps()]

    def _sort_by_resource(self, tie):
        names, parents = {}, defaultdict(set)
        for write in self.writes:
            uid = write.metadata.get("uid")
            parents[uid] |= {ref["uid"] for ref in write.metadata.get("ownerReferences") or []}
            if write.request.resource == self._resource:
                names[uid] = write.metadata["name"]
            elif name := tie(write.object):
                names[uid] = name

        def resources_of(uid, seen):
            if uid in names:
                return {names[uid]}
            return {n for up in parents[uid] - seen for n in resources_of(up, seen | {uid})}

        histories = defaultdict(History)
        for write in self.writes:
            request = write.request
            for name in resources_of(write.metadata.get("uid"), set()):
                history = histories[name]
                if request.user in self._operators and not request.by_baton:
                    history.operator_writes.append(write)
                if request.resource != self._resource or request.subresource == "scale":
                    history.child_writes.append(write)
                elif write.version:
                    history.versions.append(write)
        for history in histories.values():
            history.versions.sort(key=lambda write: write.version)
            owner = None
            for before, write in pairwise([None, *history.versions]):
                old, owner = owner, self._keys.owner(write.object)
                if owner != old:
                    history.moves.append(Move(self._mover(before, write), old, owner))
        return dict(histories)

    def _mover(self, before, write):
        """The write that set the owner which `write` is the first to show."""
        owner = self._keys.owner(write.object)
        if before and self._owner_set_by(write.request) != owner:
            for request in self._cut_short:
                if (
                    self._owner_set_by(request) == owner
                    and _version(request.body) == before.version
                ):
                    return Write(request, write.object, before.version + 1)
        return write

    def _owner_set_by(self, request):
        has_metadata = isinstance(request.body, dict) and "metadata" in request.body
        return self._keys.owner(request.body) if has_metadata else None


def _version(obj):
    return int(obj["metadata"].get("resourceVersion") or 0)


def _objects(request):
    response = request.response or {}
    if response.get("kind") == "Status":
        objects = [{"metadata": response.get("details", {})}]
    elif request.verb == "deletecollection":
        objects = response.get("items") or []
    else:
        objects = [response]
    return [obj for obj in objects if obj.get("metadata", {}).get("uid")]


def _writes(requests):
    """The requests' writes, in order of receipt."""
    writes, seen = [], {0}
    for request in sorted(requests, key=lambda request: request.received):
        for obj in _objects(request):
            # A write that changes nothing answers with the version that an earlier one made.
            version = _version(obj)
            writes.append(Write(request, obj, None if version in seen else version))
            seen.add(version)
    return writes
