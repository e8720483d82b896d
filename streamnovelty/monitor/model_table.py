"""Saved models in an SQLite table, by key. Each is a `storage` container.

SQLite limits the length of a row, so a large model goes on in further rows. Their keys start with
a byte that UTF-8 never uses.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from streamnovelty import storage

SCHEMA = "CREATE TABLE models (key BLOB PRIMARY KEY, data BLOB);"
_PART = 2**24


class ModelTable:
    """`name` says in errors where the table is."""

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db, self._name = db, name
        self._part = min(_PART, db.getlimit(sqlite3.SQLITE_LIMIT_LENGTH) // 2)

    def __iter__(self) -> Iterator[str | None]:
        rows = self._db.execute("SELECT key FROM models WHERE key < X'FF'")
        return (key.decode() or None for (key,) in rows)

    def get(self, key: str | None) -> Any:
        """Return a key's state, or None if it has none."""
        data = None
        for part in self._parts(key):
            data = data or bytearray()
            data += part
        return None if data is None else storage.loads(data, self._name)

    def put(self, state: dict[str, Any]) -> None:
        self._replace(state["key"], _cut(storage.pieces(state), self._part))

    def update(self, other: "ModelTable") -> None:
        for key in other:
            self._replace(key, other._parts(key))

    def _parts(self, key: str | None) -> Iterator[bytes]:
        first, further = _row_keys(key)
        select = "SELECT data FROM models WHERE key = ? OR key BETWEEN ? AND ? ORDER BY key"
        return (data for (data,) in self._db.execute(select, (first, further, further + b"\xff")))

    def _replace(self, key: str | None, parts: Iterable[bytes | bytearray]) -> None:
        first, further = _row_keys(key)
        self._db.execute(
            "DELETE FROM models WHERE key BETWEEN ? AND ?", (further, further + b"\xff")
        )
        rows = ((further + n.to_bytes(4) if n else first, part) for n, part in enumerate(parts))
        self._db.executemany("INSERT OR REPLACE INTO models VALUES (?, ?)", rows)


def _row_keys(key: str | None) -> tuple[bytes, bytes]:
    """Return the key of a model's first row, and how those of its further rows start."""
    first = (key or "").encode()
    return first, b"\xff" + first + b"\xff"


def _cut(pieces: Iterable[memoryview], size: int) -> Iterator[bytearray]:
    part = bytearray()
    for piece in pieces:
        while len(piece) > (room := size - len(part)):
            part += piece[:room]
            yield part
            part, piece = bytearray(), piece[room:]
        part += piece
    yield part
