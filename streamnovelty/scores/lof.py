"""The Local Outlier Factor (Breunig, Kriegel, Ng and Sander, 2000), with ties and duplicates.

The kernels hold `mean_reach`, which is 1 / lrd. With `cosine`, the window holds unit vectors, whose
squared distance is twice their cosine distance; the factor cancels.
"""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner
from streamnovelty.kernels.vectors import LARGEST
from streamnovelty.neighbors.arrays import (
    Chunk,
    Search,
    Window,
    fetch_list,
    outgrows_caches,
    size_of,
)
from streamnovelty.neighbors.engine import Engine
from streamnovelty.neighbors.lists import holds, list_of, neighborhood, settle, settled
from streamnovelty.neighbors.search import look_up, stored_copy
from streamnovelty.neighbors.update import admit

# A window of one repeated value has no scale to measure any other value by.
BESIDE_A_CONSTANT = 1e6


@inline
def _mean_reach(window: Window, search: Search, links: Array, own: int, cosine: bool) -> float:
    oldest, epoch, total, weight = window.header[0].oldest, window.header[0].epoch, 0.0, 0
    for i in range(len(links)):
        link = links[np.uint64(i)]
        other = window.entries[np.uint32(link.slot)]
        if not holds(other, oldest, epoch):
            settle(window, search.status, search.wanted, link.slot)
        reach = other.kdist if other.kdist > link.distance else link.distance
        copies = other.copies - int(link.slot == own)
        total += copies * (reach * reach if cosine else reach)
        weight += copies
    return total / weight


@inner
def _factor(window: Window, search: Search, links: Array, own: int, cosine: bool) -> float:
    """LOF of the point whose neighbourhood is `links`. It is void if any list is wanted."""
    learnt, status = window.header[0].learnt, search.status[0]
    for link in links[: len(links) if outgrows_caches(window) else 0]:
        if window.entries[link.slot].mean_reach_at != learnt:
            fetch_list(window, window.entries[link.slot])
    mean_reach = _mean_reach(window, search, links, own, cosine)
    total = weight = 0.0
    for i in range(len(links)):
        slot = links[i].slot
        other = window.entries[slot]
        if other.mean_reach_at != learnt and settled(window, search, slot):
            neighbors = list_of(window, other)[: other.neighbors]
            other.mean_reach = _mean_reach(window, search, neighbors, slot, cosine)
            other.mean_reach_at = -1 if status.wanted else learnt
        copies = other.copies - (slot == own)
        if other.mean_reach > 0:
            total += copies * min(mean_reach / other.mean_reach, LARGEST)
        else:
            total += copies * (BESIDE_A_CONSTANT if mean_reach > 0 else 1.0)
        weight += copies
    return total / weight


@inline
def query_lof(window: Window, search: Search, point: Array, cosine: bool) -> float:
    """LOF of the point just looked up."""
    near = search.status[0].near
    if size_of(window) < 2 or (near == 1 and stored_copy(window, search, point) >= 0):
        return 1.0
    count = neighborhood(window, search.found[:near])
    return _factor(window, search, search.found[:count], -1, cosine)


@entry
def lof_step(
    window: Window,
    search: Search,
    chunk: Chunk,
    start: int,
    cosine: bool,
    learn: bool,
    scores: Array,
) -> int:
    for i in range(start, len(chunk.points)):
        look_up(window, search, chunk, i, window.header[0].k)
        scores[i] = query_lof(window, search, chunk.points[i], cosine)
        if search.status[0].wanted:
            return i
        if learn:
            admit(window, search, chunk, i)
    search.status[0].current = len(chunk.points) == 1 and not learn
    return len(chunk.points)


@entry
def _stored_lofs(window: Window, search: Search, cosine: bool, scores: Array) -> None:
    for slot in range(len(scores)):
        owner = window.entries[slot]
        if owner.copies and settled(window, search, slot):
            neighbors = list_of(window, owner)[: owner.neighbors]
            scores[slot] = _factor(window, search, neighbors, slot, cosine)


def slot_lofs(engine: Engine, cosine: bool) -> Array:
    """The LOF of each slot's entry. Afterwards every cached value is current."""
    scores = np.ones(engine.header.slots_used)
    while len(engine) >= 2:
        _stored_lofs(engine.window, engine.search, cosine, scores)
        if not engine.search.status[0].wanted:
            break
        engine.refill_wanted()
    return scores


def rejection_threshold(scores: Array, reject_fraction: float) -> float:
    """The cut above which `reject_fraction` of `scores` lie, as dd_tools places it."""
    if len(scores) == 0:
        return 1.0
    ordered = np.sort(scores)
    # Rounding first keeps a half that floating point has left at 0.4999...
    accepted = math.floor(round((1 - reject_fraction) * len(scores), 9) + 0.5)
    return float(ordered[max(accepted - 1, 0)] + ordered[min(accepted, len(scores) - 1)]) / 2
