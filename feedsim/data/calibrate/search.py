"""The search for the simplest ranker whose simulated statistics are the log's.

A candidate is a kind of ranker with up to two knobs, which are numeric settings such as a memory
or a pool's size. A run is dear and noisy, so the search simulates a few values of a knob at once,
interpolates each statistic between them, and lets SciPy find the best value on those curves.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brute, lsq_linear

from feedsim.api.arrays import Floats
from feedsim.api.scenario import Scenario, digest, requests_per_day
from feedsim.api.simulation import Run, Task
from feedsim.api.studies import Execution, execute
from feedsim.data.calibrate.log_statistics import (
    NEARLY_ALL_RANDOM,
    STATISTICS,
    Observed,
    Window,
    log_scale,
    run_candidate,
)
from feedsim.data.calibrate.result import PolicyTable

Knob = Literal["freshness", "memory", "random_slots", "pool"]

SEARCH_SEEDS = range(10**9, 10**9 + 3)
"""The search's seeds, which are far from those of a scenario's runs."""
_KNOB_COST = 4.0
"""The penalty for a knob, in chi-square: it must close a gap of two standard deviations."""
_STEP = np.log(1.6)
"""The step in a knob's logarithm over which slopes are measured."""
_EXPLORING: tuple[Knob, ...] = "random_slots", "pool"
_LONGEST_TIME_SCALE = 7
"""A feed's time scale, in days, is the least of this, its half-life and its items' lifetime."""


class Range(NamedTuple):
    """The values of a knob that are scanned first, and the bounds on refining it."""

    scanned: tuple[float, ...]
    least: float
    most: float


_RANGES: dict[Knob, Range] = {
    # These two are in units of the feed's time scale.
    "freshness": Range((1 / 16, 1 / 4, 1, 4), 1 / 200, 16),
    "memory": Range((1 / 32, 1 / 8, 1 / 2, 2), 1 / 200, 16),
    "random_slots": Range((0.01, 0.04, 0.15, 0.5), 0.001, 0.9),
    # The share of impressions that the pool uses.
    "pool": Range((0.005, 0.02, 0.08, 0.3), 0.001, 0.6),
}


@dataclass(frozen=True)
class Candidate:
    """A ranker that may stand for the one behind the log."""

    kind: str = "greedy"
    lifetime_counts: bool = False
    knobs: tuple[tuple[Knob, float], ...] = ()

    @property
    def explores(self) -> bool:
        return any(knob in _EXPLORING for knob, _ in self.knobs)

    def with_knob(self, knob: Knob, value: float) -> "Candidate":
        """Return a copy with the knob at this value, clipped to its range."""
        value = min(max(value, _RANGES[knob].least), _RANGES[knob].most)
        return replace(self, knobs=tuple(sorted({**dict(self.knobs), knob: value}.items())))


Addition = tuple[Candidate, Knob]
"""A candidate, and a further knob to try on it."""


@dataclass(frozen=True)
class Candidates:
    """The candidates that make sense in one world, in the order in which they are tried."""

    world: Scenario
    random_share: float

    def plain(self) -> list[Candidate]:
        """Return the candidates without knobs, the most usual first."""
        if self.random_share >= NEARLY_ALL_RANDOM:
            return [Candidate("random")]
        rare = self._counting("popular")[-1], Candidate("random")
        return [*self._counting("greedy"), *self._counting("thompson"), *rare]

    def _counting(self, kind: str) -> list[Candidate]:
        """Return this kind with age-corrected counts and, if items age, with lifetime counts."""
        if self.world.items.half_life_days is None:
            return [Candidate(kind)]
        return [Candidate(kind), Candidate(kind, lifetime_counts=True)]

    def first_knobs(self, nearest: Candidate) -> list[Addition]:
        """Return the knobs to try on greedy ranking and on the `nearest` plain candidate.

        Greedy ranking's are always tried, since the nearest plain candidate can mislead.
        """
        if self.random_share >= NEARLY_ALL_RANDOM:
            return []
        greedy = self._counting("greedy")
        usual = [(candidate, "freshness") for candidate in greedy]
        usual += [(greedy[-1], "memory"), *((greedy[0], knob) for knob in _EXPLORING)]
        additions = [pair for base in greedy for pair in self._additions(base) if pair in usual]
        return additions if nearest.kind == "greedy" else additions + self._additions(nearest)

    def second_knobs(self, best: Candidate, ranked: list[Candidate]) -> list[Addition]:
        """Return further knobs for `best`, and for the best greedy that does not explore."""
        exploiting = [base for base in ranked if base.kind == "greedy" and not base.explores]
        return [pair for base in (best, *exploiting[:1]) for pair in self._additions(base)]

    def _additions(self, base: Candidate) -> list[Addition]:
        """Return the knobs that `base` can still take: one for age and one for exploring."""
        knobs: list[Knob] = []
        if all(knob in _EXPLORING for knob, _ in base.knobs):
            knobs += ["freshness"] if base.kind == "random" else ["freshness", "memory"]
        if base.kind in ("greedy", "popular") and not base.explores:
            knobs += ["random_slots"] if base.kind == "greedy" else []
            knobs += ["pool"] if self.world.items.per_day else []
        return [(base, knob) for knob in knobs]

    def recounted(self, base: Candidate) -> list[Candidate]:
        """Return `base` with the other way of counting, if there is one."""
        if base.kind == "random" or self.world.items.half_life_days is None:
            return []
        return [replace(base, lifetime_counts=not base.lifetime_counts)]

    def policy(self, candidate: Candidate) -> PolicyTable:
        """Return the candidate's table, rounded so that what is checked is what is written."""
        items, knobs = self.world.items, dict(candidate.knobs)
        days = min(filter(None, [items.half_life_days, items.lifetime_days, _LONGEST_TIME_SCALE]))
        policy: PolicyTable = {"kind": candidate.kind}
        if "random_slots" in knobs:
            policy = {"kind": "epsilon_greedy", "epsilon": _rounded(knobs["random_slots"])}
        if candidate.lifetime_counts:
            policy["counts"] = "lifetime"
        for knob, value in candidate.knobs:
            if knob not in _EXPLORING:
                policy[f"{knob}_days"] = _rounded(value * days)
        if used := knobs.get("pool"):
            # A log shows what each new item gets, but hardly the share that the pool may use.
            # Twice what it needs lets it keep up.
            daily = requests_per_day(self.world, 0) * self.world.feed.slots
            graduate_at = min(max(round(_rounded(used * daily / items.per_day)), 1), 10**9)
            share = _rounded(min(2 * used, _RANGES["pool"].most))
            policy["pool"] = {"kind": "explore", "share": share, "graduate_at": graduate_at}
        if self.random_share and candidate.kind != "random":
            policy["random_traffic"] = _rounded(self.random_share)
        return policy


class CandidateRuns:
    """Simulations of policies in one world, cached so that each policy and seed runs once."""

    def __init__(
        self, world: Scenario, window: Window, names: list[str], execution: Execution
    ) -> None:
        self._world, self._names, self._window = world, names, window
        self._function, self._execution = partial(run_candidate, window), execution
        self._runs: dict[tuple[str, int], Run] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def run(self, policies: Sequence[PolicyTable], seeds: Sequence[int], caption: str) -> Floats:
        """Return the logarithms of the statistics, shaped (policies, seeds, statistics)."""
        labels, tasks = [json.dumps(policy) for policy in policies], []
        for label, policy in dict(zip(labels, policies, strict=True)).items():
            if missing := [seed for seed in seeds if (label, seed) not in self._runs]:
                scenario = self._world.changed({"policies.candidate": policy})
                # The id holds all that a run depends on, so a saved run is never stale.
                ids = {label: digest([scenario.to_toml(), self._window])}
                tasks += [Task(self._function, scenario, s, (label,), ids=ids) for s in missing]
        for task, results in zip(tasks, execute(tasks, self._execution, caption), strict=True):
            self._runs[task.names[0], task.seed] = results[task.names[0]]
        runs = ([self._runs[label, seed] for seed in seeds] for label in labels)
        return np.array([[log_scale(run, self._names) for run in row] for row in runs])


class CandidateFit(NamedTuple):
    """How near one candidate comes to the log, with an entry for each statistic's logarithm."""

    candidate: Candidate
    gaps: Floats
    """The log's statistics minus the candidate's mean ones."""
    scatter: Floats
    """The standard deviation that those gaps would have if it were the log's ranker."""
    is_far: bool
    """Whether some gap is more than any luck excuses."""

    @property
    def misfit(self) -> float:
        return float(((self.gaps / self.scatter) ** 2).sum())

    @property
    def cost(self) -> float:
        """Minus twice the log likelihood, which penalises erratic rankers, plus knob costs."""
        erratic = 2 * float(np.log(self.scatter).sum())
        return self.misfit + erratic + _KNOB_COST * len(self.candidate.knobs)

    @property
    def is_close(self) -> bool:
        """Whether the candidate is as near as the log's own ranker would be on average."""
        return self.misfit <= len(self.gaps) and not self.is_far


class Search:
    """One search for the candidate that is nearest the log in the named statistics."""

    def __init__(
        self, world: Scenario, observed: Observed, names: list[str], execution: Execution
    ) -> None:
        self.runs = CandidateRuns(world, observed.window, names, execution)
        self._candidates = Candidates(world, observed.random_share)
        self._target = log_scale(observed.values, names)
        # The slack counts as two standard deviations.
        self._floor = np.log([STATISTICS[name].slack for name in names]) / 2
        self._widest = np.log([STATISTICS[name].widest for name in names])
        self._fits: list[CandidateFit] = []
        self._scanned: set[Addition] = set()

    @property
    def best(self) -> CandidateFit:
        return min(self._fits, key=lambda fit: (fit.is_far, fit.cost))

    def run(self) -> PolicyTable:
        """Return the best policy, adding a knob at a time and stopping as soon as one is close."""
        plain = self._candidates.plain()
        gaps = self._gaps(plain, SEARCH_SEEDS[:1], "trying plain rankers")[:, 0]
        misfits = ((gaps / self._floor) ** 2).sum(axis=1)
        self._judge(_finalists(dict(zip(plain, misfits.tolist(), strict=True))))
        if not self.best.is_close:
            self._add_knobs()
        return self._candidates.policy(self.best.candidate)

    def _add_knobs(self) -> None:
        scanned = self._scan(self._candidates.first_knobs(self.best.candidate))
        self._judge(self._polish(_finalists(scanned)))
        # With more knobs than statistics, anything could be matched.
        if self.best.is_close or len(self._target) == 1 or not scanned:
            return
        ranked = sorted(scanned, key=scanned.__getitem__)
        scanned = self._scan(self._candidates.second_knobs(self.best.candidate, ranked))
        self._judge(self._polish(_finalists(scanned)))
        if not self.best.is_close:
            self._judge(self._polish(self._candidates.recounted(self.best.candidate)))

    def _gaps(self, candidates: Sequence[Candidate], seeds: Sequence[int], caption: str) -> Floats:
        """Return the log's statistics minus each run's, shaped (candidates, seeds, statistics)."""
        policies = [self._candidates.policy(candidate) for candidate in candidates]
        logs = self.runs.run(policies, seeds, f"Baseline: {caption}")
        return self._target - logs.reshape(len(policies), len(seeds), len(self._target))

    def _gaps_of_each(
        self, groups: Sequence[list[Candidate]], seeds: Sequence[int], caption: str
    ) -> list[Floats]:
        """Return each group's gaps, averaged over seeds. One batch keeps all the workers busy."""
        members = [candidate for group in groups for candidate in group]
        gaps = self._gaps(members, seeds, caption).mean(axis=1)
        return np.split(gaps, np.cumsum([len(group) for group in groups], dtype=int))[:-1]

    def _judge(self, candidates: Sequence[Candidate]) -> None:
        """Run the candidates on all the seeds, and record their fits."""
        all_gaps = self._gaps(candidates, SEARCH_SEEDS, "comparing the nearest")
        for candidate, gaps in zip(candidates, all_gaps, strict=True):
            variance = gaps.var(axis=0, ddof=1) * (1 + 1 / len(SEARCH_SEEDS)) + self._floor**2
            is_far = bool((abs(gaps.mean(axis=0)) > self._widest).any())
            self._fits.append(CandidateFit(candidate, gaps.mean(axis=0), np.sqrt(variance), is_far))

    def _scan(self, additions: Sequence[Addition]) -> dict[Candidate, float]:
        """Return each candidate with its new knob at its best value, and its misfit there."""
        additions = [pair for pair in dict.fromkeys(additions) if pair not in self._scanned]
        self._scanned.update(additions)
        lines = [
            [base.with_knob(knob, v) for v in _RANGES[knob].scanned] for base, knob in additions
        ]
        tried = self._gaps_of_each(lines, SEARCH_SEEDS[:1], "trying a further setting")
        misfits = {}
        for (base, knob), gaps in zip(additions, tried, strict=True):
            at = np.log(_RANGES[knob].scanned)
            curves = PchipInterpolator(at, gaps / self.best.scatter)
            best = float(brute(_misfit_at, ((at[0], at[-1]),), (curves,), Ns=40, finish=None))
            misfits[base.with_knob(knob, float(np.exp(best)))] = _misfit_at(best, curves)
        return misfits

    def _polish(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates after a Gauss-Newton step in all of their knobs."""
        around = [_neighbours(candidate) for candidate in candidates]
        tried = self._gaps_of_each(around, SEARCH_SEEDS[1:], "refining the settings")
        polished = []
        for candidate, nearby in zip(candidates, tried, strict=True):
            if not candidate.knobs:
                polished.append(candidate)
                continue
            gaps = nearby / self.best.scatter
            slopes = (gaps[1::2] - gaps[::2]).T / (2 * _STEP)
            steps = lsq_linear(slopes, -gaps.mean(axis=0), (-1.5 * _STEP, 1.5 * _STEP)).x
            for (knob, value), step in zip(candidate.knobs, steps, strict=True):
                candidate = candidate.with_knob(knob, value * float(np.exp(step)))
            polished.append(candidate)
        return polished


def _finalists(misfits: dict[Candidate, float]) -> list[Candidate]:
    """Return the nearest candidate, and the next if one seed's luck could have put it second."""
    ranked = sorted(misfits, key=misfits.__getitem__)[:2]
    limit = 2 * min(misfits.values(), default=0) + _KNOB_COST
    return [candidate for candidate in ranked if misfits[candidate] <= limit]


def _neighbours(candidate: Candidate) -> list[Candidate]:
    """Return the candidate with each knob in turn one step lower, and one step higher."""
    return [
        candidate.with_knob(knob, value * float(np.exp(step)))
        for knob, value in candidate.knobs
        for step in (-_STEP, _STEP)
    ]


def _misfit_at(at: Floats | float, curves: PchipInterpolator) -> float:
    return float((curves(at) ** 2).sum())


def _rounded(value: float) -> float:
    return max(float(f"{value:.2g}"), 0.001)
