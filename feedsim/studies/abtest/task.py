"""What a worker runs for one seed: a launch of each policy, and a shared world for each design."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.engine.branches import Arm, branch, run_until
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.runner.task import Run, Task
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.designs import ROUTERS, Split
from feedsim.studies.offline.estimators import effective_size
from feedsim.studies.tasks import log_entry, log_writers
from feedsim.world.mechanisms.creators import Creators

_TALLIED = "clicks", "new_item_impressions", "impressions", "finishes", "likes", "watch_hours"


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
    tally = _Tally(split, by_user=world == "user")
    run.observers = [tally, *log_writers(task)]
    creators, items, active = run.world.mechanisms.get("creators"), run.world.items, []
    while not run.finished:
        run_until(run, run.day + 1, task.add_work)
        if isinstance(creators, Creators):
            active.append(_by_arm(split.creators(np.flatnonzero(creators.active))))

    record, totals = run.record(), tally.totals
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


class _Tally:
    """An observer that counts impressions and reactions by the user's arm, or by the item's."""

    def __init__(self, split: Split, by_user: bool) -> None:
        self._split, self._by_user = split, by_user
        self.totals: dict[str, Floats] = {name: np.zeros(2) for name in _TALLIED}
        """For each metric, the control arm's total and the treatment arm's."""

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
        self.totals["impressions"] += _by_arm(treated)
        if (reactions := round_.reactions).watch_seconds is not None:
            assert reactions.finish is not None and reactions.like is not None
            self.totals["finishes"] += _by_arm(treated[reactions.finish[shown]])
            self.totals["likes"] += _by_arm(treated[reactions.like[shown]])
            hours = reactions.watch_seconds[shown] / 3600
            self.totals["watch_hours"] += np.bincount(treated, hours, minlength=2)


def _by_arm(treated: Bools) -> Ints:
    return np.bincount(treated, minlength=2)
