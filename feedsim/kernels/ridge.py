"""Many small ridge regressions. A symmetric matrix is kept as its upper triangle, row by row."""

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.kernels.compiler import kernel


def pairs(x: Floats) -> Floats:
    """Return the products xᵢxⱼ with i ≤ j for each row, shaped (rows, width × (width + 1) ÷ 2)."""
    width = x.shape[1]
    _pairs(x, products := np.empty((len(x), width * (width + 1) // 2), x.dtype))
    return products


@kernel
def _pairs(x: Floats, products: Floats) -> None:
    for row in range(len(x)):
        inputs, at = x[row], 0
        for i in range(len(inputs)):
            into, rest = products[row, at:], inputs[i:]
            for j in range(len(rest)):
                into[j] = inputs[i] * rest[j]
            at += len(rest)


@kernel
def add_rows(sums: Floats, item: Ints, weights: Floats, rows: Floats, request: Ints) -> None:
    """For each impression i, add `weights[i] × rows[request[i]]` to `sums[item[i]]`."""
    for at in range(len(item)):
        if weights[at] != 0:
            total, row, weight = sums[item[at]], rows[request[at]], weights[at]
            for column in range(len(total)):
                total[column] += weight * row[column]


@kernel
def add_roots(means: Floats, variances: Floats) -> None:
    """Add √variance to each of the flat `means`. Rounding can leave a variance just below zero."""
    for at in range(len(means)):
        means[at] += np.sqrt(np.abs(variances[at]))


def solve(ids: Ints, a: Floats, b: Floats, weights: Floats, inverse: Floats) -> None:
    """For each of the ids, write A⁻¹b to `weights` and A⁻¹ to `inverse`. All arrays go by id.

    The inverse's off-diagonal entries are doubled, so that `pairs(x) @ inverse[id]` is xᵀA⁻¹x.
    """
    width = b.shape[1]
    _solve(ids, a, b, weights, inverse, np.empty((width + 1, width)))


@kernel
def _solve(
    ids: Ints, a: Floats, b: Floats, weights: Floats, inverse: Floats, scratch: Floats
) -> None:
    """Invert by Gauss-Jordan elimination, which needs no pivoting since A is positive definite."""
    width = b.shape[1]
    matrix, pivot_row = scratch[:width], scratch[width]
    for item in ids:
        at = 0
        for i in range(width):
            for j in range(i, width):
                matrix[i, j] = matrix[j, i] = a[item, at]
                at += 1
        for pivot in range(width):
            scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
            for j in range(width):
                pivot_row[j] = matrix[pivot, j] * scale
            for i in range(width):
                factor, matrix[i, pivot] = matrix[i, pivot], 0.0
                for j in range(width):
                    matrix[i, j] -= factor * pivot_row[j]
            for j in range(width):
                matrix[pivot, j] = pivot_row[j]
        at = 0
        for i in range(width):
            weight = 0.0
            for j in range(width):
                weight += matrix[i, j] * b[item, j]
            weights[item, i] = weight
            for j in range(i, width):
                inverse[item, at] = matrix[i, j] * (1 if i == j else 2)
                at += 1
