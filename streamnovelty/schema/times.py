"""Times, however they are spelt, as seconds since 1970. A time without a zone is UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import msgspec
import numpy as np
from dateutil import parser

from streamnovelty.errors import InputError

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS_2000_TO_2050 = (36_526, 54_789)
# Seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
_LARGEST_COUNT = 10**11
_LONGEST = 80
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?")
_COMPACT = re.compile(r"(?:199|20\d)\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")
# `fromisoformat` misreads a fraction of a minute, and takes any character for the T.
_SAFE_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?![.,])|$)").match
_OTHER_ISO = re.compile(r"\d{4}-?(?:w\d\d(?:-?\d)?|\d{3}|\d\d-?\d\d)(?:t[\d:.,z+-]+)?")
_ZONE = r"(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>[01]\d):?(?P<minutes>[0-5]\d)?)?(?: utc)?"
_TIME_OF_DAY = re.compile(
    r"(?:^|[ t_:]|-(?=\d\d:\d\d:))(?P<hour>\d\d?):(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*{_ZONE}"
)
_ZONED_DAY = re.compile(rf"(?P<day>\d{{4}}-\d\d-\d\d)(?=[ +z]) ?{_ZONE}")
_DAY_AND_MONTH = re.compile(r"\D*(\d\d?)([-/ .])(\d\d?)\2(\d+)")
_DOUBTFUL_FORMS = {
    re.compile(r"(?:t|(?:^| )(?=\d\d?:))\d\d?(?::\d\d)?[.,]\d"): "a fraction of a minute or hour",
    re.compile(r"^\d{4}-\d\d-\d\d-\d\d:\d\d$"): "either a time of day or an offset after its date",
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WHOLE_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:19|20)\d\d"
    rf"|\d\d?/\d\d?/\d\d|\d\d?[-/ ]{_MONTH}[-/ ]\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})(?:$|,?[t :]\d\d?:?\d\d|z$|\+\d)",
    re.IGNORECASE,
)
_TIME_START = re.compile(r"\d{1,4}[-/.:]\d|\d{1,2}[ -][A-Za-z]{3}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")


class AmbiguousDate(InputError):
    """A date can be read in two ways. More like it will follow, until a format is given."""


class ZonedSeconds(float):
    """Seconds since 1970, with the UTC offset that the time was written in.

    Arithmetic and `float()` give a plain float, which is what msgspec needs to encode it.
    """

    __slots__ = ("utc_offset",)
    utc_offset: float


def is_date(text: str) -> bool:
    """Whether text is surely a date, with or without a time of day."""
    return _WHOLE_DATE.match(text) is not None


def could_be_time(text: str) -> bool:
    """Whether text that is no number starts as a date or a time of day does."""
    return _TIME_START.match(text) is not None or is_date(text)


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
            if not _SAFE_ISO(value):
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
    except InputError:
        raise
    except (ValueError, TypeError, ArithmeticError, re.error):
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
    compact: bool = False

    def __call__(self, value: Any) -> float:
        if not self.started and self.time_format is None:
            _refuse_spreadsheet_day(value)
            self.compact = _compact_date(value) is not None
        if self.compact:
            value = _compact_date(value) or value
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


def _compact_date(value: Any) -> datetime | None:
    is_short = isinstance(value, str) or (isinstance(value, int) and 0 < value < 10**14)
    if is_short and _COMPACT.fullmatch(digits := str(value)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
    return None


def _proven_order(text: str) -> bool | None:
    if (match := _DAY_AND_MONTH.match(text)) and match[2] != ".":
        return True if int(match[1]) > 12 else False if int(match[3]) > 12 else None
    return None


def _spelt(original: str, day_first: bool | None) -> float:
    text = original.strip().lower()
    if len(text) > _LONGEST:
        raise ValueError
    if _NUMBER.fullmatch(text):
        return _counted(int(text) if text.isdigit() else float(text))
    for form, meaning in _DOUBTFUL_FORMS.items():
        if form.search(text):
            raise InputError(f"{original!r} has {meaning}; --time-format says how to read it")
    if _OTHER_ISO.fullmatch(text):
        return to_seconds(parser.isoparse(text.upper()))
    seconds = offset = 0.0
    if clock := _TIME_OF_DAY.search(text):
        offset = _written_offset(clock)
        seconds = _since_midnight(clock)
        text = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
    elif zoned := _ZONED_DAY.fullmatch(text):
        text, offset = zoned["day"], _written_offset(zoned)
    if (midnight := _midnight(text, day_first) if text or not clock else 0.0) is None:
        raise AmbiguousDate(
            f"in {original!r} the day may come first or the month; say which with --time-format, "
            f"as in --time-format {_example(original)!r} for the day first"
        )
    return _zoned(midnight + seconds - offset, offset)


@lru_cache(maxsize=1024)
def _midnight(day: str, day_first: bool | None) -> float | None:
    """None if the day and month may be either way round. dateutil is slow, but days repeat."""
    order = _DAY_AND_MONTH.match(day)
    if order:
        one, other = int(order[1]), int(order[3])
        # Nobody who writes dates with points puts the month first.
        day_first = True if order[2] == "." else day_first
        if day_first is None and one != other and max(one, other) <= 12:
            return None
        day_first = one > 12 if day_first is None else day_first
    # dateutil fills in what the text lacks, which two defaults show up.
    first, second = (
        parser.parse(day, default=default, dayfirst=bool(order and day_first), ignoretz=True)
        for default in (datetime(1972, 1, 1, 1), datetime(1976, 3, 1, 2))
    )
    # It also turns a date round that does not fit the order asked for.
    fits = not order or first.day == (one if day_first else other)
    if not fits or first.date() != second.date() or (first.hour, second.hour) != (1, 2):
        raise ValueError
    return datetime(first.year, first.month, first.day, tzinfo=UTC).timestamp()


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


def _example(text: str) -> str:
    """The `strptime` format of this text, with the day first."""
    text, halves = re.subn(r"(?i)[ap]m", "%p", text.strip())
    text = re.sub(r"(?<=:\d\d)( ?)(Z|[+-]\d\d:?\d\d)$", r"\1%z", text)
    year, hour = "%Y" if re.match(r"(\D*\d+){2}\D\d{4}", text) else "%y", "%I" if halves else "%H"
    codes = iter(("%d", "%m", year, hour, "%M", "%S", "%f"))
    return re.sub(r"\d+", lambda digits: next(codes, digits[0]), text)
