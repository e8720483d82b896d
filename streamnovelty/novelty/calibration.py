"""From a raw score to its surprise, -log10 p, by the raw scores of the records learnt before.

The body of the distribution is conformal ranks, which are safe under ties. Beyond the dozen largest
values a Pareto tail takes over, so faults among those do not blunt it, and rates below one per
history work. Where high scores come in runs, each run counts as one observation.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner, record
from streamnovelty.novelty.members import BY_CLASS, DISTANCE, MEMBERS, SUM, VOLATILITY
from streamnovelty.novelty.parameters import Parameters

# Raw scores are compared as log(_OFFSET + raw): about linear near a usual move, and log beyond.
_OFFSET = 2.0
_FEWEST, _ANCHOR, _GAPS, _TIE_GAP = 12, 12, 60, 0.05
_WIDEST_TYPICAL_GAP = 0.15
# In a history this short, the tail is fitted so far down that it looks twice as heavy as it is.
_HALF_BELIEVED = 200
# The tail's index is given this many observations beyond those that it has.
_PRIOR_GAPS = 3.0
# The fitted tail is believed for this many decades, whatever `least_spread` says.
_DECADES_BELIEVED = 0.7
_FEWEST_BY_CLASS = 48
# With known classes the local model ranks best, so the other members start this far behind.
_CLASS_HANDICAP = 2.0
# A run is taken to last at most this many times as long as it has.
_RUN_AHEAD = 4.0

TAIL = record(
    count="i8",
    anchor="i8",  # the tail starts at the value of this rank from the top
    gaps="f8",  # independent observations of its spread
    spread="f8",
    typical_spread="f8",  # the same, but blind to one wide gap, such as that below a rare mode
    run_length="f8",  # of high scores
)


class Calibration(NamedTuple):
    """`by_class` says that the reference has several classes, and that their score is ready."""

    ordered: Array
    tails: Array
    by_class: bool

    @classmethod
    def fit(cls, history: Array, has_classes: bool) -> "Calibration":
        """`history` has a row for each member, in order of arrival, and NaN for no score."""
        ordered, tails = np.sort(history), np.zeros(MEMBERS, TAIL)
        _fit_tails(history, ordered, tails)
        return cls(
            ordered, tails, bool(has_classes and tails["count"][BY_CLASS] >= _FEWEST_BY_CLASS)
        )


@inline
def compress(raw: float) -> float:
    return math.log(_OFFSET + raw)


@inline
def rank(calibration: Calibration, member: int, value: np.float32) -> int:
    """How many values of the history are lower."""
    ordered, low, high = calibration.ordered[member], 0, calibration.tails[member].count
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return int(low)


@inline
def surprise(
    calibration: Calibration, member: int, value: np.float32, least_spread: float
) -> float:
    tail = calibration.tails[member]
    if tail.count < _FEWEST or math.isnan(value):
        return 0.0
    total, excess = tail.count + tail.run_length, value - _start(calibration.ordered[member], tail)
    if excess <= 0:
        return math.log10(total / (total - rank(calibration, member, value)))
    # The predictive law of a Pareto tail whose index rests on few gaps is wide.
    fitted = tail.gaps * math.log10(1 + excess / (tail.gaps * tail.spread))
    beyond = min(fitted, _DECADES_BELIEVED + excess / (least_spread * math.log(10)))
    return float(math.log10(total / (tail.anchor + tail.run_length - 1)) + beyond)


@inner
def combine(
    calibration: Calibration, raw: Array, serial: float, run: int, p: Parameters
) -> tuple[float, float, float]:
    """The record's own surprise, its evidence for an incident, and its distance's surprise.

    The members' mean ranks mild records best, and one member alone may know a gross one.
    Volatility counts as far as the stream is `serial`. High scores that come in runs make fewer
    incidents than their number, so after a `run` of suspects they are stronger evidence.
    """
    # The local members show a heavy tail only far out. The neighbour distance shows it at once.
    tail = calibration.tails[DISTANCE]
    heaviness = tail.typical_spread * tail.count / (tail.count + _HALF_BELIEVED)
    least_spread = max(p.heavy_tail * heaviness**2, p.least_spread)
    highest = evidence = total = weights = distance = 0.0
    for member in range(BY_CLASS):
        say = (serial if member == VOLATILITY else 1.0) * (not math.isnan(raw[member]))
        own, cap = say * surprise(calibration, member, raw[member], least_spread), p.caps[member]
        weight = p.weights[member] if cap > 0 else 0.0
        total, weights = total + weight * min(own, cap), weights + weight * say
        highest, distance = max(highest, min(own, cap)), own if member == DISTANCE else distance
        run_length = min(calibration.tails[member].run_length, 1 + _RUN_AHEAD * run)
        evidence = max(evidence, min(own + math.log10(run_length), cap))
    consensus, handicap = total / weights, p.handicap
    if calibration.by_class and not math.isnan(raw[BY_CLASS]):
        consensus = surprise(calibration, BY_CLASS, raw[BY_CLASS], least_spread)
        handicap += _CLASS_HANDICAP
    own = max(consensus, highest - handicap)
    return own, max(own, evidence - handicap), distance


@inline
def surprise_of_sum(calibration: Calibration, value: np.float32) -> float:
    """A sum of surprises is none, as its terms depend on each other. Its rank makes it one.

    Past the ranks it counts in full, since each term has had its own tail fitted.
    """
    tail = calibration.tails[SUM]
    if tail.count < _FEWEST:
        return float(value)
    start = _start(calibration.ordered[SUM], tail)
    return surprise(calibration, SUM, min(value, start), 1.0) + max(float(value - start), 0.0)


@inline
def _start(ordered: Array, tail: np.record) -> np.float32:
    start: np.float32 = ordered[tail.count - tail.anchor]
    return start


@entry
def _fit_tails(history: Array, ordered: Array, tails: Array) -> None:
    for member, tail in enumerate(tails):
        values, count = ordered[member], history.shape[1]
        while count and math.isnan(values[count - 1]):
            count -= 1
        tail.count, tail.run_length = count, 1.0
        if count < _FEWEST:
            continue
        tail.run_length = _run_length(history[member], values[count - count // 8])
        tail.anchor = min(_ANCHOR, 3 + count // 100)
        gaps, total, typical = min(int(_GAPS * tail.run_length), count // 6), 0.0, 0.0
        for place in range(tail.anchor, tail.anchor + gaps):
            gap = values[count - place] - values[count - place - 1]
            total += place * gap or _TIE_GAP
            typical += place * min(gap, _WIDEST_TYPICAL_GAP)
        tail.typical_spread = typical / gaps
        tail.gaps, tail.spread = gaps / tail.run_length + _PRIOR_GAPS, total / gaps


@inner
def _run_length(values: Array, threshold: float) -> float:
    """The integrated autocorrelation time of lying above `threshold`."""
    count, above, length = len(values), 0, 1.0
    for value in values:
        above += value > threshold
    share = above / count
    for lag in range(1, min(64, count // 4) if above else 0):
        later, both = values[lag:], 0
        for i in range(len(later)):
            both += (values[i] > threshold) & (later[i] > threshold)
        correlation = (both / len(later) - share * share) / (share * (1 - share))
        if correlation < 0.1:
            break
        length += 2 * correlation
    return length
