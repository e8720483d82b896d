"""Insert and evict."""

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner
from streamnovelty.neighbors.arrays import (
    NO_LIST,
    Chunk,
    Search,
    Window,
    effective_k,
    fetch_list,
    outgrows_caches,
    sample_at,
    size_of,
)
from streamnovelty.neighbors.clock import UNDATED
from streamnovelty.neighbors.lists import adopt, announce
from streamnovelty.neighbors.search import look_up, stored_copy


@entry
def learn_chunk(window: Window, search: Search, chunk: Chunk, start: int, need: int) -> int:
    """The step that only learns."""
    for i in range(start, len(chunk.points)):
        look_up(window, search, chunk, i, need)
        admit(window, search, chunk, i)
    return len(chunk.points)


@inner
def admit(window: Window, search: Search, chunk: Chunk, i: int) -> None:
    """Learn query `i`, which has just been looked up, and evict what it pushes out."""
    header, status, query = window.header[0], search.status[0], chunk.queries[i]
    k_before = effective_k(window)
    is_dated = query.clock != UNDATED
    if is_dated:
        _date_latest(window, query.clock)
    while size_of(window) >= header.limit or (
        is_dated
        and size_of(window) > header.least
        and sample_at(window, header.oldest).clock <= query.clock - header.duration
    ):
        _evict(window)
    _forget_evicted(window, search)

    slot = stored_copy(window, search, chunk.points[i])
    is_new = slot < 0
    if is_new:
        slot = _occupy(window, chunk.points[i])
    else:
        sample_at(window, window.entries[slot].last).next_copy = header.learnt
    query.placed = slot if is_new else -1
    sample, owner = sample_at(window, header.learnt), window.entries[slot]
    sample.slot, sample.label, sample.clock, sample.next_copy = slot, query.label, query.clock, -1
    owner.copies += 1
    owner.last = header.learnt
    header.learnt += 1
    status.current, status.prepared = False, 0

    if header.list_size == 0:
        return
    for found in search.found[: status.total if outgrows_caches(window) else 0]:
        fetch_list(window, window.entries[found.slot])
    for found in search.found[: status.total]:
        announce(window, found.slot, slot if is_new else -1, found.distance)
    if is_new:
        adopt(window, search, slot)
    # An approximate search may have missed some of the entries that list a copied one.
    if effective_k(window) != k_before or (header.approximate and not is_new):
        header.epoch = (header.epoch + 1) & 0x3FFFFFFF


@inline
def _date_latest(window: Window, clock: float) -> None:
    header = window.header[0]
    number = header.learnt - 1
    while number >= header.oldest and sample_at(window, number).clock == UNDATED:
        sample_at(window, number).clock = clock
        number -= 1


@inline
def _evict(window: Window) -> None:
    header = window.header[0]
    sample = sample_at(window, header.oldest)
    owner = window.entries[sample.slot]
    header.oldest += 1
    owner.copies -= 1
    owner.first = sample.next_copy
    if owner.copies == 0:
        owner.generation = (owner.generation + 1) & 0x3FFFFFFF
        owner.length, window.reach[sample.slot] = 0, NO_LIST
        owner.first, header.first_free = header.first_free, sample.slot


@inline
def _forget_evicted(window: Window, search: Search) -> None:
    status, found = search.status[0], search.found
    near = kept = 0
    for i in range(status.total):
        if window.entries[np.uint32(found[i].slot)].copies:
            found[np.uint64(kept)] = found[i]
            kept += 1
            near += i < status.near
    status.near, status.total = near, kept


@inline
def _occupy(window: Window, point: Array) -> int:
    header = window.header[0]
    slot = header.first_free
    if slot >= 0:
        header.first_free = window.entries[slot].first
    else:
        slot = header.slots_used
        fresh, window.reach[slot] = window.entries[slot], NO_LIST
        fresh.start, fresh.room = header.next_list, header.usual_room
        header.slots_used, header.next_list = slot + 1, header.next_list + header.usual_room
    window.entries[slot].first = header.learnt
    stored = window.points[slot]
    for j in range(len(stored)):
        stored[j] = point[j]
    return int(slot)
