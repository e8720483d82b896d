"""The numeric features of raw records, as columns that can be drawn."""

from itertools import chain
from typing import Any

import numpy as np

from streamnovelty.kernels.compile import Array
from streamnovelty.monitor.ports import Record
from streamnovelty.schema.flatten import flatten
from streamnovelty.schema.names import Columns, Names
from streamnovelty.schema.numbers import sure_spelling
from streamnovelty.schema.roles import PATIENCE, Roles

_LARGEST = 1e300


def flat(records: list[Record]) -> list[Any]:
    """Give nested fields their dotted names. Records without any are not copied."""
    kinds = set(map(type, chain.from_iterable(map(dict.values, records))))
    if kinds <= {float, int, bool, str, type(None)}:
        return records
    return [dict(flatten(record)) for record in records]


class Signals:
    """The first `limit` features that hold a number. A name's place in `names` is its column."""

    def __init__(self, roles: Names, time_format: str | None, limit: int) -> None:
        self.names: list[str] = []
        self._limit = limit
        self._roles = Roles(Columns(roles), time_format)
        self._named = [name.casefold() for _, name in roles.given()]

    def read(self, records: list[Record]) -> Array:
        """Return a row for each of some `flat` records, with NaN where it has no number."""
        if len(self.names) < self._limit:
            self._discover(records)
        columns = [[record.get(name) for record in records] for name in self.names]
        values = np.array([_numbers(column) for column in columns], float)
        values[~(np.abs(values) <= _LARGEST)] = np.nan
        return values.reshape(len(self.names), len(records)).T

    def _discover(self, records: list[Record]) -> None:
        if self._roles.patience:
            for record in records[:PATIENCE]:
                self._roles.split(record, strict=False)
        known = {*self.names, *self._roles.stamps}
        for name in dict.fromkeys(chain.from_iterable(records)):
            if name in known or len(self.names) == self._limit or self._has_role(name):
                continue
            if any(_number(record.get(name)) is not None for record in records):
                self.names.append(name)

    def _has_role(self, name: str) -> bool:
        path = f"{name}.".casefold()
        return any(path.startswith((f"{named}.", f"{named}[")) for named in self._named)


def _numbers(column: list[Any]) -> list[Any]:
    if set(map(type, column)) <= {float}:
        return column
    return list(map(_number, column))


def _number(value: Any) -> float | None:
    if type(value) is str and (found := sure_spelling(value.strip())):
        value = found.under(".")
    return value if isinstance(value, float | int) and abs(value) <= _LARGEST else None
