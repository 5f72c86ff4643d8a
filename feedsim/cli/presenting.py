"""What `run`, `compare` and `report` share: from a scenario to its table, figures and report."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from feedsim.scenario.scenario import Scenario
    from feedsim.studies.compare.result import Results


class Format(enum.StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


Formats = Annotated[
    list[Format] | None,
    typer.Option("--format", help="Save figures in this format as well as PNG. Repeatable."),
]
Animate = Annotated[
    bool, typer.Option("--animate", help="Also save the main curves as a GIF, day by day.")
]


@dataclass(frozen=True)
class Wishes:
    """What the user asked to see."""

    as_json: bool
    formats: Sequence[str] | None
    animate: bool
    no_plots: bool = False

    def __post_init__(self) -> None:
        from feedsim.errors import InputError

        if self.no_plots and (self.formats or self.animate):
            other = "--format" if self.formats else "--animate"
            raise InputError(f"--no-plots draws nothing, but {other} asks for pictures. Drop one.")


def simulate(
    scenario: "Scenario",
    wishes: Wishes,
    *,
    jobs: int | None,
    cluster: str | None,
    out: Path | None,
    log: bool,
) -> None:
    from feedsim.cli.progress import progress_bar
    from feedsim.report.wording import counted
    from feedsim.results.folders import NewFolder
    from feedsim.results.storage import save
    from feedsim.studies.compare.study import run

    if not scenario.title:
        # The saved copy is called scenario.toml, so `report` would not know the name.
        scenario = scenario.changed({"title": scenario.name})
    policies = "1 policy" if (count := len(scenario.policies)) == 1 else f"{count} policies"
    label = f"Simulating {policies} on {counted(scenario.seeds, 'seed')}"
    with NewFolder(scenario.name, out) as folder, progress_bar(label) as on_progress:
        path = folder.draft / "log.parquet" if log else None
        results = run(scenario, jobs=jobs, cluster=cluster, log=path, on_progress=on_progress)
        save(results, folder.draft)
    # The numbers are safe before any drawing starts, so that a failure there loses nothing.
    present(results, folder.path, wishes)


def present(results: "Results", folder: Path, wishes: Wishes) -> None:
    from feedsim.report import terminal
    from feedsim.results.storage import to_json
    from feedsim.studies.compare import report

    if not wishes.as_json:
        report.show(results)
        terminal.say()
    try:
        pictures = {} if wishes.no_plots else report.draw(results, folder, wishes.formats or ())
        report.page(results, pictures).save(folder)
        if wishes.animate:
            report.animate(results, folder)
    except BaseException:
        hint = "The numbers are saved. To draw the rest, run: feedsim report"
        terminal.say_path(hint, folder, stderr=True)
        raise
    if wishes.as_json:
        print(to_json(results.summary))
    terminal.say_path("Results:", folder, stderr=wishes.as_json)
    terminal.say_path("Report: ", folder / "report.html", stderr=wishes.as_json)
