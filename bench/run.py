"""Measures Baton beside its peers. At full size it rewrites the figures in docs/performance.md."""

import argparse
import importlib
import json
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from common import Bench, say
from figure import Figure
from report import chart, misses, table

from harness.sandbox import Sandbox

MEASURES = [
    "gap",
    "preview",
    "moving",
    "latency",
    "watches",
    "footprint",
    "large",
    "migration",
    "drain",
    "fleet",
]
MEASURES += ["upgrade"]  # It is last, because it moves this process into a network namespace.
BENCH = Path(__file__).parent
DOCS = BENCH.parent / "docs"
RESULTS = BENCH / "results.json"


def measure(name: str, rounds: int, scale: float) -> list[Figure]:
    say(f"Measuring {name}")
    with tempfile.TemporaryDirectory(prefix="baton-bench-") as folder, Sandbox(folder) as sandbox:
        try:
            figures: list[Figure] = importlib.import_module(name).run(Bench(sandbox, rounds, scale))
        except Exception:
            for title, text in sandbox.logs(lines=10):
                print(f"--- {title}\n{text}", file=sys.stderr)
            raise
        print(table(figures), *misses(figures), sep="\n", flush=True)
    return figures


def record(name: str, figures: list[Figure]) -> None:
    """The other measures keep their figures: each is a ratio within its own run."""
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[name] = [asdict(figure) for figure in figures]
    results = {each: results[each] for each in MEASURES if each in results}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    everything = [Figure(**fields) for each in results.values() for fields in each]
    page = DOCS / "performance.md"
    old_table = re.compile(r"^\| Measure \| Baton .*\n(\|.*\n)+", re.MULTILINE)
    page.write_text(old_table.sub(lambda _: table(everything), page.read_text(), count=1))
    (DOCS / "performance.svg").write_text(chart(everything))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="0.1 is a tenth of each size")
    parser.add_argument("--no-record", action="store_true", help="only print the figures")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASURES):
        parser.error(f"there is no measure {', '.join(sorted(unknown))}")
    for name in options.names or MEASURES:
        figures = measure(name, options.rounds, options.scale)
        if options.scale == 1 and not options.no_record:
            record(name, figures)


if __name__ == "__main__":
    main()
