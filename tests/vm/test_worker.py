"""A real kubelet joins a hosted control plane, whose own pods run on the stand-in kubelet."""

from contextlib import closing

from harness.api import Api
from harness.hosted_kubernetes import NEW, OLD, HostedKubernetes
from harness.kubelet import GATEWAY, is_ready
from harness.resources import NODES, PODS
from harness.waiting import wait_for
from vm.images import SHELL, program_image
from vm.machine import PATIENCE, Machine

NETWORK = {"podCIDR": "10.247.0.0/16", "serviceCIDR": "10.100.0.0/16"}
DNS_IMAGE = "registry.k8s.io/coredns/coredns:v1.12.1"


def test_a_worker_joins_and_keeps_its_pod_through_an_upgrade(sandbox, disk, programs):
    def ask(read):
        with closing(Api(hosted.kubeconfig, "default")) as api:
            return read(api)

    def wait(condition, why):
        try:
            return wait_for(lambda: ask(condition), why, PATIENCE, interval=1)
        except AssertionError as error:
            state = sandbox.kubectl("describe", "nodes,pods", "-A", kubeconfig=hosted.kubeconfig)
            raise AssertionError(f"{error}\n{state.stdout}") from None

    def await_add_ons(version):
        def run(api):
            pods = api.within("kube-system").list(PODS)
            images = sorted(pod["spec"]["containers"][0]["image"] for pod in pods if is_ready(pod))
            return images == [DNS_IMAGE, DNS_IMAGE, f"registry.k8s.io/kube-proxy:v{version}"]

        wait(run, f"DNS, and kube-proxy {version}")

    def resolves_through_its_service():
        """This needs kube-proxy, and a DNS pod that reaches the Service `kubernetes`."""
        look_up = "busybox nslookup -type=a kubernetes.default.svc.cluster.local 10.100.0.10"
        return "10.100.0.1\n" in worker.run(f"{look_up} || true") + "\n"

    worker = Machine(sandbox, disk, "worker", 3)
    hosted = HostedKubernetes(sandbox, programs, GATEWAY)
    hosted.create(hosted.push(OLD) | {"network": NETWORK})
    worker.prepare_for_pods()
    base = (disk / "base-layer.tar").read_bytes()
    worker.load(
        program_image(DNS_IMAGE, disk / "coredns", base),
        *(
            program_image(f"registry.k8s.io/kube-proxy:v{version}", disk / "kube-proxy", base)
            for version in (OLD, NEW)
        ),
    )
    worker.run(f"ln -sf /opt/kubelet-{OLD} /usr/local/bin/kubelet")

    join = hosted.baton("hosted", "join-token", "guest").stdout.strip()
    worker.run(join)

    wait(lambda api: api.find(NODES, "worker"), "the Node")
    pod_cidr = wait(lambda api: api.get(NODES, "worker")["spec"].get("podCIDR"), "a pod range")
    assert pod_cidr == "10.247.0.0/24"
    worker.use_pod_range(pod_cidr)
    await_add_ons(OLD)
    wait_for(resolves_through_its_service, "DNS", PATIENCE, interval=1)
    spec = {"containers": [{"name": "main", "image": SHELL}]}
    ask(lambda api: api.create(PODS, {"metadata": {"name": "kept"}, "spec": spec}))
    wait(lambda api: is_ready(api.get(PODS, "kept")), "the pod")
    before = ask(lambda api: api.get(PODS, "kept"))["status"]

    hosted.change(hosted.push(NEW))
    hosted.completed()

    await_add_ons(NEW)
    assert hosted.kubectl("version")["serverVersion"]["gitVersion"] == f"v{NEW}"
    assert ask(lambda api: api.get(PODS, "kept"))["status"] == before
    container = before["containerStatuses"][0]["containerID"].rpartition("/")[2]
    assert "RUNNING" in worker.run(f"ctr -n k8s.io tasks list | grep {container}")
    wait_for(resolves_through_its_service, "DNS", PATIENCE, interval=1)
