"""The steps of docs/managed.md, as a user takes them."""

from harness.keys import KEYS
from harness.resources import DEPLOYMENTS, PODS, Resource
from operators.inventory import inventory
from operators.operator_env import BATON_IMAGE, is_rolled_out
from operators.rollout import CONTROLLER_NAMESPACE, ROLLOUTS, TIMINGS

MANAGED = Resource("baton.dev", "v1alpha1", "managedoperators", "ManagedOperator")


def install(env, parts, controller_flags=()):
    installation = env.baton("install", f"--image={BATON_IMAGE}", f"--parts={parts}").stdout
    env.kubectl("apply", "--server-side", "-f-", input=installation)
    for flag in controller_flags:
        added = {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": flag}
        env.cluster.api.within(CONTROLLER_NAMESPACE).patch(
            DEPLOYMENTS, "baton", [added], style="json"
        )
    _await_controller(env)


def _await_controller(env):
    api = env.cluster.api.within(CONTROLLER_NAMESPACE)
    env.wait(lambda: not is_rolled_out(api.get(DEPLOYMENTS, "baton")), "the controller")


class Managed:
    """Installs Baton, and runs `baton manage` with `flags`."""

    def __init__(self, env, fleet, *flags, kind="deployment", controller_flags=()):
        self._env, self._fleet, operator = env, fleet, env.operator
        self._controllers = env.cluster.api.within(CONTROLLER_NAMESPACE)
        self._workload = (f"{kind}/{operator.deployment}", "-n", operator.namespace)
        install(env, "operator", controller_flags)
        self.inventory_before = inventory(env)
        self.manage(*flags)

    def manage(self, *flags):
        env, operator = self._env, self._env.operator
        if not operator.has_profile:
            flags += (f"--resource={operator.kinds[0]}", f"--health={operator.health}")
            flags += (f"--election-lease={operator.election_lease}",)
        env.baton("manage", *self._workload, *TIMINGS, "--soak=1s", "--waves=1,100%", *flags)

    @property
    def status(self):
        return self._env.operator_api.get(MANAGED, self._env.operator.deployment).get("status", {})

    @property
    def rollout(self):
        return self._env.api.get(ROLLOUTS, self.status["rollout"])

    def condition(self, name):
        return next((c for c in self.status.get("conditions", []) if c["type"] == name), {})

    def await_reason(self, reason):
        self._env.wait(
            lambda: self.condition("Progressing").get("reason") != reason and [self.status],
            f"the reason {reason}",
        )

    def await_version(self, wanted):
        """Waits until one version is left, whose id `wanted` accepts, and returns that id."""

        def lacking():
            status = self.status
            done = self.condition("Progressing").get("reason") == "UpToDate"
            return not (done and wanted(status.get("observedVersion", ""))) and [status]

        self._env.wait(lacking, "one version to be left")
        version = self.status["observedVersion"]
        self._env.wait(lambda: set(self.owners().values()) - {version}, f"{version} to own all")
        return version

    def await_release(self, release):
        tag = self._env.operator.owner_id(release)
        return self.await_version(lambda version: version.startswith(f"{tag}-"))

    def owners(self):
        kind = self._env.operator.kinds[0]
        return {name: KEYS.owner(self._env.api.get(kind, name)) for name in self._fleet.revisions}

    def request(self, verb):
        return self._env.baton("rollout", verb, self.status["rollout"]).stdout

    def kill_controller(self):
        for pod in self._controllers.list(PODS):
            if process := self._env.kubelet.process(pod):
                process.begin_kill()

    def scale_controller(self, replicas):
        self._controllers.patch(DEPLOYMENTS, "baton", {"spec": {"replicas": replicas}})
        _await_controller(self._env)
        self._env.wait(lambda: len(self._controllers.list(PODS)) != replicas, "the controller")

    def unmanage(self, **options):
        return self._env.baton("unmanage", *self._workload, **options)
