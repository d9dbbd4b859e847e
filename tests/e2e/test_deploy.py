"""The Helm chart and the OLM bundle, held equal to `baton install`."""

import json
import re
import sys
from functools import partial

import pytest
import yaml

from harness.cluster import Cluster
from harness.olm import Olm, blocks
from harness.programs import ROOT, baton_program, tool
from harness.resources import CRDS, DAEMON_SETS, DEPLOYMENTS, Resource
from harness.rollout import LONG_SOAK, waves

CHART = ROOT / "deploy/chart"
IMAGE = "example.com/baton:1"
CRD = CRDS.kind
MONITORING = {key: {"enabled": True} for key in ("serviceMonitor", "podMonitor", "prometheusRule")}
HOSTED = {
    "parts": ["hosted", "migration", "node", "operator", "rollout"],
    "operatorKinds": ["dbs.example.com", "on.no"],
    "releaseRepositories": ["registry.example.com/planes", "[::1]:5000/"],
}
EXEC = {
    "provider": "exec",
    "checkInterval": "90s",
    "commandTimeout": "1h",
    "bootIdFile": "/run/boot",
    "checkCommand": "test -e /tmp/$$ && echo \"{{ é }}\" 'baton-system: $$$'",
    "prepareCommand": "fetch\n---\nverify",
    "applyCommand": "yes",
    "verifyCommand": "true",
    "rebootCommand": "nsenter -t 1 -m reboot",
}


def by_name(objects):
    listed = [obj for obj in objects if obj]
    named = {(obj["kind"], obj["metadata"]["name"]): obj for obj in listed}
    assert len(named) == len(listed)
    return named


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def kebab(key):
    return re.sub("[A-Z]", lambda letter: "-" + letter[0].lower(), key)


def flags_for(values):
    flags = [f"--parts={part}" for part in values.get("parts", [])]
    flags += [f"--resource={kind}" for kind in values.get("operatorKinds", [])]
    flags += [f"--release-repository={each}" for each in values.get("releaseRepositories", [])]
    for key, value in values.get("agent", {}).items():
        flags.append(f"--{'agent' if key == 'provider' else kebab(key)}={value}")
    return flags


def installed(sandbox, values, namespace="ops"):
    printed = sandbox.baton("install", "--image", IMAGE, "-n", namespace, *flags_for(values))
    return by_name(yaml.safe_load_all(printed.stdout))


def helm(sandbox, *args, values=None, kubeconfig=None, **options):
    argv = [tool("helm"), *args]
    if values is not None:
        path = sandbox.path("values.json")
        path.write_text(json.dumps({"image": IMAGE} | values))
        argv += ["--values", path]
    return sandbox.run(argv, {"KUBECONFIG": kubeconfig or sandbox.path("no-cluster")}, **options)


def rendered(sandbox, values, *args, namespace="ops", chart=CHART):
    result = helm(sandbox, "template", "baton", chart, "-n", namespace, *args, values=values)
    return by_name(yaml.safe_load_all(result.stdout))


def make_bundle(sandbox, *flags, status=0):
    argv = [sys.executable, ROOT / "scripts/bundle.py", "--baton", baton_program()]
    argv += ["--image", IMAGE, "--into", sandbox.folder / "bundle", *flags]
    return sandbox.run(argv, status=status)


def bundled(sandbox, values, namespace="ops"):
    """The ClusterServiceVersion, and the other manifests."""
    make_bundle(sandbox, "-n", namespace, *flags_for(values))
    paths = (sandbox.folder / "bundle/manifests").iterdir()
    objects = by_name(yaml.safe_load(path.read_text()) for path in paths)
    (key,) = (key for key in objects if key[0] == "ClusterServiceVersion")
    return objects.pop(key), objects


@pytest.mark.parametrize(
    ("values", "namespace"),
    [
        ({}, "baton-system"),
        (HOSTED, "123"),
        ({"parts": ["rollout"], "agent": {"provider": "sentinel"}}, "ops"),
        ({"agent": {"provider": "sentinel", "sentinelFile": "/due", "rebootCommand": "x"}}, "ops"),
        ({"agent": {"provider": "sentinel", "rebootSignal": 39}}, "ops"),
        ({"agent": {"provider": "bottlerocket"}}, "ops"),
        ({"agent": {"provider": "bottlerocket", "socket": "/var/api.sock"}}, "ops"),
        ({"agent": {"provider": "exec", "checkCommand": "true", "rebootSignal": 2}}, "ops"),
        ({"agent": EXEC}, "ops"),
    ],
)
def test_the_chart_gives_what_install_prints(sandbox, values, namespace):
    expected = installed(sandbox, values, namespace)
    # Helm needs the namespace first, for its own records.
    del expected["Namespace", namespace]
    # `helm uninstall` must leave users' resources.
    for (kind, _), obj in expected.items():
        if kind == CRD:
            obj["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    assert rendered(sandbox, values, namespace=namespace) == expected


def test_the_chart_knows_every_part_and_every_flag_of_install(sandbox):
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]
    parts = {path.stem for path in (ROOT / "deploy/rbac").iterdir()}
    assert set(schema["parts"]["items"]["enum"]) == parts

    agent = {kebab(key) for key in schema["agent"]["properties"]} - {"provider", "resources"}
    others = {"image", "parts", "resource", "release-repository", "agent", "namespace"}
    usage = sandbox.baton("install", "--help").stdout
    flags = set(re.findall(r"^ +(?:-\w, )?--([-a-z]+)", usage, re.M))
    assert flags - {"crds-only", "help"} == agent | others


def test_the_values_that_install_has_no_flag_for(sandbox):
    agent = {"provider": "sentinel"}
    expected = rendered(sandbox, {"agent": agent})
    secrets, limits = [{"name": "login"}], {"limits": {"memory": "1Gi"}}
    controller = pod_of(expected["Deployment", "baton"])
    agents = pod_of(expected["DaemonSet", "baton-agent"])
    controller["imagePullSecrets"] = agents["imagePullSecrets"] = secrets
    controller["containers"][0]["resources"]["requests"]["cpu"] = 1
    agents["containers"][0]["resources"] |= limits

    values = {"imagePullSecrets": secrets, "resources": {"requests": {"cpu": 1}}}
    values |= {"agent": agent | {"resources": limits}}
    values |= {key: {"enabled": True, "labels": {"release": key}} for key in MONITORING}
    objects = rendered(sandbox, values)

    service = objects.pop(("Service", "baton-metrics"))
    monitor = objects.pop(("ServiceMonitor", "baton"))
    sidecars = objects.pop(("PodMonitor", "baton-sidecars"))
    rule = objects.pop(("PrometheusRule", "baton"))
    assert objects == expected
    assert [o["metadata"]["labels"]["release"] for o in (monitor, sidecars, rule)] == [*MONITORING]
    assert rule["spec"] == yaml.safe_load((ROOT / "deploy/alerts/rules.yaml").read_text())

    (port,) = service["spec"]["ports"]
    assert monitor["spec"]["endpoints"] == [{"port": port["name"]}]
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    deployment = expected["Deployment", "baton"]
    assert service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"]
    assert port["targetPort"] == controller["containers"][0]["ports"][0]["name"]

    injected = sandbox.baton(
        "inject", "-f", ROOT / "examples/kubernetes-release/30_kube-scheduler.yaml", "-n", "ops",
        "--image", IMAGE, "--resource=dbs.example.com",
    )  # fmt: skip
    (endpoint,) = sidecars["spec"]["podMetricsEndpoints"]
    assert f"name: {endpoint['port']}\n" in injected.stdout


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": ""}, "--set image="),
        ({"part": ["node"]}, "'part'"),
        ({"parts": ["rollouts"]}, "/parts/0"),
        ({"operatorKinds": ["*.example.com"]}, "/operatorKinds/0"),
        ({"releaseRepositories": ["example.com/a"]}, "add hosted to parts"),
        ({"parts": ["hosted"], "releaseRepositories": ["example.com/a:1"]}, "/releaseRepos"),
        ({"agent": {"rebootCommand": "reboot"}}, "set agent.provider"),
        ({"agent": {"provider": "exec"}}, "needs agent.checkCommand"),
        ({"agent": {"provider": "sentinel", "socket": "/a"}}, "is for the provider bottlerocket"),
        ({"agent": {"provider": "sentinel", "checkInterval": "0s"}}, "/agent/checkInterval"),
        ({"agent": EXEC | {"rebootSignal": 39}}, "either agent.rebootCommand or"),
    ],
)
def test_the_chart_refuses(sandbox, values, message):
    assert message in helm(sandbox, "template", CHART, values=values, status=1).stderr


def test_the_packaged_chart_installs_upgrades_and_leaves_users_resources(sandbox):
    version = sandbox.baton("version").stdout.split()[1]
    helm(sandbox, "lint", "--strict", CHART, values=HOSTED | MONITORING | {"agent": EXEC})
    helm(sandbox, "package", CHART, "--destination", sandbox.folder)
    package = sandbox.folder / f"baton-{version}.tgz"
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version

    # Helm refuses objects that it did not make, and other tests leave some.
    cluster = Cluster(sandbox)
    api = cluster.api.within("ops")
    for kind in ("ServiceMonitor", "PodMonitor", "PrometheusRule"):
        cluster.create_crd(sandbox, kind, group="monitoring.coreos.com")
    run = partial(helm, sandbox, "-n", "ops", kubeconfig=cluster.admin)

    run("install", "baton", package, "--create-namespace", values={"parts": ["migration", "node"]})
    rollouts = Resource("baton.dev", "v1alpha1", "noderollouts", "NodeRollout", False)
    cluster.wait_until_served(rollouts)
    api.create(rollouts, {"metadata": {"name": "workers"}, "spec": {}})

    values = MONITORING | {"parts": ["rollout"], "agent": {"provider": "sentinel"}}
    run("upgrade", "baton", package, values=values)
    assert "--parts=rollout,node" in pod_of(api.get(DEPLOYMENTS, "baton"))["containers"][0]["args"]
    assert api.find(DAEMON_SETS, "baton-agent")

    run("uninstall", "baton")
    assert not api.find(DEPLOYMENTS, "baton") and not api.find(DAEMON_SETS, "baton-agent")
    crds = [crd["metadata"] for crd in api.list(CRDS) if crd["spec"]["group"] == "baton.dev"]
    assert {crd["name"].partition(".")[0] for crd in crds if "deletionTimestamp" not in crd} == {
        "groupmigrations", "noderollouts", "nodeupdates", "operatorrollouts",
    }  # fmt: skip
    assert api.find(rollouts, "workers")


def test_the_bundle_holds_what_install_prints(sandbox):
    # The second is written over the first, and must keep nothing of it.
    for values in (HOSTED, {}, {"parts": ["rollout"]}):
        expected = installed(sandbox, values)
        version, objects = bundled(sandbox, values)
        strategy = version["spec"]["install"]["spec"]

        # The administrator makes the namespace, and OLM the account.
        del expected["Namespace", "ops"], expected["ServiceAccount", "baton"]
        assert "ops" in version["metadata"]["annotations"].values()
        # OLM makes the Deployment.
        deployment = expected.pop(("Deployment", "baton"))
        labels, spec = deployment["metadata"]["labels"], deployment["spec"]
        assert strategy["deployments"] == [{"name": "baton", "label": labels, "spec": spec}]
        # It makes and binds the roles, under names of its own, except those for aggregation.
        for kind, field in (("Role", "permissions"), ("ClusterRole", "clusterPermissions")):
            names = [name for k, name in expected if k == kind and "operands" not in name]
            rules = [expected.pop((kind, name))["rules"] for name in names]
            assert strategy[field] == [{"serviceAccountName": "baton", "rules": r} for r in rules]
            for name in names:
                del expected[f"{kind}Binding", name]
        assert objects == expected

        owned = version["spec"]["customresourcedefinitions"]["owned"]
        assert {crd["name"] for crd in owned} == {name for kind, name in objects if kind == CRD}
        # OLM refuses a bundle with a kind that it does not know.
        known = {CRD, "ClusterRole", "ClusterRoleBinding", "PriorityClass"}
        assert {kind for kind, _ in objects} - {"Service"} == known


def test_the_agent_goes_beside_a_bundle_and_not_in_it(sandbox):
    assert "leave out --agent" in make_bundle(sandbox, "--agent=sentinel", status=2).stderr
    assert "choose from" in make_bundle(sandbox, "--parts=nodes", status=2).stderr
    assert not (sandbox.folder / "bundle").exists()

    values = {"agent": {"provider": "sentinel"}}
    without = installed(sandbox, {})
    added = {key: obj for key, obj in installed(sandbox, values).items() if key not in without}
    assert rendered(sandbox, values, "--show-only=templates/agent.yaml") == added


def test_the_bundles_controller_holds_back_its_own_upgrade(sandbox, cluster, fleet):
    """The fleet's installation has the bundle's permissions, as the test of equality shows."""
    namespace = fleet.installation.namespace
    version, _ = bundled(sandbox, {"parts": ["rollout"]}, namespace)
    pod = pod_of(version["spec"]["install"]["spec"]["deployments"][0])
    (container,) = pod["containers"]
    olm = Olm(sandbox, cluster, namespace)
    olm.grant({"kind": "ServiceAccount", "name": pod["serviceAccountName"], "namespace": namespace})

    fields = {"metadata.name": "baton-0", "metadata.namespace": namespace, "status.podIP": None}
    env = {e["name"]: fields[e["valueFrom"]["fieldRef"]["fieldPath"]] for e in container["env"]}
    env |= {"OPERATOR_CONDITION_NAME": olm.name, "KUBECONFIG": fleet.installation.kubeconfig}
    args = [arg for arg in container["args"] if not arg.startswith("--metrics-address")]
    # In a pod, the namespace comes with the account; here, the kubeconfig is in its place.
    sandbox.start_baton(*args, f"--namespace={namespace}", env=env)
    fleet.populate(1)
    olm.wait_until_open()

    rollout = fleet.roll_out(waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")
    assert blocks(olm.get()) and f"OperatorRollout {rollout.name}" in olm.spec()["message"]
