"""Baton's image under a real kubelet, containerd and systemd. The tests share two guests."""

import re

from harness.keys import KEYS
from harness.kubelet import is_ready
from harness.node_checker import is_cordoned, marks
from harness.node_pool import NODE_ROLLOUTS
from harness.programs import ROOT
from harness.resources import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, LEASES, NODES, PODS
from operators.managed import MANAGED
from vm.images import SHELL, program_image

SENTINEL_AGENT = ("--parts=node", "--agent=sentinel", "--check-interval=3s")


def workload(vms, resource, name, container=None, volumes=(), **spec):
    container = {"name": name, "image": SHELL} | (container or {})
    pod = {"containers": [container], "volumes": list(volumes)}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    vms.api.apply(resource, {"metadata": {"name": name}, "spec": spec})
    vms.kubectl("rollout", "status", f"{resource.plural}/{name}")


def update_nodes(vms, names, **spec):
    """Returns once those nodes are up to date."""
    wanted = {"key": "kubernetes.io/hostname", "operator": "In", "values": names}
    spec |= {"nodeSelector": {"matchExpressions": [wanted]}}
    vms.api.create(NODE_ROLLOUTS, {"metadata": {"name": "all"}, "spec": spec})
    vms.baton("wait", "noderollout/all", "--timeout=19m", timeout=1200)
    vms.kubectl("delete", "noderollout", "all")
    assert [marks(node) for node in vms.api.list(NODES)] == [set()] * len(vms.machines)


def reboot_by_rollout(vms, names):
    before = {name: vms.boot_id(name) for name in names}
    for name in names:
        vms.machines[name].run("touch /run/reboot-required")
    update_nodes(vms, names)
    for name in names:
        reported = vms.api.get(NODES, name)["status"]["nodeInfo"]["bootID"]
        assert before[name] != vms.boot_id(name) == reported


def test_a_managed_operator_is_upgraded_through_a_restart_and_a_killed_sidecar(vms):
    def apply(version):
        manifest = (ROOT / "tests/interop/manifest.yaml").read_text()
        manifest = manifest.replace(":VERSION", f":{version}").replace("VERSION", "widgets")
        vms.kubectl("apply", "-f-", input=manifest.replace("Token: false", "Token: true"))

    def status():
        return vms.api.get(MANAGED, "widgets").get("status", {})

    def await_versions(*wanted):
        """By which versions the widgets were last reconciled, and are owned."""

        def reached():
            found = vms.api.list(widgets)
            versions = [each.get("status", {}).get("version") for each in found]
            owners = [(KEYS.owner(each) or "").partition("-")[0] for each in found]
            return versions == owners == list(wanted)

        vms.wait(reached, f"the widgets to be with {wanted}")

    def pod_of(version):
        """The pod that holds the version's Lease."""

        def find():
            holders = " ".join(str(lease["spec"]) for lease in vms.api.list(LEASES))
            named = re.search(rf"{version}-\w+/([\w-]+)_", holders)
            return named and vms.api.find(PODS, named[1])

        return vms.wait(find, f"a pod of {version}")

    builds = {version: vms.programs / f"operator-{version}" for version in ("blue", "green")}
    images = [program_image(f"example.com/operator:{v}", path) for v, path in builds.items()]
    vms.on_each(lambda machine: machine.load(*images))
    widgets = vms.cluster.create_crd(vms.sandbox, group="interop.example.com")
    for name in ("a", "b", "c"):
        vms.api.create(widgets, {"metadata": {"name": name}, "spec": {"size": 1}})
    apply("blue")
    vms.install("--parts=rollout,operator")
    vms.say("manage")
    vms.baton(
        "manage", "deployment/widgets", f"--resource={widgets}", "--watch-namespace=default",
        "--child-label=widget", "--election-lease=widget-leader", "--health=.status.version!=none",
        "--no-preview", "--waves=1,100%", "--pause-after=1", "--settle=1s", "--soak=1s",
        "--restart-interval=3s", "--approval=Manual",
    )  # fmt: skip
    await_versions("blue", "blue", "blue")

    vms.say("the first wave")
    apply("green")
    rollout = vms.wait(lambda: status().get("rollout"), "a rollout")
    vms.wait(lambda: "-baton-" in pod_of("blue")["metadata"]["name"], "the old version's copy")
    # That copy must have seen the resource which it is about to lose.
    vms.api.patch(widgets, "a", {"spec": {"size": 2}})
    vms.wait(lambda: vms.api.get(CONFIG_MAPS, "a")["data"]["size"] == "2", "the copy to work")
    audit = vms.cluster.audit_log()
    vms.baton("rollout", "resume", rollout)
    await_versions("green", "blue", "blue")

    vms.say("an abort, for which the sidecar restarts the old version")
    misled = pod_of("blue")["metadata"]["name"]
    vms.baton("rollout", "abort", rollout)
    await_versions("blue", "blue", "blue")
    assert [r for r in audit.writes(resource="pods", verb="delete", name=misled) if r.by_baton]
    vms.wait(lambda: status()["phase"] == "Failed", "the abort to end")
    vms.baton("rollout", "retry", rollout)
    await_versions("green", "blue", "blue")

    vms.say("a killed sidecar")
    pod = vms.wait(lambda: is_ready(pod_of("green")) and pod_of("green"), "the new version's pod")
    (sidecar,) = pod["status"]["initContainerStatuses"]
    kill = f"ctr -n k8s.io tasks kill -s KILL {sidecar['containerID'].rpartition('/')[2]}"
    vms.machines[pod["spec"]["nodeName"]].run(kill)

    def restarted():
        (now,) = pod_of("green")["status"]["initContainerStatuses"]
        return now["restartCount"] > sidecar["restartCount"] and now["started"]

    vms.wait(restarted, "the kubelet to start the sidecar again")
    vms.wait(lambda: "promote" in vms.baton("rollout", "status", rollout).stdout, "the pause")
    vms.baton("rollout", "promote", rollout)
    vms.baton("wait", "managedoperator/widgets", "--timeout=9m")

    await_versions("green", "green", "green")
    vms.wait(lambda: len(vms.api.list(DEPLOYMENTS)) == 1, "the old version to be removed")
    for name, versions in (("a", ["green", "blue", "green"]), ("b", ["green"]), ("c", ["green"])):
        writes = audit.writes(resource="configmaps", name=name)
        assert [write.body["data"]["version"] for write in writes] == versions
        assert audit.writes(resource="secrets", name=name, verb="delete") == []
    vms.say("unmanage")
    vms.baton("unmanage", "deployment/widgets")
    vms.kubectl("delete", "deployment", "widgets")


def test_both_nodes_are_drained_and_rebooted_and_the_controller_moves(vms):
    vms.install(*SENTINEL_AGENT)
    workload(vms, DEPLOYMENTS, "web", replicas=2)
    first = vms.leader()
    home = first["spec"]["nodeName"]
    (other,) = vms.machines.keys() - {home}
    pods = {pod["metadata"]["name"] for pod in vms.api.list(PODS, labelSelector="app=web")}
    audit = vms.cluster.audit_log()

    vms.say("both nodes")
    reboot_by_rollout(vms, [home, other])

    states = [r.response for r in audit.writes(resource="nodes", by_baton=True)]
    changes = [(node["metadata"]["name"], is_cordoned(node)) for node in states if node]
    cordoned = [name for name, closed in changes if closed]
    assert list(dict.fromkeys(cordoned)) == [other, home]
    assert (other, True) not in changes[changes.index((home, True)) :]
    assert pods <= {r.name for r in audit.writes(subresource="eviction", by_baton=True)}
    assert vms.leader()["spec"]["nodeName"] == other
    assert not audit.writes(subresource="eviction", name=first["metadata"]["name"])
    vms.kubectl("delete", "deployment", "web")


def test_a_pre_stop_hook_runs_at_the_reboot(vms):
    vms.install(*SENTINEL_AGENT)
    (name,) = vms.machines.keys() - {vms.leader()["spec"]["nodeName"]}
    note = ["/busybox", "cp", "/proc/sys/kernel/random/boot_id", "/notes/stopped-in"]
    container = {
        "lifecycle": {"preStop": {"exec": {"command": note}}},
        "volumeMounts": [{"name": "notes", "mountPath": "/notes"}],
    }
    volume = {"name": "notes", "hostPath": {"path": "/var/notes", "type": "DirectoryOrCreate"}}
    workload(vms, DAEMON_SETS, "stays", container, [volume])
    boot = vms.boot_id(name)

    reboot_by_rollout(vms, [name])

    assert vms.machines[name].run("cat /var/notes/stopped-in") == boot
    vms.kubectl("delete", "daemonset", "stays")


def test_a_kubelet_is_replaced_without_a_reboot(vms):
    host = "nsenter -t 1 -a --"
    current = '[ "$(/proc/$(pidof kubelet)/exe --version)" = "Kubernetes v$BATON_TARGET_VERSION" ]'
    vms.install(
        "--parts=node", "--agent=exec",
        f"--check-command={host} sh -c '{current}' || exit 100",
        f"--apply-command={host} ln -sf /opt/kubelet-$BATON_TARGET_VERSION /usr/local/bin/kubelet "
        f"&& {host} systemctl restart kubelet",
    )  # fmt: skip
    (name,) = vms.machines.keys() - {vms.leader()["spec"]["nodeName"]}
    boot = vms.boot_id(name)

    for version in ("1.33.4", "1.34.3"):
        update_nodes(vms, [name], targetVersion=version, reboot="Never")
        assert vms.api.get(NODES, name)["status"]["nodeInfo"]["kubeletVersion"] == f"v{version}"

    assert vms.boot_id(name) == boot


def test_one_node_alone_comes_back_uncordoned(vms):
    vms.install(*SENTINEL_AGENT)
    home = vms.leader()["spec"]["nodeName"]
    (other,) = vms.machines.keys() - {home}
    vms.machines.pop(other).qemu.kill()
    vms.api.delete(NODES, other)
    audit = vms.cluster.audit_log()

    reboot_by_rollout(vms, [home])

    assert any(is_cordoned(r.response) for r in audit.writes(resource="nodes", by_baton=True))
    assert is_ready(vms.api.get(NODES, home))
