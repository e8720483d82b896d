"""The look-up: FAISS's float32 row picks candidates, and float64 distances settle them."""

import math

import numpy as np

from streamnovelty.index.frame import LEAST_SLACK, RELATIVE_ERROR
from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.select import cutoff, flagged_places, order_roughly, put, sort_links
from streamnovelty.kernels.vectors import TIE, differ_by_rounding, euclidean, manhattan
from streamnovelty.neighbors.arrays import (
    UNPLACED,
    Chunk,
    Search,
    Window,
    fetch_entry,
    fetch_point,
    outgrows_caches,
)


@inline
def distance(window: Window, slot: int, point: Array) -> float:
    stored = window.points[slot]
    return manhattan(stored, point) if window.header[0].manhattan else euclidean(stored, point)


@inline
def _as_screened(window: Window, slot: int, point: Array) -> float:
    """What a screen without any slack would give."""
    return float(min(distance(window, slot, point) * window.header[0].scale, 1e18) ** 2)


@inline
def look_up(window: Window, search: Search, chunk: Chunk, i: int, need: int) -> None:
    """Find the neighbours of query `i`, unless they were found when it was scored."""
    if search.status[0].current or search.status[0].prepared >= need:
        return
    point, row = chunk.points[i], chunk.rows[i]
    for earlier in range(i if chunk.queries[0].placed != UNPLACED else 0):
        slot = chunk.queries[earlier].placed
        if slot >= 0:
            row[slot] = _as_screened(window, slot, point)
    find(window, search, chunk, i, need)


@inner
def find(window: Window, search: Search, chunk: Chunk, i: int, need: int) -> None:
    """Fill `search` with more than `need` entries and all that tie with them, or with all."""
    header, status, point = window.header[0], search.status[0], chunk.points[i]
    row = chunk.rows[i, : chunk.queries[i].candidates if header.approximate else header.slots_used]
    need = max(need, header.list_size) if header.approximate else need
    count, outside = (
        max(need + 2, header.list_size * chunk.may_learn),
        _outside_length(window, point),
    )
    while True:
        flagged, radius = _pick(window, search, chunk, i, row, count)
        status.radius = _lengthened(window, radius, outside) if outside else radius
        _measure(window, search, point, flagged, outside)
        if status.radius == np.inf:
            break
        if status.near > need and search.found[need].distance * (1 + TIE) < status.radius:
            break
        count *= 3
    if header.approximate and status.near >= header.list_size > 0:
        # These lists decide results, so their reach must not depend on float32 rounding.
        status.radius = search.found[header.list_size - 1].distance


@inline
def _pick(
    window: Window, search: Search, chunk: Chunk, i: int, row: Array, count: int
) -> tuple[int, float]:
    """Put in `found` the `count` or more slots within some radius, and any that reach the query."""
    header, slots, slack, cut = window.header[0], chunk.slots, chunk.slack[i], np.inf
    places, keys = search.scratch[: len(row) + 16], search.scratch[len(row) + 16 :]
    while True:
        # The margin takes in whatever ties with the cut, which is common in quantised data.
        lowest = cutoff(row, count, places.view(np.float32))
        cut = min(cut, lowest * (1 + 3 * RELATIVE_ERROR) + 3 * slack)
        _flag(window, search.flags, chunk, row, cut, slack)
        flagged = flagged_places(search.flags, len(row), places)
        if flagged < 3 * count or slack <= LEAST_SLACK or 100 * slack < cut:
            break
        # float32 blurs a tight cluster that lies far from the frame's centre, so look again.
        for at in places[:flagged]:
            row[at] = _as_screened(window, slots[at] if header.approximate else at, chunk.points[i])
        cut, slack = cut - slack + LEAST_SLACK, LEAST_SLACK
    order_roughly(row, places[:flagged], keys, search.found)
    if header.approximate:
        for link in search.found[:flagged]:
            link.slot = slots[link.slot]
    return flagged, math.sqrt((cut - slack) / (1 + RELATIVE_ERROR)) / header.scale


@inline
def _flag(window: Window, flags: Array, chunk: Chunk, row: Array, cut: float, slack: float) -> None:
    header, reach, slots = window.header[0], window.reach, chunk.slots
    scale = header.scale * math.sqrt(1 + RELATIVE_ERROR)
    if not (chunk.may_learn and header.list_size):
        for at in range(len(row)):
            flags[at] = row[at] <= cut
    elif header.approximate:
        for at in range(len(row)):
            scaled = reach[np.uint64(slots[at])] * scale
            flags[at] = (row[at] <= cut) | (row[at] <= scaled * abs(scaled) + slack)
    else:
        for at in range(len(row)):
            scaled = reach[at] * scale
            flags[at] = (row[at] <= cut) | (row[at] <= scaled * abs(scaled) + slack)


@inline
def _measure(window: Window, search: Search, point: Array, flagged: int, outside: float) -> None:
    status, found = search.status[0], search.found
    for link in found[: flagged if outgrows_caches(window) else 0]:
        fetch_entry(window, link.slot)
        fetch_point(window, link.slot)
    near = total = 0
    for i in range(flagged):
        slot = np.uint32(found[i].slot)
        if window.entries[slot].copies == 0:
            continue
        apart = distance(window, int(slot), point)
        if outside:
            apart = _lengthened(window, apart, outside)
        is_near, generation = apart <= status.radius, window.entries[slot].generation
        if is_near and near < total:
            found[total] = found[near]
        put(found, near if is_near else total, apart, int(slot), generation)
        near += int(is_near)
        total += 1
    status.near, status.total = near, total
    sort_links(found[:near])


@inline
def _lengthened(window: Window, length: float, aside: float) -> float:
    return length + abs(aside) if window.header[0].manhattan else math.hypot(length, aside)


@inline
def _outside_length(window: Window, point: Array) -> float:
    length = 0.0
    for value in point[window.points.shape[1] :]:
        length = _lengthened(window, length, value)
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
