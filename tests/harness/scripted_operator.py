"""A small operator for previews. A test gives the body of its reconcile function as text."""

import json
import os
import sys
import textwrap
from pathlib import Path

from harness import resources
from harness.api import Api, ApiError
from harness.programs import ROOT


def command(sandbox, kind, namespace, reconcile="pass", at_start="pass"):
    """The words that run it. Both texts see `api`, `kind`, `record` and the harness's kinds.

    `reconcile` also sees `widget`, `name`, and `owned`, a child's metadata.
    """
    plan = sandbox.path("operator.json")
    fields = {"kind": vars(kind), "namespace": namespace, "records": str(records_path(sandbox))}
    plan.write_text(json.dumps(fields | {"reconcile": reconcile, "at_start": at_start}))
    return ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-Bm", __name__, plan]


def records_path(sandbox):
    return sandbox.folder / "operator-records.jsonl"


def records(sandbox):
    """What the operator has passed to `record`."""
    path = records_path(sandbox)
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    plan = json.loads(Path(sys.argv[1]).read_text())
    kind = resources.Resource(**plan["kind"])
    api = Api(Path(os.environ["KUBECONFIG"]), plan["namespace"])

    def record(value):
        with open(plan["records"], "a") as file:
            print(json.dumps(value), file=file)

    scope = vars(resources) | {"api": api, "kind": kind, "record": record, "ApiError": ApiError}
    exec(textwrap.dedent(plan["at_start"]), scope)
    watch, handled = api.watch(kind), 0
    while watch.news.wait():
        watch.news.clear()
        for event in watch.events[handled:]:
            handled += 1
            widget = event["object"]
            if event["type"] != "ADDED":
                continue
            name, uid = widget["metadata"]["name"], widget["metadata"]["uid"]
            owner = {"apiVersion": kind.api_version, "kind": kind.kind, "name": name, "uid": uid}
            owned = {"name": name, "ownerReferences": [owner | {"controller": True}]}
            try:
                if "status" not in widget:
                    api.patch(kind, name, {"status": {"seen": True}}, "status")
                exec(
                    textwrap.dedent(plan["reconcile"]),
                    scope | {"widget": widget, "name": name, "owned": owned},
                )
            except (ApiError, OSError) as error:
                print(error, flush=True)


if __name__ == "__main__":
    main()
