"""Messages that each hold one JSON record, as Kafka's do. None depends on another."""

import re
from collections.abc import Iterable
from typing import Annotated

import msgspec

from streamnovelty.connectors.formats.cells import MISSING
from streamnovelty.connectors.formats.jsonl import QUOTED_NUMBER, JsonLines, parse
from streamnovelty.connectors.formats.options import MAX_LINE, MAX_NAME, fold
from streamnovelty.errors import InputError
from streamnovelty.monitor.ports import Record, Reject
from streamnovelty.monitor.refusals import MAX_TEXT

_STANDS_FOR_ANOTHER = "|".join([QUOTED_NUMBER.pattern, *map(re.escape, MISSING)])
_Word = Annotated[str, msgspec.Meta(pattern=rf"\A(?!(?:{_STANDS_FOR_ANOTHER})\Z)")]
# It takes only the flat records that `JsonLines.record` would leave as they are.
_decode_plain = msgspec.json.Decoder(dict[str, int | float | bool | _Word | None]).decode


class Messages:
    """The values of `text_fields`, named in any letter case, stay as they are written."""

    def __init__(self, text_fields: Iterable[str] = ()) -> None:
        self._text_fields = frozenset(map(fold, text_fields))

    def decode(self, data: bytes | None) -> Record:
        """Return the record in one UTF-8 JSON value, or raise InputError."""
        if not data:
            raise InputError("the message has no value")
        if len(data) <= MAX_NAME:  # So it is within every limit.
            try:
                if record := _decode_plain(data):
                    return record
            except ValueError:
                pass
        if len(data) > MAX_LINE:
            raise InputError(f"the record is longer than {MAX_LINE:,} bytes")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("the record is not UTF-8") from None
        return JsonLines().record(parse(text), self._text_fields)


def refuse_message(id: int, data: bytes | None, reason: object, partition: str | None) -> Reject:
    text = (data or b"")[:MAX_TEXT].decode(errors="replace")
    return Reject(id, str(reason), text, partition=partition)
