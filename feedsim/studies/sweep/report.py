"""A sweep in the terminal, and as report.html."""

from collections.abc import Sequence

from feedsim.report.page import Page
from feedsim.report.terminal import Table, say, say_path, show
from feedsim.scenario.scenario import Scenario
from feedsim.studies.sweep.result import Sweep, describe, value_text
from feedsim.studies.sweep.tables import cells_tables, trade_off_table
from feedsim.studies.sweep.verdict import goal, verdict
from feedsim.studies.sweep.view import Layout

_TERMINAL_ROWS, _PAGE_ROWS = 60, 1_000
_TERMINAL_FINDINGS = 6
_USUAL_METRICS = ("ctr", "starved_share")


def show_sweep(sweep: Sweep, scenario: Scenario) -> None:
    layout = Layout(sweep.summary)
    say(sweep.summary["title"], "strong")
    say(_question(layout))
    others = layout.metrics(scenario.metrics.headline or ["starved_share"])
    others = [metric for metric in others if metric is not layout.metric]
    others = others[: 2 if len(layout.limits) > 1 else 1]
    for table in cells_tables(layout, others, _TERMINAL_ROWS, wide=False):
        say()
        show(table)
    for paragraph in verdict(layout, _TERMINAL_FINDINGS):
        say()
        say(paragraph)
    for settings, error in sweep.errors[:_TERMINAL_FINDINGS]:
        say()
        say(f"Failed: {layout.describe(settings)}: {error.splitlines()[-1]}", "bad")
    say()
    say_path("Report:", sweep.folder / "report.html")


def write_report(
    sweep: Sweep, scenario: Scenario, *, plots: bool = True, formats: Sequence[str] = ()
) -> None:
    """Write report.html and the figures into the sweep's folder."""
    layout = Layout(sweep.summary)
    metrics = layout.metrics(scenario.metrics.headline or _USUAL_METRICS)
    page = Page(sweep.summary["title"], _question(layout))
    if findings := verdict(layout):
        page.verdict(findings)
    if lesson := scenario.lesson:
        page.terms({"The question": lesson.question, "Predict first": lesson.predict})
    if plots:
        # Matplotlib takes a second to load.
        from feedsim.report.style import font_advice, save
        from feedsim.studies.sweep.figures import drawings

        for name, description, figure in drawings(layout, scenario, metrics):
            page.figure(save(figure, sweep.folder / name, formats), description, description)
        texts = [sweep.summary["title"], *layout.policies, *layout.slices([])]
        if advice := font_advice(texts):
            say(advice, stderr=True)
    if lesson:
        page.terms({"What to notice": lesson.notice, "What to try": lesson.try_next})

    page.heading("Every cell")
    others = [metric for metric in metrics if metric is not layout.metric]
    for table in cells_tables(layout, others, _PAGE_ROWS, wide=True):
        page.table(table)
    if scenario.sweep and scenario.sweep.trade_off:
        page.table(trade_off_table(layout, scenario.sweep.trade_off, _PAGE_ROWS))
    if sweep.errors:
        page.heading("Failures")
        for settings, error in sweep.errors[:_PAGE_ROWS]:
            page.code(describe(settings), error)
    page.heading("The grid")
    page.table(_grid_table(layout))
    page.metric_meanings(metric.name for metric in metrics)
    page.scenario(scenario)
    page.save(sweep.folder)


def _question(layout: Layout) -> str:
    axes = " × ".join(axis["name"] for axis in layout.summary["axes"])
    sought = f" Sought: {goal(layout)}." if layout.summary["answers"] else ""
    return f"A sweep over {axes}.{sought}"


def _grid_table(layout: Layout) -> Table:
    rows = []
    for axis in layout.summary["axes"]:
        if bundles := axis["bundles"]:
            rows += [
                [f"{axis['name']}: {name}", describe(bundles[name]) or "as in the scenario"]
                for name in axis["values"]
            ]
        else:
            rows.append([axis["name"], ", ".join(map(value_text, axis["values"]))])
    return Table(["Axis", "Values"], rows, text_columns=2)
