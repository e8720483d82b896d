"""Takes records apart into features, label and time, and finds the time field if none is named."""

import re
from datetime import date
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from streamnovelty.errors import InputError, SettingsError
from streamnovelty.features.times import AmbiguousDate, TimeReader
from streamnovelty.monitor.columns import Columns, as_text, scalar
from streamnovelty.monitor.ports import Record

PATIENCE = 10
"""A time field is looked for in this many first records, since the very first may lack it."""

# A number can also be a duration or a temperature, so it needs a telling name, and unless that
# name is beyond doubt, a value that means a date in this century.
_SURE_NAME = re.compile(r"(.*[\W_])?(time[ _]?stamp|date[ _]?time)([\W_].*)?|ts", re.IGNORECASE)
_LIKELY_NAME = re.compile(r"t|date|epoch|(event|unix|log)?[ _]?time|.*_(at|ts)", re.IGNORECASE)
_YEAR = re.compile(r"20\d\d")
_CENTURY = (946_684_800, 4_102_444_800)


class Parts(msgspec.Struct, gc=False):
    features: Record
    label: Any
    time: Any
    """As it was written."""
    seconds: float | None


class Roles:
    """What each field of one key's records is for."""

    __slots__ = ("clock", "columns", "patience", "stamps")

    def __init__(self, columns: Columns, time_format: str | None = None) -> None:
        self.columns = columns
        self.clock = TimeReader(time_format)
        self.stamps: list[str] = []
        """Fields found to hold times. None is a feature; the first is the time, unless named."""
        self.patience = PATIENCE

    def split(self, record: Record, strict: bool) -> Parts:
        """If `strict`, the model uses times, so that an unreadable one is an error."""
        record, layout = self.columns.locate(record)
        features = record.copy()
        for field in layout.named:
            del features[field]
        for field in layout.text:
            if isinstance(value := features[field], int | float | np.number) and value == value:
                features[field] = as_text(value)
        if self.patience:
            self._look_for_stamps(features)
        time_field = layout.time
        if self.stamps:
            for field in self.stamps:
                features.pop(field, None)
            if self.columns.names.time is None:
                time_field = self.stamps[0]
        label = None if layout.label is None else scalar(record, layout.label)
        if label is not None and not isinstance(label, str | int | float):
            label = str(label)
        time = seconds = None
        if time_field is not None and (time := scalar(record, time_field)) is not None:
            try:
                seconds = self.clock(time)
            except InputError as error:
                if strict:
                    # Refusing ambiguous dates one by one would lose a third of a sound file.
                    kind = SettingsError if isinstance(error, AmbiguousDate) else InputError
                    raise kind(f"{time_field!r}: {error}") from error
        return Parts(features, label, time, seconds)

    def to_state(self) -> dict[str, Any]:
        clock = msgspec.to_builtins(self.clock)
        return {"stamps": self.stamps, "patience": self.patience, "clock": clock}

    def restore(self, state: dict[str, Any]) -> None:
        self.stamps = [str(field) for field in state["stamps"]]
        self.patience = int(state["patience"])
        self.clock = msgspec.convert(state["clock"], TimeReader)

    def _look_for_stamps(self, features: Record) -> None:
        suspects = [f for f, value in features.items() if type(value) is not float or _name_rank(f)]
        stamps = [field for field in suspects if self._is_stamp(field, features[field])]
        self.stamps = sorted(stamps, key=lambda field: -_name_rank(field))
        named = self.columns.names.time is not None
        self.patience = 0 if stamps or named else self.patience - 1

    def _is_stamp(self, name: str, value: Any) -> bool:
        if not isinstance(value, str | int | float | date | np.generic) or value != value:
            return False
        rank = _name_rank(name)
        if _is_number(value):
            return rank == 2 or (rank == 1 and _CENTURY[0] < self._seconds(value) < _CENTURY[1])
        # A date in a spelling that needs a format is still a date, and the error will say so.
        if rank and isinstance(value, str) and re.search(r"\d[-/.:]\d", value):
            return True
        # Without a telling name, "12:30" may be a duration and "1.2.10" a version.
        return self._seconds(value) >= _CENTURY[0] and _YEAR.search(str(value)) is not None

    def _seconds(self, value: Any) -> float:
        try:
            return TimeReader(self.clock.time_format)(value)
        except AmbiguousDate:
            return _CENTURY[0]
        except InputError:
            return 0


@lru_cache(maxsize=4096)
def _name_rank(name: str) -> int:
    return 2 if _SURE_NAME.fullmatch(str(name)) else 1 if _LIKELY_NAME.fullmatch(str(name)) else 0


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
