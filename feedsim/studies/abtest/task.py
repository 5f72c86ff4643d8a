"""One seed of an A/B study: two whole worlds, and one shared world for each design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.engine.branches import OnWork, run_until, shared_work
from feedsim.engine.hooks import Observer, ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.metrics.record import Record
from feedsim.runner.meter import Meter
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.routers import ByBoth, ByCreator, ByUser
from feedsim.studies.abtest.split import Split
from feedsim.studies.evaluate.estimators import effective_size
from feedsim.world.mechanisms.creators import Creators

ROUTERS: dict[str, type[ByUser | ByCreator | ByBoth]] = {
    "user": ByUser,
    "creator": ByCreator,
    "both": ByBoth,
}

Totals = dict[str, Floats]
"""For each metric, the control arm's total and the treatment arm's."""


@dataclass
class Outcome:
    """What one world of one seed came to. `record.policy` names the world."""

    totals: Totals
    record: Record
    effective_creators: float
    """How many equally exposed creators would share the impressions as unevenly."""
    treated_users: Bools | None = None
    treated_items: Bools | None = None
    """This and `treated_users` have an entry for each id, and are kept only for a log."""


class _Tally:
    """Counts clicks and new items' impressions by the user's arm, or else by the item's."""

    def __init__(self, split: Split, by_user: bool) -> None:
        self._split, self._by_user = split, by_user
        self.totals: Totals = {"clicks": np.zeros(2), "new_item_impressions": np.zeros(2)}

    def observe(self, round_: ServedRound) -> None:
        shown = round_.slates.item != EMPTY
        request, items = np.nonzero(shown)[0], round_.slates.item[shown]
        if self._by_user:
            treated = self._split.users(round_.requests.user)[request]
        else:
            treated = self._split.items(items, round_.world.items.creator)
        new = round_.requests.time_days[request] < round_.recorder.items.new_until[items]
        self.totals["clicks"] += _by_arm(treated[round_.reactions.click[shown]])
        self.totals["new_item_impressions"] += _by_arm(treated[new])


def _by_arm(treated: Bools) -> Ints:
    return np.bincount(treated, minlength=2)


def work(scenario: Scenario, worlds: Sequence[str]) -> float:
    """What `run_seed` simulates, in whole runs."""
    own = 1 - scenario.switch_day / (scenario.days or 1)
    return shared_work(scenario, scenario.switch_day) + len(worlds) * own


def run_seed(
    scenario: Scenario,
    seed: int,
    worlds: Sequence[str],
    share: float,
    meter: Meter | None = None,
    log_folder: Path | None = None,
) -> dict[str, Outcome]:
    """A world is "control", "treatment" or a design. All share the days before the switch."""
    control, treatment = scenario.policies
    split = Split(seed, share)
    trunk = Simulation(scenario, seed, control, [treatment])
    on_work = meter.add if meter else None
    run_until(trunk, scenario.switch_day, on_work)

    outcomes = {}
    for world in worlds:
        if world in ROUTERS:
            run = trunk.fork(control, [treatment])
            run.router = ROUTERS[world]((control, treatment), split, run.platform)
        else:
            run = trunk.fork(control if world == "control" else treatment)
        outcomes[world] = _finish(run, world, split, on_work, log_folder)
        del run  # Or the next fork would make three worlds.
    return outcomes


def _finish(
    run: Simulation, world: str, split: Split, on_work: OnWork | None, log_folder: Path | None
) -> Outcome:
    tally = _Tally(split, by_user=world == "user")
    observers: list[Observer] = [tally]
    if log_folder:
        from feedsim.engine.log import LogWriter

        observers.append(writer := LogWriter(log_folder))
    run.observers = observers
    creators, items, active = run.world.mechanisms.get("creators"), run.world.items, []
    while not run.finished:
        run_until(run, run.day + 1, on_work)
        if isinstance(creators, Creators):
            active.append(_by_arm(split.creators(np.flatnonzero(creators.active))))

    record, totals = run.record(), tally.totals
    if active:
        since = record.items["published_day"] >= run.scenario.switch_day
        published = record.items["item"][since & ~record.items["starting"]]
        totals["active_creators"] = np.mean(active, axis=0)
        totals["items_published"] = _by_arm(split.items(published, items.creator)).astype(float)
    owners = record.items.get("creator", record.items["item"])
    exposure = np.bincount(owners, record.items["impressions_since_switch"]).astype(float)
    outcome = Outcome(
        totals,
        replace(record, policy=world, items=record.items if log_folder else {}, daily=[]),
        effective_size(exposure),
    )
    if log_folder:
        outcome.record.log_parts = writer.parts()
        outcome.treated_users = split.users(np.arange(len(run.world.users)))
        outcome.treated_items = split.items(np.arange(len(items)), items.creator)
    return outcome
