"""What is believed of an item's CTR before its own clicks are counted."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.errors import PluginError
from feedsim.feed.items import BetaParameters, Items
from feedsim.plugins.guarded import check_range
from feedsim.policies.part import Part
from feedsim.settings import Settings as BaseSettings, setting

FLAT = 1.0, 1.0
_EDGE = 1e-6


class Prior(Part):
    """Subclass it, and write `predict`. The prior is then Beta(p·strength, (1 − p)·strength).

    It is handed items as they were when new, and its answer is aged for it.
    """

    class Settings(BaseSettings):
        strength: float = setting(
            20.0,
            "Impressions that the prediction is worth",
            ge=0.01,
            le=1e9,
            live=True,
            tune=(2, 1000),
        )

    def predict(self, items: Items) -> Floats | None:
        """Each item's expected CTR on publication, or None while there is nothing to go by."""
        raise PluginError(f"{type(self).__name__} has no predict(self, items) method.")

    def parameters(self, items: Items) -> BetaParameters:
        predicted = self.predict(items)
        if predicted is None:
            return population(items, self.settings.strength)
        predicted = np.asarray(predicted, float)
        if predicted.shape != (len(items),):
            raise PluginError(
                f"{type(self).__name__}.predict must return one CTR from 0 to 1 for each item."
            )
        check_range(predicted, f"{type(self).__name__}.predict returned", 0, 1)
        # A parameter of 0 would be a certainty that no evidence could move.
        mean = np.clip(predicted, _EDGE, 1 - _EDGE)
        return mean * self.settings.strength, (1 - mean) * self.settings.strength


def population(items: Items, strength: float | None) -> BetaParameters:
    if (typical := items.typical()) is None:
        return FLAT
    mean, strength = typical[0], strength or typical[1]
    return mean * strength, (1 - mean) * strength


class Fitted(Prior):
    """One Beta for all items, fitted to young items' counts. Flat until 30 have counts."""

    class Settings(BaseSettings):
        strength: float | None = setting(
            None,
            "Impressions that the prior is worth. Absent: fitted",
            ge=0.01,
            le=1e9,
            tune=(2, 1000),
        )

    def parameters(self, items: Items) -> BetaParameters:
        return population(items, self.settings.strength)


class Fixed(Prior):
    """Beta(a, b) for all items. `prior = { a = 1, b = 1 }` needs no kind."""

    class Settings(BaseSettings):
        a: float = setting(..., "Clicks that the prior is worth", ge=1e-6, le=1e9, tune=(0.1, 30))
        b: float = setting(
            ..., "Non-clicks that the prior is worth", ge=1e-6, le=1e9, tune=(0.3, 300)
        )

    def parameters(self, items: Items) -> BetaParameters:
        return self.settings.a, self.settings.b


class NoPrior(Prior):
    """Raw means; an untried item's is 0."""

    class Settings(BaseSettings):
        pass

    def parameters(self, items: Items) -> BetaParameters:
        return 0.0, 0.0
