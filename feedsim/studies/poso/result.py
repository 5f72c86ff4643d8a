"""The results of `feedsim poso`, and the names in them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.results.damage import refusing, whole
from feedsim.results.opening import open_saved
from feedsim.results.storage import save_study
from feedsim.results.tables import check_copy, save_csv
from feedsim.scenario.scenario import Scenario

STUDY = "poso_study"
BASELINE = "flag"
GROUPS = ("new", "regular")

VARIANTS = {
    "no_flag": "The plain network, not told who is new",
    "flag": "The plain network, with the is-new flag as an ordinary input",
    "count": "The plain network, with POSO's bucketed impression count as an ordinary input",
    "separate": "One plain network for new users, and another for regulars",
    "wide": "As count, widened to the parameter count of poso",
    "poso_mlp": "As flag, with POSO(MLP)",
    "poso_mha": "As flag, with POSO(MHA)",
    "poso_mmoe": "As flag, with POSO(MMoE)",
    "poso": "As flag, with all three. The gates read the bucketed impression count",
    "poso_flag": "As poso, but the gates read the flag",
    "poso_item_age": "As poso, but the gates read the item's age",
}
REFERENCES = {
    "constant": "The training rows' rates, and for a click the position's attention",
    "truth": "The world's own chances: the best that any model could do",
}
IN_CONTROL = ("no_flag", "flag", "poso")

SUMMED_UP = "mean"
"""Stands beside the tasks, for the mean of their GAUCs and of their log losses."""


@dataclass(frozen=True)
class PosoResults:
    scenario: Scenario
    summary: dict[str, Any]
    """`variants.NAME.GROUP.TASK.METRIC` is an estimate over seeds, paired with the baseline."""

    def scores(self) -> pl.DataFrame:
        """A row for each world, variant, group of users, task, metric and seed."""
        rows = [
            (world, name, group, task, metric, seed, value)
            for world, key in (("scenario", "variants"), ("control", "control"))
            for name, groups in self.summary[key].items()
            for group, tasks in groups.items()
            for task, metrics in tasks.items()
            for metric, estimate in metrics.items()
            for seed, value in zip(self.summary["seeds"], estimate["values"], strict=True)
        ]
        columns = ["world", "variant", "users", "task", "metric", "seed", "value"]
        return pl.DataFrame(rows, columns, orient="row", schema_overrides={"value": pl.Float64})

    def save(self, folder: Path) -> None:
        save_study(self.scenario, self.summary, folder)
        save_csv(self.scores(), folder / "scores.csv")


def open_poso(folder: Path) -> PosoResults:
    saved = open_saved(folder)
    results = PosoResults(saved.scenario, saved.summary)
    with refusing(folder), whole("summary.json"):
        check_copy(folder / "scores.csv", results.scores())
    return results
