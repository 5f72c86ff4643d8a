"""The slates of a plain bandit over many refreshes, from the kernels that serve any batch."""

from typing import Any, NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.barred import empty_marks
from feedsim.kernels.clicks import chance_in_slot, click_row
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.counts import (
    CLICKS,
    EARLY_TRIALS,
    LOOKS,
    TRIALS,
    Tallies,
    beta_mean,
    clicks_today,
    confidence_reach,
    count_clicks,
    misses,
    needs_refit,
    upper_bound,
)
from feedsim.kernels.ordering import Ordered
from feedsim.kernels.slots import random_row, random_scratch
from feedsim.kernels.thompson import draw_row
from feedsim.kernels.top_k import all_tied, dense_row, shared_row

FIXED, MEAN, POPULAR, UCB, UCB_WITH_PRIOR, THOMPSON = range(6)
"""How items are scored."""


class Plain(NamedTuple):
    """A ranker's rule, with its prior, its weight on doubt and its share of random slots."""

    rule: int
    a: float
    b: float
    c: float
    epsilon: float


def play(
    ranker: Plain,
    ordered: Ordered,
    tallies: Tallies,
    random_labels: tuple[int, int, np.uint64],
    requests: tuple[Floats, Keys, Keys],
    truth: tuple[Floats, Floats, Floats],
    every: int,
    until: float,
    slates: tuple[Ints, Ints],
) -> tuple[int, int]:
    """Fill in `slates`, starting just after a refresh, with another after `every` requests.

    It stops short of a refresh that would fit a prior, or that comes at `until` or later. Returns
    how many requests it served, and the first after its last refresh. `requests` are their times
    and the policy's and the world's keys; `truth` is the attention, the appeal and the days of
    publication.
    """
    ids, (count, slots) = ordered.of, slates[0].shape
    ranks = ordered.rows, ordered.id, ordered.score, ordered.tie_ends
    scratch = np.empty((3, len(ids))), np.empty(slots), np.empty((count, slots), bool)
    at_random = random_labels, all_tied(ids), random_scratch(slots, 0)
    nothing, _ = empty_marks(ids, needed=False)
    arguments: Any = (
        *ranks,
        *tallies,
        *at_random,
        *scratch,
        *requests,
        *truth,
        every,
        until,
        *slates,
        nothing,
    )
    return _play(*ranker, ids, *arguments)


@kernel
def _play(
    rule: int,
    a: float,
    b: float,
    c: float,
    epsilon: float,
    ids: Ints,
    rows: Ints,
    order: Ints,
    ordered_score: Floats,
    tie_ends: Ints,
    table: Floats,
    evidence: Floats,
    looks: float,
    fitted_to: tuple[float, float],
    labels: tuple[int, int, np.uint64],
    tied: tuple[Ints, Floats, Ints],
    scratch: tuple[Ints, Ints, Floats],
    by_item: Floats,
    chances: Floats,
    click: Bools,
    times: Floats,
    keys: Keys,
    world_keys: Keys,
    attention: Floats,
    appeal: Floats,
    published_day: Floats,
    every: int,
    until: float,
    items: Ints,
    sources: Ints,
    nothing: Ints,
) -> tuple[int, int]:
    alpha, beta, score = by_item[0], by_item[1], by_item[2]
    (_, swaps, scores), timeless, refreshed = scratch, (0.0, 0.0), 0
    for row in range(len(times)):
        if row == refreshed + every:
            looks = count_clicks(
                items[refreshed:row],
                click[refreshed:row],
                times[refreshed:row],
                attention,
                table[:0],  # No tastes.
                published_day,
                np.inf,
                timeless,
                timeless,
                table,
                evidence,
                looks,
            )
            tried, trials = evidence[EARLY_TRIALS, 0], evidence[EARLY_TRIALS, 1]
            if times[row] >= until or needs_refit(tried, trials, fitted_to[0], fitted_to[1]):
                return row, refreshed
            refreshed = row
        if row == refreshed and rule != FIXED:
            _score(rule, a, b, c, ids, table, looks, alpha, beta, score)
            if rule != THOMPSON:
                _reorder(ids, score, rows, order, ordered_score, tie_ends)

        key, slate = keys[row], items[row]
        if rule == THOMPSON:
            draw_row(alpha, beta, key, score)
            dense_row(ids, score, nothing, row, row, key, slate, scores)
        else:
            shared_row(order, ordered_score, tie_ends, swaps, nothing, row, row, key, slate, scores)
        if epsilon:
            random_row(
                slate,
                sources[row],
                key,
                epsilon,
                labels,
                tied,
                (nothing, nothing, row, row),
                scratch,
            )
        for slot in range(len(slate)):
            shown = slate[slot] != EMPTY
            chances[slot] = chance_in_slot(attention[slot], appeal[slate[slot]]) if shown else 0.0
        click_row(world_keys[row], slate, chances, click[row])
    return len(times), refreshed


@helper
def _score(
    rule: int,
    a: float,
    b: float,
    c: float,
    ids: Ints,
    table: Floats,
    looks: float,
    alpha: Floats,
    beta: Floats,
    score: Floats,
) -> None:
    reach = confidence_reach(c, looks) if c else 0.0
    for at in range(len(ids)):
        own = table[np.uint64(ids[at])]
        alpha[at], beta[at] = a + own[CLICKS], b + misses(own[CLICKS], own[TRIALS])
        if rule == POPULAR:
            score[at] = clicks_today(own[CLICKS], own[LOOKS], own[TRIALS])
        elif rule != THOMPSON:
            score[at] = beta_mean(alpha[at], beta[at])
        if rule in (UCB, UCB_WITH_PRIOR):
            trials = own[TRIALS] if rule == UCB else alpha[at] + beta[at]
            score[at] = upper_bound(score[at], trials, reach)


@helper
def _reorder(
    ids: Ints, score: Floats, rows: Ints, order: Ints, ordered_score: Floats, tie_ends: Ints
) -> None:
    """To the order of `Ordered`, by insertion, since few have moved."""
    for at in range(len(rows)):
        row, place = rows[at], at
        value, tie_ends[at] = score[row], 0
        while place and (value, row) > (ordered_score[place - 1], rows[place - 1]):
            above = place - 1
            rows[place], order[place], ordered_score[place] = (
                rows[above],
                order[above],
                ordered_score[above],
            )
            place = above
        rows[place], order[place], ordered_score[place] = row, ids[row], value
