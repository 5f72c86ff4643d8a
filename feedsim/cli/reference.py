"""Every table, kind and setting, read off the schema, and the reference pages made from them.

`python -m feedsim.cli.reference FOLDER` writes the pages.
"""

import inspect
import json
import pkgutil
import re
import sys
import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from feedsim.metrics.definitions import METRICS
from feedsim.plugins.choice import Choice, find, installed
from feedsim.plugins.code import PluginCode
from feedsim.policies.settings import PolicySettings
from feedsim.registry import DATASETS, KINDS
from feedsim.scenario.limits import MOST_BYTES, MOST_IMPRESSIONS
from feedsim.scenario.loading import MOST_FILE_BYTES
from feedsim.scenario.schema import MOST_DAYS, OwnMetric, RunSettings
from feedsim.settings import Settings, is_live, tuning_range
from feedsim.world.settings import AddedTable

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
    names = [*KINDS[family], *(installed(family) if with_installed else ())]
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
        added = [each.settings_class() for each in info.metadata if isinstance(each, AddedTable)]
        inner = next(iter([*added, *_models_in(info.annotation)]), None)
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


REGENERATE = "python -m feedsim.cli.reference docs/reference"
_GENERATED = f"<!-- Generated from the code. To renew it: {REGENERATE} -->"
_REPEATED = ("changes", "sliders")
_NEEDS = {
    "pool": "a pool",
    "tiered": "a tiered pool",
    "guarantee": "a guarantee pool",
    "candidates": "`candidates`",
    "new_items": "new items",
    "joining": "`creators.joining_per_day`",
    "signups": "`users.signups_per_day`",
}

_SETTINGS_INTRODUCTION = """\
Every key of a scenario file. A mechanism whose table is absent is off, and an empty table takes the
defaults. A **live** setting can take a new value in mid-run, by `[[changes]]`. `--set KEY=VALUE`
sets any key from the command line, and `--set KEY=off` removes it. The equations are in
[the model](../model.md)."""

_METRICS_INTRODUCTION = """\
Each metric is a column of `daily.csv` and an entry of `summary.json`. A scenario leaves out those
whose needs it does not meet. Shares are stored from 0 to 1, and shown in per cent. The thresholds
called settings are in [`[metrics]`](settings.md#metrics).

- A summary covers the days from `switch_day` on. Its intervals are 95% Student-t over seeds, and
  `vs_baseline` is paired by seed.
- A metric about new items, creators or users follows a cohort. A day's value covers those who come
  of age on that day; the summary pools those who arrived in its period and came of age in time.
- A metric with nothing to measure is null."""


def default_text(setting: Setting) -> str:
    """The default as TOML."""
    if setting.default is None:
        return "required" if setting.required else "absent"
    return json.dumps(setting.default, ensure_ascii=False, default=str)


def settings_page() -> str:
    parts = ["# Settings", _GENERATED, _SETTINGS_INTRODUCTION, "## Limits", _limits()]
    top, *tables = world_tables()
    parts += ["## The run", _settings(top), "## Tables"]
    for section in tables:
        name = f"[{section.name}]" if section.name in _REPEATED else section.name
        parts += [f"### `[{name}]`", section.meaning, _settings(section)]
    parts.append("## Policies")
    for section in policy_tables():
        parts += [f"### `[{section.name}]`", section.meaning, _settings(section)]
    for family, key in FAMILY_KEYS.items():
        beside = "Its settings stand beside that key."
        table = f'With settings: `{key} = {{ kind = "NAME", ... }}`.'
        parts.append(f"## {family.capitalize()}s")
        parts.append(f'Chosen by `{key} = "NAME"`. {beside if key == "kind" else table}')
        for section in kinds(family, with_installed=False):
            parts += [f"### `{section.name}`", section.meaning, _settings(section)]
    return _page(parts)


def metrics_page() -> str:
    rows = [
        [
            f"`{metric.name}`",
            metric.unit,
            metric.better or "",
            ", ".join(_NEEDS.get(need, f"`[{need}]`") for need in metric.needs.split()),
            metric.meaning,
        ]
        for metric in METRICS.values()
    ]
    table = _table(["Metric", "Unit", "Better", "Needs", "Meaning"], rows)
    return _page(["# Metrics", _GENERATED, _METRICS_INTRODUCTION, table])


PAGES = {"settings.md": settings_page, "metrics.md": metrics_page}


def _limits() -> str:
    rows = [
        ["Estimated memory of one worker, with its forks and rankers", f"{MOST_BYTES / 1e9:g} GB"],
        ["Estimated size of all runs' result tables", f"{MOST_BYTES / 1e9:g} GB"],
        ["Expected impressions in one run", f"{MOST_IMPRESSIONS:,.0f}"],
        ["Days, also for a run that ends by `requests`", f"{MOST_DAYS:,}"],
        *(row for path in DATASETS.values() for row in pkgutil.resolve_name(path).limits.items()),
        ["Size of the scenario file", f"{MOST_FILE_BYTES / 1e6:g} MB"],
    ]
    lead = "Besides each setting's own bounds, a scenario past any of these is refused at once."
    return f"{lead}\n\n{_table(['What', 'At most'], rows)}"


def _settings(section: Section) -> str:
    rows = []
    for setting in section.settings:
        default = default_text(setting) if setting.default is None else f"`{default_text(setting)}`"
        live = "live" if setting.live else ""
        meaning = setting.meaning
        if tuned := setting.tuned:
            joint = " or " if isinstance(tuned, list) else " to "
            meaning += f". Tuned: {joint.join(map(str, tuned))}"
        rows.append([f"`{setting.key}`", default, setting.values, live, meaning])
    return _table(["Key", "Default", "Values", "Live", "Meaning"], rows) if rows else ""


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |" for line in lines)


def _page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    for _name, _make in PAGES.items():
        Path(sys.argv[1], _name).write_text(_make(), encoding="utf-8", newline="\n")
