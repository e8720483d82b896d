"""A table's column: whether it holds numbers or text, and its cells as values."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from streamnovelty.connectors.formats import cells as spelling
from streamnovelty.connectors.formats.cells import MISSING, MISSING_NUMBER, WORDS, quote
from streamnovelty.errors import InputError

# How far numbers must outnumber words, or words numbers, to settle a field's kind.
DECISIVE = 3

_Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_WHOLES = msgspec.json.Decoder(list[_Whole | None])
_NUMBERS = msgspec.json.Decoder(list[_Whole | float | None])
_AS_NULL = dict.fromkeys(MISSING_NUMBER, "null")


class Column(msgspec.Struct):
    """Cells settle `kind` and `decimal` once and in order, so batching cannot change them.

    `lead` is the numbers seen less the words, while the kind is open. `usual` is the decimal mark
    to assume in a cell like 1,234 while the column has shown none.
    """

    name: str
    kind: Literal["open", "number", "text"] = "open"
    decimal: str | None = None
    usual: str | None = None
    lead: int = 0

    def convert(self, cells: list[str], faults: dict[int, str]) -> list[Any]:
        """The cells' values. The first fault of each row goes into `faults`, by the row's index."""
        if self.kind == "text":
            cells = list(map(str.strip, cells))
            return list(map(WORDS.get, cells, cells))
        if self.kind == "number":
            numbers = self._plain_numbers(cells)
            if numbers is None:
                cells = list(map(str.strip, cells))
                numbers = self._plain_numbers(list(map(_AS_NULL.get, cells, cells)))
            if numbers is not None:
                return numbers
        elif not any(cells):
            return [None] * len(cells)
        values: list[Any] = [None] * len(cells)
        for index, cell in enumerate(cells):
            try:
                values[index] = self.value(cell.strip())
            except InputError as error:
                faults.setdefault(index, str(error))
        return values

    def value(self, cell: str) -> Any:
        """One stripped cell's value."""
        if self.kind == "text" or cell in MISSING:
            return WORDS.get(cell, cell)
        if cell in MISSING_NUMBER:
            return None
        if (number := self._number(cell)) is None and self.kind == "number":
            raise spelling.not_a_number(self.name, cell)
        if self.kind == "open":
            self.lead += -1 if number is None else 1
            if abs(self.lead) >= DECISIVE:
                self.kind = "number" if self.lead > 0 else "text"
        return WORDS.get(cell, cell) if number is None else spelling.finite(self.name, number)

    def _number(self, cell: str) -> int | float | None:
        if self.decimal is None:
            if (mark := spelling.doubtful_mark(cell)) and self.usual is None and mark == ",":
                raise InputError(ambiguous(self.name, cell))
            self.decimal = (self.usual or mark) if mark else spelling.proven_mark(cell)
        return spelling.to_number(cell, self.decimal or ".")

    def _plain_numbers(self, cells: list[str]) -> list[Any] | None:
        """Read the cells as one JSON array, which is several times faster than `float`."""
        if self.decimal == ",":
            if "." in (text := ";".join(cells)):
                return None
            text = text.replace(",", ".").replace(";", ",")
        else:
            text = ",".join(cells)
        with suppress(msgspec.DecodeError):
            numbers = (_NUMBERS if self.decimal else _WHOLES).decode(f"[{text}]")
            if len(numbers) == len(cells):
                return numbers
        return None


def ambiguous(name: str, cell: str) -> str:
    return (
        f"{quote(name)} is {quote(cell)}, where the mark may part decimals or thousands; "
        "name the decimal mark with --decimal . or --decimal ,"
    )
