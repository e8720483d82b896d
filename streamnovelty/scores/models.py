"""Local models: what is fitted to a query's neighbours (Bodesheim et al., WACV 2015)."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from streamnovelty.errors import SettingsError
from streamnovelty.kernels.cholesky import factor_and_solve
from streamnovelty.kernels.compile import Array, entry, inner, record
from streamnovelty.kernels.vectors import dot

NULL_SPACE, GAUSSIAN_PROCESS = 0, 1
MODEL = record(kind="i8", noise="f8")
# One distinct neighbour. `group` numbers the neighbours' classes from 0.
MEMBER = record(slot="i4", copies="i4", label="i4", group="i4", distance="f8", next_copy="i8")


class Neighborhood(NamedTuple):
    """A query's neighbours, one row per distinct vector, with the label of its oldest copy."""

    gram: Array
    """The neighbours' kernel matrix, K."""
    similarity: Array
    """The query's kernel values with them, s."""
    self_similarity: float
    """The query's kernel value with itself."""
    classes: Array
    """Their classes, numbered from 0."""
    copies: Array
    """How many of the k neighbours each row stands for."""


@runtime_checkable
class LocalModel(Protocol):
    def score(self, neighborhood: Neighborhood, /) -> float:
        """Fit a model to the neighbours and return the query's novelty. Higher is more novel."""


@dataclass(frozen=True)
class _CompiledModel:
    noise: float
    kind = NULL_SPACE

    def __post_init__(self) -> None:
        if not 0 <= self.noise < math.inf:
            raise SettingsError(f"noise must be 0 or more, not {self.noise!r}")

    def score(self, neighborhood: Neighborhood, /) -> float:
        size = len(neighborhood.gram)
        members, system, solved = workspace(size)
        members["group"], members["copies"] = neighborhood.classes, neighborhood.copies
        system[:size], system[size] = neighborhood.gram, neighborhood.similarity
        own = float(neighborhood.self_similarity)
        return _score_alone(self.kind, float(self.noise), members, system, solved, own)


@dataclass(frozen=True)
class KNFST(_CompiledModel):
    """The kernel null space method: each class becomes a point, and the nearest gives the score.

    `noise` is added to the kernel matrix's diagonal; 0 is the published method.
    """

    noise: float = 0.0


@dataclass(frozen=True)
class GPVariance(_CompiledModel):
    """The predictive variance of a Gaussian process with observation variance `noise`."""

    noise: float = 0.01
    kind = GAUSSIAN_PROCESS


def workspace(size: int) -> tuple[Array, Array, Array]:
    """`members`, `system` and `solved` for up to `size` neighbours."""
    return np.zeros(size, MEMBER), np.zeros((2 * size + 1, size)), np.zeros((2 * size + 1, size))


@inner
def fit(noise: float, members: Array, system: Array, solved: Array) -> int:
    """With K and s in `system`, leave L^-1 s and L^-1 Y below L in `solved`. Counts the classes."""
    size, classes = len(members), 0
    for i in range(size):
        system[i, i] += noise / members[i].copies
        classes = max(classes, members[i].group + 1)
    for group in range(classes):
        for i in range(size):
            system[size + 1 + group, i] = members[i].group == group
    factor_and_solve(system, solved, size, size + 1 + classes)
    return classes


@inner
def variance(solved: Array, size: int, self_similarity: float) -> float:
    """k(x, x) - s' K^-1 s."""
    return max(self_similarity - dot(solved[size, :size], solved[size]), 0.0)


@inner
def null_space_distance(system: Array, solved: Array, size: int, classes: int) -> float:
    """KNFST's score, from G = Y' K^-1 Y and u = Y' K^-1 s. It overwrites both arrays."""
    query, targets = solved[size, :size], solved[size + 1 :]
    if classes == 1:
        return abs(1 - dot(query, targets[0])) / math.sqrt(dot(targets[0, :size], targets[0]))
    total = excess = 0.0
    for a in range(classes):
        for b in range(a + 1):
            system[a, b] = dot(targets[a, :size], targets[b])
            total += system[a, b] * (1 if a == b else 2)
        u = dot(query, targets[a])
        excess += u
        for target in range(classes):
            system[classes + target, a] = u - (a == target)
    factor_and_solve(system, solved, classes, 2 * classes)
    nearest = np.inf
    for target in range(classes):
        offset = solved[classes + target, :classes]
        nearest = min(nearest, dot(offset, offset))
    return math.sqrt(max(nearest - (excess - 1) ** 2 / total, 0.0))


@inner
def model_score(
    kind: int, noise: float, members: Array, system: Array, solved: Array, self_similarity: float
) -> float:
    classes = fit(noise, members, system, solved)
    if kind == GAUSSIAN_PROCESS:
        return variance(solved, len(members), self_similarity)
    return null_space_distance(system, solved, len(members), classes)


_score_alone = entry(getattr(model_score, "py_func", model_score))
