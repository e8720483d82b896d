"""Numbers as people spell them: with either decimal mark, a currency or a unit."""

import math
import re
from typing import NamedTuple

_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,399})(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch
_LONGEST = 400
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_GAPS = " \u00a0\u202f"
_DECORATION = f"%$€£¥{_GAPS}"
_SIGNS = f"[{_DECORATION}()+\u2212-]{{0,4}}"
_MICRO, _OHM = "u\u00b5\u03bc", "\u03a9\u2126"
_QUANTITY = re.compile(
    rf"(?P<number>{_SIGNS}[.,]?\d[\d.,\uff0e'\u2019{_GAPS}]{{0,{_LONGEST}}}+"
    rf"(?:[eE][+-]?\d{{1,9}})?{_SIGNS})(?P<unit>(?:[^\W\d_]|[°‰℃℉/])[\w°/·*^%.-]{{0,15}})?"
)
_SYMBOL = (
    rf"(?:[pn{_MICRO}mcdhkMGT]?(?:[gmsAVWJNLlK{_OHM}]|Hz|Pa|bar|[WA]h|VA|var|Nm|[Oo]hm|bit|bps)"
    r"|[kKMGTP]?i?B|[°\u00ba] ?[CFK]?|deg ?[CF]?|[CF℃℉‰hdt]|min|sec|rpm|RPM|psi|pp[mb]|dB[mA]?|lu?x"
    r"|mph|kph|ft|lbs?|gal|bytes|EUR|USD|GBP|CHF)[23²³]?"
)
UNIT = re.compile(rf"{_SYMBOL}(?:[/·*]{_SYMBOL})?|%(?:RH|rh)?")
"""The units that are known without having been seen in a field."""


class Spelling(NamedTuple):
    """What text is worth with a decimal point and with a decimal comma. It may be infinite.

    After a whole number, a word such as the OK of "200 OK" `is_doubtful_unit`.
    """

    point: int | float | None
    comma: int | float | None
    unit: str = ""
    is_doubtful_unit: bool = False

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark under which alone the text is a number."""
        return "." if self.comma is None else "," if self.point is None else None

    @property
    def is_ambiguous(self) -> bool:
        """As in 1,234, where the mark may part either decimals or thousands."""
        return self.point != self.comma and self.proven_mark is None

    def under(self, mark: str | None) -> int | float:
        """The mark matters only where the text is ambiguous."""
        number = self.comma if (self.proven_mark or mark) == "," else self.point
        assert number is not None
        return number


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}'\u2019{_GAPS}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(
        rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    )


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-5]\d|\d\d?)\.){3}(?:1\d\d|2[0-5]\d)")

could_be_number = _QUANTITY.fullmatch


def plain_number(text: str) -> int | float | None:
    """A number as JSON spells it. Every field reads such text as it reads the number."""
    if match := _PLAIN(text):
        return float(text) if match.lastindex else int(text)
    return None


def spelling(text: str) -> Spelling | None:
    """The number that stripped text spells, if it does."""
    if not (match := _QUANTITY.fullmatch(text)):
        return Spelling(math.inf, math.inf) if _INFINITY.fullmatch(text) else None
    written, unit = match["number"], match["unit"] or ""
    digits = _undecorated(written)
    point, comma = _value(digits, _WITH_POINT), _value(digits, _WITH_COMMA)
    if (point is None and comma is None) or _ADDRESS.fullmatch(digits):
        return None
    if not unit:
        return Spelling(point, comma)
    is_whole, is_known = point == comma, UNIT.fullmatch(unit) is not None
    # Without a space, 314f and 12A are more often ids, and 2.0rc1 is a version.
    if written[-1].isdigit() and (not is_known or (is_whole and unit in "ABCFd")):
        return Spelling(point, comma, unit, True)
    return Spelling(point, comma, unit, is_whole and not is_known)


def sure_spelling(text: str) -> Spelling | None:
    """`spelling`, where there is no field to settle a doubtful unit."""
    found = spelling(text)
    return None if found is None or found.is_doubtful_unit else found


def _value(text: str, grammar: re.Pattern[str]) -> int | float | None:
    if not (match := grammar.fullmatch(text)):
        return None
    digits = text.replace(match["gap"], "") if match["gap"] else text
    return int(digits) if digits.lstrip("+-").isdigit() else float(digits.replace(",", "."))


def _undecorated(text: str) -> str:
    """Undo a spreadsheet's number format: currency, per cent, and other ways to write minus."""
    text = text.replace("\u2212", "-").replace("\uff0e", ".")
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip(_DECORATION)
    if text.startswith("-"):
        return "-" + text[1:].strip(_DECORATION)
    if text.endswith("-"):
        return "-" + text[:-1].strip(_DECORATION)
    return text.strip(_DECORATION)
