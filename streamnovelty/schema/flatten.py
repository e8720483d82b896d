"""A nested record as named values, each a number, text or a vector. Missing ones are left out."""

import array
import re
from collections.abc import Hashable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.schema.values import Category, is_present

# A shorter list is a few separate values, such as [latitude, longitude].
SHORTEST_VECTOR = 16
_LONGEST_TEXT = 80
_DEEPEST = 100
# Every date is new, and none is news.
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d)").match


def flatten(record: Mapping[Any, Any], depth: int = 0) -> Iterator[tuple[Hashable, Any]]:
    if depth > _DEEPEST:
        raise InputError(f"a record is nested more than {_DEEPEST} deep")
    for name, given in record.items():
        value = given if type(given) in (float, int, str) else _plain(given)
        if isinstance(value, str):
            if isinstance(value, Category) or ((value := value.strip()) and not _DATE(value)):
                yield name, value
        elif isinstance(value, Mapping):
            yield from flatten({f"{name}.{key}": part for key, part in value.items()}, depth + 1)
        elif isinstance(value, list | np.ndarray):
            if len(value) >= SHORTEST_VECTOR or set(map(type, value)) == {str}:
                yield name, _whole(value)
            else:
                yield from flatten({f"{name}[{i}]": v for i, v in enumerate(value)}, depth + 1)
        elif is_present(value):
            yield name, value


def shortened(text: str) -> str:
    """Text as explanations show it. Lone surrogates, which no file could hold, are replaced."""
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    """Any value as None, a number, text, a mapping, a list or an array."""
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, date | time | np.datetime64):
        return None
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, tuple | set | frozenset):
        return list(value) if isinstance(value, tuple) else sorted(value, key=str)
    if hasattr(value, "__array__") or isinstance(value, array.array):
        values = np.asarray(value)
        return values if values.ndim else _plain(values.item())
    if isinstance(value, Real | Decimal | str | Mapping | list):
        return value
    return Category(value) if is_present(value) else None


def _whole(values: Any) -> Any:
    """A vector, or else one piece of text, as for a set of tags."""
    if not isinstance(values[0], str):
        try:
            return np.asarray(values, float).ravel()
        except (TypeError, ValueError, OverflowError):
            pass
    return "[" + ", ".join(sorted(map(str, values))) + "]"
