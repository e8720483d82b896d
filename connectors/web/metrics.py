"""The monitor's counts as Prometheus metrics, read on a scrape and so at no cost to the stream."""

import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streamnovelty.monitor.stats import LATENCY_BOUNDS, Stats

PREFIX = "streamnovelty_"


class StatsCollector(Collector):
    def __init__(self, stats: Stats) -> None:
        self._stats = stats

    def collect(self) -> Iterator[Metric]:
        stats = self._stats
        for name, meaning, count in (
            ("records", "Records scored, warm-up included.", stats.records),
            ("warmup_records", "Records that met a model still warming up.", stats.warming),
            ("novel_records", "Records judged novel.", stats.novel),
            ("rejects", "Records refused.", stats.rejects),
            ("bad_values", "Values left out of records that were judged.", stats.bad_values),
            ("incidents", "Incidents opened.", stats.incidents_opened),
            ("models_dropped", "Models forgotten as their partition moved.", stats.models_dropped),
            ("hook_failures", "Failed attempts to deliver an alert.", stats.hook_failures),
            ("alerts_abandoned", "Alerts refused or out of retries.", stats.alerts_abandoned),
        ):
            yield CounterMetricFamily(PREFIX + name, meaning, count)

        saved_at = stats.checkpoint_time
        age = None if saved_at is None else max(time.time() - saved_at, 0.0)
        for name, meaning, level in (
            ("open_incidents", "Incidents now open.", stats.incidents_open),
            ("models", "Models in memory.", stats.models_in_memory),
            ("models_spilled", "Models that are only on disk.", stats.models_spilled),
            ("model_bytes", "Memory that the models hold.", stats.model_bytes),
            ("alerts_pending", "Alerts not yet delivered.", stats.alerts_pending),
            ("lag_records", "Records waiting in the source.", stats.lag),
            ("checkpoint_age_seconds", "Time since the saved state was last current.", age),
        ):
            # Zero would claim that all is well where nothing is known.
            if level is not None:
                yield GaugeMetricFamily(PREFIX + name, meaning, level)

        bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
        yield HistogramMetricFamily(
            PREFIX + "latency_seconds",
            "Time from reading a record to writing its result.",
            list(zip(bounds, accumulate(stats.latency_counts), strict=True)),
            stats.latency_seconds,
        )
