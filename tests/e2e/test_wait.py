"""`baton wait` on a kind that is not Baton's."""

import pytest


@pytest.fixture
def report(api, widgets):
    api.create(widgets, "a")

    def report(available="True", observed="2", generation=1, more=()):
        conditions = [{"type": "Available", "status": available, "message": "\x1b[2J"}, *more]
        status = {"targetVersion": "2", "observedVersion": observed, "conditions": conditions}
        api.patch(widgets, "a", {"status": status | {"observedGeneration": generation}}, "status")

    return report


@pytest.fixture
def start_wait(sandbox, kubeconfig, widgets):
    def start_wait():
        command = sandbox.start_baton("wait", f"{widgets}/a", f"--kubeconfig={kubeconfig}")
        command.wait_until(lambda: "waiting for widgets/a" in command.output(), "the wait")
        return command

    return start_wait


def test_each_part_of_the_rule_holds_it_up(api, baton, widgets, report):
    def lack():
        return baton("wait", f"{widgets}/a", "--timeout=50ms", status=1).stderr

    assert "timed out after 50ms waiting for widgets/a: status.targetVersion is not set" in lack()
    report(observed="")
    assert "2 is not yet in place" in lack()
    # What these mean together is known only for Baton's kinds.
    stuck = [{"type": "Degraded", "status": "True"}, {"type": "Progressing", "status": "False"}]
    report(observed="1", more=stuck)
    assert "timed out after 50ms waiting for widgets/a: 1 is in place, and 2 is wanted" in lack()
    report(available="False")
    assert "Available is False: \\x1b[2J" in lack()
    report()
    assert baton("wait", widgets, "a").stdout == "widgets/a is complete at 2\n"
    api.patch(widgets, "a", {"spec": {"size": 2}})
    assert "no controller has looked at the current spec" in lack()


def test_it_outlasts_a_restart_of_the_api_server(cluster, report, start_wait):
    report(observed="1")
    command = start_wait()
    cluster.stop_apiserver(kill=True)
    command.wait_until(lambda: "may be out of date" in command.output(), "word of the outage")
    cluster.start_apiserver()
    report()
    assert command.wait() == 0


def test_a_deleted_or_missing_object_ends_it(api, baton, widgets, report, start_wait):
    command = start_wait()
    api.delete(widgets, "a")
    assert command.wait() == 1
    assert 'Widget "a" was deleted' in command.output()
    assert "not found in the namespace" in baton("wait", f"{widgets}/a", status=1).stderr


def test_it_names_a_missing_right(sandbox, cluster, namespace, widgets, report):
    rule = {"apiGroups": [widgets.group], "resources": [widgets.plural], "verbs": ["get", "list"]}
    reader = cluster.kubeconfig("reader", [rule], namespace=namespace)
    result = sandbox.baton("wait", f"{widgets}/a", kubeconfig=reader, status=1)
    assert f"you may not watch {widgets}" in result.stderr
