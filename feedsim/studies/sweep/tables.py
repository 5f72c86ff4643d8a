"""A sweep's tables, for the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from feedsim.measures import Metric
from feedsim.report.numbers import MISSING, difference, direction, number, with_interval
from feedsim.report.terminal import Cell, Table
from feedsim.scenario.sweep import Limit, TradeOffSettings
from feedsim.statistics import Estimate, Interval
from feedsim.studies.sweep.result import CellResult, value_text
from feedsim.studies.sweep.view import Layout, over_seeds, per_cent, span

Row = list[str | Cell]


def cells_tables(
    layout: Layout, others: Sequence[Metric], most_rows: int, wide: bool
) -> list[Table]:
    """A row for each cell and policy or, if those are too many, for each cell's leader.

    A narrow table has room for two axes. With more, each line along the last gets its own.
    """
    winners_only = sum(len(cell["policies"]) for cell in layout.cells) > most_rows
    compared, axes = len(layout.policies) > 1, list(layout.short)
    outer = [] if wide or len(axes) <= 2 else axes[:-1]
    inner = axes[len(outer) :]
    baselines = {cell["baseline"] for cell in layout.cells}
    versus = [f"vs {baselines.pop() if len(baselines) == 1 else 'baseline'}"] * compared
    headers = [layout.short[name] for name in inner]
    headers += ["Policy", layout.metric.label, *versus, *(other.label for other in others)]

    def values(cell: CellResult, names: list[str]) -> list[str]:
        return [value_text(cell["settings"][name]) for name in names]

    tables = []
    for _, group in groupby(layout.cells[:most_rows], lambda cell: values(cell, outer)):
        rows: list[Row] = []
        for _, line in groupby(group, lambda cell: values(cell, inner[:-1])):
            rows += [[]] * bool(rows)
            for cell in line:
                labels = values(cell, inner)
                for row in _policy_rows(layout, cell, others, winners_only, wide):
                    rows.append([*labels, *row, *[""] * (len(headers) - len(inner) - len(row))])
                    labels = [""] * len(inner)
        title = layout.describe({name: cell["settings"][name] for name in outer})
        tables.append(Table(headers, rows, title, text_columns=len(inner) + 1))
    return [*tables[:-1], replace(tables[-1], note=_note(layout, winners_only, most_rows))]


def _policy_rows(
    layout: Layout, cell: CellResult, others: Sequence[Metric], winners_only: bool, wide: bool
) -> Iterator[Row]:
    if cell["error"]:
        yield [Cell("failed", "bad")]
    compared = len(layout.policies) > 1
    for name in cell["leaders"][:1] if winners_only else cell["policies"]:
        metrics, mark = cell["policies"][name], ""
        if cell["rivals"][1:] and name in cell["leaders"]:
            mark = " =" if cell["leaders"][1:] else " *"
        row: Row = [Cell(name + mark, "strong" if mark == " *" else "")]
        row.append(_value(layout, layout.metric, metrics, intervals=wide or not compared))
        if compared:
            row.append("" if name == cell["baseline"] else _gain(layout, metrics))
        yield row + [_value(layout, other, metrics, intervals=False) for other in others]


def _note(layout: Layout, winners_only: bool, most_rows: int) -> str:
    notes = [f"{over_seeds(layout, 'Means')}."]
    if len(layout.policies) > 1:
        notes.append("Differences are paired. * wins its cell; = may be the best too.")
    notes += ["! breaks a limit."] * bool(layout.limits)
    if days := sorted({cell["from_day"] for cell in layout.cells} - {0}):
        notes.append(f"From day {days[0]} on." if len(days) == 1 else "From each switch on.")
    if winners_only:
        notes.append("Only each cell's leader is shown; cells.csv has everything.")
    if len(layout.cells) > most_rows:
        notes.append(f"These are the first {most_rows:,} of {len(layout.cells):,} cells.")
    return " ".join(notes)


def trade_off_table(layout: Layout, spans: TradeOffSettings, most_rows: int) -> Table:
    rows: list[Row] = [
        [
            *map(value_text, cell["settings"].values()),
            name,
            _change(both["short_term"]),
            _change(both["long_term"]),
        ]
        for cell in layout.cells
        for name, both in cell["trade_off"].items()
    ]
    terms = [span(spans.short_term_days, "First"), span(spans.long_term_days, "Last")]
    return Table(
        [*layout.short.values(), "Policy", *terms],
        rows[:most_rows],
        "Clicks against the baseline, early and late",
        f"summary.json has {len(rows) - most_rows} more rows." if len(rows) > most_rows else "",
        len(layout.short) + 1,
    )


def _value(layout: Layout, metric: Metric, metrics: dict[str, Estimate], intervals: bool) -> Cell:
    if (found := metrics.get(metric.name)) is None:
        return Cell(MISSING)
    text = with_interval(found, metric.unit) if intervals else number(found["mean"], metric.unit)
    limits = [Limit(**limit) for limit in layout.limits if limit["metric"] == metric.name]
    if all(limit.allows(found["mean"]) for limit in limits):
        return Cell(text)
    return Cell(f"! {text}", "bad")


def _gain(layout: Layout, metrics: dict[str, Estimate]) -> Cell:
    if (found := metrics.get(layout.metric.name)) is None:
        return Cell(MISSING)
    gap, sign = found["vs_baseline"], 1 if layout.summary["objective"]["higher_is_better"] else -1
    return Cell(difference(gap, layout.metric.unit), _tone(direction(gap) * sign))


def _change(change: Interval) -> Cell:
    return Cell(per_cent(change), _tone(direction(change)))


def _tone(sign: int) -> str:
    return {1: "good", 0: "", -1: "bad"}[sign]
