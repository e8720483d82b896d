"""The shapes that a batch can take: a data frame, a 2-D array, or a list of samples."""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.kernels.compile import Array
from streamnovelty.schema.values import Category, is_present


class Table(NamedTuple):
    """A batch that is all numbers. Columns with no `names` are matched by position."""

    names: list[Hashable] | None
    values: Array


def as_batch(batch: Any) -> Table | Sequence[Any]:
    """A table where the batch is all numbers, and otherwise its samples."""
    if isinstance(batch, Iterator | deque):
        batch = list(batch)
    if isinstance(batch, list | tuple) and (not batch or isinstance(batch[0], Mapping)):
        return batch
    if hasattr(type(batch), "columns"):
        return _from_frame(batch)
    try:
        masked = isinstance(batch, np.ma.MaskedArray)
        values = np.asarray(batch.tolist() if masked else batch)
    except ValueError:  # Rows of unequal length: the row-by-row path names the odd one.
        return list(batch)
    if values.ndim != 2:
        raise InputError(
            "a batch is a 2-D array, a data frame or a list of dicts; "
            "for one feature use X.reshape(-1, 1), and for one sample the *_one methods"
        )
    if values.dtype.kind in "biuf":
        return Table(None, values.astype(float, copy=False))
    return list(batch)


def _from_frame(native: Any) -> Table | Sequence[Any]:
    import narwhals as nw

    frame = nw.from_native(native)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if frame.is_empty():
        return []
    if all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.values()):
        values = frame.to_numpy()
        if values.dtype.kind in "biuf":
            return Table(list(frame.columns), values.astype(float, copy=False))
    samples = list(frame.iter_rows(named=True))
    for name, dtype in frame.schema.items():
        for sample in samples if dtype in (nw.Categorical, nw.Enum) else ():
            sample[name] = Category(sample[name]) if is_present(sample[name]) else None
    return samples


def length(batch: Table | Sequence[Any]) -> int:
    return len(batch.values if isinstance(batch, Table) else batch)


def cut(batch: Table | Sequence[Any], start: int, stop: int) -> Table | Sequence[Any]:
    if isinstance(batch, Table):
        return Table(batch.names, batch.values[start:stop])
    return batch[start:stop]


def beside(values: Any, count: int, name: str) -> list[Any] | None:
    """The `y` or `t` of a batch, checked to have one value for each row."""
    if values is None:
        return None
    if not isinstance(values, list | tuple | range):
        is_series = len(getattr(values, "shape", ())) == 1
        values = list(values if is_series else np.asarray(values).ravel())
    if len(values) != count:
        raise InputError(f"{name} must have one value for each of the {count} rows")
    return values if isinstance(values, list) else list(values)


def named(sample: Any, names: Sequence[Hashable] | None) -> Mapping[Any, Any]:
    """A sample as a mapping. A vector takes the `names` learnt so far, or else its positions."""
    if isinstance(sample, Mapping):
        return sample
    if hasattr(type(sample), "columns"):
        raise InputError("a data frame is a batch: pass it to the *_many methods")
    if hasattr(sample, "items"):  # a pandas row
        return dict(sample.items())
    values = sample.tolist() if isinstance(sample, np.ndarray) else sample
    if not isinstance(values, list | tuple) or (values and isinstance(values[0], list)):
        raise InputError(f"a sample is a dict or a 1-D array, not {sample!r:.60}")
    return dict(zip(positional(len(values), names), values, strict=True))


def positional(width: int, names: Sequence[Hashable] | None) -> Sequence[Hashable]:
    if not names:
        return range(width)
    if width != len(names):
        odd = f"{names[width]!r} is missing" if width < len(names) else f"{len(names)} is unknown"
        raise InputError(f"expected {len(names)} features and got {width}: feature {odd}")
    return names
