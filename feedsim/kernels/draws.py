"""Random numbers as pure functions of a 64-bit key, built on SplitMix64's mixer."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_12, _27, _30, _31 = (np.uint64(bits) for bits in (12, 27, 30, 31))


@helper
def _mix(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> _30)) * _FIRST
    key = (key ^ (key >> _27)) * _SECOND
    return key ^ (key >> _31)


@helper
def child(key: np.uint64, number: int) -> np.uint64:
    """Return the key of the `number`-th thing that belongs to `key`."""
    return _mix(key + _STEP * np.uint64(number + 1))


@helper
def unit(key: np.uint64) -> float:
    """Return the key as a number strictly between 0 and 1."""
    return (float(np.int64(key >> _12)) + 0.5) * 2.0**-52


@helper
def uniform(state: np.uint64) -> tuple[float, np.uint64]:
    """Return the next number of the stream that starts at `state`, and the stream's new state."""
    state += _STEP
    return unit(_mix(state)), state


@helper
def _normals(state: np.uint64) -> tuple[float, float, np.uint64]:
    """Return two independent standard normals and the new state, by Marsaglia's polar method."""
    while True:
        u, state = uniform(state)
        v, state = uniform(state)
        u, v = 2 * u - 1, 2 * v - 1
        radius = u * u + v * v
        if radius < 1:
            scale = math.sqrt(-2 * math.log(radius) / radius)
            return u * scale, v * scale, state


@helper
def _gamma(shape: float, normal: float, state: np.uint64) -> tuple[float, np.uint64]:
    """Return a Gamma draw and the new state, by Marsaglia and Tsang's method.

    The shape must be at least 1. `normal` is the first normal draw that the method tries.
    """
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        root = 1 + c * normal
        cube, square = root * root * root, normal * normal
        u, state = uniform(state)
        if root > 0 and (
            u < 1 - 0.0331 * square * square
            or math.log(u) < square / 2 + d * (1 - cube + math.log(cube))
        ):
            return d * cube, state
        normal, _, state = _normals(state)


@helper
def beta(a: float, b: float, state: np.uint64) -> tuple[float, np.uint64]:
    """Return a draw from Beta(a, b), and the stream's new state."""
    first, second, state = _normals(state)
    x, state = _gamma(a if a >= 1 else a + 1, first, state)
    y, state = _gamma(b if b >= 1 else b + 1, second, state)
    # Gamma(s) is Gamma(s + 1) · U^(1/s). Both factors can underflow, so only their ratio is formed.
    log_ratio = 0.0
    if a < 1:
        u, state = uniform(state)
        log_ratio -= math.log(u) / a
    if b < 1:
        u, state = uniform(state)
        log_ratio += math.log(u) / b
    if log_ratio != 0:
        y *= math.exp(log_ratio)
    return x / (x + y), state


def children(keys: Keys, numbers: Ints) -> Keys:
    """Return `child(key, number)` for each pair. Either array may have one entry, used for all."""
    size = len(numbers) if len(keys) == 1 else len(keys)
    _children(keys, numbers, derived := np.empty(size, np.uint64))
    return derived


@kernel
def _children(keys: Keys, numbers: Ints, derived: Keys) -> None:
    for row in range(len(derived)):
        derived[row] = child(
            keys[row if len(keys) > 1 else 0], numbers[row if len(numbers) > 1 else 0]
        )


def uniforms_at(keys: Keys, purpose: int, numbers: Ints) -> Floats:
    """Return a uniform draw for each key and each number in its row, shaped (keys, columns).

    `numbers` has that shape too, or a single row that all keys share.
    """
    _uniforms_at(keys, purpose, numbers, values := np.empty((len(keys), numbers.shape[1])))
    return values


@kernel
def _uniforms_at(keys: Keys, purpose: int, numbers: Ints, values: Floats) -> None:
    for row in range(len(keys)):
        key, row_numbers = child(keys[row], purpose), numbers[row if len(numbers) > 1 else 0]
        for column in range(len(row_numbers)):
            values[row, column] = unit(child(key, row_numbers[column]))


def arrivals(keys: Keys, rates: Floats) -> tuple[Ints, Floats, Keys]:
    """Draw a Poisson process on [0, 1) for each key, with the expected number of events in `rates`.

    Returns three arrays with an entry for each event: its key's row, its time, and a new key.
    """
    expected = float(rates.sum())
    room, total = -1, int(expected + 4 * math.sqrt(expected)) + 4
    while total > room:
        room = total
        owners, times, events = np.empty(room, np.int64), np.empty(room), np.empty(room, np.uint64)
        total = _arrivals(keys, rates, owners, times, events)
    return owners[:total], times[:total], events[:total]


@kernel
def _arrivals(keys: Keys, rates: Floats, owners: Ints, times: Floats, events: Keys) -> int:
    """Write the events that fit into the last three arrays, and return the number of all events."""
    total = 0
    for row in range(len(keys)):
        elapsed, first = 0.0, total
        while True:
            event = child(keys[row], total - first)
            if elapsed + (1 - unit(event)) >= rates[row]:  # Often spares the logarithm.
                break
            elapsed -= math.log(unit(event))
            if elapsed >= rates[row]:
                break
            if total < len(owners):
                owners[total], times[total], events[total] = row, elapsed / rates[row], event
            total += 1
    return total
