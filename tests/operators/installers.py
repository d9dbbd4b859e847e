"""The tools with which users install and upgrade an operator. Each is the real program."""

import os
from pathlib import Path

import yaml

from harness.programs import tool
from harness.resources import NAMESPACES, Resource
from operators.operator_base import BUILT

OLM_VARIABLE = "BATON_OLM"

_OLM = "operators.coreos.com"
CSVS = Resource(_OLM, "v1alpha1", "clusterserviceversions", "ClusterServiceVersion")
OPERATOR_GROUPS = Resource(_OLM, "v1", "operatorgroups", "OperatorGroup")


def objects_of(manifest):
    return [each for each in yaml.load_all(manifest, yaml.CSafeLoader) if each]


def manifest_of(objects):
    return yaml.dump_all(objects, Dumper=yaml.CSafeDumper)


class Helm:
    """Its chart holds the manifest. Like the operators' own charts, it leaves the CRDs behind."""

    def __init__(self, env):
        self._env = env
        self._chart = env.sandbox.path("chart")
        (self._chart / "templates").mkdir(parents=True)
        (self._chart / "Chart.yaml").write_text("{apiVersion: v2, name: operator, version: 1.0.0}")
        (self._chart / "templates/all.yaml").write_text('{{ .Files.Get "manifest.yaml" }}')

    def run(self, command, *arguments):
        env = self._env
        argv = [tool("helm"), command, "operator", *arguments, "-n", env.operator.namespace]
        return env.sandbox.run(argv, {"KUBECONFIG": env.cluster.admin}, timeout=180).stdout

    def apply(self, manifest):
        objects = [each for each in objects_of(manifest) if each["kind"] != "Namespace"]
        for crd in (each for each in objects if each["kind"] == "CustomResourceDefinition"):
            crd["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
        (self._chart / "manifest.yaml").write_text(manifest_of(objects))
        self.run("upgrade", self._chart, "--install", "--create-namespace")


class Flux:
    """The apply and prune of Flux's kustomize-controller."""

    def __init__(self, env):
        self._env, self._applied = env, ()

    def apply(self, manifest):
        """Returns the objects that it had to create, change or delete."""
        env, path = self._env, self._env.sandbox.path("manifest.yaml")
        path.write_text(manifest)
        argv = [BUILT / "flux-apply", path, *self._applied]
        output = env.sandbox.run(argv, {"KUBECONFIG": env.cluster.admin}, timeout=180).stdout
        self._applied = (path,)
        return [line for line in output.splitlines() if not line.startswith("unchanged ")]


class Olm:
    """OLM's operator runs the Deployment. kubectl applies the rest, as an InstallPlan would.

    BATON_OLM names the program `olm`, which has its CRDs in the folder `crds` beside it.
    """

    def __init__(self, env):
        program = Path(os.environ[OLM_VARIABLE])
        self._env, self._serial, self.csv = env, 0, None
        env.kubectl("create", "-f", program.parent / "crds")
        env.kubectl("wait", "--for=condition=Established", "crd", "--all")
        env.api.create(NAMESPACES, env.operator.namespace)
        spec = {"targetNamespaces": [env.operator.namespace]}
        env.operator_api.create(OPERATOR_GROUPS, {"metadata": {"name": "operator"}, "spec": spec})
        argv = [program, "--writeStatusName=", "--writePackageServerStatusName="]
        env.sandbox.start("olm", argv, {"KUBECONFIG": env.cluster.admin})

    def apply(self, manifest):
        env, objects = self._env, objects_of(manifest)
        (deployment,) = (each for each in objects if each["kind"] == "Deployment")
        objects.remove(deployment)
        env.kubectl("apply", "--server-side", "-f-", input=manifest_of(objects))
        metadata = deployment["metadata"]
        entry = {"name": metadata["name"], "label": metadata["labels"], "spec": deployment["spec"]}
        self._serial += 1
        spec = {
            "displayName": "Operator",
            "version": f"{self._serial}.0.0",
            "installModes": [{"type": "OwnNamespace", "supported": True}],
            "install": {"strategy": "deployment", "spec": {"deployments": [entry]}},
        } | ({"replaces": self.csv} if self.csv else {})
        self.csv = f"operator.v{self._serial}.0.0"
        env.operator_api.create(CSVS, {"metadata": {"name": self.csv}, "spec": spec})

    def phases(self):
        found = self._env.operator_api.list(CSVS)
        return {each["metadata"]["name"]: each.get("status", {}).get("phase") for each in found}
