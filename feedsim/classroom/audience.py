"""Who is shown new items: the tally that a run keeps of it, and the panel that reads the tally."""

from collections.abc import Mapping, Sequence

import numpy as np

from feedsim.api.arrays import EMPTY, Array, Floats, Ints
from feedsim.api.policies import PolicySettings, Source
from feedsim.api.reports import MISSING, number
from feedsim.api.simulation import ServedRound, Simulation
from feedsim.classroom.protocol import State

GROUPS = 5
"""Users are split into this many equal groups, by how much they like an item's niche."""
BY_RECORDS, BY_TRUTH = range(2)
_MOST_SAMPLED_USERS = 2_000  # This many place the groups' borders to within about a point.
_FEWEST_FOR_A_RATE = 200


class AudienceTally:
    """An observer that counts new items' impressions and clicks by the viewer's liking.

    A policy with a pool is judged by the pool's slots, and any other by all slots with a new item.
    """

    def __init__(self) -> None:
        self._rounds: list[tuple[Array, ...]] = []
        self._estimated_tastes: Floats = np.empty((0, 0))

    def observe(self, round_: ServedRound) -> None:
        # The estimates are read before today's clicks, which would make any clicker look a fan.
        if not self._rounds:
            audience = round_.platform.audience
            self._estimated_tastes = audience.context(np.arange(len(audience))).taste()
        requests, slates = round_.requests, round_.slates
        if round_.policy.settings.pool:
            counted = slates.source == Source.POOL.value
        else:
            counted = round_.recorder.items.new_until[slates.item] > requests.time_days[:, None]
        counted &= slates.item != EMPTY
        users = requests.user[counted.nonzero()[0]]
        self._rounds.append((users, slates.item[counted], round_.reactions.click[counted]))

    def close_day(self, simulation: Simulation) -> Floats:
        """Return the day's sums by (BY_RECORDS or BY_TRUTH, impressions or clicks, group)."""
        sums, rounds, self._rounds = np.zeros((2, 2, GROUPS)), self._rounds, []
        estimated, self._estimated_tastes = self._estimated_tastes, np.empty((0, 0))
        world = simulation.world
        members = world.users.members()
        members = members[members < len(estimated)]
        if not (rounds and len(members)):
            return sums
        users, items, clicks = map(np.concatenate, zip(*rounds, strict=True))
        topics, niches = world.mechanisms["topics"], world.items.niche[items]
        sample = members[:: 1 + len(members) // _MOST_SAMPLED_USERS]
        everyone = np.concatenate([sample, users])
        for basis, tastes in (
            (BY_RECORDS, estimated[everyone]),
            (BY_TRUTH, topics.by_niche(everyone, topics.tastes[everyone])),
        ):
            groups = _groups(tastes[: len(sample)], tastes[len(sample) :], niches)
            sums[basis] = [np.bincount(groups, weights, GROUPS) for weights in (None, clicks)]
        return sums


def _groups(population: Floats, viewers: Floats, niches: Ints) -> Ints:
    """Return each viewer's group for a niche. Both tables of tastes are shaped (users, niches)."""
    borders = np.quantile(population, np.arange(1, GROUPS) / GROUPS, axis=0).T[niches]
    taste = viewers[np.arange(len(niches)), niches, None]
    # Users who have no history yet are tied, and go to the middle of the groups that they span.
    return np.asarray(((taste > borders).sum(axis=1) + (taste >= borders).sum(axis=1)) // 2)


def audience_state(
    sums: Mapping[str, Floats | None], policies: Sequence[PolicySettings], watched: int
) -> State:
    """Return a bar for each named world, given its impressions and clicks shaped (2, GROUPS).

    The groups' own click rates come from a pool for anyone, in which every group meets the same
    items. A world that picks the audience is used only if there is no such pool on the page.
    """
    tables = [np.zeros((2, GROUPS)) if each is None else each for each in sums.values()]
    rows = []
    for (impressions, clicks), policy in zip(tables, policies, strict=True):
        total = impressions.sum()
        shares = (impressions / total).tolist() if total else []
        slots = "in the pool’s slots" if policy.pool else "where ranked"
        rows.append({"shares": shares, "slots": slots, "ctr": _rate(clicks.sum(), total)})
    blind = (i for i, policy in enumerate(policies) if policy.pool and not policy.pool_is_matched)
    shown, clicked = tables[source := next(blind, watched)]
    rates = list(map(_rate, clicked, shown))
    return {"rates": rates, "source": f"CTR in {list(sums)[source]}", "rows": rows}


def _rate(clicks: float, impressions: float) -> str:
    enough = impressions >= _FEWEST_FOR_A_RATE
    return number(clicks / impressions, "share") if enough else MISSING
