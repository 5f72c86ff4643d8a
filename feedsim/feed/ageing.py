"""How the average item's appeal fades. The platform knows this curve, and no one item's."""

import math
from typing import NamedTuple, Self

from feedsim.arrays import Floats
from feedsim.kernels.ageing import left_at_each

_ALIKE = 1e-4


class Ageing(NamedTuple):
    """An item's appeal goes as exp(-rate × age), with a rate from Gamma(shape, scale).

    The average item's then goes as (1 + scale × age)^-shape. A shape of 0 stands for items that
    all have the rate `scale`.
    """

    scale: float
    shape: float

    @classmethod
    def halving_in(cls, days: float, spread: float) -> Self:
        """`spread` is the rates' standard deviation ÷ their mean."""
        if spread < _ALIKE:
            return cls(math.log(2) / days, 0.0)
        return cls(math.expm1(math.log(2) * spread**2) / days, spread**-2)

    def left(self, age_days: Floats) -> Floats:
        """The share of its first appeal that the average item has at each age."""
        return left_at_each(age_days, self.scale, self.shape)
