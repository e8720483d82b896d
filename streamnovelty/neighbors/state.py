"""A window as plain data.

Cached values are left out, and so are exact lists: they come back the same on first use.
"""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.vectors import LARGEST
from streamnovelty.neighbors import arrays
from streamnovelty.neighbors.arrays import NO_LIST, Window


def window_state(window: Window) -> dict[str, Any]:
    header, samples = window.header[0], arrays.held_samples(window)
    vacant, slot = [], int(header.first_free)
    while slot >= 0:
        vacant.append(slot)
        slot = int(window.entries[slot].first)
    points = window.points[: header.slots_used].copy()
    points[vacant] = 0
    return {
        "learnt": int(header.learnt),
        "points": points,
        "vacant": np.array(vacant, np.int32),
        "slots": samples["slot"].copy(),
        "labels": samples["label"].copy(),
        "clocks": samples["clock"].copy(),
    }


def restored_window(empty: Window, state: dict[str, Any]) -> Window:
    """Kernels do not check their indices, so everything that they index by is checked here."""
    points, learnt = np.asarray(state["points"], float), int(state["learnt"])
    slots, vacant = np.asarray(state["slots"], np.int64), np.asarray(state["vacant"], np.int64)
    header = empty.header[0]
    if not (
        points.ndim == 2
        and points.shape[1] > 0
        and (np.abs(points) <= LARGEST).all()
        and slots.ndim == 1
        and len(slots) <= learnt < arrays.UNLIMITED
        and len(slots) <= header.limit >= len(points)
        and np.array_equal(np.sort(np.append(np.unique(slots), vacant)), np.arange(len(points)))
    ):
        raise StateError("the saved window is inconsistent")
    if len(slots) == 0:
        return arrays.with_width(empty, points.shape[1])
    window = arrays.with_samples(arrays.with_points(empty, points), len(slots))
    header.oldest, header.learnt = learnt - len(slots), learnt
    at = arrays.numbers(window) & (len(window.samples) - 1)
    window.samples["slot"][at] = slots
    window.samples["label"][at], window.samples["clock"][at] = state["labels"], state["clocks"]
    window.samples["next_copy"][at] = _chain_copies(window, slots)
    if len(vacant):
        header.first_free = vacant[0]
        window.entries["first"][vacant] = np.append(vacant[1:], -1)
    return window


def lists_state(window: Window) -> dict[str, Any]:
    """An approximate window's lists, end to end and without their void links."""
    used = int(window.header[0].slots_used)
    links, generations = (
        arrays.fixed_lists(window)[:used],
        window.entries["generation"][:used].copy(),
    )
    stands = np.arange(links.shape[1]) < window.entries["length"][:used, None]
    stands &= generations[links["slot"]] == links["generation"]
    return {
        "reach": window.reach[:used].copy(),
        "lengths": stands.sum(axis=1, dtype=np.int32),
        "slots": links["slot"][stands],
        "distances": links["distance"][stands],
    }


def restore_lists(window: Window, state: dict[str, Any]) -> None:
    used = int(window.header[0].slots_used)
    links, live = arrays.fixed_lists(window)[:used], window.entries["copies"][:used] > 0
    reach, distances = np.asarray(state["reach"], float), np.asarray(state["distances"], float)
    lengths, slots = np.asarray(state["lengths"], np.int32), np.asarray(state["slots"], np.int32)
    listed = live & (links.shape[1] > 0)
    if not (
        reach.shape == lengths.shape == (used,)
        and np.where(listed, reach >= 0, reach == NO_LIST).all()
        and ((lengths >= listed) & (lengths <= listed * links.shape[1])).all()
        and slots.shape == distances.shape == (lengths.sum(),)
        and ((slots >= 0) & (slots < used)).all()
        and live[slots].all()
        and ((distances >= 0) & (distances < np.inf)).all()
    ):
        raise StateError("the saved neighbour lists are inconsistent")
    stands = np.arange(links.shape[1]) < lengths[:, None]
    links["slot"][stands], links["distance"][stands] = slots, distances
    window.entries["length"][:used], window.reach[:used] = lengths, reach


def _chain_copies(window: Window, slots: Array) -> Array:
    """Count each entry's copies, note its first and last, and return every sample's next copy."""
    order = np.argsort(slots, kind="stable")
    numbers, grouped = arrays.numbers(window)[order], slots[order]
    is_last = np.append(grouped[1:] != grouped[:-1], True)
    is_first = np.roll(is_last, 1)
    window.entries["copies"] = np.bincount(slots, minlength=len(window.entries))
    window.entries["first"][grouped[is_first]] = numbers[is_first]
    window.entries["last"][grouped[is_last]] = numbers[is_last]
    next_copy = np.empty_like(order)
    next_copy[order] = np.where(is_last, -1, np.roll(numbers, -1))
    return next_copy
