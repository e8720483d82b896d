"""Refills of approximate lists, under the rule that reading a window never changes it.

An exact list is a cache, and gives the same results whenever it is refilled. An approximate one
does not. So only learning a point keeps the refills that its score rests on, and any made for a
reader are taken back before the window next changes or is saved.
"""

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline
from streamnovelty.neighbors.arrays import (
    STALE,
    Chunk,
    Search,
    Window,
    fetch_entry,
    fetch_list,
    fixed_lists,
    size_of,
)
from streamnovelty.neighbors.cells import Cells, late_share
from streamnovelty.neighbors.lists import is_current, list_of, neighborhood, settled
from streamnovelty.neighbors.search import look_up

_FEWEST_SURVEYED = 10


class Repairs:
    """The lists as they were before each refill, and the points whose surveys asked for them."""

    def __init__(self) -> None:
        self._before: list[tuple[Array, Array, Array, Array]] = []
        self._causes: set[bytes | None] = set()

    def note(self, window: Window, slots: Array, cause: bytes | None) -> None:
        lengths, lists = window.entries["length"][slots], fixed_lists(window)[slots]
        self._before.append((slots, lengths, window.reach[slots], lists))
        self._causes.add(cause)

    def are_all_for(self, point: bytes) -> bool:
        return self._causes <= {point}

    def keep(self) -> None:
        self._before.clear()
        self._causes.clear()

    def take_back(self, window: Window) -> None:
        for slots, lengths, reach, lists in reversed(self._before):
            _put_back(window, slots, lengths, reach, lists)
        self.keep()


@entry
def _put_back(window: Window, slots: Array, lengths: Array, reach: Array, lists: Array) -> None:
    """A kernel, so that no interrupt can part a list from its length."""
    for i, slot in enumerate(slots):
        owner = window.entries[slot]
        owner.length, owner.valid_until, window.reach[slot] = lengths[i], STALE, reach[i]
        for j in range(lists.shape[1]):
            window.links[int(owner.start) + j] = lists[i, j]


@entry
def survey(
    window: Window, search: Search, chunk: Chunk, cells: Cells, route: Search, budget: int
) -> float:
    """Look a point up and settle all that its LOF rests on.

    Returns -1 if lists are wanted, and otherwise the `late_share` of its neighbours.
    """
    header, status = window.header[0], search.status[0]
    surveyed = max(header.k, _FEWEST_SURVEYED)
    need = max(surveyed, header.list_size)
    look_up(window, search, chunk, 0, need)
    status.prepared, found = need, search.found[: status.near]
    if header.list_size and size_of(window) >= 2:
        _settle_around(window, search, found[: neighborhood(window, found)])
    return -1.0 if status.wanted else late_share(cells, route, found[:surveyed], budget)


@inline
def _settle_around(window: Window, search: Search, neighbors: Array) -> None:
    """Each pass fetches what the next reads, as nearly all of it is far out in memory."""
    for link in neighbors:
        fetch_list(window, window.entries[link.slot])
    for stage in range(3):
        for link in neighbors:
            owner = window.entries[link.slot]
            if not settled(window, search, link.slot):
                continue
            for further in list_of(window, owner)[: owner.neighbors]:
                if stage == 0:
                    fetch_entry(window, further.slot)
                elif is_current(window, window.entries[np.uint32(further.slot)]):
                    continue
                elif stage == 1:
                    fetch_list(window, window.entries[further.slot])
                else:
                    settled(window, search, further.slot)
