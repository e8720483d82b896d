"""Neighbour lists and the k-distances read from them.

Nothing is done for an eviction. A k-distance notes the oldest sample that it rests on, and is
worked out again on first use after that sample has left or a nearer one has come.
"""

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner, slicing
from streamnovelty.kernels.select import precedes, put
from streamnovelty.kernels.vectors import TIE
from streamnovelty.neighbors.arrays import (
    STALE,
    WANTED,
    Chunk,
    Search,
    Window,
    effective_k,
)
from streamnovelty.neighbors.search import find

_JUST_UNDER = 1 - 1e-15


@slicing
def list_of(window: Window, owner: np.record) -> Array:
    links: Array = window.links[owner.start : owner.start + owner.length]
    return links


@inline
def neighborhood(window: Window, links: Array, own_slot: int) -> tuple[int, float]:
    """How many of the sorted `links` lie within the k-th distance, and that distance.

    It is infinite if they hold fewer than k samples. A stored sample is not its own neighbour.
    """
    missing = effective_k(window) + (own_slot >= 0)
    for i in range(len(links)):
        missing -= window.entries[np.uint32(links[i].slot)].copies
        if missing <= 0:
            count, kth = i + 1, links[i].distance
            while count < len(links) and links[count].distance <= kth * (1 + TIE):
                count += 1
            return count, kth
    return len(links), np.inf


@inline
def settled(window: Window, search: Search, slot: int) -> bool:
    """Bring an entry's k-distance up to date, or ask for its list to be refilled."""
    if window.entries[np.uint32(slot)].valid_until >= window.header[0].oldest:
        return True
    return _settle(window, search.status, search.wanted, slot)


@inner
def _settle(window: Window, status: Array, wanted: Array, slot: int) -> bool:
    owner = window.entries[slot]
    if owner.valid_until == WANTED:
        return False
    _drop_departed(window, owner)
    links = list_of(window, owner)
    owner.neighbors, kdist = neighborhood(window, links, slot)
    rests_on = owner.neighbors
    if kdist == 0:
        # More than k copies: the nearest different sample sets the scale, if there is one.
        rests_on = min(rests_on + 1, len(links))
        kdist = links[rests_on - 1].distance
    horizon = kdist * (1 + TIE) if kdist else np.inf
    if horizon > window.reach[slot]:
        owner.valid_until = WANTED
        wanted[status[0].wanted] = slot
        status[0].wanted += 1
        return False
    valid_until = owner.first
    for i in range(rests_on):
        valid_until = min(valid_until, window.entries[np.uint32(links[i].slot)].first)
    owner.kdist, owner.valid_until = kdist, valid_until
    return True


@inline
def _drop_departed(window: Window, owner: np.record) -> None:
    links, kept = list_of(window, owner), 0
    for i in range(len(links)):
        stays = window.entries[np.uint32(links[i].slot)].generation == links[i].generation
        links[np.uint64(kept)] = links[i]
        kept += stays
    owner.length = kept


@inline
def notice(window: Window, slot: int, distance: float) -> None:
    """Tell an entry that a sample has arrived at `distance`."""
    owner = window.entries[slot]
    if distance <= owner.kdist * (1 + TIE) or owner.kdist == 0:
        owner.valid_until = STALE


@inline
def link(window: Window, slot: int, newcomer: int, distance: float) -> None:
    """Put a new entry on the list of `slot`. A full list gives up its furthest link."""
    owner = window.entries[slot]
    if owner.length == owner.room:
        _drop_departed(window, owner)
    links, at = window.links[owner.start : owner.start + owner.room], owner.length
    if at == owner.room:
        furthest = max(distance, links[at - 1].distance)
        window.reach[slot] = min(window.reach[slot], furthest * _JUST_UNDER)
        if furthest == distance:
            return
        at -= 1
    else:
        owner.length += 1
    while at > 0 and precedes(distance, newcomer, links[np.uint64(at - 1)]):
        links[np.uint64(at)] = links[np.uint64(at - 1)]
        at -= 1
    put(links, at, distance, newcomer, window.entries[newcomer].generation)


@inner
def adopt(window: Window, search: Search, slot: int) -> None:
    """Make the entries just found the list of `slot`, as far as it has room."""
    owner, status, found = window.entries[slot], search.status[0], search.found
    links = window.links[owner.start : owner.start + owner.room]
    put(links, 0, 0.0, slot, owner.generation)
    owner.length, owner.valid_until, window.reach[slot] = 1, STALE, status.radius
    for i in range(status.near):
        if found[i].slot != slot:
            if owner.length == owner.room:
                window.reach[slot] = found[i].distance * _JUST_UNDER
                return
            links[owner.length] = found[i]
            owner.length += 1


@entry
def refill(window: Window, search: Search, chunk: Chunk, slots: Array) -> int:
    """Search anew for each of `slots`. Returns 0, or the spare links needed to go on."""
    header, status = window.header[0], search.status[0]
    for i in range(len(slots)):
        owner = window.entries[slots[i]]
        if owner.valid_until != WANTED:
            continue
        find(window, search, chunk.points[i], chunk.rows[i], chunk.slack[i], header.k)
        needed = status.near
        if needed > header.k:
            needed, tied = header.k + 1, search.found[header.k].distance * (1 + 2 * TIE)
            while needed < status.near and search.found[needed].distance <= tied:
                needed += 1
        if needed + header.list_size - header.k > owner.room and status.near > owner.room:
            room = 2 * needed + header.list_size - header.k
            if header.links_used + room > len(window.links):
                return int(room)
            owner.start, owner.room = header.links_used, room
            header.links_used += room
        adopt(window, search, slots[i])
    return 0
