"""Migrations, first keeping the old resources and then retiring them: M1 to M3."""

import time

from harness.controller import Installation
from harness.migration import MIGRATIONS, Move, annotations, owner_uids, uid
from harness.resources import CONFIG_MAPS

from .workload import Workload

COUNT = 15
CHILDREN = 3
HOLD = "example.com/paused"


class Migrations(Workload):
    def __init__(self, sandbox, random):
        super().__init__(sandbox, random)
        installation = Installation(sandbox, self.cluster, "migration")
        self.move = Move(sandbox, installation, self.namespace)
        self.old, self.new = self.move.define(), self.move.define()
        self.kinds += self.move.kinds
        self.move.start_collector()
        self.start_controllers(installation, 2)

    def begin(self, number):
        move = self.move
        move.audit = self.cluster.audit_log()
        self.originals, self.children = [], []
        for index in range(COUNT):
            name = f"w{number}-{index}"
            original = move.create(
                self.old, name, metadata={"finalizers": ["example.com/teardown"]},
                spec={"size": index}, status={"members": index},
            )  # fmt: skip
            self.originals.append(original)
            self.children += [
                move.create(CONFIG_MAPS, f"{name}-{each}", original, data={"of": name})
                for each in range(CHILDREN)
            ]
        self.name = move.migrate(self.old, self.new, holdAnnotations={HOLD: "true"})
        self.retired_at = None

    def advance(self):
        if self.move.status(self.name).get("phase") != "Completed":
            return False
        if self.retired_at:
            return True
        self.retired_at = time.time()
        self.move.change(self.name, retire="Resources")
        return False

    def state(self):
        return [self.api.get(MIGRATIONS, self.name)]

    def verify(self):
        self.move.check_children(self.children)
        copies = {each["metadata"]["name"]: each for each in self.api.list(self.new)}
        children = {uid(each): each for each in self.api.list(CONFIG_MAPS)}
        for before in self.children:
            after, parent = children.get(uid(before)), copies[before["data"]["of"]]
            assert after and after["data"] == before["data"], f"M1: {before} became {after}"
            assert owner_uids(after) == [uid(parent)], f"M1: {after} is not its copy's"
        for original in self.originals:
            copy = copies[original["metadata"]["name"]]
            for field in ("spec", "status"):
                assert copy.get(field) == original[field], f"M2: {original} became {copy}"
            assert not {HOLD, "baton.dev/migrating"} & set(annotations(copy)), f"{copy} is held"
        assert not self.api.list(self.old), "M3: it is Completed, and old resources are left"
        for write in self.move.writes(verb="delete"):
            assert write.resource == str(self.old), f"M3: {write} is not of an old resource"
            assert write.received > self.retired_at, f"M3: nobody had asked for {write}"
            assert write.response["kind"] == "Status", f"M3: {write} left a teardown to run"
        writes = len(self.move.writes())

        self.api.delete(MIGRATIONS, self.name)
        self.api.delete_all(CONFIG_MAPS)
        for name in copies:
            self.api.patch(self.new, name, {"metadata": {"finalizers": None}})
        self.api.delete_all(self.new)
        return f"{COUNT} resources and {len(children)} children, {writes} writes"
