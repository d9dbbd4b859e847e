"""`baton agent`, with the permissions that `baton install` gives it. The tests play the controller.

Every reboot is simulated: the agent is killed, and started again with a new boot id.
"""

import json
import os
import signal

import pytest

from harness.agent import ACCOUNT, IMAGE, UPDATES, AgentRbac, Host, install
from harness.api import Api
from harness.bottlerocket import Bottlerocket
from harness.loopback_http import read_metrics
from harness.ports import LOOPBACK, reserve_port
from harness.relay import Relay
from harness.resources import Resource
from harness.waiting import wait_for

DAEMON_SETS = Resource("apps", "v1", "daemonsets", "DaemonSet")
REBOOT = "/actions/reboot"


@pytest.fixture(scope="module")
def rbac(shared_cluster, module_sandbox):
    return AgentRbac(module_sandbox, shared_cluster)


@pytest.fixture
def host(sandbox, cluster, rbac):
    return Host(sandbox, rbac)


@pytest.fixture
def rocket(sandbox, host):
    """Makes `host` a Bottlerocket. It boots only when the test calls boot_rocket()."""
    rocket = Bottlerocket(sandbox, host.folder / "api.sock")
    rocket.reboot_delay, rocket.busy_time = None, 0.02
    # The path of a socket may have only 107 bytes.
    folder = os.open(host.folder, os.O_PATH)
    sandbox.callback(os.close, folder)
    host.flags = ["--provider=bottlerocket", f"--socket=/proc/{os.getpid()}/fd/{folder}/api.sock"]
    return rocket


def accepted(rocket):
    """The first words of the actions that the host has accepted."""
    paths = [path for _, path, status in rocket.requests if status == 204]
    return [path.removeprefix("/actions/").partition("-")[0] for path in paths]


def boot_rocket(host, rocket):
    host.agent.wait_until(lambda: any(path == REBOOT for _, path, _ in rocket.requests), "a reboot")
    host.agent.kill()
    rocket.boot()
    host.boot()


def intercept(rocket, instead):
    """`instead(path)` runs before each request, and may return its status and body."""
    answer = rocket.answer
    rocket.answer = lambda method, path: instead(path) or answer(method, path)


def test_a_rebooted_host_is_not_done_until_it_is_verified(host):
    host.flags.append(host.command("verify"))
    host.exits("verify", 100)
    host.start()
    host.order("Update")
    host.wait_for_note("reboot")
    assert "verify" not in host.notes()
    host.boot()
    host.wait_for("--verify-command", step="Rebooting", updateAvailable=None)
    host.exits("verify", 0)
    host.wait_for(step="Rebooted", updateAvailable=False, message=None)

    host.exits("check", 100)
    host.ping()
    host.order("Update", attempt="2")
    host.wait_for_note("reboot", count=2)
    host.boot(updated=False)
    host.wait_for("not verified", step="Failed", reason="ApplyFailed")


def test_exec_takes_each_step_when_allowed_and_records_it_first(host, audit):
    host.start()
    host.wait_for(updateAvailable=True, provider="exec", bootID=host.boot_id)
    host.order("Prepare")
    host.wait_for(step="Prepared", attempt="1")
    host.settle()
    assert host.steps() == ["prepare"]

    host.hold("apply")
    host.order("Update")
    host.wait_for_note("apply")
    assert host.status().items() >= {"step": "Applying", "rebootFrom": host.boot_id}.items()
    host.release("apply")
    host.wait_for_note("reboot")
    assert host.status()["step"] == "Rebooting"
    host.boot()
    host.wait_for(step="Rebooted", updateAvailable=False, bootID=host.boot_id, message=None)

    assert host.notes() == ["check", "prepare", "apply", "reboot", "check"]
    writes = audit.writes(user=ACCOUNT)
    assert {write.subresource for write in writes} == {"status"}
    assert all(write.body["metadata"]["resourceVersion"] for write in writes)
    assert host.agent.stop() == 0


def test_checks_that_find_nothing_new_write_nothing(host, audit):
    port = reserve_port()
    host.start("--check-interval=20ms", f"--metrics-address={LOOPBACK}:{port}")
    host.wait_for_note("check", count=6)
    assert len(audit.writes(user=ACCOUNT)) == 1
    metrics = read_metrics(port)
    assert metrics["baton_agent_update_available"] == 1
    assert metrics['baton_agent_commands_total{command="check",result="success"}'] >= 5
    host.exits("check", 0)
    host.wait_for(updateAvailable=False)


def test_a_roll_call_is_echoed_only_when_its_check_has_ended(host):
    host.start()
    host.wait_for(updateAvailable=True)
    host.hold("check")
    host.order("Wait", rollCall="now")
    host.wait_for_note("check", count=2)
    assert "rollCall" not in host.status()
    host.exits("check", 0)
    host.release("check")
    assert host.wait_for(rollCall="now")["updateAvailable"] is False


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--check-command=/no/such/program", "status 127"),
        ("--check-command=kill -KILL $$", "signal 9"),
        ("--command-timeout=100ms", "did not end within 100ms"),
    ],
)
def test_a_broken_check_is_neither_yes_nor_no(host, flag, cause):
    host.api.patch(UPDATES, host.name, {"status": {"updateAvailable": True}}, "status")
    host.hold("check")
    host.start(flag)
    host.wait_for(cause, updateAvailable=None)


@pytest.mark.parametrize("moment", ["check", "prepare", "prepared", "apply", "reboot", "verify"])
def test_a_kill_at_any_step_gives_exactly_one_reboot(host, moment):
    host.hold(moment)
    host.order("Prepare" if moment == "prepared" else "Update")
    host.start()
    if moment == "prepared":
        host.wait_for(step="Prepared")
    elif moment != "verify":
        host.wait_for_note(moment)
    if moment != "verify":
        host.agent.kill()
        host.release(moment)
        host.order("Update")
        host.start()
    host.wait_for_note("reboot", "ended")
    assert host.settle()["step"] == "Rebooting"

    checks = host.notes().count("check")
    host.hold("check")
    host.boot()
    host.wait_for_note("check", count=checks + 1)
    if moment == "verify":
        host.restart()
    host.release("check")
    host.wait_for(step="Rebooted")
    host.restart()
    assert host.ping()["step"] == "Rebooted"
    assert host.steps("ended") == ["prepare", "apply", "reboot"]


@pytest.mark.parametrize("status", [0, 1])
def test_only_a_new_boot_id_shows_a_reboot(host, status):
    host.exits("reboot", status)
    host.order("Update")
    host.start("--check-interval=20ms")
    host.wait_for_note("reboot", "ended")
    host.exits("check", 0)
    host.wait_for("status 1" if status else "", step="Rebooting")
    host.order("Wait")
    assert host.wait_for(updateAvailable=False)["step"] == "Rebooting"
    host.boot()
    host.wait_for(step="Rebooted", message=None)
    assert host.steps() == ["prepare", "apply", "reboot"]


def test_a_host_that_boots_during_the_apply_is_judged_by_its_state(host):
    host.hold("apply")
    host.order("Update")
    host.start()
    host.wait_for_note("apply")
    host.agent.kill()
    host.new_boot_id()
    host.exits("check", 3)
    host.start()
    host.wait_for("status 3", step="Applying", bootID=host.boot_id, updateAvailable=None)
    host.exits("check", 0)
    host.wait_for(step="Rebooted", message=None)
    assert host.steps() == ["prepare", "apply"]


def test_a_host_that_boots_half_updated_has_not_rolled_back(host):
    """The controller would uncordon a node that has RolledBack."""
    host.hold("apply")
    host.order("Update")
    host.start()
    host.wait_for_note("apply")
    host.agent.kill()
    host.new_boot_id()
    host.start()
    host.wait_for("during the apply", step="Failed", reason="ApplyFailed")


def test_an_update_that_is_still_due_after_the_reboot_ends_the_attempt(host):
    host.order("Update")
    host.start()
    host.wait_for_note("reboot")
    host.boot(updated=False)
    host.wait_for("still due", step="Failed", reason="RolledBack")
    host.ping()
    assert host.steps() == ["prepare", "apply", "reboot"]


@pytest.mark.parametrize("killed", [False, True])
def test_an_update_without_a_reboot_is_done_once_a_new_check_finds_it_done(host, killed):
    host.start()
    host.wait_for(updateAvailable=True)
    host.order("Prepare", reboot="Never")
    host.wait_for(step="Prepared")
    host.hold("check")
    host.order("Update")
    host.wait_for(step="Verifying")
    if killed:
        host.restart()

    host.exits("check", 0)
    host.release("check")

    host.wait_for(step="Updated", updateAvailable=False)
    assert host.steps() == ["prepare", "apply"]


def test_an_update_without_a_reboot_that_is_still_due_has_failed(host):
    host.start()
    host.order("Update", reboot="Never")

    host.wait_for("is still due", step="Failed", reason="ApplyFailed")
    assert host.steps() == ["prepare", "apply"]


def test_a_new_target_version_is_checked_before_anything_is_begun(host):
    host.start("--check-interval=1h")
    host.wait_for(updateAvailable=True)
    host.exits("check", 0)

    host.order("Update", targetVersion="1.34.3-1.1")

    host.wait_for(updateAvailable=False, checkedFor={"targetVersion": "1.34.3-1.1"})
    assert host.steps() == []


def test_a_boot_before_the_apply_prepares_again(host):
    host.order("Prepare")
    host.start()
    host.wait_for(step="Prepared")
    host.boot(updated=False)
    host.wait_for(step="Prepared", bootID=host.boot_id)
    assert host.steps() == ["prepare", "prepare"]


@pytest.mark.parametrize("step", ["prepare", "apply"])
def test_a_failed_step_ends_the_attempt_and_a_new_one_starts_afresh(host, step):
    host.exits(step, 7)
    host.order("Update")
    host.start()
    host.wait_for("status 7", step="Failed", reason=f"{step.title()}Failed")
    host.ping()
    assert host.steps()[-1] == step
    host.exits(step, 0)
    host.order("Update", attempt="2")
    host.wait_for(step="Rebooting", attempt="2", reason=None, message=None)


def test_an_update_revoked_during_the_apply_does_not_reboot(host):
    host.hold("apply")
    host.order("Update")
    host.start()
    host.wait_for_note("apply")
    host.order("Wait")
    host.release("apply")
    assert host.ping()["step"] == "Applying"
    assert host.steps() == ["prepare", "apply"]


def test_an_agent_that_has_not_seen_the_revocation_runs_nothing(
    sandbox, cluster, rbac, host, audit
):
    relay = Relay(sandbox, cluster.api.server.port)
    host.kubeconfig = rbac.kubeconfig(sandbox, host.name, relay.url)
    host.hold("prepare")
    host.order("Update")
    host.start()
    host.wait_for_note("prepare")
    relay.black_hole()
    host.release("prepare")
    host.agent.wait_until(lambda: "prepare: done" in host.agent.output(), "the prepare to end")
    generation = host.order("Wait")
    relay.restore()
    host.wait_for(step="Prepared", observedGeneration=generation)
    refused = wait_for(lambda: audit.requests(user=ACCOUNT, status=409), "the refused write")
    assert refused[0].body["status"]["step"] == "Applying"
    assert host.steps() == ["prepare"]


@pytest.mark.parametrize("step", ["prepare", "apply"])
def test_sigterm_reaches_the_command_and_the_next_agent_runs_it_again(host, step):
    host.hold(step)
    host.order("Update")
    host.start()
    host.wait_for_note(step)
    before = host.status()
    host.agent.popen.send_signal(signal.SIGTERM)
    assert host.agent.wait() == 0
    assert (host.notes("terminated"), host.status()) == ([step], before)
    host.release(step)
    host.start()
    host.wait_for_note("reboot")
    assert host.steps().count(step) == 2


def test_sentinel_needs_its_folder_and_reboots_for_its_file(host):
    file = host.folder / "run/reboot-required"
    host.flags = ["--provider=sentinel", f"--sentinel-file={file}", host.command("reboot")]
    host.start()
    host.wait_for("is missing", updateAvailable=None)
    file.parent.mkdir()
    assert host.ping()["updateAvailable"] is False
    file.touch()
    assert host.ping()["updateAvailable"] is True
    host.order("Update")
    host.wait_for_note("reboot")
    file.unlink()
    host.boot()
    host.wait_for(step="Rebooted", updateAvailable=False, message=None)


@pytest.mark.parametrize(
    ("before", "commands"),
    [
        ([], ["prepare", "activate"]),
        (["refresh", "prepare"], ["prepare", "activate"]),
        (["refresh", "prepare", "activate"], []),
    ],
    ids=["fresh", "staged", "ready"],
)
def test_bottlerocket_updates_from_any_state(host, rocket, before, commands):
    rocket.run(*before)
    host.start()
    host.wait_for(updateAvailable=True, currentVersion="1.20.0", targetVersion="1.21.0")
    host.order("Update")
    boot_rocket(host, rocket)
    host.wait_for(
        step="Rebooted", updateAvailable=False, updatedFrom="1.20.0", currentVersion="1.21.0",
        targetVersion=None,
    )  # fmt: skip
    assert accepted(rocket) == ["refresh", "refresh", *commands, "reboot", "refresh"]


def test_bottlerocket_replaces_an_activated_image_with_the_lower_one_that_is_locked(host, rocket):
    rocket.available.append("1.19.0")
    rocket.run("refresh", "prepare", "activate")
    rocket.version_lock = "1.19.0"
    host.order("Prepare")
    host.start()
    host.wait_for(step="Prepared", targetVersion="1.19.0")
    assert rocket.state == "Staged"
    host.order("Update")
    boot_rocket(host, rocket)
    host.wait_for(step="Rebooted", currentVersion="1.19.0")


def test_bottlerocket_that_rolls_back_is_not_updated_again(host, rocket):
    rocket.rolls_back = True
    host.order("Update")
    host.start()
    boot_rocket(host, rocket)
    host.wait_for(step="Failed", reason="RolledBack", currentVersion="1.20.0")
    host.ping()
    assert accepted(rocket).count("prepare") == 1


@pytest.mark.parametrize("reply", [500, None])
def test_bottlerocket_may_reboot_without_saying_so(host, rocket, reply):
    rocket.reboot_reply = reply
    host.order("Update")
    host.start()
    host.wait_for(REBOOT, step="Rebooting")
    boot_rocket(host, rocket)
    host.wait_for(step="Rebooted", message=None)
    assert [path for _, path, _ in rocket.requests].count(REBOOT) == 1


@pytest.mark.parametrize(
    ("command", "reason"), [("prepare", "PrepareFailed"), ("activate", "ApplyFailed")]
)
def test_bottlerocket_may_accept_a_command_and_then_fail(host, rocket, command, reason):
    rocket.failing = {command}
    host.order("Update")
    host.start()
    host.wait_for(f"could not {command}", step="Failed", reason=reason)
    assert "reboot" not in accepted(rocket)


def test_bottlerockets_stale_choice_is_not_trusted(host, rocket):
    rocket.run("refresh")
    rocket.failing = {"refresh"}
    host.start()
    host.wait_for("could not refresh", updateAvailable=None)
    rocket.failing = set()
    assert host.ping()["updateAvailable"] is True
    rocket.available = ["1.20.0", "1.19.0"]
    host.order("Update")
    host.wait_for("no longer has an update", step="Failed", reason="PrepareFailed")
    assert "prepare" not in accepted(rocket)


def test_bottlerockets_lock_means_wait_and_no_refresh_comes_in_mid_update(host, rocket):
    host.order("Prepare")
    host.start("--check-interval=10ms")
    host.wait_for(step="Prepared")
    with rocket.locked():
        seen = len(rocket.requests)
        host.order("Update", rollCall="now")
        host.agent.wait_until(lambda: len(rocket.requests) > seen + 8, "more polls than errors")
        assert host.wait_for(step="Applying").get("message") is None
    host.agent.wait_until(lambda: "reboot" in accepted(rocket), "the reboot")
    assert accepted(rocket) == ["refresh", "refresh", "prepare", "activate", "reboot"]


def test_bottlerockets_lock_is_not_waited_for_for_ever(host, rocket):
    with rocket.locked():
        host.start("--command-timeout=300ms")
        host.wait_for("still busy after 300ms", updateAvailable=None)


def test_bottlerocket_copes_with_another_caller(host, rocket):
    rocket.busy_time = 0
    prepare, activate = "/actions/prepare-update", "/actions/activate-update"
    script = [
        (prepare, lambda: (423, None)),
        (prepare, lambda: (404, None)),
        (prepare, lambda: None),
        ("/updates/status", lambda: rocket.run("refresh")),  # Overwrites the prepare's result.
        (activate, lambda: rocket.run("activate")),  # So the agent's gets 409.
    ]
    intercept(rocket, lambda path: script and script[0][0] == path and script.pop(0)[1]())
    host.order("Update")
    host.start()
    boot_rocket(host, rocket)
    host.wait_for(step="Rebooted", currentVersion="1.21.0")
    assert ("POST", activate, 409) in rocket.requests
    assert accepted(rocket).count("prepare") == 1


def test_bottlerockets_missing_socket_and_junk_are_reported_and_tried_again(host, rocket):
    rocket.remove_socket()
    host.start("--check-interval=50ms")
    host.wait_for("cannot connect", updateAvailable=None)
    junk = {}
    intercept(rocket, junk.get)
    rocket.listen()
    for path, reply, message in [
        ("/os", (None, None), "GET /os: Server returned nothing"),
        ("/os", (200, "\x1b[2J<html>"), r"\x1b[2J<html>"),
        ("/os", (200, json.dumps({"version_id": "9" * 200})), "999"),
        ("/os", (200, " " * 2**21), "over the limit"),
        ("/updates/status", (200, '{"update_state": "Odd"}'), "Odd"),
        ("/actions/refresh-updates", (500, None), "refresh-updates: unexpected reply 500"),
    ]:
        junk.clear()
        junk[path] = reply
        host.wait_for(message, updateAvailable=None)
    junk.clear()
    host.wait_for(updateAvailable=True, message=None)


def test_an_agent_can_write_only_the_status_of_its_own_node(sandbox, rbac, host):
    other = Host(sandbox, rbac)
    own, unbound = Api(host.kubeconfig), Api(rbac.kubeconfig(sandbox))
    sandbox.callback(own.close)
    sandbox.callback(unbound.close)
    change = {"spec": {"action": "Update"}, "status": {"step": "Rebooted"}}

    def patch(api, node, subresource="status", **query):
        path = UPDATES.path(None, node, subresource)
        headers = {"Content-Type": "application/merge-patch+json"}
        return api.request("PATCH", path, change, headers, **query)

    wait_for(lambda: patch(own, other.name, dryRun="All").status == 403, "the policy to be loaded")
    assert "its own node" in patch(own, other.name).json()["message"]
    assert "names no node" in patch(unbound, host.name).json()["message"]
    assert patch(own, host.name, subresource=None).status == 403
    assert own.request("DELETE", UPDATES.path(None, host.name)).status == 403
    assert (host.status(), other.status()) == ({}, {})

    written = patch(own, host.name).json()
    assert (written["spec"]["action"], written["status"]) == ("Wait", change["status"])


def agent_pod(sandbox, *flags):
    (daemon_set,) = (obj for obj in install(sandbox, *flags) if obj["kind"] == "DaemonSet")
    pod = daemon_set["spec"]["template"]["spec"]
    return daemon_set, pod, pod["containers"][0]


@pytest.mark.parametrize(
    ("flags", "passed", "paths", "host_pid", "privileged"),
    [
        (["--agent=bottlerocket"], ["--socket=/run/api.sock"], ["/run/api.sock"], None, None),
        (
            ["--agent=sentinel"],
            [
                "--sentinel-file=/sentinel/reboot-required",
                "--reboot-command=nsenter -t 1 -a -- systemctl reboot",
            ],
            ["/run"], True, True,
        ),
        (
            ["--agent=sentinel", "--sentinel-file=/var/lib/os/reboot", "--reboot-signal=39"],
            ["--sentinel-file=/sentinel/reboot", "--reboot-signal=39"],
            ["/var/lib/os"], True, None,
        ),
        (
            ["--agent=exec", "--check-command=echo $$", "--reboot-command=true"],
            ["--check-command=echo $$$$", "--reboot-command=true"],
            [], True, True,
        ),
    ],
)  # fmt: skip
def test_install_gives_a_provider_only_its_own_access(
    sandbox, api, namespace, flags, passed, paths, host_pid, privileged
):
    daemon_set, pod, container = agent_pod(sandbox, "-n", namespace, *flags)
    provider = flags[0].replace("agent", "provider")
    assert container["args"] == ["agent", "--node=$(NODE_NAME)", provider, *passed]
    assert [volume["hostPath"]["path"] for volume in pod.get("volumes", [])] == paths
    assert pod.get("hostPID") is host_pid
    assert container["securityContext"].get("privileged") is privileged
    api.create(DAEMON_SETS, daemon_set, dryRun="All", fieldValidation="Strict")
    assert pod["tolerations"] == [{"operator": "Exists"}]
    opts_in = "bottlerocket.aws/updater-interface-version" in pod["nodeSelector"]
    assert opts_in == ("bottlerocket" in provider)


def test_install_with_an_agent_implies_the_part_node(sandbox):
    objects = install(sandbox, "--parts=rollout", "--agent=bottlerocket", "-n", "ops")
    assert (
        "--parts=rollout,node" in objects[-1]["spec"]["template"]["spec"]["containers"][0]["args"]
    )
    assert "baton-system" not in str(objects)


EXEC = ["agent", "--node=a", "--provider=exec", "--check-command=true"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["agent", "--provider=exec"], "--node"),
        (["agent", "--node=a"], "--provider"),
        (["agent", "--node=a", "--provider=exec", "--reboot-command=true"], "--check-command"),
        (EXEC, "say how to reboot"),
        ([*EXEC, "--reboot-command="], "is empty"),
        ([*EXEC, "--reboot-command=true", "--check-interval=0"], "above 0"),
        ([*EXEC, "--reboot-command=true", "--socket=/no/socket"], "for the provider bottlerocket"),
        (["install", IMAGE, "--agent=exec"], "--check-command"),
        (["install", IMAGE, "--agent=sentinel", "--reboot-signal=99"], "from 1 to"),
        (["install", IMAGE, "--agent=sentinel", "--sentinel-file=reboot"], "absolute path"),
        (["install", IMAGE, "--check-command=true"], "add --agent"),
        (["install", "--crds-only", "--agent=sentinel"], "leave out --agent"),
    ],
)
def test_wrong_usage_names_the_fix(sandbox, words, message):
    result = sandbox.baton(*words, status=2)
    assert (result.stdout, message in result.stderr) == ("", True), result.stderr


def test_an_agent_without_a_boot_id_does_not_start(sandbox, baton):
    file = sandbox.path("boot_id")
    file.write_text("\n")
    result = baton(*EXEC, "--reboot-command=true", f"--boot-id-file={file}", status=1)
    assert "new with each boot" in result.stderr
