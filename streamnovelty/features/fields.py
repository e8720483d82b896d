"""Raw records as rows of floats: the fields seen so far, and the columns that each one has.

A number is itself, text is a hash code, and NaN means missing. Scaling comes later.
"""

import math
import operator
import struct
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.flatten import LONGEST_TEXT, flatten
from streamnovelty.features.tables import Table, named, positional
from streamnovelty.kernels.compile import Array

# A QUOTED field is a number that came as text. Its other spellings go to a CATEGORY of its name.
NUMBER, FLAG, QUOTED, VECTOR, CATEGORY = "number", "flag", "quoted", "vector", "category"
KINDS = (NUMBER, FLAG, QUOTED, VECTOR, CATEGORY)
LARGEST = 1e150
MOST_COLUMNS = 16384
_NAN = (math.nan,)


class Field(NamedTuple):
    name: Hashable
    kind: str
    start: int
    length: int

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.length)


class _Plan(NamedTuple):
    """A shortcut for records with the same keys as the last one."""

    keys: int
    numbers: Callable[[Any], tuple[Any, ...]]
    arrange: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    pack: Callable[..., bytes]
    others: list[Hashable]


class Fields:
    """`derived` columns follow each number, and `reserved` ones come first, for time series."""

    def __init__(self, reserved: int, derived: int, fields: Iterable[Field] = ()) -> None:
        self.reserved, self.derived = reserved, derived
        self.texts: dict[int, str] = {}
        self._fields = {(field.name, field.kind == CATEGORY): field for field in fields}
        self._laid_out()

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields, (self.reserved, self.derived, list(self)), {"texts": self.texts}

    def drop(self, fields: Iterable[Field]) -> None:
        for field in fields:
            del self._fields[field.name, field.kind == CATEGORY]
        self._laid_out()

    def roll_back(self, count: int) -> None:
        """Forget the fields that were added after the first `count`."""
        if len(self._fields) > count:
            self.drop(list(self)[count:])

    def encode(
        self, samples: Table | Sequence[Any], learn: bool
    ) -> tuple[Array, InputError | None]:
        """Rows up to the first bad sample, and its error. New fields are added as they appear."""
        if isinstance(samples, Table):
            rows = self._encode_table(samples)
            if rows is not None:
                return rows, None
            names, values = samples.names, samples.values.tolist()
            samples = [dict(zip(names, row, strict=True)) for row in values] if names else values
        packed, problem = [], None
        try:
            for sample in samples:
                packed.append(self._packed(sample, learn))
        except InputError as error:
            problem = error
        if packed and len(packed[0]) < 8 * self.width:
            packed = [
                row + struct.pack("d", math.nan) * (self.width - len(row) // 8) for row in packed
            ]
        return np.frombuffer(bytearray().join(packed)).reshape(len(packed), self.width), problem

    def _packed(self, sample: Any, learn: bool) -> bytes:
        plan, count = self._plan, len(self._fields)
        if type(sample) is not dict:
            sample = named(sample, None if isinstance(sample, Mapping) else self._names())
        row, rest = [], sample
        if plan and len(sample) == plan.keys:
            try:
                numbers = plan.numbers(sample)
                if math.hypot(*numbers) <= LARGEST:
                    if not plan.others:
                        return plan.pack(*plan.arrange(numbers + _NAN))
                    rest = {key: sample[key] for key in plan.others}
                    row = list(plan.arrange(numbers + _NAN))
            except (KeyError, TypeError, OverflowError):
                pass
        row = row or [math.nan] * self.width
        try:
            for name, value in flatten(rest):
                self._put(row, name, value, learn)
        except InputError:
            self.roll_back(count)
            raise
        if rest is sample:
            self._misses += 1
            if self._plan is None or self._misses % 8 == 0:  # A few odd records leave it standing.
                self._plan = self._plan_for(sample)
        return struct.pack(f"{len(row)}d", *row)

    def _put(self, row: list[float], name: Hashable, value: Any, learn: bool) -> None:
        field = self._fields.get((name, False))
        if value is None:
            # A gap in a bare vector still claims its position, so that the width is known.
            if field is None and type(name) is int:
                self._add(row, name, NUMBER, 1 + self.derived)
            return
        if isinstance(value, str):
            number = _parsed(value)
            if number is None and (field is None or field.kind == QUOTED):
                field = self._fields.get((name, True)) or self._add(row, name, CATEGORY, 1)
                row[field.start] = code = zlib.crc32(value.encode(errors="replace"))
                if learn:
                    self.texts[code] = value[:LONGEST_TEXT]
                return
            if number is None:
                raise InputError(f"field {name!r} holds numbers, and {value!r:.60} is not one")
            kind, value = QUOTED, number
        elif isinstance(value, np.ndarray):
            kind = VECTOR
        elif field is None and (name, True) in self._fields:
            kind = QUOTED
        else:
            kind = FLAG if isinstance(value, bool) else NUMBER
        size = len(value) if kind == VECTOR else 1
        if not (np.nanmax(np.abs(value), initial=0) if kind == VECTOR else abs(value)) <= LARGEST:
            if kind == QUOTED and (field is None or field.kind == QUOTED or value != value):
                return  # Text such as "1e999" is an id, and "nan" is missing.
            raise InputError(f"field {name!r} must be finite and at most {LARGEST:g} in size")
        field = field or self._add(row, name, kind, size if kind == VECTOR else 1 + self.derived)
        if (expected := field.length if field.kind == VECTOR else 1) != size:
            raise InputError(f"field {name!r} has length {size}, and had {expected} before")
        row[field.start : field.start + size] = value.tolist() if kind == VECTOR else [float(value)]

    def _add(self, row: list[float], name: Hashable, kind: str, length: int) -> Field:
        start = (self._used + bytes(length)).find(bytes(length))
        if start + length > MOST_COLUMNS:
            raise InputError(f"field {name!r} is one too many: the limit is {MOST_COLUMNS} values")
        self._fields[name, kind == CATEGORY] = field = Field(name, kind, start, length)
        self._used[field.columns] = b"\1" * length
        self.width, self._plan, self._table = max(len(self._used), 1), None, None
        row.extend([math.nan] * (self.width - len(row)))
        return field

    def _laid_out(self) -> None:
        self._used = bytearray(max((f.start + f.length for f in self), default=self.reserved))
        for field in (Field("", "", 0, self.reserved), *self):
            self._used[field.columns] = b"\1" * field.length
        self.width, self._misses = max(len(self._used), 1), 0
        self._plan: _Plan | None = None
        self._table: tuple[Any, Array] | None = None

    def _plan_for(self, sample: Mapping[Any, Any]) -> _Plan:
        starts = {field.name: field.start for field in self if field.kind in (NUMBER, FLAG)}
        keys = [key for key, value in sample.items() if key in starts and _is_number(value)]
        order = [len(keys)] * self.width
        for position, key in enumerate(keys):
            order[starts[key]] = position
        others = [key for key in sample if key not in starts or not _is_number(sample[key])]
        pack = struct.Struct(f"{self.width}d").pack
        return _Plan(len(sample), _getter(keys), _getter(order), pack, others)

    def _encode_table(self, table: Table) -> Array | None:
        """None where the table has new fields or bad values, which go row by row."""
        shape = (table.names, table.values.shape[1])
        if self._table is None or self._table[0] != shape:
            names = table.names or positional(table.values.shape[1], self._names())
            fields = [self._fields.get((name, False)) for name in names]
            if not all(field and field.kind != VECTOR for field in fields):
                return None
            self._table = shape, np.array([field.start for field in fields if field], int)
        if (np.abs(table.values) > LARGEST).any():
            return None
        rows = np.full((len(table.values), self.width), np.nan)
        rows[:, self._table[1]] = table.values
        return rows

    def _names(self) -> list[Hashable]:
        """What the values of a bare vector are called: their positions, or the fields in order."""
        names = list(dict.fromkeys(field.name for field in self))
        positions = [name for name in names if type(name) is int and 0 <= name < MOST_COLUMNS]
        return list(range(max(positions) + 1)) if names and positions == names else names


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal)


def _parsed(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, which always returns a tuple."""
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return lambda values: tuple([values[key] for key in keys])
