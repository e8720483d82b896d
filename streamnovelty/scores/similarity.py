"""The kernel functions, and their width when none is given."""

import math

from streamnovelty.kernels.cholesky import exp_of_negative
from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.select import kth_smallest
from streamnovelty.kernels.vectors import dot, euclidean, intersection, manhattan
from streamnovelty.neighbors.arrays import Window, sample_at, size_of

RBF, EXPHIK, POLY, HIK = range(4)
KERNELS = {"rbf": RBF, "exphik": EXPHIK, "poly": POLY, "hik": HIK}
WIDTH_PAIRS = 127
_GOLDEN, _SILVER = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1


@inline
def ranks_by_distance(kernel: int) -> bool:
    """rbf falls with Euclidean distance. exphik is exp(-Manhattan distance)."""
    return kernel <= EXPHIK


@inline
def affinity(kernel: int, stored: Array, point: Array) -> float:
    """What poly and hik rise with. `stored` is 0 where `point` is longer."""
    if kernel == POLY:
        return dot(stored, point)
    total = intersection(stored, point)
    for value in point[len(stored) :]:
        total += min(value, 0.0)
    return total


@inline
def _from_affinity(kernel: int, value: float, width: float) -> float:
    return (min(max(value / width / width, -1e50), 1e50) + 1) ** 3 if kernel == POLY else value


@inner
def fill_system(
    window: Window, kernel: int, width: float, members: Array, point: Array, system: Array
) -> float:
    """Write K's lower triangle and, below it, s. Returns k(x, x). `width` is gamma ** -0.5."""
    size, points = len(members), window.points
    if not ranks_by_distance(kernel):
        for i in range(size):
            stored = points[members[i].slot]
            system[size, i] = _from_affinity(kernel, -members[i].distance, width)
            for j in range(i + 1):
                value = affinity(kernel, stored, points[members[j].slot])
                system[i, j] = _from_affinity(kernel, value, width)
        return _from_affinity(kernel, affinity(kernel, point, point), width)
    inverse = 1 / width
    for i in range(size):
        stored, row = points[members[i].slot], system[i]
        for j in range(i):
            other = points[members[j].slot]
            row[j] = euclidean(stored, other) if kernel == RBF else manhattan(stored, other)
        row[i] = 0.0
        system[size, i] = members[i].distance
    for i in range(size + 1):
        # Whole blocks of 8 vectorise. What they write past the diagonal is never read.
        row = system[i, : (i + 8) // 8 * 8]
        for j in range(len(row)):
            row[j] = exp_of_negative(-((row[j] * inverse) ** 2) if kernel == RBF else -abs(row[j]))
    return 1.0


@inner
def natural_width(window: Window, kernel: int, lengths: Array) -> float:
    """Half the median distance for rbf, so gamma = 4 / median^2; the median norm for poly.

    It is taken over a fixed, evenly spread set of pairs, so it depends on the window alone.
    """
    size, oldest, count = size_of(window), window.header[0].oldest, 0
    for pair in range(1, WIDTH_PAIRS + 1):
        a = window.points[sample_at(window, oldest + int(pair * _GOLDEN % 1 * size)).slot]
        b = window.points[sample_at(window, oldest + int(pair * _SILVER % 1 * size)).slot]
        lengths[count] = euclidean(a, b) / 2 if kernel == RBF else math.sqrt(dot(a, a))
        count += lengths[count] > 0
    return kth_smallest(lengths[:count], count // 2) if count else 0.0
