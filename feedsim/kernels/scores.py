"""What the plain rankers make of counts. Policies call these on arrays, and `bandit` on numbers."""

import math
from typing import Any

import numpy as np

from feedsim.kernels.compiler import formula

ENOUGH_ITEMS = 30
"""With fewer items the likelihood says too little, and a fitted prior stays flat."""
_REFIT_GROWTH = 1.25
_TINY = 1e-300


@formula
def misses(clicks: Any, trials: Any) -> Any:
    """Lucky clicks in a low position can outnumber the trials."""
    return np.maximum(trials - clicks, 0.0)


@formula
def beta_mean(alpha: Any, beta: Any) -> Any:
    return alpha / np.maximum(alpha + beta, _TINY)


@formula
def clicks_today(clicks: Any, looks: Any, trials: Any) -> Any:
    return clicks * (looks / np.maximum(trials, _TINY))


@formula
def confidence_reach(c: float, total_trials: float) -> float:
    return c * math.sqrt(2 * math.log(total_trials if total_trials > 1 else 1.0))


@formula
def upper_bound(mean: Any, trials: Any, reach: float) -> Any:
    """Infinite with no trials."""
    infinite_if_untried = (0.5 - (trials > 0)) * np.inf
    return np.maximum(mean + reach / np.sqrt(np.maximum(trials, _TINY)), infinite_if_untried)


@formula
def needs_refit(items: float, trials: float, items_then: float, trials_then: float) -> bool:
    """Whether the evidence has grown by a quarter since a prior was fitted."""
    grown = trials > trials_then * _REFIT_GROWTH or items > items_then * _REFIT_GROWTH
    return grown and items >= ENOUGH_ITEMS
