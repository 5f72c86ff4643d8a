"""Priors: what is believed of an item's CTR before its own clicks are counted.

The simple ones treat all items alike. The learned ones tell new items apart, by a regression of
early CTRs on what else is known of them.
"""

from typing import Any, ClassVar

import numpy as np

from feedsim.arrays import Floats, GrowingColumns
from feedsim.errors import PluginError
from feedsim.feed.beta_binomial import LATEST_ITEMS, RunningFit
from feedsim.feed.items import BetaParameters, Items
from feedsim.feed.layout import Layout
from feedsim.plugins.guarded import check_range
from feedsim.policies.part import Part, needs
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


class _Source:
    """One kind of input to the regression."""

    def features(self, items: Items, mean: float, strength: float) -> Floats:
        return items.features

    def forget(self, items: Items, mean: float, strength: float) -> None:
        """These retired items will not be among those that `features` gets again."""


class _Creators(_Source, GrowingColumns):
    def __init__(self) -> None:
        super().__init__()
        self._earlier = self.column("_earlier", float, width=2)

    def features(self, items: Items, mean: float, strength: float) -> Floats:
        """The log lift of the creator's other items. An item's own clicks must not count twice."""
        own = self._records(items, mean, strength)
        sums = np.column_stack([np.bincount(items.creator, part)[items.creator] for part in own.T])
        lift, weight = (self._earlier[items.creator] + sums - own).T
        return np.asarray(np.log((lift + 1) / (weight + 1)))[:, None]

    def forget(self, items: Items, mean: float, strength: float) -> None:
        records = self._records(items, mean, strength)
        np.add.at(self._earlier, items.creator, records)

    def _records(self, items: Items, mean: float, strength: float) -> Floats:
        self.grow(int(items.creator.max()) + 1)
        shrunk = items.early_trials + strength
        return np.column_stack([items.early_clicks / shrunk / mean, items.early_trials / shrunk])


class _Search(_Source):
    def features(self, items: Items, mean: float, strength: float) -> Floats:
        usual = (items.search_clicks.sum() + 1) / (items.search_impressions.sum() + 1 / mean)
        lift = (items.search_clicks / usual + strength) / (items.search_impressions + strength)
        return np.asarray(np.log(lift))[:, None]


_SOURCES = {"content": _Source, "creators": _Creators, "search": _Search}


class _Learned(Prior):
    tables: ClassVar[tuple[str, ...]]

    @classmethod
    def objection(cls, settings: Any, layout: Layout) -> str | None:
        if layout.mechanisms.intersection(cls.tables):
            return None
        return needs(layout, "] or [".join(cls.tables), "this prior")

    def setup(self) -> None:
        present = [table for table in self.tables if table in self.layout.mechanisms]
        self._sources = [_SOURCES[table]() for table in present]
        self._fit = RunningFit()
        self._first_known = 0

    def predict(self, items: Items) -> Floats | None:
        if (typical := items.typical()) is None:
            return None
        # Reading every item that ever lived would make each day of a long run slower than the last.
        known, forgotten = items.recent(LATEST_ITEMS, self._first_known)
        self._first_known = int(known.id[0])
        for source in self._sources if len(forgotten) else ():
            source.forget(forgotten, *typical)
        features = np.hstack([source.features(known, *typical) for source in self._sources])
        if self._fit.is_due(*items.early_evidence()):
            self._fit.update(known.early_clicks, known.early_trials, features)
        model = self._fit.model
        if model is None:
            return None
        predicted = model.predict(features[np.searchsorted(known.id, items.id)])
        return np.where(items.id >= self._first_known, predicted, typical[0])


class FromContent(_Learned):
    """Predicts an item's CTR from its content features."""

    tables = ("content",)


class FromCreator(_Learned):
    """Predicts an item's CTR from its creator's other items."""

    tables = ("creators",)


class FromSearch(_Learned):
    """Predicts an item's CTR from its clicks in search."""

    tables = ("search",)


class Combined(_Learned):
    """One regression on all of content, creator and search that the world has."""

    tables = tuple(_SOURCES)
