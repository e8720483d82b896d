"""The fields seen so far, and the columns of a raw row that each one has."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from streamnovelty.errors import InputError
from streamnovelty.schema.types import Schema

# Older models have a QUOTED field for a number that first came as text.
NUMBER, FLAG, QUOTED, VECTOR, CATEGORY = "number", "flag", "quoted", "vector", "category"
# A RATE field holds the increments of the number of its name.
RATE = "rate"
KINDS = (NUMBER, FLAG, QUOTED, VECTOR, CATEGORY, RATE)
MOST_COLUMNS = 32768
_MOST_UNUSUAL_COLUMNS = 1024
# A new column is added to every record held, so one record may add only so many cells.
_MOST_CELLS_ADDED = 1 << 25


class Field(NamedTuple):
    name: Hashable
    kind: str
    start: int
    length: int

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.length)

    @property
    def key(self) -> tuple[Hashable, int]:
        """One name may have a category, a number, its rate and vectors of several lengths."""
        return self.name, {CATEGORY: 0, VECTOR: self.length, RATE: -1}.get(self.kind, 1)


class Fields:
    """In order of appearance. For a time series, `derived` more columns follow each number.

    `texts` holds what the categories' codes stand for, and `changes` counts changes of columns,
    and of which fields are `plain_number`s.
    `order` names the values of a bare vector, after the first sample. `usual` marks the columns
    that the scale in use knows, and `muted` the first columns of the numbers that only rise.
    `records` is how many the reference holds.
    """

    def __init__(self, derived: int, fields: Iterable[Field] = ()) -> None:
        self.derived, self.changes, self.records = derived, 0, 0
        self.schema = Schema()
        self.texts: dict[int, str] = {}
        self.order: list[Hashable] = []
        self.usual = b""
        self.muted: set[int] = set()
        self._fields = {field.key: field for field in fields}
        self._mark_used()

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def get(self, name: Hashable, values: int) -> Field | None:
        """The field of this name that holds so many numbers, or with 0 a category."""
        return self._fields.get((name, values))

    def plain_number(self, name: Hashable) -> Field | None:
        """The field in which a finite number of this name can be put without being read."""
        return self.get(name, 1) if self.schema.is_plain(name) else None

    def names(self) -> tuple[set[Hashable], set[Hashable]]:
        """The names of those that hold numbers, and of those that hold categories."""
        words = {field.name for field in self if field.kind == CATEGORY}
        return {field.name for field in self if field.kind != CATEGORY}, words

    def rate_of(self, field: Field) -> Field | None:
        return self._fields.get((field.name, -1))

    def is_watched(self, field: Field) -> bool:
        """Of a number and its rate, only one is."""
        if field.kind != RATE:
            return field.start not in self.muted
        total = self.get(field.name, 1)
        return total is not None and total.start in self.muted

    def compared(self, field: Field) -> range:
        """The columns that become coordinates. In a series, that is a number's adjusted value."""
        first = field.start + (self.derived > 0 and field.kind not in (VECTOR, CATEGORY))
        return range(first, first + (field.length if field.kind == VECTOR else 1))

    def is_usual(self, field: Field) -> bool:
        return any(self.usual[field.columns])

    def room(self, borrowed: int) -> int:
        """How many columns the next record may add, but for the rest of its last field.

        None, if so many fields come and go that one more says nothing. Scoring borrows some.
        """
        held = self.columns_used - borrowed
        if (
            held >= _MOST_UNUSUAL_COLUMNS
            and len(self.usual) > 0
            and held - self.usual.count(1) >= _MOST_UNUSUAL_COLUMNS
        ):
            return 0
        return max(_MOST_UNUSUAL_COLUMNS, _MOST_CELLS_ADDED // (self.records + 1))

    def add(self, name: Hashable, kind: str, values: int = 1) -> Field:
        """Take the first columns that are free, so that vanished fields make room for new ones."""
        length = values if kind in (VECTOR, CATEGORY) else 1 + self.derived
        start = (self._used + bytes(length)).find(bytes(length))
        if start + length > MOST_COLUMNS:
            raise InputError(f"field {name!r} is one too many: the limit is {MOST_COLUMNS} columns")
        field = Field(name, kind, start, length)
        self._fields[field.key] = field
        self.columns_used += length
        self._used[field.columns] = b"\1" * length
        self.width, self.changes = len(self._used), self.changes + 1
        return field

    def drop(self, fields: list[Field]) -> None:
        for field in fields:
            del self._fields[field.key]
        if fields:
            self._fields = dict(self._fields.items())  # A dict keeps the room of what it loses.
            self._mark_used()

    def shorten_order(self, gone: list[Field]) -> None:
        """A first sample may have had a host of names that no other has. Positions all stay."""
        names = {field.name for field in gone if isinstance(field.name, str)}
        if len(names) > _MOST_UNUSUAL_COLUMNS:
            self.order = [name for name in self.order if name not in names]

    def pack(self) -> list[int]:
        """Close the gaps between the fields. Returns the old place of each column."""
        kept = [column for column, is_used in enumerate(self._used) if is_used]
        place = {column: i for i, column in enumerate(kept)}
        self._fields = {key: f._replace(start=place[f.start]) for key, f in self._fields.items()}
        self.muted = {place[column] for column in self.muted}
        self._mark_used()
        return kept

    def roll_back(self, count: int) -> None:
        """Forget the fields that were added after the first `count`."""
        if len(self._fields) > count:
            self.drop(list(self)[count:])

    def _mark_used(self) -> None:
        self._used = bytearray(max((field.columns.stop for field in self), default=0))
        for field in self:
            self._used[field.columns] = b"\1" * field.length
        self.columns_used = self._used.count(1)
        self.width, self.changes = max(len(self._used), 1), self.changes + 1
