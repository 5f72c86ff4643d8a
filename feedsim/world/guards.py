"""Guards around a user's own mechanism: read-only views going in, and checks on what comes out."""

from dataclasses import replace
from typing import Any

import numpy as np

from feedsim.arrays import Array, Floats, GrowingColumns, Ints, read_only
from feedsim.errors import PluginError
from feedsim.measures import MetricSettings, Tally
from feedsim.plugins.choice import Choice
from feedsim.plugins.guarded import HUGE, Guarded, check_range
from feedsim.world.mechanism import PublishChances, Surroundings
from feedsim.world.round import Round
from feedsim.world.users import Visits

_WRITABLE = "habit", "activity"
"""The built-in traits of users that a user's mechanism may write."""


class TruthView:
    """A plug-in's view of the items or users, in which built-in traits are read-only.

    The world derives other values from those traits, and they would not follow a write.
    """

    def __init__(self, columns: GrowingColumns, writable: tuple[str, ...] = ()) -> None:
        vars(self).update(_columns=columns, _writable=set(writable))

    def __len__(self) -> int:
        return len(self._columns)

    def column(self, name: str, dtype: Any, fill: Any = 0, width: int | None = None) -> None:
        """Add a trait, which the plug-in then reads and writes as an attribute."""
        self._columns.column(name, dtype, fill, width)
        self._writable.add(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying asks for these before they exist.
            raise AttributeError(name)
        value = getattr(self._columns, name)
        if isinstance(value, np.ndarray) and name not in self._writable:
            return read_only(value.view())
        return value

    def __setattr__(self, name: str, values: Array) -> None:
        getattr(self, name)[...] = values


class GuardedMechanism(Guarded):
    """A proxy that checks what a mechanism's hooks return, and what they write to users."""

    def __init__(self, name: str, choice: Choice, shared: Surroundings, seed: int) -> None:
        items: Any = TruthView(shared.items)
        users: Any = TruthView(shared.users, _WRITABLE)
        super().__init__("mechanism", name, choice, replace(shared, items=items, users=users), seed)

    def begin_day(self, day: int) -> None:
        self._call_and_check("begin_day", day)

    def admit_users(self, ids: Ints) -> None:
        self._call_and_check("admit_users", ids)

    def end_day(self, day: int) -> None:
        self._call_and_check("end_day", day)

    def after_round(self, round: Round) -> None:
        # Checking every user after each round would be slow, and `end_day` checks them all.
        if self.plugin.has_hook("after_round"):
            self._call_and_check("after_round", round, round.visits.user)

    def taste(self, users: Ints, affinity: Floats | None) -> Floats | None:
        tastes: Floats | None = self.call(self.plugin.taste, users, affinity)
        if tastes is not None and tastes is not affinity:
            self.call(check_range, tastes, "taste returned", 0, HUGE)
        return tastes

    def plan_visits(self, day: int, visits: Visits) -> Visits:
        planned: Visits = self.call(self.plugin.plan_visits, day, visits)
        self.call(check_range, planned.time_days, "plan_visits gave a time of", day, HUGE)
        return planned

    def plan_items(self, day: int, chances: PublishChances) -> PublishChances:
        planned: PublishChances = self.call(self.plugin.plan_items, day, chances)
        self.call(check_range, planned.time_days, "plan_items gave a time of", -HUGE, HUGE)
        return planned

    def appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats:
        lift: Floats = self.call(self._checked_appeal, users, items, time_days)
        return lift

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        sums: Tally = self.call(self._checked_tally, day, settings)
        return sums

    def _call_and_check(self, hook: str, argument: Any, users: Ints | slice = slice(None)) -> None:
        self.call(getattr(self.plugin, hook), argument)
        for trait in _WRITABLE:
            values = getattr(self.plugin.users, trait)[users]
            self.call(check_range, values, f"it set a user's {trait} to", 0, HUGE)

    def _checked_tally(self, day: int, settings: MetricSettings) -> Tally:
        sums, names = self.plugin.tally(day, settings), set(self.plugin.tallies)
        if not isinstance(sums, dict) or sums.keys() - names:
            raise PluginError(f"tally returned {sums!r}. It must return sums that `tallies` names.")
        return {name: float(value) for name, value in sums.items()}

    def _checked_appeal(self, users: Ints, items: Ints, time_days: Floats) -> Floats:
        if (returned := self.plugin.appeal(users, items, time_days)) is None:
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
