import json
import re
from pathlib import Path

import numpy as np
import pytest
from guides import DOCS, blocks
from worlds import rich, simulate

import feedsim
from feedsim.studies.check.contract import CHECKS

GUIDE = (DOCS / "guides" / "plugins.md").read_text(encoding="utf-8")


def test_every_command_of_the_plugin_guide_works(guide_files, cli):
    for line in "".join(blocks("plugins.md", "sh")).splitlines():
        quick = " --jobs 1 --no-plots --seeds 2 --set days=3" * (line.split()[1] in "run compare")
        quick += " --jobs 1" * (line.split()[1] == "trace")
        assert cli(line.removeprefix("feedsim ") + quick).status == 0, line


def test_the_guides_ranker_beats_random(guide_files):
    scenario = feedsim.load("mine.toml", {"days": 3}).comparing(["random", "my_ranker.py:Recent"])
    assert feedsim.run(scenario, jobs=1).estimate("Recent", "ctr")["vs_baseline"]["low"] > 0


def test_the_guides_gate_promotes_waits_and_drops(guide_files):
    gate = feedsim.load("mine.toml").policies["recent"].pool.settings.gate
    evidence = feedsim.Evidence(np.array([20, 5, 0]), np.full(3, 100), np.zeros(3), bar=0.05)
    verdicts = gate.part(gate.settings, None, None).judge(evidence)
    assert verdicts.tolist() == [feedsim.PROMOTE, feedsim.WAIT, feedsim.DROP]


@pytest.mark.parametrize("heading", ["Items", "Requests", "Feedback", "Evidence"])
def test_what_the_guide_says_a_part_is_handed_exists(heading):
    Path("spy.py").write_text(
        "import feedsim\n"
        "class Spy(feedsim.Gate):\n"
        "    def learn(self, feedback, items):\n"
        "        self.Feedback, self.Requests, self.Items = feedback, feedback.requests, items\n"
        "    def judge(self, evidence):\n"
        "        self.Evidence = evidence\n"
        "        return 0 * evidence.trials\n"
    )
    pool = {"kind": "tiered", "tiers": [110], "gate": "spy.py:Spy"}
    run = simulate(rich({"days": 1}, spy={"kind": "personal_greedy", "pool": pool}))
    handed = getattr(run.policies["spy"].allocator.pool._gate, heading)
    section = GUIDE.split(f"### {heading}\n")[1].split("\n#")[0]
    names = re.findall(r"`([\w.]+)", "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE)))
    assert names
    for name in names:
        *path, last = name.split(".")
        assert hasattr(getattr(handed, path[0]) if path else handed, last), name


def test_the_guide_lists_the_checks():
    assert re.findall(r"^\| `(\w+)`", GUIDE.split("## The contract")[1], re.MULTILINE) == [*CHECKS]


def test_the_notebook_guide_runs():
    names = {}
    for block in blocks("notebook.md", "python"):
        exec(block, names)
    assert names["gain"]["mean"] > names["gain_without_tastes"]["mean"]
    assert (len(names["by_day"]), len(names["most_shown"])) == (10, 5)
    assert Path("main.png").stat().st_size > 10_000
    assert names["regret"] < 30  # Random choice would lose 100.
    json.dumps(names["results"].summary, allow_nan=False)
