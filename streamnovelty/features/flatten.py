"""A nested record as named values, each None, a number, text or a vector."""

from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.tables import is_present

# A shorter list is a few separate values, such as [latitude, longitude].
SHORTEST_VECTOR = 16
LONGEST_TEXT = 80
_DEEPEST = 100


def flatten(record: Mapping[Any, Any], depth: int = 0) -> Iterator[tuple[Hashable, Any]]:
    for name, value in record.items():
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str):
            yield name, value.strip() or None
        elif isinstance(value, float | int | Real | Decimal):
            yield name, value if value == value else None
        elif isinstance(value, Mapping | list | tuple | np.ndarray):
            if depth == _DEEPEST:
                raise InputError(f"a record is nested more than {_DEEPEST} deep")
            yield from (
                flatten(_members(name, value), depth + 1)
                if _opens(value)
                else [(name, _whole(value))]
            )
        else:  # Dates, enums and the like count by their text.
            yield name, str(value) if is_present(value) else None


def _opens(value: Any) -> bool:
    if isinstance(value, Mapping):
        return True
    return len(value) < SHORTEST_VECTOR and not (
        len(value) and all(isinstance(v, str) for v in value)
    )


def _members(name: Hashable, value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {f"{name}.{key}": member for key, member in value.items()}
    return {f"{name}[{i}]": member for i, member in enumerate(value)}


def _whole(values: Any) -> Any:
    """A vector, or else one piece of text, as for a set of tags."""
    if not isinstance(values[0], str):
        try:
            return np.asarray(values, float).ravel()
        except (TypeError, ValueError, OverflowError):
            pass
    return "[" + ", ".join(sorted(map(str, values))) + "]"
