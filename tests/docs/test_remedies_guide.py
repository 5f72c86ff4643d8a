import re
import shlex
import tomllib

import pytest
from guides import DOCS, blocks
from worlds import rich

import feedsim
from feedsim.cli.options import load_scenario


@pytest.mark.parametrize("block", blocks("remedies.md", "toml"))
def test_every_snippet_runs(block):
    results = feedsim.run(rich({"days": 2}, **tomllib.loads(block)["policies"]), jobs=1)
    assert results.daily["clicks"].min() > 0


def test_every_variation_is_valid_in_the_scenario_named_before_it():
    text, varied = (DOCS / "guides" / "remedies.md").read_text(encoding="utf-8"), 0
    for name, assignments in re.findall(r"`feedsim \w+ (\w+)`|`(--set [^`]+)`", text):
        if name:
            scenario = name
        else:
            load_scenario(scenario, shlex.split(assignments)[1::2])
            varied += 1
    assert varied == text.count("`--set")
