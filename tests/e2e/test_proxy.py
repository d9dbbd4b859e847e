"""The sidecar as a proxy: faithful to all else, closed to strangers, and flat in memory."""

import http.client
import json
import re
import stat
from pathlib import Path

import pytest

from harness.keys import KEYS
from harness.raw_requests import child, connect, request_head, send_raw
from harness.relay import Relay
from harness.resources import CONFIG_MAPS, CRDS, SECRETS
from harness.waiting import wait_for


def owned(name, owner, **more):
    return {"metadata": {"name": name, "labels": {KEYS.owner_label: owner}}} | more


def test_kubectl_gets_the_same_answers(api, widgets, start_sidecar, sandbox, kubeconfig):
    blue = start_sidecar("blue", [widgets])
    for number in range(7):
        api.create(CONFIG_MAPS, {"metadata": {"name": f"c{number}"}, "data": {"k": "ü" * 30_000}})
    api.create(SECRETS, "s")
    for command in [
        "get configmaps -o yaml --chunk-size=2",
        "get configmaps,secrets -o name",
        "get secret s -o json --show-managed-fields",
        "get secret missing",
        "get --raw /version",
        "get --raw /nowhere",
        "explain secret.type",
        "auth can-i create pods",
        "create secret generic s",
        "label secret s a=b --dry-run=server -o yaml",
        "get clusterrole system:discovery -o yaml",
    ]:
        direct, proxied = (
            sandbox.kubectl(*command.split(), kubeconfig=each, status=None)
            for each in (kubeconfig, blue.kubeconfig)
        )
        assert (proxied.returncode, proxied.stdout, proxied.stderr) == (
            direct.returncode,
            direct.stdout,
            direct.stderr,
        ), command

    headers = {"Accept": "application/vnd.kubernetes.protobuf"}
    path = SECRETS.path(api.namespace, "s")
    assert (
        blue.api.request("GET", path, None, headers).body
        == api.request("GET", path, None, headers).body
    )


def test_only_the_token_opens_it(widgets, start_sidecar, audit):
    blue = start_sidecar("blue", [widgets])
    token = blue.api.headers["Authorization"]
    for wrong in [None, "", "Bearer ", token[:-1], token + "0", token.replace("Bearer", "Basic")]:
        answer = blue.api.request("GET", "/livez/ping", headers={"Authorization": wrong})
        assert (answer.status, answer.json()["reason"]) == (401, "Unauthorized")
    assert audit.requests(user="blue", uri="/livez/ping") == []
    assert stat.S_IMODE(blue.kubeconfig.stat().st_mode) == 0o600
    assert token.split()[1] not in blue.process.output()


def test_a_failing_watch_is_named_once(widgets, start_sidecar, sandbox, cluster):
    relay = Relay(sandbox, cluster.port)
    blue = start_sidecar("blue", [widgets], cluster.kubeconfig("blue", server=relay.url))
    relay.cut()
    phrase = f"cannot watch {widgets}: "
    blue.process.wait_until(lambda: phrase in blue.process.output(), "the warning")
    assert phrase * 2 not in blue.process.output()


def test_bad_requests_get_a_status_and_go_no_further(api, widgets, start_sidecar, audit):
    blue = start_sidecar("blue", [widgets])
    path = SECRETS.path(api.namespace)

    def post(body, kind="application/json", length=None):
        length = len(body) if length is None else length
        return request_head(blue.api, "POST", path, Content_Type=kind, Content_Length=length) + body

    for data, status in [
        (b"nonsense\r\n\r\n", 400),
        (request_head(blue.api, "TRACE", path), 400),
        (request_head(blue.api, "GET", path, X_Long="x" * 100_000), 400),
        (post(b"", length=10**10), 413),
        (post(b" " * 4_000_000), 413),
        (post(b"", length=-1), 400),
    ]:
        # The HTTP server refuses these by itself, with an HTML page.
        assert send_raw(blue.api, data)[0] == status, data[:80]

    for data, status in [
        (request_head(blue.api, "GET", f"{path}/%zz"), 400),
        (request_head(blue.api, "GET", f"{path}/../secrets"), 400),
        (post(b'{"metadata":'), 400),
        (post(b'{"metadata":{"name":"a"},"metadata":{"name":"b"}}'), 400),
        (post(b"[" * 100_000), 400),
        (post(b"k8s\x00\x12\xff", "application/vnd.kubernetes.protobuf"), 400),
        (post(b"\xd9\xd9\xf7", "application/cbor"), 415),
    ]:
        code, text = send_raw(blue.api, data)
        body = json.loads(text)
        assert (code, body["kind"], body["code"]) == (status, "Status", status), data[:80]
    assert audit.requests(user="blue", resource="secrets") == []
    assert blue.api.list(SECRETS) == []


def test_no_spelling_gets_past_the_view_or_the_fence(api, cluster, widgets, start_sidecar):
    crd = cluster.api.get(CRDS, str(widgets))
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    cluster.api.put(CRDS, crd)
    path = widgets.path(api.namespace)
    other_version = path.replace("/v1/", "/v2/")
    wait_for(lambda: api.answers(other_version), "v2 to be served")
    api.create(widgets, owned("mine", "blue"))
    theirs = api.create(widgets, owned("theirs", "green"))
    secret = api.create(SECRETS, child("theirs", theirs))
    blue = start_sidecar("blue", [widgets])

    paths = [path, f"{path}/", other_version, path.replace("widgets", "%77idgets")]
    paths.append(path.replace("/widgets", "%2Fwidgets"))
    brief = "timeoutSeconds=1&resourceVersion=0"
    for url in [
        *paths,
        widgets.path(),
        f"{path}?labelSelector=&labelSelector={KEYS.owner_label}",
        f"{path}?label%53elector=+",
        f"{path}?watch=1&{brief}",
        f"{path}?watch&{brief}",
        f"{path.replace('/v1/', '/v1/watch/')}?{brief}",
    ]:
        text = blue.api.request("GET", url).body.decode()
        assert '"mine"' in text and '"theirs"' not in text, url
    for url in [
        f"{path}?labelSelector={KEYS.owner_label}%3Dgreen",
        f"{path}?fieldSelector=metadata.name%3Dtheirs",
        f"{path.replace('/v1/', '/v1/watch/')}/theirs?{brief}",
    ]:
        answer = blue.api.request("GET", url)
        assert answer.status == 200 and b'"theirs"' not in answer.body, url

    merge = {"Content-Type": "application/merge-patch+json"}
    for url in paths:
        for name in ["theirs", "%74heirs/", "theirs/status", "theirs?watch=1"]:
            target = f"{url.rstrip('/')}/{name}"
            assert blue.api.request("PATCH", target, {"spec": 1}, merge).status == 409, target
        assert blue.api.request("DELETE", f"{url.rstrip('/')}/theirs?dryRun=All", {}).status == 409
    assert blue.api.request("DELETE", SECRETS.path(api.namespace)).status == 409
    blue.api.call("DELETE", other_version, labelSelector="")

    assert api.list(widgets) == [theirs]
    assert api.get(SECRETS, "theirs") == secret


def test_paging_and_bookmarks_pass_through(api, widgets, start_sidecar):
    for number in range(5):
        api.create(widgets, owned(f"w{number}", "green" if number % 2 else "blue"))
    blue = start_sidecar("blue", [widgets])
    names, page = [], {"metadata": {"continue": ""}}
    while not names or page["metadata"]["continue"]:
        token = {"continue": page["metadata"]["continue"]}
        page = blue.api.call("GET", widgets.path(api.namespace), limit=1, **token)
        names += [item["metadata"]["name"] for item in page["items"]]
    assert names == ["w0", "w2", "w4"]

    version = page["metadata"]["resourceVersion"]
    watch = blue.watch(widgets, resourceVersion=version, allowWatchBookmarks=1, timeoutSeconds=4)
    wait_for(lambda: not watch.open, "the server to end the watch")
    assert {event["type"] for event in watch.events} == {"BOOKMARK"}


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024


@pytest.mark.parametrize("handed_off", [True, False])
def test_memory_does_not_grow_with_a_list_or_a_slow_reader(
    api, widgets, start_sidecar, monkeypatch, handed_off
):
    # ASan would keep what is freed.
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=1")
    kind, count, size = widgets if handed_off else CONFIG_MAPS, 40, 800_000
    blue = start_sidecar("blue", [widgets])
    for number in range(count):
        api.create(kind, owned(f"big-{number}", "blue", data={"k": "x" * size}))
    blue.api.list(kind, limit=2)
    before = peak_memory(blue.process)

    with connect(blue.api) as connection:
        connection.sendall(request_head(blue.api, "GET", kind.path(api.namespace)))
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        # In the time that the same list takes directly, all of it could have piled up.
        assert len(api.list(kind)) == count
        assert blue.api.answers("/version")
        items = json.loads(reply.read())["items"]

    assert [len(item["data"]["k"]) for item in items] == [size] * count
    assert peak_memory(blue.process) - before < count * size / 2
    api.delete_all(kind)
