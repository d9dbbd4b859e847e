"""In-cluster configuration, from what `baton inject` prints.

The test plays the kubelet: each container is a process with a mount namespace of its own.
"""

import os
import shlex
from pathlib import Path

from harness.loopback_http import loopback_request
from harness.ports import LOOPBACK, reserve_port
from harness.programs import baton_program
from harness.resources import ACCESS_REVIEWS, DEPLOYMENTS, SERVICE_ACCOUNTS
from harness.waiting import wait_for


class Pod:
    """Runs a pod's spec. `images` gives the program of each image."""

    def __init__(self, sandbox, cluster, namespace, spec, images):
        self._sandbox = sandbox
        self._cluster = cluster
        self._fields = {"metadata.namespace": namespace}
        self._token_path = SERVICE_ACCOUNTS.path(namespace, spec["serviceAccountName"], "token")
        self._volumes = {volume["name"]: self._prepare(volume) for volume in spec["volumes"]}
        for container in spec["initContainers"] + spec["containers"]:
            self._start(container, images[container["image"]])

    def _prepare(self, volume):
        folder = self._sandbox.path(volume["name"])
        folder.mkdir()
        for source in [] if "emptyDir" in volume else volume["projected"]["sources"]:
            for path, text in self._project(source):
                (folder / path).write_text(text)
        return folder

    def _project(self, source):
        if token := source.get("serviceAccountToken"):
            answer = self._cluster.api.call("POST", self._token_path, {"spec": {}})
            return [(token["path"], answer["status"]["token"])]
        if fields := source.get("downwardAPI"):
            return [(item["path"], self._field(item)) for item in fields["items"]]
        maps = {"kube-root-ca.crt": {"ca.crt": self._cluster.authority.certificate.read_text()}}
        data = maps[source["configMap"]["name"]]
        return [(item["path"], data[item["key"]]) for item in source["configMap"]["items"]]

    def _field(self, reference):
        return self._fields[reference["fieldRef"]["fieldPath"]]

    def _start(self, container, program):
        steps = ["mount -n -t tmpfs none /var/run/"]
        for mount in container["volumeMounts"]:
            path, mode = mount["mountPath"], "ro" if mount.get("readOnly") else "rw"
            assert path.startswith("/var/run/"), "only that folder is the container's own"
            folder = str(self._volumes[mount["name"]])
            steps.append(shlex.join(["mkdir", "-p", path]))
            steps.append(shlex.join(["mount", "-n", "--bind", "-o", mode, folder, path]))
        env = {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": self._cluster.port}
        for variable in container.get("env", []):
            env[variable["name"]] = variable.get("value") or self._field(variable["valueFrom"])
        script = " && ".join([*steps, 'exec "$@"'])
        command = ["unshare", "-rm" if os.geteuid() else "-m", "sh", "-c", script, "sh", program]
        process = self._sandbox.start(
            container["name"], command + container.get("args", []), env, graceful=True
        )
        if probe := container.get("startupProbe", {}).get("httpGet"):
            process.wait_until(
                lambda: loopback_request(probe["port"], probe["path"])[0] == 200, "its probe"
            )


def await_rights(api, account, widgets):
    """Waits for one right from the operator's Role and one from the sidecar's."""
    user = f"system:serviceaccount:{api.namespace}:{account}"

    def may(verb):
        wish = {"namespace": api.namespace, "group": widgets.group, "resource": widgets.plural}
        review = {"user": user, "resourceAttributes": wish | {"verb": verb}}
        return api.create(ACCESS_REVIEWS, {"spec": review})["status"]["allowed"]

    wait_for(lambda: may("update") and may("patch"), f"the rights of {account} to be in force")


def test_controller_runtime_in_an_injected_pod(
    upgrade, sandbox, cluster, api, namespace, widgets, programs, baton, kubectl
):
    manifest = Path(__file__).with_name("manifest.yaml").read_text()

    def start(version):
        flags = [
            *("--image", "example.com/baton", "-n", namespace, "--resource", widgets),
            *("--watch-namespace", namespace, "--quiet-period", "200ms"),
            *("--child-label", "widget", "--election-lease", "widget-leader"),
            *("--listen", f"{LOOPBACK}:{reserve_port()}"),
            *("--metrics-address", f"{LOOPBACK}:{reserve_port()}"),
            *(["--suffix", "green"] if version == "green" else []),
        ]
        injected = baton("inject", *flags, input=manifest.replace("VERSION", version)).stdout
        kubectl("apply", "-f", "-", input=injected)
        await_rights(api, version, widgets)
        workload = api.get(DEPLOYMENTS, "widgets-green" if version == "green" else "widgets")
        images = {
            "example.com/baton": baton_program(),
            f"example.com/operator:{version}": programs / f"operator-{version}",
        }
        Pod(sandbox, cluster, namespace, workload["spec"]["template"]["spec"], images)

    upgrade.run(start)

    assert len(set(upgrade.leaders().values())) == 2
