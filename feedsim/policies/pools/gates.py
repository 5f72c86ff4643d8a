"""Gates: whether an item has earned the next tier."""

from dataclasses import dataclass

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.errors import PluginError
from feedsim.policies.part import Part
from feedsim.settings import Settings as BaseSettings, setting

PROMOTE, WAIT, DROP = 1, 0, -1


@dataclass(frozen=True)
class Evidence:
    """Items that have had a tier's impressions. The arrays have one entry for each."""

    successes: Floats
    """Clicks, or finishes in a tier that is gated on finish rate."""
    trials: Floats
    """Impressions corrected for position and age, or clicks in a tier gated on finish rate."""
    smoothed: Floats
    """The posterior mean rate."""
    bar: float

    @property
    def rate(self) -> Floats:
        return np.minimum(self.successes / np.maximum(self.trials, 1e-9), 1)

    def wilson(self, z: float) -> tuple[Floats, Floats]:
        """Wilson's score interval for the rate."""
        trials, rate = np.maximum(self.trials, 1e-9), self.rate
        centre = rate * trials + z**2 / 2
        reach = z * np.sqrt(rate * (1 - rate) * trials + z**2 / 4)
        return (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)


class Gate(Part):
    """Subclass it, and write `judge`."""

    def judge(self, evidence: Evidence) -> Ints:
        """PROMOTE, DROP or WAIT for each item. One that waits gets the tier's impressions again."""
        raise PluginError(f"{type(self).__name__} has no judge(self, evidence) method.")


class Raw(Gate):
    """Promotes when the raw rate reaches the bar."""

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.rate >= evidence.bar, PROMOTE, DROP)


class Smoothed(Gate):
    """Promotes when the posterior mean reaches the bar."""

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.smoothed >= evidence.bar, PROMOTE, DROP)


class LowerBound(Gate):
    """Promotes when Wilson's lower bound reaches the bar. It kills many good items."""

    class Settings(BaseSettings):
        z: float = setting(1.96, "Standard errors in the bound", ge=0, le=10, tune=(0, 3))

    settings: Settings

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.wilson(self.settings.z)[0] >= evidence.bar, PROMOTE, DROP)


class ThreeWay(Gate):
    """Promotes on the lower bound, drops on the upper, and otherwise asks for more impressions."""

    class Settings(BaseSettings):
        z: float = setting(1.645, "Standard errors in each bound", ge=0, le=10, tune=(0, 3))

    settings: Settings

    def judge(self, evidence: Evidence) -> Ints:
        low, high = evidence.wilson(self.settings.z)
        return np.where(low >= evidence.bar, PROMOTE, np.where(high < evidence.bar, DROP, WAIT))
