"""Printing an A/B study, and drawing its files."""

from collections.abc import Sequence
from pathlib import Path

from feedsim.report import terminal
from feedsim.report.page import Page
from feedsim.studies.abtest import report as text
from feedsim.studies.abtest.result import MEASURES, AbResults, open_abtest

_DESIGNS = {
    text.TRUTH: "Two whole worlds with the same past and the same luck, one under each policy.",
    text.LABELS["user"]: "Each user is served by their arm's policy. The arms share the item "
    "counts, so whatever one finds out, the other can use.",
    text.LABELS["creator"]: "Both policies rank all items for every request, and each item is "
    "placed by the rank that its creator's arm gave it. The arms compete for the same slots.",
    text.LABELS["both"]: "An arm's users see only its own creators' items. The arms no longer "
    "meet, but each has only a part of the catalogue to choose from.",
}


def redraw(folder: Path, formats: Sequence[str] = ()) -> None:
    present(open_abtest(folder), folder, formats)


def present(
    results: AbResults,
    folder: Path,
    formats: Sequence[str] = (),
    *,
    plots: bool = True,
    quiet: bool = False,
) -> None:
    """Print the table, and write the figure and report.html. `quiet` leaves stdout alone."""
    title, table, verdict = text.title(results), text.table(results), text.verdict(results)
    if not quiet:
        terminal.say(title, "strong")
        terminal.say(text.scope(results))
        terminal.say()
        terminal.show(table)
        for number, paragraph in enumerate(verdict):
            terminal.say()
            terminal.say(paragraph, "" if number else "strong")
        terminal.say()

    page = Page(title, text.scope(results))
    page.verdict(verdict)
    if plots:
        page.figure(_draw(results, folder, formats), "Each design's estimate beside the truth")
    page.table(table)
    page.heading("The designs")
    page.terms(_DESIGNS)
    page.heading("What the metrics mean")
    page.terms(dict(MEASURES[metric] for metric in results.truth))
    page.scenario(results.scenario)
    page.save(folder)
    terminal.say_path("Results:", folder, stderr=quiet)
    terminal.say_path("Report: ", folder / "report.html", stderr=quiet)


def _draw(results: AbResults, folder: Path, formats: Sequence[str]) -> bytes:
    # Matplotlib is slow to import, and --no-plots does without it.
    from feedsim.report import style
    from feedsim.studies.abtest.figure import figure

    if advice := style.font_advice(results.scenario.policies):
        terminal.say(advice, stderr=True)
    return style.save(figure(results), folder / "abtest", formats)
