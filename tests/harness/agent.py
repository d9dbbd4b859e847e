"""`baton agent` on a simulated host, with no controller: the test writes the record's spec."""

import uuid

import yaml

from .cluster import unique
from .kubeconfig import inline, write_kubeconfig
from .resources import CRDS, NODES, PODS, SERVICE_ACCOUNTS, Resource
from .waiting import wait_for

UPDATES = Resource("baton.dev", "v1alpha1", "nodeupdates", "NodeUpdate", False)
ACCOUNT = "baton-agent"
IMAGE = "--image=example.com/baton:1"


def install(sandbox, *flags):
    return list(yaml.safe_load_all(sandbox.baton("install", IMAGE, *flags).stdout))


class AgentRbac:
    """The agent's account, its policy and its CRD, until `sandbox` closes."""

    def __init__(self, sandbox, cluster):
        self.cluster = cluster
        self.api = cluster.api.within(cluster.create_namespace("baton"))
        objects = install(sandbox, "--agent=bottlerocket", "-n", self.api.namespace)
        manifests = yaml.safe_dump_all(
            obj
            for obj in objects
            if obj["metadata"]["name"] in (ACCOUNT, str(UPDATES)) and obj["kind"] != "DaemonSet"
        )
        options = {"input": manifests, "kubeconfig": cluster.admin}
        sandbox.callback(wait_for, lambda: not self.api.find(CRDS, str(UPDATES)), "the CRD to go")
        sandbox.callback(sandbox.kubectl, "delete", "--wait=false", "-f-", **options)
        sandbox.kubectl("apply", "--server-side", "-f-", **options)
        cluster.wait_until_served(UPDATES)

    def kubeconfig(self, sandbox, node=None, server=None):
        """With the token of a pod on `node`, or of no pod."""
        spec = {}
        if node:
            containers = [{"name": "agent", "image": "baton"}]
            pod = {"nodeName": node, "serviceAccountName": ACCOUNT, "containers": containers}
            name = unique("agent")
            self.api.create(PODS, {"metadata": {"name": name}, "spec": pod})
            sandbox.callback(self.api.delete, PODS, name, gracePeriodSeconds=0)
            spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}
        path = SERVICE_ACCOUNTS.path(self.api.namespace, ACCOUNT, "token")
        token = self.api.call("POST", path, {"spec": spec})["status"]["token"]
        authority = inline(self.cluster.authority.certificate)
        cluster = {"server": server or self.cluster.url, "certificate-authority-data": authority}
        return write_kubeconfig(sandbox.path("agent.kubeconfig"), cluster, {"token": token})


class Host:
    """A node, its record and its agent. The provider is exec, with commands that only take notes.

    The command NAME waits while the file hold-NAME exists, and exits as exit-NAME says. As in a
    pod, it does not outlive the agent.
    """

    def __init__(self, sandbox, rbac):
        self.sandbox, self.api, self.name = sandbox, rbac.api, unique("node")
        self.folder = sandbox.path("host")
        self.folder.mkdir()
        self.api.create(NODES, self.name)
        sandbox.callback(self.api.delete, NODES, self.name)
        spec = {"rollout": "all", "action": "Wait"}
        self.api.create(UPDATES, {"metadata": {"name": self.name}, "spec": spec})
        self.kubeconfig = rbac.kubeconfig(sandbox, self.name)
        self.flags = [
            "--provider=exec",
            *map(self.command, ("check", "prepare", "apply", "reboot")),
        ]
        self.agent = None
        self.new_boot_id()
        self.exits("check", 100)

    def command(self, name):
        return (
            f"--{name}-command=cd {self.folder}; "
            f"trap 'echo {name} >>terminated; exit 0' TERM; echo {name} >>begun; "
            f"while [ -e hold-{name} ]; do [ -d /proc/$PPID ] || exit 1; sleep 0.02; done; "
            "[ -d /proc/$PPID ] || exit 1; "
            f"echo {name} >>ended; exit $(cat exit-{name} 2>/dev/null || echo 0)"
        )

    def exits(self, name, status):
        (self.folder / "next").write_text(str(status))
        (self.folder / "next").rename(self.folder / f"exit-{name}")

    def hold(self, name):
        (self.folder / f"hold-{name}").touch()

    def release(self, name):
        (self.folder / f"hold-{name}").unlink()

    def notes(self, kind="begun"):
        path = self.folder / kind
        return path.read_text().split() if path.exists() else []

    def steps(self, kind="begun"):
        return [name for name in self.notes(kind) if name != "check"]

    def wait_for_note(self, name, kind="begun", count=1):
        self.agent.wait_until(lambda: self.notes(kind).count(name) >= count, f"{name} in {kind}")

    def new_boot_id(self):
        self.boot_id = str(uuid.uuid4())
        (self.folder / "boot_id").write_text(self.boot_id + "\n")

    def start(self, *flags):
        self.agent = self.sandbox.start_baton(
            "agent", f"--node={self.name}", f"--kubeconfig={self.kubeconfig}",
            f"--boot-id-file={self.folder / 'boot_id'}", *self.flags, *flags, name="agent",
        )  # fmt: skip

    def restart(self):
        self.agent.kill()
        self.start()

    def boot(self, updated=True):
        self.agent.kill()
        self.exits("check", 0 if updated else 100)
        self.new_boot_id()
        self.start()

    def order(self, action, attempt="1", **spec):
        spec |= {"action": action, "attempt": attempt}
        return self.api.patch(UPDATES, self.name, {"spec": spec})["metadata"]["generation"]

    def status(self):
        return self.api.get(UPDATES, self.name).get("status", {})

    def wait_for(self, saying="", **fields):
        """Returns the status once it has these fields, and `saying` in its message."""

        def reached():
            status = self.status()
            same = all(status.get(name) == value for name, value in fields.items())
            return same and saying in status.get("message", "") and status

        return self.agent.wait_until(reached, f"the status {fields} {saying}")

    def ping(self):
        """Returns the status after one more check."""
        call = unique("call")
        self.api.patch(UPDATES, self.name, {"spec": {"rollCall": call}})
        return self.wait_for(rollCall=call)

    def settle(self):
        """Returns the status once the agent has planned from a new spec that asks nothing new."""
        changed = self.api.patch(UPDATES, self.name, {"spec": {"rollout": unique("all")}})
        return self.wait_for(observedGeneration=changed["metadata"]["generation"])
