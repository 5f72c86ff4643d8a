"""The arguments of the commands that read a user's log."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feedsim.api import InputError

if TYPE_CHECKING:
    from feedsim.data.readers.clicks import LogChoice


@dataclass(frozen=True)
class LogOptions:
    path: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="CSV, JSON lines, Parquet or a folder of it, or a run's results.",
        ),
    ]
    items: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The catalogue: item_id, published and, if any, retired."
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="ROLE=NAME",
            help="The column for item, clicks, impressions, position, user, request, time, "
            "propensity, … With no NAME, do without it.",
        ),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, if it is ambiguous.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
    ] = None
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as shift_jis. Default: detected.")
    ] = None
    policy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The policy to read, in a log of several runs."),
    ] = None
    seed: Annotated[
        int | None, typer.Option(help="The seed to read, in a log of several runs.")
    ] = None

    def choice(self) -> "LogChoice":
        from feedsim.data.readers.clicks import LogChoice
        from feedsim.data.readers.columns import parse_mapping
        from feedsim.data.readers.reading import Hints

        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try utf-8, gbk or cp1252."
            ) from None
        hints = Hints(parse_mapping(self.columns or []), self.decimal, self.dates, self.encoding)
        return LogChoice(self.path, hints, self.items, self.policy, self.seed)
