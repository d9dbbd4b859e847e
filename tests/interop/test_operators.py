"""Operators that are given the sidecar's kubeconfig."""

from pathlib import Path


def test_controller_runtime(upgrade, start_go_operator):
    upgrade.run(start_go_operator)

    assert len(set(upgrade.leaders().values())) == 2


def test_kopf(upgrade, sandbox, programs, start_sidecar, widgets, namespace):
    source = Path(__file__).with_name("kopf_operator.py").read_text()

    def start(version):
        build = sandbox.path(f"{version}.py")
        build.write_text(source.replace('"unreleased"', repr(version)))
        sidecar = start_sidecar(version, [widgets], child_label="widget")
        command = [programs / "venv/bin/kopf", "run", "--standalone", "-n", namespace, build]
        env = {"KUBECONFIG": sidecar.kubeconfig, "WATCH_NAMESPACE": namespace}
        sandbox.start(f"kopf-{version}", command, env)

    upgrade.run(start, notices_arrival=False)
