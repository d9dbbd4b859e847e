"""A running `baton sidecar`."""

from .api import Api
from .loopback_http import loopback_request, read_metrics
from .ports import LOOPBACK, reserve_port

# Short, so that tests do not wait for them.
TEST_TIMINGS = {"lease_duration": "6s", "write_timeout": "3s", "quiet_period": "200ms"}


class Sidecar:
    """Serves `resources` of one namespace, which also has its Leases, to the owner `owner_id`.

    It reaches the cluster as the user `owner_id`, unless `upstream` is another kubeconfig.
    `env` has more variables. Other keywords are flags: `quiet_period="1s"`; a list repeats a flag,
    True gives it bare and None leaves it out.
    """

    def __init__(
        self, sandbox, cluster, namespace, owner_id, resources, upstream=None, env=None, **flags
    ):
        self.owner_id = owner_id
        self.kubeconfig = sandbox.path(f"sidecar-{owner_id}.kubeconfig")
        self.metrics_port = reserve_port()
        self._sandbox = sandbox
        self._namespace = namespace
        self._env = env
        defaults = {
            "kubeconfig": upstream or cluster.kubeconfig(owner_id),
            "operator": "test",
            "owner_id": owner_id,
            "resource": list(resources),
            "write_kubeconfig": self.kubeconfig,
            "watch_namespace": namespace,
            "metrics_address": f"{LOOPBACK}:{self.metrics_port}",
            "log_level": "debug",
        }
        self.flags = defaults | TEST_TIMINGS | flags
        self.start()
        # The operator's client, for tests that play the operator.
        self.api = Api(self.kubeconfig, namespace)
        sandbox.callback(self.api.close)

    @property
    def lease_name(self):
        return f"baton-{self.flags['operator']}.{self.owner_id}"

    def start(self):
        """Starts it, or after a stop starts it again, and waits until it serves."""
        self.process = self._sandbox.start_baton(
            "sidecar",
            "-n",
            self._namespace,
            *_argv(self.flags),
            name=f"sidecar-{self.owner_id}",
            env=self._env,
        )
        self.process.wait_until(
            lambda: self.kubeconfig.exists() and self.ready(), f"sidecar {self.owner_id} to serve"
        )

    def ready(self):
        return loopback_request(self.metrics_port, "/readyz")[0] == 200

    def metrics(self):
        return read_metrics(self.metrics_port)

    def watch(self, resource, **query):
        """Holds a watch open as the operator, which lets the sidecar adopt and claim."""
        return self._sandbox.enter_context(self.api.watch(resource, **query))


def _argv(flags):
    for name, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                yield f"--{name.replace('_', '-')}"
                if value is not True:
                    yield str(value)
