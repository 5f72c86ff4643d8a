"""What feedsim offers, in the terminal and as JSON."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from feedsim.metrics.definitions import METRICS
from feedsim.report.terminal import Cell, Table, say, show
from feedsim.scenario.loading import bundled, read_tables
from feedsim.scenario.reference import (
    FAMILY_KEYS,
    Section,
    Setting,
    kinds,
    policy_tables,
    world_tables,
)

_LIVE_NOTE = "* can change in mid-run, by [[changes]]."


def default_text(setting: Setting) -> str:
    """The default as TOML."""
    if setting.default is None:
        return "required" if setting.required else "absent"
    return json.dumps(setting.default, ensure_ascii=False, default=str)


def _scenarios() -> dict[str, Any]:
    # Not validated, so that one which needs an extra is listed without it.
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


def _show_scenarios() -> None:
    rows = [[name, scenario["title"]] for name, scenario in _scenarios().items()]
    note = "Try: feedsim run death_spiral"
    show(Table(["Name", "Title"], rows, "Bundled scenarios", note, text_columns=2))


def _show_sections(title: str, sections: list[Section], note: str = "") -> None:
    rows: list[list[str | Cell]] = []
    for section in sections:
        if section.name:
            rows.append([Cell(section.name, "strong"), section.meaning])
        for setting in section.settings:
            key, default = f"  {setting.key}{'*' * setting.live}", default_text(setting)
            told = "" if default == "absent" else f" ({default})"
            rows.append([key, Cell(f"{setting.meaning}{told}".strip(), "quiet")])
    show(Table(["Name", "Meaning (default)"], rows, title, note, text_columns=2))


def _show_policies() -> None:
    for family, key in FAMILY_KEYS.items():
        _show_sections(f'{family.capitalize()}s: {key} = "NAME"', kinds(family))
        say()
    _show_sections("The rest of a policy's table", policy_tables(), _LIVE_NOTE)


def _show_settings() -> None:
    _show_sections("The world and the run", world_tables(), _LIVE_NOTE)


def _show_metrics() -> None:
    rows = [[name, metric.meaning] for name, metric in METRICS.items()]
    show(Table(["Name", "Meaning"], rows, "Metrics", text_columns=2))


_LISTS: dict[str, tuple[Callable[[], dict[str, Any]], Callable[[], None]]] = {
    "scenarios": (_scenarios, _show_scenarios),
    "policies": (_policies, _show_policies),
    "metrics": (_metrics, _show_metrics),
    "settings": (lambda: _by_name(world_tables()), _show_settings),
}


def as_data(only: str | None) -> dict[str, Any]:
    return {name: data() for name, (data, _) in _LISTS.items() if only in (None, name)}


def show_lists(only: str | None) -> None:
    if only:
        _LISTS[only][1]()
        return
    # Scenarios come last, so that they are what stays on the screen.
    for show_list in _show_metrics, _show_policies, _show_scenarios:
        show_list()
        say()
    say("One list at a time: feedsim list scenarios, policies, metrics or settings.", "quiet")
