"""Records from a Parquet file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from streamnovelty.connectors.formats.chunks import checksum_of_start
from streamnovelty.connectors.formats.header import unique_names
from streamnovelty.connectors.formats.options import BATCH_LINES, check_columns
from streamnovelty.errors import InputError, StateError
from streamnovelty.monitor.ports import Batch

try:
    import pyarrow as arrow
    from pyarrow import parquet
except ImportError as error:
    raise InputError("Parquet needs an extra: pip install '.[parquet]' in its checkout") from error

_CELLS_A_BATCH = 1 << 20


class _Position(msgspec.Struct, forbid_unknown_fields=True):
    rows: int
    checksum: int | None


class ParquetSource:
    """A `Source`. A Parquet file cannot grow, so only the very same file resumes."""

    def __init__(self, path: str) -> None:
        self._path, self._next_id = path, 0
        with self._explained():
            self._file = parquet.ParquetFile(path)
            self.columns = unique_names(self._file.schema_arrow.names)
        check_columns(self.columns)
        self.description = f"Parquet, {len(self.columns)} column{'s' * (len(self.columns) > 1)}"
        self._batches = self._unread()

    @property
    def progress(self) -> float:
        rows: int = self._file.metadata.num_rows
        return self._next_id / rows if rows else 1.0

    def read(self) -> Batch | None:
        with self._explained():
            if (table := next(self._batches, None)) is None:
                return None
            rows = zip(*map(_values, table.columns), strict=True)
            records = [dict(zip(self.columns, row, strict=True)) for row in rows]
        first, self._next_id = self._next_id, self._next_id + len(records)
        return Batch(list(range(first, self._next_id)), records)

    def position(self) -> Any:
        return msgspec.to_builtins(_Position(self._next_id, self._checksum))

    def seek(self, position: Any) -> None:
        try:
            saved = msgspec.convert(position, _Position)
        except msgspec.ValidationError:
            saved = None
        if saved is None or saved.checksum != self._checksum:
            raise StateError(
                f"{self._path} is not the file that the checkpoint was made from; "
                "restore that file, or use a new --state folder"
            )
        self._next_id = saved.rows

    def close(self) -> None:
        self._file.close()

    @cached_property
    def _checksum(self) -> int | None:
        with self._explained(), open(self._path, "rb") as file:
            return checksum_of_start(file, os.fstat(file.fileno()).st_size)

    def _unread(self) -> Iterator[Any]:
        size = min(BATCH_LINES, _CELLS_A_BATCH // max(len(self.columns), 1))
        skip = self._next_id
        for table in self._file.iter_batches(size, use_threads=False):
            if skip < len(table):
                yield table.slice(skip)
            skip = max(skip - len(table), 0)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"cannot read {self._path} as Parquet: {error}") from error


def _values(column: Any) -> list[Any]:
    kind = column.type
    # Python's own times stop at microseconds.
    if arrow.types.is_timestamp(kind):
        column = column.cast(arrow.timestamp("us", kind.tz), safe=False)
    elif arrow.types.is_duration(kind):
        column = column.cast(arrow.duration("us"), safe=False)
    values: list[Any] = column.to_pylist()
    if arrow.types.is_map(kind):
        return [None if pairs is None else dict(pairs) for pairs in values]
    return values
