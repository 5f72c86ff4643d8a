"""The simulated log that the networks learn from, with each row as it stood when served."""

from dataclasses import dataclass

import numpy as np

from feedsim.api import InputError
from feedsim.api.arrays import EMPTY, Batch, Bools, Floats, Ints
from feedsim.api.policies import MINUTES_PER_DAY
from feedsim.api.simulation import Run, ServedRound, Simulation, Task, log_entry, log_writers
from feedsim.neural import TASKS
from feedsim.neural.poso.plan import ONE_REGULAR_IN, WARM_UP_DAYS, Plan
from feedsim.neural.rankers.features import rows_of
from feedsim.neural.rankers.multitask import Design
from feedsim.neural.rankers.training import Examples


@dataclass
class TrainingLog(Batch):
    """A log with a row for each request. A network is given only `examples`."""

    user: Ints
    time_days: Floats
    is_new: Bools
    examples: Examples
    truth: Floats
    """The true chances of a click, and of a finish and a like after one: (requests, slots, 3)."""
    watch_seconds: Floats
    length_seconds: Floats

    @property
    def shown(self) -> Bools:
        """Whether each slot held an item, shaped (requests, slots)."""
        return self.examples.attention > 0

    def of(self, group: str | None) -> "TrainingLog":
        """Return the rows of "new" or of "regular" users, or all rows if `group` is None."""
        return self if group is None else self[self.is_new == (group == "new")]


class RowWriter:
    """An observer that writes the log. From `sample_from_day` on, it keeps only some regulars."""

    def __init__(self, from_day: float, sample_from_day: float) -> None:
        self._from_day, self._sample_from_day = from_day, sample_from_day
        self.parts: list[TrainingLog] = []

    def observe(self, round_: ServedRound) -> None:
        requests, reactions, chances = round_.requests, round_.reactions, round_.chances
        is_new = requests.context.impressions < Design.newcomer_impressions
        times, sampled = requests.time_days, requests.user % ONE_REGULAR_IN == 0
        kept = (times >= self._from_day) & (is_new | sampled | (times < self._sample_from_day))
        kept &= round_.slates.item[:, 0] != EMPTY
        if not kept.any():
            return
        requests, shown = requests[kept], round_.slates.item[kept]
        reactions, chances = reactions[kept], chances[kept]
        layout, items = round_.platform.layout, round_.policy.items
        ageing = items.ageing_then(shown, requests.time_days[:, None])
        examples = Examples(
            rows_of(requests, items, shown, layout),
            np.where(shown != EMPTY, layout.attention * ageing, 0).astype(np.float32),
            np.stack([getattr(reactions, task) for task in TASKS], axis=-1),
        )
        truth = np.stack([getattr(chances, task) for task in TASKS], axis=-1)
        lengths = round_.world.items.length_seconds[shown]
        assert reactions.watch_seconds is not None
        self.parts.append(
            TrainingLog(
                requests.user,
                requests.time_days,
                is_new[kept],
                examples,
                truth,
                reactions.watch_seconds,
                lengths,
            )
        )


def simulate_log(task: Task, plan: Plan) -> tuple[TrainingLog, TrainingLog, Run]:
    """Return the training rows, the test rows, and the run's record of any `--log` files."""
    world, seed = task.scenario.without_regret(), task.seed
    writer = RowWriter(WARM_UP_DAYS, plan.split_day)
    observers = [writer, *log_writers(task)]
    run = Simulation(world, seed, world.baseline_name, observers=observers).advance()
    if not writer.parts:
        raise InputError("Nothing was shown. Raise users.initial or items.initial.")
    log = TrainingLog.join(writer.parts)
    # A click that could still arrive after the split is not known in time to train on.
    closed_by = plan.split_day - world.feed.click_delay_minutes / MINUTES_PER_DAY
    train, test = log[log.time_days < closed_by], log[log.time_days >= plan.split_day]
    for part, option in (train, "--train-days"), (test, "--test-days"):
        for group, key in ("new", "users.signups_per_day"), ("regular", "users.initial"):
            if not part.examples.happened[part.is_new == (group == "new")].any():
                raise InputError(
                    f"On seed {seed} no {group} user clicked in the days of {option}. "
                    f"Raise it, or {key}."
                )
    return train, test, log_entry(run)
