"""`feedsim trace`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from feedsim.cli import options
from feedsim.errors import InputError


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's results folder.")],
    item: Annotated[int | None, typer.Option(metavar="N", min=0, help="An item's id.")] = None,
    user: Annotated[int | None, typer.Option(metavar="N", min=0, help="A user's id.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the run's first.")] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the folder's plug-ins, which are Python.")
    ] = False,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Tell one item's or user's story under each policy, by simulating one seed again."""
    number = user if item is None else item
    if number is None or None not in (item, user):
        raise InputError("Name one of the two: --item N or --user N.")

    from feedsim.cli.progress import progress_bar
    from feedsim.results.storage import to_json
    from feedsim.studies.trace.report import show_trace
    from feedsim.studies.trace.result import Subject
    from feedsim.studies.trace.study import trace

    subject: Subject = "user" if item is None else "item"
    found = trace(folder, subject, number, seed=seed, trust=trust, jobs=jobs, progress=progress_bar)
    if as_json:
        print(to_json(asdict(found)))
    else:
        show_trace(found)
