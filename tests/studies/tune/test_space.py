"""Which settings are tuned, and over what ranges."""

from worlds import rich, small

from feedsim.studies.tune.space import knobs_of


def test_only_what_is_switched_on_is_searched_and_every_end_is_valid():
    policies = {
        "plain": {"kind": "personal_greedy"},
        "tiers": {
            "kind": "ucb",
            "freshness_days": 300,
            "pool": {"kind": "tiered", "tiers": [10, 40]},
        },
        "all": {
            "kind": "linucb",
            "boost": {},
            "diversity": {},
            "pool": "guarantee",
            "prior": "content",
        },
    }
    policies["all"]["newcomers"] = {"curated": True, "picked_topics": True, "shorter_items": True}
    scenario = rich(**policies)
    knobs = {name: {knob.key: knob for knob in knobs_of(scenario, name)} for name in policies}
    assert set(knobs["plain"]) == {"strength", "prior.strength"}
    assert knobs["tiers"]["pool.tiers"].ends == [[5, 20], [1000, 4000]]
    assert knobs["tiers"]["freshness_days"].ends == [0.5, 300]
    for name, own in knobs.items():
        for key, knob in own.items():
            for end in knob.ends:
                scenario.changed({f"policies.{name}.{key}": end})


def test_a_table_that_is_tried_whole_has_no_settings_searched_inside_it():
    scenario = small({"tune.ranges": {"policies.greedy.prior": ["fitted", "none"]}})
    assert [knob.key for knob in knobs_of(scenario, "greedy")] == ["prior"]
