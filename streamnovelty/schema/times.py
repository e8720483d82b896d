"""Times, however they are spelt, as seconds since 1970. A time without a zone is UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from streamnovelty.errors import InputError

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS_2000_TO_2050 = (36_526, 54_789)
# Seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
_LARGEST_COUNT = 10**11
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_LONGEST = 80
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_TIME_OF_DAY = re.compile(
    r"(?:^|[ t_:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>[0-5]\d)?)?(?: utc)?"
)


class AmbiguousDate(InputError):
    """A date can be read in two ways. More like it will follow, until a format is given."""


class ZonedSeconds(float):
    """Seconds since 1970, with the UTC offset that the time was written in.

    Arithmetic and `float()` give a plain float, which is what msgspec needs to encode it.
    """

    __slots__ = ("utc_offset",)
    utc_offset: float


def utc_offset(seconds: float) -> float:
    """The seconds to add to a result of `to_seconds` to get the clock time as it was written."""
    return seconds.utc_offset if type(seconds) is ZonedSeconds else 0.0


def to_seconds(value: Any, time_format: str | None = None, day_first: bool | None = None) -> float:
    """Read a datetime, date, `np.datetime64`, epoch number or text, or raise InputError.

    `time_format` is a `strptime` format, or the unit of numbers: s, ms, us, ns, or excel for a
    spreadsheet's days. Without it a number's size gives its unit. `utc_offset` reads the written
    offset from the result, which can be passed in again without losing it.
    """
    if time_format is None and type(value) in (float, int) and abs(value) < _LARGEST_COUNT:
        return float(value)
    if type(value) is ZonedSeconds:
        return value
    try:
        if time_format is not None and not isinstance(value, date | np.datetime64):
            return _formatted(value, time_format)
        if isinstance(value, str):
            if value[4:5] != "-":
                return _spelt(value, day_first)
            try:
                value = datetime.fromisoformat(value)
            except ValueError:
                return _spelt(value, day_first)
        if isinstance(value, datetime):
            if value.tzinfo:
                offset = value.utcoffset()
                return _zoned(value.timestamp(), offset.total_seconds() if offset else 0.0)
            seconds = (value - _EPOCH).total_seconds()
        elif isinstance(value, float | int | Real | Decimal) and not isinstance(value, bool):
            return _counted(value)
        elif isinstance(value, date):
            seconds = float((value - _EPOCH.date()).days * _DAY)
        elif isinstance(value, np.datetime64):
            seconds = float(
                (value.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            )
        else:
            raise ValueError
        if seconds == seconds:  # NaT gives NaN.
            return seconds
    except AmbiguousDate:
        raise
    except (ValueError, TypeError, OverflowError, re.error):
        pass
    shown = repr(value)[:_LONGEST] if not isinstance(value, int) or abs(value) < 1e30 else "it"
    if time_format is not None:
        raise InputError(f"{shown} does not match --time-format {time_format!r}")
    raise InputError(f"{shown} is not a time; --time-format names an unusual spelling")


class TimeReader(msgspec.Struct):
    """`to_seconds` for one stream, whose earlier times explain its later ones.

    After 13/02/2024, 01/03/2024 is in March. If the first time is a number like 20240131, all are
    dates. A checkpoint keeps these fields.
    """

    time_format: str | None = None
    day_first: bool | None = None
    started: bool = False

    def __call__(self, value: Any) -> float:
        if not self.started and self.time_format is None:
            _refuse_spreadsheet_day(value)
            self.time_format = _compact_format(value)
        seconds = to_seconds(value, self.time_format, self.day_first)
        self.started = True
        if self.day_first is None and type(value) is str and value[4:5] != "-":
            self.day_first = None if self.time_format else _proven_order(value)
        return seconds


def _zoned(seconds: float, offset: float) -> float:
    if not offset:
        return seconds
    zoned = ZonedSeconds(seconds)
    zoned.utc_offset = offset
    return zoned


def _counted(number: Any) -> float:
    for per_second in _PER_SECOND.values():
        if abs(number) < _LARGEST_COUNT * per_second:
            return float(number / per_second)
    raise ValueError


def _formatted(value: Any, time_format: str) -> float:
    if time_format in _PER_SECOND or time_format == "excel":
        if time_format == "excel":
            seconds = round((float(value) - _EXCEL_EPOCH) * _DAY, 3)
        else:
            seconds = float(value) / _PER_SECOND[time_format]
        if isinstance(value, bool) or not abs(seconds) < _LARGEST_COUNT:
            raise ValueError
        return seconds
    return to_seconds(datetime.strptime(str(value).strip(), time_format))


def _refuse_spreadsheet_day(value: Any) -> None:
    first, last = _EXCEL_DAYS_2000_TO_2050
    with suppress(TypeError, OverflowError):
        if (not isinstance(value, str) or _NUMBER.fullmatch(value)) and first <= float(
            value
        ) < last:
            raise AmbiguousDate(
                f"the time {value} may count a spreadsheet's days, or seconds; "
                "say which with --time-format excel or --time-format s"
            )


def _compact_format(value: Any) -> str | None:
    if isinstance(value, str) or (isinstance(value, int) and 0 < value < 10**14):
        digits = str(value)
        if digits.isdigit() and "1990" <= digits[:4] < "2100" and len(digits) in _COMPACT:
            with suppress(ValueError):
                datetime.strptime(digits, _COMPACT[len(digits)])
                return _COMPACT[len(digits)]
    return None


def _proven_order(text: str) -> bool | None:
    if match := re.match(r"\D*(\d\d?)[-/ ](\d\d?)[-/ ]\d", text):
        return True if int(match[1]) > 12 else False if int(match[2]) > 12 else None
    return None


def _spelt(original: str, day_first: bool | None) -> float:
    text = original.strip().lower()
    if len(text) > _LONGEST:
        raise ValueError
    if _NUMBER.fullmatch(text):
        return _counted(int(text) if text.isdigit() else float(text))
    if re.match(r"\d{8}t", text):
        return to_seconds(datetime.fromisoformat(text.upper()))
    seconds = offset = 0.0
    if clock := _TIME_OF_DAY.search(text):
        offset = _written_offset(clock)
        seconds = _since_midnight(clock) - offset
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
        if not text.strip():
            return _zoned(seconds, offset)
    parts = re.findall(
        r"\d+|[^\W\d]+", _WEEKDAY.sub("", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    )
    year, month, day = _calendar(parts, "." in text, day_first, original)
    if len(year) not in (2, 4):
        raise ValueError
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    midnight = datetime(century + int(year), month, day, tzinfo=UTC).timestamp()
    return _zoned(midnight + seconds, offset)


def _since_midnight(clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or minute > 59 or second >= 61:
        raise ValueError
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    return hour * 3600 + minute * 60 + second


def _written_offset(clock: re.Match[str]) -> float:
    offset = int(clock["hours"] or 0) * 3600.0 + int(clock["minutes"] or 0) * 60
    return -offset if clock["sign"] == "-" else offset


def _calendar(
    parts: list[str], dotted: bool, day_first: bool | None, original: str
) -> tuple[str, int, int]:
    """The year as written, the month and the day."""
    if len(parts) == 2 and len(parts[0]) == 4 and not dotted:
        parts = [*parts, "1"]
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return first, _month(second), int(third)
    if not first.isdigit():
        return third, _month(first), int(second)
    # Nobody who writes dates with points puts the month first.
    if not second.isdigit() or dotted:
        return third, _month(second), int(first)
    one, other = int(first), int(second)
    if day_first is None and one != other and max(one, other) <= 12:
        raise AmbiguousDate(
            f"in {original!r} the day may come first or the month; say which with --time-format, "
            f"as in --time-format {_example(original, len(third))!r} for the day first"
        )
    if day_first is None:
        day_first = one > 12
    return (third, other, one) if day_first else (third, one, other)


def _month(word: str) -> int:
    if word.isdigit():
        return int(word)
    return [len(word) >= 3 and name.startswith(word) for name in _MONTHS].index(True) + 1


def _example(text: str, year_digits: int) -> str:
    """The `strptime` format of this text, with the day first."""
    text, halves = re.subn(r"(?i)[ap]m", "%p", text.strip())
    text = re.sub(r"(?<=:\d\d)( ?)(Z|[+-]\d\d:?\d\d)$", r"\1%z", text)
    year, hour = "%Y" if year_digits == 4 else "%y", "%I" if halves else "%H"
    codes = iter(("%d", "%m", year, hour, "%M", "%S", "%f"))
    return re.sub(r"\d+", lambda digits: next(codes, digits[0]), text)
