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
def neighborhood(window: Window, links: Array) -> int:
    """How many of a query's sorted `links` lie within its k-th distance."""
    count, missing = 0, effective_k(window)
    while missing > 0 and count < len(links):
        missing -= window.entries[np.uint32(links[count].slot)].copies
        count += 1
    return _with_ties(links, count)


@inline
def _with_ties(links: Array, count: int) -> int:
    tied = links[count - 1].distance * (1 + TIE)
    while count < len(links) and links[count].distance <= tied:
        count += 1
    return count


@inline
def holds(owner: np.record, oldest: int, epoch: int) -> bool:
    """Whether an entry's k-distance is up to date, given those two fields of the header."""
    return bool((owner.valid_until >= oldest) & (owner.epoch == epoch))


@inline
def is_current(window: Window, owner: np.record) -> bool:
    return holds(owner, window.header[0].oldest, window.header[0].epoch)


@inline
def settled(window: Window, search: Search, slot: int) -> bool:
    """Bring an entry's k-distance up to date, or ask for its list to be refilled."""
    if is_current(window, window.entries[np.uint32(slot)]):
        return True
    return settle(window, search.status, search.wanted, slot)


@inner
def settle(window: Window, status: Array, wanted: Array, slot: int) -> bool:
    header, owner = window.header[0], window.entries[slot]
    if owner.valid_until == WANTED:
        return False
    links, k = list_of(window, owner), effective_k(window)
    missing, valid_until, read, count = k + 1, owner.first, 0, 0  # The list holds its owner too.
    while missing > 0 and read < len(links):
        link = links[np.uint64(read)]
        other = window.entries[np.uint32(link.slot)]
        read += 1
        if other.generation == link.generation:
            links[np.uint64(count)] = link
            valid_until, missing = min(valid_until, other.first), missing - other.copies
            count += 1
    _drop_departed(window, owner, read, count)

    links, kdist, rests_on = list_of(window, owner), np.inf, count
    if missing <= 0:
        kdist, owner.neighbors = links[count - 1].distance, _with_ties(links, count)
        owner.plain, rests_on = owner.neighbors == count == k + 1 and kdist > 0, owner.neighbors
        if kdist == 0:
            # More than k copies: the nearest different sample sets the scale, if there is one.
            rests_on = min(rests_on + 1, len(links))
            kdist = links[rests_on - 1].distance
    if _is_short(window, slot, kdist):
        owner.valid_until = WANTED
        wanted[status[0].wanted] = slot
        status[0].wanted += 1
        return False
    for i in range(count, rests_on):
        valid_until = min(valid_until, window.entries[links[i].slot].first)
    owner.kdist, owner.valid_until, owner.epoch = kdist, valid_until, header.epoch
    return True


@inline
def _is_short(window: Window, slot: int, kdist: float) -> bool:
    header, reach = window.header[0], window.reach[slot]
    if not header.approximate:
        return bool((kdist * (1 + TIE) if kdist else np.inf) > reach)
    # These lists cannot grow, so ties that do not fit are done without.
    is_partial = reach < np.inf and window.entries[slot].length < header.list_size
    return bool(kdist == np.inf or (kdist == 0 and is_partial))


@inline
def _drop_departed(window: Window, owner: np.record, read: int, kept: int) -> None:
    """Move the links from `read` on that still stand, to follow the first `kept`."""
    links = list_of(window, owner)
    for i in range(read, len(links)):
        link = links[np.uint64(i)]
        if window.entries[np.uint32(link.slot)].generation == link.generation:
            links[np.uint64(kept)] = link
            kept += 1
    owner.length = kept


@inline
def announce(window: Window, slot: int, newcomer: int, distance: float) -> None:
    """Tell an entry of a sample at `distance`. `newcomer` is its slot, or -1 for a copy."""
    owner = window.entries[np.uint32(slot)]
    linked = newcomer >= 0 and distance <= window.reach[slot]
    linked = linked and _link(window, slot, newcomer, distance)
    if distance > owner.kdist * (1 + TIE) > 0:
        return
    if linked and owner.plain and is_current(window, owner):
        # The newcomer has pushed the k-th neighbour out, and nothing else has changed.
        links = list_of(window, owner)
        owner.kdist = links[np.uint32(owner.neighbors - 1)].distance
        if links[np.uint32(owner.neighbors)].distance > owner.kdist * (1 + TIE) > 0:
            return
    owner.valid_until = STALE


@inline
def _link(window: Window, slot: int, newcomer: int, distance: float) -> bool:
    """Put a new entry on the list of `slot`. A full list gives up its furthest links."""
    header, owner = window.header[0], window.entries[np.uint32(slot)]
    if owner.length == owner.room and header.oldest:
        _drop_departed(window, owner, 0, 0)
    links, at = window.links[owner.start : owner.start + owner.room], int(owner.length)
    if at == owner.room:
        if distance >= links[at - 1].distance:
            window.reach[slot] = min(window.reach[slot], distance * _JUST_UNDER)
            return False
        at -= 1 if header.approximate else (header.list_size - header.k) // 2
        window.reach[slot] = min(window.reach[slot], links[at].distance * _JUST_UNDER)
        if at <= owner.neighbors + 1:
            owner.valid_until = STALE
        if distance > links[at].distance:
            owner.length = at
            return False
    owner.length = at + 1
    while at > 0 and precedes(distance, newcomer, links[np.uint64(at - 1)]):
        links[np.uint64(at)] = links[np.uint64(at - 1)]
        at -= 1
    put(links, at, distance, newcomer, window.entries[np.uint32(newcomer)].generation)
    return True


@inner
def adopt(window: Window, search: Search, slot: int) -> None:
    """Make the entries just found the list of `slot`, as far as it has room."""
    owner, status, found = window.entries[slot], search.status[0], search.found
    links = window.links[owner.start : owner.start + owner.room]
    put(links, 0, 0.0, slot, owner.generation)
    owner.length, owner.valid_until, window.reach[slot] = 1, STALE, status.radius
    for i in range(status.near):
        if found[i].slot != slot and found[i].distance <= status.radius:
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
        find(window, search, chunk, i, header.k)
        needed = status.near
        if needed > header.k:
            needed, tied = header.k + 1, search.found[header.k].distance * (1 + 2 * TIE)
            while needed < status.near and search.found[needed].distance <= tied:
                needed += 1
        is_cramped = min(needed + header.list_size - header.k, status.near) > owner.room
        if is_cramped and not header.approximate:
            room = 2 * needed + header.list_size - header.k
            if header.links_used + room > len(window.links):
                return int(room)
            owner.start, owner.room = header.links_used, room
            header.links_used += room
        adopt(window, search, slots[i])
    return 0
