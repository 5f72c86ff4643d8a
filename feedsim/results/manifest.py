"""manifest.json, the record of what a folder held when saved. It finds accidents, not forgery."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from feedsim.results.tables import DamageError, check_rows, count_rows
from feedsim.scenario.keys import flattened
from feedsim.scenario.problems import abridged
from feedsim.stamp import digest

MANIFEST = "manifest.json"


class TableDigest(BaseModel):
    """The size and the contents of a table, whatever the format of its file."""

    rows: int
    columns: dict[str, str] = {}
    """A digest of each column's values, by column name."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> "TableDigest":
        return cls(
            rows=len(table), columns={column.name: _column_digest(column) for column in table}
        )


class Manifest(BaseModel):
    """The contents of manifest.json. Its checks raise DamageError."""

    code: dict[str, str]
    """The stamp of the code that made the numbers."""
    settings: dict[str, Any]
    """The contents of scenario.toml."""
    plugins: dict[str, str]
    """A digest of each plug-in's source, by file name."""
    summary: dict[str, str]
    """A digest of each top-level entry of summary.json."""
    tables: dict[str, TableDigest] = {}
    logs: dict[str, int] = {}
    """The number of rows in each file that `--log` adds. These files may be deleted."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls.model_validate(json.loads((folder / MANIFEST).read_bytes()))
        except FileNotFoundError:
            raise DamageError(f"{MANIFEST} is missing") from None
        except (OSError, ValueError):
            raise DamageError(f"{MANIFEST} cannot be read") from None

    def check(self, folder: Path, settings: dict[str, Any], summary: Mapping[str, Any]) -> None:
        """Check the contents of scenario.toml and summary.json, and the lengths of the logs."""
        now, saved = dict(flattened(as_json(settings))), dict(flattened(self.settings))
        if (key := _first_difference(now, saved)) is not None:
            raise DamageError(
                f"{key} is {abridged(now.get(key))} in scenario.toml, but {MANIFEST} says that it "
                f"was {abridged(saved.get(key))}"
            )
        self.check_summary(summary)
        for name, rows in self.logs.items():
            if (path := folder / Path(name).name).exists():
                check_rows(name, count_rows(path), rows)

    def check_summary(self, summary: Mapping[str, Any]) -> None:
        if key := _first_difference(entry_digests(summary), self.summary):
            raise DamageError(f'"{key}" in summary.json has changed since it was saved')

    def check_tables(self, tables: Mapping[str, pl.DataFrame]) -> None:
        for name in {**self.tables, **tables}:
            if name not in tables:
                raise DamageError(f"{name} is missing")
            now, saved = TableDigest.of(tables[name]), self.tables.get(name, TableDigest(rows=0))
            check_rows(name, now.rows, saved.rows)
            if column := _first_difference(now.columns, saved.columns):
                hint = " (a spreadsheet may have rounded it)" if name.endswith(".csv") else ""
                raise DamageError(
                    f"the column {column} of {name} has changed since it was saved{hint}"
                )

    def is_intact(self, name: str, source: str) -> bool:
        """Return whether this source of a plug-in file is the one that ran."""
        return self.plugins.get(name) == digest(source)


def as_json(settings: dict[str, Any]) -> dict[str, Any]:
    """Return TOML's tables as the manifest holds them, with dates as text."""
    return dict(json.loads(json.dumps(settings, default=str)))


def entry_digests(summary: Mapping[str, Any]) -> dict[str, str]:
    return {key: digest(json.dumps(value)) for key, value in summary.items()}


def _column_digest(column: pl.Series) -> str:
    # Polars promises neither its own hashes nor its spelling of numbers from version to version.
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64).fill_nan(None).fill_null(-np.inf)
        content = (values.to_numpy() + 0.0).astype("<f8").tobytes()  # Adding 0 turns -0 into 0.
    elif column.dtype == pl.String and len(column):
        # This gives the same bytes as the next branch, without a Python object for each row.
        spelt = {text: json.dumps(text) for text in column.unique()}
        content = f"[{column.replace_strict(spelt).str.join(', ').item()}]".encode()
    else:
        content = json.dumps(column.to_list(), default=str).encode()
    return hashlib.sha256(content).hexdigest()[:24]


def _first_difference(now: Mapping[str, Any], saved: Mapping[str, Any]) -> str | None:
    """Return the first key whose value differs or is in only one of the two, if there is one."""
    return next((key for key in {**saved, **now} if now.get(key) != saved.get(key)), None)
