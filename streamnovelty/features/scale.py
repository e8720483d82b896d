"""From raw rows to the space in which neighbours are sought. One unit is about one usual move."""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, record

# Values this close, relative to their size, differ by rounding.
SAME = 1e-12
_FURTHEST = 1e100
# How far a category's own axis sets it from the others.
_LEVEL_STEP = 2.0

# A coordinate is (x - centre) * gain, plus `jump` in the same direction for any move at all.
# A negative `jump` makes a dead zone above the centre only. A constant has no gain, and its jump
# grows with the square root of the move, relative to its own size.
AXIS = record(source="i8", centre="f8", gain="f8", jump="f8")
# A category's coordinates run from `first` to `stop`. The first is `unseen` for a value that is
# not among its `levels`, and each frequent level has one more.
CATEGORY = record(source="i8", first="i8", stop="i8", levels="i8", levels_stop="i8", unseen="f8")
LEVEL = record(code="f8", axis="i8")


class Scale(NamedTuple):
    """Coordinate 0 is `surprise` if the row has a field that is not `usual`. Then come the `axes`
    and the categories. `donors` are scaled rows that fill in missing values."""

    usual: Array
    surprise: float
    axes: Array
    categories: Array
    levels: Array
    donors: Array

    @property
    def width(self) -> int:
        return int(self.donors.shape[1])

    def apply(self, rows: Array) -> Array:
        points = np.empty((len(rows), self.width))
        apply_scale(self, rows, points)
        return points


@entry
def apply_scale(scale: Scale, rows: Array, points: Array) -> None:
    for i in range(len(rows)):
        row, point = rows[i], points[i]
        point[0], complete = 0.0, True
        for column in range(len(row)):
            if (
                not (column < len(scale.usual) and scale.usual[column])
                and row[column] == row[column]
            ):
                point[0] = scale.surprise
        for j in range(len(scale.axes)):
            axis = scale.axes[j]
            move = row[axis.source] - axis.centre
            if abs(move) <= SAME * abs(axis.centre):
                point[1 + j] = 0.0
            elif move == move:
                size = abs(move) * axis.gain + (axis.jump if move > 0 else abs(axis.jump))
                if axis.gain == 0:
                    relative = min(abs(move) / (abs(axis.centre) or 1.0), _FURTHEST)
                    size += max(axis.jump - 1, 0.0) * (math.sqrt(1 + relative) - 1)
                point[1 + j] = math.copysign(min(max(size, 0.0), _FURTHEST), move)
            else:
                point[1 + j], complete = np.nan, False
        for category in scale.categories:
            complete &= _place_category(scale.levels, category, row[category.source], point)
        if not complete:
            _fill_in(scale.donors, point)


@inline
def _place_category(levels: Array, category: np.record, code: float, point: Array) -> bool:
    for j in range(category.first, category.stop):
        point[j] = 0.0 if code == code else np.nan
    if code != code:
        return False
    low, high = category.levels, category.levels_stop
    while low < high:
        middle = (low + high) // 2
        if levels[middle].code == code:
            if levels[middle].axis:
                point[category.first + levels[middle].axis] = _LEVEL_STEP
            return True
        low, high = (middle + 1, high) if levels[middle].code < code else (low, middle)
    point[category.first] = category.unseen
    return True


@inline
def _fill_in(donors: Array, point: Array) -> None:
    """Copy what is missing from the donor that is nearest in the rest, so a gap is not novel."""
    nearest, least = -1, np.inf
    for i in range(len(donors)):
        squared = 0.0
        for j in range(len(point)):
            squared += (point[j] - donors[i, j]) ** 2 if point[j] == point[j] else 0.0
        if squared < least:
            nearest, least = i, squared
    for j in range(len(point)):
        if point[j] != point[j]:
            point[j] = donors[nearest, j] if nearest >= 0 else 0.0
