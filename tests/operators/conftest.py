"""The suite's own network, and an environment for each run."""

import itertools
from contextlib import contextmanager

import pytest

from e2e.conftest import SANDBOX, pytest_runtest_makereport  # noqa: F401
from harness.kubelet import Network
from harness.sandbox import Sandbox
from operators.operator_env import OperatorEnv

NETWORK = pytest.StashKey[Network]()


def pytest_configure(config):
    config.stash[NETWORK] = Network()


@pytest.fixture
def new_env(request, tmp_path):
    """`with new_env(operator) as env` has a cluster of its own."""
    serial = itertools.count(1)

    @contextmanager
    def start(operator, installer=None):
        if reason := operator.unavailable():
            pytest.skip(reason)
        with Sandbox(tmp_path / str(next(serial))) as sandbox:
            request.node.stash[SANDBOX] = sandbox
            yield OperatorEnv(sandbox, request.config.stash[NETWORK], operator, installer)

    return start
