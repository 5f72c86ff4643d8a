"""What a claim is made of: runs of a scenario, a figure for each seed, and checks on those."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

import feedsim
from feedsim.scenario.keys import as_changes
from feedsim.statistics import interval

LOOP_CUT = {"growth.follows_feed": False}


@dataclass(frozen=True)
class Check:
    held: bool
    text: str
    of_size: bool = False
    """A size holds only in the bundled world. A direction should hold in a reduced one too."""


@dataclass(frozen=True)
class Figure:
    """A number for each seed. Arithmetic pairs the seeds."""

    label: str
    values: np.ndarray

    def __sub__(self, other):
        return Figure(f"({self.label} − {other.label})", self.values - other.values)

    def __truediv__(self, other):
        return Figure(f"{self.label} ÷ {other.label}", self.values / other.values)

    def over_mean(self, other):
        """As a share of the other's mean, which a seed near 0 cannot blow up."""
        return Figure(f"{self.label} ÷ mean {other.label}", self.values / np.nanmean(other.values))

    def above(self, bound=0.0):
        """Its whole 95% interval is."""
        return self._check(self._interval["low"] > bound, f"clearly above {bound:g}")

    def below(self, bound=0.0):
        return self._check(self._interval["high"] < bound, f"clearly below {bound:g}")

    def within(self, margin):
        """No difference that matters: its whole 95% interval lies within the margin of 0."""
        found = self._interval
        return self._check(
            -margin < found["low"] and found["high"] < margin, f"clearly within ±{margin:g}", True
        )

    def about(self, low=-math.inf, high=math.inf):
        """Its mean, which is what a reader sees, lies in this range."""
        ends = [f"at least {low:g}"] * (low > -math.inf) + [f"at most {high:g}"] * (high < math.inf)
        return self._check(low <= self._interval["mean"] <= high, " and ".join(ends), True)

    @cached_property
    def _interval(self):
        found = interval([None if np.isnan(value) else value for value in self.values])
        # Too few seeds with a value fail every check, as NaN does.
        return {end: math.nan if value is None else value for end, value in found.items()}

    def _check(self, held, wanted, of_size=False):
        mean, high = self._interval["mean"], self._interval["high"]
        return Check(held, f"{self.label} = {mean:.4g} ± {high - mean:.2g}: {wanted}", of_size)


class Runs:
    """A scenario with some keys set. It runs when it is first asked for a figure."""

    def __init__(self, name, values, policies=None, jobs=None):
        self._name, self._values, self._jobs = name, values, jobs
        self._policies, self._variants = policies, {}
        scenario = feedsim.load(name, values)
        self.scenario = scenario.comparing(policies.split()) if policies else scenario

    @cached_property
    def results(self):
        return feedsim.run(self.scenario, jobs=self._jobs)

    def varied(self, values, policies=None):
        """With more keys set, and only these policies. The first is the baseline."""
        policies = policies or self._policies
        has_run = (
            "results" in vars(self)
            and policies
            and policies.split()[0] == self.scenario.baseline_name
        )
        if not values and (policies == self._policies or has_run):
            return self  # A policy's numbers do not depend on which other rivals run.
        key = repr((values, policies))
        if key not in self._variants:
            variant = Runs(self._name, self._values | values, policies, self._jobs)
            control = self.varied({}, policies).results.loop_cut if values == LOOP_CUT else None
            if control and control.summary["policies"].keys() >= variant.scenario.policies.keys():
                variant.results = control  # The run with the loop has made these already.
            self._variants[key] = variant
        return self._variants[key]

    def bundle(self, axis, name, values=None):
        """With one of its sweep's bundles set."""
        keys = feedsim.load(self._name).sweep.bundles[axis][name]
        return self.varied(as_changes(keys.items()) | (values or {}))

    def __call__(self, policy, metric, days=None):
        """As in the run's table, or the daily mean from the first of two days to the second."""
        if days is None:
            values = self.results.estimate(policy, metric)["values"]
            return Figure(f"{policy}.{metric}", np.array(values, float))
        rows = self.results.daily.filter(pl.col("day").is_between(*days), policy=policy)
        means = rows.group_by("seed").agg(pl.mean(metric)).sort("seed")[metric]
        return Figure(f"{policy}.{metric}[{days[0]}–{days[1]}]", means.to_numpy())

    def judged(self, log, target, method=None):
        """A method's estimates of a target's CTR from a policy's log, or else the truth."""
        found = self.results.summary["offline"][log]["targets"][target]
        values = (found["estimates"][method] if method else found["truth"])["values"]
        return Figure(f"{target}.{method or 'truth'}", np.array(values, float))

    def gap(self, policy, other, metric, days=None):
        return self(policy, metric, days) - self(other, metric, days)

    def gain(self, policy, other, metric, days=None):
        """The gap as a share of the other's mean."""
        share = self.gap(policy, other, metric, days).over_mean(self(other, metric, days))
        when = f"[{days[0]}–{days[1]}]" if days else ""
        return Figure(f"gain of {policy} over {other} in {metric}{when}", share.values)

    def last(self, days):
        return self.scenario.days - days, self.scenario.days - 1

    def before_switch(self, days):
        return self.scenario.switch_day - days, self.scenario.switch_day - 1


@dataclass(frozen=True)
class Claim:
    quote: str
    """Words of the lesson's `notice` or `try_next`."""
    checks: Callable[[Runs], Iterator[Check]]


CLAIMS: dict[str, list[Claim]] = {}
"""By scenario."""


def claims_of(scenario):
    """A decorator that takes a quote, for a function that yields its checks."""
    own = CLAIMS.setdefault(scenario, [])
    return lambda quote: lambda checks: own.append(Claim(quote, checks))
