"""What a study looks for: most or least of one metric, within limits on others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from feedsim.errors import InputError, suggest
from feedsim.metrics.definitions import known_metrics, metrics_of
from feedsim.report.headline import metric_in
from feedsim.report.wording import in_a_sentence, number
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import Aim, Limit
from feedsim.statistics import (
    NOTHING,
    Interval,
    Series,
    clear_sign,
    clear_signs,
    count_known,
    series,
    standard_error,
)

Measured = Mapping[str, Series]
"""One policy's metrics over seeds."""
State = Literal["met", "undecided", "broken"]
_SAFE_ERRORS = 4
"""About 2.5 standard errors make a margin clear, and the rest allow for luck."""


class Standing(Interval):
    """A policy's level by one limit. For a relative limit, it is a multiple of the baseline's."""

    state: State
    room: float | None
    """How far the mean is inside the bar, as a share of the bar. Below 0, it is outside."""
    is_safe: bool
    """Whether the mean is so far inside that as many fresh seeds should clearly bear it out."""


@dataclass(frozen=True)
class Goal:
    metric: str = "clicks"
    higher_is_better: bool = True
    limits: tuple[Limit, ...] = ()
    negligible: float = field(default=0.0, compare=False)
    """The share of the baseline's objective that a gain must exceed to be worth a change."""
    may_recommend: bool = True
    """False in a scenario that is known to be unlike the log that it was fitted to."""
    units: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The unit of every metric that it could name, and the words for it within a sentence."""

    @classmethod
    def of(cls, scenario: Scenario, aim: Aim | None = None) -> Self:
        """`aim` takes the place of the scenario's objective."""
        aim = aim or scenario.objective or Aim()
        named = aim.maximize if aim.minimize is None else aim.minimize
        metrics = [metric_in(scenario, name) for name in known_metrics(scenario)]
        return cls(
            metric="clicks" if named is None else named,
            higher_is_better=aim.minimize is None,
            limits=tuple(map(Limit.parse, aim.limits)),
            negligible=scenario.negligible,
            may_recommend=scenario.baseline_matches_log is not False,
            units={metric.name: metric.unit for metric in metrics},
            labels={metric.name: in_a_sentence(metric.label) for metric in metrics},
        )

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *(limit.metric for limit in self.limits)]))

    def least_gain(self, base: float | None) -> float:
        """Return what a gain must exceed to matter, given the baseline's mean."""
        return self.negligible * abs(base or 0)

    def at_best(self, gap: Interval) -> float:
        """Return the largest improvement that a difference's interval allows."""
        end = gap["high" if self.higher_is_better else "low"]
        return float("inf") if end is None else self.sign * end

    def checked(self, scenarios: Iterable[Scenario], diverging: Iterable[str] = ()) -> Self:
        """Refused if it cannot be measured. `diverging` are more reasons for worlds to differ."""
        known, causes = dict[str, None](), list[str]()
        for scenario in scenarios:
            known |= dict.fromkeys(metric.name for metric in metrics_of(scenario))
            days = {0, *(change.day for change in scenario.changes)}
            for day in sorted(days) if "regret" in self.metrics else ():
                causes += scenario.on_day(day).diverging()
        for name in self.metrics:
            if name not in known or name not in self.units:
                raise InputError(f"{name} is not a metric of this scenario. {suggest(name, known)}")
        for limit in (each for each in self.limits if not each.relative):
            share = self.units[limit.metric] == "share"
            if share and limit.bound > 1:
                raise InputError(
                    f"The limit {limit.text} is above 100%, and {limit.metric} is a share. "
                    "Write 10% or 0.1 for a tenth."
                )
            if not share and "%" in limit.text:
                raise InputError(
                    f"The limit {limit.text} has a % sign, but {limit.metric} is no share."
                )
        if "regret" in self.metrics and (causes := [*causes, *diverging]):
            raise InputError(
                f"Regret cannot rank these policies: with {causes[0]}, each makes a different "
                "world, and a poor world leaves little to regret. Use --maximize clicks."
            )
        return self

    def standings(
        self, options: Mapping[str, Measured], baseline: str, limits_base: Measured
    ) -> dict[str, list[Standing]]:
        """Judge each option by each limit. Relative limits are multiples of `limits_base`.

        Among many changes one could meet a limit by luck, so that test allows for their number.
        """
        found: dict[str, list[Standing]] = {name: [] for name in options}
        for limit in self.limits:
            margins = {name: _margin(limit, own, limits_base) for name, own in options.items()}
            changes = {name: own for name, own in margins.items() if name != baseline}
            seeds = {name: count_known(own["values"]) for name, own in changes.items()}
            signs = clear_signs(changes, seeds) | {baseline: clear_sign(margins[baseline])}
            unit = limits_base.get(limit.metric, NOTHING)["mean"] if limit.relative else 1.0
            for name, margin in margins.items():
                standing = _standing(limit, margin, signs[name], unit)
                is_measured = standing["room"] is not None
                if limit.relative and options[name] is limits_base and is_measured:
                    # A relative limit binds only a change.
                    standing |= {"state": "met", "room": 0.0, "is_safe": True}
                found[name].append(standing)
        return found

    def as_json(self) -> dict[str, object]:
        limits = [
            {"metric": metric, "relation": relation, "bound": bound, "relative": relative}
            for metric, relation, bound, relative, _ in self.limits
        ]
        return {"metric": self.metric, "higher_is_better": self.higher_is_better, "limits": limits}

    def in_words(self) -> str:
        """Such as "most clicks, with starved_share < 10%"."""
        counted = self.units[self.metric] in ("count", "hours")
        most, least = ("most", "least") if counted else ("highest", "lowest")
        limits = " and ".join(map(self.limit_in_words, self.limits))
        sought = f"{most if self.higher_is_better else least} {self.metric}"
        return f"{sought}, with {limits}" if limits else sought

    def limit_in_words(self, limit: Limit) -> str:
        bound = number(limit.bound, self.units[limit.metric])
        if limit.relative:
            bound = "baseline" if limit.bound == 1 else f"{limit.bound:g} × baseline"
        return f"{limit.metric} {limit.relation} {bound}"


def worst_state(standings: Iterable[Standing]) -> State:
    """Return where a policy stands by all the limits together."""
    states = {standing["state"] for standing in standings}
    return "broken" if "broken" in states else "undecided" if "undecided" in states else "met"


def _margin(limit: Limit, own: Measured, limits_base: Measured) -> Series:
    """Return the metric less its bar. A relative bar is that of the same seed."""
    level, base = own.get(limit.metric), limits_base.get(limit.metric)
    if level is None or (limit.relative and base is None):
        return series([])
    if limit.relative and base:
        pairs = zip(level["values"], base["values"], strict=True)
        return series([None if a is None or b is None else a - limit.bound * b for a, b in pairs])
    return Series(**_moved(level, 1, -limit.bound), values=level["values"])


def _standing(limit: Limit, margin: Series, clear: int, unit: float | None) -> Standing:
    """`clear` is the margin's clear sign, and `unit` is what the limit's bound is a multiple of."""
    if (mean := margin["mean"]) is None:
        return Standing(**NOTHING, state="broken", room=None, is_safe=False)
    is_inside = limit._replace(bound=0).allows
    state: State = "undecided"
    if margin["low"] is not None and not (is_inside(margin["low"]) or is_inside(margin["high"])):
        state = "broken"
    elif clear == limit.side or margin["low"] == margin["high"] == 0:
        state = "met"
    return Standing(
        **(_moved(margin, 1 / unit, limit.bound) if unit else NOTHING),
        state=state,
        room=limit.side * mean / (abs(limit.bound * (unit or 0)) or 1),
        is_safe=is_inside(mean - _SAFE_ERRORS * limit.side * standard_error(margin["values"])),
    )


def _moved(found: Interval, scale: float, shift: float) -> Interval:
    ends = found["mean"], found["low"], found["high"]
    mean, low, high = (None if end is None else end * scale + shift for end in ends)
    return Interval(mean=mean, low=low, high=high)
