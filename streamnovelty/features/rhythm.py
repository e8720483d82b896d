"""Seasonal adjustment: what a number usually is at this written hour of the day and week.

A number is followed in its row by its adjusted value, which is what the detector sees, and by the
seasonal part that was taken off. That part is relative to the day's median, so the rhythm cannot
absorb a lasting change of level. It is a median over the last three visits, so one odd day leaves
no echo, and what comes at the same hour on two days of three is usual.
"""

import math
import warnings
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import CATEGORY, VECTOR, Field, Fields
from streamnovelty.kernels.compile import Array, entry, inline, inner, record
from streamnovelty.kernels.select import kth_smallest
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.schema.times import utc_offset

DERIVED = 2
ADJUSTED, SEASONAL = 1, 2
"""How far after the number each derived column stands."""
_DAY, _WEEK = 24, 168
# A profile fades in as it takes from this much to twice as much off the error of a simpler one.
_LEAST_SKILL = 0.12
# An hour whose values reach this many times as far as in most hours, as a batch does, is shrunk.
_WIDE_HOUR = 2.0
_STANDING_OUT = 4.0

PROFILE = record(
    means=("f8", (_DAY + _WEEK, 3)),  # each hour's last three, newest first
    reaches=("f8", (_DAY, 3)),  # how far its values lay from that mean
    level="f8",  # the median over the day's hours; NaN until one has ended
    swing="f8",  # their range
    reach="f8",  # their median reach
    errors=("f8", 3),  # of foretelling an hour's mean by the level, the day and the week
    weights=("f8", 2),  # of the day and the week
    phase="f8",  # where in their hour records usually fall
    hours="i8",  # whose errors have been measured
    has_fractions="?",
    hour="i8",
    count="i8",
    hour_mean="f8",
    low="f8",
    high="f8",
)
_UNKNOWN_AT_FIRST = ("means", "reaches", "level")


class Rhythm:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._changes = fields, -1
        self._followed: list[Field] = []
        self._profiles, self._columns = np.zeros(0, PROFILE), np.zeros(0, np.int64)
        # How far the written clock is ahead of the profiles'. NaN takes it from the next record.
        self._lead = self._offset = 0.0

    @property
    def nbytes(self) -> int:
        return PROFILE.itemsize * len(self._fields)

    def fill(self, rows: Array, times: list[float], advance: bool) -> None:
        """Write the derived columns. Without `advance`, each row is taken as the next one."""
        self.follow_fields()
        written = np.empty(len(times))
        for i, time in enumerate(times):
            lead = utc_offset(time) if math.isnan(self._lead) else self._lead
            written[i] = time + utc_offset(time) - lead
            if advance and not math.isnan(time):
                self._lead, self._offset = lead, utc_offset(time)
        _adjust(self._profiles, self._columns, rows, written, advance, np.empty(_DAY))

    def revise(self, rows: Array, times: Array) -> bool:
        """Adjust anew the old values that stood out only because their hour was not yet known.

        The others are left, as the profiles have seen them and would fit them too well.
        """
        again = rows.copy()
        self.fill(again, (times + self._offset).tolist(), False)
        adjusted, level = self._columns + ADJUSTED, self._profiles["level"]
        before, now = (np.abs(each[:, adjusted] - level) for each in (rows, again))
        with warnings.catch_warnings(action="ignore"):  # A field may have no value at all.
            explained = before > _STANDING_OUT * np.maximum(now, np.nanmedian(before, axis=0))
        for columns in (adjusted, self._columns + SEASONAL):
            rows[:, columns] = np.where(explained, again[:, columns], rows[:, columns])
        return bool(explained.any())

    def follow_fields(self) -> None:
        if self._changes == self._fields.changes:
            return
        known = {field: i for i, field in enumerate(self._followed)}
        self._followed = [field for field in self._fields if field.kind not in (CATEGORY, VECTOR)]
        profiles = np.zeros(len(self._followed), PROFILE)
        for name in _UNKNOWN_AT_FIRST:
            profiles[name] = np.nan
        for i, field in enumerate(self._followed):
            if field in known:
                profiles[i] = self._profiles[known[field]]
        self._profiles, self._changes = profiles, self._fields.changes
        self._columns = np.array([field.start for field in self._followed], np.int64)

    def keep_columns(self, kept: Array) -> None:
        """Follow `Fields.pack`, before which `follow_fields` must have been called."""
        self._columns = np.searchsorted(kept, self._columns)
        starts = zip(self._followed, self._columns.tolist(), strict=True)
        self._followed = [field._replace(start=start) for field, start in starts]

    def start_from(self, means: Array, errors: Array) -> None:
        """Take over hourly means that were kept by UTC, and the errors of the three profiles."""
        self.follow_fields()
        self._profiles["means"], self._profiles["errors"], self._lead = means, errors, math.nan
        self._profiles["hours"], self._profiles["has_fractions"] = _DAY, True
        _summarise_all(self._profiles, np.empty(_DAY))

    def to_state(self) -> dict[str, Any]:
        self.follow_fields()
        return {"profiles": to_columns(self._profiles), "clock": [self._lead, self._offset]}

    def restore(self, state: dict[str, Any]) -> None:
        self.follow_fields()
        if any(field.length != 1 + DERIVED for field in self._followed):
            raise StateError("the saved rhythm does not fit the saved fields")
        self._profiles[:] = from_columns(state["profiles"], PROFILE, _UNKNOWN_AT_FIRST)
        if (self._profiles["reach"] < 0).any():
            raise StateError("the saved rhythm is inconsistent")
        self._lead, self._offset = map(float, state["clock"])


@entry
def _adjust(
    profiles: Array, columns: Array, rows: Array, times: Array, advance: bool, scratch: Array
) -> None:
    for i in range(len(rows)):
        for j in range(len(profiles)):
            profile, values = profiles[j], rows[i, columns[j] : columns[j] + 1 + DERIVED]
            if math.isnan(values[0]):
                continue
            hour, phase = profile.hour, profile.phase
            if abs(times[i]) < 1e15:
                hour, phase = int(times[i] // 3600), times[i] % 3600 / 3600
            _deseasonalise(profile, hour, phase, values)
            if advance and abs(times[i]) < 1e15:
                _observe(profile, hour, phase, values[0], scratch)


@inline
def _deseasonalise(profile: np.record, hour: int, phase: float, values: Array) -> None:
    values[ADJUSTED], values[SEASONAL], level = values[0], 0.0, profile.level
    if math.isnan(level):
        return
    before, now = _seasonal(profile, hour - 1), _seasonal(profile, hour)
    rise, next_rise = now - before, _seasonal(profile, hour + 1) - now
    # The lesser slope follows a smooth cycle through the hour, and leaves a step a step.
    slope = max(min(rise, next_rise), 0.0) + min(max(rise, next_rise), 0.0)
    values[SEASONAL] = now + slope * (phase - profile.phase)
    if (
        not profile.has_fractions
    ):  # Counts stay whole, or each would differ a little from all before it.
        values[SEASONAL] = np.rint(values[SEASONAL])
    values[ADJUSTED] -= values[SEASONAL]
    reach = _usual(profile.reaches[hour % _DAY], 0.0)
    if reach > _WIDE_HOUR * profile.reach:
        values[ADJUSTED] = level + (values[ADJUSTED] - level) * (profile.reach / reach)
        values[ADJUSTED] = values[ADJUSTED] if profile.has_fractions else np.rint(values[ADJUSTED])


@inline
def _seasonal(profile: np.record, hour: int) -> float:
    daily, weekly = _forecasts(profile, hour)
    by_day = profile.weights[0] * (daily - profile.level)
    return float(by_day + profile.weights[1] * (weekly - profile.level - by_day))


@inline
def _forecasts(profile: np.record, hour: int) -> tuple[float, float]:
    daily = _usual(profile.means[hour % _DAY], profile.level)
    return daily, _usual(profile.means[_DAY + hour % _WEEK], daily)


@inline
def _usual(visits: Array, fallback: float) -> float:
    if math.isnan(visits[1]):
        return fallback
    a, b, c = visits[0], visits[1], fallback if math.isnan(visits[2]) else visits[2]
    return float(max(min(a, b), min(max(a, b), c)))


@inline
def _observe(profile: np.record, hour: int, phase: float, value: float, scratch: Array) -> None:
    # A late record counts as current. A step back of over a week is a new clock.
    if profile.count == 0 or not profile.hour - _WEEK <= hour <= profile.hour:
        if profile.count and hour > profile.hour:
            _end_hour(profile, scratch)
        profile.hour, profile.count, profile.hour_mean = hour, 0, 0.0
        profile.low = profile.high = value
    profile.count += 1
    profile.has_fractions |= value % 1 != 0
    profile.hour_mean += (value - profile.hour_mean) / profile.count
    profile.low, profile.high = min(profile.low, value), max(profile.high, value)
    profile.phase += (phase - profile.phase) / (profile.count * _DAY if profile.hours else 32)


@inner
def _end_hour(profile: np.record, scratch: Array) -> None:
    hour, mean = profile.hour, profile.hour_mean
    if not math.isnan(profile.means[hour % _DAY, 1]):
        profile.hours += 1
        for i, forecast in enumerate((profile.level, *_forecasts(profile, hour))):
            # The cap keeps a glitch from making all three look equally bad.
            error = min(abs(mean - forecast), 2 * profile.swing)
            profile.errors[i] += (error - profile.errors[i]) / min(profile.hours, _WEEK)
    _push(profile.means[hour % _DAY], mean)
    _push(profile.means[_DAY + hour % _WEEK], mean)
    _push(profile.reaches[hour % _DAY], max(profile.high - mean, mean - profile.low))
    _summarise(profile, scratch)


@inline
def _push(visits: Array, newest: float) -> None:
    visits[0], visits[1], visits[2] = newest, visits[0], visits[1]


@inner
def _summarise(profile: np.record, scratch: Array) -> None:
    profile.level = _median_over_hours(profile.means, scratch)
    profile.reach = _median_over_hours(profile.reaches, scratch)
    if math.isnan(profile.reach):
        profile.reach = 0.0
    low = high = 0.0
    for hour in range(_DAY):
        offset = _usual(profile.means[hour], profile.level) - profile.level
        low, high = offset if offset < low else low, offset if offset > high else high
    profile.swing = high - low
    errors, sureness = profile.errors, profile.hours / (profile.hours + 2)
    for i in range(2):
        best = min(errors[0], errors[i])
        skill = sureness * (1 - errors[i + 1] / best) if best > 0 else 0.0
        profile.weights[i] = min(max(skill / _LEAST_SKILL - 1, 0.0), 1.0)


@inline
def _median_over_hours(visits: Array, scratch: Array) -> float:
    count = 0
    for hour in range(_DAY):
        scratch[count] = _usual(visits[hour], visits[hour, 0])
        count += not math.isnan(scratch[count])
    return kth_smallest(scratch[:count], count // 2) if count else np.nan


@entry
def _summarise_all(profiles: Array, scratch: Array) -> None:
    for profile in profiles:
        _summarise(profile, scratch)
