"""From a raw score to its surprise, -log10 p, by the raw scores of the records learnt before.

The body of the distribution is conformal ranks, which are safe under ties. Beyond the dozen largest
values a Pareto tail takes over, so faults among those do not blunt it, and rates below one per
history work. Where high scores come in runs, each run counts as one observation.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner, record
from streamnovelty.novelty.members import BY_CLASS, DISTANCE, MEMBERS, VOLATILITY
from streamnovelty.novelty.parameters import Parameters

# Raw scores are compared as log(_OFFSET + raw): about linear near a usual move, and log beyond.
_OFFSET = 2.0
_FEWEST, _ANCHOR, _GAPS, _TIE_GAP = 12, 12, 60, 0.05
# The tail's index is given this many observations beyond those that it has.
_PRIOR_GAPS = 3.0
# The fitted tail is believed for this many decades, whatever `least_spread` says.
_DECADES_BELIEVED = 0.7
_FEWEST_BY_CLASS = 48

TAIL = record(
    count="i8",
    anchor="i8",  # the tail starts at the value of this rank from the top
    gaps="f8",  # independent observations of its spread
    spread="f8",
    run_length="f8",  # of high scores
)


class Calibration(NamedTuple):
    """`multiplicity` is log10 of how many independent chances the members have between them."""

    ordered: Array
    tails: Array
    multiplicity: float
    by_class: bool

    @classmethod
    def fit(cls, history: Array, has_classes: bool) -> "Calibration":
        """`history` has a row for each member, in order of arrival, and NaN for no score."""
        ordered, tails = np.sort(history), np.zeros(MEMBERS, TAIL)
        chances = _fit_tails(history, ordered, tails)
        by_class = has_classes and tails[BY_CLASS].count >= _FEWEST_BY_CLASS
        return cls(ordered, tails, 0.0 if by_class else math.log10(chances), bool(by_class))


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
    calibration: Calibration, raw: Array, memory: float, p: Parameters
) -> tuple[float, float, float]:
    """The record's surprise, the members' mean, and its evidence for an incident.

    `memory` is the highest autocorrelation of a signal. High scores that come in runs make fewer
    incidents than their number, so they are stronger evidence than their surprise.
    """
    highest = evidence = total = 0.0
    by_class = calibration.by_class and not math.isnan(raw[BY_CLASS])
    # The local members show a heavy tail only far out. The neighbour distance shows it at once.
    least_spread = min(max(calibration.tails[DISTANCE].spread, p.least_spread), p.x_heavy)
    for member in range(MEMBERS if by_class else BY_CLASS):
        own = surprise(calibration, member, raw[member], least_spread)
        if member == VOLATILITY:
            own *= min(max(2 * (memory - p.least_memory), 0.0), 1.0)
        cap = p.rarity_cap if member == DISTANCE else p.volatility_cap if member == VOLATILITY else np.inf
        total += min(own, cap) if member < BY_CLASS else 0.0
        own -= p.class_handicap if by_class and member < BY_CLASS else 0.0
        highest = max(highest, min(own, cap))
        evidence = max(evidence, min(own + math.log10(calibration.tails[member].run_length), cap))
    mean = total / BY_CLASS
    allowance = 0.0 if by_class else p.agreement * min(highest - mean, 1.0)
    allowance += calibration.multiplicity * min((highest - allowance) / 1.5, 1.0)
    return highest - allowance, mean, evidence - allowance


@inline
def _start(ordered: Array, tail: np.record) -> np.float32:
    start: np.float32 = ordered[tail.count - tail.anchor]
    return start


@entry
def _fit_tails(history: Array, ordered: Array, tails: Array) -> float:
    """Returns how much more often some member is in its top 3% than a given one is."""
    for member, tail in enumerate(tails):
        values, count = ordered[member], history.shape[1]
        while count and math.isnan(values[count - 1]):
            count -= 1
        tail.count, tail.run_length = count, 1.0
        if count < _FEWEST:
            continue
        tail.run_length = _run_length(history[member], values[count - count // 8])
        tail.anchor = min(_ANCHOR, 3 + count // 100)
        gaps, total = min(int(_GAPS * tail.run_length), count // 6), 0.0
        for place in range(tail.anchor, tail.anchor + gaps):
            total += place * (values[count - place] - values[count - place - 1]) or _TIE_GAP
        tail.gaps, tail.spread = gaps / tail.run_length + _PRIOR_GAPS, total / gaps
    length, exceeding = history.shape[1], 0
    top = length * 3 // 100 + 1
    for i in range(length if length >= _FEWEST else 0):
        high = False
        for member in range(DISTANCE + 1, VOLATILITY):
            high |= history[member, i] > ordered[member, length - top - 1]
        exceeding += high
    return max(exceeding / top, 1.0)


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
