"""What one value is, whichever field holds it."""

import unicodedata
from typing import Any

import numpy as np

Record = dict[str, Any]

LARGEST = 1e150


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.lower(), word.upper(), word.title())]


MISSING: dict[str, Any] = dict.fromkeys(
    _spellings("", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "NaT", "null", "\\N")
)
CONSTANTS = MISSING | {
    form: word == "true" for word in ("true", "false") for form in _spellings(word)
}
"""The texts that mean the same in every field."""
PLACEHOLDERS = frozenset(_spellings("None", "nil", "n.a.", "-", "--", "\u2013", "\u2014", "?"))
"""Among numbers these are missing values, and among words they are words."""


class Category(str):
    """Text that names a category even where it looks like a number, as a status code does."""

    __slots__ = ()


def is_present(value: Any) -> bool:
    """False for None, NaN, NaT and pandas' NA, which does not even equal itself."""
    return value is not None and ((same := value == value) is True or same is np.True_)


def is_gap(text: str) -> bool:
    """Whether text stands for no value, in a field that holds no words."""
    return text in MISSING or text in PLACEHOLDERS


def as_text(value: object) -> str:
    """7 and 7.0 are the same key or category."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def fold(text: str) -> str:
    """The form in which names and categories are compared: Unicode's caseless match."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def quote(text: object) -> str:
    """Users' text for a message: short, and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:40] + "...")
