"""Which field each of a record's values belongs to, and what is written in its columns."""

import math
import zlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.features.fields import CATEGORY, FLAG, LARGEST, NUMBER, QUOTED, VECTOR, Fields
from streamnovelty.schema.flatten import flatten, shortened
from streamnovelty.schema.values import Category

_MISSING = frozenset({"nan", "na", "n/a", "null", "none"})


def fill_row(
    row: list[float], record: Mapping[Any, Any], fields: Fields, may_add: bool
) -> dict[int, str]:
    """Write `record` into `row`, which grows with `fields`. Returns what its codes stand for."""
    texts = {}
    for name, given in flatten(record):
        for kind, value in (
            _readings(name, given, fields) if isinstance(given, str) else [("", given)]
        ):
            if kind == CATEGORY:
                values = [code := zlib.crc32(value.encode(errors="replace"))]
                texts[code] = shortened(value)
            else:
                is_vector = isinstance(value, np.ndarray)
                if (np.abs(value) > LARGEST).any() if is_vector else abs(value) > LARGEST:
                    raise InputError(
                        f"field {name!r} must be finite and at most {LARGEST:g} in size"
                    )
                values = value.tolist() if is_vector else [value]
                kind = kind or (VECTOR if is_vector else FLAG if type(value) is bool else NUMBER)
            field = fields.get(name, 0 if kind == CATEGORY else len(values))
            if field is None and may_add:
                field = fields.add(name, kind, len(values))
                row.extend([math.nan] * (fields.width - len(row)))
            if field:
                row[field.start : field.start + len(values)] = values
    return texts


def _readings(name: Hashable, text: str, fields: Fields) -> Iterator[tuple[str, Any]]:
    """Text may be a number, a category or, as "404" may be either, both."""
    numeric, category = fields.get(name, 1), fields.get(name, 0)
    if isinstance(text, Category) or (category and not numeric and "." not in text):
        yield CATEGORY, text
    elif (number := _parsed(text)) is not None:
        yield QUOTED, number
        if text.isdigit() and (category or not numeric):
            yield CATEGORY, text
    elif text.lower() not in _MISSING:
        # Until a field has been fitted, its first value may have been the odd one.
        if numeric and numeric.kind != QUOTED and not category and fields.is_usual(numeric):
            raise InputError(f"field {name!r} holds numbers, and {text!r:.60} is not one")
        yield CATEGORY, text


def _parsed(text: str) -> float | None:
    """Text such as "1e999", which may be an id, stays text."""
    if text[0] not in "0123456789+-.":
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    return number if abs(number) <= LARGEST else None
