"""The base class of a user's own metric."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from feedsim.errors import PluginError
from feedsim.measures import Better, Tally, Unit
from feedsim.plugins.guarded import check_range
from feedsim.plugins.pluggable import Pluggable
from feedsim.randomness import KeyedRng
from feedsim.world.guards import TruthView
from feedsim.world.round import Impressions
from feedsim.world.world import World

_LARGEST = 1e100
"""The bound on sums and values, so that their squares in an interval do not overflow."""


class Metric(Pluggable):
    """A user's own metric, which may read the hidden truth and must change only itself.

    Name its `tallies`, add to `self.sums` in `observe` or `end_day`, and write `measure`.
    """

    label: ClassVar[str | None] = None
    unit: ClassVar[Unit] = "index"
    better: ClassVar[Better | None] = None
    tallies: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Any, world: World, keyed_rng: KeyedRng) -> None:
        self.settings, self.keyed_rng = settings, keyed_rng
        self.items, self.users = TruthView(world.items), TruthView(world.users)
        self.mechanisms, self.layout = world.mechanisms, world.settings.layout()
        self.sums: Tally = dict.fromkeys(self.tallies, 0.0)
        """The tallies by name. The recorder takes them, and resets them to 0, after each hook."""
        self.setup()

    def observe(self, shown: Impressions) -> None:
        """Add a batch of impressions to `self.sums`. Batches come in time order."""

    def end_day(self, day: int) -> None:
        """Add to `self.sums` at midnight, after the mechanisms' `end_day`."""

    def measure(self, sums: Mapping[str, float]) -> float | None:
        """Return the value for a day or a whole period from its sums. Dividing by 0 gives None."""
        raise PluginError(f"{type(self).__name__} has no measure(self, sums) method.")

    def take_sums(self) -> Tally:
        """Check and return the sums, and reset them."""
        taken, self.sums = self.sums, dict.fromkeys(self.tallies, 0.0)
        if taken.keys() != self.sums.keys():
            raise PluginError(f"self.sums must hold its tallies, {self.tallies}, and no others.")
        for name, value in taken.items():
            if np.ndim(value):
                raise PluginError(f"its sum {name!r} must be one finite number, not {value}.")
            check_range(value, f"its sum {name!r} is", -_LARGEST, _LARGEST)
        return {name: float(value) for name, value in taken.items()}

    def value(self, sums: Mapping[str, float]) -> float | None:
        """Return what `measure` gives, checked against the metric's unit."""
        divisions: list[str] = []
        try:
            with np.errstate(divide="call", invalid="call", call=lambda e, _: divisions.append(e)):
                value = self.measure(sums)
        except ZeroDivisionError:
            return None
        if value is None or (divisions and not math.isfinite(value)):
            return None
        check_range(value, "measure returned", -_LARGEST, _LARGEST)
        if self.unit == "share" and not 0 <= value <= 1:
            raise PluginError(f'a share lies from 0 to 1, but it is {value:g}. Try unit = "index".')
        return float(value)

    @classmethod
    def objection(cls, settings: Any, layout: Any) -> str | None:
        if not cls.tallies or isinstance(cls.tallies, str):
            return 'must name its sums. Write, for example: tallies = "bad", "shown"'
        return None
