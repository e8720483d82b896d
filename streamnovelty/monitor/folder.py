"""The state folder: a checkpoint file per partition, and a lock against a second process."""

import os
import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import quote

from streamnovelty.errors import StateError
from streamnovelty.monitor.checkpoint import Checkpoint


class StateFolder:
    """Workers that split a source's partitions hold it `shared`; any other run holds it alone."""

    def __init__(
        self, path: str | os.PathLike[str], settings: dict[str, Any], shared: bool
    ) -> None:
        self.path = Path(path)
        self.settings = settings
        self._shared = shared
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # SQLite's locks work on every system, and end with the process however it dies.
            self._lock = sqlite3.connect(self.path / "lock", timeout=0.25, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise StateError(f"cannot use {path} as a state folder: {error}") from error
        try:
            self._lock.execute("PRAGMA journal_mode = OFF")
            self._lock.execute("BEGIN" if shared else "BEGIN EXCLUSIVE")
            self._lock.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.Error as error:
            self._lock.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise StateError(f"another process is using the state folder {path}") from error
            raise StateError(f"cannot lock {self.path / 'lock'}: {error}") from error

    def open(self, partition: str | None) -> Checkpoint:
        return Checkpoint(_file(self.path, partition), self.settings, self._shared)

    def close(self) -> None:
        self._lock.close()


def has_checkpoint(folder: str | os.PathLike[str]) -> bool:
    """Whether a source without partitions has used the folder before."""
    return os.path.exists(_file(Path(folder), None))


def _file(folder: Path, partition: str | None) -> Path:
    return folder / f"{'stream' if partition is None else quote(partition, safe='')}.checkpoint"
