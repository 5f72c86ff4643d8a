"""The commands that read a user's log: `feedsim calibrate` and `feedsim evaluate`.

`--help` imports this module, so everything slow is imported inside the functions.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feedsim.api import InputError
from feedsim.api.commands import Json, NoPlots, WorkerOptions, print_answer

if TYPE_CHECKING:
    from feedsim.api.studies import Execution
    from feedsim.data.calibrate.result import Calibration
    from feedsim.data.readers.click_log import LogChoice


@dataclass(frozen=True)
class LogOptions:
    """The arguments that say which log to read, and how."""

    path: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="CSV, JSON lines, Parquet or a folder of it, or a run's results.",
        ),
    ]
    items: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The catalogue: item_id, published, and any retired and topic."
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="ROLE=NAME",
            help="The column for item, clicks, impressions, position, user, request, time, "
            "propensity, … With no NAME, do without it.",
        ),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, if it is ambiguous.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
    ] = None
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as shift_jis. Default: detected.")
    ] = None
    policy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The policy to read, in a log of several runs."),
    ] = None
    seed: Annotated[
        int | None, typer.Option(help="The seed to read, in a log of several runs.")
    ] = None

    def choice(self) -> "LogChoice":
        from feedsim.data.readers.click_log import LogChoice
        from feedsim.data.readers.columns import Hints, parse_mapping

        hints = Hints(parse_mapping(self.columns or []), self.decimal, self.dates, self.encoding)
        return LogChoice(self.path, hints, self.items, self.policy, self.seed)


def calibrate(
    log: LogOptions,
    workers: WorkerOptions,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="The scenario to write, with FILE.png beside it."),
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(
            metavar="FACTOR",
            help="Shrink the feed by this much. It runs faster, but understates gains.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting that you know, such as feed.refresh_minutes=15. The baseline is "
            "fitted with it.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="POLICY",
            help="Your ranker, if you know it: a kind, or a policy's table. It is checked against "
            "the log. Default: fitted.",
        ),
    ] = None,
    effort: Annotated[
        float,
        typer.Option(
            metavar="FACTOR",
            help="Let the baseline's fit simulate this many times more of a large feed.",
        ),
    ] = 1,
    no_plots: NoPlots = False,
    as_json: Json = False,
) -> None:
    """Fit a scenario to your own impressions and clicks."""
    from feedsim.api.reports import for_shell, progress_bar, say_path
    from feedsim.api.scenario import parse_assignment, parse_value
    from feedsim.data.calibrate import report, scaling, study

    if scale is not None and not 1 <= scale <= scaling.LARGEST_FACTOR:
        raise InputError(f"--scale {scale:g} is outside 1 to 1e9. With 1, the feed keeps its size.")
    if not 1 <= effort <= scaling.LARGEST_FACTOR:
        raise InputError(f"--effort {effort:g} is outside 1 to 1e9.")
    overrides = {key: parse_value(text) for key, text in map(parse_assignment, assignments or [])}
    if out and out.suffix.lower() != ".toml":
        raise InputError(f"--out {out} must name a scenario file, such as my_feed.toml.")
    picture = out.with_suffix(".png") if out and not no_plots else None
    _refuse_taken(out, picture)
    given = None if baseline is None else parse_value(baseline)
    options = study.CalibrationOptions(scale, overrides, given, effort)
    with _resuming(out, workers.execution()) as execution:
        calibration = study.calibrate(log.choice(), options, execution)
        picture = picture if calibration.findings.panels or calibration.baseline.checks else None
        if out:
            _save(calibration, out, picture)
    timing = None
    if out:
        with progress_bar("Timing"):
            timing = scaling.time_run(calibration)
    data = report.as_json(calibration, timing)
    print_answer(report.report(calibration, timing), data, as_json, data["warnings"])
    if as_json:
        return
    if picture:
        say_path("Your data against the fit:", picture)
    if out:
        say_path("Read the scenario's comments, then: feedsim sensitivity", for_shell(out))


def evaluate(
    log: LogOptions,
    target: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The policy to judge: item_id, position, probability, and request_id if it "
            "differs by request.",
        ),
    ],
    random_only: Annotated[
        bool, typer.Option("--random-only", help="Use only the rows that have a propensity.")
    ] = False,
    no_repeat: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=10**9,
            metavar="N",
            help="Your feed never repeats a user's last N items. Default: what the log shows.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimate a policy's click rate from a log, by IPS, SNIPS, DM and DR."""
    from feedsim.data.evaluate import study

    evaluation = study.evaluate(log.choice(), target, random_only=random_only, no_repeat=no_repeat)
    print_answer(evaluation.report(), evaluation.as_json(), as_json, evaluation.warnings)


@contextmanager
def _resuming(out: Path | None, execution: "Execution") -> Iterator["Execution"]:
    """Yield an execution that keeps its runs beside `out` until that is written, to resume from."""
    from feedsim.api.scenario import code_stamp
    from feedsim.api.studies import claim_folder, resumable

    if out is None:
        yield execution
        return
    plan, stamp = "calibrate.json", {"code": code_stamp()}
    with (
        claim_folder("", out.with_suffix(".unfinished"), resumable_by=plan) as folder,
        resumable(folder / plan, stamp, execution.notify, out) as saved,
    ):
        yield replace(execution, saved=saved)
    shutil.rmtree(folder)


def _refuse_taken(*paths: Path | None) -> None:
    for path in paths:
        if path and path.exists():
            raise InputError(f"{path} already exists. Remove it, or name another --out.")


def _save(calibration: "Calibration", out: Path, picture: Path | None) -> None:
    """Write the scenario and any picture, or neither if one of them fails."""
    from feedsim.api.scenario import whole_file
    from feedsim.data.calibrate.scenario_file import scenario_text

    files = {out: scenario_text(calibration).encode()}
    if picture:
        from feedsim.api.charts import render
        from feedsim.data.calibrate.figures import draw_calibration

        files[picture] = render(draw_calibration(calibration))
    _refuse_taken(*files)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for path, content in files.items():
                stack.enter_context(whole_file(path)).write_bytes(content)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Try another --out.") from None
