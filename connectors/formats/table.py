"""Delimited lines to records, once the layout is known."""

from itertools import repeat
from typing import Any

import msgspec

from streamnovelty.connectors.formats.decoded import Decoded, Fault
from streamnovelty.connectors.formats.rows import Row, split_evenly, split_rows, transpose
from streamnovelty.errors import InputError
from streamnovelty.schema.columns import Column
from streamnovelty.schema.values import fold, quote

_DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})


class Table(msgspec.Struct, tag="table"):
    """`header` is the header's own cells, by which a repeat of it is known, or empty.

    `preamble` is the number of lines before the first record. `dated` says that the first column
    holds dates, so that a word like Total there marks a row that is no record.
    """

    delimiter: str
    columns: list[Column]
    header: Row
    header_line: int
    preamble: int
    dated: bool

    def describe(self) -> str:
        parts = [f"CSV with {_DELIMITER_NAMES.get(self.delimiter, quote(self.delimiter))}"]
        parts.append(f"{len(self.columns)} column{'s' * (len(self.columns) > 1)}")
        parts.append(f"header on line {self.header_line}" if self.header else "no header")
        if self.preamble > self.header_line:
            parts.append(f"records from line {self.preamble + 1}")
        marks = {column.decimal for column in self.columns}
        parts += [f"decimal {name}" for m, name in ((".", "point"), (",", "comma")) if m in marks]
        return ", ".join(parts)

    def decode(self, lines: list[str], final: bool, text_fields: frozenset[str]) -> Decoded:
        cells = split_evenly(lines, self.delimiter, len(self.columns))
        if cells is not None and self._all_records(cells[0]):
            decoded = Decoded(len(lines))
        else:
            decoded, cells = self._sift(lines, final)
        if not cells:
            return decoded
        blank = dict.fromkeys(column.name for column in self.columns)
        decoded.records = list(map(dict.copy, repeat(blank, len(cells[0]))))
        for column, part in zip(self.columns, cells, strict=True):
            name = column.name
            values = _verbatim(part) if fold(name) in text_fields else column.convert(part)
            for record, value in zip(decoded.records, values, strict=True):
                record[name] = value
        return decoded

    def _all_records(self, first_cells: Row) -> bool:
        """Whether the first column alone shows that no row is blank, a header or a summary."""
        firsts = set(map(str.strip, first_cells))
        if self.dated and not _SUMMARIES.isdisjoint(map(str.lower, firsts)):
            return False
        name = self.header[0] if self.header else ""
        return "" not in firsts and name not in firsts and "\ufeff" not in "".join(firsts)

    def _sift(self, lines: list[str], final: bool) -> tuple[Decoded, list[Row]]:
        """Set aside what is no record, and return the columns of the rest."""
        decoded, width = Decoded(0), len(self.columns)
        rows: list[Row] = []
        for start, end, row in split_rows(lines, self.delimiter, final, width):
            decoded.lines = end
            place = len(rows) + len(decoded.faults)
            if isinstance(row, InputError):
                decoded.faults.append(Fault(place, start, str(row), lines[start]))
            elif not any(map(str.strip, row)) or self._is_header(row):
                continue
            elif len(row) < width or any(map(str.strip, row[width:])):
                reason = f"the table has {width} columns, and this row has {len(row)}"
                decoded.faults.append(Fault(place, start, reason, lines[start]))
            elif self.dated and row[0].strip().lower() in _SUMMARIES:
                decoded.faults.append(Fault(place, start, "the row sums up others", lines[start]))
            else:
                rows.append(row[:width])
        return decoded, transpose(rows)

    def _is_header(self, row: Row) -> bool:
        if not self.header or (first := row[0].removeprefix("\ufeff").strip()) != self.header[0]:
            return False
        return [first, *map(str.strip, row[1 : len(self.header)])] == self.header


def _verbatim(cells: Row) -> list[Any]:
    return [cell.strip() or None for cell in cells]
