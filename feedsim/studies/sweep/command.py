"""`feedsim sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from feedsim.errors import FeedsimError
from feedsim.studies.options import GoalOptions, ScenarioName, StudyOptions

Vary = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=A,B,C", help="An axis of the grid; repeatable. Replaces the scenario's grid."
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
    goal: GoalOptions,
    choose: Choose = None,
    reuse: Reuse = None,
    options: StudyOptions,
) -> None:
    """Run a grid of settings: see where the winner changes, and find the best."""
    from feedsim.scenario.keys import parse_assignment
    from feedsim.studies.sweep.request import with_request
    from feedsim.studies.sweep.study import SweepStudy

    loaded = options.load(scenario)
    loaded = with_request(loaded, vary or [], choose or [])
    own = loaded.sweep and loaded.sweep.is_set
    loaded = goal.set_on(loaded, "objective" if loaded.objective and not own else "sweep")
    fixed = [parse_assignment(text)[0] for text in options.assignments or []]
    result = options.conduct(SweepStudy(loaded, reuse, fixed))
    if errors := result.errors:
        raise FeedsimError(
            f"{len(errors)} of the sweep's cells failed. The rest are saved: the same command "
            f"with --out {result.folder} tries only these again, unless you edit a plug-in or "
            f"a setting. The first cause:\n{errors[0][1]}"
        )
