"""What a format makes of a run of lines."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from streamnovelty.connectors.formats.lines import check, excerpt
from streamnovelty.errors import InputError
from streamnovelty.monitor.ports import Batch, Record, Reject


class Fault(NamedTuple):
    """A refused record. `place` counts the run's records and `line` its lines, both from 0."""

    place: int
    line: int
    reason: str
    text: str


@dataclass(slots=True)
class Decoded:
    """`lines` is how many were used: those of an unfinished record are offered again."""

    lines: int
    records: list[Record] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def batch(self, first_id: int, first_line: int) -> Batch:
        rejects = [
            Reject(
                first_id + fault.place, fault.reason, excerpt(fault.text), first_line + fault.line
            )
            for fault in self.faults
        ]
        ids = list(range(first_id, first_id + len(self.records) + len(rejects)))
        if refused := {reject.id for reject in rejects}:
            ids = [number for number in ids if number not in refused]
        return Batch(ids, self.records, rejects)


def decode_each(lines: list[str], read: Callable[[str], Record | None]) -> Decoded:
    """For a format with a record a line. `read` returns None for a remark."""
    decoded = Decoded(len(lines))
    for index, line in enumerate(lines):
        try:
            check(line)
            if (text := line.removeprefix("\ufeff").strip()) and (record := read(text)):
                decoded.records.append(record)
        except InputError as error:
            place = len(decoded.records) + len(decoded.faults)
            decoded.faults.append(Fault(place, index, str(error), line))
    return decoded
