"""Records from a file or pipe of text: a table, JSON or line protocol."""

import os
from contextlib import suppress
from typing import Any, Literal

import msgspec

from streamnovelty.connectors.formats.chunks import Chunks
from streamnovelty.connectors.formats.foreign import PARQUET
from streamnovelty.connectors.formats.layout import Layout, settle
from streamnovelty.connectors.formats.lines import Unended, split_lines
from streamnovelty.connectors.formats.options import BATCH_LINES, FormatOptions
from streamnovelty.connectors.formats.table import Table
from streamnovelty.errors import StateError
from streamnovelty.monitor.ports import Batch, Source
from streamnovelty.schema.values import fold

_KEYED_CHUNKS, _LINES_PER_STEP = 7, 25_000
_Fate = Literal["read", "refused"] | None


class _Position(msgspec.Struct):
    """`offset` and `checksum` identify a file, and are None for a pipe; `lines` have been used."""

    next_id: int
    lines: int = 0
    offset: int | None = None
    checksum: int = 0
    flags: list[Any] = []
    layout: Layout | None = None
    unended: _Fate = None
    """What became of the last line, if it had no line end."""


def open_file(path: str, options: FormatOptions, keyed: bool = False) -> Source:
    """The source that suits the file's content."""
    start = b""
    with suppress(OSError):  # `FileSource` says why.
        if path != "-" and os.path.isfile(path):
            with open(path, "rb") as file:
                start = file.read(len(PARQUET))
    if start != PARQUET.encode():
        return FileSource(path, options, keyed)
    from streamnovelty.connectors.formats.parquet import ParquetSource

    return ParquetSource(path)


class FileSource:
    """A `Source` over `path`, or over standard input for "-". Its first lines settle the layout.

    If many keys take turns, a `keyed` file's longer batches give each model several records a call.
    """

    def __init__(
        self, path: str, options: FormatOptions | None = None, keyed: bool = False
    ) -> None:
        self._options = options = options or FormatOptions()
        self._flags = [options.encoding, options.delimiter, options.decimal, options.header_line]
        self._text_fields = frozenset(map(fold, options.text_fields))
        self._chunks = Chunks(path)
        self._most_chunks = _KEYED_CHUNKS if keyed and self._chunks.size is not None else 1
        self._arrivals = split_lines(self._chunks, options.encoding)
        self._layout: Layout | None = None
        self._waiting: list[str] = []
        self._used = self._skip = self._next_id = 0
        self._hungry, self._ended, self._has_last_line = True, False, False
        self._unended: _Fate = None

    @property
    def description(self) -> str | None:
        """The layout that was chosen, once there is one."""
        return self._layout.describe() if self._layout else None

    @property
    def columns(self) -> list[str] | None:
        """A table's column names, once they are known. JSON has none in advance."""
        if isinstance(self._layout, Table):
            return [column.name for column in self._layout.columns]
        return None

    @property
    def progress(self) -> float | None:
        """The fraction of a file that has been read, or None for a pipe."""
        size = self._chunks.size
        return None if size is None else min(self._chunks.offset / size, 1.0) if size else 1.0

    def read(self) -> Batch | None:
        # Batches lengthen as the file goes on, so a short one still shows progress and checkpoints.
        chunks = min(self._most_chunks, 1 + self._used // _LINES_PER_STEP)
        batch_lines = BATCH_LINES * chunks
        for _ in range(chunks * self._hungry):
            if self._ended or len(self._waiting) >= batch_lines:
                break
            arrived = next(self._arrivals, None)
            self._ended = arrived is None
            if arrived == []:
                return Batch()
            self._waiting += arrived or []
            self._has_last_line |= isinstance(arrived, Unended)
            if self._chunks.inflating:  # Damage further on must not cost the lines in hand.
                break
        if self._layout is None:
            self._layout = settle(self._waiting, self._ended, self._options)
            if self._layout is None:
                return None if self._ended else Batch()
            self._skip = self._layout.preamble
        self._skip -= self._drop(min(self._skip, len(self._waiting)))
        if not self._waiting:
            self._hungry = True
            return None if self._ended else Batch()
        self._hungry = len(self._waiting) <= batch_lines
        final = self._ended and self._hungry
        decoded = self._layout.decode(self._waiting[:batch_lines], final, self._text_fields)
        batch = decoded.batch(self._next_id, self._used + 1)
        self._next_id += len(batch.ids) + len(batch.rejects)
        self._drop(decoded.lines)
        if self._has_last_line and not self._waiting:
            refused = batch.rejects and batch.rejects[-1].line == self._used
            self._unended = "refused" if refused else "read"
        return batch

    def position(self) -> Any:
        position = _Position(self._next_id)
        if self._chunks.resumable:
            position.lines, position.layout = self._used + self._skip, self._layout
            position.offset, position.checksum = self._chunks.identity
            position.flags, position.unended = self._flags, self._unended
        return msgspec.to_builtins(position, order="deterministic")

    def seek(self, position: Any) -> None:
        if position is None:
            return
        name = self._chunks.name
        try:
            saved = msgspec.convert(position, _Position)
        except msgspec.ValidationError as error:
            raise StateError(f"the checkpoint was not made from a file like {name}") from error
        if self._chunks.resumable != (saved.offset is not None):
            origin = "a pipe" if saved.offset is None else "a file given by name"
            raise StateError(f"the checkpoint was made from {origin}, so it cannot resume {name}")
        if saved.offset is not None:
            if saved.flags != self._flags:
                raise StateError(
                    "the checkpoint was made with another --encoding, --delimiter, --decimal or "
                    "--header-line; restore that, or use a new --state folder"
                )
            if not self._chunks.recognise(saved.offset, saved.checksum):
                raise StateError(
                    f"{name} is not the file that the checkpoint was made from, or it has been "
                    "rewritten; restore that file, or use a new --state folder"
                )
        self._next_id, self._skip, self._layout = saved.next_id, saved.lines, saved.layout
        if saved.offset is not None and saved.unended:
            self._resume_unended(saved.unended, self._chunks.byte_at(saved.offset))

    def close(self) -> None:
        self._chunks.close()

    def _resume_unended(self, fate: _Fate, following: bytes) -> None:
        """A line that has grown is read again. If its first half was refused, it keeps its id."""
        if not following:
            self._unended = fate
        elif following not in b"\r\n":
            self._next_id, self._skip = self._next_id - (fate == "refused"), self._skip - 1

    def _drop(self, count: int) -> int:
        del self._waiting[:count]
        self._used += count
        return count
