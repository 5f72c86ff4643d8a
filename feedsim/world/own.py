"""A user's own mechanism, held to the hooks' contract."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.errors import PluginError
from feedsim.plugins.choice import Choice
from feedsim.plugins.guarded import Guarded
from feedsim.randomness import KeyedRng
from feedsim.world.mechanism import Mechanism, Surroundings
from feedsim.world.views import TruthView


def own_mechanism(
    name: str, choice: Choice, shared: Surroundings, keyed_rng: KeyedRng
) -> tuple[Any, Mechanism]:
    """The instance, and what the world calls in its place."""
    own_rng = KeyedRng(keyed_rng.seed, f"mechanism {name}/")
    views: dict[str, Any] = {
        "items": TruthView(shared.items),
        "users": TruthView(shared.users, ("habit", "activity")),
    }
    shared = replace(shared, **views)
    guarded = _GuardedMechanism("Mechanism", name, choice, shared, own_rng)
    return guarded.own, cast(Mechanism, guarded)


class _GuardedMechanism(Guarded):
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
        if not 0 <= lift.min() <= lift.max() < np.inf:
            raise PluginError("appeal must return finite numbers of 0 or more.")
        return lift
