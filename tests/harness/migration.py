"""Kinds in two API groups, their GroupMigrations, and a check of what became of the children."""

from .cluster import unique
from .controller import ACCOUNT, Controller
from .controllers import start_controller_manager
from .resources import CONFIG_MAPS, CRDS, Resource, owner_reference
from .waiting import wait_for

MIGRATIONS = Resource("baton.dev", "v1alpha1", "groupmigrations", "GroupMigration", False)
MIGRATED_TO = "baton.dev/migrated-to"


def uid(obj):
    return obj["metadata"]["uid"]


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def owners(obj):
    return obj["metadata"].get("ownerReferences", [])


def owner_uids(obj):
    return [owner["uid"] for owner in owners(obj)]


def condition(status, name):
    return next((each for each in status.get("conditions", []) if each["type"] == name), {})


def obstacles(status):
    """The reason and message of each, by the object's name."""
    return {
        each["object"].rpartition("/")[2]: (each["reason"], each["message"])
        for each in status.get("obstacles", [])
    }


def is_housekeeping(request):
    return request.resource.partition(".")[0] in ("leases", "events", "selfsubjectaccessreviews")


def migration_spec(old, new, **spec):
    def side(kind):
        return {"group": kind.group, "version": kind.version, "kind": kind.kind}

    return {"from": side(old), "to": side(new), "newOperatorStopped": True} | spec


class Move:
    """One test's kinds, objects and migrations, until `sandbox` closes."""

    def __init__(self, sandbox, installation, namespace):
        self.sandbox = sandbox
        self.installation = installation
        self.cluster = installation.cluster
        self.api = self.cluster.api.within(namespace)
        self.audit = self.cluster.audit_log()
        self.kinds = []
        self.controller = None
        sandbox.callback(installation.clear)

    def define(self, kind="Widget", **options):
        resource = self.cluster.create_crd(self.sandbox, kind, **options)
        self.sandbox.callback(self._remove_finalizers, resource)
        self.kinds.append(resource)
        return resource

    def set_schema(self, resource, schema):
        patch = {"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema}
        self.api.patch(CRDS, str(resource), [patch], style="json")

    def create(self, kind, name, owner=None, metadata=None, status=None, api=None, **fields):
        api = api or self.api
        owned = {"ownerReferences": [owner_reference(owner)]} if owner else {}
        obj = api.create(kind, {"metadata": {"name": name} | owned | (metadata or {})} | fields)
        return api.patch(kind, name, {"status": status}, "status") if status else obj

    def start_collector(self, *others):
        """It looks for new kinds only every 30 s, so define them all first."""
        manager = start_controller_manager(
            self.sandbox, self.cluster.kubeconfig("collector"), ["garbagecollector", *others]
        )
        # Only a collector that watches a kind ends a foreground deletion in it.
        for kind in self.kinds:
            self.create(kind, "canary")
            self.api.delete(kind, "canary", propagationPolicy="Foreground")
        manager.wait_until(
            lambda: not any(self.api.find(kind, "canary") for kind in self.kinds),
            "the garbage collector to watch every kind",
        )
        self.audit = self.cluster.audit_log()

    def await_collection(self):
        """Returns once the collector has dealt with a deletion later than all so far."""
        self.create(CONFIG_MAPS, "orphan", self.create(CONFIG_MAPS, "canary"))
        self.api.delete(CONFIG_MAPS, "canary")
        wait_for(lambda: not self.api.find(CONFIG_MAPS, "orphan"), "an orphan to be collected")

    def start_controller(self, **options):
        self.controller = Controller(self.sandbox, self.installation, **options)

    def kill_controller(self):
        self.controller.process.kill()
        self.audit.writes()
        self.installation.drop_lease()

    def migrate(self, old, new, **spec):
        """Returns the GroupMigration's name."""
        body = {"metadata": {"name": unique("move")}, "spec": migration_spec(old, new, **spec)}
        return self.api.create(MIGRATIONS, body)["metadata"]["name"]

    def change(self, name, **spec):
        self.api.patch(MIGRATIONS, name, {"spec": spec})

    def status(self, name):
        """Empty unless it is of the current spec."""
        obj = self.api.get(MIGRATIONS, name)
        status = obj.get("status", {})
        return status if status.get("observedGeneration") == obj["metadata"]["generation"] else {}

    def until(self, name, holds, why):
        """Returns the first status for which `holds` is true."""
        try:
            return self.controller.process.wait_until(
                lambda: (status := self.status(name)) and holds(status) and status, why
            )
        except AssertionError as error:
            raise AssertionError(f"{error}\nstatus: {self.status(name)}") from None

    def until_phase(self, name, phase):
        return self.until(name, lambda status: status["phase"] == phase, f"the phase {phase}")

    def until_degraded(self, name, reason):
        """Returns the message."""
        status = self.until(name, lambda s: condition(s, "Degraded")["reason"] == reason, reason)
        assert condition(status, "Degraded")["status"] == "True"
        assert "observedVersion" not in status
        return condition(status, "Degraded")["message"]

    def writes(self, **fields):
        """The controller's, without its chores."""
        return [
            each for each in self.audit.writes(user=ACCOUNT, **fields) if not is_housekeeping(each)
        ]

    def check_children(self, children):
        """M1, at every write since the children and their owners were created."""
        children = {uid(child) for child in children}
        latest, uids, living = {}, {}, set()
        for write in sorted(self.audit.writes(), key=lambda write: write.received):
            obj, place = write.response or {}, (write.resource, write.namespace, write.name)
            if write.verb == "delete":
                assert uids.get(place) not in children, f"a child was deleted: {write}"
                living.discard(uids.get(place))
            elif "uid" in obj.get("metadata", {}):
                uids[place] = uid(obj)
                if write.verb == "create":
                    living.add(uid(obj))
                if uid(obj) in children:
                    _check_change(write, latest.get(uid(obj)))
                    latest[uid(obj)] = obj
            for child in latest.values():
                assert not owners(child) or living & set(owner_uids(child)), (
                    f"{child['metadata']['name']} has no living owner after {write}"
                )
        assert set(latest) == children

    def _remove_finalizers(self, resource):
        self.cluster.start_apiserver()
        if not self.api.answers(resource.path()):
            return
        for obj in self.cluster.api.list(resource):
            metadata = obj["metadata"]
            if metadata.get("finalizers"):
                api = self.api.within(metadata.get("namespace"))
                api.patch(resource, metadata["name"], {"metadata": {"finalizers": None}})


def _check_change(write, before):
    def controllers(obj):
        return sum(owner.get("controller", False) for owner in owners(obj))

    if write.user != ACCOUNT:
        return
    assert set(write.body) == {"metadata"}, write
    assert set(write.body["metadata"]) == {"ownerReferences", "resourceVersion"}, write
    assert owners(write.response), f"no owner is left by {write}"
    assert controllers(write.response) == controllers(before) <= 1, write
