"""While the truth is hidden, nothing on any lesson's page depends on it."""

import numpy as np
import pytest
from lesson_pages import NEURAL, menu
from live_page import POLICIES, opened, send, small_tab
from worlds import small

import feedsim
from feedsim.classroom.audience import BY_TRUTH
from feedsim.classroom.game import Game
from feedsim.classroom.protocol import Command
from feedsim.classroom.server import Tab
from feedsim.scenario.loading import bundled
from feedsim.scenario.scenario import Scenario

TRUE_METRICS = (
    "regret gems_found gems_found_share estimate_error good_items_killed poor_items_promoted"
)


def everything_shown(presenter):
    """Return all that is sent to the browser, with each lower panel open on each world in turn."""
    shown = []
    for view in getattr(presenter, "views", [None]):
        for watched in range(len(presenter.columns) if view in ("loop", "estimates") else 1):
            presenter.view, presenter.watched = view, watched
            shown.append(presenter.draw())
            # The charts of the other panels are hidden, and are redrawn when they are opened.
            names = "curves", {"items": "wall", None: "wall"}.get(view, view)
            for chart in (c for c in presenter.charts if c.plot.name.startswith(names)):
                shown.append([chart.y.start, chart.y.end, str(chart.x_axis.major_label_overrides)])
                for data in (renderer.data_source.data for renderer in chart.plot.renderers):
                    shown.append([list(map(str, column)) for column in data.values()])
    return shown


def falsify(run):
    """Change all that a finished run holds of the truth, and none of the platform's records."""
    scenario = run.setup.scenario
    never_launched = scenario.offline and run.policy in scenario.offline.targets
    for day in *run.daily, *run.totals, *run.counts:
        for name in list(day) if never_launched else [*TRUE_METRICS.split(), "ranked"]:
            if name in day:
                day[name] = (day[name] or 0) + 0.5
    items = run.items()
    items.true_ctr[:], items.gem[:] = items.true_ctr / 2, ~items.gem
    items.found_gem[:] = items.gem
    if never_launched:
        items.impressions[:] += 1
    for target in (run.estimates() or {}).values():
        target["truth"] *= 2
    if run.audience is not None:
        run.audience[BY_TRUTH] = run.audience[BY_TRUTH, :, ::-1]


@pytest.mark.parametrize("name", bundled())
def test_a_lesson_shows_the_same_whatever_the_truth_is(name, monkeypatch):
    if name in NEURAL:
        pytest.importorskip("jax")
    scenario = feedsim.load(name)
    values = {"days": 3, "requests": None, "switch_day": 1, "warm_up": None}
    values["users.initial"] = min(scenario.users.initial, 150)
    values["users.signups_per_day"] = min(scenario.users.signups_per_day, 20)
    for policy, settings in scenario.policies.items():
        values[f"policies.{policy}.switch_day"] = settings.switch_day and 1
        if name in NEURAL:  # The networks take long to compile, and no panel reads them.
            values[f"policies.{policy}"] = POLICIES["thompson"]
            values.pop(f"policies.{policy}.switch_day")
    presenter = opened(scenario.changed(values), "day=3")
    with_truth = everything_shown(presenter)
    presenter.obey(Command(action="truth", checked=False))
    hidden = everything_shown(presenter)

    for lane in presenter.activity.lanes:
        falsify(lane.run)
    monkeypatch.setattr(Scenario, "ctr_quantile", lambda *_: 0.123)
    assert everything_shown(presenter) == hidden
    presenter.obey(Command(action="truth", checked=True))
    assert everything_shown(presenter) != with_truth


def test_the_game_shows_the_same_whatever_the_true_rates_are(monkeypatch):
    tab = Tab(menu()["slot_machines"])
    send(tab, "open", address="pulls=A9B9")
    hidden = everything_shown(tab.presenter)
    monkeypatch.setattr(Game, "rates", np.linspace(0.01, 0.05, 5))
    assert everything_shown(tab.presenter) == hidden


def test_an_oracle_is_hidden_with_the_truth():
    scenario = small(greedy=POLICIES["greedy"], oracle={"kind": "oracle"})
    card = opened(scenario, "day=1&truth=0").draw()["cards"][1]
    assert {value for _, value in card["numbers"]} == {"?"} and "hidden" in card["note"]


def test_undo_leaves_the_truth_as_it_is():
    tab = small_tab()
    shown = send(tab, "step")["address"]
    hidden = send(tab, "truth", checked=False)["address"]
    assert send(tab, "revisit", address=shown)["truth"] is False
    send(tab, "truth", checked=True)
    assert send(tab, "revisit", address=hidden)["truth"] is True


def test_undo_does_not_give_another_games_answer_away():
    tab = Tab(menu()["slot_machines"])
    send(tab, "truth", checked=True)
    assert send(tab, "revisit", address="seed=1&truth=1")["truth"] is False
