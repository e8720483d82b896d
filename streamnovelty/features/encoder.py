"""Records as raw rows of floats: a number is itself, text is a hash code, and NaN is missing."""

import math
import operator
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.fields import Fields
from streamnovelty.features.tables import Table, named
from streamnovelty.features.values import fill_known_words, fill_row
from streamnovelty.kernels.compile import Array
from streamnovelty.schema.types import Notes, Reading
from streamnovelty.schema.values import LARGEST, quote

_NAN = (math.nan,)
_PACKED_NAN = struct.pack("d", math.nan)
_MISSES_PER_PLAN = 8
_WORTH_A_TABLE = 16
_MOST_BORROWED_COLUMNS = 256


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
    """Adds new fields to `fields` as they appear.

    `notes` has what is to be said of the last call's samples, by row.
    """

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.notes: dict[int, Notes] = {}
        self._plan: _Plan | None = None
        self._misses = 0
        self._table_shape: tuple[Any, ...] = ()
        self._table_columns = np.zeros(0, int)  # -1 for a column that has no field
        self._table_gaps = False

    def encode(
        self, samples: Table | Sequence[Any], learn: bool, advance: bool
    ) -> tuple[Array, str | None]:
        """The rows before the first sample that cannot be judged, and what is wrong with that one.

        Unless it is to `learn`, it also stops once the fields that it has had to add are many.
        The types of known fields follow the samples if the stream is to `advance`.
        """
        fields, self.notes = self.fields, {}
        if isinstance(samples, Table):
            rows = self._encode_table(samples)
            if rows is not None:
                return rows, None
            names, values = samples.names, samples.values.tolist()
            samples = [dict(zip(names, row, strict=True)) for row in values] if names else values
        elif len(samples) >= _WORTH_A_TABLE and (rows := self._encode_alike(samples)) is not None:
            return rows, None
        packed: list[bytes] = []
        problem, known = None, fields.columns_used
        try:
            for sample in samples:
                added = fields.columns_used - known
                packed.append(self._packed(sample, len(packed), learn, advance, added))
                if not learn and fields.columns_used - known > _MOST_BORROWED_COLUMNS:
                    break
        except InputError as error:
            problem = str(error)
        width = self.fields.width
        if packed and len(packed[0]) < 8 * width:
            packed = [row + _PACKED_NAN * (width - len(row) // 8) for row in packed]
        return np.ndarray((len(packed), width), float, bytearray().join(packed)), problem

    def _packed(self, sample: Any, at: int, learn: bool, advance: bool, added: int) -> bytes:
        fields, plan = self.fields, self._plan
        if type(sample) is not dict:
            if type(sample) is np.ndarray and sample.ndim == 1 and sample.dtype.kind == "f":
                rows = self._encode_table(Table(None, sample[None].astype(float)))
                if rows is not None:
                    return rows.tobytes()
            sample = dict(named(sample, fields.order))
        row, rest = None, sample
        if plan and len(sample) == plan.keys and plan.changes == fields.changes:
            try:
                numbers = plan.numbers(sample)
                if math.hypot(*numbers) <= LARGEST:
                    if not plan.others:
                        return plan.pack(*plan.arrange(numbers + _NAN))
                    rest = {key: sample[key] for key in plan.others}
                    row = list(plan.arrange(numbers + _NAN))
                    if fill_known_words(row, rest, fields):
                        return plan.pack(*row)
            except (KeyError, TypeError, OverflowError):
                pass
        row, known = row or [math.nan] * fields.width, len(fields)
        reading, room = fields.schema.read(rest), fields.room(0 if learn else added)
        try:
            texts = fill_row(row, reading.values, fields, room)
        except InputError:
            fields.roll_back(known)
            raise
        retyped = self._retype(reading, learn and room > 0) if advance and reading.types else ()
        if reading.bad and all(map(math.isnan, row)):
            name, reason = next(iter(reading.bad.items()))
            raise InputError(f"{quote(name)}: {reason}")
        if reading.bad or retyped:
            self.notes[at] = Notes(reading.bad or None, retyped)
        if learn:
            fields.texts.update(texts)
            fields.order = fields.order or list(sample)
        if rest is sample:
            if self._misses % _MISSES_PER_PLAN == 0:  # A few odd records leave the plan standing.
                self._plan = self._plan_for(sample)
            self._misses += 1
        return struct.pack(f"{len(row)}d", *row)

    def _retype(self, reading: Reading, may_add: bool) -> tuple[str, ...]:
        """Take on a reading's types. Returns the fields whose change of kind has now lasted."""
        fields, types, lasting = self.fields, self.fields.schema.types, []
        for name, now in reading.types.items():
            if (before := types.get(name)) is None:
                if may_add:
                    types[name] = now
                continue
            types[name] = now
            fields.changes += before.is_plain != now.is_plain
            if now.kind == "mixed" != before.kind:
                lasting.append(str(name))
        return tuple(lasting)

    def _plan_for(self, sample: Mapping[Any, Any]) -> _Plan:
        keys: list[Hashable] = []
        fields, others = self.fields, []
        order = [-1] * fields.width
        for key, value in sample.items():
            if (field := fields.plain_number(key)) and isinstance(value, Real):
                order[field.start] = len(keys)
                keys.append(key)
            else:
                others.append(key)
        pack = struct.Struct(f"{fields.width}d").pack
        columns = np.argsort(order)[fields.width - len(keys) :]
        numbers, arrange = _getter(keys), _getter(order)
        return _Plan(fields.changes, len(sample), numbers, arrange, pack, others, columns)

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
        """None where the table has unsettled fields or bad values, so that it goes row by row."""
        fields, values = self.fields, table.values
        shape = (table.names, values.shape[1], fields.changes)
        if shape != self._table_shape:
            names = table.names or fields.order
            if not fields.order or len(names) != values.shape[1]:
                return None
            starts = [field.start if (field := fields.plain_number(name)) else -1 for name in names]
            self._table_shape, self._table_columns = shape, np.array(starts, int)
            self._table_gaps = -1 in starts
        columns = self._table_columns
        if self._table_gaps:
            if not np.isnan(values[:, columns < 0]).all():
                return None
            values, columns = values[:, columns >= 0], columns[columns >= 0]
        return self._spread(values, columns)

    def _spread(self, values: Array, columns: Array) -> Array | None:
        if np.fmax.reduce(np.abs(values), axis=None, initial=0) > LARGEST:
            return None
        rows = np.empty((len(values), self.fields.width))
        if len(columns) < self.fields.width:
            rows.fill(np.nan)
        rows[:, columns] = values
        return rows


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, which always returns a tuple."""
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return (lambda values: (values[keys[0]],)) if keys else (lambda _: ())
