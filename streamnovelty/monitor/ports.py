"""What the monitor asks of the outside, and what it hands over."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

import msgspec

from streamnovelty.errors import StreamNoveltyError
from streamnovelty.novelty.results import Explanation
from streamnovelty.schema.values import Record as Record

Ending = Literal["calm", "adapted", "stream ended"]


class Reject(msgspec.Struct, omit_defaults=True):
    """A record that was refused. `text` is what it said, cut to a bounded length."""

    id: int
    reason: str
    text: str
    line: int | None = None
    partition: str | None = None


@dataclass(slots=True)
class Batch:
    """Consecutive records of one partition. An id is a record's position there, from 0."""

    ids: list[int] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    partition: str | None = None


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    """One line of output. The numbers are None during warm-up.

    `incident` names the key's open incident, and `alert` marks the record that opened it.
    `bad_values` says, by field, why a value was left out.
    """

    id: int
    key: str | None
    time: Any
    score: float | None
    lof: float | None
    local: float | None
    p_value: float | None
    novel: bool
    alert: bool
    label: Any = None
    partition: str | None = None
    explanation: Explanation | None = None
    evidence: float | None = None
    incident: str | None = None
    bad_values: dict[str, str] | None = None


class Alert(msgspec.Struct, frozen=True):
    """An incident opened or closed. `incident` is the same for both, and after a replay.

    `ending` says why it closed: only "calm" means that the records went back to normal.
    `last_id` is the last record that showed the fault. A faint shift may have no `novel_records`.
    A storm's summary is an alert too: it stands for `summarised` incidents, names the first of
    their `keys`, and takes its other fields from the one with the highest score.
    """

    incident: str
    status: Literal["open", "closed"]
    key: str | None
    first_id: int
    last_id: int
    first_time: Any
    last_time: Any
    novel_records: int
    peak_score: float
    explanation: Explanation
    partition: str | None = None
    summarised: int = 0
    keys: tuple[str, ...] = ()
    ending: Ending | None = None


@runtime_checkable
class Source(Protocol):
    def read(self) -> Batch | None:
        """Return what has arrived, an empty batch after a short idle wait, or None at the end."""

    def position(self) -> Any:
        """Plain data that says how far `read` has come."""

    def seek(self, position: Any) -> None:
        """Resume from a `position`; raise StateError if it belongs to other input."""

    def close(self) -> None: ...


class Owner(Protocol):
    """The monitor's side of a rebalance."""

    @property
    def saves_models(self) -> bool:
        """Whether a partition's models outlast its release."""

    def acquire(self, partition: str | None) -> Any:
        """Take over a partition, and return its saved position or None."""

    def release(self, partition: str, lost: bool) -> None:
        """Hand a partition over. A lost one may have a new owner already, so it is not saved."""


@runtime_checkable
class PartitionedSource(Protocol):
    """A source that several workers share. It calls its owner only from `read` and `close`."""

    def subscribe(self, owner: Owner) -> None: ...

    def read(self) -> Batch | None: ...

    def position(self, partition: Any) -> Any: ...

    def commit(self, partition: Any) -> None:
        """Hear that everything read from a partition is safe."""

    def surrender(self, partition: Any) -> None:
        """Stop reading a partition that another worker has claimed, and ask who owns it."""

    def lag(self) -> int | None:
        """Count the records that wait in this worker's partitions."""

    def close(self) -> None: ...


@runtime_checkable
class Sink(Protocol):
    def write(self, results: list[Result], records: list[Record]) -> None:
        """Take the results of one batch, beside the records that they judge."""

    def position(self) -> Any:
        """Make everything written durable, and return plain data that says how much that is."""

    def seek(self, position: Any) -> None:
        """Start from a `position`, or afresh from None. Called once, before any write."""

    def close(self) -> None: ...


@runtime_checkable
class RejectSink(Protocol):
    """A `Sink` for refused records."""

    def write(self, rejects: list[Reject], /) -> None: ...

    def position(self) -> Any: ...

    def seek(self, position: Any) -> None: ...

    def close(self) -> None: ...


class Hook(Protocol):
    def __call__(self, alert: Alert, /) -> object:
        """Deliver one alert. Any exception but `Refused` means that it is tried again later."""


@runtime_checkable
class ForgetfulHook(Hook, Protocol):
    def remind(self, alerts: list[Alert], /) -> object:
        """Repeat the alerts that are still open, for a receiver that lets them lapse otherwise."""


class RetryLater(StreamNoveltyError):
    """A receiver is unwell. `after` is the wait in seconds that it asked for, if any."""

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Refused(StreamNoveltyError):
    """A receiver will never take this alert."""
