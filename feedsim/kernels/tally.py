"""Adding up a batch's impressions by item and by user, either of which can occur many times.

Arrays of impressions, such as `items` and `click`, are shaped (requests, slots). `users` and
`times` have an entry for each request. The totals that are written to go by item id or user id.
"""

import math

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit

SHOWN, CLICKED, WHILE_NEW, RANKED, RANKED_CLICKS = range(5)
"""The columns of the recorder's counts of an item: impressions, clicks, the impressions while it
was new, and the impressions and clicks that it won by its score."""
EVERY_SLOT = np.empty((0, 0), bool)
"""The `only` that makes `remember` take every slot."""


@kernel
def count_shown(items: Ints, totals: Ints) -> None:
    """Add 1 to `totals[id]` for each impression of an item."""
    for row in range(len(items)):
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                totals[np.uint64(items[row, slot])] += 1


@kernel
def remember(users: Ints, items: Ints, only: Bools, rings: Ints, totals: Ints) -> None:
    """Count the items where `only` is true in `totals`, and write them to their users' `rings`.

    A ring is a row that keeps a user's latest items, each overwriting the oldest.
    """
    size = rings.shape[1]
    for row in range(len(users)):
        ring, total = rings[users[row]], totals[users[row]]
        at = total % size if size else 0
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY and (not len(only) or only[row, slot]):
                total += 1
                if size:
                    ring[at] = items[row, slot]
                    at = at + 1 if at + 1 < size else 0
        totals[users[row]] = total


@kernel
def count_by_topic(owners: Ints, items: Ints, topic: Ints, counts: Floats) -> None:
    """Add 1 for each impression to `counts[owner of its request, topic of its item]`."""
    for row in range(len(owners)):
        total = counts[owners[row]]
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                total[np.uint64(topic[np.uint64(items[row, slot])])] += 1


@kernel
def add_clicks(
    owners: Ints,
    items: Ints,
    click: Bools,
    expected: Floats,
    topic: Ints,
    click_sums: Floats,
    expected_sums: Floats,
) -> None:
    """Add each impression's click, and its `expected` clicks, to the sums by owner and topic."""
    for row in range(len(owners)):
        clicks, expectations = click_sums[owners[row]], expected_sums[owners[row]]
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                column = np.uint64(topic[np.uint64(items[row, slot])])
                clicks[column] += click[row, slot]
                expectations[column] += expected[row, slot]


@kernel
def end_visits(
    keys: Keys, purpose: int, click: Bools, chance: float, visit: Ints, first: int, ended: Bools
) -> None:
    """With that chance, let each slate without a click set `ended[its visit - first]`."""
    for row in range(len(keys)):
        leaves = unit(child(child(keys[row], purpose), 0)) < chance
        for slot in range(click.shape[1]):
            leaves &= not click[row, slot]
        ended[visit[row] - first] |= leaves


def in_rounds(users: Ints, scratch: Ints) -> tuple[Ints, list[int]]:
    """Split requests into rounds in which no user comes twice, keeping each user's in order.

    Returns the rows, round after round, and the index at which each round ends. `scratch` has a
    zero for each user id, and is left so.
    """
    order, work = np.empty(len(users), np.int64), np.zeros((2, len(users)), np.int64)
    return order, work[1, : _in_rounds(users, scratch, order, work[0], work[1])].tolist()


@kernel
def _in_rounds(users: Ints, scratch: Ints, order: Ints, round_of: Ints, ends: Ints) -> int:
    for row in range(len(users)):
        round_of[row] = scratch[users[row]]
        scratch[users[row]] += 1
        ends[round_of[row]] += 1
    rounds = start = 0
    while start < len(users):
        ends[rounds], start, rounds = start, start + ends[rounds], rounds + 1
    for row in range(len(users)):
        order[ends[round_of[row]]], scratch[users[row]] = row, 0
        ends[round_of[row]] += 1
    return rounds


@kernel
def tally_items(
    items: Ints,
    sources: Ints,
    click: Bools,
    times: Floats,
    published_day: Floats,
    young_until: Floats,
    history: Ints,
    milestones: Ints,
    counts: Ints,
    reached: Floats,
    stages: tuple[int, int],
    ages: float,
) -> tuple[int, int, int, int, int, int, float]:
    """Add impressions, which are in time order, to their items' `counts`, and note milestones.

    Writes to `reached[item, n]` the day on which the item reached `milestones[n]`. The last two
    milestones count ranked impressions and ranked clicks, and the others all impressions. `history`
    is each item's impressions before the run. `stages` holds a bit mask of the sources that count
    as ranked, and the pool's source.

    Returns the batch's impressions and clicks; the same two from the pool; the impressions of young
    items, and of those short of the first milestone; and `ages` plus the shown items' ages in days.
    """
    shown = clicks = pooled = pool_clicks = young = unproven = highest = 0
    last, (ranking, pool) = len(milestones) - 2, stages
    first, audience, reactions = milestones[0], milestones[last], milestones[last + 1]
    for milestone in milestones:
        highest = milestone if milestone > highest else highest
    for row in range(len(items)):
        now, age = times[row], 0.0
        for slot in range(items.shape[1]):
            if items[row, slot] == EMPTY:
                continue
            item, source = np.uint64(items[row, slot]), sources[row, slot]
            record, is_young = counts[item], now < young_until[item]
            ranked = (ranking >> source) & 1
            age += now - published_day[item]
            shown, clicks, young = shown + 1, clicks + click[row, slot], young + is_young
            pooled += source == pool
            unproven += record[SHOWN] + history[item] < first
            record[SHOWN] += 1
            record[CLICKED] += click[row, slot]
            record[WHILE_NEW] += is_young
            record[RANKED] += ranked
            if record[SHOWN] <= highest:
                for number in range(last):
                    if record[SHOWN] == milestones[number]:
                        reached[item, number] = now
            if record[RANKED] == audience and ranked:
                reached[item, last] = now
            if click[row, slot]:
                pool_clicks += source == pool
                record[RANKED_CLICKS] += ranked
                if record[RANKED_CLICKS] == reactions and ranked:
                    reached[item, last + 1] = now
        ages += age
    return shown, clicks, pooled, pool_clicks, young, unproven, ages


@kernel
def add_differences(total: float, higher: Floats, lower: Floats) -> float:
    """Return `total` plus each `higher - lower` in turn, so batch sizes do not affect rounding."""
    for row in range(len(higher)):
        total += higher[row] - lower[row]
    return total


@kernel
def add_by_group(
    groups: Bools,
    items: Ints,
    click: Bools,
    finish: Bools,
    like: Bools,
    seconds: Floats,
    sums: Floats,
) -> None:
    """Add each request's impressions, clicks, finishes, likes and minutes to `sums[its group]`.

    `sums` is shaped (2, 5). Without `[signals]`, `finish`, `like` and `seconds` have no rows.
    """
    for row in range(len(items)):
        shown = clicks = finishes = likes = 0
        watched = 0.0
        for slot in range(items.shape[1]):
            shown, clicks = shown + (items[row, slot] != EMPTY), clicks + click[row, slot]
            if len(seconds):
                finishes, likes = finishes + finish[row, slot], likes + like[row, slot]
                watched += seconds[row, slot]
        total = sums[int(groups[row])]
        total[0], total[1], total[2] = total[0] + shown, total[1] + clicks, total[2] + finishes
        total[3], total[4] = total[3] + likes, total[4] + watched / 60


@kernel
def add_entropies(users: Ints, groups: Bools, counts: Floats, sums: Floats) -> None:
    """Add the entropy in bits of each user's `counts` by topic to `sums[groups[user]]`.

    The users' rows of `counts` are then set to zero.
    """
    for user in users:
        by_topic, total, entropy = counts[user], 0.0, 0.0
        for count in by_topic:
            total += count
        for topic in range(len(by_topic)):
            if by_topic[topic]:
                entropy -= by_topic[topic] / total * math.log2(by_topic[topic] / total)
            by_topic[topic] = 0
        sums[int(groups[user])] += entropy


@kernel
def remember_enjoyment(
    users: Ints,
    reactions: tuple[Bools, Bools, Bools],
    seen_before: Ints,
    signup_day: Floats,
    first_impression: tuple[float, float],
    depth: Ints,
    kept: Floats,
    enjoyed: Floats,
    weight: Floats,
) -> None:
    """Add slates' reactions to each user's `enjoyed`, and their items' weights to `weight`.

    `reactions` are the clicks, finishes and likes; without `[signals]` the last two have no rows.
    Only the first `depth` slots of a slate count, and the old sums are multiplied by `kept[depth]`.
    `first_impression` holds the number of items over which a newcomer's extra weight falls by a
    factor of e, and the weight of their very first item.
    """
    (click, finish, like), (first_items, first_weight) = reactions, first_impression
    fading = math.exp(-1 / first_items)
    for row in range(len(users)):
        user, extra, total, weights = users[row], 0.0, 0.0, 0.0
        if signup_day[user] > -np.inf:
            extra = (first_weight - 1) * math.exp(-seen_before[user] / first_items)
        for slot in range(depth[row]):
            after_click = int(finish[row, slot]) + int(like[row, slot]) if len(like) else 0
            total += (1 + extra) * (int(click[row, slot]) + after_click)
            weights, extra = weights + (1 + extra), extra * fading
        left = kept[depth[row]]
        enjoyed[user], weight[user] = left * enjoyed[user] + total, left * weight[user] + weights


@kernel
def follow_clicks(
    keys: Keys,
    purposes: tuple[int, int, int],
    shown: Ints,
    click: Bools,
    hold: Floats,
    finish_odds: Floats,
    like_odds: Floats,
    lengths: Floats,
    chances: tuple[Floats, Floats],
    reactions: tuple[Bools, Bools, Floats],
) -> None:
    """Write each slot's chances of a finish and of a like, and draw what follows each click.

    The outputs are `chances` (finish, like) and `reactions` (finish, like, seconds watched), all
    shaped (requests, slots) like `hold`, which multiplies both odds. `finish_odds` and `lengths`,
    in seconds, go by item id, and `like_odds` by request. `purposes` label the three draws.
    """
    (finish_chance, like_chance), (finish, like, seconds) = chances, reactions
    for row in range(len(shown)):
        key = keys[row]
        for slot in range(shown.shape[1]):
            item = shown[row, slot]
            if item == EMPTY:
                continue
            finishing = _chance(hold[row, slot] * finish_odds[item])
            liking = _chance(hold[row, slot] * like_odds[row])
            finish_chance[row, slot], like_chance[row, slot] = finishing, liking
            if click[row, slot]:
                finish[row, slot] = unit(child(child(key, purposes[0]), item)) < finishing
                like[row, slot] = unit(child(child(key, purposes[1]), item)) < liking
                share = 1.0 if finish[row, slot] else unit(child(child(key, purposes[2]), item))
                seconds[row, slot] = share * lengths[item]


@helper
def _chance(odds: float) -> float:
    return 1 / (1 + 1 / odds)
