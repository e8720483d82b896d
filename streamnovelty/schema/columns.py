"""A table's cells, a column at a time.

A cell is replaced only by a value that every field reads as it would read the cell, which saves
time, or where the table's decimal mark settles what a cell like 1,234 means.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from streamnovelty.errors import InputError
from streamnovelty.schema.numbers import (
    Spelling,
    could_be_number,
    plain_number,
    spelling,
    sure_spelling,
)
from streamnovelty.schema.types import ambiguous
from streamnovelty.schema.values import CONSTANTS, MISSING, is_gap, quote

_Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_WHOLES = msgspec.json.Decoder(list[_Whole | None])
_NUMBERS = msgspec.json.Decoder(list[_Whole | float | None])
_SWAPPED = str.maketrans(".,", ",.")
_AS_NULL = dict.fromkeys(MISSING, "null")


class Column(msgspec.Struct):
    """An empty `decimal` mark leaves cells like 1,234 to their fields.

    If it is None, the first cell to show a mark settles it, so batching cannot change that.
    """

    name: str
    decimal: str | None = None

    def convert(self, cells: list[str]) -> list[Any]:
        if (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        cells = list(map(str.strip, cells))
        if not any(map(could_be_number, set(cells))):
            return list(map(CONSTANTS.get, cells, cells))
        numbers = self._plain_numbers(list(map(_AS_NULL.get, cells, cells)))
        return list(map(self._value, cells)) if numbers is None else numbers

    def _value(self, cell: str) -> Any:
        # With a decimal comma the marks change places, and 1.234 is no plain number.
        number = plain_number(cell.translate(_SWAPPED) if self.decimal == "," else cell)
        if number is not None and self.decimal is not None:
            return number
        if (found := spelling(cell)) is None:
            return CONSTANTS.get(cell, cell)
        if self.decimal is None and not found.is_doubtful_unit:
            self.decimal = found.proven_mark or ("." if isinstance(number, float) else None)
        if found.is_ambiguous and self.decimal and not found.is_doubtful_unit:
            number = found.under(self.decimal)
            # With four decimals it can be read in only one way.
            return f"{number:.4f} {found.unit}" if found.unit else number
        return cell if number is None else number

    def _plain_numbers(self, cells: list[str]) -> list[Any] | None:
        """Read the cells as one JSON array, which is several times faster than `float`."""
        if self.decimal == ",":
            if "." in (text := ";".join(cells)):
                return None
            text = text.replace(",", ".").replace(";", ",")
        else:
            text = ",".join(cells)
        with suppress(msgspec.DecodeError):
            numbers = (_WHOLES if self.decimal is None else _NUMBERS).decode(f"[{text}]")
            if len(numbers) == len(cells):
                return numbers
        return None


def settle_marks(columns: list[Column], first_cells: list[list[str]], semicolons: bool) -> None:
    """Give the columns the decimal marks that a table's first cells show, or else raise."""
    numbers: list[tuple[Column, dict[str, Spelling]]] = []
    for column, cells in zip(columns, first_cells, strict=True):
        cells = [cell for cell in cells if not is_gap(cell)]
        spelt = [(cell, found) for cell in cells if (found := sure_spelling(cell))]
        if column.decimal is None and 2 * len(spelt) >= len(cells):
            column.decimal = _commonest(found.proven_mark for _, found in spelt)
            numbers.append((column, dict(spelt)))
    usual = _commonest(column.decimal for column, _ in numbers)
    for column, found_in in numbers:
        column.decimal = column.decimal or usual or _customary_mark(column, found_in, semicolons)
    for column in columns:
        column.decimal = column.decimal or usual or (None if semicolons else "")


def _commonest(marks: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, marks))
    return max(".,", key=lambda mark: counts[mark]) if counts else None


def _customary_mark(column: Column, cells: dict[str, Spelling], semicolons: bool) -> str | None:
    """The mark of a column like 1.234, 5.678 in a table that proves none."""
    if not (doubtful := [cell for cell, found in cells.items() if found.is_ambiguous]):
        return None
    marks = {"," if "," in cell else "." for cell in doubtful}
    # Beside 987, the cell 1.234 may well be a thousand and more.
    fixed_decimals = len(doubtful) == len(cells)
    if marks == {"."} and (fixed_decimals or not semicolons):
        return "."
    if marks == {","} and fixed_decimals and semicolons:
        return ","
    raise InputError(f"{quote(column.name)}: {ambiguous(doubtful[0])}")
