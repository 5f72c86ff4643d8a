"""The tables that steer a study: `[objective]`, `[sweep]`, `[tune]`, `[uncertain]` and `[log]`."""

import math
import operator
import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from feedsim.errors import suggest
from feedsim.scenario.keys import OFF, flattened, split_key
from feedsim.scenario.problems import Problem, unknown_policy
from feedsim.settings import Settings, setting

MOST_TRIALS = 1_000
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIMIT = re.compile(r"\s*(\w+)\s*([<>]=?)\s*(.*?)\s*")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)")
_TIMES_BASELINE = re.compile(r"\s*[*×]\s*baseline$|^baseline\s*[*×]\s*")
_NO_LIMIT = (
    'is not a limit. Write one such as "starved_share<10%" or "clicks>=0.99*baseline", in quotes.'
)


class Limit(NamedTuple):
    """A bound on a metric. If it is `relative`, the bound is a multiple of the baseline's value."""

    metric: str
    relation: str
    bound: float
    relative: bool = False
    text: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _LIMIT.fullmatch(text)):
            raise ValueError(_NO_LIMIT)
        metric, relation, bar = match.groups()
        factor = "1" if bar == "baseline" else _TIMES_BASELINE.sub("", bar, count=1)
        if not (number := _NUMBER.fullmatch(factor)) or not math.isfinite(float(number[1])):
            raise ValueError(_NO_LIMIT)
        return cls(
            metric, relation, float(number[1]) / (100 if number[2] else 1), factor != bar, text
        )

    @property
    def side(self) -> int:
        """1 if the limit is met above its bound, and -1 if it is met below."""
        return 1 if self.relation.startswith(">") else -1

    def allows(self, value: float | None) -> bool:
        return value is not None and bool(_RELATIONS[self.relation](value, self.bound))


def _check_limit(text: str) -> str:
    Limit.parse(text)
    return text


class Objective(Settings):
    """An objective, with the limits that a choice must meet."""

    maximize: str | None = setting(None, "The metric to make as high as possible. Absent: clicks")
    minimize: str | None = setting(
        None, "The metric to make as low as possible, in place of maximize"
    )
    limits: list[Annotated[str, AfterValidator(_check_limit)]] = setting(
        [],
        'What a choice must clearly meet, such as "starved_share<10%" or "clicks>=0.99*baseline"',
    )

    @model_validator(mode="after")
    def _has_one_objective(self) -> Self:
        if self.maximize is not None and self.minimize is not None:
            raise ValueError("has both maximize and minimize. Keep one; make the other a limit.")
        return self

    @property
    def is_set(self) -> bool:
        return self.maximize is not None or self.minimize is not None or bool(self.limits)


class ObjectiveSettings(Objective):
    """The objective and the limits by which every comparison chooses a policy."""

    negligible: float = setting(
        0.01,
        "A gain under this share of the baseline's objective is no reason to change",
        gt=0,
        lt=1,
    )


def dotted_keys(table: Any) -> Any:
    """Flatten a table to dotted keys, so that `a.b = 1` and `"a.b" = 1` mean the same."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        leaves = [(key, value)]
        if "." not in key and isinstance(value, dict) and value:
            leaves = [(f"{key}.{inner}", leaf) for inner, leaf in flattened(value)]
        for dotted, leaf in leaves:
            if dotted in flat:
                raise ValueError(f"has {dotted} twice. Keep one.")
            flat[dotted] = leaf
    return flat


Bundle = Annotated[dict[str, Any], BeforeValidator(dotted_keys)]


class TradeOffSettings(Settings):
    """Plots each setting's early cost in clicks against its late gain, both beside the baseline."""

    short_term_days: int = setting(
        ..., "Days after the switch over which the cost is measured", ge=1
    )
    long_term_days: int = setting(..., "Last days, over which the gain is measured", ge=1)


class SweepSettings(Objective):
    """The grid that `feedsim sweep` runs. Other commands run the scenario as it stands.

    Without an objective or a limit of its own, it takes those of `[objective]`.
    """

    vary: Annotated[dict[str, list[Any]], BeforeValidator(dotted_keys)] = setting(
        {}, 'Dotted keys, or names of bundles, each with the values to try. "off" removes a key'
    )
    bundles: dict[str, dict[str, Bundle]] = setting(
        {}, "Keys that move together: [sweep.bundles.NAME.VALUE] holds the settings for one value"
    )
    choose: list[str] | None = setting(
        None,
        "The varied keys that are yours to choose; the rest get an answer for each value. "
        "Absent: those of policies, and the feed's slots, refresh and no-repeat rule",
    )
    trade_off: TradeOffSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, bundles in self.bundles.items():
            if name not in self.vary:
                raise ValueError(f"never uses the bundles of {name}. List them in sweep.vary.")
            for value in self.vary[name]:
                if not isinstance(value, str) or value not in bundles:
                    raise ValueError(
                        f"{name} has no bundle {value}. {suggest(str(value), bundles)}"
                    )
        for name in self.choose or ():
            if name not in self.vary:
                raise ValueError(
                    f"cannot choose {name}: it is not varied. {suggest(name, self.vary)}"
                )
        return self


def parse_range(text: str) -> tuple[float, float]:
    """Return the two ends of LOW..HIGH."""
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError(f'must be a range such as "0.01..2", a list of values, or "{OFF}".')
    return low, high


def _check_range(value: Any) -> Any:
    if value != OFF and not (isinstance(value, list) and value):
        parse_range(str(value))
    return value


Ranges = Annotated[
    dict[str, Annotated[Any, AfterValidator(_check_range)]], BeforeValidator(dotted_keys)
]
"""Dotted keys, each with "LOW..HIGH", a list of values, or "off"."""


def ranges_of_policies(ranges: Ranges, policies: Collection[str]) -> Ranges:
    """Return the ranges without those that belong to any other policies."""
    parts = {key: split_key(key) for key in ranges}
    return {
        key: ranges[key]
        for key, (table, *inner) in parts.items()
        if table != "policies" or {*inner[:1]} & {*policies}
    }


class TuneSettings(Settings):
    """What `feedsim tune` searches. Other commands run the scenario as it stands."""

    trials: int = setting(20, "Settings that each policy tries", ge=2, le=MOST_TRIALS)
    seeds: int | None = setting(
        None, "Seeds for each trial. Absent: as many as the scenario has", ge=1, le=10_000
    )
    fixed: list[str] = setting([], "Policies to leave as they are, such as the one in production")
    ranges: Ranges = setting(
        {},
        'Dotted keys of policies, each with "LOW..HIGH", a list of values to try, or "off". '
        "They replace or add to the built-in ranges",
    )

    def problems(self, policies: Collection[str]) -> Iterator[Problem]:
        """Yield the table's mistakes. Only `tune` asks, so other commands can drop a policy."""
        for name in self.fixed:
            if name not in policies:
                yield unknown_policy("tune.fixed", name, policies)
        for key in self.ranges:
            top, *rest = split_key(key)
            if top != "policies" or len(rest) < 2 or rest[1] == "switch_day":
                fix = "is no setting to tune. Name one such as policies.NAME.pool.share."
                yield Problem("tune.ranges", fix, key)
            elif rest[0] not in policies:
                yield Problem("tune.ranges", f"names no policy. {suggest(rest[0], policies)}", key)

    def restricted_to(self, policies: Collection[str]) -> dict[str, Any]:
        """Return the raw table, without its entries for any other policies."""
        ranges = ranges_of_policies(self.ranges, policies)
        fixed = [name for name in self.fixed if name in policies]
        return self.model_dump(exclude_none=True) | {"fixed": fixed, "ranges": ranges}


class LogWindow(Settings):
    """The days of a run that are compared with the log, and how finely the log shows them."""

    start: float = setting(..., "The day on which the comparison begins", ge=0, le=1e6)
    days: float = setting(..., "The days that are compared", gt=0, le=1e6)
    lead_days: int = setting(0, "Earlier days that are read to tell which items are new", ge=0)
    steps_a_day: int = setting(1, "24 if impressions have times, and 1 for dates", ge=1, le=24)
    publication_steps: int | None = setting(
        None, "The same for publication. Absent: first showings stand in for it", ge=1, le=24
    )
    lists_unshown: bool = setting(False, "Whether the items that are never shown are known")
    first_impressions: int = setting(
        20, "The impressions over which a new item's first CTR is measured", ge=1
    )

    @property
    def end(self) -> float:
        return self.start + self.days

    @property
    def opening(self) -> float:
        return self.start - self.lead_days

    @property
    def first_step(self) -> int:
        return math.floor(self.start * self.steps_a_day)


class LogSettings(Settings):
    """What `calibrate` measured in your log. With it, only `feedsim sensitivity` recommends."""

    window: LogWindow
    allowed: dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]] = setting(
        {}, "Each statistic's lowest and highest value in a world that could have made the log"
    )
