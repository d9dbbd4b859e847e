"""What a release waits for, and what becomes of claims."""

import json

import pytest

from harness.cluster import unique
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.operator import child
from harness.resources import EVENTS, LEASES, SECRETS, Resource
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
def env(sandbox, cluster, namespace, widgets):
    return HandoffEnv(sandbox, cluster, namespace, widgets)


@pytest.fixture
def wait_for_reason(env, baton):
    """Returns what `baton why` says of w, once it gives that reason."""

    def why(reason):
        answer = json.loads(baton("why", f"{env.resource}/w", "-o", "json").stdout)
        return answer["reason"] == reason and answer

    return lambda reason: wait_for(lambda: why(reason), f"the reason {reason}", interval=0.2)


def set_progressing(api, resource, value):
    conditions = [{"type": "Progressing", "status": str(value)}]
    api.patch(resource, "w", {"status": {"conditions": conditions}}, "status")


def wait_for_event(env, reason):
    selector = f"reason={reason},involvedObject.name=w"
    return wait_for(lambda: env.api.list(EVENTS, fieldSelector=selector), reason)[0]


def start_busy_move(env, **flags):
    """Returns blue, which holds w back, and green, which has claimed it."""
    env.create("w", "blue")
    set_progressing(env.api, env.resource, True)
    blue = env.act_as("blue", busy_when="Progressing=True")
    green = env.act_as("green", **flags)
    env.set_desired_owner("w", "green")
    busy = 'baton_sidecar_waiting_resources{reason="Busy"}'
    wait_for(lambda: blue.metrics()[busy], "blue to hold w back")
    return blue, green


def test_busy_resource_stays_with_an_owner_that_can_still_write(env, wait_for_reason):
    blue, _ = start_busy_move(env)

    why = wait_for_reason("Busy")
    assert "Progressing=True" in why["message"] and why["since"]
    blue.api.create(SECRETS, child("s", env.get("w")))
    set_progressing(blue.api, env.resource, False)

    env.wait_for_owner("w", "green")
    assert env.checker().overlaps() == {}


def test_resource_that_stays_busy_moves_at_the_deadline(env):
    env.create("w", "blue")
    set_progressing(env.api, env.resource, True)
    env.act_as("blue", busy_when="Progressing=True", busy_timeout="1s")
    env.act_as("green")

    env.move("w", "green")

    assert wait_for_event(env, "HandoffOverdue")["type"] == "Warning"
    versions = env.checker().histories["w"].versions
    claim = next(write for write in versions if KEYS.claimant(write.object))
    assert versions[-1].request.received - claim.request.received >= 0.99


def test_resource_that_is_never_quiet_moves_at_the_deadline(env):
    env.create("w", "blue")
    blue = env.act_as("blue", quiet_period="1h", quiet_timeout="1s")
    env.act_as("green")
    set_progressing(blue.api, env.resource, True)

    env.move("w", "green")

    assert env.checker().histories["w"].owners == ["blue", "green"]


def test_claim_is_withdrawn_when_the_desire_changes(env):
    blue, _ = start_busy_move(env)

    env.set_desired_owner("w", "blue")

    wait_for(lambda: not KEYS.claimant(env.get("w")), "green to withdraw")
    set_progressing(blue.api, env.resource, False)
    assert env.checker().histories["w"].owners == ["blue"]


def test_claim_is_ignored_once_its_lease_has_run_out(env, wait_for_reason):
    blue, green = start_busy_move(env, lease_duration="3s", write_timeout="1s")
    green.process.kill()
    blue.process.wait_until(lambda: "green is Silent" in blue.process.output(), "green to be dead")

    set_progressing(blue.api, env.resource, False)

    # A move that begins later ends meanwhile, so w has had ample time to go.
    env.create("later", "blue")
    env.act_as("red")
    env.move("later", "red")
    wait_for_reason("DesiredOwnerSilent")
    assert (env.owner("w"), KEYS.claimant(env.get("w"))) == ("blue", "green")
    blue.api.create(SECRETS, child("s", env.get("w")))


def test_id_with_no_lease_may_speak_the_protocol_itself(env, wait_for_reason):
    def write(labels, claim):
        metadata = {"labels": labels, "annotations": {KEYS.claim_annotation: claim}}
        env.api.patch(env.resource, "w", {"metadata": metadata})

    env.create("w", "blue")
    blue = env.act_as("blue", native_owner="native")
    env.set_desired_owner("w", "native")
    wait_for_reason("DesiredOwnerUnknown")

    write({}, json.dumps({"owner": "native", "claimedAt": "2024-01-01T00:00:00Z"}))
    env.wait_for_owner("w", "native")
    assert KEYS.claimant(env.get("w")) is None

    env.set_desired_owner("w", "blue")
    assert "has no Lease" in wait_for_reason("AwaitingRelease")["message"]
    assert (env.owner("w"), KEYS.claimant(env.get("w"))) == ("native", "blue")
    write({KEYS.owner_label: "blue"}, None)

    blue.api.create(SECRETS, child("s", env.get("w")))
    assert env.checker().histories["w"].owners == ["blue", "native", "blue"]


def break_webhook(env, sandbox, cluster):
    """A webhook hangs up on any write that gives a resource to green. Returns the cure."""

    def hang_up(request):
        if request["object"] and KEYS.owner(request["object"]) == "green":
            raise ConnectionAbortedError

    return SlowWebhook(sandbox, cluster, env.api.namespace, env.resource, hang_up).release


def deny_by_policy(env, sandbox, cluster):
    """Likewise, but the answer is a plain no."""
    name, resource = unique("deny"), env.resource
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
    probe = env.get("w")
    probe["metadata"]["labels"][KEYS.owner_label] = "green"
    path = resource.path(env.api.namespace, "w")
    wait_for(lambda: env.api.request("PUT", path, probe, dryRun="All").status == 422, "a denial")
    return lambda: cluster.api.delete(BINDINGS, name)


@pytest.mark.parametrize("obstruct", [break_webhook, deny_by_policy])
def test_owner_carries_on_while_admission_refuses_the_release(
    env, sandbox, cluster, wait_for_reason, obstruct
):
    widget = env.create("w", "blue")
    cure = obstruct(env, sandbox, cluster)
    blue = env.act_as("blue", write_timeout="3s")
    env.act_as("green")

    env.set_desired_owner("w", "green")

    why = wait_for_reason("ReleaseRefused")
    assert "example.com" in why["message"] and "admission" in why["wayOut"]
    assert "example.com" in wait_for_event(env, "HandoffBlocked")["message"]
    blue.api.create(SECRETS, child("s", widget))
    cure()
    env.wait_for_owner("w", "green")
    assert env.checker().overlaps() == {}


def test_claim_is_withdrawn_when_its_operator_stops_watching(env):
    env.create("w", "self-made")
    green = env.sidecar("green", lease_duration="6s")
    green.watch(LEASES)
    watch = green.watch(env.resource)
    env.set_desired_owner("w", "green")
    wait_for(lambda: KEYS.claimant(env.get("w")), "the claim")

    watch.close()

    wait_for(lambda: not KEYS.claimant(env.get("w")), "the claim to be withdrawn")
