"""The incidents that each of several alert rates gives, and how they match labelled events.

A p-value does not depend on the alert rate, and nor does learning, so one replay serves them all.
An event is a run of one key's records that are all labelled as anomalies.
"""

from array import array
from dataclasses import dataclass
from typing import Any

from streamnovelty.connectors.web.describe import Clock
from streamnovelty.errors import InputError
from streamnovelty.monitor.ports import Result

RATES = (0.00001, 0.0001, 0.0003, 0.001, 0.003, 0.01)
_NEVER = -(2**62)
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
    rate: float
    novel: int = 0
    incidents: int = 0
    matched: int = 0
    """Incidents with a novel record inside an event."""
    caught: int = 0
    """Events with a novel record inside."""


@dataclass(slots=True)
class _Latest:
    """Where one key stands at one rate. `caught` is where the last event caught began."""

    novel: int = _NEVER
    matched: bool = False
    caught: int = _NEVER


@dataclass(slots=True)
class _Track:
    rates: list[_Latest]
    event_start: int = _NEVER
    event_end: int = _NEVER
    event_time: Any = None


class Tally:
    """An incident ends after `calm` records of its key in a row are not novel."""

    def __init__(self, rate: float, calm: int, clock: Clock) -> None:
        self.counts = [Count(other) for other in sorted({*RATES, rate})]
        self.chosen = next(count for count in self.counts if count.rate == rate)
        self.loosest = self.counts[-1].rate
        self.events = 0
        self.delays, self.delay_seconds = array("d"), array("d")
        """From each event caught at the chosen rate to its first novel record."""
        self._calm, self._clock = calm, clock
        self._tracks: dict[str | None, _Track] = {}

    def see(self, result: Result, place: int, labelled: bool) -> None:
        """Take a key's `place`-th result. One unlabelled and above `loosest` may be left out."""
        if (track := self._tracks.get(result.key)) is None:
            track = self._tracks[result.key] = _Track([_Latest() for _ in self.counts])
        if labelled:
            if place != track.event_end:
                self.events += 1
                track.event_start, track.event_time = place, result.time
            track.event_end = place + 1
        for count, latest in zip(self.counts, track.rates, strict=True):
            if result.p_value is None or result.p_value > count.rate:
                continue
            count.novel += 1
            if place - latest.novel - 1 >= self._calm:
                count.incidents += 1
                latest.matched = False
            latest.novel = place
            if labelled and not latest.matched:
                count.matched += 1
                latest.matched = True
            if labelled and latest.caught != track.event_start:
                count.caught += 1
                latest.caught = track.event_start
                if count is self.chosen:
                    self._note_delay(track, place, result.time)

    def _note_delay(self, track: _Track, place: int, time: Any) -> None:
        self.delays.append(place - track.event_start)
        began, found = self._clock.seconds(track.event_time), self._clock.seconds(time)
        if began is not None and found is not None:
            self.delay_seconds.append(max(found - began, 0))
