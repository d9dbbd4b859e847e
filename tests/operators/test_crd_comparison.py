"""The comparison of CRDs, on those of real releases. No operator runs."""

import json

import pytest
import yaml

from harness.cluster import Cluster
from harness.resources import CRDS, Resource
from harness.sandbox import Sandbox
from harness.waiting import wait_for
from operators.cloudnative_pg import CLUSTERS
from operators.prometheus_operator import PROMETHEUSES, PrometheusOperator
from operators.test_upgrade import CNPG, OPERATORS

ROLES = Resource(CLUSTERS.group, "v1", "databaseroles", "DatabaseRole")
RULES = {"x-kubernetes-validations", "enum", "pattern", "minimum", "maximum"}


class Loader(yaml.CSafeLoader):
    """PyYAML gives a bare "=" a type of its own."""


Loader.add_constructor("tag:yaml.org,2002:value", Loader.construct_yaml_str)


def crds_of(operator, release):
    objects = yaml.load_all(operator.manifest(release), Loader)
    return [each for each in objects if each and each["kind"] == CRDS.kind]


def without_rules(value, is_field_map=False):
    """As if an earlier release had checked nothing, so that every real rule is new."""
    if isinstance(value, list):
        return [without_rules(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: without_rules(each, key == "properties" and not is_field_map)
        for key, each in value.items()
        if is_field_map or key not in RULES
    }


class Comparison:
    def __init__(self, sandbox, operator, installed):
        self.sandbox, self.operator, self.cluster = sandbox, operator, Cluster(sandbox)
        self.api = self.cluster.api.within("default")
        for crd in installed:
            self.api.create(CRDS, crd)

    def store(self, kind, obj):
        wait_for(lambda: self.api.answers(kind.path()), f"{kind} to be served")
        self.api.create(kind, obj)

    def findings(self, release):
        manifest = self.operator.manifest(release)
        command = ("preview", "-f-", "--crds-only", "-ojson")
        output = self.sandbox.baton(*command, kubeconfig=self.cluster.admin, input=manifest).stdout
        findings = json.loads(output)["crds"]
        assert [each for each in findings if "unchecked" in each] == []
        return findings


@pytest.fixture
def sandbox(tmp_path, operator):
    if reason := operator.unavailable():
        pytest.skip(reason)
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def named(findings):
    return {
        (each["type"], each["path"], resource["name"])
        for each in findings
        for resource in each["resources"]
    }


def role(name, **spec):
    return {"metadata": {"name": name}, "spec": {"cluster": {"name": "db"}, "name": name} | spec}


@pytest.mark.parametrize("operator", OPERATORS, ids=str)
def test_every_real_rule_names_only_what_breaks_it(sandbox, operator):
    if not (crds := crds_of(operator, operator.old)):
        pytest.skip(f"{operator} registers its CRDs itself, so its manifest has none")
    comparison = Comparison(sandbox, operator, without_rules(crds))
    for kind, obj in operator.objects("valid", 1):
        comparison.store(kind, obj)
    expected = set()
    if operator is CNPG:
        comparison.store(ROLES, role("app"))
        comparison.store(ROLES, role("postgres"))
        comparison.store(CLUSTERS, {"metadata": {"name": "none"}, "spec": {"instances": 0}})
        expected = {
            ("RuleTightened", ".spec", "postgres"),
            ("RuleTightened", ".spec.instances", "none"),
        }

    findings = comparison.findings(operator.new)

    assert sum(each["type"] == "RuleTightened" for each in findings) > 10
    assert named(findings) == expected


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_going_back_names_what_has_a_newer_field(sandbox, operator):
    comparison = Comparison(sandbox, operator, crds_of(operator, operator.new))
    comparison.store(ROLES, role("plain"))
    comparison.store(ROLES, role("generated", password={"mode": "generate"}))

    assert comparison.findings(operator.new) == []
    assert named(comparison.findings(operator.old)) == {
        ("FieldRemoved", ".spec.password", "generated")
    }


@pytest.mark.parametrize("operator", [PrometheusOperator()], ids=str)
def test_a_release_that_tightens_a_rule(sandbox, operator):
    comparison = Comparison(sandbox, operator, crds_of(operator, operator.old))
    for name, limit in (("positive", 1), ("negative", -1)):
        comparison.store(PROMETHEUSES, {"metadata": {"name": name}, "spec": {"sampleLimit": limit}})

    assert named(comparison.findings(operator.new)) == {
        ("RuleTightened", ".spec.sampleLimit", "negative")
    }
