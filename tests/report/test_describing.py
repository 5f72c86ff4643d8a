import pytest
from worlds import small

import feedsim
from feedsim.registry import ADDED_MECHANISMS
from feedsim.report import describing
from feedsim.scenario.loading import bundled
from feedsim.world.settings import MECHANISMS


@pytest.mark.parametrize("name", bundled())
def test_policies_that_differ_are_described_differently(name):
    scenario = feedsim.load(name)
    sentences = [describing.describe_policy(scenario, policy) for policy in scenario.policies]
    sentences = [sentence.removeprefix("The baseline. ") for sentence in sentences]
    assert len(set(sentences)) == len({repr(policy) for policy in scenario.policies.values()})
    assert not any("plug-in" in sentence or "None" in sentence for sentence in sentences)


def test_a_contrast_opens_with_what_the_baseline_lacks_and_not_with_what_was_retuned():
    scenario = small(
        old={"kind": "greedy", "memory_days": 1},
        retuned={"kind": "greedy", "memory_days": 7},
        new={"kind": "greedy", "memory_days": 7, "random_traffic": 0.05},
    )
    assert describing.describe_policy(scenario, "new", contrast=True) == (
        "Unlike old, it serves 5% of requests at random. It also ranks items by their click rate "
        "so far; forgets half of what it has seen in 7 days."
    )
    assert describing.describe_policy(scenario, "retuned", contrast=True).startswith("Ranks items")


@pytest.mark.parametrize("name", [*MECHANISMS, *ADDED_MECHANISMS])
def test_every_mechanism_describes_itself(name):
    needed = {"users.signups_per_day": 5, "topics": {}, "content": {}, "signals": {}}
    scenario = small(needed | {name: {}})
    mechanism = scenario.built_in_mechanisms()[name]
    assert mechanism.ask("describe") in describing.describe_world(scenario)
