"""Operators that tear things down when a resource leaves their view delete nothing."""

import pytest

from harness.api import ApiError
from harness.operator import CHILD_LABEL, child, keep_secret, labelled, report
from harness.resources import CONFIG_MAPS, SECRETS
from harness.stage import Stage
from harness.waiting import wait_for

both_ways = pytest.mark.parametrize("child_label", [CHILD_LABEL, None], ids=["tied", "untied"])


@pytest.fixture
def stage(sandbox, cluster, namespace, widgets):
    return Stage(sandbox, cluster, namespace, widgets)


def delete_secret(operator, obj):
    operator.api.delete(SECRETS, obj["metadata"]["name"])


def purge(operator, obj):
    operator.api.delete_all(SECRETS, labelSelector=f"{CHILD_LABEL}={obj['metadata']['name']}")


def delete_unused_config(operator, _):
    if not operator.cache:
        operator.api.delete(CONFIG_MAPS, "monitoring")


def sweep(operator):
    known = {name for _, name in operator.cache}
    for secret in operator.api.list(SECRETS, labelSelector=CHILD_LABEL):
        if secret["metadata"]["labels"][CHILD_LABEL] not in known:
            operator.attempt(operator.api.delete, SECRETS, secret["metadata"]["name"])


TEARDOWN = [delete_secret, purge, delete_unused_config]


def furnish(stage, owner="blue", **flags):
    """Makes the resource w, its Secret, and a ConfigMap that the namespace shares."""
    stage.flags |= flags
    stage.create("w", owner)
    stage.api.create(SECRETS, labelled("w", "w"))
    stage.api.create(CONFIG_MAPS, "monitoring")


def assert_tried_in_vain(stage, operator, tries):
    assert stage.judge().deletes() == []
    assert stage.api.find(SECRETS, "w") and stage.api.find(CONFIG_MAPS, "monitoring")
    refusals = [error for error in operator.errors if str(error).startswith("DELETE")]
    assert [error.status for error in refusals] == [409] * tries
    assert all("is refused" in str(error) for error in refusals)


@both_ways
@pytest.mark.parametrize("news", ["event", "relist"])
def test_move_deletes_nothing(stage, child_label, news):
    furnish(stage, child_label=child_label)
    blue = stage.run("blue", on_gone=TEARDOWN)
    stage.run("green")

    if news == "event":
        stage.move("w", "green")
    else:
        with blue.without_watch():
            stage.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(stage, blue, len(TEARDOWN))


@both_ways
def test_quick_return_deletes_nothing_until_the_operator_writes_again(stage, child_label):
    furnish(stage, child_label=child_label)
    blue = stage.run("blue", on_gone=TEARDOWN)
    stage.run("green")

    with blue.stalled():
        stage.move("w", "green")
        stage.move("w", "blue")
        blue.wait_for_backlog("ADDED", "w")
    blue.wait_until_handled("gone", "w")
    assert_tried_in_vain(stage, blue, len(TEARDOWN))

    report()(blue, stage.get("w"))
    blue.api.delete(SECRETS, "w")
    assert not stage.api.find(SECRETS, "w")


def test_children_with_owner_references_survive_a_move(stage):
    stage.api.create(SECRETS, child("w", stage.create("w", "blue")))
    stage.api.create(CONFIG_MAPS, "monitoring")
    blue = stage.run("blue", on_gone=delete_secret)
    stage.run("green")

    stage.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(stage, blue, 1)
    assert "owned by green" in str(blue.errors[0])


@both_ways
def test_sweep_by_an_empty_new_version_deletes_nothing(stage, child_label):
    furnish(stage, child_label=child_label)
    stage.run("blue")

    assert_tried_in_vain(stage, stage.run("green", on_start=sweep), 1)


@both_ways
@pytest.mark.parametrize("moment", ["at once", "once adopted"])
def test_sweep_at_the_very_first_start_deletes_nothing(stage, child_label, moment):
    def dawdle(operator):
        if moment == "once adopted":
            operator.wait_for_backlog("ADDED", "w")

    furnish(stage, owner=None, child_label=child_label)

    blue = stage.run("blue", on_start=[dawdle, sweep])

    blue.wait_until_handled("reconcile", "w")
    assert_tried_in_vain(stage, blue, 1)


@both_ways
def test_nothing_is_deleted_while_the_other_owner_is_dead(stage, child_label):
    furnish(stage, child_label=child_label)
    blue = stage.run("blue", on_gone=TEARDOWN)
    green = stage.play("green", lease_duration="3s", write_timeout="1s")

    with blue.stalled():
        stage.move("w", "green")
        green.process.kill()
        log = stage.sidecars["blue"].process
        log.wait_until(lambda: "green is Silent" in log.output(), "green to count as dead")
    blue.wait_until_handled("gone", "w")
    assert_tried_in_vain(stage, blue, len(TEARDOWN))

    blue.stop()
    log.stop()
    stage.sidecar("blue")
    assert_tried_in_vain(stage, stage.run("blue", on_start=sweep), 1)


@pytest.mark.parametrize("returns", [False, True], ids=["moved", "returned"])
def test_failing_dependents_does_not_open_the_way_for_deletes(stage, cluster, sandbox, returns):
    def strip_finalizers(operator, _):
        operator.api.patch(backups, "b", {"metadata": {"finalizers": None}})

    backups = cluster.create_crd(sandbox, "Backup")
    furnish(stage, child_label=CHILD_LABEL, follower=f"{backups}=.spec.widget")
    backup = {"metadata": {"name": "b", "finalizers": ["example.com/keep"]}}
    stage.api.create(backups, backup | {"spec": {"widget": "w"}})
    blue = stage.run("blue", on_gone=[strip_finalizers, *TEARDOWN])
    stage.run("green")

    with blue.stalled():
        for owner in ["green", "blue"] if returns else ["green"]:
            stage.move("w", owner)
            stage.wait_for_owner("b", owner, backups)
        blue.wait_for_backlog("ADDED" if returns else "DELETED", "w")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(stage, blue, len(TEARDOWN))
    if not returns:
        assert stage.api.get(backups, "b")["metadata"]["finalizers"] == ["example.com/keep"]
        assert "owned by green" in str(blue.errors[0])
    stage.api.patch(backups, "b", {"metadata": {"finalizers": None}})


def test_operator_that_reads_again_by_name_finds_the_resource(stage):
    def delete_if_gone(operator, obj):
        if not operator.api.find(operator.resource, obj["metadata"]["name"]):
            delete_secret(operator, obj)

    furnish(stage)
    blue = stage.run("blue", on_gone=delete_if_gone)
    stage.run("green")

    stage.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(stage, blue, 0)
    assert stage.audit.requests(user="blue", by_baton=False, verb="get", name="w", status=200)


@pytest.mark.parametrize("teardown", [delete_secret, purge])
def test_real_deletion_cleans_up_while_another_version_runs(stage, teardown):
    stage.flags["child_label"] = CHILD_LABEL
    stage.create("other", "blue")
    stage.create("w", "blue")
    blue = stage.run("blue", reconcile=keep_secret)
    green = stage.run("green", on_gone=teardown)
    blue.wait_until_handled("reconcile", "w")
    stage.move("w", "green")
    green.wait_until_handled("reconcile", "w")

    stage.api.delete(stage.resource, "w")
    green.wait_until_handled("gone", "w")

    assert green.errors == []
    assert [s["metadata"]["name"] for s in stage.api.list(SECRETS)] == ["other"]
    assert [write.user for write in stage.judge().deletes()] == ["green"]


def test_lone_version_cleans_up_with_no_flags(stage):
    furnish(stage, owner=None)
    blue = stage.run("blue", on_gone=TEARDOWN)
    blue.wait_until_handled("reconcile", "w")

    stage.api.delete(stage.resource, "w")
    blue.wait_until_handled("gone", "w")

    assert blue.errors == []
    assert not stage.api.find(SECRETS, "w") and not stage.api.find(CONFIG_MAPS, "monitoring")


def test_cleanup_is_the_last_owners_until_the_name_exists_again(stage):
    furnish(stage, child_label=CHILD_LABEL)
    stage.api.create(SECRETS, labelled("spare", "w"))
    blue, green = stage.play("blue"), stage.play("green")
    stage.api.delete(stage.resource, "w")

    with pytest.raises(ApiError, match=r"409.*last owner, blue"):
        green.api.delete(SECRETS, "spare")
    blue.api.delete(SECRETS, "spare")

    stage.create("w", "green")
    with pytest.raises(ApiError, match=r"409.*owned by green"):
        blue.api.delete(SECRETS, "w")
    assert [write.metadata["name"] for write in stage.judge().deletes()] == ["spare"]


def test_terminating_resource_stays_with_the_owner_that_cleans_up(stage, baton):
    furnish(stage, child_label=CHILD_LABEL)
    blue, _ = stage.play("blue"), stage.play("green")
    blue.api.patch(stage.resource, "w", {"metadata": {"finalizers": ["example.com/keep"]}})
    stage.api.delete(stage.resource, "w")

    stage.desire("w", "green")
    waiting = 'baton_sidecar_waiting_resources{reason="Terminating"}'
    wait_for(lambda: blue.metrics()[waiting], "blue to keep w")

    assert "Terminating" in baton("why", f"{stage.resource}/w").stdout
    blue.api.delete(SECRETS, "w")
    blue.api.patch(stage.resource, "w", {"metadata": {"finalizers": None}})
    wait_for(lambda: not blue.metrics()[waiting], "the wait to end with the resource")
    assert stage.judge().histories["w"].owners == ["blue"]


def test_reconcile_that_outlives_a_dropped_label_opens_no_way_for_deletes(stage):
    furnish(stage, child_label=CHILD_LABEL)
    blue = stage.run("blue", on_gone=TEARDOWN)

    with blue.stalled():
        stage.api.patch(stage.resource, "w", {"metadata": {"labels": None}})
        blue.wait_for_backlog("ADDED", "w")
        blue.api.patch(SECRETS, "w", {"stringData": {"from": "the reconcile under way"}})
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(stage, blue, len(TEARDOWN))
