"""What is told of an incident. The detector decides when one opens and closes."""

import hashlib
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Alert, Ending, Result
from streamnovelty.novelty.parameters import PLAIN
from streamnovelty.novelty.results import Explanation


class Incident:
    """An open incident. `alert` describes it so far, with the explanation of its peak."""

    __slots__ = ("alert",)

    def __init__(self, alert: Alert) -> None:
        self.alert = alert

    @classmethod
    def open(cls, first: Result) -> Self:
        # A replay must give the same name, and another stream with the same positions must not.
        origin = encode_json((first.partition, first.key, first.id, first.time, first.lof))
        alert = Alert(
            incident=hashlib.sha256(origin).hexdigest()[:20],
            status="open",
            key=first.key,
            first_id=first.id,
            last_id=first.id,
            first_time=first.time,
            last_time=first.time,
            novel_records=int(first.novel),
            peak_score=first.score or 0.0,
            explanation=first.explanation or Explanation([], []),
            partition=first.partition,
        )
        return cls(alert)

    def extend(self, result: Result) -> None:
        """Take in a later record. The calm ones before the close are not part of the fault."""
        if not (result.novel or (result.evidence or 0.0) >= PLAIN.calm):
            return
        alert, score = self.alert, result.score or 0.0
        if score > alert.peak_score:
            why = result.explanation or alert.explanation
            alert = replace(alert, peak_score=score, explanation=why)
        count = alert.novel_records + result.novel
        self.alert = replace(alert, last_id=result.id, last_time=result.time, novel_records=count)

    def close(self, ending: Ending) -> Alert:
        return replace(self.alert, status="closed", ending=ending)

    def to_state(self) -> dict[str, Any]:
        # JSON holds any value that a record did; MessagePack stops at 64-bit integers.
        return {"alert": encode_json(self.alert)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(msgspec.json.decode(state["alert"], type=Alert))
