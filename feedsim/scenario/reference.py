"""Every table, kind and setting that a scenario can hold, read off the schema."""

import inspect
import re
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from feedsim.plugins.choice import Choice
from feedsim.plugins.code import PluginCode
from feedsim.plugins.finding import find, installed
from feedsim.plugins.registry import BUILT_IN
from feedsim.policies.settings import PolicySettings
from feedsim.scenario.own_metrics import OwnMetric
from feedsim.scenario.schema import RunSettings
from feedsim.settings import Settings, is_live, tuning_range

FAMILY_KEYS = {
    "ranker": "kind",
    "prior": "prior",
    "pool": "pool",
    "gate": "pool.gate",
    "reranker": "diversity",
}
"""The key of a policy's table that chooses from each family."""

_TYPES = {int: "whole number", float: "number", bool: "true or false", str: "text", Choice: "kind"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


@dataclass(frozen=True)
class Setting:
    key: str
    values: str
    """Its type and bounds, in words."""
    required: bool
    default: Any
    live: bool
    meaning: str
    tuned: Any = None
    """What `feedsim tune` searches: two ends, a list of values, or nothing."""


@dataclass(frozen=True)
class Section:
    """A table of the file, or a kind of part."""

    name: str
    meaning: str
    settings: list[Setting] = field(default_factory=list)
    available: bool = True
    """False for a kind that cannot be loaded. `meaning` then says why."""


def world_tables() -> list[Section]:
    """The top level, which has no name, and every table but the policies."""
    tables = list(_sections("", RunSettings))
    after = [section.name for section in tables].index("metrics") + 1
    return [*tables[:after], *_sections("metrics.NAME", OwnMetric), *tables[after:]]


def policy_tables() -> list[Section]:
    return list(_sections("policies.NAME", PolicySettings))


def kinds(family: str, *, with_installed: bool = True) -> list[Section]:
    names = [*BUILT_IN[family], *(installed(family) if with_installed else ())]
    return [_kind(family, name) for name in dict.fromkeys(names)]


def _kind(family: str, name: str) -> Section:
    try:
        part = find(family, name, PluginCode(Path()))
    except ValueError as error:
        return Section(name, f"It {error}", available=False)
    # A kind's nested tables are listed with it, under dotted keys.
    settings = [
        replace(setting, key=f"{section.name}.{setting.key}".lstrip("."))
        for section in _sections("", part.Settings)
        for setting in section.settings
    ]
    return Section(name, _summary(part), settings)


def _sections(name: str, model: type[Settings]) -> Iterator[Section]:
    own, nested = [], list[Section]()
    for key, info in model.model_fields.items():
        inner = next(_models_in(info.annotation), None)
        if key == getattr(model, "choice_field", None):
            meaning = "The ranker, or file.py:Class" if key == "ranker" else "file.py:Class"
            own.append(Setting("kind", "kind", True, None, False, meaning))
        elif inner is None or info.description:
            own.append(_setting(key, info))
        if inner:
            nested += _sections(f"{name}.{key}".lstrip("."), inner)
    yield Section(name, _summary(model), own)
    yield from nested


def _models_in(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _setting(key: str, info: FieldInfo) -> Setting:
    bounds = [
        f"{sign} {_bound(getattr(rule, name))}"
        for name, sign in _BOUNDS.items()
        for rule in info.metadata
        if hasattr(rule, name)
    ]
    values = " ".join([_in_words(info.annotation), ", ".join(bounds)]).strip()
    required = info.is_required()
    default = None if required else info.get_default(call_default_factory=True)
    if not isinstance(default, str | int | float | list | dict | None):
        default = str(default)
    return Setting(
        key, values, required, default, is_live(info), info.description or "", tuning_range(info)
    )


def _bound(value: float) -> str:
    short = f"{value:g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", short) if float(short) == value else str(value)


def _in_words(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return " or ".join(f'"{x}"' if isinstance(x, str) else str(x) for x in arguments)
    if origin is typing.Annotated:
        return _in_words(arguments[0])
    if origin is list:
        return f"list ({_in_words(arguments[0])})"
    if origin is None:
        return "table" if any(_models_in(annotation)) else _TYPES.get(annotation, "any value")
    if origin is dict:
        return "table"
    return " or ".join(_in_words(x) for x in arguments if x is not type(None))


def _summary(owner: type) -> str:
    """The first paragraph of the class's own docstring."""
    return " ".join(inspect.cleandoc(owner.__doc__ or "").split("\n\n")[0].split())
