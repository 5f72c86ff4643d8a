"""What feedsim offers, in the terminal and as JSON."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from feedsim.cli.reference import (
    FAMILY_KEYS,
    Section,
    default_text,
    kinds,
    policy_tables,
    world_tables,
)
from feedsim.metrics.definitions import METRICS
from feedsim.report.blocks import Row, Table, Text
from feedsim.report.report import Report
from feedsim.scenario.loading import bundled, read_tables

_LIVE_NOTE = "* can change in mid-run, by [[changes]]."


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


def _scenario_tables() -> list[Table]:
    rows = [[name, scenario["title"]] for name, scenario in _scenarios().items()]
    note = "Try: feedsim run death_spiral"
    return [Table(["Name", "Title"], rows, "Bundled scenarios", note, text_columns=2)]


def _table(title: str, sections: list[Section], note: str = "") -> Table:
    rows: list[Row] = []
    for section in sections:
        if section.name:
            rows.append([Text(section.name, "strong"), section.meaning])
        for setting in section.settings:
            key, default = f"  {setting.key}{'*' * setting.live}", default_text(setting)
            told = "" if default == "absent" else f" ({default})"
            rows.append([key, Text(f"{setting.meaning}{told}".strip(), "quiet")])
    return Table(["Name", "Meaning (default)"], rows, title, note, text_columns=2)


def _policy_tables() -> list[Table]:
    families = [
        _table(f'{family.capitalize()}s: {key} = "NAME"', kinds(family))
        for family, key in FAMILY_KEYS.items()
    ]
    return [*families, _table("The rest of a policy's table", policy_tables(), _LIVE_NOTE)]


def _metric_tables() -> list[Table]:
    rows = [[name, metric.meaning] for name, metric in METRICS.items()]
    return [Table(["Name", "Meaning"], rows, "Metrics", text_columns=2)]


_LISTS: dict[str, tuple[Callable[[], dict[str, Any]], Callable[[], list[Table]]]] = {
    "scenarios": (_scenarios, _scenario_tables),
    "policies": (_policies, _policy_tables),
    "metrics": (_metrics, _metric_tables),
    "settings": (
        lambda: _by_name(world_tables()),
        lambda: [_table("The world and the run", world_tables(), _LIVE_NOTE)],
    ),
}


def as_data(only: str | None) -> dict[str, Any]:
    return {name: data() for name, (data, _) in _LISTS.items() if only in (None, name)}


def report(only: str | None) -> Report:
    if only:
        return Report(answer=_LISTS[only][1]())
    hint = Text(
        "One list at a time: feedsim list scenarios, policies, metrics or settings.", "quiet"
    )
    # Scenarios come last, so that they are what stays on the screen.
    return Report(answer=[*_metric_tables(), *_policy_tables(), *_scenario_tables(), hint])
