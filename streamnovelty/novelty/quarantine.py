"""Where every record waits until it has been judged with hindsight, and evidence over space.

Typical records leave at the next review. Odd ones wait as *witnesses*: a sample of recent traffic
to compare the reference with. Suspects stay, and those that belong together share a *pattern*,
whose id is the number of its first record.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner, record
from streamnovelty.kernels.tables import to_columns
from streamnovelty.kernels.vectors import squared_euclidean
from streamnovelty.novelty.members import MEMBERS
from streamnovelty.novelty.records import widened

NO_PATTERN = -1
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
    witness="?",  # it waits, as evidence for later ones like it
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
def count_witnesses(quarantine: Quarantine, point: Array, radius: float, since: float) -> int:
    count = 0
    for at in range(quarantine.size[0] - 1, -1, -1):
        entry = quarantine.entries[at]
        if entry.number < since:
            break
        count += entry.witness and _is_within(quarantine, at, point, radius)
    return count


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
