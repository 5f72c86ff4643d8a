"""The click model behind the direct and doubly robust estimates, fitted by cross-fitting.

The chance of a click is the item's rate times the position's attention. Items' rates are shrunk
towards a Beta prior that is fitted to all of them, so an item that was never shown gets its mean.
The model knows nothing of users, or of time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from feedsim.arrays import Array, Floats, Ints
from feedsim.feed.beta_binomial import fit_rates
from feedsim.randomness import KeyedRng

FOLDS = 5
_PRIOR_FITS = 2
"""The prior is fitted again once the positions' effects have been told from the items'."""
_MOST_SWEEPS, _SETTLED = 200, 1e-4
"""The sweeps over items and positions end once no attention moves by more than this share."""


@dataclass(frozen=True)
class ClickModel:
    """One model for each fold of a log, fitted to the other folds alone."""

    fold: Ints
    """The fold of each logged impression."""
    rates: Floats
    """The items' click rates, shaped (folds, items)."""
    attention: Floats
    """The positions' factors, shaped (folds, positions)."""

    def chance(self, fold: Ints, item: Ints, position: Ints) -> Floats:
        """Return the chance of a click on each item in its position, for a user of that fold."""
        return np.minimum(self.rates[fold, item] * self.attention[fold, position], 1)


def cross_fit(
    item: Ints, position: Ints, clicks: Array, clusters: Array, items: int
) -> ClickModel | None:
    """Fit the model to a row for each impression, or return None if there is only one cluster.

    Items count from 0 to `items` - 1, and positions from 0. A cluster's rows share a fold, so no
    prediction for them rests on their clicks. The order of the rows does not affect the folds.
    """
    names, cluster = np.unique(clusters, return_inverse=True)
    if len(names) < 2:
        return None
    folds = min(FOLDS, len(names))
    fold = (KeyedRng(0).permutation("folds", len(names)) % folds)[cluster]
    shape = items, int(position.max()) + 1
    fits = []
    for rows in (fold != held_out for held_out in range(folds)):
        cells = item[rows], position[rows]
        shown = csr_array((np.ones(rows.sum()), cells), shape)
        by_item, by_position = (
            np.bincount(index, clicks[rows], size).astype(float)
            for index, size in zip(cells, shape, strict=True)
        )
        fits.append(_fit(shown, by_item, by_position))
    rates, attention = map(np.array, zip(*fits, strict=True))
    return ClickModel(fold, rates, attention)


def shrunk_rates(clicks: Floats, trials: Floats) -> Floats:
    """Return each item's click rate, shrunk towards a prior that is fitted to those with trials."""
    prior_clicks, prior_trials = _prior(clicks, trials)
    return (clicks + prior_clicks) / (trials + prior_trials)


def _prior(clicks: Floats, trials: Floats) -> tuple[float, float]:
    """Return the clicks and the trials that the items' prior is worth."""
    tried = trials > 0
    prior = fit_rates(clicks[tried], trials[tried], np.empty((tried.sum(), 0)))
    return prior.mean * prior.strength, prior.strength


def _fit(shown: csr_array, by_item: Floats, by_position: Floats) -> tuple[Floats, Floats]:
    """Return the rates and the attention, given impressions by item and position, and clicks.

    Each is fitted in turn with the other held still, since a ranker puts its best items on top.
    """
    transposed = shown.T
    attention = _attention(by_position, transposed @ np.ones(len(by_item)))
    for _ in range(_PRIOR_FITS):
        attention = attention / attention.max()  # A trial is an impression in the best position.
        prior_clicks, prior_trials = _prior(by_item, shown @ attention)
        for _ in range(_MOST_SWEEPS):
            rates = (by_item + prior_clicks) / (shown @ attention + prior_trials)
            before, attention = attention, _attention(by_position, transposed @ rates)
            if np.allclose(attention, before, rtol=_SETTLED, atol=0):
                break
    return rates, attention


def _attention(clicks: Floats, expected: Floats) -> Floats:
    """Return each position's clicks ÷ expected clicks, pulled towards the average by one click."""
    average = (clicks.sum() + 1) / (expected.sum() + 1)
    return np.asarray((clicks + 1) / (expected + 1 / average))
