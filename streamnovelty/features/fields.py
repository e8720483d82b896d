"""The fields seen so far, and the columns of a raw row that each one has."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from streamnovelty.errors import InputError

# A QUOTED field is a number that came as text. Its other spellings go to a CATEGORY of its name.
NUMBER, FLAG, QUOTED, VECTOR, CATEGORY = "number", "flag", "quoted", "vector", "category"
KINDS = (NUMBER, FLAG, QUOTED, VECTOR, CATEGORY)
LARGEST = 1e150
MOST_COLUMNS = 32768


class Field(NamedTuple):
    name: Hashable
    kind: str
    start: int
    length: int

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.length)


class Fields:
    """In order of appearance. For a time series, `derived` more columns follow each number.

    `texts` holds what the categories' codes stand for, and `changes` counts changes of layout.
    """

    def __init__(self, derived: int, fields: Iterable[Field] = ()) -> None:
        self.derived, self.changes = derived, 0
        self.texts: dict[int, str] = {}
        self._fields = {(field.name, field.kind == CATEGORY): field for field in fields}
        self._mark_used()

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def numeric(self, name: Hashable) -> Field | None:
        return self._fields.get((name, False))

    def category(self, name: Hashable) -> Field | None:
        return self._fields.get((name, True))

    def add(self, name: Hashable, kind: str, values: int = 1) -> Field:
        """Take the first columns that are free, so that vanished fields make room for new ones."""
        length = values if kind in (VECTOR, CATEGORY) else 1 + self.derived
        start = (self._used + bytes(length)).find(bytes(length))
        if start + length > MOST_COLUMNS:
            raise InputError(f"field {name!r} is one too many: the limit is {MOST_COLUMNS} columns")
        self._fields[name, kind == CATEGORY] = field = Field(name, kind, start, length)
        self._used[field.columns] = b"\1" * length
        self.width, self.changes = len(self._used), self.changes + 1
        return field

    def drop(self, fields: list[Field]) -> None:
        for field in fields:
            del self._fields[field.name, field.kind == CATEGORY]
        if fields:
            self._mark_used()

    def roll_back(self, count: int) -> None:
        """Forget the fields that were added after the first `count`."""
        if len(self._fields) > count:
            self.drop(list(self)[count:])

    def vector_names(self) -> list[Hashable]:
        """What the values of a bare vector are called: their positions, or the fields in order."""
        names = list(dict.fromkeys(field.name for field in self))
        positions = [name for name in names if type(name) is int and 0 <= name < MOST_COLUMNS]
        return list(range(max(positions) + 1)) if names and positions == names else names

    def _mark_used(self) -> None:
        self._used = bytearray(max((field.columns.stop for field in self), default=0))
        for field in self:
            self._used[field.columns] = b"\1" * field.length
        self.width, self.changes = max(len(self._used), 1), self.changes + 1
