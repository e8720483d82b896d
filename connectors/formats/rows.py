"""Lines to rows of cells, with a bound on how far an open quote reaches."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any

from streamnovelty.connectors.formats.lines import check, is_sound
from streamnovelty.connectors.formats.options import MAX_LINE, MAX_QUOTED_LINES
from streamnovelty.errors import InputError

Row = list[str]


def split_rows(
    lines: list[str], delimiter: str, final: bool, width: int | None = None
) -> Iterator[tuple[int, int, Row | InputError]]:
    """Yield each row's first line, its end, and its cells or fault.

    Unless the lines are `final`, stop before a quote that later lines may still close. A row of
    several lines must have `width` cells, or else its first line alone is at fault.
    """
    start = 0
    while start < len(lines):
        row: Row | InputError
        end = start + 1
        try:
            row = _split(lines[start], delimiter)
            if row and row[-1].endswith("\n"):
                if not (found := _continue(lines, start, delimiter, final, width)):
                    return
                end, row = found
        except InputError as error:
            row = error
        yield start, end, row
        start = end


def split_evenly(lines: list[str], delimiter: str, width: int) -> list[Row] | None:
    """The columns, if every line is a sound row of `width` cells. This is the fast path."""
    text = delimiter.join(lines)
    if not is_sound(text):
        return None
    if '"' not in text and delimiter != " ":
        if {line.count(delimiter) for line in lines} != {width - 1}:
            return None
        cells = text.split(delimiter)
        return [cells[index::width] for index in range(width)]
    try:
        rows = list(_reader(map(_trim(delimiter), lines), delimiter, strict=True))
    except csv.Error:
        return None
    if len(rows) != len(lines) or set(map(len, rows)) != {width}:
        return None
    return transpose(rows) if max(map(len, lines)) <= csv.field_size_limit() else None


def transpose(rows: list[Row]) -> list[Row]:
    return list(map(list, zip(*rows, strict=True)))


def _trim(delimiter: str) -> Any:
    return str.strip if delimiter == " " else str


def _reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split(line: str, delimiter: str) -> Row:
    """The line's cells. The last ends with a line feed if its quote is still open."""
    check(line)
    if '"' not in line and delimiter != " ":
        return line.split(delimiter)
    try:
        # A byte-order mark comes with each header of files that were joined together.
        text = _trim(delimiter)(line.removeprefix("\ufeff"))
        row: Row = next(_reader([text + "\n"], delimiter, strict=False))
    except csv.Error:
        raise InputError(f"a cell is longer than {csv.field_size_limit():,} characters") from None
    return row


def _continue(
    lines: list[str], start: int, delimiter: str, final: bool, width: int | None
) -> tuple[int, Row] | None:
    """The end and cells of a row whose first line leaves a quote open; None if too early to say."""
    starved = False

    def following() -> Iterator[str]:
        nonlocal starved
        length = 0
        for index in range(start, start + MAX_QUOTED_LINES):
            if index == len(lines):
                starved = not final
                return
            length += len(lines[index])
            if length > MAX_LINE or not is_sound(lines[index]):
                return
            yield lines[index] + "\n"

    reader = _reader(following(), delimiter, strict=True)
    try:
        row = next(reader)
        if width is None or (len(row) >= width and not any(row[width:])):
            return start + reader.line_num, row
    except csv.Error:
        if starved:
            return None
    raise InputError(f"a quote is not closed (a cell may span {MAX_QUOTED_LINES} lines)")
