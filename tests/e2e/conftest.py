"""One cluster for each pytest worker; a namespace and a sandbox for each test."""

import os
import resource
from functools import partial

import pytest

from harness.cluster import Cluster
from harness.controller import Installation
from harness.programs import baton_program
from harness.resources import DEPLOYMENTS, PODS, REPLICA_SETS
from harness.rollout import Fleet
from harness.sandbox import Sandbox
from harness.sidecar import Sidecar

MEMORY_LIMIT_MIB = 256  # An injected sidecar's.
SANDBOX = pytest.StashKey[Sandbox]()
# The control planes, which take most of the tests' CPU time, then collect garbage less often.
os.environ.setdefault("GOGC", "300")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of each process's log with a failure."""
    report = (yield).get_result()
    if report.failed and SANDBOX in item.stash:
        report.sections += item.stash[SANDBOX].logs()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("cluster")) as sandbox:
        yield Cluster(sandbox)


@pytest.fixture
def cluster(shared_cluster):
    """The worker's cluster, running even if an earlier test left its API server stopped."""
    shared_cluster.start_apiserver()
    return shared_cluster


@pytest.fixture
def sandbox(request, tmp_path):
    with Sandbox(tmp_path) as sandbox:
        request.node.stash[SANDBOX] = sandbox
        yield sandbox


@pytest.fixture
def namespace(cluster, sandbox):
    name = cluster.create_namespace()

    def remove_workloads():
        # A later test's controller manager would see them, as it watches every namespace.
        cluster.start_apiserver()
        for kind in (DEPLOYMENTS, REPLICA_SETS, PODS):
            cluster.api.within(name).delete_all(kind, gracePeriodSeconds=0)

    sandbox.callback(remove_workloads)
    return name


@pytest.fixture
def api(cluster, namespace):
    """The administrator's client, in the test's namespace."""
    return cluster.api.within(namespace)


@pytest.fixture
def audit(cluster):
    """The audit log from the start of the test."""
    return cluster.audit_log()


@pytest.fixture
def kubeconfig(cluster, namespace):
    """The administrator's kubeconfig, whose context names the test's namespace."""
    return cluster.kubeconfig("admin", namespace=namespace)


@pytest.fixture
def baton(sandbox, kubeconfig):
    """Runs a Baton command, which must end with `status=` (0 unless given)."""
    return partial(sandbox.baton, kubeconfig=kubeconfig)


@pytest.fixture
def kubectl(sandbox, kubeconfig):
    return partial(sandbox.kubectl, kubeconfig=kubeconfig)


@pytest.fixture
def widgets(cluster, sandbox):
    """A custom resource that only this test has."""
    return cluster.create_crd(sandbox)


@pytest.fixture
def start_sidecar(sandbox, cluster, namespace):
    """start_sidecar("blue", [widgets], quiet_period="1s") returns a Sidecar that serves."""
    return partial(Sidecar, sandbox, cluster, namespace)


@pytest.fixture(scope="module")
def module_sandbox(shared_cluster, tmp_path_factory):
    """For what one file's tests share on the worker's cluster."""
    shared_cluster.start_apiserver()
    with Sandbox(tmp_path_factory.mktemp("module")) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def rollout_installation(shared_cluster, module_sandbox):
    """The part `rollout`, and a custom resource that it may change, for one file's tests."""
    resource = shared_cluster.create_crd(module_sandbox)
    return Installation(module_sandbox, shared_cluster, "rollout", [resource]), resource


@pytest.fixture
def fleet(sandbox, rollout_installation, namespace):
    installation, resource = rollout_installation
    return Fleet(sandbox, installation, namespace, resource)


@pytest.fixture
def cap(monkeypatch):
    """ASan reserves terabytes of addresses, so under it the cap is on the resident size."""
    if b"__asan_init" in baton_program().read_bytes():
        monkeypatch.setenv(
            "ASAN_OPTIONS", f"hard_rss_limit_mb={MEMORY_LIMIT_MIB}:quarantine_size_mb=1"
        )
        return lambda pid: None
    return lambda pid: resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_LIMIT_MIB << 20,) * 2)
