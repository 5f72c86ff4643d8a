"""How much each setting mattered, measured on the fresh seeds by moving it alone."""

from dataclasses import dataclass
from typing import Self

from feedsim.statistics import NOTHING, Interval, clear_signs, differences, interval
from feedsim.studies.goal import Goal, Measured, worst_state
from feedsim.studies.tune.result import Move, PolicyTuning, SettingFindings, TrialRecord
from feedsim.studies.tune.search import Search, Trial
from feedsim.studies.tune.space import Knob

_EDGE = 0.05
"""The share of a range, at either end, that counts as its edge."""


@dataclass(frozen=True)
class Probes:
    """They choose nothing, so they are no extra trials."""

    written: Trial
    moved: dict[str, list[Trial]]
    """By key: the best trial with that setting at either end of its range, or at each choice."""

    @classmethod
    def around(cls, search: Search) -> Self:
        best, chosen = search.chosen.values, search.values_of(search.chosen)
        moved = {
            knob.key: [
                Trial(best | {knob.key: end}) for end in knob.ends if end != chosen[knob.key]
            ]
            for knob in search.knobs
        }
        return cls(Trial({}), moved)

    def trials(self) -> list[Trial]:
        return [self.written, *(trial for own in self.moved.values() for trial in own)]


def policy_tuning(
    search: Search, probes: Probes, tuned: Measured, limits_base: Measured, goal: Goal
) -> PolicyTuning:
    """`tuned` and `limits_base` are the chosen settings' and the baseline's, on the fresh seeds."""
    own = tuned[goal.metric]["values"]

    def from_tuned(trial: Trial) -> Interval:
        if goal.metric not in trial.metrics:
            return NOTHING
        return interval(differences(trial.metrics[goal.metric]["values"], own))

    chosen, settings = search.values_of(search.chosen), {}
    gaps = {id(trial): from_tuned(trial) for trial in probes.trials()}
    signs = clear_signs(gaps, len(own))

    def move(trial: Trial, value: object) -> Move:
        (standings,) = goal.standings({"": trial.metrics}, "", limits_base).values()
        within = not trial.error and worst_state(standings) == "met"
        return Move(
            value=value, change=gaps[id(trial)], sign=signs[id(trial)], within_limits=within
        )

    for knob in search.knobs:
        moves = [move(trial, trial.values[knob.key]) for trial in probes.moved[knob.key]]
        settings[knob.key] = SettingFindings(
            written=knob.written,
            chosen=chosen[knob.key],
            range=knob.ends,
            scale="choice" if knob.choices else "log" if knob.logarithmic else "linear",
            edge=_edge(knob, chosen[knob.key]) if knob.key in search.chosen.values else None,
            moves=moves,
        )
    within_limits = search.within_limits()
    return PolicyTuning(
        final=search.final,
        excludes_written=any(knob.excludes_written for knob in search.knobs),
        as_written=move(probes.written, None),
        settings=settings,
        trials=[
            TrialRecord(
                values=search.values_of(trial),
                means={m: trial.metrics.get(m, NOTHING)["mean"] for m in goal.metrics},
                within_limits=trial in within_limits,
                chosen=trial is search.chosen,
                error=trial.error,
            )
            for trial in search.trials
        ],
    )


def _edge(knob: Knob, value: object) -> str | None:
    """The end at which the value lies, unless the setting allows nothing beyond it."""
    if knob.choices or value is None:
        return None
    if knob.place(value) <= _EDGE and knob.low > knob.bounds[0]:
        return "low"
    return "high" if knob.place(value) >= 1 - _EDGE and knob.high < knob.bounds[1] else None
