"""A sweep's tables, for the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Final

from feedsim.measures import MetricSpec
from feedsim.report.blocks import Row, Table, Text, marked
from feedsim.report.wording import MISSING, difference, number, per_cent, value_text, with_interval
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import Estimate, Interval, clear_signs
from feedsim.studies.sweep.result import CellResult
from feedsim.studies.sweep.view import SweepView, over_seeds, span
from feedsim.studies.verdict import LIMIT_NOTES, limit_marks

_TERMS: Final = "short_term", "long_term"


def cells_tables(
    view: SweepView, others: Sequence[MetricSpec], most_rows: int, wide: bool
) -> list[Table]:
    """A row for each cell and policy or, if those are too many, for each cell's leader.

    A narrow table has room for two axes. With more, each line along the last gets its own.
    """
    winners_only = sum(len(cell["policies"]) for cell in view.cells) > most_rows
    compared, axes = len(view.policies) > 1, list(view.short)
    outer = [] if wide or len(axes) <= 2 else axes[:-1]
    inner = axes[len(outer) :]
    baselines = {cell["baseline"] for cell in view.cells}
    versus = [f"vs {baselines.pop() if len(baselines) == 1 else 'baseline'}"] * compared
    headers = [view.short[name] for name in inner]
    headers += ["Policy", view.metric.label, *versus, *(other.label for other in others)]

    def values(cell: CellResult, names: list[str]) -> list[str]:
        return [value_text(cell["settings"][name]) for name in names]

    tables = []
    for _, group in groupby(view.cells[:most_rows], lambda cell: values(cell, outer)):
        rows: list[Row] = []
        for _, line in groupby(group, lambda cell: values(cell, inner[:-1])):
            rows += [[]] * bool(rows)
            for cell in line:
                labels = values(cell, inner)
                for row in _policy_rows(view, cell, others, winners_only, wide):
                    rows.append([*labels, *row, *[""] * (len(headers) - len(inner) - len(row))])
                    labels = [""] * len(inner)
        title = view.describe({name: cell["settings"][name] for name in outer})
        tables.append(Table(headers, rows, title, text_columns=len(inner) + 1))
    return [*tables[:-1], replace(tables[-1], note=_note(view, winners_only, most_rows))]


def _policy_rows(
    view: SweepView, cell: CellResult, others: Sequence[MetricSpec], winners_only: bool, wide: bool
) -> Iterator[Row]:
    if cell["error"]:
        yield [Text("failed", "bad")]
    compared, signs = len(view.policies) > 1, view.signs(cell)
    for name in cell["leaders"][:1] if winners_only else cell["policies"]:
        metrics, mark = cell["policies"][name], ""
        marks = limit_marks(view.goal, view.world_of(cell).standings(cell, name))
        if cell["rivals"][1:] and name in cell["leaders"]:
            mark = " =" if cell["leaders"][1:] else " *"
        row: Row = [Text(name + mark, "strong" if mark == " *" else "")]
        row.append(_value(view.metric, metrics, marks, intervals=wide or not compared))
        if compared:
            row.append("" if name == cell["baseline"] else _gain(view, metrics, signs.get(name, 0)))
        yield row + [_value(other, metrics, marks, intervals=False) for other in others]


def _note(view: SweepView, winners_only: bool, most_rows: int) -> str:
    notes = [f"{over_seeds(view, 'Means')}."]
    if len(view.policies) > 1:
        notes.append("Differences are paired. * wins its cell; = may be the best too.")
    notes += LIMIT_NOTES.values() if view.goal.limits else []
    if days := sorted({cell["from_day"] for cell in view.cells} - {0}):
        notes.append(f"From day {days[0]} on." if len(days) == 1 else "From each switch on.")
    if winners_only:
        notes.append("Only each cell's leader is shown; cells.csv has everything.")
    if len(view.cells) > most_rows:
        notes.append(f"These are the first {most_rows:,} of {len(view.cells):,} cells.")
    return " ".join(notes)


def trade_off_table(view: SweepView, spans: TradeOffSettings, most_rows: int) -> Table:
    rows: list[Row] = []
    for cell in view.cells:
        short, long = (
            _changes({name: both[term] for name, both in cell["trade_off"].items()}, view)
            for term in _TERMS
        )
        settings = list(map(value_text, cell["settings"].values()))
        rows += [[*settings, name, short[name], long[name]] for name in short]
    terms = [span(spans.short_term_days, "First"), span(spans.long_term_days, "Last")]
    return Table(
        [*view.short.values(), "Policy", *terms],
        rows[:most_rows],
        "Clicks against the baseline, early and late",
        f"summary.json has {len(rows) - most_rows} more rows." if len(rows) > most_rows else "",
        len(view.short) + 1,
    )


def _value(
    metric: MetricSpec, metrics: dict[str, Estimate], marks: dict[str, str], intervals: bool
) -> Text:
    if (found := metrics.get(metric.name)) is None:
        return Text(MISSING)
    text = with_interval(found, metric.unit) if intervals else number(found["mean"], metric.unit)
    mark = marks.get(metric.name, "")
    return Text(mark + text, "bad" if mark == "! " else "")


def _gain(view: SweepView, metrics: dict[str, Estimate], sign: int) -> Text:
    if (found := metrics.get(view.metric.name)) is None:
        return Text(MISSING)
    better = 1 if view.summary["objective"]["higher_is_better"] else -1
    return marked(difference(found["vs_baseline"], view.metric.unit), sign * better)


def _changes(changes: dict[str, Interval], view: SweepView) -> dict[str, Text]:
    signs = clear_signs(changes, len(view.summary["seeds"]))
    return {name: marked(per_cent(change), signs[name]) for name, change in changes.items()}
