"""What the operator's container finds in an injected pod, which the stand-in kubelet runs."""

import http.client
import json
import ssl
from contextlib import closing

import pytest
import yaml

from harness.api import CONNECTION_ERRORS
from harness.cluster import unique
from harness.injected import await_permission, inject_for_shared_network
from harness.kubelet import Image, Kubelet, baton_image, is_ready
from harness.ports import LOOPBACK
from harness.resources import NODES, PODS, SERVICE_ACCOUNTS
from harness.waiting import TIMEOUT, wait_for

MANIFEST = """\
apiVersion: v1
kind: ServiceAccount
metadata: {name: op}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: op}
spec:
  selector: {matchLabels: {app: op}}
  template:
    metadata: {labels: {app: op}}
    spec:
      serviceAccountName: op
      containers: [{name: op, image: "op:1"}]
"""


class InjectedPod:
    """`real` is the folder that the kubelet fills, and `copy` the one that the operator reads."""

    def __init__(self, kubelet, api, port):
        self.kubelet, self.api, self.port = kubelet, api, port
        self.object = wait_for(lambda: is_ready(pod := api.get(PODS, "op")) and pod, "the pod")
        (pod,) = kubelet.pods
        self.real, self.copy = pod.folder / "baton-token", pod.folder / "baton-access"
        self.state = pod.folder / "baton-state/kubeconfig.state"

    def status(self, token, port=None):
        """Of a request that trusts only the operator's ca.crt; by default to the sidecar."""
        tls = ssl.create_default_context(cafile=self.copy / "ca.crt")
        client = http.client.HTTPSConnection(
            LOOPBACK, port or self.port, timeout=TIMEOUT, context=tls
        )
        with closing(client):
            try:
                client.request("GET", "/api", headers={"Authorization": f"Bearer {token}"})
                return client.getresponse().status
            except CONNECTION_ERRORS:
                return None

    def new_token(self):
        path = SERVICE_ACCOUNTS.path(self.api.namespace, "op", "token")
        return self.api.call("POST", path, {"spec": {}})["status"]["token"]

    def project(self, name, text):
        """Replaces a real file in one step, as a kubelet does, and waits for its copy."""
        (self.real / name).parent.mkdir(exist_ok=True)
        (self.real / "..draft").write_text(text)
        (self.real / "..draft").replace(self.real / name)
        copy = self.copy / name
        wait_for(lambda: copy.exists() and copy.read_text().endswith(text), f"a copy of {name}")


@pytest.fixture
def pod(sandbox, cluster, api, namespace, widgets, baton, kubectl):
    objects, port = inject_for_shared_network(
        baton, MANIFEST, "-n", namespace, "--resource", widgets
    )
    kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects))
    await_permission(api, "op", "patch", widgets)

    images = {"baton": baton_image(), "op:1": Image(sandbox.home, ("sleep", "600"))}
    kubelet = Kubelet(sandbox, cluster, images)
    node = kubelet.add_node(unique("node"))
    spec = objects[1]["spec"]["template"]["spec"]
    api.create(PODS, {"metadata": {"name": "op"}, "spec": spec | {"nodeName": node.name}})
    return InjectedPod(kubelet, api, port)


def test_the_real_token_and_ca_work_with_the_sidecar_and_with_other_servers(pod, cluster):
    token = (pod.copy / "token").read_text()

    assert token == (pod.real / "token").read_text()
    assert (pod.status(token), pod.status(token, cluster.port)) == (200, 200)
    assert pod.status(pod.new_token()) == 401


def test_other_files_are_copied_and_removed(pod):
    pod.project("service-ca.crt", "one")
    pod.project("more/key", "two")
    pod.project("ca.crt", (pod.real / "ca.crt").read_text() * 2)
    (pod.real / "service-ca.crt").unlink()

    wait_for(lambda: not (pod.copy / "service-ca.crt").exists(), "the copy to be removed")
    assert {path.name for path in pod.copy.iterdir()} == {"ca.crt", "more", "namespace", "token"}
    assert pod.status((pod.copy / "token").read_text()) == 200


def test_rotated_tokens_and_the_identity_outlast_a_crash_until_a_token_is_idle_for_a_day(pod):
    first, second, third = (pod.copy / "token").read_text(), pod.new_token(), pod.new_token()
    pod.project("token", second)
    assert (pod.status(first), pod.status(second)) == (200, 200)
    state = json.loads(pod.state.read_text())

    def crash():
        pod.kubelet.process(pod.object, "baton-sidecar").kill()
        wait_for(lambda: pod.status(second) == 200, "the sidecar to serve again")

    crash()
    assert pod.status(first) == 200
    assert json.loads(pod.state.read_text())["identity"] == state["identity"]
    assert first not in pod.state.read_text()

    state["podTokens"] = {key: used - 25 * 3600_000 for key, used in state["podTokens"].items()}
    pod.state.write_text(json.dumps(state))
    crash()
    pod.project("token", third)
    assert [pod.status(token) for token in (first, second, third)] == [401, 200, 200]


def test_doctor_warns_of_kubelets_that_may_not_restart_the_operator(sandbox, api, baton):
    def finding(*versions):
        for version in versions:
            status = {"nodeInfo": {"kubeletVersion": version}}
            api.create(NODES, {"metadata": {"name": version}, "status": status})
            sandbox.callback(api.request, "DELETE", NODES.path(name=version))
        findings = json.loads(baton("doctor", "-ojson", status=None).stdout)["findings"]
        return next(each for each in findings if each["check"] == "kubelets")

    assert finding("v1.34.3", "v1.35.4", "v1.35.10")["result"] == "ok"
    warning = finding("v1.35.3-eks-1")
    assert warning["result"] == "warning" and "1 node, such as v1.35.3-eks-1" in warning["message"]
