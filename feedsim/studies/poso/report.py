"""The terminal output and the report of `feedsim poso`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from feedsim.report import terminal
from feedsim.report.page import Page
from feedsim.results.damage import refusing, whole
from feedsim.studies.poso import tables
from feedsim.studies.poso.result import GROUPS, PosoResults, open_poso

_TITLE = "What POSO does"
_TERMS = {
    "New user": "One who had been shown under 100 items when the request was served",
    "GAUC": "Each user's AUC, weighted by their rows. It cannot see an error that all of a user's "
    "rows share, such as too low a like rate",
    "Log loss": "The mean of −ln(the chance that was given to what happened)",
    "Calibration": "Predicted ÷ observed events; 1 is right",
    "Finish, like": "Predicted and scored on clicked rows only",
}


def redraw(folder: Path, formats: Sequence[str] = ()) -> None:
    results = open_poso(folder)
    with refusing(folder), whole("summary.json"):
        present(results, folder, formats, plots=True, quiet=False)


def present(
    results: PosoResults, folder: Path, formats: Sequence[str], *, plots: bool, quiet: bool
) -> None:
    summary = results.summary
    shown = [tables.overview(summary, group) for group in GROUPS]
    shown += filter(None, [tables.control(summary)])
    if not quiet:
        terminal.say(_TITLE, "strong")
        terminal.say(tables.scope(summary))
        for table in shown:
            terminal.say()
            terminal.show(table)
        terminal.say()
        terminal.say("\n".join(tables.verdict(summary)) + "\n")

    page = Page(_TITLE, tables.scope(summary))
    page.verdict(tables.verdict(summary))
    for table in shown:
        page.table(table)
    if plots:
        _draw(summary, folder, formats, page)
    page.heading("The variants")
    page.table(tables.networks(summary))
    page.heading("Task by task")
    for group in GROUPS:
        for task in tables.TASKS:
            page.table(tables.by_task(summary, group, task))
    page.heading("Terms")
    page.terms(_TERMS)
    page.code("scenario.toml, with every default filled in", results.scenario.to_toml())
    page.save(folder)
    terminal.say_path("Results:", folder, stderr=quiet)
    terminal.say_path("Report: ", folder / "report.html", stderr=quiet)


def _draw(summary: tables.Summary, folder: Path, formats: Sequence[str], page: Page) -> None:
    from feedsim.report import style
    from feedsim.studies.poso import figures

    drawings: dict[str, Callable[[tables.Summary], Any]] = {}
    if len(summary["networks"]) > 1:
        drawings["gains"] = figures.gains
    drawings |= {"behaviour": figures.behaviour, "submergence": figures.submergence}
    for variant, stem in ("poso", "gates"), ("poso_item_age", "item_gates"):
        if variant in summary["gates"]:
            drawings[stem] = partial(figures.gates, variant=variant)
    for stem, draw in drawings.items():
        figure = draw(summary)
        page.figure(style.save(figure, folder / stem, formats), figure.get_label())
