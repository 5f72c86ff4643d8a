"""The average ageing curve, as `feed.ageing.Ageing` describes it."""

import math

import numpy as np

from feedsim.arrays import Floats
from feedsim.kernels.compiler import helper, kernel

_LEAST_LEFT = 1e-9
"""Counts are divided by what is left, so it must not reach 0."""


@helper
def left_at(age_days: float, scale: float, shape: float) -> float:
    exponent = shape * math.log1p(scale * age_days) if shape else scale * age_days
    left = math.exp(-exponent)
    return left if left > _LEAST_LEFT else _LEAST_LEFT


def left_at_each(age_days: Floats, scale: float, shape: float) -> Floats:
    _leave((left := np.array(age_days, float, order="C")).reshape(-1), scale, shape)
    return left


@kernel
def _leave(ages: Floats, scale: float, shape: float) -> None:
    for at in range(len(ages)):
        ages[at] = left_at(ages[at], scale, shape)
