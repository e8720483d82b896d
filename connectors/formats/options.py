"""The flags that settle what a file leaves ambiguous, and the limits on one record."""

import io
from typing import Literal

import msgspec

from streamnovelty.errors import InputError, SettingsError

MAX_LINE = 1 << 20
MAX_DEPTH = 32
MAX_FIELDS = 20_000
MAX_NAME = 1_000
MAX_QUOTED_LINES = 100
BATCH_LINES = 4096

_SPELT_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


class FormatOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """None means that the first lines decide.

    `header_line` counts from 1, and 0 says that there is no header. The cells of `text_fields`,
    named in any letter case, are handed on as they are written.
    """

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    text_fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise SettingsError(f"--encoding {self.encoding!r} is not a text encoding") from None
        if self.delimiter is not None:
            self.delimiter = _SPELT_DELIMITERS.get(self.delimiter, self.delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise SettingsError("--delimiter takes one character, 'tab' or 'space'")
        if self.decimal not in (None, ".", ","):
            raise SettingsError("--decimal takes '.' or ','")
        if self.header_line is not None and self.header_line < 0:
            raise SettingsError("--header-line takes a line number from 1, or 0 for no header")


def check_columns(names: list[str]) -> None:
    if len(names) > MAX_FIELDS or any(len(name) > MAX_NAME for name in names):
        raise InputError(f"a table may have {MAX_FIELDS:,} columns, named in {MAX_NAME:,} letters")


def column_name(index: int) -> str:
    """The name of a column, or of an array's item, that has none."""
    return f"column_{index + 1}"
