"""H1 to H4, with two stock controller managers as the operators, checked from the audit log."""

import pytest

from harness.keys import KEYS, Keys
from harness.raw_requests import WAIT
from harness.resources import DEPLOYMENTS, LEASES, REPLICA_SETS
from harness.scenario import Scenario, deployment
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

COUNT = 20
# Each Deployment changes once a second, which leaves room for the quiet period.
RATE = 20
# A new image scales the old ReplicaSet to zero, which under the view hidden takes a restart.
CHURN_VIEW = "visible"


@pytest.fixture
def scenario(sandbox, cluster, namespace):
    return Scenario(sandbox, cluster, namespace)


def start_both(scenario, count=COUNT, **sidecar_flags):
    """Returns the names of new Deployments, which blue owns while green stands by."""
    names = scenario.create(count)
    scenario.start("blue", **sidecar_flags)
    scenario.wait_for_owner("blue")
    scenario.start("green", **sidecar_flags)
    scenario.settle()
    return names


def scale(scenario, name, replicas):
    scenario.api.patch(DEPLOYMENTS, name, {"spec": {"replicas": replicas}})


def assert_promises_kept(scenario):
    """Checks H1 to H3, and returns the checker."""
    scenario.settle()
    checker = scenario.checker()
    assert checker.overlaps() == {}
    assert checker.deletes() == []
    assert checker.keys_on_children() == {}
    assert checker.unreconciled() == []
    return checker


def test_move_to_green_and_back_under_change(scenario, baton, api):
    names = start_both(scenario, view=CHURN_VIEW)

    for leaving, coming in [("blue", "green"), ("green", "blue")]:
        with scenario.churn(names, RATE, leaving) as churn:
            churn.wait_for_round()
            baton("handoff", DEPLOYMENTS, "--all", "--to", coming, *WAIT)
            assert scenario.owners() == dict.fromkeys(names, coming)
            churn.wait_for_round()
        checker = assert_promises_kept(scenario)

    for name in names:
        history = checker.histories[name]
        assert history.owners == history.writers == ["blue", "green", "blue"], name
    assert not any(KEYS.claimant(d) for d in api.list(DEPLOYMENTS))


def test_both_versions_lead_and_work_side_by_side(scenario, baton, api):
    names = start_both(scenario, count=6)
    baton("handoff", DEPLOYMENTS, *names[:3], "--to", "green", *WAIT)
    for name in names:
        scale(scenario, name, 5)

    checker = assert_promises_kept(scenario)
    writers = [checker.histories[name].writers for name in names]
    assert writers == [["blue", "green"]] * 3 + [["blue"]] * 3
    leaders = {
        lease["metadata"]["name"]: lease["spec"]["holderIdentity"]
        for lease in api.list(LEASES)
        if lease["metadata"]["name"].startswith("kube-controller-manager")
    }
    assert sorted(name.endswith("green") for name in leaders) == [False, True]
    assert len(set(leaders.values())) == 2


def test_adding_moving_and_removing_restarts_nothing(scenario, baton, api):
    def children():
        return {
            child["metadata"]["uid"]: (child["metadata"]["generation"], child["spec"])
            for child in api.list(REPLICA_SETS)
        }

    names = scenario.create(5)
    scenario.start_without_baton("blue")
    scenario.settle()
    before = children()
    scenario.stop("blue")

    scenario.start("blue")
    scenario.wait_for_owner("blue")
    scenario.start("green")
    baton("handoff", DEPLOYMENTS, "--all", "--to", "green", *WAIT)
    scenario.settle()
    scenario.stop("blue")
    scenario.stop("green")

    # An annotation makes a new generation, which shows when the bare operator has looked.
    for name in names:
        api.patch(DEPLOYMENTS, name, {"metadata": {"annotations": {"example.com/note": "bare"}}})
    scenario.start_without_baton("green")

    assert_promises_kept(scenario)
    assert len(before) == len(names)
    assert children() == before


def test_owner_carries_on_while_the_desired_owner_is_absent(scenario, baton):
    names = scenario.create(5)
    scenario.start("blue")
    scenario.wait_for_owner("blue")
    baton("handoff", DEPLOYMENTS, "--all", "--to", "green", "--wait", "--timeout", "1s", status=1)
    for name in names:
        scale(scenario, name, 5)

    checker = assert_promises_kept(scenario)
    assert [checker.histories[name].writers for name in names] == [["blue"]] * 5

    # The wish is in the cluster, so the move needs no command or controller to be running.
    scenario.start("green")
    scenario.wait_for_owner("green")
    assert_promises_kept(scenario)


def test_owner_carries_on_when_the_other_version_dies(scenario, baton):
    start_both(scenario, count=2)
    baton("handoff", DEPLOYMENTS, "web-0", "--to", "green", *WAIT)
    scenario.settle()
    scenario.sidecars["green"].process.kill()
    scenario.stop("green")

    scale(scenario, "web-1", 5)

    assert assert_promises_kept(scenario).histories["web-1"].writers == ["blue"]


def test_release_waits_for_a_write_in_flight(scenario, baton, sandbox, cluster, namespace, api):
    start_both(scenario, count=3, write_timeout="30s", lease_duration="60s", quiet_timeout="0")
    webhook = SlowWebhook(
        sandbox, cluster, namespace, REPLICA_SETS, lambda r: r["name"].startswith("web-0-")
    )
    scale(scenario, "web-0", 5)
    held = webhook.wait_for_write()

    baton("handoff", DEPLOYMENTS, "web-0", "--to", "green")
    wait_for(lambda: KEYS.claimant(api.get(DEPLOYMENTS, "web-0")), "green to claim web-0")
    # Moves that began later finish meanwhile, so web-0 has had ample time to go too early.
    for name, owner in [("web-1", "green"), ("web-2", "green"), ("web-1", "blue")]:
        baton("handoff", DEPLOYMENTS, name, "--to", owner, *WAIT)
    assert scenario.owners()["web-0"] == "blue"

    webhook.release()
    scenario.wait_for_owner("green", ["web-0"])

    history = assert_promises_kept(scenario).histories["web-0"]
    slow = next(
        write
        for write in history.operator_writes
        if write.metadata["name"] == held["name"] and write.object["spec"]["replicas"] == 5
    )
    assert slow.user == "blue"
    assert slow.request.completed < history.moves[-1].write.request.received


def test_resources_created_and_deleted_during_the_move(scenario, sandbox, kubeconfig, api):
    names = start_both(scenario, lease_duration="60s", view=CHURN_VIEW)
    # While green's sidecar is stopped, nothing can be claimed: the move has begun and cannot end.
    green = scenario.sidecars["green"].process
    green.pause()
    arguments = ["handoff", DEPLOYMENTS, "--all", "--to", "green", *WAIT]
    handoff = sandbox.start_baton(*arguments, "--kubeconfig", kubeconfig, name="handoff")
    handoff.wait_until(
        lambda: all(KEYS.desired(d) == "green" for d in api.list(DEPLOYMENTS)), "the move to begin"
    )
    api.delete(DEPLOYMENTS, names.pop())
    created = scenario.create(1, "early")
    green.resume()
    for number in range(5):
        api.delete(DEPLOYMENTS, names.pop())
        created.append(api.create(DEPLOYMENTS, deployment(f"late-{number}"))["metadata"]["name"])

    assert handoff.wait() == 0
    created += scenario.create(1, "after")

    assert_promises_kept(scenario)
    owners = scenario.owners()
    assert sorted(owners) == sorted(names + created)
    assert {owners[name] for name in [*names, "after-0"]} == {"green"}
    assert {owners[name] for name in created} <= {"blue", "green"}


def test_move_survives_an_api_server_restart(scenario, baton, cluster):
    names = start_both(scenario, lease_duration="60s", view=CHURN_VIEW)

    with scenario.churn(names, RATE, "blue") as churn:
        green = scenario.sidecars["green"].process
        baton("handoff", DEPLOYMENTS, *names[:5], "--to", "green", *WAIT)
        # Green can claim the rest only as the API server goes down, so the restart is mid-move.
        green.pause()
        baton("handoff", DEPLOYMENTS, "--all", "--to", "green")
        green.resume()
        cluster.restart_apiserver()
        scenario.wait_for_owner("green")
        churn.wait_for_round()

    checker = assert_promises_kept(scenario)
    assert [checker.histories[name].owners for name in names] == [["blue", "green"]] * COUNT
    assert all(operator.running for operator in scenario.operators.values())


def test_clickhouse_prefix_moves_deployments(sandbox, cluster, namespace, baton, api):
    keys = Keys("clickhouse.com")
    scenario = Scenario(sandbox, cluster, namespace, keys, shared=True)
    names = scenario.create(5)
    scenario.start("blue")
    scenario.settle()
    assert scenario.owners() == dict.fromkeys(names)

    def hand_to(owner):
        baton("handoff", DEPLOYMENTS, "--all", "--to", owner, "--key-prefix", keys.prefix, *WAIT)

    hand_to("blue")
    scenario.start("green", view=CHURN_VIEW)
    with scenario.churn(names, rate=5, leaving="blue"):
        hand_to("green")

    checker = assert_promises_kept(scenario)
    for name in names:
        assert (
            checker.histories[name].owners == checker.histories[name].writers == ["blue", "green"]
        )
    assert not any(KEYS.found_in(d) for d in api.list(DEPLOYMENTS))
