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

_FLAT = 1.0, 1.0
_EDGE = 1e-6


class Prior(Part):
    """The base class of priors. Write `predict`, whose p gives Beta(p·strength, (1 − p)·strength).

    It is handed items as they were when new, and the platform ages its answer.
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
        """Return each item's expected CTR on publication, or None if it cannot tell yet."""
        raise PluginError(f"{type(self).__name__} has no predict(self, items) method.")

    def parameters(self, items: Items) -> BetaParameters:
        """Return the Beta's a and b, either for each item or one pair for all."""
        predicted = self.predict(items)
        if predicted is None:
            return _population_prior(items, self.settings.strength)
        predicted = np.asarray(predicted, float)
        if predicted.shape != (len(items),):
            raise PluginError(
                f"{type(self).__name__}.predict must return one CTR from 0 to 1 for each item."
            )
        check_range(predicted, f"{type(self).__name__}.predict returned", 0, 1)
        # A parameter of 0 would be a certainty that no evidence could move.
        mean = np.clip(predicted, _EDGE, 1 - _EDGE)
        return mean * self.settings.strength, (1 - mean) * self.settings.strength


def _population_prior(items: Items, strength: float | None) -> BetaParameters:
    """Return the Beta that was fitted to all items, at this strength if one is given."""
    if (typical := items.typical()) is None:
        return _FLAT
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
        return _population_prior(items, self.settings.strength)


class Fixed(Prior):
    """Beta(a, b) for all items. `prior = { a = 1, b = 1 }` needs no kind."""

    class Settings(BaseSettings):
        a: float = setting(..., "Clicks that the prior is worth", ge=1e-6, le=1e9, tune=(0.1, 30))
        b: float = setting(
            ..., "Non-clicks that the prior is worth", ge=1e-6, le=1e9, tune=(0.3, 300)
        )

    def parameters(self, items: Items) -> BetaParameters:
        return self.settings.a, self.settings.b


class Constant(Prior):
    """One guess for all items. `prior = { mean = 0.03, strength = 20 }` needs no kind."""

    class Settings(Prior.Settings):
        mean: float = setting(..., "The CTR that an untried item is taken to have", ge=1e-6, lt=1)

    def parameters(self, items: Items) -> BetaParameters:
        mean, strength = self.settings.mean, self.settings.strength
        return mean * strength, (1 - mean) * strength


class NoPrior(Prior):
    """Uses raw click rates. An untried item's rate is 0."""

    class Settings(BaseSettings):
        pass

    def parameters(self, items: Items) -> BetaParameters:
        return 0.0, 0.0


class _Source:
    """One kind of input to a learned prior's regression. This base class reads content features."""

    def features(self, items: Items, mean: float, strength: float) -> Floats:
        """Return a row of inputs for each item. `mean` and `strength` describe the typical CTR."""
        return items.features

    def forget(self, items: Items, mean: float, strength: float) -> None:
        """Take note of retired items that `features` will not be given again."""


class _Creators(_Source, GrowingColumns):
    def __init__(self) -> None:
        super().__init__()
        self._earlier = self.column("_earlier", float, width=2)

    def features(self, items: Items, mean: float, strength: float) -> Floats:
        """Return the log lift of the creator's other items, so that no click counts twice."""
        records = self._records(items, mean, strength)
        sums = np.column_stack([np.bincount(items.creator, column) for column in records.T])
        lift, weight = (self._earlier[items.creator] + sums[items.creator] - records).T
        return np.asarray(np.log((lift + 1) / (weight + 1)))[:, None]

    def forget(self, items: Items, mean: float, strength: float) -> None:
        records = self._records(items, mean, strength)  # First, since it can grow `_earlier`.
        np.add.at(self._earlier, items.creator, records)

    def _records(self, items: Items, mean: float, strength: float) -> Floats:
        """Return each item's shrunk lift over the typical CTR and its weight, shaped (items, 2)."""
        self.grow(int(items.creator.max()) + 1)
        shrunk = items.early_trials + strength
        return np.column_stack([items.early_clicks / shrunk / mean, items.early_trials / shrunk])


class _Search(_Source):
    def features(self, items: Items, mean: float, strength: float) -> Floats:
        """Return the log of each item's smoothed CTR in search, over the usual one."""
        usual = (items.search_clicks.sum() + 1) / (items.search_impressions.sum() + 1 / mean)
        lift = (items.search_clicks / usual + strength) / (items.search_impressions + strength)
        return np.asarray(np.log(lift))[:, None]


_SOURCES = {"content": _Source, "creators": _Creators, "search": _Search}


class _Learned(Prior):
    """A prior that regresses early CTRs on inputs from those of its `tables` that the world has."""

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
        self._first_recent = 0

    def predict(self, items: Items) -> Floats | None:
        if (typical := items.typical()) is None:
            return None
        # Reading every item that ever lived would make each day of a long run slower than the last.
        recent, dropped = items.recent(LATEST_ITEMS, self._first_recent)
        self._first_recent = int(recent.id[0])
        if len(dropped):
            for source in self._sources:
                source.forget(dropped, *typical)
        features = np.hstack([source.features(recent, *typical) for source in self._sources])
        if self._fit.is_due(*items.early_evidence()):
            self._fit.update(recent.early_clicks, recent.early_trials, features)
        model = self._fit.model
        if model is None:
            return None
        predicted = model.predict(features[np.searchsorted(recent.id, items.id)])
        return np.where(items.id >= self._first_recent, predicted, typical[0])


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
