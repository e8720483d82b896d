"""False incidents: every alert on these made-up healthy streams is a needless page."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.replay import replay
from benchmarks.tables import print_table

NEW_YEAR_2024 = 1_704_067_200.0
DAY = 86_400
BURN_IN = 500


def autoregressive(rng, length, correlation):
    """Stationary AR(1) noise of unit variance."""
    shocks = rng.normal(size=BURN_IN + length)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[BURN_IN:]


def sensors(rng, length, spacing, correlation):
    """Rows and times of two readings that share a daily cycle, and a third that has none."""
    times = NEW_YEAR_2024 + spacing * np.arange(length)
    cycle = np.sin(2 * np.pi * times / DAY + rng.uniform(0, 6))
    cyclic = [swing * cycle + autoregressive(rng, length, correlation) / 2 for swing in (3, 1)]
    return np.column_stack([*cyclic, autoregressive(rng, length, 0.5)]), times


def healthy_streams(seed):
    """By kind, a list of (rows, times): 300,000 records in all."""
    rng = np.random.default_rng(seed)
    return {
        "One a second": [sensors(rng, 100_000, 1, 0.95)],
        "Young hosts": [sensors(rng, 5000, 60, 0.9) for _ in range(20)],
        "Heavy tails": [(rng.lognormal(size=(50_000, 4)), None)],
        "Counts": [(rng.poisson([0.05, 3, 40], (50_000, 3)), None)],
    }


def quiet_figures(seed=0, **settings):
    """Incidents per 100,000 records, by kind and for "All". `settings` go to `NoveltyDetector`."""
    alerts = {
        kind: np.concatenate([replay(X, times, **settings).alert for X, times in streams])
        for kind, streams in healthy_streams(seed).items()
    }
    alerts["All"] = np.concatenate(list(alerts.values()))
    return {kind: float(100_000 * raised.mean()) for kind, raised in alerts.items()}


def quiet(data, peers=True, seed=0):
    rows = [[kind, f"{rate:.1f}"] for kind, rate in quiet_figures(seed).items()]
    print_table(f"Healthy streams, seed {seed}", ["Stream", "Incidents per 100,000 records"], rows)
