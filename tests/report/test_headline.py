from worlds import small

from feedsim.report.headline import headline, story


def test_the_headline_suits_the_scenario():
    tiered = {"kind": "greedy", "pool": "tiered"}
    assert headline(small(a=tiered, b=tiered))[0].name == "good_items_killed"
    assert story(small({"items.per_day": 0})) == "bandit"
    assert story(small({"users.signups_per_day": 5})) == "users"
    chosen = small({"metrics.headline": ["watch_hours", "coverage"]})
    assert [metric.name for metric in headline(chosen)] == ["coverage"]
