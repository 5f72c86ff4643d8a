"""The hooks by which an optional table of a scenario takes part in the world."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from feedsim.arrays import Bools, Floats, GrowingColumns, Ints
from feedsim.feed.audience import Audience
from feedsim.feed.catalogue import Catalogue
from feedsim.measures import Metric, MetricSettings, Tally
from feedsim.randomness import KeyedRng
from feedsim.world.items import TrueItems
from feedsim.world.round import Round
from feedsim.world.users import Users, Visits


@dataclass
class PublishChances:
    """A day's chances to publish, in time order."""

    time_days: Floats
    creator: Ints
    taken: Bools


class Mechanism(GrowingColumns):
    """Every hook is optional. The world calls each on all mechanisms, in the registry's order.

    Its columns, if it has any, are its own to grow. Mechanisms of one run share `items` and
    `users`, and find each other in `setup`.
    """

    remembers = False
    """Whether one request can change what happens at the same user's next."""
    tallies: ClassVar[tuple[str, ...]] = ()
    """The names that `tally` returns."""
    metrics: ClassVar[tuple[Metric, ...]] = ()
    settings: Any
    """Its table. Live settings are replaced in mid-run, so read them each time."""

    def __init__(
        self, settings: Any, items: TrueItems, users: Users, audience: Audience, keyed_rng: KeyedRng
    ) -> None:
        super().__init__()
        self.settings, self.items, self.users, self.keyed_rng = settings, items, users, keyed_rng
        self.audience = audience
        """The platform's records of its users, for what they tell it themselves."""

    @classmethod
    def diverges(cls, settings: Any) -> bool:
        """Whether what a policy does can change who comes, or what they could enjoy."""
        return False

    def setup(self, mechanisms: Mapping[str, Any]) -> None:
        """Make any state. `mechanisms` are all that are on, by the name of their table."""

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

    def appeal(self, users: Ints, affinity: Floats | None) -> Floats | None:
        """What multiplies items' appeal, by user and topic. None is 1 throughout."""
        return affinity

    def after_round(self, round: Round) -> None:
        """Add to the reactions, or be changed by them."""

    def report(self, now: float, catalogue: Catalogue) -> None:
        """At a refresh, tell the platform what it has seen outside the feed."""

    def end_day(self, day: int) -> None:
        """What happens overnight."""

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        """After `end_day`, the day's sums for its metrics."""
        return {}
