"""The look-up: FAISS's float32 row picks candidates, and float64 distances settle them."""

import math

import numpy as np

from streamnovelty.index.frame import RELATIVE_ERROR
from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.select import cutoff, put, sort_links
from streamnovelty.kernels.vectors import TIE, differ_by_rounding, euclidean, manhattan
from streamnovelty.neighbors.arrays import Chunk, Search, Window


@inline
def distance(window: Window, slot: int, point: Array) -> float:
    stored = window.points[slot]
    return manhattan(stored, point) if window.header[0].manhattan else euclidean(stored, point)


@inner
def look_up(window: Window, search: Search, chunk: Chunk, i: int, need: int) -> None:
    """Find the neighbours of query `i`, unless they were found when it was scored."""
    if search.status[0].current:
        return
    point, row, scale = chunk.points[i], chunk.rows[i], window.header[0].scale
    for earlier in range(i):
        slot = chunk.queries[earlier].placed
        if slot >= 0:
            row[slot] = min(distance(window, slot, point) * scale, 1e18) ** 2
    find(window, search, point, row, chunk.slack[i], need)


@inner
def find(window: Window, search: Search, point: Array, row: Array, slack: float, need: int) -> None:
    """Fill `search` with more than `need` entries and all that tie with them, or with all."""
    header, status = window.header[0], search.status[0]
    row = row[: header.slots_used]
    count = max(need + 2, header.list_size)
    while True:
        # The margin takes in whatever ties with the cut, which is common in quantised data.
        cut = cutoff(row, count, search.minima) * (1 + 3 * RELATIVE_ERROR) + 3 * slack
        status.radius = math.sqrt((cut - slack) / (1 + RELATIVE_ERROR)) / header.scale
        _flag(window, search.flags, row, cut, slack)
        _measure(window, search, point, len(row))
        if status.radius == np.inf:
            return
        if status.near > need and search.found[need].distance * (1 + TIE) <= status.radius:
            return
        count *= 3


@inline
def _flag(window: Window, flags: Array, row: Array, cut: float, slack: float) -> None:
    reach, scale = window.reach, window.header[0].scale
    for slot in range(len(row)):
        scaled = reach[slot] * scale
        covered = scaled * abs(scaled) * (1 + RELATIVE_ERROR) + slack
        flags[slot] = (row[slot] <= cut) | (row[slot] <= covered)


@inline
def _measure(window: Window, search: Search, point: Array, slots: int) -> None:
    status, found, flags = search.status[0], search.found, search.flags
    words, flagged = flags.view(np.uint64), 0
    for word in range((slots + 7) // 8):
        if words[word]:
            for slot in range(8 * word, 8 * word + 8):
                found[np.uint64(flagged)].slot = slot
                flagged += int(flags[np.uint64(slot)])
    outside = _outside_length(window, point)
    near = total = 0
    for i in range(flagged):
        slot = found[i].slot
        if window.entries[slot].copies == 0:
            continue
        apart = distance(window, slot, point)
        if outside:
            apart = apart + outside if window.header[0].manhattan else math.hypot(apart, outside)
        is_near = apart <= status.radius
        found[total] = found[near]
        put(found, near if is_near else total, apart, slot, window.entries[slot].generation)
        near += is_near
        total += 1
    status.near, status.total = near, total
    sort_links(found[:near])


@inline
def _outside_length(window: Window, point: Array) -> float:
    length = 0.0
    for value in point[window.points.shape[1] :]:
        length = length + abs(value) if window.header[0].manhattan else math.hypot(length, value)
    return length


@inner
def stored_copy(window: Window, search: Search, point: Array) -> int:
    """The slot that already holds the point just looked up, or -1."""
    found, near = search.found, search.status[0].near
    if near == 0:
        return -1
    if found[0].distance > 0:
        if near > 1 and found[0].distance > TIE * found[1].distance:
            return -1
        stored = window.points[found[0].slot]
        if _outside_length(window, point) or not differ_by_rounding(stored, point):
            return -1
    return int(found[0].slot)
