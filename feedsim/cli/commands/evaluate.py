"""`feedsim evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from feedsim.cli import log_options, options


def command(
    log: log_options.LogPath,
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
    items: log_options.Items = None,
    columns: log_options.Columns = None,
    decimal: log_options.Decimal = None,
    dates: log_options.Dates = None,
    encoding: log_options.Encoding = None,
    policy: log_options.Policy = None,
    seed: log_options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Estimate a policy's click rate from a log, by IPS and SNIPS."""
    from feedsim.results.storage import to_json
    from feedsim.studies.evaluate.report import show_evaluation, show_remarks
    from feedsim.studies.evaluate.study import evaluate

    choice = log_options.choose_log(log, columns, items, decimal, dates, encoding, policy, seed)
    evaluation = evaluate(choice, target, random_only=random_only, no_repeat=no_repeat)
    if as_json:
        print(to_json(evaluation.as_json()))
        show_remarks(evaluation.warnings, [], stderr=True)
    else:
        show_evaluation(evaluation)
