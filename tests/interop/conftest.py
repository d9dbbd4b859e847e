"""The end-to-end tests' fixtures, and real operators."""

import subprocess
from pathlib import Path

import pytest

from e2e.conftest import *  # noqa: F403
from harness.programs import ROOT
from harness.resources import CRDS
from harness.waiting import wait_for
from interop.upgrade import Upgrade


@pytest.fixture(scope="session")
def programs():
    """The folder with the operators' builds, kopf and etcd."""
    script = ROOT / "scripts/install-interop.sh"
    return Path(subprocess.check_output([script], text=True).strip())


@pytest.fixture
def widgets(cluster, sandbox):
    """The operators' kind. An earlier test's CRD goes only once its finalizers are removed."""
    name = "widgets.interop.example.com"
    wait_for(lambda: not cluster.api.find(CRDS, name), "the earlier CRD to go")
    resource = cluster.create_crd(sandbox, group="interop.example.com")

    def remove_finalizers():
        for widget in cluster.api.list(resource):
            api = cluster.api.within(widget["metadata"]["namespace"])
            api.patch(resource, widget["metadata"]["name"], {"metadata": {"finalizers": None}})

    sandbox.callback(remove_finalizers)
    return resource


@pytest.fixture
def start_go_operator(sandbox, programs, start_sidecar, widgets, namespace):
    """Starts the controller-runtime operator of a version, behind its sidecar."""

    def start(version):
        sidecar = start_sidecar(
            version, [widgets], child_label="widget", election_lease="widget-leader"
        )
        env = {
            "KUBECONFIG": sidecar.kubeconfig,
            "WATCH_NAMESPACE": namespace,
            "ELECTION_NAMESPACE": namespace,
        }
        sandbox.start(f"operator-{version}", [programs / f"operator-{version}"], env)

    return start


@pytest.fixture
def upgrade(api, widgets, baton, audit):
    return Upgrade(api, widgets, baton, audit)
