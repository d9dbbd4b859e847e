"""A rollout with the default settings stops each bad version, and completes each good one.

No test can wait for the default health.timeout of ten minutes. Where only that ends a rollout, the
test sees it wait for the right cause in the right wave, and then shortens the timeout to 30 s.
The sidecars have a profile, and their defaults but for a --write-timeout of 10 s.
"""

import re

import pytest

from catalogue.bad import BAD
from catalogue.good import GOOD
from harness.rollout import condition


@pytest.mark.parametrize("entry", BAD, ids=lambda entry: entry.name)
def test_bad_version(entry, outcome):
    status, degraded = outcome.status, condition(outcome.status, "Degraded")

    assert (status["phase"], degraded["reason"]) == ("RolledBack", entry.reason)
    assert re.search(entry.message, degraded["message"])
    assert outcome.exposed == set(entry.exposed)
    if entry.waits:
        # The second wave of three resources adds none, and a slow test may act only in its soak.
        assert outcome.waited_in in ((1, 2) if entry.in_soak else (entry.wave,))
    assert (outcome.owners, outcome.default_owner) == ({"blue"}, "blue")
    assert status["rollback"]["healthyAgain"] == status["rollback"]["returned"]


@pytest.mark.parametrize("entry", GOOD, ids=lambda entry: entry.name)
def test_good_version(entry, outcome):
    assert outcome.status["phase"] == "Completed", condition(outcome.status, "Degraded")
    assert (outcome.owners, outcome.default_owner) == ({"green"}, "green")
