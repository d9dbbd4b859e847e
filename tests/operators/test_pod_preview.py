"""`baton preview` of real operators, in a pod, beside the running version."""

import json
import signal

import pytest

from harness.resources import CONFIG_MAPS, JOBS, LEASES, NETWORK_POLICIES, PODS, SECRETS
from operators.fleet import FIRST_WAVE, Fleet
from operators.operator_env import BATON_IMAGE, PATIENCE
from operators.rollout import Rollout
from operators.test_upgrade import CNPG, OPERATORS


def arguments(env, release):
    operator, manifest = env.operator, env.sandbox.path("manifest.yaml")
    manifest.write_text(operator.manifest(release))
    kinds = () if operator.has_profile else (f"--resource={operator.kinds[0]}", "--profile=none")
    place = ("-n", operator.namespace, f"--workload={operator.deployment}")
    return ("preview", f"-f{manifest}", f"--image={BATON_IMAGE}", *place, *kinds)


def leftovers(env):
    kinds = (JOBS, PODS, SECRETS, CONFIG_MAPS, NETWORK_POLICIES)
    found = (each for kind in kinds for each in env.operator_api.list(kind))
    return [name for each in found if "baton-preview" in (name := each["metadata"]["name"])]


def leaders(env):
    leases = env.operator_api.list(LEASES)
    return {each["metadata"]["name"]: each["spec"].get("holderIdentity") for each in leases}


def preview(env, release):
    audit, before = env.cluster.audit_log(), (leaders(env), env.pods_of(env.operator.old))
    output = env.baton(*arguments(env, release), "-ojson").stdout
    addresses = {pod.address for pod in env.kubelet.pods if "baton-preview" in pod.name}
    sent = [each for each in audit.requests() if each.source in addresses]
    assert sent
    assert [each for each in sent if each.accepted_write and "reviews" not in each.resource] == []
    assert (leaders(env), env.pods_of(env.operator.old)) == before
    assert leftovers(env) == []
    result = json.loads(output)
    print(*(each for each in result["resources"] if each["verdict"] != "Unchanged"), sep="\n")
    print(*result["otherChanges"], *result["notes"], sep="\n")
    return result


@pytest.mark.parametrize("operator", OPERATORS, ids=str)
def test_preview_says_what_the_rollout_then_does(new_env, operator):
    with new_env(operator) as env:
        fleet = Fleet(env, names=FIRST_WAVE)
        operator.create_spared(env)

        env.say("preview the running version")
        running = preview(env, operator.old)
        expected = "Unknown" if operator.preview_blocks_it else "Unchanged"
        assert {each["verdict"] for each in running["resources"]} == {expected}
        assert running["crds"] == []

        env.say("preview the new version")
        result = preview(env, operator.new)
        verdicts = {(e["resource"], e["name"]): e["verdict"] for e in result["resources"]}
        assert [each for each in result["crds"] if each["resources"] or "unchecked" in each] == []

        def pods():
            faked = [pod for pod in env.kubelet.pods if pod.fake and not pod.fake.completes]
            return {
                key: {p.uid for p in faked if not p.gone and operator.has_pod(*key, p.name)}
                for key in verdicts
            }

        env.say("roll out")
        before, rollout, audit = pods(), Rollout(env, fleet), env.cluster.audit_log()
        if not operator.has_profile:
            rollout.observe(fleet.smoke_test)
        rollout.inject_old()
        rollout.start_new()
        rollout.start("--soak=1s")
        rollout.await_status(phase="Completed")
        fleet.settle(operator.new)

        restarted = {key for key, uids in pods().items() if before[key] - uids}
        deleted = {(each.resource, each.name) for each in audit.writes(verb="delete")}
        for each in result["resources"]:
            verdict, changes = each["verdict"], each["changes"]
            if verdict == "Unknown" and operator.preview_blocks_it:
                continue
            deletes = {(c["resource"], c["name"]) for c in changes if c["verdict"] == "Deletes"}
            restarts = any(change["verdict"] == "Restarts" for change in changes)
            assert deletes <= deleted
            assert restarts == ((each["resource"], each["name"]) in restarted)
            worst = (
                {"Deletes"} if deletes else {"Restarts"} if restarts else {"Changes", "Unchanged"}
            )
            assert verdict in worst
        assert (0 < len(restarted) < len(verdicts)) == operator.restarts_some


@pytest.mark.parametrize("operator", [CNPG], ids=str)
def test_no_run_without_isolation_and_nothing_is_left(new_env, operator):
    with new_env(operator) as env:
        command = arguments(env, operator.new)

        def operator_ran():
            pods = (pod for pod in env.kubelet.pods if pod.name.endswith("-operator"))
            return any(pod.containers[0].starts for pod in pods)

        env.say("another policy lets the pod out")
        spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}
        env.kubelet.enforces_policies = False
        env.operator_api.create(NETWORK_POLICIES, {"metadata": {"name": "open"}, "spec": spec})
        assert "NetworkPolicy open would let" in env.baton(*command, status=1).stderr
        env.operator_api.delete(NETWORK_POLICIES, "open")

        stale = {"name": "baton-preview-killed", "labels": {"baton.dev/preview": "killed"}}
        env.operator_api.create(NETWORK_POLICIES, {"metadata": stale, "spec": {"podSelector": {}}})

        env.say("policies are not enforced")
        assert "does not enforce NetworkPolicies" in env.baton(*command, status=1).stderr
        assert not operator_ran()
        assert leftovers(env) == []

        env.say("Ctrl-C")
        env.kubelet.enforces_policies = True
        process = env.sandbox.start_baton(*command, env={"KUBECONFIG": env.cluster.admin})
        process.wait_until(operator_ran, "the operator to start", PATIENCE)
        process.popen.send_signal(signal.SIGINT)
        assert process.wait() == 1
        assert leftovers(env) == []
