"""Plain sources, iterables and callables, in the shapes that the loop takes."""

from collections.abc import Callable, Iterable, Mapping, Sized
from itertools import islice
from typing import Any

from streamnovelty.errors import StateError
from streamnovelty.monitor.ports import Batch, Hook, Owner, Source
from streamnovelty.monitor.refusals import refuse


class IterableSource:
    """Like a pipe, an iterable is new data every time: after a restart only its ids carry on."""

    def __init__(self, records: Iterable[Mapping[str, Any]]) -> None:
        self._records = iter(records)
        # A generator may wait for its next item, and must not hold back those before it.
        self._batch_size = 1000 if isinstance(records, Sized) else 1
        self._next_id = 0

    def read(self) -> Batch | None:
        batch, first = Batch(), self._next_id
        for record in islice(self._records, self._batch_size):
            if isinstance(record, dict | Mapping):
                batch.ids.append(self._next_id)
                batch.records.append(dict(record))
            else:
                batch.rejects.append(refuse(self._next_id, record, "it is not a dict", None))
            self._next_id += 1
        return batch if self._next_id > first else None

    def position(self) -> int:
        return self._next_id

    def seek(self, position: Any) -> None:
        if not isinstance(position, int):
            raise StateError("the checkpoint belongs to another input")
        self._next_id = position

    def close(self) -> None:
        pass


class OnePartition:
    """A plain source as the partition `None`, which no other worker can have."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.read = source.read
        self.close = source.close

    def subscribe(self, owner: Owner) -> None:
        if (position := owner.acquire(None)) is not None:
            self._source.seek(position)

    def position(self, partition: None) -> Any:
        return self._source.position()

    def commit(self, partition: None) -> None:
        pass

    def surrender(self, partition: None) -> None:
        raise StateError("another process has taken over the state folder")

    def lag(self) -> None:
        pass


class PassiveSink:
    """The base of a sink that keeps nothing durable, and so needs only `write`."""

    def position(self) -> None:
        pass

    def seek(self, position: Any) -> None:
        pass

    def close(self) -> None:
        pass


class CallableSink(PassiveSink):
    """Calls a function with each result, or with each reject."""

    def __init__(self, take: Callable[[Any], object]) -> None:
        self._take = take

    def write(self, items: list[Any], records: object = None) -> None:
        for item in items:
            self._take(item)


def name_hooks(hooks: Mapping[str, Hook] | Iterable[Hook]) -> Mapping[str, Hook]:
    """Names tie a checkpoint's undelivered alerts to their hooks."""
    if isinstance(hooks, Mapping):
        return hooks
    return {
        f"hook {number} ({getattr(hook, '__name__', type(hook).__name__)})": hook
        for number, hook in enumerate(hooks, 1)
    }
