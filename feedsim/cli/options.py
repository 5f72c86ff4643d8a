"""The options that commands share, with the code that carries them out.

Each dataclass is a group of options: a command's parameter of that type stands for all its fields.
Slow modules are imported only once a command runs, so that `--help` is instant.
"""

import argparse
import dataclasses
import enum
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feedsim.errors import InputError
from feedsim.files import to_json

if TYPE_CHECKING:
    from feedsim.report.report import Report
    from feedsim.results.result import Result
    from feedsim.runner.execute import Execution
    from feedsim.scenario.scenario import Scenario
    from feedsim.studies.study import R, Study


class Format(enum.StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a bundled scenario's name.")
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Set a dotted key to a TOML value; `off` removes it."
    ),
]
NoPlots = Annotated[bool, typer.Option("--no-plots", help="Draw no figures.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Animate = Annotated[
    bool, typer.Option("--animate", help="Also save the main curves as a GIF, day by day.")
]


@dataclass(frozen=True)
class OutputOptions:
    """The options that say how results are printed and drawn."""

    no_plots: NoPlots = False
    formats: Annotated[
        list[Format] | None,
        typer.Option("--format", help="Save figures in this format as well as PNG. Repeatable."),
    ] = None
    as_json: Json = False

    def refuse_conflicts(self, animate: bool) -> None:
        if self.no_plots and (self.formats or animate):
            other = "--format" if self.formats else "--animate"
            raise InputError(f"--no-plots draws nothing, but {other} asks for pictures. Drop one.")

    def present(self, result: "Result", animate: bool = False, jobs: int | None = None) -> "Report":
        """Print saved results, draw their figures and report.html, and return the report."""
        from feedsim.report.terminal import say, say_path
        from feedsim.runner.cores import run_in_forks

        report, folder = result.report(), result.folder
        assert folder is not None
        if animate and not report.animation:
            raise InputError(f"--animate needs a plain run, but {folder} holds another study.")
        if not self.as_json:
            report.show()
            say()
        try:
            report.save(
                folder,
                self.formats or (),
                plots=not self.no_plots,
                animate=animate,
                share_out=partial(run_in_forks, jobs=jobs),
            )
        except BaseException:
            hint = "The numbers are saved. To draw the rest, run: feedsim report"
            say_path(hint, folder, stderr=True)
            raise
        if self.as_json:
            print(to_json(result.summary))
        say_path("Results:", folder, stderr=self.as_json)
        say_path("Report: ", folder / "report.html", stderr=self.as_json)
        return report


@dataclass(frozen=True)
class WorkerOptions:
    """The options that say where runs are made."""

    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Processes. Default: one a core, if they fit in memory."),
    ] = None
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler instead."),
    ] = None

    def execution(self) -> "Execution":
        """Return an `Execution` on these workers that shows its progress in the terminal."""
        from feedsim.report.terminal import progress_bar, say_path
        from feedsim.runner.execute import Execution

        return Execution(self.jobs, self.cluster, progress_bar, partial(say_path, stderr=True))


@dataclass(frozen=True)
class GoalOptions:
    """The options that set the objective and its limits."""

    maximize: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Choose for most of this. Default: clicks.")
    ] = None
    minimize: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Or for least of this.")
    ] = None
    limits: Annotated[
        list[str] | None,
        typer.Option(
            "--limit",
            metavar="LIMIT",
            help='What the choice must meet, in quotes: "starved_share<10%". Repeatable.',
        ),
    ] = None

    def applied_to(self, scenario: "Scenario", table: str = "objective") -> "Scenario":
        """Return the scenario with whichever of these options were given set in that table."""
        from feedsim.scenario.keys import OFF

        values: dict[str, Any] = {}
        if self.maximize is not None and self.minimize is not None:
            raise InputError("Give --maximize or --minimize, not both. Make the other a --limit.")
        if self.maximize is not None or self.minimize is not None:
            values |= {f"{table}.maximize": self.maximize, f"{table}.minimize": self.minimize}
        if self.limits:
            values[f"{table}.limits"] = [text for text in self.limits if text != OFF]
        return scenario.changed(values) if values else scenario


def _count(text: str) -> int:
    if text == "auto":
        raise typer.BadParameter("auto is for run, compare and tune. Give a number.")
    if not text.isdecimal() or not int(text):
        raise typer.BadParameter(f"{text!r} is not a whole number from 1 up.")
    return int(text)


@dataclass(frozen=True)
class StudyOptions(OutputOptions, WorkerOptions):
    """The options of every command that simulates a study and saves it."""

    assignments: Set = None
    seeds: Annotated[
        int | None,
        typer.Option(parser=_count, metavar="N", help="Repetitions. Default: the scenario's."),
    ] = None
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Results folder, or one to resume. Default: new, under outputs/."
        ),
    ] = None
    reuse: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An earlier study, whose runs are taken if they hold."),
    ] = None
    log: Annotated[bool, typer.Option("--log", help="Also save every impression.")] = False

    def load(self, name: str, kinds: Iterable[str] = ()) -> "Scenario":
        """Load a scenario as `load_scenario` does, with this command's --set and --seeds."""
        return load_scenario(name, self.assignments, self.seeds, kinds)

    def run_study(self, study: "Study[R]", animate: bool = False) -> "R":
        """Run a study, save its result, and then print and draw it."""
        from feedsim.report.terminal import say_path
        from feedsim.runner.saved import SavedRuns
        from feedsim.studies.verdict import MoreSeeds

        self.refuse_conflicts(animate)
        execution = dataclasses.replace(self.execution(), reused=SavedRuns.to_reuse(self.reuse))
        result = study.run_into(self.out, execution, self.log)
        if result.is_interrupted:  # The user does not want to wait for figures.
            dataclasses.replace(self, no_plots=True).present(result)
            return result
        verdict = self.present(result, animate, self.jobs).verdict
        if needed := [line.needed for line in verdict if isinstance(line, MoreSeeds)]:
            command = _same_command(*self._more_seeds(max(needed)), "--reuse", str(result.folder))
            say_path("To add seeds to these runs:", command, stderr=self.as_json)
        return result

    def _more_seeds(self, needed: int) -> list[str]:
        return ["--seeds", str(needed)]


@dataclass(frozen=True)
class RaceOptions(StudyOptions):
    """The options of a study that can add seeds until its decision is settled."""

    seeds: Annotated[
        Any,
        typer.Option(
            parser=lambda text: text if text == "auto" else _count(text),
            metavar="N|auto",
            help="Repetitions, or auto to add them until the answer is settled. Default: the "
            "scenario's.",
        ),
    ] = None
    max_seeds: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="The limit of --seeds auto. Default: 100."),
    ] = None

    def load(self, name: str, kinds: Iterable[str] = ()) -> "Scenario":
        seeds = None if self.seeds == "auto" else self.seeds
        return load_scenario(name, self.assignments, seeds, kinds)

    def most_seeds(self) -> int | None:
        """Return the most seeds that the race may use, or None if there is to be no race."""
        from feedsim.studies.race import most_seeds

        return most_seeds(self.seeds, self.max_seeds)

    def _more_seeds(self, needed: int) -> list[str]:
        from feedsim.studies.race import USUAL_MOST_SEEDS

        # A tuning's trials run on the scenario's seeds, which must stay for them to be reused.
        kept = ["--set", f"seeds={self.seeds}"] if isinstance(self.seeds, int) else []
        limit = ["--max-seeds", str(needed)] if needed > USUAL_MOST_SEEDS else []
        return [*(kept if sys.argv[1] == "tune" else []), "--seeds", "auto", *limit]


def _same_command(*options: str) -> str:
    """Return the command that is running, with these options in place of its seeds and folders."""
    from feedsim.report.terminal import for_shell

    replaced = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in "--seeds", "--max-seeds", "--out", "--reuse":
        replaced.add_argument(name)
    _, kept = replaced.parse_known_args(sys.argv[1:])
    return " ".join(map(for_shell, ["feedsim", *kept, *options]))


def load_scenario(
    name: str, assignments: list[str] | None, seeds: int | None = None, kinds: Iterable[str] = ()
) -> "Scenario":
    """Load a scenario with --set and --seeds applied. Built-in `kinds` are added as policies."""
    from feedsim.metrics.definitions import metrics_of
    from feedsim.scenario.keys import parse_assignment, parse_value
    from feedsim.scenario.loading import load

    values = {key: parse_value(text) for key, text in map(parse_assignment, assignments or [])}
    scenario = load(name, values | ({"seeds": seeds} if seeds else {}), kinds=kinds)
    metrics_of(scenario)  # Refuses an unknown headline before any work starts.
    return scenario


def print_answer(report: "Report", data: Any, as_json: bool, warnings: Iterable[str] = ()) -> None:
    """Print a report, or for --json print `data`. Use this in a command that saves no folder.

    The warnings go to standard error with --json. Otherwise the report must already hold them.
    """
    from feedsim.report.blocks import remarks
    from feedsim.report.terminal import say

    if as_json:
        for warning in remarks(warnings):
            say(*warning, stderr=True)
        print(to_json(data))
    else:
        report.show()


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command for Typer, replacing each dataclass parameter with the class's fields."""
    groups, expanded = {}, list[Parameter]()
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            expanded += signature(group).parameters.values()
        else:
            expanded.append(parameter)

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    by_name = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in expanded]
    call.__signature__ = Signature(by_name)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return call
