"""The code in docs/guides/agents.md runs, and shows what the guide says it does."""

from guides import blocks


def test_its_agent_learns_as_much_as_the_search_prior_knows():
    training, comparison, _ = blocks("agents.md", "python")
    exec(training + comparison, names := {})
    errors = {
        name: gain.mean() / (gain.std(ddof=1) / len(gain) ** 0.5)
        for name, gain in names["gains"].items()
    }
    assert errors["greedy"] > 3 and errors["thompson"] > 3
    assert abs(errors["search_prior"]) < 3


def test_its_settings_are_set():
    exec("import feedsim\n" + blocks("agents.md", "python")[2], names := {})
    assert names["info"]["settings"] == {names["share"]: 0.1}
    assert names["reward"] > 0
