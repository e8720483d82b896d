"""Bytes to lines of bounded length, the same wherever the chunks were cut.

A line that is too long or does not decode carries a mark, which `check` turns into an error. The
marks are lone surrogates, so no decoded text holds one.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from streamnovelty.connectors.formats.envelopes import without_array, without_prefixes
from streamnovelty.connectors.formats.options import MAX_LINE
from streamnovelty.errors import InputError
from streamnovelty.monitor.refusals import MAX_TEXT

_UNDECODABLE, _TOO_LONG = "\udffe", "\udfff"
_MARK = re.compile("[\ud800-\udfff]")

codecs.register_error(
    "streamnovelty.mark",
    lambda error: (_UNDECODABLE, error.end),
)


class Unended(list[str]):
    """The input's last line, if it has no line end. Its writer may be in the middle of it."""


def split_lines(chunks: Iterable[bytes], encoding: str) -> Iterator[list[str]]:
    """Yield the lines that each chunk completes, without their LF, CRLF or CR."""
    rest, after_return = "", False
    for text in without_array(_decode(without_prefixes(chunks), encoding)):
        if text:
            text, after_return = text.removeprefix("\n" * after_return), text[-1] == "\r"
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.split("\n")
        # A chunk is shorter than the limit, so only the line that it continues can pass it.
        lines[0] = rest if rest.endswith(_TOO_LONG) else _bound(rest + lines[0])
        rest = lines.pop()
        yield lines
    if rest:
        yield Unended([rest])


def is_sound(text: str) -> bool:
    return text.isascii() or not _MARK.search(text)


def check(line: str) -> None:
    if line.endswith(_TOO_LONG):
        raise InputError(f"the line is longer than {MAX_LINE:,} characters")
    if not is_sound(line):
        raise InputError("the line is in another encoding; name it, as in --encoding cp1252")


def excerpt(text: str) -> str:
    """The start of a refused record, fit to be written out."""
    return _MARK.sub("\ufffd", text[:MAX_TEXT])


def _bound(line: str) -> str:
    return line if len(line) <= MAX_LINE else line[:MAX_TEXT] + _TOO_LONG


def _decode(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)("streamnovelty.mark")
    try:
        yield from map(decoder.decode, chunks)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"the input is not {encoding} ({error}); check --encoding") from error
