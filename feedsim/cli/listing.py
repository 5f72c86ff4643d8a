"""What feedsim offers, for `feedsim list`: scenarios, policies, metrics and settings.

The settings are read from their classes, so the list cannot fall behind the code.
"""

import json
import re
import typing
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from feedsim.metrics.definitions import METRICS
from feedsim.plugins.choice import Choice, find, installed
from feedsim.plugins.code import PluginCode
from feedsim.plugins.pluggable import summary_of
from feedsim.policies.settings import PolicySettings
from feedsim.registry import KINDS
from feedsim.report.blocks import Row, Table, Text
from feedsim.report.report import Report
from feedsim.scenario.loading import bundled, read_tables
from feedsim.scenario.schema import OwnMetric, RunSettings
from feedsim.settings import Settings, is_live, tuning_range
from feedsim.world.settings import AddedTable

FAMILY_KEYS = {
    "ranker": "kind",
    "prior": "prior",
    "pool": "pool",
    "gate": "pool.gate",
    "reranker": "diversity",
}
"""For each family of parts, the key in a policy's table that chooses its kind."""

_TYPES = {int: "whole number", float: "number", bool: "true or false", str: "text", Choice: "kind"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_LIVE_NOTE = "* can change in mid-run, by [[changes]]."


@dataclass(frozen=True)
class Setting:
    """One key of a scenario file, as `feedsim list --json` describes it."""

    key: str
    values: str
    """The type and bounds of its values, in words."""
    required: bool
    default: Any
    live: bool
    """Whether `[[changes]]` can give it a new value in mid-run."""
    meaning: str
    tuned: Any = None
    """The range that `feedsim tune` searches: a (low, high) pair, a list of values, or None."""


@dataclass(frozen=True)
class Section:
    """A table of a scenario file or a kind of policy part, with its settings."""

    name: str
    meaning: str
    settings: list[Setting] = field(default_factory=list)
    available: bool = True
    """Whether the kind can be loaded. If not, `meaning` says why."""


def as_data(only: str | None) -> dict[str, Any]:
    """Return the named list, or with None all of them, as `feedsim list --json` prints them."""
    lists: dict[str, Callable[[], dict[str, Any]]] = {
        "scenarios": _scenarios,
        "policies": _policies,
        "metrics": _metrics,
        "settings": lambda: _by_name(world_tables()),
    }
    return {name: make() for name, make in lists.items() if only in (None, name)}


def report(only: str | None) -> Report:
    """Return the named list as a report, or with None, all of them but the settings."""
    answer: list[Text | Table] = []
    if only == "settings":
        answer.append(_table("The world and the run", world_tables(), _LIVE_NOTE))
    if only in (None, "metrics"):
        rows = [[name, metric.meaning] for name, metric in METRICS.items()]
        answer.append(Table(["Name", "Meaning"], rows, "Metrics", text_columns=2))
    if only in (None, "policies"):
        for family, key in FAMILY_KEYS.items():
            answer.append(_table(f'{family.capitalize()}s: {key} = "NAME"', kinds(family)))
        answer.append(_table("The rest of a policy's table", policy_tables(), _LIVE_NOTE))
    if only in (None, "scenarios"):  # These come last, so that they stay on the screen.
        rows = [[name, scenario["title"]] for name, scenario in _scenarios().items()]
        note = "Try: feedsim run death_spiral"
        answer.append(Table(["Name", "Title"], rows, "Bundled scenarios", note, text_columns=2))
    if only is None:
        hint = "One list at a time: feedsim list scenarios, policies, metrics or settings."
        answer.append(Text(hint, "quiet"))
    return Report(answer=answer)


def _scenarios() -> dict[str, Any]:
    # The files are not validated, so a scenario is listed even if its extra is not installed.
    files = {name: read_tables(path) for name, path in bundled().items()}
    return {
        name: {"title": tables.get("title", ""), "policies": list(tables.get("policies", ()))}
        for name, tables in files.items()
    }


def _by_name(sections: list[Section]) -> dict[str, Any]:
    return {
        section.name: {
            "meaning": section.meaning,
            "available": section.available,
            "settings": {setting.key: asdict(setting) for setting in section.settings},
        }
        for section in sections
    }


def _policies() -> dict[str, Any]:
    families = {f"{family}s": _by_name(kinds(family)) for family in FAMILY_KEYS}
    return families | {"tables": _by_name(policy_tables())}


def _metrics() -> dict[str, Any]:
    return {
        name: {"unit": m.unit, "better": m.better, "meaning": m.meaning, "needs": m.needs.split()}
        for name, m in METRICS.items()
    }


def _table(title: str, sections: list[Section], note: str = "") -> Table:
    rows: list[Row] = []
    for section in sections:
        if section.name:
            rows.append([Text(section.name, "strong"), section.meaning])
        for setting in section.settings:
            key = f"  {setting.key}*" if setting.live else f"  {setting.key}"
            meaning, default = setting.meaning, default_text(setting)
            if default != "absent":
                meaning += f" ({default})"
            rows.append([key, Text(meaning.strip(), "quiet")])
    return Table(["Name", "Meaning (default)"], rows, title, note, text_columns=2)


def default_text(setting: Setting) -> str:
    """Return a setting's default as it is written in a file, or "required" or "absent"."""
    if setting.default is None:
        return "required" if setting.required else "absent"
    return json.dumps(setting.default, ensure_ascii=False, default=str)


def world_tables() -> list[Section]:
    """Return the file's top level, whose name is empty, and every table but the policies'."""
    tables = list(_sections("", RunSettings))
    after = [section.name for section in tables].index("metrics") + 1
    return [*tables[:after], *_sections("metrics.NAME", OwnMetric), *tables[after:]]


def policy_tables() -> list[Section]:
    """Return a policy's table and the tables within it."""
    return list(_sections("policies.NAME", PolicySettings))


def kinds(family: str, *, with_installed: bool = True) -> list[Section]:
    """Return the kinds of a family such as "ranker", by default with installed plug-ins."""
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
    return Section(name, summary_of(part), settings)


def _sections(name: str, model: type[Settings]) -> Iterator[Section]:
    """Yield the section of a settings class, and then those of the tables nested in it."""
    settings, nested = [], list[Section]()
    for key, info in model.model_fields.items():
        added = [mark.settings_class() for mark in info.metadata if isinstance(mark, AddedTable)]
        inner = next(iter([*added, *_models_in(info.annotation)]), None)
        if key == getattr(model, "choice_field", None):
            meaning = "The ranker, or file.py:Class" if key == "ranker" else "file.py:Class"
            settings.append(Setting("kind", "kind", True, None, False, meaning))
        elif inner is None or info.description:
            settings.append(_setting(key, info))
        if inner:
            nested += _sections(f"{name}.{key}".lstrip("."), inner)
    yield Section(name, summary_of(model), settings)
    yield from nested


def _models_in(annotation: Any) -> Iterator[type[Settings]]:
    """Yield the settings classes that a type annotation mentions."""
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
    """Return a bound in its shortest exact form, such as 1e6."""
    short = f"{value:g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", short) if float(short) == value else str(value)


def _in_words(annotation: Any) -> str:
    """Return a type annotation in a user's words, such as "list (whole number)"."""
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
