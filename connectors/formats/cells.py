"""What one cell says: a number as people spell it, a missing value, a boolean, or text."""

import math
import re
from typing import Any

from streamnovelty.errors import InputError


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.lower(), word.upper(), word.title())]


MISSING: dict[str, Any] = dict.fromkeys(
    _spellings("", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "NaT", "null", "\\N")
)
# Among words, these may be categories.
MISSING_NUMBER = MISSING | dict.fromkeys(_spellings("None", "nil", "n.a.", "-", "--", "?"))
WORDS = MISSING | {form: word == "true" for word in ("true", "false") for form in _spellings(word)}

_LONGEST_NUMBER = 400
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_CURRENCY = "$€£¥"
_DECORATION = f"%{_CURRENCY} \u00a0\u202f"


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '\u2019\u00a0\u202f])\d{{3}}(?:(?P=gap)\d{{3}})*"
    )
    return re.compile(
        rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def to_number(cell: str, decimal: str) -> int | float | None:
    """The number that a stripped cell spells with this decimal mark, if any. It may be infinite."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    grammar = _GRAMMARS[decimal]
    if not (match := grammar.fullmatch(cell) or grammar.fullmatch(_plain(cell))):
        return math.inf if _INFINITY.fullmatch(cell) else None
    digits = match[0].replace(match["gap"], "") if match["gap"] else match[0]
    number = float(digits.replace(",", "."))
    return int(digits) if math.isfinite(number) and digits.lstrip("+-").isdigit() else number


def is_number(cell: str) -> bool:
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def proven_mark(cell: str) -> str | None:
    """The decimal mark under which alone the cell is a number."""
    point, comma = to_number(cell, "."), to_number(cell, ",")
    if (point is None) == (comma is None) or cell.count(".") == 3:  # That may be an IP address.
        return None
    return "." if comma is None else ","


def doubtful_mark(cell: str) -> str | None:
    """The mark in a cell like 1,234, where it may part either decimals or thousands."""
    return plain[-4] if _EITHER_MARK.fullmatch(plain := _plain(cell)) else None


def finite(name: str, number: int | float) -> int | float:
    if not math.isfinite(number):
        raise InputError(f"{quote(name)} is infinite")
    return number


def not_a_number(name: str, cell: str) -> InputError:
    remedy = "--decimal sets the decimal mark" if is_number(cell) else "--text reads it as text"
    return InputError(f"{quote(name)} holds numbers, but here it is {quote(cell)} ({remedy})")


def quote(text: str) -> str:
    """Users' text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def _plain(cell: str) -> str:
    """Undo a spreadsheet's number format: currency, per cent, and other ways to write minus."""
    cell = cell.replace("\u2212", "-").replace("\uff0e", ".")
    if cell.startswith("(") and cell.endswith(")"):
        return "-" + cell[1:-1].strip(_DECORATION)
    if cell.startswith("-"):
        return "-" + cell[1:].strip(_DECORATION)
    if cell.endswith("-"):
        return "-" + cell[:-1].strip(_DECORATION)
    return cell.strip(_DECORATION)


def column_name(index: int) -> str:
    """The name of a column, or of an array's item, that has none."""
    return f"column_{index + 1}"
