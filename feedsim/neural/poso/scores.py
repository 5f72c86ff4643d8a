"""GAUC, log loss and calibration. A finish or a like is predicted only for a clicked item."""

import numpy as np

from feedsim.api.simulation import Bools, Floats, Ints
from feedsim.neural.poso.log import TrainingLog
from feedsim.neural.poso.result import SUMMED_UP
from feedsim.neural.rankers.features import distinct
from feedsim.neural.rankers.training import TASKS

Scores = dict[str, dict[str, float | None]]
"""By task, then by metric."""


def gauc(user: Ints, happened: Bools, chance: Floats) -> float | None:
    """Each user's AUC, weighted by their rows. Users with only one kind of label have none."""
    order, user, tie = _ranked(user, chance)
    happened = happened[order]
    rows, positives, in_tie = np.bincount(user), np.bincount(user, happened), np.bincount(tie)
    # Ties share a rank, and ranks start anew with each user.
    ranks = (in_tie.cumsum() - (in_tie - 1) / 2)[tie] - (rows.cumsum() - rows)[user]
    pairs = positives * (rows - positives)
    won = np.bincount(user, ranks * happened) - positives * (positives + 1) / 2
    mixed = pairs > 0
    return float(np.average(won[mixed] / pairs[mixed], weights=rows[mixed])) if any(mixed) else None


def expected_gauc(user: Ints, weight: Floats, truth: Floats, chance: Floats) -> float | None:
    """GAUC without the luck of the labels: a row is a yes and a no, as far as it truly is either.

    `weight` is the chance that a row has a label. No order scores higher than that of `truth`.
    """
    # Sums of fractions depend on the order within a tie, so it must be the same everywhere.
    order, user, tie = _ranked(user, chance, stable=True)
    weight = weight[order]
    yes = weight * truth[order]
    no = weight - yes
    no_in_tie, no_of_user = np.bincount(tie, no), np.bincount(user, no)
    below = (no_in_tie.cumsum() - no_in_tie / 2)[tie] - (no_of_user.cumsum() - no_of_user)[user]
    # A row cannot be both, so its pair with itself is taken out.
    won = np.bincount(user, yes * (below - no / 2))
    pairs = np.bincount(user, yes * (no_of_user[user] - no))
    mixed, rows = pairs > 0, np.bincount(user, weight)
    return float(np.average(won[mixed] / pairs[mixed], weights=rows[mixed])) if any(mixed) else None


def _ranked(user: Ints, chance: Floats, stable: bool = False) -> tuple[Ints, Ints, Ints]:
    """The order by user and then by chance. In that order, each row's user and tie, from 0."""
    ids, user = distinct(user)
    order = chance.argsort(stable=stable)
    # NumPy's stable sort takes linear time on numbers of up to 16 bits.
    order = order[user[order].astype(np.min_scalar_type(len(ids))).argsort(kind="stable")]
    user = user[order]
    differs = (np.diff(user, prepend=-1) != 0) | (np.diff(chance[order], prepend=-1) != 0)
    return order, user, differs.cumsum() - 1


def expected_log_loss(weight: Floats, truth: Floats, chance: Floats) -> float:
    yes, no = np.log(np.maximum([chance, 1 - chance], 1e-12))
    return float(-np.average(truth * yes + (1 - truth) * no, weights=weight))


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


def expected_scores(log: TrainingLog, slots: Bools, chances: Floats) -> dict[str, float | None]:
    """Against the true chances in these slots, as means over finish and like."""
    user, truth, chances = log.user[np.nonzero(slots)[0]], log.truth[slots], chances[slots]
    if not (click := truth[:, 0]).any():
        return {"gauc": None, "log_loss": None}
    tasks = [(truth[:, task], chances[:, task]) for task in range(1, len(TASKS))]
    return {
        "gauc": _mean([expected_gauc(user, click, *task) for task in tasks]),
        "log_loss": _mean([expected_log_loss(click, *task) for task in tasks]),
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
