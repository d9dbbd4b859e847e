"""The commands, on a real API server. The tests write the Leases and labels that sidecars would."""

import json
import os
import re
from datetime import UTC, datetime

import pytest
import yaml

from harness.keys import KEYS, Keys
from harness.kubeconfig import write_kubeconfig
from harness.ports import LOOPBACK, reserve_port
from harness.programs import baton_program
from harness.resources import EVENTS, LEASES, VALIDATING_WEBHOOKS, owner_reference
from harness.terminal import Terminal
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

ESCAPES = "\x1b[2J\x9b31m\nforged"


class CliEnv:
    """An operator's Leases and resources, in one namespace."""

    def __init__(self, api, kind, name="test", keys=KEYS):
        self.api, self.kind, self.name, self.keys = api, kind, name, keys

    def owner(self, id, state="Running", pod="pod", **report):
        renewed = datetime(2020, 1, 1, tzinfo=UTC) if state == "Silent" else datetime.now(UTC)
        report = {"resources": [str(self.kind)], "keyPrefix": self.keys.prefix} | report
        metadata = {
            "name": f"baton-{self.name}.{id}",
            "labels": {"baton.dev/operator": self.name, "baton.dev/owner-id": id},
            "annotations": {"baton.dev/report": json.dumps(report)},
        }
        spec = {
            "holderIdentity": "" if state == "Stopped" else f"{id}/{pod}",
            "leaseDurationSeconds": 600,
            "renewTime": renewed.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        self.api.apply(LEASES, {"metadata": metadata, "spec": spec})

    def default(self, id):
        labels = {"baton.dev/operator": self.name, self.keys.owner_label: id}
        self.api.apply(LEASES, {"metadata": {"name": f"baton-{self.name}", "labels": labels}})

    def desired_default(self):
        return self.keys.desired(self.api.get(LEASES, f"baton-{self.name}"))

    def add(self, name, owner="blue", desired=None, claimed=False, **labels):
        labels |= {self.keys.owner_label: owner, self.keys.desired_label: desired}
        claim = json.dumps({"owner": desired, "claimedAt": "2026-01-01T00:00:00Z"})
        metadata = {
            "name": name,
            "labels": {key: value for key, value in labels.items() if value},
            "annotations": {self.keys.claim_annotation: claim} if claimed else {},
        }
        return self.api.create(self.kind, {"metadata": metadata})

    def label(self, name, key, value):
        self.api.patch(self.kind, name, {"metadata": {"labels": {key: value}}})

    def desired_owners(self):
        return {o["metadata"]["name"]: self.keys.desired(o) for o in self.api.list(self.kind)}

    def wait_for_desire(self, *names):
        wait_for(lambda: all(map(self.desired_owners().get, names)), f"a desired owner on {names}")

    def release(self, *names):
        """Moves each to green, once that is asked for."""
        self.wait_for_desire(*names)
        for name in names:
            self.label(name, self.keys.owner_label, "green")

    def versions(self):
        objects = self.api.list(self.kind) + self.api.list(LEASES)
        return [each["metadata"]["resourceVersion"] for each in objects]


@pytest.fixture
def env(api, widgets):
    """Blue and green run, and blue is the default owner."""
    env = CliEnv(api, widgets)
    env.owner("blue")
    env.owner("green")
    env.default("blue")
    return env


@pytest.fixture
def start_wait(sandbox, kubeconfig, widgets):
    def start(*args, env=None, **popen):
        argv = ["handoff", widgets, *args, "--to=green", "--wait", "--kubeconfig", kubeconfig]
        return sandbox.start_baton(*argv, env=env, **popen)

    return start


def rule(kind, *verbs):
    return {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": list(verbs)}


def only_error(result):
    assert result.stdout == ""
    assert re.fullmatch(r"error: .*\n", result.stderr), result.stderr
    return result.stderr


def test_every_command_has_help_with_an_example(sandbox):
    commands = re.findall(r"^  (\w+(?: \w+)?)   ", sandbox.baton("--help").stdout, re.MULTILINE)
    assert {"handoff", "status", "why", "sidecar", "version"} <= set(commands)
    for command in commands:
        text = sandbox.baton(*command.split(), "--help").stdout
        assert f"baton {command}" in text.partition("Examples:")[2]
        assert max(map(len, text.splitlines())) <= 100
        assert sandbox.baton("help", *command.split()).stdout == text


def test_runs_as_a_kubectl_plugin(sandbox, kubectl):
    env = {"PATH": f"{baton_program().parent}:{os.environ['PATH']}"}
    assert re.fullmatch(r"baton \d+\.\d+\.\d+\n", kubectl("baton", "version", env=env).stdout)
    document = json.loads(kubectl("baton", "version", "-ojson", env=env).stdout)
    assert sandbox.baton("--version").stdout == f"baton {document['version']}\n"
    assert "kubectl baton status" in kubectl("baton", "status", "-h", env=env).stdout


def test_lost_output_is_an_error_unless_the_reader_left(sandbox):
    with open("/dev/full", "w") as full:
        assert "No space" in sandbox.baton("version", stdout=full, status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    sandbox.callback(os.close, writer)
    assert sandbox.baton("version", stdout=writer).stderr == ""


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("handof", 'did you mean "handoff"'),
        ("handoff w --all --too green", "did you mean --to?"),
        ("handoff --all --to green", "name the kind"),
        ("handoff w --to green", "by NAME, with -l SELECTOR or --all"),
        ("handoff w a --all --to green", "in one way"),
        ("handoff w a -A --to green", "use -n instead of -A"),
        ("handoff w/a x/b --to green", "one kind at a time"),
        ("handoff w --all --to green --clear", "either --to ID"),
        ("handoff w --all --to 1.0+build", "not a valid label value"),
        ("handoff w --all --to=", "not a valid label value"),
        ("handoff w --all --to green --timeout 5", "not a duration"),
        ("status w --key-prefix a/b", "not a DNS name"),
        ("status w -o wide", "json|yaml"),
        ("why w", "RESOURCE/NAME"),
        ("version now", "takes no arguments"),
        ("sidecar --operator o --resource w --write-kubeconfig k", "OPERATOR_OWNER_ID"),
        ("sidecar --operator o --resource w --owner-id a+b", "not a valid label value"),
        ("sidecar --log-level loud", "debug|info"),
    ],
)
def test_wrong_usage(sandbox, argv, message):
    result = sandbox.baton(*argv.split(), kubeconfig=sandbox.path("absent"), status=2)
    assert message in only_error(result)


def test_owner_id_comes_from_the_environment(sandbox):
    options = {"kubeconfig": sandbox.path("absent"), "env": {"OPERATOR_OWNER_ID": "a+b"}}
    assert '"a+b"' in only_error(
        sandbox.baton("sidecar", "--operator=o", "--resource=w", status=2, **options)
    )


@pytest.mark.parametrize("command", ["handoff", "status", "why", "sidecar"])
def test_bad_input_names_its_cause_and_changes_nothing(
    sandbox, cluster, namespace, kubeconfig, env, command
):
    env.add("w")
    before, written = env.versions(), sandbox.path("operator.kubeconfig")

    def error(config, kind=env.kind):
        sidecar = ["--operator=new", "--owner-id=a", "--write-kubeconfig", written]
        args = {
            "handoff": [kind, "--all", "--to=green"],
            "status": [kind],
            "why": [kind, "w"],
            "sidecar": ["--resource", kind, *sidecar, "--log-level=error"],
        }[command]
        result = sandbox.baton("-n", namespace, command, *args, kubeconfig=config, status=1)
        assert result.stderr.count("error: ") == 1
        return result.stderr.partition("error: ")[2]

    closed = f"{LOOPBACK}:{reserve_port()}"
    unreachable = write_kubeconfig(sandbox.path("config"), {"server": f"https://{closed}"}, {})
    broken = sandbox.path("broken")
    broken.write_text("clusters: [\n")

    assert closed in error(unreachable)
    assert str(broken) in error(broken)
    assert "gizmos" in error(kubeconfig, "gizmos")
    assert re.search("forbidden|may not", error(cluster.kubeconfig("nobody", rules=[])))
    assert env.versions() == before
    assert not written.exists()


def test_handoff_checks_everything_before_its_first_write(cluster, namespace, env, baton):
    env.add("a")
    env.add("b")
    before = env.versions()

    def error(*args, rules=None):
        config = cluster.kubeconfig("user", rules=rules, namespace=namespace)
        return only_error(
            baton("handoff", env.kind, *args, "--to=green", kubeconfig=config, status=1)
        )

    reads = [rule(env.kind, "get", "list"), rule(LEASES, "list")]
    patches = rule(env.kind, "patch")
    assert '"missing" not found' in error("a", "missing")
    assert "unable to parse" in error("-l", "env in dev")
    assert "--operator" in error("a", "--operator=tset")
    assert "not patch widgets" in error(
        "a", "b", rules=[*reads, patches | {"resourceNames": ["a"]}]
    )
    assert "not patch leases" in error("--all", rules=[*reads, patches])
    assert "not watch widgets" in error("a", "--wait", rules=[*reads, patches])
    assert env.versions() == before


def test_handoff_by_name_selector_and_all(env, baton):
    for name in "abcd":
        env.add(name, env="dev" if name == "c" else "prod")

    assert baton("handoff", f"{env.kind}/a", f"{env.kind}/b", "--to", "green").stderr == ""
    assert env.desired_owners() == {"a": "green", "b": "green", "c": None, "d": None}
    baton("-lenv=dev", "handoff", env.kind, "--to=green")
    assert (env.desired_owners()["c"], env.desired_owners()["d"]) == ("green", None)
    assert env.desired_default() is None

    assert "3 had been asked" in baton("handoff", env.kind, "--all", "--to=green").stdout
    assert (env.desired_owners()["d"], env.desired_default()) == ("green", "green")
    fields = env.api.get(env.kind, "d")["metadata"]["managedFields"]
    assert "baton" in {entry["manager"] for entry in fields}


def test_the_default_owner_stays_while_another_namespace_does(cluster, env, baton):
    other = CliEnv(cluster.api.within(cluster.create_namespace()), env.kind)
    env.add("here")
    other.add("there")

    assert "there stays with blue" in baton("handoff", env.kind, "--all", "--to=green").stderr
    assert (other.desired_owners(), env.desired_default()) == ({"there": None}, None)
    baton("handoff", env.kind, "--all", "-A", "--to=green")
    assert (other.desired_owners(), env.desired_default()) == ({"there": "green"}, "green")


def test_operator_and_prefix_come_from_the_leases(env, baton):
    second = CliEnv(env.api, env.kind, "second", Keys("clickhouse.com"))
    second.owner("green")
    second.add("w")

    error = only_error(baton("handoff", env.kind, "w", "--to=green", status=1))
    assert "/second" in error and "/test" in error
    baton("handoff", env.kind, "w", "--to=green", "--operator=second")
    assert (second.desired_owners(), env.desired_owners()) == ({"w": "green"}, {"w": None})


def test_a_doubtful_target_gets_a_warning(cluster, namespace, env, baton):
    env.add("w")
    env.owner("old", "Stopped")

    warning = baton("handoff", env.kind, "w", "--to=gren").stderr
    assert "gren has no Lease" in warning and "did you mean green?" in warning
    assert "old is not running" in baton("handoff", env.kind, "w", "--to=old").stderr

    blind = cluster.kubeconfig("user", rules=[rule(env.kind, "*")], namespace=namespace)
    note = baton("handoff", env.kind, "w", "--to=green", kubeconfig=blind).stderr
    assert "may not list Leases" in note and "has no Lease" not in note
    assert env.desired_owners() == {"w": "green"}


def test_one_refused_object_does_not_stop_the_rest(sandbox, cluster, namespace, env, baton):
    names = [f"w{i:02}" for i in range(40)]
    for name in names:
        env.add(name, odd="yes" if name == "w03" else None)
    dead = {
        "name": "dead.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://{LOOPBACK}:{reserve_port()}/"},
        "objectSelector": {"matchLabels": {"odd": "yes"}},
        "rules": [
            {"operations": ["UPDATE"], "apiVersions": ["*"]}
            | {"apiGroups": [env.kind.group], "resources": ["*"]}
        ],
    }
    cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": namespace}, "webhooks": [dead]})
    sandbox.callback(cluster.api.delete, VALIDATING_WEBHOOKS, namespace)
    probe = [env.kind.path(namespace, "w03"), {"spec": {}}]
    merge = {"Content-Type": "application/merge-patch+json"}
    wait_for(lambda: env.api.request("PATCH", *probe, merge, dryRun="All").status == 500, "it")

    result = baton("handoff", env.kind, "--all", "--to=green", status=1)

    assert re.search(r"error: 1 of 40 .* w03: .*dead\.example\.com", result.stderr)
    assert env.desired_owners() == dict.fromkeys(names, "green") | {"w03": None}


def test_a_resource_deleted_before_its_patch_leaves_the_counts(
    sandbox, cluster, namespace, kubeconfig, env
):
    for i in range(20):
        env.add(f"w{i:02}")
    webhook = SlowWebhook(
        sandbox, cluster, namespace, env.kind, lambda request: request["operation"] == "UPDATE"
    )
    argv = ["handoff", env.kind, "--all", "--to=green", "--kubeconfig", kubeconfig]
    command = sandbox.start_baton(*argv)
    webhook.wait_for_write()
    env.api.delete(env.kind, "w19")
    webhook.release()

    assert command.wait() == 0
    assert "take 19 " in command.output()


def test_wait_follows_creations_deletions_and_a_restart(cluster, env, start_wait):
    for name in ("early", "late", "deleted"):
        env.add(name)
    command = start_wait("--all")
    env.release("early")
    command.wait_until(lambda: "1/3" in command.output(), "a progress line")

    cluster.restart_apiserver(kill=True)
    env.api.delete(env.kind, "deleted")
    env.add("new")
    env.release("late", "new")
    command.wait_until(lambda: "  the default owner" in command.output(), "only the Lease to wait")
    env.default("green")

    assert command.wait() == 0
    assert "green owns 3 of 3" in command.output()
    assert "\x1b" not in command.output()


def test_wait_keeps_a_resource_that_moves_out_of_its_selector(env, start_wait):
    env.add("chosen")
    env.add("other", owner="red")
    command = start_wait("-l", f"{KEYS.owner_label}=blue")
    env.release("chosen")

    assert command.wait() == 0
    assert "green owns 1 of 1" in command.output()
    assert env.desired_owners()["other"] is None


def test_wait_needs_no_right_to_watch_leases(sandbox, cluster, namespace, env):
    env.add("w")
    rules = [rule(env.kind, "*"), rule(LEASES, "list", "patch")]
    config = cluster.kubeconfig("user", rules=rules, namespace=namespace)
    argv = ["handoff", env.kind, "--all", "--to=green", "--wait", "--kubeconfig", config]
    command = sandbox.start_baton(*argv)
    env.release("w")
    command.wait_until(lambda: "  the default owner" in command.output(), "only the Lease to wait")
    env.default("green")

    assert command.wait() == 0


def test_wait_reports_a_changed_desire_and_does_not_fight_it(env, start_wait):
    env.add("a")
    env.add("b")
    command = start_wait("a", "b")
    env.wait_for_desire("a")
    env.label("a", KEYS.desired_label, "blue")
    env.release("b")

    assert command.wait() == 1
    assert "a: someone else changed its desired owner to blue" in command.output()
    assert env.desired_owners()["a"] == "blue"


def test_a_timeout_names_the_blockers(namespace, env, baton):
    wait = {"resource": f"{env.kind} {namespace}/a", "reason": "Busy", "message": "backing up"}
    env.owner("blue", waits=[wait])
    env.owner("green", watching=False)
    env.add("a", desired="green", claimed=True)
    env.add("b", desired="green")

    result = baton("handoff", env.kind, "a", "b", "--to=green", "--wait", "--timeout=1s", status=1)

    assert "a: blue is holding it: backing up (Busy)" in result.stderr
    assert re.search(r"b: .* no watch open", result.stderr)
    assert "error: timed out after 1s with 0 of 2 done" in result.stderr


@pytest.mark.parametrize(
    ("variables", "redraws", "colour"),
    [({}, True, True), ({"NO_COLOR": "1"}, True, False), ({"TERM": "dumb"}, False, False)],
)
def test_progress_on_a_terminal(sandbox, env, start_wait, variables, redraws, colour):
    env.add("a")
    env.add("b")
    terminal = Terminal(sandbox, columns=60)

    command = start_wait("a", "b", env={"TERM": "xterm"} | variables, stdout=terminal.fd)
    command.wait_until(lambda: terminal.shows(b"a and 1 more: green has not claimed"), "the reason")
    env.release("a")
    command.wait_until(lambda: terminal.shows(b" left"), "the time left")
    env.release("b")
    wait_for(lambda: terminal.shows(b"green owns 2 of 2"), "the end")

    assert command.wait() == 0
    text = terminal.shown.decode()
    assert ("\x1b" in text, "\x1b[2A" in text, "\x1b[32m" in text) == (redraws, redraws, colour)
    assert "\x1b[?25l" not in text
    if redraws:
        lines = re.sub(r"\x1b\[\d*\w", "", text.partition("green owns")[0]).splitlines()
        assert any(re.search(r"\[=+ +\] 1/2 ", line) for line in lines)
        assert max(map(len, lines)) < 60


def test_clear(sandbox, cluster, env, baton):
    followers = CliEnv(env.api, cluster.create_crd(sandbox, "Backup"))
    for name in "ab":
        env.add(name, desired="green", claimed=True, env="dev")
    followers.add("backup")
    env.owner("blue", "Silent", followers=[str(followers.kind)])
    before = env.versions()

    error = only_error(baton("handoff", env.kind, "--all", "--clear", status=1))
    assert re.search("green .* running.* stop it first", error)
    assert env.versions() == before

    env.owner("green", "Stopped")
    baton("handoff", env.kind, "a", "--clear")
    assert env.desired_owners() == {"a": None, "b": "green"}
    assert len(env.api.list(LEASES)) == 3

    baton("handoff", env.kind, "--all", "--clear")
    assert KEYS.found_in(env.api.list(env.kind) + env.api.list(followers.kind)) == []
    assert env.api.get(env.kind, "b")["metadata"]["labels"] == {"env": "dev"}
    assert env.api.list(LEASES) == []


def test_status(env, baton):
    shared = {"object": "configmaps ns/settings", "refused": 1, "dryRuns": 4, "wouldChange": True}
    env.owner("green", pod="green-0", refused=2, dryRuns=5, shared=[shared])
    env.owner("old", "Silent", nativeOwners=["native"])
    env.add("a", env="dev")
    env.add("b", desired="green")
    env.add("c", owner="native")
    env.add("d", owner=None)

    lines = [" ".join(line.split()) for line in baton("status", env.kind).stdout.splitlines()]
    assert lines[0].endswith("operator test: 4 in all, 1 moving, 1 unlabelled")
    assert lines[2:7] == [
        "OWNER STATE DEFAULT OWNED INCOMING OUTGOING POD",
        "blue Running yes 2 0 1 pod",
        "green Running no 0 1 0 green-0",
        "native NoLease no 1 0 0 <none>",
        "old Silent no 0 0 0 pod",
    ]
    assert lines[9:11] == ["green (all) 2 5", "green configmaps ns/settings 1 4 yes"]
    assert lines[-1].startswith("b AwaitingClaim ")

    status = json.loads(baton("status", env.kind, "-ojson").stdout)
    assert status["owners"][1]["shared"] == [shared]
    assert yaml.safe_load(baton("status", env.kind, "-oyaml").stdout) == status
    assert json.loads(baton("status", env.kind, "-Aojson", "-lenv").stdout)["total"] == 1


def test_status_counts_orphans_and_lists_untied_objects(env, baton):
    untied = {"object": "secrets ns/tls", "hint": "--child-annotation example.com/name"}
    env.owner("blue", untied=[untied])
    env.owner("green", "Stopped", restarting=True)
    for name, owner in (("a", "blue"), ("b", "green"), ("c", "restored")):
        env.add(name, owner=owner)

    lines = [" ".join(line.split()) for line in baton("status", env.kind).stdout.splitlines()]
    assert lines[0].endswith("0 unlabelled, 1 with no living owner")
    assert "green Restarting no 1 0 0 <none>" in lines
    assert lines[-1] == f"blue {untied['object']} {untied['hint']}"
    status = json.loads(baton("status", env.kind, "-ojson").stdout)
    assert (status["orphaned"], status["owners"][0]["untied"]) == (1, [untied])
    env.owner("blue", "Stopped")
    assert "green" in only_error(baton("handoff", env.kind, "--all", "--clear", status=1))


def test_why_shows_restarts_and_the_controller_that_a_resource_moves_with(namespace, env, baton):
    restart = {"reason": "Returned", "message": "w is back", "since": "2026-01-02T00:00:00Z"}
    last = {"reason": "Gained", "message": "it gained v", "time": "2026-01-01T00:00:00Z"}
    env.owner("green", restart=restart, lastRestart=last)
    parent = env.add("parent")
    env.add("w", desired="green")
    env.api.patch(env.kind, "w", {"metadata": {"ownerReferences": [owner_reference(parent)]}})

    why = json.loads(baton("why", env.kind, "w", "-ojson").stdout)
    assert (why["desired"]["restart"], why["desired"]["lastRestart"]) == (restart, last)
    assert why["movesWith"] == f"{env.kind} {namespace}/parent"
    assert why["wayOut"] == f"hand off {why['movesWith']} instead"
    text = baton("why", env.kind, "w").stdout
    assert re.search(r"Needs a restart: +w is back .*\n +Last restart: +it gained v", text)
    assert json.loads(baton("why", env.kind, "parent", "-ojson").stdout)["movesWith"] is None


def test_why(namespace, env, baton):
    widget = env.add("w", desired="green", claimed=True)
    env.owner("blue", "Silent")

    def why():
        return json.loads(baton("why", f"{env.kind}/w", "-o", "json").stdout)

    answer = why()
    assert (answer["reason"], answer["lastRefusal"]) == ("TakingOver", None)
    no_restarts = {"restart": None, "lastRestart": None}
    assert answer["owner"] == {"id": "blue", "state": "Silent", "pod": "pod"} | no_restarts

    involved = {"kind": "Widget", "namespace": namespace, "uid": widget["metadata"]["uid"]}
    event = {"involvedObject": involved, "reason": "WriteRefused", "message": "from an Event"}
    env.api.create(EVENTS, {"metadata": {"name": "refused"}} | event)
    assert why()["lastRefusal"]["message"] == "from an Event"

    refusal = {"resource": f"{env.kind} {namespace}/w", "write": "DELETE secrets s"}
    env.owner("blue", refusals=[refusal | {"message": "older", "time": "2026-01-01T00:00:00Z"}])
    env.owner("green", refusals=[refusal | {"message": "newer", "time": "2026-01-02T00:00:00Z"}])
    text = baton("why", env.kind, "w").stdout
    assert re.search(r"Owner: +blue \(Running", text)
    assert re.search(r"Last refusal: +newer\n +Write: +DELETE secrets s\n +By: +green", text)


def test_text_from_the_cluster_never_acts_on_the_terminal(namespace, env, baton):
    entry = dict.fromkeys(["reason", "message", "since", "write", "object"], ESCAPES)
    entries = [entry | {"resource": f"{env.kind} {namespace}/w"}]
    env.owner("blue", pod=ESCAPES, waits=entries, refusals=entries, shared=entries)
    env.add("w", desired="green", claimed=True)

    for args in (
        ["status", env.kind],
        ["status", env.kind, "-oyaml"],
        ["why", env.kind, "w"],
        ["why", env.kind, "w", "-ojson"],
        ["handoff", env.kind, "w", "--clear"],
        ["handoff", env.kind, "w", "--to=green", "--wait", "--timeout=2500ms"],
    ):
        result = baton(*args, status=None)
        text = result.stdout + result.stderr
        assert "x1b[2J" in text
        assert not re.search("[\x1b\x9b]|\nforged", text)
