"""H5: operators with a risky pattern lose nothing in any order of moves, returns and crashes.

Each case plays the order that is worst for these patterns, and then a seeded one. BATON_SEEDS=N
plays N seeds of each case.
"""

import os

import pytest

from harness import operator_patterns
from harness.api import ApiError
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import CHILD_LABEL, labelled
from harness.pattern_case import OTHER, Case
from harness.resources import CONFIG_MAPS, PODS
from harness.waiting import wait_for

SEEDS = range(1, int(os.environ.get("BATON_SEEDS", "1")) + 1)


@pytest.fixture
def start_case(sandbox, cluster, namespace, module_widgets):
    cases = []

    def start(*args, **options):
        cases.append(Case(sandbox, cluster, namespace, module_widgets, *args, **options))
        return cases[-1]

    yield start
    for case in cases:
        case.close()


@pytest.fixture(scope="module")
def module_widgets(shared_cluster, module_sandbox):
    return shared_cluster.create_crd(module_sandbox)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("pattern", "view"),
    [
        (operator_patterns.QueuedTeardown, "hidden"),
        (operator_patterns.QueuedTeardown, "paused"),
        (operator_patterns.TeardownAfterUpdate, "hidden"),
        (operator_patterns.SweepAtStart, "hidden"),
        (operator_patterns.SweepAtStart, "paused"),
        (operator_patterns.PeriodicSweep, "hidden"),
        (operator_patterns.PeriodicSweep, "visible"),
        (operator_patterns.RetriedDelete, "hidden"),
        (operator_patterns.RenderedFromAll, "hidden"),
        (operator_patterns.RenderedFromAll, "visible"),
        (operator_patterns.TiedByAnnotation, "hidden"),
        (operator_patterns.NoRetries, "hidden"),
        (operator_patterns.NoRetries, "paused"),
        (operator_patterns.NoRetries, "visible"),
    ],
)
def test_nothing_is_lost_and_rightful_writes_land(start_case, pattern, view, seed):
    case = start_case(pattern, view, seed)
    case.run_worst_order()
    case.verify()
    # Only a false absence calls for a restart here.
    assert bool(case.operators["blue"].asked) == (view == "hidden")

    case.run_seeded_order()
    case.settle()
    for version in OTHER:
        case.run_queue(version)
    if pattern is operator_patterns.RenderedFromAll:
        case.gather(case.random.choice(list(OTHER)))
        case.wait_until_rendered()
    case.delete_a_widget()
    if pattern is operator_patterns.RenderedFromAll:
        case.wait_until_rendered()
    case.verify()


def test_a_loss_that_only_a_list_shows_counts_after_a_crash(sandbox, cluster, namespace, widgets):
    """An informer makes DELETED of it, so not even a Pod may be deleted once it has returned."""
    env = HandoffEnv(
        sandbox, cluster, namespace, widgets, child_label=CHILD_LABEL, write_timeout="1s"
    )
    env.create("a", "blue")
    spec = {"containers": [{"name": "db", "image": "db"}]}
    env.api.create(PODS, labelled("a", "a") | {"spec": spec})
    blue = env.act_as("blue")
    env.act_as("green")

    def label(owner):
        env.api.patch(widgets, "a", {"metadata": {"labels": {KEYS.owner_label: owner}}})

    blue.process.kill()
    label("green")
    blue.start()
    assert not blue.api.list(widgets)
    label("blue")
    blue.watch(widgets).wait_for("ADDED", "a")

    with pytest.raises(ApiError, match="was shown DELETED for it"):
        blue.api.delete(PODS, "a")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "pattern",
    [
        operator_patterns.QueuedTeardown,
        operator_patterns.TeardownAfterUpdate,
        operator_patterns.RetriedDelete,
    ],
)
def test_without_a_restart_command_deletes_stay_refused(start_case, pattern, seed):
    case = start_case(pattern, "hidden", seed, restarts=False)
    case.run_worst_order()
    case.verify()
    blue = case.operators["blue"].process

    def refusals(path):
        return [line for line in blue.output().splitlines() if f"/{path}: 409" in line]

    # The second delete is rightful, but cannot be told from the teardown.
    case.change("a")
    wait_for(lambda: refusals("configmaps/a-0"), "the delete to be refused")
    for path in ("secrets/a", "configmaps/a-0"):
        assert "was shown DELETED for it" in refusals(path)[-1]
        assert "--restart-command" in refusals(path)[-1]

    case.run_seeded_order()
    case.settle()
    for version in OTHER:
        case.run_queue(version)
    assert case.api.find(CONFIG_MAPS, "a-0")
    case.delete_a_widget()
    case.verify()
