"""What a format makes of a run of lines."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streamnovelty.connectors.formats.lines import excerpt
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
