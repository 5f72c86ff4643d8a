"""The chance of a click on any item, and the best slate that each request could be shown."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.feed.messages import Requests
from feedsim.kernels.clicks import click_chances
from feedsim.kernels.ordering import Ordered
from feedsim.kernels.top_k import NO_AGEING, join, top_by_niche, top_dense, top_shared
from feedsim.world.dataset import Cast
from feedsim.world.items import TrueItems
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.topics import Topics

_ALL_ONES = np.empty((0, 0))
"""An empty array, which tells a kernel that a factor is 1 throughout."""
_PAIRS_AT_ONCE = 1_000_000


class _Order(NamedTuple):
    """A cached ordering of items by appeal × tilt, with the inputs that it was made from."""

    tilt: Floats | None
    aged_to: float
    ordered: Ordered


class Truth:
    """The true click chances, and the search for the best slates.

    A chance is attention × min(1, appeal × ageing × taste × lift × a dataset's chance), where the
    lift is the product of the mechanisms' `appeal` hooks.
    """

    def __init__(
        self,
        items: TrueItems,
        attention: Floats,
        mechanisms: Sequence[Mechanism],
        cast: Cast | None,
        stop_chance: float,
    ) -> None:
        self._items, self._attention, self._cast = items, np.array(attention), cast
        self.stop_chance = stop_chance
        self._topics = next((m for m in mechanisms if isinstance(m, Topics)), None)
        self._with_taste = [mechanism for mechanism in mechanisms if mechanism.has_hook("taste")]
        self._with_lift = [mechanism for mechanism in mechanisms if mechanism.has_hook("appeal")]
        self._alike_for_all = not (
            self._with_taste or self._with_lift or cast or items.settings.half_life_days
        )
        self._order: _Order | None = None
        self._best_for_all: tuple[Ints, float, Floats] | None = None

    def affinity(self, users: Ints) -> Floats | None:
        """Return the users' tastes, shaped (users, niches), or None if they are all 1."""
        affinity = None
        for mechanism in self._with_taste:
            affinity = mechanism.taste(users, affinity)
        if self._topics is None or affinity is None:
            return affinity
        return self._topics.by_niche(users, affinity)

    def chances(
        self, requests: Requests, shown: Ints, affinity: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the chance in each slot if it is reached, and each slate's expected clicks."""
        items, out = self._items, (np.empty(shown.shape), np.empty(len(shown)))
        lift = _ALL_ONES if self._cast is None else self._cast.chances(requests.user, shown)
        if self._with_lift and len(items.live):
            real = np.where(shown == EMPTY, items.live[0], shown)
            factors = self._lift(requests.user, real, requests.time_days)
            lift = factors * (lift if len(lift) else np.ones(shown.shape))
        click_chances(
            shown,
            self._attention,
            items.recent_appeal,
            requests.time_days,
            items.aged_to,
            items.halvings_per_day,
            items.niche,
            _ALL_ONES if affinity is None else affinity,
            lift,
            self.stop_chance,
            *out,
        )
        return out

    def usual_ctr(self, ids: Ints, users: int, now: float) -> Floats:
        """Return the items' top-slot CTRs at average taste, with the lift averaged over users."""
        ctr = self._items.appeal(ids, now)
        if not (self._with_lift and users and len(ids)):
            return ctr
        sample = np.arange(0, users, 1 + users * len(ids) // _PAIRS_AT_ONCE)
        lift = self._lift(sample, ids[None], np.full(len(sample), now))
        return np.asarray(np.minimum(ctr * lift, 1).mean(axis=0))

    def best_clicks(self, requests: Requests, affinity: Floats | None) -> Floats:
        """Return the expected clicks of each request's best slate.

        Where users stop, a slate with the chances p earns (1 − Π(1 − stop·p)) ÷ stop clicks. That
        too is highest with the most appealing items in the most attended slots.
        """
        live, cached = self._items.live, self._best_for_all
        if not self._alike_for_all or requests.seen.size:
            return self._clicks_of_best(requests, affinity)
        if cached is None or cached[0] is not live or cached[1] != self.stop_chance:
            clicks = self._clicks_of_best(requests[:1], None)
            cached = self._best_for_all = live, self.stop_chance, clicks
        return cached[2].repeat(len(requests.user))

    def _clicks_of_best(self, requests: Requests, affinity: Floats | None) -> Floats:
        best, _ = self.best(requests, self._items.live, len(self._attention), affinity)
        return self.chances(requests, best, affinity)[1]

    def best(
        self,
        requests: Requests,
        ids: Ints,
        count: int,
        affinity: Floats | None,
        tilt: Floats | None = None,
    ) -> tuple[Ints, Floats]:
        """Return the best `count` of `ids` for each request, and their scores.

        A score is in proportion to the true CTR × `tilt`, which is an optional factor for each id.
        """
        if not (self._with_lift and len(ids)):
            return self._search(requests, ids, count, affinity, tilt)
        parts, step = [], max(_PAIRS_AT_ONCE // len(ids), 1)
        for start in range(0, len(requests), step):
            some = requests[start : start + step]
            tastes = None if affinity is None else affinity[start : start + step]
            lift = self._lift(some.user, ids[None], some.time_days)
            lift = np.broadcast_to(lift if tilt is None else lift * tilt, (len(lift), len(ids)))
            if len(lift) == 1:  # The same for everyone, so the quick search holds.
                parts.append(self._search(some, ids, count, tastes, lift[0].copy()))
            else:
                parts.append(self._try_all(some, ids, count, tastes, lift))
        return join(parts)

    def _lift(self, users: Ints, items: Ints, time_days: Floats) -> Floats:
        lifts = (m.appeal(users[:, None], items, time_days[:, None]) for m in self._with_lift)
        return np.atleast_2d(reduce(np.multiply, lifts))

    def _search(
        self,
        requests: Requests,
        ids: Ints,
        count: int,
        affinity: Floats | None,
        tilt: Floats | None,
    ) -> tuple[Ints, Floats]:
        """Find the best items without scoring every pair, which needs one lift for all users."""
        items, seen, keys = self._items, requests.seen, requests.key
        # Items that all age at one rate keep their order.
        if affinity is None and items.age_alike and self._cast is None:
            return top_shared(self._ordered(ids, tilt), seen, keys, count)
        weight = np.ones((len(keys), 1)) if affinity is None else affinity
        days = NO_AGEING if items.age_alike else requests.time_days - items.aged_to
        rest = items.niche, weight, seen, keys, count, (items.halvings_per_day, days)
        if (cast := self._cast) is None:
            return top_by_niche(self._ordered(ids, tilt), *rest)
        return cast.best(requests.user, ids, self._appeal(ids, tilt), *rest)

    def _try_all(
        self, requests: Requests, ids: Ints, count: int, affinity: Floats | None, lift: Floats
    ) -> tuple[Ints, Floats]:
        """Find the best items by scoring every pair of a request and an item."""
        items = self._items
        scores = lift * items.recent_appeal[ids]
        if affinity is not None:
            scores *= affinity[:, items.niche[ids]]
        if not items.age_alike:
            days = requests.time_days - items.aged_to
            scores *= np.exp2(-np.outer(days, items.halvings_per_day[ids]))
        if self._cast is not None:
            scores *= self._cast.chances(requests.user, np.tile(ids, (len(requests), 1)))
        return top_dense(ids, np.ascontiguousarray(scores), requests.seen, requests.key, count)

    def _appeal(self, ids: Ints, tilt: Floats | None) -> Floats:
        appeal = self._items.recent_appeal.take(ids)
        return appeal if tilt is None else appeal * tilt

    def _ordered(self, ids: Ints, tilt: Floats | None) -> Ordered:
        cached, now = self._order, self._items.aged_to
        if not (
            cached
            and cached.ordered.of is ids
            and cached.aged_to == now
            and _same(cached.tilt, tilt)
        ):
            cached = self._order = _Order(tilt, now, Ordered(ids, self._appeal(ids, tilt)))
        return cached.ordered


def _same(one: Floats | None, other: Floats | None) -> bool:
    return one is other or (one is not None and other is not None and np.array_equal(one, other))
