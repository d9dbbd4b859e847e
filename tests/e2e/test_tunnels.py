"""Exec, attach, port-forward, eviction and logs through the sidecar."""

import http.client
import os
from contextlib import suppress

import pytest

from harness.keys import KEYS
from harness.raw_requests import WAIT, child, connect, read_head, request_head
from harness.resources import PODS
from harness.streams import StreamingNode
from harness.waiting import wait_for

STREAMS = {"exec": "command=sh&stdout=1", "attach": "stdout=1", "portforward": "ports=80"}


@pytest.fixture
def node(sandbox, cluster, api, widgets):
    """Runs the pod `db`, a child of the widget `w`."""
    node = StreamingNode(sandbox, cluster)
    node.run(api, child("db", api.create(widgets, "w")))
    return node


@pytest.fixture
def open_tunnel(sandbox, namespace):
    def open_it(sidecar, kind="exec", method="POST", protocol="SPDY/3.1", pod="db", early=b""):
        connection = sandbox.enter_context(connect(sidecar.api))
        path = f"{PODS.path(namespace, pod, kind)}?{STREAMS[kind]}"
        head = request_head(sidecar.api, method, path, Connection="Upgrade", Upgrade=protocol)
        connection.sendall(head + early)
        return connection, int(read_head(connection).split()[1])

    return open_it


def receive(connection, size):
    data = b""
    while len(data) < size and (piece := connection.recv(size - len(data))):
        data += piece
    return data


def read_to_end(connection):
    data = b""
    with suppress(OSError):
        while piece := connection.recv(4096):
            data += piece
    return data


def start_owner(start_sidecar, widgets, **flags):
    blue = start_sidecar("blue", [widgets], **flags)
    blue.watch(widgets).wait_for("ADDED", "w")
    return blue


def test_tunnels_carry_the_owners_bytes_and_nobody_elses(node, widgets, start_sidecar, open_tunnel):
    blue = start_owner(start_sidecar, widgets)
    green = start_sidecar("green", [widgets])
    for kind in STREAMS:
        for method, protocol in [("POST", "SPDY/3.1"), ("GET", "websocket")]:
            connection, status = open_tunnel(blue, kind, method, protocol, early=b"early")
            assert status == 101
            assert receive(connection, 5) == b"early"
            for _ in range(8):
                data = os.urandom(100_000)
                connection.sendall(data)
                assert receive(connection, len(data)) == data
            assert open_tunnel(green, kind, method, protocol)[1] == 409


def test_open_exec_holds_the_move_until_it_ends(
    node, api, widgets, start_sidecar, open_tunnel, baton
):
    blue = start_owner(start_sidecar, widgets)
    start_sidecar("green", [widgets]).watch(widgets)
    connection, _ = open_tunnel(blue)

    baton("handoff", widgets, "w", "--to", "green")
    wait_for(lambda: "exec" in baton("why", f"{widgets}/w").stdout, "why to name the exec")
    assert KEYS.owner(api.get(widgets, "w")) == "blue"

    connection.close()
    wait_for(lambda: KEYS.owner(api.get(widgets, "w")) == "green", "the move")


def test_exec_is_cut_at_the_deadline(node, widgets, start_sidecar, open_tunnel, baton):
    blue = start_owner(start_sidecar, widgets, busy_timeout="500ms")
    start_sidecar("green", [widgets]).watch(widgets)
    connection, _ = open_tunnel(blue)

    baton("handoff", widgets, "w", "--to", "green", *WAIT)

    assert read_to_end(connection) == b""


def test_refused_upgrade_is_no_way_past_the_fence(
    node, api, widgets, start_sidecar, sandbox, audit
):
    blue = start_owner(start_sidecar, widgets)
    connection = sandbox.enter_context(connect(blue.api))
    head = request_head(blue.api, "GET", "/version", Connection="Upgrade", Upgrade="websocket")
    connection.sendall(head + request_head(blue.api, "DELETE", PODS.path(api.namespace, "db")))

    assert read_to_end(connection).count(b"HTTP/1.1 ") == 1
    assert audit.requests(verb="delete", user="blue") == []


def test_websocket_watch_of_a_resource_is_declined(node, api, widgets, start_sidecar):
    green = start_sidecar("green", [widgets])
    headers = {"Connection": "Upgrade", "Upgrade": "websocket"}

    answer = green.api.request("GET", widgets.path(api.namespace), None, headers, watch=1)

    assert (answer.status, answer.json()["status"]) == (200, "Failure")


def test_eviction_is_fenced(node, api, widgets, start_sidecar):
    start_owner(start_sidecar, widgets)
    green = start_sidecar("green", [widgets])
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db"}}

    answer = green.api.request("POST", PODS.path(api.namespace, "db", "eviction"), eviction)

    assert answer.status == 409 and "owned by blue" in answer.json()["message"]
    assert "deletionTimestamp" not in api.get(PODS, "db")["metadata"]


def test_log_lines_arrive_as_they_are_written(node, api, widgets, start_sidecar, sandbox):
    green = start_sidecar("green", [widgets])
    connection = sandbox.enter_context(connect(green.api))
    node.log.put(b"first\n")
    connection.sendall(
        request_head(green.api, "GET", PODS.path(api.namespace, "db", "log?follow=1"))
    )
    reply = http.client.HTTPResponse(connection)
    reply.begin()

    assert reply.readline() == b"first\n"
    node.log.put(b"second\n")
    assert reply.readline() == b"second\n"
    node.log.put(None)
    assert reply.read() == b""
