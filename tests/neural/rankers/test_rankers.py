"""The neural rankers inside a run."""

import functools

import jax
import numpy as np
import pytest
from scipy.special import expit
from worlds import logged, rich, simulate

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.errors import InputError
from feedsim.feed.messages import Served
from feedsim.neural.rankers.features import rows_of
from feedsim.neural.rankers.training import Examples

CANDIDATES = {"kind": "thompson", "count": 16}
NETWORKS = {
    "id": {"kind": "two_tower", "item_tower": "id"},
    "content": {"kind": "two_tower", "item_tower": "content"},
    "sum": {"kind": "two_tower", "item_tower": "sum"},
    "bandit": {"kind": "neural_bandit"},
    "plain": {"kind": "multitask", "candidates": CANDIDATES},
    "poso": {"kind": "poso", "candidates": CANDIDATES},
}
LIVELY = {"items.ctr": {"mean": 0.2, "spread": 0.7}, "items.lifetime_days": None, "drift": None}


class Later:
    """An observer that keeps each round from day 6 on."""

    def __init__(self):
        self.rounds = []

    def observe(self, round_):
        if round_.day >= 6:
            self.rounds.append(Served(round_.requests, round_.slates, round_.reactions))


@functools.cache
def trained_then_frozen():
    """All networks learn from six days of random slates. Then three more are logged."""
    crowd = {"users.initial": 1_000, "users.activity_spread": 0, "items.initial": 60}
    later_days = {"days": 9, "changes": [{"day": 6, "key": "items.per_day", "value": 0}]}
    scenario = rich(LIVELY | crowd | later_days, random={"kind": "random"}, **NETWORKS)
    run = Simulation(scenario, 0, "random", NETWORKS, [Later()]).advance(6)
    later = run.fork("random", ["id"]).advance().observers[0]
    return run, Served.join(later.rounds)


def on_known_items(run, served):
    """The later requests, less those with an item that the frozen platform has not listed."""
    named = np.hstack([served.slates.item, served.requests.context.recent_clicks])
    return served[(named <= run.platform.catalogue.live.max()).all(axis=1)]


def later_chances(name):
    run, served = trained_then_frozen()
    served, policy = on_known_items(run, served), run.policies[name]
    ranker, requests, shown = policy.ranker, served.requests, served.slates.item
    if name in ("plain", "poso"):
        return served, ranker.model.chances(rows_of(requests, policy.items, shown, ranker.layout))
    if name == "bandit":
        mean, _ = ranker.belief(requests, policy.items)
        listed = np.take_along_axis(mean, np.searchsorted(policy.items.id, shown), axis=1)
        return served, np.clip(listed, 1e-3, 1 - 1e-3)[..., None]
    return served, ranker.score_listed(requests, policy.items, shown)[..., None]


def losses(happened, chance):
    return -np.log(np.where(happened, chance, 1 - chance))


@pytest.mark.parametrize("name", NETWORKS)
def test_it_clearly_beats_the_best_constant_on_later_days(name):
    served, chances = later_chances(name)
    attention, did = trained_then_frozen()[0].platform.layout.attention, served.reactions
    constant = did.click.mean() / attention.mean()
    gain = losses(did.click, constant * attention) - losses(did.click, chances[..., 0] * attention)
    by_user = np.bincount(served.requests.user, gain.sum(axis=1))
    assert by_user.sum() > 3 * np.sqrt((by_user**2).sum())
    if chances.shape[-1] > 1:
        finish = did.finish[did.click]
        gain = losses(finish, finish.mean()) - losses(finish, chances[did.click, 1])
        assert gain.mean() > 3 * gain.std() / np.sqrt(len(gain))


def item_vectors(name):
    policy = trained_then_frozen()[0].policies[name]
    items, ranker = policy.items, policy.ranker
    untried = items.impressions == 0
    assert untried.sum() >= 2
    return ranker.item_vectors(items)[untried], ranker.id_vectors.of(items.id), untried


def test_the_id_tower_cannot_tell_untried_items_apart():
    vectors, _, _ = item_vectors("id")
    assert np.ptp(vectors, axis=0).max() < 1e-6


def test_the_id_free_tower_has_no_id_part_and_tells_untried_items_apart():
    vectors, ids, _ = item_vectors("content")
    assert not ids.any()
    assert np.ptp(vectors, axis=0).max() > 0.1


def test_in_the_sum_only_an_untried_items_id_part_is_zero():
    vectors, ids, untried = item_vectors("sum")
    assert not ids[untried].any()
    assert ids[~untried].any(axis=1).mean() > 0.9  # The latest wait for the next training.
    assert np.ptp(vectors, axis=0).max() > 0.1


@pytest.mark.parametrize("name", ["sum", "plain"])
def test_scoring_a_list_agrees_with_scoring_the_catalogue(name):
    run, served = trained_then_frozen()
    served, policy = on_known_items(run, served)[:9], run.policies[name]
    ranker, items, listed = policy.ranker, policy.items, served.slates.item
    whole = ranker.score(served.requests, items)
    expected = np.take_along_axis(whole, np.searchsorted(items.id, listed), axis=1)
    np.testing.assert_allclose(ranker.score_listed(served.requests, items, listed), expected, 1e-4)


def test_the_bandit_is_the_closed_form_regression_on_the_last_layer():
    run, served = trained_then_frozen()
    policy, requests = run.policies["bandit"], served.requests[:5]
    bandit, items = policy.ranker, policy.items
    seen = Examples.join([bandit.memory.examples, *bandit._fresh])
    place = int(items.impressions.argmax())
    request, slot = np.nonzero((seen.inputs.item == items.id[place]) & (seen.attention > 0))
    users = bandit.embed_users(seen.inputs.user)
    phi = users[request].astype(float)
    vectors = bandit.embed_items(seen.inputs.content, seen.inputs.item)
    expected = (seen.attention * expit((users[:, None] * vectors).sum(axis=2)))[request, slot]
    lengths = (bandit.embed_users(bandit.memory.examples.inputs.user) ** 2).sum(axis=1)
    prior = np.eye(8) * lengths.mean() / bandit.settings.spread**2
    covariance = np.linalg.inv(prior + phi.T * expected @ phi)
    w = covariance @ phi.T @ (seen.happened[request, slot, 0] - expected)

    users = bandit.user_vectors(requests)
    predicted = bandit.chances(users, items)
    mean, deviation = bandit.belief(requests, items)
    np.testing.assert_allclose(mean[:, place], predicted[:, place] * (1 + users @ w), 1e-3)
    doubt = deviation / predicted
    np.testing.assert_allclose(doubt[:, place] ** 2, np.diag(users @ covariance @ users.T), 1e-3)
    assert (doubt[:, items.impressions == 0].min(axis=1) > doubt[:, place]).all()


def test_the_bandit_explores_by_as_much_as_it_doubts():
    run, served = trained_then_frozen()
    policy, requests = run.fork("bandit").policies["bandit"], served.requests[:200]
    mean, deviation = policy.ranker.belief(requests, policy.items)
    draws = (policy.ranker.score(requests, policy.items) - mean) / deviation
    assert abs(draws.std() - 1) < 0.03


@pytest.mark.parametrize("name", ["sum", "bandit", "poso"])
def test_nothing_is_compiled_again_as_the_catalogue_grows(name):
    scenario = rich(LIVELY | {"days": 3, "items.per_day": 200}, p=NETWORKS[name])
    run = Simulation(scenario, 0, "p").advance(1)
    items = len(run.platform.catalogue.live)
    assert run.policies["p"].ranker.trained
    with jax.no_tracing():  # A call with a new shape raises an error.
        run.advance()
    assert len(run.platform.catalogue.live) > 1.7 * items


def test_training_keeps_to_its_schedule_and_its_memory_to_its_limit(monkeypatch):
    scenario = rich({"days": 4}, p=NETWORKS["sum"] | {"retrain_hours": 24, "memory_requests": 900})
    run, days = Simulation(scenario, 0, "p"), []
    ranker = run.policies["p"].ranker
    monkeypatch.setattr(ranker, "train", lambda *_: days.append(run.platform.catalogue.now))
    run.advance()
    assert days == [1, 2, 3]
    assert len(ranker.memory.examples) == 900


def test_a_fork_trains_on_without_disturbing_its_parent():
    scenario = rich({"days": 3}, p=NETWORKS["sum"])
    run = Simulation(scenario, 0, "p").advance(1)
    fork = run.fork("p").advance()
    assert run.advance().recorder.daily == fork.recorder.daily == simulate(scenario).recorder.daily


def test_results_repeat_exactly_in_other_processes():
    scenario = rich({"days": 2}, bandit=NETWORKS["bandit"], plain=NETWORKS["plain"])
    here, there = feedsim.run(scenario, jobs=1), feedsim.run(scenario, jobs=2)
    assert here.summary == there.summary
    assert here.items.equals(there.items)


def test_it_combines_with_a_pool_and_the_newcomer_ladder():
    stages = {"pool": "explore", "newcomers": {"curated": True}}
    both = {"kind": "multitask", "candidates": NETWORKS["sum"] | {"count": 16}} | stages
    run, log = logged(rich({"days": 2}, p=both))
    assert {"ranker", "pool", "newcomer"} <= set(log["source"])
    assert run.policies["p"].retrieval.retrieved.sum() > len(log)


def test_it_copes_with_a_catalogue_too_small_to_fill_a_slate():
    few = {"days": 3, "items.initial": 2, "items.per_day": 1, "items.lifetime_days": None}
    for name in "bandit", "plain":
        run, log = logged(rich(few, p=NETWORKS[name]))
        assert run.policies["p"].ranker.trained
        assert 0 < len(log) < 5 * log["request_id"].n_unique()


def test_finishes_and_likes_need_the_signals_table():
    with pytest.raises(InputError, match=r"\[signals\]"):
        rich({"signals": None}, p={"kind": "poso"})


def test_a_gate_is_no_setting_of_the_plain_network():
    with pytest.raises(InputError, match="gate"):
        rich(p={"kind": "multitask", "gate": "flag"})
