"""Choosing a local model's k samples from a look-up: the most similar, and on a tie the oldest."""

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.vectors import TIE
from streamnovelty.neighbors.arrays import UNLIMITED, Window, sample_at


@inner
def choose_members(window: Window, ranked: Array, k: int, members: Array) -> int:
    """Fill `members` from links ranked by distance, and return how many there are."""
    last, missing = -1, k
    while missing > 0 and last + 1 < len(ranked):
        last += 1
        missing -= window.entries[ranked[last].slot].copies
    kth, margin = ranked[last].distance, TIE * abs(ranked[last].distance)
    count, missing = 0, k
    while ranked[count].distance < kth - margin:
        _enrol(window, members, count, ranked, count)
        members[count].copies = window.entries[ranked[count].slot].copies
        missing -= members[count].copies
        count += 1
    while last + 1 < len(ranked) and ranked[last + 1].distance <= kth + margin:
        last += 1
    count += _oldest_of(window, ranked[count : last + 1], missing, members[count:])
    number_classes(members[:count])
    return count


@inline
def _enrol(window: Window, members: Array, at: int, ranked: Array, rank: int) -> None:
    member, link = members[at], ranked[rank]
    member.slot, member.distance, member.copies = link.slot, link.distance, 0
    member.next_copy = window.entries[link.slot].first
    member.label = sample_at(window, member.next_copy).label


@inline
def _oldest_of(window: Window, tied: Array, wanted: int, members: Array) -> int:
    """Take the `wanted` oldest samples of the `tied` entries, by merging their chains of copies."""
    count, taken = 0, -1
    for _ in range(wanted):
        oldest, member, rank = UNLIMITED, -1, -1
        for i in range(count):
            if 0 <= members[i].next_copy < oldest:
                oldest, member = members[i].next_copy, i
        for i in range(len(tied)):
            if taken < window.entries[tied[i].slot].first < oldest:
                oldest, rank = window.entries[tied[i].slot].first, i
        if rank >= 0:
            _enrol(window, members, count, tied, rank)
            member, count = count, count + 1
        elif member < 0:
            break
        members[member].copies += 1
        members[member].next_copy, taken = sample_at(window, oldest).next_copy, oldest
    return count


@inline
def number_classes(members: Array) -> None:
    """Give the members' labels the group numbers 0, 1, ... in order of appearance."""
    classes = 0
    for i in range(len(members)):
        earlier = 0
        while members[earlier].label != members[i].label:
            earlier += 1
        members[i].group = members[earlier].group if earlier < i else classes
        classes += earlier == i
