"""The manual has every metric, command and flag. Needs no cluster."""

import re

from harness.programs import ROOT

FLAG = r"--[a-z][a-z-]*"


def test_the_metrics_are_those_of_the_source():
    source = "".join(path.read_text() for path in ROOT.glob("src/*/*.[ch]"))
    served = set(re.findall(r'"(baton_[a-z_]+)"', source))
    page = (ROOT / "docs/metrics.md").read_text()
    assert served
    assert set(re.findall(r"(?m)^\| `(baton_\w+)`", page)) == served


def test_every_command_and_flag_is_described(sandbox):
    page = (ROOT / "docs/commands.md").read_text()
    # "baton rollout pause|resume" describes two commands.
    usages = re.findall(r"baton (\w+)(?: ([a-z|]+))?", page)
    described = {name for name, _ in usages} | set(re.findall(FLAG, page))
    described |= {f"{family} {verb}" for family, verbs in usages for verb in verbs.split("|")}

    commands = re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)   ", sandbox.baton("--help").stdout)
    listed = set(commands)
    for command in commands:
        text = sandbox.baton(*command.split(), "--help").stdout
        listed.update(re.findall(rf"(?m)^  (?:-\w, | {{4}})({FLAG})", text))
    assert {"rollout start", "--kubeconfig", "--namespace"} <= listed
    assert listed - described == set()
