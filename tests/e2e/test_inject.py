"""`baton inject`: the text that it prints, and what the API server makes of it."""

import json

import pytest
import yaml

from harness.resources import DEPLOYMENTS, NAMESPACES, PODS

ACCOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
WIDGETS = "widgets.example.com"

ACCOUNT = """\
# The operator's identity.
apiVersion: v1
kind: ServiceAccount   # spaced as its author likes
metadata: {name: pg}
"""
DEPLOYMENT = """\
# Source: chart/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pg
  namespace: ops
  labels: &labels {app: pg}
spec:
  strategy: {rollingUpdate: {maxSurge: 1}}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: pg
      containers:
      - name: manager
        image: registry.example.com:5000/pg:1.15.0
        securityContext:
          allowPrivilegeEscalation: no
          capabilities: {drop: [ALL]}
          runAsNonRoot: yes
          seccompProfile: {type: RuntimeDefault}
"""
CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: pools, kind: Pool, shortNames: [pl]}
"""
MANIFEST = f"---\n{ACCOUNT}--- # next\n\n---\n{DEPLOYMENT}"


@pytest.fixture
def inject(sandbox):
    """Runs with no kubeconfig at all."""

    def run(manifest, *flags, resource=WIDGETS, status=0):
        words = ["inject", "--image", "example.com/baton:1", "--resource", resource, *flags]
        return sandbox.baton(*words, input=manifest, status=status)

    return run


def objects(result):
    return [document for document in yaml.safe_load_all(result.stdout) if document]


def workload(result):
    return next(obj for obj in objects(result) if obj["kind"] in ("Deployment", "StatefulSet"))


def pod(result):
    return workload(result)["spec"]["template"]["spec"]


def rights(result):
    """By namespace and resource, the verbs."""
    return {
        (role["metadata"].get("namespace"), rule["resources"][0]): " ".join(rule["verbs"])
        for role in objects(result)
        for rule in role.get("rules", [])
    }


def edited(container=None, **pod_fields):
    deployment = yaml.safe_load(DEPLOYMENT)
    spec = deployment["spec"]["template"]["spec"]
    spec["containers"][0] |= container or {}
    spec |= pod_fields
    return yaml.safe_dump(deployment)


def mounts(container):
    return {mount["mountPath"]: mount["name"] for mount in container.get("volumeMounts", [])}


def test_the_sidecar_comes_first_and_the_operator_is_pointed_at_it(inject):
    setup = {"name": "setup", "image": "setup"}
    result = inject(edited(initContainers=[setup]), "--write-timeout", "20s", "--log-format=json")

    spec = pod(result)
    (sidecar, second), (operator,) = spec["initContainers"], spec["containers"]
    assert (sidecar["restartPolicy"], second) == ("Always", setup)
    assert sidecar["args"] == [
        "sidecar",
        "--operator=pg",
        "--owner-id=1.15.0",
        "--listen=127.0.0.1:28466",
        "--metrics-address=:28467",
        "--write-kubeconfig=/var/run/baton/state/kubeconfig",
        "--write-service-account=/var/run/baton/access",
        f"--resource={WIDGETS}",
        "--write-timeout=20s",
        "--log-format=json",
    ]
    assert sidecar["startupProbe"]["httpGet"] == {"path": "/readyz", "port": 28467}
    assert operator["volumeMounts"] == [
        {"name": "baton-access", "mountPath": ACCOUNT_PATH, "readOnly": True}
    ]
    assert [variable["value"] for variable in operator["env"]] == ["127.0.0.1", "28466"]
    assert spec["terminationGracePeriodSeconds"] == 45
    assert workload(result)["spec"]["strategy"] == {"type": "Recreate"}
    assert result.stderr == ""


def test_other_documents_keep_their_text(inject):
    last = "---\nkind: ConfigMap # no newline follows\napiVersion: v1"
    text = inject(MANIFEST + last).stdout

    assert text.startswith(f"---\n{ACCOUNT}--- # next\n\n---\n# Source: chart/deployment.yaml\n")
    assert f"\n{last}\n---\n" in text


def as_list(*documents):
    return {"apiVersion": "v1", "kind": "List", "items": list(map(yaml.safe_load, documents))}


FORMS = {
    "plain": MANIFEST,
    "bom and crlf": "\ufeff" + MANIFEST.replace("\n", "\r\n"),
    "utf-16": MANIFEST.encode("utf-16"),
    "json": "".join(json.dumps(yaml.safe_load(text)) for text in (ACCOUNT, DEPLOYMENT)),
    "json list": json.dumps(as_list(ACCOUNT, DEPLOYMENT), indent="\t"),
    "json then yaml": f"{json.dumps(yaml.safe_load(ACCOUNT))}\n---\n{DEPLOYMENT}",
    "yaml list": yaml.safe_dump(as_list(ACCOUNT, DEPLOYMENT)),
}


@pytest.mark.parametrize("form", FORMS)
def test_kubectl_reads_the_same_from_every_form_and_a_second_run_changes_nothing(
    inject, sandbox, form
):
    def read(text):
        words = ["label", "--local", "-f", "-", "seen=yes", "-o", "json"]
        return sandbox.kubectl(*words, kubeconfig=sandbox.path("none"), input=text).stdout

    once = inject(FORMS[form]).stdout

    assert read(once) == read(inject(MANIFEST).stdout)
    assert inject(once).stdout == once


def test_other_flags_update_in_place(inject):
    flags = ["--owner-id", "Blue", "--watch-namespace", "ops"]
    first = inject(MANIFEST, "--suffix", "a", "--watch-namespace", "x,y", "--child-label", "k")

    again = inject(first.stdout, "--suffix", "b", *flags)

    assert objects(again) == objects(inject(MANIFEST, "--suffix", "b", *flags))
    assert inject(again.stdout, "--workload", "pg", *flags).stdout == again.stdout


def test_the_operators_own_way_to_the_server_moves_to_the_sidecar_and_back(inject):
    server = {"name": "KUBERNETES_SERVICE_HOST", "value": "api.example.com"}
    mount = {"name": "token", "mountPath": f"{ACCOUNT_PATH}/"}
    manager = {"name": "manager", "image": "pg:1", "env": [server], "volumeMounts": [mount]}
    manifest = edited(
        containers=[manager, {"name": "other", "image": "other:2"}],
        volumes=[{"name": "token", "projected": {"sources": []}}],
        automountServiceAccountToken=False,
    )

    first = inject(manifest, "--container", "manager")

    sidecar, operator = pod(first)["initContainers"][0], pod(first)["containers"][0]
    assert (sidecar["env"], sidecar["volumeMounts"][0]) == ([server], mount)
    assert "baton-token" not in first.stdout
    assert mounts(operator) == {ACCOUNT_PATH: "baton-access"}
    assert inject(first.stdout).stdout == first.stdout
    moved = pod(inject(first.stdout, "--container", "other"))
    assert moved["containers"][0] == manager
    assert mounts(moved["initContainers"][0])[ACCOUNT_PATH] == "baton-token"


def test_a_suffix_makes_a_workload_of_its_own_for_the_same_operator(inject):
    blue, green = inject(MANIFEST), inject(MANIFEST.replace("1.15", "1.16"), "--suffix", "green")

    spec, labels = workload(green)["spec"], {"app": "pg", "baton.dev/suffix": "green"}
    assert workload(green)["metadata"]["name"] == "pg-green"
    assert workload(green)["metadata"]["labels"] == {"app": "pg"}
    assert spec["selector"]["matchLabels"] == spec["template"]["metadata"]["labels"] == labels
    assert "--operator=pg" in pod(green)["initContainers"][0]["args"]
    names = [{obj["metadata"]["name"] for obj in objects(each)[2:]} for each in (blue, green)]
    assert names == [{"baton:ops:pg:1.15.0"}, {"baton:ops:pg:1.16.0"}]


def test_a_stateful_set_gets_no_strategy(inject):
    manifest = yaml.safe_load(DEPLOYMENT) | {"kind": "StatefulSet"}
    del manifest["spec"]["strategy"]

    result = inject(yaml.safe_dump(manifest))

    assert "strategy" not in workload(result)["spec"]
    assert pod(result)["initContainers"][0]["name"] == "baton-sidecar"


def test_rights_are_no_wider_than_the_flags(inject):
    own = {("ops", "leases"): "get list watch create update patch", ("ops", "events"): "create"}
    hand_off = "get list watch patch"

    assert rights(inject(MANIFEST)) == own | {
        (None, "widgets"): hand_off,
        (None, "events"): "create",
    }
    flags = ["--watch-namespace", "shop", "--follower", "backups.v1.example.com=.spec.pool"]
    assert rights(inject(f"{MANIFEST}---\n{CRD}", *flags, resource="pl")) == own | {
        (None, "pools"): hand_off,
        ("default", "events"): "create",
        ("shop", "backups"): hand_off,
        ("shop", "events"): "create",
    }
    assert rights(inject(MANIFEST, "--observe")) == {(None, "widgets"): "get list watch"}


WEBHOOK = "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\n"


@pytest.mark.parametrize(
    ("manifest", "warning"),
    [
        (f"{MANIFEST}---\n{CRD}", "deletes every resource"),
        (f"{MANIFEST}---\n{WEBHOOK}", "webhooks are not routed"),
        (edited({"env": [{"name": "KUBECONFIG", "value": "/k"}]}), "KUBECONFIG, which bypasses"),
        (edited({"args": ["--kubeconfig=/k"]}), "--kubeconfig, which bypasses"),
        (edited({"args": ["--leader-elect"]}), "--election-lease"),
        (edited({"image": "pg:latest"}), "--owner-id"),
        (edited(hostNetwork=True), "the node's ports"),
    ],
    ids=lambda value: value[-16:],
)
def test_warnings(inject, manifest, warning):
    (line,) = inject(manifest).stderr.splitlines()

    assert line.startswith("warning: ") and warning in line


TWO_CONTAINERS = [{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:1"}]
REFUSALS = [
    ("", [], 1, "no Deployment or StatefulSet"),
    (f"{ACCOUNT}---\na: [\n", [], 1, "standard input:7:"),
    (f"{ACCOUNT}---\nreplicas: 1\n", [], 1, "standard input:6: an object needs"),
    (f"{MANIFEST}---\n{DEPLOYMENT.replace('name: pg', 'name: b')}", [], 1, "(pg, b)"),
    (MANIFEST[4:].replace("\n", "\r"), [], 1, "CR alone"),
    (MANIFEST, ["--workload", "pgg"], 1, "there is pg"),
    (MANIFEST, ["-n", "other"], 1, "in the namespace ops"),
    (MANIFEST.replace("  namespace: ops\n", ""), [], 1, "give -n"),
    (edited(containers=TWO_CONTAINERS), [], 1, "--container: one of a, b"),
    (edited(containers={"name": "a"}), [], 1, "containers must be a list"),
    (edited({"image": "example.com:5000/pg@sha256:00"}), [], 1, "has no tag"),
    (edited({"image": "pg:_1"}), [], 1, "not a label value"),
    (edited({"ports": [{"containerPort": 28466}]}), [], 1, "another with --listen"),
    (edited({"args": ["--metrics=:28467"]}), [], 1, "another with --metrics-address"),
    (MANIFEST, ["--metrics-address", "127.0.0.1:9000"], 1, "could not probe"),
    (MANIFEST, ["--resource", "gadgets"], 1, "PLURAL.GROUP"),
    (MANIFEST, ["-f", "missing.yaml"], 1, "missing.yaml"),
    (MANIFEST, ["--listen", "127.0.0.1:0"], 2, "a port from 1"),
    (MANIFEST, ["--write-kubeconfig", "k"], 2, "leave out"),
    (MANIFEST, ["--suffix", "1.16"], 2, "--suffix"),
    (MANIFEST, ["--image", ""], 2, "--image is required"),
]


@pytest.mark.parametrize(
    ("manifest", "flags", "status", "message"), REFUSALS, ids=[case[3] for case in REFUSALS]
)
def test_refusals_print_one_error_and_no_manifest(inject, manifest, flags, status, message):
    result = inject(manifest, *flags, status=status)

    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ") and message in line
    assert result.stdout == ""


def test_it_applies_over_the_original_and_passes_restricted_pod_security(
    inject, cluster, api, kubectl, namespace
):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.api.patch(NAMESPACES, namespace, {"metadata": {"labels": labels}})
    manifest = MANIFEST.replace("  namespace: ops\n", "")
    kubectl("apply", "-f", "-", input=manifest)

    injected = inject(manifest, "-n", namespace, "--watch-namespace", namespace).stdout
    kubectl("apply", "-f", "-", input=injected)

    spec = api.get(DEPLOYMENTS, "pg")["spec"]["template"]["spec"]
    pod = {"metadata": {"name": "pg"}, "spec": spec}
    assert api.create(PODS, pod, dryRun="All")["spec"]["initContainers"][0]["restartPolicy"]
    del spec["initContainers"][0]["securityContext"]
    refusal = api.request("POST", PODS.path(namespace), pod, dryRun="All")
    assert refusal.status == 403 and b"PodSecurity" in refusal.body

    kubectl("apply", "-f", "-", input=manifest)
    spec = api.get(DEPLOYMENTS, "pg")["spec"]["template"]["spec"]
    assert "baton" not in json.dumps(spec) and "KUBERNETES" not in json.dumps(spec)
