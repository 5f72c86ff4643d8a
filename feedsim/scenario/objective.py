"""The `[objective]` table: what a policy is chosen for."""

import math
import operator
import re
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, model_validator

from feedsim.settings import Settings, setting

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIMIT = re.compile(r"\s*(\w+)\s*([<>]=?)\s*(.*?)\s*")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)")
_TIMES_BASELINE = re.compile(r"\s*[*×]\s*baseline$|^baseline\s*[*×]\s*")
_NO_LIMIT = (
    'is not a limit. Write one such as "starved_share<10%" or "clicks>=0.99*baseline", in quotes.'
)


class Limit(NamedTuple):
    """A bar for a metric. If it is `relative`, the bound is a multiple of the baseline's value."""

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
        """The side of the bar on which the limit is met: 1 for above, and -1 for below."""
        return 1 if self.relation.startswith(">") else -1

    def allows(self, value: float | None) -> bool:
        return value is not None and bool(_RELATIONS[self.relation](value, self.bound))


def _a_limit(text: str) -> str:
    Limit.parse(text)
    return text


class Aim(Settings):
    maximize: str | None = setting(None, "The metric of which the best has most. Absent: clicks")
    minimize: str | None = setting(None, "Or the metric of which it has least")
    limits: list[Annotated[str, AfterValidator(_a_limit)]] = setting(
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


class ObjectiveSettings(Aim):
    """What every comparison chooses a policy for."""

    negligible: float = setting(
        0.01,
        "A gain under this share of the baseline's objective is no reason to change",
        gt=0,
        lt=1,
    )
