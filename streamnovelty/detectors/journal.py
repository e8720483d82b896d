"""A snapshot of a model and the calls since, from which it can be made again."""

import contextlib
import operator
import pickle
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np

from streamnovelty.errors import RecordError
from streamnovelty.features.fields import Fields
from streamnovelty.features.tables import Table

Rows = Table | Sequence[Any]

# The calls may take up this share of the model's own size, so a snapshot's cost is spread thinly.
_SHARE, _LEAST_ROOM = 1 / 8, 16_384
_BYTES_PER_CALL, _BYTES_PER_VALUE = 100, 55
_PLAIN = frozenset({float, int, bool, str, type(None)})
_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, type(None)})
_SCALARS = _PLAIN | _NUMBERS


class Journal:
    """One append records a call, so the journal is whole wherever the caller is interrupted.

    The caller may reuse its containers, so records are copied. Each `add` returns the journal, or
    None if the call does not fit and the next must start another.
    """

    def __init__(self, snapshot: Any, model_bytes: int, fields: Fields) -> None:
        self.snapshot, self._room = snapshot, room_beside(model_bytes)
        # With fewer columns than this left, the snapshot would outweigh the model.
        self._fields, self._fewest_columns = fields, fields.width // 2
        self._calls: list[tuple[Any, ...]] = []

    def add(self, call: Callable[..., Any], *arguments: Any) -> Self | None:
        return self._kept((call, *arguments), 0)

    def add_record(self, call: Callable[..., Any], x: Any, y: Any, t: Any) -> Self | None:
        if type(x) is dict and _NUMBERS.issuperset(map(type, x.values())):
            x, size = x.copy(), _BYTES_PER_VALUE * len(x)
        else:
            x, size = _copied(x)
        return self._kept((call, x, y, t), size)

    def add_rows(self, call: Callable[..., Any], rows: Rows, y: Any, t: Any) -> Self | None:
        size = _BYTES_PER_VALUE * len(t or y or ())
        if isinstance(rows, Table):
            rows = rows._replace(values=rows.values.copy())
            return self._kept((call, rows, y, t), size + rows.values.nbytes)
        if _are_plain(rows):
            packed = pickle.dumps(rows)
            return self._kept((_unpickling, call, packed, y, t), size + len(packed))
        rows, own = _copied(list(rows))
        return self._kept((call, rows, y, t), size + own)

    def replay(self, model: Any) -> None:
        """Make the calls again. One that refused a record refuses it again."""
        for call, *arguments in self._calls:
            with contextlib.suppress(RecordError):
                call(model, *arguments)

    def _kept(self, call: tuple[Any, ...], size: int) -> Self | None:
        self._room -= size + _BYTES_PER_CALL
        if self._room < 0 or self._fields.width < self._fewest_columns:
            return None
        self._calls.append(call)
        return self


def room_beside(model_bytes: int) -> int:
    return max(int(_SHARE * model_bytes), _LEAST_ROOM)


def _are_plain(rows: Sequence[Any]) -> bool:
    """Whether they are flat dicts of Python's own values, for which a pickle is the best copy."""
    values = chain.from_iterable(map(dict.values, rows))
    return set(map(type, rows)) == {dict} and _PLAIN.issuperset(map(type, values))


def _unpickling(model: Any, call: Callable[..., Any], rows: bytes, y: Any, t: Any) -> None:
    call(model, pickle.loads(rows), y, t)


def _copied(value: Any) -> tuple[Any, int]:
    """A copy of the containers, which shares what they hold, and its rough size."""
    try:
        return _copied_within(value)
    except RecursionError:  # No journal has room for it.
        return None, sys.maxsize


def _copied_within(value: Any) -> tuple[Any, int]:
    if isinstance(value, np.ndarray):
        return value.copy(), value.nbytes + _BYTES_PER_VALUE
    is_named = hasattr(type(value), "items")  # a mapping, or a row of a frame
    if not (is_named or type(value) in (list, tuple, set)):
        return value, len(value) if isinstance(value, str) else 0
    copy: Any = dict(value.items()) if is_named else type(value)(value)
    members = copy.values() if is_named else copy
    size = _BYTES_PER_VALUE * len(members)
    if _SCALARS.issuperset(map(type, members)):
        return copy, size + sum(map(operator.length_hint, members))
    members, sizes = zip(*map(_copied_within, members), strict=True)
    copy = dict(zip(copy, members, strict=True)) if is_named else type(value)(members)
    return copy, size + sum(sizes)
