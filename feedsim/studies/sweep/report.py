"""A sweep's answer, as a report."""

from collections.abc import Iterator
from typing import Any

from feedsim.registry import DATASETS
from feedsim.report.blocks import Block, Code, Heading, Picture, Table, Text, metric_meanings
from feedsim.report.report import Report
from feedsim.report.wording import value_text
from feedsim.studies.sweep.result import Sweep, describe
from feedsim.studies.sweep.tables import cells_tables, trade_off_table
from feedsim.studies.sweep.verdict import verdict
from feedsim.studies.sweep.view import SweepView

_BRIEF_ROWS, _FULL_ROWS = 60, 1_000
_BRIEF_FINDINGS = 6


def report(sweep: Sweep) -> Report:
    view, scenario = SweepView(sweep.findings, sweep.scenario), sweep.scenario
    metrics = view.metrics(scenario.metrics.headline or ["ctr", "starved_share"])

    def pictures() -> Iterator[Picture]:
        from feedsim.studies.sweep.figures import pictures

        return pictures(view, scenario, metrics)

    beside = view.metrics(scenario.metrics.headline or ["starved_share"])
    beside = [metric for metric in beside if metric is not view.metric]
    brief = verdict(view, _BRIEF_FINDINGS)
    failures = [
        f"Failed: {view.describe(settings)}: {error.splitlines()[-1]}"
        for settings, error in sweep.errors[:_BRIEF_FINDINGS]
    ]
    details: list[Block] = []
    if (full := verdict(view)) != brief:
        details += [Heading("Every finding"), *map(Text, full)]
    others = [metric for metric in metrics if metric is not view.metric]
    details += [Heading("Every cell"), *cells_tables(view, others, _FULL_ROWS, wide=True)]
    if scenario.sweep and scenario.sweep.trade_off:
        details.append(trade_off_table(view, scenario.sweep.trade_off, _FULL_ROWS))
    if failures:
        details.append(Heading("Failures"))
        details += [Code(describe(where), error) for where, error in sweep.errors[:_FULL_ROWS]]
    details += [Heading("The grid"), _grid_table(view), *metric_meanings(metrics)]
    return Report(
        view.summary["title"],
        _question(view),
        cells_tables(
            view, beside[: 2 if len(view.goal.limits) > 1 else 1], _BRIEF_ROWS, wide=False
        ),
        brief + failures,
        pictures,
        details=details,
        scenario=scenario,
        departures="That is before the sweep's changes, which are listed under “The grid”.",
        warnings=_dataset_warnings(view),
    )


def _dataset_warnings(view: SweepView) -> list[str]:
    """Those that begin alike are told once, for the first cell that has one."""
    found: dict[str, list[str]] = {}
    for cell in view.cells:
        sections: list[Any] = [cell.get(table) for table in DATASETS if table in cell]
        for warning in (text for section in sections for text in section["warnings"]):
            where = f"At {view.describe(cell['settings'])}"
            found.setdefault(warning[:20], []).append(f"{where}: {warning}")
    return [
        first + f" So it is in {len(rest)} more." * bool(rest) for first, *rest in found.values()
    ]


def _question(view: SweepView) -> str:
    axes = " × ".join(axis["name"] for axis in view.summary["axes"])
    sought = f" Sought: {view.goal.in_words()}." if view.summary["answers"] else ""
    return f"A sweep over {axes}.{sought}"


def _grid_table(view: SweepView) -> Table:
    rows = []
    for axis in view.summary["axes"]:
        if bundles := axis["bundles"]:
            rows += [
                [f"{axis['name']}: {name}", describe(bundles[name]) or "as in the scenario"]
                for name in axis["values"]
            ]
        else:
            rows.append([axis["name"], ", ".join(map(value_text, axis["values"]))])
    return Table(["Axis", "Values"], rows, text_columns=2)
