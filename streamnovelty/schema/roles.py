"""Takes records apart into features, label and time."""

from typing import Any

import msgspec
import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.schema.names import Columns, open_object, scalar
from streamnovelty.schema.stamps import day_and_clock, find_stamps, is_still_stamp
from streamnovelty.schema.times import TimeReader
from streamnovelty.schema.values import Category, Record, as_text, is_gap

PATIENCE = 10
"""A time field is looked for in this many first records, since the very first may lack it.

It is looked for again whenever so many in a row have had no readable time."""

Parts = tuple[Record, Any, Any, float | None]
"""The features, the label, the time as it was written, and the time in seconds."""


class Roles:
    """What each field of one key's records is for."""

    __slots__ = ("_nests", "clock", "columns", "halves", "patience", "stamps", "untimed")

    def __init__(self, columns: Columns, time_format: str | None = None) -> None:
        self.columns = columns
        self.clock = TimeReader(time_format)
        self.patience, self.untimed = PATIENCE, 0
        self._adopt([], [])

    @property
    def time_fields(self) -> list[str]:
        """One field, a date and a time of day, or none."""
        named = self.columns.names.time
        return [named] if named is not None else self.halves or self.stamps[:1]

    @property
    def all_features(self) -> bool:
        """Whether `split` would hand back every record as it is."""
        return self.columns.idle and not (self.patience or self.stamps)

    def split(self, record: Record, strict: bool) -> Parts:
        """If `strict`, the model uses times, so that an unreadable one is an error."""
        record, layout = self.columns.locate(record)
        features = record.copy()
        for field in layout.named:
            del features[field]
        for field in layout.text:
            value = features[field]
            if isinstance(value, str | int | float | np.number) and value == value:
                features[field] = Category(as_text(value)) or None
        label = None if layout.label is None else scalar(record, layout.label)
        if label is not None and not isinstance(label, str | int | float):
            label = str(label)
        if self.patience:
            self._look_for_stamps(features)
        for nest in self._nests:
            if isinstance(features.get(nest), dict):
                features = open_object(features, nest)
        stamps = {}
        for field in self.stamps:
            if field in features and is_still_stamp(field, features[field]):
                stamps[field] = features.pop(field)
        if self.columns.names.time is not None:
            time = scalar(record, layout.time)
        elif self.halves:
            day, clock = (scalar(stamps, field) for field in self.halves)
            time = None if day is None or clock is None else f"{day} {clock}"
        else:
            time = scalar(stamps, self.stamps[0]) if stamps else None
        if type(time) is str and is_gap(time):
            time = None
        if time is not None:
            try:
                seconds, self.untimed = self.clock(time), 0
                return features, label, time, seconds
            except InputError as error:
                if strict:
                    self._miss_time()
                    fields = " and ".join(map(repr, self.time_fields))
                    raise type(error)(f"{fields}: {error}") from error
        if strict or self.stamps:
            self._miss_time()
        return features, label, time, None

    def to_state(self) -> dict[str, Any]:
        found = {"stamps": self.stamps, "halves": self.halves, "patience": self.patience}
        return {**found, "untimed": self.untimed, "clock": msgspec.to_builtins(self.clock)}

    def restore(self, state: dict[str, Any]) -> None:
        self._adopt(list(map(str, state["stamps"])), list(map(str, state.get("halves", ()))))
        self.patience, self.untimed = int(state["patience"]), int(state.get("untimed", 0))
        self.clock = msgspec.convert(state["clock"], TimeReader)

    def _miss_time(self) -> None:
        self.untimed += 1
        if self.untimed % PATIENCE == 0 and self.columns.names.time is None:
            self.patience = self.patience or 1

    def _look_for_stamps(self, features: Record) -> None:
        stamps = find_stamps(features, self.clock.time_format)
        if stamps:
            self._adopt(list(stamps), day_and_clock(stamps, self.clock.time_format))
        self.patience = 0 if stamps or self.columns.names.time is not None else self.patience - 1

    def _adopt(self, stamps: list[str], halves: list[str]) -> None:
        """`stamps` are the fields found to hold times. None of them is a feature."""
        self.stamps, self.halves = stamps, halves
        paths = [str(field).split(".") for field in stamps]
        self._nests = [".".join(path[:end]) for path in paths for end in range(1, len(path))]
