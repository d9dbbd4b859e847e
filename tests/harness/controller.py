"""What `baton install` prints, applied, and `baton controller` running with those permissions."""

import yaml

from .controllers import start_controller_manager
from .kubeconfig import inline, write_kubeconfig
from .loopback_http import loopback_request, read_metrics
from .ports import LOOPBACK, reserve_port
from .resources import ACCESS_REVIEWS, CRDS, LEASES, SERVICE_ACCOUNTS, Resource
from .waiting import wait_for

ACCOUNT = "baton"  # Also its `user` in the audit log.
LEASE = "baton"


class Installation:
    """Lasts until `sandbox` closes. Its names are fixed, so a cluster has room for one.

    `resources` are the operators' kinds, on which the controller is to have permissions.
    """

    def __init__(self, sandbox, cluster, parts, resources=()):
        self.cluster = cluster
        self.parts = parts
        self.namespace = cluster.create_namespace("baton")
        self.api = cluster.api.within(self.namespace)
        self.user = f"system:serviceaccount:{self.namespace}:{ACCOUNT}"
        self.kinds = []
        flags = [f"--resource={resource}" for resource in resources]
        manifests = sandbox.baton(
            "install", "--image=example.com/baton:test", "-n", self.namespace, "--parts", parts,
            *flags,
        ).stdout  # fmt: skip
        aggregator = start_controller_manager(
            sandbox, cluster.kubeconfig("aggregator"), ["clusterrole-aggregation"]
        )
        sandbox.callback(self._remove, sandbox, manifests)
        sandbox.kubectl("apply", "--server-side", "-f-", input=manifests, kubeconfig=cluster.admin)
        for obj in yaml.safe_load_all(manifests):
            if obj and obj["kind"] == CRDS.kind:
                self.kinds.append(_defined_by(obj["spec"]))
                cluster.wait_until_served(self.kinds[-1])
        for resource in [*self.kinds, *resources]:
            self._wait_for_right(aggregator, resource)
        aggregator.kill()

        path = SERVICE_ACCOUNTS.path(self.namespace, ACCOUNT, "token")
        token = self.api.call("POST", path, {"spec": {"expirationSeconds": 7 * 24 * 3600}})
        self._token = token["status"]["token"]
        self.kubeconfig = self.kubeconfig_for(sandbox, cluster.url)

    def kubeconfig_for(self, sandbox, url):
        """The controller's, with a URL of this cluster, such as a Relay's."""
        authority = inline(self.cluster.authority.certificate)
        server = {"server": url, "certificate-authority-data": authority}
        path = sandbox.path("controller.kubeconfig")
        return write_kubeconfig(path, server, {"token": self._token})

    def clear(self):
        """Removes what a test has left, once its controllers have stopped."""
        self.cluster.start_apiserver()
        for kind in self.kinds:
            for obj in self.cluster.api.list(kind):
                metadata = obj["metadata"]
                self.api.within(metadata.get("namespace")).delete(kind, metadata["name"])
        self.drop_lease()

    def drop_lease(self):
        """Spares the next controller the wait for a killed one, whose writes must have ended."""
        self.api.request("DELETE", LEASES.path(self.namespace, LEASE))

    def _wait_for_right(self, aggregator, resource):
        attributes = {"group": resource.group, "resource": resource.plural, "verb": "watch"}
        review = {"spec": {"user": self.user, "resourceAttributes": attributes}}
        aggregator.wait_until(
            lambda: self.api.create(ACCESS_REVIEWS, review)["status"]["allowed"],
            f"the controller's permissions on {resource}",
        )

    def _remove(self, sandbox, manifests):
        self.cluster.start_apiserver()
        # No controller finishes the deletion of a namespace.
        sandbox.kubectl(
            "delete", "--wait=false", "--ignore-not-found", "-f-",
            input=manifests, kubeconfig=self.cluster.admin,
        )  # fmt: skip
        for kind in self.kinds:
            wait_for(lambda kind=kind: not self.api.find(CRDS, str(kind)), f"{kind} to be gone")


class Controller:
    """Runs until `sandbox` closes. Unless told otherwise, its Lease outlasts any stall."""

    def __init__(
        self, sandbox, installation, kubeconfig=None, lease_duration="60s", write_timeout="20s",
        flags=(),
    ):  # fmt: skip
        self.metrics_port = reserve_port()
        self.process = sandbox.start_baton(
            "controller",
            f"--kubeconfig={kubeconfig or installation.kubeconfig}",
            f"--namespace={installation.namespace}",
            f"--parts={installation.parts}",
            f"--lease-duration={lease_duration}",
            f"--write-timeout={write_timeout}",
            f"--metrics-address={LOOPBACK}:{self.metrics_port}",
            *flags,
            name="controller",
        )
        self.process.wait_until(self.ready, "the controller to be ready")

    def ready(self):
        return loopback_request(self.metrics_port, "/readyz")[0] == 200

    def metrics(self):
        return read_metrics(self.metrics_port)

    def leads(self):
        return self.metrics()["baton_controller_leader"] == 1

    def wait_until_leading(self):
        self.process.wait_until(self.leads, "the controller to lead")


def _defined_by(spec):
    names, namespaced = spec["names"], spec["scope"] == "Namespaced"
    version = spec["versions"][0]["name"]
    return Resource(spec["group"], version, names["plural"], names["kind"], namespaced)
