"""A policy's read-only view of items, as they are now or as they were when shown.

By the time feedback arrives, the platform's counts include it. A model that was trained on those
counts would read each label off its own inputs, so `Feedback.as_shown` offers the earlier ones.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from feedsim.arrays import EMPTY, A, Batch, Bools, Floats, Ints, read_only
from feedsim.feed.counts import ItemCounts
from feedsim.feed.messages import Requests, Served
from feedsim.feed.platform import Catalogue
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
    beta_mean,
    misses,
)

BetaParameters = tuple[Floats | float, Floats | float]
PriorSource = Callable[[], BetaParameters]
T = TypeVar("T")

BYTES_PER_IMPRESSION = 3 * 130
"""The memory that `as_shown` takes. A snapshot has 16 numbers, and is copied when handed over."""
_MOST_HALVINGS = 500
"""The most times that age can halve a tilt, which must stay above 0."""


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
    return _Lazy(lambda items: items._read_column(name))


def _count(column: int) -> _Lazy[Floats]:
    return _Lazy(lambda items: items._read_count(column))


@dataclass(frozen=True)
class Feedback:
    """Impressions whose click window has closed. The arrays have one entry for each."""

    requests: Requests
    """The requests as they were when served. `request` indexes them."""
    request: Ints
    item: Ints
    position: Ints
    """The slot that the item was shown in, where 0 is the top."""
    attention: Floats
    """The chance that the position is looked at."""
    click: Bools
    finish: Bools
    like: Bools
    watch_seconds: Floats
    shown_items: "Items | None" = None

    def __len__(self) -> int:
        return len(self.item)

    @property
    def as_shown(self) -> "Items":
        """Each impression's item as it stood then, without that click or any later one."""
        assert self.shown_items is not None, "as_shown needs a part with reads_as_shown = True."
        return self.shown_items

    @classmethod
    def of(cls, served: Served, attention: Floats) -> Self:
        """Return an entry for each filled slot of the served slates."""
        shown = served.slates.item != EMPTY
        request, position = np.nonzero(shown)
        never = np.zeros(len(request), bool)
        reactions, seconds = served.reactions, served.reactions.watch_seconds
        return cls(
            requests=served.requests,
            request=request,
            item=served.slates.item[shown],
            position=position,
            attention=attention[position],
            click=reactions.click[shown],
            finish=never if reactions.finish is None else reactions.finish[shown],
            like=never if reactions.like is None else reactions.like[shown],
            watch_seconds=np.zeros(len(request)) if seconds is None else seconds[shown],
        )


class CatalogueView(NamedTuple):
    """The catalogue as one policy sees it: with its counts, its prior and its tilts."""

    catalogue: Catalogue
    counts: ItemCounts
    prior: Callable[["Items"], BetaParameters]
    freshness_days: float | None = None
    worth_of_a_click: Callable[["Items"], Floats] | None = None
    personal: bool = False
    as_new: bool = False


class Items:
    """A read-only view of items as of the last refresh, with an entry for each in every array.

    With counts that are corrected for age, every rate is today's: an old item's past trials count
    for more, since it had more appeal then. So a ranker needs to know nothing of age. The guide to
    plug-ins describes the columns.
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
    niche: _Lazy[Ints] = _column("niche")
    features: _Lazy[Floats] = _column("features")
    length_seconds: _Lazy[Floats] = _column("length_seconds")

    def __init__(
        self, view: CatalogueView, ids: Ints, prior_source: PriorSource | None = None
    ) -> None:
        self.id = read_only(ids)
        self.now_days = view.catalogue.now
        self._view, self._prior_source = view, prior_source
        self._aged = view.counts.ageing is not None and not view.as_new
        self._parameters: BetaParameters | None = None
        self._kept: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, index: Ints | Bools) -> "Items":
        return self.with_ids(self.id[index])

    def narrowed(self, index: Ints | Bools) -> "Items":
        """Return some of the items without asking the prior again, which can be slow."""
        return Items(self._view, self.id[index], partial(self.prior_of, index))

    def rows_of(self, ids: Ints) -> Ints:
        """Return the row of each id in this view, whose own ids must rise. EMPTY gets row 0."""
        if ids.size <= len(self):  # Too few to repay making a table.
            return self.id.searchsorted(ids)
        return np.asarray(self._rows_by_id.take(ids - self.id[0], mode="clip"))

    @_Lazy
    def _rows_by_id(self) -> Ints:
        rows = np.zeros(self.id[-1] - self.id[0] + 1, np.int64)
        rows[self.id - self.id[0]] = np.arange(len(self))
        return rows

    def _read_column(self, name: str) -> Any:
        return getattr(self._view.catalogue, name)[self.id]

    def _read_count(self, column: int) -> Floats:
        return self._view.counts.read(column, self.id)

    def _seen_through(self, view: CatalogueView) -> "Items":
        return Items(view, self.id, self._prior_source)

    def with_ids(self, ids: Ints) -> "Items":
        """Return a view of any items that were ever listed, retired ones too."""
        return Items(self._view, np.array(ids, np.int64))

    def everything(self) -> "Items":
        """Return a view of all items that were ever listed."""
        return self.with_ids(self._view.catalogue.listed.id)

    def recent(self, count: int, since_id: int) -> tuple["Items", "Items"]:
        """Return the recent items, and the older ones from `since_id` on.

        The recent items are the latest `count`, and any others back to the oldest that is live.
        """
        catalogue = self._view.catalogue
        listed, live = catalogue.listed.id, catalogue.live
        oldest = int(listed.searchsorted(live[0])) if len(live) else len(listed)
        first = max(min(oldest, len(listed) - count), 0)
        before = listed[listed.searchsorted(since_id) : first]
        return self.with_ids(listed[first:]), self.with_ids(before)

    def as_new(self) -> "Items":
        """Return the same items with the rates that they had on publication."""
        if not self._aged:
            return self
        return self.keep("as new", lambda: self._seen_through(self._view._replace(as_new=True)))

    def keep(self, label: object, make: Callable[[], T]) -> T:
        """Return `make()`, which is called once for each label and kept until the next refresh."""
        if label not in self._kept:
            self._kept[label] = make()
        kept: T = self._kept[label]
        return kept

    def has(self, label: object) -> bool:
        """Return whether `keep` holds anything under this label."""
        return label in self._kept

    def prior(self) -> BetaParameters:
        """Return the Beta prior's a and b for the CTR on publication: by item, or one pair."""
        if self._parameters is None:
            if self._prior_source:
                self._parameters = self._prior_source()
            else:
                self._parameters = self.as_new().prior() if self._aged else self._view.prior(self)
        return self._parameters

    def prior_of(self, index: Ints | Bools) -> BetaParameters:
        """Return the prior of some of the items."""
        a, b = (value[index] if isinstance(value, np.ndarray) else value for value in self.prior())
        return a, b

    @property
    def has_read_prior(self) -> bool:
        return self.as_new()._parameters is not None

    def typical(self, signal: str = "ctr") -> tuple[float, float] | None:
        """Return the fitted mean and strength of "ctr", "finish", "like" or "watched", or None."""
        counts = self._view.counts
        model = (counts.click_rates if signal == "ctr" else counts.after_click_rates[signal]).model
        return (model.mean, model.strength) if model else None

    def early_evidence(self) -> tuple[float, float]:
        """Return how many items have ever had early trials, and the sum of those trials."""
        return self._view.counts.evidence(EARLY_TRIALS)

    @property
    def topic_of_id(self) -> Ints:
        """The topic of every item, indexed by id rather than by this view's rows."""
        return self._view.catalogue.topic

    @property
    def niche_of_id(self) -> Ints:
        """The niche of every item, indexed by id rather than by this view's rows."""
        return self._view.catalogue.niche

    @property
    def is_personal(self) -> bool:
        """Whether the policy multiplies its scores by each user's taste."""
        return self._view.personal

    def taste_of(self, requests: Requests) -> Floats:
        """Return the policy's estimate of users' tastes, shaped (requests, niches)."""
        strength = self._view.counts.taste_strength
        assert strength, "Only a policy with `personal` or a matched pool estimates tastes."
        return requests.context.taste(strength)

    @property
    def total_trials(self) -> float:
        """The impressions of all items that ever lived, each weighted by attention."""
        return self._view.counts.total_looks

    @property
    def fades(self) -> bool:
        """Whether the policy has a `memory_days`."""
        return self._view.counts.fades

    def kept_since(self, time_days: Floats | float) -> Floats:
        """Return the share that has not yet faded of what was counted at those times."""
        return self._view.counts.kept_since(time_days)

    def ageing_then(self, ids: Ints, time_days: Floats) -> Floats:
        """Return what `ageing` was for those items at those times."""
        if (curve := self._view.counts.ageing) is None:
            return np.ones(ids.shape)
        return curve.left(time_days - self._view.catalogue.published_day[ids])

    def exposure_of(self, feedback: Feedback) -> Floats:
        """Return each impression's attention × ageing, for a model that learns tastes itself."""
        times = feedback.requests.time_days[feedback.request]
        return feedback.attention * self.ageing_then(feedback.item, times)

    def trials_of(self, feedback: Feedback) -> Floats:
        """Return what each impression adds to the policy's trials of its item when new."""
        if not self._view.counts.taste_strength:
            return self.exposure_of(feedback)
        taste = self.taste_of(feedback.requests)[feedback.request, self.niche_of_id[feedback.item]]
        return np.asarray(self.exposure_of(feedback) * taste)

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
        return self._read_count(WATCHED) * self.length_seconds

    @property
    def tilt(self) -> Floats | None:
        """The factor in (0, 1] that `freshness_days` and `score_weights` put on scores, or None."""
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
            worths = worth(self)
            most = (worths if len(self) == len(live) else worth(self.with_ids(live))).max()
            tilt = tilt * np.maximum(worths / most, 1e-12)
        return read_only(tilt)

    @_Lazy
    def trials(self) -> Floats:
        """Impressions, each weighted so that clicks ÷ trials is today's CTR in the top slot."""
        when_new = self._read_count(TRIALS)
        return when_new / self.ageing if self._aged else when_new

    @_Lazy
    def alpha(self) -> Floats:
        """The posterior Beta's first parameter: the prior's, plus clicks."""
        return self.prior()[0] + self.clicks

    @_Lazy
    def beta(self) -> Floats:
        """The posterior Beta's second parameter: the prior's, plus trials without a click."""
        if self._aged:  # The prior's trials, like the item's own, count for more today.
            when_new = self.as_new().beta
            return when_new + (self.alpha + when_new) * (1 / self.ageing - 1)
        return np.asarray(self.prior()[1] + misses(self.clicks, self.trials))

    @_Lazy
    def mean(self) -> Floats:
        """The posterior mean CTR. With no prior it is the raw mean, and 0 before any trial."""
        return np.asarray(beta_mean(self.alpha, self.beta))

    @_Lazy
    def predicted(self) -> Floats:
        """The prior's mean CTR: what would be expected without the item's own clicks."""
        return np.asarray(self.ageing * beta_mean(*self.prior()))


@dataclass
class Snapshot(Batch):
    """All that can change about an item, with a row for each impression."""

    id: Ints
    now_days: Floats
    counts: Floats
    prior_a: Floats
    prior_b: Floats
    impressions: Ints
    search_impressions: Floats
    search_clicks: Floats


class ItemsAsShown(Items):
    """A view with an entry for each impression, even in `now_days`, as the item then stood."""

    def __init__(self, view: CatalogueView, snapshot: Snapshot) -> None:
        super().__init__(view, snapshot.id)
        self.now_days, self._snapshot = snapshot.now_days, snapshot  # type: ignore[assignment]

    def __getitem__(self, index: Ints | Bools) -> Items:
        return ItemsAsShown(self._view, self._snapshot[index])

    def prior(self) -> BetaParameters:
        return self._snapshot.prior_a, self._snapshot.prior_b

    def _read_column(self, name: str) -> Any:
        saved = getattr(self._snapshot, name, None)
        return super()._read_column(name) if saved is None else saved

    def _read_count(self, column: int) -> Floats:
        return self._snapshot.counts[:, column]

    def _seen_through(self, view: CatalogueView) -> Items:
        return ItemsAsShown(view, self._snapshot)


class ShownItems:
    """A queue that keeps each impression's snapshot until its feedback comes, in the same order."""

    def __init__(self) -> None:
        self._waiting: deque[Snapshot] = deque()

    def add(self, view: CatalogueView, live: Items, ids: Ints) -> None:
        """Note the items of the latest impressions, as the policy sees them now."""
        catalogue = view.catalogue
        prior = live.prior_of(live.rows_of(ids))
        a, b = (np.broadcast_to(value, ids.shape) for value in prior)
        self._waiting.append(
            Snapshot(
                ids,
                np.full(len(ids), catalogue.now, float),
                view.counts.read_rows(ids),
                a,
                b,
                catalogue.impressions[ids],
                catalogue.search_impressions[ids],
                catalogue.search_clicks[ids],
            )
        )

    def release(self, view: CatalogueView, impressions: int) -> Items:
        """Remove the oldest `impressions` snapshots from the queue, and return them as a view."""
        parts = []
        while impressions:
            first = self._waiting.popleft()
            if len(first) > impressions:
                self._waiting.appendleft(first[impressions:])
            parts.append(first[:impressions])
            impressions -= len(parts[-1])
        return ItemsAsShown(view, Snapshot.join(parts))
