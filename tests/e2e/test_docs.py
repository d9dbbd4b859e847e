"""The manual's links resolve, and it has every metric, command and flag. Needs no cluster."""

import re

from harness.programs import ROOT

PAGES = [*ROOT.glob("*.md")] + [
    page for folder in ("docs", "deploy", "examples") for page in (ROOT / folder).rglob("*.md")
]
FLAG = r"--[a-z][a-z-]*"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them of the headings: a repeated one gets a number."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{n}" if n else slug for slug in slugs for n in range(slugs.count(slug))}


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    found = re.findall(r'(?:\]\(|\b(?:src|href)=")([^\s)"]+)', text)
    return [link for link in found if not re.match(r"\w+:", link)]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    assert [f"{page}: {link}" for page, link in found if not resolves(page, link)] == []


def test_every_path_of_the_repository_exists():
    folders = "src|tests|include|deploy|scripts|bench|profiles"
    paths = {p for page in PAGES for p in re.findall(rf"`((?:{folders})/[\w./-]*)`", prose(page))}
    assert "src/runtime/executor.c" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_metrics_are_those_of_the_source():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]"))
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
