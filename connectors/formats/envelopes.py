"""What JSON records may come wrapped in: one array, or Confluent's prefix. Each gets a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

PREFIX_LENGTH = 5
"""A zero byte, and the id of a schema in Confluent's registry."""
REMARKS = ("//", "#", "```")
"""What starts a line that people put around JSON."""

_PREFIX = re.compile(rb"\0.{4}|(\0.{0,3})\Z", re.DOTALL)
_LONGEST_PREAMBLE = 10_000
_REMARK = rf"(?:{'|'.join(REMARKS)})[^\r\n]*+"
# Groups are atomic, as possessive ones match wrongly before Python 3.11.5.
_PREAMBLE = rf"\s*+(?>(?:{_REMARK}\s++)*)"
_UNDECIDED = re.compile(rf"{_PREAMBLE}(?:{_REMARK}|/|``?|\[[ \t]*+)?")
# One line such as [1, 2] is a record.
_BEFORE_ARRAY = re.compile(rf"{_PREAMBLE}(?=\[[ \t]*+[\[\]{{\r\n])")
_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"'
_UP_TO_BRACKET = re.compile(rf'(?>(?:[^"\[\]{{}}]++|{_STRING})*)')
_UP_TO_BRACKET_OR_COMMA = re.compile(rf'(?>(?:[^"\[\]{{}},]++|{_STRING})*)')
_STRING_REST = re.compile(r'(?>(?:[^"\\\n]++|\\.)*)')


def without_prefixes(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """This is done before the lines are split, since a schema's id may hold a line end."""
    chunks, start = iter(chunks), b""
    for chunk in chunks:
        start += chunk
        if len(start) > PREFIX_LENGTH or start[:2].strip(b"\0"):
            break
        yield b""
    if start[:2] != b"\0\0" or start[PREFIX_LENGTH : PREFIX_LENGTH + 1] != b"{":
        yield from chain([start], chunks)
        return
    torn = b""
    for chunk in chain([start], chunks):
        # JSON has no zero byte of its own.
        parts = _PREFIX.split(torn + chunk)
        torn = b"".join(filter(None, parts[1::2]))
        yield b"".join(parts[::2])


def without_array(texts: Iterable[str]) -> Iterator[str]:
    """If the text is a JSON array, give each item a line. Any other text passes unchanged."""
    texts, start = iter(texts), ""
    for text in texts:
        start += text
        if len(start) > _LONGEST_PREAMBLE or not _UNDECIDED.fullmatch(start):
            break
        yield ""
    if preamble := _BEFORE_ARRAY.match(start, 0, _LONGEST_PREAMBLE):
        yield from map(_Items().feed, chain([start[preamble.end() :]], texts))
    else:
        yield from chain([start], texts)


class _Items:
    """Follows only brackets and quotes, so a flawed item is left for the parser to refuse."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = self._in_item = False
        self._held = ""

    def feed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        pieces, at = [], 0
        while at < len(text):
            skip = _UP_TO_BRACKET if self._depth > 1 else _UP_TO_BRACKET_OR_COMMA
            stop = (_STRING_REST if self._in_string else skip).match(text, at).end()  # type: ignore[union-attr]
            if self._in_item or text[at:stop].strip():
                pieces.append(text[at:stop].replace("\n", " ").replace("\r", " "))
                self._in_item = True
            if self._in_string and text[stop:] == "\\":
                self._held = "\\"
            elif stop < len(text):
                pieces.append(self._step(text[stop]))
            at = stop + 1
        return "".join(pieces)

    def _step(self, mark: str) -> str:
        """What to write for a quote, a bracket, a comma between items, or a string's line end."""
        if self._in_string or mark == '"':
            self._in_string, self._in_item = mark == "\\" or not self._in_string, True
            return mark.replace("\n", " ")
        if mark in "[{":
            self._in_item = self._depth > 0 or mark == "{"
            self._depth += 1 if self._depth or mark == "[" else 2
            return mark if self._in_item else ""
        self._depth = max(self._depth - (mark != ","), 0)
        if self._depth > 1:
            return mark
        closing = mark if self._depth == 1 and mark != "," else ""
        had_item, self._in_item = self._in_item, False
        return closing + "\n" * had_item
