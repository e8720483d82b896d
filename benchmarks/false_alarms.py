"""Whether `alert_rate` holds on stationary streams, in the long run and for a young model."""

import numpy as np

from benchmarks.replay import replay
from benchmarks.tables import print_table

WIDTHS = (1, 3, 10)
RATES = (0.01, 0.001)
YOUNG_RECORDS = 600


def clustered(rng, shape):
    cluster = rng.integers(10, size=shape[0])
    centres, spreads = 5 * rng.normal(size=(10, shape[1])), rng.uniform(0.3, 2, (10, 1))
    return centres[cluster] + spreads[cluster] * rng.normal(size=shape)


STATIONARY = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "Student's t, 3 degrees": lambda rng, shape: rng.standard_t(3, shape),
    "Log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "Ten clusters": clustered,
    "Whole numbers": lambda rng, shape: rng.normal(0, 2, shape).round(),
    "0.5 grid with jitter": lambda rng, shape: (
        rng.normal(0, 2, shape).round() / 2 + rng.normal(0, 1e-3, shape)
    ),
    "Constant": lambda rng, shape: np.ones(shape),
}


def categories(rng, shape):
    return np.char.add("v", rng.integers(100, size=shape).astype(str))


def flagged_over_rate(samples, **settings):
    """For each of `RATES`, the share of records after warm-up that it would flag, over the rate."""
    p_values = np.concatenate([replay(X, **settings).p_value for X in samples])
    p_values = p_values[~np.isnan(p_values)]
    return {rate: float((p_values <= rate).mean() / rate) for rate in RATES}


def false_alarm_figures(records=100_000, **settings):
    """`flagged_over_rate` by stream and width. `settings` go to `NoveltyDetector`."""
    return {
        name: {
            width: flagged_over_rate(
                [draw(np.random.default_rng(width), (records, width))], **settings
            )
            for width in WIDTHS
        }
        for name, draw in STATIONARY.items()
    }


def young_figures(seeds=100, **settings):
    """As `false_alarm_figures`, pooled over the first records of many streams."""

    def pooled(draw, width):
        generators = (np.random.default_rng([width, seed]) for seed in range(seeds))
        samples = (draw(rng, (YOUNG_RECORDS, width)) for rng in generators)
        return flagged_over_rate(samples, **settings)

    figures = {name: {w: pooled(draw, w) for w in WIDTHS} for name, draw in STATIONARY.items()}
    return figures | {"30 categorical fields of 100 values": {30: pooled(categories, 30)}}


def _print(title, figures):
    rows = [
        [name, *(" / ".join(f"{each[rate]:.2f}" for each in widths.values()) for rate in RATES)]
        for name, widths in figures.items()
    ]
    print_table(title, ["Stream", *(f"At {rate}" for rate in RATES)], rows)


def false_alarms(data, peers=True):
    _print(f"Share flagged over alert_rate, at {WIDTHS} features", false_alarm_figures())
    _print(f"The same from the end of warm-up to record {YOUNG_RECORDS}", young_figures())
