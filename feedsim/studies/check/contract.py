"""Small named checks that a policy keeps the contract, each run in a miniature of its world.

A check raises a PluginError if it fails. Its docstring is shown to the user, after "Expected:".
"""

import hashlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from feedsim.arrays import EMPTY
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.errors import PluginError
from feedsim.metrics.recorder import Values
from feedsim.policies.part import check_slates
from feedsim.policies.pools.tiered import TieredPool
from feedsim.scenario.keys import join_key
from feedsim.scenario.scenario import Scenario

_WARM = {"items.initial_impressions": 50}
_GROWING = {"days": 3, "items.per_day": 30, "items.lifetime_days": 1.6}


class Outcome(NamedTuple):
    """The checks that a policy passed, and the one that it failed, if any."""

    passed: list[str]
    failed: str | None = None
    """The first check that failed. Later ones are not run: they would repeat its fault."""
    cause: str | None = None


def check_policy(scenario: Scenario, name: str) -> Outcome:
    """Run the checks on one of the scenario's policies, until one fails."""
    world, passed = miniature(scenario, name), list[str]()
    for label, check in CHECKS.items():
        try:
            check(world)
        except PluginError as error:
            return Outcome(passed, label, str(error))
        passed.append(label)
    return Outcome(passed)


def miniature(scenario: Scenario, name: str) -> Scenario:
    """Return a tiny world with one of the policies, and the scenario's mechanisms and slots."""
    feed, mechanisms = scenario.feed, scenario.switched_on()
    values: dict[str, Any] = {
        "days": 2,
        "requests": None,
        "seeds": 1,
        "switch_day": None,
        "warm_up": None,
        "changes": None,
        "sliders": None,
        "metrics.headline": None,
        "items": {"initial": 40 + feed.slots, "ctr": {"mean": 0.2, "spread": 0.5}},
        "users": {"initial": 40, "signups_per_day": 10 if "signups" in mechanisms else 0},
        "feed.no_repeat_items": min(feed.no_repeat_items, 20),
        "feed.click_delay_minutes": min(feed.click_delay_minutes, 60),
        "feed.refresh_minutes": 480,
        "feed.refresh_requests": None,
        # If all the traffic were random, no other stage would be tried.
        join_key(["policies", name, "random_traffic"]): None,
    }
    small = {"creators": {"initial": 10}, "search": {}, "sessions": {"requests": 1.2}}
    values |= {table: keys for table, keys in small.items() if table in mechanisms}
    if scenario.dataset:  # The checks change the items, which a dataset would not allow.
        values |= {
            scenario.dataset.table: None,
            "topics": scenario.topics and scenario.topics.model_dump(),
        }
    pool = scenario.policies[name].pool
    if pool and issubclass(pool.part, TieredPool):  # Small tiers let items reach the gate.
        tiers = [3 * (tier + 1) for tier in range(len(pool.settings.tiers))]
        values[join_key(["policies", name, "pool", "tiers"])] = tiers
    return scenario.comparing([name]).changed(values)


def shapes(world: Scenario) -> None:
    """Slates are full of distinct live items, even with one item or one request at a time."""
    _finish(_start(world, _WARM))
    _finish(_start(world, _WARM | {"items.initial": 1}))
    _finish(_start(world, _WARM | {"days": None, "requests": 12, "feed.refresh_minutes": None}))


def no_nan(world: Scenario) -> None:
    """No score or estimate is NaN, even if nothing is ever clicked, or everything is."""
    for ctr in 0.0, 1.0:
        _finish(_start(world, _WARM | {"items.ctr": [ctr] * world.items.starting}))


def empty_history(world: Scenario) -> None:
    """The policy serves when no item has ever been shown."""
    _finish(_start(world, {}))


def growing_catalogue(world: Scenario) -> None:
    """The policy serves while items are added and retired, so that ids outgrow a fixed array."""
    _finish(_start(world, _GROWING))


def determinism(world: Scenario) -> None:
    """The same seed gives the same slates and numbers."""
    if _finish(_start(world, _GROWING)) != _finish(_start(world, _GROWING)):
        raise PluginError(
            "Two runs with one seed differed. Draw only from self.rng, or in a mechanism or metric "
            "from self.keyed_rng, and make all state in setup(), not in the class or the module."
        )


def fork(world: Scenario) -> None:
    """A copy made in mid-run, as at a switch_day, goes on exactly like the original."""
    original = _start(world, _GROWING).advance(1)
    if _finish(original.fork(world.baseline_name)) != _finish(original):
        raise PluginError(
            "A copy made in mid-run went on differently. Keep all state in self, and none "
            "in a closure, the class or the module."
        )


def pairing(world: Scenario) -> None:
    """Your metrics change nothing, and a mechanism with reacts = False treats policies alike."""
    if world.own_metrics:
        unwatched = {join_key(["metrics", name]): None for name in world.own_metrics}
        if _finish(_start(world, _GROWING))[0] != _finish(_start(world, _GROWING | unwatched))[0]:
            raise PluginError("A metric changed the world. It may only read items and users.")
    if world.mechanisms and not world.diverging():
        under_random, under_oracle = _world_digest(world, "random"), _world_digest(world, "oracle")
        if not np.allclose(under_random, under_oracle):
            raise PluginError(
                "Two policies met different worlds, so a mechanism with reacts = False does react "
                "to what is shown. Remove that line."
            )


CHECKS: dict[str, Callable[[Scenario], None]] = {
    check.__name__: check
    for check in (shapes, no_nan, empty_history, growing_catalogue, determinism, fork, pairing)
}


class _Inspector:
    """An observer that holds every slate to the contract, and keeps a digest of them all."""

    def __init__(self) -> None:
        self.digest = b""

    def observe(self, round_: ServedRound) -> None:
        slates = round_.slates
        platform, slots = round_.platform, round_.scenario.feed.slots
        check_slates(slates.item, round_.requests, platform.catalogue.live, slots)
        possible = np.minimum(platform.eligible(round_.requests), slots)
        lengths = (slates.item != EMPTY).sum(axis=1)
        short = lengths < possible
        if round_.scenario.scrolling:  # A slate that ends in a click may have been cut there.
            short &= ~round_.reactions.click[np.arange(len(lengths)), lengths - 1]
        if short.any() and not _declines(round_):
            raise PluginError("A slate is short, though there were items to fill it.")
        seen = slates.item.tobytes() + round_.chances.click.tobytes()
        self.digest = hashlib.sha256(self.digest + seen).digest()


def _declines(round_: ServedRound) -> bool:
    """Return whether a plug-in ranker scores any item minus infinity, which allows short slates."""
    policy = round_.policy
    rankers = [policy.ranker, *([policy.retrieval.ranker] if policy.retrieval is not None else [])]
    return any(
        choice.is_plugin and -np.inf in np.asarray(ranker.score(round_.requests, policy.items))
        for ranker, choice in zip(rankers, policy.settings.rankers, strict=True)
    )


def _start(world: Scenario, values: dict[str, Any]) -> Simulation:
    return Simulation(world.changed(values), world.seed, world.baseline_name, (), [_Inspector()])


def _finish(simulation: Simulation) -> tuple[bytes, list[Values]]:
    """Run to the end, and return a digest of the slates and their chances, and the metrics."""
    for day in simulation.advance().recorder.daily:
        if not math.isfinite(day["estimate_error"] or 0):
            raise PluginError("The ranker's estimate of a CTR is NaN or infinite.")
    (inspector,) = simulation.observers
    assert isinstance(inspector, _Inspector)
    return inspector.digest, simulation.recorder.daily


class _BestClicks(dict[int, float]):
    """An observer that keeps the expected clicks of the best possible slate, by request id."""

    def observe(self, round_: ServedRound) -> None:
        assert round_.chances.best_clicks is not None
        self.update(zip(round_.requests.id.tolist(), round_.chances.best_clicks, strict=True))


def _world_digest(world: Scenario, ranker: str) -> list[float]:
    """Return three sums that differ if this ranker meets other requests or best slates."""
    keys = {"policies": {ranker: {"kind": ranker}}, "baseline": ranker, "metrics.regret": True}
    alone = world.changed(_GROWING | keys)
    Simulation(alone, world.seed, ranker, (), [best := _BestClicks()]).advance()
    return [len(best), sum(best.values()), sum(n * value for n, value in best.items())]
