"""What a running monitor has done so far. The loop writes it; any thread may read it."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field

LATENCY_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


@dataclass(slots=True)
class Stats:
    """Counts are those of this process: they start from zero after a restart."""

    records: int = 0
    """Records scored, warm-up included."""
    warming: int = 0
    """Those of them that got no score, since their model was warming up or they were `empty`."""
    empty: int = 0
    rejects: int = 0
    bad_values: int = 0
    """Values left out of records that were judged without them."""
    novel: int = 0
    incidents_opened: int = 0
    incidents_open: int = 0
    models_in_memory: int = 0
    models_spilled: int = 0
    """Models that are now only on disk."""
    models_dropped: int = 0
    """Models forgotten when their partition moved, for want of a state folder."""
    model_bytes: int = 0
    latency_counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    """Records by the time from read to written: up to each of LATENCY_BOUNDS, then above all."""
    latency_seconds: float = 0.0
    """The sum of those times."""
    lag: int | None = None
    """Records waiting in the source, where it can tell."""
    checkpoint_time: float | None = None
    """Epoch seconds at which the saved state was last known to be current."""
    hook_failures: int = 0
    alerts_pending: int = 0
    alerts_abandoned: int = 0
    problem: str | None = None
    """Why the stream is not being watched, although the loop turns."""
    heartbeat: float = field(default_factory=time.monotonic)
    """`time.monotonic()` at the loop's last turn. An idle loop turns several times a second."""

    def observe_latency(self, seconds: float, records: int) -> None:
        self.latency_counts[bisect_left(LATENCY_BOUNDS, seconds)] += records
        self.latency_seconds += seconds * records
