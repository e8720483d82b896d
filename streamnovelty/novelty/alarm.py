"""When evidence opens an incident, and when that closes. This is the only such rule."""

import math
from datetime import timedelta

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, record
from streamnovelty.novelty.parameters import PLAIN, Parameters

Span = int | timedelta
# By default a healthy stream has one false incident in the shorter of these.
DEFAULT_RECORDS, DEFAULT_SECONDS = 100_000, 30 * 86_400
_LONGEST_CALM = 160

# `calm` counts calm records while it is open, and all records since it closed.
ALARM = record(open="?", calm="f8", needed="f8")


@inline
def follow(alarm: np.record, evidence: float, level: float, p: Parameters, advance: bool) -> bool:
    """Whether the alarm is open with this record."""
    is_open, calm, needed = alarm.open, alarm.calm, alarm.needed
    if is_open:
        calm = 0.0 if evidence > min(p.extreme, level) else calm + (evidence < min(p.calm, level))
        if calm >= needed:
            is_open, calm = False, 0.0
    elif evidence >= level:
        # A fault that comes and goes is one incident, not one for each appearance.
        needed = min(2 * needed, _LONGEST_CALM) if calm < 2 * needed else p.calm_records
        is_open, calm = True, 0.0
    else:
        calm += 1
    if advance:
        alarm.open, alarm.calm, alarm.needed = is_open, calm, needed
    return bool(is_open)


@inline
def incident_level(budget: tuple[float, float], interval: float) -> float:
    """The evidence that chance reaches once in so many records or seconds, whichever is first.

    Without a known `interval` between records, only a count can be budgeted.
    """
    records, seconds = budget
    spacing = min(records, seconds / interval) if interval > 0 else records
    return math.log10(max(spacing if spacing < np.inf else DEFAULT_RECORDS, 2.0))


def budget(false_alarm_every: Span | None) -> tuple[float, float]:
    """The spacing of false incidents in records and in seconds."""
    if false_alarm_every is None:
        return float(DEFAULT_RECORDS), float(DEFAULT_SECONDS)
    if isinstance(false_alarm_every, timedelta):
        return math.inf, false_alarm_every.total_seconds()
    return float(false_alarm_every), math.inf


def replay(alarm: Array, evidence: Array, every: float) -> Array:
    """Whether an incident would be open at each record, with a false one `every` so many.

    `alarm` starts as `np.zeros(1, ALARM)`, and carries on from call to call.
    """
    is_open = np.empty(len(evidence), bool)
    _replay(alarm, np.array(evidence, float), math.log10(every), PLAIN, is_open)
    return is_open


@entry
def _replay(alarm: Array, evidence: Array, level: float, p: Parameters, is_open: Array) -> None:
    for i in range(len(evidence)):
        is_open[i] = follow(alarm[0], evidence[i], level, p, True)
