"""Reading scenario files: as people save them, and when they are wrong."""

import pickle

import pytest
from worlds import rich, small

import feedsim
from feedsim.scenario.keys import parse_value, split_key
from feedsim.scenario.loading import bundled

TEXT = """\
# 冷启动：新内容没有点击，就没有曝光。
title = "死亡螺旋"
days = 3

[items]
ctr = [0.1, 0.2]

[policies."贪心"]
kind = "greedy"
"""


def mistakes(values=None, **policies):
    with pytest.raises(feedsim.InputError) as caught:
        small(values, **policies)
    return str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding, newline):
    (tmp_path / "s.toml").write_text(TEXT, encoding, newline=newline)
    scenario = feedsim.load(tmp_path / "s.toml")
    assert (scenario.title, list(scenario.policies)) == ("死亡螺旋", ["贪心"])


@pytest.mark.parametrize(
    "word", ["贪", "新", "测试", "探索池", "é", "ε-greedy", "Größe", "🎲", "500→5000", "c=√2"]
)
def test_a_few_letters_of_utf_8_are_not_taken_for_another_encoding(tmp_path, word):
    text = f'days = 1\nitems.ctr = [0.1]\npolicies."{word}".kind = "greedy"\n'
    (tmp_path / "s.toml").write_text(text, "utf-8")
    assert list(feedsim.load(tmp_path / "s.toml").policies) == [word]


def test_all_mistakes_are_told_at_once_with_file_key_value_and_fix(tmp_path):
    (path := tmp_path / "bad.toml").write_text(
        'days = 2\nbaseline = "gredy"\nfeed.slot = 3\nitems = { ctr = [1.5], per_day = true }\n'
        'policies.greedy = { kind = "ucb", c = nan, pol = "explore" }\npolicies.b.kind = "thomson"'
    )
    with pytest.raises(feedsim.InputError) as caught:
        feedsim.load(path)
    for part in [
        "bad.toml has 7 mistakes",
        'baseline = "gredy": is not a policy here. Did you mean greedy?',
        "feed.slot = 3: is not a setting here. Did you mean slots?",
        "items.ctr[0] = 1.5: must be at most 1.",
        "items.per_day = true: must be a number",
        "policies.greedy.c = NaN: must be a finite number",
        "Did you mean pool?",
        "Did you mean thompson?",
    ]:
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"requests": 5}, "days already ends the run"),
        ({"days": None}, "days: is missing"),
        ({"switch_day": 6}, "must be below days = 6"),
        ({"feed.refresh_requests": 5}, "Keep one"),
        ({"items.ctr.spread": 9}, "Keep spread below 3.39"),
        ({"fatigue": {}}, "needs a [topics] table"),
        ({"topics.count": 2, "onboarding": {}}, "picks = 2 must be below topics.count = 2"),
        ({"novelty": {}}, "no newcomers"),
        ({"items.initial": 0, "items.per_day": 0}, "never be an item"),
        ({"items": {"ctr": [0.1]}, "creators.joining_per_day": 1}, "new creators' items"),
        (
            {
                "days": None,
                "requests": 600,
                "changes": [{"day": 5, "key": "items.per_day", "value": 1}],
            },
            "run out after about 2 days",
        ),
        ({"format": 3}, "format = 3: must be 1 or 2"),
        ({"policies.late": {"kind": "greedy", "switch_day": "120%"}}, 'from "0%" to "100%"'),
        ({"policies.greedy.switch_day": 2}, "baseline serves from the start"),
        ({"changes": [{"day": 1, "key": "feed.slots", "value": 2}]}, "cannot change in mid-run"),
        ({"changes": [{"day": 1, "key": "items.per_dy", "value": 2}]}, "is not a setting"),
        ({"changes": [{"day": 1, "key": "items.per_day", "value": -2}]}, "must be at least 0"),
        ({"changes": [{"day": 9, "key": "items.per_day", "value": 2}]}, "must be below days"),
        ({"users.initial": 10**8}, "GB of memory, and the limit is 8 GB"),
        ({"days": 20_000, "items.per_day": 1e6}, "Lower items.initial and items.per_day"),
        ({"days": None, "requests": 10**9}, "would take over 20,000 days"),
        (
            {"days": 9_000, "changes": [{"day": 1, "key": "items.per_day", "value": 1e6}]},
            "GB of memory",
        ),
    ],
)
def test_a_world_that_makes_no_sense_is_refused_with_the_reason(values, reason):
    assert reason in mistakes(values)


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"kind": "thompson", "prior": "none"}, "needs a prior"),
        ({"kind": "thompson", "epsilon": 0.1}, "is not a setting here"),
        ({"kind": "popular", "prior": {"a": 1, "b": 1}}, "takes no prior"),
        ({"kind": "random", "boost": {}}, "no scores to adjust"),
        ({"kind": "greedy", "prior": "content"}, "needs a [content] table"),
        ({"kind": "greedy", "diversity": "mmr"}, "needs a [topics] table"),
        ({"kind": "greedy", "newcomers": {"curated": True}}, "no newcomers"),
        ({"kind": "greedy", "pool": {"share": 0.5, "positions": [1]}}, "List 3 positions"),
        ({"kind": "greedy", "pool": {"positions": [6]}}, "between 1 and 5"),
        ({"kind": "greedy", "pool": {"kind": "tiered", "tiers": [9, 5]}}, "tiers must rise"),
        ({"kind": "greedy", "pool": {"kind": "tiered", "bars": [1]}}, "one per tier"),
        ({"kind": "greedy", "pool": {"kind": "tiered", "gate": "raw", "helpings": 2}}, "at once"),
        ({"kind": "greedy", "candidates": {"kind": "ucb", "count": 2}}, "cannot fill a slate"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused_with_the_reason(policy, reason):
    assert reason in mistakes(only=policy)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"days = = 3", "line 1"),
        (b"#" * 2_000_001, "too big"),
        (b"\x89PNG\x00\xff\x81" * 9, "s.toml"),
    ],
    ids=["syntax", "huge", "binary"],
)
def test_a_file_that_is_no_scenario_is_refused(tmp_path, content, reason):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(feedsim.InputError, match=reason):
        feedsim.load(tmp_path / "s.toml")


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_loads_by_name_and_survives_saving(name, tmp_path):
    scenario = feedsim.load(name)
    (tmp_path / "saved.toml").write_text(scenario.to_toml(), "utf-8")
    assert feedsim.load("saved.toml").to_toml() == scenario.to_toml()


def test_supply_may_stop_and_a_baseline_may_say_that_it_starts_on_day_0():
    stop = [{"day": 2, "key": "items.per_day", "value": 0}]
    scenario = small({"items.initial": 0, "changes": stop, "policies.greedy.switch_day": 0})
    assert scenario.on_day(2).items.per_day == 0


def test_kinds_are_added_before_values_are_set(tmp_path):
    (tmp_path / "world.toml").write_text("days = 1\nitems.ctr = [0.1]")
    scenario = feedsim.load(tmp_path / "world.toml", {"policies.ucb.c": 3}, kinds=["greedy", "ucb"])
    assert scenario.policies["ucb"].ranker.settings.c == 3


def test_a_scenario_travels_to_workers_as_plain_data():
    scenario = rich(only={"kind": "greedy", "pool": "tiered"})
    assert pickle.loads(pickle.dumps(scenario)).to_toml() == scenario.to_toml()


def test_keys_and_values_as_a_shell_leaves_them():
    assert split_key('policies."a.b".pool') == ["policies", "a.b", "pool"]
    assert split_key("policies.探索 池.c") == ["policies", "探索 池", "c"]
    texts = ["0.2", "[1, 2]", "thompson", '"off"', "off"]
    assert [parse_value(text) for text in texts] == [0.2, [1, 2], "thompson", "off", None]
    pool = small({"policies.p.pool.share": 0.3}, p={"kind": "greedy", "pool": "tiered"})
    assert pool.policies["p"].pool.as_table()["share"] == 0.3


def test_a_share_of_the_way_to_the_switch_follows_it():
    scenario = feedsim.load("death_spiral")
    shorter = scenario.changed({"days": 10, "switch_day": 6})
    assert [each.start_day("early_rescue") for each in (scenario, shorter)] == [14, 2]
