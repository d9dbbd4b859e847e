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
from harness.resources import EVENTS, LEASES, VALIDATING_WEBHOOKS
from harness.terminal import Terminal
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

ESCAPES = "\x1b[2J\x9b31m\nforged"


class Stage:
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

    def default_desire(self):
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

    def desires(self):
        return {o["metadata"]["name"]: self.keys.desired(o) for o in self.api.list(self.kind)}

    def wait_for_desire(self, *names):
        wait_for(lambda: all(map(self.desires().get, names)), f"a desire on {names}")

    def release(self, *names):
        """Moves each to green, once that is asked for."""
        self.wait_for_desire(*names)
        for name in names:
            self.label(name, self.keys.owner_label, "green")

    def versions(self):
        objects = self.api.list(self.kind) + self.api.list(LEASES)
        return [each["metadata"]["resourceVersion"] for each in objects]


@pytest.fixture
def stage(api, widgets):
    """Blue and green run, and blue is the default owner."""
    stage = Stage(api, widgets)
    stage.owner("blue")
    stage.owner("green")
    stage.default("blue")
    return stage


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
        ("sidecar --operator o --owner-id a+b", "not a valid label value"),
        ("sidecar --log-level loud", "debug|info"),
    ],
)
def test_wrong_usage(sandbox, argv, message):
    result = sandbox.baton(*argv.split(), kubeconfig=sandbox.path("absent"), status=2)
    assert message in only_error(result)


def test_owner_id_comes_from_the_environment(sandbox):
    options = {"kubeconfig": sandbox.path("absent"), "env": {"OPERATOR_OWNER_ID": "a+b"}}
    assert '"a+b"' in only_error(sandbox.baton("sidecar", "--operator=o", status=2, **options))


@pytest.mark.parametrize("command", ["handoff", "status", "why", "sidecar"])
def test_bad_input_names_its_cause_and_changes_nothing(
    sandbox, cluster, namespace, kubeconfig, stage, command
):
    stage.add("w")
    before, written = stage.versions(), sandbox.path("operator.kubeconfig")

    def error(config, kind=stage.kind):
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
    assert stage.versions() == before
    assert not written.exists()


def test_handoff_checks_everything_before_its_first_write(cluster, namespace, stage, baton):
    stage.add("a")
    stage.add("b")
    before = stage.versions()

    def error(*args, rules=None):
        config = cluster.kubeconfig("user", rules=rules, namespace=namespace)
        return only_error(
            baton("handoff", stage.kind, *args, "--to=green", kubeconfig=config, status=1)
        )

    reads = [rule(stage.kind, "get", "list"), rule(LEASES, "list")]
    patches = rule(stage.kind, "patch")
    assert '"missing" not found' in error("a", "missing")
    assert "unable to parse" in error("-l", "env in dev")
    assert "--operator" in error("a", "--operator=tset")
    assert "not patch widgets" in error(
        "a", "b", rules=[*reads, patches | {"resourceNames": ["a"]}]
    )
    assert "not patch leases" in error("--all", rules=[*reads, patches])
    assert "not watch widgets" in error("a", "--wait", rules=[*reads, patches])
    assert stage.versions() == before


def test_handoff_by_name_selector_and_all(stage, baton):
    for name in "abcd":
        stage.add(name, env="dev" if name == "c" else "prod")

    assert baton("handoff", f"{stage.kind}/a", f"{stage.kind}/b", "--to", "green").stderr == ""
    assert stage.desires() == {"a": "green", "b": "green", "c": None, "d": None}
    baton("-lenv=dev", "handoff", stage.kind, "--to=green")
    assert (stage.desires()["c"], stage.desires()["d"]) == ("green", None)
    assert stage.default_desire() is None

    assert "3 had been asked" in baton("handoff", stage.kind, "--all", "--to=green").stdout
    assert (stage.desires()["d"], stage.default_desire()) == ("green", "green")
    fields = stage.api.get(stage.kind, "d")["metadata"]["managedFields"]
    assert "baton" in {entry["manager"] for entry in fields}


def test_the_default_owner_stays_while_another_namespace_does(cluster, stage, baton):
    other = Stage(cluster.api.within(cluster.create_namespace()), stage.kind)
    stage.add("here")
    other.add("there")

    assert "there stays with blue" in baton("handoff", stage.kind, "--all", "--to=green").stderr
    assert (other.desires(), stage.default_desire()) == ({"there": None}, None)
    baton("handoff", stage.kind, "--all", "-A", "--to=green")
    assert (other.desires(), stage.default_desire()) == ({"there": "green"}, "green")


def test_operator_and_prefix_come_from_the_leases(stage, baton):
    second = Stage(stage.api, stage.kind, "second", Keys("clickhouse.com"))
    second.owner("green")
    second.add("w")

    error = only_error(baton("handoff", stage.kind, "w", "--to=green", status=1))
    assert "/second" in error and "/test" in error
    baton("handoff", stage.kind, "w", "--to=green", "--operator=second")
    assert (second.desires(), stage.desires()) == ({"w": "green"}, {"w": None})


def test_a_doubtful_target_gets_a_warning(cluster, namespace, stage, baton):
    stage.add("w")
    stage.owner("old", "Stopped")

    warning = baton("handoff", stage.kind, "w", "--to=gren").stderr
    assert "gren has no Lease" in warning and "did you mean green?" in warning
    assert "old is not running" in baton("handoff", stage.kind, "w", "--to=old").stderr

    blind = cluster.kubeconfig("user", rules=[rule(stage.kind, "*")], namespace=namespace)
    note = baton("handoff", stage.kind, "w", "--to=green", kubeconfig=blind).stderr
    assert "may not list Leases" in note and "has no Lease" not in note
    assert stage.desires() == {"w": "green"}


def test_one_refused_object_does_not_stop_the_rest(sandbox, cluster, namespace, stage, baton):
    names = [f"w{i:02}" for i in range(40)]
    for name in names:
        stage.add(name, odd="yes" if name == "w03" else None)
    dead = {
        "name": "dead.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://{LOOPBACK}:{reserve_port()}/"},
        "objectSelector": {"matchLabels": {"odd": "yes"}},
        "rules": [
            {"operations": ["UPDATE"], "apiVersions": ["*"]}
            | {"apiGroups": [stage.kind.group], "resources": ["*"]}
        ],
    }
    cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": namespace}, "webhooks": [dead]})
    sandbox.callback(cluster.api.delete, VALIDATING_WEBHOOKS, namespace)
    probe = [stage.kind.path(namespace, "w03"), {"spec": {}}]
    merge = {"Content-Type": "application/merge-patch+json"}
    wait_for(lambda: stage.api.request("PATCH", *probe, merge, dryRun="All").status == 500, "it")

    result = baton("handoff", stage.kind, "--all", "--to=green", status=1)

    assert re.search(r"error: 1 of 40 .* w03: .*dead\.example\.com", result.stderr)
    assert stage.desires() == dict.fromkeys(names, "green") | {"w03": None}


def test_a_resource_deleted_before_its_patch_leaves_the_counts(
    sandbox, cluster, namespace, kubeconfig, stage
):
    for i in range(20):
        stage.add(f"w{i:02}")
    webhook = SlowWebhook(
        sandbox, cluster, namespace, stage.kind, lambda request: request["operation"] == "UPDATE"
    )
    argv = ["handoff", stage.kind, "--all", "--to=green", "--kubeconfig", kubeconfig]
    command = sandbox.start_baton(*argv)
    webhook.wait_for_write()
    stage.api.delete(stage.kind, "w19")
    webhook.release()

    assert command.wait() == 0
    assert "take 19 " in command.output()


def test_wait_follows_creations_deletions_and_a_restart(cluster, stage, start_wait):
    for name in ("early", "late", "deleted"):
        stage.add(name)
    command = start_wait("--all")
    stage.release("early")
    command.wait_until(lambda: "1/3" in command.output(), "a progress line")

    cluster.restart_apiserver(kill=True)
    stage.api.delete(stage.kind, "deleted")
    stage.add("new")
    stage.release("late", "new")
    command.wait_until(lambda: "  the default owner" in command.output(), "only the Lease to wait")
    stage.default("green")

    assert command.wait() == 0
    assert "green owns 3 of 3" in command.output()
    assert "\x1b" not in command.output()


def test_wait_keeps_a_resource_that_moves_out_of_its_selector(stage, start_wait):
    stage.add("chosen")
    stage.add("other", owner="red")
    command = start_wait("-l", f"{KEYS.owner_label}=blue")
    stage.release("chosen")

    assert command.wait() == 0
    assert "green owns 1 of 1" in command.output()
    assert stage.desires()["other"] is None


def test_wait_needs_no_right_to_watch_leases(sandbox, cluster, namespace, stage):
    stage.add("w")
    rules = [rule(stage.kind, "*"), rule(LEASES, "list", "patch")]
    config = cluster.kubeconfig("user", rules=rules, namespace=namespace)
    argv = ["handoff", stage.kind, "--all", "--to=green", "--wait", "--kubeconfig", config]
    command = sandbox.start_baton(*argv)
    stage.release("w")
    command.wait_until(lambda: "  the default owner" in command.output(), "only the Lease to wait")
    stage.default("green")

    assert command.wait() == 0


def test_wait_reports_a_changed_desire_and_does_not_fight_it(stage, start_wait):
    stage.add("a")
    stage.add("b")
    command = start_wait("a", "b")
    stage.wait_for_desire("a")
    stage.label("a", KEYS.desired_label, "blue")
    stage.release("b")

    assert command.wait() == 1
    assert "a: someone else changed its desired owner to blue" in command.output()
    assert stage.desires()["a"] == "blue"


def test_a_timeout_names_the_blockers(namespace, stage, baton):
    wait = {"resource": f"{stage.kind} {namespace}/a", "reason": "Busy", "message": "backing up"}
    stage.owner("blue", waits=[wait])
    stage.owner("green", watching=False)
    stage.add("a", desired="green", claimed=True)
    stage.add("b", desired="green")

    result = baton(
        "handoff", stage.kind, "a", "b", "--to=green", "--wait", "--timeout=1s", status=1
    )

    assert "a: blue is holding it: backing up (Busy)" in result.stderr
    assert re.search(r"b: .* no watch open", result.stderr)
    assert "error: timed out after 1s with 0 of 2 done" in result.stderr


@pytest.mark.parametrize(
    ("env", "redraws", "colour"),
    [({}, True, True), ({"NO_COLOR": "1"}, True, False), ({"TERM": "dumb"}, False, False)],
)
def test_progress_on_a_terminal(sandbox, stage, start_wait, env, redraws, colour):
    stage.add("a")
    stage.add("b")
    terminal = Terminal(sandbox, columns=60)

    command = start_wait("a", "b", env={"TERM": "xterm"} | env, stdout=terminal.fd)
    command.wait_until(lambda: terminal.shows(b"a and 1 more: green has not claimed"), "the reason")
    stage.release("a")
    command.wait_until(lambda: terminal.shows(b" left"), "the time left")
    stage.release("b")
    wait_for(lambda: terminal.shows(b"green owns 2 of 2"), "the end")

    assert command.wait() == 0
    text = terminal.shown.decode()
    assert ("\x1b" in text, "\x1b[2A" in text, "\x1b[32m" in text) == (redraws, redraws, colour)
    assert "\x1b[?25l" not in text
    if redraws:
        lines = re.sub(r"\x1b\[\d*\w", "", text.partition("green owns")[0]).splitlines()
        assert any(re.search(r"\[=+ +\] 1/2 ", line) for line in lines)
        assert max(map(len, lines)) < 60


def test_clear(sandbox, cluster, stage, baton):
    followers = Stage(stage.api, cluster.create_crd(sandbox, "Backup"))
    for name in "ab":
        stage.add(name, desired="green", claimed=True, env="dev")
    followers.add("backup")
    stage.owner("blue", "Silent", followers=[str(followers.kind)])
    before = stage.versions()

    error = only_error(baton("handoff", stage.kind, "--all", "--clear", status=1))
    assert re.search("green .* running.* stop it first", error)
    assert stage.versions() == before

    stage.owner("green", "Stopped")
    baton("handoff", stage.kind, "a", "--clear")
    assert stage.desires() == {"a": None, "b": "green"}
    assert len(stage.api.list(LEASES)) == 3

    baton("handoff", stage.kind, "--all", "--clear")
    assert KEYS.found_in(stage.api.list(stage.kind) + stage.api.list(followers.kind)) == []
    assert stage.api.get(stage.kind, "b")["metadata"]["labels"] == {"env": "dev"}
    assert stage.api.list(LEASES) == []


def test_status(stage, baton):
    shared = {"object": "configmaps ns/settings", "refused": 1, "dryRuns": 4, "wouldChange": True}
    stage.owner("green", pod="green-0", refused=2, dryRuns=5, shared=[shared])
    stage.owner("old", "Silent")
    stage.add("a", env="dev")
    stage.add("b", desired="green")
    stage.add("c", owner="native")
    stage.add("d", owner=None)

    lines = [" ".join(line.split()) for line in baton("status", stage.kind).stdout.splitlines()]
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

    status = json.loads(baton("status", stage.kind, "-ojson").stdout)
    assert status["owners"][1]["shared"] == [shared]
    assert yaml.safe_load(baton("status", stage.kind, "-oyaml").stdout) == status
    assert json.loads(baton("status", stage.kind, "-Aojson", "-lenv").stdout)["total"] == 1


def test_why(namespace, stage, baton):
    widget = stage.add("w", desired="green", claimed=True)
    stage.owner("blue", "Silent")

    def why():
        return json.loads(baton("why", f"{stage.kind}/w", "-o", "json").stdout)

    answer = why()
    assert (answer["reason"], answer["lastRefusal"]) == ("TakingOver", None)
    assert answer["owner"] == {"id": "blue", "state": "Silent", "pod": "pod"}

    involved = {"kind": "Widget", "namespace": namespace, "uid": widget["metadata"]["uid"]}
    event = {"involvedObject": involved, "reason": "WriteRefused", "message": "from an Event"}
    stage.api.create(EVENTS, {"metadata": {"name": "refused"}} | event)
    assert why()["lastRefusal"]["message"] == "from an Event"

    refusal = {"resource": f"{stage.kind} {namespace}/w", "write": "DELETE secrets s"}
    stage.owner("blue", refusals=[refusal | {"message": "older", "time": "2026-01-01T00:00:00Z"}])
    stage.owner("green", refusals=[refusal | {"message": "newer", "time": "2026-01-02T00:00:00Z"}])
    text = baton("why", stage.kind, "w").stdout
    assert re.search(r"Owner: +blue \(Running", text)
    assert re.search(r"Last refusal: +newer\n +Write: +DELETE secrets s\n +By: +green", text)


def test_text_from_the_cluster_never_acts_on_the_terminal(namespace, stage, baton):
    entry = dict.fromkeys(["reason", "message", "since", "write", "object"], ESCAPES)
    entries = [entry | {"resource": f"{stage.kind} {namespace}/w"}]
    stage.owner("blue", pod=ESCAPES, waits=entries, refusals=entries, shared=entries)
    stage.add("w", desired="green", claimed=True)

    for args in (
        ["status", stage.kind],
        ["status", stage.kind, "-oyaml"],
        ["why", stage.kind, "w"],
        ["why", stage.kind, "w", "-ojson"],
        ["handoff", stage.kind, "w", "--clear"],
        ["handoff", stage.kind, "w", "--to=green", "--wait", "--timeout=2500ms"],
    ):
        result = baton(*args, status=None)
        text = result.stdout + result.stderr
        assert "x1b[2J" in text
        assert not re.search("[\x1b\x9b]|\nforged", text)
