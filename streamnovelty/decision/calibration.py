"""From a raw score to a p-value, by the raw scores that came before.

The body of the distribution is ranks, which is safe under ties. Beyond the dozen largest values a
Pareto tail takes over, so faults among those do not blunt it, and rates below one per history work.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array, inline, inner, record

READY_AFTER = 52
_FEWEST, _MOST = 48, 6000
# Raw scores are compared as log(_OFFSET + raw): about linear near a usual move, and log beyond.
_OFFSET = 2.0
_TIE_GAP = 0.05
_LONGEST_BURST = 300
_WITHHELD_SHARE = 0.03
# A record whose nearest sample is within this share of its raw score repeats that sample.
_REPEAT = 0.01
_MOST_GAPS = 60
# A series' highs come in runs, which are thinned. So its tail is fitted higher up, and widened.
_SERIES_GAPS, _SERIES_WIDENING = 30, 1.3
# Raw scores wait their turn, or the start of a slow climb would vouch for the rest of it.
_QUEUE = 48

TAIL = record(
    seen="i8",
    count="i8",  # values held
    kept="i8",  # values ever held
    queued="i8",  # values ever queued
    queue=("f4", _QUEUE),
    burst="i8",  # length of the run of high scores under way
    withheld="f8",  # lone outliers left out lately
    anchor="i8",  # the tail starts at the value of this rank from the top
    gaps="i8",  # and is fitted to this many gaps below it
    ties="i8",
    spread="f8",
)


class Calibration(NamedTuple):
    tail: Array
    ring: Array
    ordered: Array

    @classmethod
    def empty(cls) -> "Calibration":
        return cls(np.zeros(1, TAIL), np.zeros(0, np.float32), np.zeros(0, np.float32))

    def with_room(self, coming: int) -> "Calibration":
        needed = min(_MOST, max(_FEWEST, (int(self.tail[0].seen) + coming) // 2))
        if needed <= len(self.ring):
            return self
        return self._holding(self.tail, self._values(), min(_MOST, 2 * needed))

    def to_state(self) -> dict[str, Any]:
        head = dict(zip(TAIL.names or (), self.tail[0].item(), strict=True))
        return head | {"queue": head["queue"].copy(), "values": self._values()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Calibration":
        tail = np.array([tuple(state[name] for name in TAIL.names or ())], TAIL)
        values, head = np.asarray(state["values"], np.float32), tail[0]
        fits = head.anchor > 0 and head.spread > 0 and head.anchor + head.gaps < head.count
        if not (
            values.shape == (head.count,)
            and np.isfinite(np.append(values, head.queue)).all()
            and 0 <= head.queued - head.kept < _QUEUE
            and head.count <= min(_MOST, max(_FEWEST, head.seen // 2), head.kept)
            and (head.gaps == 0 or (head.gaps > 0 and fits))
            and (head.gaps > 0 or head.seen < READY_AFTER)
        ):
            raise StateError("the saved calibration is inconsistent")
        return cls._holding(tail, values, len(values))

    def _values(self) -> Array:
        tail = self.tail[0]
        return self.ring.take(np.arange(tail.kept - tail.count, tail.kept) % max(len(self.ring), 1))

    @classmethod
    def _holding(cls, tail: Array, values: Array, room: int) -> "Calibration":
        ring, ordered = np.zeros(room, np.float32), np.zeros(room, np.float32)
        ring[np.arange(tail[0].kept - len(values), tail[0].kept) % max(room, 1)] = values
        ordered[: len(values)] = np.sort(values)
        return cls(tail, ring, ordered)


@inline
def _count_below(ordered: Array, value: np.float32) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@inline
def is_ready(calibration: Calibration) -> bool:
    return bool(calibration.tail[0].seen >= READY_AFTER)


@inner
def surprise(calibration: Calibration, raw: float, least_spread: float) -> float:
    """-log10 of the chance that an ordinary record scores `raw` or more."""
    tail, value = calibration.tail[0], math.log(_OFFSET + raw)
    if tail.gaps == 0:
        return math.log10(1 + raw)
    ordered = calibration.ordered[: tail.count]
    start = ordered[tail.count - tail.anchor]
    if np.float32(value) <= start:
        below = _count_below(ordered, np.float32(value))
        return math.log10((tail.count + 1) / (tail.count + 1 - below))
    # The predictive law of a Pareto tail whose index rests on `gaps` gaps: wide while they are few.
    spread = max(tail.spread, least_spread)
    beyond = tail.gaps * math.log10(1 + (value - start) / (tail.gaps * spread))
    return float(math.log10((tail.count + 1) / tail.anchor) + beyond)


@inner
def observe(calibration: Calibration, raw: float, nearest: float, series: bool) -> None:
    """Learn a record's raw score. `nearest` is its distance to the nearest stored sample."""
    tail = calibration.tail[0]
    unlike = nearest if nearest > _REPEAT * raw else 0.0
    withheld = _is_anomaly(calibration, 10.0 ** -surprise(calibration, raw, 0.0), unlike)
    tail.seen += 1
    # In a series even ordinary highs come in runs, so some of each run must count.
    if withheld and not (series and tail.burst % 4 == 1):
        return
    tail.queue[tail.queued % _QUEUE] = math.log(_OFFSET + raw)
    tail.queued += 1
    if tail.queued - tail.kept > min(_QUEUE - 1, (tail.seen - READY_AFTER) // 6):
        _keep(calibration, tail.queue[tail.kept % _QUEUE])
        _fit_tail(tail, calibration.ordered, series)


@inline
def _is_anomaly(calibration: Calibration, p_value: float, nearest: float) -> bool:
    """Bursts, and gross outliers like nothing stored, stay out of the history, within limits."""
    tail = calibration.tail[0]
    tail.withheld = max(0.0, tail.withheld - _WITHHELD_SHARE)
    if tail.burst and p_value < 0.05:
        tail.burst += 1
        return bool(tail.burst < min(_LONGEST_BURST, tail.count // 2))
    tail.burst = tail.seen >= READY_AFTER and p_value * tail.count < 0.1
    # Under heavy ties the tail is a guess, and withholding would keep it from ever being learnt.
    if not tail.burst or tail.withheld > 9 or 2 * tail.ties >= tail.gaps:
        return False
    alone = np.float32(math.log(_OFFSET + nearest)) > calibration.ordered[9 * tail.count // 10]
    tail.withheld += alone
    return bool(alone)


@inline
def _keep(calibration: Calibration, value: np.float32) -> None:
    """Hold the newer half of the stream, as raw scores run high while the window fills."""
    tail, ring, ordered = calibration.tail[0], calibration.ring, calibration.ordered
    hole = tail.count
    to = _count_below(ordered[: tail.count], value)
    if tail.count >= min(_MOST, max(_FEWEST, tail.seen // 2)):
        hole = _count_below(ordered[: tail.count], ring[(tail.kept - tail.count) % len(ring)])
    else:
        tail.count += 1
    ring[tail.kept % len(ring)] = value
    tail.kept += 1
    if to > hole:
        to -= 1
        for i in range(np.uint64(hole), np.uint64(to)):
            ordered[i] = ordered[i + np.uint64(1)]
    else:
        for i in range(hole - to):
            ordered[np.uint64(hole - i)] = ordered[np.uint64(hole - i - 1)]
    ordered[to] = value


@inline
def _fit_tail(tail: np.record, ordered: Array, series: bool) -> None:
    count = tail.count
    if count < 12:
        return
    tail.anchor = min(12, 3 + count // 100)
    tail.gaps = min(_SERIES_GAPS if series else _MOST_GAPS, count // 6)
    total, ties = 0.0, 0
    for rank in range(tail.anchor, tail.anchor + tail.gaps):
        gap = ordered[count - rank] - ordered[count - rank - 1]
        total += rank * gap
        ties += gap == 0
    tail.ties, tail.spread = ties, (total + _TIE_GAP * ties) / tail.gaps
    if series:
        tail.spread *= _SERIES_WIDENING
