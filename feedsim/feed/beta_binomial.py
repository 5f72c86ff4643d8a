"""Fitting the spread of true rates behind noisy counts, by Beta-binomial likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from feedsim.arrays import Floats
from feedsim.kernels.counts import ENOUGH_ITEMS, needs_refit
from feedsim.kernels.likelihood import log_rising

LATEST_ITEMS = 5_000
"""The most items that a fit reads. It takes the latest."""
_MOST_EVENTS = 10.0
"""The most clicks that a fitted prior is worth, however alike the items look."""


@dataclass(frozen=True)
class RateModel:
    """A Beta distribution of rates, whose mean is logistic in the features, if there are any."""

    intercept: float
    weights: Floats
    strength: float
    """The Beta's a + b, which is the number of trials that it is worth."""

    @property
    def mean(self) -> float:
        return float(expit(self.intercept))

    def predict(self, features: Floats) -> Floats:
        """Return the mean rate for each row of features."""
        return np.asarray(expit(self.intercept + features @ self.weights))


def fit_rates(successes: Floats, trials: Floats, features: Floats) -> RateModel:
    """Fit a model to each item's counts and its row of `features`, which may have no columns.

    The likelihood is valid however a policy shared out the trials.
    """
    from scipy.optimize import minimize  # Slow to import, and many runs never fit.

    successes = np.array(successes, float)
    both = successes + (failures := np.maximum(trials - successes, 0))
    design = np.column_stack([np.ones(len(trials)), features])
    pooled = float((successes.sum() + 1) / (successes.sum() + failures.sum() + 2))
    rare = min(pooled, 1 - pooled)
    centre = np.concatenate([[logit(pooled)], np.zeros(features.shape[1]), [np.log(2 / rare)]])

    rows = design if features.shape[1] else design[:1]  # Without features, all have one mean.

    def loss(parameters: Floats) -> tuple[float, Floats]:
        mean = expit(rows @ parameters[:-1]).clip(1e-9, 1 - 1e-9)
        strength = np.exp(parameters[-1])
        a, b = mean * strength, (1 - mean) * strength
        terms = (a, successes), (b, failures), (np.array([strength]), both)
        (log_a, by_a), (log_b, by_b), (log_both, by_both) = (log_rising(*term) for term in terms)
        likelihood = log_a + log_b - log_both
        slope = np.append(
            design.T @ ((by_a - by_b) * a * (1 - mean)),
            (by_a * a + by_b * b - by_both * strength).sum(),
        )
        # A unit normal penalty decides only where the counts do not.
        offset = parameters - centre
        return (offset @ offset / 2 - likelihood) / len(trials), (offset - slope) / len(trials)

    bounds = [(-20.0, 20.0)] * design.shape[1] + [(np.log(0.2), np.log(_MOST_EVENTS / rare))]
    best = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    best = best.round(6)  # The last digits depend on the processor, and would steer the run.
    return RateModel(float(best[0]), best[1:-1], float(np.exp(best[-1])))


class RunningFit:
    """A model that is refitted whenever the evidence has grown by a quarter.

    The counts are set aside at once but fitted only when asked for. So a run that never asks pays
    nothing, and when a run asks does not change the answer.
    """

    def __init__(self) -> None:
        self._model: RateModel | None = None
        self._unfitted: tuple[Floats, Floats, Floats] | None = None
        self.fitted_to = 0.0, 0.0
        """The number of items and of trials at the latest update."""

    def is_due(self, items: float, trials: float) -> bool:
        """Return whether these totals call for an `update`, and if so remember them."""
        if due := needs_refit(items, trials, *self.fitted_to):
            self.fitted_to = items, trials
        return due

    def update(self, successes: Floats, trials: Floats, features: Floats | None = None) -> None:
        """Set each item's counts aside, to be fitted when `model` is next read."""
        # Counts that have faded can leave too few items.
        if len(rows := np.flatnonzero(trials)[-LATEST_ITEMS:]) >= ENOUGH_ITEMS:
            used = np.empty((len(rows), 0)) if features is None else features[rows]
            self._unfitted = successes[rows], trials[rows], used

    @property
    def has_data(self) -> bool:
        return self._model is not None or self._unfitted is not None

    @property
    def model(self) -> RateModel | None:
        """The latest fit, or None until enough items have had trials."""
        if self._unfitted is not None:
            self._model, self._unfitted = fit_rates(*self._unfitted), None
        return self._model
