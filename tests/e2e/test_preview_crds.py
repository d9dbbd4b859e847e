"""The comparison of CRDs, with the API server as the judge of stored resources."""

import copy
import json

import pytest

from harness.resources import CRDS

OLD = {
    "size": {"type": "integer"},
    "mode": {"type": "string", "enum": ["sync", "async", "off"], "default": "sync"},
    "legacy": {"type": "string"},
    "limits": {
        "type": "object",
        "properties": {"low": {"type": "integer"}, "high": {"type": "integer"}},
    },
    "users": {
        "type": "array",
        "items": {"type": "object", "properties": {"name": {"type": "string"}}},
    },
}


@pytest.fixture
def crd(api, widgets):
    """The installed CRD, with the schema OLD."""
    spec = {"type": "object", "properties": OLD}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    patch = [{"op": "replace", "path": "/spec/versions/0/schema", "value": schema}]
    stored = api.patch(CRDS, str(widgets), patch, style="json")
    return stored | {"metadata": {"name": str(widgets)}}


@pytest.fixture
def compare(baton, audit):
    def run(crd, *flags, **options):
        result = baton("preview", "-f-", "--crds-only", *flags, input=json.dumps(crd), **options)
        assert audit.writes(by_baton=True) == []
        return result.stdout

    return run


def fields_of(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


def findings(text):
    return {
        (each["type"], each["path"]): {named["name"] for named in each["resources"]}
        for each in json.loads(text)["crds"]
        if "unchecked" not in each
    }


def test_the_same_crd_has_no_finding(crd, compare):
    assert compare(crd, "--fail-on=Unknown,Rejected") == "There is nothing to report.\n"


def test_each_change_names_the_stored_resources_that_it_affects(api, widgets, crd, compare):
    specs = {
        "fine": {"size": 3, "limits": {"low": 1, "high": 2}, "users": [{"name": "a"}]},
        "large": {"size": 30},
        "off": {"size": 1, "mode": "off"},
        "legacy": {"size": 1, "legacy": "x"},
        "crossed": {"size": 1, "limits": {"low": 2, "high": 1}},
        "capital": {"size": 1, "users": [{"name": "a"}, {"name": "B"}]},
        "sizeless": {},
    }
    specs |= {f"many-{n}": {"size": -n} for n in range(60)}
    for name, spec in specs.items():
        api.create(widgets, {"metadata": {"name": name}, "spec": spec})
    fields_of(crd)["required"] = ["size", "zone"]
    fields = fields_of(crd)["properties"]
    fields["size"] |= {"maximum": 10, "minimum": -58}
    fields["mode"] = {"type": "string", "enum": ["sync", "async"], "default": "async"}
    fields["limits"]["x-kubernetes-validations"] = [
        {"rule": "self.low <= self.high", "message": "low is above high"},
        {"rule": "self == oldSelf"},
    ]
    fields["users"]["items"]["properties"]["name"]["pattern"] = "^[a-z]+$"
    fields["zone"] = {"type": "string", "default": "a"}
    del fields["legacy"]

    assert findings(compare(crd, "-ojson")) == {
        ("RuleTightened", ".spec"): {"sizeless"},
        ("RuleTightened", ".spec.size"): {"large", "many-59"},
        ("RuleTightened", ".spec.mode"): {"off"},
        ("RuleTightened", ".spec.limits"): {"crossed"},
        ("RuleTightened", ".spec.users[*].name"): {"capital"},
        ("FieldRemoved", ".spec.legacy"): {"legacy"},
        ("DefaultChanged", ".spec.mode"): set(),
        ("DefaultChanged", ".spec.zone"): set(),
        ("RollbackUnsafe", ""): set(),
    }
    assert "low is above high" in compare(crd, "--fail-on=Unknown", status=1)


def test_versions(crd, compare):
    old = crd["spec"]["versions"][0]
    new = copy.deepcopy(old) | {"name": "v2"}

    crd["spec"]["versions"] = [old | {"served": False, "storage": False}, new]
    unserved = findings(compare(crd, "-ojson"))
    crd["spec"]["versions"] = [new]
    removed = findings(compare(crd, "-ojson", "--fail-on=Rejected", status=1))

    assert set(unserved) == {("VersionRemoved", ""), ("RollbackUnsafe", "")}
    assert set(removed) == {("Refused", ""), ("RollbackUnsafe", "")}


def test_without_the_permission_a_rule_is_unchecked(api, widgets, crd, compare, cluster):
    api.create(widgets, {"metadata": {"name": "a"}, "spec": {"size": 1}})
    fields_of(crd)["properties"]["size"]["maximum"] = 10
    reader = cluster.kubeconfig(
        "reader", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    )

    output = compare(crd, "--fail-on=Unknown", kubeconfig=reader, status=1)

    assert "the stored resources were not checked" in output
