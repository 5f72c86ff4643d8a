"""The arguments of the commands that read a user's log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feedsim.errors import InputError

if TYPE_CHECKING:
    from feedsim.logs.clicks import LogChoice

LogPath = Annotated[
    Path, typer.Argument(metavar="LOG", help="A CSV or Parquet file, or a run's results folder.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="The column for item, clicks, impressions, position, user, request, time, "
        "propensity, … With no NAME, do without it.",
    ),
]
Items = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The catalogue: item_id, published and, if any, retired."),
]
Decimal = Annotated[
    Literal["point", "comma"] | None, typer.Option(help="The decimal mark, if it is ambiguous.")
]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as shift_jis. Default: detected.")
]
Policy = Annotated[
    str | None, typer.Option(metavar="NAME", help="The policy to read, in a log of several runs.")
]
Seed = Annotated[int | None, typer.Option(help="The seed to read, in a log of several runs.")]


def choose_log(
    path: Path,
    columns: Columns,
    items: Items,
    decimal: Decimal,
    dates: Dates,
    encoding: Encoding,
    policy: Policy,
    seed: Seed,
) -> "LogChoice":
    from feedsim.logs.clicks import LogChoice
    from feedsim.logs.columns import parse_mapping
    from feedsim.logs.reading import Hints

    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8, gbk or cp1252.") from None
    hints = Hints(parse_mapping(columns or []), decimal, dates, encoding)
    return LogChoice(path, hints, items, policy, seed)
