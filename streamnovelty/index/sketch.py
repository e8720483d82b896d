"""Screening wide vectors with an eighth of the arithmetic, when many queries meet one window.

A vector's *sketch* is its part along the window's leading directions, and the length of the rest.
Two sketches are never further apart than their vectors, which is all that a screen must promise.
Pairs whose sketches are close are then measured in full, so that few are left for float64.
"""

import faiss
import numpy as np

from streamnovelty.index.flat import FlatIndex, Screen, on_this_thread
from streamnovelty.index.frame import RELATIVE_ERROR, product_error, project
from streamnovelty.index.strips import routines
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.kernels.select import cutoff, flagged_places

NARROWEST, WIDEST, FEWEST_ROWS = 300, 4096, 2048
# Making the sketches costs about as much as they save on this many queries.
QUERIES_TO_PAY = 1000
_SAMPLE = 1024
# The pairs are listed tile by tile, so that a tile of stored vectors stays in the cache.
_TILE = 256
# Measuring more than this share of the pairs one by one is slower than a product.
_MOST_PAIRS = 0.25


class Sketches:
    """Those of an index's first `rows`. They are void once it changes."""

    def __init__(self, index: FlatIndex, rows: int) -> None:
        vectors = index.vectors[:rows]
        sample = vectors[:: max(rows // _SAMPLE, 1)].astype(float)
        self._basis = sample[: min(index.width // 8, 96) - 1].T
        for _ in range(2):  # Subspace iteration. Any orthonormal basis would be correct.
            self._basis = np.linalg.qr(sample.T @ (sample @ self._basis))[0]
        self.stored = np.vstack([self.of(vectors[at : at + _TILE]) for at in range(0, rows, _TILE)])
        self.prune = True

    def of(self, vectors: Array) -> Array:
        exact = vectors.astype(float)
        along = exact @ self._basis
        rest = np.einsum("ij,ij->i", exact, exact) - np.einsum("ij,ij->i", along, along)
        return np.column_stack([along, np.sqrt(np.maximum(rest, 0))]).astype(np.float32)


class SketchScreen(Screen):
    """A `Screen` that is sharp for each query's `nearest` rows, and too low for most others."""

    def __init__(self, index: FlatIndex, count: int, sketches: Sketches, nearest: int) -> None:
        super().__init__(index, count)
        self._sketches, self._nearest, size = sketches, nearest, len(sketches.stored)
        self._pairs = np.empty((2, int(count * size * _MOST_PAIRS)), np.int64)
        self._measured, self._bounds = np.empty(self._pairs.shape[1], np.float32), np.empty(count)
        self._scratch, self._flags = np.empty(size, np.int32), np.empty(_TILE + 16, np.uint8)

    def run(self, points: Array) -> None:
        if not (self._sketches.prune and self._run_on_sketches(points)):
            self._sketches.prune = False  # The data has no leading directions.
            super().run(points)

    def _run_on_sketches(self, points: Array) -> bool:
        index, stored, pointer = self._index, self._sketches.stored, faiss.swig_ptr
        (size, width), rows = stored.shape, self.rows[: len(points)]
        project(index.frame, points, product_error(index.width), self.projected, self.slack)
        queries = self._sketches.of(self.projected[: len(points)])
        arguments = width, len(points), pointer(queries), size, pointer(stored), self._out
        on_this_thread(routines.pairwise_L2sqr, *arguments, width, width, index.size)
        # The likeliest rows give each query a distance that enough rows lie within.
        _bound_the_likeliest(rows, size, self._nearest, self._scratch, self._bounds)
        for _ in range(2):
            count = _list_pairs(rows, size, self._bounds, self._flags, self._scratch, self._pairs)
            if count < 0:
                return False
            on_this_thread(
                routines.pairwise_indexed_L2sqr,
                *(index.width, count, self._queries, pointer(self._pairs[0])),
                *(pointer(index.vectors), pointer(self._pairs[1]), pointer(self._measured)),
            )
            _enter(self._pairs, self._measured[:count], self.slack, rows, self._bounds)
        return True


@entry
def _bound_the_likeliest(rows: Array, size: int, count: int, scratch: Array, bounds: Array) -> None:
    for query in range(len(rows)):
        bounds[query] = cutoff(rows[query, :size], count, scratch.view(np.float32))


@entry
def _list_pairs(
    rows: Array, size: int, bounds: Array, flags: Array, scratch: Array, pairs: Array
) -> int:
    """List the queries and slots that lie within `bounds`. Returns -1 if they are too many."""
    count, places = 0, scratch[: _TILE + 16]
    for first in range(0, size, _TILE):
        for query in range(len(rows)):
            tile, bound = rows[query, first : min(first + _TILE, size)], np.float32(bounds[query])
            for i in range(len(tile)):
                flags[i] = tile[i] <= bound
            within = flagged_places(flags, len(tile), places)
            if count + within > pairs.shape[1]:
                return -1
            queries, slots = pairs[0, count:], pairs[1, count:]
            for i in range(within):
                queries[i], slots[i] = query, first + places[i]
            count += within
    return count


@entry
def _enter(pairs: Array, measured: Array, slack: Array, rows: Array, bounds: Array) -> None:
    """Write the measured pairs into `rows`, and raise each query's bound past its own."""
    for i in range(len(measured)):
        query = np.uint64(pairs[0, i])
        rows[query, np.uint64(pairs[1, i])] = measured[i]
        bounds[query] = max(
            bounds[query], measured[i] * (1 + 4 * RELATIVE_ERROR) + 4 * slack[query]
        )
