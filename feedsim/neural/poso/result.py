"""The results of `feedsim poso`, and the names in them."""

from typing import NamedTuple

import polars as pl

from feedsim.api.studies import Result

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


class Question(NamedTuple):
    """Rows that may be liked for other reasons than the rest."""

    label: str
    setting: str
    plain: str
    """What the gates read, and so what the plain network is given."""


QUESTIONS = {
    "new_users": Question("New users", "newcomer_likes.strength", "count"),
    "young_items": Question("Young items", "young_item_likes.strength", "age"),
}


class PosoResults(Result):
    """`variants.NAME.GROUP.TASK.METRIC` is an estimate over seeds, paired with the baseline.

    `strengths.QUESTION` lists the findings at each strength. Results may lack `strengths`.
    """

    study = "poso_study"
    told_by = "feedsim.neural.poso.report:report"

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        strengths = {"strengths.csv": self._strengths()} if "strengths" in self.summary else {}
        return {"scores.csv": self._scores(), **strengths}

    def _scores(self) -> pl.DataFrame:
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

    def _strengths(self) -> pl.DataFrame:
        rows = [
            (question, point["strength"], model, metric, seed, value)
            for question in QUESTIONS
            for point in self.summary["strengths"][question]
            for model, metrics in point["scores"].items()
            for metric, found in metrics.items()
            for seed, value in zip(self.summary["seeds"], found["values"], strict=True)
        ]
        columns = ["question", "strength", "model", "metric", "seed", "value"]
        return pl.DataFrame(rows, columns, orient="row", schema_overrides={"value": pl.Float64})
