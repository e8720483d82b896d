"""The inverted file of an approximate window: each entry is filed in a cell, under a centre.

Nothing is trained. A full cell splits in two, and a dwindling one hands its members to the cells
around it, so the cells follow the stream. The centres form a small exact window of their own, in
which an entry's `copies` are its cell's members, and are searched like any other.
"""

from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner
from streamnovelty.kernels.vectors import euclidean
from streamnovelty.neighbors.arrays import Chunk, Search, Window
from streamnovelty.neighbors.search import find

CAPACITY = 256  # Saved cells must fit, so this can never be lowered.
DWINDLING = CAPACITY // 16
NEARBY = 12
# A cell that others have filled further would split again at once.
_CROWDED = CAPACITY * 7 // 8
_TWO_MEANS_ROUNDS = 4


class Cells(NamedTuple):
    centres: Window
    members: Array  # a row of slots for each cell
    homes: Array  # each slot's cell, or -1


@entry
def list_candidates(
    cells: Cells, route: Search, to_centres: Chunk, chunk: Chunk, budget: int
) -> int:
    """Rank the nearest cells in `route`, and list their members until they number `budget`."""
    need = NEARBY + budget * 2 // CAPACITY
    while True:
        find(cells.centres, route, to_centres, 0, need)
        count = 0
        for link in route.found[: route.status[0].near]:
            members, slots = cells.members[link.slot], chunk.slots[count:]
            size = int(cells.centres.entries[link.slot].copies)
            for i in range(size):
                slots[i] = members[i]
            count += size
            if count >= budget:
                break
        if count >= budget or route.status[0].radius == np.inf:
            chunk.queries[0].candidates = count
            return count
        need *= 2


@inner
def late_share(cells: Cells, route: Search, neighbors: Array, budget: int) -> float:
    """The share of `neighbors` that a search on half the `budget` would have missed."""
    count = early = 0
    for link in route.found[: route.status[0].near]:
        for neighbor in neighbors:
            early += int(cells.homes[neighbor.slot] == link.slot)
        count += cells.centres.entries[link.slot].copies
        if 2 * count >= budget:
            break
    return 1 - early / len(neighbors) if len(neighbors) else 0.0


@entry
def file_changes(window: Window, cells: Cells, placed: int, home: int) -> int:
    """Follow one admission. Returns a cell that its evictions left dwindling, or -1."""
    dwindling, slot = -1, window.header[0].first_free
    while slot >= 0 and cells.homes[slot] >= 0:  # The chain starts with the latest vacancies.
        dwindling = max(dwindling, _leave(cells, slot))
        slot = window.entries[slot].first
    if placed >= 0:
        if cells.homes[placed] >= 0:
            dwindling = max(dwindling, _leave(cells, placed))
        _join(cells, placed, home)
    return dwindling


@entry
def split(points: Array, cells: Cells, cell: int, nearby: Array) -> None:
    """Halve a cell by 2-means, and move whatever is now nearer to another centre."""
    centres, sizes = cells.centres.points, cells.centres.entries
    twin = cells.centres.header[0].slots_used
    cells.centres.header[0].slots_used += 1
    for i in range(CAPACITY // 2):
        _move(cells, cells.members[cell, i], twin)
    pair = nearby[:2]
    pair[0], pair[1] = cell, twin
    for j in range(points.shape[1]):
        centres[cell, j] = points[cells.members[cell, 0], j]
        centres[twin, j] = points[cells.members[twin, 0], j]
    for _ in range(_TWO_MEANS_ROUNDS):
        for half in pair:
            _refile(points, cells, half, pair, CAPACITY - 1, False)
        for half in pair:
            _centre(points, cells.members[half, : sizes[half].copies], centres[half])
    for at, other in enumerate(nearby):
        _refile(points, cells, other, nearby if at < 2 else pair, _CROWDED, False)


@entry
def dissolve(points: Array, cells: Cells, cell: int, nearby: Array) -> None:
    """Hand a cell's members to those `nearby` that have room, and close every empty cell."""
    _refile(points, cells, cell, nearby, _CROWDED, True)
    centres, header = cells.centres, cells.centres.header[0]
    for gap in range(header.slots_used - 1, -1, -1):
        if centres.entries[gap].copies == 0:
            last = header.slots_used = header.slots_used - 1
            for _ in range(centres.entries[last].copies):
                _move(cells, cells.members[last, 0], gap)
            for j in range(points.shape[1]):
                centres.points[gap, j] = centres.points[last, j]


@inner
def _refile(
    points: Array, cells: Cells, cell: int, others: Array, full: int, closing: bool
) -> None:
    centres, sizes = cells.centres.points, cells.centres.entries
    for i in range(sizes[cell].copies - 1, -1, -1):
        slot, best = cells.members[cell, i], cell
        nearest = np.inf if closing else euclidean(points[slot], centres[cell])
        for other in others:
            if other != cell and sizes[other].copies < full:
                apart = euclidean(points[slot], centres[other])
                if apart < nearest:
                    best, nearest = other, apart
        if best != cell and (closing or sizes[cell].copies > 1):
            _move(cells, slot, best)


@inline
def _centre(points: Array, members: Array, centre: Array) -> None:
    for j in range(len(centre)):
        centre[j] = 0.0
    for slot in members:
        point = points[slot]
        for j in range(len(centre)):
            centre[j] += point[j] * (1 / len(members))


@inner
def _move(cells: Cells, slot: int, cell: int) -> None:
    _leave(cells, slot)
    _join(cells, slot, cell)


@inline
def _join(cells: Cells, slot: int, cell: int) -> None:
    owner = cells.centres.entries[cell]
    cells.members[cell, owner.copies], cells.homes[slot] = slot, cell
    owner.copies += 1


@inline
def _leave(cells: Cells, slot: int) -> int:
    """Returns the cell left if that is now dwindling, or -1."""
    cell = int(cells.homes[slot])
    owner, members, at = cells.centres.entries[cell], cells.members[cell], 0
    while members[at] != slot:
        at += 1
    owner.copies -= 1
    members[at], cells.homes[slot] = members[owner.copies], -1
    return cell if owner.copies < DWINDLING else -1
