"""What a record's values put into the columns of their fields."""

import math
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamnovelty.features.fields import CATEGORY, FLAG, NUMBER, VECTOR, Fields
from streamnovelty.schema.flatten import shortened
from streamnovelty.schema.values import fold


def fill_row(
    row: list[float], values: list[tuple[Hashable, Any]], fields: Fields, room: int
) -> dict[int, str]:
    """Write `values` into `row`, which grows with `fields`. Returns what new codes stand for."""
    texts, most = {}, fields.columns_used + room
    for name, value in values:
        if isinstance(value, str):
            if (code := _code(value, fields)) not in fields.texts:
                texts[code] = shortened(value)
            kind, numbers = CATEGORY, [code]
        elif isinstance(value, np.ndarray):
            kind, numbers = VECTOR, value.tolist()
        else:
            kind, numbers = FLAG if type(value) is bool else NUMBER, [value]
        field = fields.get(name, 0 if kind == CATEGORY else len(numbers))
        if field is None and fields.columns_used < most:
            field = fields.add(name, kind, len(numbers))
            row.extend([math.nan] * (fields.width - len(row)))
        if field:
            row[field.start : field.start + len(numbers)] = numbers
    return texts


def fill_known_words(row: list[float], record: Mapping[Any, Any], fields: Fields) -> bool:
    """The quick way for a record of categories that are known. False if it has anything else."""
    for name, value in record.items():
        if not (fields.schema.is_plain_word(name, value) and (field := fields.get(name, 0))):
            return False
        row[field.start] = code = _code(value, fields)
        if code not in fields.texts:
            return False
    return True


def _code(text: str, fields: Fields) -> int:
    # Older models hold codes of text that was not folded.
    written = zlib.crc32(text.encode(errors="replace"))
    return written if written in fields.texts else zlib.crc32(fold(text).encode(errors="replace"))
