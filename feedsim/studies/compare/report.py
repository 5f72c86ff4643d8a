"""A plain run's results: in the terminal, as figure files, and as report.html."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from feedsim.report import terminal, wording
from feedsim.report.page import Page
from feedsim.results.folders import whole_file
from feedsim.studies.compare import tables
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.verdict import verdict
from feedsim.studies.random_traffic import report as offline

Pictures = Mapping[str, tuple[bytes, str]]
"""By name, each picture and its title."""

_PAGE_WIDTH = 150


def show(results: Results) -> None:
    """Print the table and the verdict."""
    terminal.say(wording.title(results.scenario), "strong")
    for found, paragraphs in _answers(results, terminal.console().width):
        for table in found:
            terminal.say()
            terminal.show(table)
        for number, paragraph in enumerate(paragraphs):
            terminal.say()
            terminal.say(paragraph, "" if number else "strong")


def _answers(results: Results, width: int) -> list[tuple[list[terminal.Table], list[str]]]:
    """Tables with their verdict. The last pair answers the scenario's own question."""
    answers = [(tables.comparison(results, width), verdict(results))]
    if "offline" in results.summary:
        answers.append((offline.tables(results), offline.verdict(results)))
    return answers


def draw(results: Results, folder: Path, formats: Sequence[str] = ()) -> Pictures:
    """Save every figure as a PNG, and in these other formats."""
    # Matplotlib is slow to import, and --no-plots does without it.
    from feedsim.report import style
    from feedsim.studies.compare.figures import each_figure

    if advice := style.font_advice([wording.title(results.scenario), *results.scenario.policies]):
        terminal.say(advice, stderr=True)
    return {
        name: (style.save(figure, folder / name, formats), str(figure.get_label()))
        for name, figure in each_figure(results)
    }


def animate(results: Results, folder: Path) -> None:
    from feedsim.studies.compare.charts.animation import animation

    with whole_file(folder / "animation.gif") as draft:
        draft.write_bytes(animation(results))


def page(results: Results, pictures: Pictures) -> Page:
    scenario, lesson = results.scenario, results.scenario.lesson
    report = Page(wording.title(scenario), wording.scope(scenario))
    if lesson:
        report.terms({"The question": lesson.question, "Predict first": lesson.predict})
    for number, (found, paragraphs) in enumerate(reversed(_answers(results, _PAGE_WIDTH))):
        report.verdict(paragraphs)
        if "main" in pictures and not number:
            report.figure(*pictures["main"])
        for table in found:
            report.table(table)
    if lesson and (lesson.notice or lesson.try_next):
        report.heading("The lesson")
        report.paragraph("From the scenario's file, and written for its own settings.", "quiet")
        report.terms({"What to notice": lesson.notice, "What to try": lesson.try_next})
    if others := [name for name in pictures if name not in ("main", "baseline_only")]:
        report.heading("A closer look")
        for name in others:
            report.figure(*pictures[name])
    report.heading("Every metric")
    report.table(tables.every_metric(results))
    report.metric_meanings(name for name in results.metrics if tables.measured(results, name))
    report.scenario(scenario)
    return report
