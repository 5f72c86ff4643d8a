"""Which settings one policy tries next.

Each round is a Latin hypercube. The first spans every range, and each later one a smaller box
around the best so far. Trials share their seeds, so their differences have little noise.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import qmc

from feedsim.statistics import NOTHING, Estimate, standard_error
from feedsim.studies.goal import Goal
from feedsim.studies.tune.space import Knob

ROUNDS = (0.5, 0.25, 0.25)
"""Each round's share of the trials."""
_WIDTHS = (1.0, 0.5, 0.25)
_DRAWS_FOR_A_NEW_TRIAL = 20


@dataclass
class Trial:
    values: dict[str, Any]
    """By key within the policy's table. With none, it is the policy as written."""
    metrics: dict[str, Estimate] = field(default_factory=dict)
    error: str | None = None


class Search:
    def __init__(self, knobs: list[Knob], budget: int, goal: Goal) -> None:
        self.knobs, self._budget, self._goal = knobs, budget, goal
        self.trials: list[Trial] = []
        self._sampler = qmc.LatinHypercube(len(knobs), seed=0)

    @property
    def best(self) -> Trial:
        """Of equals, the earliest, so the policy stays as written unless another does better."""
        # If none meets the limits, the nearest would be weakened for nothing, and flatter the rest.
        return max(self.trials, key=lambda trial: self._merit(trial, seek_limits=False))

    def values_of(self, trial: Trial) -> dict[str, Any]:
        return {knob.key: trial.values.get(knob.key, knob.written) for knob in self.knobs}

    def propose(self, round_: int) -> list[Trial]:
        """New trials, all different. There are fewer only if the ranges hold no more."""
        known, wanted = len(self.trials), max(round(self._budget * sum(ROUNDS[: round_ + 1])), 1)
        centre = np.full(len(self.knobs), 0.5)
        if self.trials:
            best = self.values_of(max(self.trials, key=self._merit))
            centre = np.array([knob.place(best[knob.key]) for knob in self.knobs])
        else:
            self.trials.append(Trial({}))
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

    def _merit(self, trial: Trial, seek_limits: bool = True) -> tuple[float, ...]:
        goal, found = self._goal, trial.metrics
        if (mean := found.get(goal.metric, NOTHING)["mean"]) is None:
            return (-np.inf,)
        # One that only just meets a limit would break it on other seeds half of the time.
        safe = all(
            limit.allows((own["mean"] or 0) + way * standard_error(own["values"]))
            for limit in goal.limits
            if (own := found.get(limit.metric))
            for way in (-1, 1)
        )
        within = not goal.broken(found)
        return (
            within,
            -goal.shortfall(found) if seek_limits else 0,
            safe and within,
            goal.sign * mean,
        )
