"""A burst of novel records is one incident: one alert when it opens and one when it closes."""

import hashlib
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from streamnovelty.novelty.results import Explanation
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Alert, Ending, Result

CALM_RECORDS = 50
"""An incident closes after this many records of its key in a row are not novel."""
CALM_SERIES_RECORDS = 20


def calm_records(timeseries: bool) -> int:
    """A series' smoothed history already bridges the gaps in a burst, so it needs fewer."""
    return CALM_SERIES_RECORDS if timeseries else CALM_RECORDS


class Incident:
    """An open incident. `alert` describes it so far, with the explanation of its peak."""

    __slots__ = ("alert", "calm")

    def __init__(self, alert: Alert, calm: int = 0) -> None:
        self.alert = alert
        self.calm = calm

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
            novel_records=1,
            peak_score=first.score or 0.0,
            explanation=first.explanation or Explanation([], []),
            partition=first.partition,
        )
        return cls(alert)

    def extend(self, novel: Result) -> None:
        alert = self.alert
        if novel.score and novel.explanation and novel.score > alert.peak_score:
            alert = replace(alert, peak_score=novel.score, explanation=novel.explanation)
        count = alert.novel_records + 1
        self.alert = replace(alert, last_id=novel.id, last_time=novel.time, novel_records=count)
        self.calm = 0

    def close(self, ending: Ending) -> Alert:
        return replace(self.alert, status="closed", ending=ending)

    def to_state(self) -> dict[str, Any]:
        # JSON holds any value that a record did; MessagePack stops at 64-bit integers.
        return {"alert": encode_json(self.alert), "calm": self.calm}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(msgspec.json.decode(state["alert"], type=Alert), int(state["calm"]))
