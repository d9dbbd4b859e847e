"""Writes an OLM bundle that holds what `baton install` prints. Other flags go to that command."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

Object = dict[str, Any]

PACKAGE = "baton"
CRD = "CustomResourceDefinition"
SUMMARY = "Upgrades Kubernetes operators, and the things they run, one resource at a time"
ANNOTATIONS = {
    f"operators.operatorframework.io.bundle.{key}.v1": value
    for key, value in {
        "mediatype": "registry+v1",
        "manifests": "manifests/",
        "metadata": "metadata/",
        "package": PACKAGE,
        "channels": "alpha",
        "channel.default": "alpha",
    }.items()
}


def run(*command: str) -> str:
    """Its output. If it fails, it has said why."""
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout


def take(objects: list[Object], kind: str, name: str | None = None) -> Object:
    found = next(o for o in objects if o["kind"] == kind and name in (None, o["metadata"]["name"]))
    objects.remove(found)
    return found


def take_permissions(objects: list[Object], kind: str) -> list[Object]:
    """OLM makes and binds these roles itself. It cannot make an aggregated one."""
    permissions = []
    for role in [o for o in objects if o["kind"] == kind and "rules" in o]:
        name = role["metadata"]["name"]
        if any(o["kind"] == f"{kind}Binding" and o["metadata"]["name"] == name for o in objects):
            (account,) = take(objects, f"{kind}Binding", name)["subjects"]
            rules = take(objects, kind, name)["rules"]
            permissions.append({"serviceAccountName": account["name"], "rules": rules})
    return permissions


def owned(crd: Object) -> Object:
    (version,) = (each for each in crd["spec"]["versions"] if each["storage"])
    kind = crd["spec"]["names"]["kind"]
    return {
        "name": crd["metadata"]["name"],
        "version": version["name"],
        "kind": kind,
        "displayName": kind,
        "description": version["schema"]["openAPIV3Schema"]["description"],
    }


def take_service_version(objects: list[Object], version: str) -> Object:
    """The ClusterServiceVersion. What it stands for is taken out of `objects`."""
    namespace = take(objects, "Namespace")["metadata"]["name"]
    take(objects, "ServiceAccount")
    deployment = take(objects, "Deployment")
    metadata, spec = deployment["metadata"], deployment["spec"]
    image = spec["template"]["spec"]["containers"][0]["image"]
    strategy = {
        # OLM gives each of these OPERATOR_CONDITION_NAME, and the permissions that the gate needs.
        "deployments": [{"name": metadata["name"], "label": metadata["labels"], "spec": spec}],
        "permissions": take_permissions(objects, "Role"),
        "clusterPermissions": take_permissions(objects, "ClusterRole"),
    }
    modes = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"]
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {
            "name": f"{PACKAGE}.v{version}",
            "annotations": {
                "containerImage": image,
                "description": SUMMARY,
                "olm.skipRange": f"<{version}",
                "operatorframework.io/suggested-namespace": namespace,
            },
        },
        "spec": {
            "displayName": "Baton",
            "description": f"{SUMMARY}. Install it in the namespace {namespace}.",
            "version": version,
            "maturity": "alpha",
            "provider": {"name": "Baton"},
            # In any other mode, OLM would grant the Roles in further namespaces.
            "installModes": [{"type": m, "supported": m == "OwnNamespace"} for m in modes],
            "customresourcedefinitions": {"owned": [owned(o) for o in objects if o["kind"] == CRD]},
            "relatedImages": [{"name": PACKAGE, "image": image}],
            "install": {"strategy": "deployment", "spec": strategy},
        },
    }


def write(folder: Path, objects: list[Object]) -> None:
    files = {f"manifests/{o['metadata']['name']}.{o['kind'].lower()}.yaml": o for o in objects}
    files["metadata/annotations.yaml"] = {"annotations": ANNOTATIONS}
    # An earlier bundle may have had more parts.
    shutil.rmtree(folder / "manifests", ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False))
    labels = "".join(f"LABEL {key}={value}\n" for key, value in ANNOTATIONS.items())
    copies = "COPY manifests /manifests/\nCOPY metadata /metadata/\n"
    (folder / "Dockerfile").write_text(f"FROM scratch\n{labels}{copies}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--baton", required=True, help="the program")
    parser.add_argument("--image", required=True, help="Baton's image")
    parser.add_argument("--into", required=True, type=Path, help="the bundle's folder")
    options, flags = parser.parse_known_args()

    manifests = run(options.baton, "install", f"--image={options.image}", *flags)
    objects = list(yaml.safe_load_all(manifests))
    if any(o["kind"] == "DaemonSet" for o in objects):
        parser.error("a bundle cannot hold a DaemonSet; leave out --agent, and see docs/deploy.md")
    version = run(options.baton, "version").split()[1]
    service_version = take_service_version(objects, version)
    write(options.into, [service_version, *objects])
    print(f"Wrote {service_version['metadata']['name']} to {options.into}")


if __name__ == "__main__":
    main()
