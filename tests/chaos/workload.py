"""What the kinds of work have in common."""

from harness.controller import Controller
from harness.sandbox import Sandbox

from .etcd_audit import EtcdAuditCluster
from .faults import TIMINGS, WEIGHTS, Daemon


class Workload:
    """Goes in rounds, on a cluster of its own. Faults strike between `begin` and `verify`."""

    cluster_class = EtcdAuditCluster
    faults_per_round = 40
    longest_gap = 1.5  # Between two faults, in seconds.
    weights = WEIGHTS  # A name that is not the injector's is that of a method of this class.

    def __init__(self, sandbox, random):
        self.sandbox, self.random = sandbox, random
        # In a sandbox of its own, so that a restarted API server is still the last to stop.
        self.cluster = self.cluster_class(
            sandbox.enter_context(Sandbox(sandbox.folder / "cluster"))
        )
        self.namespace = self.cluster.create_namespace("chaos")
        self.api = self.cluster.api.within(self.namespace)
        self.kinds = []  # The custom ones, which a new API server is late to serve.
        self.targets = []

    def start_controllers(self, installation, count, **options):
        self.kinds += installation.kinds
        for number in range(count):
            daemon = Daemon(f"controller-{number}", self.sandbox, self.cluster)
            kubeconfig = installation.kubeconfig_for(self.sandbox, daemon.relay.url)
            controller = Controller(self.sandbox, installation, kubeconfig, **TIMINGS | options)
            daemon.process = controller.process
            self.targets.append(daemon)

    def restart_stopped(self):
        for daemon in self.targets:
            daemon.restart_stopped()

    def begin(self, number):
        raise NotImplementedError

    def advance(self):
        """Plays the users and the rest of the world for a moment. Returns whether all is done."""
        raise NotImplementedError

    def state(self):
        """What to show if the round does not finish."""
        raise NotImplementedError

    def verify(self):
        """Fails on a broken promise. Otherwise it clears up, and says what the round did."""
        raise NotImplementedError
