"""Listens to a running monitor, as a sink and an observer, and keeps its last few minutes.

The stream only notes each key's most novel record of the current second. The rest is done once a
second for a bounded number of keys, or on the thread of whoever asks.
"""

import heapq
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamnovelty.connectors.web.signals import Signals, flat
from streamnovelty.kernels.compile import Array
from streamnovelty.monitor.adapters import PassiveSink
from streamnovelty.monitor.incidents import Incident
from streamnovelty.monitor.ports import Alert, Record, Result
from streamnovelty.schema.names import Names

TICK_SECONDS = 1.0
TICKS_KEPT, KEYS_KEPT, INCIDENTS_KEPT, SIGNALS_KEPT = 600, 128, 200, 8
WARMING = -1.0
"""Stands for the score of a record that met a model in warm-up."""


class Tick(NamedTuple):
    """A second in which records came. Each of its most novel `keys` has a row in the arrays."""

    number: int
    time: float
    records: int
    warming: int
    keys: dict[str | None, int]
    scores: Array
    values: Array


@dataclass(slots=True)
class Recent:
    """An incident, as it is and as it opened, and the ticks of its first and last record."""

    incident: Incident
    opening: Alert
    first: int
    last: int


class Activity(PassiveSink):
    def __init__(self, roles: Names, time_format: str | None = None) -> None:
        self.signals = Signals(roles, time_format, SIGNALS_KEPT)
        self._ticks: deque[Tick] = deque(maxlen=TICKS_KEPT)
        self._recent: dict[str, Recent] = {}
        self._lock = threading.Lock()  # Never held while talking to a browser.
        self._number = -1
        self._peaks: dict[str | None, tuple[float, Record]]
        self._floor: float
        """The score that a key must pass to be among this tick's most novel."""
        self._start_tick()

    def write(self, results: list[Result], records: list[Record]) -> None:
        with self._lock:
            self._end_tick_if_due()
            if not self._records:
                self._time, self._due = time.time(), time.monotonic() + TICK_SECONDS
            self._records += len(results)
            peaks, floor = self._peaks, self._floor
            for result, record in zip(results, records, strict=True):
                if (score := result.score) is None:
                    score = WARMING
                    self._warming += 1
                if result.incident is not None:
                    self._follow(result.incident, result)
                if score > floor and ((peak := peaks.get(result.key)) is None or score > peak[0]):
                    peaks[result.key] = score, record
            if len(peaks) > 2 * KEYS_KEPT:
                self._keep_most_novel()

    def on_alert(self, alert: Alert) -> None:
        if alert.status == "closed":
            with self._lock:
                if recent := self._recent.get(alert.incident):
                    recent.incident = Incident(alert)
                else:  # It opened before a restart, or has made room for others.
                    self._remember(Recent(Incident(alert), alert, -1, -1))

    def look(self) -> tuple[list[Tick], list[tuple[Alert, Alert, int, int]]]:
        """Return the ticks and the incidents, oldest first. Any thread may ask."""
        with self._lock:
            self._end_tick_if_due()
            recent = self._recent.values()
            return list(self._ticks), [
                (r.incident.alert, r.opening, r.first, r.last) for r in recent
            ]

    def _follow(self, name: str, result: Result) -> None:
        """Observers hear nothing between an incident's opening and its end."""
        if result.alert:
            incident = Incident.open(result)
            self._remember(Recent(incident, incident.alert, self._number, self._number))
        elif recent := self._recent.get(name):
            recent.incident.extend(result)
            recent.last = self._number

    def _remember(self, recent: Recent) -> None:
        self._recent[recent.incident.alert.incident] = recent
        if len(self._recent) > INCIDENTS_KEPT:
            closed = (name for name, r in self._recent.items() if r.incident.alert.ending)
            del self._recent[next(closed, next(iter(self._recent)))]

    def _keep_most_novel(self) -> None:
        kept = heapq.nlargest(KEYS_KEPT, self._peaks.items(), lambda item: item[1][0])
        self._peaks, self._floor = dict(kept), kept[-1][1][0]

    def _end_tick_if_due(self) -> None:
        if not self._records or time.monotonic() < self._due:
            return
        self._keep_most_novel()
        scores, records = zip(*self._peaks.values(), strict=True)
        keys = {key: row for row, key in enumerate(self._peaks)}
        values = self.signals.read(flat(list(records)))
        counts = self._number, self._time, self._records, self._warming
        self._ticks.append(Tick(*counts, keys, np.array(scores), values))
        self._start_tick()

    def _start_tick(self) -> None:
        self._number += 1
        self._records = self._warming = 0
        self._time = self._due = 0.0
        self._peaks = {}
        self._floor = 2 * WARMING
