"""The lower panels' numbers, against those of `feedsim run`; and the page's colours."""

import itertools

import numpy as np
import pytest
from live_page import opened, send, small_tab
from matplotlib.colors import to_rgb

import feedsim
from feedsim.classroom.charts import axis_range, line_widths
from feedsim.classroom.game_presenter import GamePresenter
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.panels import ESTIMATORS, MOST_DOTS
from feedsim.classroom.protocol import Command
from feedsim.report.colours import INK, PALETTE, policy_colours, unlike_colours
from feedsim.report.wording import number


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
        assert lane.run.totals[-1]["clicks"] == results.estimate(lane.name, "clicks")["mean"]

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


@pytest.mark.parametrize("page", [LabPresenter, GamePresenter])
def test_a_world_or_rival_keeps_its_colour_while_others_come_and_go(page):
    presenter = page(feedsim.load("slot_machines"))
    seen = {}
    for action, index in ("add", 1), ("close", 1), ("add", 3), ("close", 1), ("reset", 0):
        presenter.obey(Command(action=action, index=index))
        presenter.obey(Command(action="open", address=str(presenter.address())))
        assert len(set(presenter.colours)) == len(presenter.columns)
        for column, colour in zip(presenter.columns, presenter.colours, strict=True):
            assert seen.setdefault(column, colour) == colour


@pytest.mark.parametrize(
    "values", [[0.197, 0.205], [5_020, 5_950], [-0.02, 0.04], [0.93, 1], [3, 800], [1e-5, 3e-5]]
)
def test_the_values_fill_most_of_their_axis(values):
    low, high = axis_range(np.array(values), np.inf)
    assert low <= values[0] and values[1] <= high and values[1] - values[0] > 0.6 * (high - low)


def test_a_level_line_has_an_axis_and_a_share_stays_within_its_bounds():
    for level in 0.0, 0.25, 1.0:
        low, high = axis_range(np.array([level]), 1)
        assert 0 <= low <= level <= high <= 1 and high - low > 0.009 * (level or 1)


def test_a_line_that_lies_under_others_is_wider_than_they_are():
    level, apart = np.zeros(20), np.ones(20)
    under, alone, between, top = line_widths([level, apart, level + 0.01, level], span=1)
    assert under > between > top == alone


def test_a_rescue_is_drawn_last_and_from_its_day_and_a_total_against_the_baseline():
    tab = small_tab({"metrics.headline": ["clicks"], "lesson.featured": ["greedy"]})
    state = send(tab, "open", address="day=6&worlds=0,1r3&totals=1")
    lines = tab.presenter.charts[0].plot.renderers[-1].data_source.data
    assert lines["colour"] == [card["colour"] for card in state["cards"]]
    assert lines["x"][1].tolist() == [3, 4, 5, 6] and state["remarks"] == ["against greedy"]
    baseline, rescue = (lane.run.totals[-1]["clicks"] for lane in tab.presenter.activity.lanes)
    assert lines["y"][1][-1] == pytest.approx(rescue / baseline - 1)


def dots(tab):
    return [renderer.data_source.data for renderer in tab.presenter.charts[-1].plot.renderers[1:]]


def test_the_wall_counts_the_gems_that_the_metric_counts():
    tab = small_tab({"items.per_day": 30, "metrics.audience_impressions": 30})
    for _ in range(6):
        state = send(tab, "step")
    lanes = tab.presenter.activity.lanes
    found = [int(lane.run.totals[-1]["gems_found"]) for lane in lanes]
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
    snapshot = tab.presenter.activity.lanes[0].run.items()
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
