"""A custom resource in one namespace, and versions of its operator behind their sidecars."""

from .handoff_checker import HandoffChecker
from .keys import KEYS
from .operator import CHILD_LABEL, Operator
from .resources import LEASES
from .sidecar import Sidecar
from .waiting import wait_for


class HandoffEnv:
    """`flags` go to every sidecar that is started from then on."""

    def __init__(self, sandbox, cluster, namespace, resource, **flags):
        self.api = cluster.api.within(namespace)
        self.audit = cluster.audit_log()
        self.resource = resource
        self.flags = flags
        self.sidecars = {}
        self._sandbox = sandbox
        self._cluster = cluster

    def create(self, name, owner=None, **fields):
        labels = {KEYS.owner_label: owner} if owner else {}
        metadata = {"name": name, "labels": labels} | fields.pop("metadata", {})
        return self.api.create(self.resource, {"metadata": metadata} | fields)

    def sidecar(self, owner_id, **flags):
        """Starts a sidecar. Its Lease outlasts any stall of the machine, unless `flags` say not."""
        flags = {"lease_duration": "60s", "write_timeout": "20s"} | self.flags | flags
        self.sidecars[owner_id] = Sidecar(
            self._sandbox, self._cluster, self.api.namespace, owner_id, [self.resource], **flags
        )
        return self.sidecars[owner_id]

    def act_as(self, owner_id, **flags):
        """Returns a sidecar that may write, for a test that plays the operator itself."""
        sidecar = self.sidecar(owner_id, **flags)
        watch = sidecar.watch(self.resource)
        self._wait_until_active(sidecar)
        for obj in self.api.list(self.resource, labelSelector=f"{KEYS.owner_label}={owner_id}"):
            watch.wait_for("ADDED", obj["metadata"]["name"])
        return sidecar

    def run(self, owner_id, **behaviour):
        """Returns a running Operator, behind that id's latest sidecar or a new one."""
        sidecar = self.sidecars.get(owner_id) or self.sidecar(owner_id)
        behaviour.setdefault("version", owner_id)
        operator = Operator(
            self._sandbox, sidecar.kubeconfig, self.api.namespace, self.resource, **behaviour
        )
        operator.wait_until_handled("start")
        if not sidecar.flags.get("observe"):
            self._wait_until_active(sidecar)
        return operator

    def get(self, name):
        return self.api.get(self.resource, name)

    def owner(self, name, resource=None):
        return KEYS.owner(self.api.get(resource or self.resource, name))

    def wait_for_owner(self, name, owner_id, resource=None):
        wait_for(lambda: self.owner(name, resource) == owner_id, f"{owner_id} to own {name}")

    def set_desired_owner(self, name, owner_id):
        labels = {KEYS.desired_label: owner_id}
        self.api.patch(self.resource, name, {"metadata": {"labels": labels}})

    def move(self, name, owner_id):
        self.set_desired_owner(name, owner_id)
        self.wait_for_owner(name, owner_id)

    def checker(self, **options):
        def tie(obj):
            return (obj["metadata"].get("labels") or {}).get(CHILD_LABEL)

        return HandoffChecker(self.audit, self.resource, self.api.namespace, tie=tie, **options)

    def _wait_until_active(self, sidecar):
        sidecar.process.wait_until(
            lambda: sidecar.metrics()["baton_sidecar_active"], f"{sidecar.owner_id} to be active"
        )
        # The first to be active must also be the first to ask for the place of default owner.
        name = f"baton-{sidecar.flags['operator']}"
        wait_for(lambda: self.api.find(LEASES, name), "there to be a default owner")
