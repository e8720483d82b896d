"""The records that are known to be normal: raw, and in a scale that follows them."""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import Fields
from streamnovelty.features.fit import fit_scale, has_moved, with_donors
from streamnovelty.features.sampling import spread_over
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.novelty.records import NOTE, Records, widened
from streamnovelty.novelty.space import Space

_FIT_SAMPLE = 1024


class Reference:
    def __init__(self, settings: Settings, fields: Fields, rare_share: float) -> None:
        self.settings, self.fields, self._rare_share = settings, fields, rare_share
        self.records = Records()
        self.space: Space | None = None
        # A new scale takes over once its own window has been filled, which a large one is in parts.
        self._successor: Space | None = None
        self._retained = 0

    def __len__(self) -> int:
        return self.records.count - self.first

    @property
    def first(self) -> int:
        """The position of the oldest record."""
        if self.space:
            return self.space.first
        return max(0, self.records.count - (self.settings.limit or self.records.count))

    @property
    def room(self) -> int:
        """How many more records fit before the oldest must leave."""
        return (self.settings.limit or 2**62) - len(self)

    @property
    def is_rescaling(self) -> bool:
        return self._successor is not None

    @property
    def nbytes(self) -> int:
        engines = sum(space.engine.nbytes for space in (self.space, self._successor) if space)
        return engines + len(self) * (10 * self.fields.width + NOTE.itemsize)

    def places(self, most: int | None = None) -> Array:
        """Where in the ring the records are, oldest first: all, or `most` spread over them."""
        return self.records.places(spread_over(self.first, self.records.count, most or len(self)))

    def has_classes(self) -> bool:
        labels = self.records.notes["label"][self.places(_FIT_SAMPLE)]
        return bool(((labels > 0) & (labels < labels.max(initial=0))).any())

    def admit(self, rows: Array, entries: Array, now: int) -> None:
        """`entries` say of each row what a `NOTE` does."""
        notes = np.zeros(len(rows), NOTE)
        for name in ("number", "time", "clock", "label", "trust"):
            notes[name] = entries[name]
        notes["used"] = now
        rows = widened(rows, self.fields.width)  # Scoring may have borrowed columns.
        if self.space and len(rows) > self.room:
            rare_rows, rare_notes = self._retain_rare(len(rows) - self.room, now)
            if len(rare_rows):
                rows = np.concatenate([widened(rare_rows, rows.shape[1]), rows])
                notes = np.concatenate([rare_notes, notes], dtype=NOTE)
        self.records.append(self.first, rows, notes, self.settings.limit)
        if self.space:
            self.space.catch_up(self.records, len(rows))
        if len(rows) + self._retained > len(self):  # It has pushed out even the retained ones.
            self._count_retained()
        self.fields.records = len(self)

    def keep_columns(self, kept: Array) -> None:
        """Follow `Fields.pack`. The window is untouched, as no coordinate changes."""
        assert self._successor is None
        self.records.keep_columns(kept)
        if self.space:
            self.space.keep_columns(kept)
            self.fields.usual = self.space.scale.usual.tobytes()

    def refit(self, rows_changed: bool) -> None:
        """Fit the scale anew. If it or the rows have changed, `rescale` rebuilds the window."""
        self.records.set_width(self.fields.width)
        places = self.places(_FIT_SAMPLE)
        rows = self.records.rows[places, : self.fields.width]
        scale = fit_scale(self.fields, rows, ~self.records.notes["retained"][places])
        if self.space is None or rows_changed or has_moved(self.space.scale, scale):
            self._successor = Space(scale, Engine(self.settings), self.first)
        if self.space and (self._successor is None or self._pace < len(self)):
            self.space.scale = with_donors(self.space.scale, rows)

    def rescale(self) -> bool:
        """Go on filling the new scale's window. Returns whether it has taken over."""
        if (successor := self._successor) is None:
            return False
        if successor.stop < self.first:  # A gap in time has emptied the window under it.
            self._successor = successor = Space(successor.scale, Engine(self.settings), self.first)
        successor.catch_up(self.records, self._pace)
        if successor.stop < self.records.count:
            return False
        self.space, self._successor = successor, None
        self.fields.usual, self.fields.records = successor.scale.usual.tobytes(), len(self)
        return True

    @property
    def _pace(self) -> int:
        """Each row costs more in a larger window, so fewer are moved at a time."""
        return max(256, 2_000_000 // max(len(self), 1))

    def _count_retained(self) -> None:
        self._retained = int(self.records.notes["retained"][self.places()].sum())

    def _retain_rare(self, leaving: int, now: int) -> tuple[Array, Array]:
        """Of the oldest records, those that nothing has resembled for a window get another turn."""
        limit, records = self.settings.limit or 0, self.records
        most, position, retained = self._rare_share * limit, self.first, []
        while leaving and position < records.count:
            note = records.notes[position % len(records.notes)]
            self._retained -= bool(note["retained"])
            if now - note["used"] > limit and self._retained + 1 <= most:
                self._retained += 1
                retained.append(position)
            else:
                leaving -= 1
            position += 1
        rows, notes = records.take(np.array(retained, int))
        notes["retained"] = True
        return rows, notes

    def to_state(self) -> dict[str, Any]:
        return {
            "records": self.records.to_state(self.first, self.fields.width),
            "space": self.space and self.space.to_state(),
            "successor": self._successor and self._successor.to_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.records = records = Records.from_state(state["records"])
        self.space, self._successor = space, successor = [
            state[name] and Space.from_state(state[name], self.settings, self.fields.width)
            for name in ("space", "successor")
        ]
        if not (
            (space is None or space.stop == records.count)
            and records.first <= self.first
            and (successor is None or (space and successor.stop < records.count))
        ):
            raise StateError("the saved window and records do not fit together")
        self._count_retained()
        self.fields.records = len(self)
        if space:
            self.fields.usual = space.scale.usual.tobytes()
