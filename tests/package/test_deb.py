"""The Debian package and `make install`."""

import re

from harness.programs import tool
from harness.raw_requests import WAIT
from harness.scenario import Scenario


def test_control_file_names_what_the_programs_link(sandbox, deb):
    def field(name):
        return sandbox.run(["dpkg-deb", "--field", deb, name]).stdout.strip()

    assert sandbox.baton("version").stdout == f"{field('Package')} {field('Version')}\n"
    depends = field("Depends")
    for library in (
        "libc6",
        "libcurl4",
        "libevent-core",
        "libjansson4",
        "libnghttp2",
        "libssl3",
        "libyaml-0",
    ):
        assert library in depends
    assert "libbaton 0 baton (>= " in sandbox.run(["dpkg-deb", "--info", deb, "shlibs"]).stdout


def test_root_owns_every_file_and_everyone_may_read_it(sandbox, deb):
    lines = sandbox.run(["dpkg-deb", "--contents", deb]).stdout.splitlines()
    assert {line.split()[1] for line in lines} == {"root/root"}
    modes = {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert {line.split()[0] for line in lines} == modes


def test_make_install_keeps_to_prefix_and_destdir(sandbox, products):
    prefix = products / "staged/opt/baton"
    assert [*products.glob("staged/*/*")] == [prefix]
    assert all(path.stat().st_mode & 0o004 for path in prefix.rglob("*"))
    assert sandbox.run([prefix / "bin/kubectl-baton", "version"]).stdout.startswith("baton ")
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = sandbox.run(["pkg-config", "--cflags", "--libs", "baton"], env).stdout.split()
    assert flags == ["-I/opt/baton/include", "-L/opt/baton/lib", "-lbaton"]


def test_manual_has_all_that_help_has(sandbox, usr):
    env = {"MANPATH": usr / "share/man", "MANWIDTH": 1000}
    page = sandbox.run(["man", "--warnings=w", "baton"], env)
    assert page.stderr == ""
    assert sandbox.run(["man", "kubectl-baton"], env).stdout == page.stdout

    sections = [" ".join(each.split()) for each in re.split(r"\n   (?=baton )", page.stdout)[1:]]
    commands = re.findall(r"^  ([\w-]+(?: [\w-]+)?)   ", sandbox.baton("help").stdout, re.MULTILINE)
    assert "handoff" in commands
    for command, section in zip(commands, sections, strict=True):
        for line in sandbox.baton("help", *command.split()).stdout.splitlines():
            if line not in ("Usage:", "Examples:", "Flags:"):
                assert " ".join(line.split()) in section


def test_kubectl_plugin_hands_off_between_real_controllers(sandbox, cluster, namespace, kubectl):
    scenario = Scenario(sandbox, cluster, namespace)
    names = scenario.create(3)
    scenario.start("blue")
    scenario.wait_for_owner("blue")
    scenario.settle()
    scenario.start("green")

    kubectl("baton", "handoff", "deployments", "--all", "--to", "green", *WAIT)
    kubectl("scale", "deployments", "--all", "--replicas=2")
    scenario.settle()

    checker = scenario.checker()
    assert [checker.histories[name].writers for name in names] == [["blue", "green"]] * 3
    assert checker.overlaps() == {}


def test_the_chart_renders_from_the_package(sandbox, usr):
    chart = usr / "share/doc/baton/deploy/chart"
    values = "--set=image=example.com/baton:1,prometheusRule.enabled=true"
    assert "BatonNoLeader" in sandbox.run([tool("helm"), "template", chart, values]).stdout
