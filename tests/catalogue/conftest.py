"""One cluster and one controller, on which all the chosen entries run at the same time."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from catalogue.case import Case
from catalogue.pods import run_pods
from catalogue.reconciler import Reconciler
from catalogue.steps import GROUP, KINDS, RELICS
from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.resources import CRDS, DEPLOYMENTS, STATEFUL_SETS
from harness.sandbox import Sandbox

os.environ.setdefault("GOGC", "300")
CORE = {"configmaps", "secrets", "events", "namespaces", "pods"}


def rbac_without(kind):
    groups = [GROUP, "apps", "coordination.k8s.io", "apiextensions.k8s.io", "baton.dev"]
    return [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": sorted(CORE - {kind.plural}), "verbs": ["*"]},
    ]


def install(sandbox):
    cluster = Cluster(sandbox)
    for kind in KINDS:
        cluster.create_crd(sandbox, kind.kind, group=GROUP)
    removal = [{"op": "remove", "path": "/spec/versions/0/subresources"}]
    cluster.api.patch(CRDS, str(RELICS), removal, style="json")
    controller = Controller(sandbox, Installation(sandbox, cluster, "rollout", KINDS))
    controller.wait_until_leading()
    for kind in (STATEFUL_SETS, DEPLOYMENTS):
        Reconciler(sandbox, cluster.admin, None, kind, [run_pods])
    return cluster


def finish(case, prepared):
    """Stops the case's processes as soon as it has ended, to leave the CPU to the others."""
    with case.sandbox:
        prepared.result()
        return case.run()


@pytest.fixture(scope="session")
def cases(request, tmp_path_factory):
    """Each case and its future Outcome, by the entry's name."""
    chosen = [getattr(item, "callspec", None) for item in request.session.items]
    entries = [each.params["entry"] for each in chosen if each and "entry" in each.params]
    folder = tmp_path_factory.mktemp("all")
    with ThreadPoolExecutor(len(entries)) as pool, Sandbox(folder) as shared:
        cluster = install(shared)
        upstreams = {
            kind: cluster.kubeconfig("operator", kind and rbac_without(kind))
            for kind in {entry.forbidden for entry in entries}
        }
        cases = [
            Case(Sandbox(tmp_path_factory.mktemp(entry.name)), cluster, upstreams, entry)
            for entry in entries
        ]
        # Starting takes most of the CPU time, so no rollout begins before all have started.
        with ThreadPoolExecutor(6) as starter:
            prepared = [starter.submit(case.prepare) for case in cases]
        yield {
            case.entry.name: (case, pool.submit(finish, case, started))
            for case, started in zip(cases, prepared, strict=True)
        }


@pytest.fixture
def outcome(cases, entry):
    case, future = cases[entry.name]
    future.exception()
    print(case.history())
    for title, text in case.sandbox.logs(8):
        print(f"{title}\n{text}")
    return future.result()
