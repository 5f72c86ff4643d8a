"""Items: their latent appeal, what can be seen of it, and how long they live."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator
from scipy.special import bdtr, betaincinv, gammaincinv, ndtr, ndtri

from feedsim.arrays import Bools, Floats, GrowingColumns, Ints, read_only
from feedsim.feed.layout import Ageing
from feedsim.randomness import KeyedRng
from feedsim.settings import Settings, setting


class CtrDistribution(Settings):
    """A Beta distribution of latent CTRs."""

    mean: float = setting(..., "Mean CTR in the top slot, at publication", ge=1e-6, lt=1)
    spread: float = setting(0.7, "Standard deviation of the CTRs ÷ their mean", ge=0, le=100)

    @model_validator(mode="after")
    def _is_a_beta(self) -> Self:
        if self.spread >= (widest := math.sqrt((1 - self.mean) / self.mean)):
            raise ValueError(
                f"no CTRs with this mean spread so widely. Keep spread below {widest:.3g}."
            )
        return self

    def quantile(self, shares: Floats) -> Floats:
        """Return the CTRs below which these shares of items lie."""
        if self.spread < 1e-4:
            return self.mean * (1 + self.spread * ndtri(shares))
        strength = (1 - self.mean) / (self.mean * self.spread**2) - 1
        return np.asarray(betaincinv(self.mean * strength, (1 - self.mean) * strength, shares))


def _ctr_form(value: Any) -> str | None:
    """Return the tag of the form in which `items.ctr` is written, or None if it is neither."""
    if isinstance(value, list):
        return "(list)"
    return "(table)" if isinstance(value, dict | CtrDistribution) else None


Ctr = Annotated[
    Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1), Tag("(list)")]
    | Annotated[CtrDistribution, Tag("(table)")],
    Discriminator(
        _ctr_form,
        custom_error_type="form",
        custom_error_message="must be a list such as [0.1, 0.2], or { mean = 0.05, spread = 0.7 }.",
    ),
]


class ItemSettings(Settings):
    """The catalogue."""

    ctr: Ctr | None = setting(
        None,
        "A list of exact CTRs, one item each, or { mean, spread }. Required without a [matrix]",
    )
    initial: int | None = setting(
        None, "Items at the start. Absent: 100, or the length of the ctr list", ge=0, le=10**7
    )
    per_day: float = setting(
        0.0, "New items a day, if no creator has lost motivation", ge=0, le=1e6, live=True
    )
    half_life_days: float | None = setting(
        None, "The average item's appeal halves in this time", ge=0.01, le=1e6
    )
    ageing_spread: float = setting(
        0.0, "Standard deviation ÷ mean of items' rates of ageing", ge=0, le=2
    )
    lifetime_days: float | None = setting(None, "Items retire at this age", ge=0.001, le=1e6)
    capacity: int | None = setting(
        None, "Most live items; beyond it, a new item replaces one at random", ge=1, le=10**7
    )
    initial_age_days: float = setting(
        0.0, "Starting items are between 0 and this many days old", ge=0, le=1e6
    )
    initial_impressions: int = setting(
        0, "Impressions that each starting item had when it was new", ge=0, le=10**9
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.ctr, list):
            if self.initial not in (None, len(self.ctr)):
                raise ValueError(
                    f"ctr lists {len(self.ctr)} items, not {self.initial}. Remove initial."
                )
            if self.per_day:
                raise ValueError(
                    "a ctr list cannot supply new items. Use { mean, spread }, or remove per_day."
                )
        if self.capacity is not None and self.capacity < self.starting:
            raise ValueError(f"capacity is below the {self.starting} starting items. Raise it.")
        if self.lifetime_days is not None and self.initial_age_days > self.lifetime_days:
            raise ValueError(
                "items would start out retired. Lower initial_age_days to lifetime_days."
            )
        return self

    @property
    def starting(self) -> int:
        """The number of items that exist when the run begins."""
        if isinstance(self.ctr, list):
            return len(self.ctr)
        return 100 if self.initial is None else self.initial

    def ageing(self) -> Ageing | None:
        days = self.half_life_days
        return None if days is None else Ageing.halving_in(days, self.ageing_spread)

    def quantile(self, shares: Floats) -> Floats:
        """Return the latent CTRs below which these shares of items lie."""
        if isinstance(self.ctr, CtrDistribution):
            return self.ctr.quantile(shares)
        return np.asarray(np.quantile(np.array(self.ctr), shares))


class GivenItems(NamedTuple):
    """The traits of items that a CTR list or a dataset gives one by one, indexed by item id."""

    ctr: Floats
    topic: Ints | None = None
    creator: Ints | None = None


class TrueItems(GrowingColumns):
    """The items' hidden traits, as columns indexed by item id.

    Every chance to publish has a row, taken or not, so an id means the same under any policy.
    """

    def __init__(
        self,
        settings: ItemSettings,
        content_features: int,
        keyed_rng: KeyedRng,
        of_dataset: GivenItems | None,
    ) -> None:
        super().__init__()
        self._of_dataset = of_dataset is not None
        self.given = (
            GivenItems(np.array(settings.ctr)) if isinstance(settings.ctr, list) else of_dataset
        )
        """The items of a CTR list or a dataset, or None if items are drawn from a distribution."""
        self._ranks = self.given.ctr.argsort(kind="stable").argsort() if self.given else None
        self.settings, self._keyed_rng = settings, keyed_rng
        self.live: Ints = read_only(np.empty(0, np.int64))
        self.next_retirement = math.inf
        self._thresholds: dict[float, float] = {}
        self.published_day = self.column("published_day", float, math.nan)
        """When each item was published, or NaN for a chance that was not taken."""
        self.listed_day = self.column("listed_day", float, math.nan)
        self.retired_day = self.column("retired_day", float, math.nan)
        self.creator = self.column("creator", np.int64, -1)
        self.quality = self.column("quality", float)
        """Each item's quality: a standard normal, of which its CTR is a rising function."""
        self.ctr = self.column("ctr", float)
        self.halvings_per_day = self.column("halvings_per_day", float)
        self._ageing = settings.ageing()
        self.age_alike = self._ageing is None or not self._ageing.shape
        self.aged_to = 0.0
        self.recent_appeal = self.column("recent_appeal", float)
        """Each live item's appeal at time `aged_to`. With a dataset, only its ageing factor."""
        self.features = self.column("features", float, width=content_features)
        self.topic = self.column("topic", np.int64)
        self.niche = self.column("niche", np.int64)
        """Each item's niche, numbered across all topics. An undivided topic is one niche."""
        self.length_seconds = self.column("length_seconds", float)
        self.impressions = self.column("impressions", np.int64)
        """The impressions that creators see: without delay, and without a starting history."""

    def create(self, ids: Ints, published_day: Floats) -> None:
        """Give new items their ageing and quality. Mechanisms may adjust it before `settle_ctr`."""
        self.published_day[ids] = published_day
        if ageing := self._ageing:
            rate: Floats | float = 1.0
            if not self.age_alike:
                rate = gammaincinv(ageing.shape, self._keyed_rng.uniform("ageing", ids))
            self.halvings_per_day[ids] = rate * ageing.scale / math.log(2)
        if self.given is None or self._ranks is None:
            self.quality[ids] = self._keyed_rng.normal("quality", ids)
            return
        self.quality[ids] = ndtri((self._ranks[ids] + 0.5) / len(self._ranks))
        for column, given in (self.topic, self.given.topic), (self.creator, self.given.creator):
            if given is not None:
                column[ids] = given[ids]

    def settle_ctr(self, ids: Ints) -> None:
        """Set new items' CTRs from their final quality, unless the CTRs are given."""
        given = self.given
        self.ctr[ids] = given.ctr[ids] if given else self.quantile(ndtr(self.quality[ids]))

    def exist(self, ids: Ints) -> Bools:
        """Return which of these ids can have an item. A list of given items runs out."""
        return ids < (len(self.given.ctr) if self.given else math.inf)

    def quantile(self, shares: Floats) -> Floats:
        if self.given:
            return np.asarray(np.quantile(self.given.ctr, shares))
        return self.settings.quantile(shares)

    def threshold_of_top(self, share: float) -> float:
        """Return the latent CTR that this share of items exceed."""
        if share not in self._thresholds:
            self._thresholds[share] = float(self.quantile(np.array(1 - share)))
        return self._thresholds[share]

    @property
    def mean_ctr(self) -> float:
        if self.given:
            return float(self.given.ctr.mean())
        assert isinstance(self.settings.ctr, CtrDistribution)
        return self.settings.ctr.mean

    def past_clicks(self, ids: Ints, impressions: int) -> Ints:
        """Draw each item's clicks in so many impressions, by bisecting the binomial CDF."""
        draws, ctr = self._keyed_rng.uniform("history", ids), self.ctr[ids]
        low, high = np.zeros(len(ids), np.int64), np.full(len(ids), impressions)
        # The normal approximation, with its skew, is nearly always right or next to it.
        z, spread = ndtri(draws), np.sqrt(impressions * ctr * (1 - ctr))
        guess = np.rint(impressions * ctr + z * spread + (z * z - 1) * (1 - 2 * ctr) / 6)
        tries = [guess + step for step in (-2, 1, -1, 0)]
        while len(rows := np.flatnonzero(low < high)):
            middle = tries.pop()[rows] if tries else (low[rows] + high[rows]) // 2
            middle = middle.clip(low[rows], high[rows] - 1).astype(np.int64)
            enough = bdtr(middle, impressions, ctr[rows]) >= draws[rows]
            high[rows[enough]], low[rows[~enough]] = middle[enough], middle[~enough] + 1
        return low

    def appeal(self, ids: Ints, time_days: Floats | float) -> Floats:
        """Return the items' CTRs in the top slot at that time, for a user of average taste."""
        return self.ctr[ids] * self._ageing_factor(ids, time_days)

    def _ageing_factor(self, ids: Ints, time_days: Floats | float) -> Floats | float:
        if self._ageing is None:
            return 1.0
        return np.asarray(
            np.exp2((self.published_day[ids] - time_days) * self.halvings_per_day[ids])
        )

    def turn_over(self, fresh: Ints, now: float) -> None:
        """List the fresh items, and retire those that are too old or have to make room."""
        self.listed_day[fresh] = now
        before = np.concatenate([self.live, fresh])
        live, lifetime = before, self.settings.lifetime_days
        if lifetime is not None:
            live = live[self.published_day[live] + lifetime > now]
        if (capacity := self.settings.capacity) is not None and len(live) > capacity:
            staying = live[:capacity].copy()
            places = self._keyed_rng.integers("replacement", live[capacity:], capacity)
            for place, item in zip(places, live[capacity:], strict=True):
                staying[place] = item
            live = np.sort(staying)
        if len(live) < len(before):
            self.retired_day[before], self.retired_day[live] = now, math.nan
        if lifetime is not None:
            self.next_retirement = self.published_day[live].min(initial=math.inf) + lifetime
        self.live = read_only(live)
        self.age_to(now)

    def age_to(self, now: float) -> None:
        """Bring `recent_appeal` up to date for the live items."""
        self.aged_to = now
        live = self.live
        self.recent_appeal[live] = (
            self._ageing_factor(live, now) if self._of_dataset else self.appeal(live, now)
        )
