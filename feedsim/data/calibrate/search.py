"""The search for the simplest candidate whose statistics are the log's.

A run is dear and noisy, and gives several numbers. So the search simulates a few settings at once,
interpolates each statistic between them, and lets SciPy find the best setting on those curves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brute, lsq_linear

from feedsim.api.simulation import Floats
from feedsim.data.calibrate.candidates import RANGES, Addition, Candidate, Candidates
from feedsim.data.calibrate.footprint import STATISTICS
from feedsim.data.calibrate.trials import Trials

# Far from those of a scenario's runs.
SEEDS = range(10**9, 10**9 + 3)
KNOB_COST = 4.0
"""In chi-square: a knob must close a gap of two standard deviations to be worth having."""
STEP = np.log(1.6)


class Fit(NamedTuple):
    candidate: Candidate
    gaps: Floats
    """From its mean statistics to the log's."""
    scatter: Floats
    """The standard deviation that those gaps would have if it were the log's ranker."""
    is_far: bool
    """Whether some gap is more than any luck excuses."""

    @property
    def misfit(self) -> float:
        return float(((self.gaps / self.scatter) ** 2).sum())

    @property
    def cost(self) -> float:
        """Minus twice the log likelihood, so that being erratic is no way to fit, and its knobs."""
        erratic = 2 * float(np.log(self.scatter).sum())
        return self.misfit + erratic + KNOB_COST * len(self.candidate.knobs)

    @property
    def is_close(self) -> bool:
        """Whether it is as near as the log's own ranker would be on average."""
        return self.misfit <= len(self.gaps) and not self.is_far


class Search:
    def __init__(self, candidates: Candidates, trials: Trials, target: Floats) -> None:
        self._candidates, self._trials, self._target = candidates, trials, target
        # The slack counts as two standard deviations.
        self._floor = np.log([STATISTICS[name].slack for name in trials.names]) / 2
        self._widest = np.log([STATISTICS[name].widest for name in trials.names])
        self._fits: list[Fit] = []
        self._scanned: set[Addition] = set()

    @property
    def best(self) -> Fit:
        return min(self._fits, key=lambda fit: (fit.is_far, fit.cost))

    def run(self) -> Fit:
        """Adds a knob at a time, and stops as soon as a candidate is close."""
        plain = self._candidates.plain()
        misfits = (
            (self._gaps(plain, SEEDS[:1], "trying plain rankers")[:, 0] / self._floor) ** 2
        ).sum(axis=1)
        self._judge(_finalists(dict(zip(plain, misfits.tolist(), strict=True))))
        if self.best.is_close:
            return self.best
        scanned = self._scan(self._candidates.first_knobs(self.best.candidate))
        self._judge(self._polish(_finalists(scanned)))
        # With more knobs than statistics, anything could be matched.
        if self.best.is_close or len(self._target) == 1 or not scanned:
            return self.best
        ranked = sorted(scanned, key=scanned.__getitem__)
        scanned = self._scan(self._candidates.second_knobs(self.best.candidate, ranked))
        self._judge(self._polish(_finalists(scanned)))
        if not self.best.is_close:
            self._judge(self._polish(self._candidates.recounted(self.best.candidate)))
        return self.best

    def _gaps(self, candidates: Sequence[Candidate], seeds: Sequence[int], doing: str) -> Floats:
        policies = [self._candidates.policy(candidate) for candidate in candidates]
        logs = self._trials.run(policies, seeds, f"Baseline: {doing}")
        return self._target - logs.reshape(len(policies), len(seeds), len(self._target))

    def _gaps_of_each(
        self, groups: Sequence[list[Candidate]], seeds: Sequence[int], doing: str
    ) -> list[Floats]:
        """By group, each member's mean. All are run at once, so that workers have enough to do."""
        gaps = self._gaps([each for group in groups for each in group], seeds, doing).mean(axis=1)
        return np.split(gaps, np.cumsum([len(group) for group in groups], dtype=int))[:-1]

    def _judge(self, candidates: Sequence[Candidate]) -> None:
        for candidate, gaps in zip(
            candidates, self._gaps(candidates, SEEDS, "comparing the nearest"), strict=True
        ):
            variance = gaps.var(axis=0, ddof=1) * (1 + 1 / len(SEEDS)) + self._floor**2
            is_far = bool((abs(gaps.mean(axis=0)) > self._widest).any())
            self._fits.append(Fit(candidate, gaps.mean(axis=0), np.sqrt(variance), is_far))

    def _scan(self, additions: Sequence[Addition]) -> dict[Candidate, float]:
        """Each with its new knob at the best value over its whole range, and its misfit there."""
        additions = [pair for pair in dict.fromkeys(additions) if pair not in self._scanned]
        self._scanned.update(additions)
        lines = [[base.turned(knob, v) for v in RANGES[knob].scanned] for base, knob in additions]
        tried = self._gaps_of_each(lines, SEEDS[:1], "trying a further setting")
        found = {}
        for (base, knob), gaps in zip(additions, tried, strict=True):
            at = np.log(RANGES[knob].scanned)
            curves = PchipInterpolator(at, gaps / self.best.scatter)
            best = float(brute(_squares, ((at[0], at[-1]),), (curves,), Ns=40, finish=None))
            found[base.turned(knob, float(np.exp(best)))] = _squares(best, curves)
        return found

    def _polish(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """A Gauss-Newton step in all of each one's knobs, with slopes from either side of it."""
        around = [_around(candidate) for candidate in candidates]
        tried = self._gaps_of_each(around, SEEDS[1:], "refining the settings")
        polished = []
        for candidate, found in zip(candidates, tried, strict=True):
            if not candidate.knobs:
                polished.append(candidate)
                continue
            gaps = found / self.best.scatter
            slopes = (gaps[1::2] - gaps[::2]).T / (2 * STEP)
            steps = lsq_linear(slopes, -gaps.mean(axis=0), (-1.5 * STEP, 1.5 * STEP)).x
            for (knob, value), step in zip(candidate.knobs, steps, strict=True):
                candidate = candidate.turned(knob, value * float(np.exp(step)))
            polished.append(candidate)
        return polished


def _finalists(misfits: dict[Candidate, float]) -> list[Candidate]:
    """The nearest, and the next if one seed's luck could have put it second."""
    ranked = sorted(misfits, key=misfits.__getitem__)[:2]
    return [each for each in ranked if misfits[each] <= 2 * misfits[ranked[0]] + KNOB_COST]


def _around(candidate: Candidate) -> list[Candidate]:
    return [
        candidate.turned(knob, value * float(np.exp(step)))
        for knob, value in candidate.knobs
        for step in (-STEP, STEP)
    ]


def _squares(at: Floats | float, curves: PchipInterpolator) -> float:
    return float((curves(at) ** 2).sum())
