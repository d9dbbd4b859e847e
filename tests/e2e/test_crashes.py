"""One writer through kills, pauses, partitions and outages, with a slow write in flight."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness.api import CONNECTION_ERRORS, ApiError
from harness.cluster import Cluster, unique
from harness.handoff_checker import HandoffChecker
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.raw_requests import WAIT, child
from harness.relay import Relay
from harness.resources import LEASES, SECRETS
from harness.sandbox import Sandbox
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

# The write outlives the Lease, so waiting for the Lease alone would be too little.
TIMINGS = {"lease_duration": "3s", "write_timeout": "8s"}


def try_write(sidecar, parent, name):
    with suppress(ApiError, *CONNECTION_ERRORS):
        return sidecar.api.create(SECRETS, child(name, parent))
    return None


def is_active(sidecar):
    return sidecar.metrics()["baton_sidecar_active"] == 1


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture
def slow_write(sandbox, cluster, namespace, background):
    def start(sidecar, parent):
        hook = SlowWebhook(sandbox, cluster, namespace, SECRETS, lambda r: r["name"] == "slow")
        background(try_write, sidecar, parent, "slow")
        hook.wait_for_write()
        return hook

    return start


def assert_slow_write_ended_before(audit, later):
    (slow,) = audit.requests(resource="secrets", verb="create", name="slow")
    assert slow.completed < later.received


@pytest.mark.parametrize("fault", ["killed", "paused", "cut off"])
def test_takeover_waits_out_the_dead_owners_write(
    fault, api, widgets, start_sidecar, baton, audit, sandbox, cluster, slow_write
):
    widget = api.create(widgets, "w")
    relay = Relay(sandbox, cluster.port)
    upstream = cluster.kubeconfig("blue", server=relay.url)
    blue = start_sidecar("blue", [widgets], upstream, **TIMINGS)
    blue.watch(widgets).wait_for("ADDED", "w")
    green = start_sidecar("green", [widgets], **TIMINGS | {"write_timeout": "2s"})
    green.watch(widgets)
    assert try_write(blue, widget, "before")
    hook = slow_write(blue, widget)

    # The relay keeps the server from seeing that blue has gone, which would cancel the write.
    if fault != "paused":
        relay.black_hole()
    {"killed": blue.process.kill, "paused": blue.process.pause}.get(fault, lambda: None)()
    baton("handoff", widgets, "--all", "--to", "green", *WAIT)
    hook.release()
    wait_for(lambda: try_write(green, widget, "after"), "green to write")

    relay.restore()
    if fault == "paused":
        blue.process.resume()
    if fault == "killed":
        blue.start()
    assert not try_write(blue, widget, "late")
    blue.api.get(widgets, "w")
    wait_for(lambda: is_active(blue), "blue to have its Lease again")
    with pytest.raises(ApiError, match=r"409.*owned by green"):
        blue.api.create(SECRETS, child("later", widget))

    checker = HandoffChecker(audit, widgets, api.namespace)
    assert checker.overlaps() == {}
    assert checker.histories["w"].writers == ["blue", "green"]
    assert_slow_write_ended_before(audit, checker.histories["w"].moves[-1].write.request)


def test_second_pod_of_an_id_waits_out_the_first(
    api, widgets, start_sidecar, audit, cluster, slow_write
):
    widget = api.create(widgets, "w")
    first = start_sidecar("blue", [widgets], **TIMINGS)
    first.watch(widgets).wait_for("ADDED", "w")
    second = start_sidecar("blue", [widgets], cluster.kubeconfig("second"), **TIMINGS)
    watch = second.watch(widgets)
    watch.wait_for("ADDED", "w")
    with pytest.raises(ApiError, match=r"409.*held by blue/"):
        second.api.create(SECRETS, child("too-soon", widget))
    slow_write(first, widget)

    first.process.pause()
    wait_for(lambda: is_active(second), "the second pod to take over")
    assert try_write(second, widget, "after")
    first.process.resume()

    with pytest.raises(ApiError, match="409"):
        first.api.create(SECRETS, child("late", widget))
    assert_slow_write_ended_before(audit, audit.writes(user="second", resource="secrets")[0])
    # Its operator was refused once, and may not try again unless the resource changes.
    watch.wait_for("MODIFIED", "w")


def test_release_waits_for_a_write_whose_answer_was_lost(
    api, widgets, start_sidecar, baton, audit, sandbox, cluster, slow_write
):
    widget = api.create(widgets, "w")
    relay = Relay(sandbox, cluster.port)
    upstream = cluster.kubeconfig("blue", server=relay.url)
    blue = start_sidecar("blue", [widgets], upstream, write_timeout="4s", lease_duration="30s")
    blue.watch(widgets).wait_for("ADDED", "w")
    start_sidecar("green", [widgets]).watch(widgets)
    slow_write(blue, widget)

    relay.cut()
    relay.restore()
    blue.watch(SECRETS)
    baton("handoff", widgets, "w", "--to", "green", *WAIT)

    (slow,) = audit.requests(resource="secrets", verb="create", name="slow")
    moved = HandoffChecker(audit, widgets, api.namespace).histories["w"].moves[-1].write.request
    # The time that the write spent in the sidecar is taken off its timeout.
    timeout = slow.query["timeout"]
    seconds = int(timeout[:-2]) / 1000 if timeout.endswith("ms") else int(timeout[:-1])
    assert 2 < seconds <= 4
    assert moved.received > slow.received + seconds


def test_owners_carry_on_after_an_outage_longer_than_the_lease(
    api, widgets, start_sidecar, baton, audit, cluster
):
    kept, moved = api.create(widgets, "kept"), api.create(widgets, "moved")
    blue = start_sidecar("blue", [widgets], lease_duration="4s")
    blue.watch(widgets).wait_for("ADDED", "moved")
    green = start_sidecar("green", [widgets], lease_duration="4s")
    green.watch(widgets)
    standby = start_sidecar("blue", [widgets], cluster.kubeconfig("standby"), lease_duration="4s")
    baton("handoff", widgets, "moved", "--to", "green", *WAIT)
    assert not try_write(standby, kept, "standby")
    holder = api.get(LEASES, blue.lease_name)["spec"]["holderIdentity"]

    cluster.stop_apiserver()
    wait_for(lambda: not is_active(blue) and not is_active(green), "both to fence themselves")
    # This is held for the write timeout, which takes the outage past the Lease.
    assert not try_write(green, moved, "during")
    cluster.start_apiserver()

    wait_for(lambda: try_write(blue, kept, "by-blue"), "blue to write again")
    wait_for(lambda: try_write(green, moved, "by-green"), "green to write again")
    assert [w["metadata"]["name"] for w in blue.api.list(widgets)] == ["kept"]
    assert api.get(LEASES, blue.lease_name)["spec"]["holderIdentity"] == holder
    checker = HandoffChecker(audit, widgets, api.namespace)
    assert (checker.overlaps(), checker.deletes()) == ({}, [])
    assert checker.histories["kept"].owners == ["blue"]


def test_lease_follows_the_operator(api, widgets, start_sidecar):
    def holder():
        return (api.find(LEASES, blue.lease_name) or {}).get("spec", {}).get("holderIdentity")

    blue = start_sidecar("blue", [widgets], lease_duration="3s")
    assert api.list(LEASES) == []
    watch = blue.watch(widgets)
    wait_for(holder, "the Lease to be taken")
    watch.close()
    wait_for(lambda: holder() == "", "the Lease to be given up")
    blue.watch(widgets)
    wait_for(holder, "the Lease to be taken again")

    assert blue.process.stop() == 0
    assert holder() == ""


def test_sigterm_finishes_the_write_in_flight(api, widgets, start_sidecar, audit, slow_write):
    widget = api.create(widgets, "w")
    blue = start_sidecar("blue", [widgets], write_timeout="30s")
    blue.watch(widgets).wait_for("ADDED", "w")
    hook = slow_write(blue, widget)

    blue.process.popen.terminate()
    wait_for(lambda: not blue.ready(), "the sidecar to begin stopping")
    assert not try_write(blue, widget, "new")
    hook.release()

    assert blue.process.wait() == 0
    assert [secret["metadata"]["name"] for secret in api.list(SECRETS)] == ["slow"]
    release = audit.writes(name=blue.lease_name)[-1]
    assert release.body["spec"]["holderIdentity"] == ""
    assert_slow_write_ended_before(audit, release)
    assert KEYS.owner(api.get(widgets, "w")) == "blue"


def test_operator_that_exits_when_refused_still_gets_a_dead_pods_lease(api, widgets, start_sidecar):
    widget = api.create(widgets, "w")
    dead = start_sidecar("blue", [widgets], lease_duration="5s", write_timeout="1s")
    dead.watch(widgets).wait_for("ADDED", "w")
    dead.process.kill()
    blue = start_sidecar("blue", [widgets], lease_duration="3s")

    def start_operator():
        absences = blue.process.output().count("no operator is connected")
        if try_write(blue, widget, "at-start"):
            return True
        blue.api.close()
        wait_for(
            lambda: blue.process.output().count("no operator is connected") > absences,
            "the sidecar to take the operator for gone",
        )
        return False

    wait_for(start_operator, "a start that succeeds")


def test_restored_etcd_is_noticed_although_its_revision_has_caught_up(sandbox):
    """The outage is shorter than the Lease, and every watch could resume where it was."""
    # In a sandbox of its own, so that the restarted etcd is still the last to stop.
    cluster = Cluster(sandbox.enter_context(Sandbox(sandbox.path("cluster"))))
    widgets, relay = cluster.create_crd(sandbox), Relay(sandbox, cluster.port)
    env = HandoffEnv(sandbox, cluster, cluster.create_namespace(), widgets, lease_duration="40s")
    widget = env.create("w", "blue")
    upstream = cluster.kubeconfig("green", server=relay.url)
    green = env.act_as("green", upstream=upstream, native_owner="blue", write_timeout="1s")
    backup, lease = cluster.back_up_etcd(), env.api.get(LEASES, green.lease_name)
    watch = green.watch(widgets)
    env.api.patch(widgets, "w", {"metadata": {"labels": {KEYS.owner_label: "green"}}})
    watch.wait_for("ADDED", "w")
    assert try_write(green, widget, "before")
    wait_for(lambda: env.api.get(LEASES, green.lease_name) != lease, "a renewal")

    relay.cut()
    revision = cluster.revision()
    cluster.restore_etcd(backup)
    wait_for(lambda: env.api.answers(widgets.path()), "the widgets again")
    while cluster.revision() <= revision:
        env.api.create(SECRETS, {"metadata": {"generateName": "other-"}})
    relay.restore()

    def is_refused():
        try:
            green.api.create(SECRETS, child(unique("after"), widget))
        except ApiError as error:
            return "owned by blue" in str(error)
        return False

    wait_for(is_refused, "green to see that blue owns the widget again")
    assert "went back to an earlier resourceVersion" in green.process.output()


def test_second_pod_waits_out_a_holder_that_the_restored_lease_has_forgotten(sandbox):
    cluster = Cluster(sandbox.enter_context(Sandbox(sandbox.path("cluster"))))
    widgets, relay = cluster.create_crd(sandbox), Relay(sandbox, cluster.port)
    timings = {"lease_duration": "4s", "write_timeout": "2s"}
    env = HandoffEnv(sandbox, cluster, cluster.create_namespace(), widgets, **timings)
    widget = env.create("w", "blue")
    first = env.act_as("blue")
    first.process.stop()
    assert not env.api.get(LEASES, first.lease_name)["spec"].get("holderIdentity")
    backup = cluster.back_up_etcd()
    first = env.act_as("blue", lease_duration="60s")
    second = env.sidecar("blue", upstream=cluster.kubeconfig("second", server=relay.url))
    second.watch(widgets).wait_for("ADDED", "w")
    with pytest.raises(ApiError, match=r"409.*held by blue/"):
        second.api.create(SECRETS, child("too-soon", widget))

    relay.cut()
    first.process.kill()  # The second pod cannot tell this from a pause.
    cluster.restore_etcd(backup)
    wait_for(lambda: env.api.answers(widgets.path()), "the widgets again")
    connected_at = time.monotonic()
    relay.restore()
    wait_for(lambda: second.api.answers(widgets.path(env.api.namespace)), "a list")
    second.watch(widgets)
    wait_for(lambda: try_write(second, widget, "after"), "the second pod to write")
    assert time.monotonic() - connected_at >= 4 + 2
