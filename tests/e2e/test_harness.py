"""The other tests rest on these tools doing what they say."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.api import CONNECTION_ERRORS, Api, ApiError
from harness.programs import ROOT
from harness.relay import Relay
from harness.resources import CONFIG_MAPS, SECRETS
from harness.sandbox import Sandbox
from harness.waiting import wait_for
from harness.webhook import SlowWebhook


@pytest.mark.parametrize("token", [False, True], ids=["certificate", "token"])
def test_user_has_only_the_given_rights(cluster, namespace, audit, token):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}]
    user = Api(cluster.kubeconfig("carol", rules, token=token), namespace)

    user.create(CONFIG_MAPS, "allowed")
    with pytest.raises(ApiError, match="403"):
        user.create(SECRETS, "refused")

    assert [write.response["metadata"]["name"] for write in audit.writes(user="carol")] == [
        "allowed"
    ]


def test_custom_resource_is_served_and_watched(api, widgets, kubectl):
    with api.watch(widgets) as watch:
        api.apply(widgets, {"metadata": {"name": "a"}, "spec": {"size": 1}})
        assert watch.wait_for("ADDED", "a")["spec"] == {"size": 1}
    assert kubectl("get", widgets, "-o", "name").stdout == f"widget.{widgets.group}/a\n"


def test_restart_ends_watches_and_compaction_expires_versions(cluster, api):
    old = api.create(CONFIG_MAPS, "a")["metadata"]["resourceVersion"]
    api.create(CONFIG_MAPS, "b")
    cluster.compact()
    with api.watch(CONFIG_MAPS) as watch:
        cluster.restart_apiserver()
        wait_for(lambda: not watch.open, "the watch to end")

    assert len(api.list(CONFIG_MAPS)) == 2
    with pytest.raises(ApiError, match="410"):
        api.list(CONFIG_MAPS, resourceVersion=old, resourceVersionMatch="Exact")


def test_relay_breaks_and_mends_the_network(cluster, sandbox, namespace, api):
    relay = Relay(sandbox, cluster.port)
    remote = Api(cluster.kubeconfig("remote", server=relay.url), namespace)

    with remote.watch(CONFIG_MAPS) as watch, api.watch(CONFIG_MAPS) as direct:
        relay.black_hole()
        api.create(CONFIG_MAPS, "late")
        direct.wait_for("ADDED", "late")
        assert watch.open and not watch.events
        relay.restore()
        watch.wait_for("ADDED", "late")

        relay.cut()
        wait_for(lambda: not watch.open, "the watch to end")
    with pytest.raises(CONNECTION_ERRORS):
        remote.list(CONFIG_MAPS)

    relay.restore()
    assert remote.find(CONFIG_MAPS, "late")


def test_webhook_keeps_a_write_in_flight(cluster, sandbox, namespace, api, audit):
    webhook = SlowWebhook(sandbox, cluster, namespace, SECRETS, lambda r: r["name"] == "slow")
    with ThreadPoolExecutor() as pool:
        pool.submit(api.create, SECRETS, "slow")
        webhook.wait_for_write()
        api.create(SECRETS, "fast")
        assert not api.find(SECRETS, "slow")
        webhook.release()

    slow, fast = audit.writes(resource="secrets")
    assert slow.received < fast.received < fast.completed < slow.completed


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo '==1==ERROR: LeakSanitizer: detected memory leaks' >&2", "sanitizer report"),
        ("echo 'a.c:1:2: runtime error: signed integer overflow' >&2", "sanitizer report"),
        ("ulimit -c 0; kill -SEGV $$", "crashed with SIGSEGV"),
    ],
)
def test_report_or_crash_fails_the_test(tmp_path, script, message):
    with pytest.raises(AssertionError, match=message), Sandbox(tmp_path) as sandbox:
        sandbox.start("faulty", ["sh", "-c", script]).wait()


def test_child_dies_with_a_killed_parent(sandbox):
    script = """if True:
        import os, sys
        from harness.sandbox import Sandbox
        child = Sandbox(sys.argv[1]).start("child", ["sh", "-c", "echo up; exec sleep 100"])
        child.wait_until(child.output, "the child to start")
        print(child.pid, flush=True)
        os.kill(os.getpid(), 9)
    """
    command = [sys.executable, "-c", script, sandbox.path("parent")]
    pid = int(sandbox.run(command, {"PYTHONPATH": ROOT / "tests"}, status=-9).stdout)

    def dead():
        try:
            return not Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return True

    wait_for(dead, "the child to die")
