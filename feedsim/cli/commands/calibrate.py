"""`feedsim calibrate`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedsim.cli import log_options, options
from feedsim.errors import InputError

if TYPE_CHECKING:
    from feedsim.studies.calibrate.result import Calibration
    from feedsim.studies.calibrate.timing import Timing


def command(
    log: log_options.LogPath,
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
    items: log_options.Items = None,
    columns: log_options.Columns = None,
    decimal: log_options.Decimal = None,
    dates: log_options.Dates = None,
    encoding: log_options.Encoding = None,
    policy: log_options.Policy = None,
    seed: log_options.Seed = None,
    no_plots: options.NoPlots = False,
    as_json: options.Json = False,
) -> None:
    """Fit a scenario to your own impressions and clicks."""
    from feedsim.cli.progress import progress_bar
    from feedsim.report.terminal import say, say_path
    from feedsim.results.storage import to_json
    from feedsim.studies.calibrate.report import show_calibration
    from feedsim.studies.calibrate.scaling import LARGEST_FACTOR
    from feedsim.studies.calibrate.study import calibrate
    from feedsim.studies.calibrate.timing import time_run
    from feedsim.studies.evaluate.report import show_remarks

    if scale is not None and not 1 <= scale <= LARGEST_FACTOR:
        raise InputError(f"--scale {scale:g} is outside 1 to 1e9. With 1, the feed keeps its size.")
    if out and out.suffix.lower() != ".toml":
        raise InputError(f"--out {out} must name a scenario file, such as my_feed.toml.")
    picture = out.with_suffix(".png") if out and not no_plots else None
    _refuse_taken(out, picture)
    choice = log_options.choose_log(log, columns, items, decimal, dates, encoding, policy, seed)
    calibration = calibrate(choice, scale)
    if not calibration.findings.comparisons:
        picture = None
    timing = None
    if out:
        _save(calibration, out, picture)
        with progress_bar("Timing"):
            timing = time_run(calibration)

    if as_json:
        print(to_json(calibration.as_json() | (timing._asdict() if timing else {})))
        show_remarks(calibration.findings.warnings, [], stderr=True)
        return
    show_calibration(calibration)
    say()
    if timing:
        say(_how_long(timing))
    if picture:
        say_path("Your data against the fit:", picture)
    if out:
        say_path("Read the scenario's comments, then: feedsim run", shlex.quote(str(out)))
    else:
        say("To save this as a scenario, add --out my_feed.toml.")


def _how_long(timing: "Timing") -> str:
    from feedsim.report.wording import run_time

    seconds, jobs, quicker = timing
    text = f"{run_time(seconds, jobs)}."
    if quicker:
        text += f" For a quicker look that understates gains, calibrate with --scale {quicker:.0f}."
    return text


def _refuse_taken(*paths: Path | None) -> None:
    for path in paths:
        if path and path.exists():
            raise InputError(f"{path} already exists. Remove it, or name another --out.")


def _save(calibration: "Calibration", out: Path, picture: Path | None) -> None:
    """Both files, or neither."""
    from feedsim.results.folders import whole_file
    from feedsim.studies.calibrate.scenario_file import scenario_text

    files = {out: scenario_text(calibration).encode()}
    if picture:
        from feedsim.report.style import render
        from feedsim.studies.calibrate.figure import draw_calibration

        files[picture] = render(draw_calibration(calibration))
    _refuse_taken(*files)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for path, content in files.items():
                stack.enter_context(whole_file(path)).write_bytes(content)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Try another --out.") from None
