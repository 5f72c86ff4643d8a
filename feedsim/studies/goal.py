"""What a study looks for: most or least of one metric, within limits on others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from feedsim.errors import InputError, suggest
from feedsim.metrics.definitions import known_metrics, metrics_of
from feedsim.report.headline import metric_in
from feedsim.report.wording import in_a_sentence, number
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import Limit, Objective
from feedsim.statistics import (
    NO_INTERVAL,
    Interval,
    Series,
    clear_sign,
    clear_signs,
    count_known,
    series,
    standard_error,
    widened,
)

MetricSeries = Mapping[str, Series]
"""One option's values over seeds, by metric."""
State = Literal["met", "undecided", "broken"]
_SAFE_ERRORS = 4
"""A safe mean is this many standard errors inside a limit: 2.5 to be clear, and more for luck."""


class Standing(Interval):
    """An option's level in a limited metric, as a multiple of the baseline's if it is relative."""

    state: State
    room: float | None
    """How far the mean is inside the limit, as a share of the limit. Below 0, it is outside."""
    is_safe: bool
    """Whether the mean is so far inside that as many fresh seeds should clearly bear it out."""


@dataclass(frozen=True)
class Goal:
    """The objective, which is the metric to maximise or minimise, and the limits on others."""

    metric: str = "clicks"
    higher_is_better: bool = True
    limits: tuple[Limit, ...] = ()
    negligible: float = field(default=0.0, compare=False)
    """The share of the baseline's objective that a gain must exceed to be worth a change."""
    may_recommend: bool = True
    """Whether to recommend at all. One world that was fitted to a log is too little to go on."""
    matches_log: bool = False
    """Whether the scenario is one of the worlds that match a log."""
    units: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Each known metric's label, as it is written within a sentence."""

    @classmethod
    def of(cls, scenario: Scenario, objective: Objective | None = None) -> Self:
        """Return the goal that `objective` states, or else the scenario's objective."""
        objective = objective or scenario.objective or Objective()
        named = objective.maximize if objective.minimize is None else objective.minimize
        metrics = [metric_in(scenario, name) for name in known_metrics(scenario)]
        return cls(
            metric="clicks" if named is None else named,
            higher_is_better=objective.minimize is None,
            limits=tuple(map(Limit.parse, objective.limits)),
            negligible=scenario.negligible,
            may_recommend=scenario.baseline_matches_log is not False and not scenario.log,
            matches_log=scenario.baseline_matches_log is not False and bool(scenario.log),
            units={metric.name: metric.unit for metric in metrics},
            labels={metric.name: in_a_sentence(metric.label) for metric in metrics},
        )

    @property
    def sign(self) -> int:
        """The sign of a difference that is an improvement."""
        return 1 if self.higher_is_better else -1

    @property
    def metrics(self) -> list[str]:
        """The names of the objective and of the limited metrics."""
        return list(dict.fromkeys([self.metric, *(limit.metric for limit in self.limits)]))

    def least_gain(self, baseline_mean: float | None) -> float:
        """Return what a gain over the baseline must exceed to matter."""
        return self.negligible * abs(baseline_mean or 0)

    def tie_margin(self, chosen_mean: float | None, baseline_mean: float | None) -> float:
        """Return the largest difference from the chosen change that does not matter.

        It scales with the chosen mean. A share can be 0, so there the baseline's mean counts too.
        """
        floor = self.least_gain(baseline_mean) if self.units[self.metric] == "share" else 0.0
        return max(self.least_gain(chosen_mean), floor)

    def at_best(self, gap: Interval) -> float:
        """Return the largest improvement that a difference's interval allows."""
        end = gap["high" if self.higher_is_better else "low"]
        return float("inf") if end is None else self.sign * end

    def checked(self, scenarios: Iterable[Scenario], diverging: Iterable[str] = ()) -> Self:
        """Return the goal, or raise `InputError` if these scenarios cannot be judged by it.

        `diverging` names the study's own reasons for policies' worlds to differ, if it has any.
        """
        known, causes = dict[str, None](), list[str]()
        for scenario in scenarios:
            known |= dict.fromkeys(metric.name for metric in metrics_of(scenario))
            if "regret" in self.metrics:
                for day in sorted({0, *(change.day for change in scenario.changes)}):
                    causes += scenario.on_day(day).diverging()
        for name in self.metrics:
            if name not in known or name not in self.units:
                raise InputError(f"{name} is not a metric of this scenario. {suggest(name, known)}")
        for limit in (limit for limit in self.limits if not limit.relative):
            is_share = self.units[limit.metric] == "share"
            if is_share and limit.bound > 1:
                raise InputError(
                    f"The limit {limit.text} is above 100%, and {limit.metric} is a share. "
                    "Write 10% or 0.1 for a tenth."
                )
            if not is_share and "%" in limit.text:
                raise InputError(
                    f"The limit {limit.text} has a % sign, but {limit.metric} is no share."
                )
        if "regret" in self.metrics and (causes := [*causes, *diverging]):
            raise InputError(
                f"Regret cannot rank these policies: with {causes[0]}, each makes a different "
                "world, and a poor world leaves little to regret. Use --maximize clicks."
            )
        return self

    def enough_of(self, scenario: Scenario) -> Scenario:
        """Return the scenario for runs that only this goal judges, which seldom need regret."""
        return scenario if "regret" in self.metrics else scenario.without_regret()

    def standings(
        self,
        options: Mapping[str, MetricSeries],
        baseline: str,
        limits_base: MetricSeries,
        looks: int = 1,
    ) -> dict[str, list[Standing]]:
        """Judge each option by each limit. Relative limits are multiples of `limits_base`.

        Among many changes one could meet a limit by luck, so that test allows for their number.
        """
        standings: dict[str, list[Standing]] = {name: [] for name in options}
        for limit in self.limits:
            margins = {name: _margin(limit, options[name], limits_base) for name in options}
            seeds = {name: count_known(margins[name]["values"]) for name in options}
            signs = clear_signs({n: margins[n] for n in options if n != baseline}, seeds, looks)
            for name, margin in margins.items():
                ends = widened(margin, seeds[name], looks)
                margin["low"], margin["high"] = ends["low"], ends["high"]
            signs[baseline] = clear_sign(margins[baseline])
            scale = limits_base.get(limit.metric, NO_INTERVAL)["mean"] if limit.relative else 1.0
            for name, margin in margins.items():
                standing = _standing(limit, margin, signs[name], scale)
                if limit.relative and options[name] is limits_base and standing["room"] is not None:
                    # A relative limit binds only a change.
                    standing |= {"state": "met", "room": 0.0, "is_safe": True}
                standings[name].append(standing)
        return standings

    def as_json(self) -> dict[str, object]:
        limits = [
            {"metric": metric, "relation": relation, "bound": bound, "relative": relative}
            for metric, relation, bound, relative, _ in self.limits
        ]
        return {"metric": self.metric, "higher_is_better": self.higher_is_better, "limits": limits}

    def in_words(self) -> str:
        """Return a phrase such as "most clicks, with starved_share < 10%"."""
        is_amount = self.units[self.metric] in ("count", "hours")
        most, least = ("most", "least") if is_amount else ("highest", "lowest")
        limits = " and ".join(map(self.limit_in_words, self.limits))
        sought = f"{most if self.higher_is_better else least} {self.labels[self.metric]}"
        return f"{sought}, with {limits}" if limits else sought

    def limit_in_words(self, limit: Limit) -> str:
        bound = number(limit.bound, self.units[limit.metric])
        if limit.relative:
            bound = "baseline" if limit.bound == 1 else f"{limit.bound:g} × baseline"
        return f"{self.labels[limit.metric]} {limit.relation} {bound}"


def worst_state(standings: Iterable[Standing]) -> State:
    """Return an option's state by all the limits together."""
    states = {standing["state"] for standing in standings}
    return "broken" if "broken" in states else "undecided" if "undecided" in states else "met"


def _margin(limit: Limit, option: MetricSeries, limits_base: MetricSeries) -> Series:
    """Return the metric less its limit. A relative limit is worked out seed by seed."""
    level, base = option.get(limit.metric), limits_base.get(limit.metric)
    if level is None or (limit.relative and base is None):
        return series([])
    if limit.relative and base:
        pairs = zip(level["values"], base["values"], strict=True)
        return series([None if a is None or b is None else a - limit.bound * b for a, b in pairs])
    return Series(**_rescaled(level, 1, -limit.bound), values=level["values"])


def _standing(limit: Limit, margin: Series, sign: int, scale: float | None) -> Standing:
    """Judge a margin whose clear sign is `sign`. The limit's bound is a multiple of `scale`."""
    if (mean := margin["mean"]) is None:
        return Standing(**NO_INTERVAL, state="broken", room=None, is_safe=False)
    is_inside = limit._replace(bound=0).allows
    state: State = "undecided"
    if margin["low"] is not None and not (is_inside(margin["low"]) or is_inside(margin["high"])):
        state = "broken"
    elif sign == limit.side or margin["low"] == margin["high"] == 0:
        state = "met"
    return Standing(
        **(_rescaled(margin, 1 / scale, limit.bound) if scale else NO_INTERVAL),
        state=state,
        room=limit.side * mean / (abs(limit.bound * (scale or 0)) or 1),
        is_safe=is_inside(mean - _SAFE_ERRORS * limit.side * standard_error(margin["values"])),
    )


def _rescaled(level: Interval, scale: float, shift: float) -> Interval:
    ends = level["mean"], level["low"], level["high"]
    mean, low, high = (None if end is None else end * scale + shift for end in ends)
    return Interval(mean=mean, low=low, high=high)
