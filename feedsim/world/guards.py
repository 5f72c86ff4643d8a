"""Guards around a user's own mechanism: read-only views going in, and checks on what comes out."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from feedsim.arrays import Array, Floats, GrowingColumns, Ints, read_only
from feedsim.errors import PluginError
from feedsim.plugins.choice import Choice
from feedsim.plugins.guarded import HUGE, Guarded, check_range
from feedsim.randomness import KeyedRng
from feedsim.world.mechanism import Mechanism, PublishChances, Surroundings
from feedsim.world.round import Round
from feedsim.world.users import Visits


class TruthView:
    """Built-in traits are read-only: what the world derives from them would not follow a write."""

    def __init__(self, columns: GrowingColumns, writable: tuple[str, ...] = ()) -> None:
        vars(self).update(_columns=columns, _writable=set(writable))

    def __len__(self) -> int:
        return len(self._columns)

    def column(self, name: str, dtype: Any, fill: Any = 0, width: int | None = None) -> None:
        """Add a trait of one's own, which is then read and written as an attribute."""
        self._columns.column(name, dtype, fill, width)
        self._writable.add(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying looks for these before there are any.
            raise AttributeError(name)
        found = getattr(self._columns, name)
        if isinstance(found, np.ndarray) and name not in self._writable:
            return read_only(found.view())
        return found

    def __setattr__(self, name: str, values: Array) -> None:
        getattr(self, name)[...] = values


_WRITABLE = "habit", "activity"


def own_mechanism(
    name: str, choice: Choice, shared: Surroundings, keyed_rng: KeyedRng
) -> tuple[Any, Mechanism]:
    """The instance, and what the world calls in its place."""
    own_rng = KeyedRng(keyed_rng.seed, f"mechanism {name}/")
    views: dict[str, Any] = {
        "items": TruthView(shared.items),
        "users": TruthView(shared.users, _WRITABLE),
    }
    shared = replace(shared, **views)
    guarded = _GuardedMechanism("Mechanism", name, choice, shared, own_rng)
    return guarded.own, cast(Mechanism, guarded)


class _GuardedMechanism(Guarded):
    """What it may have written to the users is checked after each hook."""

    def begin_day(self, day: int) -> None:
        self._call_and_check("begin_day", day)

    def admit_users(self, ids: Ints) -> None:
        self._call_and_check("admit_users", ids)

    def end_day(self, day: int) -> None:
        self._call_and_check("end_day", day)

    def after_round(self, round: Round) -> None:
        # To look at everyone after each round would be slow. The night finds any others.
        if self.own.has_hook("after_round"):
            self._call_and_check("after_round", round, round.visits.user)

    def taste(self, users: Ints, affinity: Floats | None) -> Floats | None:
        found: Floats | None = self.call(self.own.taste, users, affinity)
        if found is not None and found is not affinity:
            self.call(check_range, found, "taste returned", 0, HUGE)
        return found

    def plan_visits(self, day: int, visits: Visits) -> Visits:
        found: Visits = self.call(self.own.plan_visits, day, visits)
        self.call(check_range, found.time_days, "plan_visits gave a time of", day, HUGE)
        return found

    def plan_items(self, day: int, chances: PublishChances) -> PublishChances:
        found: PublishChances = self.call(self.own.plan_items, day, chances)
        self.call(check_range, found.time_days, "plan_items gave a time of", -HUGE, HUGE)
        return found

    def _call_and_check(self, hook: str, argument: Any, users: Ints | slice = slice(None)) -> None:
        self.call(getattr(self.own, hook), argument)
        for trait in _WRITABLE:
            values = getattr(self.own.users, trait)[users]
            self.call(check_range, values, f"it set a user's {trait} to", 0, HUGE)

    def appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats:
        lift: Floats = self.call(self._checked_appeal, users, items, time_days)
        return lift

    def _checked_appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats:
        if (returned := self.own.appeal(users, items, time_days)) is None:
            raise PluginError("appeal returned None. Is a return missing?")
        lift, shape = np.asarray(returned, float), (len(users), items.shape[1])
        fits = lift.ndim == 2 and all(n in (1, m) for n, m in zip(lift.shape, shape, strict=True))
        if lift.ndim and not fits:
            raise PluginError(
                f"appeal returned shape {lift.shape}. It must be one number, or have two axes "
                f"that broadcast to {shape}, as its arguments do."
            )
        check_range(lift, "appeal returned", 0, HUGE)
        return lift
