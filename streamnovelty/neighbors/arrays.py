"""The window as a few fixed arrays.

Samples are numbered in order of arrival. Copies of one vector share an *entry*, which lives in a
*slot*: a row of `points`, `entries`, `reach` and the index. An entry's *list* is a sorted run of
`links` that holds itself and every entry within its `reach`, usually well over k of them, so that
an eviction seldom calls for a new search. In an approximate window, "every entry" means every one
that a search came across.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, prefetch, record
from streamnovelty.kernels.select import LINK, RANKED

HEADER = record(
    k="i8",  # neighbours asked for
    list_size="i8",  # entries that a new list should hold; 0 if no lists are kept
    limit="i8",  # the most samples held
    duration="f8",  # the oldest age held, in seconds
    least="i8",  # samples held however old they are
    manhattan="?",
    approximate="?",
    epoch="i4",  # moving it on voids every k-distance
    scale="f8",  # of the index's frame
    oldest="i8",  # number of the oldest sample held
    learnt="i8",  # number of the next sample
    slots_used="i8",
    first_free="i8",  # head of the chain of vacated slots, or -1
    links_used="i8",
    next_list="i8",  # where the links set aside for the unused slots begin
    usual_room="i8",
)
ENTRY = record(
    kdist="f8",
    valid_until="i8",  # `kdist`, `neighbors` and `plain` hold while this sample is in the window
    epoch="i4",  # and while this is the header's
    copies="i4",  # 0 in a vacant slot
    generation="i4",
    neighbors="i4",  # how many links, from the first, make up the neighbourhood
    first="i8",  # oldest copy; in a vacant slot, the next vacant slot
    last="i8",  # newest copy
    mean_reach="f8",  # 1 / lrd
    mean_reach_at="i8",  # the value of `learnt` for which it holds
    start="u4",
    room="i4",
    length="i4",
    plain="?",  # the neighbourhood has neither copies nor ties
)
SAMPLE = record(slot="i4", label="i4", next_copy="i8", clock="f8")
QUERY = record(clock="f8", label="i4", placed="i4", candidates="i8")
STATUS = record(
    near="i8",
    total="i8",
    radius="f8",
    current="?",  # the step has scored this query, and nothing has changed since
    prepared="i8",  # the engine has already looked this query up, for so many neighbours
    wanted="i8",
)

STALE, WANTED = -1, -2  # values of `valid_until`
UNPLACED = -2  # value of `placed` until the query is learnt; a copy then gets -1
NO_LIST = -1.0  # value of `reach`
UNLIMITED = 2**62
_ENTRY_BYTES, _LINK_BYTES = ENTRY.itemsize, LINK.itemsize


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
    scratch: Array

    @classmethod
    def for_slots(cls, slots: int) -> "Search":
        flags, wanted = np.empty(slots // 8 * 8 + 16, np.uint8), np.empty(slots, np.int32)
        scratch = np.empty(slots + 16 + min(slots, RANKED) + 64, np.int32)
        return cls(np.zeros(1, STATUS), np.empty(slots + 1, LINK), wanted, flags, scratch)


class Chunk(NamedTuple):
    """Consecutive queries, with their screened distances to the slots as they were before them.

    An approximate window takes one query at a time, and its row covers only `slots[:candidates]`.
    Queries that are only scored may be wider than the window, which is 0 in the extra columns.
    Their look-ups leave out what only learning needs.
    """

    points: Array
    rows: Array
    slack: Array
    queries: Array
    may_learn: bool = True
    slots: Array = np.zeros(0, np.int64)


@inline
def sample_at(window: Window, number: int) -> np.record:
    sample: np.record = window.samples[number & (len(window.samples) - 1)]
    return sample


@inline
def outgrows_caches(window: Window) -> bool:
    return bool(window.header[0].slots_used > 2048)


@inline
def fetch_entry(window: Window, slot: int) -> None:
    """Start loading what is about to be read, so that a large window's cache misses overlap."""
    prefetch(window.entries, slot * _ENTRY_BYTES)
    prefetch(window.entries, (slot + 1) * _ENTRY_BYTES - 1)


@inline
def fetch_point(window: Window, slot: int) -> None:
    size = 8 * window.points.shape[1]
    for offset in range(0, min(size, 512) + 56, 64):
        prefetch(window.points, slot * size + offset)


@inline
def fetch_list(window: Window, owner: np.record) -> None:
    for offset in range(0, _LINK_BYTES * owner.length + 64, 64):
        prefetch(window.links, _LINK_BYTES * int(owner.start) + offset)


@inline
def size_of(window: Window) -> int:
    return int(window.header[0].learnt - window.header[0].oldest)


@inline
def effective_k(window: Window) -> int:
    return int(min(window.header[0].k, size_of(window) - 1))


def list_size_for(k: int) -> int:
    """Enough spare neighbours that chance alone seldom leaves fewer than k."""
    return k + math.ceil(2.5 * math.sqrt(k)) + 2


def fixed_room(header: np.record) -> int:
    """The room of every list in an approximate window. Saved lists must fit: never lower it."""
    return int(header.list_size) + 2 if header.list_size else 0


def fixed_lists(window: Window) -> Array:
    """An approximate window's links, with a row for each slot."""
    return window.links.reshape(len(window.entries), fixed_room(window.header[0]))


def empty_window(header: Array) -> Window:
    entries, links, samples = (np.zeros(0, dtype) for dtype in (ENTRY, LINK, SAMPLE))
    return Window(header, np.zeros((0, 1)), entries, np.zeros(0), links, samples)


def with_slots(window: Window, slots: int) -> Window:
    """Only the slots in use are written, so the pages of the others cost nothing yet."""
    used = window.header[0].slots_used
    points, entries, reach = (
        lengthened(array[:used], slots) for array in (window.points, window.entries, window.reach)
    )
    return with_spare_links(window._replace(points=points, entries=entries, reach=reach), 0)


def with_width(window: Window, width: int) -> Window:
    points, used = np.zeros((len(window.points), width)), window.header[0].slots_used
    points[:used, : window.points.shape[1]] = window.points[:used]
    return window._replace(points=points)


def with_columns(window: Window, columns: Array) -> Window:
    points = window.points[: window.header[0].slots_used].take(columns, axis=1)
    return window._replace(points=lengthened(points, len(window.points)))


def with_points(empty: Window, points: Array) -> Window:
    """A window whose slots hold `points`, as yet without copies or lists."""
    entries, reach = np.zeros(len(points), ENTRY), np.full(len(points), NO_LIST)
    empty.header[0].slots_used, entries["valid_until"] = len(points), STALE
    points = np.array(points, float, order="C")
    return with_spare_links(empty._replace(points=points, entries=entries, reach=reach), 0)


def with_samples(window: Window, count: int) -> Window:
    samples = np.zeros(1 << (count - 1).bit_length(), SAMPLE)
    samples[numbers(window) & (len(samples) - 1)] = held_samples(window)
    return window._replace(samples=samples)


def with_spare_links(window: Window, spare: int) -> Window:
    """Pack the lists anew, taking back the room that ties no longer need."""
    header = window.header[0]
    usual = min(int(header.list_size) * 3 // 2, len(window.entries) + 1)
    usual = header.usual_room = fixed_room(header) if header.approximate else usual
    lengths = window.entries["length"][: header.slots_used]
    rooms = np.where(lengths > usual, lengths + lengths // 4, usual).astype(np.int64)
    header.next_list = rooms.sum()
    header.links_used = header.next_list + usual * (len(window.entries) - len(rooms))
    if header.links_used + spare >= 2**32:
        raise MemoryError("the neighbour lists would take over 64 GB: lower k or the window")
    links = np.zeros(header.links_used + spare, LINK)
    _move_lists(window, rooms, links)
    return window._replace(links=links)


@entry
def _move_lists(window: Window, rooms: Array, links: Array) -> None:
    start = 0
    for slot in range(len(rooms)):
        owner = window.entries[slot]
        for i in range(owner.length):
            links[start + i] = window.links[int(owner.start) + i]
        owner.start, owner.room = start, rooms[slot]
        start += rooms[slot]


def live_slots(window: Window) -> Array:
    return np.flatnonzero(window.entries["copies"][: window.header[0].slots_used])


def numbers(window: Window) -> Array:
    return np.arange(window.header[0].oldest, window.header[0].learnt)


def held_samples(window: Window) -> Array:
    """A copy of the samples' records, oldest first."""
    samples: Array = window.samples[numbers(window) & (len(window.samples) - 1)]
    return samples


def lengthened(array: Array, length: int) -> Array:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
