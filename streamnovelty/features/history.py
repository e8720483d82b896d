"""A time series' context: each number's recent average, and its departure from its rhythm.

A number is followed in its row by its average over 16 records, the average over 4 records of its
residual against what the hour of the day or week has usually brought, and that residual itself.
"""

import math
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import CATEGORY, VECTOR, Field, Fields
from streamnovelty.kernels.compile import Array, entry, inline, record

DERIVED = 3
RESIDUAL = 3
"""How far after the number its residual stands."""
_SPANS = (16, 4)
# The newest input's weight. A residual's is high, so that one value at the wrong hour shows.
_NEWEST = (1 / 16, 0.4)
_SLOW = 500
# The level and the reach each start from this many values, so that a glitch seeds neither.
_SEEDS = 9
_DAY, _WEEK = 24, 168

TRACK = record(
    seen="i8",
    moves="i8",  # from the level, while there was no reach
    seeds=("f8", _SEEDS),
    level="f8",  # the slow mean
    reach="f8",  # the furthest that values have lately been from it
    errors=("f8", 3),  # of guessing by the level, by the day and by the week
    averages=("f8", 2),
    latest=("f8", (2, 2)),  # the last two inputs of each average, newest first
    hour="i8",
    hour_mean="f8",
    hour_count="i8",
    visits=("f8", (_DAY + _WEEK, 3)),  # each hour's last three means, newest first
)


class History:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._changes = fields, -1
        self._followed: list[Field] = []
        self._tracks, self._columns = np.zeros(0, TRACK), np.zeros(0, np.int64)

    @property
    def nbytes(self) -> int:
        return TRACK.itemsize * len(self._fields)

    def fill(self, rows: Array, times: list[float], advance: bool) -> None:
        """Write the derived columns. Without `advance`, each row is taken as the next one."""
        self.follow_fields()
        _derive(self._tracks, self._columns, rows, np.array(times), advance)

    def follow_fields(self) -> None:
        if self._changes == self._fields.changes:
            return
        known = {field: i for i, field in enumerate(self._followed)}
        self._followed = [field for field in self._fields if field.kind not in (CATEGORY, VECTOR)]
        tracks = np.zeros(len(self._followed), TRACK)
        tracks["visits"] = np.nan
        for i, field in enumerate(self._followed):
            if field in known:
                tracks[i] = self._tracks[known[field]]
        self._tracks, self._changes = tracks, self._fields.changes
        self._columns = np.array([field.start for field in self._followed], np.int64)

    def to_state(self) -> dict[str, Any]:
        self.follow_fields()
        return {name: self._tracks[name].copy() for name in TRACK.names or ()}

    def restore(self, state: dict[str, Any]) -> None:
        self.follow_fields()
        if any(field.length != 1 + DERIVED for field in self._followed):
            raise StateError("the saved history does not fit the saved fields")
        for name in TRACK.names or ():
            self._tracks[name] = state[name]


@entry
def _derive(tracks: Array, columns: Array, rows: Array, times: Array, advance: bool) -> None:
    for i in range(len(rows)):
        for j in range(len(tracks)):
            values = rows[i, columns[j] : columns[j] + 1 + DERIVED]
            if math.isnan(values[0]):
                continue
            if tracks[j].seen < _SEEDS:
                _start(tracks[j], values, advance)
            else:
                _step(tracks[j], values, times[i], advance)


@inline
def _start(track: np.record, values: Array, advance: bool) -> None:
    values[1], values[2], values[RESIDUAL] = values[0], 0.0, 0.0
    if advance:
        track.seeds[track.seen % _SEEDS] = values[0]
        track.seen += 1
        track.level = level = _ranked(track.seeds, _SEEDS // 2)
        track.averages[0] = track.latest[0, 0] = track.latest[0, 1] = level


@inline
def _ranked(values: Array, rank: int) -> float:
    least = np.inf
    for value in values:
        not_above = 0
        for other in values:
            not_above += other <= value
        least = min(least, value) if not_above > rank else least
    return least


@inline
def _follow_reach(track: np.record, move: float) -> None:
    if track.reach > 0:
        track.reach = max(track.reach * (1 - 1 / (4 * _SLOW)), min(move, 1.25 * track.reach))
    elif move > 0:
        track.seeds[track.moves % _SEEDS] = move
        track.moves += 1
        if track.moves % _SEEDS == 0:
            track.reach = 4 * _ranked(track.seeds, _SEEDS // 4)


@inline
def _step(track: np.record, values: Array, time: float, advance: bool) -> None:
    value = values[0]
    level = daily = weekly = track.level
    # A glitch must not linger in the averages. A lasting shift soon widens the reach.
    value = min(max(value, level - 4 * track.reach), level + 4 * track.reach)
    hour = track.hour
    if not math.isnan(time):
        hour = int(time // 3600)
        if track.hour_count and track.hour - _WEEK <= hour < track.hour:
            hour = track.hour  # A late record counts as current. A longer step back is a new clock.
        daily = _usual(track.visits[hour % _DAY], level)
        weekly = _usual(track.visits[_DAY + hour % _WEEK], daily)

    # Whichever guess has been best dominates, so a series with no rhythm loses nothing.
    guesses, errors, total, shift = (level, daily, weekly), track.errors, 0.0, 0.0
    least = min(errors[0], errors[1], errors[2])
    for g in range(3):
        weight = (least / errors[g]) ** 4 if errors[g] > least else 1.0
        total, shift = total + weight, shift + weight * (guesses[g] - level)
    values[RESIDUAL] = residual = value - level - shift / total
    values[1] = _average(track, 0, value, advance)
    values[2] = _average(track, 1, residual, advance)
    if advance:
        track.seen += 1
        _follow_reach(track, abs(values[0] - level))
        track.level = level + (value - level) / min(track.seen, _SLOW)
        for g in range(3):
            errors[g] += (abs(value - guesses[g]) - errors[g]) / _SLOW
        if not math.isnan(time):
            _add_to_hour(track, hour, value)


@inline
def _average(track: np.record, which: int, newest: float, advance: bool) -> float:
    """Past inputs count as medians of three, so that a lone spike is novel once, with no echo."""
    latest, average = track.latest[which], track.averages[which]
    average += (_median(newest, latest[0], latest[1]) - average) / _SPANS[which]
    if advance:
        track.averages[which], latest[0], latest[1] = average, newest, latest[0]
    return float(average + (newest - average) * _NEWEST[which])


@inline
def _usual(visits: Array, fallback: float) -> float:
    """A median of three, so that one odd day leaves no echo on the next."""
    if math.isnan(visits[1]):
        return fallback
    return _median(visits[0], visits[1], fallback if math.isnan(visits[2]) else visits[2])


@inline
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inline
def _add_to_hour(track: np.record, hour: int, value: float) -> None:
    if hour != track.hour:
        if track.hour_count and hour > track.hour:
            for slot in (track.hour % _DAY, _DAY + track.hour % _WEEK):
                visits = track.visits[slot]
                visits[0], visits[1], visits[2] = track.hour_mean, visits[0], visits[1]
        track.hour, track.hour_mean, track.hour_count = hour, 0.0, 0
    track.hour_count += 1
    track.hour_mean += (value - track.hour_mean) / track.hour_count
