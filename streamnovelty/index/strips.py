"""A second layout of a flat index, for single queries of middling width.

FAISS spends as long calling its general loop for each row as running it, but has a loop over all
rows for a width of 8. So the vectors are cut into strips of 8, whose distances are added up.
"""

from typing import Any

import faiss
import numpy as np

from streamnovelty.kernels.compile import Array, entry

STRIP, WIDEST, FEWEST_ROWS = 8, 48, 2048

routines: Any = faiss  # Its type stubs leave out the functions that take pointers.


class Strips:
    def __init__(self, vectors: Array) -> None:
        size, width = vectors.shape
        strips = vectors.reshape(size, -1, STRIP).transpose(1, 0, 2).copy()
        self._by_row = strips.transpose(1, 0, 2)
        self._query = np.empty(width, np.float32)
        self._parts = np.empty((len(strips), size), np.float32)
        pieces = zip(self._parts, self._query.reshape(-1, STRIP), strips, strict=True)
        self._calls = [(*map(faiss.swig_ptr, arrays), STRIP, size) for arrays in pieces]

    def store(self, slots: int | Array, projected: Array) -> None:
        self._by_row[slots] = projected.reshape(projected.shape[:-1] + self._by_row.shape[1:])

    def measure(self, projected: Array, rows: Array) -> None:
        """Write the squared distances from the first of `projected` to the first of `rows`."""
        self._query[:] = projected[0]
        for arguments in self._calls:
            routines.fvec_L2sqr_ny(*arguments)
        _add_up(self._parts, rows)


@entry
def _add_up(parts: Array, rows: Array) -> None:
    row = rows[0]
    for i in range(len(row)):
        row[i] = parts[0, i] + parts[1, i]
    for strip in range(2, len(parts)):
        for i in range(len(row)):
            row[i] += parts[strip, i]
