"""The code in docs/guides/agents.md runs, and shows what the guide says it does."""

import numpy as np
from guides import blocks

import feedsim


def test_its_agent_learns_as_much_as_the_search_prior_knows():
    exec(blocks("agents.md", "python")[0], names := {})
    rivals = {kind: {"kind": kind} for kind in ("greedy", "thompson")}
    rivals["search_prior"] = {"kind": "greedy", "prior": "search"}
    fresh = feedsim.from_tables(names["tables"] | {"seed": 100, "seeds": 30, "policies": rivals})
    results = feedsim.run(fresh, jobs=1)
    learned = np.array([names["clicks"](names["weights"], seed) for seed in fresh.seed_list])
    gains = {name: learned - results.estimate(name, "clicks")["values"] for name in rivals}
    errors = {
        name: gain.mean() / (gain.std(ddof=1) / len(gain) ** 0.5) for name, gain in gains.items()
    }
    assert errors["greedy"] > 3 and errors["thompson"] > 3
    assert abs(errors["search_prior"]) < 3


def test_its_settings_are_set():
    exec("import feedsim\n" + blocks("agents.md", "python")[1], names := {})
    assert names["info"]["settings"] == {names["share"]: 0.1}
    assert names["reward"] > 0
