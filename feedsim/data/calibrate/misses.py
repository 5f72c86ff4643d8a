"""The chance of all of an item's unclicked impressions, as a function of its CTR."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaln

from feedsim.api.simulation import Floats

MOMENTS = 7


class Misses:
    """For each item, the product of (1 - factor × ctr) over its misses, kept as a few moments.

    The product is written as `count` misses at one common `factor`, which is right to second
    order in the CTR, and a power series for the rest.
    """

    def __init__(self, by_condition: "csr_array[np.float64]", factors: Floats) -> None:
        self._plain = bool((factors == 1).all())
        orders = np.arange(1, MOMENTS + 1)
        sums = np.ascontiguousarray((by_condition @ factors[:, None] ** orders).T)
        self._factor = np.divide(sums[1], sums[0], out=np.ones(sums.shape[1]), where=sums[0] > 0)
        self._count = sums[0] / self._factor
        self._rest, common = [], sums[1]
        for order in range(3, MOMENTS + 1):
            common = common * self._factor
            self._rest.append((order, common - sums[order - 1]))

    def integral(self, a: Floats, b: float) -> Floats:
        """The log of the product's integral against x^(a-1) (1-x)^(b-1).

        It is exact where all factors are 1. Otherwise the product is replaced by the power of
        (1 - x) that touches it at the posterior mean, and the gap in curvature is added back.
        """
        power = self._count * self._factor
        if self._plain:
            return np.asarray(betaln(a, b + power))
        for _ in range(3):
            x = np.minimum(a / (a + b + power), 0.999 / np.maximum(self._factor, 1))
            value, slope, curvature = self._logarithm(x)
            power = np.maximum(-slope * (1 - x), 0)
        variance = x * (1 - x) / (a + b + power + 1)
        gap = value - power * np.log1p(-x) + (curvature + power / (1 - x) ** 2) * variance / 2
        return np.asarray(betaln(a, b + power) + gap)

    def _logarithm(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The log of the product at x, with its first two derivatives."""
        rate = self._factor / (1 - self._factor * x)
        value = self._count * np.log1p(-self._factor * x)
        slope, curvature = -self._count * rate, -self._count * rate**2
        lower = x
        for order, coefficient in self._rest:
            term = coefficient * lower
            value += term * x * x / order
            slope += term * x
            curvature += term * (order - 1)
            lower = lower * x
        return value, slope, curvature
