"""The manifests in the README, docs/ and examples/, as the API server takes them."""

import re
import textwrap

import pytest
import yaml

from harness.controller import Installation
from harness.programs import ROOT
from harness.sandbox import Sandbox

FENCED = re.compile(r"^( *)```ya?ml\n(?P<text>.*?)^\1```", re.M | re.S)
HEREDOC = re.compile(r"<< ?'?(\w+)'?[^\n]*\n(?P<text> *apiVersion:.*?)^ *\1$", re.M | re.S)


def texts():
    examples = ROOT / "examples"
    for path in sorted(examples.rglob("*.y*ml")):
        yield str(path.relative_to(ROOT)), path.read_text()
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *examples.rglob("*.md")]):
        page = path.read_text()
        for block in [*FENCED.finditer(page), *HEREDOC.finditer(page)]:
            line = page.count("\n", 0, block.start()) + 1
            yield f"{path.relative_to(ROOT)}:{line}", textwrap.dedent(block["text"])


# A fragment, such as one container or a chart's values, names no apiVersion.
MANIFESTS = {place: text for place, text in texts() if re.search(r"^apiVersion:", text, re.M)}


@pytest.fixture(scope="module")
def dry_run(shared_cluster, tmp_path_factory):
    shared_cluster.start_apiserver()
    with Sandbox(tmp_path_factory.mktemp("manifests")) as sandbox:
        Installation(sandbox, shared_cluster, "rollout,migration,hosted,node")
        namespace = shared_cluster.create_namespace()

        def run(text, status=0):
            objects = list(filter(None, yaml.safe_load_all(text)))
            for obj in objects:
                obj.get("metadata", {}).pop("namespace", None)
            return sandbox.kubectl(
                "apply", "--server-side", "--force-conflicts", "--dry-run=server",
                "--validate=strict", "-n", namespace, "-f-",
                input=yaml.safe_dump_all(objects), kubeconfig=shared_cluster.admin, status=status,
            )  # fmt: skip

        yield run


@pytest.mark.parametrize("place", MANIFESTS)
def test_the_api_server_accepts(dry_run, place):
    result = dry_run(MANIFESTS[place])
    assert result.stderr == "" and "(server dry run)" in result.stdout


def test_the_search_finds_each_kind_and_a_mistyped_field_is_refused(dry_run):
    for kind in ("OperatorRollout", "GroupMigration", "HostedCluster", "NodeRollout", "Deployment"):
        text = next(text for text in MANIFESTS.values() if f"\nkind: {kind}\n" in text)
        assert "sepc" in dry_run(text.replace("\nspec:", "\nsepc: {}\nspec:"), status=1).stderr
