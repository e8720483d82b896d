"""JSON values to records, one a line."""

import re
from itertools import repeat
from typing import Any

import msgspec

from streamnovelty.connectors.formats import cells
from streamnovelty.connectors.formats.cells import MISSING, MISSING_NUMBER, quote
from streamnovelty.connectors.formats.columns import DECISIVE
from streamnovelty.connectors.formats.decoded import Decoded, Fault
from streamnovelty.connectors.formats.lines import check
from streamnovelty.connectors.formats.options import MAX_DEPTH, MAX_FIELDS, MAX_NAME, fold
from streamnovelty.errors import InputError
from streamnovelty.monitor.ports import Record

_decode = msgspec.json.Decoder().decode
_decode_object = msgspec.json.Decoder(dict).decode
# Strings are matched so as to be passed over; an unclosed one too, or the search is quadratic.
_LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"?|-?NaN|-?Infinity')
QUOTED_NUMBER = re.compile(r"\s*-?(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)\s*")
_NUMBER_TYPES = frozenset({int, float})
_REMARKS = ("//", "#", "```")
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"
DOCUMENT = "one JSON document, not one record a line; `jq -c '.[]'` turns an array into lines"


def parse(text: str) -> Any:
    """JSON, with the NaN and Infinity that Python's own `json` writes."""
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            if "NaN" not in text and "Infinity" not in text:
                raise
            return _decode(_LITERAL.sub(_standard_literal, text))
    except msgspec.DecodeError as error:
        raise InputError(f"the record is not valid JSON ({error})") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


class JsonLines(msgspec.Struct, tag="json"):
    """Remembers, by dotted name, which fields hold numbers and how many words others have held."""

    numbers: set[str] = set()
    words: dict[str, int] = {}
    preamble: int = 0

    def describe(self) -> str:
        return "JSON Lines"

    def decode(self, lines: list[str], final: bool, text_fields: frozenset[str]) -> Decoded:
        decoded = Decoded(len(lines))
        if (records := self._familiar(lines, text_fields)) is not None:
            decoded.records = records
            return decoded
        for index, line in enumerate(lines):
            try:
                check(line)
                if (text := line.removeprefix("\ufeff").strip()) and not text.startswith(_REMARKS):
                    decoded.records.append(self.record(parse(text), text_fields))
            except InputError as error:
                place = len(decoded.records) + len(decoded.faults)
                decoded.faults.append(Fault(place, index, str(error), line))
        return decoded

    def record(self, value: Any, text_fields: frozenset[str]) -> Record:
        """Hold a parsed value to the limits, and read the strings that stand for something else."""
        if type(value) in _NUMBER_TYPES:
            value = [value]
        if type(value) is list:
            if len(value) <= MAX_FIELDS and not {dict, list}.isdisjoint(map(type, value)):
                raise InputError(f"this is {DOCUMENT}")
            value = {cells.column_name(i): item for i, item in enumerate(value[: MAX_FIELDS + 1])}
        if type(value) is not dict:
            raise InputError("the record is neither a JSON object, an array nor a number")
        if not value:
            raise InputError("the record has no fields")
        if self._walk(value, "", 1, text_fields) > MAX_FIELDS:
            raise InputError(f"the record has more than {MAX_FIELDS:,} fields")
        return value

    def _familiar(self, lines: list[str], text_fields: frozenset[str]) -> list[Record] | None:
        """The records, if `record` would change neither them nor this object: the fast path."""
        try:
            records: list[Record] = list(map(_decode_object, lines))
        except (ValueError, RecursionError):
            return None
        text = "".join(lines)
        if "[" in text or not all(records) or max(map(len, records)) > MAX_FIELDS:
            return None
        strings = sum(map(len, records))
        names = set().union(*records)
        if text.count("{") != len(records) or max(map(len, names)) > MAX_NAME:
            return None
        for name in names - self.numbers:
            values = list(map(dict.get, records, repeat(name)))
            kinds = list(map(type, values))
            strings += kinds.count(str)
            if fold(name) in text_fields:
                continue
            if self.words.get(name, 0) < DECISIVE:
                if not {bool, type(None)}.issuperset(kinds):
                    return None
            elif not MISSING.keys().isdisjoint(values):
                return None
        # Any further quotes belong to a string in a field of numbers.
        return records if text.count('"') == 2 * strings else None

    def _walk(self, node: Any, prefix: str, depth: int, text_fields: frozenset[str]) -> int:
        """Mend a dict or list in place, and count its values. A text field's are left alone."""
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        count = len(node)
        if count > MAX_FIELDS:
            return count
        verbatim = bool(prefix) and any(fold(prefix).startswith(f"{f}.") for f in text_fields)
        if type(node) is list:
            if not _NUMBER_TYPES.issuperset(map(type, node)):
                for index, item in enumerate(node):
                    if type(item) in (dict, list):
                        count += self._walk(item, prefix, depth + 1, text_fields)
                    elif type(item) is str and not verbatim:
                        node[index] = None if item in MISSING else _quoted_number(prefix[:-1], item)
            return count
        for key, item in node.items():
            name, kind = prefix + key, type(item)
            if kind in _NUMBER_TYPES and name in self.numbers:
                continue
            if len(name) > MAX_NAME:
                raise InputError(f"the name {quote(name)} is longer than {MAX_NAME:,} characters")
            if kind is dict or kind is list:
                count += self._walk(item, name + ".", depth + 1, text_fields)
            elif verbatim or fold(name) in text_fields:
                continue
            elif kind is str:
                node[key] = self._string(name, item)
            elif kind in _NUMBER_TYPES and self.words.get(name, 0) < DECISIVE and self._has_room():
                self.numbers.add(name)
        return count

    def _string(self, name: str, text: str) -> Any:
        if text in MISSING:
            return None
        if name in self.numbers:
            if (cell := text.strip()) in MISSING_NUMBER:
                return None
            if not QUOTED_NUMBER.fullmatch(cell) or (number := cells.to_number(cell, ".")) is None:
                raise cells.not_a_number(name, cell)
            return cells.finite(name, number)
        if (words := self.words.get(name, 0)) >= DECISIVE:
            return text
        value = _quoted_number(name, text)
        if words or self._has_room():
            self.words[name] = words + 1 if value is text else max(words - 1, -DECISIVE)
        return value

    def _has_room(self) -> bool:
        return len(self.numbers) + len(self.words) < MAX_FIELDS


def _quoted_number(name: str, text: str) -> Any:
    """The number that a string spells as JSON would, or the string. So "007" stays text."""
    number = cells.to_number(text.strip(), ".") if QUOTED_NUMBER.fullmatch(text) else None
    if number is None or (abs(number) == float("inf") and "Infinity" not in text):
        return text
    return cells.finite(name, number)


def _standard_literal(match: re.Match[str]) -> str:
    text = match[0]
    return text if text[0] == '"' else "null" if text.endswith("NaN") else '"Infinity"'
