"""Where results, rejects and alerts go."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from itertools import chain, repeat, zip_longest
from typing import Any

from streamnovelty.monitor.adapters import CallableSink, name_hooks
from streamnovelty.monitor.delivery import Delivery
from streamnovelty.monitor.ports import Alert, Hook, Reject, RejectSink, Result, Sink
from streamnovelty.monitor.stats import Stats
from streamnovelty.monitor.watch import Outcome


class Outputs:
    def __init__(
        self,
        sinks: Iterable[Sink | Callable[[Result], object]],
        rejects: RejectSink | Callable[[Reject], object] | None,
        hooks: Mapping[str, Hook] | Iterable[Hook],
        observers: Iterable[Callable[[Alert], object]],
        stats: Stats,
        durable: bool,
    ) -> None:
        self._sinks = [sink if isinstance(sink, Sink) else CallableSink(sink) for sink in sinks]
        self._rejects: RejectSink = (
            rejects if isinstance(rejects, RejectSink) else CallableSink(rejects or _discard)
        )
        # Rejects come first, so that an added view moves no other sink's place in a checkpoint.
        self._all: list[Sink | RejectSink] = [self._rejects, *self._sinks]
        self._observers = list(observers)
        self._stats = stats
        self._resumed: list[Any] = []
        self.delivery = Delivery(name_hooks(hooks), durable=durable)

    def seek(self, positions: list[Any]) -> None:
        self._resumed = positions
        for sink, position in zip(self._all, chain(positions, repeat(None)), strict=False):
            sink.seek(position)

    def write(self, outcome: Outcome) -> None:
        if outcome.results:
            for sink in self._sinks:
                sink.write(outcome.results, outcome.records)
        if outcome.rejects:
            self._rejects.write(outcome.rejects)
        for _, alert in outcome.alerts:
            self.announce(alert)
        stats = self._stats
        stats.records += len(outcome.results)
        stats.rejects += len(outcome.rejects)
        stats.novel += outcome.novel
        stats.warming += outcome.warming
        stats.empty += len(outcome.empty)

    def announce(self, alert: Alert) -> None:
        self._stats.incidents_opened += alert.status == "open"
        self.delivery.send(alert)
        for observe in self._observers:
            observe(alert)

    def flush(self) -> list[Any]:
        """Make everything written durable, and return the positions for `seek`.

        A file that this run goes without keeps its position, or the next would empty it.
        """
        positions = zip_longest([sink.position() for sink in self._all], self._resumed)
        return [resumed if now is None else now for now, resumed in positions]

    def close(self) -> None:
        with ExitStack() as stack:
            for sink in self._all:
                stack.callback(sink.close)


def _discard(reject: Reject) -> None:
    pass
