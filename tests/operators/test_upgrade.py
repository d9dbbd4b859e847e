"""Real operators are upgraded twice, without Baton and with it, and the runs are compared."""

import pytest

from operators.cert_manager import CertManager
from operators.cloudnative_pg import CloudNativePG, Outages
from operators.fleet import FIRST_WAVE, Fleet
from operators.inventory import inventory
from operators.kuberay import KubeRay
from operators.plain_upgrade import upgrade_plainly
from operators.prometheus_operator import PrometheusOperator
from operators.record import Record
from operators.rollout import Rollout
from operators.zalando_postgres import ZalandoPostgres

CNPG, ZALANDO = CloudNativePG(), ZalandoPostgres()
OPERATORS = [CNPG, PrometheusOperator(), KubeRay(), CertManager(), ZALANDO]

_outcomes = {}


@pytest.fixture
def plain(new_env, operator):
    """The outcome of the upgrade without Baton."""
    if operator not in _outcomes:
        with new_env(operator) as env:
            _outcomes[operator] = upgrade_plainly(env)
    return _outcomes[operator]


@pytest.fixture
def env(new_env, operator, plain):
    """Made after the plain run has ended, so that one cluster runs at a time."""
    with new_env(operator) as env:
        yield env


@pytest.mark.parametrize("operator", OPERATORS, ids=str)
def test_upgrade(env, plain):
    operator = env.operator
    old, new = operator.old, operator.new
    first_wave = dict.fromkeys(FIRST_WAVE, new)
    fleet = Fleet(env)
    rollout = Rollout(env, fleet)

    def settle(release, **exceptions):
        rollout.await_owners(release, **exceptions)
        fleet.settle(release, **exceptions)

    if not operator.has_profile:
        env.say("observe")
        rollout.observe(fleet.smoke_test)
    untouched = fleet.pods("echo")
    env.say("inject")
    rollout.inject_old()
    env.say("start the second version")
    rollout.start_new()
    settle(old)

    env.say("first wave")
    rollout.start("--soak=3s", "--pause-after=1", "--pause-after=2")
    rollout.await_promotion(wave=1)
    settle(old, **first_wave)

    env.say("create, and change and delete on either side")
    fleet.create("foxtrot")
    fleet.change("alpha", "charlie")
    settle(old, **first_wave)
    fleet.delete("bravo")
    fleet.delete("delta")
    assert fleet.pods("echo") == untouched

    env.say("second wave, with a kill of the old version")
    rollout.request("promote")
    env.kill(old)
    rollout.await_promotion(wave=2)

    env.say("abort, with a kill of the new version")
    rollout.request("abort")
    env.kill(new)
    rollout.await_status(phase="RolledBack")
    settle(old)

    env.say("retry, and finish")
    rollout.request("retry")
    for wave in (1, 2):
        rollout.await_promotion(wave)
        rollout.request("promote")
    rollout.await_status(phase="Completed")
    settle(new)

    env.say("remove the old version, and change all")
    rollout.remove_old()
    fleet.change(*fleet.revisions)
    settle(new)

    env.say("remove Baton")
    rollout.remove_baton()
    fleet.change("echo")
    fleet.settle(new)

    def difference():
        found = inventory(env)
        extra, missing = found - plain.inventory, plain.inventory - found
        return (extra or missing) and f"extra: {list(extra)}, missing: {list(missing)}"

    env.wait(difference, "the cluster to hold what it does after the plain upgrade")
    env.say("verify")
    record = verify(env, plain)
    assert record.writers("alpha")[-1] == operator.owner_id(new)
    assert operator.owner_id(old) in record.writers("charlie")


@pytest.mark.parametrize("operator", [ZALANDO], ids=str)
def test_automatic_rollback_during_a_rolling_update(env, plain):
    old, patroni = env.operator.old, env.fakes
    fleet = Fleet(env)
    rollout = Rollout(env, fleet)
    rollout.inject_old()
    rollout.start_new()

    env.say("the new version replaces pods, which never join")
    patroni.stalled = True
    rollout.start("--soak=10m", "--health-timeout=30s")
    env.wait(lambda: {"alpha-1", "bravo-0"} - patroni.waiting, "the rolling updates to begin")
    rollout.await_owners(old)

    env.say("the clusters are back, and their pods may join")
    patroni.stalled = False
    rollout.await_status(phase="RolledBack")
    fleet.settle(old)

    # Each version also replaces a disruption budget of the other's.
    deletes = {name for name in verify(env, plain).deletes() if not name.endswith("-op-pdb")}
    assert {"pods/alpha-1", "pods/bravo-0"} <= deletes
    assert deletes <= {"pods/alpha-0", "pods/alpha-1", "pods/bravo-0"}


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_abort_takes_one_cluster_down_at_a_time(new_env, operator):
    """Each version restarts every cluster that it gains, some seconds later."""
    with new_env(operator) as env:
        fleet = Fleet(env, names=("alpha", "bravo", "charlie", "delta"))
        rollout = Rollout(env, fleet)
        rollout.inject_old()
        rollout.start_new()
        rollout.start("--soak=1s", "--pause-after=2")
        rollout.await_promotion(wave=2)
        fleet.settle(operator.new, delta=operator.old)

        env.say("abort")
        outages = Outages(env)
        rollout.change(maxInFlight=1)
        rollout.request("abort")
        for count in (1, 2, 3):
            rollout.await_returned(count)
        rollout.await_status(phase="RolledBack")

        assert fleet.missing(operator.old) == []
        assert rollout.status["rollback"]["healthyAgain"] == 3
        down = outages.clusters_down()
        assert set().union(*down) == {"alpha", "bravo", "charlie"}
        assert max(map(len, down)) == 1


def verify(env, plain):
    record = Record(env)
    assert record.overlaps() == {}
    assert record.unstored_writes() == []
    assert record.deletes() - plain.deletes == set()
    return record
