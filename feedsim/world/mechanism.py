"""The base class of mechanisms: the optional rules of the world, such as fatigue or churn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from feedsim.arrays import Bools, Floats, GrowingColumns, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.platform import Audience, Catalogue
from feedsim.measures import MetricSettings, MetricSpec, Tally
from feedsim.plugins.pluggable import Pluggable
from feedsim.randomness import KeyedRng
from feedsim.world.dataset import Cast
from feedsim.world.items import TrueItems
from feedsim.world.round import Round
from feedsim.world.users import Users, Visits


@dataclass
class PublishChances:
    """A day's chances to publish an item, in time order.

    Each array has an entry for each chance.
    """

    time_days: Floats
    creator: Ints
    """The id of the creator who has the chance, or -1 in a world without creators."""
    taken: Bools


@dataclass(frozen=True)
class Surroundings:
    """The parts of the world that every mechanism of a run is given."""

    items: TrueItems
    users: Users
    audience: Audience
    layout: Layout
    cast: Cast | None
    mechanisms: Mapping[str, Any]


class Mechanism(Pluggable, GrowingColumns):
    """A rule of the world. Subclass it, and override only the hooks that the rule needs.

    To add one of your own, declare its settings in a nested `Settings` class, and name it in a
    scenario's `[mechanisms.NAME]` table with `kind = "file.py:Class"`. To add a built-in one, give
    it a file in `world/mechanisms/` and a line in `world/settings.py`. An add-on registers its
    mechanisms in `ADDED_MECHANISMS`. To scale visits, change `users.activity`: retention overwrites
    `users.habit`.

    The hooks are called in the order below. Each is called on the built-in mechanisms first, in
    the order of `world/settings.py`, and then on the user's, in the order of the scenario.

        At the start     setup, admit_items, admit_users
        Each morning     begin_day, plan_items, admit_items, admit_users, plan_visits
        Each refresh     report
        Each round       cancelled, taste, appeal, after_round
        Each midnight    end_day, tally

    `setup` makes any state, before there are items or users. A round is a batch of requests that
    are served together. The class methods, `objection` among them, are called without a run.

    `self.items` and `self.users` hold the hidden truth, as arrays indexed by id. A user's mechanism
    may write only `users.habit`, `users.activity` and the traits that it adds in `setup`, with
    `self.items.column(...)` or `self.users.column(...)`. Arrays that are made with `self.column`
    grow only when the mechanism calls `self.grow`. Take random numbers only from `self.keyed_rng`,
    so that every policy meets the same luck.
    """

    reacts: ClassVar[bool] = True
    """Whether what a policy shows can change what the mechanism does."""
    remembers = True
    """Whether one request can affect the same user's next. If so, and the mechanism `reacts`, a
    round holds each user at most once, which is slower."""
    built_on: ClassVar[str | None] = None
    """The table of a mechanism that this one needs, such as "topics". A scenario must have it."""
    tallies: ClassVar[tuple[str, ...]] = ()
    """The names of the sums that `tally` returns."""
    metrics: ClassVar[tuple[MetricSpec, ...]] = ()
    """The metrics that a mechanism of the core brings. A user writes a `Metric` instead."""
    day: int
    """The day that is under way. It is below 0 in a warm-up."""

    def __init__(self, settings: Any, shared: Surroundings, keyed_rng: KeyedRng) -> None:
        super().__init__()
        self.settings, self.keyed_rng, self.cast = settings, keyed_rng, shared.cast
        self.items, self.users, self.layout = shared.items, shared.users, shared.layout
        self.audience = shared.audience
        """The platform's records of its users, to which sign-up adds profiles and picked topics."""
        self.mechanisms = shared.mechanisms
        """All the mechanisms that are on, by name. It is complete from `setup` on."""

    @classmethod
    def memory_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> dict[str, float]:
        """Return the bytes that the mechanism keeps in one world, by the settings that decide them.

        For one float a user, return `{"users.initial": 8 * load.users}`. The bytes count towards
        the memory limit and the choice of `--jobs`. A scenario that is over the limit is refused,
        with the advice to lower the settings that have the most bytes.
        """
        return {}

    @classmethod
    def diverges(cls, settings: Any) -> bool:
        """Return whether a policy can, through this mechanism, change who comes or what they like.

        Each policy then has its own best slates, so regret is refused as an objective.
        """
        return cls.reacts

    @classmethod
    def describe(cls, settings: Any) -> str | None:
        """Return a clause that ends a report's "The model assumes that ...", or None for no effect.

        It is not called on a user's mechanism, since reports are drawn without loading plug-ins.
        """
        return None

    def begin_day(self, day: int) -> None:
        """Act at the start of a day, before it is planned. Changes to visit rates count today."""

    def plan_items(self, day: int, chances: PublishChances) -> PublishChances:
        """Return the day's chances to publish, changed or replaced.

        Every chance uses up an item id. To keep ids the same under every policy, decline a chance
        by clearing its `taken`, and never by dropping it.
        """
        return chances

    def admit_items(self, ids: Ints) -> None:
        """Give traits to the starting items, and each morning to those that the day will publish.

        A built-in mechanism may change `items.quality`, from which `items.ctr` is set afterwards.
        """

    def admit_users(self, ids: Ints) -> None:
        """Give traits to the starting users, and each morning to those who will sign up that day.

        A user whose `users.habit` is set to 0 never visits.
        """

    def plan_visits(self, day: int, visits: Visits) -> Visits:
        """Return the day's requests, in any order, with any added, dropped or moved.

        No request may be moved to before this day. It may be moved to a later day.
        """
        return visits

    def report(self, now: float, catalogue: Catalogue) -> None:
        """Add to the platform's catalogue what has happened outside the feed, such as searches.

        It is called at each refresh, before items are listed or retired. `now` is in days.
        """

    def cancelled(self, visits: Visits) -> Bools | None:
        """Return a mask of the upcoming requests that will not be made, or None if all will.

        It may be asked about a request more than once, so it must change nothing.
        """
        return None

    def taste(self, users: Ints, affinity: Floats | None) -> Floats | None:
        """Return the factors on items' appeal to these users, shaped (users, topics).

        `affinity` is what the earlier mechanisms returned, and None stands for all ones. The hook
        may be called several times for a round, so it must change nothing.
        """
        return affinity

    def appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats | float:
        """Return a factor on each click chance: one number, or an array that broadcasts to all.

        `users` and `time_days` are shaped (requests, 1), and `items` (requests, slots) or
        (1, items). It is also asked about items that are not shown, so it must change nothing.
        """
        return 1.0

    def after_round(self, round: Round) -> None:
        """React to a round whose clicks have been drawn, before the platform logs it.

        It may change users and its own state. `round.impressions()` lists what was shown. Built-in
        mechanisms also write to the round, to cut slates short or to add likes.
        """

    def end_day(self, day: int) -> None:
        """Act at the midnight that ends the day. Changes to visit rates count from tomorrow."""

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        """Return the day's sums for `metrics`, by the names in `tallies`. It follows `end_day`."""
        return {}

    def has_hook(self, name: str) -> bool:
        """Return whether the class overrides a hook, so that the world can skip slow work."""
        return getattr(type(self), name) is not getattr(Mechanism, name)
