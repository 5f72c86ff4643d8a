"""The control that tells a direct gain from what the growth loop adds, and the loop's figure."""

import io
import itertools
import json
import re

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from PIL import Image
from worlds import level, small

import feedsim
from feedsim.report import style
from feedsim.report.style import restack
from feedsim.runner.execute import Execution
from feedsim.studies.compare.figures import each_figure
from feedsim.studies.compare.figures.over_time import animation
from feedsim.studies.compare.study import Comparison

pytestmark = pytest.mark.filterwarnings("error")

POLICIES = {
    "stale": {"kind": "popular", "counts": "lifetime"},
    "random": {"kind": "random"},
    "sampling": {"kind": "thompson"},
    "bound": {"kind": "oracle"},
    "healthy": {"kind": "thompson", "switch_day": 0},
}
WORLD = {
    "days": 20,
    "switch_day": 8,
    "seeds": 3,
    "warm_up": {"days": 5, "policy": "healthy"},
    "items.half_life_days": 5,
    "users.signups_per_day": 30,
    "feed.refresh_minutes": 720,
    "metrics.audience_impressions": 30,
    "creators": {"initial": 40, "joining_per_day": 2},
    "retention": {"churn": 0.08},
    "growth": {"sensitivity": 2},
}


@pytest.fixture(scope="module")
def results():
    return feedsim.run(small(WORLD, **POLICIES), jobs=1)


def gain(results, policy):
    gap = results.estimate(policy, "clicks")["vs_baseline"]["mean"]
    return 100 * gap / results.estimate("stale", "clicks")["mean"]


def test_the_control_is_the_run_that_a_user_gets_by_cutting_the_loop(results):
    by_hand = feedsim.run(results.scenario.changed({"growth.follows_feed": False}), jobs=1)
    names = ["stale", "sampling", "healthy"]
    assert by_hand.loop_cut is None
    assert results.loop_cut.summary["policies"] == {
        n: by_hand.summary["policies"][n] for n in names
    }
    assert results.loop_cut.daily.equals(by_hand.daily.filter(pl.col("policy").is_in(names)))


def test_the_verdict_gives_the_direct_gain_first(results):
    direct, compounded = gain(results.loop_cut, "sampling"), gain(results, "sampling")
    told = re.search(r"([\d.]+)% .* direct gain.* \+([\d.]+)%", results.report().verdict[0])
    assert abs(direct - compounded) > 2
    assert list(map(float, told.groups())) == pytest.approx([direct, compounded], abs=0.5)


def test_the_direct_gain_of_a_race_allows_for_its_looks(results):
    def margin(looks):
        race = {"most_seeds": 3, "looks": looks}
        raced = feedsim.Results(results.scenario, results.summary | {"race": race}, results.tables)
        return float(re.search(r"±([\d.]+).* direct gain", raced.report().verdict[0])[1])

    assert margin(2) > 1.3 * margin(1)


def test_a_comparison_with_the_loop_cut_allows_for_the_races_looks(results):
    summary = results.summary | {"race": {"most_seeds": 3, "looks": 2}}
    raced = feedsim.Results(results.scenario, summary, results.tables)
    pair = list(results.loop_cut.summary["policies"])[:2]
    wide, plain = (of.loop_cut.compare(*pair, "clicks") for of in (raced, results))
    assert wide["low"][0] < plain["low"][0] < plain["high"][0] < wide["high"][0]


def test_it_is_still_the_baseline_that_is_said_to_break_a_limit(results):
    most = results.estimate("stale", "clicks")["high"]
    limited = results.scenario.changed({"objective.limits": [f"clicks>{most + 1}"]})
    judged_again = feedsim.Results(limited, results.summary, results.tables)
    assert "since stale breaks a limit." in judged_again.report().verdict[0]


def test_the_control_stays_cut_where_a_change_would_close_the_loop():
    change = {"day": 3, "key": "growth.follows_feed", "value": True}
    values = WORLD | {"growth.follows_feed": False, "changes": [change], "seeds": 1}
    results = feedsim.run(small(values, **POLICIES), jobs=1)
    for found, same in (results, False), (results.loop_cut, True):
        stale, healthy = (found.daily.filter(policy=n)["signups"] for n in ("stale", "healthy"))
        assert stale.equals(healthy) == same


def test_the_control_is_saved_but_not_logged_and_opens_whole(tmp_path):
    scenario = small(WORLD | {"days": 4, "switch_day": 2, "seeds": 2}, **POLICIES)
    results = feedsim.run(scenario, jobs=1)
    Comparison(scenario).run_into(tmp_path, Execution(1), log=True)
    opened = feedsim.open_results(tmp_path)
    assert opened.loop_cut.daily.equals(results.loop_cut.daily)
    assert repr(opened) == repr(results)
    assert "sampling" in repr(opened.loop_cut) and not opened.loop_cut.scenario.compounds
    assert len(pl.read_parquet(tmp_path / "log.parquet")) == results.daily["impressions"].sum()
    assert "sampling" in json.loads((tmp_path / "summary.json").read_text())["loop_cut"]["policies"]
    (tmp_path / "loop_cut.csv").unlink()
    with pytest.raises(feedsim.InputError, match=r"loop_cut\.csv"):
        feedsim.open_results(tmp_path)


def test_the_main_figure_follows_the_loop(results):
    figures = dict(itertools.islice(each_figure(results), 2))
    panels = figures["main"].axes
    titles = [axes.get_title("left")[3:] for axes in panels]
    assert titles == [
        "Starved items",
        "Creators",
        "Good items",
        "Enjoyment",
        "Daily users",
        "Sign-ups",
    ]
    last = [line.get_ydata()[-1] for line in panels[4].lines[:4]]
    expected = [
        level(found, policy, "daily_active_users", (15, 19)).mean()
        for found, policy in [(results, name) for name in ("stale", "sampling", "healthy")]
        + [(results.loop_cut, "stale")]
    ]
    np.testing.assert_allclose(last, expected)
    ends = [level(results, n, "daily_active_users", (13, 19)).mean() for n in ("stale", "healthy")]
    assert f"stale ends with {ends[0] / ends[1]:.0%} of" in figures["main"].lead

    hidden = " ".join(text.get_text() for text in figures["baseline_only"].findobj(Text))
    assert "sampling" not in hidden and "loop cut" not in hidden
    assert restack(figures["main"]) and "→" not in [t.get_text() for t in panels[0].texts]
    assert style.render(figures["main"])


def test_the_animation_follows_the_loop_too(results):
    gif, still = Image.open(io.BytesIO(animation(results))), next(each_figure(results))[1]
    assert (gif.n_frames, gif.height) == (20, round(100 * still.get_figheight()))


def test_a_run_that_ends_by_requests_has_a_control_too():
    values = WORLD | {"days": None, "switch_day": None, "requests": 3_000, "warm_up": None}
    results = feedsim.run(small(values, a={"kind": "random"}, b={"kind": "thompson"}), jobs=1)
    assert "Clicks, loop cut" in repr(results) and feedsim.figures(results)
