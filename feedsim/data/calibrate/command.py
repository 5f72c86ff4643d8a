"""`feedsim calibrate`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedsim.api import InputError
from feedsim.api.commands import Json, NoPlots, WorkerOptions, tell
from feedsim.data.options import LogOptions

if TYPE_CHECKING:
    from feedsim.api.studies import Execution
    from feedsim.data.calibrate.result import Calibration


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
    from feedsim.api.simulation import parse_assignment, parse_value
    from feedsim.data.calibrate import report, study
    from feedsim.data.calibrate.scaling import LARGEST_FACTOR
    from feedsim.data.calibrate.timing import time_run

    if scale is not None and not 1 <= scale <= LARGEST_FACTOR:
        raise InputError(f"--scale {scale:g} is outside 1 to 1e9. With 1, the feed keeps its size.")
    if not 1 <= effort <= LARGEST_FACTOR:
        raise InputError(f"--effort {effort:g} is outside 1 to 1e9.")
    known = {key: parse_value(text) for key, text in map(parse_assignment, assignments or [])}
    if out and out.suffix.lower() != ".toml":
        raise InputError(f"--out {out} must name a scenario file, such as my_feed.toml.")
    picture = out.with_suffix(".png") if out and not no_plots else None
    _refuse_taken(out, picture)
    given = None if baseline is None else parse_value(baseline)
    with _resuming(out, workers.execution()) as on:
        calibration = study.calibrate(log.choice(), scale, known, on, effort, given)
        checks = calibration.baseline and calibration.baseline.checks
        picture = picture if calibration.findings.panels or checks else None
        if out:
            _save(calibration, out, picture)
    timing = None
    if out:
        with progress_bar("Timing"):
            timing = time_run(calibration)
    data = report.as_json(calibration, timing)
    tell(report.report(calibration, timing), data, as_json, data["warnings"])
    if as_json:
        return
    if picture:
        say_path("Your data against the fit:", picture)
    if out:
        say_path("Read the scenario's comments, then: feedsim run", for_shell(out))


@contextmanager
def _resuming(out: Path | None, on: "Execution") -> Iterator["Execution"]:
    """Keep the runs in a folder beside the scenario until that is written, to resume from."""
    from feedsim.api.simulation import code_stamp
    from feedsim.api.studies import claimed, resumable

    if out is None:
        yield on
        return
    plan = "calibrate.json"
    with (
        claimed("", out.with_suffix(".unfinished"), resumable_by=plan) as folder,
        resumable(folder / plan, {"code": code_stamp()}, on.notify, keep=False, out=out) as saved,
    ):
        yield replace(on, saved=saved)
    with suppress(OSError):  # An earlier try made it, so it was not removed with its lock.
        folder.rmdir()


def _refuse_taken(*paths: Path | None) -> None:
    for path in paths:
        if path and path.exists():
            raise InputError(f"{path} already exists. Remove it, or name another --out.")


def _save(calibration: "Calibration", out: Path, picture: Path | None) -> None:
    """Both files, or neither."""
    from feedsim.api.simulation import whole_file
    from feedsim.data.calibrate.scenario_file import scenario_text

    files = {out: scenario_text(calibration).encode()}
    if picture:
        from feedsim.api.charts import render
        from feedsim.data.calibrate.figure import draw_calibration

        files[picture] = render(draw_calibration(calibration))
    _refuse_taken(*files)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for path, content in files.items():
                stack.enter_context(whole_file(path)).write_bytes(content)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Try another --out.") from None
