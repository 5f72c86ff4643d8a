"""A policy's read-only view of some items."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from feedsim.arrays import A, Bools, Floats, Ints, read_only
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.counts import ItemCounts
from feedsim.feed.messages import Feedback
from feedsim.kernels.counts import (
    CLICKS,
    EARLY_CLICKS,
    EARLY_TRIALS,
    FINISHES,
    FOLLOWED,
    LIKES,
    LOOKS,
    TRIALS,
    WATCHED,
)
from feedsim.kernels.scores import beta_mean, misses

BetaParameters = tuple[Floats | float, Floats | float]
T = TypeVar("T")

_MOST_HALVINGS = 500
"""Of a tilt, which must stay above 0."""


class _Lazy(Generic[A]):
    """A read-only array made on first use. `functools.cached_property` is slower: it locks."""

    def __init__(self, make: Callable[["Items"], A]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, items: "Items", owner: type) -> A:
        if items is None:
            return self
        value = items.__dict__[self._name] = read_only(self._make(items))
        return value


def _column(name: str) -> _Lazy[Any]:
    return _Lazy(lambda items: getattr(items._view.catalogue, name)[items.id])


def _count(column: int) -> _Lazy[Floats]:
    return _Lazy(lambda items: items._view.counts.read(column, items.id))


class CatalogueView(NamedTuple):
    """How one policy looks at the catalogue."""

    catalogue: Catalogue
    counts: ItemCounts
    prior: Callable[["Items"], BetaParameters]
    freshness_days: float | None = None
    worth_of_a_click: Callable[["Items"], Floats] | None = None
    as_new: bool = False


class Items:
    """Arrays with one entry for each item, as of the last refresh.

    With counts that are corrected for age, every rate is today's: an old item's past trials count
    for more, since it had more appeal then. So a ranker needs to know nothing of age.
    """

    impressions: _Lazy[Ints] = _column("impressions")
    clicks = _count(CLICKS)
    looks = _count(LOOKS)
    followed_clicks = _count(FOLLOWED)
    finishes = _count(FINISHES)
    likes = _count(LIKES)
    early_trials = _count(EARLY_TRIALS)
    early_clicks = _count(EARLY_CLICKS)
    search_impressions: _Lazy[Floats] = _column("search_impressions")
    search_clicks: _Lazy[Floats] = _column("search_clicks")
    published_day: _Lazy[Floats] = _column("published_day")
    creator: _Lazy[Ints] = _column("creator")
    topic: _Lazy[Ints] = _column("topic")
    features: _Lazy[Floats] = _column("features")
    length_seconds: _Lazy[Floats] = _column("length_seconds")

    def __init__(self, view: CatalogueView, ids: Ints) -> None:
        self.id = read_only(ids)
        self.now_days = view.catalogue.now
        self._view = view
        self._aged = view.counts.ageing is not None and not view.as_new
        self._parameters: BetaParameters | None = None
        self._kept: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, index: Ints | Bools) -> "Items":
        return self.with_ids(self.id[index])

    def with_ids(self, ids: Ints) -> "Items":
        """A view of any items that were ever listed, retired ones too."""
        return Items(self._view, np.array(ids, np.int64))

    def everything(self) -> "Items":
        """All items that were ever listed."""
        return self.with_ids(self._view.catalogue.listed.id)

    def recent(self, count: int, since_id: int) -> tuple["Items", "Items"]:
        """The latest so many items and back to the oldest live one; then the rest since that id."""
        catalogue = self._view.catalogue
        listed, live = catalogue.listed.id, catalogue.live
        oldest = int(listed.searchsorted(live[0])) if len(live) else len(listed)
        first = max(min(oldest, len(listed) - count), 0)
        before = listed[listed.searchsorted(since_id) : first]
        return self.with_ids(listed[first:]), self.with_ids(before)

    def as_new(self) -> "Items":
        """The same items with the rates that they had on publication, to judge them by."""
        if not self._aged:
            return self
        return self.keep("as new", lambda: Items(self._view._replace(as_new=True), self.id))

    def keep(self, label: object, make: Callable[[], T]) -> T:
        """Work something out once, and keep it until the next refresh."""
        if label not in self._kept:
            self._kept[label] = make()
        kept: T = self._kept[label]
        return kept

    def has(self, label: object) -> bool:
        return label in self._kept

    def prior(self) -> BetaParameters:
        """The Beta that is believed of each item's CTR on publication, before its own clicks."""
        if self._parameters is None:
            self._parameters = self.as_new().prior() if self._aged else self._view.prior(self)
        return self._parameters

    def typical(self, signal: str = "ctr") -> tuple[float, float] | None:
        """The mean and strength of the fitted "ctr", "finish", "like" or "watched", once known."""
        counts = self._view.counts
        model = (counts.click_rates if signal == "ctr" else counts.sequel_rates[signal]).model
        return (model.mean, model.strength) if model else None

    def early_evidence(self) -> tuple[float, float]:
        """How many items have ever had early trials, and the sum of those."""
        return self._view.counts.evidence(EARLY_TRIALS)

    @property
    def topic_of_id(self) -> Ints:
        return self._view.catalogue.topic

    @property
    def total_trials(self) -> float:
        """The looks of all items that ever lived."""
        return self._view.counts.total_looks

    @property
    def fades(self) -> bool:
        """Whether the policy has a `memory_days`."""
        return self._view.counts.fades

    def kept_since(self, time_days: Floats | float) -> Floats:
        """The share that the policy's memory has kept of what happened at those times."""
        return self._view.counts.kept_since(time_days)

    def ageing_then(self, ids: Ints, time_days: Floats) -> Floats:
        """What `ageing` was for those items at those times."""
        if (curve := self._view.counts.ageing) is None:
            return np.ones(ids.shape)
        return curve.left(time_days - self._view.catalogue.published_day[ids])

    def trials_of(self, feedback: Feedback) -> Floats:
        """What each impression is worth as a trial of its item when new."""
        times = feedback.requests.time_days[feedback.request]
        return feedback.attention * self.ageing_then(feedback.item, times)

    @_Lazy
    def age_days(self) -> Floats:
        return self.now_days - self.published_day

    @_Lazy
    def ageing(self) -> Floats:
        """The share of its first appeal that an average item of this age has left."""
        curve = self._view.counts.ageing
        return curve.left(self.age_days) if curve and self._aged else np.ones(len(self))

    @_Lazy
    def watch_seconds(self) -> Floats:
        return self._view.counts.read(WATCHED, self.id) * self.length_seconds

    @property
    def tilt(self) -> Floats | None:
        """What `freshness_days` and `score_weights` multiply each score by: above 0, at most 1."""
        if self._view.freshness_days is None and self._view.worth_of_a_click is None:
            return None
        return self.keep("tilt", self._tilt)

    def _tilt(self) -> Floats:
        view, tilt = self._view, np.ones(len(self))
        live = view.catalogue.live
        if view.freshness_days is not None:
            newest = view.catalogue.published_day[live].max()
            halvings = (newest - self.published_day) / view.freshness_days
            tilt = np.exp2(-np.minimum(halvings, _MOST_HALVINGS))
        if worth := view.worth_of_a_click:
            own = worth(self)
            most = (own if len(self) == len(live) else worth(self.with_ids(live))).max()
            tilt = tilt * np.maximum(own / most, 1e-12)
        return read_only(tilt)

    @_Lazy
    def trials(self) -> Floats:
        """Impressions, each weighted so that clicks ÷ trials is today's CTR in the top slot."""
        when_new = self._view.counts.read(TRIALS, self.id)
        return when_new / self.ageing if self._aged else when_new

    @_Lazy
    def alpha(self) -> Floats:
        """The posterior Beta's first parameter: the prior's, plus clicks."""
        return self.prior()[0] + self.clicks

    @_Lazy
    def beta(self) -> Floats:
        if self._aged:  # The prior's trials, like the item's own, count for more today.
            when_new = self.as_new().beta
            return when_new + (self.alpha + when_new) * (1 / self.ageing - 1)
        return np.asarray(self.prior()[1] + misses(self.clicks, self.trials))

    @_Lazy
    def mean(self) -> Floats:
        """The posterior mean CTR. With no prior, the raw mean, and 0 before any trial."""
        return np.asarray(beta_mean(self.alpha, self.beta))

    @_Lazy
    def predicted(self) -> Floats:
        """The prior's mean CTR: what would be expected without the item's own clicks."""
        return np.asarray(self.ageing * beta_mean(*self.prior()))
