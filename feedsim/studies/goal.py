"""What a study looks for: most or least of one metric, within limits on others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from feedsim.errors import InputError, suggest
from feedsim.metrics.definitions import known_metrics, metrics_of
from feedsim.report.numbers import number
from feedsim.scenario.objective import Aim, Limit
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import NOTHING, Interval

Measured = Mapping[str, Interval]
"""One policy's metrics over seeds."""


@dataclass(frozen=True)
class Goal:
    metric: str = "clicks"
    higher_is_better: bool = True
    limits: tuple[Limit, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Of every metric that it could name."""

    @classmethod
    def of(cls, scenario: Scenario, aim: Aim | None = None) -> Self:
        """`aim` takes the place of the scenario's objective."""
        aim = aim or scenario.objective or Aim()
        named = aim.maximize if aim.minimize is None else aim.minimize
        limits = tuple(map(Limit.parse, aim.limits))
        units = {name: metric.unit for name, metric in known_metrics(scenario).items()}
        return cls("clicks" if named is None else named, aim.minimize is None, limits, units)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *(limit.metric for limit in self.limits)]))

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
        for limit in self.limits:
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

    def broken(self, found: Measured) -> list[Limit]:
        """The limits that its mean does not meet, or that it has no value for."""
        return [each for each in self.limits if not each.allows(_of(found, each)["mean"])]

    def borderline(self, found: Measured) -> list[Limit]:
        """The limits that its mean meets, but not the whole of its interval."""
        return [
            limit
            for limit in self.limits
            if limit.allows((own := _of(found, limit))["mean"])
            and not (limit.allows(own["low"]) and limit.allows(own["high"]))
        ]

    def shortfall(self, found: Measured) -> float:
        """By how much it misses the limits, each as a share of its bound."""
        total = 0.0
        for limit in self.broken(found):
            if (mean := _of(found, limit)["mean"]) is None:
                return float("inf")
            total += abs(mean - limit.bound) / (abs(limit.bound) or 1)
        return total

    def as_json(self) -> dict[str, object]:
        limits = [{"metric": m, "relation": r, "bound": b} for m, r, b, _ in self.limits]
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
        return f"{limit.metric} {limit.relation} {bound}"


def _of(found: Measured, limit: Limit) -> Interval:
    return found.get(limit.metric, NOTHING)
