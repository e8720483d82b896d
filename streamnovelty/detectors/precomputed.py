"""Samples known only by a matrix of distances or kernel values. The window holds their numbers."""

from typing import Any, Self

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.kernels.select import LINK
from streamnovelty.kernels.vectors import LARGEST, TIE
from streamnovelty.neighbors.arrays import Search
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.scores.lof import query_lof, slot_lofs

# Distances taken as |a|^2 + |b|^2 - 2 a.b, as scikit-learn takes them, keep only half their digits.
_NOISE = 1e-6

_query_lof = entry(getattr(query_lof, "py_func", query_lof))


class DistanceLOF:
    """`LOF`'s kernels on neighbour lists that are read from a matrix instead of searched for."""

    def __init__(self, k: int, originals: Array, links: Array, lengths: Array) -> None:
        self._k, self._originals, self._links, self._lengths = k, originals, links, lengths
        self._columns, slots = np.unique(originals, return_inverse=True)
        points, nothing = self._columns[:, None], np.zeros(len(slots), int)
        state = {"learnt": len(slots), "points": points, "vacant": [], "slots": slots}
        settings = Settings(k, True, index="exact")
        engine = Engine(settings, {**state, "labels": nothing, "clocks": nothing})
        self._window = engine.window = window = engine.window._replace(links=links.copy())
        window.entries["start"] = np.cumsum(lengths) - lengths
        window.entries["room"] = window.entries["length"] = lengths
        window.reach[:] = np.inf  # Nothing arrives or leaves, so no list can run short.
        self._own_scores: Array = slot_lofs(engine, False)[slots]

    @classmethod
    def from_matrix(cls, distances: Array, k: int) -> Self:
        _check_square(distances, "distance")
        if distances.diagonal().max() > _NOISE * distances.max():
            raise InputError("a distance matrix has zeros on its diagonal; is this a kernel?")
        originals = _originals(distances)
        columns, lists = np.unique(originals), []
        for slot, column in enumerate(columns):
            row = distances[column, columns]
            row[slot] = 0
            lists.append(_nearest(row, k))
        lengths = np.array(list(map(len, lists)))
        return cls(k, originals, np.concatenate(lists).view(LINK), lengths)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._k, self._originals, self._links, self._lengths)

    def window_scores(self) -> Array:
        return self._own_scores

    def score_many(self, distances: Array) -> Array:
        search, scores = Search.for_slots(len(self._columns)), np.empty(len(distances))
        unnumbered = np.array([-1.0])
        for i, row in enumerate(distances):
            found = _nearest(row[self._columns], self._k)
            search.found[: len(found)], search.status["near"] = found, len(found)
            scores[i] = _query_lof(self._window, search, unnumbered, False)
        return scores


class KernelMatrix:
    """A training set's kernel matrix, as a kernel function of sample numbers.

    Copies share the number of the oldest. Row i of `queries` has the number -1 - i.
    """

    def __init__(self, gram: Array, queries: Array | None = None) -> None:
        self._gram, self._queries = gram, gram[:0] if queries is None else queries

    def __call__(self, left: Array, right: Array) -> Array:
        rows, columns = left[:, 0].astype(int), right[:, 0].astype(int)
        if rows[0] >= 0:
            return np.asarray(self._gram[np.ix_(rows, columns)])
        if columns[0] >= 0:
            return np.asarray(self._queries[np.ix_(-1 - rows, columns)])
        # No matrix gives a query's value with itself. It is known only if all samples share it.
        return np.full((len(rows), len(columns)), self._gram[0, 0])

    def with_queries(self, queries: Array) -> "KernelMatrix":
        return KernelMatrix(self._gram, queries)

    def has_constant_diagonal(self) -> bool:
        return _agree(self._gram.diagonal(), self._gram[0, 0])

    def training_numbers(self) -> Array:
        gram, own = self._gram, self._gram.diagonal()
        _check_square(gram, "kernel")
        if np.abs(gram - gram.T).max() > _NOISE * np.abs(gram).max():
            raise InputError("a kernel matrix must be symmetric")
        if gram.any() and not own.any():
            raise InputError("this kernel matrix has zeros on its diagonal; are these distances?")
        return _originals(np.sqrt(np.abs(own[:, None] + own - 2 * gram)))

    def query_numbers(self) -> Array:
        """A query whose row is that of a training sample is that sample."""
        numbers, own = -1 - np.arange(len(self._queries)), self._gram.diagonal()
        for i, row in enumerate(self._queries):
            nearest = np.argmin(own - 2 * row)
            numbers[i] = nearest if _agree(row, self._gram[nearest]) else numbers[i]
        return numbers


def _check_square(matrix: Array, kind: str) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a {kind} matrix to fit on must be square, not of shape {matrix.shape}")


def _agree(a: Array, b: Array) -> bool:
    return bool((np.abs(a - b) <= TIE * np.abs(b)).all())


def _originals(distances: Array) -> Array:
    """Each sample's oldest copy: one within rounding of it, and as far from all the others."""
    originals = np.arange(len(distances))
    for i in range(1, len(distances)):
        row = distances[i]
        twin = np.argmin(row[:i])
        if row[twin] <= _NOISE * row.max():
            lengths = np.unique(row[row > 0])
            others = row > (_NOISE * lengths[len(lengths) // 2] if len(lengths) else 0)
            if not others[twin] and _agree(row[others], distances[twin, others]):
                originals[i] = originals[twin]
    return originals


def _nearest(row: Array, k: int) -> Array:
    """Sorted links to more than k slots, and all that tie with the last."""
    last = min(k + 1, len(row) - 1)
    slots = np.flatnonzero(row <= np.partition(row, last)[last] * (1 + 2 * TIE))
    slots = slots[np.argsort(row[slots], kind="stable")]
    links = np.zeros(len(slots), LINK)
    links["distance"], links["slot"] = np.minimum(row[slots], LARGEST), slots
    return links
