"""InfluxDB's line protocol, as Telegraf writes it: `cpu,host=a load=1.5,cores=2i 1700000000`."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from streamnovelty.connectors.formats.decoded import Decoded, decode_each
from streamnovelty.connectors.formats.jsonl import as_record
from streamnovelty.errors import InputError
from streamnovelty.schema.numbers import could_be_number
from streamnovelty.schema.values import CONSTANTS, Category, Record

_NAME = r"(?>(?:[^\\,= \n]++|\\.)+)"
_TAG = re.compile(rf",({_NAME})=((?>(?:[^\\, \n]++|\\.)+))")
_VALUE = r'"(?>(?:[^"\\]++|\\.)*)"|[^,=" \n]++'
_FIELD = re.compile(rf"({_NAME})=({_VALUE}),?")
_LINE = re.compile(
    rf"(?P<measurement>{_NAME})(?P<tags>(?>(?:{_TAG.pattern})*)) ++"
    rf"(?P<fields>{_NAME}=(?:{_VALUE})(?>(?:,{_NAME}=(?:{_VALUE}))*))"
    rf"(?: ++(?P<time>-?[0-9]{{1,19}}))?"
)
_ESCAPE_IN_NAME, _ESCAPE_IN_STRING = re.compile(r"\\([,= \\])"), re.compile(r'\\(["\\])')
_FLAGS = {"t": True, "T": True, "f": False, "F": False}


class LineProtocol(msgspec.Struct, tag="influx"):
    preamble: int = 0

    def describe(self) -> str:
        return "InfluxDB line protocol"

    def decode(self, lines: list[str], final: bool, text_fields: frozenset[str]) -> Decoded:
        return decode_each(lines, lambda line: None if line[0] == "#" else point(line))


def is_point(line: str) -> bool:
    return _LINE.fullmatch(line) is not None


def point(line: str) -> Record:
    """The record has `measurement`, `timestamp` if the line does, the tags and the fields."""
    if not (match := _LINE.fullmatch(line)):
        raise InputError("the record is not one line of InfluxDB line protocol")
    record: Record = {"measurement": _unescaped(match["measurement"])}
    if match["time"]:
        record["timestamp"] = int(match["time"])
    tags = [(name, _tag(_unescaped(text))) for name, text in _TAG.findall(match["tags"])]
    fields = [(name, _value(text)) for name, text in _FIELD.findall(match["fields"])]
    for written, value in tags + fields:
        name = _unescaped(written)
        record[f"{name}_2" if name in record else name] = value
    return as_record(record)


def _unescaped(text: str) -> str:
    return _ESCAPE_IN_NAME.sub(r"\1", text) if "\\" in text else text


def _tag(text: str) -> str:
    """A tag is a name, even where it is a number, as that of a core is."""
    return Category(text) if could_be_number(text) or text in CONSTANTS else text


def _value(text: str) -> Any:
    if text[0] == '"':
        return _ESCAPE_IN_STRING.sub(r"\1", text[1:-1])
    with suppress(ValueError):
        return int(text[:-1]) if text[-1] in "iu" else float(text)
    return _FLAGS.get(text, text)
