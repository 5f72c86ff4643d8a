"""`feedsim sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from feedsim.errors import FeedsimError, InputError
from feedsim.studies.options import ScenarioName, StudyOptions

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
Reuse = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="An earlier sweep, from which to take the runs that match."),
]


def sweep(
    scenario: ScenarioName,
    *,
    vary: Vary = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    limits: Limits = None,
    choose: Choose = None,
    reuse: Reuse = None,
    options: StudyOptions,
) -> None:
    """Run a grid of settings: see where the winner changes, and find the best."""
    from feedsim.scenario.keys import parse_assignment
    from feedsim.studies.sweep.request import with_request
    from feedsim.studies.sweep.study import SweepStudy

    if maximize is not None and minimize is not None:
        raise InputError("Give --maximize or --minimize, not both. Make the other a --limit.")
    loaded = options.load(scenario)
    loaded = with_request(loaded, vary or [], maximize, minimize, limits or [], choose or [])
    fixed = [parse_assignment(text)[0] for text in options.assignments or []]
    result = options.conduct(SweepStudy(loaded, reuse, fixed))
    if errors := result.errors:
        raise FeedsimError(
            f"{len(errors)} of the sweep's cells failed. The rest are saved: the same command "
            f"with --out {result.folder} tries only these again. The first cause:\n{errors[0][1]}"
        )
