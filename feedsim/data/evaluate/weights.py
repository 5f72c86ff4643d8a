"""Weights average 1 if the propensities are right and the log covers the target.

Where they plainly do not, IPS is off by their average. SNIPS divides it out only if every row is
off by the same factor, which the log cannot show. So neither is given.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from feedsim.api import InputError
from feedsim.api.simulation import Floats

# Room for propensities that were rounded, or estimated by simulation.
TOLERANCE = 0.05
FALSE_ALARM = 1e-6


class Average(NamedTuple):
    mean: float
    is_wrong: bool


def check_weights(log: Path, used: pl.DataFrame, weights: Floats) -> None:
    """Over all rows, and in each position, since errors in two positions can cancel."""
    slate = next(role for role in ("request", "user", "row") if role in used.columns)
    rows = used.select("position", "propensity", slate=slate, weight=weights)
    places = {"": _average(rows)}
    for position in rows["position"].unique().sort():
        places[f" in position {position:g}"] = _average(rows.filter(position=position))
    for place, (mean, is_wrong) in places.items():
        if is_wrong:
            raise InputError(
                f"{log}: the weights{place} average {mean:.3g}, and would average 1 if the "
                f"propensities were right, so neither IPS nor SNIPS holds. {_cause(used, mean)} A "
                "propensity is the chance of this one item in this position: 1/n in every "
                "position of a uniform slate from n items."
            )


def _average(rows: pl.DataFrame) -> Average:
    """Takes the sum of the weights as a Poisson count of matches of their typical size."""
    matched = rows.filter(pl.col("weight") > 0)
    sums = matched.group_by("slate").agg(pl.col("weight").sum())["weight"].to_numpy()
    total = float(sums.sum())
    size = sums @ sums / total if total else 1 / np.min(rows["propensity"].to_numpy())
    matches = total / size
    low, high = gammaincinv([max(matches, 1e-9), matches + 1], [FALSE_ALARM, 1 - FALSE_ALARM])
    expected = len(rows) / size
    is_wrong = low > expected * (1 + TOLERANCE) or high < expected * (1 - TOLERANCE)
    return Average(total / len(rows), bool(is_wrong))


def _cause(used: pl.DataFrame, mean: float) -> str:
    if mean < 1:
        return (
            "Either they are too large, as the chance of being anywhere in the slate (slots/n) "
            "is, or the target shows what the logging policy seldom or never could."
        )
    whole = ", as the chance of the whole slate is" * (used["position"].n_unique() > 1)
    return f"Either they are too small{whole}, or the target was copied from what the log shows."
