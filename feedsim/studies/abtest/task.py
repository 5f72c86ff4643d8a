"""What a worker runs for one seed: a launch of each policy, and a shared world for each design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from feedsim.arrays import EMPTY, Batch, Bools, Floats, Ints
from feedsim.engine.branches import Arm, branch, run_until, work
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Reactions
from feedsim.runner.task import Run, Task
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.designs import ROUTERS, Split
from feedsim.studies.offline.estimators import effective_size
from feedsim.studies.tasks import log_entry, log_writers
from feedsim.world.mechanisms.creators import Creators

_TALLIED = "clicks", "new_item_impressions", "impressions", "finishes", "likes", "watch_hours"
_SLOTS_TO_HOLD = 30_000


def arms_for(scenario: Scenario, worlds: Sequence[str]) -> list[Arm]:
    """Return the branch of each world, which is named "control", "treatment" or for a design."""
    control, treatment = scenario.policies
    return [
        Arm(
            world,
            treatment if world == "treatment" else control,
            scenario.switch_day,
            [treatment] if world in ROUTERS else [],
        )
        for world in worlds
    ]


def worlds_work(scenario: Scenario, worlds: Sequence[str]) -> float:
    return work(scenario, arms_for(scenario, worlds))


def run_worlds(share: float, task: Task) -> dict[str, Run]:
    """Run the task's worlds, which share the days before the switch."""
    finish = partial(_finish, task, Split.of(task.scenario, task.seed, share))
    arms = arms_for(task.scenario, task.names)
    return branch(task.scenario, task.seed, arms, finish, on_work=task.add_work)


def _finish(task: Task, split: Split, world: str, run: Simulation) -> Run:
    """Run one world to its end, and return its totals by arm."""
    if world in ROUTERS:
        control, treatment = task.scenario.policies
        run.router = ROUTERS[world]((control, treatment), split, run.platform)
    tally = _Tally(split, by_user=world == "user", run=run)
    run.observers = [tally, *log_writers(task)]
    creators, items, active = run.world.mechanisms.get("creators"), run.world.items, []
    while not run.finished:
        run_until(run, run.day + 1, task.add_work)
        if isinstance(creators, Creators):
            active.append(_by_arm(split.creators(np.flatnonzero(creators.active))))

    record, totals = run.record(), tally.totals()
    if active:
        since = record.items["published_day"] >= run.scenario.switch_day
        published = record.items["item"][since & ~record.items["starting"]]
        totals["active_creators"] = np.mean(active, axis=0)
        totals["items_published"] = _by_arm(split.items(published, items.creator)).astype(float)
    makers = record.items.get("creator", record.items["item"])
    exposure = np.bincount(makers, record.items["impressions_since_switch"]).astype(float)
    outcome = {"totals": totals, "summary": record.summary, **log_entry(run)}
    outcome["effective_creators"] = effective_size(exposure)
    if task.log_folder:
        outcome["log"]["items"] = record.items
        outcome["log"]["treated"] = {
            "user": split.users(np.arange(len(run.world.users))),
            "item": split.items(np.arange(len(items)), items.creator),
        }
    return outcome


@dataclass
class _Round(Batch):
    """What a tally reads of a round, with a row for each request."""

    user: Ints
    time_days: Floats
    item: Ints
    reactions: Reactions


class _Tally:
    """An observer that counts impressions and reactions by the user's arm, or by the item's."""

    def __init__(self, split: Split, by_user: bool, run: Simulation) -> None:
        self._split, self._by_user, self._run = split, by_user, run
        self._totals: dict[str, Floats] = {name: np.zeros(2) for name in _TALLIED}
        self._rounds: list[_Round] = []
        self._slots = 0

    def observe(self, round_: ServedRound) -> None:
        # Rounds are small, so counting each by itself would cost mostly NumPy's overhead.
        asked, items = round_.requests, round_.slates.item
        self._rounds.append(_Round(asked.user, asked.time_days, items, round_.reactions))
        self._slots += items.size
        if self._slots > _SLOTS_TO_HOLD:
            self._count()

    def totals(self) -> dict[str, Floats]:
        """Return, for each metric, the control arm's total and the treatment arm's."""
        self._count()
        return self._totals

    def _count(self) -> None:
        if not self._rounds:
            return
        held, totals, run = _Round.join(self._rounds), self._totals, self._run
        self._rounds, self._slots = [], 0
        shown, reactions = held.item != EMPTY, held.reactions
        lengths, items = shown.sum(axis=1), held.item[shown]
        if self._by_user:
            treated = self._split.users(held.user).repeat(lengths)
        else:
            treated = self._split.items(items, run.world.items.creator)
        new = held.time_days.repeat(lengths) < run.recorder.items.new_until[items]
        totals["clicks"] += _by_arm(treated[reactions.click[shown]])
        totals["new_item_impressions"] += _by_arm(treated[new])
        totals["impressions"] += _by_arm(treated)
        if reactions.watch_seconds is not None:
            assert reactions.finish is not None and reactions.like is not None
            totals["finishes"] += _by_arm(treated[reactions.finish[shown]])
            totals["likes"] += _by_arm(treated[reactions.like[shown]])
            hours = reactions.watch_seconds[shown] / 3600
            totals["watch_hours"] += np.bincount(treated, hours, minlength=2)


def _by_arm(treated: Bools) -> Ints:
    count = np.count_nonzero(treated)
    return np.array([len(treated) - count, count])
