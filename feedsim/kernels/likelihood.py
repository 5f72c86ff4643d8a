"""The terms of a Beta-binomial likelihood, with ln Γ and its slope taken from one series."""

import math

import numpy as np

from feedsim.arrays import Floats
from feedsim.kernels.compiler import helper, kernel

_SERIES_FROM = 10.0
"""The x from which Stirling's series is right to the last digit or two."""


def log_rising(x: Floats, n: Floats) -> tuple[float, Floats]:
    """Return the sum of ln Γ(x + n) − ln Γ(x), and each term's slope in x.

    `x` has an entry for each of `n`, or a single entry for all.
    """
    return _log_rising(x, n, slopes := np.empty(len(n))), slopes


@kernel
def _log_rising(x: Floats, n: Floats, slopes: Floats) -> float:
    total, last_x, log_gamma, digamma = 0.0, np.nan, 0.0, 0.0
    for at in range(len(n)):
        if x[at if len(x) > 1 else 0] != last_x:
            last_x = x[at if len(x) > 1 else 0]
            log_gamma, digamma = _log_gamma(last_x)
        value, slope = _log_gamma(last_x + n[at]) if n[at] else (log_gamma, digamma)
        total, slopes[at] = total + (value - log_gamma), slope - digamma
    return total


@helper
def _log_gamma(x: float) -> tuple[float, float]:
    """Return ln Γ(x), less a constant, and its slope."""
    product, product_slope = 1.0, 0.0
    while x < _SERIES_FROM:
        product, product_slope, x = product * x, product_slope * x + product, x + 1
    log, r = math.log(x), 1 / x
    s = r * r
    rest = r * (
        1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360))))
    )
    slope = s * (
        1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132 - s * 691 / 32760))))
    )
    value, slope = (x - 0.5) * log - x + rest, log - r / 2 - slope
    if product_slope:
        return value - math.log(product), slope - product_slope / product
    return value, slope
