"""Results to a folder."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.metrics.record import Record
from feedsim.results.manifest import Manifest, Table
from feedsim.results.tables import count_rows, save_csv
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import stamp_for
from feedsim.studies.compare.result import Results


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)


def save_study(
    scenario: Scenario,
    summary: dict[str, Any],
    folder: Path,
    tables: Mapping[str, pl.DataFrame] | None = None,
    logs: Iterable[str] = (),
) -> None:
    """The scenario, the summary, and a manifest that also covers these tables and any logs."""
    settings, plugins = scenario.to_toml(), scenario.plugin_files
    for name, text in {
        **plugins,
        "scenario.toml": settings,
        "summary.json": to_json(summary) + "\n",
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    manifest = Manifest.of(stamp_for([scenario]), tomllib.loads(settings), plugins, summary)
    manifest.tables = {name: Table.of(table) for name, table in (tables or {}).items()}
    manifest.logs = {name: count_rows(folder / name) for name in logs if (folder / name).exists()}
    manifest.save(folder)


def save(results: Results, folder: Path) -> None:
    tables = {"daily.csv": results.daily, "items.parquet": results.items}
    save_csv(results.daily, folder / "daily.csv")
    results.items.write_parquet(folder / "items.parquet")
    if len(results.topics):
        tables["topics.parquet"] = results.topics
        results.topics.write_parquet(folder / "topics.parquet")
    save_study(results.scenario, results.summary, folder, tables, ["log.parquet"])


def save_log(records: Iterable[Record], path: Path) -> None:
    """Stream the runs' log parts into one file."""
    runs = [
        pl.scan_parquet(record.log_parts, glob=False).select(
            pl.lit(record.policy).alias("policy"),
            pl.lit(record.seed, pl.Int64).alias("seed"),
            pl.all(),
        )
        for record in records
        if record.log_parts
    ]
    nothing = pl.LazyFrame(schema={"policy": pl.String, "seed": pl.Int64})
    pl.concat(runs or [nothing], parallel=False).sink_parquet(path)
