"""Structured arrays as plain columns, which is how they are saved."""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array


def to_columns(table: Array) -> dict[str, Array]:
    return {name: table[name].copy() for name in table.dtype.names or ()}


def from_columns(
    columns: dict[str, Any], dtype: np.dtype[Any], may_be_nan: tuple[str, ...] = ()
) -> Array:
    table = np.zeros(max(map(len, columns.values())), dtype)
    for name in dtype.names or ():
        table[name] = columns[name]
        known = np.nan_to_num(table[name], posinf=np.inf) if name in may_be_nan else table[name]
        if not np.isfinite(known).all():
            raise StateError(f"the saved model's {name!r} is not a finite number")
    return table
