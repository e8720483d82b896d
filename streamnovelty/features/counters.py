"""Row numbers, running totals and clocks: every value is new, and only an absurd one is news."""

from collections.abc import Iterable

import numpy as np

from streamnovelty.features.fields import NUMBER, QUOTED, Field
from streamnovelty.features.scale import AXIS
from streamnovelty.kernels.compile import Array


def find_counters(known: Iterable[Field], rows: Array) -> list[Field]:
    numbers = [field for field in known if field.kind in (NUMBER, QUOTED)]
    steps = np.diff(rows[:, [field.start for field in numbers]], axis=0)
    ups, downs = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    busy = 2 * ups >= np.maximum((steps == steps).sum(axis=0), 8)
    counters = []
    for i in np.flatnonzero((ups > 0) & (50 * downs <= ups)):
        values = rows[:, numbers[i].start]
        low, high = np.nanmin(values), np.nanmax(values)
        # A measurement that happens to be rising is neither whole nor of a timestamp's size.
        counts = busy[i] and (low > 1e9 or not np.nan_to_num(values % 1).any())
        # A clock may be coarser than the records, in seconds or in any thousandth of them.
        ticks = any(1e9 < low / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9)) and high < 1.001 * low
        if counts or ticks:
            counters.append(numbers[i])
    return counters


def fit_guards(counters: list[Field], rows: Array) -> Array:
    """Axes that read 0 from a reset up to more than a frozen model will see counted."""
    guards = np.zeros(len(counters), AXIS)
    guards["source"] = [field.start for field in counters]
    values = rows[:, guards["source"]]
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    span = high - low
    floor, ceiling = np.minimum(low, 0) - 100 * span, 1e4 * np.abs(high) + 1e8 * span
    guards["centre"], guards["gain"] = (floor + ceiling) / 2, 0.01 / span
    guards["jump"] = (floor - ceiling) / 2 * guards["gain"]
    return guards


def outgrown(old: Array, new: Array) -> bool:
    """Whether a counter is nearing the ceiling of its guard among the `old` axes."""
    return bool((new["centre"] > 300 * old["centre"])[old["jump"] < 0].any())
