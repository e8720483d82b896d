"""Where models wait that have had to leave memory. It is private, and a crash makes it void."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamnovelty import storage
from streamnovelty.errors import StateError
from streamnovelty.monitor.model_table import SCHEMA, ModelTable

SUFFIX = ".spill"


class Spill:
    """A file `beside` a checkpoint or, for None, a nameless one in the temporary folder.

    It is made when it is first needed. A nameless one goes with the process, however that ends.
    """

    def __init__(self, beside: Path | None = None) -> None:
        self._beside = beside
        self._place = str(beside.parent) if beside else "the temporary folder (TMPDIR)"
        self._path: Path | None = None
        self.models: ModelTable | None = None

    def get(self, key: str | None) -> Any:
        with self._explained():
            return None if self.models is None else self.models.get(key)

    def put(self, state: dict[str, Any]) -> None:
        with self._explained():
            self.models = self.models or self._create()
            self.models.put(state)

    def clear(self) -> None:
        if self.models is not None:
            self._db.close()
        if self._path is not None:
            self._path.unlink(missing_ok=True)
        self.models = self._path = None

    def _create(self) -> ModelTable:
        self._path = self._beside and storage.new_file(self._beside, SUFFIX)
        self._db = sqlite3.connect(self._path or "", isolation_level=None)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"PRAGMA locking_mode = EXCLUSIVE; {SCHEMA}"
        )
        return ModelTable(self._db, f"a model in {self._place}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StateError(
                f"cannot keep idle models in {self._place}: {error}; make room, or raise --memory"
            ) from error
