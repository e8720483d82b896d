"""Times, numbers and incidents as plain data for a view. The view makes the text safe to show."""

import math
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.kernels.compile import Array
from streamnovelty.monitor.ports import Alert
from streamnovelty.novelty.results import FeatureContribution
from streamnovelty.schema.times import TimeReader

_DIGITS = 5
_LONGEST_TEXT = 200
_OTHER_FIELDS = 4
# Below this, in 1973, a number is more likely a count or a time of day than a date.
_FIRST_DATE = 1e8


class Clock:
    """Turns a time into seconds since 1970 if it is a date, and leaves any other as written."""

    def __init__(self, time_format: str | None = None) -> None:
        self._read = TimeReader(time_format)

    def __call__(self, time: Any) -> float | str | None:
        seconds = self.seconds(time)
        if seconds is not None and seconds >= _FIRST_DATE:
            return seconds
        return None if time is None else spell(time, 15)

    def seconds(self, time: Any) -> float | None:
        try:
            return None if time is None else float(self._read(time))
        except InputError:
            return None


def spell(value: Any, digits: int = _DIGITS) -> str:
    if isinstance(value, float):
        whole = len(f"{abs(value):.0f}")
        commas = "," if whole > 5 else ""
        return f"{value:{commas}.{max(digits, whole) if whole < 13 else digits}g}"
    if isinstance(value, bool):
        return str(value).lower()
    text = "missing" if value is None else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def describe_blame(blame: FeatureContribution) -> dict[str, Any]:
    digits = _digits_for(blame)
    expected = "no value" if blame.expected is None else spell(blame.expected, digits)
    if isinstance(blame.value, str) and blame.value == blame.expected:
        expected = "others"  # A vector is known here only by its length.
    return {
        "name": spell(blame.name),
        "value": spell(blame.value, digits),
        "expected": expected,
        "share": round(blame.share, 3),
    }


def rounded(values: Array) -> list[float | None]:
    """Drop the digits that no chart can show. NaN becomes None."""
    digits = _digits(values, 4)
    return [float(f"{v:.{digits}g}") if v == v else None for v in values.tolist()]


def describe_incident(alert: Alert, opening: Alert, clock: Clock) -> dict[str, Any]:
    """The fields are those of its peak, and the neighbours those of its first record."""
    blames, neighbors = alert.explanation.features, opening.explanation.neighbors
    digits = {blame.name: _digits_for(blame) for blame in blames}
    others = [name for near in neighbors[:1] for name in near.values if name not in digits]
    known = {name for near in neighbors for name in near.values}
    compared = [name for name in digits if name in known] + others[:_OTHER_FIELDS]
    return {
        "id": alert.incident,
        "key": alert.key,
        "partition": alert.partition,
        "ending": alert.ending,
        "records": [alert.first_id, alert.last_id],
        "times": [clock(alert.first_time), clock(alert.last_time)],
        "novel": alert.novel_records,
        "peak": round(alert.peak_score, 3),
        "fields": [describe_blame(blame) for blame in blames],
        "compared": [spell(name) for name in compared],
        "neighbors": [
            {
                "age": near.age,
                "time": near.time if (near.time or 0) >= _FIRST_DATE else None,
                "label": None if near.label is None else spell(near.label),
                "values": [spell(near.values.get(n), digits.get(n, _DIGITS)) for n in compared],
            }
            for near in neighbors
        ],
    }


def _digits_for(blame: FeatureContribution) -> int:
    """Enough to show how a value differs from the expected one, whatever their common offset."""
    pair = [x for x in (blame.value, blame.expected) if isinstance(x, float)]
    return _digits(np.array(pair), 2)


def _digits(values: Array, of_spread: int) -> int:
    """The significant digits that leave `of_spread` of them to the values' typical difference."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 2:
        return _DIGITS + 1
    low, high = (float(distinct[i]) for i in (len(distinct) // 4, -1 - len(distinct) // 4))
    shared = math.log10(max(max(abs(low), abs(high)) / (high - low), 1))
    return min(max(_DIGITS, math.ceil(shared) + of_spread), 17)
