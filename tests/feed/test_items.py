"""What a plug-in is handed holds neither its label, nor items that it need not score."""

import numpy as np
import pytest
from worlds import rich, simulate, small

import feedsim
from feedsim.arrays import EMPTY
from feedsim.engine.simulation import Simulation

FIELDS = (
    "id", "creator", "topic", "niche", "features", "length_seconds", "published_day", "age_days",
    "ageing", "impressions", "clicks", "search_impressions", "search_clicks", "finishes", "likes",
    "watch_seconds", "followed_clicks", "looks", "trials", "early_trials", "early_clicks",
    "predicted", "alpha", "beta", "mean",
)  # fmt: skip


class Witness(feedsim.Ranker):
    """Notes every field at each refresh, and checks `as_shown` against those notes."""

    def setup(self):
        self.notes, self.checked = {}, 0

    def score(self, requests, items):
        self.notes[items.now_days] = {name: getattr(items, name) for name in FIELDS}
        self.notes[items.now_days]["when new"] = items.as_new().mean
        return items.mean

    def learn(self, feedback, items):
        served_day = feedback.requests.time_days[feedback.request]
        assert np.array_equal(feedback.as_shown.id, feedback.item)
        refreshes = np.array(sorted(self.notes))
        latest = refreshes[refreshes.searchsorted(served_day, "right") - 1]
        assert np.array_equal(feedback.as_shown.now_days, latest)
        for refresh in set(latest):
            then, shown = self.notes[refresh], feedback.as_shown[latest == refresh]
            rows = then["id"].searchsorted(shown.id)
            for name in FIELDS:
                assert np.array_equal(getattr(shown, name), then[name][rows]), name
            assert np.array_equal(shown.as_new().mean, then["when new"][rows])
        assert (items.with_ids(feedback.item).impressions > feedback.as_shown.impressions).all()
        self.checked += len(feedback)


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        ({"feed.click_delay_minutes": 0}, {}),
        ({"feed.click_delay_minutes": 900, "scrolling": {}}, {"prior": "combined"}),
        ({"feed.refresh_minutes": None, "feed.refresh_requests": 70}, {"memory_days": 1}),
        ({"topics.niches": 2}, {"personal": True, "pool": "explore"}),
    ],
)
def test_as_shown_is_what_score_was_handed(world, policy):
    run = simulate(rich(world | {"days": 3}, own={"kind": Witness} | policy))
    assert run.serving.ranker.checked > 3_000


class Learner(feedsim.Ranker):
    def setup(self):
        self.rows = []

    def score(self, requests, items):
        return items.mean

    def learn(self, feedback, items):
        shown = feedback.as_shown
        self.rows.append(np.column_stack([shown.id, shown.clicks, shown.mean]))


def test_a_policy_that_waits_learns_the_same_and_goes_on_after_a_fork():
    policies = {"other": {"kind": "greedy"}, "own": {"kind": Learner}}
    scenario = rich({"feed.click_delay_minutes": 900}, **policies)
    forked = Simulation(scenario, 0, "other", waiting=["own"]).advance(3).fork("own").advance()
    rows = (np.vstack(run.serving.ranker.rows) for run in (forked, simulate(scenario, "own")))
    assert np.array_equal(*rows)


class Counter(feedsim.Ranker):
    def setup(self):
        self.handed = set()

    def score(self, requests, items):
        self.handed.add(len(items))
        return items.mean


@pytest.mark.parametrize("prior", ["fitted", "content"])
def test_score_is_handed_only_the_candidates(prior):
    stages = {"candidates": {"kind": "popular", "count": 20}, "prior": prior}
    values = {"content": {}, "items.initial_impressions": 2_000, "items.ctr.mean": 0.3}
    scenario = small(values, own={"kind": Counter} | stages, greedy={"kind": "greedy"} | stages)
    own, greedy = simulate(scenario, "own"), simulate(scenario, "greedy")
    assert 20 <= min(own.serving.ranker.handed) <= max(own.serving.ranker.handed) <= 23  # Ties.
    assert own.recorder.daily == greedy.recorder.daily


@pytest.mark.parametrize("repeats", [1, 20])
def test_the_rows_of_ids_are_found_among_gaps(repeats):
    items = simulate(small({"days": 1})).serving.items[np.array([2, 3, 7, 9])]
    listed = np.tile([items.id[3], EMPTY, items.id[2]], (repeats, 1))
    assert (items.rows_of(listed) == [3, 0, 2]).all()
