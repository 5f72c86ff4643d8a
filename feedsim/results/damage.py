"""The words for a results folder that is not as it was saved."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.errors import InputError
from feedsim.scenario.keys import flattened


class DamageError(Exception):
    """What is wrong with a results folder, as a clause that names the file."""


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except DamageError as cause:
        raise InputError(
            f"The results in {folder} are damaged: {cause}. Restore the folder as it was saved, "
            "or run it again."
        ) from None


@contextmanager
def whole(name: str) -> Iterator[None]:
    """The checks take a file's shape for granted, so they trip over one that has lost it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DamageError(f"{name} has lost a part ({cause})") from None


def check_settings(now: Mapping[str, Any], saved: Mapping[str, Any], witness: str) -> None:
    """`witness` is the file that holds the settings as they were."""
    now, saved = dict(flattened(now)), dict(flattened(saved))
    for key in {**saved, **now}:
        check_setting(key, now.get(key), saved.get(key), witness)


def check_setting(key: str, now: Any, saved: Any, witness: str) -> None:
    if now != saved:
        raise DamageError(
            f"{key} is {_shown(now)} in scenario.toml, but {witness} says that it was "
            f"{_shown(saved)}"
        )


def _shown(value: Any) -> str:
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"
