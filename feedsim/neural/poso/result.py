"""The saved results of `feedsim poso`, and the decision drawn from them. This needs no JAX."""

import itertools
from typing import Any, NamedTuple

import polars as pl

from feedsim.api.scenario import Scenario
from feedsim.api.statistics import PerSeed, differences, series, signs_of
from feedsim.api.studies import Contest, Decision, Goal, Result, decide
from feedsim.neural import TASKS

Summary = dict[str, Any]
Gap = tuple[str | float, ...]
"""The key of one difference that the study tests. It is one of:

- ("variants" or "control", variant, group, task, metric), for a gap to the baseline;
- ("difference", variant, metric), for new users' gap less the same gap in the control;
- ("strengths", question, strength, model, other model, metric).
"""
Signs = dict[Gap, int]
"""Each gap's sign, which is 0 unless the gap is statistically clear."""

BASELINE = "flag"
USERS = {"new": "New users", "regular": "Regular users"}
METRICS = {"gauc": "GAUC", "log_loss": "log loss"}
GAP_SCALES = {"gauc": 100, "log_loss": 1000}
"""The factors that show a gap in GAUC in points, and one in log loss in thousandths."""
SUMMED_UP = "mean"
"""The key, beside those of the tasks, that holds the means of their GAUCs and log losses."""
_GAUC_BY_CHANCE = 0.5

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
"""The variants that are also trained in the control world."""
PAIRS = (("plain", "flag"), ("poso", "flag"), ("poso", "plain"))
"""The pairs of models that are compared at each strength."""


class Question(NamedTuple):
    """A group of rows in which what is liked differs from the rest, as far as `setting` says."""

    label: str
    setting: str
    plain: str
    """The word for what the gates read, which the plain network gets as an ordinary input."""


QUESTIONS = {
    "new_users": Question("New users", "newcomer_likes.strength", "count"),
    "young_items": Question("Young items", "young_item_likes.strength", "age"),
}


class PosoResults(Result):
    """The results of `feedsim poso`.

    In the summary, `variants.NAME.GROUP.TASK.METRIC` is an estimate over seeds, paired with the
    baseline. `strengths.QUESTION` lists the findings at each strength, if any were tried.
    """

    study = "poso_study"
    report_function = "feedsim.neural.poso.report:report"

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        strengths = {"strengths.csv": self._strengths()} if "strengths" in self.summary else {}
        return {"scores.csv": self._scores(), **strengths}

    def _scores(self) -> pl.DataFrame:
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
            for metric, estimate in metrics.items()
            for seed, value in zip(self.summary["seeds"], estimate["values"], strict=True)
        ]
        columns = ["question", "strength", "model", "metric", "seed", "value"]
        return pl.DataFrame(rows, columns, orient="row", schema_overrides={"value": pl.Float64})


def to_baseline(scores: Summary, name: str, group: str, task: str, metric: str) -> PerSeed:
    """Return a variant's gap to the baseline on each seed, from the "variants" or the "control"."""
    pair = (scores[model][group][task][metric]["values"] for model in (name, BASELINE))
    return differences(*pair)


def clear_gaps(summary: Summary) -> Signs:
    """Test the answer's gaps as one family, and the gaps for single tasks as a second family."""
    shown, by_task = dict[Gap, PerSeed](), dict[Gap, PerSeed]()
    variants = [name for name in summary["networks"] if name != BASELINE]
    for name, group, task, metric in itertools.product(
        variants, USERS, [SUMMED_UP, *TASKS], METRICS
    ):
        family, key = by_task if task in TASKS else shown, (name, group, task, metric)
        family["variants", *key] = to_baseline(summary["variants"], *key)
    for name, metric in itertools.product(summary["gain_over_control"], METRICS):
        key = name, "new", SUMMED_UP, metric
        control = shown["control", *key] = to_baseline(summary["control"], *key)
        shown["difference", name, metric] = differences(shown["variants", *key], control)
    if strengths := summary.get("strengths"):
        for question in QUESTIONS:
            for point, pair, metric in itertools.product(strengths[question], PAIRS, METRICS):
                gaps = differences(*(point["scores"][model][metric]["values"] for model in pair))
                shown["strengths", question, point["strength"], *pair, metric] = gaps
    return signs_of(shown) | signs_of(by_task)


def goal_of(scenario: Scenario) -> Goal:
    """Return the goal by which variants are chosen: new users' GAUC, as in the paper."""
    return Goal(
        "gauc",
        negligible=scenario.negligible,
        may_recommend=Goal.of(scenario).may_recommend,
        units={"gauc": "share"},
        labels={"gauc": "new users' GAUC"},
    )


def choose_variant(scenario: Scenario, summary: Summary, signs: Signs) -> Decision:
    """Decide among the variants, given the summary's `clear_gaps`."""
    options = {}
    for name in summary["networks"]:
        values = summary["variants"][name]["new"][SUMMED_UP]["gauc"]["values"]
        # GAUC is counted from chance, so that a negligible gain is a share of what was learned.
        options[name] = {"gauc": series(differences(values, [_GAUC_BY_CHANCE] * len(values)))}
    clear = {name: signs.get(("variants", name, "new", SUMMED_UP, "gauc"), 0) for name in options}
    shown = sum(set(gap).isdisjoint(TASKS) for gap in signs)
    return decide(goal_of(scenario), Contest(options, BASELINE, signs=clear, family_size=shown))
