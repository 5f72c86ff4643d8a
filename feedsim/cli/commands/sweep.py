"""`feedsim sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedsim.cli import options
from feedsim.errors import FeedsimError, InputError

if TYPE_CHECKING:
    from feedsim.studies.sweep.grid import Grid

Vary = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=A,B,C", help="An axis of the grid; repeatable. Replaces the scenario's grid."
    ),
]
Maximize = Annotated[
    str | None, typer.Option(metavar="METRIC", help="Find the settings with most of this.")
]
Minimize = Annotated[
    str | None, typer.Option(metavar="METRIC", help="Or those with least of this.")
]
Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--limit", metavar="LIMIT", help='What they must meet, in quotes: "starved_share<10%".'
    ),
]
Choose = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY",
        help="A varied key that is yours to choose; the rest get an answer for each value. "
        "Default: those of policies, and the feed's slots, refresh and no-repeat rule.",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Results folder, or one to resume. Default: a new one under outputs/."
    ),
]
Reuse = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="An earlier sweep, from which to take the runs that match."),
]
Log = Annotated[bool, typer.Option("--log", help="Also save every impression, under logs/.")]


def command(
    scenario: options.ScenarioName,
    vary: Vary = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    limits: Limits = None,
    choose: Choose = None,
    assignments: options.Set = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    out: Out = None,
    reuse: Reuse = None,
    no_plots: options.NoPlots = False,
    log: Log = False,
    as_json: options.Json = False,
) -> None:
    """Run a grid of settings: see where the winner changes, and find the best."""
    from feedsim.cli.progress import progress_bar
    from feedsim.report.terminal import say, say_path
    from feedsim.results.storage import to_json
    from feedsim.scenario.keys import parse_assignment
    from feedsim.studies.sweep.request import with_request
    from feedsim.studies.sweep.study import run_sweep
    from feedsim.views.sweep import show_sweep, write_report

    if maximize is not None and minimize is not None:
        raise InputError("Give --maximize or --minimize, not both. Make the other a --limit.")
    loaded = options.load_scenario(scenario, assignments, seeds)
    loaded = with_request(loaded, vary or [], maximize, minimize, limits or [], choose or [])
    started: list[Path] = []

    def announce(grid: "Grid", folder: Path) -> None:
        started.append(folder)
        say(grid.size(), stderr=True)
        say_path("Saving each run in", folder, stderr=True)

    try:
        sweep = run_sweep(
            loaded,
            out=out,
            jobs=jobs,
            cluster=cluster,
            reuse=reuse,
            log=log,
            fixed=[parse_assignment(text)[0] for text in assignments or []],
            on_start=announce,
            progress=progress_bar,
        )
        write_report(sweep, loaded, plots=not no_plots)
    except (KeyboardInterrupt, FeedsimError, OSError, MemoryError):
        for folder in started:
            say_path("Finished runs are saved. To resume, repeat with --out", folder, stderr=True)
        raise
    if as_json:
        print(to_json(sweep.summary))
    else:
        show_sweep(sweep, loaded)
    if errors := sweep.errors:
        raise FeedsimError(
            f"{len(errors)} of the sweep's cells failed. The rest are saved: the same command "
            f"with --out {sweep.folder} tries only these again. The first cause:\n{errors[0][1]}"
        )
