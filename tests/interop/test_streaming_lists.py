"""With a current etcd, client-go fills its caches from a watch and never lists."""

import pytest

from harness.cluster import Cluster


@pytest.fixture
def cluster(sandbox, programs):
    return Cluster(sandbox, etcd=programs / "etcd")


def test_controller_runtime_with_streaming_lists(upgrade, start_go_operator, audit, widgets):
    upgrade.run(start_go_operator)

    for version in ("blue", "green"):
        reads = [r for r in audit.requests(user=version, resource=str(widgets)) if not r.by_baton]
        first = next(r for r in reads if r.verb == "watch")
        assert (first.query.get("sendInitialEvents"), first.status) == ("true", 200)
        # A stream that fails does so after its 200, and client-go then falls back on a list.
        assert [r for r in reads if r.verb == "list"] == []
