"""The members of the verdict, and those that one look-up gives.

To add one, give it an index here and write its raw score in `step`. Higher must mean more novel.
"""

import math
import threading

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner, record
from streamnovelty.kernels.vectors import dot
from streamnovelty.neighbors.arrays import Window, sample_at, size_of
from streamnovelty.scores.members import number_classes
from streamnovelty.scores.models import fit, null_space_distance, variance, workspace
from streamnovelty.scores.similarity import RBF, fill_system

MEMBERS = 7
# The last is the sum of all the evidence, which is calibrated like the scores that it is made of.
DISTANCE, LOF, VARIANCE, RESIDUAL, VOLATILITY, BY_CLASS, SUM = range(MEMBERS)

LOF_NEIGHBORS, NEIGHBORS, NEAREST_KEPT = 20, 50, 3
_MODEL_SIZE, _MODEL_NOISE = 20, 0.003

GEOMETRY = record(
    lof="f8",
    local="f8",  # KNFST
    distance="f8",  # to the nearest trusted records
    variance="f8",  # of the Gaussian process, as a distance
    by_class="f8",  # NaN if no neighbour has a class
    closest=("f8", NEAREST_KEPT),  # the distances of the nearest records
    spread="f8",  # the mean squared distance of the local model's records
    label="i4",  # of the nearest labelled neighbour
    nearest=("i8", NEAREST_KEPT),  # positions in the reference, or -1
)


class _Workspace(threading.local):
    """Shared by a thread's detectors, as it outweighs a young model."""

    def __init__(self) -> None:
        self.arrays = workspace(_MODEL_SIZE)


WORKSPACE = _Workspace()


@inner
def measure(
    window: Window,
    found: Array,
    point: Array,
    notes: Array,
    offset: int,
    trusted_weight: float,
    arrays: tuple[Array, Array, Array],
    geometry: np.record,
    prediction: Array,
) -> None:
    """Fill in `geometry`, but for its LOF, and the local model's `prediction` of the point."""
    members, system, solved = arrays
    members = members[: _walk(window, found, notes, offset, trusted_weight, members, geometry)]
    number_classes(members)
    size, squares, copies = len(members), 0.0, 0
    prediction[:] = 0.0
    for member in members:
        squares, copies = squares + member.copies * member.distance**2, copies + member.copies
    for member in members:
        stored, weight = window.points[member.slot], member.copies / copies
        for j in range(len(prediction)):
            prediction[j] += weight * stored[j]
    geometry.spread = squares / copies

    # The kernel is as wide as the neighbourhood, so dense and sparse parts read alike.
    width = max(math.sqrt(2 * geometry.spread), 1e-100)
    fill_system(window, RBF, width, members, point, system)
    spacing = _spacing(system, size, width) if geometry.label else 0.0
    classes = fit(_MODEL_NOISE, members, system, solved)
    # The distance at which a single neighbour would leave as much variance.
    geometry.variance = width * math.sqrt(-0.5 * math.log1p(-variance(solved, size, 1.0)))
    geometry.by_class = np.nan
    if geometry.label:
        vote = 0.0
        for group in range(classes):
            vote = max(vote, dot(solved[size, :size], solved[size + 1 + group]))
        doubt = math.exp(1 - min(vote, 1.0))
        geometry.by_class = geometry.variance * doubt / math.sqrt(spacing + 0.1)
    geometry.local = null_space_distance(system, solved, size, classes)


@inner
def mark_used(window: Window, found: Array, notes: Array, offset: int, now: int) -> None:
    """Note in the nearest records that they still resemble the traffic."""
    marked = 0
    for link in found:
        number = window.entries[link.slot].first
        while number >= 0:
            if marked == NEIGHBORS:
                return
            notes[(number + offset) % len(notes)].used = now
            number, marked = sample_at(window, number).next_copy, marked + 1


@inline
def _walk(
    window: Window,
    found: Array,
    notes: Array,
    offset: int,
    trusted_weight: float,
    members: Array,
    geometry: np.record,
) -> int:
    """Visit the nearest records in order. Returns how many distinct ones the local model gets."""
    weight = min(max(size_of(window) / 10, 1.0), trusted_weight)
    wanted = min(max(size_of(window) // 4, 2), _MODEL_SIZE)
    left, total, furthest, walked, size = weight, 0.0, 0.0, 0, 0
    geometry.label = 0
    for i in range(NEAREST_KEPT):
        geometry.nearest[i] = window.entries[found[i].slot].last + offset if i < len(found) else -1
    for link in found:
        number, copies, label = window.entries[link.slot].first, 0, 0
        while number >= 0 and walked < NEIGHBORS:
            sample = sample_at(window, number)
            share = min(notes[(number + offset) % len(notes)].trust, left)
            total, left, furthest = total + share * link.distance, left - share, link.distance
            for i in range(walked, NEAREST_KEPT):
                geometry.closest[i] = link.distance
            if walked < wanted:
                copies, label = copies + 1, label or sample.label
            geometry.label = geometry.label or sample.label
            number, walked = sample.next_copy, walked + 1
        if copies:
            member = members[size]
            member.slot, member.distance = link.slot, link.distance
            member.copies, member.label = copies, label
            size += 1
        if walked == NEIGHBORS:
            break
    geometry.distance = (total + left * furthest) / weight
    return size


@inline
def _spacing(system: Array, size: int, width: float) -> float:
    """The mean distance from the three nearest members to their own five nearest."""
    total, count, others = 0.0, 0, system[size + 1]
    for i in range(min(3, size)):
        for j in range(size):
            others[j] = system[max(i, j), min(i, j)] if i != j else 0.0
        for _ in range(min(5, size - 1)):
            best = 0
            for j in range(size):
                best = j if others[j] > others[best] else best
            total += math.sqrt(-math.log(min(max(others[best], 1e-17), 1.0)))
            count, others[best] = count + 1, 0.0
    return width * total / max(count, 1)
