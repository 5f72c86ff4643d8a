import re

import numpy as np
import polars as pl
import pytest
from guides import DOCS, blocks, write_files
from worlds import logged, world_of

import feedsim
from feedsim.world.round import _AFTER_CLICK, Impressions

GUIDE = (DOCS / "guides" / "own-world.md").read_text(encoding="utf-8")


@pytest.fixture(params=[False, True], ids=["as printed", "with the trend"])
def files(request):
    write_files("own-world.md", further=request.param)


def test_every_command_works(files, cli):
    sweep = "sweep bait.toml --vary mechanisms.clickbait.lift=1,3 --minimize bait_share"
    for line in [*"".join(blocks("own-world.md", "sh")).splitlines(), sweep]:
        quick = " --jobs 1 --no-plots --seeds 2 --set days=3" * ("check" not in line)
        assert cli(line.removeprefix("feedsim ") + quick).status == 0, line


def test_clickbait_wins_the_click_and_loses_the_user(files):
    results = feedsim.run(feedsim.load("bait.toml"), jobs=1)
    assert results.estimate("thompson", "ctr")["vs_baseline"]["low"] > 0
    assert results.estimate("thompson", "daily_active_users")["vs_baseline"]["high"] < 0
    assert results.decision["outside_limits"] == ["thompson"]

    honest = results.scenario.changed({"mechanisms.clickbait.quit_chance": 0, "days": 5})
    users = feedsim.run(honest, jobs=1).estimate("thompson", "daily_active_users")
    assert users["vs_baseline"]["mean"] == 0


def test_the_trend_lifts_one_topic_for_seven_days():
    write_files("own-world.md")
    values = {"days": 10, "users.initial": 100, "topics.taste_spread": 0, "items.ctr.spread": 0}
    values |= {"mechanisms.clickbait.lift": 1, "mechanisms.trend.first_day": 2}
    run, log = logged(feedsim.load("bait.toml", values), "random")
    day = log["time_days"].to_numpy()
    lifted = (run.world.items.topic[log["item_id"]] == 0) & (day >= 2) & (day < 9)
    assert log["click_chance"].to_numpy() == pytest.approx(np.where(lifted, 0.15, 0.05))


def test_the_guardrail_is_the_share_of_bait_in_the_log(files):
    run, log = logged(feedsim.load("bait.toml", {"days": 3}), "thompson")
    log = log.with_columns(
        bait=run.world.mechanisms["clickbait"].is_bait(log["item_id"].to_numpy())
    )
    by_day = log.group_by(pl.col("time_days").floor()).agg(pl.mean("bait")).sort("time_days")
    assert [day["bait_share"] for day in run.recorder.daily] == pytest.approx(by_day["bait"])
    assert run.record().summary["bait_share"] == pytest.approx(log["bait"].mean())


def test_what_it_says_can_be_read_exists(files):
    world = world_of(feedsim.load("bait.toml"))
    for owner in "items", "users":
        row = re.search(rf"^- `self.{owner}` has(.*\n(  .*\n)*)", GUIDE, re.MULTILINE)[1]
        assert all(hasattr(getattr(world, owner), name) for name in re.findall(r"`(\w+)`", row))
    named = set(re.findall(r"`(\w+)`", GUIDE.split("`shown` has arrays of")[1]))
    assert named == {*Impressions.__annotations__, *_AFTER_CLICK} - {"after_click"}
