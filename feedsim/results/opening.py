"""Results from a folder. They are data: no code in it runs, and nothing in it is changed."""

import json
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.errors import InputError
from feedsim.policies.plugins import file_name
from feedsim.results import format_1
from feedsim.results.damage import DamageError, refusing
from feedsim.results.manifest import MANIFEST, Manifest
from feedsim.results.tables import read_csv, read_parquet
from feedsim.scenario.loading import as_saved, read_tables
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario
from feedsim.studies.compare.result import Results, whole_counts


@dataclass(frozen=True)
class Saved:
    """What the folder of every study holds, found to agree."""

    scenario: Scenario
    summary: dict[str, Any]
    manifest: Manifest | None
    """Format 1 has none."""


def read_summary(folder: Path) -> dict[str, Any]:
    """Any study's `summary.json`, unchecked. Its "study" is absent for a plain run."""
    try:
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        newer = summary["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        fix = "Name a folder such as outputs/death_spiral/001."
        if (folder / "sweep.json").exists():
            fix = f"To finish its sweep, repeat that with --out {folder}."
        elif (folder / "scenario.toml").exists():
            fix = "Restore it, or run the scenario again."
        raise InputError(f"{folder} holds no summary.json. {fix}") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / 'summary.json'} is damaged ({error}). Run it again.") from None
    if newer:
        raise InputError(
            f"{folder} was saved by feedsim {summary.get('version')}. Upgrade to open it."
        )
    return summary


def open_saved(folder: Path) -> Saved:
    summary, path = read_summary(folder), folder / "scenario.toml"
    with refusing(folder):
        if not path.is_file():
            raise DamageError("scenario.toml is missing")
        settings, manifest = read_tables(path), None
        if summary["format"] != 1 or (folder / MANIFEST).exists():
            manifest = Manifest.read(folder)
            manifest.check(folder, settings, summary)
        scenario = as_saved(path, settings, lambda name: _plugin_text(folder, name, manifest))
        if manifest is None:
            format_1.check(folder, settings, scenario, summary)
    return Saved(scenario, summary, manifest)


def open_results(folder: str | Path) -> Results:
    """The results that a run saved. Their plug-ins are not loaded; `load(folder)` does that."""
    return results_in(Path(folder), open_saved(Path(folder)))


def results_in(folder: Path, saved: Saved) -> Results:
    scenario, summary, manifest = saved.scenario, saved.summary, saved.manifest
    if "study" in summary:
        raise InputError(f"{folder} holds the results of `{summary['study']}`, not of `run`.")
    with refusing(folder):
        daily, items = _read_daily(folder, summary), read_parquet(folder / "items.parquet")
        path = folder / "topics.parquet"
        has_topics = path.exists() or (manifest and path.name in manifest.tables)
        topics = read_parquet(path) if has_topics else pl.DataFrame()
        if manifest:
            manifest.check_table("daily.csv", daily)
            manifest.check_table("items.parquet", items)
            manifest.check_table("topics.parquet", topics)
        else:
            format_1.check_run(folder, Results(scenario, summary, daily, items, topics))
    return Results(scenario, summary, whole_counts(daily), items, topics)


def _read_daily(folder: Path, summary: dict[str, Any]) -> pl.DataFrame:
    """In the order in which it was saved, however it has been sorted since."""
    policies = list(summary["policies"])
    labels = {"policy": pl.String, "seed": pl.Int64, "day": pl.Int64}
    metrics = dict.fromkeys(summary["policies"][summary["baseline"]], pl.Float64)
    daily = read_csv(folder / "daily.csv", {**labels, **metrics})
    if unknown := set(daily["policy"].fill_null("")) - set(policies):
        raise DamageError(f"daily.csv has a policy {min(unknown)!r}, which summary.json lacks")
    return daily.sort(pl.col("policy").cast(pl.Enum(policies)), "seed", "day")


def _plugin_text(folder: Path, name: str, manifest: Manifest | None) -> str | None:
    """For the report to show. It must be what ran, and no file from elsewhere on this computer."""
    path = folder / file_name(name)
    with suppress(OSError, SyntaxError, ValueError):
        if path.is_file() and not path.is_symlink():
            with tokenize.open(path) as file:
                source = file.read()
            return source if manifest is None or manifest.is_intact(path.name, source) else None
    return None
