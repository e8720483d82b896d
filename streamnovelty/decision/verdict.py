"""The step of `NoveltyDetector`: one look-up gives LOF, the local model and the decision."""

import math
import threading
from typing import NamedTuple

import numpy as np

from streamnovelty.decision.calibration import Calibration, is_ready, observe, surprise
from streamnovelty.decision.policy import SUSPECT_RANK, rank_among_recent, trust
from streamnovelty.kernels.compile import Array, entry, inline, inner, record
from streamnovelty.kernels.vectors import dot
from streamnovelty.neighbors.arrays import Chunk, Search, Window, sample_at, size_of
from streamnovelty.neighbors.search import look_up
from streamnovelty.neighbors.update import admit
from streamnovelty.scores.lof import query_lof
from streamnovelty.scores.members import number_classes
from streamnovelty.scores.models import fit, null_space_distance, variance, workspace
from streamnovelty.scores.similarity import RBF, fill_system

LOF_NEIGHBORS = 20
NEIGHBORS = 50
_TRUSTED_WEIGHT = 40.0
# A series dwells in spells that are rare, yet ordinary once seen, so its nearest few are trusted.
_SERIES_WEIGHT = 5.0
_MEMBERS = 20
_NOISE = 0.003
NEAREST_KEPT = 5
# A rare but regular mode keeps raw scores high, and would hide a fault that is like nothing stored.
# So the distance to the nearest sample is tested too, with a hundredth of the false alarms.
_LONE_HANDICAP, _LONE_SPREAD = 2.0, 0.08

VERDICT = record(
    score="f8",
    lof="f8",
    local="f8",
    p_value="f8",
    ready="?",
    label="i4",  # of the nearest labelled neighbour
    raw="f8",
    raw_by_class="f8",  # NaN unless it is needed
    nearest_distance="f8",
    own="i8",  # given: for a stored record, its number. It is judged without those
    apart="i8",  # that came fewer than so many records before or after it
    oldest="i8",  # the window held the records from this number on
    nearest=("i8", NEAREST_KEPT),  # their numbers, or -1
)
# A view of a verdict's public fields.
SUMMARY = np.zeros(0, VERDICT)[["score", "lof", "local", "p_value", "ready", "label"]].dtype


class Judge(NamedTuple):
    """A record's number is the engine's plus `offset`, and indexes the ring `notes`.

    There are two raw scores, plain and by class, on different scales. Each keeps its own history,
    so that `by_class` can change without a new warm-up. `lone` is that of the nearest distance.
    """

    plain: Calibration
    classed: Calibration
    lone: Calibration
    recent: Array
    notes: Array
    offset: int
    by_class: bool
    series: bool


class _Scratch(threading.local):
    """Shared by a thread's detectors, as it outweighs a young model."""

    def __init__(self) -> None:
        self.arrays = workspace(_MEMBERS)


SCRATCH = _Scratch()


@entry
def verdict_step(
    window: Window,
    search: Search,
    chunk: Chunk,
    start: int,
    judge: Judge,
    scratch: tuple[Array, Array, Array],
    learn: bool,
    verdicts: Array,
) -> int:
    """A query that is still current keeps the verdict that scoring it left in `verdicts`."""
    status = search.status[0]
    for i in range(start, len(chunk.points)):
        verdict = verdicts[i]
        if not status.current:
            look_up(window, search, chunk, i, NEIGHBORS + 2 * verdict.apart)
            verdict.lof = query_lof(window, search, chunk.points[i], False)
            if status.wanted:
                return i
            _weigh(window, search.found[: status.near], chunk.points[i], judge, scratch, verdict)
            if judge.by_class:
                verdict.score = surprise(judge.classed, verdict.raw_by_class, 0.0)
            else:
                verdict.score = surprise(judge.plain, verdict.raw, 0.0)
            lone = surprise(judge.lone, verdict.nearest_distance, _LONE_SPREAD)
            verdict.score = max(verdict.score, lone - _LONE_HANDICAP)
            verdict.ready = is_ready(judge.plain)
            verdict.p_value = 10.0 ** -min(verdict.score, 300.0) if verdict.ready else 1.0
        if learn:
            rank = rank_among_recent(judge.recent, judge.plain.tail[0].seen, verdict.raw)
            note = _note(judge, window.header[0].learnt)
            note.rank, note.score = rank, verdict.score
            observe(judge.plain, verdict.raw, verdict.nearest_distance, judge.series)
            observe(judge.lone, verdict.nearest_distance, 0.0, judge.series)
            if not math.isnan(verdict.raw_by_class):
                observe(judge.classed, verdict.raw_by_class, verdict.nearest_distance, judge.series)
            admit(window, search, chunk, i)
    status.current = len(chunk.points) == 1 and not learn
    return len(chunk.points)


@inline
def _note(judge: Judge, number: int) -> np.record:
    note: np.record = judge.notes[(number + judge.offset) % len(judge.notes)]
    return note


@inner
def _weigh(
    window: Window,
    found: Array,
    point: Array,
    judge: Judge,
    scratch: tuple[Array, Array, Array],
    verdict: np.record,
) -> None:
    members, system, solved = scratch
    verdict.oldest = window.header[0].oldest + judge.offset
    for i in range(NEAREST_KEPT):
        newest = window.entries[found[i].slot].last + judge.offset if i < len(found) else -1
        verdict.nearest[i] = newest
    trusted_distance, size = _survey(window, found, judge, SUSPECT_RANK, members, verdict)
    if size == 0:
        _, size = _survey(window, found, judge, np.inf, members, verdict)
    members = members[:size]
    number_classes(members)

    # The kernel is as wide as the neighbourhood, so dense and sparse parts read alike.
    squares = copies = 0.0
    for member in members:
        squares += member.copies * member.distance**2
        copies += member.copies
    width = max(math.sqrt(2 * squares / copies), 1e-100)
    fill_system(window, RBF, width, members, point, system)
    labelled = judge.by_class or verdict.label != 0
    spacing = _spacing(system, size, width) if labelled else 0.0
    classes = fit(_NOISE, members, system, solved)
    # The Gaussian-process variance, as the distance at which one neighbour would leave as much.
    unexplained = width * math.sqrt(-0.5 * math.log1p(-variance(solved, size, 1.0)))
    verdict.raw, verdict.raw_by_class = trusted_distance + 0.5 * unexplained, np.nan
    if labelled:
        vote = 0.0
        for group in range(classes):
            vote = max(vote, dot(solved[size, :size], solved[size + 1 + group]))
        verdict.raw_by_class = unexplained * math.exp(1 - min(vote, 1.0)) / math.sqrt(spacing + 0.1)
    verdict.local = null_space_distance(system, solved, size, classes)


@inner
def _survey(
    window: Window, found: Array, judge: Judge, worst: float, members: Array, verdict: np.record
) -> tuple[float, int]:
    """Walk the nearest samples, for their trust-weighted mean distance and the model's members."""
    weight = min(
        max(size_of(window) / 10, 1.0), _SERIES_WEIGHT if judge.series else _TRUSTED_WEIGHT
    )
    left, total, furthest, walked, enrolled, size = weight, 0.0, 0.0, 0, 0, 0
    verdict.label = 0
    for link in found:
        number, copies, label = window.entries[link.slot].first, 0, 0
        while number >= 0 and walked < NEIGHBORS:
            sample, rank = sample_at(window, number), _note(judge, number).rank
            if abs(number + judge.offset - verdict.own) < verdict.apart:
                number = sample.next_copy
                continue
            if walked == 0:
                verdict.nearest_distance = link.distance
            share = min(1.0 if judge.series else trust(rank), left)
            total, left, furthest = total + share * link.distance, left - share, link.distance
            if rank < worst and enrolled < _MEMBERS:
                copies, enrolled, label = copies + 1, enrolled + 1, label or sample.label
            verdict.label = verdict.label or sample.label
            number, walked = sample.next_copy, walked + 1
        if copies:
            member = members[size]
            member.slot, member.distance = link.slot, link.distance
            member.copies, member.label = copies, label
            size += 1
        if walked == NEIGHBORS:
            break
    return (total + left * furthest) / weight, size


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
