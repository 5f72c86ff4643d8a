"""The search for the rankers and worlds whose simulated statistics are the log's.

It is the method of simulated moments. A run is dear and noisy, so a new stage is *scanned* at a few
values, with each statistic interpolated between them. The nearest candidates are then *refined* in
all their knobs at once. Stages are added only while they bring one nearer. Last, the search looks
for other rankers that the log allows too.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import chdtri

from feedsim.api.arrays import Floats
from feedsim.api.scenario import LogWindow, Scenario, digest
from feedsim.api.simulation import STATISTICS, Run, Task, log_scale, run_baseline
from feedsim.api.studies import Execution, execute
from feedsim.data.calibrate.candidates import Addition, Candidate, Candidates
from feedsim.data.calibrate.refining import Ranges, Values, refine
from feedsim.data.calibrate.result import Observed

SEARCH_SEEDS = range(10**9, 10**9 + 1_000)
"""The search's seeds, which are far from those of a scenario's runs."""
_JUDGING_SEEDS, _REFINING_SEEDS = SEARCH_SEEDS[:3], SEARCH_SEEDS[3:]
_STAGE_COST = 4.0
"""The penalty for a stage, in chi-square: it must close a gap of two standard deviations."""
_OF_THE_WORLD = "ctr", "topic_focus", "first_ctr", "week_ctr", "fifth_ctr", "taste_lift"
"""The statistics that refining a loose world can mend, so that they cannot rank its rankers."""
_MOST_FITS, _MOST_ALTERNATIVES = 5, 5


class CandidateRuns:
    """Simulations of a world's baseline, cached so that each variation and seed runs once."""

    def __init__(
        self, world: Scenario, window: LogWindow, names: list[str], execution: Execution
    ) -> None:
        self._world, self._names, self._window = world, names, window
        self._function, self._execution = partial(run_baseline, window, names), execution
        self._runs: dict[tuple[str, int], Run] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def run(self, trials: Sequence[tuple[Mapping[str, Any], int]], caption: str) -> Floats:
        """Run pairs of changes and a seed. Return log statistics, shaped (trials, statistics)."""
        keys, tasks = [(json.dumps(changes), seed) for changes, seed in trials], []
        for (label, seed), (changes, _) in dict(zip(keys, trials, strict=True)).items():
            if (label, seed) not in self._runs:
                scenario = self._world.changed(changes)
                # The id holds all that a run depends on, so a saved run is never stale.
                ids = {label: digest([scenario.to_toml(), self._window.model_dump(), self._names])}
                tasks.append(Task(self._function, scenario, seed, (label,), ids=ids))
        for task, results in zip(tasks, execute(tasks, self._execution, caption), strict=True):
            self._runs[task.names[0], task.seed] = results[task.names[0]]
        logs = [log_scale(self._runs[key], self._names) for key in keys]
        return np.reshape(logs, (len(keys), len(self._names)))


class CandidateFit(NamedTuple):
    """How near one candidate comes to the log, with an entry for each statistic's logarithm."""

    candidate: Candidate
    ranges: Ranges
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
        """Minus twice the log likelihood, which penalises erratic rankers, plus stages' costs."""
        erratic = 2 * float(np.log(self.scatter).sum())
        return self.misfit + erratic + _STAGE_COST * len(self.candidate.stages)

    @property
    def is_close(self) -> bool:
        """Whether it is as near as the log's own ranker usually is, which is well within slack."""
        return self.misfit <= 0.6 * len(self.gaps) and not self.is_far


class Scan(NamedTuple):
    """Candidates that differ in at most one knob, and their gaps: (candidates, statistics)."""

    candidates: list[Candidate]
    gaps: Floats


class Search:
    """One search among the candidates, for those nearest the log in the named statistics."""

    def __init__(
        self, candidates: Candidates, runs: CandidateRuns, observed: Observed, names: list[str]
    ) -> None:
        self._candidates, self._runs = candidates, runs
        self._target = log_scale(observed.values, names)
        # The slack counts as two standard deviations.
        self._floor = np.log([STATISTICS[name].slack for name in names]) / 2
        self._widest = np.log([STATISTICS[name].widest for name in names])
        self._ranks = np.array([not (candidates.loose and n in _OF_THE_WORLD) for n in names])
        self._fits: list[CandidateFit] = []

    @property
    def best(self) -> CandidateFit:
        return min(self._fits, key=lambda fit: (fit.is_far, fit.cost))

    def run(self, start: Mapping[str, float]) -> list[tuple[Candidate, Ranges]]:
        """Return the best candidate and then any others that match, each with its knobs' ranges.

        `start` holds a first guess at each loose setting of the world.
        """
        candidates = self._candidates
        self._fit_nearest(self._scan(candidates.plain(start), candidates.with_prior(start)))
        scans = self._scan_around(self.best.candidate)
        # With more knobs than statistics, anything could be matched.
        for _ in range(min(len(self._target) - 1, 3)):
            if not self._fit_nearest(scans):
                break
            scans += self._scan_around(self.best.candidate)
        return [(self.best.candidate, self.best.ranges), *self._alternatives(scans)]

    def _gaps(self, trials: Sequence[tuple[Candidate, int]], caption: str) -> Floats:
        """Return the log's statistics minus each run's, shaped (trials, statistics)."""
        policy, settings = self._candidates.policy, self._candidates.settings
        changes = [(settings(c) | {"policies.current": policy(c)}, seed) for c, seed in trials]
        return self._target - self._runs.run(changes, f"Baseline: {caption}")

    # Scanning.

    def _scan_around(self, base: Candidate) -> list[Scan]:
        """Scan the usual rankers in the world of `base`, and those that differ a little from it."""
        candidates = self._candidates
        whole = [*candidates.plain(base.values), *candidates.variants(base)]
        return self._scan(whole, [*candidates.first_stages(base), *candidates.additions(base)])

    def _scan(self, whole: Sequence[Candidate], additions: Sequence[Addition]) -> list[Scan]:
        """Run the `whole` candidates as they are, and each addition at its scanned values."""
        knobs, additions = self._candidates.knobs, list(dict.fromkeys(additions))
        lines = [[base.with_stage(s, v) for v in knobs[s].scanned] for base, s in additions]
        trials = [*whole, *(candidate for line in lines for candidate in line)]
        gaps = self._gaps([(c, SEARCH_SEEDS[0]) for c in trials], "trying rankers")
        scans = [Scan([candidate], gaps[[row]]) for row, candidate in enumerate(whole)]
        row = len(whole)
        for base, stage in additions:
            places = np.array([knobs[stage].place_of(value) for value in knobs[stage].scanned])
            tried, row = gaps[row : row + len(places)], row + len(places)
            fine = np.linspace(0, len(places) - 1, 12 * len(places) - 11)
            values = map(knobs[stage].value_at, np.interp(fine, range(len(places)), places))
            between = PchipInterpolator(np.arange(len(places)), tried)(fine)
            scans.append(Scan([base.with_stage(stage, value) for value in values], between))
        return scans

    def _fit_nearest(self, scans: Sequence[Scan]) -> bool:
        """Fit up to two of the nearest candidates of new forms. Return whether there were any."""
        scatter = self.best.scatter if self._fits else self._floor
        done, costs = {fit.candidate.form for fit in self._fits}, {}
        for candidates, gaps in scans:
            if candidates[0].form not in done:
                misfits = ((gaps / scatter) ** 2 * self._ranks).sum(axis=1)
                nearest = candidates[int(misfits.argmin())]
                costs[nearest] = float(misfits.min()) + _STAGE_COST * len(nearest.stages)
        before = len(self._fits)
        for candidate in sorted(costs, key=costs.__getitem__):
            # One seed's luck could have put the right one second, or a little behind the best.
            limit = 2 * min([*costs.values(), *map(self._ranking_cost, self._fits)]) + _STAGE_COST
            if self._fits and self.best.is_close:  # Only a better one is then worth the runs.
                limit = self._ranking_cost(self.best)
            if costs[candidate] > limit or len(self._fits) == min(before + 2, _MOST_FITS):
                break
            if candidate.form not in {fit.candidate.form for fit in self._fits}:
                self._fit(candidate)
        return len(self._fits) > before

    def _ranking_cost(self, fit: CandidateFit) -> float:
        misfit = float(((fit.gaps / fit.scatter) ** 2) @ self._ranks)
        return misfit + _STAGE_COST * len(fit.candidate.stages)

    # Fitting.

    def _fit(self, candidate: Candidate) -> None:
        """Refine the candidate, and record how near it then comes on the judging seeds."""
        base, ranges, noise = candidate, Ranges(), None

        def simulate(trials: Sequence[tuple[Values, int]], round_: int) -> Floats:
            runs = [(base.with_values(values), _REFINING_SEEDS[n]) for values, n in trials]
            return self._gaps(runs, f"fitting, round {round_}")

        if base.knobs:
            values, ranges, noise = refine(
                base.values, self._candidates.knobs, simulate, self._floor
            )
            candidate = base.with_values(values)
        gaps = self._gaps([(candidate, seed) for seed in _JUDGING_SEEDS], "judging the nearest")
        noise = gaps.var(axis=0, ddof=1) if noise is None else noise
        scatter = np.sqrt(noise * (1 + 1 / len(_JUDGING_SEEDS)) + self._floor**2)
        is_far = bool((abs(gaps.mean(axis=0)) > self._widest).any())
        self._fits.append(CandidateFit(candidate, ranges, gaps.mean(axis=0), scatter, is_far))

    # Other rankers that match.

    def _alternatives(self, scans: Sequence[Scan]) -> list[tuple[Candidate, Ranges]]:
        """Return the rankers of other forms that come about as near as the best, nearest first."""
        best, found = self.best, {}
        # This is lenient, since `sensitivity` checks each of them again.
        limit = float(chdtri(len(self._target), 0.05))
        for candidates, gaps in scans:
            misfits = ((gaps / best.scatter) ** 2).sum(axis=1)
            fitting = (misfits <= limit) & (abs(gaps) <= self._widest).all(axis=1)
            # A stage that is too weak to show makes no other ranker.
            if len(added := candidates[0].stages - best.candidate.stages) == 1:
                fitting[: len(candidates) // 3] &= "prior" in added
            if fitting.any() and candidates[0].form != best.candidate.form:
                kept = [candidates[row].values for row in np.flatnonzero(fitting)]
                ranges = {k: (min(v[k] for v in kept), max(v[k] for v in kept)) for k in kept[0]}
                shared = {
                    k: best.ranges[k] for k in best.ranges if k in ranges and not np.ptp(ranges[k])
                }
                nearest = candidates[int(np.where(fitting, misfits, math.inf).argmin())]
                found[nearest.form] = misfits[fitting].min(), nearest, ranges | shared
        for fit in self._fits:
            if fit is not best and fit.is_close:
                found[fit.candidate.form] = fit.misfit, fit.candidate, fit.ranges
        # A ranker that reads content needs another world than one that does not.
        settings = self._candidates.settings(best.candidate).keys()
        alike = (e for e in found.values() if self._candidates.settings(e[1]).keys() == settings)
        ranked = sorted(alike, key=lambda entry: entry[0])[:_MOST_ALTERNATIVES]
        return [(candidate, ranges) for _, candidate, ranges in ranked]
