"""Finding the few smallest of many values, in loops that vectorise."""

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner, record

# One stored vector as seen from another. It is void once its slot has moved to a later generation.
LINK = record(distance="f8", slot="i4", generation="i4")
# Up to this many values are ordered by counting: quadratic, but with no branch to mispredict.
RANKED = 256


@inner
def cutoff(values: Array, count: int, minima: Array) -> float:
    """A value that at least `count` of `values` do not exceed, and seldom many more.

    The values are dealt into groups, and the cut is placed among the groups' minima.
    """
    groups = min(len(values), (4 * count + 63) // 64 * 64)
    if count >= groups:
        return np.inf
    minima = minima[:groups]
    for i in range(groups):
        minima[i] = values[i]
    for start in range(groups, len(values), groups):
        block = values[start : start + groups]
        for i in range(len(block)):
            minima[i] = block[i] if block[i] < minima[i] else minima[i]
    # Positive floats order as their bits do, so bisection takes at most 31 steps at any scale.
    bits, low, high = minima.view(np.int32), -1, 0x7F800000
    while high - low > 1:
        middle, within = np.int32((low + high) >> 1), np.int32(0)
        for i in range(groups):
            within = np.int32(within + np.int32(bits[i] <= middle))
        if within < count:
            low = int(middle)
        else:
            high = int(middle)
            if within == count:
                break
    bits[0] = high
    return float(minima[0])


@inline
def precedes(distance: float, slot: int, link: np.record) -> bool:
    """The order of links. Slots settle ties, so that sums run in one order on every path."""
    return bool(distance < link.distance or (distance == link.distance and slot < link.slot))


@inline
def put(links: Array, at: int, distance: float, slot: int, generation: int) -> None:
    link = links[at]
    link.distance, link.slot, link.generation = distance, slot, generation


@inline
def flagged_places(flags: Array, count: int, places: Array) -> int:
    """List the set ones among the first `count` flags. Both arrays need 8 elements to spare."""
    for i in range(8):
        flags[count + i] = 0
    words, busy, listed = flags.view(np.uint64), 0, 0
    # The busy words are listed from the far end, where the places never catch up with them.
    last = len(places) - 1
    for word in range((count + 7) // 8 - 1, -1, -1):
        places[np.uint64(last - busy)] = word
        busy += int(words[np.uint64(word)] != 0)
    for at in range(last - busy + 1, last + 1):
        first = 8 * int(places[np.uint64(at)])
        for i in range(8):
            places[np.uint64(listed)] = first + i
            listed += int(flags[np.uint64(first + i)])
    return listed


@inline
def order_roughly(values: Array, places: Array, keys: Array, links: Array) -> None:
    """Write `places` to the `slot` of `links`: if they are few, nearly in order of `values`."""
    count, bits = len(places), values.view(np.int32)
    if count > RANKED:
        for i in range(count):
            links[i].slot = places[i]
        return
    for i in range(count):
        keys[i] = bits[np.uint32(places[i])] & -RANKED | i
    for i in range(64):
        keys[count + i] = 0x7FFFFFFF
    for i in range(count):
        key, rank = keys[i], np.int32(0)
        for block in range((count + 63) // 64):
            for j in range(64):
                rank = np.int32(rank + np.int32(keys[np.uint64(64 * block + j)] < key))
        links[np.uint32(rank)].slot = places[i]


@inner
def sort_links(links: Array) -> None:
    """Shell sort, which is plain insertion sort for as many links as come roughly in order."""
    gap = 1
    while len(links) > RANKED and gap * 12 < len(links):
        gap = 5 * gap + 1
    while gap:
        for i in range(gap, len(links)):
            distance, slot, generation = links[i].distance, links[i].slot, links[i].generation
            at = i
            while at >= gap and precedes(distance, slot, links[np.uint64(at - gap)]):
                links[np.uint64(at)] = links[np.uint64(at - gap)]
                at -= gap
            put(links, at, distance, slot, generation)
        gap //= 5


@inner
def kth_smallest(values: Array, k: int) -> float:
    """Quickselect, counting from 0. It reorders `values`."""
    low, high = 0, len(values)
    while True:
        pivot, below = values[(low + high) // 2], low
        for i in range(low, high):
            values[i], values[below] = values[below], values[i]
            below += values[below] < pivot
        if k < below:
            high = below
            continue
        for i in range(below, high):
            values[i], values[below] = values[below], values[i]
            below += not values[below] > pivot
        if k < below:
            return float(pivot)
        low = below
