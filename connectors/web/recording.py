"""Listens to a replay, as a sink and an observer, and keeps what the report is made from."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.connectors.web.describe import Clock
from streamnovelty.connectors.web.signals import Signals, flat
from streamnovelty.connectors.web.spool import Chunk, Spool
from streamnovelty.connectors.web.tally import is_anomaly
from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.monitor.adapters import PassiveSink
from streamnovelty.monitor.ports import Alert, Record, Result
from streamnovelty.schema.names import Names, find

INCIDENTS_KEPT = 1000
_SIGNALS_KEPT = 1000


@dataclass(slots=True)
class Span:
    """The first and last record with which an incident was open, counted within its key."""

    first: int
    last: int
    last_id: int
    labelled: bool = False


class Closed(NamedTuple):
    alert: Alert
    opening: Alert
    span: Span


@dataclass(slots=True)
class KeyHistory:
    number: int
    records: int = 0
    incidents: int = 0
    peak: float = -1.0
    span: Span = field(default_factory=lambda: Span(0, 0, 0))


class Recording(PassiveSink):
    """`roles` must list the field `truth` as ignored. The spool outlives the monitor's run."""

    def __init__(
        self,
        spool: Spool,
        detector: NoveltyDetector,
        roles: Names,
        time_format: str | None,
        truth: str | None,
    ) -> None:
        self.spool, self.truth = spool, truth
        self.truth_found = False
        self.clock = Clock(time_format)
        self.signals = Signals(roles, time_format, _SIGNALS_KEPT)
        self.false_alarm_every = detector.false_alarm_every
        self.keys: dict[str | None, KeyHistory] = {}
        self.records = 0
        self.last_time: Any = None
        self.blame: defaultdict[str, float] = defaultdict(float)
        """By field, its shares of the incidents' peak scores."""
        self._spans: dict[int, Span] = {}
        self._openings: dict[str, Alert] = {}
        self._highest: list[tuple[float, int, Closed]] = []

    def write(self, results: list[Result], records: list[Record]) -> None:
        records = flat(records)
        labelled = self._labels(records)
        numbers, places = self._follow(results, labelled)
        chunk = Chunk(
            start=self.records,
            ids=np.array([result.id for result in results]),
            keys=np.array(numbers),
            places=np.array(places),
            times=[result.time for result in results],
            scores=np.array([result.score for result in results], float),
            evidence=np.array([result.evidence for result in results], float),
            opens=np.array([result.alert for result in results]),
            in_incident=np.array([result.incident is not None for result in results]),
            labelled=np.array(labelled),
            values=self.signals.read(records),
        )
        self.spool.add(chunk)
        self.records += len(results)
        self.last_time = results[-1].time
        for time in chunk.times[::100]:
            self.clock(time)  # A later date can settle whether the first ones put the day first.

    def on_alert(self, alert: Alert) -> None:
        if alert.status == "open":
            self._openings[alert.incident] = alert
            return
        for blame in alert.explanation.features:
            self.blame[blame.name] += blame.share * alert.peak_score
        closed = Closed(alert, self._openings.pop(alert.incident), self._spans.pop(alert.first_id))
        heapq.heappush(self._highest, (alert.peak_score, -alert.first_id, closed))
        if len(self._highest) > INCIDENTS_KEPT:
            heapq.heappop(self._highest)

    def incidents(self) -> list[Closed]:
        """Those kept, the highest peak first."""
        return [closed for _, _, closed in sorted(self._highest, reverse=True)]

    def _labels(self, records: list[Record]) -> list[bool]:
        if self.truth is None:
            return [False] * len(records)
        values = [record.get(self.truth) for record in records]
        if None in values:
            fields = {fields: find(self.truth, fields) for fields in set(map(tuple, records))}
            values = [record.get(fields[tuple(record)] or self.truth) for record in records]
            self.truth_found |= any(fields.values())
        else:
            self.truth_found = True
        meanings = {text: is_anomaly(text) for text in dict.fromkeys(map(str, values))}
        return [meanings[str(value)] for value in values]

    def _follow(self, results: list[Result], labels: list[bool]) -> tuple[list[int], list[int]]:
        """Return the number of each result's key, and its place among that key's."""
        keys, numbers, places = self.keys, [], []
        for result, labelled in zip(results, labels, strict=True):
            if (history := keys.get(result.key)) is None:
                history = keys[result.key] = KeyHistory(len(keys))
            place = history.records
            history.records += 1
            numbers.append(history.number)
            places.append(place)
            if result.score is not None and result.score > history.peak:
                history.peak = result.score
            if result.alert:
                history.incidents += 1
                history.span = self._spans[result.id] = Span(place, place, result.id)
            if result.incident is not None:
                history.span.last, history.span.last_id = place, result.id
                history.span.labelled |= labelled
        return numbers, places
