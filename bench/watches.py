"""What watches cost a proxy: Baton's sidecar beside `kubectl proxy`."""

import http.client
import json
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from common import Bench, cpu_seconds, peak_mib
from figure import Figure
from fixtures import create_resources, start_kubectl_proxy

from harness.cluster import Cluster
from harness.handoff_env import HandoffEnv
from harness.keys import KEYS
from harness.ports import LOOPBACK
from harness.raw_requests import connect, request_head
from harness.resources import Resource
from harness.sandbox import Sandbox
from harness.sidecar import TEST_TIMINGS

PEER = "`kubectl proxy`"
VIEWS = {
    "hidden": {},
    "paused": {"pause_annotation": "example.com/paused=true"},
    "visible": {"view": "visible"},
}
LAST = "r00000"  # It is this version's, so every view shows its event.


class Proxies:
    """A sidecar and its peer. The sidecar owns every second resource."""

    def __init__(
        self, sandbox: Sandbox, cluster: Cluster, namespace: str, kind: Resource, view: str
    ) -> None:
        flags = dict.fromkeys(TEST_TIMINGS) | VIEWS[view]
        env = HandoffEnv(sandbox, cluster, namespace, kind, log_level=None, **flags)
        self._sandbox, self._sidecar = sandbox, env.sidecar("blue", native_owner="green")
        peer, self._port = start_kubectl_proxy(sandbox, cluster.admin)
        self.pids = (self._sidecar.process.pid, peer.pid)
        listed = self._sidecar.api.call("GET", kind.path(namespace))["metadata"]
        self._url = f"{kind.path(namespace)}?watch=1&resourceVersion={listed['resourceVersion']}"

    def watch(self) -> list[http.client.HTTPResponse]:
        """Opens one watch through each."""
        replies: list[http.client.HTTPResponse] = []
        for opened in (
            connect(self._sidecar.api),
            socket.create_connection((LOOPBACK, self._port)),
        ):
            connection = self._sandbox.enter_context(opened)
            head = request_head(self._sidecar.api, "GET", self._url)
            connection.sendall(head if not replies else without_token(head))
            replies.append(self._sandbox.enter_context(http.client.HTTPResponse(connection)))
            replies[-1].begin()
            assert replies[-1].status == 200
        return replies

    def read(self, measure: Callable[[int], float]) -> list[float]:
        return [measure(pid) for pid in self.pids]


def without_token(head: bytes) -> bytes:
    lines = head.split(b"\r\n")
    return b"\r\n".join(line for line in lines if not line.startswith(b"Authorization"))


def read_until(reply: http.client.HTTPResponse, mark: str) -> None:
    while json.loads(reply.readline())["object"].get("spec", {}).get("mark") != mark:
        pass


def run(bench: Bench) -> list[Figure]:
    cluster = bench.cluster()
    namespace, kind = cluster.create_namespace(), cluster.create_crd(bench.sandbox)
    api = cluster.api.within(namespace)
    names = create_resources(api, kind, 100, "blue")
    for name in names[1::2]:
        api.patch(kind, name, {"metadata": {"labels": {KEYS.owner_label: "green"}}})

    def send_events(replies: list[http.client.HTTPResponse], count: int, mark: str) -> None:
        def change(index: int) -> None:
            api.patch(kind, names[index % len(names)], {"spec": {"serial": f"{mark}-{index}"}})

        with ThreadPoolExecutor(len(replies)) as readers, ThreadPoolExecutor(4) as writers:
            reading = [readers.submit(read_until, reply, mark) for reply in replies]
            list(writers.map(change, range(count - 1)))
            api.patch(kind, LAST, {"spec": {"mark": mark}})
            for each in reading:
                each.result()
        api.patch(kind, LAST, {"spec": {"mark": None}})

    events, watches = bench.count(1000), bench.count(1000)
    cpu = {view: Figure(f"CPU per watch event, {view}", "µs", PEER, 0.5) for view in VIEWS}
    memory = Figure(f"Sidecar's memory, {watches:,} open watches", "MiB", PEER, 0.5)
    for view, figure in cpu.items():
        with Sandbox(bench.sandbox.path(view)) as sandbox:
            proxies = Proxies(sandbox, cluster, namespace, kind, view)
            replies = proxies.watch()
            for index in range(bench.rounds):
                before = proxies.read(cpu_seconds)
                send_events(replies, events, f"{view}-{index}")
                spent = zip(proxies.read(cpu_seconds), before, strict=True)
                figure.add(*((now - then) * 1e6 / events for now, then in spent))
    for _ in range(bench.rounds):
        with Sandbox(bench.sandbox.path("many")) as sandbox:
            proxies = Proxies(sandbox, cluster, namespace, kind, "hidden")
            replies = [reply for _ in range(watches) for reply in proxies.watch()]
            api.patch(kind, LAST, {"spec": {"mark": "all"}})
            for reply in replies:
                read_until(reply, "all")
            memory.add(*proxies.read(peak_mib))
            api.patch(kind, LAST, {"spec": {"mark": None}})
    return [*cpu.values(), memory]
