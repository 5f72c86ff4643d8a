"""The hooks by which an optional table of a scenario takes part in the world."""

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
    """A day's chances to publish, in time order."""

    time_days: Floats
    creator: Ints
    taken: Bools


@dataclass(frozen=True)
class Surroundings:
    """What the mechanisms of one run share."""

    items: TrueItems
    users: Users
    audience: Audience
    layout: Layout
    cast: Cast | None
    mechanisms: Mapping[str, Any]


class Mechanism(Pluggable, GrowingColumns):
    """A rule of the world. Every hook is optional.

    The world calls each on the built-in mechanisms in the registry's order, and then on a
    scenario's own. Its columns, if it has any, are its own to grow.
    """

    reacts: ClassVar[bool] = True
    """Whether what is shown can change what it does."""
    remembers = True
    """If it reacts: whether one request can change what happens at the same user's next."""
    built_on: ClassVar[str | None] = None
    """The table of another mechanism, without which this one makes no sense."""
    tallies: ClassVar[tuple[str, ...]] = ()
    """The names that `tally` returns."""
    metrics: ClassVar[tuple[MetricSpec, ...]] = ()
    day: int
    """The day that is under way. It is below 0 in a warm-up."""

    def __init__(self, settings: Any, shared: Surroundings, keyed_rng: KeyedRng) -> None:
        super().__init__()
        self.settings, self.keyed_rng = settings, keyed_rng
        self.items, self.users, self.layout = shared.items, shared.users, shared.layout
        self.audience = shared.audience
        """The platform's records of its users, for what they tell it themselves."""
        self.cast = shared.cast
        self.mechanisms = shared.mechanisms
        """From `setup` on, all that are on, by name."""

    @classmethod
    def diverges(cls, settings: Any) -> bool:
        """Whether what a policy does can change who comes, or what they could enjoy."""
        return cls.reacts

    @classmethod
    def describe(cls, settings: Any) -> str | None:
        """Return a clause that ends a report's "The model assumes that ...", if it has an effect.

        A user's own mechanism is only named, since reports are drawn without loading plug-ins.
        """
        raise NotImplementedError

    @classmethod
    def memory_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> dict[str, float]:
        """Return the bytes that it keeps in one world, by the dotted keys that decide them."""
        return {}

    def has_hook(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Mechanism, name)

    def begin_day(self, day: int) -> None:
        """Act before the day's items, sign-ups and visits are planned."""

    def plan_items(self, day: int, chances: PublishChances) -> PublishChances:
        return chances

    def admit_items(self, ids: Ints) -> None:
        """Give new items their traits. Their CTRs then follow from `items.quality`."""

    def admit_users(self, ids: Ints) -> None:
        """Give new users their traits. One whose `users.habit` is set to 0 never comes."""

    def plan_visits(self, day: int, visits: Visits) -> Visits:
        return visits

    def cancelled(self, visits: Visits) -> Bools | None:
        """Which of these planned requests will not be made after all. None is none."""
        return None

    def taste(self, users: Ints, affinity: Floats | None) -> Floats | None:
        """What multiplies items' appeal, by user and topic. None is 1 throughout."""
        return affinity

    def appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats | float:
        """What multiplies these items' appeal to these users. The three broadcast together.

        It is also asked about items that are not shown, so it must change nothing.
        """
        return 1.0

    def after_round(self, round: Round) -> None:
        """Add to the reactions, or be changed by them."""

    def report(self, now: float, catalogue: Catalogue) -> None:
        """At a refresh, tell the platform what it has seen outside the feed."""

    def end_day(self, day: int) -> None:
        """What happens overnight."""

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        """After `end_day`, the day's sums for its metrics."""
        return {}


def needs_newcomers(layout: Layout) -> str | None:
    """Return the objection of a mechanism that acts only on new users, if none ever sign up."""
    if "signups" in layout.mechanisms:
        return None
    return "there are no newcomers. Set users.signups_per_day above 0."
