"""GAUC, log loss and calibration. A finish or a like is predicted only for a clicked item."""

import numpy as np
from scipy.stats import rankdata

from feedsim.arrays import Bools, Floats, Ints
from feedsim.neural.training import TASKS
from feedsim.studies.poso.log import TrainingLog
from feedsim.studies.poso.result import SUMMED_UP

Scores = dict[str, dict[str, float | None]]
"""By task, then by metric."""


def gauc(user: Ints, happened: Bools, chance: Floats) -> float | None:
    """Each user's AUC, weighted by their rows. Users with only one kind of label have none."""
    _, user = np.unique(user, return_inverse=True)
    rows, positives = np.bincount(user), np.bincount(user, happened)
    # Ranked by user and then by chance, with ties sharing a rank; then within each user.
    ranks = rankdata(user * len(user) + rankdata(chance, "dense")) - (rows.cumsum() - rows)[user]
    pairs = positives * (rows - positives)
    won = np.bincount(user, ranks * happened) - positives * (positives + 1) / 2
    mixed = pairs > 0
    return float(np.average(won[mixed] / pairs[mixed], weights=rows[mixed])) if any(mixed) else None


def log_loss(happened: Bools, chance: Floats) -> float:
    return float(-np.log(np.maximum(np.where(happened, chance, 1 - chance), 1e-12)).mean())


def calibration(happened: Bools, chance: Floats) -> float | None:
    """Predicted ÷ observed."""
    return float(chance.sum() / happened.sum()) if happened.any() else None


def labelled(log: TrainingLog, task: int) -> Bools:
    """The slots that have a label for a task."""
    return log.examples.happened[..., 0] if task else log.examples.attention > 0


def score(log: TrainingLog, chances: Floats) -> Scores:
    scores: Scores = {}
    for number, task in enumerate(TASKS):
        slots = labelled(log, number)
        happened, chance = log.examples.happened[slots, number], chances[slots, number]
        scores[task] = {
            "gauc": gauc(log.user[np.nonzero(slots)[0]], happened, chance),
            "log_loss": log_loss(happened, chance),
            "calibration": calibration(happened, chance),
        }
    scores[SUMMED_UP] = {
        metric: _mean([scores[task][metric] for task in TASKS]) for metric in ("gauc", "log_loss")
    }
    return scores


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
