"""What the study measures: predictions' scores, users' behaviour, and probes of the networks."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from feedsim.api.arrays import Array, Bools, Floats, Ints
from feedsim.api.policies import VETERAN
from feedsim.api.scenario import Scenario
from feedsim.neural import TASKS
from feedsim.neural.poso.log import TrainingLog
from feedsim.neural.poso.result import SUMMED_UP
from feedsim.neural.rankers.features import CTR_COLUMN, Rows, distinct
from feedsim.neural.rankers.multitask import MultitaskModel
from feedsim.neural.rankers.poso import C

Scores = dict[str, dict[str, float | None]]
"""One model's scores, keyed by task and then by metric."""

_PROBED_REQUESTS = 512
_SECONDS_PER_DAY = 86_400


def score(log: TrainingLog, chances: Floats) -> Scores:
    """Score `chances`, shaped (requests, slots, tasks), against what happened in the log."""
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
    """Score the chosen slots against their true chances, as means over finish and like."""
    user, truth, chances = log.user[np.nonzero(slots)[0]], log.truth[slots], chances[slots]
    if not (click := truth[:, 0]).any():
        return {"gauc": None, "log_loss": None}
    tasks = [(truth[:, task], chances[:, task]) for task in range(1, len(TASKS))]
    return {
        "gauc": _mean([expected_gauc(user, click, *task) for task in tasks]),
        "log_loss": _mean([expected_log_loss(click, *task) for task in tasks]),
    }


def labelled(log: TrainingLog, task: int) -> Bools:
    """Return which slots have a label for a task. A finish or a like has one only after a click."""
    return log.examples.happened[..., 0] if task else log.shown


def gauc(user: Ints, happened: Bools, chance: Floats) -> float | None:
    """Return the mean of users' AUCs, weighted by their rows, over users who have both labels."""
    order, user, tie = _ranked(user, chance)
    happened = happened[order]
    rows, positives, in_tie = np.bincount(user), np.bincount(user, happened), np.bincount(tie)
    # Ties share a rank, and ranks start anew with each user.
    ranks = (in_tie.cumsum() - (in_tie - 1) / 2)[tie] - (rows.cumsum() - rows)[user]
    won = np.bincount(user, ranks * happened) - positives * (positives + 1) / 2
    return _mean_auc(won, positives * (rows - positives), rows)


def expected_gauc(user: Ints, weight: Floats, truth: Floats, chance: Floats) -> float | None:
    """Return GAUC free of the labels' luck: each row counts as `truth` of a yes, and the rest no.

    `weight` is the chance that a row has a label. No order scores higher than that of `truth`.
    """
    # Sums of fractions depend on the order within a tie, so it must be the same everywhere.
    order, user, tie = _ranked(user, chance, stable=True)
    weight = weight[order]
    yes = weight * truth[order]
    no = weight - yes
    no_in_tie, no_of_user = np.bincount(tie, no), np.bincount(user, no)
    below = (no_in_tie.cumsum() - no_in_tie / 2)[tie] - (no_of_user.cumsum() - no_of_user)[user]
    # A row cannot be both a yes and a no, so its pair with itself is taken out.
    won = np.bincount(user, yes * (below - no / 2))
    pairs = np.bincount(user, yes * (no_of_user[user] - no))
    return _mean_auc(won, pairs, np.bincount(user, weight))


def _ranked(user: Ints, chance: Floats, stable: bool = False) -> tuple[Ints, Ints, Ints]:
    """Return the order by user and then by chance, and each sorted row's user and tie number."""
    ids, user = distinct(user)
    order = chance.argsort(stable=stable)
    # NumPy's stable sort takes linear time on numbers of up to 16 bits.
    order = order[user[order].astype(np.min_scalar_type(len(ids))).argsort(kind="stable")]
    user = user[order]
    differs = (np.diff(user, prepend=-1) != 0) | (np.diff(chance[order], prepend=-1) != 0)
    return order, user, differs.cumsum() - 1


def _mean_auc(won: Array, pairs: Array, rows: Array) -> float | None:
    """Average each user's share of (yes, no) pairs that are in the right order."""
    mixed = pairs > 0
    return float(np.average(won[mixed] / pairs[mixed], weights=rows[mixed])) if any(mixed) else None


def log_loss(happened: Bools, chance: Floats) -> float:
    return float(-np.log(np.maximum(np.where(happened, chance, 1 - chance), 1e-12)).mean())


def expected_log_loss(weight: Floats, truth: Floats, chance: Floats) -> float:
    yes, no = np.log(np.maximum([chance, 1 - chance], 1e-12))
    return float(-np.average(truth * yes + (1 - truth) * no, weights=weight))


def calibration(happened: Bools, chance: Floats) -> float | None:
    """Return predicted ÷ observed events, or None if there were none."""
    return float(chance.sum() / happened.sum()) if happened.any() else None


def _mean(values: list[float | None]) -> float | None:
    """Return the mean, or None if any value is missing."""
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None


def behaviour(log: TrainingLog, world: Scenario) -> dict[str, dict[str, float | None]]:
    """Return measures of behaviour for "new" and "regular" users, each with the groups' "ratio".

    A visit belongs to the group that its user was in when it began.
    """
    log = log[np.lexsort((log.time_days, log.user))]
    pause = 1.001 * world.sessions.gap_seconds / _SECONDS_PER_DAY if world.sessions else 0
    begins = (np.diff(log.user, prepend=-1) != 0) | (np.diff(log.time_days, prepend=0) > pause)
    began_new = log.is_new[begins][begins.cumsum() - 1]
    click, finish, like = np.moveaxis(log.examples.happened, -1, 0)

    def by_group(part: Array, whole: Array) -> dict[str, float | None]:
        new, regular = (
            float(part[rows].sum() / whole[rows].sum()) if whole[rows].any() else None
            for rows in (began_new, ~began_new)
        )
        ratio = new / regular if new is not None and regular else None
        return {"new": new, "regular": regular, "ratio": ratio}

    return {
        "items_per_visit": by_group(log.shown, begins),
        "watch_seconds_per_visit": by_group(log.watch_seconds, begins),
        "item_seconds": by_group(log.length_seconds * log.shown, log.shown),
        "ctr": by_group(click, log.shown),
        "finish_rate": by_group(finish, click),
        "like_rate": by_group(like, click),
    }


def submergence(
    model: MultitaskModel, test: TrainingLog, new_share: float, world: Scenario
) -> dict[str, dict[str, float]]:
    """Return the last hidden layer's mean change when each feature is masked, ÷ its mean size.

    It is given for "new" users' rows, and for "all" rows, of which new users' are `new_share`.
    """
    activation, change = {}, {}
    for group in "new", "regular":
        inputs: Rows = test.of(group).examples.inputs
        rows = inputs[:: math.ceil(len(inputs) / _PROBED_REQUESTS)]
        hidden = model.last_hidden(rows)
        activation[group] = float(np.abs(hidden).mean())
        change[group] = {
            feature: float(np.abs(model.last_hidden(masked) - hidden).mean())
            for feature, masked in _maskings(rows, world).items()
        }

    def mixed(feature: str, share: float) -> float:
        moved = share * change["new"][feature] + (1 - share) * change["regular"][feature]
        return moved / max(share * activation["new"] + (1 - share) * activation["regular"], 1e-30)

    return {name: {"all": mixed(name, new_share), "new": mixed(name, 1)} for name in change["new"]}


def _maskings(rows: Rows, world: Scenario) -> dict[str, Rows]:
    """Return the rows with each probed feature masked in turn, in the gates' input too."""
    masked = {"newness": replace(rows, impressions=np.full_like(rows.impressions, VETERAN))}
    if world.profiles:
        masked["region"] = replace(rows, user=rows.user.copy())
        masked["region"].user[:, : world.profiles.regions] = 0
    masked["item_ctr"] = replace(rows, item=rows.item.copy())
    masked["item_ctr"].item[..., CTR_COLUMN] = rows.item[..., CTR_COLUMN].mean()
    return masked


def gate_values(model: MultitaskModel) -> dict[str, Any]:
    """Return where each bucket begins ("from"), and each gate's C · g(z) as (outputs, buckets)."""
    network = model.weights.network
    starts: Floats = np.append(0.0, np.asarray(network.gate_edges))
    codes = network.code(starts)
    first, second = network.mlp.gates or (None, None)
    gates = {
        "mlp_layer_1": first,
        "mlp_layer_2": second,
        "mha_key": network.attention.key_gate,
        "mha_value": network.attention.value_gate,
        "mmoe": network.mmoe.gate,
    }
    values = {
        name: (C * np.asarray(gate(codes), float)).round(4).tolist()
        for name, gate in gates.items()
        if gate
    }
    return {"from": starts.tolist(), "values": values}
