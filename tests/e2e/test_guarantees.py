"""docs/guarantees.md cites only tests that exist, and some for every promise."""

import re

from harness.programs import ROOT

PAGE = (ROOT / "docs/guarantees.md").read_text()
PROMISES = {"H": 6, "R": 8, "P": 2, "O": 4, "G": 4, "M": 4, "C": 9, "N": 9}


def test_every_cited_test_exists():
    cited = re.findall(r"^- `(test_\w+\.(?:py|c))`:(.*(?:\n  .+)*)", PAGE, re.MULTILINE)
    assert len(cited) == PAGE.count("\n- `test_")
    for file, names in cited:
        [path] = ROOT.glob(f"tests/*/{file}")
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(rf"(def |_test\(){name}\b", path.read_text()), f"{file} lacks {name}"


def test_every_promise_cites_a_test():
    sections = dict(re.findall(r"^### (\w\d) (.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))
    assert list(sections) == [f"{k}{n + 1}" for k, count in PROMISES.items() for n in range(count)]
    assert all("\n- `test_" in text for text in sections.values())
