"""In-cluster configuration, from what `baton inject` prints.

The stand-in kubelet runs the pods, and the real controllers replace one that its sidecar deletes.
"""

from pathlib import Path

import yaml

from harness.cluster import unique
from harness.controllers import start_controller_manager, start_scheduler
from harness.injected import inject_for_shared_network
from harness.kubelet import Image, Kubelet, baton_image, is_ready
from harness.resources import PODS
from harness.waiting import wait_for


def test_controller_runtime_in_an_injected_pod(
    upgrade, sandbox, cluster, api, namespace, widgets, programs, baton, kubectl
):
    manifest = Path(__file__).with_name("manifest.yaml").read_text()
    start_scheduler(sandbox, cluster.admin)
    start_controller_manager(sandbox, cluster.admin, ["deployment", "replicaset"])
    kubelet = Kubelet(sandbox, cluster, {"baton": baton_image()})
    kubelet.add_node(unique("node"))

    def runs(version):
        pods = (pod for pod in api.list(PODS) if pod["spec"]["serviceAccountName"] == version)
        return any(map(is_ready, pods))

    def start(version):
        image = Image(programs, (f"operator-{version}",))
        kubelet.images[f"example.com/operator:{version}"] = image
        flags = [
            *("-n", namespace, "--resource", widgets, "--watch-namespace", namespace),
            *("--quiet-period", "200ms", "--restart-interval", "1s"),
            *("--child-label", "widget", "--election-lease", "widget-leader"),
            *(["--suffix", "green"] if version == "green" else []),
        ]
        objects, _ = inject_for_shared_network(baton, manifest.replace("VERSION", version), *flags)
        kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects))
        wait_for(lambda: runs(version), f"the pod of {version}")

    upgrade.run(start)

    assert len(set(upgrade.leaders().values())) == 2
