"""Creators who turn over, quit for good, and come back slowly."""

import math

import numpy as np
import pytest
from worlds import simulate, small

from feedsim.engine.simulation import Simulation

IGNORING, RANDOM = {"kind": "popular", "counts": "lifetime"}, {"kind": "random"}
CROWD = {"items.initial_impressions": 500, "users.initial": 30, "feed.refresh_minutes": 1440}


def active(run):
    return np.array([day["active_creators"] for day in run.recorder.daily])


def test_turnover_takes_its_share_under_every_policy_and_arrivals_make_up_for_it():
    values = CROWD | {"days": 20, "creators": {"initial": 2_000, "turnover_per_day": 0.05}}
    scenario = small(values | {"creators.react": False}, a=IGNORING, b=RANDOM)
    first, second = (active(simulate(scenario, name)) for name in "ab")
    left = 0.95**20
    assert (first == second).all()
    assert first[-1] == pytest.approx(2_000 * left, abs=4 * math.sqrt(2_000 * left * (1 - left)))
    level = active(simulate(scenario.changed({"creators.joining_per_day": 100})))
    assert level[-1] == pytest.approx(1_900 + 100 * left, abs=4 * math.sqrt(2_000))


def test_each_ignored_item_may_make_its_creator_quit_for_good():
    creators = {"initial": 1_000, "quit_chance": 0.2, "least_motivation": 1.0}
    values = CROWD | {"days": 24, "items.per_day": 250, "creators": creators}
    scenario = small(values, ignoring=IGNORING, random=RANDOM)
    ignored = Simulation(scenario, 0, "ignoring", ["random"]).advance(12)
    stay = math.exp(-0.2 * 0.25 * 10)  # The items of the first ten days have been judged.
    assert active(ignored)[-1] == pytest.approx(1_000 * stay, abs=4 * math.sqrt(250))

    gone = np.flatnonzero(~ignored.world.mechanisms["creators"].active)
    rescued = ignored.fork("random")
    rescued.change(scenario.changed({"users.visits_per_day": 300}))
    items = rescued.advance().world.items
    assert rescued.recorder.daily[-1]["starved_share"] < 0.2
    assert not np.isin(items.creator[items.published_day > 12], gone).any()
    assert active(simulate(scenario.changed({"creators.react": False})))[-1] == 1_000


@pytest.mark.parametrize(("per_day", "sensitivity"), [(100, 0.25), (900, 0.25), (100, 1.0)])
def test_creators_come_back_gradually_however_good_the_news(per_day, sensitivity):
    values = CROWD | {"days": 70, "items.per_day": per_day, "items.lifetime_days": 30}
    values["creators"] = {"initial": 300, "sensitivity": sensitivity, "enough_impressions": 1}
    values["changes"] = [{"day": 25, "key": "users.visits_per_day", "value": 150}]
    scenario = small(values, ignoring=IGNORING, random=RANDOM)
    counts = active(
        Simulation(scenario, 0, "ignoring", ["random"]).advance(25).fork("random").advance()
    )
    assert counts[24] < 30
    assert np.diff(counts).max() <= 30
    assert counts[-1] > 200


def test_a_backlog_found_in_one_night_counts_as_one_item():
    values = CROWD | {"days": 22, "items.per_day": 30, "creators": {"initial": 3, "return_days": 1}}
    world = Simulation(small(values, only=IGNORING), 0, "only").advance(20).world
    creators = world.mechanisms["creators"]
    before = creators.motivation.copy()
    world.items.impressions[world.items.published_day < 17] = 1_000
    creators.end_day(19)
    assert creators.motivation == pytest.approx(before + 0.25 * (1 - before))
