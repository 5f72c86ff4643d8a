import json
import re
from pathlib import Path

import numpy as np
import pytest
from guides import DOCS, blocks, write_files
from worlds import rich, simulate

import feedsim
from feedsim.studies.check.contract import CHECKS

GUIDE = (DOCS / "guides" / "plugins.md").read_text(encoding="utf-8")


def first_column(text):
    return "".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))


@pytest.mark.parametrize("further", [False, True], ids=["as printed", "with every part"])
def test_every_command_of_the_plugin_guide_works(further, cli):
    write_files("plugins.md", further=further)
    compare = "feedsim compare mine.toml thompson my_ranker.py:Recent"
    for line in [*"".join(blocks("plugins.md", "sh")).splitlines(), compare]:
        quick = " --jobs 1 --no-plots --seeds 2 --set days=3" * (line.split()[1] in "run compare")
        quick += " --jobs 1" * (line.split()[1] == "trace")
        assert cli(line.removeprefix("feedsim ") + quick).status == 0, line


def test_the_guides_ranker_beats_random(guide_files):
    scenario = feedsim.load("mine.toml", {"days": 3}).comparing(["random", "my_ranker.py:Recent"])
    assert feedsim.run(scenario, jobs=1).estimate("Recent", "ctr")["vs_baseline"]["low"] > 0


def test_the_example_gate_promotes_waits_and_drops(guide_files):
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
    names = re.findall(r"`(\w[\w.]*)", first_column(section) or section)
    assert names
    for name in names:
        *path, last = name.split(".")
        assert hasattr(getattr(handed, path[0]) if path else handed, last), name


def test_the_guide_lists_the_checks():
    assert re.findall(r"`(\w+)`", first_column(GUIDE.split("## The contract")[1])) == [*CHECKS]


def test_the_notebook_guide_runs():
    names = {}
    for block in blocks("notebook.md", "python"):
        exec(block, names)
    results, alike = names["results"], names["alike"]
    assert names["gain"]["mean"] > alike.estimate("linucb", "ctr")["vs_baseline"]["mean"]
    assert results.daily.select("policy", "day").n_unique() == 10
    assert len(results.items.filter(policy="linucb", seed=0).top_k(5, by="impressions")) == 5
    assert Path("main.png").stat().st_size > 10_000
    assert alike.estimate("hopeful", "clicks")["mean"] > 0
    json.dumps(results.summary, allow_nan=False)

    bandit = {
        "requests": 500,
        "seeds": 2,
        "items": {"ctr": np.linspace(0.1, 0.5, 3)},
        "feed": {"slots": 1, "refresh_requests": 10},
        "policies": {"hopeful": {"kind": names["Hopeful"]}},
    }
    regret = feedsim.run(feedsim.from_tables(bandit), jobs=1).estimate("hopeful", "regret")
    assert regret["mean"] < 30  # Random choice would lose 100.
