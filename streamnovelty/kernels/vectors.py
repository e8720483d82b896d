"""Distances and products of float64 vectors. `b` may be longer than `a`; its tail is not read."""

import math

from streamnovelty.kernels.compile import Array, inline, inner, summing

# Two distances within this share of each other are tied.
TIE = 1e-9
# The largest magnitude accepted, which leaves room for sums of distances.
LARGEST = 1e300
_ROUNDING = 4 * 2.0**-52


@summing
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing
def squared_euclidean(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


@summing
def manhattan(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += abs(a[i] - b[i])
    return total


@summing
def intersection(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] if a[i] < b[i] else b[i]
    return total


@inline
def euclidean(a: Array, b: Array) -> float:
    squared = squared_euclidean(a, b)
    return math.sqrt(squared) if 1e-280 < squared < 1e280 else _euclidean_at_any_scale(a, b)


@inner
def _euclidean_at_any_scale(a: Array, b: Array) -> float:
    unit = total = 0.0
    for i in range(len(a)):
        unit = max(unit, abs(a[i] - b[i]))
    if unit == 0:
        return 0.0
    for i in range(len(a)):
        total += ((a[i] - b[i]) / unit) ** 2
    return unit * math.sqrt(total)


@inner
def differ_by_rounding(a: Array, b: Array) -> bool:
    """Whether every coordinate agrees to its last few bits, as 0.1 + 0.2 does with 0.3."""
    for i in range(len(a)):  # noqa: SIM110 (numba has no generator expressions)
        if abs(a[i] - b[i]) > _ROUNDING * abs(a[i]):
            return False
    return True
