"""A tab's commands and states, without a browser."""

import numpy as np
import pytest
from live_page import send
from worlds import small

import feedsim
from feedsim.classroom.menu import MenuEntry, scenario_menu
from feedsim.classroom.tab import Tab
from feedsim.classroom.wall import MOST_DOTS, snapshot_of
from feedsim.errors import InputError
from feedsim.scenario.loading import bundled

SLIDER = {"key": "items.per_day", "label": "Supply", "low": 0, "high": 40, "step": 5}
POLICIES = {"greedy": {"kind": "greedy"}, "thompson": {"kind": "thompson"}}


def tab_of(values=None):
    return Tab(
        MenuEntry("small", "Small", small({"sliders": [SLIDER]} | (values or {}), **POLICIES))
    )


def dots(tab):
    return [renderer.data_source.data for renderer in tab.presenter.charts[-1].plot.renderers[1:]]


@pytest.mark.parametrize("name", bundled())
def test_every_bundled_scenario_opens_and_its_sliders_reach_both_ends(name):
    try:
        scenario = feedsim.load(name)
    except InputError as error:
        if "neural extra" not in str(error):
            raise
        pytest.skip("needs the neural extra")
    tab = Tab(MenuEntry(name, name, scenario))
    assert len(send(tab, "work")["cards"]) >= 2
    for slider in tab.presenter.activity.sliders:
        for value in slider.low, slider.high:
            tab.presenter.activity.slide(slider, value)
        tab.presenter.activity.restore()
    # Compiling a model for its first day would take longer than all the other tests.
    rankers = [ranker for policy in scenario.policies.values() for ranker in policy.rankers]
    if not any("neural" in ranker.part.__module__ for ranker in rankers):
        state = send(tab, "step")
        assert state["clock"].startswith("Day 1") and "error" not in state


@pytest.mark.parametrize(
    "command",
    [
        "not json",
        '{"action": "load", "path": "mine.toml"}',
        '{"action": "add", "place": "mine.py:Ranker"}',
        '{"action": "add", "place": 2}',
        '{"action": "add", "place": -1}',
        '{"action": "slide", "key": "users.initial", "value": 5}',
        '{"action": "slide", "place": 1, "value": 5}',
        '{"action": "slide", "value": 1e9}',
        '{"action": "slide", "value": NaN}',
        '{"action": "seed", "seed": -1}',
        '{"action": "seed", "seed": 1.5}',
        '{"action": "pull"}',
    ],
)
def test_a_command_out_of_bounds_is_refused(command):
    tab = tab_of()
    before = send(tab, "download")
    assert tab.carry_out(command)["error"]
    assert send(tab, "download") == before


def test_the_wall_counts_the_gems_that_the_metric_counts():
    tab = tab_of({"items.per_day": 30, "metrics.audience_impressions": 30})
    for _ in range(6):
        state = send(tab, "step")
    lanes = tab.presenter.activity.lanes
    found = [int(lane.so_far[-1]["gems_found"]) for lane in lanes]
    assert found[1] > found[0]
    for card, count in zip(state["cards"], found, strict=True):
        assert card["caption"].startswith(f"Gems found: {count} of")
    assert len(dots(tab)[1]["x"]) == sum(found)


def test_with_the_truth_hidden_only_the_platforms_records_show():
    tab = tab_of({"metrics.headline": ["ctr", "regret"]})
    send(tab, "step")
    state = send(tab, "truth", on=False)
    (_, ctr), (_, regret) = state["cards"][0]["numbers"]
    assert ctr.endswith("%") and regret == "?"
    plain, found, unseen = dots(tab)
    assert len(found["x"]) == len(unseen["x"]) == 0
    snapshot = snapshot_of(tab.presenter.activity.lanes[0].simulation)
    never_shown = np.flatnonzero(snapshot.impressions == 0)
    assert len(never_shown) and not plain["y"][never_shown].any()


def test_a_large_catalogue_is_sampled():
    tab = tab_of({"items.initial": 20_000})
    assert send(tab, "step")["sample"] == "(1 in 16 drawn)"
    assert len(dots(tab)[0]["x"]) <= 2 * MOST_DOTS


def test_a_wall_may_start_empty():
    tab = tab_of({"items.initial": 0})
    assert send(tab, "work")["cards"][0]["caption"] == "Gems found: 0 of 0"
    send(tab, "step")
    assert len(dots(tab)[0]["x"])


def test_a_failing_plug_in_stops_the_run_until_a_reset(tmp_path):
    (tmp_path / "late.py").write_text(
        "import feedsim\n"
        "class Late(feedsim.Ranker):\n"
        "    def score(self, requests, items):\n"
        "        assert items.now_days < 1\n"
        "        return items.mean\n"
    )
    scenario = small(greedy=POLICIES["greedy"], late={"kind": f"{tmp_path / 'late.py'}:Late"})
    tab = Tab(MenuEntry("late", "Late", scenario))
    assert "error" not in send(tab, "step")
    for _ in range(2):
        state = send(tab, "step")
        assert "Policy late" in state["error"] and "cards" not in state
    state = send(tab, "reset")
    assert state["clock"] == "Day 0 of 6" and "error" not in state


def test_the_menu_leads_with_the_scenario_that_was_named():
    menu = scenario_menu(feedsim.load("slot_machines", {"seed": 9}))
    assert list(menu)[:2] == ["slot_machines", "slot_machines.watch"]
    assert menu["slot_machines"].game and menu["slot_machines"].scenario.seed == 9
    assert set(bundled()) < set(menu)


def test_a_sweeps_bundles_are_variants_of_the_page():
    menu = scenario_menu(feedsim.load("how_much_to_explore"))
    news = menu["how_much_to_explore"]
    assert (news.axis, list(news.variants)) == ("Feed type", ["news", "films"])
    films = menu[news.variants["films"]]
    assert not films.listed and films.scenario.items.lifetime_days is None
