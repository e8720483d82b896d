"""The fields that the user named, found in records in any letter case."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np

from streamnovelty.errors import InputError, SettingsError
from streamnovelty.schema.values import Record, as_text, fold, is_present

MAX_LENGTH = 1024
"""The most characters in a key, a label or a time: these are copied to every result."""
_CACHED_FIELDS = 100_000


class Layout(NamedTuple):
    """How the names are spelt in records with one list of fields. None where a field is absent."""

    key: str | None
    time: str | None
    label: str | None
    named: tuple[str, ...]
    """Every field that has been named as something other than a feature."""
    text: tuple[str, ...]
    nests: tuple[str, ...]
    """Fields that a dotted name reaches into."""
    respelt: dict[str, str]
    """Features that the model has learnt in another letter case."""


@dataclass(frozen=True)
class Names:
    key: str | None = None
    time: str | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        roles = [name for name in (self.key, self.time, self.label) if name is not None]
        if len(set(roles)) < len(roles):
            raise SettingsError("key, time and label must name different fields")

    @classmethod
    def of(
        cls,
        key: str | None,
        time: str | None,
        label: str | None,
        ignore: Iterable[str],
        text: Iterable[str],
    ) -> Self:
        """A lone name stands for a list of one."""
        lists = ((names,) if isinstance(names, str) else tuple(names) for names in (ignore, text))
        return cls(key, time, label, *lists)

    def verbatim(self) -> tuple[str, ...]:
        """Return the fields to read as text. No cell in an ignored one can then spoil a record."""
        return tuple(name for role, name in self.given() if role != "time")

    def given(self) -> list[tuple[str, str]]:
        """Return each (role, name)."""
        single = [("key", self.key), ("time", self.time), ("label", self.label)]
        several = [("ignore", n) for n in self.ignore] + [("text", n) for n in self.text]
        return [(role, name) for role, name in single if name is not None] + several


class Columns:
    """Finds `names` in records. The result depends on the record alone, never on earlier ones.

    `learnt` are the features of the model that keys start from.
    """

    def __init__(self, names: Names, learnt: Iterable[Any] = ()) -> None:
        self.names, self.learnt = names, dict.fromkeys(learnt)
        self.idle = not (names.given() or self.learnt)
        self._spellings = {fold(name): name for name in self.learnt if isinstance(name, str)}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._cached_fields = 0

    def locate(self, record: Record) -> tuple[Record, Layout]:
        """Return the record, with the objects that hold a named field flattened, and its layout."""
        fields = tuple(record)
        layout = self._layouts.get(fields) or self._lay_out(fields)
        for nest in layout.nests:
            if isinstance(record[nest], dict):
                return self.locate(open_object(record, nest))
        if layout.respelt:
            spelt = layout.respelt.get
            return self.locate({spelt(field, field): value for field, value in record.items()})
        return record, layout

    def key_of(self, record: Record) -> str:
        value = record.get(self.names.key)  # type: ignore[arg-type]
        if type(value) is str and 0 < len(value) <= MAX_LENGTH:
            return value
        record, layout = self.locate(record)
        value = scalar(record, layout.key)
        if value is None:
            raise InputError(f"it has no value in the key field {self.names.key!r}")
        return as_text(value)

    def _lay_out(self, fields: tuple[str, ...]) -> Layout:
        names = self.names
        found: dict[Any, str | None] = {name: find(name, fields) for _, name in names.given()}
        paths = [fold(name) for name, field in found.items() if field is None]
        taken = {found[name] for role, name in names.given() if role != "text"}
        text = {found[name] for name in names.text} - taken
        layout = Layout(
            key=found.get(names.key),
            time=found.get(names.time),
            label=found.get(names.label),
            named=tuple(field for field in fields if field in taken),
            text=tuple(field for field in fields if field in text),
            nests=tuple(f for f in fields if any(p.startswith(fold(f"{f}.")) for p in paths)),
            respelt=self._respelt([field for field in fields if field not in taken], fields),
        )
        self._cached_fields += len(fields) + 1
        if self._cached_fields > _CACHED_FIELDS:
            self._layouts.clear()
            self._cached_fields = 0
        self._layouts[fields] = layout
        return layout

    def _respelt(self, features: list[str], fields: tuple[str, ...]) -> dict[str, str]:
        new = (field for field in features if field not in self.learnt)
        written = {self._spellings.get(fold(str(field))): field for field in new}
        return {field: name for name, field in written.items() if name and name not in fields}


def find(name: str, fields: Iterable[str]) -> str | None:
    """Return the field that `name` means. The exact spelling wins over another letter case."""
    matches = [field for field in fields if fold(str(field)) == fold(name)]
    return name if name in matches else next(iter(matches), None)


def scalar(record: Record, field: str | None) -> Any:
    """Return a key, label or time, or None if it is missing. It must be one short value."""
    value = None if field is None else record.get(field)
    if isinstance(value, str):
        if len(value) > MAX_LENGTH:
            raise InputError(f"{field!r} is longer than the limit of {MAX_LENGTH} characters")
        return str(value) or None
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, dict | list | tuple | np.ndarray):
        raise InputError(f"{field!r} must hold one value, not a list or an object")
    if not is_present(value):
        return None
    if isinstance(value, date | np.datetime64):
        return value
    # What else Python may hold, such as a UUID, must become something that a checkpoint can.
    return scalar({"": value.item() if isinstance(value, np.generic) else str(value)}, "")


def open_object(record: Record, nest: str) -> Record:
    """Replace an object by its fields, under the dotted names that the detector would give them."""
    flat: Record = {}
    for field, value in record.items():
        if field == nest:
            flat.update({f"{nest}.{inner}": item for inner, item in value.items()})
        else:
            flat[field] = value
    return flat
