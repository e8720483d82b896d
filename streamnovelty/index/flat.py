"""The exact index: a FAISS flat index whose rows are the window's slots."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import faiss
import numpy as np

from streamnovelty.index.frame import FAR, Frame, difference_error, product_error, project
from streamnovelty.index.strips import FEWEST_ROWS, STRIP, WIDEST, Strips, routines
from streamnovelty.kernels.compile import Array, entry

# FAISS has much faster loops for these widths, so narrower vectors are padded with zeros.
_FAST_WIDTHS = (2, 4, 8, 12)
_ROWS_FOR_A_PRODUCT = 8
# Past this width a product's worst rounding error would pass the frame's RELATIVE_ERROR.
_WIDEST_PRODUCT = 4096
_PRODUCTS_WORTH_THREADS = 1 << 26


class FlatIndex:
    """With `for_singles` it may keep `Strips`, which take memory and one query at a time."""

    def __init__(self, frame: Frame, manhattan: bool, for_singles: bool = False) -> None:
        self.frame, self.manhattan, self.size = frame, manhattan, 0
        width = len(frame.centre)
        self.width = next((fast for fast in _FAST_WIDTHS if fast >= width), width)
        self._suits_strips = for_singles and not manhattan and _FAST_WIDTHS[-1] < width <= WIDEST
        self.width += -width % STRIP if self._suits_strips else 0
        self._strips: Strips | None = None
        self._faiss = faiss.IndexFlat(self.width, faiss.METRIC_L1 if manhattan else faiss.METRIC_L2)
        self._difference_error = difference_error(width, manhattan)

    def grow(self, size: int) -> None:
        """Add vacant rows up to `size`. Screens made before this must not be used again."""
        self._faiss.add(np.full((size - self.size, self.width), FAR, np.float32))
        self.size, self._stored = size, self._faiss.get_xb()
        self.vectors = faiss.rev_swig_ptr(self._stored, size * self.width).reshape(size, -1)
        self._strips = None

    def load(self, points: Array) -> None:
        """Overwrite the first rows with float64 `points`."""
        self.vectors[: len(points)] = 0
        project(self.frame, points, 0.0, self.vectors, np.empty(len(points)))
        self._strips = None

    def store(self, slot: int, projected: Array) -> None:
        self.vectors[slot] = projected
        if self._strips:
            self._strips.store(slot, projected)

    def store_many(self, slots: Array, projected: Array) -> None:
        """A slot of -1 is skipped. Of two rows for one slot, the later stays."""
        _scatter(slots, projected, self.vectors)
        if self._strips:
            self._strips.store(slots[slots >= 0], projected[slots >= 0])

    def strips(self) -> Strips | None:
        if self._strips is None and self._suits_strips and self.size >= FEWEST_ROWS:
            self._strips = Strips(self.vectors)
        return self._strips


class Screen:
    """Squared float32 distances from up to `count` queries to every row of an index."""

    def __init__(self, index: FlatIndex, count: int, cores: int = 1) -> None:
        self._index, self._cores = index, cores
        self.projected = np.zeros((count, index.width), np.float32)
        self.rows = np.empty((count, index.size), np.float32)
        self.slack = np.empty(count)
        self._queries, self._out = faiss.swig_ptr(self.projected), faiss.swig_ptr(self.rows)

    def run(self, points: Array) -> None:
        index, count = self._index, len(points)
        width, size, stored = index.width, index.size, index._stored
        by_product = count >= _ROWS_FOR_A_PRODUCT and width <= _WIDEST_PRODUCT
        by_product = by_product and not index.manhattan
        error = product_error(width) if by_product else index._difference_error
        project(index.frame, points, error, self.projected, self.slack)
        if index.manhattan:
            _manhattan(width, count, self._queries, size, stored, self._out)
            _square(self.rows[:count])
        elif count == 1 and index._suits_strips and (strips := index.strips()):
            strips.measure(self.projected, self.rows)
        elif count == 1:
            routines.fvec_L2sqr_ny(self._out, self._queries, stored, width, size)
        elif not by_product:
            for query, row in zip(self.projected[:count], self.rows, strict=False):
                routines.fvec_L2sqr_ny(
                    faiss.swig_ptr(row), faiss.swig_ptr(query), stored, width, size
                )
        elif self._cores > 1 and count * size * width >= _PRODUCTS_WORTH_THREADS:
            edges = [size * part // self._cores for part in range(self._cores + 1)]
            with ThreadPoolExecutor(self._cores) as pool:
                list(pool.map(self._multiply, [count] * self._cores, edges, edges[1:]))
        else:
            self._multiply(count, 0, size)

    def _multiply(self, count: int, first: int, stop: int) -> None:
        index, width = self._index, self._index.width
        stored, out = faiss.swig_ptr(index.vectors[first:]), faiss.swig_ptr(self.rows[0, first:])
        arguments = width, count, self._queries, stop - first, stored, out
        on_this_thread(routines.pairwise_L2sqr, *arguments, width, width, index.size)


class PartialScreen:
    """As `Screen`, from one query to the rows named in `slots`."""

    def __init__(self, index: FlatIndex, most: int) -> None:
        self._index = index
        self.projected, self.slack = np.zeros((1, index.width), np.float32), np.empty(1)
        self.rows, self.slots = np.empty((1, most), np.float32), np.empty(most, np.int64)
        self._query, self._out = faiss.swig_ptr(self.projected), faiss.swig_ptr(self.rows)
        self._slots = faiss.swig_ptr(self.slots)

    def run(self, points: Array, count: int) -> None:
        index = self._index
        project(index.frame, points, index._difference_error, self.projected, self.slack)
        if index.manhattan:
            chosen = index.vectors.take(self.slots[:count], axis=0)
            _manhattan(index.width, 1, self._query, count, faiss.swig_ptr(chosen), self._out)
            _square(self.rows[:, :count])
        else:
            arguments = self._out, self._query, index._stored, self._slots, index.width, 1, count
            on_this_thread(routines.fvec_L2sqr_by_idx, *arguments)


@entry
def _scatter(slots: Array, projected: Array, vectors: Array) -> None:
    for i in range(len(slots)):
        for j in range(vectors.shape[1] if slots[i] >= 0 else 0):
            vectors[slots[i], j] = projected[i, j]


def _manhattan(width: int, count: int, queries: Any, size: int, stored: Any, out: Any) -> None:
    arguments = width, count, queries, size, stored, faiss.METRIC_L1, 0, out
    on_this_thread(routines.pairwise_extra_distances, *arguments)


def _square(rows: Array) -> None:
    np.square(np.minimum(rows, 1e18, out=rows), out=rows)


def on_this_thread(function: Callable[..., None], *arguments: Any) -> None:
    """OpenMP workers do not survive a fork, so FAISS never starts any for us."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        function(*arguments)
    finally:
        faiss.omp_set_num_threads(threads)


def usable_cores() -> int:
    """The cores that batch calls may use. It honours OMP_NUM_THREADS."""
    return int(faiss.omp_get_max_threads())
