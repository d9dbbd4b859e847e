"""What a release waits for, and what becomes of claims."""

import json

import pytest

from harness.cluster import unique
from harness.keys import KEYS
from harness.operator import child
from harness.resources import EVENTS, LEASES, SECRETS, Resource
from harness.stage import Stage
from harness.waiting import wait_for
from harness.webhook import SlowWebhook

ADMISSION = "admissionregistration.k8s.io"
POLICIES, BINDINGS = (
    Resource(ADMISSION, "v1", plural, kind, namespaced=False)
    for plural, kind in [
        ("validatingadmissionpolicies", "ValidatingAdmissionPolicy"),
        ("validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding"),
    ]
)


@pytest.fixture
def stage(sandbox, cluster, namespace, widgets):
    return Stage(sandbox, cluster, namespace, widgets)


@pytest.fixture
def wait_for_reason(stage, baton):
    """Returns what `baton why` says of w, once it gives that reason."""

    def why(reason):
        answer = json.loads(baton("why", f"{stage.resource}/w", "-o", "json").stdout)
        return answer["reason"] == reason and answer

    return lambda reason: wait_for(lambda: why(reason), f"the reason {reason}", interval=0.2)


def set_progressing(api, resource, value):
    conditions = [{"type": "Progressing", "status": str(value)}]
    api.patch(resource, "w", {"status": {"conditions": conditions}}, "status")


def wait_for_event(stage, reason):
    selector = f"reason={reason},involvedObject.name=w"
    return wait_for(lambda: stage.api.list(EVENTS, fieldSelector=selector), reason)[0]


def start_busy_move(stage, **flags):
    """Returns blue, which holds w back, and green, which has claimed it."""
    stage.create("w", "blue")
    set_progressing(stage.api, stage.resource, True)
    blue = stage.play("blue", busy_when="Progressing=True")
    green = stage.play("green", **flags)
    stage.desire("w", "green")
    busy = 'baton_sidecar_waiting_resources{reason="Busy"}'
    wait_for(lambda: blue.metrics()[busy], "blue to hold w back")
    return blue, green


def test_busy_resource_stays_with_an_owner_that_can_still_write(stage, wait_for_reason):
    blue, _ = start_busy_move(stage)

    why = wait_for_reason("Busy")
    assert "Progressing=True" in why["message"] and why["since"]
    blue.api.create(SECRETS, child("s", stage.get("w")))
    set_progressing(blue.api, stage.resource, False)

    stage.wait_for_owner("w", "green")
    assert stage.judge().overlaps() == {}


def test_resource_that_stays_busy_moves_at_the_deadline(stage):
    stage.create("w", "blue")
    set_progressing(stage.api, stage.resource, True)
    stage.play("blue", busy_when="Progressing=True", busy_timeout="1s")
    stage.play("green")

    stage.move("w", "green")

    assert wait_for_event(stage, "HandoffOverdue")["type"] == "Warning"
    versions = stage.judge().histories["w"].versions
    claim = next(write for write in versions if KEYS.claimant(write.object))
    assert versions[-1].request.received - claim.request.received >= 0.99


def test_resource_that_is_never_quiet_moves_at_the_deadline(stage):
    stage.create("w", "blue")
    blue = stage.play("blue", quiet_period="1h", quiet_timeout="1s")
    stage.play("green")
    set_progressing(blue.api, stage.resource, True)

    stage.move("w", "green")

    assert stage.judge().histories["w"].owners == ["blue", "green"]


def test_claim_is_withdrawn_when_the_desire_changes(stage):
    blue, _ = start_busy_move(stage)

    stage.desire("w", "blue")

    wait_for(lambda: not KEYS.claimant(stage.get("w")), "green to withdraw")
    set_progressing(blue.api, stage.resource, False)
    assert stage.judge().histories["w"].owners == ["blue"]


def test_claim_is_ignored_once_its_lease_has_run_out(stage, wait_for_reason):
    blue, green = start_busy_move(stage, lease_duration="3s", write_timeout="1s")
    green.process.kill()
    blue.process.wait_until(lambda: "green is Silent" in blue.process.output(), "green to be dead")

    set_progressing(blue.api, stage.resource, False)

    # A move that begins later ends meanwhile, so w has had ample time to go.
    stage.create("later", "blue")
    stage.play("red")
    stage.move("later", "red")
    wait_for_reason("DesiredOwnerSilent")
    assert (stage.owner("w"), KEYS.claimant(stage.get("w"))) == ("blue", "green")
    blue.api.create(SECRETS, child("s", stage.get("w")))


def test_id_with_no_lease_may_speak_the_protocol_itself(stage, wait_for_reason):
    def write(labels, claim):
        metadata = {"labels": labels, "annotations": {KEYS.claim_annotation: claim}}
        stage.api.patch(stage.resource, "w", {"metadata": metadata})

    stage.create("w", "blue")
    blue = stage.play("blue")
    stage.desire("w", "native")
    wait_for_reason("DesiredOwnerUnknown")

    write({}, json.dumps({"owner": "native", "claimedAt": "2024-01-01T00:00:00Z"}))
    stage.wait_for_owner("w", "native")
    assert KEYS.claimant(stage.get("w")) is None

    stage.desire("w", "blue")
    assert "has no Lease" in wait_for_reason("AwaitingRelease")["message"]
    assert (stage.owner("w"), KEYS.claimant(stage.get("w"))) == ("native", "blue")
    write({KEYS.owner_label: "blue"}, None)

    blue.api.create(SECRETS, child("s", stage.get("w")))
    assert stage.judge().histories["w"].owners == ["blue", "native", "blue"]


def break_webhook(stage, sandbox, cluster):
    """A webhook hangs up on any write that gives a resource to green. Returns the cure."""

    def hang_up(request):
        if request["object"] and KEYS.owner(request["object"]) == "green":
            raise ConnectionAbortedError

    return SlowWebhook(sandbox, cluster, stage.api.namespace, stage.resource, hang_up).release


def deny_by_policy(stage, sandbox, cluster):
    """Likewise, but the answer is a plain no."""
    name, resource = unique("deny"), stage.resource
    rule = {"apiGroups": [resource.group], "apiVersions": ["*"], "resources": ["*"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["UPDATE"]}]},
        "validations": [
            {
                "expression": f"object.metadata.labels['{KEYS.owner_label}'] != 'green'",
                "message": "ask example.com first",
            }
        ],
    }
    cluster.api.create(POLICIES, {"metadata": {"name": name}, "spec": spec})
    sandbox.callback(cluster.api.delete, POLICIES, name)
    spec = {"policyName": name, "validationActions": ["Deny"]}
    cluster.api.create(BINDINGS, {"metadata": {"name": name}, "spec": spec})
    probe = stage.get("w")
    probe["metadata"]["labels"][KEYS.owner_label] = "green"
    path = resource.path(stage.api.namespace, "w")
    wait_for(lambda: stage.api.request("PUT", path, probe, dryRun="All").status == 422, "a denial")
    return lambda: cluster.api.delete(BINDINGS, name)


@pytest.mark.parametrize("obstruct", [break_webhook, deny_by_policy])
def test_owner_carries_on_while_admission_refuses_the_release(
    stage, sandbox, cluster, wait_for_reason, obstruct
):
    widget = stage.create("w", "blue")
    cure = obstruct(stage, sandbox, cluster)
    blue = stage.play("blue", write_timeout="3s")
    stage.play("green")

    stage.desire("w", "green")

    why = wait_for_reason("ReleaseRefused")
    assert "example.com" in why["message"] and "admission" in why["wayOut"]
    assert "example.com" in wait_for_event(stage, "HandoffBlocked")["message"]
    blue.api.create(SECRETS, child("s", widget))
    cure()
    stage.wait_for_owner("w", "green")
    assert stage.judge().overlaps() == {}


def test_claim_is_withdrawn_when_its_operator_stops_watching(stage):
    stage.create("w", "self-made")
    green = stage.sidecar("green", lease_duration="6s")
    green.watch(LEASES)
    watch = green.watch(stage.resource)
    stage.desire("w", "green")
    wait_for(lambda: KEYS.claimant(stage.get("w")), "the claim")

    watch.close()

    wait_for(lambda: not KEYS.claimant(stage.get("w")), "the claim to be withdrawn")
