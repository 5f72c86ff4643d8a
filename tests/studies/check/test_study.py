"""`feedsim check`, as a user meets it."""

import json
from pathlib import Path

import pytest
from worlds import small

from feedsim.studies.check.contract import CHECKS

SIZED_ONCE = """
import numpy as np, feedsim
class Bad(feedsim.Ranker):
    def score(self, requests, items):
        self.own = getattr(self, "own", np.zeros(len(items)))
        return self.own[items.id]
"""


def test_the_command_tells_a_failure_beside_the_passes(cli):
    Path("bad.py").write_text(SIZED_ONCE)
    scenario = small(good={"kind": "greedy"}, **{"[red]坏": {"kind": "bad.py:Bad"}})
    Path("s.toml").write_text(scenario.to_toml(), encoding="utf-8")
    told, as_json = cli("check s.toml"), cli("check s.toml --json")
    assert told.status == as_json.status == 1
    assert "[red]坏" in told.out
    assert "FAILED" in told.out
    assert "[red]坏 failed the check growing_catalogue" in told.err
    assert 'File "bad.py"' in told.err
    found = json.loads(as_json.out)
    assert not found["ok"]
    assert found["policies"]["good"] == {"passed": [*CHECKS], "failed": None, "cause": None}


@pytest.mark.parametrize(
    ("assignment", "told"),
    [
        ("feed.slot=3", "Did you mean slots?"),
        ("'metrics.headline=[\"click\"]'", "Did you mean clicks?"),
        ("'sweep.vary={\"feed.slots\"=[0]}'", "feed.slots"),
    ],
)
def test_a_bad_file_exits_with_2(cli, assignment, told):
    done = cli(f"check contextual --set {assignment}")
    assert (done.status, done.out) == (2, "")
    assert told in done.err
