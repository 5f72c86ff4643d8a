"""`manifest.json`: what a folder held when it was saved. It shows up accidents, not forgery."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from feedsim.results.tables import DamageError, check_rows, check_settings, count_rows
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest, stamp_for

MANIFEST = "manifest.json"


class TableDigest(BaseModel):
    rows: int
    columns: dict[str, str] = {}
    """A digest of each column's values, so that a file may be saved again in another form."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> "TableDigest":
        return cls(rows=len(table), columns={column.name: _digest(column) for column in table})


class Manifest(BaseModel):
    code: dict[str, str]
    """The stamp of the code that made the numbers."""
    settings: dict[str, Any]
    plugins: dict[str, str]
    summary: dict[str, str]
    tables: dict[str, TableDigest] = {}
    logs: dict[str, int] = {}
    """The rows of the files that `--log` adds. No report reads them, so they may be deleted."""

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        settings: dict[str, Any],
        plugins: Mapping[str, str],
        summary: Mapping[str, Any],
    ) -> "Manifest":
        return cls(
            code=stamp_for([scenario]),
            settings=_as_json(settings),
            plugins={name: digest(source) for name, source in plugins.items()},
            summary=_digests(summary),
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls.model_validate(json.loads((folder / MANIFEST).read_bytes()))
        except FileNotFoundError:
            raise DamageError(f"{MANIFEST} is missing") from None
        except (OSError, ValueError):
            raise DamageError(f"{MANIFEST} cannot be read") from None

    def add_files(self, tables: Mapping[str, pl.DataFrame], logs: Iterable[Path]) -> None:
        self.tables = {name: TableDigest.of(table) for name, table in tables.items()}
        self.logs = {path.name: count_rows(path) for path in logs}

    def text(self) -> str:
        return json.dumps(self.model_dump(), indent=2) + "\n"

    def check(self, folder: Path, settings: dict[str, Any], summary: Mapping[str, Any]) -> None:
        check_settings(_as_json(settings), self.settings, MANIFEST)
        self.check_summary(summary)
        for name, rows in self.logs.items():
            if (path := folder / Path(name).name).exists():
                check_rows(name, count_rows(path), rows)

    def check_summary(self, summary: Mapping[str, Any]) -> None:
        if key := _first_difference(_digests(summary), self.summary):
            raise DamageError(f'"{key}" in summary.json has changed since it was saved')

    def check_tables(self, tables: Mapping[str, pl.DataFrame]) -> None:
        for name in {**self.tables, **tables}:
            if name not in tables:
                raise DamageError(f"{name} is missing")
            found, saved = TableDigest.of(tables[name]), self.tables.get(name, TableDigest(rows=0))
            check_rows(name, found.rows, saved.rows)
            if column := _first_difference(found.columns, saved.columns):
                hint = " (a spreadsheet may have rounded it)" * name.endswith(".csv")
                raise DamageError(
                    f"the column {column} of {name} has changed since it was saved{hint}"
                )

    def is_intact(self, name: str, source: str) -> bool:
        """Whether a plug-in file is the one that ran."""
        return self.plugins.get(name) == digest(source)


def _as_json(settings: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(settings, default=str)))


def _digests(summary: Mapping[str, Any]) -> dict[str, str]:
    return {key: digest(json.dumps(value)) for key, value in summary.items()}


def _digest(column: pl.Series) -> str:
    # Polars promises neither its own hashes nor its spelling of numbers from version to version.
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64).fill_nan(None).fill_null(-np.inf)
        content = (values.to_numpy() + 0.0).astype("<f8").tobytes()  # Adding 0 turns -0 into 0.
    elif column.dtype == pl.String and len(column):
        # The same as below, without a Python object for each of millions of rows.
        spelt = {text: json.dumps(text) for text in column.unique()}
        content = f"[{column.replace_strict(spelt).str.join(', ').item()}]".encode()
    else:
        content = json.dumps(column.to_list(), default=str).encode()
    return hashlib.sha256(content).hexdigest()[:24]


def _first_difference(found: Mapping[str, str], saved: Mapping[str, str]) -> str | None:
    return next((key for key in {**saved, **found} if found.get(key) != saved.get(key)), None)
