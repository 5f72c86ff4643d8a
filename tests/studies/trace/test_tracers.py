import json

import polars as pl
import pytest
from worlds import rich

import feedsim
from feedsim.runner.execute import Execution
from feedsim.studies.trace.study import trace

LADDER = {"handover_impressions": 10, "curated": True, "picked_topics": True}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A results folder, with the log that a trace must agree with but may not read."""
    scenario = rich(
        {"seeds": 2, "seed": 5, "switch_day": 1, "users.initial": 100, "onboarding.dropout": 0.3},
        greedy={"kind": "greedy"},
        tiers={"kind": "greedy", "pool": {"kind": "tiered", "share": 0.4, "tiers": [20, 40]}},
        ladder={"kind": "personal_greedy", "newcomers": LADDER, "switch_day": 0},
    )
    folder, log = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("log") / "log.parquet"
    results = feedsim.run(scenario, jobs=1, log=log)
    results.write_numbers(folder)
    return folder, results.items.filter(seed=6), pl.read_parquet(log).filter(seed=6)


def texts(story):
    return " ".join(event.text for event in story.events)


@pytest.mark.parametrize(
    ("standing", "told"), [("eliminated", "Eliminated at tier"), ("graduated", "gate of tier 2")]
)
def test_an_items_story_agrees_with_the_saved_tables_and_the_log(saved, standing, told):
    folder, items, log = saved
    item = items.filter(policy="tiers", standing=standing, starting=False)["item"][0]
    found = trace(folder, "item", item, Execution(1), seed=6)
    for row in items.filter(item=item).iter_rows(named=True):
        story = found.policies[row["policy"]]
        assert (story.impressions, story.clicks) == (row["impressions"], row["clicks"])
        assert f"{row['true_ctr']:.2%}" in found.about
    story, shown = found.policies["tiers"], log.filter(policy="tiers", item_id=item)
    assert told in texts(story)
    by_pool = shown.filter(source="pool")
    assert sum(day["pool_impressions"] for day in story.daily) == len(by_pool)
    first = next(event for event in story.events if "by the pool" in event.text)
    assert first.time_days == by_pool["time_days"].min()


def test_a_newcomers_story_agrees_with_the_log(saved):
    folder, _, log = saved
    theirs = log.filter(pl.col("user_id") >= 100, policy="ladder")
    user = theirs.filter(source="ranker")["user_id"][0]
    story = trace(folder, "user", user, Execution(1), seed=6).policies["ladder"]
    theirs = theirs.filter(user_id=user)
    assert (story.impressions, story.clicks) == (len(theirs), theirs["click"].sum())
    assert sum(sum(day["topics"]) for day in story.daily) == len(theirs)
    assert "picked topics" in texts(story)
    hand_over = next(event for event in story.events if "after 10 items" in event.text)
    assert hand_over.time_days == theirs.filter(source="ranker")["time_days"].min()


def test_a_user_who_gave_up_signing_up_did_so_only_where_asked(saved, cli):
    folder, _, log = saved
    came = {name: set(log.filter(policy=name)["user_id"]) for name in ("greedy", "ladder")}
    user = max(came["greedy"] - came["ladder"])
    told = cli(f"trace {folder} --user {user} --seed 6 --jobs 1").out
    under_greedy, under_ladder = told.split("Under ladder")
    assert "Signed up." in under_greedy
    assert "gave up signing up" in under_ladder
    assert max(map(len, told.splitlines())) <= 80


def test_the_last_user_to_sign_up_is_the_last_that_can_be_traced(saved, cli):
    folder, _, log = saved
    last = log["user_id"].max()
    assert f"from 0 to {last}." in cli(f"trace {folder} --user {last + 1} --seed 6").err


def test_json_stands_alone_and_takes_the_first_seed(saved, cli):
    found = json.loads(cli(f"trace {saved[0]} --item 0 --jobs 1 --json").out)
    assert (found["subject"], found["id"], found["seed"]) == ("item", 0, 5)
    assert list(found["policies"]) == ["greedy", "tiers", "ladder"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("", "--item N or --user N"),
        ("--item 1 --user 1", "--item N or --user N"),
        ("--item 99999999999999999999", "The nearest is"),
        ("--user 99999999999999999999", "Choose from 0 to"),
        ("--item 1 --seed 0", "Choose from 5 to 6"),
    ],
)
def test_bad_input_is_refused(saved, cli, arguments, told):
    done = cli(f"trace {saved[0]} {arguments}")
    assert (done.status, done.out) == (2, "")
    assert told in done.err
