"""spec.checks of a rollout, against a real Prometheus and another resource."""

import base64
import socket

import pytest

from harness.pki import Authority
from harness.ports import LOOPBACK, reserve_port
from harness.prometheus import Prometheus
from harness.resources import SECRETS
from harness.rollout import LONG_SOAK, ROLLOUTS, Rollout, condition, waves
from harness.sandbox import Sandbox
from harness.waiting import wait_for


@pytest.fixture(scope="module", autouse=True)
def prometheus(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("prometheus")) as sandbox:
        yield Prometheus(sandbox)


@pytest.fixture
def errors(prometheus, namespace):
    """errors("0.5") sets the test's own series, which begins at 0."""
    prometheus.set(namespace, "0")
    return lambda value: prometheus.set(namespace, value)


@pytest.fixture
def check(prometheus, namespace, errors):
    def check(interval="1s", **fields):
        query = {"url": prometheus.url, "query": prometheus.query(namespace), "failAbove": 0.01}
        return {"name": "errors", "interval": interval, "prometheus": query | fields}

    return check


@pytest.fixture
def names(fleet):
    fleet.controller()
    return set(fleet.populate(2))


def put_secret(fleet, values):
    """In the controller's namespace, under the name of the test's."""
    data = {key: base64.b64encode(value).decode() for key, value in values.items()}
    secret = {"metadata": {"name": fleet.api.namespace}, "data": data}
    fleet.installation.api.apply(SECRETS, secret)


def assert_promotion_changes_nothing(rollout, reason):
    before = rollout.status
    rollout.request("Promote")
    after = wait_for(lambda: rollout.status, "the request to be taken")
    assert (after["phase"], condition(after, "Progressing")["reason"]) == ("Paused", reason)
    assert (after["wave"], after["stage"]) == (before["wave"], before["stage"])


def test_a_check_that_fails_before_a_wave_pauses_until_it_passes(fleet, names, check, errors):
    errors("0.5")
    rollout = fleet.roll_out(checks=[check()], health={"timeout": "1s", "tolerance": "0s"})
    rollout.wait_for_reason("CheckFailing", "errors passes: the query returned 0.5, which is above")
    assert_promotion_changes_nothing(rollout, "CheckFailing")
    rollout.change(health={"timeout": "10m"})
    assert fleet.exposed() == set()
    errors("0.01")
    rollout.wait_for_phase("Completed")
    assert fleet.owned_by("green") == names


def test_a_check_that_rises_in_the_soak_rolls_back(fleet, names, check, errors):
    rollout = fleet.roll_out(checks=[check()], waves=waves(LONG_SOAK), health={"tolerance": "1s"})
    rollout.wait_for_reason("Soaking")
    errors("0.5")
    degraded = condition(rollout.wait_for_phase("RolledBack"), "Degraded")
    assert degraded["reason"] == "CheckFailed"
    assert "the check errors failed for more than 1s: the query returned 0.5" in degraded["message"]
    assert fleet.owned_by("blue") == names
    assert len(fleet.exposed()) == 1


def test_a_soak_does_not_end_on_a_result_from_before_it(fleet, names, check):
    rollout = fleet.roll_out(checks=[check(interval="1h")])
    status = rollout.wait_for_reason("Soaking", "the check errors to be asked once more")
    assert status["wave"] == 1
    assert len(fleet.exposed()) == 1


def test_a_failed_check_is_asked_again_before_its_interval(fleet, names, check, errors):
    errors("0.5")
    rollout = fleet.roll_out(checks=[check(interval="1h")], waves=waves(LONG_SOAK))
    rollout.wait_for_reason("CheckFailing")
    errors("0")
    assert rollout.wait_for_reason("Soaking")["counts"]["moved"] == 1


def test_a_check_that_is_removed_is_no_longer_waited_for(fleet, names, check, errors):
    rollout = fleet.roll_out(checks=[check()], waves=waves(LONG_SOAK))
    rollout.wait_for_reason("Soaking")
    errors("0.5")
    rollout.wait_until(
        lambda status: "errors" in status.get("unhealthyPeriods", {}), "an unhealthy period"
    )
    rollout.change(checks=None)
    assert "unhealthyPeriods" not in wait_for(lambda: rollout.status, "the change to be seen")


def test_a_check_that_cannot_be_evaluated_pauses_a_soak(
    sandbox, fleet, names, prometheus, check, errors
):
    port = reserve_port()
    outage = sandbox.enter_context(Sandbox(sandbox.path("proxy")))
    prometheus.proxy(outage, port)
    rollout = fleet.roll_out(
        checks=[check(url=f"http://{LOOPBACK}:{port}")],
        waves=waves(LONG_SOAK),
        health={"tolerance": "0s"},
    )
    for cause, begin, end in [
        ("the query returned nothing", lambda: errors(None), lambda: errors("0")),
        ("the query returned NaN", lambda: errors("NaN"), lambda: errors("0")),
        ("Prometheus is unreachable", outage.close, lambda: prometheus.proxy(sandbox, port)),
    ]:
        began = rollout.wait_for_reason("Soaking")["soakStartedAt"]
        begin()
        rollout.wait_for_reason("CheckUnavailable", f"errors cannot be evaluated: {cause}")
        assert_promotion_changes_nothing(rollout, "CheckUnavailable")
        end()
        assert rollout.wait_for_reason("Soaking")["soakStartedAt"] > began
    assert len(fleet.exposed()) == 1
    rollout.request("Promote")
    rollout.wait_for_phase("Completed")


def test_a_server_that_never_answers_lets_nothing_move(fleet, names, check):
    with socket.create_server((LOOPBACK, 0)) as silent:
        url = f"http://{LOOPBACK}:{silent.getsockname()[1]}"
        rollout = fleet.roll_out(checks=[check(url=url)])
        rollout.wait_for_reason("AwaitingCheck", "errors: it has had no answer yet")
    rollout.wait_for_reason("CheckUnavailable", "unreachable")
    assert fleet.exposed() == set()


def test_a_promotion_does_not_complete_past_a_check_with_no_answer(fleet, names, check):
    rollout = fleet.roll_out(waves=[{"percent": 100, "soak": "1h"}])
    rollout.wait_for_reason("Soaking")
    with socket.create_server((LOOPBACK, 0)) as silent:
        rollout.change(checks=[check(url=f"http://{LOOPBACK}:{silent.getsockname()[1]}")])
        rollout.request("Promote")
        assert rollout.wait_for_reason("AwaitingCheck")["stage"] == "Finishing"
    assert fleet.default_owner() == "blue"


def test_the_token_and_the_ca_come_from_a_secret(sandbox, fleet, names, prometheus, check):
    authority = Authority(sandbox.path("pki"))
    ca = {"ca.crt": authority.certificate.read_bytes()}
    plain_port, tls_port = reserve_port(), reserve_port()
    plain = prometheus.proxy(sandbox, plain_port)
    tls = prometheus.proxy(sandbox, tls_port, authority.server(), token="right")
    secret = fleet.api.namespace

    rollout = fleet.roll_out(
        checks=[check(url=f"http://{LOOPBACK}:{plain_port}", secretName=secret)]
    )
    rollout.wait_for_reason("CheckUnavailable", f"the Secret {fleet.installation.namespace}/")
    put_secret(fleet, {"token": b"right"})
    rollout.wait_for_reason("CheckUnavailable", "prometheus.url is not https")
    rollout.change(checks=[check(url=f"https://{LOOPBACK}:{tls_port}", secretName=secret)])
    rollout.wait_for_reason("CheckUnavailable", "put its CA in the Secret's ca.crt")
    assert plain == tls == []
    put_secret(fleet, ca | {"token": b"wrong"})
    rollout.wait_for_reason("CheckUnavailable", "Prometheus answered 401")
    assert fleet.exposed() == set()
    put_secret(fleet, ca | {"token": b"right\n"})
    rollout.wait_for_phase("Completed")
    assert set(tls) == {"Bearer wrong", "Bearer right"}


def test_another_resource_must_be_healthy(sandbox, cluster, fleet, names):
    other = cluster.api.within(cluster.create_namespace())
    pinned = {"name": "main", "labels": {"baton.dev/pinned": "true"}}

    def naming(name, healthy, namespace=other.namespace):
        resource = {"name": name, "namespace": namespace, "healthy": [healthy]}
        return [{"name": "store", "interval": "1s", "resource": resource}]

    def report(health):
        other.patch(fleet.resource, "main", {"status": {"health": health}}, "status")

    put_secret(fleet, {"token": b"right"})
    secret = f"secrets/{fleet.api.namespace}"
    rollout = fleet.roll_out(
        checks=naming(secret, ".data.token=x", fleet.installation.namespace),
        waves=waves(LONG_SOAK),
        health={"tolerance": "0s"},
    )
    rollout.wait_for_reason("CheckUnavailable", "may not read a Secret")
    rollout.change(checks=naming("configmaps/main", ".date.health=OK"))
    rollout.wait_for_reason("CheckUnavailable", "ConfigMap has no field .date.health")
    rollout.change(checks=naming("configmaps/main", ".data.health=OK"))
    rollout.wait_for_reason("CheckUnavailable", "needs a role with get on configmaps")
    rollout.change(checks=naming(f"{fleet.resource}/main", ".status.health=OK"))
    rollout.wait_for_reason("CheckUnavailable", "not found")

    other.create(fleet.resource, {"metadata": pinned})
    sandbox.callback(other.delete, fleet.resource, "main")
    rollout.change(checks=naming(f"{fleet.resource}/main", ".status.health!=ERROR"))
    rollout.wait_for_reason("CheckUnavailable", "has no status yet")
    rollout.change(checks=naming(f"{fleet.resource}/main", ".status.health=OK"))
    report("WARN")
    rollout.wait_for_reason("CheckFailing", ".status.health is WARN")
    report("OK")
    assert rollout.wait_for_reason("Soaking")["counts"]["moved"] == 1
    report("ERROR")
    degraded = condition(rollout.wait_for_phase("RolledBack"), "Degraded")
    assert degraded["reason"] == "CheckFailed"
    assert ".status.health is ERROR" in degraded["message"]


def test_flags_make_checks_that_pass(fleet, names, prometheus, baton, errors):
    namespace, query = fleet.api.namespace, prometheus.query(fleet.api.namespace) + "\n# a remark"
    put_secret(fleet, {"ca.crt": fleet.installation.cluster.authority.certificate.read_bytes()})
    baton(
        "rollout", "start", "test", "-n", namespace, "--to=green", "--waves=100%", "--soak=0s",
        "--settle=0s", f"--check-prometheus={prometheus.url}/", f"--check-query={query}",
        "--check-fail-above=0.01", "--check-fail-below=-1", f"--check-secret={namespace}",
        f"--check-resource={fleet.resource}/w0", f"--check-namespace={namespace}",
        "--check-health=Ready", "--check-health=.status.phase!=Failed",
    )  # fmt: skip
    spec = fleet.api.get(ROLLOUTS, "test")["spec"]
    bounds = {"failAbove": 0.01, "failBelow": -1}
    assert [{key: each[key] for key in each.keys() - {"interval"}} for each in spec["checks"]] == [
        {
            "name": "prometheus",
            "prometheus": {"url": f"{prometheus.url}/", "query": query, "secretName": namespace}
            | bounds,
        },
        {
            "name": "resource",
            "resource": {
                "name": f"{fleet.resource}/w0",
                "namespace": namespace,
                "healthy": ["Ready", ".status.phase!=Failed"],
            },
        },
    ]
    Rollout(fleet.api, {"metadata": {"name": "test"}, "spec": spec}).wait_for_phase("Completed")
    assert fleet.owned_by("green") == names


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--check-prometheus=http://localhost --check-query=up", "--check-fail-above or"),
        ("--check-secret=token", "needs --check-prometheus"),
        (
            "--check-prometheus=http://localhost --check-query=up --check-fail-above=nan",
            "not a number",
        ),
        ("--check-resource=main", "RESOURCE/NAME"),
        ("--check-health=Ready", "RESOURCE/NAME"),
        ("--check-resource=widgets/main --check-health=.status.size>1", "--check-health: "),
    ],
)
def test_wrong_flags_are_found_without_a_cluster(sandbox, flags, message):
    refused = sandbox.baton("rollout", "start", "pg", "--to=b", *flags.split(), status=2)
    assert message in refused.stderr
