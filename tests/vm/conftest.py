"""The suite's own network, and a cluster whose nodes are virtual machines."""

import subprocess
from pathlib import Path

import pytest

from e2e.conftest import SANDBOX, pytest_runtest_makereport, sandbox  # noqa: F401
from harness.kubelet import Network
from harness.programs import ROOT
from harness.sandbox import Sandbox
from vm.vm_cluster import VmCluster

FOLDERS = pytest.StashKey[dict]()


def pytest_configure(config):
    """The scripts may download, so they run before the process leaves the machine's network."""
    config.stash[FOLDERS] = {
        name: Path(
            subprocess.check_output([ROOT / f"scripts/install-{name}.sh"], text=True).strip()
        )
        for name in ("vm", "interop")
    }
    Network()


@pytest.fixture(scope="session")
def disk(pytestconfig):
    """The folder with the guests' kernel and disk, and the programs of their pods."""
    return pytestconfig.stash[FOLDERS]["vm"]


@pytest.fixture(scope="session")
def programs(pytestconfig):
    """The folder with the operator's builds and etcd."""
    return pytestconfig.stash[FOLDERS]["interop"]


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory, disk, programs):
    with Sandbox(tmp_path_factory.mktemp("vm")) as own:
        yield VmCluster(own, disk, programs)


@pytest.fixture
def vms(request, module_cluster):
    request.node.stash[SANDBOX] = module_cluster.sandbox
    return module_cluster
