"""The shelf of runs, the replays on more seeds, and the tally of who is shown new items."""

import numpy as np
import pytest
from live_page import POLICIES, POOL, caught_up, opened
from worlds import small

import feedsim
from feedsim.classroom.protocol import Command
from feedsim.classroom.runs import Run, Shelf
from feedsim.report.wording import number
from feedsim.statistics import signs_against

WARMED_UP = {"days": 16, "warm_up": {"days": 2, "policy": "pool"}}
WARMED_UP |= {"sliders": [{"key": "items.per_day", "label": "A", "low": 0, "high": 40, "step": 5}]}


@pytest.fixture
def simulated(monkeypatch):
    """Return a list that gets "begin" or "advance" for each run that is built or advanced."""
    calls = []

    def count(name):
        method = getattr(Run, name)
        monkeypatch.setattr(Run, name, lambda *args: calls.append(name) or method(*args))

    count("begin")
    count("advance")
    return calls


def test_undo_reset_and_a_reload_simulate_next_to_nothing_again(simulated):
    scenario, shelf = small(WARMED_UP, greedy=POLICIES["greedy"], pool=POOL), Shelf()
    presenter = opened(scenario, "day=15", shelf)
    page, address = presenter.draw(), str(presenter.address())
    simulated.clear()
    assert opened(scenario, address, shelf).draw() == page
    assert simulated == ["advance"] * 2  # Each world was last shelved on day 14.

    simulated.clear()
    for command in (
        {"action": "reset"},
        {"action": "slide"},
        {"action": "revisit", "address": address},
    ):
        presenter.obey(Command(**command))
        caught_up(presenter)
    assert presenter.draw() == page and not simulated


def test_a_full_shelf_lets_runs_go(simulated):
    scenario, shelf = small(greedy=POLICIES["greedy"]), Shelf(most_bytes=1_000)
    assert opened(scenario, "day=2", shelf).draw() == opened(scenario, "day=2", shelf).draw()
    assert simulated.count("begin") == 2


def test_the_closing_cards_mark_only_the_gaps_that_a_run_on_six_seeds_finds_clear():
    values = {"metrics.headline": ["ctr", "starved_share"], "lesson.all_days": True, "seeds": 6}
    hardly = {"kind": "epsilon_greedy", "epsilon": 0.002}
    scenario = small(values, greedy=POLICIES["greedy"], pool=POOL, hardly=hardly)
    presenter = opened(scenario, "day=6")
    state = presenter.draw()
    assert "may be luck" in state["prompt"] and state["offers_seeds"]
    assert all(len(row) == 2 for card in state["cards"] for row in card["numbers"])

    presenter.obey(Command(action="more_seeds"))
    cards, results, marks = caught_up(presenter).draw()["cards"], feedsim.run(scenario, jobs=1), []
    for row, metric in enumerate(scenario.metrics.headline):
        found = {name: results.estimate(name, metric) for name in scenario.policies}
        signs = signs_against("greedy", found)
        for card in cards[1:]:
            _, level, mark, _ = card["numbers"][row]
            assert level == number(found[card["name"]]["mean"], "share")
            assert mark == "≈▲▼"[signs[card["name"]]]
            marks.append(mark)
    assert {"≈", "▼"} <= set(marks)

    presenter.obey(Command(action="seed", seed=1))
    assert not presenter.more_seeds


def test_a_matched_pool_shows_new_items_to_fans_and_a_plain_one_to_anyone():
    values = {"topics": {"count": 4, "taste_spread": 1.5}, "users.initial": 1_000, "seeds": 1}
    values |= {"items.per_day": 60, "lesson.measures": ["pool_ctr"], "lesson.all_days": True}
    personal, pool = {"kind": "greedy", "personal": True}, {"kind": "explore", "graduate_at": 40}
    scenario = small(
        values,
        anyone=personal | {"pool": pool | {"audience": "anyone"}},
        matched=personal | {"pool": pool | {"audience": "matched", "audience_share": 0.2}},
    )
    presenter, results = opened(scenario, "day=6"), feedsim.run(scenario, jobs=1)
    panel = presenter.draw()["audience"]
    for row, name in zip(panel["rows"], scenario.policies, strict=True):
        assert row["ctr"] == number(results.estimate(name, "pool_ctr")["mean"], "share")
    anyone, matched = (row["shares"] for row in panel["rows"])
    # Users differ in activity and return, so the error is that of some hundreds of draws.
    error = np.sqrt(0.2 * 0.8 / 400)
    assert anyone == pytest.approx([0.2] * 5, abs=4 * error) and matched[-1] > 0.2 + 4 * error
    rates = [float(rate.removesuffix("%")) for rate in panel["rates"]]
    assert rates[-1] > 3 * rates[0]
