"""The one factorisation behind every local model."""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.vectors import dot

# A pivot this small a share of its diagonal element is rounding noise.
_SINGULAR = 1e-9
_FIRST_RIDGE = 1e-8


@inner
def factor_and_solve(system: Array, solved: Array, size: int, rows: int) -> None:
    """Factor K = L L', the lower triangle of `system[:size]`; turn each later row b into L^-1 b.

    A singular or indefinite K gets the least ridge that makes it factor. Others get none.
    """
    largest = 0.0
    for i in range(size):
        largest = max(largest, abs(system[i, i]))
    ridge = 0.0
    while not _try_factor(system, solved, size, rows, ridge) and ridge < np.inf:
        ridge = ridge * 100 if ridge else max(_FIRST_RIDGE * largest, 1e-300)


@inner
def _try_factor(system: Array, solved: Array, size: int, rows: int, ridge: float) -> bool:
    for j in range(size):
        known = solved[j, :j]
        pivot = system[j, j] + ridge - dot(known, known)
        if not pivot > _SINGULAR * abs(system[j, j]):
            return False
        solved[j, j] = math.sqrt(pivot)
        inverse = 1 / solved[j, j]
        for i in range(j + 1, rows):
            solved[i, j] = (system[i, j] - dot(known, solved[i])) * inverse
    return True


@inline
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0, to 1e-15 absolute. Unlike the library's, it vectorises."""
    x = (x if x > -40.0 else -40.0) / 128
    less_one = 0.0
    for order in range(13, 0, -1):
        less_one = x * (1.0 / order) * (1 + less_one)
    for _ in range(7):
        less_one *= less_one + 2
    return 1 + less_one
