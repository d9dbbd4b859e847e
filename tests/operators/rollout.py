"""The steps of docs/handoff.md and docs/rollout.md, as a user takes them."""

import re

import yaml

from harness.keys import KEYS
from harness.programs import ROOT
from harness.resources import DEPLOYMENTS, Resource
from operators.fleet import FIRST_WAVE, FIRST_WAVE_SELECTOR
from operators.operator_env import BATON_IMAGE, is_rolled_out

ROLLOUTS = Resource("baton.dev", "v1alpha1", "operatorrollouts", "OperatorRollout", False)

_SIDECAR = "baton-sidecar"
CONTROLLER_NAMESPACE = "baton-system"
TIMINGS = (
    "--lease-duration=10s",
    "--write-timeout=5s",
    "--quiet-period=500ms",
    "--restart-interval=3s",
)
_PRINTED_PROFILE = re.compile(r"^# Profile for this operator:\n(.*?)^\.\.\.$", re.DOTALL | re.M)


class Rollout:
    def __init__(self, env, fleet):
        self._env, self._fleet, self._operator = env, fleet, env.operator
        self._name, self._namespace = env.operator.deployment, env.operator.namespace
        self._observed = self._installation = None

    def observe(self, exercise):
        """Runs `exercise` under an observing sidecar. Later steps use the profile that it wrote."""
        env, old = self._env, self._operator.old
        self._inject(old, "--observe", "--profile=none", f"--resource={self._operator.kinds[0]}")
        exercise()
        (pod,) = env.pods_of(old)
        sidecar = env.kubelet.process(pod, _SIDECAR)

        def printed():
            return _PRINTED_PROFILE.findall(sidecar.output())

        env.wait(lambda: not printed(), "the sidecar to print a profile")
        self._observed = env.sandbox.path("observed.yaml")
        self._observed.write_text(printed()[-1])

    def inject_old(self):
        self._inject(self._operator.old)
        self.await_owners(self._operator.old)

    def start_new(self):
        self._inject(self._operator.new, "--suffix=green")

    def install_controller(self):
        env = self._env
        kinds = [f"--resource={each['resource']}" for each in self._profile()["kinds"]]
        install = ("install", f"--image={BATON_IMAGE}", "--parts=rollout", *kinds)
        self._installation = env.baton(*install).stdout
        env.kubectl("apply", "--server-side", "-f-", input=self._installation)
        controllers = env.cluster.api.within(CONTROLLER_NAMESPACE)
        env.wait(lambda: not is_rolled_out(controllers.get(DEPLOYMENTS, "baton")), "the controller")

    def start(self, *flags):
        """The first wave is the groups of FIRST_WAVE."""
        env, operator = self._env, self._operator
        self.install_controller()
        command = (
            *("rollout", "start", self._name, "-n", self._namespace),
            *("--to", operator.owner_id(operator.new)),
            *(() if operator.has_profile else ("--health", operator.health)),
            *("--waves", f"{len(FIRST_WAVE) * len(operator.kinds)},75%,100%"),
            *("-l", FIRST_WAVE_SELECTOR, *flags),
        )

        def obstacles():
            result = env.baton(*command, "--dry-run", status=None)
            return result.returncode and result.stdout + result.stderr

        env.wait(obstacles, "a dry run with no obstacle")
        env.baton(*command)

    def change(self, **spec):
        self._env.api.patch(ROLLOUTS, self._name, {"spec": spec})

    def request(self, verb):
        self._env.baton("rollout", verb, self._name)

    @property
    def status(self):
        return self._env.api.get(ROLLOUTS, self._name).get("status", {})

    def await_status(self, **wanted):
        def difference():
            status = self.status
            return None if wanted.items() <= status.items() else f"its status is {status}"

        self._env.wait(difference, f"the rollout to have {wanted}")

    def await_returned(self, count):
        self._env.wait(
            lambda: self.status.get("rollback", {}).get("returned", 0) < count,
            f"{count} to have returned",
        )

    def await_promotion(self, wave):
        self.await_status(phase="Paused", stage="AwaitingPromotion", wave=wave)

    def await_owners(self, release, **exceptions):
        """Waits until `release` has every group that is not named, followers included."""
        operator = self._operator

        def strays():
            return [
                f"{kind}/{obj['metadata']['name']} is with {owner}"
                for name, revision in self._fleet.revisions.items()
                for kind, obj in operator.objects(name, revision)
                if (owner := KEYS.owner(self._env.api.get(kind, obj["metadata"]["name"])))
                != operator.owner_id(exceptions.get(name, release))
            ]

        self._env.wait(strays, "each resource to have its owner")

    def remove_old(self):
        self._remove("--owner-id", self._operator.owner_id(self._operator.old))
        assert not self._env.pods_of(self._operator.old)

    def remove_baton(self):
        env = self._env
        self._remove()
        env.apply(self._operator.manifest(self._operator.new))
        env.kubectl("delete", "--wait=false", "-f-", input=self._installation)
        env.await_deployments()

    def _profile(self):
        path = self._observed or ROOT / f"profiles/{self._operator}.yaml"
        return yaml.safe_load(path.read_text())

    def _remove(self, *flags):
        self._env.baton("remove", self._name, "-n", self._namespace, *flags)

    def _inject(self, release, *flags):
        env = self._env
        command = ("inject", f"--image={BATON_IMAGE}", "-n", self._namespace, *TIMINGS, *flags)
        command += (f"--workload={self._name}",)
        if self._observed:
            command += (f"--profile={self._observed}",)
        env.apply(env.baton(*command, input=self._operator.manifest(release)).stdout)
        env.await_deployments()
