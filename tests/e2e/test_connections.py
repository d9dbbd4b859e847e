"""The sidecar's HTTP/2 connections to the API server, and what its readers can make it hold."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import ApiError
from harness.cluster import Cluster
from harness.handoff_env import HandoffEnv
from harness.raw_requests import connect, request_head
from harness.relay import Relay
from harness.resources import CONFIG_MAPS
from harness.waiting import wait_for

MEGABYTE = "x" * 1_000_000


@pytest.fixture
def relay(sandbox, cluster):
    return Relay(sandbox, cluster.port)


@pytest.fixture
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


def open_watches(sandbox, sidecar, resource, count, narrow=False):
    """Returns replies of which only the head has been read."""
    version = sidecar.api.call("GET", resource.path(sidecar.api.namespace))["metadata"]
    path = f"{resource.path(sidecar.api.namespace)}?watch=1"
    replies = []
    for _ in range(count):
        connection = sandbox.enter_context(connect(sidecar.api, narrow))
        url = f"{path}&resourceVersion={version['resourceVersion']}"
        connection.sendall(request_head(sidecar.api, "GET", url))
        replies.append(sandbox.enter_context(http.client.HTTPResponse(connection)))
        replies[-1].begin()
        assert replies[-1].status == 200
    return replies


def test_watches_share_connections_and_each_gets_its_events(sandbox, cluster, env, relay):
    blue = env.act_as("blue", upstream=cluster.kubeconfig("blue", server=relay.url))

    replies = open_watches(sandbox, blue, CONFIG_MAPS, 300)
    env.api.create(CONFIG_MAPS, "one")

    assert {json.loads(each.readline())["object"]["metadata"]["name"] for each in replies} == {
        "one"
    }
    assert relay.accepted <= 5  # The server allows 100 streams on each.


def test_a_silently_dead_connection_costs_one_write_and_is_then_dropped(cluster, env, relay):
    env.create("w", "blue")
    blue = env.act_as("blue", upstream=cluster.kubeconfig("blue", server=relay.url))
    watch = blue.watch(CONFIG_MAPS, timeoutSeconds=600)

    relay.strand()

    with pytest.raises(ApiError, match="504"):
        blue.api.patch(env.resource, "w", {"spec": {"size": 1}}, timeout="1s")
    assert blue.api.patch(env.resource, "w", {"spec": {"size": 2}})["spec"] == {"size": 2}
    wait_for(lambda: not watch.open, "the unanswered ping to end the connection's watches")


def test_large_writes_get_through_a_slow_network(cluster, env, relay):
    env.create("w", "blue")
    blue = env.act_as("blue", upstream=cluster.kubeconfig("blue", server=relay.url))
    accepted = relay.accepted
    relay.delay(0.01)

    def create(index):
        return blue.api.create(
            CONFIG_MAPS, {"metadata": {"name": f"c{index}"}, "data": {"k": MEGABYTE}}
        )

    with ThreadPoolExecutor(8) as threads:
        assert [each["data"] for each in threads.map(create, range(8))] == [{"k": MEGABYTE}] * 8
    assert relay.accepted == accepted


def test_a_server_that_allows_few_streams_delays_no_request(sandbox):
    cluster = Cluster(sandbox, apiserver_flags=["--http2-max-streams-per-connection=2"])
    env = HandoffEnv(sandbox, cluster, "default", cluster.create_crd(sandbox))
    blue = env.act_as("blue")

    with ThreadPoolExecutor(20) as threads:
        opened = list(threads.map(lambda _: open_watches(sandbox, blue, CONFIG_MAPS, 1), range(20)))
    blue.api.create(CONFIG_MAPS, "one")

    assert all(b'"one"' in reply.readline() for (reply,) in opened)


def test_unread_replies_count_against_the_budget(sandbox, env, cap):
    env.create("w", "blue", spec={"padding": MEGABYTE})
    blue = env.act_as("blue")
    cap(blue.process.pid)
    request = request_head(blue.api, "GET", env.resource.path(env.api.namespace, "w"))

    for _ in range(60):
        sandbox.enter_context(connect(blue.api, narrow=True)).sendall(request)

    blue.process.wait_until(
        lambda: "that the operator was not reading" in blue.process.output(), "the warning"
    )


def test_stalled_readers_cannot_take_the_sidecar_past_its_memory_limit(sandbox, env, cap):
    env.create("w", "blue")
    blue = env.act_as("blue")
    cap(blue.process.pid)
    open_watches(sandbox, blue, env.resource, 150, narrow=True)
    reading = open_watches(sandbox, blue, env.resource, 4)

    def read_events(reply):
        return [json.loads(reply.readline())["object"]["spec"]["serial"] for _ in range(2)]

    with ThreadPoolExecutor(len(reading)) as threads:
        received = threads.map(read_events, reading)
        for serial in range(2):
            env.api.patch(env.resource, "w", {"spec": {"serial": serial, "padding": MEGABYTE}})
        assert list(received) == [[0, 1]] * len(reading)

    blue.process.wait_until(
        lambda: "that the operator was not reading" in blue.process.output(), "the warning"
    )
    assert blue.api.patch(env.resource, "w", {"spec": None})["metadata"]["name"] == "w"
