"""The monitor: one loop from a source, through a model per key, to sinks and hooks."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from typing import Any

from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.adapters import IterableSource, OnePartition
from streamnovelty.monitor.folder import StateFolder
from streamnovelty.monitor.health import Health
from streamnovelty.monitor.outputs import Outputs
from streamnovelty.monitor.partitions import Partitions
from streamnovelty.monitor.ports import (
    Alert,
    Batch,
    Hook,
    PartitionedSource,
    Reject,
    RejectSink,
    Result,
    Sink,
    Source,
)
from streamnovelty.monitor.refusals import Refusals
from streamnovelty.monitor.stats import Stats
from streamnovelty.monitor.survey import Survey
from streamnovelty.monitor.watch import Plan
from streamnovelty.schema.names import Names

MEMORY = 2 * 10**9
CHECKPOINT_EVERY = 10.0
_FAREWELL = 10.0
"""Seconds that hooks get, at the end, for the alerts still queued."""
_REPORT_EVERY = 0.1
_QUICK_CHECKPOINT = 0.1


class Monitor:
    """Scores every record of `source` with its key's model, and raises one alert per incident.

    >>> readings = [{"host": "a", "load": n % 7} for n in range(500)] + [{"host": "a", "load": 90}]
    >>> alerts = []
    >>> Monitor(readings, key="host", hooks=[alerts.append]).run().incidents_opened
    1
    >>> alerts[0].first_id, alerts[0].explanation.features[0].name
    (500, 'load')

    Args:
        source: A `Source`, a `PartitionedSource` or any iterable of dicts. While it is cut
            off it may say why in an attribute `outage`, which becomes `stats.problem`.
        detector: Each key starts from a copy of it; it does not change itself.
        key, time, label, ignore: Field names, in any letter case; dots reach into nested objects.
        text: Fields whose numbers are categories, such as status codes.
        time_format: A `strptime` format, for times in an unusual or ambiguous spelling.
        sinks: Each a `Sink`, or a callable that takes one `Result`.
        rejects: The same for refused records.
        hooks: Callables that take an `Alert`. They run beside the stream and are retried.
        observers: The same, but called from the loop, after the sinks, once and in order.
        state: The folder for checkpoints and idle models.
        pinned: Further settings, as plain data, with which alone `state` may be resumed.
        memory: The budget for models, in bytes. Without `state`, idle ones go to a temporary file.
        checkpoint_every: Seconds between checkpoints.
    """

    def __init__(
        self,
        source: Source | PartitionedSource | Iterable[Mapping[str, Any]],
        detector: NoveltyDetector | None = None,
        *,
        key: str | None = None,
        time: str | None = None,
        label: str | None = None,
        ignore: Iterable[str] = (),
        text: Iterable[str] = (),
        time_format: str | None = None,
        sinks: Iterable[Sink | Callable[[Result], object]] = (),
        rejects: RejectSink | Callable[[Reject], object] | None = None,
        hooks: Mapping[str, Hook] | Iterable[Hook] = (),
        observers: Iterable[Callable[[Alert], object]] = (),
        state: str | os.PathLike[str] | None = None,
        pinned: Mapping[str, Any] | None = None,
        memory: int = MEMORY,
        checkpoint_every: float = CHECKPOINT_EVERY,
    ) -> None:
        if not (memory > 0 and checkpoint_every >= 0):
            raise SettingsError("memory must be above zero, and checkpoint_every not below it")
        self.source = (
            source if isinstance(source, PartitionedSource | Source) else IterableSource(source)
        )
        self.stats = Stats()
        self._plan = Plan.of(detector, Names.of(key, time, label, ignore, text), time_format)
        self._settings = {**self._plan.settings(), **(pinned or {})}
        self._outputs = Outputs(sinks, rejects, hooks, observers, self.stats, state is not None)
        # A worker that stopped at a message would meet it again on every start.
        may_stop = not isinstance(source, PartitionedSource)
        self._survey, self._refusals = Survey(self._plan, may_stop), Refusals(may_stop)
        self._health = Health()
        self._state, self._memory, self._checkpoint_every = state, memory, checkpoint_every
        self._started = self._stopping = False

    def run(self) -> Stats:
        """Run until the source ends or `stop` is called, then close the source and the sinks."""
        if self._started:
            raise RuntimeError("a Monitor runs once; make another to resume from its state")
        self._started = True
        with ExitStack() as stack:
            self._open(stack)
            if self._loop():
                self._survey.conclude()
                self._refusals.check(self._partitions.scored_before)
            self._checkpoint()
            self._finish_alerts()
            self._checkpoint()  # So that a restart does not repeat the alerts just delivered.
        return self.stats

    def stop(self) -> None:
        """End `run` after the batch in hand. Safe in a signal handler and from any thread."""
        self._stopping = True

    def model(self, key: str | None = None, partition: str | None = None) -> NoveltyDetector:
        """Return a key's detector after `run`, or raise KeyError if it is not in memory."""
        return self._partitions.pools[partition][key].detector

    def _loop(self) -> bool:
        """Return whether the source has ended. `Partitions.save` holds the delivery guarantee."""
        checkpoint_at = time.monotonic() + self._checkpoint_every
        report_at = rested_at = 0.0
        while not self._stopping:
            batch = self._feed.read()
            if batch is None:
                return True
            if batch.ids or batch.rejects:
                self._process(batch)
            self.stats.heartbeat = now = time.monotonic()
            if now >= rested_at and (now >= checkpoint_at or self._outputs.delivery.holding):
                self._checkpoint()
                # However large the state, most of the time goes to the stream.
                took = time.monotonic() - now
                rested_at = now + 5 * took if took > _QUICK_CHECKPOINT else now
                checkpoint_at = now + took + max(self._checkpoint_every, 4 * took)
            if now >= report_at:
                self._report()
                report_at = now + _REPORT_EVERY
        return False

    def _process(self, batch: Batch) -> None:
        began, resumed = time.perf_counter(), self._partitions.scored_before
        self._survey.see(batch.records, self.source, trusted=resumed > 0)
        outcome = self._partitions.judge(batch)
        self._survey.review(outcome)
        self._outputs.write(outcome)
        self._health.count(batch.partition, outcome)
        self._refusals.note_values(outcome.spoilt, outcome.retyped)
        self.stats.bad_values = self._refusals.bad_values
        self._refusals.count(outcome.rejects, outcome.results, resumed)
        self.stats.observe_latency(time.perf_counter() - began, len(outcome.results))

    def _checkpoint(self) -> None:
        self._partitions.save_all()
        self._outputs.delivery.saved()
        if self._state is not None:
            self.stats.checkpoint_time = time.time()

    def _open(self, stack: ExitStack) -> None:
        source, outputs, folder = self.source, self._outputs, None
        self._feed = source if isinstance(source, PartitionedSource) else OnePartition(source)
        stack.enter_context(closing(outputs))
        stack.enter_context(closing(source))
        if self._state is not None:
            folder = StateFolder(self._state, self._settings, shared=self._feed is source)
            stack.enter_context(closing(folder))
        self._partitions = Partitions(self._feed, outputs, folder, self._plan, self._memory)
        stack.enter_context(closing(self._partitions))
        self._alerts_finished = False
        stack.callback(self._finish_alerts)
        # The checkpoint and the source are verified before any sink is cut back.
        self._feed.subscribe(self._partitions)
        outputs.seek(self._partitions.written())

    def _finish_alerts(self) -> None:
        if not self._alerts_finished:
            self._alerts_finished = True
            self._partitions.end_incidents()
            self._outputs.delivery.close(_FAREWELL)
            self._report()

    def _report(self) -> None:
        stats, delivery = self.stats, self._outputs.delivery
        self._partitions.report(stats)
        outage = getattr(self.source, "outage", None)
        stats.lag = None if outage else self._feed.lag()
        stats.problem = self._health.check(self._partitions.pools, outage)
        stats.hook_failures = delivery.failures
        stats.alerts_pending, stats.alerts_abandoned = delivery.pending, delivery.abandoned
