"""Checks how the files under src/ depend on each other.

    check_layers.py BUILD

Includes must follow the layers of docs/architecture.md. No files may call each other in a cycle,
which is read from the symbols of their object files in BUILD.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# A folder may include headers of its own layer, and of the layers that are listed before it.
SHARED = ["base", "yaml", "kube", "runtime", "oci", "proxy"]
PARTS = {path.name for path in SOURCE.iterdir()} - {*SHARED, "cli"}
LAYERS = [*({folder} for folder in SHARED), PARTS, {"cli"}]
LAYER_OF = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}

# From a file to the files that it depends on. NAME.c and NAME.h count as one, without the suffix.
Graph = dict[Path, set[Path]]


def includes() -> Graph:
    graph: Graph = defaultdict(set)
    for path in SOURCE.rglob("*.[ch]"):
        for header in re.findall(r'^#include "(.+)\.h"', path.read_text(), re.MULTILINE):
            if (SOURCE / f"{header}.h").exists():
                graph[path.relative_to(SOURCE).with_suffix("")].add(Path(header))
    return graph


def calls(build: Path) -> Graph:
    defined_in: dict[str, Path] = {}
    used_by: dict[Path, set[str]] = defaultdict(set)
    for path in SOURCE.rglob("*.c"):
        name = path.relative_to(SOURCE)
        if name.name == "main.c":
            continue
        object_file = build / "CMakeFiles/baton-core.dir/src" / f"{name}.o"
        listing = subprocess.check_output(["nm", "-gP", object_file], text=True)
        for symbol, kind, *_ in map(str.split, listing.splitlines()):
            if kind == "U":
                used_by[name.with_suffix("")].add(symbol)
            elif not symbol.startswith("__"):
                defined_in[symbol] = name.with_suffix("")
    return {
        name: {defined_in[symbol] for symbol in symbols if symbol in defined_in}
        for name, symbols in used_by.items()
    }


def layer_problems(graph: Graph) -> Iterator[str]:
    for name, headers in sorted(graph.items()):
        for header in sorted(headers):
            user, used = name.parts[0], header.parts[0]
            if LAYER_OF[used] > LAYER_OF[user]:
                yield f"{name} includes {header}.h, which is in a higher layer"
            elif used in PARTS and used != user and header != Path(used, used):
                yield f"{name} includes {header}.h, and may include only {used}/{used}.h"


def cycles(graph: Graph, unit: Callable[[Path], Path]) -> Iterator[str]:
    """Names the cycles among the units that `unit` puts the files in."""
    edges: Graph = defaultdict(set)
    for name, others in graph.items():
        edges[unit(name)] |= {unit(other) for other in others} - {unit(name)}
    while True:
        try:
            TopologicalSorter(edges).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield "a cycle: " + " -> ".join(map(str, cycle))
            edges[cycle[0]].remove(cycle[1])


def main() -> int:
    included, called = includes(), calls(Path(sys.argv[1]))
    problems = [
        *layer_problems(included),
        *cycles(included, lambda name: Path(name.parts[0])),
        *cycles(called, lambda name: name),
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
