"""Whether each field of one stream holds numbers or words, and its values read accordingly.

A field's first values settle its type. After that a word among numbers is a bad value, and a
number among words is one more word. Once the other kind has lasted, the field holds both.
"""

import re
import warnings
from collections.abc import Collection, Hashable, Mapping
from datetime import date, time
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from streamnovelty.schema.flatten import flatten
from streamnovelty.schema.numbers import plain_number, spelling
from streamnovelty.schema.times import is_date
from streamnovelty.schema.values import CONSTANTS, LARGEST, PLACEHOLDERS, Category, as_text, quote

# How far numbers must outnumber words, or words numbers, to settle a new field's type.
_DECISIVE = 3
# A value of the other kind adds 2 to the doubt, and a usual one takes 1 off. So a change has
# lasted after 20 in a row, or in the long run if over a third of the values are of that kind.
_ODD, LASTING = 2, 20

# Any other text is neither a number nor a date.
_MAY_BE_MORE = re.compile(r"\d|inf", re.IGNORECASE).search

Kind = Literal["open", "number", "text", "mixed"]
_NUMERIC = ("number", "mixed")


class BadValueWarning(UserWarning):
    """A value was left out of a record, by a method that returns no `Assessment` to say so."""


class FieldType(NamedTuple):
    """While the kind is open, `doubt` is the numbers seen less the words.

    `decimal` is the mark that the field's first values have shown, and `unit` its first unit.
    """

    kind: Kind = "open"
    doubt: int = 0
    decimal: str = ""
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether a finite number is itself here, and changes nothing."""
        return not self.doubt and self.kind in _NUMERIC

    def takes_as_it_is(self, value: Any) -> bool:
        is_number = type(value) is float or type(value) is int
        return is_number and not self.doubt and self.kind in _NUMERIC and abs(value) <= LARGEST

    def after(self, is_number: bool) -> "FieldType":
        kind, doubt = self.kind, self.doubt
        if kind == "open":
            doubt += 1 if is_number else -1
            if abs(doubt) >= _DECISIVE:
                kind, doubt = "number" if is_number else "text", 0
        elif kind == "mixed" or is_number == (kind == "number"):
            if not doubt:
                return self
            doubt -= 1
        elif (doubt := doubt + _ODD) >= _ODD * LASTING:
            kind, doubt = "mixed", 0
        return FieldType(kind, doubt, self.decimal, self.unit)


_NEW = FieldType()


class Reading(NamedTuple):
    """A record's `values`: numbers, vectors, and text for categories.

    `bad` says why each other value is left out, and `types` are those that the record changes.
    """

    values: list[tuple[Hashable, Any]]
    bad: dict[str, str]
    types: dict[Hashable, FieldType]


class Notes(NamedTuple):
    """A record's bad values, and the fields that hold both numbers and words from it on."""

    bad_values: dict[str, str] | None
    retyped: tuple[str, ...]


def warn_of(notes: Mapping[int, Notes]) -> None:
    # With the value in it, Python would show and remember every warning.
    for name in {name for note in notes.values() for name in note.bad_values or ()}:
        message = f"a bad value of {quote(name)} was left out; `assess_one` would say why"
        warnings.warn(message, BadValueWarning, stacklevel=2)


class Schema:
    """`read` changes nothing. The caller puts a reading's types into `types` if it is to count."""

    def __init__(self) -> None:
        self.types: dict[Hashable, FieldType] = {}
        self._mark: str | None = None

    def read(self, record: Mapping[Any, Any]) -> Reading:
        reading, types, self._mark = Reading([], {}, {}), self.types, None
        for name, value in flatten(record):
            known = types.get(name, _NEW)
            if type(value) is str and (number := plain_number(value)) is not None:
                value = number
            if known.takes_as_it_is(value) or isinstance(value, Category):
                reading.values.append((name, value))
            else:
                read = self._text if isinstance(value, str) else _number
                if (now := read(name, value, known, reading)) is not known:
                    reading.types[name] = now
        return reading

    def is_plain(self, name: Hashable) -> bool:
        return self.types.get(name, _NEW).is_plain

    def is_plain_word(self, name: Hashable, value: Any) -> bool:
        """Whether `read` would take the value for a category as it is, and change no type."""
        known = self.types.get(name, _NEW)
        is_word = type(value) is str and value not in CONSTANTS and value == value.strip()
        return is_word and known.kind == "text" and not known.doubt and not _MAY_BE_MORE(value)

    def follow(self, numbers: Collection[Hashable], words: Collection[Hashable]) -> None:
        """Keep the types of the fields whose `numbers` or `words` a model still holds."""
        self.types = {
            name: known
            if known.kind != "mixed" or (name in numbers and name in words)
            else known._replace(kind="number" if name in numbers else "text")
            for name, known in self.types.items()
            if name in numbers or name in words
        }

    def assume(self, numbers: Collection[Hashable], words: Collection[Hashable]) -> None:
        """For a model that was saved without its types."""
        self.types = dict.fromkeys([*numbers, *words], FieldType("mixed"))
        self.follow(numbers, words)

    def restore(self, saved: Mapping[Hashable, Any]) -> None:
        self.types = {name: msgspec.convert(known, FieldType) for name, known in saved.items()}

    def _text(self, name: Hashable, text: str, known: FieldType, reading: Reading) -> FieldType:
        if text in PLACEHOLDERS and known.kind != "text":
            if known.kind == "open" and known.doubt <= 0:
                reading.values.append((name, text))
            return known
        found = spelling(text)
        if found is None or (found.is_doubtful_unit and found.unit != known.unit):
            return _word(name, text, known, reading)
        mark = found.proven_mark or ("." if found.is_ambiguous and "," not in text else "")
        if found.is_ambiguous and not (mark := mark or known.decimal or self._usual_mark()):
            if known.kind == "text":
                return _word(name, text, known, reading)
            reading.bad[str(name)] = ambiguous(text)
            return known
        # One stray 1,5 must not outweigh what the stream's first values have shown.
        if mark and not known.decimal and (known.kind == "open" or not self._usual_mark()):
            known = known._replace(decimal=mark)
        if found.unit and not known.unit:
            known = known._replace(unit=found.unit)
        code = text if text.isdigit() else ""  # Among words, 007 is not 7.
        return _number(name, found.under(mark), known, reading, found.unit, code)

    def _usual_mark(self) -> str:
        """That of the other fields. It is sought once a record, which may be very wide."""
        if self._mark is None:
            self._mark = next((known.decimal for known in self.types.values() if known.decimal), "")
        return self._mark


def is_empty(record: Mapping[Any, Any]) -> bool:
    """Whether a record holds nothing but gaps and dates."""
    return all(type(v) is str and (v in PLACEHOLDERS or is_date(v)) for _, v in flatten(record))


def why_unused(record: Mapping[Any, Any], held: Collection[str]) -> dict[str, str | None]:
    """Why each field of a record that is not among those `held` has no value, or None if it has."""
    reasons: dict[str, str | None] = {}
    for field, whole in record.items():
        for name, value in list(flatten({field: whole})) or [(field, whole)]:
            if str(name) in held or isinstance(value, Mapping | list):
                continue
            if isinstance(value, date | time | np.datetime64) or is_date(str(value)):
                reasons[str(name)] = "it holds dates"
            else:
                is_usable = Schema().read({name: value}).values
                reasons[str(name)] = None if is_usable else "it has had no usable value"
    return reasons


def ambiguous(text: str) -> str:
    return (
        f"in {quote(text)} the mark may part decimals or thousands; "
        "in a table, name the decimal mark with --decimal . or --decimal ,"
    )


def _word(name: Hashable, text: str, known: FieldType, reading: Reading) -> FieldType:
    now = known.after(is_number=False)
    if now.kind == "number":
        reading.bad[str(name)] = f"it holds numbers, and {quote(text)} is not one"
    elif not is_date(text):  # Dates are always new, so they are not features.
        reading.values.append((name, text))
    elif known is _NEW:
        return known
    return now


def _number(
    name: Hashable, number: Any, known: FieldType, reading: Reading, unit: str = "", code: str = ""
) -> FieldType:
    is_vector = isinstance(number, np.ndarray)
    if (np.abs(number) > LARGEST).any() if is_vector else abs(number) > LARGEST:
        # It counts as a word, so that a field which stays infinite comes to be novel.
        now = known if known.kind == "open" else known.after(is_number=False)
        if now.kind in ("open", "number"):
            reading.bad[str(name)] = f"a number must be finite, and at most {LARGEST:g} in size"
        else:
            reading.values.append((name, "infinite"))
        return now
    if known.kind == "open" and not (is_vector or known.decimal) and number % 1:
        known = known._replace(decimal=".")
    now = known.after(is_number=True)
    if now.kind == "text" and not is_vector:
        reading.values.append((name, code or f"{as_text(number)} {unit}".rstrip()))
    else:
        # 900 MB is not above 1.2 GB, so each further unit has a field of its own.
        reading.values.append((name if unit in ("", known.unit) else f"{name} ({unit})", number))
    return now
