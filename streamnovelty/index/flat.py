"""The exact index: a FAISS flat index whose rows are the window's slots."""

import faiss
import numpy as np

from streamnovelty.index.frame import FAR, Frame, difference_error, product_error, project
from streamnovelty.kernels.compile import Array

# FAISS has much faster loops for these widths, so narrower vectors are padded with zeros.
_FAST_WIDTHS = (2, 4, 8, 12)
_ROWS_FOR_A_PRODUCT = 8
# Past this width a product's worst rounding error would pass the frame's RELATIVE_ERROR.
_WIDEST_PRODUCT = 4096


class FlatIndex:
    def __init__(self, frame: Frame, manhattan: bool) -> None:
        self.frame, self.manhattan, self.size = frame, manhattan, 0
        width = len(frame.centre)
        self.width = next((fast for fast in _FAST_WIDTHS if fast >= width), width)
        self._faiss = faiss.IndexFlat(self.width, faiss.METRIC_L1 if manhattan else faiss.METRIC_L2)
        self._difference_error = difference_error(width, manhattan)

    def grow(self, size: int) -> None:
        """Add vacant rows up to `size`. Screens made before this must not be used again."""
        self._faiss.add(np.full((size - self.size, self.width), FAR, np.float32))
        self.size, self._stored = size, self._faiss.get_xb()
        self._vectors = faiss.rev_swig_ptr(self._stored, size * self.width).reshape(size, -1)

    def load(self, points: Array) -> None:
        """Overwrite the first rows with float64 `points`."""
        self._vectors[: len(points)] = 0
        project(self.frame, points, 0.0, self._vectors, np.empty(len(points)))

    def store(self, slot: int, projected: Array) -> None:
        self._vectors[slot] = projected

    def store_many(self, slots: Array, projected: Array) -> None:
        """A slot of -1 is skipped. Of two rows for one slot, the later stays."""
        placed = slots >= 0
        self._vectors[slots[placed]] = projected[placed]

    @property
    def nbytes(self) -> int:
        return 4 * self.size * self.width


class Screen:
    """Squared float32 distances from up to `count` queries to every row of an index."""

    def __init__(self, index: FlatIndex, count: int) -> None:
        self._index = index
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
        if count == 1 and not index.manhattan:
            faiss.fvec_L2sqr_ny(self._out, self._queries, stored, width, size)
            return
        # OpenMP workers do not survive a fork, so FAISS never starts any for us.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            if by_product:
                faiss.pairwise_L2sqr(width, count, self._queries, size, stored, self._out)
            else:
                metric = index._faiss.metric_type
                faiss.pairwise_extra_distances(
                    width, count, self._queries, size, stored, metric, 0, self._out
                )
        finally:
            faiss.omp_set_num_threads(threads)
        if index.manhattan:
            rows = self.rows[:count]
            np.square(np.minimum(rows, 1e18, out=rows), out=rows)


def usable_cores() -> int:
    """The cores that batch calls may use. It honours OMP_NUM_THREADS."""
    return int(faiss.omp_get_max_threads())
