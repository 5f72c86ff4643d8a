"""`feedsim trace`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from feedsim.errors import InputError
from feedsim.studies.options import Json, WorkerOptions, tell


def trace(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's results folder.")],
    *,
    item: Annotated[int | None, typer.Option(metavar="N", min=0, help="An item's id.")] = None,
    user: Annotated[int | None, typer.Option(metavar="N", min=0, help="A user's id.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the run's first.")] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the folder's plug-ins, which are Python.")
    ] = False,
    workers: WorkerOptions,
    as_json: Json = False,
) -> None:
    """Tell one item's or user's story under each policy, by simulating one seed again."""
    number = user if item is None else item
    if number is None or None not in (item, user):
        raise InputError("Name one of the two: --item N or --user N.")

    from feedsim.studies.trace import report, study

    on = workers.execution()
    found = study.trace(folder, "user" if item is None else "item", number, on, seed, trust)
    tell(report.report(found), asdict(found), as_json)
