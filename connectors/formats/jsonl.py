"""JSON values to records, one a line."""

import re
from typing import Any

import msgspec

from streamnovelty.connectors.formats.decoded import Decoded, decode_each
from streamnovelty.connectors.formats.envelopes import REMARKS
from streamnovelty.connectors.formats.options import MAX_DEPTH, MAX_FIELDS, MAX_NAME, column_name
from streamnovelty.errors import InputError
from streamnovelty.schema.values import Record, quote

_decode = msgspec.json.Decoder().decode
_decode_any_size = msgspec.json.Decoder(float_hook=float).decode
_decode_flat = msgspec.json.Decoder(dict[str, int | float | bool | str | None]).decode
# Strings are matched so as to be passed over; an unclosed one too, or the search is quadratic.
_LITERAL = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"?|-?NaN|-?Infinity')
_NESTS = frozenset({dict, list})
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"


def parse(text: str) -> Any:
    """JSON, with the NaN and Infinity that Python's own `json` writes."""
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            return _decode_any_size(_LITERAL.sub(_standard_literal, text))
    except msgspec.DecodeError as error:
        raise InputError(f"the record is not valid JSON ({error})") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def flat_record(text: str | bytes) -> Record | None:
    """The quick way to `as_record(parse(text))`, for an object too small to pass any limit."""
    try:
        return (_decode_flat(text) or None) if len(text) <= MAX_NAME else None
    except ValueError:
        return None


def as_record(value: Any) -> Record:
    """Hold a parsed value to the limits, and name the items of an array."""
    if type(value) in (int, float):
        value = [value]
    if type(value) is list:
        if len(value) <= MAX_FIELDS and not _NESTS.isdisjoint(map(type, value)):
            raise InputError("this is an array of records, where one record is due")
        value = {column_name(i): item for i, item in enumerate(value[: MAX_FIELDS + 1])}
    if type(value) is not dict:
        raise InputError("the record is neither a JSON object, an array nor a number")
    if not value:
        raise InputError("the record has no fields")
    if _count(value, 0, 1) > MAX_FIELDS:
        raise InputError(f"the record has more than {MAX_FIELDS:,} fields")
    return value


class JsonLines(msgspec.Struct, tag="json"):
    preamble: int = 0

    def describe(self) -> str:
        return "JSON"

    def decode(self, lines: list[str], final: bool, text_fields: frozenset[str]) -> Decoded:
        records: list[Any] = list(map(flat_record, lines))
        return Decoded(len(lines), records) if all(records) else decode_each(lines, _record)


def _record(line: str) -> Record | None:
    return None if line.startswith(REMARKS) else as_record(parse(line))


def _count(node: Any, prefix: int, depth: int) -> int:
    """How many values a dict or list holds. `prefix` is the length of its dotted name."""
    if depth > MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    is_object = type(node) is dict
    if is_object and node and prefix + len(name := max(node, key=len)) > MAX_NAME:
        raise InputError(f"the name {quote(name)} is longer than {MAX_NAME:,} characters")
    if len(node) > MAX_FIELDS or _NESTS.isdisjoint(map(type, node.values() if is_object else node)):
        return len(node)
    items = ((len(key) + 1, v) for key, v in node.items()) if is_object else ((0, v) for v in node)
    return len(node) + sum(
        _count(item, prefix + length, depth + 1) for length, item in items if type(item) in _NESTS
    )


def _standard_literal(match: re.Match[str]) -> str:
    text = match[0]
    return text if text[0] == '"' else "null" if text.endswith("NaN") else "1e999"
