"""Settle from the first lines what the input is: its format, delimiter, header and columns."""

import re
from contextlib import suppress

from streamnovelty.connectors.formats import header
from streamnovelty.connectors.formats.foreign import refuse_binary, refuse_prometheus
from streamnovelty.connectors.formats.header import EMPTY, NUMBER, HeadRow
from streamnovelty.connectors.formats.influx import LineProtocol, is_point
from streamnovelty.connectors.formats.jsonl import JsonLines, parse
from streamnovelty.connectors.formats.lines import is_sound
from streamnovelty.connectors.formats.options import MAX_FIELDS, FormatOptions, check_columns
from streamnovelty.connectors.formats.rows import Row, split_rows
from streamnovelty.connectors.formats.table import Table
from streamnovelty.errors import InputError
from streamnovelty.schema.columns import Column, settle_marks
from streamnovelty.schema.values import fold

Layout = Table | JsonLines | LineProtocol

# The layout is tried on this many lines that are not blank, and the last try is binding.
_TRIES = (5, 10, 20)
_MOST_LINES = 1_000
_CLEAR_RECORDS = 4
_DELIMITERS = ("\t", ";", ",", "|")
_DOCUMENT_START = re.compile(r'[\[{]$|\[\s*[\[{]|\{\s*".*[\[{,]$|\[\s*-?\d.*,$')
_ONE_DECIMAL_COMMA = re.compile(r"\s*-?\d+(,\d+)?\s*")


def settle(lines: list[str], final: bool, options: FormatOptions) -> Layout | None:
    """The layout, or None if more lines must come. Lines past those it needs change nothing."""
    skipped = max((options.header_line or 0) - 1, 0)
    enough = len(lines) >= skipped + _MOST_LINES
    final = final or enough
    lines = [""] * min(skipped, len(lines)) + lines[skipped : skipped + _MOST_LINES]
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if not filled:
        if enough:
            raise InputError(f"the first {_MOST_LINES:,} lines are blank; see --header-line")
        if final and skipped:
            raise InputError(f"the input ends before --header-line {options.header_line}")
        return None
    first = lines[filled[0]].strip()
    refuse_binary(first, options.delimiter)
    if options.delimiter is None and _is_json_record(first):
        return JsonLines()
    if options.delimiter is None and is_point(first) and first[-9:].isdigit():
        return LineProtocol()
    for count in _TRIES:
        if len(filled) < count and not final:
            return None
        head = lines[: filled[:count][-1] + 1]
        binding = count == _TRIES[-1] or len(filled) < count
        texts = [lines[index].strip() for index in filled[:count]]
        if options.delimiter is None and (by_line := _record_a_line(texts)):
            return by_line
        if layout := _table(head, binding, options):
            return layout
    raise AssertionError("the last try is binding")


def _is_json_record(line: str) -> bool:
    if line.startswith(("{", "[")) and is_sound(line) and not _DOCUMENT_START.match(line):
        with suppress(InputError):
            parse(line)
            return True
    return False


def _record_a_line(lines: list[str]) -> JsonLines | LineProtocol | None:
    if _is_json(lines):
        return JsonLines()
    data = [line for line in lines if line[0] != "#"]
    if 2 * sum(map(is_point, data)) > len(data):
        return LineProtocol()
    refuse_prometheus(lines)
    return None


def _is_json(lines: list[str]) -> bool:
    whole = sum(map(_is_json_record, lines[1:]))
    if _DOCUMENT_START.match(lines[0]) and 2 * whole < len(lines):
        raise InputError(
            "the input is JSON over several lines, and no array of records; `jq -c .` puts each "
            "object on a line, and `jq .data` takes the array out of a field called data"
        )
    return 2 * whole >= len(lines) or 2 * sum(line[0] == "{" for line in lines) >= len(lines)


def _table(head: list[str], binding: bool, options: FormatOptions) -> Table | None:
    """The table that these lines start, if they are clear about it or the try is `binding`."""
    delimiter = options.delimiter or _delimiter(head)
    rows = _rows(head, delimiter)
    if not rows:
        if not binding:
            return None
        _refuse_unreadable(head, delimiter)
        raise InputError("the first lines have nothing but empty cells; see --header-line")
    usual = header.usual_shape(rows)
    if options.header_line is None:
        at = header.find_header(rows, usual)
    else:
        at = 0 if options.header_line else None
    if at is not None:
        names, header_line = rows[at].cells, rows[at].end
        preamble = [rows[at], *header.legend(rows[at + 1 :], usual)][-1].end
    else:
        typed = (row.start for row in rows if set(row.shape) & {NUMBER, header.DATE})
        names, header_line = [], 0
        preamble = 0 if options.header_line == 0 else next(typed, 0)
        _refuse_unreadable(head[:preamble] if options.header_line is None else [], delimiter)
    body = [row for row in rows if row.start >= preamble]
    clear = len(body) >= _CLEAR_RECORDS and all(header.fits(row, usual) for row in body)
    padded = 2 * (rows[at].shape if at is not None else rows[0].shape).count(EMPTY) >= len(usual)
    if not binding and (not clear or padded):
        return None
    width = len(names) or len(usual)
    while width > 1 and not any("".join(row.cells[width - 1 : width]) for row in rows[at:]):
        width -= 1
    check_columns(names[:width] or [""] * width)
    body = [row for row in body if len(row.cells) >= width and not any(row.cells[width:])]
    try:
        columns = _columns(names[:width] or [""] * width, body, delimiter, options)
    except InputError:
        if binding:
            raise
        return None
    return Table(delimiter, columns, names[:width], header_line, preamble, usual[0] == header.DATE)


def _refuse_unreadable(lines: list[str], delimiter: str) -> None:
    """One of these lines may be the header, and without it no column would have its name."""
    for start, _, row in split_rows(lines, delimiter, final=True):
        if isinstance(row, InputError):
            raise InputError(f"line {start + 1}: {row}")


def _rows(head: list[str], delimiter: str) -> list[HeadRow]:
    filled = [
        (start, end, row[: MAX_FIELDS + 1])
        for start, end, row in split_rows(head, delimiter, final=True)
        if not isinstance(row, InputError) and any(map(str.strip, row))
    ]
    return header.head_rows(filled)


def _delimiter(head: list[str]) -> str:
    """The delimiter that makes the most lines into records and a header of one width."""
    lines = [line for line in head if line.strip()]
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0].strip(" ")):
        return declared[1] if declared[1] != '"' else ","
    named = not set(lines[0]) & set(_DELIMITERS) and not _ONE_DECIMAL_COMMA.fullmatch(lines[0])
    if named and "," in "".join(lines) and all(map(_ONE_DECIMAL_COMMA.fullmatch, lines[1:])):
        return ";"
    best, best_rank = ",", (len(lines) // 3, 0.0)
    for delimiter in (*_DELIMITERS, " "):
        if not any(delimiter in line for line in lines) or not (rows := _rows(head, delimiter)):
            continue
        usual = header.usual_shape(rows)
        at = header.find_header(rows, usual)
        even = sum(len(row.shape) == len(usual) for row in rows[at:])
        rank = (even, usual.count(NUMBER) / len(usual) + 1)
        if delimiter == " " and (best_rank[1] or set(usual) != {NUMBER}):
            continue
        if len(usual) > 1 and rank > best_rank:
            best, best_rank = delimiter, rank
    return best


def _columns(
    names: Row, body: list[HeadRow], delimiter: str, options: FormatOptions
) -> list[Column]:
    text_fields = set(map(fold, options.text_fields))
    columns = [Column(name, options.decimal) for name in header.unique_names(names)]
    cells = [
        [] if fold(column.name) in text_fields else [row.cells[index] for row in body]
        for index, column in enumerate(columns)
    ]
    settle_marks(columns, cells, semicolons=delimiter == ";")
    return columns
