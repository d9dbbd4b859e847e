"""Operators that tear things down when a resource leaves their view delete nothing."""

import pytest

from harness.api import ApiError
from harness.handoff_env import HandoffEnv
from harness.operator import CHILD_LABEL, child, keep_secret, labelled, report
from harness.resources import CONFIG_MAPS, SECRETS
from harness.waiting import wait_for

both_ways = pytest.mark.parametrize("child_label", [CHILD_LABEL, None], ids=["tied", "untied"])


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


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


def furnish(env, owner="blue", **flags):
    """Makes the resource w, its Secret, and a ConfigMap that the namespace shares."""
    env.flags |= flags
    env.create("w", owner)
    env.api.create(SECRETS, labelled("w", "w"))
    env.api.create(CONFIG_MAPS, "monitoring")


def assert_tried_in_vain(env, operator, tries):
    assert env.checker().deletes() == []
    assert env.api.find(SECRETS, "w") and env.api.find(CONFIG_MAPS, "monitoring")
    refusals = [error for error in operator.errors if str(error).startswith("DELETE")]
    assert [error.status for error in refusals] == [409] * tries
    assert all("is refused" in str(error) for error in refusals)


@both_ways
@pytest.mark.parametrize("news", ["event", "relist"])
def test_move_deletes_nothing(env, child_label, news):
    furnish(env, child_label=child_label)
    blue = env.run("blue", on_gone=TEARDOWN)
    env.run("green")

    if news == "event":
        env.move("w", "green")
    else:
        with blue.without_watch():
            env.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(env, blue, len(TEARDOWN))


@both_ways
def test_quick_return_deletes_nothing_whatever_the_operator_writes(env, child_label):
    furnish(env, child_label=child_label)
    blue = env.run("blue", on_gone=TEARDOWN)
    env.run("green")

    with blue.stalled():
        env.move("w", "green")
        env.move("w", "blue")
        blue.wait_for_backlog("ADDED", "w")
    blue.wait_until_handled("gone", "w")
    assert_tried_in_vain(env, blue, len(TEARDOWN))

    report()(blue, env.get("w"))
    with pytest.raises(ApiError, match=r"409.*shown DELETED.*--restart-command"):
        blue.api.delete(SECRETS, "w")
    assert env.api.find(SECRETS, "w")


def test_children_with_owner_references_survive_a_move(env):
    env.api.create(SECRETS, child("w", env.create("w", "blue")))
    env.api.create(CONFIG_MAPS, "monitoring")
    blue = env.run("blue", on_gone=delete_secret)
    env.run("green")

    env.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(env, blue, 1)
    assert "owned by green" in str(blue.errors[0])


@both_ways
def test_sweep_by_an_empty_new_version_deletes_nothing(env, child_label):
    furnish(env, child_label=child_label)
    env.run("blue")

    assert_tried_in_vain(env, env.run("green", on_start=sweep), 1)


@both_ways
def test_first_list_has_the_resources_that_are_yet_to_be_labelled(env, child_label):
    furnish(env, owner=None, child_label=child_label)

    blue = env.run("blue", on_start=sweep)

    env.wait_for_owner("w", "blue")
    blue.wait_until_handled("reconcile", "w")
    assert_tried_in_vain(env, blue, 0)
    blue.api.delete(SECRETS, "w")


@both_ways
def test_nothing_is_deleted_while_the_other_owner_is_dead(env, child_label):
    furnish(env, child_label=child_label)
    blue = env.run("blue", on_gone=TEARDOWN)
    green = env.act_as("green", lease_duration="3s", write_timeout="1s")

    with blue.stalled():
        env.move("w", "green")
        green.process.kill()
        log = env.sidecars["blue"].process
        log.wait_until(lambda: "green is Silent" in log.output(), "green to count as dead")
    blue.wait_until_handled("gone", "w")
    assert_tried_in_vain(env, blue, len(TEARDOWN))

    blue.stop()
    log.stop()
    env.sidecar("blue")
    assert_tried_in_vain(env, env.run("blue", on_start=sweep), 1)


@pytest.mark.parametrize("returns", [False, True], ids=["moved", "returned"])
def test_failing_dependents_does_not_open_the_way_for_deletes(env, cluster, sandbox, returns):
    def strip_finalizers(operator, _):
        operator.api.patch(backups, "b", {"metadata": {"finalizers": None}})

    backups = cluster.create_crd(sandbox, "Backup")
    furnish(env, child_label=CHILD_LABEL, follower=f"{backups}=.spec.widget")
    backup = {"metadata": {"name": "b", "finalizers": ["example.com/keep"]}}
    env.api.create(backups, backup | {"spec": {"widget": "w"}})
    blue = env.run("blue", on_gone=[strip_finalizers, *TEARDOWN])
    env.run("green")

    with blue.stalled():
        for owner in ["green", "blue"] if returns else ["green"]:
            env.move("w", owner)
            env.wait_for_owner("b", owner, backups)
        blue.wait_for_backlog("ADDED" if returns else "DELETED", "w")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(env, blue, len(TEARDOWN))
    if not returns:
        assert env.api.get(backups, "b")["metadata"]["finalizers"] == ["example.com/keep"]
        assert "owned by green" in str(blue.errors[0])
    env.api.patch(backups, "b", {"metadata": {"finalizers": None}})


def test_operator_that_reads_again_by_name_finds_the_resource(env):
    def delete_if_gone(operator, obj):
        if not operator.api.find(operator.resource, obj["metadata"]["name"]):
            delete_secret(operator, obj)

    furnish(env)
    blue = env.run("blue", on_gone=delete_if_gone)
    env.run("green")

    env.move("w", "green")
    blue.wait_until_handled("gone", "w")

    assert_tried_in_vain(env, blue, 0)
    assert env.audit.requests(user="blue", by_baton=False, verb="get", name="w", status=200)


@pytest.mark.parametrize("teardown", [delete_secret, purge])
def test_real_deletion_cleans_up_while_another_version_runs(env, teardown):
    env.flags["child_label"] = CHILD_LABEL
    env.create("other", "blue")
    env.create("w", "blue")
    blue = env.run("blue", reconcile=keep_secret)
    green = env.run("green", on_gone=teardown)
    blue.wait_until_handled("reconcile", "w")
    env.move("w", "green")
    green.wait_until_handled("reconcile", "w")

    env.api.delete(env.resource, "w")
    green.wait_until_handled("gone", "w")

    assert green.errors == []
    assert [s["metadata"]["name"] for s in env.api.list(SECRETS)] == ["other"]
    assert [write.user for write in env.checker().deletes()] == ["green"]


def test_lone_version_cleans_up_with_no_flags(env):
    furnish(env, owner=None)
    blue = env.run("blue", on_gone=TEARDOWN)
    blue.wait_until_handled("reconcile", "w")

    env.api.delete(env.resource, "w")
    blue.wait_until_handled("gone", "w")

    assert blue.errors == []
    assert not env.api.find(SECRETS, "w") and not env.api.find(CONFIG_MAPS, "monitoring")


def test_cleanup_is_the_last_owners_until_the_name_exists_again(env):
    furnish(env, child_label=CHILD_LABEL)
    env.api.create(SECRETS, labelled("spare", "w"))
    blue, green = env.act_as("blue"), env.act_as("green")
    env.api.delete(env.resource, "w")

    with pytest.raises(ApiError, match=r"409.*last owner, blue"):
        green.api.delete(SECRETS, "spare")
    blue.api.delete(SECRETS, "spare")

    env.create("w", "green")
    with pytest.raises(ApiError, match=r"409.*owned by green"):
        blue.api.delete(SECRETS, "w")
    assert [write.metadata["name"] for write in env.checker().deletes()] == ["spare"]


def test_terminating_resource_stays_with_the_owner_that_cleans_up(env, baton):
    furnish(env, child_label=CHILD_LABEL)
    blue, _ = env.act_as("blue"), env.act_as("green")
    blue.api.patch(env.resource, "w", {"metadata": {"finalizers": ["example.com/keep"]}})
    env.api.delete(env.resource, "w")

    env.set_desired_owner("w", "green")
    waiting = 'baton_sidecar_waiting_resources{reason="Terminating"}'
    wait_for(lambda: blue.metrics()[waiting], "blue to keep w")

    assert "Terminating" in baton("why", f"{env.resource}/w").stdout
    blue.api.delete(SECRETS, "w")
    blue.api.patch(env.resource, "w", {"metadata": {"finalizers": None}})
    wait_for(lambda: not blue.metrics()[waiting], "the wait to end with the resource")
    assert env.checker().histories["w"].owners == ["blue"]


def test_dropped_label_shows_the_operator_nothing(env):
    furnish(env, child_label=CHILD_LABEL)
    blue = env.run("blue", on_gone=TEARDOWN)
    blue.wait_until_handled("reconcile", "w")

    env.api.patch(env.resource, "w", {"metadata": {"labels": None}})
    env.wait_for_owner("w", "blue")
    blue.wait_until_handled("reconcile", "w", times=3)

    assert ("gone", "w") not in blue.handled
    assert_tried_in_vain(env, blue, 0)
