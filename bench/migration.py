"""Migrating many resources, each with a child, beside the same writes sent bare."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

from common import LONG, Bench, peak_mib, say
from figure import Figure
from fixtures import Write, bare_rate, create_resources

from harness.api import Api
from harness.controller import Controller, Installation
from harness.migration import MIGRATIONS, migration_spec, owner_uids, uid
from harness.resources import CONFIG_MAPS, Resource, owner_reference
from harness.sandbox import Sandbox


def create_families(api: Api, kind: Resource, count: int) -> None:
    def create_child(parent: dict[str, Any]) -> None:
        metadata = {
            "name": parent["metadata"]["name"],
            "ownerReferences": [owner_reference(parent)],
        }
        api.create(CONFIG_MAPS, {"metadata": metadata})

    create_resources(api, kind, count, "blue")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create_child, api.list(kind)))


def bare_writes(obj: dict[str, Any], old: Resource, new: Resource) -> list[Write]:
    """Copy it, copy its status, re-parent its child, lift the copy's hold, and mark it."""
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    head = {"apiVersion": new.api_version, "kind": new.kind}
    marks = {"annotations": {"example.com/from": uid(obj), "example.com/held": "true"}}
    metadata = {"name": name, "labels": obj["metadata"]["labels"]} | marks
    owners = [head | {"name": name, "uid": "$UID", "controller": True}]
    lift = {"metadata": {"annotations": {"example.com/held": None}}}
    return [
        ("POST", new.path(namespace), head | {"metadata": metadata, "spec": obj["spec"]}),
        ("PATCH", new.path(namespace, name, "status"), {"status": obj["status"]}),
        ("PATCH", CONFIG_MAPS.path(namespace, name), {"metadata": {"ownerReferences": owners}}),
        ("PATCH", new.path(namespace, name), lift),
        ("PATCH", old.path(namespace, name), {"metadata": {"annotations": {"to": "$UID"}}}),
    ]


def migrate(
    bench: Bench, installation: Installation, api: Api, old: Resource, new: Resource
) -> float:
    with Sandbox(bench.sandbox.path("migration")) as sandbox:
        sandbox.callback(installation.clear)
        controller = Controller(sandbox, installation)
        controller.wait_until_leading()
        spec = migration_spec(old, new, children=[str(CONFIG_MAPS)])
        began = time.monotonic()
        api.create(MIGRATIONS, {"metadata": {"name": "bench"}, "spec": spec})
        wait = ["wait", "groupmigration/bench", f"--timeout={LONG}s"]
        sandbox.baton(*wait, kubeconfig=installation.cluster.admin, timeout=LONG)
        seconds = time.monotonic() - began
        say(f"The controller's peak memory was {peak_mib(controller.process.pid):.1f} MiB")
    heirs = {child["metadata"]["name"]: owner_uids(child) for child in api.list(CONFIG_MAPS)}
    assert heirs == {copy["metadata"]["name"]: [uid(copy)] for copy in api.list(new)}
    return seconds


def run(bench: Bench) -> list[Figure]:
    cluster, count = bench.cluster(), bench.count(10_000)
    api, bare_api = (cluster.api.within(cluster.create_namespace()) for _ in range(2))
    # Each round moves the last one's copies on, to a further group.
    kinds, bare_kinds = (
        [cluster.create_crd(bench.sandbox) for _ in range(bench.rounds + 1)] for _ in range(2)
    )
    # After the kinds, so that its removal does not wait behind that of all their resources.
    installation = Installation(bench.sandbox, cluster, "migration")
    create_families(api, kinds[0], count)
    create_families(bare_api, bare_kinds[0], count // 4)

    measure = f"Migrating {count:,} resources with a child each"
    figure = Figure(measure, "/s", "the same writes, bare", 0.7, "higher")
    for (old, new), (bare_old, bare_new) in zip(pairwise(kinds), pairwise(bare_kinds), strict=True):
        chains = [bare_writes(obj, bare_old, bare_new) for obj in bare_api.list(bare_old)]
        rate = bare_rate(bench.sandbox, cluster, chains)
        figure.add(count / migrate(bench, installation, api, old, new), rate)
    return [figure]
