"""Whether simulating again repeated the saved run, and if not, why."""

import numpy as np
import polars as pl

from feedsim.errors import FeedsimError
from feedsim.metrics.recorder import Record
from feedsim.results.manifest import Manifest
from feedsim.results.tables import item_table
from feedsim.runner.saved import same
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import stamp_difference, stamp_for
from feedsim.studies.compare.result import Results

_DAILY = ("requests", "impressions", "clicks", "estimate_error")
"""The last stands for what the ranker believed, which a story also tells."""


def difference(results: Results, record: Record) -> str | None:
    """Where a replay parts from the saved run. Equal totals would not make its stories true."""
    run = {"policy": record.policy, "seed": record.seed}
    saved = results.daily.filter(**run)
    for old, new in zip(saved.iter_rows(named=True), record.daily, strict=False):
        for name in _DAILY:
            if not same(np.array(old[name], float), np.array(new[name], float)):
                now, then = ("none" if v is None else f"{v:,.10g}" for v in (new[name], old[name]))
                return f"on day {old['day']} its {name} came to {now}, not {then}"
    old_items, new_items = results.items.filter(**run), item_table([record])
    if (len(saved), len(old_items)) != (len(record.daily), len(new_items)):
        return "it had other days or items"
    for column in new_items:
        if column.name in old_items and not _same_column(old_items[column.name], column):
            return f"its items differ in {column.name}"
    return None


def not_repeated(
    record: Record, where: str, scenario: Scenario, manifest: Manifest | None
) -> FeedsimError:
    return FeedsimError(
        f"There is no story to tell, since {record.policy} did not repeat its saved run on seed "
        f"{record.seed}: {where}. {_why(scenario, manifest)}"
    )


def _why(scenario: Scenario, manifest: Manifest | None) -> str:
    again = "Run the folder's scenario.toml again, and trace the new results."
    if manifest is None:
        return (
            "These results are in format 1, from an earlier feedsim, which ordered ties in "
            f"another way and let creators return at once. {again}"
        )
    for name, source in scenario.plugin_files.items():
        if not manifest.is_intact(name, source):
            return f"{name} has been edited since the run. {again}"
    if other := stamp_difference(manifest.code, stamp_for([scenario])):
        return f"The results were made with {other}. {again}"
    if any(choice.is_plugin for choice in scenario.choices()):
        return (
            "Nothing in the folder or in feedsim has changed. A plug-in may draw random numbers "
            "of its own, or an installed one may have changed: try feedsim check."
        )
    return (
        "Nothing in the folder or in feedsim has changed, so it was probably run on another kind "
        f"of processor, where matrix products round otherwise. {again}"
    )


def _same_column(old: pl.Series, new: pl.Series) -> bool:
    return same(old.to_numpy(), new.to_numpy()) if new.dtype.is_float() else old.equals(new)
