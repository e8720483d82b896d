"""The bytes of a file or pipe as they arrive, with gzip undone."""

import io
import os
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, cast

from streamnovelty.errors import InputError

CHUNK = 1 << 19
IDLE_SECONDS = 0.2
_GZIP = b"\x1f\x8b"


def checksum_of_start(file: BinaryIO, length: int) -> int | None:
    """The CRC-32 of the next `length` bytes, or None if there are fewer."""
    checksum = 0
    while length > 0 and (chunk := file.read(min(length, CHUNK))):
        checksum, length = zlib.crc32(chunk, checksum), length - len(chunk)
    return None if length else checksum


class Chunks:
    """Iterates over bounded chunks. An empty one means that nothing came for a while.

    `offset` counts the bytes read so far, and `size` is None for a pipe.
    """

    def __init__(self, path: str) -> None:
        self._owned = path != "-"
        self.name = path if self._owned else "standard input"
        self.offset = self._checksum = 0
        self._recognised = (0, 0)
        self.size: int | None = None
        self._waits = self.inflating = False
        try:
            file = open(path, "rb") if self._owned else sys.stdin.buffer  # noqa: SIM115
        except OSError as error:
            if "://" in path:  # It is not repeated, as it may hold a password.
                raise InputError("a URL must be kafka://; pipe other sources in") from None
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        self._file = cast(io.BufferedReader, file)
        try:
            status = os.fstat(file.fileno())
        except io.UnsupportedOperation:  # A program has put a buffer in place of standard input.
            return
        if stat.S_ISREG(status.st_mode):
            self.size = status.st_size
        else:
            self._waits = os.name == "posix"

    @property
    def resumable(self) -> bool:
        return self._owned and self.size is not None

    @property
    def identity(self) -> tuple[int, int]:
        """The length and checksum of all that this run, or one that it resumes, has read."""
        return max((self.offset, self._checksum), self._recognised)

    def __iter__(self) -> Iterator[bytes]:
        chunks, start = self._read(), b""
        for chunk in chunks:
            start += chunk
            if start not in (b"", _GZIP[:1]):
                break
            yield b""
        whole = chain([start], chunks)
        self.inflating = start.startswith(_GZIP)
        yield from self._inflate(whole) if self.inflating else whole

    def recognise(self, length: int, checksum: int) -> bool:
        """Whether the file still begins with an earlier run's `identity`. Call before reading."""
        self._recognised = (length, checksum)
        found = checksum_of_start(self._file, length)
        self._file.seek(0)
        return found == checksum

    def byte_at(self, offset: int) -> bytes:
        """Nothing if the file ends before. Call before reading."""
        self._file.seek(offset)
        byte = self._file.read(1)
        self._file.seek(0)
        return byte

    def close(self) -> None:
        if self._owned:
            self._file.close()

    def _read(self) -> Iterator[bytes]:
        while True:
            if self._waits and not select.select([self._file], [], [], IDLE_SECONDS)[0]:
                yield b""
                continue
            try:
                chunk = self._file.read1(CHUNK)
            except OSError as error:
                raise InputError(f"cannot read {self.name}: {error.strerror}") from error
            if not chunk:
                return
            self.offset += len(chunk)
            self._checksum = zlib.crc32(chunk, self._checksum)
            yield chunk

    def _inflate(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """`gzip.open` would block on a slow pipe until its buffer is full."""
        member = zlib.decompressobj(wbits=31)
        for chunk in chunks:
            if not chunk:
                yield b""
            full = False
            while chunk or (full and not member.eof):
                if member.eof:
                    if not (chunk := chunk.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(wbits=31)
                try:
                    plain = member.decompress(chunk, CHUNK)
                except zlib.error as error:
                    raise InputError(f"{self.name} is a damaged gzip file: {error}") from error
                chunk = member.unused_data if member.eof else member.unconsumed_tail
                full = len(plain) == CHUNK
                yield plain
        if not member.eof:
            raise InputError(f"{self.name} is a gzip file that is cut short")
