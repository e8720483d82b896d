"""Where a table starts among its first rows, and what its columns are called."""

import re
from collections import Counter
from itertools import takewhile, zip_longest
from typing import NamedTuple

from streamnovelty.connectors.formats.options import column_name
from streamnovelty.connectors.formats.rows import Row
from streamnovelty.schema.numbers import UNIT, sure_spelling
from streamnovelty.schema.times import could_be_time
from streamnovelty.schema.values import is_gap

EMPTY, NUMBER, DATE, WORD, _QUANTITY = "-", "n", "d", "w", "q"
_TIME_NAME = re.compile(r"time|date|^(ts|ds|day)$", re.IGNORECASE)


class HeadRow(NamedTuple):
    """A row that is not blank. `shape` has a letter for each cell, and `end` is its last line."""

    start: int
    end: int
    cells: Row
    shape: str


def head_rows(split: list[tuple[int, int, Row]]) -> list[HeadRow]:
    """A cell like 15m is a number in a column of such cells, and above bare numbers a name."""
    stripped = [[cell.strip() for cell in cells] for _, _, cells in split]
    shapes = [list(map(_letter, cells)) for cells in stripped]
    for index, column in enumerate(zip_longest(*shapes)):
        letter = NUMBER if column.count(_QUANTITY) > column.count(NUMBER) else WORD
        for shape, has in zip(shapes, column, strict=True):
            if has == _QUANTITY:
                shape[index] = letter
    return [
        HeadRow(start, end, cells, "".join(shape))
        for (start, end, _), cells, shape in zip(split, stripped, shapes, strict=True)
    ]


def usual_shape(rows: list[HeadRow]) -> str:
    """The commonest letter of each column, in the rows that are most like records."""
    counted = [row for row in rows if NUMBER in row.shape] or rows
    widths = Counter(len(row.shape) for row in reversed(counted))
    width = widths.most_common(1)[0][0]
    shapes = [row.shape for row in reversed(counted) if len(row.shape) == width]
    letters = ["".join(column).replace(EMPTY, "") for column in zip(*shapes, strict=True)]
    return "".join(max((NUMBER, DATE, WORD), key=seen.count) if seen else EMPTY for seen in letters)


def fits(row: HeadRow, usual: str) -> bool:
    """Whether the row is a record: most cells that should be numbers or dates are."""
    pairs = [(has, due) for has, due in zip(row.shape, usual, strict=False) if due in "nd"]
    right = sum(has == due for has, due in pairs)
    wrong = sum(has == WORD for has, _ in pairs)
    return len(row.shape) == len(usual) and right >= max(wrong, 1) and (WORD, DATE) not in pairs


def find_header(rows: list[HeadRow], usual: str) -> int | None:
    """The index of the row that names the columns best, among those above the records."""
    if len(rows) > 1 and _is_numbered(rows[0], rows[1]):
        return 0
    best, best_rank = None, (0, False, False)
    below_records = False
    for index, row in enumerate(rows):
        after_gap = index > 0 and row.start > rows[index - 1].end
        sparse = 2 * row.shape.count(EMPTY) >= len(row.shape)
        if fits(row, usual):
            below_records |= not sparse
        elif _could_name(row, usual, rows[index + 1 : index + 2]):
            # Export details have numbers too, but a gap parts them from the table.
            if below_records and not (after_gap and NUMBER not in row.shape):
                break
            over_dates = (cell for cell, due in zip(row.cells, usual, strict=False) if due == DATE)
            rank = (len(set(row.cells) - {""}), any(map(_TIME_NAME.search, over_dates)), after_gap)
            if rank > best_rank or (rank == best_rank and rows[index - 1].cells[0].endswith(":")):
                best, best_rank = index, rank
    return best


def legend(below: list[HeadRow], usual: str) -> list[HeadRow]:
    """The rows of units and codes among those below the header, which come before any record.

    Such a row has no date where the records do. Without dates, only a known unit tells it from a
    spoilt record.
    """
    rows = list(takewhile(lambda row: _could_be_legend(row, usual), below))
    cells = (cell.strip("[]()") for row in rows for cell in row.cells)
    return rows if DATE in usual or any(map(UNIT.fullmatch, cells)) else []


def unique_names(header: Row) -> list[str]:
    """Give a name to each column that has none, and a suffix to one whose name is taken."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for index, cell in enumerate(header):
        stem = " ".join((cell.removeprefix("# ") if index == 0 else cell).split())
        name = stem = stem or column_name(index)
        while name in names:
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        names[name] = None
    return list(names)


def _letter(cell: str) -> str:
    if is_gap(cell):
        return EMPTY
    if found := sure_spelling(cell):
        return _QUANTITY if found.unit else NUMBER
    return DATE if could_be_time(cell) else WORD


def _could_name(row: HeadRow, usual: str, following: list[HeadRow]) -> bool:
    words = row.shape.count(WORD)
    if len(row.shape) != len(usual):
        # Taken for a title, a header of another width would hide that the rows are split wrongly.
        adjoins = any(other.start == row.end and fits(other, usual) for other in following)
        return words > 1 and NUMBER not in row.shape and (adjoins or words >= len(usual) - 1)
    return words > 0 and (words > 1 or len(usual) <= 2 or EMPTY not in row.shape[1:])


def _could_be_legend(row: HeadRow, usual: str) -> bool:
    if len(row.shape) != len(usual) or DATE in row.shape:
        return False
    # Beside a word in place of the date, whole numbers are codes.
    has_codes = (WORD, DATE) in zip(row.shape, usual, strict=True)
    numbers = [cell for cell, letter in zip(row.cells, row.shape, strict=True) if letter == NUMBER]
    return all(has_codes and cell.isalnum() for cell in numbers)


def _is_numbered(first: HeadRow, second: HeadRow) -> bool:
    """pandas calls unnamed columns 0, 1, 2, after an empty name for its index."""
    names = first.cells[first.cells[0] == "" :]
    counts_up = len(names) > 1 and names == [str(number) for number in range(len(names))]
    whole = all(cell.lstrip("-").isdigit() for cell in second.cells)
    return counts_up and (not whole or first.cells[0] == "")
