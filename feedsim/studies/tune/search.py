"""Which settings one policy tries, and which it ends with.

Each round is a Latin hypercube. The first spans every range, and each later one a smaller box
around the most promising trial. Trials share their seeds, so their differences have little noise.
The best of them is flattered by luck, so it must then beat the policy as written on other seeds.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import qmc

from feedsim.statistics import Estimate
from feedsim.studies.decision import Contest, Decision, decide, with_fallback
from feedsim.studies.goal import Goal, Measured
from feedsim.studies.tune.space import Knob

ROUNDS = (0.5, 0.25, 0.25)
"""Each round's share of the trials."""
_WIDTHS = (1.0, 0.5, 0.25)
_DRAWS_FOR_A_NEW_TRIAL = 20


@dataclass(eq=False)
class Trial:
    values: dict[str, Any]
    """By key within the policy's table. With none, it is the policy as written."""
    metrics: dict[str, Estimate] = field(default_factory=dict)
    error: str | None = None


class Search:
    """The first trial is the policy as written, moved into any range that leaves it out."""

    def __init__(self, knobs: list[Knob], budget: int, goal: Goal) -> None:
        self.knobs, self._budget = knobs, budget
        self._goal = replace(goal, may_recommend=True)  # Settings are chosen in any world.
        self._sampler = qmc.LatinHypercube(len(knobs), seed=0)
        self.trials: list[Trial] = []
        self.chosen = Trial({k.key: k.at(k.place(k.written)) for k in knobs if k.excludes_written})
        self.limits_base: Measured | None = None
        """For a rival, the baseline's metrics on the trials' seeds, which relative limits need."""
        self.final: Decision | None = None
        """The first trial against the most promising, on seeds that had no say in picking it."""
        self._run_again: dict[str, Trial] = {}

    def values_of(self, trial: Trial) -> dict[str, Any]:
        return {knob.key: trial.values.get(knob.key, knob.written) for knob in self.knobs}

    def propose(self, round_: int) -> list[Trial]:
        """Return new trials, all different. There are fewer only if the ranges hold no more."""
        known, wanted = len(self.trials), max(round(self._budget * sum(ROUNDS[: round_ + 1])), 1)
        centre = np.full(len(self.knobs), 0.5)
        if self.trials:
            best = self.values_of(self._most_promising())
            centre = np.array([knob.place(best[knob.key]) for knob in self.knobs])
        else:
            self.trials.append(self.chosen)
        for draw in range(_DRAWS_FOR_A_NEW_TRIAL):
            if not (missing := wanted - len(self.trials)):
                break
            # A box that is used up is widened. What falls outside a range tries its very end.
            width = _WIDTHS[round_] * 1.2**draw
            for places in np.clip(centre + width * (self._sampler.random(missing) - 0.5), 0, 1):
                values = {k.key: k.at(float(at)) for k, at in zip(self.knobs, places, strict=True)}
                if values not in map(self.values_of, self.trials):
                    self.trials.append(Trial(values))
        return self.trials[known:]

    def finalists(self) -> list[Trial]:
        """Return the trials to run again on other seeds: the first, and any that look better."""
        found, finished = self._decide(self._final_goal()), self._finished()
        if not (found and found["ranking"]):
            return []
        best = found["ranking"][0]
        if self.trials[0].error:
            self.chosen = finished[best]
        elif best != _name(1):
            names = [_name(1), *with_fallback(found, best)]
            self._run_again = {name: Trial(finished[name].values) for name in names}
        return list(self._run_again.values())

    def settle(self, limits_base: Measured | None) -> None:
        """Choose a finalist if it is clearly better, now that they have been run again."""
        options = {name: own.metrics for name, own in self._run_again.items() if not own.error}
        if (first := _name(1)) not in options:
            return
        self.final = found = decide(
            self._final_goal(), Contest(options, first, limits_base=limits_base)
        )
        name, outside = found["candidate"], found["outside_limits"]
        # Where the first is outside a limit, a trial that may be within it is the better bet.
        if name and (found["outcome"] == "change" or (first in outside and name not in outside)):
            self.chosen = self._finished()[name]

    def within_limits(self) -> list[Trial]:
        """Return the trials that ran, and were not clearly outside a limit."""
        found = self._decide(self._goal)
        outside = found["outside_limits"] if found else []
        return [trial for name, trial in self._finished().items() if name not in outside]

    def _final_goal(self) -> Goal:
        # If none meets the limits, the nearest would be weakened for nothing, and flatter the rest.
        return self._goal if self.within_limits() else replace(self._goal, limits=())

    def _most_promising(self) -> Trial:
        found = self._decide(self._goal)
        return self._finished()[found["ranking"][0]] if found and found["ranking"] else self.chosen

    def _decide(self, goal: Goal) -> Decision | None:
        if not (options := {name: trial.metrics for name, trial in self._finished().items()}):
            return None
        return decide(goal, Contest(options, next(iter(options)), limits_base=self.limits_base))

    def _finished(self) -> dict[str, Trial]:
        return {_name(n): trial for n, trial in enumerate(self.trials, 1) if not trial.error}


def _name(number: int) -> str:
    return f"trial {number}"
