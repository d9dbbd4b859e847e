"""The upgrade that every operator goes through, checked from the audit log."""

from harness.handoff_checker import HandoffChecker
from harness.resources import CONFIG_MAPS, LEASES, PODS, SECRETS
from harness.waiting import wait_for


class Upgrade:
    def __init__(self, api, widgets, baton, audit):
        self._api = api
        self._widgets = widgets
        self._baton = baton
        self._audit = audit
        self._sizes = {}

    def run(self, start, notices_arrival=True):
        """`start(version)` starts an operator behind its sidecar.

        Without `notices_arrival`, the operator acts on a resource only once it changes.
        """
        for name in ("canary", "late", "returns"):
            self._create(name)
        start("blue")
        self._await_reconciled("blue", "canary", "late", "returns")
        start("green")

        self._hand_off("canary", "returns", to="green")
        if notices_arrival:
            self._await_reconciled("green", "canary", "returns")
        self._resize("canary", "late", "returns")
        self._await_reconciled("green", "canary", "returns")
        self._await_reconciled("blue", "late")

        # Changed while it moves, so either owner may be the one to see that.
        self._baton("handoff", self._widgets, "returns", "--to", "blue")
        self._resize("returns")
        self._hand_off("returns", to="blue")
        self._await_reconciled(None, "returns")
        self._resize("returns")
        self._await_reconciled("blue", "returns")

        self._hand_off("--all", to="green")
        self._resize("late", "returns")
        self._create("new")
        self._await_reconciled("green", "late", "returns", "new")
        deletes = _deletes(self._checker())
        assert deletes == [], deletes

        # Blue added this finalizer, and green must be allowed to see it through.
        self._api.delete(self._widgets, "late")
        wait_for(lambda: not self._api.find(self._widgets, "late"), "the finalizer to be removed")
        self._check(self._checker())

    def leaders(self):
        """The holder of each election Lease."""
        return {
            lease["metadata"]["name"]: lease["spec"]["holderIdentity"]
            for lease in self._api.list(LEASES)
            if lease["metadata"]["name"].startswith("widget-leader")
        }

    def _check(self, checker):
        found = {
            "writers": {name: history.writers for name, history in checker.histories.items()},
            "overlaps": checker.overlaps(),
            "keys on children": checker.keys_on_children(),
            "deletes": _deletes(checker),
        }
        assert found == {
            "writers": {
                "canary": ["blue", "green"],
                "late": ["blue", "green"],
                "returns": ["blue", "green", "blue", "green"],
                "new": ["green"],
            },
            "overlaps": {},
            "keys on children": {},
            "deletes": [("green", "secrets", "late")],
        }, found

    def _checker(self):
        def tie(obj):
            return (obj["metadata"].get("labels") or {}).get("widget")

        return HandoffChecker(self._audit, self._widgets, self._api.namespace, tie=tie)

    def _create(self, name):
        self._sizes[name] = 1
        self._api.create(self._widgets, {"metadata": {"name": name}, "spec": {"size": 1}})

    def _resize(self, *names):
        for name in names:
            self._sizes[name] += 1
            self._api.patch(self._widgets, name, {"spec": {"size": self._sizes[name]}})

    def _hand_off(self, *names, to):
        self._baton("handoff", self._widgets, *names, "--to", to, "--wait", "--timeout", "50s")

    def _await_reconciled(self, version, *names):
        """With `version` None, by either."""

        def reconciled(name):
            settings, secret = (self._api.find(kind, name) for kind in (CONFIG_MAPS, SECRETS))
            if not settings or not secret or settings["data"]["size"] != str(self._sizes[name]):
                return False
            versions = {
                settings["data"]["version"],
                secret["metadata"]["labels"]["version"],
                self._api.get(self._widgets, name).get("status", {}).get("version"),
            }
            return version is None or versions == {version}

        wait_for(lambda: all(map(reconciled, names)), f"{version} to reconcile {names}")


def _deletes(checker):
    """A sidecar restarts its operator by deleting its own pod, which is left out."""
    return [
        (write.user, write.request.resource, write.request.name)
        for write in checker.deletes()
        if not (write.request.by_baton and write.request.resource == str(PODS))
    ]
