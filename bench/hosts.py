"""Simulated nodes, each with a real `baton agent`. A reboot ends the agent and starts it again."""

import time
import uuid
from typing import Any

from common import LONG

from harness.cluster import Cluster
from harness.controller import Controller, Installation
from harness.node_pool import NODE_ROLLOUTS
from harness.programs import baton_program
from harness.resources import NODES
from harness.sandbox import Sandbox
from harness.waiting import wait_for


class Host:
    def __init__(self, sandbox: Sandbox, cluster: Cluster, name: str) -> None:
        self.name = name
        self.back_at: float | None = None
        self._sandbox, self._cluster = sandbox, cluster
        self._due, self._boot_id = sandbox.path("due"), sandbox.path("boot-id")
        cluster.api.create(NODES, name)
        self._boot(due=True)

    def _boot(self, due: bool) -> None:
        boot_id = str(uuid.uuid4())
        self._boot_id.write_text(boot_id)
        self._due.write_text("100" if due else "0")
        conditions = [{"type": "Ready", "status": "True"}]
        status = {"nodeInfo": {"bootID": boot_id}, "conditions": conditions}
        self._cluster.api.patch(NODES, self.name, {"status": status}, "status")
        argv = [
            baton_program(), "agent", f"--node={self.name}", "--provider=exec",
            f"--kubeconfig={self._cluster.admin}", f"--boot-id-file={self._boot_id}",
            f"--check-command=read code <{self._due}; exit $code", "--apply-command=true",
            "--reboot-command=kill -KILL $PPID",
        ]  # fmt: skip
        self._agent = self._sandbox.start("agent", argv)

    def supervise(self, down_seconds: float) -> None:
        if self.back_at is None and not self._agent.running:
            self.back_at = time.monotonic() + down_seconds
        if self.back_at and time.monotonic() >= self.back_at and not self._agent.running:
            self._boot(due=False)


class Fleet:
    """Hosts with an update due, the controller, and a NodeRollout that is paused."""

    def __init__(
        self, sandbox: Sandbox, installation: Installation, size: int, **spec: Any
    ) -> None:
        cluster = installation.cluster
        self.api = cluster.api
        sandbox.callback(self._clear, installation)
        Controller(sandbox, installation)
        self.hosts = [Host(sandbox, cluster, f"node-{index:03}") for index in range(size)]
        body = {"metadata": {"name": "all"}, "spec": spec | {"paused": True}}
        self.api.create(NODE_ROLLOUTS, body)
        wait_for(lambda: self.status().get("counts", {}).get("due") == size, "the agents", LONG)

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = self.api.get(NODE_ROLLOUTS, "all").get("status", {})
        return status

    def resume(self) -> None:
        self.api.patch(NODE_ROLLOUTS, "all", {"spec": {"paused": False}})

    def _clear(self, installation: Installation) -> None:
        self.api.patch(NODE_ROLLOUTS, "all", {"metadata": {"finalizers": None}})
        installation.clear()
        self.api.delete_all(NODES)
