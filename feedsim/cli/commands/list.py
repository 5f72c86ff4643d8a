"""`feedsim list`."""

from typing import Annotated, Literal

import typer

from feedsim.cli import options


def command(
    only: Annotated[
        Literal["scenarios", "policies", "metrics", "settings"] | None,
        typer.Argument(metavar="[WHAT]", help="scenarios, policies, metrics or settings."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the bundled scenarios, the policies and their settings, and the metrics."""
    from feedsim.cli.listing import as_data, show_lists
    from feedsim.results.storage import to_json

    if as_json:
        print(to_json(as_data(only)))
    else:
        show_lists(only)
