"""A nested record as named values, each a number, text or a vector. Missing ones are left out."""

import array
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.schema.numbers import plain_number
from streamnovelty.schema.values import CONSTANTS, Category, is_gap, is_present

# A shorter list is a few separate values, such as [latitude, longitude].
SHORTEST_VECTOR = 16
_LONGEST_TEXT = 80
_DEEPEST = 100
_NUMBER_TYPES = frozenset({float, int, bool})
_PLAIN_TYPES = _NUMBER_TYPES | {str, dict, list, type(None)}


def flatten(record: Mapping[Any, Any], depth: int = 0) -> Iterator[tuple[Hashable, Any]]:
    if depth > _DEEPEST:
        raise InputError(f"a record is nested more than {_DEEPEST} deep")
    for name, given in record.items():
        value = given if type(given) in _PLAIN_TYPES else _plain(given)
        if value is None:
            continue
        if type(value) in _NUMBER_TYPES:
            if value == value:
                yield name, value
        elif isinstance(value, str):
            if not isinstance(value, Category):
                value = CONSTANTS.get(value := value.strip(), value)
            if value is not None:
                yield name, value
        elif isinstance(value, Mapping):
            yield from flatten({f"{name}.{key}": part for key, part in value.items()}, depth + 1)
        elif isinstance(value, list | np.ndarray):
            if len(value) >= SHORTEST_VECTOR or _is_tags(value):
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
    if isinstance(value, Decimal):
        return None if value.is_nan() else float(value)
    if isinstance(value, Real | str | Mapping | list):
        return value
    return Category(value) if is_present(value) else None


def _is_tags(values: Any) -> bool:
    return set(map(type, values)) == {str} and any(type(_item(text)) is str for text in values)


def _item(value: Any) -> Any:
    """A list has no type of its own, so its text is a number only if spelt as JSON would."""
    if not isinstance(value, str):
        return value
    number = plain_number(value := value.strip())
    return number if number is not None else None if is_gap(value) else value


def _whole(values: Any) -> Any:
    """A vector, or else one piece of text, as for a set of tags."""
    with suppress(TypeError, ValueError, OverflowError):
        try:
            vector = np.asarray(values, float)
        except ValueError:
            vector = np.asarray(list(map(_item, values)), float)
        if vector.size:  # A list of empty lists has no columns.
            return vector.ravel()
    return "[" + ", ".join(sorted(map(str, values))) + "]"
