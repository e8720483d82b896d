"""Messages that each hold one record, as Kafka's do. None depends on another."""

from streamnovelty.connectors.formats.envelopes import PREFIX_LENGTH
from streamnovelty.connectors.formats.foreign import BINARY, is_binary, refuse_prometheus
from streamnovelty.connectors.formats.influx import is_point, point
from streamnovelty.connectors.formats.jsonl import as_record, flat_record, parse
from streamnovelty.connectors.formats.options import MAX_LINE
from streamnovelty.errors import InputError
from streamnovelty.monitor.ports import Record, Reject
from streamnovelty.monitor.refusals import MAX_TEXT

_LINES_LOOKED_AT = 20
_AVRO = (b"Obj\x01", b"\xc3\x01")


def decode_message(data: bytes | None) -> Record:
    """Return the record in one JSON value or line of line protocol, or raise InputError."""
    if not data:
        raise InputError("the message has no value")
    is_prefixed = data[0] == 0
    if record := flat_record(body := data[PREFIX_LENGTH:] if is_prefixed else data):
        return record
    if len(data) > MAX_LINE:
        raise InputError(f"the record is longer than {MAX_LINE:,} bytes")
    if data.startswith(_AVRO):
        raise InputError("the message is Avro, which is not read: convert it to JSON")
    try:
        text = body.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        text = None
    if text is None or is_binary(text) or (is_prefixed and text[:1] not in ("{", "[")):
        what = "has Confluent's prefix, but no JSON" if is_prefixed else "is not UTF-8 text"
        raise InputError(f"the message {what}. {BINARY}")
    if text[:1] not in "{[":
        lines = text.split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT]
        if is_point(lines[0]):
            return point(text)
        refuse_prometheus(lines)
    return as_record(parse(text))


def refuse_message(id: int, data: bytes | None, reason: object, partition: str | None) -> Reject:
    text = (data or b"")[:MAX_TEXT].decode(errors="replace")
    return Reject(id, str(reason), text, partition=partition)
