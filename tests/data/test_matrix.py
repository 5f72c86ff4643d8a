"""Clicks from a user × item table."""

import hashlib
import json
import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from worlds import EVERY_MECHANISM, BestByTrial, logged, simulate

import feedsim
from feedsim.data.matrix import reading as reader, settings as loader
from feedsim.registry import KINDS
from feedsim.studies.abtest.designs import Split

USERS, ITEMS = 30, 80
CELLS = np.random.default_rng(0).random((USERS, ITEMS)).round(3) ** 4
CELLS[CELLS < 0.05] = 0
RELEASED = {"items.initial": 20, "items.per_day": 10}
REPEATS = {"feed.no_repeat_items": 0}
TRAITS = {"matrix.items": "items.csv"}


@pytest.fixture(autouse=True)
def table(in_an_empty_folder):
    user, item = np.indices(CELLS.shape).reshape(2, -1)
    cells = pl.DataFrame({"user_id": user, "item_id": item, "click": CELLS.ravel()})
    cells.write_csv("m.csv")
    ids = np.arange(ITEMS)
    pl.DataFrame({"item_id": ids, "topic": ids % 4 + 7, "creator": ids // 5}).write_csv("items.csv")
    Path("m.toml").write_text(
        'title = "m"\ndays = 4\nseeds = 2\nmatrix.file = "m.csv"\nusers.visits_per_day = 4\n'
        "feed = { slots = 3, refresh_minutes = 360 }\n"
        'policies = { random = { kind = "random" }, greedy = { kind = "greedy" } }'
    )
    return cells


def world(values=None):
    return feedsim.load("m.toml", values)


def cells_of(log):
    return CELLS[log["matrix_user"].cast(int), log["matrix_item"].cast(int)]


@pytest.mark.parametrize(
    "values", [{}, RELEASED | {"users.initial": 9, "users.signups_per_day": 20}]
)
def test_the_chance_of_a_click_is_the_cell(values):
    run, log = logged(world(values))
    assert (log["click_chance"].to_numpy() == cells_of(log)).all()
    items = run.record().items
    assert items["true_ctr"] == pytest.approx(CELLS.mean(axis=0)[items["matrix_item"].astype(int)])


def test_position_and_ageing_multiply_it():
    _, log = logged(world({"feed.position_bias": 1, "items.half_life_days": 2}))
    expected = cells_of(log) / log["position"] * 2 ** (-log["time_days"] / 2)
    assert log["click_chance"].to_numpy() == pytest.approx(expected)


class Lift(feedsim.Mechanism):
    def appeal(self, users, items, time_days):
        return 1 + (users + items) % 3


@pytest.mark.parametrize(
    "values",
    [
        {"feed.no_repeat_items": 60},
        TRAITS
        | RELEASED
        | REPEATS
        | {"fatigue": {}, "items.half_life_days": 1, "items.ageing_spread": 1},
        {"mechanisms.lift.kind": Lift},
    ],
)
def test_the_oracle_shows_each_users_best_and_fills_the_slate(values):
    run, log, best = BestByTrial.run(world(values | {"policies.greedy.kind": "oracle"}), "greedy")
    summary = run.record().summary
    assert log["click_chance"].sum() == pytest.approx(best)
    assert summary["regret"] == pytest.approx(0, abs=1e-9)
    assert summary["impressions"] == 3 * summary["requests"]


def test_items_are_released_once_each_in_an_order_that_only_the_seed_decides():
    scenario = world(RELEASED | {"days": 12})
    a, b, c = (
        simulate(scenario, policy, seed).record().items["matrix_item"].tolist()
        for policy, seed in [("random", 0), ("greedy", 0), ("greedy", 1)]
    )
    assert a == b != c
    assert sorted(map(int, a)) == list(range(ITEMS))


@pytest.mark.parametrize(
    "values",
    [
        RELEASED,
        {"items.per_day": 1, "changes": [{"day": 2, "key": "items.per_day", "value": 26}]},
        {
            "items": {"initial": 10, "per_day": 2},
            "creators": {"initial": 4, "joining_per_day": 5, "react": False},
        },
    ],
)
def test_the_warning_says_when_the_items_run_out(values):
    results = feedsim.run(world(values | {"days": 12, "seeds": 8}).comparing(["random"]), jobs=1)
    last = results.items.group_by("seed").agg(pl.max("published_day")).mean()["published_day"][0]
    told = re.search(r"no more items to release after about day (\d+)", repr(results))
    assert float(told[1]) == pytest.approx(last, abs=1.5)


def test_there_is_a_warning_only_where_items_run_out_or_repeat(cli):
    assert "again and again" in repr(feedsim.run(world(REPEATS), jobs=1))
    assert "Warning" not in repr(feedsim.run(world(), jobs=1))
    assert "runs through all 80 items" in repr(feedsim.run(world({"days": 30}), jobs=1))
    line = "sweep m.toml --set feed.no_repeat_items=80 --jobs 1 --no-plots --vary items.per_day=2"
    assert "Warning" not in cli(line).out
    assert (
        "Warning: At daily number of new items 60: The matrix has no more" in cli(f"{line},60").out
    )


@pytest.mark.parametrize(
    ("values", "has_repeats"),
    [
        ({}, False),
        ({"users.activity_spread": 1.5, "users.visits_per_day": 0.3, "feed.slots": 1}, False),
        (
            {"feed.slots": 1, "changes": [{"day": 1, "key": "users.visits_per_day", "value": 30}]},
            False,
        ),
        (REPEATS, True),
    ],
)
def test_a_user_meets_each_item_once_unless_repeats_are_asked_for(values, has_repeats):
    feedsim.run(world(values), jobs=1, log="log.parquet").write_numbers(Path())
    log = pl.read_parquet("log.parquet")
    assert log.select("policy", "seed", "user_id", "item_id").is_duplicated().any() == has_repeats
    # The window is saved, so the results keep their meaning whatever the default becomes.
    saved = tomllib.loads(Path("scenario.toml").read_text("utf-8"))
    assert saved["feed"]["no_repeat_items"] == world(values).feed.no_repeat_items


def test_everyone_plays_a_row_of_their_own_until_all_are_used():
    cast = simulate(world({"users.initial": 2 * USERS, "days": 1})).world.cast
    assert sorted(cast.rows(np.arange(USERS))) == list(range(USERS))
    assert set(np.bincount(cast.rows(np.arange(2 * USERS)))) == {2}


def test_topics_and_creators_are_the_files():
    items = simulate(world(TRAITS | RELEASED)).record().items
    own = items["matrix_item"].astype(int)
    assert (items["topic"] == own % 4).all()
    assert (items["creator"] == own // 5).all()


def test_the_files_creators_join_and_react_only_if_asked_to():
    ignoring = TRAITS | {"items.initial": 4, "items.per_day": 6, "days": 12, "users.initial": 1}
    calm, hurt = (
        simulate(world(ignoring | more), "greedy").recorder.daily
        for more in ({}, {"creators": {"quit_chance": 1, "enough_impressions": 1000}})
    )
    active = [day["active_creators"] for day in calm]
    assert active == sorted(active)
    assert active[0] < active[-1] <= ITEMS // 5
    assert sum(day["items_published"] for day in hurt) < 0.8 * sum(
        d["items_published"] for d in calm
    )


def test_newcomers_pick_the_topics_of_their_own_row(table):
    table.with_columns(click=pl.col("user_id") % 4 == pl.col("item_id") % 4).write_csv("m.csv")
    values = {"users.signups_per_day": 20, "onboarding": {"picks": 1, "noise": 0}}
    run = simulate(world(TRAITS | values | {"policies.random.newcomers.picked_topics": True}))
    newcomers = np.arange(USERS, len(run.world.users))
    picked = run.platform.audience.picked[newcomers].argmax(axis=1)
    assert (picked == run.world.cast.rows(newcomers) % 4).all()


@pytest.mark.parametrize("traits", [TRAITS, {}])
def test_every_ranker_runs_with_every_mechanism(traits):
    values = EVERY_MECHANISM | RELEASED | traits | ({"creators": {}} if traits else {})
    kinds = [kind for kind, entry in KINDS["ranker"].items() if not entry.extra]
    policies = {kind: {"kind": kind, "pool": "tiered", "prior": "combined"} for kind in kinds}
    scenario = world(
        values | {"policies": policies, "seeds": 1, "days": 8, "users.visits_per_day": 1}
    )
    assert feedsim.run(scenario, jobs=1).daily.group_by("policy").sum()["clicks"].min() > 0


@pytest.mark.parametrize(
    "line",
    [
        "run m.toml --log --no-plots",
        "tune m.toml --trials 2 --no-plots",
        "abtest m.toml random greedy --no-plots",
        "sweep m.toml --vary items.per_day=0,30 --no-plots",
    ],
)
def test_results_record_the_digest_and_open_without_the_file(cli, line):
    digest = hashlib.sha256(Path("m.csv").read_bytes()).hexdigest()
    line += " --set matrix.items=items.csv --jobs 1 --json"
    summary = json.loads(cli(f"{line} --out out").out)
    assert summary["matrix"]["sha256"]["m.csv"] == digest
    command, _, *options = line.replace("--set matrix.items=items.csv", "").split()
    if command != "tune":
        assert json.loads(cli(command, "out", *options, "--no-plots").out) == summary
    Path("m.csv").unlink()
    assert json.loads(cli("report out --json --no-plots").out) == summary


def test_a_changed_file_is_not_passed_off_as_the_one_that_ran(cli, table):
    cli("run m.toml --jobs 1 --no-plots --out out")
    assert "is item 7." in cli("trace out --item 7 --jobs 1").out
    assert "they are user 3" in cli("trace out --user 3 --jobs 1").out
    table.with_columns(click=0.5).write_csv("m.csv")
    for line in "trace out --item 7", "run out":
        assert "has changed since" in " ".join(cli(line).err.split())
    assert world().matrix.recorded.mean_ctr == 0.5


def test_an_ab_test_splits_the_same_people_anew_on_each_seed():
    arms = np.array([Split.of(world(), seed, 0.5).users(np.arange(USERS)) for seed in range(8)])
    assert len(np.unique(arms, axis=0)) == 8
    assert set(arms.sum(axis=1)) == {USERS // 2}


def test_workers_and_check_need_no_file(cli):
    assert cli("check m.toml --set matrix.items=items.csv").status == 0
    scenario = world(RELEASED)
    Path("m.csv").unlink()
    assert feedsim.run(scenario, jobs=2).summary == feedsim.run(scenario, jobs=1).summary


def test_the_form_of_the_file_does_not_matter(table):
    table.sample(fraction=1, shuffle=True, seed=0).write_parquet("shuffled.parquet")
    table.filter(pl.col("click") > 0).write_csv("sparse.csv")
    odd = pl.concat([table, table.head(3)]).rename({"click": "Liked?", "user_id": "User ID"})
    odd.write_csv("odd.csv", separator=";", decimal_comma=True, include_bom=True)
    clean = simulate(world(RELEASED)).recorder.daily
    for matrix in (
        {"file": "shuffled.parquet"},
        {"file": "sparse.csv", "missing": "no_click"},
        {"file": "odd.csv", "columns": {"click": "Liked?"}},
    ):
        assert simulate(world(RELEASED | {"matrix": matrix})).recorder.daily == clean


def test_memory_follows_the_rows_and_not_users_times_items():
    pl.DataFrame({"user_id": range(100_000), "item_id": range(100_000)}).write_parquet(
        "big.parquet"
    )
    values = {"matrix": {"file": "big.parquet", "missing": "no_click"}, "days": None}
    scenario = world(values | {"requests": 500, "policies.greedy.kind": "oracle"})
    assert scenario.dataset_content.bytes_needed() < 10e6
    assert simulate(scenario, "greedy").record().summary["clicks"] == 500


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("user_id,item_id\na,x\nb,y", {}, "lacks 2 of the 2 × 2 cells.*user a and item y"),
        ("user_id,item_id,click\na,x,\na,y,1", {}, "lacks 1 "),
        ("user_id,item_id,click\na,x,3", {}, "row 2: the click is 3"),
        ("user_id,item_id,click\na,x,1\na,x,0", {}, "row 3.*another click in row 2"),
        ("user_id,item_id,y\na,x,1", {}, "'y' may be one.*matrix.columns.click = "),
        ("user_id,item_id\na,x", {"matrix.columns.click": "liked"}, "no clicks column"),
        ("person,item_id\na,x", {}, 'no user column.*matrix.columns.user = "NAME"'),
        ("user_id,item_id,topic\na,x,1\nb,x,2", {}, "item x has a second topic"),
        ("user_id,item_id\na,x", TRAITS, "item x is not in"),
        ("user_id,item_id,click\na,x,--decimal", {}, "click is '--decimal'"),
        (None, {"matrix.encoding": "klingon"}, "matrix.encoding klingon is unknown"),
        (None, {"matrix.file": "gone.csv"}, "is no file"),
        (None, {"items.ctr": [0.1] * ITEMS}, "come from the matrix"),
        (None, {"topics.taste_spread": 1}, "come from the matrix"),
        (None, {"items.initial": ITEMS + 1}, "only 80 items"),
        (None, {"items.initial": ITEMS, "items.per_day": 1}, "none to release"),
        (None, TRAITS | {"topics.count": 9}, "has 4"),
        (None, TRAITS | {"creators.joining_per_day": 1}, "first items are released"),
        (None, {"creators.joining_per_day": 1, "items.initial": 2, "growth": {}}, "never join"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(text, values, message):
    if text:
        Path("m.csv").write_text(text)
    with pytest.raises(feedsim.InputError, match=message):
        world(values)


def test_a_file_past_a_limit_is_refused(monkeypatch, table):
    table.with_columns(click=0.25).write_parquet("m.parquet")
    table.with_columns(click=0.25).write_csv("m.csv")
    monkeypatch.setattr(reader, "MOST_MATRIX_ROWS", 1_000)
    for file in "m.csv", "m.parquet":
        with pytest.raises(feedsim.InputError, match="limit is 1,000 rows"):
            world({"matrix.file": file})
    monkeypatch.setattr(loader, "MOST_MATRIX_BYTES", 1_000)
    with pytest.raises(feedsim.InputError, match="over the limit"):
        world()
