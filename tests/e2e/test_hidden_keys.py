"""The operator never reads Baton's keys, and nothing that it writes changes them."""

import json

import pytest

from harness.api import ApiError
from harness.keys import KEYS
from harness.resources import DEPLOYMENTS
from harness.scenario import deployment

CLAIM = json.dumps({"owner": "green", "claimedAt": "2026-01-02T03:04:05Z"})
LABELS = {KEYS.owner_label: "blue", KEYS.desired_label: "teal"}
ANNOTATIONS = {KEYS.claim_annotation: CLAIM}
TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
PROTOBUF = "application/vnd.kubernetes.protobuf"


def create(api, name, **labels):
    body = deployment(name)
    body["metadata"] |= {"labels": LABELS | labels, "annotations": ANNOTATIONS}
    return api.create(DEPLOYMENTS, body)


def shows_keys(text):
    return any(f'"{key}"' in text for key in [*LABELS, *ANNOTATIONS])


def replace(path, value):
    return [{"op": "add", "path": path, "value": value}]


# The style, the patch, the labels that the operator sees before it, and those after.
PATCHES = [
    ("merge", {"metadata": {"labels": None, "annotations": None}}, {"a": "1"}, {}),
    ("merge", {"metadata": {"labels": {KEYS.owner_label: None, "b": "2"}}}, {}, {"b": "2"}),
    ("merge", {"metadata": {"labels": {KEYS.desired_label: "blue"}}}, {}, {}),
    ("strategic", {"metadata": {"labels": None}}, {"a": "1"}, {}),
    (
        "strategic",
        {"metadata": {"labels": {"$patch": "replace", "b": "2"}}},
        {"a": "1"},
        {"b": "2"},
    ),
    ("strategic", {"metadata": {"labels": {"$patch": "delete"}}}, {"a": "1"}, {}),
    ("json", [{"op": "remove", "path": "/metadata/labels"}], {"a": "1"}, {}),
    ("json", replace("/metadata/labels", {"b": "2"}), {}, {"b": "2"}),
    ("json", replace("/metadata/annotations", {}), {"a": "1"}, {"a": "1"}),
    ("json", replace("/metadata/labels/baton.dev~1operator-owner", "x"), {"a": "1"}, {"a": "1"}),
    (
        "json",
        [{"op": "test", "path": "/metadata/labels", "value": {"a": "1"}}],
        {"a": "1"},
        {"a": "1"},
    ),
    (
        "json",
        [{"op": "copy", "from": "/metadata/labels", "path": "/metadata/annotations"}],
        {"a": "1"},
        {"a": "1"},
    ),
]


def assert_intact(api, name, visible):
    stored = api.get(DEPLOYMENTS, name)["metadata"]
    assert stored["labels"] == LABELS | visible
    assert {k: v for k, v in stored["annotations"].items() if "baton" in k} == ANNOTATIONS


def test_no_form_of_read_shows_them(api, start_sidecar, namespace):
    create(api, "web", a="1")
    blue = start_sidecar("blue", [DEPLOYMENTS])
    one, all_ = DEPLOYMENTS.path(namespace, "web"), DEPLOYMENTS.path(namespace)
    metadata = f"{PROTOBUF};as=PartialObjectMetadata{{}};g=meta.k8s.io;v=v1"
    for path, accept, query in [
        (one, "application/json", {"pretty": "true"}),
        (one, "application/yaml", {}),
        (one, PROTOBUF, {}),
        (one, TABLE, {}),
        (one, metadata.format(""), {}),
        (f"{one}/status", "*/*", {}),
        (all_, PROTOBUF, {"pretty": "true"}),
        (all_, TABLE, {"includeObject": "Object"}),
        (all_, metadata.format("List"), {}),
        (all_, PROTOBUF, {"watch": 1, "timeoutSeconds": 1, "resourceVersion": 0}),
        (all_, TABLE, {"watch": 1, "timeoutSeconds": 1, "resourceVersion": 0}),
    ]:
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        text = json.dumps(blue.api.call("GET", path, headers=headers, **query))
        assert '"labels": {"a": "1"}' in text and not shows_keys(text), (path, accept)


def test_patches_leave_them_alone(api, start_sidecar):
    blue = start_sidecar("blue", [DEPLOYMENTS])
    for number, (style, patch, before, after) in enumerate(PATCHES):
        name = create(api, f"web-{number}", **before)["metadata"]["name"]

        answer = blue.api.patch(DEPLOYMENTS, name, patch, style=style)

        assert answer["metadata"].get("labels", {}) == after, patch
        assert not shows_keys(json.dumps(answer)), patch
        assert_intact(api, name, after)


def test_updates_get_them_back(api, start_sidecar, sandbox):
    create(api, "web")
    blue = start_sidecar("blue", [DEPLOYMENTS])
    seen = blue.api.get(DEPLOYMENTS, "web")
    assert "labels" not in seen["metadata"] and "annotations" not in seen["metadata"]

    seen["metadata"]["labels"] = {"a": "1"}
    current = blue.api.put(DEPLOYMENTS, seen)
    blue.api.put(DEPLOYMENTS, current | {"status": {"observedGeneration": 1}}, "status")
    assert_intact(api, "web", {"a": "1"})

    with pytest.raises(ApiError, match=r"409.*has been modified"):
        blue.api.put(DEPLOYMENTS, seen)
    del seen["metadata"]["resourceVersion"]
    seen["metadata"]["labels"] = {"b": "2"}
    blue.api.put(DEPLOYMENTS, seen)
    assert_intact(api, "web", {"b": "2"})


def test_apply_never_gets_them(api, start_sidecar, sandbox, audit):
    create(api, "web")
    blue = start_sidecar("blue", [DEPLOYMENTS])
    path = DEPLOYMENTS.path(api.namespace, "web")
    manifest = (
        b"apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  labels: {a: '1'}\n"
    )
    headers = {"Content-Type": "application/apply-patch+yaml"}

    blue.api.call("PATCH", path, manifest, headers, fieldManager="operator")

    assert_intact(api, "web", {"a": "1"})
    managers = api.get(DEPLOYMENTS, "web")["metadata"]["managedFields"]
    applied = next(entry for entry in managers if entry["manager"] == "operator")
    assert applied["fieldsV1"] == {"f:metadata": {"f:labels": {"f:a": {}}}}
