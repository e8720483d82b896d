"""Where every record waits until it has been judged with hindsight, and evidence over space.

Ordinary records leave at the next review. Suspects stay, and those that belong together share a
*pattern*, whose id is the number of its first record.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner, record
from streamnovelty.kernels.tables import to_columns
from streamnovelty.kernels.vectors import squared_euclidean
from streamnovelty.novelty.members import MEMBERS
from streamnovelty.novelty.records import widened

NO_PATTERN = -1
# So many witnesses gather by chance in the tails of a single field.
_BY_CHANCE = 3
ENTRY = record(
    number="i8",
    time="f8",
    clock="f8",
    elapsed="f8",  # seconds since the record before, with gaps cut short
    label="i4",
    trust="f4",
    raw=("f4", MEMBERS),
    surprise="f4",
    run="i4",  # its place in a run of suspects, from 1
    stirring="?",  # a shift was building up as it came
    shifted="?",  # and went on to raise an alarm
    suspect="?",
    trusted="?",
    witness="?",  # it is an occasion of its own, and so evidence for later ones like it
    reviewed="?",
    pattern="i8",
)


class Quarantine(NamedTuple):
    """The first `size[0]` rows of each array, oldest first."""

    size: Array
    entries: Array
    rows: Array
    points: Array

    @classmethod
    def holding(cls, entries: Array, rows: Array, points: Array, room: int = 0) -> Self:
        size = len(entries)
        arrays = [np.empty((size + room, *a.shape[1:]), a.dtype) for a in (entries, rows, points)]
        for array, held in zip(arrays, (entries, rows, points), strict=True):
            array[:size] = held
        return cls(np.array([size]), *arrays)

    def held(self) -> tuple[Array, Array, Array]:
        size = self.size.item()
        return self.entries[:size], self.rows[:size], self.points[:size]

    def keep(self, kept: Array) -> None:
        at = np.flatnonzero(kept)
        for array in self[1:]:
            array[: len(at)] = array[at]
        self.size[0] = len(at)

    def with_room(self, coming: int, width: int) -> Self:
        entries, rows, points = self.held()
        room = len(self.entries) - len(entries)
        if coming <= room <= 4 * coming + len(entries) and width == rows.shape[1]:
            return self
        return self.holding(entries, widened(rows, width), points, coming + len(entries) // 2)

    def to_state(self, width: int) -> dict[str, Any]:
        entries, rows, _ = self.held()
        return {"notes": to_columns(entries), "rows": widened(rows, width).copy()}


@inline
def _is_within(quarantine: Quarantine, at: int, point: Array, radius: float) -> bool:
    return squared_euclidean(quarantine.points[at], point) < radius * radius


@inner
def recurrence(
    quarantine: Quarantine, point: Array, radius: float, now: int, window: int, run_length: float
) -> float:
    """The surprise of so many witnesses lying nearer to the point than the reference does.

    Had they always been as frequent, the reference would hold some. The chance that each further
    one falls in their span, and not in the window before it, is that span's share of the two.
    """
    count, first = 0, now
    for at in range(quarantine.size[0]):
        entry = quarantine.entries[at]
        is_recent = entry.witness and now - entry.number <= window
        if is_recent and _is_within(quarantine, at, point, radius):
            count, first = count + 1, min(first, entry.number)
    if count <= _BY_CHANCE * run_length or first == now:
        return 0.0
    return (count / run_length - _BY_CHANCE) * math.log10(1 + min(first, window) / (now - first))


@inner
def join_pattern(quarantine: Quarantine, point: Array, radius: float, now: int) -> int:
    """The pattern of the nearest member within `radius`, or a new one. Loose witnesses join too."""
    pattern, least = now, radius * radius
    for at in range(quarantine.size[0]):
        entry = quarantine.entries[at]
        if entry.pattern != NO_PATTERN:
            squared = squared_euclidean(quarantine.points[at], point)
            if squared < least:
                pattern, least = entry.pattern, squared
    for at in range(quarantine.size[0]):
        entry = quarantine.entries[at]
        is_loose = entry.witness and entry.pattern == NO_PATTERN
        if is_loose and _is_within(quarantine, at, point, radius):
            entry.pattern = pattern
    return int(pattern)


@inner
def withhold_onset(quarantine: Quarantine, pattern: int) -> None:
    """An alarm shows that the records since the shift began to stir were part of it."""
    for at in range(quarantine.size[0] - 1, -1, -1):
        entry = quarantine.entries[at]
        if entry.shifted or entry.reviewed or entry.trusted or not entry.stirring:
            return
        entry.shifted, entry.suspect, entry.pattern = True, True, pattern
