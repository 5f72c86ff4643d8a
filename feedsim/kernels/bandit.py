"""A whole bandit loop in compiled code: score, serve, click, count and refresh, many times over."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels import counts
from feedsim.kernels.barred import Barred, empty_marks
from feedsim.kernels.clicks import chance_in_slot, click_row
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.counts import CLICKS, EARLY_TRIALS, LOOKS, TRIALS, Tallies, count_clicks
from feedsim.kernels.ordering import Ordered
from feedsim.kernels.slots import RandomSlots, random_row
from feedsim.kernels.thompson import draw_row
from feedsim.kernels.top_k import dense_row, shared_row

FIXED, MEAN, POPULAR, UCB, UCB_WITH_PRIOR, THOMPSON = range(6)
"""The rules by which items are scored. FIXED keeps the scores that `play` is given."""


class Strategy(NamedTuple):
    """A ranker, reduced to numbers."""

    rule: int
    prior_a: float
    prior_b: float
    bonus_weight: float
    """UCB's c. It is 0 for the other rules."""
    epsilon: float
    """The chance that a slot is random."""


class Traffic(NamedTuple):
    """The requests to serve, in time order, and when to refresh among them."""

    time_days: Floats
    policy_key: Keys
    world_key: Keys
    refresh_requests: int
    until_day: float
    """When the live items next change. No refresh is made at or after this time."""


class Truth(NamedTuple):
    """What decides clicks: the attention by slot, and the CTR and publication day by item id."""

    attention: Floats
    appeal: Floats
    published_day: Floats


class _Arms(NamedTuple):
    """The live items. The first four arrays go by rising id; the rest are those of `Ordered`."""

    id: Ints
    alpha: Floats
    beta: Floats
    score: Floats
    sorted_rows: Ints
    sorted_id: Ints
    sorted_score: Floats
    tie_ends: Ints


def play(
    strategy: Strategy,
    ordered: Ordered,
    tallies: Tallies,
    random: RandomSlots,
    traffic: Traffic,
    truth: Truth,
    slates: tuple[Ints, Ints],
) -> tuple[int, int]:
    """Serve the traffic, starting just after a refresh, and learn from its clicks at each refresh.

    Writes to `ordered`, `tallies` and `slates`, which are the items and their sources, each shaped
    (requests, slots). It stops short of a refresh that would refit the prior, or that comes at
    `until_day`. Returns the number of requests served, and the first row after the last refresh.
    """
    ids, (requests, slots) = ordered.of, slates[0].shape
    alpha, beta, score = np.empty((3, len(ids)))
    arms = _Arms(ids, alpha, beta, score, ordered.rows, ordered.id, ordered.score, ordered.tie_ends)
    scratch = np.empty((requests, slots), bool), np.empty(slots)
    no_bars = Barred(*empty_marks(ids, needed=False), stamp=1)
    return _play(strategy, arms, tallies, random, traffic, truth, no_bars, slates, scratch)


@kernel
def _play(
    strategy: Strategy,
    arms: _Arms,
    tallies: Tallies,
    random: RandomSlots,
    traffic: Traffic,
    truth: Truth,
    no_bars: Barred,
    slates: tuple[Ints, Ints],
    scratch: tuple[Bools, Floats],
) -> tuple[int, int]:
    (items, sources), (click, chances) = slates, scratch
    weighting, table, evidence, looks, (items_then, trials_then) = tallies
    (attention, appeal, published_day), times, rule = truth, traffic.time_days, strategy.rule
    none_seen, scores, start = no_bars.marks, random.drawn_scores, 0
    no_tastes, no_niches = table[:0], items[0, :0]
    for row in range(len(times)):
        if row == start + traffic.refresh_requests:
            batch = items[start:row], click[start:row], times[start:row], no_tastes, no_niches
            looks = count_clicks(*batch, published_day, weighting, table, evidence, looks)
            tried, trials = evidence[EARLY_TRIALS, 0], evidence[EARLY_TRIALS, 1]
            refit = counts.needs_refit(tried, trials, items_then, trials_then)
            if refit or times[row] >= traffic.until_day:
                return row, start
            start = row
        if row == start and rule != FIXED:
            _score(strategy, arms, table, looks)
            if rule != THOMPSON:
                _reorder(arms)

        key, slate = traffic.policy_key[row], items[row]
        if rule == THOMPSON:
            draw_row(arms.alpha, arms.beta, key, arms.score)
            dense_row(arms.id, arms.score, no_bars, key, slate, scores)
        else:
            order, score = arms.sorted_id, arms.sorted_score
            shared_row(order, score, arms.tie_ends, random.swaps, no_bars, key, slate, scores)
        if strategy.epsilon:
            random_row(slate, sources[row], key, strategy.epsilon, random, none_seen, no_bars)
        for slot in range(len(slate)):
            filled = slate[slot] != EMPTY
            chances[slot] = chance_in_slot(attention[slot], appeal[slate[slot]]) if filled else 0.0
        click_row(traffic.world_key[row], slate, chances, click[row])
    return len(times), start


@helper
def _score(strategy: Strategy, arms: _Arms, table: Floats, looks: float) -> None:
    """Write each arm's posterior and, except under Thompson sampling, its score."""
    (rule, a, b, c, _), alpha, beta, score = strategy, arms.alpha, arms.beta, arms.score
    reach = counts.confidence_reach(c, looks) if c else 0.0
    for at in range(len(arms.id)):
        record = table[np.uint64(arms.id[at])]
        alpha[at], beta[at] = a + record[CLICKS], b + counts.misses(record[CLICKS], record[TRIALS])
        if rule == POPULAR:
            score[at] = counts.clicks_today(record[CLICKS], record[LOOKS], record[TRIALS])
        elif rule != THOMPSON:
            score[at] = counts.beta_mean(alpha[at], beta[at])
        if rule in (UCB, UCB_WITH_PRIOR):
            trials = record[TRIALS] if rule == UCB else alpha[at] + beta[at]
            score[at] = counts.upper_bound(score[at], trials, reach)


@helper
def _reorder(arms: _Arms) -> None:
    """Sort the arms by their new scores. Insertion sort is quickest, since few have moved."""
    rows, ids, scores = arms.sorted_rows, arms.sorted_id, arms.sorted_score
    for at in range(len(rows)):
        row, place = rows[at], at
        score, arms.tie_ends[at] = arms.score[row], 0
        while place and (score, row) > (scores[place - 1], rows[place - 1]):
            above = place - 1
            rows[place], ids[place], scores[place] = rows[above], ids[above], scores[above]
            place = above
        rows[place], ids[place], scores[place] = row, arms.id[row], score
