"""One partition's saved state: an SQLite file with a head row and a row per key.

Every row is a `storage` blob, so it carries its own version and checksum. A checkpoint is one
transaction, whatever the number of models that changed. Models that leave memory between two
checkpoints wait in a private spill file, which a crash makes void.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from streamnovelty import storage
from streamnovelty.errors import StateError

FORMAT = 2
_MODELS = "CREATE TABLE models (key BLOB PRIMARY KEY, data BLOB);"
_SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    BEGIN; {_MODELS}
    CREATE TABLE head (owner INTEGER, data BLOB); INSERT INTO head VALUES (0, ?); COMMIT;
"""
_PUT = "INSERT OR REPLACE INTO models VALUES (?, ?)"
_LOCK_WAIT = 60.0
_OUTSIDE_CAUSES = tuple(f"SQLITE_{c}" for c in ("BUSY", "CANTOPEN", "FULL", "IOERR", "READONLY"))


class Fenced(StateError):
    """Another worker has claimed the partition since this one did."""


class Head(msgspec.Struct):
    """All that a checkpoint holds besides the models. No settings means that nothing is saved."""

    settings: dict[str, Any] | None = None
    source: Any = None
    sinks: list[Any] = []
    undelivered: dict[str, str] | None = None
    keys: int = 0
    open_incidents: int = 0
    scored: int = 0


class Checkpoint:
    """Opening verifies the whole file and, if it is `shared`, takes it from its last owner."""

    def __init__(self, path: Path, settings: dict[str, Any], shared: bool = False) -> None:
        self.path = path
        self._spill: sqlite3.Connection | None = None
        self._spill_path = Path()
        with self._explained("open"):
            if not path.exists():
                _create(path, shared)
            self._db = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None)
            try:
                self._db.execute("PRAGMA trusted_schema = OFF")
                self._db.execute("PRAGMA synchronous = EXTRA")
                with self._transaction():
                    self.head = self._verify()
                    _compare(self.head.settings or settings, settings, path.parent)
                    if shared:
                        self._db.execute("UPDATE head SET owner = owner + 1")
                    [(self._owner,)] = self._db.execute("SELECT owner FROM head")
            except BaseException:
                self._db.close()
                raise
            for void in path.parent.glob(f"{path.name}.*.spill"):
                void.unlink(missing_ok=True)

    def get(self, key: str | None) -> Any:
        """Return the latest state of a key, or None if it is new."""
        with self._explained("read"):
            select, row = "SELECT data FROM models WHERE key = ?", (_row_key(key),)
            [data] = (self._spill and self._spill.execute(select, row).fetchone()) or [None]
            if data is None:
                # In one statement, or a stale owner could load its successor's newer model.
                [(owner, data)] = self._db.execute(f"SELECT owner, ({select}) FROM head", row)
                self._check_owner(owner)
        return None if data is None else storage.loads(data, str(self.path))

    def spill(self, state: dict[str, Any]) -> None:
        """Keep a changed model until the next `commit`."""
        with self._explained("write"):
            if self._spill is None:
                self._spill_path = _new_file(self.path, ".spill")
                self._spill = sqlite3.connect(self._spill_path, isolation_level=None)
                self._spill.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    f"PRAGMA locking_mode = EXCLUSIVE; {_MODELS}"
                )
            self._spill.execute(_PUT, _row(state))

    def commit(self, head: Head, changed: Iterable[dict[str, Any]]) -> None:
        """Save the head, the spilled models and the `changed` ones: all of them or none."""
        with self._explained("write"), self._transaction():
            [(owner,)] = self._db.execute("SELECT owner FROM head")
            self._check_owner(owner)
            spilled = self._spill.execute("SELECT key, data FROM models") if self._spill else ()
            self._db.executemany(_PUT, chain(spilled, map(_row, changed)))
            self._db.execute("UPDATE head SET data = ?", (storage.dumps(head),))
            # An older file now has rows of this format. Its other rows migrate as they are used.
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        self.head = head
        self._discard_spill()

    def close(self) -> None:
        self._discard_spill()
        self._db.close()

    def _verify(self) -> Head:
        name = str(self.path)
        [(number,)] = self._db.execute("PRAGMA user_version")
        if number > FORMAT:
            raise StateError(f"{name} has format {number}; upgrade streamnovelty to open it")
        [(data,)] = self._db.execute("SELECT CAST(data AS BLOB) FROM head")
        head = msgspec.convert(storage.loads(data, name), Head)
        rows = self._db.execute("SELECT key, data FROM models")
        sound = [key == _row_key(storage.loads(data, name)["key"]) for key, data in rows]
        intact = self._db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        if not (intact and all(sound) and len(sound) == head.keys):
            raise StateError(f"{name} is damaged: some of its models are missing")
        return head

    def _check_owner(self, owner: int) -> None:
        if owner != self._owner:
            raise Fenced(f"another worker has taken over {self.path}")

    def _discard_spill(self) -> None:
        if self._spill is not None:
            self._spill.close()
            self._spill = None
            self._spill_path.unlink(missing_ok=True)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except StateError:
            raise
        except (OSError, sqlite3.Error, ValueError, TypeError, KeyError, AttributeError) as error:
            # The last four are rows of the wrong number or kind.
            code = getattr(error, "sqlite_errorname", "")
            outside = isinstance(error, OSError) or code.startswith(_OUTSIDE_CAUSES)
            if outside or verb == "write":
                raise StateError(f"cannot {verb} {self.path}: {error}") from error
            raise StateError(f"{self.path} is damaged: {error}") from error


def _create(path: Path, shared: bool) -> None:
    """Make the file appear whole, so that an empty or partial one is known to be damaged."""
    draft = _new_file(path, ".draft")
    try:
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(_SCHEMA.replace("?", f"X'{storage.dumps(Head()).hex()}'"))
        # A link cannot replace the file that another worker has just made.
        (os.link if shared else os.replace)(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)
    storage.sync_folder(path.parent)


def _compare(saved: dict[str, Any], given: dict[str, Any], folder: Path) -> None:
    # Only saved names count, so that a later release may add a setting.
    changes = [
        f"{name} was {value!r} and is now {given.get(name)!r}"
        for name, value in saved.items()
        if value != given.get(name)
    ]
    if changes:
        raise StateError(
            f"the state in {folder} was made with other settings: {'; '.join(changes)}. "
            "Go back to those, or start afresh in another folder"
        )


def _new_file(beside: Path, suffix: str) -> Path:
    descriptor, name = tempfile.mkstemp(suffix, f"{beside.name}.", beside.parent)
    os.close(descriptor)
    return Path(name)


def _row(state: dict[str, Any]) -> tuple[bytes, bytes]:
    return _row_key(state["key"]), storage.dumps(state)


def _row_key(key: str | None) -> bytes:
    return (key or "").encode()
