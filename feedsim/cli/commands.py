"""`feedsim report`, `new` and `list`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from feedsim.cli.options import Animate, Json, OutputOptions, tell


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Saved results, such as outputs/death_spiral/001.")
    ],
    options: OutputOptions,
    animate: Animate = False,
) -> None:
    """Redraw the table, the figures and report.html from saved results."""
    from feedsim.results.result import open_study
    from feedsim.results.tables import refusing, whole

    options.check(animate)
    result = open_study(folder)
    with ExitStack() as stack:
        if result.manifest is None:  # Nothing vouches for the shape of its summary.
            stack.enter_context(refusing(folder))
            stack.enter_context(whole("summary.json"))
        options.present(result, animate)


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The file to write: NAME.toml.")],
    like: Annotated[
        str | None, typer.Option(metavar="SCENARIO", help="Start from this bundled scenario.")
    ] = None,
) -> None:
    """Write a commented scenario to edit."""
    from feedsim.report.terminal import for_shell, say_path
    from feedsim.scenario.loading import write_new

    path = write_new(name, like)
    say_path("Wrote", path)
    say_path("Edit it, then: feedsim run", for_shell(path))


def list_(
    only: Annotated[
        Literal["scenarios", "policies", "metrics", "settings"] | None,
        typer.Argument(metavar="[WHAT]", help="scenarios, policies, metrics or settings."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the bundled scenarios, the policies and their settings, and the metrics."""
    from feedsim.cli import listing

    tell(listing.report(only), listing.as_data(only), as_json)
