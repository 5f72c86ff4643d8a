"""The lever game."""

import numpy as np
import pytest
from scipy import stats
from worlds import small

import feedsim
from feedsim.classroom.game import Game
from feedsim.classroom.game_presenter import GamePresenter, rival_rule
from feedsim.classroom.lesson import is_plain_bandit
from feedsim.classroom.panels import posterior_shape
from feedsim.classroom.protocol import Address, World


def game_of(values=None):
    return Game(feedsim.load("slot_machines", values))


def caught_up(game):
    while game.busy:
        game.work()
    return game


def test_only_a_plain_bandit_has_levers():
    assert is_plain_bandit(feedsim.load("slot_machines"))
    assert not is_plain_bandit(small())
    for key, value in ("feed.slots", 2), ("items.half_life_days", 3), ("topics", {}):
        assert not is_plain_bandit(feedsim.load("slot_machines", {key: value}))


def test_the_rivals_are_the_three_classic_bandits():
    game = game_of()
    kinds = [game.scenario.policies[name].ranker.kind for name in game.rivals]
    assert kinds == ["epsilon_greedy", "ucb", "thompson"]


@pytest.mark.parametrize("values", [{}, {"feed.refresh_requests": 20}])
def test_a_class_that_copies_a_rival_has_its_luck(values):
    leader = game_of(values)
    leader.pull(0, 100)
    rival = caught_up(leader).rival_pulls("thompson")
    follower = game_of(values)
    for item in rival.item:
        follower.pull(follower.levers.tolist().index(item), 1)
    assert len(set(rival.item)) > 1
    assert follower.class_pulls().won.tolist() == rival.won.tolist()


def test_a_machine_pays_at_its_rate_until_the_pulls_run_out():
    game = game_of()
    for _ in range(11):
        game.pull(2, 100)
    rate = game.rates[game.levers[2]]
    assert game.finished and game.pulls == 1_000
    assert abs(game.class_pulls().won.mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / 1_000)


def test_the_seed_moves_the_best_machine():
    game, places = game_of(), set()
    for seed in range(6):
        game.reseed(seed)
        places.add(int(game.rates[game.levers].argmax()))
    assert len(places) > 1


def test_a_slider_replays_its_rival_and_a_run_repeats_the_game(tmp_path):
    game = game_of()
    game.pull(1, 100)
    game.pull(3, 23)
    slider = next(slider for slider in game.sliders if slider.key.endswith(".c"))
    mine, before = game.class_pulls(), caught_up(game).rival_pulls(slider.policy)
    game.slide(slider, slider.high)
    assert caught_up(game).rival_pulls(slider.policy).item.tolist() != before.item.tolist()
    assert game.class_pulls().won.tolist() == mine.won.tolist()

    (path := tmp_path / "game.toml").write_text(game.to_toml(), encoding="utf-8")
    results = feedsim.run(feedsim.load(path), jobs=1)
    for rival in game.rivals:
        pulls = game.rival_pulls(rival)
        regret = (game.rates.max() - game.rates[pulls.item]).sum()
        assert results.estimate(rival, "clicks")["mean"] == pulls.won.sum()
        assert results.estimate(rival, "regret")["mean"] == pytest.approx(regret)


@pytest.mark.parametrize(("wins", "pulls"), [(0, 0), (0, 5), (5, 5), (3, 10), (6_000, 10_000)])
def test_the_drawn_posterior_is_a_beta(wins, pulls):
    rates = np.linspace(0, 1, 201)
    density = stats.beta(1 + wins, 1 + pulls - wins).pdf(rates)
    assert posterior_shape(wins, pulls, rates) == pytest.approx(density / density.max())


def test_a_lead_that_luck_could_explain_wins_nothing():
    presenter = GamePresenter(feedsim.load("slot_machines", {"requests": 60}))
    game = presenter.activity
    game.pull(0, 60)
    best = max(game.rivals, key=lambda rival: caught_up(game).rival_pulls(rival).won.sum())
    levers = np.argsort(game.levers)[game.rival_pulls(best).item].tolist()
    presenter.open(Address(pulls=levers[:-1]))
    assert not caught_up(presenter.activity).finished and not presenter.draw()["over"]
    presenter.open(Address(pulls=levers))
    caught_up(presenter.activity)
    state = presenter.draw()
    close = [card["name"] for card in state["cards"] if card["note"] == "★ too close to call"]
    assert {"The class", best} <= set(close) and "luck could explain" in state["prompt"]


def test_a_clear_lead_wins():
    presenter = GamePresenter(feedsim.load("slot_machines", {"requests": 300}))
    best = int(presenter.activity.rates[presenter.activity.levers].argmax())
    presenter.open(Address(pulls=[best] * 300, worlds=[World(1)]))
    caught_up(presenter.activity)
    assert presenter.draw()["prompt"].startswith("The class clearly wins")


def test_a_rival_is_explained_as_it_is_set():
    policies = feedsim.load("slot_machines", {"policies.thompson.random_traffic": 0.2}).policies
    assert "10% of the time" in rival_rule(policies["epsilon_greedy"])
    assert "(c = 2)" in rival_rule(policies["ucb_as_taught"])
    assert "20% of requests at random" in rival_rule(policies["thompson"])
