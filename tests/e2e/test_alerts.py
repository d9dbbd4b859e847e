"""The alert rules in deploy/alerts/."""

import re

import yaml

from harness.controller import ACCOUNT
from harness.handoff_env import HandoffEnv
from harness.olm import Olm
from harness.programs import ROOT, tool
from harness.rollout import LONG_SOAK, waves
from harness.waiting import wait_for

RULES = ROOT / "deploy/alerts/rules.yaml"
CASES = ROOT / "tests/e2e/alerts_test.yaml"


def rules():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    return group["rules"]


def test_each_alert_fires_when_work_is_stuck_and_only_then(sandbox):
    sandbox.run([tool("promtool"), "check", "rules", RULES])
    sandbox.run([tool("promtool"), "test", "rules", CASES])

    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = {(c["alertname"], "exp_alerts" in c) for t in tests for c in t["alert_rule_test"]}
    alerts = [rule["alert"] for rule in rules()]
    assert cases == {(alert, fires) for alert in alerts for fires in (True, False)}
    assert re.findall(r"^\| `(Baton\w+)`", (ROOT / "docs/deploy.md").read_text(), re.M) == alerts


def test_the_rules_select_series_that_the_daemons_serve(sandbox, cluster, fleet, start_sidecar):
    namespace = fleet.installation.namespace
    olm = Olm(sandbox, cluster, namespace)
    olm.grant({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace})
    fleet.populate(1)
    controller = fleet.controller(flags=[f"--condition={olm.name}"])
    fleet.roll_out(waves=waves(LONG_SOAK)).wait_for_reason("Soaking")
    served = [*controller.metrics(), *fleet.sidecars["blue"].metrics()]

    expressions = " ".join(rule["expr"] for rule in rules())
    selectors = re.findall(r"(baton_\w+)(?:\{(.*?)\})?", expressions)
    assert len(selectors) >= len(rules())
    for name, matcher in selectors:
        assert any(s.partition("{")[0] == name and matcher in s for s in served), (name, matcher)
    (series,) = (s for s in served if 'type="Progressing"' in s)
    assert 'kind="OperatorRollout"' in series and ',name="' in series


def test_a_move_to_an_id_that_does_not_run_is_counted(sandbox, cluster, namespace, widgets):
    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    env.create("stays", "blue")
    env.create("goes", "blue")
    blue = env.act_as("blue")
    env.set_desired_owner("goes", "green")
    wait_for(
        lambda: blue.metrics()["baton_sidecar_unclaimed_resources"] == 1, "the unclaimed resource"
    )
    env.act_as("green")
    env.wait_for_owner("goes", "green")
    wait_for(lambda: blue.metrics()["baton_sidecar_unclaimed_resources"] == 0, "the move")
