"""`baton install`, and the commands on a cluster where its output has not been applied."""

import pytest
import yaml

from harness.handoff_env import HandoffEnv
from harness.operator import report
from harness.programs import ROOT
from harness.resources import CRDS, NAMESPACES, PODS, PRIORITY_CLASSES, SERVICE_ACCOUNTS

IMAGE = "--image=example.com/baton:1"


def install(sandbox, *flags):
    objects = yaml.safe_load_all(sandbox.baton("install", *flags).stdout)
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def test_a_restricted_namespace_accepts_the_manifests(sandbox, api, kubectl, namespace):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    api.patch(NAMESPACES, namespace, {"metadata": {"labels": labels}})
    objects = install(sandbox, IMAGE, "-n", namespace, "--resource=dbs.example.com")

    result = kubectl(
        "apply", "--server-side", "--dry-run=server", "--validate=strict", "-f-",
        input=yaml.safe_dump_all(objects.values()),
    )  # fmt: skip
    assert (result.stderr, len(result.stdout.splitlines())) == ("", len(objects))
    assert "baton-system" not in str(objects)

    pod = objects["Deployment", "baton"]["spec"]["template"]["spec"]
    api.create(SERVICE_ACCOUNTS, objects["ServiceAccount", "baton"])
    api.create(PRIORITY_CLASSES, objects["PriorityClass", "baton"])
    created = api.create(PODS, {"metadata": {"name": "baton"}, "spec": pod}, dryRun="All")
    (container,) = created["spec"]["containers"]
    assert container["image"] == "example.com/baton:1"
    metrics = "--metrics-address=[$(POD_IP)]:8080"
    assert container["args"] == ["controller", "--parts=rollout,node", metrics]


def test_a_part_gets_only_its_rights(sandbox):
    objects = install(sandbox, IMAGE, "--parts=rollout")
    rbac = {
        resource: set(rule["verbs"])
        for rule in objects["ClusterRole", "baton-rollout"]["rules"]
        for resource in rule["resources"]
    }
    workloads = ["deployments", "statefulsets", "daemonsets", "pods"]
    assert rbac == {kind: {"list", "watch"} for kind in workloads} | {
        "operatorrollouts": {"get", "list", "watch"},
        "operatorrollouts/status": {"patch"},
        "leases": {"list", "watch", "patch"},
        "customresourcedefinitions": {"get"},
        "events": {"create"},
    }
    assert {name for kind, name in objects if kind == "ClusterRole"} == {
        "baton-rollout",
        "baton-operands",
    }
    # Applying it again would otherwise wipe what has been aggregated.
    assert "rules" not in objects["ClusterRole", "baton-operands"]


def test_crds_only_prints_every_crd_as_it_is_written(sandbox):
    sources = sorted((ROOT / "deploy/crds").glob("*.yaml"))
    written = [crd for path in sources for crd in yaml.safe_load_all(path.read_text())]
    assert list(install(sandbox, "--crds-only").values()) == written


def test_resources_alone_print_only_their_roles(sandbox):
    (selector,) = install(sandbox, IMAGE)["ClusterRole", "baton-operands"]["aggregationRule"][
        "clusterRoleSelectors"
    ]
    first, second = install(sandbox, "--resource=dbs.example.com", "--resource=jobs.batch").values()
    assert first["metadata"]["labels"] == second["metadata"]["labels"] == selector["matchLabels"]
    verbs = ["get", "list", "watch", "patch"]
    assert first["rules"] == [{"apiGroups": ["example.com"], "resources": ["dbs"], "verbs": verbs}]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--image"),
        (["--image="], "is not a valid image"),
        ([IMAGE, "--parts=rollouts"], "choose from rollout"),
        ([IMAGE, "--crds-only"], "leave out --image"),
        ([IMAGE, "-n", "Baton"], "--namespace"),
        (["--resource=dbs"], "PLURAL.GROUP"),
        (["--resource=*.example.com"], "PLURAL.GROUP"),
    ],
)
def test_wrong_usage_prints_no_manifest(sandbox, flags, message):
    result = sandbox.baton("install", *flags, status=2)
    assert result.stdout == ""
    assert message in result.stderr


def test_without_the_crd_a_dry_run_still_shows_the_waves(sandbox, cluster, api, baton, widgets):
    assert not api.find(CRDS, "operatorrollouts.baton.dev")
    env = HandoffEnv(sandbox, cluster, api.namespace, widgets)
    env.create("a", "blue")
    env.run("blue", reconcile=report()).wait_until_handled("reconcile", "a")
    start = ["rollout", "start", "test", "-n", api.namespace, "--to=green", "--from=blue"]

    text = baton(*start, f"--resource={widgets}", "--dry-run", status=1).stdout
    assert f"1      1      1        10s    no      {api.namespace}/a\n" in text
    assert "the CRD of OperatorRollout is not installed" in text
    assert "no controller holds" in text
    assert "baton install" in baton(*start, status=1).stderr
    assert "baton install" in baton("rollout", "status", status=1).stderr
