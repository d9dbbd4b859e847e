"""An upgrade of the real prometheus-operator, by a rollout and by `kubectl apply` alone."""

import subprocess
import time
from collections.abc import Callable

from common import LONG, Bench
from figure import Figure

from harness.kubelet import Network
from harness.programs import ROOT
from harness.resources import STATEFUL_SETS
from harness.sandbox import Sandbox
from harness.waiting import wait_for
from operators.fleet import Fleet
from operators.operator_env import OperatorEnv, is_rolled_out
from operators.prometheus_operator import PrometheusOperator
from operators.rollout import Rollout

OPERATOR = PrometheusOperator()


def seconds_until_upgraded(env: OperatorEnv, upgrade: Callable[[], object]) -> float:
    """Each release has its own config-reloader, so it replaces every resource's pod."""

    def upgraded() -> bool:
        return all(
            is_rolled_out(each)
            and each["spec"]["template"]["spec"]["containers"][-1]["image"].endswith(OPERATOR.new)
            for each in env.api.list(STATEFUL_SETS)
        )

    began = time.monotonic()
    upgrade()
    wait_for(upgraded, "every workload to be upgraded", LONG, interval=2)
    return time.monotonic() - began


def plainly(env: OperatorEnv, _: Fleet) -> float:
    return seconds_until_upgraded(env, lambda: env.apply(OPERATOR.manifest(OPERATOR.new)))


def by_rollout(env: OperatorEnv, fleet: Fleet) -> float:
    rollout = Rollout(env, fleet)
    rollout.inject_old()
    rollout.install_controller()

    def upgrade() -> None:
        rollout.start_new()
        start = ("rollout", "start", OPERATOR.deployment, "-n", OPERATOR.namespace)
        pace = ("--waves=100%", "--soak=0s", "--settle=0s", "--max-in-flight=100", "--watch")
        env.baton(*start, f"--to={OPERATOR.owner_id(OPERATOR.new)}", *pace, timeout=LONG)

    return seconds_until_upgraded(env, upgrade)


def run(bench: Bench) -> list[Figure]:
    subprocess.run([ROOT / "scripts/install-operators.sh", OPERATOR.name], check=True)
    network, groups = Network(), bench.count(200 // len(OPERATOR.kinds))
    names = [f"group{index:02}" for index in range(groups)]

    def seconds(upgrade: Callable[[OperatorEnv, Fleet], float]) -> float:
        with Sandbox(bench.sandbox.path("cluster")) as sandbox:
            env = OperatorEnv(sandbox, network, OPERATOR)
            return upgrade(env, Fleet(env, names))

    title = f"Upgrading prometheus-operator, {groups * len(OPERATOR.kinds)} resources"
    figure = Figure(title, "s", "the same without Baton", 1.2)
    for _ in range(bench.rounds):
        figure.add(seconds(by_rollout), seconds(plainly))
    return [figure]
