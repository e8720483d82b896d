"""One partition's saved state: an SQLite file with a head row and a table of models.

Each is a `storage` container, with its own version and checksum. A checkpoint is one transaction,
whatever the number of models that changed.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec

from streamnovelty import storage
from streamnovelty.errors import StateError
from streamnovelty.monitor import model_table, spill

FORMAT = 2
_SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    BEGIN; {model_table.SCHEMA}
    CREATE TABLE head (owner INTEGER, data BLOB); INSERT INTO head VALUES (0, ?); COMMIT;
"""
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
        with self._explained("open"):
            if not path.exists():
                _create(path, shared)
            self._db = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None)
            self._models = model_table.ModelTable(self._db, str(path))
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
            for void in path.parent.glob(f"{path.name}.*{spill.SUFFIX}"):
                void.unlink(missing_ok=True)

    def get(self, key: str | None) -> Any:
        """Return the saved state of a key, or None if it is new."""
        # In one transaction, or a stale owner could load its successor's newer model.
        with self._explained("read"), self._transaction("DEFERRED"):
            self._check_owner()
            return self._models.get(key)

    def commit(
        self,
        head: Head,
        changed: Iterable[dict[str, Any]],
        spilled: model_table.ModelTable | None = None,
    ) -> None:
        """Save the head, the `spilled` models and the `changed` ones: all of them or none."""
        with self._explained("write"), self._transaction():
            self._check_owner()
            if spilled is not None:
                self._models.update(spilled)
            for state in changed:
                self._models.put(state)
            self._db.execute("UPDATE head SET data = ?", (storage.dumps(head),))
            # An older file now has rows of this format. Its other rows migrate as they are used.
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        self.head = head

    def close(self) -> None:
        self._db.close()

    def _verify(self) -> Head:
        name = str(self.path)
        [(number,)] = self._db.execute("PRAGMA user_version")
        if number > FORMAT:
            raise StateError(f"{name} has format {number}; upgrade streamnovelty to open it")
        [(data,)] = self._db.execute("SELECT CAST(data AS BLOB) FROM head")
        head = msgspec.convert(storage.loads(data, name), Head)
        sound = [self._models.get(key)["key"] == key for key in self._models]
        intact = self._db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        if not (intact and all(sound) and len(sound) == head.keys):
            raise StateError(f"{name} is damaged: some of its models are missing")
        return head

    def _check_owner(self) -> None:
        [(owner,)] = self._db.execute("SELECT owner FROM head")
        if owner != self._owner:
            raise Fenced(f"another worker has taken over {self.path}")

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[None]:
        self._db.execute(f"BEGIN {kind}")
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
    draft = storage.new_file(path, ".draft")
    try:
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(_SCHEMA.replace("?", f"X'{storage.dumps(Head()).hex()}'"))
        # Workers take turns, or one could replace the file that another has just made.
        with _exclusive(path.with_name(".checkpoint-lock")) if shared else nullcontext():
            if not path.exists():
                os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    storage.sync_folder(path.parent)


@contextmanager
def _exclusive(lock: Path) -> Iterator[None]:
    with closing(sqlite3.connect(lock, timeout=_LOCK_WAIT, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("BEGIN EXCLUSIVE")
        yield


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
