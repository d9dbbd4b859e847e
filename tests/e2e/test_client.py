"""Calls, raw streams and discovery."""

import re

import pytest

from harness.gateway import Gateway
from harness.probe import Probe

MIB = 1024 * 1024


@pytest.fixture
def gateway(sandbox, cluster):
    return Gateway(sandbox, cluster)


@pytest.fixture
def probe(sandbox, gateway):
    return Probe(sandbox, gateway.kubeconfig())


def test_calls_share_a_connection_and_go_out_as_written(gateway, probe):
    gateway.answer = lambda it: it.reply(200)
    session = probe.session()
    calls = [("GET", "/a/../b%2Fc?x=%2f+y", ""), ("PUT", "/big", "x" * 2 * MIB)]
    calls += [("POST", "/empty", ""), ("DELETE", "/a", "{}"), ("HEAD", "/a", "")]
    assert [session.call(*call).status for call in calls] == [200] * 5
    assert [(r.method, r.target, r.body.decode()) for r in gateway.requests] == calls
    assert len({seen.connection for seen in gateway.requests}) == 1
    get, put, post = (seen.headers for seen in gateway.requests[:3])
    assert set(get) == {"Host", "User-Agent", "Accept", "Authorization"}
    assert re.fullmatch(r"baton/\d+\.\d+\.\d+", get["User-Agent"])
    assert (put["Content-Type"], put["Expect"]) == ("application/json", None)
    assert (post["Content-Type"], post["Content-Length"]) == (None, "0")


@pytest.mark.parametrize(
    ("method", "tries"), [("POST", 1), ("PATCH", 1), ("DELETE", 1), ("GET", 2)]
)
def test_only_a_read_is_sent_again_when_a_reused_connection_dies(gateway, probe, method, tries):
    gateway.answer = lambda it: it.hang_up() if len(gateway.requests) == 2 else it.reply(200)
    session = probe.session()
    assert session.call("GET", "/warm").status == 200
    reply = session.call(method, "/target")
    assert (reply.status, reply.sent) == (200 if tries == 2 else 0, True)
    assert session.call("GET", "/after").status == 200
    assert [seen.path for seen in gateway.requests].count("/target") == tries


def test_a_withdrawn_request_never_leaves(gateway, probe):
    assert probe.run("refuse", "/api").startswith("0 unsent")
    assert not gateway.requests


def test_callbacks_may_start_and_cancel_calls(gateway, probe):
    gateway.answer = lambda it: it.reply(200, b"ok")
    assert probe.run("burst", "40", "/api") == "200 sent ok\n" * 40
    assert [seen.path for seen in gateway.requests] == ["/api"] * 40


def test_a_malformed_request_is_not_sent(gateway, probe):
    assert "header of the request is malformed" in probe.refusal("--header", "A: b\nC:", "get", "/")
    assert "path is malformed" in probe.refusal("get", "api")
    assert not gateway.requests


def test_retry_after_is_followed_and_a_redirect_is_not(gateway, probe):
    replies = [(429, b"", {"Retry-After": 0}), (503, b"", {"Retry-After": 0})]
    replies += [(302, b"moved \x1b[2J", {"Location": f"{gateway.url}/elsewhere"})]
    gateway.answer = lambda it: it.reply(*replies.pop(0))
    assert probe.refusal() == "the API server answered with HTTP status 302: moved \\x1b[2J\n"
    assert len(gateway.requests) == 3


def test_a_silent_server_times_out(gateway, probe):
    gateway.answer = lambda it: it.stay_silent()
    assert "did not finish answering within 300ms" in probe.refusal(
        "--timeout", "300ms", "get", "/"
    )


def test_a_cut_reply_is_a_failure(gateway, probe):
    def cut(exchange):
        exchange.reply(200, b"{}", {"Content-Length": 100})
        exchange.hang_up()

    gateway.answer = cut
    assert "lost the connection" in probe.refusal()


def test_a_large_reply_can_be_streamed_but_not_collected(gateway, probe):
    gateway.answer = lambda it: it.stream([b"x" * MIB] * 20)
    assert probe.run("sip", "/big") == f"{20 * MIB} 200 sent \n"
    assert "larger than the limit of 16 MiB" in probe.refusal()


def test_a_paused_call_reads_nothing_and_still_times_out(gateway, probe):
    pieces = iter([b"x" * MIB] * 200)
    gateway.answer = lambda it: it.stream(pieces)
    assert re.match("0 0 .*within 1s", probe.run("--timeout", "1s", "stall", "/big"))
    assert len(list(pieces)) > 100


def test_a_raw_stream_carries_bytes_both_ways_through_pauses(gateway, probe):
    size = 3 * MIB

    def echo(exchange):
        exchange.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
        exchange.wfile.write(exchange.rfile.read(size))
        exchange.hang_up()

    gateway.answer = echo
    output = probe.run("--header", "Upgrade: SPDY/3.1", "dial", "/exec?command=sh", str(size))
    written = bytes(97 + left % 26 for left in range(size, 0, -1)).decode()
    intact = output == "HTTP/1.1 101 Switching Protocols\r\n\r\n" + written
    assert intact
    (seen,) = gateway.requests
    assert (seen.target, seen.headers["Upgrade"]) == ("/exec?command=sh", "SPDY/3.1")
    assert seen.headers["Authorization"] == "Bearer gateway-token"


def test_a_raw_stream_verifies_the_server(sandbox, gateway):
    probe = Probe(sandbox, gateway.kubeconfig(**{"tls-server-name": "other.invalid"}))
    assert "cannot verify" in probe.refusal("dial", "/exec", "0")
    assert not gateway.requests


@pytest.mark.parametrize("form", ["aggregated", "legacy"])
def test_resources_are_found_by_any_of_kubectls_spellings(gateway, probe, form):
    if form == "legacy":
        gateway.answer = lambda it: it.forward(Accept="application/json")
    deployments = "Deployment /apis/apps/v1/namespaces/NS/deployments"
    autoscalers = (
        "HorizontalPodAutoscaler /apis/autoscaling/%s/namespaces/NS/horizontalpodautoscalers"
    )
    expected = dict.fromkeys(["deploy", "Deployment", "deployments.apps"], deployments) | {
        "Deployment.v1.apps": deployments,
        "events": "Event /api/v1/namespaces/NS/events",
        "events.events.k8s.io": "Event /apis/events.k8s.io/v1/namespaces/NS/events",
        "nodes.v1.": "Node /api/v1/nodes",
        "storageclass.storage": "StorageClass /apis/storage.k8s.io/v1/storageclasses",
        "hpa": autoscalers % "v2",
        "hpa.v1.autoscaling": autoscalers % "v1",
    }
    assert probe.run("resolve", *expected).splitlines() == list(expected.values())
    assert (len(gateway.requests) == 2) == (form == "aggregated")
    assert probe.run("owner", "apps/v1beta2", "Deployment") == deployments + "\n"
    assert probe.refusal("owner", "v1", "Deployment") == "no such kind\n"


def test_a_short_name_does_not_hide_a_full_name(cluster, sandbox, kubeconfig):
    cluster.create_crd(sandbox, "Gadget", shortNames=["sprocket"])
    cluster.create_crd(sandbox, "Sprocket")
    assert Probe(sandbox, kubeconfig).run("resolve", "sprocket").startswith("Sprocket ")


def test_an_unknown_resource_gets_a_hint(probe):
    message = probe.refusal("resolve", "deploymnets")
    assert 'no resource "deploymnets"; did you mean deployments.apps?' in message
    assert re.search(r'"zebras"; `kubectl api-resources`', probe.refusal("resolve", "zebras"))


def test_one_broken_group_does_not_fail_the_rest(gateway, probe):
    gateway.answer = lambda it: (
        it.reply(503) if it.seen.path == "/apis/batch/v1" else it.forward(Accept="application/json")
    )
    assert probe.run("resolve", "deploy").startswith("Deployment ")
    assert "could not describe batch/v1" in probe.refusal("resolve", "cronjobs")


def test_a_web_server_is_not_taken_for_an_api_server(gateway, probe):
    gateway.answer = lambda it: it.reply(200, b"<html>Please log in</html>")
    assert "does not answer as a Kubernetes API server" in probe.refusal("resolve", "pods")
