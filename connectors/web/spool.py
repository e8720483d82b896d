"""What a replay saw, kept on disk: what is worth drawing is known only at the end."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from streamnovelty import storage
from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array


class Chunk(NamedTuple):
    """Consecutive results. `start` records came before them, and `places` count within a key."""

    start: int
    ids: Array
    keys: Array
    places: Array
    times: list[Any]
    scores: Array
    evidence: Array
    opens: Array
    in_incident: Array
    labelled: Array
    values: Array


class Spool:
    def __init__(self) -> None:
        self._sizes: list[int] = []
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` ends it)
        except OSError as error:
            raise _no_room(error) from error

    def add(self, chunk: Chunk) -> None:
        try:
            self._sizes.append(self._file.write(storage.dumps(list(chunk))))
            self._file.flush()
        except OSError as error:
            raise _no_room(error) from error

    def __iter__(self) -> Iterator[Chunk]:
        self._file.seek(0)
        for size in self._sizes:
            yield Chunk(*storage.loads(self._file.read(size)))

    def close(self) -> None:
        with suppress(OSError):  # Only a failed write, which has been reported, can fail again.
            self._file.close()


def _no_room(error: OSError) -> StateError:
    return StateError(f"cannot write a temporary file: {error.strerror}; TMPDIR says where")
