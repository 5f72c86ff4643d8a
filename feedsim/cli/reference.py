"""The manual's reference pages on settings and metrics, generated from the code.

`python -m feedsim.cli.reference FOLDER` writes them.
"""

import pkgutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from feedsim.cli.listing import (
    FAMILY_KEYS,
    Section,
    default_text,
    kinds,
    policy_tables,
    world_tables,
)
from feedsim.metrics.definitions import METRICS
from feedsim.registry import DATASETS
from feedsim.scenario.limits import MOST_BYTES, MOST_IMPRESSIONS
from feedsim.scenario.loading import MOST_FILE_BYTES
from feedsim.scenario.schema import MOST_DAYS

REGENERATE = "python -m feedsim.cli.reference docs/reference"
_GENERATED = f"<!-- Generated from the code. To renew it: {REGENERATE} -->"
_ARRAYS_OF_TABLES = ("changes", "sliders")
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


def settings_page() -> str:
    """Return the Markdown of the page on settings."""
    parts = ["# Settings", _GENERATED, _SETTINGS_INTRODUCTION, "## Limits", _limits_table()]
    top, *tables = world_tables()
    parts += ["## The run", _settings_table(top), "## Tables"]
    for section in tables:
        name = f"[{section.name}]" if section.name in _ARRAYS_OF_TABLES else section.name
        parts += [f"### `[{name}]`", section.meaning, _settings_table(section)]
    parts.append("## Policies")
    for section in policy_tables():
        parts += [f"### `[{section.name}]`", section.meaning, _settings_table(section)]
    for family, key in FAMILY_KEYS.items():
        beside = "Its settings stand beside that key."
        table = f'With settings: `{key} = {{ kind = "NAME", ... }}`.'
        parts.append(f"## {family.capitalize()}s")
        parts.append(f'Chosen by `{key} = "NAME"`. {beside if key == "kind" else table}')
        for section in kinds(family, with_installed=False):
            parts += [f"### `{section.name}`", section.meaning, _settings_table(section)]
    return _page(parts)


def metrics_page() -> str:
    """Return the Markdown of the page on metrics."""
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


def _limits_table() -> str:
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


def _settings_table(section: Section) -> str:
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
