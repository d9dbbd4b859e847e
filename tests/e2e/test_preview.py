"""The verdicts and the report of `baton preview`, and its overlay."""

import base64
import json

import pytest

from harness.keys import KEYS
from harness.preview import Preview
from harness.resources import CLUSTER_ROLES, CONFIG_MAPS, SECRETS, VOLUME_CLAIMS
from harness.terminal import Terminal
from harness.waiting import wait_for

UPGRADE = """
    pg = {"name": "pg", "image": "pg:16.4"}
    patch = {"spec": {"template": {"spec": {"containers": [pg]}}}}
    api.patch(STATEFUL_SETS, name, patch, style="strategic")
"""


@pytest.fixture
def preview(sandbox, cluster, namespace, widgets):
    return Preview(sandbox, cluster, namespace, widgets)


def test_each_verdict(preview):
    for name in (
        "same",
        "label",
        "image",
        "pod",
        "evict",
        "shrink",
        "refused",
        "recreate",
        "warns",
    ):
        preview.database(name)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    preview.api.create(VOLUME_CLAIMS, {"metadata": preview.widget("claim"), "spec": claim})
    result = preview.result("""
        workload = api.find(STATEFUL_SETS, name)
        if name == "same":
            api.put(STATEFUL_SETS, workload)
            api.patch(kind, name, {"status": {"time": "now"}}, "status")
        elif name == "label":
            api.patch(STATEFUL_SETS, name, {"metadata": {"labels": {"version": "2"}}})
        elif name == "image":
            workload["spec"]["template"]["spec"]["containers"][0]["image"] = "pg:16.4"
            api.put(STATEFUL_SETS, workload)
        elif name == "pod":
            api.delete(PODS, "pod-0")
        elif name == "evict":
            eviction = {"kind": "Eviction", "metadata": {"name": "evict-0"}}
            api.call("POST", PODS.path(api.namespace, "evict-0", "eviction"), eviction)
        elif name == "shrink":
            api.patch(STATEFUL_SETS, name, {"spec": {"replicas": 0}}, "scale")
        elif name == "claim":
            api.delete(VOLUME_CLAIMS, name)
        elif name == "warns":
            about = owned["ownerReferences"][0] | {"namespace": api.namespace}
            event = {"metadata": {"name": name}, "involvedObject": about}
            api.create(EVENTS, event | {"type": "Warning", "message": "no licence"})
        else:
            workload["spec"]["serviceName"] = "other"
            if name == "refused":
                api.put(STATEFUL_SETS, workload)
            path = STATEFUL_SETS.path(api.namespace, name)
            assert api.request("PUT", path, workload).status == 422
            api.delete(STATEFUL_SETS, name)
            api.create(STATEFUL_SETS, {"metadata": owned, "spec": workload["spec"]})
    """)["resources"]

    assert {name: each["verdict"] for name, each in result.items()} == {
        "same": "Unchanged",
        "label": "Changes",
        "image": "Restarts",
        "pod": "Restarts",
        "evict": "Restarts",
        "recreate": "Restarts",
        "shrink": "Deletes",
        "claim": "Deletes",
        "refused": "Rejected",
        "warns": "Unknown",
    }
    assert result["same"]["changes"] == []
    assert result["image"]["changes"][0]["fields"] == [
        {
            "path": ".spec.template.spec.containers[name=pg].image",
            "before": "pg:16.3",
            "after": "pg:16.4",
        }
    ]
    assert "updates to statefulset spec" in result["refused"]["reason"]
    assert "no licence" in result["warns"]["reason"]


def test_verdicts_that_the_last_state_alone_would_hide(preview):
    for name in ("bounce", "partition", "gives-up", "migrates", "probes", "first", "second"):
        preview.database(name)
    preview.api.create(SECRETS, {"metadata": preview.widget("password")})

    verdicts = preview.verdicts("""
        path = STATEFUL_SETS.path(api.namespace, name)
        merge = {"Content-Type": "application/merge-patch+json"}
        pod = {"containers": [{"name": "job", "image": "job"}], "restartPolicy": "Never"}
        if name == "bounce":
            for replicas in (0, 1):
                api.patch(STATEFUL_SETS, name, {"spec": {"replicas": replicas}})
        elif name == "partition":
            strategy = {"type": "OnDelete", "rollingUpdate": None}
            api.patch(STATEFUL_SETS, name, {"spec": {"updateStrategy": strategy}})
        elif name == "gives-up":
            api.request("PATCH", path, {"spec": {"serviceName": "other"}}, merge)
            api.patch(STATEFUL_SETS, name, {"metadata": {"labels": {"tried": "yes"}}})
        elif name == "migrates":
            api.create(JOBS, {"metadata": owned, "spec": {"template": {"spec": pod}}})
        elif name == "probes":
            api.create(JOBS, {"metadata": owned, "spec": {"template": {"spec": pod}}})
            api.delete(JOBS, name)
        elif name == "password":
            api.delete(SECRETS, name)
            api.create(SECRETS, {"metadata": owned})
        else:
            api.create(JOBS, {"metadata": owned | {"name": "", "generateName": "invalid-"}})
    """)

    assert verdicts == {
        "bounce": "Deletes",
        "partition": "Restarts",
        "gives-up": "Rejected",
        "migrates": "Unknown",
        "probes": "Unknown",
        "password": "Deletes",
        "first": "Rejected",
        "second": "Rejected",
    }


def test_a_worker_that_waits_leaves_the_resources_behind_it_unknown(preview):
    preview.database("a")
    preview.database("b")

    verdicts = preview.verdicts("""
        import threading, time

        def wait_for_the_pod():
            while api.get(PODS, "a-0"):
                time.sleep(0.1)

        if name == "a":
            api.patch(STATEFUL_SETS, name, {"metadata": {"labels": {"version": "2"}}})
            threading.Thread(target=wait_for_the_pod).start()
    """)

    assert verdicts == {"a": "Changes", "b": "Unknown"}


def test_a_cluster_scoped_change_concerns_every_resource_and_fail_on(preview):
    preview.widget("a")
    role = preview.api.create(CLUSTER_ROLES, preview.namespace)["metadata"]["name"]

    result = preview.result(f"api.delete(CLUSTER_ROLES, {role!r})", "--fail-on=Deletes", status=1)

    assert result["resources"]["a"]["verdict"] == "Unknown"


def test_a_permission_that_only_the_manifest_grants_is_unknown(preview, cluster, sandbox):
    preview.widget("a")
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "patch"]}]
    preview.kubeconfig = cluster.kubeconfig(preview.user, rules)
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}
    manifest = sandbox.path("role.json")
    role = {"apiVersion": CLUSTER_ROLES.api_version, "kind": "ClusterRole", "rules": [rule]}
    manifest.write_text(json.dumps(role))

    result = preview.result(
        """
        asked = {"spec": {"resourceAttributes": {"verb": "delete", "resource": "pods"}}}
        api.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", asked)
        """,
        f"-f{manifest}",
    )

    assert "whether it may delete pods" in result["resources"]["a"]["reason"]


def test_report_groups_equal_changes_and_fail_on_sets_the_status(preview, namespace):
    for name in ("a1", "a2", "a3", "a4"):
        preview.database(name)
    preview.database("new", image="pg:16.4")

    result = preview.run(UPGRADE, "--fail-on=Deletes,restarts", status=1)

    assert result.stdout.splitlines() == [
        f"4 would restart: {namespace}/a1, {namespace}/a2, {namespace}/a3 and 1 more",
        "    update statefulsets.apps NAME: image 16.3 to 16.4",
        f"1 unchanged: {namespace}/new",
        "",
        "Nothing was changed.",
    ]
    assert "5 resources read" in result.stderr
    assert "the verdict Restarts" in result.stderr


def test_diff_is_coloured_on_a_terminal(preview, sandbox):
    preview.database("a")
    terminal = Terminal(sandbox, 100)

    preview.run(UPGRADE, "--diff", "--fail-on=Deletes", stdout=terminal.fd, env={"TERM": "xterm"})

    wait_for(lambda: terminal.shows(b"\x1b[32m      + pg:16.4"), "the diff")
    assert b"\x1b[31m      - pg:16.3" in terminal.shown


@pytest.mark.parametrize("flag", ["--diff", "-ojson"])
def test_a_secrets_values_are_never_printed(preview, flag):
    preview.api.create(SECRETS, {"metadata": preview.widget("a"), "stringData": {"key": "old-one"}})

    output = preview.run('api.patch(SECRETS, name, {"stringData": {"key": "new-one"}})', flag)

    assert ".data.key" in output.stdout
    for value in (b"old-one", b"new-one"):
        assert value.decode() not in output.stdout + output.stderr
        assert base64.b64encode(value).decode() not in output.stdout + output.stderr


def test_reads_and_watches_show_the_overlay(preview):
    owned = preview.widget("a", labels={KEYS.owner_label: "blue"})
    for name in ("kept", "changed", "deleted"):
        metadata = owned | {"name": name, "labels": {"of": "a"}}
        preview.api.create(CONFIG_MAPS, {"metadata": metadata, "data": {"n": "1"}})

    changes = preview.result("""
        record(widget["metadata"].get("labels"))
        listing = api.call("GET", CONFIG_MAPS.path(api.namespace), labelSelector="of=a")
        since = listing["metadata"]["resourceVersion"]
        watch = api.watch(CONFIG_MAPS, labelSelector="of=a", resourceVersion=since)
        api.create(CONFIG_MAPS, {"metadata": owned | {"name": "made", "labels": {"of": "a"}}})
        operation = {"op": "add", "path": "/data", "value": {"n": "3"}}
        api.patch(CONFIG_MAPS, "made", [operation], style="json")
        stale = api.get(CONFIG_MAPS, "changed")
        api.patch(CONFIG_MAPS, "changed", {"data": {"n": "2"}})
        api.patch(CONFIG_MAPS, "changed", {"data": {"m": "2"}})
        api.apply(CONFIG_MAPS, {"metadata": {"name": "changed"}, "data": {"k": "2"}})
        api.delete(CONFIG_MAPS, "deleted")
        api.delete(CONFIG_MAPS, "kept", dryRun="All")
        api.patch(CONFIG_MAPS, "kept", {"data": {"n": "9"}}, dryRun="All")
        watch.wait_for("DELETED", "deleted")
        record([(e["type"], e["object"]["metadata"]["name"]) for e in watch.events])
        found = api.list(CONFIG_MAPS, labelSelector="of=a")
        record({each["metadata"]["name"]: each["data"] for each in found})
        record([
            api.find(CONFIG_MAPS, "deleted"),
            api.request("PUT", CONFIG_MAPS.path(api.namespace, "changed"), stale).status,
            api.request("POST", CONFIG_MAPS.path(api.namespace), found[0]).status,
        ])
    """)["resources"]["a"]["changes"]

    assert preview.records == [
        None,
        [
            ["ADDED", "made"],
            ["MODIFIED", "made"],
            *[["MODIFIED", "changed"]] * 3,
            ["DELETED", "deleted"],
        ],
        {"changed": {"n": "2", "m": "2", "k": "2"}, "kept": {"n": "1"}, "made": {"n": "3"}},
        [None, 409, 409],
    ]
    assert {each["name"]: each["action"] for each in changes} == {
        "made": "create",
        "changed": "update",
        "deleted": "delete",
    }


def test_a_resource_ends_at_its_first_pod_deletion(preview):
    preview.database("a")

    changes = preview.result("""
        record(api.request("DELETE", PODS.path(api.namespace, "a-0")).status)
        record(bool(api.find(PODS, "a-0")))
        record(api.request("DELETE", STATEFUL_SETS.path(api.namespace, "a")).status)
    """)["resources"]["a"]["changes"]

    assert preview.records == [403, True, 403]
    assert [(each["action"], each["name"]) for each in changes] == [("delete", "a-0")]


def test_unchanged_is_said_only_if_nothing_was_in_the_way(preview, cluster):
    for name in ("fine", "exec", "loops", "unready"):
        preview.database(name)
    unready = {"conditions": [{"type": "Ready", "status": "False"}]}
    preview.api.patch(preview.kind, "unready", {"status": unready}, "status")
    cluster.api.within(cluster.create_namespace()).create(preview.kind, "elsewhere")

    result = preview.result("""
        if name == "exec":
            api.call("POST", PODS.path(api.namespace, "exec-0", "exec"), command="true")
        for n in range(100 if name == "loops" else 0):
            api.patch(STATEFUL_SETS, name, {"metadata": {"labels": {"n": str(n)}}})
    """)["resources"]

    assert result.pop("fine")["verdict"] == "Unchanged"
    assert {each["verdict"] for each in result.values()} == {"Unknown"}
    assert "pods/exec" in result["exec"]["reason"]
    assert "keeps changing" in result["loops"]["reason"]
    assert "not healthy" in result["unready"]["reason"]
    assert "did not read it" in result["elsewhere"]["reason"]


def test_an_operator_that_only_watches_is_unknown(preview):
    preview.widget("a")

    result = preview.result(at_start="import signal; watch = api.watch(kind); signal.pause()")

    assert result["resources"]["a"]["verdict"] == "Unknown"
    assert "did not act on a new test resource" in result["resources"]["a"]["reason"]


def test_a_health_check_of_the_api_server_is_not_in_the_way(preview):
    preview.widget("a")

    assert preview.verdicts('api.request("HEAD", "/livez/ping")') == {"a": "Unchanged"}


def test_a_missing_permission_is_unknown_and_not_rejected(preview, cluster, namespace):
    preview.widget("a")
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [preview.kind.group], "resources": ["*"], "verbs": ["*"]},
    ]
    preview.kubeconfig = cluster.kubeconfig(preview.user, rules, namespace=namespace)

    resource = preview.result('api.create(CONFIG_MAPS, {"metadata": owned})')["resources"]["a"]

    assert resource["verdict"] == "Unknown"
    assert "cannot create" in resource["reason"]

    shared = """api.request("POST", CONFIG_MAPS.path("default"), {"metadata": {"name": "all"}})"""
    assert preview.verdicts(shared, "--shared=configmaps/all=newest") == {"a": "Unknown"}


def test_an_untied_change_is_unknown_until_it_is_declared(preview):
    preview.widget("a")
    reconcile = 'api.create(CONFIG_MAPS, "routes")'

    untied = preview.result(reconcile)
    declared = preview.verdicts(reconcile, "--shared=configmaps/routes=newest")

    assert [each["name"] for each in untied["otherChanges"]] == ["routes"]
    assert "tied to no single resource" in untied["resources"]["a"]["reason"]
    assert declared == {"a": "Unchanged"}


def test_the_manifests_configuration_defaults_and_new_kinds_are_shown(preview, sandbox):
    preview.widget("a")
    preview.api.create(CONFIG_MAPS, {"metadata": {"name": "settings"}, "data": {"image": "old"}})
    group = preview.kind.group

    def crd(kind, spec):
        schema = {"type": "object", "properties": {"spec": spec}}
        schema["x-kubernetes-preserve-unknown-fields"] = True
        version = {"name": "v1", "served": True, "storage": True}
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
            },
        }

    spec = {"type": "object", "properties": {"size": {"type": "integer", "default": 3}}}
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    objects = [crd("Widget", spec), crd("Gadget", spec), settings | {"data": {"image": "new"}}]
    manifest = sandbox.path("next.json")
    manifest.write_text("\n".join(map(json.dumps, objects)))

    verdicts = preview.verdicts(
        """
        record(widget["spec"])
        record(api.get(CONFIG_MAPS, "settings")["data"])
        served = api.call("GET", f"/apis/{kind.api_version}")["resources"]
        record(sorted(each["name"] for each in served))
        record(api.list(Resource(kind.group, "v1", "gadgets", "Gadget")))
        """,
        f"-f{manifest}",
    )

    assert verdicts == {"a": "Unchanged"}
    assert preview.records == [
        {"size": 3},
        {"image": "new"},
        ["gadgets", "widgets", "widgets/status"],
        [],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "with -f FILE, or its program after --"),
        (["./operator"], 'put "--" before'),
        (["--", "./operator"], "--resource is required"),
        (["-f", "next.yaml"], "--image is required"),
        (["-f", "next.yaml", "--crds-only", "--fail-on=Bad"], '"Bad" is not'),
    ],
)
def test_wrong_usage(sandbox, arguments, message):
    assert message in sandbox.baton("preview", *arguments, status=2).stderr
