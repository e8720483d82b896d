"""Records as raw rows of floats: a number is itself, text is a hash code, and NaN is missing."""

import math
import operator
import struct
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.fields import CATEGORY, FLAG, LARGEST, NUMBER, QUOTED, VECTOR, Fields
from streamnovelty.features.flatten import LONGEST_TEXT, flatten
from streamnovelty.features.tables import Table, named, positional
from streamnovelty.kernels.compile import Array

_NAN = (math.nan,)
_PACKED_NAN = struct.pack("d", math.nan)
_MISSES_PER_PLAN = 8
_WORTH_A_TABLE = 16


class _Plan(NamedTuple):
    """A shortcut for records with the same keys as an earlier one."""

    changes: int
    keys: int
    numbers: Callable[[Any], tuple[Any, ...]]
    arrange: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    pack: Callable[..., bytes]
    others: list[Hashable]
    columns: Array


class Encoder:
    """Adds new fields to `fields` as they appear."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self._plan: _Plan | None = None
        self._misses = 0
        self._table_shape: tuple[Any, ...] = ()
        self._table_columns = np.zeros(0, int)

    def encode(self, samples: Table | Sequence[Any], learn: bool) -> tuple[Array, str | None]:
        """The rows before the first bad sample, and what is wrong with that one."""
        if isinstance(samples, Table):
            rows = self._encode_table(samples)
            if rows is not None:
                return rows, None
            names, values = samples.names, samples.values.tolist()
            samples = [dict(zip(names, row, strict=True)) for row in values] if names else values
        elif len(samples) >= _WORTH_A_TABLE and (rows := self._encode_alike(samples)) is not None:
            return rows, None
        packed, problem = [], None
        try:
            for sample in samples:
                packed.append(self._packed(sample, learn))
        except InputError as error:
            problem = str(error)
        width = self.fields.width
        if packed and len(packed[0]) < 8 * width:
            packed = [row + _PACKED_NAN * (width - len(row) // 8) for row in packed]
        return np.ndarray((len(packed), width), float, bytearray().join(packed)), problem

    def _packed(self, sample: Any, learn: bool) -> bytes:
        fields, plan = self.fields, self._plan
        if type(sample) is not dict:
            if type(sample) is np.ndarray and sample.ndim == 1 and sample.dtype.kind == "f":
                rows = self._encode_table(Table(None, sample[None].astype(float)))
                if rows is not None:
                    return rows.tobytes()
            sample = named(sample, None if isinstance(sample, Mapping) else fields.vector_names())
        row, rest = None, sample
        if plan and len(sample) == plan.keys and plan.changes == fields.changes:
            try:
                numbers = plan.numbers(sample)
                if math.hypot(*numbers) <= LARGEST:
                    if not plan.others:
                        return plan.pack(*plan.arrange(numbers + _NAN))
                    rest = {key: sample[key] for key in plan.others}
                    row = list(plan.arrange(numbers + _NAN))
            except (KeyError, TypeError, OverflowError):
                pass
        row, known = row or [math.nan] * fields.width, len(fields)
        try:
            for name, value in flatten(rest):
                self._put(row, name, value, learn)
        except InputError:
            fields.roll_back(known)
            raise
        if rest is sample:
            if self._misses % _MISSES_PER_PLAN == 0:  # A few odd records leave the plan standing.
                self._plan = self._plan_for(sample)
            self._misses += 1
        return struct.pack(f"{len(row)}d", *row)

    def _put(self, row: list[float], name: Hashable, value: Any, learn: bool) -> None:
        fields = self.fields
        field, kind, values = fields.numeric(name), NUMBER, [value]
        if value is None:
            if type(name) is not int:
                return
            values = [math.nan]  # A gap in a bare vector still claims its position.
        elif isinstance(value, np.ndarray):
            kind, values = VECTOR, value.tolist()
        elif not isinstance(value, str):
            kind = QUOTED if fields.category(name) else FLAG if type(value) is bool else NUMBER
        elif (number := _parsed(value)) is not None:
            if math.isnan(number):
                return
            kind, values = QUOTED, [number]
        elif field is None or field.kind == QUOTED:
            field, kind = fields.category(name), CATEGORY
            values = [zlib.crc32(value.encode(errors="replace"))]
            if learn:
                fields.texts[values[0]] = value[:LONGEST_TEXT]
        else:
            raise InputError(f"field {name!r} holds numbers, and {value!r:.60} is not one")
        if (np.abs(value) > LARGEST).any() if kind == VECTOR else abs(values[0]) > LARGEST:
            raise InputError(f"field {name!r} must be finite and at most {LARGEST:g} in size")
        if field is None:
            field = fields.add(name, kind, len(values))
            row.extend([math.nan] * (fields.width - len(row)))
        if (expected := field.length if field.kind == VECTOR else 1) != len(values):
            raise InputError(f"field {name!r} has length {len(values)}, and had {expected} before")
        row[field.start : field.start + len(values)] = values

    def _plan_for(self, sample: Mapping[Any, Any]) -> _Plan:
        keys: list[Hashable] = []
        fields, others = self.fields, []
        order = [-1] * fields.width
        for key, value in sample.items():
            field = fields.numeric(key)
            if field and field.kind != VECTOR and not isinstance(value, str):
                order[field.start] = len(keys)
                keys.append(key)
            else:
                others.append(key)
        pack = struct.Struct(f"{fields.width}d").pack
        getters, columns = (
            (_getter(keys), _getter(order)),
            np.argsort(order)[fields.width - len(keys) :],
        )
        return _Plan(fields.changes, len(sample), *getters, pack, others, columns)

    def _encode_alike(self, samples: Sequence[Any]) -> Array | None:
        """None unless every sample is a dict of the planned numbers and nothing else."""
        plan = self._plan
        if not plan or plan.others or plan.changes != self.fields.changes:
            return None
        try:
            if set(map(type, samples)) != {dict} or set(map(len, samples)) != {plan.keys}:
                return None
            numbers = chain.from_iterable(map(plan.numbers, samples))
            packed = struct.pack(f"{len(samples) * plan.keys}d", *numbers)
        except (KeyError, TypeError, OverflowError, struct.error):
            return None
        return self._spread(np.ndarray((len(samples), plan.keys), float, packed), plan.columns)

    def _encode_table(self, table: Table) -> Array | None:
        """None where the table has new fields or bad values, so that it goes row by row."""
        fields, values = self.fields, table.values
        shape = (table.names, values.shape[1], fields.changes)
        if shape != self._table_shape:
            known = fields.vector_names()
            if table.names is None and known and len(known) != values.shape[1]:
                return None
            found = map(fields.numeric, table.names or positional(values.shape[1], known))
            columns = [field.start for field in found if field and field.kind != VECTOR]
            if len(columns) < values.shape[1]:
                return None
            self._table_shape, self._table_columns = shape, np.array(columns, int)
        return self._spread(values, self._table_columns)

    def _spread(self, values: Array, columns: Array) -> Array | None:
        if np.fmax.reduce(np.abs(values), axis=None, initial=0) > LARGEST:
            return None
        rows = np.empty((len(values), self.fields.width))
        if len(columns) < self.fields.width:
            rows.fill(np.nan)
        rows[:, columns] = values
        return rows


def _parsed(text: str) -> float | None:
    """Text such as "1e999", which may be an id, stays text."""
    if text[0] not in "0123456789+-.nN":
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    return None if abs(number) > LARGEST else number


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, which always returns a tuple."""
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return (lambda values: (values[keys[0]],)) if keys else (lambda _: ())
