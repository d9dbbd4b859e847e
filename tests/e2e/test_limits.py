"""Input past each documented limit is refused by a Baton whose memory is capped.

Most inputs are endless, so a limit that failed would run into the cap or the test's timeout.
"""

import http.client
import itertools
import json
from functools import partial

import pytest

from harness.api import ApiError
from harness.gateway import Gateway
from harness.handoff_env import HandoffEnv
from harness.kubeconfig import write_kubeconfig
from harness.operator import child
from harness.ports import LOOPBACK
from harness.raw_requests import request_head, send_raw
from harness.resources import CONFIG_MAPS, LEASES, SECRETS
from harness.waiting import wait_for

MIB = 2**20
ENDLESS = "/dev/zero"
OPERATOR = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: pg, namespace: ops}
spec: {template: {spec: {containers: [{name: operator, image: "pg:1"}]}}}
"""


@pytest.fixture
def refusal(sandbox, cap):
    """Runs a command that must fail, and returns its message."""

    def run(*args, **options):
        # Less than any time-out of Baton's own, so only the limit can have ended it.
        result = sandbox.baton(
            *args, status=None, preexec_fn=partial(cap, 0), timeout=20, **options
        )
        assert result.returncode in (1, 2), result.stderr
        return result.stderr

    return run


def endless(start=b"{", piece=b"x" * 65536):
    return itertools.chain([start], itertools.repeat(piece))


def endless_headers(exchange):
    for piece in endless(b"HTTP/1.1 200 OK\r\n", b"X-More: " + b"x" * 1000 + b"\r\n"):
        exchange.wfile.write(piece)


def test_files(sandbox, refusal):
    server = {"server": f"https://{LOOPBACK}:1"}

    def kubeconfig(user=None, **cluster):
        return write_kubeconfig(sandbox.path("kubeconfig"), server | cluster, user or {})

    def written(text):
        path = sandbox.path("kubeconfig")
        path.write_text(text)
        return path

    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    for path, message in [
        (ENDLESS, "limit of 16384 KiB"),
        (kubeconfig({"tokenFile": ENDLESS}), "limit of 4096 KiB"),
        (kubeconfig({"client-certificate": ENDLESS, "client-key": ENDLESS}), "limit of 4096 KiB"),
        (kubeconfig(**{"certificate-authority": ENDLESS}), "limit of 4096 KiB"),
        (kubeconfig({"exec": plugin | {"command": "yes"}}), "limit of 1024 KiB"),
        (written("a: " + "[" * MIB), "more than 200 levels"),
        (written("a0: &a0 x\n" + laughs), "aliases expand"),
    ]:
        assert message in refusal("status", "pods", kubeconfig=path)
    assert "limit of 1024 KiB" in refusal("migrate", "plan", "-f", ENDLESS, kubeconfig=kubeconfig())


def test_profiles_and_expressions(sandbox, refusal):
    def written(text):
        path = sandbox.path("profile.yaml")
        path.write_text(text)
        return path

    laughs = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    inject = ("inject", "--image=baton", "--resource=widgets.example.com")
    for flag, message in [
        (f"--profile={ENDLESS}", "limit of"),
        (f"--profile={written('kinds: ' + '[' * 10_000)}", "more than 200 levels"),
        (f"--profile={written(laughs)}", "aliases expand"),
        (f"--busy-when={'.a' * 50_000}=b", "longer than the limit of"),
    ]:
        assert message in refusal(*inject, flag, input=OPERATOR)


def test_replies_of_an_api_server(sandbox, cluster, refusal):
    gateway = Gateway(sandbox, cluster)
    for gateway.answer, message in [
        (lambda it: it.stream(endless()), "limit of 16 MiB"),
        (endless_headers, "headers"),
    ]:
        assert message in refusal("status", "pods", kubeconfig=gateway.kubeconfig())


def test_replies_of_a_registry(sandbox, cluster, refusal):
    gateway = Gateway(sandbox, cluster)
    image = f"{LOOPBACK}:{gateway.port}/app:1"

    def endless_token(it):
        if it.seen.path == "/token":
            it.stream(endless(b'{"token":"'))
        else:
            it.reply(401, headers={"WWW-Authenticate": f'Bearer realm="{gateway.url}/token"'})

    for gateway.answer, message in [
        (lambda it: it.stream(endless()), "ReleaseTooLarge"),
        (lambda it: it.stream(endless(), status=500), "HTTP status 500"),
        (endless_headers, "headers"),
        (endless_token, "gave no usable token"),
    ]:
        assert message in refusal(
            "release", "show", image, env={"SSL_CERT_FILE": cluster.authority.certificate}
        )


def test_requests_to_the_sidecar(api, widgets, cap, start_sidecar, audit):
    blue = start_sidecar("blue", [widgets])
    cap(blue.process.pid)
    path = SECRETS.path(api.namespace)
    head = partial(request_head, blue.api)
    chunked = head("POST", path, Content_Type="application/json", Transfer_Encoding="chunked")
    for data in [head("GET", path + "/a" * 1025), head("GET", path + "?" + "a&" * 1025)]:
        status, body = send_raw(blue.api, data)
        assert (status, json.loads(body)["kind"]) == (400, "Status"), data[:80]
    # The HTTP server refuses these by itself, with an HTML page.
    assert send_raw(blue.api, head("GET", path, X_Long="x" * MIB))[0] == 400
    assert send_raw(blue.api, chunked + b"100000\r\n%s\r\n" % (b" " * MIB) * 4)[0] == 413
    assert audit.requests(user="blue", resource="secrets") == []
    assert blue.api.list(SECRETS) == []


def test_an_endless_item_cuts_only_its_own_connection(
    sandbox, cluster, api, widgets, cap, start_sidecar
):
    gateway = Gateway(sandbox, cluster)
    blue = start_sidecar("blue", [widgets], upstream=gateway.kubeconfig())
    cap(blue.process.pid)
    gateway.answer = lambda it: (
        it.stream(endless(b'{"items":[{"a":"'))
        if it.seen.query.get("limit") == "7"
        else it.forward()
    )
    with pytest.raises((http.client.HTTPException, OSError)):
        blue.api.list(widgets, limit=7)
    assert blue.api.list(widgets) == []


def test_a_chain_of_more_than_32_owners_counts_as_shared(sandbox, cluster, namespace, widgets, cap):
    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    owner = env.create("w", "green")
    for depth in range(40):
        owner = env.api.create(CONFIG_MAPS, child(f"link-{depth}", owner))
    blue = env.act_as("blue")
    cap(blue.process.pid)
    with pytest.raises(ApiError, match=r"409.*owned by green"):
        blue.api.delete(CONFIG_MAPS, "link-30")
    with pytest.raises(ApiError, match=r"409.*not tied to any resource"):
        blue.api.delete(CONFIG_MAPS, "link-39")


def test_a_purge_of_more_than_2000_is_refused_while_anything_is_hidden(
    sandbox, cluster, namespace, widgets, cap
):
    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    env.create("theirs", "green")
    mine = env.create("mine", "blue")
    gateway = Gateway(sandbox, cluster)
    env.api.create(SECRETS, child("first", mine))
    env.api.create(SECRETS, child("second", mine))
    blue = env.act_as("blue", upstream=gateway.kubeconfig())
    cap(blue.process.pid)
    # A page of one stands for a full one: the server says that there is more.
    gateway.answer = lambda it: it.forward(it.seen.target.replace("limit=2000", "limit=1"))
    with pytest.raises(ApiError, match=r"409.*more than 2000"):
        blue.api.delete_all(SECRETS)
    assert len(env.api.list(SECRETS)) == 2


def test_the_report_keeps_the_newest_32_refusals(sandbox, cluster, namespace, widgets, cap):
    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    names = [f"w{index:02}" for index in range(40)]
    for name in names:
        env.create(name, "green")
    blue = env.act_as("blue")
    cap(blue.process.pid)
    for name in names:
        with pytest.raises(ApiError, match="409"):
            blue.api.patch(widgets, name, {"spec": {"by": "blue"}})

    def reported():
        report = env.api.get(LEASES, blue.lease_name)["metadata"]["annotations"]
        return {name for name in names if f"/{name}" in str(report)}

    wait_for(lambda: names[-1] in reported(), "the last refusal to be reported")
    assert reported() == set(names[-32:])
