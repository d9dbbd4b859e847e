"""`baton inject`: the text that it prints, and what the API server makes of it."""

import json
import os
import threading

import pytest
import yaml

from harness.resources import DEPLOYMENTS, NAMESPACES, PODS, Resource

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
        kind = ["--resource", resource] if resource else []
        words = ["inject", "--image", "example.com/baton:1", *kind, *flags]
        return sandbox.baton(*words, input=manifest, status=status)

    return run


def objects(result):
    return [document for document in yaml.safe_load_all(result.stdout) if document]


def workload(result):
    return next(obj for obj in objects(result) if obj["kind"] in ("Deployment", "StatefulSet"))


def pod(result):
    return workload(result)["spec"]["template"]["spec"]


def arguments(result):
    """Those that follow the sidecar's identity, addresses and files."""
    return pod(result)["initContainers"][0]["args"][8:]


def named_rules(result):
    """By namespace, resource and name, the verbs of the added rules that name their objects."""
    return {
        (role["metadata"].get("namespace"), rule["resources"][0], name): " ".join(rule["verbs"])
        for role in objects(result)
        if role["metadata"]["name"].startswith("baton:")
        for rule in role.get("rules", [])
        for name in rule.get("resourceNames", [])
    }


def stream(*documents):
    return "---\n".join(d if isinstance(d, str) else yaml.safe_dump(d) for d in documents)


def core(kind, name, **fields):
    data = {"data": {"key": "dmFsdWU="}}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | data | fields


def role(namespace, resource, name, verbs):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "pg", "namespace": namespace},
        "rules": [{"resources": [resource], "resourceNames": [name], "verbs": verbs}],
    }


def variables(container):
    return {each["name"]: each.get("value") for each in container.get("env", [])}


def rbac(result):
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
        "--workload=Deployment/pg",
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
    assert workload(result)["spec"]["strategy"]["rollingUpdate"] == {
        "maxSurge": 0,
        "maxUnavailable": "100%",
    }
    assert {v["name"]: v["valueFrom"]["fieldRef"]["fieldPath"] for v in sidecar["env"]} == {
        "BATON_POD_NAME": "metadata.name",
        "BATON_POD_UID": "metadata.uid",
    }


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
    assert (sidecar["env"][0], sidecar["volumeMounts"][0]) == (server, mount)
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
    own |= {("ops", "pods"): "get list delete", (None, "customresourcedefinitions"): "get"}
    hand_off = "get list watch patch"

    assert rbac(inject(MANIFEST)) == own | {
        (None, "widgets"): hand_off,
        (None, "events"): "create",
    }
    flags = ["--watch-namespace", "shop", "--follower", "backups.v1.example.com=.spec.pool"]
    assert rbac(inject(f"{MANIFEST}---\n{CRD}", *flags, resource="pl")) == own | {
        (None, "pools"): hand_off,
        ("default", "events"): "create",
        ("shop", "backups"): hand_off,
        ("shop", "events"): "create",
    }
    assert rbac(inject(MANIFEST, "--observe")) == {
        (None, "widgets"): "get list watch",
        (None, "customresourcedefinitions"): "get",
        ("ops", "pods"): "get list",
    }


def test_a_known_image_picks_its_profile_and_gets_permissions_for_all_its_kinds(inject):
    manifest = edited({"image": "mirror.example.com/clickhouse/clickhouse-operator:1"})

    result = inject(manifest, resource=None)

    assert arguments(result) == ["--profile=clickhouse"]
    for plural in ("keeperclusters", "clickhouseclusters"):
        assert rbac(result)[None, plural] == "get list watch patch"
        assert (None, "customresourcedefinitions", f"{plural}.clickhouse.com") in named_rules(
            result
        )
    assert arguments(inject(manifest, "--profile=none")) == [
        "--profile=none",
        f"--resource={WIDGETS}",
    ]
    assert "--resource or --profile" in inject(MANIFEST, resource=None, status=1).stderr


def test_a_profile_file_is_passed_as_its_content(inject, sandbox):
    kinds = [{"resource": "pools.example.com", "busy": [".status.phase=$(NEXT)"]}]
    file = sandbox.path("profile.yaml")
    file.write_text(yaml.safe_dump({"name": "rabbitmq", "notes": "long", "kinds": kinds}))

    result = inject(stream(MANIFEST, CRD), "--profile", file, "--watch-namespace=a", resource=None)

    flag, _, text = arguments(result)[0].partition("=")
    assert flag == "--profile" and "$$(NEXT)" in text and "long" not in text
    assert json.loads(text.replace("$$", "$"))["kinds"] == kinds
    assert (None, "pools") in rbac(result), "the manifest's CRD says that it is cluster-scoped"


def test_kinds_are_spelled_in_full(inject):
    flags = ["--view=pl=visible", "--child-label=Pool=a,b", "--follower=configmaps.v1.=.data.pool"]

    assert arguments(inject(stream(MANIFEST, CRD), *flags, resource="pool.v2.example.com")) == [
        "--resource=pools.v2.example.com",
        "--follower=configmaps.v1.=.data.pool",
        "--view=pools.example.com=visible",
        "--child-label=pools.example.com=a",
        "--child-label=b",
    ]


@pytest.mark.parametrize(
    ("flag", "role_namespace", "passed", "granted_in"),
    [
        ("--election-lease=lead", None, "lead", None),
        ("--election-lease=lead", "system", "system/lead", "system"),
        ("--election-lease=given/lead", "system", "given/lead", "given"),
        ("--profile={electionLeases: [usual/lead]}", None, None, "usual"),
        ("--profile={electionLeases: [usual/lead]}", "system", "system/lead", "system"),
        ("--profile={electionLeases: [usual/lead]}", "ops", "ops/lead", None),
    ],
)
def test_the_election_lease_is_allowed_where_it_is(
    inject, flag, role_namespace, passed, granted_in
):
    roles = [role(role_namespace, "leases", "lead", ["get"])] if role_namespace else []

    result = inject(stream(MANIFEST, *roles), flag)

    leases = [word.split("=")[1] for word in arguments(result) if "--election-lease" in word]
    assert leases == ([passed] if passed else [])
    expected = {
        (granted_in, "leases", "lead"): "get",
        (granted_in, "leases", "lead-1.15.0"): "get list watch update patch",
    }
    granted = {key: verbs for key, verbs in named_rules(result).items() if key[1] == "leases"}
    assert granted == (expected if granted_in else {})
    assert inject(result.stdout, flag).stdout == result.stdout
    observing = rbac(inject(result.stdout, flag, "--observe"))
    assert {verb for verbs in observing.values() for verb in verbs.split()} == {
        "get",
        "list",
        "watch",
    }


SETTINGS = {"apiVersion": "example.com/v1", "kind": "Policy", "metadata": {"name": "by-flag"}}
CONFIGURED = stream(
    *(core("ConfigMap", name) for name in ("mounted", "projected", "whole", "by-name", "listed")),
    *(core("Secret", name) for name in ("mounted", "key")),
    SETTINGS,
    role("ops", "configmaps", "by-name", ["get", "update"]),
    edited(
        {
            "args": ["--policy", "by-flag"],
            "envFrom": [{"configMapRef": {"name": "whole"}}],
            "env": [
                {"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "key"}}},
                {"name": "B", "value": "$(NAMESPACE)/by-name"},
            ],
        },
        volumes=[
            {"name": "a", "configMap": {"name": "mounted"}},
            {"name": "b", "secret": {"secretName": "mounted"}},
            {"name": "c", "projected": {"sources": [{"configMap": {"name": "projected"}}]}},
        ],
    ),
)
LISTED = "--profile={configuration: [configmaps/listed]}"


def test_a_second_version_gets_its_own_configuration(inject):
    result = inject(CONFIGURED, "--suffix=green", LISTED)

    originals = list(yaml.safe_load_all(CONFIGURED))[:8]
    for original, copy in zip(originals, objects(result), strict=False):
        assert copy["metadata"]["name"] == original["metadata"]["name"] + "-green"
        assert copy["metadata"]["labels"] == {"baton.dev/injected-for": "pg-green"}
        assert copy.get("data") == original.get("data")
    assert len([obj for obj in objects(result) if obj["kind"] == "ConfigMap"]) == 5
    (operator,), volumes = pod(result)["containers"], pod(result)["volumes"]
    assert json.dumps([operator, volumes]).count("-green") == 5
    assert (operator["args"][1], variables(operator)["B"]) == ("by-flag", "$(NAMESPACE)/by-name")
    assert arguments(result)[2:] == [
        "--config-copy=configmaps/by-name=by-name-green",
        "--config-copy=configmaps/listed=listed-green",
        "--config-copy=policies.example.com/by-flag=by-flag-green",
    ]
    assert {key[2]: verbs for key, verbs in named_rules(result).items() if key[0]} == {
        "by-name-green": "get list watch update",
        "listed-green": "get list watch",
        "by-flag-green": "get list watch",
    }


def test_copies_follow_the_suffix_on_a_second_run(inject):
    green = inject(CONFIGURED, "--suffix=green", LISTED)

    assert inject(green.stdout, "--suffix=green", LISTED).stdout == green.stdout
    assert inject(green.stdout, LISTED).stdout == green.stdout
    red = inject(green.stdout, "--suffix=red", LISTED)
    assert objects(red) == objects(inject(CONFIGURED, "--suffix=red", LISTED))
    assert objects(inject(CONFIGURED, LISTED))[:9] == list(yaml.safe_load_all(CONFIGURED))[:9]


def sibling(container):
    return yaml.safe_load(edited(container)) | {"kind": "DaemonSet"}


CERTIFICATE = core("Certificate", "c", apiVersion="cert-manager.io/v1", spec={"secretName": "x"})
NOT_COPIED = {
    "certificate": ([core("Secret", "x", data={"tls.key": "a2V5"})], [], False),
    "pull secret": ([core("Secret", "x", type="kubernetes.io/dockerconfigjson")], [], False),
    "placeholder": ([core("Secret", "x", data={"cert": ""})], [], False),
    "service": ([core("Service", "x")], [], False),
    "resource": ([core("Widget", "x", apiVersion="example.com/v1")], [], False),
    "another project's": ([core("Monitor", "x", apiVersion="other.com/v1")], [], False),
    "elsewhere": ([core("Secret", "x", metadata={"name": "x", "namespace": "b"})], [], False),
    "declared shared": ([core("Secret", "x")], ["--shared=secrets/x=default"], False),
    "issued": ([core("Secret", "x"), CERTIFICATE], [], True),
    "sibling's": (
        [core("Secret", "x"), sibling({"envFrom": [{"secretRef": {"name": "x"}}]})],
        [],
        True,
    ),
    "named by a sibling": ([core("Secret", "x"), sibling({"args": ["--secret=x"]})], [], True),
}


@pytest.mark.parametrize("case", NOT_COPIED)
def test_what_both_versions_must_share_is_not_copied(inject, case):
    others, flags, warns = NOT_COPIED[case]
    volume = {"name": "x", "secret": {"secretName": "x"}}
    manifest = stream(*others, edited({"args": ["--name=x"]}, volumes=[volume]))

    result = inject(manifest, "--suffix=green", *flags)

    assert objects(result)[: len(others)] == others
    assert "x-green" not in result.stdout
    assert ("Secret x is not copied" in result.stderr) == warns


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, {"requests": {"cpu": "10m", "memory": "32Mi"}}),
        (
            {"limits": {"memory": "1Gi"}},
            {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        ),
        (
            {"limits": {"cpu": 1, "memory": "1Gi"}, "requests": {"cpu": 1}},
            {key: {"cpu": "250m", "memory": "256Mi"} for key in ("requests", "limits")},
        ),
    ],
    ids=["none", "memory", "guaranteed"],
)
def test_the_sidecar_has_limits_if_the_operator_has(inject, own, expected):
    result = inject(edited({"resources": own}))

    assert pod(result)["initContainers"][0]["resources"] == expected
    raised = result.stdout.replace("256Mi", "512Mi")
    assert inject(raised).stdout == raised


PROXY = {"name": "HTTPS_PROXY", "value": "http://proxy.example.com"}
FROM_MAP = {"valueFrom": {"configMapKeyRef": {"name": "proxy", "key": "NO_PROXY"}}}


@pytest.mark.parametrize(
    ("container", "exemptions"),
    [
        ({}, None),
        ({"env": [PROXY]}, "127.0.0.1"),
        ({"env": [PROXY, {"name": "NO_PROXY", "value": "10.96.0.1"}]}, "10.96.0.1,127.0.0.1"),
        ({"env": [{"name": "NO_PROXY", "value": "*"}]}, "*"),
        ({"env": [{"name": "NO_PROXY"} | FROM_MAP]}, "$(BATON_NO_PROXY),127.0.0.1"),
        ({"envFrom": [{"configMapRef": {"name": "proxy"}}]}, "$(NO_PROXY),127.0.0.1"),
        ({"env": [PROXY], "envFrom": [{"configMapRef": {"name": "unknown"}}]}, None),
    ],
)
def test_a_proxy_is_for_the_sidecar_and_not_for_requests_to_it(inject, container, exemptions):
    result = inject(stream(core("ConfigMap", "proxy", data={"NO_PROXY": "a"}), edited(container)))

    (sidecar,), (operator,) = pod(result)["initContainers"], pod(result)["containers"]
    assert variables(operator).get("NO_PROXY") == exemptions
    assert sidecar["env"][:-2] == operator["env"][2:]
    assert sidecar.get("envFrom") == container.get("envFrom")
    assert inject(result.stdout).stdout == result.stdout


def test_the_sidecar_gets_the_variables_that_its_own_refer_to(inject):
    env = {"PORT": "3128", "ADDRESS": "proxy:$(PORT)", "OTHER": "1"}
    env["HTTPS_PROXY"] = "http://u:$(PASSWORD)@$(ADDRESS)"
    container = {"env": [{"name": name, "value": value} for name, value in env.items()]}
    container["envFrom"] = [{"secretRef": {"name": "login"}}]

    result = inject(stream(core("Secret", "login", data={"PASSWORD": ""}), edited(container)))

    (sidecar,) = pod(result)["initContainers"]
    assert list(variables(sidecar))[:3] == ["PORT", "ADDRESS", "HTTPS_PROXY"]
    assert "OTHER" not in variables(sidecar)
    assert sidecar["envFrom"] == container["envFrom"]
    assert inject(result.stdout).stdout == result.stdout


def test_the_sidecars_variables_keep_their_order(inject):
    env = {"HOST": "x", "EXTRA": "$(HOST),y", "HTTPS_PROXY": "$(HOST):1", "NO_PROXY": "$(EXTRA)"}
    container = {"env": [{"name": name, "value": value} for name, value in env.items()]}

    (sidecar,) = pod(inject(stream(edited(container))))["initContainers"]

    assert list(variables(sidecar))[:4] == list(env)


def test_the_sidecar_gets_what_the_api_servers_address_refers_to(inject):
    env = {"NODE": "10.0.0.1", "KUBERNETES_SERVICE_HOST": "$(NODE)"}
    env["NO_PROXY"] = "$(KUBERNETES_SERVICE_HOST),$(NODE)"
    container = {"env": [{"name": name, "value": value} for name, value in env.items()]}

    result = inject(edited(container))

    (sidecar,) = pod(result)["initContainers"]
    assert [each["name"] for each in sidecar["env"]][:4] == [*env, "BATON_POD_NAME"]
    assert inject(result.stdout).stdout == result.stdout


def test_a_pod_stays_guaranteed_however_its_quantities_are_spelt(inject):
    limits, requests = {"cpu": 1, "memory": "1Gi"}, {"cpu": "1000m", "memory": "1024Mi"}

    result = inject(edited({"resources": {"limits": limits, "requests": requests}}))

    (sidecar,) = pod(result)["initContainers"]
    assert sidecar["resources"]["requests"] == sidecar["resources"]["limits"]


def test_a_json_stream_may_hold_an_integer_of_more_than_64_bits(inject):
    big = json.dumps(core("Other", "a", maximum=9223372036854776000))
    deployment = json.dumps(yaml.safe_load(DEPLOYMENT))

    for text in (f"{big}\n{deployment}", f"{deployment}\n{big}"):
        output = inject(text).stdout
        assert big in output and "\n---" not in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\n---\nelectionLeases: [x]\n", ":3: a second document"),
        ("  name: a\nelectionLeases: [x]\n", "check the indentation"),
        ("electionLeases: [x]\nelectionLeases: [y]\n", ":2: this key is repeated"),
    ],
)
def test_no_part_of_a_profile_is_dropped(inject, sandbox, text, message):
    path = sandbox.path("profile.yaml")
    path.write_text(text)

    assert message in inject(MANIFEST, "--profile", path, status=2).stderr


def test_a_profile_may_come_from_a_pipe(inject, sandbox):
    path = sandbox.path("pipe")
    os.mkfifo(path)
    text = "---\n# A header\n---\nelectionLeases: [piped]\n"
    threading.Thread(target=path.write_text, args=[text], daemon=True).start()

    assert "piped" in inject(MANIFEST, "--profile", path).stdout


def test_a_second_version_is_not_started_on_empty_volumes(inject):
    workload = yaml.safe_load(DEPLOYMENT) | {"kind": "StatefulSet"}
    workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]

    assert "volumeClaimTemplates" in inject(stream(workload), "--suffix", "b", status=1).stderr


def test_the_sidecar_gets_no_variables_that_it_is_known_not_to_need(inject):
    container = {"envFrom": [{"secretRef": {"name": "cloud"}}]}

    result = inject(stream(core("Secret", "cloud"), edited(container)))

    assert "envFrom" not in pod(result)["initContainers"][0]


@pytest.mark.parametrize(
    ("manifest", "blocked"),
    [
        (DEPLOYMENT, True),
        (edited({"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "10.0.0.1"}]}), True),
        (edited({"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "kubernetes"}]}), False),
        (edited({"envFrom": [{"configMapRef": {"name": "endpoint"}}]}), False),
        (edited(initContainers=[{"name": "setup", "image": "setup"}]), False),
    ],
    ids=["alone", "address", "name", "unknown", "company"],
)
def test_the_servers_names_are_blocked_unless_something_may_need_them(inject, manifest, blocked):
    result = inject(manifest)

    aliases = {n: a["ip"] for a in pod(result).get("hostAliases", []) for n in a["hostnames"]}
    assert aliases.get("kubernetes.default.svc", "").startswith("127.") == blocked
    assert ("kubernetes.default.svc is not blocked" in result.stderr) != blocked


def test_the_probes_port_joins_those_that_istio_leaves_alone(inject):
    key = "traffic.sidecar.istio.io/excludeInboundPorts"
    manifest = yaml.safe_load(DEPLOYMENT)
    manifest["spec"]["template"]["metadata"]["annotations"] = {key: "9443"}

    result = inject(inject(stream(manifest)).stdout, "--metrics-address=:9000")

    assert workload(result)["spec"]["template"]["metadata"]["annotations"] == {key: "9443,9000"}


WEBHOOK = "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\n"


@pytest.mark.parametrize(
    ("manifest", "warning"),
    [
        (f"{MANIFEST}---\n{CRD}", "deletes every resource"),
        (f"{MANIFEST}---\n{WEBHOOK}", "webhooks are not routed"),
        (edited({"env": [{"name": "KUBECONFIG", "value": "/k"}]}), "KUBECONFIG, which bypasses"),
        (edited({"args": ["--kubeconfig=/k"]}), "--kubeconfig, which bypasses"),
        (edited({"args": ["-c", "x\n-kubeconfig /k"]}), "has --kubeconfig"),
        (
            stream(
                core("Secret", "a", data={"KUBECONFIG": "aw=="}),
                edited({"envFrom": [{"secretRef": {"name": "a"}}]}),
            ),
            "sets KUBECONFIG",
        ),
        (edited({"args": ["--leader-elect"]}), "--election-lease"),
        (edited({"image": "pg:latest"}), "--owner-id"),
        (edited(hostNetwork=True), "the node's ports"),
    ],
    ids=lambda value: value[-16:],
)
def test_warnings(inject, manifest, warning):
    (line,) = inject(manifest).stderr.splitlines()

    assert line.startswith("warning: ") and warning in line


def test_what_only_looks_like_a_kubeconfig_gets_no_warning(inject):
    args = ["--insecure-kubeconfig-exec", "--kubeconfig-dir=/k", "--kubeconfig="]

    assert inject(edited({"args": args, "env": [{"name": "KUBECONFIG", "value": ""}]})).stderr == ""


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
    (stream(core("Secret", "key-a"), CONFIGURED), ["--suffix", "a"], 1, "another --suffix"),
    (MANIFEST, ["-f", "missing.yaml"], 1, "missing.yaml"),
    (MANIFEST, ["-f", "a.yaml", "-f", "b.yaml"], 2, "given twice"),
    (MANIFEST, ["--profile", '{"name":"a","name":"b"}'], 2, "key is repeated"),
    (MANIFEST, ["--listen", "127.0.0.1:0"], 2, "a port from 1"),
    (MANIFEST, ["--write-kubeconfig", "k"], 2, "leave out"),
    (MANIFEST, ["--restart-command", "true"], 2, "leave out --restart-command"),
    (MANIFEST, ["--observe", "--write-profile", "p"], 2, "leave out --write-profile"),
    (MANIFEST, ["--config-copy", "configmaps/a=b"], 2, "leave out --config-copy"),
    (edited({"image": "mirror.example.com/external-dns/external-dns:v1"}), [], 1, "DNS zone"),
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


QUOTAS = Resource("", "v1", "resourcequotas", "ResourceQuota")


def test_it_applies_server_side_over_the_original_and_fits_a_quota_on_limits(
    inject, api, kubectl, namespace
):
    hard = {"limits.cpu": "8", "limits.memory": "8Gi"}
    api.create(QUOTAS, {"metadata": {"name": "all"}, "spec": {"hard": hard}})
    api.patch(QUOTAS, "all", {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}, "status")
    deployment = yaml.safe_load(edited({"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}))
    del deployment["metadata"]["namespace"], deployment["spec"]["strategy"]
    manifest = stream(ACCOUNT, deployment)
    kubectl("apply", "--server-side", "-f", "-", input=manifest)

    kubectl("apply", "--server-side", "-f", "-", input=inject(manifest, "-n", namespace).stdout)

    spec = api.get(DEPLOYMENTS, "pg")["spec"]["template"]["spec"]
    pod = {"metadata": {"name": "pg"}, "spec": spec}
    assert api.create(PODS, pod, dryRun="All")["status"]["qosClass"] == "Guaranteed"
    del spec["initContainers"][0]["resources"]
    refusal = api.request("POST", PODS.path(namespace), pod, dryRun="All")
    assert refusal.status == 403 and b"must specify limits" in refusal.body
