from worlds import small

from feedsim.report.headline import headline, question_kind


def test_the_headline_suits_the_scenario():
    tiered = {"kind": "greedy", "pool": "tiered"}
    assert headline(small(a=tiered, b=tiered))[0].name == "good_items_killed"
    assert question_kind(small({"items.per_day": 0})) == "bandit"
    assert question_kind(small({"users.signups_per_day": 5})) == "users"
    chosen = small({"metrics.headline": ["watch_hours", "coverage"]})
    assert [metric.name for metric in headline(chosen)] == ["coverage"]
