"""The checker must find each broken promise. No sidecar runs here, so nothing is protected."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import Api
from harness.handoff_checker import HandoffChecker
from harness.keys import KEYS
from harness.resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS, owner_reference
from harness.scenario import Scenario
from harness.webhook import SlowWebhook


@pytest.fixture
def blue(cluster, namespace):
    return Api(cluster.kubeconfig("blue"), namespace)


@pytest.fixture
def green(cluster, namespace):
    return Api(cluster.kubeconfig("green"), namespace)


@pytest.fixture
def widget(audit, api, widgets):
    """The widget "w", which blue owns."""
    return api.create(widgets, {"metadata": {"name": "w", "labels": {KEYS.owner_label: "blue"}}})


@pytest.fixture
def move(api, widgets):
    return lambda to: api.patch(widgets, "w", {"metadata": {"labels": {KEYS.owner_label: to}}})


@pytest.fixture
def checker(audit, widgets, namespace):
    return lambda **options: HandoffChecker(audit, widgets, namespace, **options)


def child(name, parent, **metadata):
    return {"metadata": {"name": name, "ownerReferences": [owner_reference(parent)]} | metadata}


def test_clean_handoff_has_no_fault(widgets, widget, blue, green, move, checker):
    blue.create(SECRETS, child("a", widget))
    green.create(SECRETS, child("dry-run", widget), dryRun="All")
    green.create(SECRETS, "unrelated")
    move("green")
    green.patch(SECRETS, "a", {})  # Changes nothing, so it answers with blue's version.
    green.patch(widgets, "w", {"status": {"observedGeneration": 1}}, "status")

    result = checker()
    assert result.histories["w"].owners == result.histories["w"].writers == ["blue", "green"]
    assert not result.overlaps()
    assert not result.deletes()
    assert not result.keys_on_children()
    assert not result.unreconciled()
    [gap] = result.gaps()
    assert 0 < gap.handover < gap.first_write


def test_finds_a_write_before_the_move(widgets, widget, green, move, checker):
    green.patch(widgets, "w", {"spec": {"size": 1}})
    move("green")
    assert "while the owner was blue" in checker().overlaps()["w"][0]


def test_finds_a_late_write_to_a_grandchild(widget, blue, move, checker):
    middle = blue.create(SECRETS, child("middle", widget))
    move("green")
    blue.create(CONFIG_MAPS, child("leaf", middle))
    assert "while the owner was green" in checker().overlaps()["w"][0]


def test_finds_a_write_that_lands_after_the_move(
    sandbox, cluster, namespace, widget, blue, move, checker
):
    webhook = SlowWebhook(sandbox, cluster, namespace, SECRETS)
    with ThreadPoolExecutor() as pool:
        pool.submit(blue.create, SECRETS, child("slow", widget))
        webhook.wait_for_write()
        move("green")
        webhook.release()
    assert "while the owner was green" in checker().overlaps()["w"][0]


def test_finds_a_late_delete_of_a_child_tied_by_label(widget, blue, move, checker):
    blue.create(SECRETS, {"metadata": {"name": "data", "labels": {"widget": "w"}}})
    move("green")
    blue.delete(SECRETS, "data")

    assert not checker().overlaps()
    result = checker(tie=lambda obj: obj["metadata"].get("labels", {}).get("widget"))
    assert list(result.overlaps()) == ["w"]
    assert [write.metadata["name"] for write in result.deletes()] == ["data"]


def test_unlabelled_resource_has_one_writer_unless_shared(widget, blue, green, move, checker):
    move(None)
    blue.create(SECRETS, child("a", widget))
    assert not checker().overlaps()
    green.create(SECRETS, child("b", widget))
    assert list(checker().overlaps()) == ["w"]
    assert not checker(shared=True).overlaps()


def test_finds_a_key_that_was_on_a_child_only_briefly(widget, blue, checker):
    blue.create(SECRETS, child("a", widget, annotations={KEYS.claim_annotation: "{}"}))
    blue.patch(SECRETS, "a", {"metadata": {"annotations": None}})
    assert checker().keys_on_children() == {"a": [KEYS.claim_annotation]}


def test_finds_two_stock_controllers_fighting_and_then_none_at_work(sandbox, cluster, namespace):
    scenario = Scenario(sandbox, cluster, namespace)
    names = scenario.create(10)
    scenario.start_without_baton("blue")
    scenario.settle()
    scenario.start_without_baton("green")
    with scenario.churn(names, rate=20):
        scenario.operators["green"].wait_until(lambda: scenario.checker().overlaps(), "an overlap")
    scenario.settle()
    assert not scenario.checker().unreconciled()

    scenario.stop("blue")
    scenario.stop("green")
    scenario.api.patch(DEPLOYMENTS, "web-1", {"spec": {"replicas": 9999}})
    scenario.api.patch(DEPLOYMENTS, "web-2", {"spec": {"replicas": 9999}}, "scale")
    assert sorted(scenario.checker().unreconciled()) == scenario.lagging() == ["web-1", "web-2"]
