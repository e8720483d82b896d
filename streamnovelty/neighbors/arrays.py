"""The window as a few fixed arrays.

Samples are numbered in order of arrival. Copies of one vector share an *entry*, which lives in a
*slot*: a row of `points`, `entries`, `reach` and the index. An entry's *list* is a sorted run of
`links` that holds itself and every entry within its `reach`, usually well over k of them, so that
an eviction seldom calls for a new search.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, record
from streamnovelty.kernels.select import LINK

HEADER = record(
    k="i8",  # neighbours asked for
    list_size="i8",  # entries that a new list should hold; 0 if no lists are kept
    limit="i8",  # the most samples held
    duration="f8",  # the oldest age held, in seconds
    least="i8",  # samples held however old they are
    manhattan="?",
    scale="f8",  # of the index's frame
    oldest="i8",  # number of the oldest sample held
    learnt="i8",  # number of the next sample
    slots_used="i8",
    first_free="i8",  # head of the chain of vacated slots, or -1
    links_used="i8",
)
ENTRY = record(
    kdist="f8",
    valid_until="i8",  # `kdist` and `neighbors` hold while this sample is in the window
    copies="i4",  # 0 in a vacant slot
    generation="i4",
    first="i8",  # oldest copy; in a vacant slot, the next vacant slot
    last="i8",  # newest copy
    mean_reach="f8",  # 1 / lrd
    mean_reach_at="i8",  # the value of `learnt` for which it holds
    start="i8",
    room="i4",
    length="i4",
    neighbors="i4",  # how many links, from the first, make up the neighbourhood
)
SAMPLE = record(slot="i4", label="i4", next_copy="i8", clock="f8")
QUERY = record(clock="f8", label="i4", placed="i4")
STATUS = record(near="i8", total="i8", radius="f8", current="?", wanted="i8")

STALE, WANTED = -1, -2  # values of `valid_until`
NO_LIST = -1.0  # value of `reach`
UNLIMITED = 2**62


class Window(NamedTuple):
    header: Array
    points: Array
    entries: Array
    reach: Array
    links: Array
    samples: Array  # a ring, whose length is a power of two


class Search(NamedTuple):
    """Working memory, and the outcome of the latest look-up.

    `found[:near]` is every entry within `radius`, in order. `found[near:total]` are further ones,
    whose own reach may cover the query. `wanted` are the slots whose lists have run short.
    """

    status: Array
    found: Array
    wanted: Array
    flags: Array
    minima: Array

    @classmethod
    def for_slots(cls, slots: int) -> "Search":
        flags = np.zeros((slots + 7) // 8 * 8, np.uint8)
        wanted, minima = np.empty(slots, np.int32), np.empty(slots, np.float32)
        return cls(np.zeros(1, STATUS), np.empty(slots + 1, LINK), wanted, flags, minima)


class Chunk(NamedTuple):
    """Consecutive queries, with their screened distances to the slots as they were before them.

    Queries that are only scored may be wider than the window, which is 0 in the extra columns.
    """

    points: Array
    rows: Array
    slack: Array
    queries: Array


@inline
def sample_at(window: Window, number: int) -> np.record:
    sample: np.record = window.samples[number & (len(window.samples) - 1)]
    return sample


@inline
def size_of(window: Window) -> int:
    return int(window.header[0].learnt - window.header[0].oldest)


@inline
def effective_k(window: Window) -> int:
    return int(min(window.header[0].k, size_of(window) - 1))


def list_size_for(k: int) -> int:
    """Enough spare neighbours that chance alone seldom leaves fewer than k."""
    return k + math.ceil(2.5 * math.sqrt(k)) + 2


def empty_window(header: Array) -> Window:
    entries, links, samples = (np.zeros(0, dtype) for dtype in (ENTRY, LINK, SAMPLE))
    return Window(header, np.zeros((0, 1)), entries, np.zeros(0), links, samples)


def with_slots(window: Window, slots: int) -> Window:
    points, entries, reach = (
        _lengthened(array, slots) for array in (window.points, window.entries, window.reach)
    )
    reach[len(window.reach) :] = NO_LIST
    return with_spare_links(window._replace(points=points, entries=entries, reach=reach), 0)


def with_width(window: Window, width: int) -> Window:
    points, used = np.zeros((len(window.points), width)), window.header[0].slots_used
    points[:used, : window.points.shape[1]] = window.points[:used]
    return window._replace(points=points)


def with_samples(window: Window, count: int) -> Window:
    samples = np.zeros(1 << (count - 1).bit_length(), SAMPLE)
    samples[numbers(window) & (len(samples) - 1)] = held_samples(window)
    return window._replace(samples=samples)


def with_spare_links(window: Window, spare: int) -> Window:
    """Pack the lists anew, taking back the room that ties no longer need."""
    list_size = int(window.header[0].list_size)
    usual = min(list_size + list_size // 2, len(window.entries) + 1)
    lengths = window.entries["length"]
    rooms = np.where(lengths > usual, lengths + lengths // 4, usual).astype(np.int64)
    links = np.zeros(int(rooms.sum()) + spare, LINK)
    _move_lists(window, rooms, links)
    return window._replace(links=links)


@entry
def _move_lists(window: Window, rooms: Array, links: Array) -> None:
    start = 0
    for slot in range(len(rooms)):
        owner = window.entries[slot]
        for i in range(owner.length):
            links[start + i] = window.links[owner.start + i]
        owner.start, owner.room = start, rooms[slot]
        start += rooms[slot]
    window.header[0].links_used = start


def numbers(window: Window) -> Array:
    return np.arange(window.header[0].oldest, window.header[0].learnt)


def held_samples(window: Window) -> Array:
    """A copy of the samples' records, oldest first."""
    samples: Array = window.samples[numbers(window) & (len(window.samples) - 1)]
    return samples


def _lengthened(array: Array, length: int) -> Array:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
