"""The lower panels' numbers, against those of `feedsim run`; and the page's colours."""

import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from live_page import send, small_spiral, small_tab
from matplotlib.colors import to_rgb
from worlds import small

import feedsim
from feedsim.classroom.panels import ESTIMATORS, MOST_DOTS, remedied_node, snapshot_of
from feedsim.classroom.presenters import LabPresenter
from feedsim.classroom.protocol import Address, Command
from feedsim.report.colours import INK, PALETTE, policy_colours, unlike_colours
from feedsim.report.wording import number


def opened(scenario, address):
    presenter = LabPresenter(scenario)
    presenter.open(Address.parse(address))
    while presenter.activity.busy:
        presenter.activity.work()
    return presenter


def test_each_node_is_the_last_weeks_level_against_the_healthy_world(tmp_path):
    scenario = small_spiral({"seeds": 1, "metrics.first_impressions": 20, "items.per_day": 30})
    results = feedsim.run(scenario, jobs=1, log=(path := tmp_path / "log.parquet"))
    loop = opened(scenario, "day=9&worlds=0,2,1r5&watch=2").draw()["loop"]
    assert loop["heading"] == "pool against healthy, last 7 days"

    def levels(policy):
        week = results.daily.filter(pl.col("day") >= 2, policy=policy)
        items, log = (
            results.items.filter(policy=policy),
            pl.read_parquet(path).filter(policy=policy),
        )
        judged = clicked = risen = 0
        for midnight in range(3, 10):
            so_far = log.filter(pl.col("time_days") < midnight)
            age = midnight - pl.col("published_day")
            cohort = items.filter(age > 2, age <= 3, ~pl.col("starting"))
            judged += len(cohort)
            with_a_click = so_far.filter(pl.col("click").cast(bool))["item_id"]
            clicked += len(set(cohort["item"]) & set(with_a_click))
            won = Counter(so_far.filter(source="ranker")["item_id"])
            best = items.filter(pl.col("listed_day") < midnight).top_k(50, by="true_ctr")["item"]
            history = scenario.items.initial_impressions
            risen += sum(won[i] + history * (i < scenario.items.starting) >= 20 for i in best)
        means = week.select("active_creators", "items_published", "daily_active_users").mean()
        return [1 - week["starved_share"].mean(), clicked / judged, risen / 350, *means.row(0)]

    worlds = map(levels, ("pool", "greedy", "healthy"))
    for shown, own, unrescued, healthy in zip(loop["nodes"], *worlds, strict=True):
        for text, level in (shown["gap"], own), (shown["unrescued"], unrescued):
            digits = text.split()[-1].replace("same", "0").replace("−", "-").removesuffix("%")
            assert int(digits) == round(100 * (level / healthy - 1)), shown


def test_the_loop_hides_what_rests_on_the_truth_and_asks_for_a_missing_reference():
    rank = opened(small_spiral(), "day=4&truth=0").draw()["loop"]["nodes"][2]
    assert (rank["gap"], rank["level"], rank["usual"], rank["tone"]) == ("?", "?", "", "")
    assert "Add healthy" in opened(small_spiral(), "day=4&worlds=0").draw()["loop"]["heading"]


def test_where_each_remedy_cuts_in():
    spiral, items = feedsim.load("death_spiral").policies, small({"content": {}}, a={
        "kind": "greedy", "prior": "content"}).policies  # fmt: skip
    places = {
        name: remedied_node(policy, spiral["greedy"])
        for name, policy in {**spiral, "content": items["a"]}.items()
    }
    expected = {"explore_pool": "Exposure", "epsilon_greedy": "Exposure", "content": "Data"}
    assert places.items() >= (expected | {"ucb": "Rank", "freshness": "Rank"}).items()


def test_the_estimates_are_those_of_a_run_and_change_no_world():
    scenario = feedsim.load("random_traffic", {"days": 3, "users.initial": 800, "seeds": 1})
    results, presenter = feedsim.run(scenario, jobs=1), opened(scenario, "day=3")
    for target in presenter.draw()["estimates"]["targets"]:
        found = results.summary["offline"]["random_5"]["targets"][target["name"]]
        rates = [
            *(found["estimates"][method]["mean"] for method in ESTIMATORS),
            found["truth"]["mean"],
        ]
        assert [bar["text"] for bar in target["bars"]] == [number(r, "share") for r in rates]
        assert target["bars"][1]["note"] == "too few clicks to trust"
    for lane in presenter.activity.lanes:
        assert lane.totals[-1]["clicks"] == results.estimate(lane.name, "clicks")["mean"]

    presenter.obey(Command(action="truth", checked=False))
    assert len(presenter.draw()["estimates"]["targets"][0]["bars"]) == len(ESTIMATORS)
    presenter.obey(Command(action="watch", index=2))
    assert presenter.draw()["estimates"]["targets"] == []


def test_a_bubble_has_fewer_and_darker_cells():
    scenario = feedsim.load("filter_bubble", {"users.initial": 100})
    assert opened(scenario, "").draw()["view"] == "topics"
    (presenter := opened(scenario, "day=20&worlds=0,4")).draw()
    cells = presenter.charts[-2].plot.renderers[-1].data_source.data
    bubble, varied = (cells["share"][cells["left"] // 1 == column] for column in (0, 1))
    assert len(bubble) < len(varied) and bubble.mean() > varied.mean()


def distance(one, other):
    """In OKLab, where 0.02 can just be seen side by side."""
    rgb = np.array([to_rgb(one), to_rgb(other)])
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]
    axes = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    first, second = np.cbrt(linear @ np.transpose(cones)) @ np.transpose(axes)
    return np.linalg.norm(first - second)


def test_no_two_of_five_worlds_have_like_colours():
    lineups = {tuple(unlike_colours([INK, *w])) for w in itertools.product(PALETTE, repeat=4)}
    for lineup in lineups:
        assert min(itertools.starmap(distance, itertools.combinations(lineup, 2))) > 0.17


@pytest.mark.parametrize("name", ["tiered_pools", "filter_bubble", "whole_new_system"])
def test_a_small_scenarios_page_and_report_have_the_same_colours(name):
    scenario = feedsim.load(name)
    cards = LabPresenter(scenario).draw()["cards"]
    assert {card["name"]: card["colour"] for card in cards} == policy_colours(scenario)


def dots(tab):
    return [renderer.data_source.data for renderer in tab.presenter.charts[-1].plot.renderers[1:]]


def test_the_wall_counts_the_gems_that_the_metric_counts():
    tab = small_tab({"items.per_day": 30, "metrics.audience_impressions": 30})
    for _ in range(6):
        state = send(tab, "step")
    lanes = tab.presenter.activity.lanes
    found = [int(lane.totals[-1]["gems_found"]) for lane in lanes]
    assert found[1] > found[0]
    for card, count in zip(state["cards"], found, strict=True):
        assert card["caption"].startswith(f"Gems found: {count} of")
    assert len(dots(tab)[1]["x"]) == sum(found)


def test_with_the_truth_hidden_only_the_platforms_records_show():
    tab = small_tab({"metrics.headline": ["ctr", "regret"]})
    send(tab, "step")
    state = send(tab, "truth", checked=False)
    (_, ctr), (_, regret) = state["cards"][0]["numbers"]
    assert ctr.endswith("%") and regret == "?"
    plain, found, unseen = dots(tab)
    assert len(found["x"]) == len(unseen["x"]) == 0
    snapshot = snapshot_of(tab.presenter.activity.lanes[0].simulation)
    never_shown = np.flatnonzero(snapshot.impressions == 0)
    assert len(never_shown) and not plain["y"][never_shown].any()


def test_a_large_catalogue_is_sampled():
    tab = small_tab({"items.initial": 20_000})
    assert send(tab, "step")["sample"] == "(1 in 16 drawn)"
    assert len(dots(tab)[0]["x"]) <= 2 * MOST_DOTS


def test_a_wall_may_start_empty():
    tab = small_tab({"items.initial": 0})
    assert send(tab, "work")["cards"][0]["caption"] == "Gems found: 0 of 0"
    send(tab, "step")
    assert len(dots(tab)[0]["x"])
