"""A sweep's report, for the terminal and for report.html: its tables around its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from feedsim.measures import MetricSpec
from feedsim.registry import DATASETS
from feedsim.report import blocks, wording
from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, Tone, marked
from feedsim.report.labels import setting_label
from feedsim.report.report import Report
from feedsim.report.wording import MISSING, capitalised, number, per_cent, value_text, with_interval
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import Interval, clear_sign, clear_signs
from feedsim.studies.sweep.analysis import SweepView, span
from feedsim.studies.sweep.result import CellResult, Sweep, describe
from feedsim.studies.sweep.verdict import advice, is_tabled, verdict
from feedsim.studies.verdict import LIMIT_NOTES, Gain, limit_marks

_BRIEF_ROWS, _FULL_ROWS = 60, 1_000
_BRIEF_FINDINGS, _MOST_FAILURES = 3, 6
_FITTED = "Each cell is one fitted world. In your feed a gain can change size, or sign."


class _Layout(NamedTuple):
    """The size of a table of cells."""

    others: Sequence[MetricSpec]
    """The metrics that are shown beside the objective."""
    most_rows: int
    wide: bool


def report(sweep: Sweep) -> Report:
    view, scenario = SweepView(sweep.findings, sweep.scenario), sweep.scenario
    metrics = view.metrics(scenario.metrics.headline or ["ctr", "starved_share"])

    def pictures() -> Iterator[Picture]:
        from feedsim.report.style import with_caveat
        from feedsim.studies.sweep.figures import pictures

        for picture in pictures(view, metrics, lead=next(iter(brief), "")):
            with_caveat(picture.figure, _FITTED if scenario.log else "")
            yield picture

    others = [metric for metric in metrics if metric is not view.metric]
    beside = view.metrics(scenario.metrics.headline or ["starved_share"])
    beside = [m for m in beside if m is not view.metric][: 2 if len(view.goal.limits) > 1 else 1]
    brief = verdict(view, _BRIEF_FINDINGS)
    failures = [
        f"Failed: {view.describe(settings, view.labels)}: {error.splitlines()[-1]}"
        for settings, error in sweep.errors[:_MOST_FAILURES]
    ]
    details: list[Block] = []
    if (full := verdict(view)) != brief:
        details += [Heading("Every finding"), *map(Text, full)]
    details += [Heading("Every cell"), *_cell_tables(view, _Layout(others, _FULL_ROWS, wide=True))]
    if scenario.sweep and scenario.sweep.trade_off:
        details.append(_trade_off_table(view, scenario.sweep.trade_off))
    if failures:
        details.append(Heading("Failures"))
        details += [Code(describe(where), error) for where, error in sweep.errors[:_FULL_ROWS]]
    details += [Heading("The grid"), _grid_table(view), *blocks.metric_meanings(metrics)]
    varied = _varied(view) or list(view.labels)
    axes = wording.listed([f"the {setting_label(scenario, name)}" for name in varied])
    tables = _cell_tables(view, _Layout(beside, _BRIEF_ROWS, wide=False))
    if is_tabled(view):
        tables[:1] = _choices_table(view), replace(tables[0], title=tables[0].title or "Each cell")
    sought = f" Sought: {view.goal.in_words()}." if view.summary["answers"] else ""
    return Report(
        view.summary["title"],
        f"A sweep over {axes}.{sought}",
        tables,
        brief + failures,
        pictures,
        details=details,
        scenario=scenario,
        departures="That is before the sweep's changes, which are listed under “The grid”.",
        warnings=_dataset_warnings(view),
        to_apply=_to_apply(view),
    )


def _to_apply(view: SweepView) -> dict[str, dict[str, Any]]:
    """Return the keys and values behind each recommended option, by its label."""
    bundles, found = {axis["name"]: axis["bundles"] for axis in view.axes}, {}
    for where, decision in view.decisions.items():
        world, name = view.worlds[where], decision["recommended"]
        if name and name in world.labels:
            keys = found[world.labels[name]] = dict[str, Any]()
            for axis, value in world.options[name].settings.items():
                keys |= bundle[value] if (bundle := bundles[axis]) else {axis: value}
    return found


def _choices_table(view: SweepView) -> Table:
    """Return a row for each world, with its outcome and the gain of its most promising change."""
    chosen = {axis["name"] for axis in view.chosen}
    axes, rows = [name for name in _varied(view) if name not in chosen], list[Row]()
    for where, decision in list(view.decisions.items())[:_BRIEF_ROWS]:
        world, name = view.worlds[where], decision["candidate"] or ""
        outcome = advice(world, decision)
        if name and decision["outcome"] in ("keep", "unknown"):
            outcome += f"; best rival {world.labels.get(name, name)}"
        gain = Gain(decision["gain"], decision["means"][decision["baseline"]])
        sign = clear_sign(gain.gap) * view.goal.sign
        settings = [value_text(world.where[axis]) for axis in axes]
        tone: Tone = "strong" if decision["outcome"] == "change" else ""
        rows.append([*settings, Text(outcome, tone), marked(gain.text(view.metric.unit), sign)])
    headers = [*(capitalised(view.labels[axis]) for axis in axes), "What to do", _against(view)]
    note = "± is the 95% interval, paired by seed, and widened for picking the best in each world."
    if len(view.decisions) > len(rows):
        note += f" These are the first {len(rows)} worlds."
    return Table(headers, rows, note=note, text_columns=len(axes) + 1)


def _against(view: SweepView) -> str:
    baselines = {cell["baseline"] for cell in view.cells}
    return f"{view.metric.label} against {baselines.pop() if len(baselines) == 1 else 'baseline'}"


def _cell_tables(view: SweepView, layout: _Layout) -> list[Table]:
    """Return a row for each cell and policy or, if those are too many, for each cell's leader.

    A narrow table has room for two axes. With more, each line along the last axis gets a table.
    """
    axes = [name for name in view.labels if name in _varied(view)] or list(view.labels)
    outer = [] if layout.wide or len(axes) <= 2 else axes[:-1]
    inner = axes[len(outer) :]
    headers = [*(capitalised(view.labels[name]) for name in inner), "Policy"]
    if len(view.policies) > 1:
        headers.append(_against(view))
    headers += [metric.label for metric in (view.metric, *layout.others)]

    # A policy that the last axis leaves alone needs only one row in each line along that axis.
    steady = [] if layout.wide else _unaffected(view, axes[-1])
    count = sum(len(cell["policies"].keys() - steady) for cell in view.cells)
    if winners_only := count > layout.most_rows:
        steady = []

    def values(cell: CellResult, names: list[str]) -> list[str]:
        return [value_text(cell["settings"][name]) for name in names]

    tables, empty = [], [""] * len(inner)
    for _, group in groupby(view.cells[: layout.most_rows], lambda cell: values(cell, outer)):
        rows: list[Row] = []
        for _, line in groupby(group, lambda cell: values(cell, inner[:-1])):
            if rows:
                rows.append([])
            for place, cell in enumerate(line):
                for policy in () if place else steady:
                    labels = [*values(cell, inner[:-1]), "any"] if policy == steady[0] else empty
                    rows.append([*labels, policy, *_policy_row(view, cell, policy, layout)[1:]])
                labels = values(cell, inner)
                if cell["error"]:
                    blanks = [""] * (len(headers) - len(inner) - 1)
                    rows.append([*labels, Text("failed", "bad"), *blanks])
                for policy in cell["leaders"][:1] if winners_only else cell["policies"]:
                    if policy not in steady:
                        rows.append([*labels, *_policy_row(view, cell, policy, layout)])
                        labels = empty
        title = capitalised(view.in_words({name: cell["settings"][name] for name in outer}))
        tables.append(Table(headers, rows, title, text_columns=len(inner) + 1))
    return [*tables[:-1], replace(tables[-1], note=_note(view, winners_only, layout.most_rows))]


def _varied(view: SweepView) -> list[str]:
    return [axis["name"] for axis in view.summary["axes"] if axis["values"][1:]]


def _unaffected(view: SweepView, axis: str) -> list[str]:
    """Return the policies whose rows would be the same at every value of an axis, if not all."""
    affected = view.affected[axis]
    is_regular = all(
        list(cell["policies"]) == view.policies and cell["baseline"] not in affected
        for cell in view.cells
    )
    return (
        [name for name in view.policies if name not in affected] if is_regular and affected else []
    )


def _policy_row(view: SweepView, cell: CellResult, policy: str, layout: _Layout) -> Row:
    """Return a policy's name, its gain on the baseline, its objective, and its other metrics."""
    metrics, world, has_rivals = cell["policies"][policy], view.world_of(cell), view.policies[1:]
    standings = world.standings[world.name(cell, policy)]
    marks = limit_marks(view.goal, standings)
    by_limit = zip(view.goal.limits, standings, strict=True)
    broken = {limit.metric for limit, standing in by_limit if standing["state"] == "broken"}

    def value(metric: MetricSpec, has_interval: bool = False) -> Text:
        if (level := metrics.get(metric.name)) is None:
            return Text(MISSING)
        unit = metric.unit
        text = with_interval(level, unit) if has_interval else number(level["mean"], unit)
        return Text(marks.get(metric.name, "") + text, "bad" if metric.name in broken else "")

    name = Text(policy)
    if cell["rivals"][1:] and policy in cell["leaders"]:
        name = (
            Text(f"{policy}\u00a0=") if cell["leaders"][1:] else Text(f"{policy}\u00a0*", "strong")
        )
    row: Row = [name]
    if has_rivals and policy == cell["baseline"]:
        row.append("")
    elif has_rivals and view.metric.name in metrics:
        base = view.level(cell, cell["baseline"], view.metric)["mean"]
        gain = Gain(metrics[view.metric.name]["vs_baseline"], base).text(view.metric.unit)
        row.append(marked(gain, view.signs(cell)[policy] * view.goal.sign))
    elif has_rivals:
        row.append(Text(MISSING))
    row.append(value(view.metric, has_interval=layout.wide or not has_rivals))
    return row + [value(metric) for metric in layout.others]


def _note(view: SweepView, winners_only: bool, most_rows: int) -> str:
    notes = [f"{view.over_seeds('Means')}."]
    if len(view.policies) > 1:
        notes.append("Differences are paired. * wins its cell on these seeds; = may be best too.")
    if view.goal.limits:
        notes += LIMIT_NOTES.values()
    if days := sorted({cell["from_day"] for cell in view.cells} - {0}):
        notes.append(f"From day {days[0]} on." if len(days) == 1 else "From each switch on.")
    if winners_only:
        notes.append("Only each cell's leader is shown; cells.csv has everything.")
    if len(view.cells) > most_rows:
        notes.append(f"These are the first {most_rows:,} of {len(view.cells):,} cells.")
    return " ".join(notes)


def _trade_off_table(view: SweepView, spans: TradeOffSettings) -> Table:
    def texts(changes: dict[str, Interval]) -> dict[str, Text]:
        signs = clear_signs(changes, len(view.summary["seeds"]))
        return {name: marked(per_cent(change), signs[name]) for name, change in changes.items()}

    rows: list[Row] = []
    for cell in view.cells:
        short = texts({name: terms["short_term"] for name, terms in cell["trade_off"].items()})
        long = texts({name: terms["long_term"] for name, terms in cell["trade_off"].items()})
        settings = list(map(value_text, cell["settings"].values()))
        rows += [[*settings, name, short[name], long[name]] for name in short]
    periods = [span(spans.short_term_days, "First"), span(spans.long_term_days, "Last")]
    return Table(
        [*map(capitalised, view.labels.values()), "Policy", *periods],
        rows[:_FULL_ROWS],
        "Clicks against the baseline, early and late",
        f"summary.json has {len(rows) - _FULL_ROWS} more rows." if len(rows) > _FULL_ROWS else "",
        len(view.short) + 1,
    )


def _grid_table(view: SweepView) -> Table:
    rows = []
    for axis in view.summary["axes"]:
        label = capitalised(view.labels[axis["name"]])
        if bundles := axis["bundles"]:
            rows += [
                [f"{label}: {name}", describe(bundles[name]) or "as in the scenario"]
                for name in axis["values"]
            ]
        else:
            rows.append([label, f"{axis['name']} = {', '.join(map(value_text, axis['values']))}"])
    return Table(["Axis", "Keys and values"], rows, text_columns=2)


def _dataset_warnings(view: SweepView) -> list[str]:
    """Return the cells' warnings about their dataset, keeping the first of any that start alike."""
    alike: dict[str, list[str]] = {}
    for cell in view.cells:
        sections: list[Any] = [cell.get(table) for table in DATASETS if table in cell]
        for warning in (text for section in sections for text in section["warnings"]):
            where = view.describe(cell["settings"], view.labels)
            alike.setdefault(warning[:20], []).append(f"At {where}: {warning}")
    return [
        f"{first} The same holds in {wording.counted(len(rest), 'more cell')}." if rest else first
        for first, *rest in alike.values()
    ]
