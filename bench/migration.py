"""Migrates many resources, and prints the time and the controller's peak memory."""

import argparse
import json
import re
import secrets
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.cluster import Cluster
from harness.controller import Installation
from harness.migration import Move, owner_uids, uid
from harness.resources import CONFIG_MAPS, CRDS, Resource
from harness.sandbox import Sandbox

CHILDREN = 3
PAYLOAD_BYTES = 16_000
TIMEOUT = 3600


def create_family(move: Move, kind: Resource, index: int) -> int:
    """Returns the size of its bodies."""
    spec = {"payload": secrets.token_hex(PAYLOAD_BYTES // 2)}
    parent = move.create(kind, f"r{index}", spec=spec)
    children = [move.create(CONFIG_MAPS, f"r{index}-{n}", parent) for n in range(CHILDREN)]
    return sum(len(json.dumps(obj, separators=(",", ":"))) for obj in [parent, *children])


def peak_megabytes(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert peak
    return int(peak[1]) * 1024 / 1e6


def run(sandbox: Sandbox, count: int) -> None:
    # An audit log of every body would run to gigabytes.
    policy = sandbox.path("no-audit.json")
    rules = [{"level": "None"}]
    policy.write_text(
        json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
    )
    cluster = Cluster(sandbox, apiserver_flags=[f"--audit-policy-file={policy}"])
    move = Move(sandbox, Installation(sandbox, cluster, "migration"), cluster.create_namespace())
    old, new = move.define(), move.define()
    print(f"Creating {count} resources with {CHILDREN} children each", flush=True)
    with ThreadPoolExecutor(8) as pool:
        size = sum(pool.map(partial(create_family, move, old), range(count)))

    move.start_controller()
    process = move.controller.process
    idle, began = peak_megabytes(process.pid), time.monotonic()
    name = move.migrate(old, new, retire="Definition")
    print("Migrating", flush=True)
    process.wait_until(lambda: move.status(name).get("observedVersion"), "the end", TIMEOUT)
    seconds, peak = time.monotonic() - began, peak_megabytes(process.pid)

    copies = {obj["metadata"]["name"]: uid(obj) for obj in move.api.list(new)}
    moved = sum(
        owner_uids(child) == [copies[child["metadata"]["name"].partition("-")[0]]]
        for child in move.api.list(CONFIG_MAPS)
    )
    assert (len(copies), moved) == (count, count * CHILDREN)
    assert not move.api.find(CRDS, str(old))
    print(f"Migrated and retired in   {seconds:.0f} s")
    print(f"Bodies, before copying    {size / 1e6:.1f} MB")
    print(f"Controller's peak RSS     {peak:.1f} MB ({idle:.1f} MB when idle)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000, help="of resources")
    count = parser.parse_args().count
    with tempfile.TemporaryDirectory(prefix="baton-bench-") as folder, Sandbox(folder) as sandbox:
        run(sandbox, count)


if __name__ == "__main__":
    main()
