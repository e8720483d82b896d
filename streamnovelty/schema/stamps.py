"""Finds the fields of a record that hold times, by their names and values."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.schema.numbers import sure_spelling
from streamnovelty.schema.times import AmbiguousDate, TimeReader
from streamnovelty.schema.values import Record, is_gap, is_present

# A number can also be a duration or a temperature, so it needs a telling name, and unless that
# name is beyond doubt, a value that means a date in this century.
_SURE_NAME = re.compile(r"(.*[\W_])?(time[ _]?stamp|date[ _]?time)([\W_].*)?|ts", re.IGNORECASE)
_LIKELY_NAME = re.compile(r"t|date|epoch|(event|unix|log)?[ _]?time|.*_(at|ts)", re.IGNORECASE)
_YEAR = re.compile(r"20\d\d")
_CENTURY = (946_684_800, 4_102_444_800)
_DAY_ALONE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}")
_CLOCK_ALONE = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_DEEPEST = 3


def find_stamps(record: Record, time_format: str | None) -> dict[str, Any]:
    """Return the times by their dotted names, the most likely to be the record's own first."""
    found = [
        (-rank, depth, name, value)
        for name, rank, depth, value in _leaves(record, "", 0)
        if _is_stamp(rank, value, time_format)
    ]
    return {name: value for _, _, name, value in sorted(found, key=lambda stamp: stamp[:2])}


def is_still_stamp(name: str, value: Any) -> bool:
    """A field that was taken for a time only by its value is a feature if that value changes."""
    if _name_rank(name) or not is_present(value) or is_gap(text := str(value)):
        return True
    return _YEAR.search(text) is not None and not _is_number(value)


def day_and_clock(stamps: dict[str, Any], time_format: str | None) -> list[str]:
    """Return the two fields over which the first of `stamps` is spread, if it is."""
    if time_format is not None and not re.search("%[HI]", time_format):
        return []
    halves = [
        name
        for form in (_DAY_ALONE, _CLOCK_ALONE)
        for name in [name for name, value in stamps.items() if form.fullmatch(str(value))][:1]
    ]
    return halves if len(halves) == 2 and next(iter(stamps)) in halves else []


def _leaves(record: Record, prefix: str, depth: int) -> Iterator[tuple[str, int, int, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            if depth < _DEEPEST:
                yield from _leaves(value, f"{prefix}{name}.", depth + 1)
        elif (rank := _name_rank(name)) or type(value) is not float:
            yield f"{prefix}{name}" if prefix else name, rank, depth, value


def _is_stamp(rank: int, value: Any, time_format: str | None) -> bool:
    if not isinstance(value, str | int | float | date | np.generic) or value != value:
        return False
    if _is_number(value):
        return rank == 2 or (rank == 1 and _CENTURY[0] < _seconds(value, time_format) < _CENTURY[1])
    # A date in a spelling that needs a format is still a date, and the error will say so.
    if rank and isinstance(value, str) and re.search(r"\d[-/.:]\d", value):
        return True
    # Without a telling name, "12:30" may be a duration and "1.2.10" a version.
    return _YEAR.search(str(value)) is not None and _seconds(value, time_format) >= _CENTURY[0]


def _seconds(value: Any, time_format: str | None) -> float:
    try:
        return TimeReader(time_format)(value)
    except AmbiguousDate:
        return _CENTURY[0]
    except InputError:
        return 0


@lru_cache(maxsize=4096)
def _name_rank(name: str) -> int:
    """A dotted name ranks as its last part does, so that flattening a record changes nothing."""
    last = str(name).rpartition(".")[2]
    return 2 if _SURE_NAME.fullmatch(last) else 1 if _LIKELY_NAME.fullmatch(last) else 0


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return sure_spelling(value.strip()) is not None
    return not isinstance(value, date | np.datetime64)
