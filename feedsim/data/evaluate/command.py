"""`feedsim evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from feedsim.api.commands import Json, tell
from feedsim.data.options import LogOptions


def evaluate(
    log: LogOptions,
    target: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The policy to judge: item_id, position, probability, and request_id if it "
            "differs by request.",
        ),
    ],
    random_only: Annotated[
        bool, typer.Option("--random-only", help="Use only the rows that have a propensity.")
    ] = False,
    no_repeat: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=10**9,
            metavar="N",
            help="Your feed never repeats a user's last N items. Default: what the log shows.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimate a policy's click rate from a log, by IPS and SNIPS."""
    from feedsim.data.evaluate import report, study

    found = study.evaluate(log.choice(), target, random_only=random_only, no_repeat=no_repeat)
    tell(report.report(found), found.as_json(), as_json, found.warnings)
