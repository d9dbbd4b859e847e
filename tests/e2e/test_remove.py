"""`baton remove`, with the real workload controllers and garbage collector.

No pod runs. The tests write the Leases that sidecars would, or run a sidecar beside the pods.
"""

import json
from datetime import UTC, datetime

import pytest

from harness.api import ApiError
from harness.cluster import unique
from harness.controllers import start_controller_manager
from harness.gateway import Gateway
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.resources import (
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    CONFIG_MAPS,
    CONTROLLER_REVISIONS,
    DEPLOYMENTS,
    LEASES,
    PODS,
    REPLICA_SETS,
    ROLE_BINDINGS,
    SECRETS,
    STATEFUL_SETS,
    VALIDATING_WEBHOOKS,
    Resource,
    owner_reference,
)
from harness.waiting import wait_for

ROLES = Resource(ROLE_BINDINGS.group, "v1", "roles", "Role")
INJECTED_FOR = "baton.dev/injected-for"
REMOVING = "baton.dev/removing"
CONTROLLERS = ["deployment", "replicaset", "statefulset", "garbagecollector"]
NAMESPACED = [DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS, CONTROLLER_REVISIONS, PODS]
NAMESPACED += [CONFIG_MAPS, SECRETS, LEASES, ROLES, ROLE_BINDINGS]


@pytest.fixture(scope="module", autouse=True)
def controller_manager(shared_cluster, module_sandbox):
    start_controller_manager(module_sandbox, shared_cluster.kubeconfig("manager"), CONTROLLERS)


class Operator:
    """The operator pg in one namespace, as `baton inject` and its sidecars leave it."""

    def __init__(self, api, kind):
        self.api, self.kind = api, kind

    def install(self, name, id, workload=DEPLOYMENTS, sidecar=True):
        """Applies the workload and what goes with it, and waits for its pod."""
        labels = {"workload": name}
        args = ["sidecar", "--operator=pg", f"--owner-id={id}", "--election-lease=lock"]
        pod = {"containers": [{"name": "manager", "image": f"example.com/pg:{id}"}]}
        if sidecar:
            pod["initContainers"] = [{"name": "baton-sidecar", "image": "baton", "args": args}]
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels | {"id": id}}, "spec": pod},
        }
        if workload == DEPLOYMENTS:
            spec["strategy"] = {"type": "Recreate"}
        applied = self.api.apply(workload, {"metadata": {"name": name}, "spec": spec})
        wait_for(lambda: self.api.list(PODS, labelSelector=f"id={id}"), f"a pod of {id}")
        if sidecar:
            self._add_belongings(name, id)
        return applied

    def _add_belongings(self, name, id):
        labels = {INJECTED_FOR: name}
        role = {"name": f"baton:{self.api.namespace}:pg:{id}", "labels": labels}
        for roles, bindings in ((ROLES, ROLE_BINDINGS), (CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS)):
            reference = {"kind": roles.kind, "name": role["name"]}
            self.api.create(roles, {"metadata": role})
            self.api.create(bindings, {"metadata": role, "roleRef": reference})
        self.api.create(CONFIG_MAPS, {"metadata": {"name": f"settings-{id}", "labels": labels}})
        self.api.create(LEASES, f"lock-{id}")

    def lease(self, id, running=False, **report):
        metadata = {
            "name": f"baton-pg.{id}",
            "labels": {"baton.dev/operator": "pg", "baton.dev/owner-id": id},
            "annotations": {
                "baton.dev/report": json.dumps({"resources": [str(self.kind)]} | report)
            },
        }
        spec = {
            "holderIdentity": f"{id}/pod" if running else "",
            "leaseDurationSeconds": 600,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        self.api.apply(LEASES, {"metadata": metadata, "spec": spec})

    def default(self, id):
        labels = {"baton.dev/operator": "pg", KEYS.owner_label: id}
        self.api.apply(LEASES, {"metadata": {"name": "baton-pg", "labels": labels}})

    def add(self, name, owner, desired=None):
        labels = {KEYS.owner_label: owner} | ({KEYS.desired_label: desired} if desired else {})
        self.api.apply(self.kind, {"metadata": {"name": name, "labels": labels}})

    def objects(self):
        """Everything that could be Baton's, as "PLURAL/NAME"."""
        found = {(kind, o["metadata"]["name"]) for kind in NAMESPACED for o in self.api.list(kind)}
        for kind in (CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS):
            names = (o["metadata"]["name"] for o in self.api.list(kind, labelSelector=INJECTED_FOR))
            found |= {(kind, name) for name in names if self.api.namespace in name}
        return {f"{kind.plural}/{name}" for kind, name in found}


@pytest.fixture
def pg(api, widgets):
    """The version `new` runs as pg-green, is the default owner and owns one resource."""
    pg = Operator(api, widgets)
    pg.install("pg-green", "new")
    pg.lease("new", running=True, workload="deployments/pg-green")
    pg.default("new")
    pg.add("db", "new")
    return pg


@pytest.fixture
def refusal(baton, audit):
    """Runs a removal that must fail without a write, and returns the message."""

    def refuse(*args, **options):
        result = baton("remove", "pg", *args, status=1, **options)
        assert changes(audit) == []
        return result.stderr

    return refuse


def test_version_is_not_removed_while_the_default_owner_is_down(pg, refusal):
    pg.install("pg-green", "broken")
    pg.lease("new")

    assert "the default owner new is not running" in refusal("--owner-id=broken")


def test_managed_operator_is_left_to_unmanage(pg, refusal):
    (pod,) = pg.api.list(PODS)
    labels = {"baton.dev/managed-operator": "pg"}
    pg.api.patch(PODS, pod["metadata"]["name"], {"metadata": {"labels": labels}})

    assert "use `baton unmanage`" in refusal()


def changes(audit):
    return [w for w in audit.writes(by_baton=True) if "accessreviews" not in w.resource]


@pytest.mark.parametrize("workload", [DEPLOYMENTS, STATEFUL_SETS], ids=str)
def test_one_version_goes_whole_and_nothing_else_does(pg, sandbox, cluster, baton, audit, workload):
    namesake = Operator(pg.api.within(cluster.create_namespace()), pg.kind)
    namesake.install("pg", "old")
    sandbox.callback(namesake.api.delete, DEPLOYMENTS, "pg")
    before, elsewhere = pg.objects(), namesake.objects()
    if workload == DEPLOYMENTS:
        pg.install("pg", "plain", sidecar=False)
        pg.install("pg", "older")
        pg.api.delete(LEASES, "lock-older")
    old = pg.install("pg", "old", workload)
    namesake.api.create(LEASES, "far-old")
    reported = [f"{namesake.api.namespace}/{name}" for name in ("far-old", "not-its-own")]
    pg.lease("old", electionLeases=reported)
    namesake.api.create(LEASES, "not-its-own")
    pg.api.create(SECRETS, {"metadata": {"name": "ca", "ownerReferences": [owner_reference(old)]}})

    planned = baton("remove", "pg", "--owner-id=old", "--dry-run").stdout
    assert changes(audit) == []
    done = baton("remove", "pg", "--owner-id=old").stdout

    assert pg.objects() == before | {"secrets/ca"}
    assert "ownerReferences" not in pg.api.get(SECRETS, "ca")["metadata"]
    assert namesake.objects() == elsewhere | {"leases/not-its-own"}
    assert all(f"{line} (dry run)" in planned for line in done.splitlines()[:-1])
    assert "removed already" in baton("remove", "pg", "--owner-id=old").stderr


def test_a_version_that_is_needed_is_not_removed(pg, cluster, refusal):
    pg.install("pg", "old")
    pg.lease("old")
    assert "new still owns 1" in refusal("--owner-id=new")
    pg.add("db", "new", desired="old")
    assert "old is the desired owner of 1" in refusal("--owner-id=old")
    pg.add("db", "new")
    pg.default("old")
    assert "old is the default owner" in refusal("--owner-id=old")
    pg.default("new")

    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "patch"]}]
    rules += [{"apiGroups": ["", "apps", LEASES.group], "resources": ["*"], "verbs": ["delete"]}]
    limited = cluster.kubeconfig("limited", rules, namespace=pg.api.namespace)
    assert "may not delete rolebindings" in refusal("--owner-id=old", kubeconfig=limited)

    pg.lease("local", running=True)
    assert "stop it" in refusal("--owner-id=local")


def test_a_workload_that_now_runs_another_version_stays(pg, baton):
    before = pg.objects()
    pg.lease("old", workload="deployments/pg-green")
    baton("remove", "pg", "--owner-id=old")
    assert pg.objects() == before


def test_a_workload_that_still_runs_the_owner_stays(pg, refusal):
    args = ["sidecar", "--operator=pg", "--owner-id=stuck"]
    pod = {"initContainers": [{"name": "baton-sidecar", "args": args}]}
    spec = {"paused": True, "template": {"spec": pod}}
    pg.api.patch(DEPLOYMENTS, "pg-green", {"spec": spec}, style="strategic")
    assert "still runs new" in refusal("--owner-id=stuck")


def test_a_second_run_finishes_wherever_the_first_one_stopped(pg, sandbox, cluster, baton):
    before = pg.objects()
    pg.install("pg", "plain", sidecar=False)
    pg.install("pg", "old")
    pg.lease("old")
    gateway, writes = Gateway(sandbox, cluster), []

    def one_write_a_run(exchange):
        if exchange.seen.method in ("DELETE", "PATCH"):
            writes.append(exchange)
        return exchange.reply(400) if len(writes) > 1 else exchange.forward()

    gateway.answer = one_write_a_run
    argv = ["remove", "pg", "-n", pg.api.namespace, "--owner-id=old"]
    runs = 1
    while baton(*argv, kubeconfig=gateway.kubeconfig(), status=None).returncode:
        writes.clear()
        runs += 1
        assert runs < 30

    assert runs >= 10
    assert pg.objects() == before


def test_removing_baton_needs_one_version_that_has_everything(pg, refusal):
    pg.lease("old", running=True)
    assert "are running" in refusal()
    pg.lease("old")
    pg.add("db", "old")
    assert "old still owns 1" in refusal()
    pg.lease("new")
    assert "no version of pg is running" in refusal()


def test_the_keys_go_after_the_sidecar_agrees_and_before_it_stops(
    pg, sandbox, cluster, kubeconfig, baton, audit
):
    backups = cluster.create_crd(sandbox, "Backup")
    pg.api.create(backups, {"metadata": {"name": "b", "labels": {KEYS.owner_label: "new"}}})
    report = {"workload": "deployments/pg-green", "followers": [str(backups)]}
    pg.lease("new", running=True, **report)
    pg.install("pg", "older")
    pg.install("pg", "old")
    pg.lease("old")
    pg.api.create(LEASES, {"metadata": {"name": "other", "labels": {"baton.dev/operator": "pg"}}})

    assert "keys removed from 1 (dry run)" in baton("remove", "pg", "--dry-run").stdout
    assert changes(audit) == []
    assert "stop labelling" in baton("remove", "pg", "--timeout=1s", status=1).stderr
    assert [write.name for write in changes(audit)] == ["baton-pg"]
    assert pg.api.get(LEASES, "baton-pg")["metadata"]["annotations"] == {REMOVING: "new"}

    pg.lease("new", running=True, removing=True, **report)
    removal = sandbox.start_baton("remove", "pg", "--kubeconfig", kubeconfig)
    removal.wait_until(lambda: not pg.api.list(PODS), "the pods to go")
    pg.lease("new", removing=True, **report)

    assert removal.wait() == 0
    assert "Apply its plain manifest" in removal.output()
    assert pg.objects() == set()
    assert KEYS.found_in(pg.api.list(pg.kind) + pg.api.list(backups)) == []
    assert [write.name for write in changes(audit)[:3]] == ["baton-pg", "db", "b"]


def test_a_webhook_that_is_down_stops_both_ways_of_clearing(pg, sandbox, cluster, baton):
    rule = {"apiGroups": [pg.kind.group], "apiVersions": ["*"], "resources": ["*"]}
    webhook = {
        "name": "down.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": pg.api.namespace, "name": "absent"}},
        "rules": [rule | {"operations": ["UPDATE"]}],
    }
    name = unique("down")
    cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": [webhook]})
    sandbox.callback(cluster.api.delete, VALIDATING_WEBHOOKS, name)

    def is_refused():
        try:
            pg.api.patch(pg.kind, "db", {"spec": {"a": 1}}, dryRun="All")
        except ApiError:
            return True
        return False

    wait_for(is_refused, "the webhook to be in force")
    before = pg.objects()
    pg.lease("new", running=True, removing=True)
    assert "failed calling webhook" in baton("remove", "pg", status=1).stderr
    pg.lease("new")
    assert "baton remove" in baton("handoff", pg.kind, "--all", "--clear", status=1).stderr
    assert pg.objects() == before


def test_clearing_deletes_the_election_leases_too(pg, baton):
    pg.lease("new", electionLeases=[f"{pg.api.namespace}/lock-new"])
    pg.api.create(LEASES, {"metadata": {"name": "other", "labels": {"baton.dev/operator": "pg"}}})
    baton("handoff", pg.kind, "--all", "--clear")
    assert pg.api.list(LEASES) == []


def test_a_real_sidecar_lets_the_keys_go_and_keeps_its_operator_working(
    sandbox, cluster, namespace, widgets, baton
):
    env = HandoffEnv(sandbox, cluster, namespace, widgets, election_lease="lock")
    env.create("w", "blue")
    blue = env.act_as("blue")
    blue.api.create(LEASES, "lock")
    watch = blue.watch(widgets)
    watch.wait_for("ADDED", "w")

    assert "stop it, and run the command again" in baton("remove", "test", status=1).stderr
    env.create("later")
    watch.wait_for("ADDED", "later")
    for name in ("w", "later"):
        blue.api.patch(widgets, name, {"status": {"by": "blue"}}, "status")
    assert KEYS.found_in(env.api.list(widgets)) == []
    assert "DELETED" not in [event["type"] for event in watch.events]

    blue.process.stop()
    assert "Apply its plain manifest" in baton("remove", "test").stdout
    assert env.api.list(LEASES) == []
