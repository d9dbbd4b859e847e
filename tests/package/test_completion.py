"""Completion, in each real shell and through kubectl."""

import os
import re
import shlex

import pytest
import yaml

from harness.terminal import Terminal

# What is typed before Tab, and the last word after it.
CASES = {
    "hando": "handoff",
    "rollout prom": "promote",
    "-n shop help gate wat": "watch",
    "handoff widgets --time": "--timeout",
    "status -o y": "yaml",
    "status --output=j": "--output=json",
    "status --kubeconfig clusters.yaml --context arn:aws:eks:e": "arn:aws:eks:eu/shop",
    "status --kubeconfig=clusters.yaml --context=arn:aws:eks:u": "--context=arn:aws:eks:us/shop",
    "inject -f operato": "operator.yaml",
    "status --kubeconfig=clust": "--kubeconfig=clusters.yaml",
    "release push relea": "release/",
    "gate run -- cat operato": "operator.yaml",
    "status -n operato": "operato",
}


@pytest.fixture(autouse=True)
def files(sandbox):
    (sandbox.folder / "release").mkdir()
    (sandbox.folder / "release.txt").touch()
    (sandbox.folder / "operator.yaml").touch()
    contexts = [{"name": f"arn:aws:eks:{region}/shop", "context": {}} for region in ("eu", "us")]
    (sandbox.folder / "clusters.yaml").write_text(yaml.safe_dump({"contexts": contexts}))


def press_tab(sandbox, shell, setup, env=None):
    """Types each case into an interactive shell, and has it print the line that results."""
    terminal = Terminal(sandbox, 200)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.fd)
    process = sandbox.start(
        shell[0], shell, {"TERM": "xterm", "PS1": "ready>"} | (env or {}), **streams
    )

    process.wait_until(lambda: terminal.shows(b"ready>"), "the first prompt")
    terminal.shown.clear()
    terminal.type(f"{setup}; PS1=$(echo next)'>'\n")
    process.wait_until(lambda: terminal.shows(b"next>"), "the set-up")
    results = {}
    for typed in CASES:
        terminal.shown.clear()
        terminal.type(f"baton {typed}\t\x01printf '<%s>' \x05; echo $((6 * 7)).\n")
        process.wait_until(
            lambda: terminal.shows(b"next>") and re.search(rb"(?s)>42\..*next>", terminal.shown),
            typed,
        )
        results[typed] = re.search(rb"<([^<>]*)>42\.", terminal.shown)[1].decode()
    return results


def test_bash(sandbox, usr):
    setup = ". /usr/share/bash-completion/bash_completion"
    env = {"XDG_DATA_DIRS": usr / "share"}
    assert press_tab(sandbox, ["bash", "--norc", "-i"], setup, env) == CASES


def test_zsh(sandbox, usr):
    folder = shlex.quote(str(usr / "share/zsh/vendor-completions"))
    setup = f"fpath+={folder}; bindkey -e; autoload compinit; compinit -u"
    setup += "; setopt no_auto_remove_slash"
    assert press_tab(sandbox, ["zsh", "-f", "-i"], setup) == CASES


def test_fish(sandbox, usr):
    for typed, word in CASES.items():
        argv = ["fish", "-c", "complete -C $argv[1]", f"baton {typed}"]
        result = sandbox.run(argv, {"XDG_DATA_DIRS": usr / "share"})
        offered = [line.partition("\t")[0] for line in result.stdout.splitlines()]
        assert (offered, result.stderr) == ([] if typed.endswith(f" {word}") else [word], "")


def test_kubectl(sandbox):
    def offered(*words):
        result = sandbox.kubectl("__complete", *words, kubeconfig=os.devnull)
        return [line.partition("\t")[0] for line in result.stdout.splitlines()]

    assert offered("bat") == ["baton", ":4"]
    assert offered("baton", "rollout", "p") == ["pause", "promote", ":4"]
    assert offered("baton", "status", "-o", "") == ["json", "yaml", ":4"]
    assert offered("baton", "inject", "-f", "") == [":0"]
