"""Fields that only rise. Every value of one is new, so it is watched by its increments."""

import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import MOST_COLUMNS, NUMBER, QUOTED, RATE, Field, Fields
from streamnovelty.kernels.compile import Array, entry, inline, record
from streamnovelty.kernels.tables import from_columns, to_columns

# A smooth measurement can rise for a while by chance, which whole numbers seldom do.
_RISES_OF_A_COUNT, _RISES_OF_A_MEASURE = 5, 128
# Rises for each fall, to become a counter and to stay one.
_TO_BECOME, _TO_STAY = 50, 8
# An interval this many times the usual one is a gap, whose increment is spread over it.
_GAP = 1.5
_TIME_NAME = re.compile(r"(?i:time|date|epoch|stamp|(^|[\W_])(t|ts|at)$)|[a-z]At$").search

COUNTER = record(total="i8", rate="i8", last="f8", time="f8", skipped="f8", interval="f8")


class Rates:
    """Finds the counters among `fields`, mutes their totals and fills in their `RATE` fields."""

    def __init__(self, fields: Fields) -> None:
        self._fields, self._counters = fields, np.zeros(0, COUNTER)

    def fill(self, rows: Array, times: list[float], advance: bool) -> None:
        """Without `advance`, each row is taken as the next one."""
        if len(self._counters):
            _differentiate(self._counters, rows, np.array(times, float), advance)

    def restart(self) -> None:
        """The next record does not follow on from the last."""
        self._counters["last"] = self._counters["time"] = np.nan

    def review(self, rows: Array, numbers: Array, normal: Array) -> list[tuple[Field, Field]]:
        """Judge by the latest `rows`, in order. Returns each new counter with its rate field.

        A field that has fallen in the `normal` rows is running away, and is no counter.
        """
        fields, found = self._fields, []
        candidates = [field for field in fields if field.kind in (NUMBER, QUOTED)]
        values = np.ascontiguousarray(rows[:, [field.start for field in candidates]])
        (rises, falls), (_, usual_falls) = _steps(values), _steps(values[normal])
        watched = set(self._counters["total"].tolist())
        muted = {field.start for field in candidates} & watched
        is_rising = (rises > 0) & (_TO_BECOME * np.maximum(falls, usual_falls) <= rises)
        for i in range(len(candidates)) if fields.muted else np.flatnonzero(is_rising).tolist():
            field, present = candidates[i], ~np.isnan(values[:, i])
            if field.start in watched:
                if _TO_STAY * falls[i] > max(rises[i], _TO_STAY):
                    muted.remove(field.start)
            elif (is_rising[i] or field.start in fields.muted) and present.any():
                own = values[present, i]
                needed = _RISES_OF_A_MEASURE if (own % 1).any() else _RISES_OF_A_COUNT
                if _is_row_number(own, numbers[present]) or _is_clock(field.name, own):
                    muted.add(field.start)
                elif is_rising[i] and rises[i] >= needed and fields.width + 3 <= MOST_COLUMNS:
                    muted.add(field.start)
                    found.append((field, fields.rate_of(field) or fields.add(field.name, RATE)))
        fields.muted = muted
        new = [(total.start, rate.start, np.nan, np.nan, 0, 0) for total, rate in found]
        kept = self._counters[np.isin(self._counters["total"], list(muted))]
        self._counters = np.concatenate([kept, np.array(new, COUNTER)], dtype=COUNTER)
        return found

    def keep_columns(self, kept: Array) -> None:
        """Follow `Fields.pack`."""
        for name in ("total", "rate"):
            self._counters[name] = np.searchsorted(kept, self._counters[name])

    def to_state(self) -> dict[str, Any]:
        return to_columns(self._counters)

    def restore(self, state: dict[str, Any]) -> None:
        self._counters = from_columns(state, COUNTER, ("last", "time"))
        columns = np.append(self._counters["total"], self._counters["rate"])
        if not ((columns >= 0) & (columns < self._fields.width)).all():
            raise StateError("the saved counters do not fit the saved fields")


def past_rates(totals: Array, numbers: Array) -> Array:
    """The increments of stored records, each a mean since the one stored before it."""
    rates, order = np.full(len(totals), np.nan), np.argsort(numbers, kind="stable")
    order = order[~np.isnan(totals[order])]
    rates[order[1:]] = np.diff(totals[order]) / np.maximum(np.diff(numbers[order]), 1)
    return rates


def _is_clock(name: Hashable, values: Array) -> bool:
    """Epoch time, in seconds or in any thousandth of them. Bytes can have that size too."""
    is_time = any(1e9 < values[0] / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
    return is_time and _TIME_NAME(str(name)) is not None


def _is_row_number(values: Array, numbers: Array) -> bool:
    """It may have run a little ahead, past records that were refused."""
    ahead = values - numbers
    return bool(ahead.min() >= -1 and ahead.max() <= 2 + numbers.max() / 100 and np.ptp(ahead) < 8)


def _steps(values: Array) -> Array:
    """How often each column rises, and how often it falls."""
    steps = np.zeros((2, values.shape[1]), np.int64)
    _count_steps(values, steps[0], steps[1])
    return steps


@entry
def _count_steps(values: Array, rises: Array, falls: Array) -> None:
    for j in range(values.shape[1]):
        last = np.nan
        for i in range(len(values)):
            rises[j] += values[i, j] > last
            falls[j] += values[i, j] < last
            last = last if math.isnan(values[i, j]) else values[i, j]


@entry
def _differentiate(counters: Array, rows: Array, times: Array, advance: bool) -> None:
    for i in range(len(rows)):
        for counter in counters:
            total, elapsed = rows[i, counter.total], times[i] - counter.time
            if math.isnan(total):
                counter.skipped += advance
                continue
            intervals = 1.0 + counter.skipped
            if elapsed > _GAP * intervals * counter.interval > 0:
                intervals = elapsed / counter.interval
            rows[i, counter.rate] = _rounded((total - counter.last) / intervals)
            if advance:
                if elapsed >= 0:
                    usual = counter.interval or elapsed
                    counter.interval = usual + (min(elapsed, 2 * usual) - usual) / 16
                counter.last, counter.time, counter.skipped = total, times[i], 0.0


@inline
def _rounded(increment: float) -> float:
    """To float32, or the rounding of a large total would pass for noise in a steady rate."""
    return float(np.float32(increment)) if 1e-30 < abs(increment) < 1e30 else increment
