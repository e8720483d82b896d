"""What one receiver is still owed, and the rate limit that turns a storm into summaries.

Only opening alerts are limited. One that is over the limit joins a summary: an incident of its
own, which closes when the last of its members has. So whatever is open is covered by something
that the receiver was told of, and whatever it was told of gets its close.
"""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from streamnovelty.monitor.ports import Alert

KEYS_NAMED = 20
Selector = Callable[[Alert], bool]


@dataclass(frozen=True, slots=True)
class RateLimit:
    """`burst` incidents may open at once, and then one every `interval` seconds."""

    burst: int = 20
    interval: float = 6.0
    first_summary_after: float = 5.0
    summary_interval: float = 60.0
    backlog: int = 1000
    """With this many alerts waiting, new incidents are summarised too: that bounds memory."""


class Summary(msgspec.Struct):
    alert: Alert
    open_members: set[str]
    queued: bool = False


class Owed(msgspec.Struct):
    """The saved form of an outbox. A new field needs a default, for older checkpoints."""

    waiting: list[Alert] = []
    summaries: list[Summary] = []
    firing: list[Alert] = []


class Outbox:
    """Has no clock and no lock: the caller brings both."""

    def __init__(self, limit: RateLimit) -> None:
        self.waiting: dict[tuple[str, str], Alert] = {}
        """By incident and status, oldest first."""
        self.firing: dict[str, Alert] = {}
        """Delivered and not yet closed, for a receiver that needs reminders."""
        self._limit = limit
        self._summaries: dict[str, Summary] = {}
        self._summary_of: dict[str, Summary] = {}
        # A summary stays within one partition, so that it can follow that to another worker.
        self._gathering: dict[str | None, Summary] = {}
        self._summary_due = float("-inf")
        self._budget_full_at = float("-inf")

    def add(self, alert: Alert, now: float) -> bool:
        """Return whether the receiver will hear of an incident, or a summary, that is new."""
        if summary := self._summary_of.get(alert.incident):
            if alert.status == "closed":
                summary.open_members.remove(alert.incident)
                del self._summary_of[alert.incident]
                self._close_if_over(summary)
            return False
        if alert.status == "closed" or self._admit(now):
            self._queue(alert)
            return alert.status == "open"
        first = alert.partition not in self._gathering
        self._gather(alert, now)
        return first

    def summary_due(self) -> float:
        """When `queue_summaries` should next be called."""
        return self._summary_due if self._gathering and self._has_room() else float("inf")

    def queue_summaries(self, now: float) -> None:
        for summary in self._gathering.values():
            summary.queued = True
            self._queue(summary.alert)
            self._close_if_over(summary)
        self._gathering.clear()
        self._summary_due = now + self._limit.summary_interval

    def owed(self, wanted: Selector) -> Owed:
        return Owed(
            list(filter(wanted, self.waiting.values())),
            [summary for summary in self._summaries.values() if wanted(summary.alert)],
            list(filter(wanted, self.firing.values())),
        )

    def take_on(self, owed: Owed) -> None:
        for alert in owed.waiting:
            self._queue(alert)
        self.firing.update((alert.incident, alert) for alert in owed.firing)
        for summary in owed.summaries:
            self._summaries[summary.alert.incident] = summary
            self._summary_of.update(dict.fromkeys(summary.open_members, summary))
            if not summary.queued:
                self._gathering[summary.alert.partition] = summary

    def keep_only(self, wanted: Selector) -> None:
        kept = self.owed(wanted)
        for table in self.waiting, self.firing, self._summaries, self._summary_of, self._gathering:
            table.clear()
        self.take_on(kept)

    def _queue(self, alert: Alert) -> None:
        self.waiting[alert.incident, alert.status] = alert

    def _has_room(self) -> bool:
        return len(self.waiting) < self._limit.backlog

    def _admit(self, now: float) -> bool:
        """A token bucket, kept as the time at which it will be full again."""
        debt = max(self._budget_full_at - now, 0.0)
        if debt > (self._limit.burst - 0.999) * self._limit.interval or not self._has_room():
            return False
        self._budget_full_at = now + debt + self._limit.interval
        return True

    def _gather(self, alert: Alert, now: float) -> None:
        if not self._gathering:
            self._summary_due = max(self._summary_due, now + self._limit.first_summary_after)
        if alert.partition not in self._gathering:
            name = f"storm-{alert.incident}"
            self._summaries[name] = Summary(replace(alert, incident=name), set())
            self._gathering[alert.partition] = self._summaries[name]
        summary = self._summary_of[alert.incident] = self._gathering[alert.partition]
        summary.open_members.add(alert.incident)
        so_far, keys = summary.alert, summary.alert.keys
        if alert.key is not None and alert.key not in keys and len(keys) < KEYS_NAMED:
            keys += (alert.key,)
        worst = alert if alert.peak_score > so_far.peak_score else so_far
        summary.alert = replace(
            worst, incident=so_far.incident, summarised=so_far.summarised + 1, keys=keys
        )

    def _close_if_over(self, summary: Summary) -> None:
        if summary.queued and not summary.open_members:
            del self._summaries[summary.alert.incident]
            self._queue(replace(summary.alert, status="closed"))
