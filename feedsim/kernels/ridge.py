"""Many small ridge regressions. A symmetric matrix is kept as its upper triangle, row by row."""

from functools import cache

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.kernels.compiler import helper, kernel

_ITEMS_AT_ONCE = 32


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
    lanes, width = min(len(ids), _ITEMS_AT_ONCE), b.shape[1]
    matrices, rows = np.ones((a.shape[1], lanes)), np.empty((2, width, lanes))
    _solve(ids, a, b, weights, inverse, _places(width), matrices, rows)


@cache
def _places(width: int) -> Ints:
    """Return where each entry of a symmetric matrix is kept in its triangle."""
    places, (i, j) = np.empty((width, width), np.uint64), np.triu_indices(width)
    places[i, j] = places[j, i] = np.arange(len(i))
    return places


@kernel
def _solve(
    ids: Ints,
    a: Floats,
    b: Floats,
    weights: Floats,
    inverse: Floats,
    places: Ints,
    matrices: Floats,
    rows: Floats,
) -> None:
    """Solve a few items at a time, each in a column of `matrices`. That and `rows` are scratch."""
    width, lanes = b.shape[1], max(matrices.shape[1], 1)
    for start in range(0, len(ids), lanes):
        some = ids[start : start + lanes]
        for lane in range(len(some)):
            triangle = a[some[lane]]
            for at in range(len(triangle)):
                matrices[at, lane] = triangle[at]
        _sweep(matrices, places, rows[0], rows[1], len(some))
        for lane in range(len(some)):
            item = some[lane]
            for i in range(width):
                weight = 0.0
                for j in range(width):
                    entry = -matrices[places[i, j], lane]
                    weight += entry * b[item, j]
                    inverse[item, places[i, j]] = entry * (1 if i == j else 2)
                weights[item, i] = weight


@helper
def _sweep(matrices: Floats, places: Ints, row: Floats, scaled: Floats, lanes: int) -> None:
    """Turn the matrix A in each of the first columns into −A⁻¹, by the sweep operator.

    A is positive definite, so the pivots can be taken in order. The innermost loops run across the
    matrices, which lets the processor do several at a time.
    """
    width = len(places)
    for pivot in range(width):
        for j in range(width):
            for lane in range(lanes):
                row[j, lane] = matrices[places[pivot, j], lane]
        for j in range(width):
            for lane in range(lanes):
                scaled[j, lane] = row[j, lane] / row[pivot, lane]
        for i in range(width):
            for j in range(i, width):
                entries, left, right = matrices[places[i, j]], row[i], scaled[j]
                for lane in range(lanes):
                    entries[lane] -= left[lane] * right[lane]
        for j in range(width):
            for lane in range(lanes):
                matrices[places[pivot, j], lane] = scaled[j, lane]
        for lane in range(lanes):
            matrices[places[pivot, pivot], lane] = -1 / row[pivot, lane]
