"""The raw records behind the window, kept for rescaling and for explanations."""

from typing import Any

import numpy as np

from streamnovelty.decision.policy import NOTE
from streamnovelty.errors import StateError
from streamnovelty.features.fields import LARGEST
from streamnovelty.kernels.compile import Array


class Records:
    """A ring, by record number, of the rows from `first` up to `count`."""

    def __init__(self) -> None:
        self.rows, self.notes = np.zeros((0, 1)), np.zeros(0, NOTE)
        self.first = self.count = 0

    def make_room(self, first: int, coming: int, width: int, most: int | None) -> None:
        """Keep the records from `first` on, and as many as `coming` more."""
        self.first, needed = first, self.count - first + coming
        if needed <= len(self.notes) and width <= self.rows.shape[1]:
            return
        length, columns = len(self.notes), self.rows.shape[1]
        if needed > length:
            length = max(needed, min(2 * length, most + coming if most else 2 * length))
        if width > columns:
            columns = width if self.count < 2 else width * 9 // 8
        self._resize(length, columns)

    def append(self, rows: Array, labels: Any, times: Any, clocks: Any) -> None:
        at = self._at_next(len(rows))
        width, notes = rows.shape[1], np.zeros(len(rows), NOTE)
        self.rows[at, :width], self.rows[at, width:] = rows, np.nan
        notes["label"], notes["time"], notes["clock"] = labels, times, clocks
        self.notes[at] = notes
        self.count += len(rows)

    def append_one(self, row: Array, label: int, time: float, clock: float) -> None:
        at = self.count % len(self.notes)
        if len(row) < self.rows.shape[1]:
            self.rows[at] = np.nan
        self.rows[at, : len(row)] = row
        self.notes[at] = (0.0, 0.0, label, time, clock)
        self.count += 1

    def take(self, numbers: Array) -> tuple[Array, Array]:
        """Copies of the rows and notes of these records."""
        at = numbers % max(len(self.notes), 1)
        return self.rows[at], self.notes[at]

    def labels(self, numbers: Array) -> Array:
        labels: Array = self.notes["label"][numbers % max(len(self.notes), 1)]
        return labels

    def to_state(self, first: int, width: int) -> dict[str, Any]:
        rows, notes = self.take(np.arange(first, self.count))
        columns = {name: notes[name].copy() for name in NOTE.names or ()}
        return {"count": self.count, "rows": rows[:, :width].copy(), **columns}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Records":
        records, rows = cls(), np.asarray(state["rows"], float)
        records.first = records.count = int(state["count"]) - len(rows)
        if records.first < 0 or rows.ndim != 2 or (np.abs(rows) > 4 * LARGEST).any():
            raise StateError("the saved records are inconsistent")
        records._resize(len(rows), rows.shape[1])
        if len(rows):
            at = records._at_next(len(rows))
            records.append(rows, state["label"], state["time"], state["clock"])
            records.notes["rank"][at], records.notes["score"][at] = state["rank"], state["score"]
        return records

    def _at_next(self, count: int) -> slice | Array:
        if (at := self.count % len(self.notes)) + count <= len(self.notes):
            return slice(at, at + count)
        return np.arange(self.count, self.count + count) % len(self.notes)

    def _resize(self, length: int, columns: int) -> None:
        numbers = np.arange(self.first, self.count)
        rows, notes = self.take(numbers)
        self.rows, self.notes = np.empty((length, columns)), np.zeros(length, NOTE)
        if len(numbers):
            at, width = numbers % length, rows.shape[1]
            self.rows[at, :width], self.rows[at, width:], self.notes[at] = rows, np.nan, notes
