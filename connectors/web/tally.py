"""The incidents that each of several false-alarm budgets gives, and how they match events.

Evidence does not depend on the budget, and nor does learning, so one replay serves them all.
An event is a run of one key's records that are all labelled as anomalies.
"""

from array import array
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from streamnovelty.connectors.web.describe import Clock
from streamnovelty.connectors.web.spool import Chunk
from streamnovelty.errors import InputError
from streamnovelty.kernels.compile import Array
from streamnovelty.novelty import alarm

SPACINGS = (1_000, 10_000, 100_000, 1_000_000, 10_000_000)
# Records are counted in blocks, since each key in one costs the same however few records it has.
_BLOCK = 65_536
_COLUMNS = ("keys", "places", "evidence", "opens", "in_incident", "labelled")
_WORDS = dict.fromkeys(("true", "t", "yes", "y", "anomaly"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "normal", "", "none", "null", "na", "n/a", "nan"), False
)


def is_anomaly(value: Any) -> bool:
    """Refuses any other coding, such as 1 and -1, which could be either way round."""
    text = str(value).strip().lower()
    whole, _, fraction = text.replace(",", ".").partition(".")
    if whole in ("0", "1") and not fraction.strip("0"):
        return whole == "1"
    if text not in _WORDS:
        raise InputError(
            f"--truth found {text[:40]!r}; it needs 1, true, yes or anomaly for an anomaly, "
            "and 0, false, no, normal or nothing for any other record"
        )
    return _WORDS[text]


@dataclass(slots=True)
class Count:
    every: int | None
    """Records between false incidents, or None for the run's own setting."""
    incidents: int = 0
    matched: int = 0
    """Incidents that were open during an event."""
    caught: int = 0
    """Events during which an incident was open."""


class _Track:
    """Where one key stands. Its incidents and events are numbered from 1, in a row per budget."""

    def __init__(self, budgets: int) -> None:
        self.alarms = np.zeros((budgets - 1, 1), alarm.ALARM)
        self.incidents, self.last_matched, self.last_caught = np.zeros((3, budgets, 1), int)
        self.events, self.in_event = 0, False
        self.event_start: tuple[int, Any] = 0, None
        """The place and time of the latest event's first record."""


class Tally:
    """Add every chunk in order, then `flush`. The first count is of the run's real incidents."""

    def __init__(self, own: alarm.Span | None, clock: Clock) -> None:
        self._spacings = [every for every in SPACINGS if every != own]
        self.own = Count(None)
        self.counts = [self.own, *map(Count, self._spacings)]
        self.events = 0
        self.delays, self.delay_seconds = array("d"), array("d")
        """From the start of each event that the run caught to its first record in an incident."""
        self._clock = clock
        self._tracks: dict[int, _Track] = {}
        self._waiting: list[Chunk] = []

    def add(self, chunk: Chunk) -> None:
        self._waiting.append(chunk._replace(values=np.zeros(0)))
        if chunk.start - self._waiting[0].start >= _BLOCK:
            self.flush()

    def flush(self) -> None:
        chunks, self._waiting = self._waiting, []
        if not chunks:
            return
        keys, places, evidence, opens, in_incident, labelled = (
            np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in _COLUMNS
        )
        times = np.fromiter(chain.from_iterable(chunk.times for chunk in chunks), object)
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if (track := self._tracks.get(key := int(keys[rows[0]]))) is None:
                track = self._tracks[key] = _Track(len(self.counts))
            would_be_open, would_open = self._replay(track, evidence[rows])
            numbers = track.incidents + np.vstack([opens[rows], would_open]).cumsum(axis=1)
            for count, new in zip(self.counts, numbers[:, -1:] - track.incidents, strict=True):
                count.incidents += new.item()
            track.incidents = numbers[:, -1:].copy()
            if (marks := labelled[rows]).any():
                hits = np.vstack([in_incident[rows], would_be_open]) & marks
                self._match(track, numbers, hits, marks, places[rows], times[rows])
            track.in_event = bool(marks[-1])

    def _replay(self, track: _Track, evidence: Array) -> tuple[Array, Array]:
        """For each other budget, whether an incident is open with each record, and opens on it."""
        judged, before = ~np.isnan(evidence), track.alarms["open"].copy()
        replays = [
            alarm.replay(state, evidence[judged], every)
            for state, every in zip(track.alarms, self._spacings, strict=True)
        ]
        # A record that was not judged leaves the alarm as it was.
        is_open = np.hstack([before, np.array(replays)])[:, np.append(0, judged.cumsum())]
        return is_open[:, 1:], is_open[:, 1:] & ~is_open[:, :-1]

    def _match(
        self, track: _Track, numbers: Array, hits: Array, marks: Array, places: Array, times: Array
    ) -> None:
        """`hits` are the labelled records in an incident, and `numbers` those incidents."""
        starts = marks & ~np.append(track.in_event, marks[:-1])
        events = starts.cumsum()
        matched = _first_hits(numbers, hits, track.last_matched)
        caught = _first_hits(track.events + events, hits, track.last_caught)
        for count, incidents, found in zip(self.counts, matched.sum(1), caught.sum(1), strict=True):
            count.matched += int(incidents)
            count.caught += int(found)
        began = [track.event_start, *zip(places[starts].tolist(), times[starts], strict=True)]
        for row in np.flatnonzero(caught[0]):
            start, start_time = began[events[row]]
            self._note_delay(start, start_time, places[row], times[row])
        self.events += len(began) - 1
        track.events, track.event_start = track.events + len(began) - 1, began[-1]

    def _note_delay(self, start: int, start_time: Any, place: int, time: Any) -> None:
        self.delays.append(place - start)
        began, found = self._clock.seconds(start_time), self._clock.seconds(time)
        if began is not None and found is not None:
            self.delay_seconds.append(max(found - began, 0))


def _first_hits(numbers: Array, hits: Array, last: Array) -> Array:
    """Mark the first hit on each of the rising `numbers`, and move `last` to the latest one hit."""
    reached = np.maximum.accumulate(np.hstack([last, numbers * hits]), axis=1)
    last[:] = reached[:, -1:]
    return np.diff(reached) > 0
