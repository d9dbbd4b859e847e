"""P1: a preview of a local program changes nothing, ends clearly, and leaves nothing behind."""

import json
import select
import signal
import socket
from pathlib import Path

import pytest

from harness.cluster import unique
from harness.ports import LOOPBACK
from harness.preview import Preview
from harness.resources import CONFIG_MAPS, JOBS, LEASES, PODS, SERVICE_ACCOUNTS, Resource
from harness.scenario import deployment
from harness.waiting import wait_for

API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService", False)


@pytest.fixture
def preview(sandbox, cluster, namespace, widgets):
    return Preview(sandbox, cluster, namespace, widgets)


def test_no_request_is_stored(preview, sandbox):
    api, group = preview.api, f"{unique('aggregated')}.example.com"
    preview.database("a")
    for name in ("body", "query", "empty", "collection", "updated"):
        api.create(CONFIG_MAPS, {"metadata": {"name": name, "labels": {"is": name}}})
    api.create(SERVICE_ACCOUNTS, "account")
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": api.namespace, "name": "none"}, "insecureSkipTLSVerify": True}
    api.create(API_SERVICES, {"metadata": {"name": f"v1.{group}"}, "spec": spec})
    sandbox.callback(api.delete, API_SERVICES, f"v1.{group}")

    def stored():
        return [api.list(kind) for kind in (CONFIG_MAPS, PODS, preview.kind)]

    before = stored()
    result = preview.result(f"""
        def send(method, path, body=None, headers=None, **query):
            record(api.request(method, path, body, headers, **query).status)

        maps, pod = CONFIG_MAPS.path(api.namespace), PODS.path(api.namespace, "a-0")
        send("DELETE", maps + "/body", {{"gracePeriodSeconds": 0}})
        send("DELETE", maps + "/query", {{"dryRun": []}}, dryRun="All")
        send("DELETE", maps + "/empty", dryRun="")
        send("DELETE", maps, {{"propagationPolicy": "Background"}}, labelSelector="is=collection")
        send("PUT", maps + "/updated", {{"metadata": {{"name": "updated"}}}}, dryRun="")
        yaml = {{"Content-Type": "application/yaml"}}
        send("POST", maps, b"metadata: {{generateName: made-}}", yaml)

        send("POST", pod + "/exec", command="true")
        send("GET", pod + "/exec", None, {{"Connection": "Upgrade", "Upgrade": "websocket"}})
        send("GET", pod + "/proxy/shutdown")
        send("POST", pod + "/binding", {{"metadata": {{"name": "a-0"}}, "target": {{"name": "n"}}}})
        send("POST", SERVICE_ACCOUNTS.path(api.namespace, "account", "token"), {{"spec": {{}}}})
        send("POST", "/apis/{group}/v1/things", {{"metadata": {{"name": "x"}}}})
        send("POST", "/debug/flags/v", b"9")
        options = {{"dryRun": [], "gracePeriodSeconds": 0}}
        send("POST", pod + "/eviction", {{"metadata": {{"name": "a-0"}}, "deleteOptions": options}})
    """)

    assert preview.records == [200] * 5 + [201] + [403] * 8
    assert stored() == before
    reached = {each.subresource for each in preview.audit.requests(user=preview.user)}
    assert reached == {None, "eviction"}
    assert not [each for each in preview.audit.requests(verb="create") if group in each.resource]
    deleted = {each["name"] for each in result["otherChanges"] if each["action"] == "delete"}
    assert deleted == {"body", "query", "empty", "collection"}


def test_servers_beside_it_get_no_connection(preview, sandbox, tmp_path_factory):
    preview.widget("a")
    tcp = sandbox.enter_context(socket.create_server((LOOPBACK, 0)))
    unix = sandbox.enter_context(socket.socket(socket.AF_UNIX))
    path = str(tmp_path_factory.mktemp("s") / "socket")
    unix.bind(path)
    unix.listen()

    resource = preview.result(f"""
        import socket
        for family, address in ((socket.AF_INET, {tcp.getsockname()}), (socket.AF_UNIX, {path!r})):
            try:
                socket.socket(family).connect(address)
            except OSError as error:
                record(type(error).__name__)
    """)["resources"]["a"]

    assert select.select([tcp, unix], [], [], 0)[0] == []
    assert preview.records == ["ConnectionRefusedError", "PermissionError"]
    assert resource["verdict"] == "Unknown"
    assert "tried to connect" in resource["reason"]


def test_a_profiles_setting_cannot_be_overridden_under_any_name(preview, sandbox):
    preview.widget("a")
    data = {"IN_PLACE": "true", "OTHER": "kept"}
    preview.api.create(CONFIG_MAPS, {"metadata": {"name": "renamed"}, "data": data})
    profile = sandbox.path("profile.yaml")
    profile.write_text("preview: {settings: {IN_PLACE: 'false'}}")

    result = preview.result(
        'import os; record([os.environ["IN_PLACE"], api.get(CONFIG_MAPS, "renamed")["data"]])',
        f"--profile={profile}",
    )

    assert preview.records == [["false", {"OTHER": "kept"}]]
    assert "IN_PLACE=false" in result["notes"][0]


def test_a_cilium_policy_that_allows_egress_stops_a_preview_in_a_pod(
    preview, cluster, sandbox, baton
):
    policies = cluster.create_crd(sandbox, "CiliumNetworkPolicie", group="cilium.io")
    for name, selector in (("open", {}), ("others", {"matchLabels": {"app": "web"}})):
        spec = {"endpointSelector": selector, "egress": [{"toEntities": ["cluster"]}]}
        preview.api.create(policies, {"metadata": {"name": name}, "spec": spec})
    manifest = json.dumps({"apiVersion": "apps/v1", "kind": "Deployment"} | deployment("operator"))

    flags = ("-f-", "--image=baton", f"--resource={preview.kind}")
    refused = baton("preview", *flags, input=manifest, status=1)

    assert " open would let the previewed operator out" in refused.stderr
    assert preview.api.list(JOBS) == []


def test_it_leads_at_once_and_the_running_version_keeps_its_lease(preview):
    preview.widget("a")
    spec = {"holderIdentity": "running", "leaseDurationSeconds": 3600}
    lease = preview.api.create(LEASES, {"metadata": {"name": "leader"}, "spec": spec})

    result = preview.result(
        at_start="""
        record(api.find(LEASES, "leader"))
        spec = {"holderIdentity": "new"}
        own = api.create(LEASES, {"metadata": {"name": "leader"}, "spec": spec})
        own["spec"]["leaseTransitions"] = 1
        api.put(LEASES, own)
        record(api.get(LEASES, "leader")["spec"])
        """
    )

    assert preview.records == [None, {"holderIdentity": "new", "leaseTransitions": 1}]
    assert preview.api.get(LEASES, "leader") == lease
    assert (result["resources"]["a"]["verdict"], result["otherChanges"]) == ("Unchanged", [])


@pytest.mark.parametrize(
    ("script", "flags", "messages"),
    [
        ("echo no licence; exit 3", [], ["exited with status 3", "operator: no licence"]),
        ("exec ./no-such-program", [], ["exited with status 127"]),
        ("exec sleep 600", ["--start-timeout=1s"], ["did not connect within 1s"]),
    ],
)
def test_a_program_that_fails_gives_a_message(preview, script, flags, messages):
    preview.widget("a")

    result = preview.run("pass", *flags, program=["sh", "-c", script], status=1)

    assert result.stdout == ""
    assert all(message in result.stderr for message in messages), result.stderr


def test_a_program_that_never_goes_quiet_gives_a_message_and_no_unchanged(preview):
    preview.widget("a")

    result = preview.result(
        """
        import itertools
        for n in itertools.count():
            api.find(CONFIG_MAPS, f"number-{n}")
        """,
        "--timeout=5s",
        status=1,
    )

    assert "did not go quiet within 5s" in result["failure"]
    assert result["resources"]["a"]["verdict"] == "Unknown"


def processes_with(marker):
    def has_it(path):
        try:
            return path.read_bytes().startswith(f"{marker}\0".encode())
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if has_it(path)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(preview, sandbox, number):
    marker, folder = unique("left-behind"), sandbox.path("tmp")
    folder.mkdir()
    script = f"trap '' INT TERM; setsid bash -c 'exec -a {marker} sleep 600' & wait"
    command = sandbox.start_baton(
        *preview.arguments(program=["bash", "-c", script]),
        env={"KUBECONFIG": preview.kubeconfig, "TMPDIR": folder},
    )
    command.wait_until(lambda: processes_with(marker), "the program to start")

    if number == signal.SIGKILL:
        command.kill()
        wait_for(lambda: not processes_with(marker), "the program to end")
    else:
        command.popen.send_signal(number)
        assert command.wait() == 1
        assert "interrupted" in command.output()
        assert (processes_with(marker), list(folder.iterdir())) == ([], [])
