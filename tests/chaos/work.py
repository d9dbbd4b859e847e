"""What the four kinds of work have in common."""

from harness.controller import Controller
from harness.sandbox import Sandbox

from .faults import TIMINGS, Daemon
from .witness import WitnessedCluster


class Work:
    """Goes in rounds, on a cluster of its own. Faults strike between `begin` and `judge`."""

    faults_per_round = 40
    longest_gap = 1.5  # Between two faults, in seconds.

    def __init__(self, sandbox, random):
        self.sandbox, self.random = sandbox, random
        # In a sandbox of its own, so that a restarted API server is still the last to stop.
        self.cluster = WitnessedCluster(sandbox.enter_context(Sandbox(sandbox.folder / "cluster")))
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

    def revive(self):
        for daemon in self.targets:
            daemon.revive()

    def begin(self, number):
        raise NotImplementedError

    def advance(self):
        """Plays the users and the rest of the world for a moment. Returns whether all is done."""
        raise NotImplementedError

    def state(self):
        """What to show if the round does not finish."""
        raise NotImplementedError

    def judge(self):
        """Fails on a broken promise. Otherwise it clears up, and says what the round did."""
        raise NotImplementedError
