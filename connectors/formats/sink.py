"""Results or rejects as JSON lines, in a file that a checkpoint can cut back."""

import os
import stat
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from streamnovelty.connectors.formats.chunks import CHUNK, checksum_of_start
from streamnovelty.errors import StateError
from streamnovelty.monitor.encoding import encode_lines
from streamnovelty.storage import sync_folder


def _whole_lines(path: Path) -> int:
    """The file's length without a last line that a crash has torn."""
    with path.open("rb") as file:
        for start in reversed(range(0, path.stat().st_size, CHUNK)):
            file.seek(start)
            if end := file.read(CHUNK).rfind(b"\n") + 1:
                return start + end
    return 0


def _lock(file: BinaryIO, name: str) -> None:
    """Keep other runs out until the file is closed: each would cut back the other's lines."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StateError(f"another process is writing {name}; give each its own file") from None
    except OSError:
        pass  # A volume without locks is still good for one writer.


class FileSink:
    """A `Sink` to `path`, or to standard output for "-".

    The file is cut back only once there is something to write or to save, so a run that fails on
    a misspelt column leaves the last one's output.
    With `append`, `seek` keeps every whole line that is there, whatever the position.
    A reader that closes its pipe raises BrokenPipeError, for the command to end quietly.
    """

    def __init__(self, path: str, append: bool = False) -> None:
        self._path, self._append = path, append
        self._name = "standard output" if path == "-" else path
        self._file: BinaryIO | None = None
        self._regular = self._uncut = False
        self._length = self._checksum = 0

    def seek(self, position: Any) -> None:
        if self._path == "-":
            self._file = sys.stdout.buffer
            return
        try:
            saved = msgspec.convert(position, tuple[int, int] | None) or (0, 0)
        except msgspec.ValidationError as error:
            raise StateError(
                f"the checkpoint was not writing to a file like {self._name}"
            ) from error
        with self._reporting():
            path = Path(self._path)
            if not self._append and (path.is_file() or not path.exists()):
                self._check_start(path, *saved)
            self._file = path.open("ab")
            self._regular = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
            if self._regular:
                _lock(self._file, self._name)
                self._length, self._checksum = (_whole_lines(path), 0) if self._append else saved
                self._uncut = True
                sync_folder(path.resolve().parent)

    def write(self, items: Sequence[Any], records: Sequence[Any] | None = ()) -> None:
        assert self._file is not None, "seek comes first"
        data = encode_lines(items)
        with self._reporting():
            self._cut_back(self._file)
            self._file.write(data)
            self._file.flush()
        if self._regular:
            self._length += len(data)
            self._checksum = zlib.crc32(data, self._checksum)

    def position(self) -> Any:
        if self._file is None or not self._regular:
            return None
        with self._reporting():
            self._cut_back(self._file)
            os.fsync(self._file.fileno())
        return [self._length, self._checksum]

    def close(self) -> None:
        if self._file is not None and self._path != "-":
            # Every write is flushed, so only a failure already reported can come again here.
            with suppress(OSError):
                self._file.close()

    def _cut_back(self, file: BinaryIO) -> None:
        if self._uncut:
            file.truncate(self._length)
            self._uncut = False

    def _check_start(self, path: Path, length: int, checksum: int) -> None:
        if length == 0:
            return
        if path.exists():
            with path.open("rb") as file:
                if checksum_of_start(file, length) == checksum:
                    return
        raise StateError(
            f"{path} does not begin with the {length:,} bytes that the checkpoint wrote; "
            "restore that file, or use a new --state folder"
        )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StateError(f"cannot write {self._name}: {error.strerror}") from error
