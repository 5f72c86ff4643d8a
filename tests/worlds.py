"""Small scenarios for tests."""

from pathlib import Path

import numpy as np
import polars as pl

import feedsim
from feedsim.engine.hooks import SinglePolicy
from feedsim.engine.log import impression_columns, impression_table
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Reactions
from feedsim.scenario.keys import with_values
from feedsim.world.round import Round, TrueChances
from feedsim.world.users import Visits

FORMAT_1 = Path(__file__).parent / "results" / "format_1"
"""Results of feedsim 0.1.0. They stand for users' files, so they are never regenerated."""
FORMAT_2 = FORMAT_1.with_name("format_2")
"""Results of feedsim 0.2.0, which are never regenerated either."""

PLAIN = {
    "days": 6,
    "seeds": 1,
    "items": {"initial": 120, "per_day": 10, "ctr": {"mean": 0.08, "spread": 0.7}},
    "users": {"initial": 300, "visits_per_day": 1},
    "feed": {"slots": 5, "refresh_minutes": 360},
    "policies": {"greedy": {"kind": "greedy"}},
}

EVERY_MECHANISM = {
    "items.half_life_days": 10,
    "items.ageing_spread": 0.5,
    "items.lifetime_days": 8,
    "items.initial_age_days": 5,
    "items.initial_impressions": 100,
    "users.signups_per_day": 30,
    "users.activity_spread": 0.8,
    "users.daily_rhythm": 0.5,
    "feed.position_bias": 0.5,
    "feed.no_repeat_items": 20,
    "feed.click_delay_minutes": 100,
    "creators": {"initial": 20, "joining_per_day": 2, "turnover_per_day": 0.04, "quit_chance": 0.3},
    "content": {},
    "search": {},
    "topics": {"count": 4},
    "profiles": {},
    "onboarding": {},
    "fatigue": {},
    "drift": {},
    "sessions": {"requests": 2, "leave_chance": 0.3},
    "signals": {},
    "novelty": {},
    "retention": {},
}

MOODY_WORLD = """
days = 3
seeds = 2

[items]
initial = 40
per_day = 5
ctr = { mean = 0.1, spread = 0.7 }

[users]
initial = 200

[feed]
slots = 3
refresh_minutes = 720

[policies.greedy]
kind = "greedy"

[policies.moody]
kind = "moody.py:Moody"
"""

MOODY_PLUGIN = """
import os, pathlib, time
import feedsim

HOLD = pathlib.Path({hold!r})


class Moody(feedsim.Ranker):
    '''Fails as told. At noise 0.2 it waits while HOLD exists, and leaves its process's id.'''

    class Settings(feedsim.Settings):
        noise: float = 0.0
        fate: str = "fine"

    def score(self, requests, items):
        if self.settings.fate == "raise":
            raise ValueError("out of sorts")
        if self.settings.fate == "crash":
            os._exit(3)
        if self.settings.fate == "chatter":
            print("hello")
        while self.settings.noise == 0.2 and HOLD.exists():
            HOLD.with_name(f"held-{{os.getpid()}}").touch()
            time.sleep(0.05)
        return items.mean + self.settings.noise * self.rng.random(len(items))
"""


def small(values=None, **policies):
    """Return the plain small world with dotted keys set, and with any given policies."""
    tables = PLAIN | ({"policies": policies} if policies else {})
    return feedsim.from_tables(with_values(tables, values or {}))


def rich(values=None, **policies):
    """Return the small world with every mechanism on."""
    return small(EVERY_MECHANISM | (values or {}), **policies)


def simulate(scenario, policy=None, seed=0, **options):
    return Simulation(scenario, seed, policy or scenario.baseline_name, **options).advance()


def level(results, policy, metric, days):
    """Return each seed's daily mean of a metric, from the first of two days to the second."""
    rows = results.daily.filter(pl.col("day").is_between(*days), policy=policy)
    return rows.group_by("seed").agg(pl.mean(metric)).sort("seed")[metric]


def world_of(scenario):
    return Simulation(scenario, 0, scenario.baseline_name).world


def show(world, slates, clicks=None):
    """Hand the mechanisms one made-up slate for each of the first users."""
    shown, users = np.array(slates), np.arange(len(slates))
    keys, topics = users.astype(np.uint64), world.settings.layout().topics
    round_ = Round(
        Visits(users, users, np.zeros(len(users)), keys, keys),
        shown,
        np.ones((len(users), topics)),
        TrueChances(np.zeros(shown.shape), *np.zeros((2, len(users)))),
        Reactions(np.zeros(shown.shape, bool) if clicks is None else clicks),
    )
    for mechanism in world.mechanisms.values():
        mechanism.after_round(round_)


class Impressions:
    """An observer that keeps every impression in memory."""

    def __init__(self):
        self.rounds = []

    def observe(self, round_):
        self.rounds.append(impression_columns(round_))

    def table(self):
        return impression_table(self.rounds)


def logged(scenario, policy=None, seed=0, **options):
    """Return a finished simulation, and the table of its impressions."""
    seen = Impressions()
    return simulate(scenario, policy, seed, observers=[seen], **options), seen.table()


class BestByTrial(SinglePolicy):
    """A router that first tries every live item on each request, to sum the best slates' clicks."""

    @classmethod
    def run(cls, scenario, policy):
        """Return the finished simulation, its impressions, and its best slates' expected clicks."""
        run = Simulation(scenario, 0, router := cls(policy), observers=[seen := Impressions()])
        vars(router).update(world=run.world, best=[])
        return run.advance(), seen.table(), sum(router.best)

    def serve(self, policies, requests):
        live, column = self.world.items.live, np.ones((len(requests), 1), int)
        chances = np.hstack([self.world.click_chance(requests, column * item) for item in live])
        chances[(requests.seen[:, :, None] == live).any(axis=1)] = 0
        self.best.append(np.sort(chances, axis=1)[:, -self.world.settings.feed.slots :].sum())
        return super().serve(policies, requests)
