"""The raw records behind the reference, kept for rescaling and for explanations."""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array, record
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.schema.values import LARGEST

NOTE = record(
    number="i8",  # its place in the stream
    time="f8",  # NaN if it had none
    clock="f8",
    label="i4",
    trust="f4",  # how far it may vouch for others, from 0 to 1
    used="i8",  # the number of the latest record that it was a neighbour of
    retained="?",  # it has outstayed its turn
)


class Records:
    """A ring, by order of admission, of the rows from `first` up to `count`."""

    def __init__(self) -> None:
        self.rows, self.notes = np.zeros((0, 1)), np.zeros(0, NOTE)
        self.first = self.count = 0

    def append(self, first: int, rows: Array, notes: Array, most: int | None) -> None:
        """Records before `first` may be overwritten."""
        self.first, length = first, len(self.notes)
        if (needed := self.count - first + len(rows)) > length:
            length = max(needed, min(2 * length, most + len(rows) if most else 2 * length))
        elif 4 * needed < length:  # A time window has seen a flood, or a gap.
            length = 2 * needed
        self._resize(length, max(rows.shape[1], self.rows.shape[1]))
        at = np.arange(self.count, self.count + len(rows)) % max(length, 1)
        self.rows[at], self.notes[at] = widened(rows, self.rows.shape[1]), notes
        self.count += len(rows)

    def set_width(self, width: int) -> None:
        """Add columns, or cut off some that hold nothing."""
        self._resize(len(self.notes), width)

    def keep_columns(self, kept: Array) -> None:
        self.rows = self.rows.take(kept, axis=1)

    def places(self, positions: Array) -> Array:
        places: Array = positions % max(len(self.notes), 1)
        return places

    def take(self, positions: Array) -> tuple[Array, Array]:
        """Copies of the rows and notes of these records."""
        at = self.places(positions)
        return self.rows[at], self.notes[at]

    def to_state(self, first: int, width: int) -> dict[str, Any]:
        rows, notes = self.take(np.arange(first, self.count))
        return {"count": self.count, "rows": widened(rows, width), "notes": to_columns(notes)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Records":
        records, (rows, notes) = cls(), saved_rows(state, NOTE)
        records.count = int(state["count"]) - len(rows)
        if not 0 <= records.count < 2**60:
            raise StateError("the saved records are inconsistent")
        records.append(records.count, rows, notes, None)
        return records

    def _resize(self, length: int, width: int) -> None:
        if length != len(self.notes):
            positions = np.arange(self.first, self.count)
            rows, notes = self.take(positions)
            self.rows, self.notes = np.zeros((length, rows.shape[1])), np.zeros(length, NOTE)
            at = self.places(positions)
            self.rows[at], self.notes[at] = rows, notes
        self.rows = widened(self.rows, width)


def widened(rows: Array, width: int) -> Array:
    """Raw rows at another width. Columns that are added hold nothing, as must any that are cut."""
    if rows.shape[1] == width:
        return rows
    other = np.full((len(rows), width), np.nan)
    other[:, : rows.shape[1]] = rows[:, :width]
    return other


def saved_rows(state: dict[str, Any], dtype: np.dtype[Any]) -> tuple[Array, Array]:
    rows = np.array(state["rows"], float, order="C")
    notes = from_columns(state["notes"], dtype, ("time", "raw"))
    if rows.ndim != 2 or len(rows) != len(notes) or (np.abs(rows) > 1e6 * LARGEST).any():
        raise StateError("the saved records are inconsistent")
    return rows, notes
