"""Numeric samples as vectors, on the features as given. An absent key is 0, as in River."""

import math
import operator
import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.tables import Table, named, positional
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.kernels.vectors import LARGEST

_EXACT_WIDTH = 32
# Up to this length, Python packs a vector faster than NumPy checks one.
_SHORT_VECTOR = 64


class Columns:
    """The features learnt so far. Encoding never changes them; `extended` makes a successor."""

    def __init__(self, names: Iterable[Hashable] = (), width: int = 0) -> None:
        self.names = list(names)
        self.width = max(width, len(self.names), 1)
        self._count = len(self.names)
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._zeros = dict.fromkeys(self.names, 0.0)
        self._padding = bytes(8 * (self.width - len(self.names)))
        self._pack = struct.Struct(f"{len(self.names)}d{len(self._padding)}x").pack
        self._values = operator.itemgetter(*self.names) if len(self.names) > 1 else self._few_values

    def packed(self, sample: Any) -> bytes | None:
        """The quick way for a clean sample with only known features; None for any other."""
        count = self._count
        try:
            if type(sample) is dict:
                sample = self._zeros | sample if len(sample) < count else sample
                values = self._values(sample)
            elif type(sample) is np.ndarray and sample.ndim == 1:
                if len(sample) > _SHORT_VECTOR and sample.dtype.kind in "biuf":
                    return self._packed_whole(sample.astype(float, copy=False))
                values = sample.tolist()
            elif type(sample) is list:
                values = sample
            else:
                return None
            is_clean = len(sample) == count and math.hypot(*values) <= LARGEST
            return self._pack(*values) if is_clean else None
        except (KeyError, TypeError, OverflowError):
            return None

    def _packed_whole(self, vector: Array) -> bytes | None:
        is_clean = len(vector) == len(self.names) and np.abs(vector).max() <= LARGEST
        return vector.tobytes() + self._padding if is_clean else None

    def encode(self, batch: Table | Sequence[Any]) -> tuple[Array, "Columns"]:
        """The batch as a matrix, and the columns that it has, which may be more than these."""
        if isinstance(batch, Table):
            return self._encode_table(batch)
        rows = list(map(self.packed, batch))
        if None not in rows:
            return np.frombuffer(bytearray().join(rows)).reshape(-1, self.width), self  # type: ignore[arg-type]
        samples, names = [], dict.fromkeys(self.names)
        for sample in batch:
            samples.append(named(sample, None if isinstance(sample, Mapping) else list(names)))
            names.update(dict.fromkeys(samples[-1]))
        columns = self._extended(names)
        points = np.zeros((len(batch), columns.width))
        for point, sample in zip(points, samples, strict=True):
            for name, value in sample.items():
                point[columns._positions[name]] = _number(name, value)
        return points, columns

    def _encode_table(self, table: Table) -> tuple[Array, "Columns"]:
        values = table.values
        names = table.names or positional(values.shape[1], self.names)
        if values.size and not -LARGEST <= values.min() <= values.max() <= LARGEST:
            row, column = np.argwhere(~(np.abs(values) <= LARGEST))[0]
            _number(names[column], values[row, column].item())
        columns = self._extended(names)
        if columns.width == len(names) and list(names) == columns.names:
            return np.require(values, requirements=["C", "W", "A"]), columns
        points = np.zeros((len(values), columns.width))
        points[:, [columns._positions[name] for name in names]] = values
        return points, columns

    def _extended(self, names: Iterable[Hashable]) -> "Columns":
        names = self.names + [name for name in names if name not in self._positions]
        if len(names) == len(self.names):
            return self
        # Widening copies the window, so features that keep appearing get room in advance.
        grows = self.names and len(names) > max(self.width, _EXACT_WIDTH)
        return Columns(names, len(names) * 5 // 4 if grows else self.width)

    def _few_values(self, sample: Mapping[Any, Any]) -> list[Any]:
        return [sample[name] for name in self.names]


def _number(name: Hashable, value: Any) -> float:
    try:
        if math.hypot(value) <= LARGEST:
            return float(value)
    except (TypeError, OverflowError):
        pass
    raise InputError(
        f"feature {name!r} is {value!r:.60}, and must be a finite number up to {LARGEST:g}; "
        "NoveltyDetector takes missing values and text"
    )


def directions(points: Array) -> Array:
    """Unit vectors, after a first column that puts the zero vector at right angles to all."""
    unit = np.zeros((len(points), points.shape[1] + 1))
    _normalise(points, unit)
    return unit


@entry
def _normalise(points: Array, unit: Array) -> None:
    for i in range(len(points)):
        largest = squared = 0.0
        for value in points[i]:
            largest = max(largest, abs(value))
        if largest == 0:
            unit[i, 0] = 1.0
            continue
        for value in points[i]:
            squared += (value / largest) ** 2
        for j in range(points.shape[1]):
            unit[i, j + 1] = points[i, j] / largest / math.sqrt(squared)
