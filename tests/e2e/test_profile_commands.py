"""`baton profile`. Needs no cluster."""

import json

import yaml

from harness.programs import ROOT

FILES = {file.stem: yaml.safe_load(file.read_text()) for file in ROOT.glob("profiles/*.yaml")}


def test_the_list_says_how_each_profile_is_known(sandbox):
    rows = {line.split()[0]: line for line in sandbox.baton("profile", "list").stdout.splitlines()}

    assert rows.keys() == FILES.keys() | {"NAME"}
    for name, profile in FILES.items():
        assert ("run against the real operator" in rows[name]) == (profile["evidence"] == "run")
        assert ("only read from its source" in rows[name]) == (profile["evidence"] == "source")
        assert ("refused" in rows[name]) == ("refuse" in profile)
    listed = json.loads(sandbox.baton("profile", "list", "-o", "json").stdout)["profiles"]
    assert {profile["name"]: profile for profile in listed} == FILES


def test_show_prints_the_file(sandbox):
    text = sandbox.baton("profile", "show", "strimzi").stdout

    assert text.startswith("# This profile was only read from its source.\n")
    assert yaml.safe_load(text) == FILES["strimzi"]
    assert "did you mean strimzi?" in sandbox.baton("profile", "show", "strimzy", status=1).stderr
    assert "name one profile" in sandbox.baton("profile", "show", status=2).stderr


def test_the_manual_lists_every_profile():
    page = (ROOT / "docs/profiles.md").read_text()

    assert [name for name in FILES if f"| `{name}` |" not in page] == []
