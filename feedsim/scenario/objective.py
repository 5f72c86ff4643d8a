"""The `[objective]` table: what a policy is chosen for."""

import math
import operator
import re
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, model_validator

from feedsim.settings import Settings, setting

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIMIT = re.compile(r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*")


class Limit(NamedTuple):
    metric: str
    relation: str
    bound: float
    text: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _LIMIT.fullmatch(text)
        if not match or not math.isfinite(float(match[3])):
            raise ValueError('is not a limit. Write one such as "starved_share<10%", in quotes.')
        return cls(match[1], match[2], float(match[3]) / (100 if match[4] else 1), text)

    def allows(self, value: float | None) -> bool:
        return value is not None and bool(_RELATIONS[self.relation](value, self.bound))


def _a_limit(text: str) -> str:
    Limit.parse(text)
    return text


class Aim(Settings):
    maximize: str | None = setting(None, "The metric of which the best has most. Absent: clicks")
    minimize: str | None = setting(None, "Or the metric of which it has least")
    limits: list[Annotated[str, AfterValidator(_a_limit)]] = setting(
        [], 'What the best must meet on average, such as "starved_share<10%"'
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
        0.01, "A gap under this share of the objective is too small to matter", gt=0, lt=1
    )
