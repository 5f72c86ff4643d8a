"""The tuning of one policy: which settings it tries, which it keeps, and how much each matters.

Each round is a Latin hypercube. The first spans every range, and each later one a smaller box
around the most promising trial. Trials share their seeds, so their differences have little noise.
A trial begins on a quarter of the seeds, and only the best fourth go on to half and then to all of
them, which is successive halving (Jamieson and Talwalkar, 2016). The best of those is flattered by
luck, so it must then beat the policy as written on other seeds.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy.stats import qmc

from feedsim.statistics import (
    NO_INTERVAL,
    differences,
    interval,
    padded,
    series,
    signs_of,
)
from feedsim.studies.decision import Contest, Decision, Evidence, decide, with_fallback
from feedsim.studies.goal import Goal, MetricSeries, worst_state
from feedsim.studies.knobs import Knob
from feedsim.studies.tune.result import Move, PolicyTuning, SettingFindings, TrialRecord

ROUNDS = (0.5, 0.25, 0.25)
"""Each round's share of the trials."""
_WIDTHS = (1.0, 0.5, 0.25)
"""The width of each round's box, as a share of every range."""
_PROMOTED = 1 / 4
"""The share of the trials on one rung of seeds that go on to the next."""
_DRAWS_FOR_A_NEW_TRIAL = 20
_EDGE = 0.05
"""The share of a range, at either end, that counts as its edge."""
_FIRST = "trial 1"


@dataclass(eq=False)
class Trial:
    """Settings to try. Running them adds to `summaries`, or sets `error`."""

    values: dict[str, Any]
    """The settings, by key within the policy's table. With none, the policy runs as written."""
    summaries: list[Mapping[str, float | None]] = field(default_factory=list)
    """The metrics of its run on each seed so far."""
    error: str | None = None

    def metrics(self, seeds: int | None = None) -> MetricSeries:
        """Return its metrics on all its seeds, or on exactly so many. A failed trial has none."""
        if self.error or not self.summaries:
            return {}
        count = seeds or len(self.summaries)
        runs, names = self.summaries[:count], self.summaries[0]
        return {name: series(padded([run[name] for run in runs], count)) for name in names}


class Search:
    """The search for one policy's settings. Its caller runs the trials that each step returns.

    Each round has the step `propose`, and then `promote` for each later one of the `rungs`. Then
    come `finalists`, `choose`, `probes` and `findings`. The first trial is the policy as written,
    moved into any range that leaves it out.
    """

    def __init__(self, knobs: list[Knob], budget: int, seeds: int, goal: Goal) -> None:
        self._knobs, self._budget, self._seeds = knobs, budget, seeds
        self._goal = replace(goal, may_recommend=True)  # Settings are chosen in any scenario.
        self._sampler = qmc.LatinHypercube(len(knobs), seed=0)
        self._trials: list[Trial] = []
        self._finalists: dict[str, Trial] = {}
        self._final_decision: Decision | None = None
        self._probes: dict[str, list[Trial]] = {}
        self.as_written = Trial({})
        excluded = [knob for knob in knobs if knob.excludes_written]
        self.chosen = Trial({k.key: k.value_at(k.position_of(k.written)) for k in excluded})
        self.limits_base: Trial | None = None
        """For a rival, the baseline on the trials' seeds, which relative limits need."""

    def propose(self, round_: int) -> list[Trial]:
        """Return new trials, all different. There are fewer only if the ranges hold no more."""
        knobs, trials, known = self._knobs, self._trials, len(self._trials)
        wanted = max(round(self._budget * sum(ROUNDS[: round_ + 1])), 1)
        centre = np.full(len(knobs), 0.5)
        if trials:
            ranking = self._ranking(self._goal)
            best = self._values_of(self._finished()[ranking[0]] if ranking else self.chosen)
            centre = np.array([knob.position_of(best[knob.key]) for knob in knobs])
        else:
            trials.append(self.chosen)
        for draw in range(_DRAWS_FOR_A_NEW_TRIAL):
            if not (missing := wanted - len(trials)):
                break
            # A box that is used up is widened. A point outside a range moves to the range's end.
            width = _WIDTHS[round_] * 1.2**draw
            for point in np.clip(centre + width * (self._sampler.random(missing) - 0.5), 0, 1):
                values = {k.key: k.value_at(float(x)) for k, x in zip(knobs, point, strict=True)}
                if values not in map(self._values_of, trials):
                    trials.append(Trial(values))
        return trials[known:]

    def promote(self, rung: int) -> list[Trial]:
        """Return the trials that are due to go on, of those that have run on `rung` seeds."""
        finished, ranking = self._finished(rung), self._ranking(self._goal, rung)
        # The first trial is what the others must beat, so it runs on every seed.
        names = [_FIRST, *ranking[: math.ceil(_PROMOTED * len(ranking))]]
        if not any(self._looks_within_limits(trial, rung) for trial in finished.values()):
            names += self._ranking(replace(self._goal, limits=()), rung)[:1]  # See `_final_goal`.
        due = (trial for name, trial in finished.items() if name in names)
        return [trial for trial in due if len(trial.summaries) == rung]

    def finalists(self) -> list[Trial]:
        """Return the trials to run again on other seeds: the first, and any that look better."""
        goal, finished = self._final_goal(), self._finished()
        if not (ranking := self._ranking(goal)) or ranking[0] == _FIRST:
            return []
        if _FIRST not in finished:  # It failed, so there is nothing to beat.
            self.chosen = finished[ranking[0]]
            return []
        names = [_FIRST, *with_fallback(decide(goal, self._contest()), ranking[0])]
        self._finalists = {name: Trial(finished[name].values) for name in names}
        return list(self._finalists.values())

    def choose(self, limits_base: Trial | None) -> None:
        """Choose a finalist if it clearly beat the first trial when they ran again."""
        options = {name: t.metrics() for name, t in self._finalists.items() if not t.error}
        if _FIRST not in options:
            return
        contest = Contest(
            options, _FIRST, limits_base=limits_base.metrics() if limits_base else None
        )
        self._final_decision = decision = decide(self._final_goal(), contest)
        name, outside = decision["candidate"], decision["outside_limits"]
        # Where the first is outside a limit, a trial that may be within it is the better bet.
        is_safer = _FIRST in outside and name not in outside
        if name and (decision["outcome"] == "change" or is_safer):
            self.chosen = self._finished()[name]

    def probes(self) -> list[Trial]:
        """Return the chosen policy with each setting moved to each of its ends.

        They run on the fresh seeds, and only measure how much each setting matters.
        """
        chosen = self._values_of(self.chosen)
        for knob in self._knobs:
            ends = [end for end in knob.ends if end != chosen[knob.key]]
            self._probes[knob.key] = [Trial(self.chosen.values | {knob.key: end}) for end in ends]
        return [*chain(*self._probes.values())]

    def findings(self, tuned: MetricSeries, limits_base: MetricSeries) -> PolicyTuning:
        """Sum up the search, given the tuned policy's and the baseline's fresh-seed metrics."""
        goal, chosen = self._goal, self._values_of(self.chosen)
        tuned_values = tuned[goal.metric]["values"]

        probes = [self.as_written, *chain(*self._probes.values())]
        metrics = {probe: probe.metrics(len(tuned_values)) for probe in probes}
        if not self.chosen.values:
            metrics[self.as_written] = tuned
        gaps = {
            probe: differences(own[goal.metric]["values"], tuned_values) if own else []
            for probe, own in metrics.items()
        }
        signs = signs_of(gaps)

        def move(probe: Trial, value: object) -> Move:
            standings = goal.standings({"": metrics[probe]}, "", limits_base)[""]
            within = not probe.error and worst_state(standings) == "met"
            change = interval(gaps[probe])
            return Move(value=value, change=change, sign=signs[probe], within_limits=within)

        settings = {
            knob.key: SettingFindings(
                written=knob.written,
                chosen=chosen[knob.key],
                range=knob.ends,
                scale="choice" if knob.choices else "log" if knob.logarithmic else "linear",
                edge=_edge(knob, self.chosen.values.get(knob.key)),
                moves=[move(probe, probe.values[knob.key]) for probe in self._probes[knob.key]],
            )
            for knob in self._knobs
        }
        return PolicyTuning(
            final=self._final_decision,
            excludes_written=any(knob.excludes_written for knob in self._knobs),
            as_written=move(self.as_written, None),
            settings=settings,
            trials=list(map(self._record, self._trials)),
        )

    def _record(self, trial: Trial) -> TrialRecord:
        seeds, first = len(trial.summaries), self._trials[0]
        means = {
            name: trial.metrics().get(name, NO_INTERVAL)["mean"] for name in self._goal.metrics
        }
        within_limits = trial in self._within_limits()
        if not trial.error and seeds < self._seeds:
            within_limits = self._looks_within_limits(trial, seeds)
            # The seeds differ far more than the trials do, so their luck is taken out.
            whole, part = first.metrics(), first.metrics(seeds)
            for name, mean in means.items():
                ends = [metrics.get(name, NO_INTERVAL)["mean"] for metrics in (whole, part)]
                if mean is not None and ends[0] is not None and ends[1] is not None:
                    means[name] = mean + ends[0] - ends[1]
        return TrialRecord(
            values=self._values_of(trial),
            means=means,
            seeds=seeds,
            within_limits=within_limits,
            chosen=trial is self.chosen,
            error=trial.error,
        )

    def _values_of(self, trial: Trial) -> dict[str, Any]:
        """Return every knob's value in a trial, including those that it leaves as written."""
        return {knob.key: trial.values.get(knob.key, knob.written) for knob in self._knobs}

    def _finished(self, seeds: int | None = None) -> dict[str, Trial]:
        """Return, by name, the trials that ran without fail on so many seeds, by default all."""
        return {
            f"trial {number}": trial
            for number, trial in enumerate(self._trials, 1)
            if not trial.error and len(trial.summaries) >= (seeds or self._seeds)
        }

    def _contest(self, seeds: int | None = None) -> Contest:
        seeds = seeds or self._seeds
        options = {name: trial.metrics(seeds) for name, trial in self._finished(seeds).items()}
        limits_base = self.limits_base.metrics(seeds) if self.limits_base else None
        return Contest(options, next(iter(options)), limits_base=limits_base)

    def _ranking(self, goal: Goal, seeds: int | None = None) -> list[str]:
        return Evidence(goal, self._contest(seeds)).ranking if self._finished(seeds) else []

    def _within_limits(self) -> list[Trial]:
        """Return the trials that ran, and were not clearly outside a limit."""
        if not (finished := self._finished()):
            return []
        outside = Evidence(self._goal, self._contest()).in_state("broken", finished)
        return [trial for name, trial in finished.items() if name not in outside]

    def _looks_within_limits(self, trial: Trial, seeds: int) -> bool:
        """Return whether a trial's means on its first seeds are inside every limit."""
        base = (self.limits_base or self._trials[0]).metrics(seeds)
        standings = self._goal.standings({"": trial.metrics(seeds)}, "", base)[""]
        return all(each["room"] is not None and each["room"] >= 0 for each in standings)

    def _final_goal(self) -> Goal:
        """Return the goal, without its limits if no trial meets them.

        Otherwise the policy would be weakened for nothing, which would flatter its rivals.
        """
        return self._goal if self._within_limits() else replace(self._goal, limits=())


def rungs(seeds: int) -> list[int]:
    """Return the numbers of seeds after which trials are sifted, and then all the seeds."""
    return sorted({max(seeds // 4, 1), max(seeds // 2, 1), seeds})


def _edge(knob: Knob, value: object) -> str | None:
    """Return the end of its range at which a value lies, if the setting allows more beyond it."""
    if knob.choices or value is None:
        return None
    position = knob.position_of(value)
    if position <= _EDGE and knob.low > knob.bounds[0]:
        return "low"
    return "high" if position >= 1 - _EDGE and knob.high < knob.bounds[1] else None
