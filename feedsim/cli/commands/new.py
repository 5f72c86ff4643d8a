"""`feedsim new`."""

import shlex
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The file to write: NAME.toml.")],
    like: Annotated[
        str | None, typer.Option(metavar="SCENARIO", help="Start from this bundled scenario.")
    ] = None,
) -> None:
    """Write a commented scenario to edit."""
    from feedsim.report.terminal import say_path
    from feedsim.scenario.template import write_new

    path = write_new(name, like)
    say_path("Wrote", path)
    say_path("Edit it, then: feedsim run", shlex.quote(str(path)))
